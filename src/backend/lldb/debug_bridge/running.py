"""Resuming and stepping."""

from __future__ import annotations

import lldb

from .base import Json, check
from .events import Events

STEP_SECONDS = 2


class Running(Events):
    def handled_quiet_signals(self) -> list[int]:
        pid = self.local_pid()
        if pid is None:
            return []
        try:
            with open(f"/proc/{pid}/status", "rb") as status:
                caught = int(status.read().split(b"SigCgt:")[1].split()[0], 16)
        except (OSError, IndexError):
            return []
        numbers = map(self.process.GetUnixSignals().GetSignalNumberFromName, self.quiet_signals)
        return [number for number in numbers if number > 0 and caught >> (number - 1) & 1]

    def leave_breakpoints(self, stepping: int, motion: str) -> bool:
        """Steps threads off their breakpoints with timer signals held back. Returns False if that made a stop.

        A signal that is pending at a resume runs its handler, which returns to the breakpoint and hits it again. With a
        timer one always is, and the thread would never get away.
        """
        hits, self.hits = self.hits, {}
        numbers = self.handled_quiet_signals() if hits else []
        threads = [self.process.GetThreadByIndexID(number) for number in hits if numbers]
        threads = [each for each in threads if each.GetFrameAtIndex(0).GetPC() == hits.get(each.GetIndexID())]
        if not threads:
            return True
        self.hold_back(numbers, held=True)
        owed: set[int] = set()
        halts = [self.step_off(thread, numbers, owed) for thread in threads if not thread.IsSuspended()]
        if not self.process.is_alive:
            self.on_exit()
            return False
        self.hold_back(numbers, held=False)
        for number in owed:
            self.send_signal(self.local_pid(), number)
        news = [halt for halt in halts if halt and halt.get("reason") != "done"]
        self.hits.update((halt["thread"], halt["pc"]) for halt in news if halt.get("reason") == "breakpoint")
        # The server takes a step up again after any stop.
        if news or (motion != "Continue" and stepping in hits):
            self.send("stopped", {"halts": news or [{"thread": stepping}]})
            return False
        return True

    def hold_back(self, numbers: list[int], held: bool) -> None:
        signals = self.process.GetUnixSignals()
        for number in numbers:
            signals.SetShouldStop(number, held)
            signals.SetShouldSuppress(number, held)

    def step_off(self, thread: lldb.SBThread, numbers: list[int], owed: set[int]) -> Json | None:
        for _ in range(100):
            thread.StepInstruction(False)
            self.await_stop(STEP_SECONDS)
            if thread.GetStopReason() != lldb.eStopReasonSignal or thread.GetStopReasonDataAtIndex(0) not in numbers:
                break
            owed.add(thread.GetStopReasonDataAtIndex(0))
            self.process.SetSelectedThread(thread)
            self.command("thread plan discard 1")
        return self.halt_of(thread)

    def op_resume(self, at: list[int], motion: str) -> None:
        # A step that a breakpoint cut short would otherwise end in the middle of a later continue.
        if self.stepping is not None and self.process.SetSelectedThreadByIndexID(self.stepping):
            self.command("thread plan discard 1")
        if not self.leave_breakpoints(at[0], motion):
            return
        self.stepping = None if motion == "Continue" else at[0]
        error = lldb.SBError()
        if motion == "Continue":
            error = self.process.Continue()
        elif motion == "Over":
            self.thread(at[0]).SetSelectedFrame(0)
            self.thread(at[0]).StepOver(lldb.eAllThreads, error)
        elif motion == "Into":
            self.thread(at[0]).SetSelectedFrame(0)
            self.thread(at[0]).StepInto(None, lldb.LLDB_INVALID_LINE_NUMBER, error, lldb.eAllThreads)
        elif motion == "Out":
            self.thread(at[0]).StepOutOfFrame(self.frame(at), error)
        else:
            self.thread(at[0]).StepInstruction(motion == "InstructionOver", error)
        check(error)
        self.running = True

    def op_run_one_thread(self, number: int | None) -> None:
        for thread in self.process:
            if number in (None, thread.GetIndexID()):
                thread.Resume()
            else:
                thread.Suspend()

    def op_discard_signal(self, name: str) -> None:
        signals = self.process.GetUnixSignals()
        self.suppressed.append(signals.GetSignalNumberFromName(name))
        signals.SetShouldSuppress(self.suppressed[-1], True)
