//! The backend's primitives, as requests to the bridge.

use super::client::Lldb;
use super::faults;
use super::messages::{BreakpointMessage, FrameMessage, OptionalText, RawMessage, ValueMessage, VariableMessage};
use super::raw::{self, LldbPlan};
use crate::backend::common::from_hex;
use crate::backend::{
    Backend, Breakpoints, Code, Console, Evaluation, Execution, ForkHook, Inspection, Instruction, Loading,
    LocalProcess, NativeBreakpoint, NativeId, RawOutcome, Recorder, StubKind, TextValue, Waiter,
};
use crate::model::text::to_hex;
use crate::model::{
    Access, BackendError, Error, Frame, FrameRef, Invocation, Location, Mapping, Motion, Pid, Result, SignalInfo,
    Thread, ThreadId, Variable,
};
use crate::symbols::little_endian;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FORMAT_LIMIT: Duration = Duration::from_secs(3);

fn frame_json(frame: impl Into<Option<FrameRef>>) -> Value {
    frame.into().map_or(Value::Null, |frame| json!([frame.thread, frame.index]))
}

fn is_watchpoint(id: NativeId) -> bool {
    matches!(id, NativeId::Watchpoint(_))
}

impl Loading for Lldb {
    fn load(&self, program: &Path) -> Result<()> {
        self.request("load", json!({ "program": program.to_string_lossy() }))
    }

    fn keep_index_in(&self, folder: Option<&Path>) -> Result<()> {
        self.request("keep_index_in", json!({ "folder": folder.and_then(Path::to_str) }))
    }

    fn use_detached_debug_info(&self, files: &[PathBuf]) -> Result<()> {
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        self.request("use_detached", json!({ "files": files }))
    }

    fn loaded_program(&self) -> Option<PathBuf> {
        self.request::<OptionalText>("loaded_program", json!({})).ok()?.into_path()
    }

    fn load_core(&self, core: &Path) -> Result<ThreadId> {
        self.request("load_core", json!({ "core": core.to_string_lossy() }))
    }

    fn launch(&self, invocation: &Invocation) -> Result<Pid> {
        let mut launcher = None;
        if invocation.has_terminal {
            let prepared = crate::os::exec_wrapper(invocation, Backend::process(self).scratch());
            launcher = prepared.map_err(|error| BackendError::CannotPrepareLaunch(error.to_string()))?;
        }
        let Invocation { args, env, cwd, stdio, .. } = invocation;
        let program = invocation.program.to_string_lossy();
        let stdio = stdio.each_ref().map(|path| path.to_string_lossy());
        let cwd = cwd.to_string_lossy();
        self.request(
            "launch",
            json!({ "program": program, "args": args, "env": env, "cwd": cwd, "stdio": stdio, "launcher": launcher }),
        )
    }

    fn attach(&self, pid: Pid) -> Result<ThreadId> {
        self.request("attach", json!({ "pid": pid }))
    }

    fn connect(&self, address: &str, kind: StubKind) -> Result<(Pid, ThreadId)> {
        let host = if let StubKind::Valgrind(pid) = kind { Some(pid) } else { None };
        self.request("connect", json!({ "address": address, "is_ours": kind != StubKind::Foreign, "host": host }))
    }

    fn host_triple(&self) -> Result<Option<String>> {
        self.request("host_triple", json!({}))
    }

    fn waiter(&self) -> Option<&dyn Waiter> {
        Some(self)
    }
}

impl Waiter for Lldb {
    fn await_process(&self, name: &str) -> Result<()> {
        self.request("await_process", json!({ "name": name }))
    }

    fn awaited_process(&self) -> Result<Option<(Pid, ThreadId)>> {
        self.request("awaited_process", json!({}))
    }
}

impl Execution for Lldb {
    fn resume(&self, frame: FrameRef, motion: Motion, reverse: bool) -> Result<()> {
        if reverse {
            return Err(BackendError::CannotRecord.into());
        }
        self.request("resume", json!({ "at": frame_json(frame), "motion": motion }))
    }

    fn interrupt(&self) {
        self.send("abort", json!({}));
    }

    fn discard_signal(&self, _thread: ThreadId, signal: &str) -> Result<()> {
        self.request("discard_signal", json!({ "name": signal }))
    }

    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()> {
        self.request("run_one_thread", json!({ "number": thread }))
    }

    fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo> {
        let (hex, word_size, description): (String, usize, String) =
            self.request("signal_info", json!({ "thread": thread })).ok()?;
        faults::described(&description).or_else(|| SignalInfo::from_bytes(&from_hex(&hex), word_size.max(1)))
    }

    fn detach(&self) -> Result<()> {
        self.request("detach", json!({}))
    }

    fn discard_process(&self) -> Result<()> {
        self.request("discard", json!({}))
    }

    fn recorder(&self) -> Result<&dyn Recorder> {
        Err(BackendError::CannotRecord.into())
    }
}

impl LocalProcess for Lldb {
    fn hold_forks(&self, hook: Option<ForkHook>) -> Result<()> {
        let enabled = hook.is_some();
        *self.fork_hook.lock() = hook;
        self.request("announce_stops", json!({ "enabled": enabled }))
    }

    fn ignore_sanitizers(&self) -> Result<()> {
        self.request("ignore_sanitizers", json!({}))
    }
}

impl Breakpoints for Lldb {
    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint> {
        let arguments = match location {
            Location::Function { name, file } => json!({ "name": name, "file": file }),
            Location::Line { file, line } => json!({ "file": file, "line": line }),
            Location::Address(address) => json!({ "address": address }),
            Location::Throw(_) => json!({ "name": crate::backend::common::thrower(self) }),
            Location::Catch(_) => json!({ "name": "__cxa_begin_catch" }),
        };
        Ok(self.request::<BreakpointMessage>("set_breakpoint", arguments)?.into())
    }

