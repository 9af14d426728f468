"""Breakpoints and watchpoints."""

from __future__ import annotations

import os
import re

import lldb

from .base import Base, Json, check, place_of, refusal


class Breakpoints(Base):
    def describe_breakpoint(self, breakpoint_: lldb.SBBreakpoint) -> Json:
        sites = []
        for address in (location.GetAddress() for location in breakpoint_):
            # A library that was unloaded keeps its locations.
            if self.process.IsValid() and address.GetLoadAddress(self.target) == lldb.LLDB_INVALID_ADDRESS:
                continue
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
                    rf"(^|::){name}\[abi:[a-z0-9]+\]", lldb.eLanguageTypeUnknown, lldb.SBFileSpecList(), units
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
            raise refusal("cannot_set_breakpoint")
        return self.describe_breakpoint(created)

    def op_set_watchpoint(self, address: int, size: int, read: bool, write: bool) -> int:
        error = lldb.SBError()
        if hasattr(lldb, "SBWatchpointOptions"):
            # From 18 on, the plain call skips a write that restores the value that LLDB last saw.
            options = lldb.SBWatchpointOptions()
            options.SetWatchpointTypeRead(read)
            options.SetWatchpointTypeWrite(
                lldb.eWatchpointWriteTypeAlways if write else lldb.eWatchpointWriteTypeDisabled
            )
            watchpoint = self.target.WatchpointCreateByAddress(address, size, options, error)
        else:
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
            if self.process.IsValid()
        ]
        return [*map(self.describe_breakpoint, self.target.breakpoint_iter()), *watchpoints]

    def op_ignore_sanitizers(self) -> None:
        """LLDB's own extraction of a TSan report crashes it. Its breakpoints for that have negative numbers."""
        for number in range(-1, -200, -1):
            breakpoint_ = self.target.FindBreakpointByID(number)
            names = [location.GetAddress().GetSymbol().GetName() or "" for location in breakpoint_]
            if any(re.search("__(a|t|ub)san", name) for name in names):
                breakpoint_.SetEnabled(False)
