"""What the bridge knows of x86-64."""

from __future__ import annotations

import re
import signal
from typing import Callable

import lldb

PROGRAM_COUNTER = "rip"
SYSCALL = b"\x0f\x05"
RT_SIGACTION = 13
SIGSET_BYTES = 8


def is_linux(target: lldb.SBTarget) -> bool:
    return bool(re.fullmatch(r"x86_64-.*-linux.*", target.GetTriple() or ""))


def reset_sigpipe(process: lldb.SBProcess, step: Callable[[lldb.SBThread], object]) -> None:
    """Has a process that stands at its first instruction call `sigaction`. `step` runs one instruction."""
    thread = process.GetThreadAtIndex(0)
    error = lldb.SBError()

    def register(name: str) -> lldb.SBValue:
        return thread.GetFrameAtIndex(0).FindRegister(name)

    clobbered = ("rax", "rdi", "rsi", "rdx", "r10", "rcx", "r11", "rip")
    saved = {name: register(name).GetValueAsUnsigned() for name in clobbered}
    # Nothing has touched the stack there yet, and zeros mean the default action.
    action = register("rsp").GetValueAsUnsigned() - 256
    code = process.ReadMemory(saved["rip"], len(SYSCALL), error)
    if error.Fail() or not process.WriteMemory(saved["rip"], SYSCALL, error):
        return
    for name, value in zip(clobbered, (RT_SIGACTION, int(signal.SIGPIPE), action, 0, SIGSET_BYTES)):
        register(name).SetValueFromCString(str(value))
    step(thread)
    process.WriteMemory(saved["rip"], code, error)
    for name, value in saved.items():
        register(name).SetValueFromCString(str(value))
