"""The ways to wait that `_async` uses. `_waiting_sync` has the same names."""

from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Generic, TypeVar

import anyio
import anyio.to_thread

T = TypeVar("T")
Opened = TypeVar("Opened", bound=AbstractAsyncContextManager[Any])

sleep = anyio.sleep


async def offload(work: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(work)


def shielded() -> AbstractContextManager[object]:
    """Lets a task that is being cancelled clean up."""
    return anyio.CancelScope(shield=True)


class Opening(Generic[Opened]):
    """Can be awaited, or entered with `async with`."""

    def __init__(self, opening: Coroutine[Any, Any, Opened]) -> None:
        self._opening = opening

    def __await__(self) -> Generator[Any, None, Opened]:
        return self._opening.__await__()

    async def __aenter__(self) -> Opened:
        self._opened = await self._opening
        return self._opened

    async def __aexit__(self, *_: object) -> None:
        await self._opened.__aexit__(None, None, None)
