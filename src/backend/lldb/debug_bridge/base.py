"""The state that all parts of the bridge share, and the helpers that they have in common."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, BinaryIO, Dict

import lldb

Json = Dict[str, Any]
MAX_CHILDREN = 24


class RefusedError(Exception):
    """A request was turned down. `error` says why, as data: the server has the words."""

    def __init__(self, error: Json) -> None:
        super().__init__(error)
        self.error = error


def refusal(kind: str, **details: object) -> RefusedError:
    return RefusedError({"bridge": {"kind": kind, **details}})


def lldb_refusal(words: str | None, otherwise: str = "unexplained") -> RefusedError:
    return RefusedError({"lldb": words}) if words else refusal(otherwise)


def check(error: lldb.SBError) -> None:
    if error.Fail():
        raise lldb_refusal(error.GetCString())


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


class Base:
    def __init__(self, replies: BinaryIO) -> None:
        self.replies = replies
        self.debugger = lldb.SBDebugger.Create(False)
        self.debugger.SetAsync(True)
        self.listener = self.debugger.GetListener()
        self.target = lldb.SBTarget()
        self.twin = lldb.SBTarget()
        self.process = lldb.SBProcess()
        self.awaited = lldb.SBProcess()
        self.attached = False
        self.is_remote = False
        self.running = False
        self.quiet_signals: list[str] = []
        self.suppressed: list[int] = []
        self.stepping: int | None = None
        self.hits: dict[int, int] = {}
        self.one_shots: set[int] = set()
        self.loaded_at = 0.0
        # What commands print outside their result, such as `script print(1)`.
        self.printed = open("printed", "a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self.debugger.SetOutputFile(self.printed)
        self.debugger.SetErrorFile(self.printed)

    def send(self, kind: str, fields: Json) -> None:
        self.replies.write(json.dumps({kind: fields}, ensure_ascii=False).encode("utf-8", "replace") + b"\n")
        self.replies.flush()

    def local_pid(self) -> int | None:
        """LLDB gives 0 for a process that it has let go, and to `kill` that means our whole process group."""
        pid = int(self.process.GetProcessID())
        return pid if pid > 0 and not self.is_remote else None

    def send_signal(self, pid: int | None, number: int) -> None:
        """`pid` is from `local_pid`."""
        if pid is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def command(self, line: str) -> lldb.SBCommandReturnObject:
        result = lldb.SBCommandReturnObject()
        self.debugger.GetCommandInterpreter().HandleCommand(line, result)
        return result

    def thread(self, number: int) -> lldb.SBThread:
        thread = self.process.GetThreadByIndexID(number)
        if not thread.IsValid():
            raise refusal("no_such_thread", number=number)
        return thread

    def frame(self, at: list[int]) -> lldb.SBFrame:
        frame = self.thread(at[0]).GetFrameAtIndex(at[1])
        if not frame.IsValid():
            raise refusal("no_such_frame", index=at[1])
        return frame

    def address_of(self, address: lldb.SBAddress) -> int:
        loaded = address.GetLoadAddress(self.target)
        return int(address.GetFileAddress() if loaded == lldb.LLDB_INVALID_ADDRESS else loaded)
