"""Runs a coding agent against a model that makes given tool calls, one a turn, and then stops.

Usage: scripted_model.py SCRIPT TRANSCRIPT COMMAND...

It must be started in a network namespace of its own, and refuses to run in any other. SCRIPT is a
JSON list of calls. What the agent tells the model of each one is written to TRANSCRIPT.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 18080
SET_INTERFACE_FLAGS = 0x8914
UP = 1


def messages_turn(request, calls, results):
    """The events of one turn of Anthropic's Messages API."""
    for message in request["messages"]:
        for block in message["content"] if isinstance(message["content"], list) else []:
            if block["type"] == "tool_result":
                results[block["tool_use_id"]] = json.dumps(block["content"])
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if request.get("tools") and len(results) < len(calls):
        call = calls[len(results)]
        block = {"type": "tool_use", "id": f"call{len(results)}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"turn{len(results)}", "type": "message", "role": "assistant", "content": []}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "model": "scripted", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses_turn(request, calls, results):
    """The events of one turn of OpenAI's Responses API."""
    for item in request["input"]:
        if item.get("type", "").endswith("call_output"):
            results[item["call_id"]] = json.dumps(item["output"])
    said = [{"type": "output_text", "text": "Done."}]
    item = {"type": "message", "role": "assistant", "content": said}
    if len(results) < len(calls):
        call = calls[len(results)]
        item = {**call, "type": "function_call", "call_id": f"call{len(results)}"}
        item["arguments"] = json.dumps(call["arguments"])
    response = {"id": f"turn{len(results)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def completions_turn(request, calls, results):
    """The events of one turn of OpenAI's Chat Completions API."""
    for message in request["messages"]:
        if message["role"] == "tool":
            results[message["tool_call_id"]] = json.dumps(message["content"])
    delta, reason = {"role": "assistant", "content": "Done."}, "stop"
    if request.get("tools") and len(results) < len(calls):
        call = calls[len(results)]
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        made = {"index": 0, "id": f"call{len(results)}", "type": "function", "function": function}
        delta, reason = {"role": "assistant", "tool_calls": [made]}, "tool_calls"
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return [{"id": f"turn{len(results)}", "model": "scripted", "choices": [choice]}]


def gemini_turn(request, calls, results):
    """The events of one turn of Google's Gemini API."""
    parts = [part for content in request["contents"] for part in content["parts"]]
    answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
    results.update(enumerate(json.dumps(answer["response"]) for answer in answers))
    part = {"text": "Done."}
    if len(results) < len(calls):
        call = calls[len(results)]
        part = {"functionCall": {"name": call["name"], "args": call["arguments"]}}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def serve(calls, results):
    turns = {
        "/v1/messages": messages_turn,
        "/v1/responses": responses_turn,
        "/v1/chat/completions": completions_turn,
        "/v1beta/models/scripted:streamGenerateContent": gemini_turn,
    }

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            turn = turns.get(self.path.partition("?")[0])
            if turn is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in turn(json.loads(body), calls, results):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def raise_loopback():
    # Some kernels put idle tunnel devices into every namespace, so it is the routes that count.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "this is not a network namespace of its own"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))


def main(script, transcript, *command):
    raise_loopback()
    results = {}
    serve(json.loads(Path(script).read_text()), results)
    status = subprocess.run(command, stdin=subprocess.DEVNULL, timeout=240).returncode
    Path(transcript).write_text(json.dumps(list(results.values())))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
