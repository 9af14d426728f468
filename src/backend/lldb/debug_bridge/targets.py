"""Programs and processes: loading, launching, attaching and letting go."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import time

import lldb

from . import x86_64
from .base import check, lldb_refusal, path_of
from .running import Running

COARSEST_FILE_TIME = 2
LAUNCHER_SECONDS = 20
WINDOWED = b"\x02\x00"


def has_console(program: str) -> bool:
    """By the subsystem in a PE file's header."""
    with open(program, "rb") as file:
        file.seek(0x3C)
        file.seek(int.from_bytes(file.read(4), "little") + 0x5C)
        return file.read(2) != WINDOWED


class Targets(Running):
    def op_load(self, program: str) -> None:
        for target in (self.target, self.twin):
            if target.IsValid():
                self.debugger.DeleteTarget(target)
        error = lldb.SBError()
        self.target = self.debugger.CreateTarget(program, None, None, False, error)
        self.one_shots, self.loaded_at = set(), time.time()
        check(error)
        # Its formatters for MSVC's library crash it, and those for Apple's cannot be tried here.
        is_foreign = re.search("windows|apple", self.target.GetTriple() or "")
        self.debugger.GetCategory("cplusplus").SetEnabled(not is_foreign)
        # Only Apple's own LLDB is sure to look there. One from another build is turned down, which is no failure.
        bundled = f"{program}.dSYM/Contents/Resources/DWARF/{os.path.basename(program)}"
        if os.path.isfile(bundled):
            self.command(f"target symbols add {json.dumps(bundled, ensure_ascii=False)}")

    def op_keep_index_in(self, folder: str | None) -> None:
        """LLDB opens the folder once, and stays with it."""
        name = self.debugger.GetInstanceName()
        if folder is not None:
            lldb.SBDebugger.SetInternalVariable("symbols.lldb-index-cache-path", folder, name)
        lldb.SBDebugger.SetInternalVariable("symbols.enable-lldb-index-cache", "true" if folder else "false", name)

    def op_use_detached(self, files: list[str]) -> None:
        self.command("settings set symbols.enable-external-lookup true")
        for file in files:
            self.command(f"target symbols add {json.dumps(file, ensure_ascii=False)}")

    def op_loaded_program(self) -> str:
        return path_of(self.target.GetExecutable())

    def take(self, process: lldb.SBProcess, error: lldb.SBError, attached: bool) -> int:
        check(error)
        self.process, self.attached = process, attached
        self.set_signals()
        return int(process.GetSelectedThread().GetIndexID())

    def op_load_core(self, core: str) -> int:
        error = lldb.SBError()
        self.take(self.target.LoadCore(core, error), error, attached=False)
        return int(self.process.GetThreadAtIndex(0).GetIndexID())

    def op_launch(
        self, program: str, args: list[str], env: dict[str, str], cwd: str, stdio: list[str], launcher: list[str] | None
    ) -> int:
        self.forget_rebuilt_libraries()
        # LLDB takes a launcher for the program, and would plant the program's breakpoints in it.
        held = [each for each in self.target.breakpoint_iter() if launcher and each.IsEnabled()]
        for each in held:
            each.SetEnabled(False)
        try:
            self.start(program, args, env, cwd, stdio, launcher)
        finally:
            for each in held:
                each.SetEnabled(True)
        self.op_resume([0, 0], "Continue")
        return int(self.process.GetProcessID())

    def start(
        self, program: str, args: list[str], env: dict[str, str], cwd: str, stdio: list[str], launcher: list[str] | None
    ) -> None:
        """Leaves the program stopped at its first instruction."""
        if sys.platform == "win32":
            # LLDB hides the console by hiding the program's first window, whichever that is.
            os.environ["LLDB_LAUNCH_INFERIORS_WITHOUT_CONSOLE"] = "true" if has_console(program) else "false"
        # Some containers refuse to switch address randomisation off.
        for flags in (lldb.eLaunchFlagDisableASLR, 0):
            self.command(f"settings set target.disable-aslr {'true' if flags else 'false'}")
            info = lldb.SBLaunchInfo(launcher[1:] if launcher else args)
            if launcher:
                info.SetExecutableFile(lldb.SBFileSpec(launcher[0], False), True)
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
        # LLDB deletes none while it has no process, and one from an earlier run crashes it when it is used again.
        self.target.DeleteAllWatchpoints()
        if launcher:
            self.run_to_exec()
            self.set_signals()
        else:
            self.restore_sigpipe()

    def run_to_exec(self) -> None:
        self.command("settings set target.process.stop-on-exec true")
        try:
            check(self.process.Continue())
            self.await_stop(LAUNCHER_SECONDS)
        finally:
            self.command("settings set target.process.stop-on-exec false")
        if self.process.GetThreadAtIndex(0).GetStopReason() != lldb.eStopReasonExec:
            self.process.Kill()
            raise lldb_refusal(None, otherwise="no_stopped_process")

    def forget_rebuilt_libraries(self) -> None:
        """A target keeps the libraries of its last run, whatever has become of their files."""
        for module in list(self.target.module_iter())[1:]:
            with contextlib.suppress(OSError):
                if os.stat(bytes.fromhex(path_of(module.GetFileSpec()))).st_ctime > self.loaded_at - COARSEST_FILE_TIME:
                    self.target.RemoveModule(module)

    def restore_sigpipe(self) -> None:
        """lldb-server ignores SIGPIPE, and the program inherits that. So its first act is a `sigaction` of ours."""
        if x86_64.is_linux(self.target):
            x86_64.reset_sigpipe(self.process, lambda thread: self.step_off(thread, [], set()))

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
        raise lldb_refusal(self.process.GetExitDescription(), otherwise="no_stopped_process")

    def keep_program_for(self, pid: int) -> None:
        """LLDB would swap our file for whatever has the name of the process's: a newer build, or Valgrind."""
        with contextlib.suppress(OSError):
            name = re.sub(r" \(deleted\)$", "", os.readlink(f"/proc/{pid}/exe"))
            self.target.GetModuleAtIndex(0).SetPlatformFileSpec(lldb.SBFileSpec(name, False))

    def op_attach(self, pid: int) -> int:
        if not self.target.IsValid():
            self.op_load("")
        self.keep_program_for(pid)
        error = lldb.SBError()
        self.take(self.target.Attach(lldb.SBAttachInfo(pid), error), error, attached=True)
        self.settle()
        return int(self.process.GetThreadAtIndex(0).GetIndexID())

    def op_await_process(self, name: str) -> None:
        self.op_load("")
        error = lldb.SBError()
        self.awaited = self.target.Attach(lldb.SBAttachInfo(name, True, True), error)
        check(error)

    def op_awaited_process(self) -> list[int] | None:
        if self.awaited.GetState() not in (lldb.eStateStopped, lldb.eStateExited):
            return None
        self.take(self.awaited, lldb.SBError(), attached=True)
        self.awaited = lldb.SBProcess()
        self.settle()
        return [self.process.GetProcessID(), self.process.GetThreadAtIndex(0).GetIndexID()]

    def op_host_triple(self) -> str:
        return str(lldb.SBPlatform.GetHostPlatform().GetTriple())

    def op_connect(self, address: str, is_ours: bool, host: int | None) -> list[int]:
        self.is_remote = True
        if not self.target.IsValid():
            self.op_load("")
        if host is not None:
            self.keep_program_for(host)
        error = lldb.SBError()
        url = f"{'unix-' if address.startswith('/') else ''}connect://{address}"
        self.take(self.target.ConnectRemote(self.listener, url, "gdb-remote", error), error, attached=not is_ours)
        self.settle()
        return [self.process.GetProcessID(), self.process.GetThreadAtIndex(0).GetIndexID()]

    def op_detach(self) -> None:
        self.target.DeleteAllWatchpoints()
        check(self.process.Detach())
        self.forget_process()

    def op_discard(self) -> None:
        self.process.Kill()
        self.forget_process()
