"""Runs inside the user's LLDB and offers its SB API as JSON lines. Policy stays in the server.

One thread handles both requests and LLDB's events, so the two are always seen in one order.
"""

from __future__ import annotations

import json
import os
import queue
import re
import sys
import threading
import time
from typing import TYPE_CHECKING, Any, BinaryIO

import lldb

if TYPE_CHECKING:
    Json = dict[str, Any]

SETTINGS = (
    "auto-confirm true",
    "use-color false",
    "target.load-script-from-symbol-file false",
    "target.load-cwd-lldbinit false",
    "target.process.stop-on-exec false",
    "target.auto-apply-fixits false",
    "target.max-children-count 100",
    "target.inherit-env false",
    "target.preload-symbols false",
    "symbols.enable-external-lookup false",
    "plugin.jit-loader.gdb.enable off",
    # The server decides what a step passes through.
    "target.process.thread.step-avoid-regexp ^$",
)
MACH_EXCEPTIONS = {"EXC_BAD_ACCESS": "SIGSEGV", "EXC_ARITHMETIC": "SIGFPE", "EXC_BAD_INSTRUCTION": "SIGILL"}
WINDOWS_EXCEPTIONS = {
    "0x80000003": "SIGTRAP",
    "0xc0000005": "SIGSEGV",
    "0xc00000fd": "SIGSEGV",
    "0xc0000094": "SIGFPE",
    "0xc000001d": "SIGILL",
}
MAX_CHILDREN = 24
MAX_OUTPUT = 1 << 20


class RefusedError(Exception):
    """LLDB turned a request down."""


def check(error: lldb.SBError) -> None:
    if error.Fail():
        raise RefusedError(error.GetCString() or "unknown error")


def path_of(spec: lldb.SBFileSpec) -> str:
    """The path as hex, since it need not be UTF-8."""
    folder, name = spec.GetDirectory(), spec.GetFilename() or ""
    return (os.path.join(folder, name) if folder else name).encode("utf-8", "surrogateescape").hex()


def place_of(entry: lldb.SBLineEntry) -> Json:
    return {"file": path_of(entry.GetFileSpec()), "line": entry.GetLine()} if entry.IsValid() else {}


def bytes_of(value: lldb.SBValue) -> bytes:
    data = value.GetData()
    return bytes(data.ReadRawData(lldb.SBError(), 0, data.GetByteSize()) or b"") if data.GetByteSize() else b""


def describe(value: lldb.SBValue, depth: int = 3) -> str:
    if value.GetError().Fail():
        return f"<{value.GetError().GetCString()}>"
    plain, summary = value.GetValue(), value.GetSummary()
    text = " ".join(part for part in (plain, summary) if part)
    if plain or (summary and not (value.IsSynthetic() and not summary.endswith('"'))):
        return text
    count = value.GetNumChildren(MAX_CHILDREN + 1)
    children = [value.GetChildAtIndex(index) for index in range(min(count, MAX_CHILDREN) if depth else 0)]
    parts = [f"{child.GetName()}={describe(child, depth - 1)}" for child in children]
    parts += ["..."] * (count > len(children))
    return f"{text} {{{', '.join(parts)}}}".strip()


