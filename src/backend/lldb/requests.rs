//! The backend's primitives, as requests to the bridge.

use super::raw::{self, Plan};
use super::{Lldb, list, number, string};
use crate::backend::*;
use crate::os;
use serde_json::{Value, json};

const FORMAT_LIMIT: Duration = Duration::from_secs(3);

fn frame_json(frame: impl Into<Option<FrameRef>>) -> Value {
    frame.into().map_or(Value::Null, |frame| json!([frame.thread, frame.index]))
}

fn id_json(id: NativeId) -> (u32, bool) {
    match id {
        NativeId::Breakpoint(number) => (number, false),
        NativeId::Watchpoint(number) => (number, true),
    }
}

/// Paths come as hex, since they need not be UTF-8.
fn path(value: &Value) -> Option<PathBuf> {
    string(value).map(|hex| os::path_from_bytes(&from_hex(&hex)))
}

fn place(fields: &Value) -> Option<Place> {
    Some(Place { file: path(&fields["file"])?, line: fields["line"].as_u64()? as u32 })
}

fn breakpoint(fields: &Value) -> NativeBreakpoint {
    let site = |fields: &Value| Site {
        address: number(&fields["address"]),
        function: string(&fields["function"]),
        place: place(fields),
    };
    let id = number(&fields["id"]) as u32;
    NativeBreakpoint {
        id: if fields["watch"] == true { NativeId::Watchpoint(id) } else { NativeId::Breakpoint(id) },
        enabled: fields["enabled"] == true,
        description: string(&fields["description"]).unwrap_or_default(),
        condition: string(&fields["condition"]),
        has_commands: fields["commands"] == true,
        sites: list(&fields["sites"]).map(site).collect(),
    }
}

impl Backend for Lldb {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn process(&self) -> &Supervised {
        &self.wire.process
    }

    fn hang_up(&self) {
        self.wire.hang_up();
    }

    fn load(&self, program: &Path) -> Result<()> {
        self.request("load", json!({ "program": program.to_string_lossy() })).map(drop)
    }

    fn use_detached_debug_info(&self, files: &[PathBuf]) -> Result<()> {
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        self.request("use_detached", json!({ "files": files })).map(drop)
    }

    fn loaded_program(&self) -> Option<PathBuf> {
        path(&self.request("loaded_program", json!({})).ok()?)
    }

    fn load_core(&self, core: &Path) -> Result<ThreadId> {
        Ok(number(&self.request("load_core", json!({ "core": core.to_string_lossy() }))?) as ThreadId)
    }

    fn launch(&self, invocation: &Invocation) -> Result<Pid> {
        Ok(number(&self.request("launch", serde_json::to_value(invocation).context("cannot prepare the launch")?)?)
            as Pid)
    }

    fn attach(&self, pid: Pid) -> Result<ThreadId> {
        Ok(number(&self.request("attach", json!({ "pid": pid }))?) as ThreadId)
    }

    fn await_process(&self, name: &str) -> Result<bool> {
        self.request("await_process", json!({ "name": name })).map(|_| true)
    }

    fn awaited_process(&self) -> Result<Option<(Pid, ThreadId)>> {
        let reply = self.request("awaited_process", json!({}))?;
        Ok(reply[0].as_u64().map(|pid| (pid as Pid, number(&reply[1]) as ThreadId)))
    }

    fn connect(&self, address: &str) -> Result<(Pid, ThreadId)> {
        let reply = self.request("connect", json!({ "address": address }))?;
        Ok((number(&reply[0]) as Pid, number(&reply[1]) as ThreadId))
    }

    fn detach(&self) -> Result<()> {
        self.request("detach", json!({})).map(drop)
    }

    fn discard_process(&self) -> Result<()> {
        self.request("discard", json!({})).map(drop)
    }

    fn resume(&self, frame: FrameRef, motion: Motion, reverse: bool) -> Result<()> {
        if reverse {
            self.check_can_record()?;
        }
        self.request("resume", json!({ "at": frame_json(frame), "motion": format!("{motion:?}") })).map(drop)
    }

    fn interrupt(&self) {
        self.send("abort", json!({}));
    }

    fn discard_signal(&self, _thread: ThreadId, signal: &str) -> Result<()> {
        self.request("discard_signal", json!({ "name": signal })).map(drop)
    }

    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()> {
        self.request("run_one_thread", json!({ "number": thread })).map(drop)
    }

    fn hold_forks(&self, hook: Option<ForkHook>) -> Result<()> {
        let enabled = hook.is_some();
        *self.fork_hook.lock() = hook;
        self.request("announce_stops", json!({ "enabled": enabled })).map(drop)
    }

    fn check_can_record(&self) -> Result<()> {
        refuse!(
            "LLDB cannot record or run backwards; use debug_value_history, or debug_launch(backend=\"gdb\", record=true)"
        )
    }

    fn start_recording(&self) -> Result<()> {
        self.check_can_record()
    }

    fn ignore_sanitizers(&self) -> Result<()> {
        self.request("ignore_sanitizers", json!({})).map(drop)
    }

    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint> {
        let arguments = match location {
            Location::Function { name, file } => json!({ "name": name, "file": file }),
            Location::Line { file, line } => json!({ "file": file, "line": line }),
            Location::Address(address) => json!({ "address": address }),
            Location::Throw(_) => json!({ "name": "__cxa_throw" }),
            Location::Catch(_) => json!({ "name": "__cxa_begin_catch" }),
        };
        Ok(breakpoint(&self.request("set_breakpoint", arguments)?))
    }

    fn set_watchpoint(&self, address: u64, size: u64, access: Access) -> Result<NativeId> {
        let arguments = json!({ "address": address, "size": size, "read": access != Access::Write, "write": access != Access::Read });
        Ok(NativeId::Watchpoint(number(&self.request("set_watchpoint", arguments)?) as u32))
    }

