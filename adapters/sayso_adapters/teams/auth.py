"""Proof in both directions: our tokens for Microsoft, and Microsoft's tokens for us."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import jwt
import msal
import requests
from botframework.connector.auth import JwtTokenExtractor, VerifyOptions
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from sayso_core.chat import ChatError, Misconfigured, Outage

_RENEW_AHEAD = 300
_KEY_LIFETIME = 24 * 3600
_KEY_COOLDOWN = 10


class _Http(requests.Session):
    """MSAL's own session would follow a redirect, secret and all."""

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
        """Returns its error, since nobody waits for a renewal that is ahead of time."""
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


class _Key(NamedTuple):
    public_key: Any
    endorsements: list[str]


class _Extractor(JwtTokenExtractor):  # type: ignore[misc]
    """botbuilder's checks on our keys. Its own cache is process-wide, blocks, and misses a rotation."""

    def __init__(self, issuer: str, keys: "Verifier") -> None:
        self.validation_parameters = VerifyOptions([issuer], None, 300, ignore_expiration=False)
        self.validation_parameters.algorithms = ["RS256"]
        self.open_id_metadata = keys


class Verifier:
    """Checks that an activity was sent by Teams, to this bot."""

    def __init__(self, app_id: str, issuer: str, url: str, fetch: Callable[[str], Awaitable[Any]]) -> None:
        self.trouble = ""
        self._app_id = app_id
        self._url = url
        self._fetch = fetch
        self._extractor = _Extractor(issuer, self)
        self._keys: dict[str, _Key] = {}
        self._lock = asyncio.Lock()
        self._missed_at = -math.inf
        self._verified: dict[tuple[str, str], float] = {}

    async def accepts(self, header: str, service_url: str) -> bool:
        """Raises `Outage` if the keys to tell by cannot be had."""
        # Teams sends one token with many activities, and its signature is the dearest part of a click.
        if self._verified.get((header, service_url), 0) > time.time():
            return True
        try:
            claims = (await self._extractor.get_identity_from_auth_header(header, "msteams")).claims
            if claims["aud"].lower() != self._app_id or claims["serviceurl"] != service_url:
                return False
            expiry = float(claims["exp"])
        except Outage:
            raise
        except Exception:  # botbuilder refuses with a bare Exception, or by returning None.
            return False
        if len(self._verified) >= 1000:
            self._verified.clear()
        self._verified[header, service_url] = expiry
        return True

    async def get(self, key_id: str) -> _Key:
        """Called by botbuilder. An unknown id may be a new key, so look again, but not for every forgery."""
        if key_id not in self._keys:
            async with self._lock:
                if key_id not in self._keys and time.monotonic() > self._missed_at + _KEY_COOLDOWN:
                    try:
                        await self.refresh()
                    finally:
                        if key_id not in self._keys:
                            self._missed_at = time.monotonic()
        if not self._keys:
            raise Outage(self.trouble)
        return self._keys[key_id]

    async def refresh(self) -> None:
        try:
            listing = await self._fetch((await self._fetch(self._url))["jwks_uri"])
            self._keys = await asyncio.to_thread(_read_keys, listing["keys"])
        except (ChatError, LookupError, TypeError, ValueError, jwt.PyJWTError):
            reason = f"Could not get the keys that Teams signs with from {self._url}."
            self.trouble = "" if self._keys else reason
            raise Outage(reason) from None
        self.trouble = ""
        self._verified.clear()

    async def keep_fresh(self) -> None:
        """Fetch the keys ahead of the first click, then daily, so that a withdrawn key stops working."""
        while True:
            pause = _KEY_COOLDOWN
            with suppress(Outage):
                async with self._lock:
                    await self.refresh()
                pause = _KEY_LIFETIME
            await asyncio.sleep(pause)


def _read_keys(keys: list[dict[str, Any]]) -> dict[str, _Key]:
    return {
        key["kid"]: _Key(jwt.PyJWK(key, "RS256").key, key.get("endorsements", []))
        for key in keys
        if key["kty"] == "RSA"
    }
