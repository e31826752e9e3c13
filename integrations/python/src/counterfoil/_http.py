"""Requests to one server, over connections that are kept open."""

import http.client
import json
import os
import ssl
from urllib.parse import urlsplit

from ._errors import Error, InvalidRequest, NotAuthorized, NotFound, Unavailable

_MAX_IDLE = 8


class Server:
    """It follows no redirect and uses no proxy, so the token goes to the given address alone."""

    def __init__(self, url: str, headers: dict[str, str], ca_file: str | None) -> None:
        try:
            parts = urlsplit(url)
            self._port = parts.port
        except ValueError as error:
            raise InvalidRequest(f"the server's URL is malformed: {error}") from None
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise InvalidRequest("give the server's URL as http://HOST:PORT or https://HOST:PORT")
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise InvalidRequest("the token has characters that no token has; copy it again")
        self.url = url.rstrip("/")
        self.host = parts.hostname
        self._prefix = parts.path.rstrip("/")
        self._headers = headers
        self._tls = _tls(ca_file) if parts.scheme == "https" else None
        self._idle: list[http.client.HTTPConnection] = []
        self._pid = os.getpid()

    def send(self, method: str, path: str, body: bytes | None, content_type: str, timeout: float) -> tuple[int, bytes]:
        """Return the status and the body. A request may be sent twice, so it must be safe to repeat."""
        while True:
            connection = self._connection()
            reused = connection.sock is not None
            connection.timeout = timeout
            try:
                if reused:
                    connection.sock.settimeout(timeout)
                connection.request(method, self._prefix + path, body, {"Content-Type": content_type, **self._headers})
                response = connection.getresponse()
                answer = response.status, response.read()
            except (OSError, UnicodeError, http.client.HTTPException) as error:
                connection.close()
                if reused and not isinstance(error, TimeoutError):
                    continue  # The server closed it while it was idle.
                cause = str(error) or type(error).__name__
                raise Unavailable(f"cannot reach {self.url} ({cause}); is counterfoil serve running there?") from error
            if len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
            else:
                connection.close()
            return answer

    def _connection(self) -> http.client.HTTPConnection:
        if self._pid != os.getpid():
            self._pid, self._idle = os.getpid(), []  # Those belong to the parent process.
        try:
            return self._idle.pop()
        except IndexError:
            if self._tls:
                return http.client.HTTPSConnection(self.host, self._port, context=self._tls)
            return http.client.HTTPConnection(self.host, self._port)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def error(self, status: int, body: bytes, scope: str) -> Error:
        """Return the error for an answer that is no success."""
        try:
            cause = str(json.loads(body)["error"])
        except (ValueError, KeyError, TypeError):
            cause = f"{self.url} answered with the status {status}"
        if status in (401, 403):
            hint = f"set COUNTERFOIL_TOKEN to a token with the scope {scope}, from counterfoil token create"
            return NotAuthorized(f"{cause}; {hint}")
        if status == 404:
            return NotFound(cause)
        if status in (400, 413):
            return InvalidRequest(cause)
        return Unavailable(cause)


def _tls(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InvalidRequest(f"cannot read certificates from {ca_file}: {error}") from None


def bearer(token: str | None) -> dict[str, str]:
    token = (token or "").strip("\ufeff \t\r\n")  # It often comes from a file.
    return {"Authorization": f"Bearer {token}"} if token else {}
