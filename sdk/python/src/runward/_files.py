"""File errors as Python's own, which is how the frameworks want them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import RefusedError

NUMBERS = {
    "approval_required": errno.EACCES,
    "forbidden": errno.EACCES,
    "invalid_arguments": errno.EINVAL,
    "is_a_directory": errno.EISDIR,
    "not_a_directory": errno.ENOTDIR,
    "not_found": errno.ENOENT,
    "path_outside_workspace": errno.EACCES,
}


@contextmanager
def as_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        number = NUMBERS.get(error.body.get("path_problem") or error.kind)
        if number is None:
            raise
        # For these numbers, OSError gives its fitting subclass.
        raise OSError(number, f"{os.strerror(number)} ({error.body['message']})", path) from error
