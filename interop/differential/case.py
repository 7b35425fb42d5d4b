"""What a generator makes."""

from typing import NamedTuple


class Case(NamedTuple):
    """A shell line that ends, is deterministic, and names only relative paths."""

    line: str
    # Such a line gets a copy of the fixture to itself, and the files are compared afterwards.
    changes_files: bool = False
