"""The ways to wait that `_sync` uses. `_waiting_async` has the same names."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

T = TypeVar("T")

sleep = time.sleep
shielded = nullcontext


def offload(work: Callable[[], T]) -> T:
    return work()
