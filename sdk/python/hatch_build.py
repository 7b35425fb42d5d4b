"""Puts the binary that `scripts/release` names into the wheel. Without one, the wheel is pure."""

import os
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryBinary(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if tree := os.environ.get("RUNWARD_WHEEL_FILES"):
            build_data["tag"] = f"py3-none-{os.environ['RUNWARD_WHEEL_PLATFORM']}"
            build_data["pure_python"] = False
            for path in Path(tree).iterdir():
                place = "shared_scripts" if path.stem == "runward" else "extra_metadata"
                build_data[place][str(path)] = path.name
