"""LLDB's own commands: our settings, and whatever the user sends."""

from __future__ import annotations

import json
import os
import re

import lldb

from .base import Json, lldb_refusal, refusal
from .events import Events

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
MAX_OUTPUT = 1 << 20


class Commands(Events):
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
            self.take_over_one_shots()
            output += self.op_take_printed() + (result.GetOutput() or "")[:MAX_OUTPUT] + (result.GetError() or "")
            if at is not None and self.is_resumed():
                self.running, self.stepping = True, at[0]
                return {"resumed": {"skipped_lines": line is not commands[-1]}}
            if not result.Succeeded():
                raise lldb_refusal(output)
        if self.process.IsValid() and not self.process.is_alive:
            self.on_exit()
        thread = self.process.GetSelectedThread()
        selected = [thread.GetIndexID(), thread.GetSelectedFrame().GetFrameID()] if thread.IsValid() else None
        return {"finished": {"output": output, "selected": selected}}

    def take_over_one_shots(self) -> None:
        """LLDB deletes such a breakpoint before we can ask which one was hit."""
        for breakpoint_ in self.target.breakpoint_iter():
            if breakpoint_.IsOneShot() and not breakpoint_.GetAutoContinue():
                breakpoint_.SetOneShot(False)
                self.one_shots.add(breakpoint_.GetID())

    def attach_commands(self, breakpoints: list[str], body: list[str]) -> None:
        lines = lldb.SBStringList()
        for line in body:
            lines.AppendString(line)
        newest = self.target.GetBreakpointAtIndex(max(self.target.GetNumBreakpoints() - 1, 0))
        for breakpoint_ in [self.target.FindBreakpointByID(int(number)) for number in breakpoints] or [newest]:
            if not breakpoint_.IsValid():
                raise refusal("no_such_breakpoint")
            breakpoint_.SetCommandLineCommands(lines)

    def op_take_printed(self) -> str:
        self.debugger.GetOutputFile().Flush()
        self.printed.seek(0)
        text = self.printed.read(MAX_OUTPUT)
        self.printed.truncate(0)
        chatter = r"\(lldb\) |Process \d+ resuming|Command #\d+ .* continued the target|error: .*: DW_TAG_"
        return re.sub(rf"(?m)^({chatter}).*\n", "", text)
