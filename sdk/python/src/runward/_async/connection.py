"""Requests that outlast a broken connection or a restart of the server."""

import json
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import httpx

from .. import _local
from .._errors import ConnectionLostError, RefusedError
from .._waiting_async import offload, sleep

Body = bytes | Callable[[], AsyncIterable[bytes]]

# The longest that the server is asked to wait. A reply that takes much longer is lost.
WAIT_SECS = 60
CONNECT_SECS = 10
# A server that is stopping answers 503 for a moment. One whose disk is full goes on doing so.
UNAVAILABLE_SECS = 5
GATEWAY_FAILURES = (502, 503, 504)
UNDELIVERED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# One who has cancelled a call does not wait long for a server that is away.
CLEAN_UP_SECS = 2

# Parsing a URL is a large part of what a call costs.
_parse_url = lru_cache(httpx.URL)


@dataclass
class Delivery:
    """Whether some attempt at a call may have been carried out."""

    may_have_acted: bool = False
    retry_secs: float = float("inf")


class AsyncConnection:
    # It uses the transport itself, since httpx's client would double the cost of a call.
    def __init__(
        self,
        endpoint: _local.Endpoint,
        transport: httpx.AsyncBaseTransport | None,
        retry_secs: float,
    ) -> None:
        limits = httpx.Limits(max_connections=None, keepalive_expiry=20)
        # Loading the system's certificates takes tens of milliseconds.
        is_tls = endpoint.url.startswith("https:")
        self._transport = transport or httpx.AsyncHTTPTransport(limits=limits, verify=is_tls)
        self._endpoint = endpoint
        self._retry_secs = retry_secs

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def call(
        self,
        method: str,
        path: str,
        fields: object = None,
        *,
        body: Body = b"",
        is_safe: bool = True,
        is_long: bool = False,
        delivery: Delivery | None = None,
    ) -> Any:
        """Without `is_safe`, it is sent again only if it never arrived."""
        body = body if fields is None else json.dumps(fields).encode()
        reply = await self.send(method, path, body, {}, is_safe, is_long, delivery or Delivery())
        return json.loads(reply.content)

    async def clean_up(self, method: str, path: str, fields: object = None) -> Any:
        return await self.call(method, path, fields, delivery=Delivery(True, CLEAN_UP_SECS))

    async def stream(
        self, locate: Callable[[], tuple[str, dict[str, str]]], *, resumes: bool = True
    ) -> AsyncGenerator[bytes | None, None]:
        """Yields a body's chunks, and `None` before it goes on from where `locate` then says."""
        while True:
            path, headers = locate()
            # What resumes is the output of a job, which has been accepted.
            delivery = Delivery(may_have_acted=resumes)
            reply = await self.send("GET", path, b"", headers, True, True, delivery, reads=False)
            try:
                async for chunk in reply.aiter_raw():
                    yield chunk
                return
            except httpx.TransportError as error:
                if not resumes:
                    raise ConnectionLostError(f"the download broke off: {error!r}") from error
            finally:
                await reply.aclose()
            yield None
            await sleep(0.05)

    async def send(
        self,
        method: str,
        path: str,
        body: Body,
        headers: dict[str, str],
        is_safe: bool,
        is_long: bool,
        delivery: Delivery,
        reads: bool = True,
    ) -> httpx.Response:
        timeout = {"connect": CONNECT_SECS, "read": None if is_long else 2 * WAIT_SECS}
        pause, first_failure = 0.01, None
        while True:
            endpoint, had_acted = self._endpoint, delivery.may_have_acted
            request = httpx.Request(
                method,
                _parse_url(f"{endpoint.url}/api/v1/{path}"),
                headers={"authorization": f"Bearer {endpoint.token}", **headers},
                content=body if isinstance(body, bytes) else body(),
                extensions={"timeout": timeout},
            )
            failure: Exception
            try:
                if endpoint.has_ended():
                    raise httpx.ConnectError("the server has ended")
                delivery.may_have_acted = True
                reply = await self._transport.handle_async_request(request)
                if reads or not reply.is_success:
                    await reply.aread()
                if reply.is_success:
                    return reply
                failure = _refusal(reply)
                if reply.status_code not in GATEWAY_FAILURES or not is_safe:
                    delivery.may_have_acted = had_acted
                    raise failure
            except httpx.TransportError as error:
                delivery.may_have_acted = had_acted or not isinstance(error, UNDELIVERED)
                problem = f"no answer from {endpoint.url}: {error!r}"
                failure = ConnectionLostError(problem, delivery.may_have_acted)
                if isinstance(error, httpx.UnsupportedProtocol | httpx.LocalProtocolError) or (
                    delivery.may_have_acted and not is_safe
                ):
                    raise failure from error
            first_failure = first_failure or time.monotonic()
            limit = UNAVAILABLE_SECS if isinstance(failure, RefusedError) else self._retry_secs
            if time.monotonic() - first_failure >= min(
                limit, self._retry_secs, delivery.retry_secs
            ):
                raise failure
            await sleep(pause)
            pause = min(2 * pause, 0.5)
            await self._find_again()

    async def _find_again(self) -> None:
        # A server of ours would keep out the one that was started by hand.
        if (last := self._endpoint).pid is not None:
            with suppress(ConnectionLostError):
                self._endpoint = await offload(lambda: _local.find(last.on_demand))


def _refusal(reply: httpx.Response) -> Exception:
    try:
        return RefusedError.of(json.loads(reply.content))
    except (ValueError, KeyError, TypeError):
        problem = f"the answer {reply.status_code} is not runward's: {reply.text[:200]}"
        return ConnectionLostError(problem, may_have_acted=True)
