"""Signing in to Microsoft Entra, with a secret or a certificate, for the bot's access tokens."""

import asyncio
import math
import time
from typing import Any

import msal
import requests
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from sayso_core.outbox.platform import ChatError, Misconfigured, Outage

_RENEW_AHEAD = 300


class _Http(requests.Session):
    """A session for MSAL that follows no redirect. Its own would, secret and all."""

    def request(self, *args: Any, **options: Any) -> requests.Response:
        fixed: dict[str, Any] = {"allow_redirects": False, "timeout": 4, "verify": self.verify}
        response = super().request(*args, **options | fixed)
        if response.status_code >= 500 or response.status_code == 429:
            raise Outage(f"Microsoft's sign-in service answered {response.status_code}.")
        return response


class SignIn:
    """The bot's access tokens, one for each scope."""

    def __init__(self, app_id: str, authority: str, secret: str, certificate: str) -> None:
        self.ca_bundle = ""
        self._app_id = app_id
        self._authority = authority
        self._secret = secret
        self._certificate = certificate
        self._tokens: dict[str, tuple[str, float]] = {}
        self._renewals: dict[str, asyncio.Task[str | ChatError]] = {}

    async def token(self, scope: str) -> str:
        token, expiry = self._tokens.get(scope, ("", -math.inf))
        left = expiry - time.time()
        if left < _RENEW_AHEAD and scope not in self._renewals:
            self._renewals[scope] = asyncio.create_task(self._renew(scope))
        if left > 30:
            return token
        result = await asyncio.shield(self._renewals[scope])
        if isinstance(result, ChatError):
            raise result
        return result

    def discard(self, scope: str) -> None:
        self._tokens.pop(scope, None)

    async def close(self) -> None:
        for renewal in self._renewals.values():
            renewal.cancel()
        await asyncio.gather(*self._renewals.values(), return_exceptions=True)

    async def _renew(self, scope: str) -> str | ChatError:
        """Get a new token. An error is returned, not raised, as nobody awaits an early renewal."""
        try:
            self._tokens[scope] = await asyncio.to_thread(self._acquire, scope)
            return self._tokens[scope][0]
        except ChatError as error:
            return error
        except Exception as error:
            return Outage(f"Could not reach Microsoft's sign-in service ({type(error).__name__}).")
        finally:
            del self._renewals[scope]

    def _acquire(self, scope: str) -> tuple[str, float]:
        credential = _read_certificate(self._certificate) if self._certificate else self._secret
        with _Http() as http:
            http.verify = self.ca_bundle or True
            try:
                # A new app each time, or MSAL's cache would hand back a token that was just refused.
                # Instance discovery would ask the public cloud about any other sign-in host.
                app = msal.ConfidentialClientApplication(
                    self._app_id,
                    credential,
                    authority=self._authority,
                    instance_discovery=False,
                    http_client=http,
                )
            except ValueError:
                raise Misconfigured(
                    "Microsoft does not know this tenant. Check TEAMS_TENANT_ID, and TEAMS_LOGIN_URL if set."
                ) from None
            result = app.acquire_token_for_client([scope])
        if "access_token" not in result:
            raise self._refusal(result.get("error"), result.get("error_codes") or ())
        return result["access_token"], time.time() + float(result.get("expires_in", 0))

    def _refusal(self, error: str | None, codes: Any) -> ChatError:
        if error is None or error in ("temporarily_unavailable", "server_error"):
            return Outage("Microsoft's sign-in service gave no token.")
        if error == "invalid_tenant" or 90002 in codes:
            return Misconfigured("Microsoft does not know this tenant. Check TEAMS_TENANT_ID.")
        if error == "unauthorized_client" or 700016 in codes:
            return Misconfigured(
                "Microsoft has no app TEAMS_APP_ID in the tenant TEAMS_TENANT_ID. Check both."
            )
        if 7000229 in codes:
            return Misconfigured(
                "The app TEAMS_APP_ID has no service principal in this tenant (AADSTS7000229). "
                f"Have an admin create one: `az ad sp create --id {self._app_id}`."
            )
        said = ", ".join([error, *(f"AADSTS{code}" for code in codes)])
        setting = "TEAMS_CERTIFICATE" if self._certificate else "TEAMS_APP_SECRET"
        return Misconfigured(
            f"Microsoft rejected {setting} ({said}). Check that it is current and belongs to TEAMS_APP_ID."
        )


def _read_certificate(pem: str) -> dict[str, str]:
    try:
        load_pem_private_key(pem.encode(), None)
        public = x509.load_pem_x509_certificate(pem.encode()).public_bytes(Encoding.PEM)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Misconfigured(
            "TEAMS_CERTIFICATE must hold an unencrypted private key and its certificate, both as PEM."
        ) from None
    return {"private_key": pem, "public_certificate": public.decode()}
