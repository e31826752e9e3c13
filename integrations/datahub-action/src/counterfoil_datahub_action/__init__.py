"""A DataHub Action that hands MetadataChangeLog events to `counterfoil serve`.

The framework acknowledges an event when `act` returns, and by default also when
it raises. Returning False withholds that, but on Kafka the next event's offset
then covers it. So `act` returns only once Counterfoil has stored the event, or
once the source has been told to stop and will bring no other.
"""

import logging
import time
from typing import Any

import requests
from datahub_actions.action.action import Action
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.event.event_registry import METADATA_CHANGE_LOG_EVENT_V1_TYPE
from datahub_actions.pipeline.pipeline_context import PipelineContext
from pydantic import BaseModel, ConfigDict, Field, FilePath, HttpUrl, SecretStr, field_validator

__all__ = ["CounterfoilAction"]

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 15.0


class Config(BaseModel):
    """The action's `config` block."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    url: HttpUrl
    token: SecretStr | None = None
    ca_file: FilePath | None = None
    timeout_seconds: float = Field(default=30, gt=0)

    @field_validator("url")
    @classmethod
    def _bare(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password or url.query or url.fragment:
            raise ValueError("give no user, password, query or fragment; the token goes in `token`")
        return url

    @field_validator("token")
    @classmethod
    def _fit_for_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        secret = token.get_secret_value().strip() if token else ""
        if not all(" " < character <= "~" for character in secret):
            raise ValueError("it has a character that no token has; copy it again")
        return SecretStr(secret) if secret else None


class CounterfoilAction(Action):
    """Posts each change event to /v1/changes until it is stored."""

    def __init__(self, config: Config, ctx: PipelineContext) -> None:
        self._config = config
        self._ctx = ctx
        self._url = str(config.url).rstrip("/").removesuffix("/v1/changes") + "/v1/changes"
        self._session = requests.Session()
        self._session.headers["Content-Type"] = "application/json"
        if config.token:
            self._session.headers["Authorization"] = f"Bearer {config.token.get_secret_value()}"

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> "CounterfoilAction":
        return cls(Config.model_validate(config_dict), ctx)

    def act(self, event: EventEnvelope) -> bool:
        if event.event_type != METADATA_CHANGE_LOG_EVENT_V1_TYPE:
            return True
        # In its envelope, an event that Counterfoil cannot read is kept and not refused.
        body = event.as_json().encode()
        pause = FIRST_PAUSE_SECONDS
        while (failure := self._post(body)) is not None:
            logger.warning("Counterfoil has not stored the event, which waits: %s", failure)
            if not self._wait(pause):
                return False
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        return True

    def close(self) -> None:
        self._session.close()

    def _post(self, body: bytes) -> str | None:
        """Returns why the event is not known to be stored, or None if it is."""
        try:
            response = self._session.post(
                self._url,
                data=body,
                timeout=self._config.timeout_seconds,
                allow_redirects=False,
                verify=str(self._config.ca_file) if self._config.ca_file else True,
            )
        except requests.RequestException as error:
            return f"no answer from {self._url} ({error})"
        if response.status_code in (401, 403):
            command = "counterfoil token create NAME --scope changes"
            return f"{self._url} refuses the token; make one with `{command}`"
        try:
            # A login page or another service can answer 200 too.
            if response.status_code == 200 and response.json()["events"] == 1:
                return None
        except (ValueError, KeyError, TypeError):
            pass
        return (
            f"{self._url} answered {response.status_code} with no acknowledgement; "
            "check that it is the address of `counterfoil serve --listen`, and read its log"
        )

    def _wait(self, seconds: float) -> bool:
        """Sleeps, and returns False as soon as the pipeline is stopping."""
        deadline = time.monotonic() + seconds
        while getattr(self._ctx.event_source, "running", True):
            if time.monotonic() >= deadline:
                return True
            time.sleep(0.05)
        return False
