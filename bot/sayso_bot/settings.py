"""Settings, from the environment. docs/operators/settings.md describes each."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import ByteSize, Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sayso.address import data_dir
from sayso_core.model import Duration, Email, explain
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.person import find_zone

HOSTED = ("DYNO", "K_SERVICE", "RENDER", "RAILWAY_ENVIRONMENT_NAME", "FLY_APP_NAME")
"""Set by Heroku or Dokku, Cloud Run, Render, Railway and Fly, which wipe all but a volume at each deploy."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_ignore_empty=True, hide_input_in_errors=True, str_strip_whitespace=True
    )

    redis_url: SecretStr | None = None
    sayso_redis_memory: ByteSize | None = None
    sayso_redis_ca: FilePath | None = None
    sayso_redis_verify: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 3000
    sayso_data_dir: Path = Field(default_factory=data_dir)
    sayso_archive_dir: Path | None = None
    sayso_ephemeral: bool | None = None
    sayso_config: Path | None = None
    sayso_public_url: str | None = None
    sayso_audit_key: SecretStr | None = None
    sayso_pacing: bool = True
    sayso_timezone: str = "UTC"
    sayso_contact: Email | None = None
    sayso_link_hosts: Annotated[frozenset[str], NoDecode] = frozenset()
    sayso_retention: Duration = 30 * 86400
    sayso_audit_content: Duration | None = None
    sayso_max_open: Annotated[int, Field(ge=1)] = 200_000
    sayso_max_bytes: Annotated[ByteSize, Field(ge=1024**2)] | None = None

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"

    teams_app_id: str = ""
    teams_app_secret: SecretStr | None = None
    teams_certificate: Path | None = None
    teams_tenant_id: str = ""
    teams_login_url: str | None = None
    teams_openid_url: str | None = None
    teams_service_url: str | None = None
    teams_graph_url: str | None = None

    pagerduty_token: SecretStr | None = None
    pagerduty_api_url: str = "https://api.pagerduty.com"

    smtp_url: SecretStr | None = None
    smtp_from: Email | None = None

    @field_validator("sayso_timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if find_zone(name) is None:
            raise ValueError("use a time zone's name, such as Europe/Berlin")
        return name

    @field_validator("sayso_link_hosts", mode="before")
    @classmethod
    def _hosts(cls, listed: Any) -> Any:
        if not isinstance(listed, str):
            return listed
        from sayso_core.views.links import link_host

        return set(map(link_host, listed.replace(",", " ").split()))

    @property
    def folder(self) -> Path:
        return self.sayso_data_dir.expanduser()

    @property
    def ephemeral(self) -> bool:
        """Whether the data folder is gone at the next deploy."""
        if self.sayso_ephemeral is not None:
            return self.sayso_ephemeral
        return "sayso_data_dir" not in self.model_fields_set and any(map(os.environ.get, HOSTED))

    @property
    def archive_folder(self) -> Path:
        return self.sayso_archive_dir.expanduser() if self.sayso_archive_dir else self.folder / "archive"

    @property
    def archive_lasts(self) -> bool:
        """Whether the archive's folder was named, or is as safe as the private Redis beside it."""
        return bool(self.sayso_archive_dir) or not (self.redis_url or self.ephemeral)

    @property
    def public_url(self) -> str:
        return (self.sayso_public_url or http_url(self.host, self.port)).rstrip("/")


def http_url(host: str, port: int) -> str:
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def load(**given: Any) -> Settings:
    """Read the settings. `given` overrides the environment, by the settings' names in any case."""
    known = {name.lower(): value for name, value in given.items() if name.lower() in Settings.model_fields}
    try:
        return Settings(**known)
    except ValidationError as error:
        name, _, problem = explain(error).partition(":")
        raise Misconfigured(f"{name.upper()}:{problem.partition('; ')[0]}") from None


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value().strip() if secret else None
