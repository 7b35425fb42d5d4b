"""Prints the licences of the crates that are linked into runward for the named targets, each text once."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NAMES = ("licen", "copying", "copyright", "notice", "unlicense")


def cargo(*args: str) -> str:
    return subprocess.check_output(["cargo", *args, "--locked"], encoding="utf-8")


def licence_texts(crate: Path) -> list[str]:
    # A C library that a crate bundles has its licence one level down.
    files = [*crate.glob("*"), *crate.glob("*/*")]
    return [
        file.read_text(encoding="utf-8", errors="replace").strip()
        for file in sorted(files)
        if file.name.lower().startswith(NAMES)
        and file.suffix != ".rs"
        and file.is_file()
    ]


def main(targets: list[str]) -> None:
    tree = cargo(
        "tree",
        "--package=runward",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
        *(f"--target={target}" for target in targets),
    )
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    metadata = cargo(
        "metadata",
        "--format-version=1",
        *(f"--filter-platform={target}" for target in targets),
    )
    crates_by_text: defaultdict[str, list[str]] = defaultdict(list)
    for package in json.loads(metadata)["packages"]:
        name = f"{package['name']} v{package['version']}"
        if package["source"] and name in linked:
            texts = licence_texts(Path(package["manifest_path"]).parent)
            for text in texts or ["The crate comes with no licence text."]:
                crates_by_text[text].append(f"{name} ({package['license']})")
    for text, crates in crates_by_text.items():
        print("=" * 79, *dict.fromkeys(crates), "", text, "", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
