"""The bridge, with a stand-in for LLDB's module."""

from __future__ import annotations

import io
import os
import signal
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

LLDB_FOLDER = Path(__file__).resolve().parents[2] / "src/backend/lldb"
sys.path.insert(0, str(LLDB_FOLDER))
sys.modules["lldb"] = mock.MagicMock()

from debug_bridge.running import Running  # noqa: E402


class OwedSignals(unittest.TestCase):
    def signals_sent(self, pid_after_step: int) -> list[tuple[int, int]]:
        """Steps a thread off a breakpoint while a timer signal comes. Returns the calls of `kill`, and makes none."""
        with tempfile.TemporaryDirectory() as folder:
            self.addCleanup(os.chdir, os.getcwd())
            os.chdir(folder)
            bridge = Running(io.BytesIO())
            bridge.printed.close()
        process = bridge.process = mock.MagicMock()
        process.GetProcessID.return_value = 4242
        thread = process.GetThreadByIndexID.return_value
        thread.GetIndexID.return_value = 1
        thread.GetFrameAtIndex.return_value.GetPC.return_value = 0x1000
        thread.IsSuspended.return_value = False
        bridge.hits = {1: 0x1000}

        def step_off(_thread: object, _numbers: list[int], owed: set[int]) -> None:
            owed.add(signal.SIGALRM)
            process.GetProcessID.return_value = pid_after_step

        stand_ins = mock.patch.multiple(bridge, step_off=step_off, handled_quiet_signals=lambda: [signal.SIGALRM])
        with stand_ins, mock.patch("os.kill") as kill:
            bridge.leave_breakpoints(1, "Continue")
        return [call.args for call in kill.call_args_list]

    def test_a_signal_that_was_held_back_is_sent_again(self) -> None:
        self.assertEqual(self.signals_sent(pid_after_step=4242), [(4242, signal.SIGALRM)])

    def test_a_process_that_has_lost_its_pid_gets_none(self) -> None:
        self.assertEqual(self.signals_sent(pid_after_step=0), [])

    def test_only_one_place_sends_signals(self) -> None:
        sources = LLDB_FOLDER.glob("debug_bridge/*.py")
        senders = [file.name for file in sources for line in file.read_text().splitlines() if "os.kill" in line]
        self.assertEqual(senders, ["base.py"])
