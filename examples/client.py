"""A minimal MCP client: plays a file of tool calls against a server, and prints calls and replies.

Usage: client.py CALLS.jsonl SERVER [FLAGS...]
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def main(calls: str, command: list[str]) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        assert server.stdin and server.stdout
        requests, replies = server.stdin, server.stdout

        def send(method: str, **fields: Any) -> None:
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=requests, flush=True)

        client = {"name": "example", "version": "1"}
        send("initialize", id=0, params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        replies.readline()
        send("notifications/initialized")
        entries = [json.loads(line) for line in Path(calls).read_text("utf-8").splitlines() if line.startswith("{")]
        for number, call in enumerate((entry for entry in entries if "tool" in entry), 1):
            print(">", call["tool"], json.dumps(call["arguments"]))
            send("tools/call", id=number, params={"name": call["tool"], "arguments": call["arguments"]})
            result = json.loads(replies.readline())["result"]
            print(result["content"][0]["text"], end="\n\n")
            if result.get("isError"):
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
