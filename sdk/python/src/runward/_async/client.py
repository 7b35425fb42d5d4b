"""A server: its sessions, images, snapshots and approvals."""

import re
import uuid
from contextlib import suppress
from typing import Any, Self, Unpack, cast
from urllib.parse import quote

import httpx

from .. import _local, types
from .._errors import RunwardError
from .._refusals import NotFoundError
from .._waiting_async import Opening, offload, shielded
from .connection import AsyncConnection, Delivery
from .session import AsyncSession


def connect_async(
    url: str | None = None,
    token: str | None = None,
    *,
    retry_secs: float = 60,
    transport: httpx.AsyncBaseTransport | None = None,
) -> "Opening[AsyncClient]":
    """With no `url`, it is your own server, which is started if need be, and you are its owner.

    A call is sent again for up to `retry_secs` while the server cannot be reached. For a proxy,
    or certificates of your own, give a `transport`.
    """
    if (url is None) != (token is None):
        raise TypeError("give both `url` and `token`, or neither")
    if token is not None and not re.fullmatch(r"[!-~]+", token.strip()):
        raise ValueError("`token` must be one word of ASCII")

    async def open_client() -> AsyncClient:
        if url is None or token is None:
            endpoint = await offload(lambda: _local.find(may_start=True))
        else:
            endpoint = _local.Endpoint(url.rstrip("/"), token.strip())
        return AsyncClient(AsyncConnection(endpoint, transport, retry_secs))

    return Opening(open_client())


class AsyncClient:
    """Any number of threads or tasks may share it."""

    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes its connections. Its sessions go on."""
        await self._connection.aclose()

    def session(self, **options: Unpack[types.SessionOptions]) -> Opening[AsyncSession]:
        """Makes a session, with a scratch workspace unless you name one."""
        return Opening(self._make_session(options))

    async def attach(self, session_id: str) -> AsyncSession:
        """A session that exists."""
        return AsyncSession(self._connection, await self._call("GET", "sessions", session_id))

    async def sessions(self, label: str | None = None) -> list[types.SessionInfo]:
        query = "" if label is None else f"?label={quote(label)}"
        return cast(types.SessionList, await self._call("GET", f"sessions{query}"))["sessions"]

    async def snapshots(self) -> list[types.SnapshotInfo]:
        return cast(types.SnapshotList, await self._call("GET", "snapshots"))["snapshots"]

    async def delete_snapshot(self, snapshot_id: str) -> None:
        """One that is already gone is no error."""
        with suppress(NotFoundError):
            await self._call("DELETE", "snapshots", snapshot_id)

    async def images(self) -> types.ImageList:
        return cast(types.ImageList, await self._call("GET", "images"))

    async def pull_image(self, image: str) -> types.ImageInfo:
        pulled = await self._connection.call("POST", "images", {"image": image}, is_long=True)
        return cast(types.ImageInfo, pulled)

    async def approvals(self) -> list[types.Approval]:
        """The questions that wait for the owner."""
        return cast(types.ApprovalList, await self._call("GET", "approvals"))["approvals"]

    async def answer(self, approval_id: str, decision: types.Answer = "once") -> None:
        """After a yes, run the command again."""
        path = f"approvals/{quote(approval_id, safe='')}"
        await self._connection.call("POST", path, {"decision": decision}, is_safe=False)

    async def _make_session(self, options: types.SessionOptions) -> AsyncSession:
        # A name makes a resend return the first session. One on a runner cannot have a name.
        is_safe = not (options.get("runner") or options.get("pool"))
        fields = {"client": "python", **options}
        is_ours, delivery = is_safe and not options.get("name"), Delivery()
        if is_ours:
            fields["name"] = uuid.uuid4().hex
        try:
            info = await self._connection.call(
                "POST", "sessions", fields, is_safe=is_safe, is_long=True, delivery=delivery
            )
        except BaseException as error:
            # With an image, learning the session's id would mean waiting for the pull.
            is_cancelled = delivery.may_have_acted and not isinstance(error, RunwardError)
            if is_cancelled and is_ours and not options.get("image"):
                with shielded(), suppress(RunwardError):
                    made = await self._connection.clean_up("POST", "sessions", fields)
                    await self._connection.clean_up("DELETE", f"sessions/{made['session_id']}")
            raise
        return AsyncSession(self._connection, info)

    async def _call(self, method: str, path: str, *ids: str) -> Any:
        return await self._connection.call(
            method, "/".join([path, *(quote(it, safe="") for it in ids)])
        )
