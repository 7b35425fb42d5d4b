"""Usage: git_server.py ADDRESS USER:PASSWORD. Serves this directory's repositories, and prints its port."""

import base64
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(sys.argv[2].encode()).decode()
        ):
            self.wfile.write(
                b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n'
            )
            return
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": os.getcwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "user",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        answer = subprocess.run(
            ["git", "http-backend"],
            input=body,
            env=env,
            stdout=subprocess.PIPE,
            check=True,
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

    do_GET = do_POST = serve


server = HTTPServer((sys.argv[1], 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
