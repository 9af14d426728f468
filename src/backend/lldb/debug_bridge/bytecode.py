"""Keeps the bytecode of what LLDB imports as it starts, since LLDB itself tells Python to write none."""

from __future__ import annotations

import contextlib
import os
import sys
from importlib.machinery import SourceFileLoader


def is_stale(source: str, cached: str) -> bool:
    """A package's files keep the time of its build, and only their change time tells of an upgrade."""
    return not os.path.exists(cached) or os.stat(source).st_ctime > os.stat(cached).st_mtime


def keep() -> None:
    folder = os.environ.get("PYTHONPYCACHEPREFIX")
    if not folder or not os.access(folder, os.W_OK):
        return
    sys.pycache_prefix, sys.dont_write_bytecode = folder, False
    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec and isinstance(spec.loader, SourceFileLoader) and (spec.cached or "").startswith(folder):
            with contextlib.suppress(OSError):
                if is_stale(spec.origin, spec.cached):
                    spec.loader.get_code(spec.loader.name)
    sys.pycache_prefix, sys.dont_write_bytecode = None, True