    fn enable(&self, id: NativeId, enabled: bool) -> Result<()> {
        let (number, watch) = id_json(id);
        self.request("enable", json!({ "number": number, "watch": watch, "enabled": enabled })).map(drop)
    }

    fn delete(&self, id: NativeId) -> Result<()> {
        let (number, watch) = id_json(id);
        self.request("delete", json!({ "number": number, "watch": watch })).map(drop)
    }

    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>> {
        Ok(list(&self.request("breakpoints", json!({}))?).map(breakpoint).collect())
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        let thread = |fields: &Value| Thread {
            id: number(&fields[0]) as ThreadId,
            os_id: Some(number(&fields[1]) as Pid),
            name: string(&fields[2]),
        };
        let mut threads: Vec<_> = list(&self.request("threads", json!({}))?).map(thread).collect();
        threads.sort_by_key(|thread| thread.id);
        Ok(threads)
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let frame = |(offset, fields): (usize, &Value)| Frame {
            index: start + offset,
            pc: number(&fields["pc"]),
            function: string(&fields["function"]).filter(|name| !name.starts_with("___lldb_unnamed")),
            place: place(fields),
            module: path(&fields["module"]),
            is_user: false,
        };
        Ok(list(&self.request("frames", json!({ "thread": thread, "start": start, "count": count }))?)
            .enumerate()
            .map(frame)
            .collect())
    }

    fn registers(&self, frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>> {
        Ok(list(&self.request("registers", json!({ "at": frame_json(frame), "names": names }))?)
            .map(Value::as_u64)
            .collect())
    }

    fn general_registers(&self, frame: FrameRef) -> Result<Vec<(String, String)>> {
        let reply = self.request("general_registers", json!({ "at": frame_json(frame) }))?;
        Ok(list(&reply).filter_map(|pair| Some((string(&pair[0])?, format!("{:#x}", pair[1].as_u64()?)))).collect())
    }

    fn set_registers(&self, thread: ThreadId, values: &[(&str, u64)]) -> Result<()> {
        self.request("set_registers", json!({ "thread": thread, "values": values })).map(drop)
    }

    fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo> {
        SignalInfo::from_bytes(&from_hex(self.request("signal_info", json!({ "thread": thread })).ok()?.as_str()?))
    }

    fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        Ok(from_hex(
            self.request("read_memory", json!({ "address": address, "length": length }))?.as_str().unwrap_or_default(),
        ))
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.request("write_memory", json!({ "address": address, "data": to_hex(bytes) })).map(drop)
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        let mapping = |fields: &Value| {
            Some(Mapping {
                start: number(&fields[0]),
                end: number(&fields[1]),
                file_offset: 0,
                path: path(&fields[2])?,
            })
        };
        Ok(list(&self.request("modules", json!({}))?).filter_map(mapping).collect())
    }

    fn disassemble(&self, code: Code) -> Result<Vec<Instruction>> {
        let arguments = match code {
            Code::At(address) => json!({ "address": address, "whole": false }),
            Code::Around(address) => json!({ "address": address, "whole": true }),
        };
        let instruction =
            |pair: &Value| Instruction { address: number(&pair[0]), text: string(&pair[1]).unwrap_or_default() };
        Ok(list(&self.request("disassemble", arguments)?).map(instruction).collect())
    }

    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>> {
        let variable = |fields: &Value| Variable {
            name: string(&fields["name"]).unwrap_or_default(),
            type_name: string(&fields["type"]),
            value: string(&fields["text"]).map(Shown::Leaf),
            is_argument: fields["argument"] == true,
        };
        Ok(list(&self.request_within("variables", json!({ "at": frame_json(frame) }), FORMAT_LIMIT)?)
            .map(variable)
            .collect())
    }

    fn evaluate(&self, frame: Option<FrameRef>, expression: &str, limit: Duration) -> Result<TextValue> {
        let (start, arguments) = (
            std::time::Instant::now(),
            json!({ "at": frame_json(frame), "expression": expression, "seconds": limit.as_secs_f64() }),
        );
        // LLDB words its own timeout as an interruption, so only the clock tells.
        let fields = self.request_within("evaluate", arguments, limit + FORMAT_LIMIT).map_err(|error| match error {
            Error::Debugger(said) if start.elapsed() >= limit && said.contains("unwound") => call_timed_out(limit),
            other => other,
        })?;
        Ok(TextValue {
            text: string(&fields["text"]).unwrap_or_default(),
            type_name: string(&fields["type"]),
            address: fields["address"].as_u64(),
        })
    }

    fn format_object(&self, type_name: &str, address: u64) -> Option<String> {
        string(
            &self
                .request_within("format_object", json!({ "type_name": type_name, "address": address }), FORMAT_LIMIT)
                .ok()?,
        )
    }

    fn raw(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<RawOutcome> {
        let commands = match raw::plan(command)? {
            Plan::Delegate(outcome) => return Ok(outcome),
            Plan::Commands(commands) => commands,
        };
        let reply = self.request_within("raw", json!({ "at": frame_json(frame), "commands": commands }), limit)?;
        let output = string(&reply["output"]).unwrap_or_default();
        let selected = reply["at"]
            .as_array()
            .map(|_| FrameRef { thread: number(&reply["at"][0]) as ThreadId, index: number(&reply["at"][1]) as usize });
        Ok(if reply["resumed"] == true {
            RawOutcome::Resumed { output }
        } else {
            RawOutcome::Finished { output, selected }
        })
    }

    fn take_printed(&self) -> String {
        self.request("take_printed", json!({})).ok().as_ref().and_then(string).unwrap_or_default()
    }
}
