"""Runs inside the user's LLDB and offers its SB API as JSON lines. Policy stays in the server.

One thread handles both requests and LLDB's events, so the two are always seen in one order.
"""

from __future__ import annotations

import json
import os
import queue
import signal
import sys
import threading
import time
from typing import BinaryIO

import lldb

from . import bytecode
from .base import Json, RefusedError, refusal
from .breakpoints import Breakpoints
from .commands import Commands
from .inspection import Inspection
from .targets import Targets


class Bridge(Targets, Commands, Breakpoints, Inspection):
    """Each `op_NAME` method answers the request NAME."""

    def __init__(self, replies: BinaryIO) -> None:
        super().__init__(replies)
        self.doorbell = lldb.SBBroadcaster("requests")
        self.listener.StartListeningForEvents(self.doorbell, 1)
        self.requests: queue.Queue[Json | None] = queue.Queue()
        self.announcing = False

    def read_requests(self, lines: BinaryIO) -> None:
        for line in lines:
            request = json.loads(line)
            if request["op"] == "abort":
                self.abort()
            self.requests.put(request)
            self.doorbell.BroadcastEventByType(1)
        self.abort()
        self.requests.put(None)
        self.doorbell.BroadcastEventByType(1)

    def abort(self) -> None:
        """Called on the reading thread, since the main one may be stuck in a call."""
        self.process.SendAsyncInterrupt()

    def serve(self) -> None:
        event = lldb.SBEvent()
        while True:
            while not self.requests.empty():
                self.answer(self.requests.get())
            if self.announcing and self.running:
                if not self.listener.PeekAtNextEvent(event):
                    time.sleep(0.0005)
                    continue
                self.announce(event)
            if self.listener.WaitForEvent(1, event):
                self.on_event(event)

    def announce(self, event: lldb.SBEvent) -> None:
        """LLDB lets a forked child go when the stop leaves the queue, so the server gets to see it first."""
        if self.state_in(event) == lldb.eStateStopped:
            self.send("stopping", {"pid": self.process.GetProcessID()})
            while self.answer(self.requests.get()) != "release":
                pass

    def answer(self, request: Json | None) -> str:
        if request is None:
            self.leave()
            return ""
        try:
            reply = {"result": getattr(self, "op_" + request["op"])(**request["args"])}
        except RefusedError as refused:
            reply = {"error": refused.error}
        except Exception as error:
            reply = {"error": refusal("failed", request=request["op"], cause=repr(error)).error}
        self.send("reply", {"id": request["id"], **reply})
        return str(request["op"])

    def leave(self) -> None:
        try:
            if self.attached:
                pid = self.local_pid()
                self.op_detach()
                # If a breakpoint came before our interrupt, LLDB 14 leaves its SIGSTOP pending, and the process stops.
                if sys.platform == "linux":
                    self.send_signal(pid, signal.SIGCONT)
        finally:
            os._exit(0)

    def op_abort(self) -> None:
        """The reading thread has acted on it."""

    def op_release(self) -> None:
        """Ends the wait in `announce`."""

    def op_announce_stops(self, enabled: bool) -> None:
        self.announcing = enabled


def main() -> None:
    # The protocol gets private descriptors, so that no command can read a request or write into a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = [folder for folder in sys.path if folder not in ("", ".", os.getcwd())]
    bytecode.keep()
    bridge = Bridge(replies)
    replies.write(b"\n")
    bridge.send("reply", {"id": 1, "result": lldb.SBDebugger.GetVersionString()})
    threading.Thread(target=bridge.read_requests, args=(requests,), daemon=True).start()
    bridge.serve()
