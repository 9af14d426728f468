"""Threads, frames, registers, memory and values of a stopped process."""

from __future__ import annotations

import re
import sys
from typing import Any

import lldb

from . import x86_64
from .base import Base, Json, RefusedError, bytes_of, check, describe, lldb_refusal, path_of, place_of, refusal


def true_pc(thread: lldb.SBThread, index: int) -> int:
    """LLDB gives the caller of an inlined call the address at which that call begins."""
    while index > 0 and thread.GetFrameAtIndex(index - 1).IsInlined():
        index -= 1
    return int(thread.GetFrameAtIndex(index).GetPC())


class Inspection(Base):
    def op_threads(self) -> list[list[Any]]:
        return [[thread.GetIndexID(), thread.GetThreadID(), thread.GetName()] for thread in self.process]

    def op_frames(self, thread: int, start: int, count: int) -> list[Json]:
        """Fetches by index: asking for the number of frames unwinds the whole stack."""
        frames = []
        own = self.thread(thread)
        for index in range(start, start + count):
            frame = own.GetFrameAtIndex(index)
            if not frame.IsValid():
                break
            module = path_of(frame.GetModule().GetFileSpec())
            name = frame.GetFunctionName()
            frames.append(
                {"pc": true_pc(own, index), "function": name, "module": module, **place_of(frame.GetLineEntry())}
            )
        return frames

    def op_registers(self, at: list[int], names: list[str]) -> list[int | None]:
        values = map(bytes_of, map(self.frame(at).FindRegister, names))
        return [int.from_bytes(value[:8], "little") if value else None for value in values]

    def op_whole_register(self, at: list[int], name: str) -> str:
        return bytes_of(self.frame(at).FindRegister(name)).hex()

    def op_general_registers(self, at: list[int]) -> list[list[Any]]:
        registers = [register for register in self.frame(at).GetRegisters().GetValueAtIndex(0) if register.GetValue()]
        widest = max((register.GetByteSize() for register in registers), default=0)
        return [[each.GetName(), each.GetValueAsUnsigned()] for each in registers if each.GetByteSize() == widest]

    def op_set_registers(self, thread: int, values: list[tuple[str, int]]) -> None:
        for name, value in values:
            frame = self.frame([thread, 0])
            if name in ("pc", x86_64.PROGRAM_COUNTER):
                is_set = frame.SetPC(value)
            else:
                is_set = frame.FindRegister(name).SetValueFromCString(hex(value))
            if not is_set:
                raise refusal("cannot_set_register", name=name)

    def op_signal_info(self, thread: int) -> tuple[str, int, str]:
        own = self.thread(thread)
        return bytes_of(own.GetSiginfo()).hex(), self.target.GetAddressByteSize(), own.GetStopDescription(300) or ""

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

    def static_scope(self) -> lldb.SBTarget:
        """A target whose process has ended evaluates nothing, so the program is opened once more."""
        if self.process.IsValid() or not self.target.GetProcess().IsValid():
            return self.target
        if not self.twin.IsValid():
            self.twin = self.debugger.CreateTarget(
                self.target.GetExecutable().fullpath, None, None, False, lldb.SBError()
            )
            self.debugger.SetSelectedTarget(self.target)
        return self.twin

    def op_evaluate(self, at: list[int] | None, expression: str, seconds: float) -> Json:
        options = lldb.SBExpressionOptions()
        options.SetTimeoutInMicroSeconds(max(1, min(int(seconds * 1e6), 2**32 - 1)))
        options.SetUnwindOnError(True)
        options.SetIgnoreBreakpoints(True)
        options.SetAutoApplyFixIts(False)
        scope = self.static_scope() if at is None else self.frame(at)
        value = lldb.SBValue()
        if at is not None and re.fullmatch(r"\w+(\.\w+|->\w+|\[\d+\])*", expression):
            value = scope.GetValueForVariablePath(expression)
        if not value.IsValid() or value.GetError().Fail():
            # A watchpoint would end a call half way.
            watchpoints = [each for each in self.target.watchpoint_iter() if at is not None and each.IsEnabled()]
            for watchpoint in watchpoints:
                watchpoint.SetEnabled(False)
            value = scope.EvaluateExpression(expression, options)
            for watchpoint in watchpoints:
                watchpoint.SetEnabled(True)
        error = value.GetError()
        if error.GetError() == 0x1001:  # The expression has no result.
            return {"text": "void"}
        if error.Fail():
            text = error.GetCString() or ""
            if "returned to the state before" in text:
                raise RefusedError({"call_unwound": text.splitlines()[0].rstrip()})
            raise lldb_refusal("; ".join(re.findall(r"<user expression \d+>:\d+:\d+: (?:error: )?(.*)", text)) or text)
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
