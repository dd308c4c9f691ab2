"""The only thing that faces the network: five node endpoints, for admitted sites, within limits."""

import asyncio
import time
from collections import Counter, defaultdict
from http import HTTPStatus
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from camdot.common.deployment.wire import (
    INSTANCE_HEADER,
    MOST_MESSAGE_BYTES,
    RELEASE,
    RELEASE_HEADER,
    speaks_with,
)
from camdot.server.service.superlink import CALLER, SuperLink

_SMALL = 4096
_MOST_BYTES = {
    "/v1/fleet/activate-node": _SMALL,
    "/v1/fleet/deactivate-node": _SMALL,
    "/v1/fleet/send-node-heartbeat": _SMALL,
    "/v1/fleet/pull-messages": _SMALL,
    "/v1/fleet/push-messages": MOST_MESSAGE_BYTES + _SMALL,
}
_SITE_REQUESTS_PER_SECOND = 100
_STRANGER_REQUESTS_PER_SECOND = 10
_BURST_SECONDS = 5
# Room for a retry beside an upload whose connection has died unnoticed.
_MOST_BYTES_UNDER_WAY = 3 * MOST_MESSAGE_BYTES
_SECONDS_TO_IDENTIFY = 10
_IDENTIFIED = "identified"


class _Allowance:
    """A token bucket."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._most = self._left = per_second * _BURST_SECONDS
        self._checked = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left = min(self._most, self._left + (now - self._checked) * self._per_second)
        self._checked = now
        if self._left < 1:
            return False
        self._left -= 1
        return True


class Gateway:
    """An ASGI app that judges a request by its headers, before any of its body is read."""

    def __init__(self, superlink: SuperLink) -> None:
        self._superlink = superlink
        self._allowances: dict[int | None, _Allowance] = defaultdict(
            lambda: _Allowance(_SITE_REQUESTS_PER_SECOND),
            {None: _Allowance(_STRANGER_REQUESTS_PER_SECOND)},
        )
        self._bytes_under_way: Counter[int] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        caller = self._superlink.caller(headers)
        refusal = self._refusal(scope, headers, caller)
        if refusal or caller is None:
            # Only an admitted site learns the release.
            extra = {} if caller is None else {RELEASE_HEADER: RELEASE}
            response = Response(None, refusal or 0, {"connection": "close", **extra})
            return await response(scope, receive, send)
        scope["state"][_IDENTIFIED].set()
        size = int(headers["content-length"])
        self._bytes_under_way[caller] += size
        try:
            await self._superlink.fleet_api({**scope, CALLER: caller}, receive, send)
        finally:
            self._bytes_under_way[caller] -= size

    def _refusal(self, scope: Scope, headers: Headers, caller: int | None) -> HTTPStatus | None:
        if not self._allowances[caller].take():
            return HTTPStatus.TOO_MANY_REQUESTS
        if scope["method"] != "POST" or scope["path"] not in _MOST_BYTES:
            return HTTPStatus.NOT_FOUND
        if caller is None:
            return HTTPStatus.UNAUTHORIZED
        if not speaks_with(headers.get(RELEASE_HEADER, "")):
            return HTTPStatus.UPGRADE_REQUIRED
        if not self._superlink.is_alone(caller, headers.get(INSTANCE_HEADER, "")):
            return HTTPStatus.CONFLICT
        if "content-length" not in headers or "transfer-encoding" in headers:
            return HTTPStatus.LENGTH_REQUIRED
        size = int(headers["content-length"])
        if size > _MOST_BYTES[scope["path"]]:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        if size + self._bytes_under_way[caller] > _MOST_BYTES_UNDER_WAY:
            return HTTPStatus.TOO_MANY_REQUESTS
        return None


class ImpatientProtocol(H11Protocol):
    """Drops a connection that does not soon prove to be a site's. Uvicorn would wait for ever."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        identified = asyncio.Event()
        self.app_state = {_IDENTIFIED: identified}
        self.loop.call_later(_SECONDS_TO_IDENTIFY, lambda: identified.is_set() or transport.abort())