class Bridge:
    """Each `op_NAME` method answers the request NAME."""

    def __init__(self, replies: BinaryIO) -> None:
        self.replies = replies
        self.debugger = lldb.SBDebugger.Create(False)
        self.debugger.SetAsync(True)
        self.listener = self.debugger.GetListener()
        self.doorbell = lldb.SBBroadcaster("requests")
        self.listener.StartListeningForEvents(self.doorbell, 1)
        self.requests: queue.Queue[Json | None] = queue.Queue()
        self.target = lldb.SBTarget()
        self.process = lldb.SBProcess()
        self.attached = False
        self.is_remote = False
        self.running = False
        self.announcing = False
        self.quiet_signals: list[str] = []
        self.suppressed: list[int] = []
        self.stepping: int | None = None
        self.hits: dict[int, int] = {}
        # What commands print outside their result, such as `script print(1)`.
        self.printed = open("printed", "a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self.debugger.SetOutputFile(self.printed)
        self.debugger.SetErrorFile(self.printed)

    # The loop

    def send(self, message: Json) -> None:
        self.replies.write(json.dumps(message, ensure_ascii=False).encode("utf-8", "replace") + b"\n")
        self.replies.flush()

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
            self.send({"event": "stopping", "pid": self.process.GetProcessID()})
            while self.answer(self.requests.get()) != "release":
                pass

    def answer(self, request: Json | None) -> str:
        if request is None:
            self.leave()
            return ""
        try:
            reply = {"result": getattr(self, "op_" + request["op"])(**request["args"])}
        except RefusedError as refusal:
            reply = {"error": str(refusal)}
        except Exception as error:
            reply = {"error": f"the LLDB bridge failed in {request['op']}: {error!r}"}
        self.send({"id": request["id"], **reply})
        return str(request["op"])

    def leave(self) -> None:
        try:
            if self.attached:
                self.op_detach()
        finally:
            os._exit(0)

    # Events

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
            self.send({"event": "resumed"})

    def is_resumed(self) -> bool:
        """The state is stale right after a resume, but frames are withheld at once."""
        return bool(self.process.is_alive and not self.process.GetThreadAtIndex(0).GetFrameAtIndex(0).IsValid())

    def on_stop(self) -> None:
        self.running = False
        while self.suppressed:
            self.process.GetUnixSignals().SetShouldSuppress(self.suppressed.pop(), False)
        halts = [halt for halt in map(self.halt_of, self.process) if halt]
        self.hits.update((halt["thread"], halt["pc"]) for halt in halts if halt.get("reason") == "breakpoint")
        self.send({"event": "stopped", "halts": halts or [{"thread": self.process.GetSelectedThread().GetIndexID()}]})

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
        message: Json = {"event": "exited"}
        if text.startswith("Terminated due to signal") or (status > 0 and self.last_packet_was_kill()):
            message["signal"] = self.signal_name(status)
        elif status < 0 and text:
            message["detail"] = f"the debugger lost the process: {text}"
        else:
            message["code"] = status
        self.forget_process()
        self.send(message)

    def last_packet_was_kill(self) -> bool:
        """LLDB gives the same status for `exit(9)` and for SIGKILL. Only the stub's packet tells them apart."""
        history = self.command("process plugin packet history").GetOutput() or ""
        return re.findall(r"read packet: \$([WX])[0-9a-f]{2}", history)[-1:] == ["X"]

    def forget_process(self) -> None:
        self.process = lldb.SBProcess()
        self.running = self.attached = False
        self.hits = {}
        self.stepping = None

    # Targets and processes

    def command(self, line: str) -> lldb.SBCommandReturnObject:
        result = lldb.SBCommandReturnObject()
        self.debugger.GetCommandInterpreter().HandleCommand(line, result)
        return result

    def op_set_up(self, cwd: str, init_file: str | None, quiet_signals: list[str]) -> str | None:
        self.quiet_signals = quiet_signals
        os.chdir(cwd)
        for setting in SETTINGS:
            self.command("settings set " + setting)
        if init_file is None:
            return None
        verb = "script import" if init_file.endswith(".py") else "source -s true"
        result = self.command(f"command {verb} {json.dumps(init_file, ensure_ascii=False)}")
        self.op_take_printed()
        return None if result.Succeeded() else str(result.GetError()).strip()

    def op_abort(self) -> None:
        """The reading thread has acted on it."""

    def op_release(self) -> None:
        """Ends the wait in `announce`."""

    def op_announce_stops(self, enabled: bool) -> None:
        self.announcing = enabled

    def op_load(self, program: str) -> None:
        if self.target.IsValid():
            self.debugger.DeleteTarget(self.target)
        error = lldb.SBError()
        self.target = self.debugger.CreateTarget(program, None, None, False, error)
        check(error)

    def op_use_detached(self, files: list[str]) -> None:
        self.command("settings set symbols.enable-external-lookup true")
        for file in files:
            self.command(f"target symbols add {json.dumps(file, ensure_ascii=False)}")

    def op_loaded_program(self) -> str:
        return path_of(self.target.GetExecutable())

    def take(self, process: lldb.SBProcess, error: lldb.SBError, attached: bool) -> int:
        check(error)
        self.process, self.attached = process, attached
        signals = process.GetUnixSignals()
        for number in map(signals.GetSignalAtIndex, range(signals.GetNumSignals())):
            name = signals.GetSignalAsCString(number)
            # The C library uses SIG32 and SIG33 for itself.
            stops = name not in (*self.quiet_signals, "SIG32", "SIG33")
            signals.SetShouldStop(number, stops)
            signals.SetShouldNotify(number, stops)
            signals.SetShouldSuppress(number, name in ("SIGSTOP", "SIGTRAP"))
        return int(process.GetSelectedThread().GetIndexID())

    def op_load_core(self, core: str) -> int:
        error = lldb.SBError()
        self.take(self.target.LoadCore(core, error), error, attached=False)
        return int(self.process.GetThreadAtIndex(0).GetIndexID())

    def op_launch(self, program: str, args: list[str], env: dict[str, str], cwd: str, stdio: list[str]) -> int:
        # Some containers refuse to switch address randomisation off.
        for flags in (lldb.eLaunchFlagDisableASLR, 0):
            self.command(f"settings set target.disable-aslr {'true' if flags else 'false'}")
            info = lldb.SBLaunchInfo(args)
            info.SetEnvironmentEntries([f"{name}={value}" for name, value in env.items()], False)
            info.SetWorkingDirectory(cwd)
            info.SetLaunchFlags(flags | lldb.eLaunchFlagDebug | lldb.eLaunchFlagStopAtEntry)
            for descriptor, path in enumerate(stdio):
                info.AddOpenFileAction(descriptor, path, descriptor == 0, descriptor != 0)
            error = lldb.SBError()
            process = self.target.Launch(info, error)
            if error.Success():
                break
        self.take(process, error, attached=False)
        self.settle()
        self.op_resume([0, 0], "Continue")
        return int(process.GetProcessID())

    def settle(self) -> None:
        """Takes the events of a first stop off the queue. Versions differ on whether there are any."""
        event, deadline = lldb.SBEvent(), time.monotonic() + 4
        source = self.process.GetBroadcaster()
        while time.monotonic() < deadline:
            if self.listener.GetNextEventForBroadcaster(source, event):
                continue
            if self.process.GetState() == lldb.eStateStopped and not self.is_resumed():
                return
            if self.process.GetState() in (lldb.eStateExited, lldb.eStateConnected):
                break
            time.sleep(0.001)
        raise RefusedError(self.process.GetExitDescription() or "the target has no stopped process")

    def op_attach(self, pid: int) -> int:
        if not self.target.IsValid():
            self.op_load("")
        error = lldb.SBError()
        self.take(self.target.Attach(lldb.SBAttachInfo(pid), error), error, attached=True)
        self.settle()
        return int(self.process.GetThreadAtIndex(0).GetIndexID())

    def op_connect(self, address: str) -> list[int]:
        self.is_remote = True
        if not self.target.IsValid():
            self.op_load("")
        error = lldb.SBError()
        self.take(self.target.ConnectRemote(self.listener, f"connect://{address}", "gdb-remote", error), error, True)
        self.settle()
        return [self.process.GetProcessID(), self.process.GetThreadAtIndex(0).GetIndexID()]

    def op_detach(self) -> None:
        self.target.DeleteAllWatchpoints()
        check(self.process.Detach())
        self.forget_process()

    def op_discard(self) -> None:
        self.target.DeleteAllWatchpoints()
        self.process.Kill()
        self.forget_process()

    # Running

    def thread(self, number: int) -> lldb.SBThread:
        thread = self.process.GetThreadByIndexID(number)
        if not thread.IsValid():
            raise RefusedError(f"there is no thread {number}")
        return thread

    def frame(self, at: list[int]) -> lldb.SBFrame:
        frame = self.thread(at[0]).GetFrameAtIndex(at[1])
        if not frame.IsValid():
            raise RefusedError(f"there is no frame {at[1]}")
        return frame

    def handled_quiet_signals(self) -> list[int]:
        try:
            with open(f"/proc/{self.process.GetProcessID()}/status", "rb") as status:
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
        numbers = self.handled_quiet_signals() if hits and not self.is_remote else []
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
            os.kill(self.process.GetProcessID(), number)
        news = [halt for halt in halts if halt and halt.get("reason") != "done"]
        self.hits.update((halt["thread"], halt["pc"]) for halt in news if halt.get("reason") == "breakpoint")
        # The server takes a step up again after any stop.
        if news or (motion != "Continue" and stepping in hits):
            self.send({"event": "stopped", "halts": news or [{"thread": stepping}]})
            return False
        return True

    def hold_back(self, numbers: list[int], held: bool) -> None:
        signals = self.process.GetUnixSignals()
        for number in numbers:
            signals.SetShouldStop(number, held)
            signals.SetShouldSuppress(number, held)

    def step_off(self, thread: lldb.SBThread, numbers: list[int], owed: set[int]) -> Json | None:
        event = lldb.SBEvent()
        for _ in range(100):
            thread.StepInstruction(False)
            while self.listener.WaitForEventForBroadcaster(2, self.process.GetBroadcaster(), event):
                has_stopped = self.state_in(event) not in (None, lldb.eStateRunning, lldb.eStateStepping)
                if has_stopped and not lldb.SBProcess.GetRestartedFromEvent(event):
                    break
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
            (thread.Resume if number in (None, thread.GetIndexID()) else thread.Suspend)()

    def op_discard_signal(self, name: str) -> None:
        signals = self.process.GetUnixSignals()
        self.suppressed.append(signals.GetSignalNumberFromName(name))
        signals.SetShouldSuppress(self.suppressed[-1], True)

    def op_ignore_sanitizers(self) -> None:
        """LLDB's own extraction of a TSan report crashes it. Its breakpoints for that have negative numbers."""
        for number in range(-1, -200, -1):
            breakpoint_ = self.target.FindBreakpointByID(number)
            names = [location.GetAddress().GetSymbol().GetName() or "" for location in breakpoint_]
            if any(re.search("__(a|t|ub)san", name) for name in names):
                breakpoint_.SetEnabled(False)

    # Breakpoints

    def address_of(self, address: lldb.SBAddress) -> int:
        loaded = address.GetLoadAddress(self.target)
        return int(address.GetFileAddress() if loaded == lldb.LLDB_INVALID_ADDRESS else loaded)

    def describe_breakpoint(self, breakpoint_: lldb.SBBreakpoint) -> Json:
        sites = []
        for address in (location.GetAddress() for location in breakpoint_):
            name = address.GetBlock().GetContainingInlinedBlock().GetInlinedName() or address.GetSymbol().GetName()
            sites.append({"address": self.address_of(address), "function": name, **place_of(address.GetLineEntry())})
        stream = lldb.SBStream()
        breakpoint_.GetDescription(stream, False)
        return {
            "id": breakpoint_.GetID(),
            "enabled": breakpoint_.IsEnabled(),
            "condition": breakpoint_.GetCondition(),
            "description": stream.GetData().split(", ", 1)[-1].split(", exact_match")[0],
            "commands": bool(breakpoint_.GetCommandLineCommands(lldb.SBStringList()) or breakpoint_.GetIgnoreCount()),
            "sites": sites,
        }

    def op_set_breakpoint(
        self, name: str | None = None, file: str | None = None, line: int = 0, address: int = 0
    ) -> Json:
        if name is not None:
            units = lldb.SBFileSpecList()
            if file:
                units.Append(lldb.SBFileSpec(os.path.basename(file), False))
            created = self.target.BreakpointCreateByName(name, lldb.eFunctionNameTypeAuto, lldb.SBFileSpecList(), units)
            # A function that returns a libstdc++ string has a tag in its name, which LLDB wants spelt out.
            if not created.GetNumLocations() and re.fullmatch(r"[A-Za-z][\w:]*", name):
                tagged = self.target.BreakpointCreateByRegex(
                    rf"(^|::){name}\[abi:[a-z0-9]+\]", lldb.SBFileSpecList(), units
                )
                created, unused = (tagged, created) if tagged.GetNumLocations() else (created, tagged)
                self.target.BreakpointDelete(unused.GetID())
        elif file is not None:
            created = self.target.BreakpointCreateByLocation(lldb.SBFileSpec(file, False), line)
        elif self.process.IsValid():
            created = self.target.BreakpointCreateByAddress(address)
        else:
            created = self.target.BreakpointCreateBySBAddress(self.target.ResolveFileAddress(address))
        if not created.IsValid():
            raise RefusedError("LLDB cannot set a breakpoint there")
        return self.describe_breakpoint(created)

    def op_set_watchpoint(self, address: int, size: int, read: bool, write: bool) -> int:
        error = lldb.SBError()
        watchpoint = self.target.WatchAddress(address, size, read, write, error)
        check(error)
        return int(watchpoint.GetID())

    def op_enable(self, number: int, watch: bool, enabled: bool) -> None:
        (self.target.FindWatchpointByID if watch else self.target.FindBreakpointByID)(number).SetEnabled(enabled)

    def op_delete(self, number: int, watch: bool) -> None:
        (self.target.DeleteWatchpoint if watch else self.target.BreakpointDelete)(number)

    def op_breakpoints(self) -> list[Json]:
        watchpoints = [
            {
                "id": watchpoint.GetID(),
                "watch": True,
                "enabled": watchpoint.IsEnabled(),
                "condition": watchpoint.GetCondition(),
                "description": f"watchpoint {watchpoint.GetWatchAddress():#x}",
            }
            for watchpoint in self.target.watchpoint_iter()
        ]
        return [*map(self.describe_breakpoint, self.target.breakpoint_iter()), *watchpoints]

    # Inspection

    def op_threads(self) -> list[list[Any]]:
        return [[thread.GetIndexID(), thread.GetThreadID(), thread.GetName()] for thread in self.process]

    def op_frames(self, thread: int, start: int, count: int) -> list[Json]:
        """Fetches by index: asking for the number of frames unwinds the whole stack."""
        frames = []
        for frame in map(self.thread(thread).GetFrameAtIndex, range(start, start + count)):
            if not frame.IsValid():
                break
            module = path_of(frame.GetModule().GetFileSpec())
            name = frame.GetFunctionName()
            frames.append({"pc": frame.GetPC(), "function": name, "module": module, **place_of(frame.GetLineEntry())})
        return frames

    def op_registers(self, at: list[int], names: list[str]) -> list[int | None]:
        values = map(bytes_of, map(self.frame(at).FindRegister, names))
        return [int.from_bytes(value[:8], "little") if value else None for value in values]

    def op_general_registers(self, at: list[int]) -> list[list[Any]]:
        registers = [register for register in self.frame(at).GetRegisters().GetValueAtIndex(0) if register.GetValue()]
        widest = max(register.GetByteSize() for register in registers)
        return [[each.GetName(), each.GetValueAsUnsigned()] for each in registers if each.GetByteSize() == widest]

    def op_set_registers(self, thread: int, values: list[tuple[str, int]]) -> None:
        for name, value in values:
            frame = self.frame([thread, 0])
            if not (frame.SetPC(value) if name == "rip" else frame.FindRegister(name).SetValueFromCString(hex(value))):
                raise RefusedError(f"cannot set {name}")

    def op_signal_info(self, thread: int) -> str:
        return bytes_of(self.thread(thread).GetSiginfo()).hex()

    def op_read_memory(self, address: int, length: int) -> str:
        error = lldb.SBError()
        data = self.process.ReadMemory(address, length, error) if self.process.IsValid() else None
        # A core file leaves out what the program's file holds.
        if not data:
            resolve = self.target.ResolveLoadAddress if self.process.IsValid() else self.target.ResolveFileAddress
            place = resolve(address)
            data = self.target.ReadMemory(place, length, error) if place.GetSection().IsValid() else None
        return bytes(data or b"").hex()

    def op_write_memory(self, address: int, data: str) -> None:
        error = lldb.SBError()
        self.process.WriteMemory(address, bytes.fromhex(data), error)
        check(error)

    def op_modules(self) -> list[list[Any]]:
        modules = []
        for module in self.target.module_iter():
            loaded = [(each.GetLoadAddress(self.target), each.GetByteSize()) for each in module.section_iter()]
            spans = [(start, start + size) for start, size in loaded if start != lldb.LLDB_INVALID_ADDRESS]
            if spans:
                modules.append([min(spans)[0], max(spans)[1], path_of(module.GetFileSpec())])
        return modules

    def op_disassemble(self, address: int, whole: bool) -> list[list[Any]]:
        start = self.target.ResolveLoadAddress(address)
        if not start.GetSection().IsValid() and not self.process.IsValid():
            start = self.target.ResolveFileAddress(address)
        symbol = start.GetSymbol()
        if whole and symbol.IsValid():
            code = symbol.GetInstructions(self.target)
        else:
            code = self.target.ReadInstructions(start, 24 if whole else 1)
        listing = []
        for each in code:
            comment = each.GetComment(self.target)
            text = f"{each.GetMnemonic(self.target)} {each.GetOperands(self.target)}"
            listing.append([self.address_of(each.GetAddress()), f"{text} # {comment}" if comment else text])
        return listing

    def op_variables(self, at: list[int]) -> list[Json]:
        frame = self.frame(at)
        line = frame.GetLineEntry().GetLine()
        variables = []
        for value in frame.GetVariables(True, True, False, True, lldb.eDynamicDontRunTarget):
            argument = value.GetValueType() == lldb.eValueTypeVariableArgument
            # Formatters can hang on an object that is not constructed yet.
            text = describe(value) if argument or value.GetDeclaration().GetLine() < line else None
            variables.append({"name": value.GetName(), "type": value.GetTypeName(), "text": text, "argument": argument})
        return variables

    def op_evaluate(self, at: list[int] | None, expression: str, seconds: float) -> Json:
        options = lldb.SBExpressionOptions()
        options.SetTimeoutInMicroSeconds(max(1, min(int(seconds * 1e6), 2**32 - 1)))
        options.SetUnwindOnError(True)
        options.SetIgnoreBreakpoints(True)
        options.SetAutoApplyFixIts(False)
        scope = self.target if at is None else self.frame(at)
        value = lldb.SBValue()
        if at is not None and re.fullmatch(r"\w+(\.\w+|->\w+|\[\d+\])*", expression):
            value = scope.GetValueForVariablePath(expression)
        if not value.IsValid() or value.GetError().Fail():
            value = scope.EvaluateExpression(expression, options)
        error = value.GetError()
        if error.GetError() == 0x1001:  # The expression has no result.
            return {"text": "void"}
        if error.Fail():
            text = error.GetCString() or ""
            if "returned to the state before" in text:
                raise RefusedError(
                    f"the call did not return, and was unwound; the frame is as it was. {text.splitlines()[0]}"
                )
            raise RefusedError("; ".join(re.findall(r"<user expression \d+>:\d+:\d+: (?:error: )?(.*)", text)) or text)
        address = value.GetLoadAddress()
        # The formatter for GCC's `unique_ptr` crashes LLDB 22. With an address, the server reads the value itself.
        is_unsafe = "unique_ptr" in (value.GetTypeName() or "") and sys.platform == "linux"
        return {
            "text": "{...}" if is_unsafe else describe(value),
            "type": value.GetTypeName(),
            "address": None if address == lldb.LLDB_INVALID_ADDRESS else address,
        }

    def op_format_object(self, type_name: str, address: int) -> str | None:
        type_ = self.target.FindFirstType(type_name)
        value = self.target.CreateValueFromAddress("value", self.target.ResolveLoadAddress(address), type_)
        has_formatter = type_.IsValid() and (value.GetTypeSummary().IsValid() or value.IsSynthetic())
        return describe(value) if has_formatter else None

    def op_raw(self, at: list[int] | None, commands: list[str | Json]) -> Json:
        if at is not None:
            self.process.SetSelectedThreadByIndexID(at[0])
            self.thread(at[0]).SetSelectedFrame(at[1])
        output = ""
        for line in commands:
            if not isinstance(line, str):
                self.attach_commands(**line)
                continue
            result = self.command(line)
            output += self.op_take_printed() + (result.GetOutput() or "")[:MAX_OUTPUT] + (result.GetError() or "")
            if at is not None and self.is_resumed():
                self.running, self.stepping = True, at[0]
                return {
                    "resumed": True,
                    "output": "" if line is commands[-1] else "the lines after the resume did not run",
                }
            if not result.Succeeded():
                raise RefusedError(output)
        if self.process.IsValid() and not self.process.is_alive:
            self.on_exit()
        thread = self.process.GetSelectedThread()
        selected = [thread.GetIndexID(), thread.GetSelectedFrame().GetFrameID()] if thread.IsValid() else None
        return {"output": output, "at": selected}

    def attach_commands(self, breakpoints: list[str], body: list[str]) -> None:
        lines = lldb.SBStringList()
        for line in body:
            lines.AppendString(line)
        newest = self.target.GetBreakpointAtIndex(max(self.target.GetNumBreakpoints() - 1, 0))
        for breakpoint_ in [self.target.FindBreakpointByID(int(number)) for number in breakpoints] or [newest]:
            if not breakpoint_.IsValid():
                raise RefusedError("there is no such breakpoint")
            breakpoint_.SetCommandLineCommands(lines)

    def op_take_printed(self) -> str:
        self.debugger.GetOutputFile().Flush()
        self.printed.seek(0)
        text = self.printed.read(MAX_OUTPUT)
        self.printed.truncate(0)
        return re.sub(r"(?m)^(\(lldb\) |Process \d+ resuming|Command #\d+ .* continued the target).*\n", "", text)


def main() -> None:
    # The protocol gets private descriptors, so that no command can read a request or write into a reply.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = [folder for folder in sys.path if folder not in ("", ".")]
    bridge = Bridge(replies)
    replies.write(b"\n")
    bridge.send({"id": 1, "result": lldb.SBDebugger.GetVersionString()})
    threading.Thread(target=bridge.read_requests, args=(requests,), daemon=True).start()
    bridge.serve()


if __name__ == "bridge":
    main()
