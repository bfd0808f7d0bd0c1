"""Public programs that were written for one Relay line, and a scripted model for them to talk to."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.receivers import Down

ANSWER = "The scripted model is done."
USAGE = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}
# More than Relay buffers. Later Hermes finalizes a stream from what its reader has seen, which is a race at home too.
TRAILING_CHUNKS = 70


class Model(BaseHTTPRequestHandler):
    """OpenAI's chat completions: first one call of the server's tool, then text."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self.send_error(404)
        message, reason = {"role": "assistant", "content": ANSWER}, "stop"
        if asked.get("tools") and all(each["role"] != "tool" for each in asked["messages"]):
            call = {"index": 0, "id": "call-1", "type": "function", "function": self.server.tool}
            message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "delta" if asked.get("stream") else "message": message, "finish_reason": reason}
        reply = json.dumps({"id": "reply", "created": 1, "model": asked["model"], "choices": [choice], "usage": USAGE})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if asked.get("stream") else "application/json")
        self.end_headers()
        if asked.get("stream"):
            empty = json.dumps({"id": "reply", "created": 1, "model": asked["model"], "choices": []})
            reply = "".join(f"data: {each}\n\n" for each in (reply, *[empty] * TRAILING_CHUNKS, "[DONE]"))
        return self.wfile.write(reply.encode())

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model(tool, arguments):
    """Gives the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.tool = {"name": tool, "arguments": json.dumps(arguments)}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@contextmanager
def hermes(document_path, **more_settings):
    """Gives the words and the variables with which hermes-agent makes two model calls and one tool call."""
    proxy = Down()  # for its look-ups of updates and prices
    with scripted_model("todo", {}) as url:
        model = {"provider": "custom", "default": "scripted-model", "base_url": url, "context_length": 128_000}
        settings = {"model": model, "plugins": {"enabled": ["observability/nemo_relay"]}, **more_settings}
        (Path.home() / ".hermes").mkdir(exist_ok=True)
        (Path.home() / ".hermes" / "config.yaml").write_text(json.dumps(settings))
        yield (
            ["hermes", "chat", "-Q", "-t", "todo", "-q", "hi"],
            {
                "HERMES_NEMO_RELAY_PLUGINS_TOML": str(Path(document_path).absolute()),
                "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
                "HTTPS_PROXY": proxy.url,
                "NO_PROXY": "127.0.0.1",
            },
        )
    proxy.close()


def lines_that_ran(folder="trajectories"):
    """Relay's native code writes a version of its own line into each trajectory."""
    return {line_of(json.loads(path.read_text())["agent"]["version"]) for path in Path(folder).rglob("*atif*.json")}


def line_of(version):
    return version.rpartition(".")[0]


def model_and_tool_spans(collector):
    """In order of their start: each one's kind, its tool's name, and its token counts."""
    keys = ("openinference.span.kind", "tool.name", "llm.token_count.prompt", "llm.token_count.completion")
    spans = sorted(collector.spans, key=lambda span: span.proto.start_time_unix_nano)
    described = [tuple(span.attributes[key] for key in keys if key in span.attributes) for span in spans]
    return [each for each in described if each[0] in ("LLM", "TOOL")]
