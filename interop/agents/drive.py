"""Runs a real agent against the stand-in model, and prints what the model got as JSON.

Usage: unshare --net drive.py AGENT HOME SEARCH-PATH STEPS

STEPS is a JSON list of [tool, arguments]. The agent starts in the current directory, with an empty environment and a
made-up key.
"""

from __future__ import annotations

import json
import socket
import subprocess
import sys
import threading

from model import Call, Conversation, serve

KEY = "made-up-key"


def launch(agent: str, url: str) -> tuple[list[str], dict[str, str]]:
    """Nothing here touches the settings files, which are the user's and `runward setup`'s."""
    if agent == "claude":
        return ["claude", "-p", "Go."], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
    if agent == "codex":
        provider = f'{{name="stand-in",base_url="{url}/v1",wire_api="responses",env_key="KEY"}}'
        settings = [
            "model=stand-in",
            "model_provider=stand-in",
            f"model_providers.stand-in={provider}",
        ]
        options = [word for it in settings for word in ("-c", it)]
        return ["codex", "exec", "--skip-git-repo-check", *options, "Go."], {"KEY": KEY}
    if agent == "gemini":
        return ["gemini", "--model", "gemini-2.5-pro", "-p", "Go."], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
    provider_options = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}
    config = {"provider": {"anthropic": provider_options}, "autoupdate": False}
    return ["opencode", "run", "--model", "anthropic/claude-sonnet-4-5", "Go."], {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
    }


def main() -> None:
    agent, home, search_path, steps = sys.argv[1:]
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(
            "an agent runs only in a network namespace that has nothing but loopback"
        )
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    calls = [Call(*step) for step in json.loads(steps)]
    conversation = Conversation(calls)
    server = serve(conversation)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    command, env = launch(agent, f"http://127.0.0.1:{server.server_port}")
    env |= {"HOME": home, "PATH": search_path, "SHELL": "/bin/bash"}
    ended = subprocess.run(
        command,
        check=False,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=100,
    )
    printed = ended.stdout + ended.stderr
    report = {"tools": conversation.tools, "results": conversation.results}
    json.dump(report | {"printed": printed}, sys.stdout, indent=1)


main()
