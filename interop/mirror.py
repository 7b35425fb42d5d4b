"""A package mirror and a git server on the loopback, for the sandbox's trials. It prints its address.

Usage: mirror.py WHEELS NODE_MODULES REPOSITORIES
"""

from __future__ import annotations

import io
import json
import re
import subprocess
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

WHEELS, MODULES, REPOSITORIES = map(Path, sys.argv[1:])


def installed_packages(modules: Path) -> list[Path]:
    found = [*modules.glob("[!@.]*/package.json"), *modules.glob("@*/*/package.json")]
    nested = [installed_packages(file.parent / "node_modules") for file in found]
    return [*found, *(file for files in nested for file in files)]


PACKAGES = installed_packages(MODULES)


def wheel_page(project: str) -> bytes:
    names = (wheel.name for wheel in WHEELS.glob("*.whl"))
    own = (
        it for it in names if re.sub("[_.]", "-", it.split("-")[0]).lower() == project
    )
    return "".join(f'<a href="/wheel/{name}">{name}</a>' for name in own).encode()


def packument(name: str, base: str) -> bytes:
    versions: dict[str, Any] = {}
    for number, file in enumerate(PACKAGES):
        if file.parent.as_posix().endswith(f"node_modules/{name}"):
            fields = json.loads(file.read_bytes())
            dist = {"tarball": f"{base}/tarball/{number}.tgz"}
            versions[fields["version"]] = {**fields, "dist": dist}
    return (
        json.dumps({"name": name, "versions": versions}).encode() if versions else b""
    )


def tarball(number: int) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(
        fileobj=packed, mode="w:gz", compresslevel=1, dereference=True
    ) as archive:
        for entry in PACKAGES[number].parent.iterdir():
            if entry.name != "node_modules":
                archive.add(entry, f"package/{entry.name}")
    return packed.getvalue()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        kind, _, rest = unquote(self.path[1:]).partition("/")
        if kind == "simple":
            self.answer(wheel_page(rest.strip("/")), "text/html")
        elif kind == "wheel":
            self.answer((WHEELS / rest).read_bytes())
        elif kind == "npm":
            self.answer(packument(rest, f"http://{self.headers['Host']}"))
        elif kind == "tarball":
            self.answer(tarball(int(rest.removesuffix(".tgz"))))
        else:
            name, service = rest.split("/info/refs?service=git-")
            greeting = f"# service=git-{service}\n"
            body = f"{len(greeting) + 4:04x}{greeting}0000".encode()
            body += git(service, name, b"", "--advertise-refs")
            self.answer(body, f"application/x-git-{service}-advertisement")

    def do_POST(self) -> None:
        name, service = self.path.removeprefix("/git/").split("/git-")
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(git(service, name, request), f"application/x-git-{service}-result")

    def answer(self, body: bytes, kind: str = "application/octet-stream") -> None:
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def git(service: str, name: str, request: bytes, *options: str) -> bytes:
    words = ["git", "-c", "safe.directory=*", service, "--stateless-rpc", *options]
    return subprocess.check_output([*words, REPOSITORIES / name], input=request)


server = ThreadingHTTPServer(("127.0.0.2", 0), Mirror)
print(f"127.0.0.2:{server.server_port}")
server.serve_forever()
