"""Turns LLDB's events into the server's."""

from __future__ import annotations

import re

import lldb

from .base import Base, Json, describe

FIRST_TO_REPORT_EVERY_HIT = 21
MACH_EXCEPTIONS = {"EXC_BAD_ACCESS": "SIGSEGV", "EXC_ARITHMETIC": "SIGFPE", "EXC_BAD_INSTRUCTION": "SIGILL"}
WINDOWS_EXCEPTIONS = {
    "0x80000003": "SIGTRAP",
    "0xc0000005": "SIGSEGV",
    "0xc00000fd": "SIGSEGV",
    "0xc0000094": "SIGFPE",
    "0xc000001d": "SIGILL",
    "0xc0000095": "SIGFPE",
    # The C runtime ends an `abort` with the first. The second is a C++ exception that nothing has caught.
    "0xc0000409": "SIGABRT",
    "0xe06d7363": "SIGABRT",
}


class Events(Base):
    def state_in(self, event: lldb.SBEvent) -> int | None:
        if not lldb.SBProcess.EventIsProcessEvent(event) or not self.process.IsValid():
            return None
        is_ours = lldb.SBProcess.GetProcessFromEvent(event).GetUniqueID() == self.process.GetUniqueID()
        is_change = event.GetType() & lldb.SBProcess.eBroadcastBitStateChanged
        return int(lldb.SBProcess.GetStateFromEvent(event)) if is_ours and is_change else None

    def on_event(self, event: lldb.SBEvent) -> None:
        state = self.state_in(event)
        if state in (lldb.eStateStopped, lldb.eStateCrashed):
            if self.running and not lldb.SBProcess.GetRestartedFromEvent(event):
                self.on_stop()
        elif state in (lldb.eStateExited, lldb.eStateDetached):
            self.on_exit()
        elif state == lldb.eStateRunning and not self.running and self.is_resumed():
            self.running = True
            self.send("resumed", {})

    def await_stop(self, seconds: int) -> None:
        """Takes events off the queue until the process stands still, or none has come for so long."""
        event = lldb.SBEvent()
        while self.listener.WaitForEventForBroadcaster(seconds, self.process.GetBroadcaster(), event):
            has_stopped = self.state_in(event) not in (None, lldb.eStateRunning, lldb.eStateStepping)
            if has_stopped and not lldb.SBProcess.GetRestartedFromEvent(event):
                return

    def is_resumed(self) -> bool:
        """The state is stale right after a resume, but frames are withheld at once."""
        return bool(self.process.is_alive and not self.process.GetThreadAtIndex(0).GetFrameAtIndex(0).IsValid())

    def set_signals(self) -> None:
        signals = self.process.GetUnixSignals()
        for number in map(signals.GetSignalAtIndex, range(signals.GetNumSignals())):
            name = signals.GetSignalAsCString(number)
            # The C library uses SIG32 and SIG33 for itself.
            stops = name not in (*self.quiet_signals, "SIG32", "SIG33")
            signals.SetShouldStop(number, stops)
            signals.SetShouldNotify(number, stops)
            signals.SetShouldSuppress(number, name in ("SIGSTOP", "SIGTRAP"))

    def has_default_signals(self) -> bool:
        """An `exec` brings LLDB's own table back."""
        signals = self.process.GetUnixSignals()
        interrupt, child = map(signals.GetSignalNumberFromName, ("SIGINT", "SIGCHLD"))
        return bool(signals.GetShouldSuppress(interrupt) and not signals.GetShouldStop(child))

    def on_stop(self) -> None:
        self.running = False
        while self.suppressed:
            self.process.GetUnixSignals().SetShouldSuppress(self.suppressed.pop(), False)
        if self.has_default_signals():
            self.set_signals()
        halts = [halt for halt in map(self.halt_of, self.process) if halt]
        halts += self.hits_behind_watchpoints(halts)
        self.hits.update((halt["thread"], halt["pc"]) for halt in halts if halt.get("reason") == "breakpoint")
        for halt in halts:
            for number in self.one_shots.intersection(halt["ids"] if halt.get("reason") == "breakpoint" else ()):
                self.target.BreakpointDelete(number)
        self.send("stopped", {"halts": halts or [{"thread": self.process.GetSelectedThread().GetIndexID()}]})

    def hits_behind_watchpoints(self, halts: list[Json]) -> list[Json]:
        """A write can stop a thread just at a breakpoint. Before 21, LLDB then steps over that without a word."""
        watched = [halt for halt in halts if halt.get("reason") == "watchpoint"]
        version = re.search(r"version (\d+)", lldb.SBDebugger.GetVersionString()) if watched else None
        if not version or int(version[1]) >= FIRST_TO_REPORT_EVERY_HIT:
            return []
        hits = []
        for halt in watched:
            enabled = [each for each in self.target.breakpoint_iter() if each.IsEnabled()]
            ids = [each.GetID() for each in enabled if each.FindLocationByAddress(halt["pc"]).IsValid()]
            if ids:
                hits.append({**halt, "reason": "breakpoint", "ids": ids})
        return hits

    def halt_of(self, thread: lldb.SBThread) -> Json | None:
        reason = thread.GetStopReason()
        if reason in (lldb.eStopReasonNone, lldb.eStopReasonInvalid):
            return None
        data = [thread.GetStopReasonDataAtIndex(index) for index in range(thread.GetStopReasonDataCount())]
        halt: Json = {"thread": thread.GetIndexID(), "pc": thread.GetFrameAtIndex(0).GetPC()}
        if reason == lldb.eStopReasonBreakpoint:
            halt.update(reason="breakpoint", ids=[number for number in data[::2] if number < 1 << 31])
        elif reason == lldb.eStopReasonWatchpoint:
            halt.update(reason="watchpoint", ids=data[:1])
        elif reason in (lldb.eStopReasonPlanComplete, lldb.eStopReasonTrace):
            returned = thread.GetStopReturnValue()
            is_plain = returned.IsValid() and "std::" not in (returned.GetTypeName() or "")
            halt.update(reason="done", detail=describe(returned) if is_plain else None)
        elif reason == lldb.eStopReasonSignal:
            halt.update(reason="signal", detail=self.signal_name(data[0]))
        elif reason == lldb.eStopReasonException:
            text = thread.GetStopDescription(300)
            names = [name for key, name in {**MACH_EXCEPTIONS, **WINDOWS_EXCEPTIONS}.items() if key in text]
            halt.update(reason="signal" if names else "other", detail=names[0] if names else text)
        return halt

    def signal_name(self, number: int) -> str:
        name = self.process.GetUnixSignals().GetSignalAsCString(number) or "SIGRT"
        return f"SIG{number}" if name.startswith("SIGRT") else str(name)

    def on_exit(self) -> None:
        status, text = self.process.GetExitStatus(), self.process.GetExitDescription() or ""
        message: Json = {}
        if text.startswith("Terminated due to signal") or (status > 0 and self.last_packet_was_kill()):
            message["signal"] = self.signal_name(status)
        elif status < 0 and text:
            message["lost"] = text
        else:
            message["code"] = status
        self.forget_process()
        self.send("exited", message)

    def last_packet_was_kill(self) -> bool:
        """LLDB gives the same status for `exit(9)` and for SIGKILL. Only the stub's packet tells them apart."""
        history = self.command("process plugin packet history").GetOutput() or ""
        return re.findall(r"read packet: \$([WX])[0-9a-f]{2}", history)[-1:] == ["X"]

    def forget_process(self) -> None:
        self.process = lldb.SBProcess()
        self.running = self.attached = False
        self.hits = {}
        self.stepping = None
