"""Delivery of spans to the server.

OpenTelemetry's batch processor gives up on a batch after seconds, drops the oldest spans without a trace when it is
full, and reports every flush as a success. A receipt needs the spans, and the gate needs to know that they arrived.
"""

import os
import threading
import time
from collections import deque
from itertools import islice

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from ._errors import Error, InvalidRequest, Unavailable, log
from ._http import Server

MAX_QUEUED = 20_000
_MAX_LOST_TRACES = 100_000
_BATCH = 512
_PAUSE = 0.25
_MAX_PAUSE = 5.0
_REQUEST_TIMEOUT = 10.0
_EXIT_TIMEOUT = 3.0


class Exporter(SpanProcessor):
    """Keeps each span until the server has acknowledged it. Ending a span only puts it in a queue."""

    def __init__(self, server: Server | None) -> None:
        self.server = server
        self._start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._queue: deque[ReadableSpan] = deque()
        self._lost: dict[int, None] = {}
        self._changed = threading.Condition()
        self._wake = threading.Event()
        self._settled = 0  # how many spans have left the queue
        self._attempts = 0
        self._failure: tuple[int, Error] | None = None  # the latest attempt, if it failed
        threading.Thread(target=self._work, name="counterfoil-exporter", daemon=True).start()

    def on_end(self, span: ReadableSpan) -> None:
        if span.context is None or self.server is None:
            return
        if len(self._queue) >= MAX_QUEUED or span.context.trace_id in self._lost:
            self._lose(span.context.trace_id, "too many spans are waiting for the server")
        else:
            self._queue.append(span)

    def _lose(self, trace_id: int, cause: str) -> None:
        """Drop the rest of a trace too. Its run then lacks its own span, and is sealed with a gap."""
        with self._changed:
            if trace_id in self._lost:
                return
            self._lost[trace_id] = None
            count = len(self._lost)
            if count > _MAX_LOST_TRACES:
                del self._lost[next(iter(self._lost))]
        if count & (count - 1) == 0:
            log.error("Counterfoil has lost spans of %d traces, lately %032x: %s", count, trace_id, cause)

    def deliver(self, timeout: float, trace_id: int = 0) -> None:
        """Wait until the server has the spans that have ended. Raise the cause as soon as an attempt fails."""
        deadline = time.monotonic() + timeout
        with self._changed:
            goal = self._settled + len(self._queue)
            earlier_attempts = self._attempts
            while self._settled < goal:
                if self._failure and self._failure[0] > earlier_attempts:
                    raise type(self._failure[1])(str(self._failure[1]))
                self._wake.set()
                if not self._changed.wait(deadline - time.monotonic()):
                    raise Unavailable(f"the server did not take the run's spans within {timeout:g} seconds")
            if trace_id in self._lost:
                raise Unavailable("spans of this run were lost, and the application's log says why")

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        try:
            self.deliver(timeout_millis / 1000)
        except Error:
            return False
        return True

    def shutdown(self) -> None:
        deadline = time.monotonic() + _EXIT_TIMEOUT
        while not self.force_flush(int((deadline - time.monotonic()) * 1000)):
            if time.monotonic() + _PAUSE > deadline:
                log.error("Counterfoil could not deliver %d spans, so their runs may have no receipt", self.discard())
                return
            time.sleep(_PAUSE)

    def discard(self) -> int:
        """Forget the spans that are waiting, and return how many there were."""
        with self._changed:
            count = len(self._queue)
            self._queue = deque()
            self._settled += count
            self._changed.notify_all()
        return count

    def _work(self) -> None:
        pause = _PAUSE
        while True:
            self._wake.wait(pause)
            self._wake.clear()
            while self._queue and self._attempt():
                pass
            pause = min(2 * pause, _MAX_PAUSE) if self._failure and self._queue else _PAUSE

    def _attempt(self) -> bool:
        with self._changed:
            self._attempts += 1
            queue = self._queue
            batch = list(islice(queue.copy(), _BATCH))  # A deque cannot be read while it grows.
        try:
            self._send(batch)
        except Error as error:
            if not self._failure:
                log.warning("Counterfoil cannot deliver spans, and will keep trying: %s", error)
            with self._changed:
                self._failure = self._attempts, error
                self._changed.notify_all()
            return False
        with self._changed:
            self._failure = None
            if queue is self._queue:
                for _ in batch:
                    queue.popleft()
                self._settled += len(batch)
            self._changed.notify_all()
        return True

    def _send(self, batch: list[ReadableSpan]) -> None:
        """Send a batch. If it is refused for good, find the spans that are to blame and drop only their traces."""
        try:
            self._post(batch)
        except InvalidRequest as error:
            if len(batch) == 1:
                self._lose(_trace_of(batch[0]), str(error))
                return
            for span in batch:
                if _trace_of(span) not in self._lost:
                    self._send([span])

    def _post(self, batch: list[ReadableSpan]) -> None:
        server = self.server
        if server is None:
            return
        try:
            body = encode_spans(batch).SerializeToString()
        except Exception as error:
            raise InvalidRequest(f"a span cannot be encoded: {type(error).__name__}") from None
        status, answer = server.send("POST", "", body, "application/x-protobuf", _REQUEST_TIMEOUT)
        if status != 200:
            raise server.error(status, answer, "traces")


def _trace_of(span: ReadableSpan) -> int:
    return span.context.trace_id if span.context else 0
