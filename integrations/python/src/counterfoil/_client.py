"""The server's API."""

import json
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any
from urllib.parse import quote, urlencode

from opentelemetry import trace as tracing

from . import _state
from ._dependencies import strings
from ._errors import Error, InvalidRequest, NoReceipt, Unavailable
from ._http import Server, bearer
from ._json import exact
from ._results import Campaign, Dependency, Effect, Finding, GateAnswer, R, Receipt, Review, State, Status, parse

Names = str | Iterable[str] | None
Time = datetime | date | str | None

_GATE_PAUSES = (0.1, 0.5)


class Client:
    """Asks `counterfoil serve`. It is safe to share between threads; in async code, use `asyncio.to_thread`.

    `url` and `token` are by default those given to `instrument`, and otherwise COUNTERFOIL_URL and COUNTERFOIL_TOKEN.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = 10.0) -> None:
        if url is None and _state.client is not None:
            url, token = _state.client.url, token or _state.client._token
        self._token: str | None = token or os.environ.get("COUNTERFOIL_TOKEN")
        url = url or os.environ.get("COUNTERFOIL_URL") or "http://localhost:8470"
        self._server = Server(url, bearer(self._token), os.environ.get("COUNTERFOIL_CA_FILE") or None)
        self.url: str = self._server.url
        self.timeout = timeout

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        with suppress(AttributeError):  # The constructor failed.
            self.close()

    def close(self) -> None:
        """Close the connections that are kept open. The client can still be used."""
        self._server.close()

    def status(self, id: str | None = None, *, trace: str | None = None, ref: object = None) -> Status:
        """Say whether a run is sealed and whether it stands. Name it by its receipt's id, its trace id or its ref."""
        query = {name: value for name, value in {"id": id, "trace": trace, "ref": ref}.items() if value is not None}
        if len(query) != 1:
            raise InvalidRequest("give exactly one of id, trace and ref")
        return self._parse(Status, self._ask("/v1/status", "read", query=query, not_found="status"))

    def wait_for_receipt(self, *, trace: str | None = None, ref: object = None, timeout: float = 30.0) -> Receipt:
        """Wait until a run that has ended is sealed, and return its receipt, or raise `NoReceipt`."""
        for _ in _polls(timeout):
            if _state.exporter:
                _state.exporter.force_flush(int(self.timeout * 1000))
            status = self.status(trace=trace, ref=ref)
            if status.status == "sealed" and not status.more_pending:
                return self.receipt(status.receipt)
            if status.status in ("refused", "skipped"):
                break
        causes = status.raw.get("refusals") or status.raw.get("notices")
        hint = exact(causes) if causes else f"has it ended, and are its spans sent to the server at {self.url}?"
        raise NoReceipt(f"the run has no final receipt, and its status is {status.status}: {hint}", status)

    def receipt(self, id: str) -> Receipt:
        """Return a receipt's gaps, calls and dependencies."""
        path = f"/v1/receipts/{quote(id, safe='')}"
        found = self._ask(path, "read")
        if found.get("omitted"):
            found["dependencies"] = [each.raw for each in self._list(Dependency, f"{path}/dependencies", {})]
        return self._parse(Receipt, found)

    def recall(
        self,
        *,
        asset: str | None = None,
        fields: Names = None,
        model: str | None = None,
        prompt: str | None = None,
        prompt_of: str | None = None,
        tool: str | None = None,
        agent: str | None = None,
        document: str | None = None,
        decision: str | None = None,
        ref: object = None,
        since: Time = None,
        until: Time = None,
        follow_writes: bool = False,
        reason: str | None = None,
    ) -> Campaign:
        """Recall the decisions that rest on one cause, which was wrong from `since` until `until`."""
        stated = {
            "asset": asset,
            "fields": strings(fields),
            "model": model,
            "prompt": prompt,
            "prompt_of": prompt_of,
            "tool": tool,
            "agent": agent,
            "document": document,
            "decision": decision,
            "ref": None if ref is None else str(ref),
            "from": _time(since),
            "until": _time(until),
            "follow_writes": follow_writes,
            "reason": reason,
        }
        return self._parse(Campaign, self._ask("/v1/recalls", "changes", body=stated))

    def findings(self, campaign: Campaign | str, *, state: State | None = None) -> list[Finding]:
        """Return all the findings of a campaign, the worst first."""
        id = campaign.id if isinstance(campaign, Campaign) else campaign
        return self._list(Finding, f"/v1/campaigns/{quote(id, safe='')}/findings", {"state": state} if state else {})

    def gate(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        effect: Effect = "unknown",
        reads: Names = None,
        agent: str | None = None,
        agent_version: str | None = None,
        sub_agents: Names = None,
        trace_id: str | None = None,
        span_id: str | None = None,
        conversation: Names = None,
        ref: Names = None,
        follows: Names = None,
        follows_ref: Names = None,
        model: Names = None,
        prompt: Names = None,
        documents: Names = None,
        call_id: str | None = None,
        plan: str | None = None,
    ) -> GateAnswer:
        """Ask whether a call may be made. Within a decision, the gate is also told what that states.

        An answer that releases an approved call uses the approval up, so make the call at once.
        """
        run = _state.run.get()
        body: dict[str, Any] = run._basis() | {"trace_id": run.trace_id, "span_id": run.span_id} if run else {}
        texts = {"agent": agent, "agent_version": agent_version}
        texts |= {"trace_id": trace_id, "span_id": span_id, "call_id": call_id, "plan": plan}
        body |= {name: str(value) for name, value in texts.items() if value}
        lists = {
            "conversation": conversation,
            "reads": reads,
            "ref": ref,
            "follows": follows,
            "follows_ref": follows_ref,
        }
        lists |= {"model": model, "prompt": prompt, "documents": documents, "sub_agents": sub_agents}
        for name, values in lists.items():
            body[name] = body.get(name, []) + strings(values)
        # The id lets a retry learn of a release whose answer was lost.
        body |= {"tool": tool, "arguments": arguments, "effect": effect, "request_id": secrets.token_hex(16)}
        if effect != "read":
            self._deliver_spans(body.get("trace_id"))
        return self._parse(GateAnswer, self._ask("/v1/gate", "gate", body=body, pauses=_GATE_PAUSES))

    def review(self, plan: str, *, wait: float = 0) -> Review:
        """Say where the plan of a held call stands, after waiting up to `wait` seconds for it to be decided."""
        for _ in _polls(wait):
            review = self._parse(Review, self._ask(f"/v1/gate/{quote(plan, safe='')}", "gate"))
            if review.state != "held":
                break
        return review

    def _deliver_spans(self, trace_id: str | None) -> None:
        """The gate judges the spans that have arrived, so without them it would allow too much."""
        if _state.exporter is None:
            getattr(tracing.get_tracer_provider(), "force_flush", bool)()
            return
        try:
            _state.exporter.deliver(self.timeout, int(trace_id or "0", 16))
        except ValueError:
            raise InvalidRequest("trace_id must be 32 hex digits") from None

    def _list(self, kind: type[R], path: str, query: Mapping[str, object]) -> list[R]:
        found: list[R] = []
        cursor: dict[str, object] = {}
        while True:
            page = self._ask(path, "read", query={"limit": 200, **query, **cursor})
            found += [self._parse(kind, each) for each in page.get(path.rpartition("/")[2]) or ()]
            if not page.get("next"):
                return found
            cursor = {"cursor": page["next"]}

    def _ask(
        self,
        path: str,
        scope: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
        not_found: str | None = None,
        pauses: tuple[float, ...] = (),
    ) -> dict[str, Any]:
        """Return the answer's object. One with the member `not_found` counts even with the status 404."""
        method, data = "GET", None
        if body is not None:
            try:
                method, data = "POST", exact({name: value for name, value in body.items() if value}).encode()
            except (TypeError, ValueError) as error:
                raise InvalidRequest(f"the request cannot be sent as JSON: {error}") from None
        if query:
            path += "?" + urlencode(query)
        status, text = self._server.send(method, path, data, "application/json", self.timeout)
        for pause in pauses:
            if status != 503:
                break
            time.sleep(pause)
            status, text = self._server.send(method, path, data, "application/json", self.timeout)
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and (status in (200, 201) or status == 404 and not_found in answer):
            return answer
        raise self._not_counterfoil() if status in (200, 201) else self._server.error(status, text, scope)

    def _parse(self, kind: type[R], answer: Mapping[str, Any]) -> R:
        try:
            return parse(kind, answer)
        except (TypeError, AttributeError):
            raise self._not_counterfoil() from None

    def _not_counterfoil(self) -> Error:
        return Unavailable(f"{self.url} does not answer as Counterfoil does; give the --listen address of its server")


def _polls(timeout: float) -> Iterator[None]:
    """Yield at once, and then after growing pauses until the time is up."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(1.5 * pause, 1.0)
        yield


def _time(value: Time) -> str | None:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()  # As everywhere in Python, a naive time is local.
    return value.isoformat() if isinstance(value, date) else value
