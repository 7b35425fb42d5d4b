"""A stand-in model that speaks Anthropic's, OpenAI's and Google's streaming formats.

It answers each request with the next tool call of a script, and keeps what the agent sent back.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Call:
    """`tool` is the end of a tool's name, since each agent puts its own prefix before an MCP tool's."""

    tool: str
    arguments: Json


@dataclass
class Conversation:
    calls: list[Call]
    tools: list[str] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    def advance(self, tools: list[str], results: list[Any]) -> Call | None:
        # Agents also ask for titles and summaries, with no tools.
        if not tools:
            return None
        self.tools, self.results = tools, results
        if len(results) >= len(self.calls):
            return None
        call = self.calls[len(results)]
        ours = (it for it in tools if "runward" in it and it.endswith(call.tool))
        return Call(next(ours, call.tool), call.arguments)


def anthropic(request: Json, conversation: Conversation) -> Iterator[Json]:
    contents = (it["content"] for it in request["messages"])
    blocks = [block for it in contents if isinstance(it, list) for block in it]
    results = [it["content"] for it in blocks if it["type"] == "tool_result"]
    tools = [it["name"] for it in request.get("tools", [])]
    call = conversation.advance(tools, results)
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant"}
    rest = {"model": request["model"], "content": [], "usage": usage}
    yield {"type": "message_start", "message": message | rest}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        call_id = f"toolu_{len(results)}"
        block = {"type": "tool_use", "id": call_id, "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def openai(request: Json, conversation: Conversation) -> Iterator[Json]:
    items = request["input"]
    results = [it["output"] for it in items if it["type"] == "function_call_output"]
    tools = []
    for tool in request.get("tools", []):
        members = [f"{tool['name']}.{it['name']}" for it in tool.get("tools", [])]
        tools += members or [tool.get("name", tool["type"])]
    call = conversation.advance(tools, results)
    text = [{"type": "output_text", "text": "Done."}]
    item: Json = {"type": "message", "role": "assistant", "content": text}
    if call:
        namespace, _, name = call.tool.rpartition(".")
        item = {
            "type": "function_call",
            "call_id": f"call_{len(results)}",
            "namespace": namespace or None,
            "name": name,
            "arguments": json.dumps(call.arguments),
        }
    response = {"id": f"resp_{len(results)}"}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def google(request: Json, conversation: Conversation) -> Iterator[Json]:
    parts = [part for it in request["contents"] for part in it["parts"]]
    results = [it["functionResponse"] for it in parts if "functionResponse" in it]
    groups = (it.get("functionDeclarations", []) for it in request.get("tools", []))
    tools = [it["name"] for group in groups for it in group]
    call = conversation.advance(tools, [it["response"] for it in results])
    part: Json = {"text": "Done."}
    if call:
        part = {"functionCall": {"name": call.tool, "args": call.arguments}}
    content = {"role": "model", "parts": [part]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


def serve(conversation: Conversation) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            path = self.path.partition("?")[0]
            formats = {
                "/messages": anthropic,
                "/responses": openai,
                ":streamGenerateContent": google,
            }
            answer = next(
                (it for end, it in formats.items() if path.endswith(end)), None
            )
            if answer is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in answer(json.loads(body), conversation):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_: Any) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