    fn set_watchpoint(&self, address: u64, size: u64, access: Access) -> Result<NativeId> {
        let arguments = json!({ "address": address, "size": size, "read": access != Access::Write, "write": access != Access::Read });
        Ok(NativeId::Watchpoint(self.request("set_watchpoint", arguments)?))
    }

    fn enable(&self, id: NativeId, enabled: bool) -> Result<()> {
        self.request("enable", json!({ "number": id.number(), "watch": is_watchpoint(id), "enabled": enabled }))
    }

    fn delete(&self, id: NativeId) -> Result<()> {
        self.request("delete", json!({ "number": id.number(), "watch": is_watchpoint(id) }))
    }

    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>> {
        let listed: Vec<BreakpointMessage> = self.request("breakpoints", json!({}))?;
        Ok(listed.into_iter().map(NativeBreakpoint::from).collect())
    }
}

impl Inspection for Lldb {
    fn threads(&self) -> Result<Vec<Thread>> {
        let listed: Vec<(ThreadId, u64, OptionalText)> = self.request("threads", json!({}))?;
        let mut threads = Vec::new();
        for (id, os_id, name) in listed {
            threads.push(Thread { id, os_id: Some(os_id as Pid), name: name.0 });
        }
        threads.sort_by_key(|thread| thread.id);
        Ok(threads)
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let listed: Vec<FrameMessage> =
            self.request("frames", json!({ "thread": thread, "start": start, "count": count }))?;
        Ok(listed.into_iter().enumerate().map(|(offset, frame)| frame.into_frame(start + offset)).collect())
    }

    fn registers(&self, frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>> {
        self.request("registers", json!({ "at": frame_json(frame), "names": names }))
    }

    fn whole_register(&self, frame: FrameRef, name: &str) -> Result<Option<u128>> {
        let hex: String = self.request("whole_register", json!({ "at": frame_json(frame), "name": name }))?;
        let mut bytes = from_hex(&hex);
        bytes.truncate(size_of::<u128>());
        Ok(if bytes.is_empty() { None } else { Some(little_endian(&bytes)) })
    }

    fn set_registers(&self, thread: ThreadId, values: &[(&str, u64)]) -> Result<()> {
        self.request("set_registers", json!({ "thread": thread, "values": values }))
    }

    fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let hex: String = self.request("read_memory", json!({ "address": address, "length": length }))?;
        Ok(from_hex(&hex))
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.request("write_memory", json!({ "address": address, "data": to_hex(bytes) }))
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        let modules: Vec<(u64, u64, OptionalText)> = self.request("modules", json!({}))?;
        let mut mappings = Vec::new();
        for (start, end, path) in modules {
            if let Some(path) = path.into_path() {
                mappings.push(Mapping { start, end, file_offset: 0, path });
            }
        }
        Ok(mappings)
    }
}

impl Evaluation for Lldb {
    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>> {
        let listed: Vec<VariableMessage> =
            self.request_within("variables", json!({ "at": frame_json(frame) }), FORMAT_LIMIT)?;
        Ok(listed.into_iter().map(Variable::from).collect())
    }

    fn evaluate(&self, frame: Option<FrameRef>, expression: &str, limit: Duration) -> Result<TextValue> {
        let start = Instant::now();
        let arguments = json!({ "at": frame_json(frame), "expression": expression, "seconds": limit.as_secs_f64() });
        match self.request_within::<ValueMessage>("evaluate", arguments, limit + FORMAT_LIMIT) {
            // LLDB words its own timeout as an interruption, so only the clock tells.
            Err(Error::Backend(BackendError::CallUnwound { .. })) if start.elapsed() >= limit => {
                Err(BackendError::EvaluationTimedOut(limit).into())
            }
            result => result.map(TextValue::from),
        }
    }

    fn format_object(&self, type_name: &str, address: u64) -> Option<String> {
        let arguments = json!({ "type_name": type_name, "address": address });
        self.request_within::<OptionalText>("format_object", arguments, FORMAT_LIMIT).ok()?.0
    }
}

impl Console for Lldb {
    fn raw(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<RawOutcome> {
        let commands = match raw::plan(command).map_err(BackendError::Raw)? {
            LldbPlan::Delegate(outcome) => return Ok(outcome),
            LldbPlan::Commands(commands) => commands,
        };
        Ok(match self.request_within("raw", json!({ "at": frame_json(frame), "commands": commands }), limit)? {
            RawMessage::Finished { output, selected } => {
                RawOutcome::Finished { output, selected: selected.map(|(thread, index)| FrameRef { thread, index }) }
            }
            RawMessage::Resumed { skipped_lines: false } => RawOutcome::Resumed { output: String::new() },
            RawMessage::Resumed { skipped_lines: true } => {
                RawOutcome::Resumed { output: BackendError::LinesAfterResume.to_string() }
            }
        })
    }

    fn take_printed(&self) -> String {
        self.request("take_printed", json!({})).unwrap_or_default()
    }

    fn disassemble(&self, code: Code) -> Result<Vec<Instruction>> {
        let arguments = match code {
            Code::At(address) => json!({ "address": address, "whole": false }),
            Code::Around(address) => json!({ "address": address, "whole": true }),
        };
        let listed: Vec<(u64, String)> = self.request("disassemble", arguments)?;
        Ok(listed.into_iter().map(|(address, text)| Instruction { address, text }).collect())
    }

    fn general_registers(&self, frame: FrameRef) -> Result<Vec<(String, String)>> {
        let listed: Vec<(String, u64)> = self.request("general_registers", json!({ "at": frame_json(frame) }))?;
        Ok(listed.into_iter().map(|(name, value)| (name, format!("{value:#x}"))).collect())
    }
}
