"""Microsoft Entra sign-in for an app. It has a listener of its own because MSAL insists on https."""

import base64
import secrets
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import jwt
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from sayso_sandbox.chat import Chat
from sayso_sandbox.teams.keys import loopback_tls
from sayso_sandbox.teams.state import Tenant
from sayso_sandbox.teams.wire import APP_ID, APP_SECRET, TENANT_ID

Audience = Literal["connector", "graph"]

LIFETIME = 3599
JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_GOVERNMENT = "/microsoftonline.us"


class Login:
    def __init__(self, chat: Chat, tenant: Tenant) -> None:
        self.ca_bundle = Path()
        self.scopes: dict[str, Audience] = {"https://graph.microsoft.com/.default": "graph"}
        self.tokens: dict[str, tuple[Audience, float]] = {}
        """What each issued token is for, and when it expires."""
        self._chat = chat
        self._tenant = tenant
        self._origin = ""
        self._certificates: dict[str, RSAPublicKey] = {}
        self._runner: web.AppRunner | None = None

    @property
    def url(self) -> str:
        """The sign-in address. As in the real clouds, the government's ends in ``.us``."""
        return self._origin + (_GOVERNMENT if self._tenant.government else "")

    async def start(self) -> None:
        context, certificate = loopback_tls()
        self.ca_bundle = Path(tempfile.mkdtemp(prefix="sayso-sandbox-"), "login.pem")
        self.ca_bundle.write_bytes(certificate)
        app = web.Application()
        for cloud in ("", _GOVERNMENT):
            app.router.add_get(cloud + "/{tenant}/v2.0/.well-known/openid-configuration", self._describe)
            app.router.add_post(cloud + "/{tenant}/oauth2/v2.0/token", self._issue)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()
        self._origin = f"https://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        if self._runner is not None:
            runner, self._runner = self._runner, None
            await runner.cleanup()
            shutil.rmtree(self.ca_bundle.parent, ignore_errors=True)

    def trust_certificate(self, pem: str | bytes) -> None:
        certificate = x509.load_pem_x509_certificate(pem.encode() if isinstance(pem, str) else pem)
        key = certificate.public_key()
        if not isinstance(key, RSAPublicKey):
            raise ValueError("Entra accepts only RSA certificates.")
        for algorithm in (hashes.SHA1(), hashes.SHA256()):
            thumbprint = base64.urlsafe_b64encode(certificate.fingerprint(algorithm))
            self._certificates[thumbprint.decode().rstrip("=")] = key

    def accepts(self, authorization: str, audience: Audience) -> bool:
        scheme, _, token = authorization.partition(" ")
        granted, expiry = self.tokens.get(token, (None, 0.0))
        return scheme == "Bearer" and granted == audience and time.time() < expiry

    async def _describe(self, request: web.Request) -> web.Response:
        if request.match_info["tenant"] != TENANT_ID:
            return self._refuse(400, "invalid_tenant", 90002, "Tenant not found.")
        root = f"{self.url}/{TENANT_ID}"
        return web.json_response(
            {
                "issuer": f"{root}/v2.0",
                "authorization_endpoint": f"{root}/oauth2/v2.0/authorize",
                "token_endpoint": f"{root}/oauth2/v2.0/token",
            }
        )

    async def _issue(self, request: web.Request) -> web.Response:
        form = {name: str(value) for name, value in (await request.post()).items()}
        if request.match_info["tenant"] != TENANT_ID:
            return self._refuse(400, "invalid_request", 90002, "Tenant not found.")
        if form.get("grant_type") != "client_credentials":
            return self._refuse(400, "unsupported_grant_type", 70003, "The grant type is not supported.")
        if form.get("client_id") != APP_ID:
            return self._refuse(400, "unauthorized_client", 700016, "Application not found in the directory.")
        if "client_assertion" in form:
            if not self._signed_by_app(form):
                return self._refuse(401, "invalid_client", 700027, "Client assertion failed validation.")
        elif form.get("client_secret") != APP_SECRET:
            return self._refuse(401, "invalid_client", 7000215, "Invalid client secret provided.")
        if not self._tenant.service_principal:
            why = "The client application is missing service principal in the tenant."
            return self._refuse(401, "invalid_client", 7000229, why)
        scope = form.get("scope", "")
        audience = "connector" if scope == f"{self._tenant.framework}/.default" else self.scopes.get(scope)
        if audience is None:
            return self._refuse(400, "invalid_scope", 70011, "The provided value for 'scope' is not valid.")
        token = secrets.token_urlsafe(32)
        self.tokens[token] = (audience, time.time() + LIFETIME)
        return web.json_response({"token_type": "Bearer", "expires_in": LIFETIME, "access_token": token})

    def _signed_by_app(self, form: Mapping[str, str]) -> bool:
        try:
            header = jwt.get_unverified_header(form["client_assertion"])
            thumbprint = str(header.get("x5t#S256") or header.get("x5t"))
            jwt.decode(
                form["client_assertion"],
                self._certificates[thumbprint.rstrip("=")],
                algorithms=["RS256", "PS256"],
                audience=f"{self.url}/{TENANT_ID}/oauth2/v2.0/token",
                issuer=APP_ID,
                subject=APP_ID,
                leeway=300,
                options={"require": ["exp", "sub", "jti"]},
            )
        except (jwt.PyJWTError, KeyError):
            return False
        return form.get("client_assertion_type") == JWT_BEARER

    def _refuse(self, status: int, error: str, code: int, why: str) -> web.Response:
        description = f"AADSTS{code}: {why}"
        self._chat.rejected.append(f"sign-in: {description}")
        body = {"error": error, "error_description": description, "error_codes": [code]}
        return web.json_response(body, status=status)
