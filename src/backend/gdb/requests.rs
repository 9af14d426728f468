//! The backend's primitives, as MI commands.

use super::events::place;
use super::mi::{Value, quote};
use super::raw::{self, Plan};
use super::{Gdb, SCRIPT_NAME, at, console, quote_path};
use crate::backend::*;
use crate::os;

const PRINT_LIMIT: Duration = Duration::from_secs(3);

fn number(id: NativeId) -> u32 {
    let (NativeId::Breakpoint(number) | NativeId::Watchpoint(number)) = id;
    number
}

/// Whether a bracket follows a name or another bracket.
fn may_call(expression: &str) -> bool {
    expression
        .match_indices('(')
        .any(|(at, _)| expression[..at].trim_end().ends_with(|c: char| c.is_alphanumeric() || "_)]>".contains(c)))
}

fn console_at(frame: impl Into<Option<FrameRef>>, command: &str) -> String {
    format!("-interpreter-exec {} console {}", at(frame), quote(command))
}

impl Gdb {
    fn value_of(&self, frame: impl Into<Option<FrameRef>>, expression: &str) -> Result<String> {
        let reply = self.request(&format!("-data-evaluate-expression {} {}", at(frame), quote(expression)))?;
        Ok(reply.fields.text("value").unwrap_or_default())
    }

    /// A continue steps the selected thread over a breakpoint at its pc, even if that hit has not been reported. And
    /// before GDB 12, asking about a thread selects it.
    fn select_thread_to_continue(&self) {
        let (sole, known) = (self.session.lock().sole_thread, self.known.lock());
        let thread = sole.or(known.stopped_thread).filter(|_| known.has_had_threads);
        drop(known);
        thread.into_iter().for_each(|thread| drop(self.send(&format!("-thread-select {thread}"))));
    }

    fn register_number(&self, name: &str) -> Result<Option<usize>> {
        if self.session.lock().register_names.is_empty() {
            let reply = self.request("-data-list-register-names")?;
            self.session.lock().register_names =
                reply.fields.get("register-names").items().filter_map(Value::as_text).collect();
        }
        Ok(self.session.lock().register_names.iter().position(|known| known == name))
    }
}

impl Backend for Gdb {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn process(&self) -> &Supervised {
        &self.wire.process
    }

    fn hang_up(&self) {
        // The keeper does the same, for when the server is killed, but then it has to be quicker than GDB.
        let pid = self.known.lock().pid;
        pid.filter(|_| self.process().scratch().join(os::LEAVES_BREAKPOINTS).exists())
            .into_iter()
            .for_each(os::remove_breakpoints);
        self.wire.hang_up();
    }

    fn load(&self, program: &Path) -> Result<()> {
        // The libraries of the last run would otherwise still answer for names and lines.
        self.send(&console("nosharedlibrary"));
        // Its architecture would stay too, and rule out a program that has another.
        self.send(&console("unset tdesc filename"));
        // This command does not undo the escapes of control characters.
        let link = self.process().scratch().join("program");
        let is_plain = !program.to_string_lossy().contains(char::is_control);
        if !is_plain {
            let _ = std::fs::remove_file(&link);
            os::link_file(program, &link).context("cannot link to the program")?;
        }
        self.request(&format!("-file-exec-and-symbols {}", quote_path(if is_plain { program } else { &link })))
            .map(drop)
    }

    fn use_detached_debug_info(&self, files: &[PathBuf]) -> Result<()> {
        let folders = self.session.lock().debug_folders.clone();
        self.request(&format!("-gdb-set debug-file-directory {folders}"))?;
        if files.is_empty() {
            return Ok(());
        }
        ["nosharedlibrary", "sharedlibrary"]
            .iter()
            .try_for_each(|command| self.request(&console(command)).map(drop))?;
        if self.major_version > 13 {
            // After that, 18 notices no further library, until this setting makes it start over.
            let folders = self.request("-gdb-show solib-search-path")?.fields.text("value").unwrap_or_default();
            self.request(&format!("-gdb-set solib-search-path {folders}"))?;
        }
        Ok(())
    }

    fn loaded_program(&self) -> Option<PathBuf> {
        let groups = self.request("-list-thread-groups").ok()?.fields;
        groups.get("groups").items().next()?.get("executable").bytes().map(os::path_from_bytes)
    }

    fn load_core(&self, core: &Path) -> Result<ThreadId> {
        // Versions differ on how a core file's name is quoted, and all take a plain one.
        let link = self.process().scratch().join("core");
        os::link_file(core, &link).context("cannot link to the core file")?;
        self.take_process(&format!("-target-select core {}", link.display()))
    }

    fn launch(&self, invocation: &Invocation) -> Result<Pid> {
        self.start_program(invocation)
    }

    fn attach(&self, pid: Pid) -> Result<ThreadId> {
        // If GDB is killed, a paused process then has no breakpoints in it.
        self.send("-gdb-set breakpoint always-inserted off");
        if self.major_version < 12 {
            std::fs::write(self.process().scratch().join(os::LEAVES_BREAKPOINTS), "")
                .context("cannot write to the temporary folder")?;
        }
        self.take_process(&format!("-target-attach {pid}"))
    }

    fn await_process(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    fn awaited_process(&self) -> Result<Option<(Pid, ThreadId)>> {
        Ok(None)
    }

    fn connect(&self, address: &str) -> Result<(Pid, ThreadId)> {
        self.session.lock().is_remote = true;
        for setting in ["tcp auto-retry off", "tcp connect-timeout 4", "remotetimeout 1"] {
            self.send(&format!("-gdb-set {setting}"));
        }
        // A stub interrupts with SIGINT, which must not reach the program.
        self.send(&console("handle SIGINT nopass"));
        let thread = self.take_process(&format!("-target-select remote tcp:{address}"))?;
        self.send("-gdb-set remotetimeout 10");
        Ok((self.known.lock().pid.unwrap_or(0), thread))
    }

    fn detach(&self) -> Result<()> {
        // Taking the pid first keeps the process's leaving from becoming an event.
        let pid = self.known.lock().pid.take();
        let (detached, _) = self.without_stops(|| self.request("-target-detach"));
        detached.map(drop).inspect_err(|_| self.known.lock().pid = pid)
    }

    fn discard_process(&self) -> Result<()> {
        self.known.lock().pid = None;
        match self.without_stops(|| self.request(&console("kill"))).0 {
            Err(died @ Error::Died(_)) => Err(died),
            _ => Ok(()),
        }
    }

    fn resume(&self, frame: FrameRef, motion: Motion, reverse: bool) -> Result<()> {
        self.session.lock().is_in_foreground = false;
        let (command, context) = match motion {
            Motion::Continue => {
                self.select_thread_to_continue();
                ("continue", String::new())
            }
            Motion::Over => ("next", at(FrameRef::top(frame.thread))),
            Motion::Into => ("step", at(FrameRef::top(frame.thread))),
            Motion::Out => ("finish", at(frame)),
            Motion::InstructionOver => ("next-instruction", at(FrameRef::top(frame.thread))),
            Motion::InstructionInto => ("step-instruction", at(FrameRef::top(frame.thread))),
        };
        self.request(&format!("-exec-{command} {context} {}", if reverse { "--reverse" } else { "" })).map(drop)
    }

    fn interrupt(&self) {
        // During a raw resume GDB reads no commands.
        if self.session.lock().is_in_foreground || !self.session.lock().is_remote {
            self.process().interrupt_debugger();
        } else {
            self.send("-exec-interrupt");
        }
    }

    fn discard_signal(&self, thread: ThreadId, _signal: &str) -> Result<()> {
        self.request(&console_at(FrameRef::top(thread), "queue-signal 0")).map(drop)
    }

    fn run_one_thread(&self, thread: Option<ThreadId>) -> Result<()> {
        self.session.lock().sole_thread = thread;
        self.request(&format!("-gdb-set scheduler-locking {}", if thread.is_some() { "on" } else { "replay" }))
            .map(drop)
    }

    fn hold_forks(&self, hook: Option<ForkHook>) -> Result<()> {
        let catchpoints = std::mem::take(&mut self.session.lock().fork_catchpoints);
        catchpoints.into_iter().try_for_each(|number| self.delete(NativeId::Breakpoint(number)))?;
        for event in ["fork", "vfork"].into_iter().filter(|_| hook.is_some()) {
            self.request(&console(&format!("catch {event}")))?;
            let newest = self.known.lock().breakpoints.keys().next_back().copied();
            self.session.lock().fork_catchpoints.extend(newest);
        }
        self.known.lock().fork_hook = hook;
        Ok(())
    }

    fn check_can_record(&self) -> Result<()> {
        Ok(())
    }

    fn start_recording(&self) -> Result<()> {
        // Hardware watchpoints do not fire while a recording is replayed.
        self.request("-gdb-set can-use-hw-watchpoints 0")?;
        self.request(&console("record full")).map(drop)
    }

    fn ignore_sanitizers(&self) -> Result<()> {
        Ok(())
    }

    fn set_breakpoint(&self, location: &Location) -> Result<NativeBreakpoint> {
        let source = |file: &str| format!("--source {}", quote(file));
        let location = match location {
            Location::Function { name, file } => {
                format!("{} --function {}", file.as_deref().map(source).unwrap_or_default(), quote(name))
            }
            Location::Line { file, line } => format!("{} --line {line}", source(file)),
            Location::Address(address) => format!("*{address:#x}"),
            Location::Throw(_) => "--function __cxa_throw".into(),
            Location::Catch(_) => "--function __cxa_begin_catch".into(),
        };
        let reply = self.request(&format!("-break-insert -f {location}"))?;
        self.known.lock().track(reply.fields.get("bkpt")).context("GDB did not describe the breakpoint")
    }

    fn set_watchpoint(&self, address: u64, size: u64, access: Access) -> Result<NativeId> {
        let flag = match access {
            Access::Write => "",
            Access::Read => "-r",
            Access::Any => "-a",
        };
        let reply = self.request(&format!("-break-watch {flag} \"*(char(*)[{size}]){address:#x}\""))?;
        let number = reply.fields.items().find_map(|watchpoint| watchpoint.number("number"));
        Ok(NativeId::Watchpoint(number.context("GDB did not describe the watchpoint")? as u32))
    }

    fn enable(&self, id: NativeId, enabled: bool) -> Result<()> {
        // The console command, unlike the MI one, reports the change as an event.
        self.request(&console(&format!("{} {}", if enabled { "enable" } else { "disable" }, number(id)))).map(drop)
    }

    fn delete(&self, id: NativeId) -> Result<()> {
        self.request(&format!("-break-delete {}", number(id)))?;
        self.known.lock().breakpoints.remove(&number(id));
        Ok(())
    }

    fn breakpoints(&self) -> Result<Vec<NativeBreakpoint>> {
        let reply = self.request("-break-list")?;
        let hidden = self.session.lock().fork_catchpoints.clone();
        let mut known = self.known.lock();
        let listed = reply.fields.get("BreakpointTable").get("body").items().filter_map(|fields| known.track(fields));
        Ok(listed.filter(|breakpoint| !hidden.contains(&number(breakpoint.id))).collect())
    }

    fn threads(&self) -> Result<Vec<Thread>> {
        let thread = |fields: &Value| {
            // `Thread 0x7f00 (LWP 12)`, `process 12`, `LWP 12` or `Thread 11.12`, perhaps with a quoted name after it.
            let target = fields.text("target-id")?;
            let os_id = target
                .split('"')
                .next()?
                .trim()
                .trim_end_matches(')')
                .rsplit([' ', '.'])
                .next()
                .and_then(parse_address);
            Some(Thread {
                id: fields.number("id")? as ThreadId,
                os_id: os_id.map(|id| id as Pid),
                name: fields.text("name"),
            })
        };
        let mut threads: Vec<_> =
            self.request("-thread-info")?.fields.get("threads").items().filter_map(thread).collect();
        threads.sort_by_key(|thread| thread.id);
        Ok(threads)
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let last = start + count.max(1) - 1;
        let reply =
            match self.request(&format!("-stack-list-frames --thread {thread} --no-frame-filters {start} {last}")) {
                Err(Error::Debugger(message)) if message.contains("Not enough frames") => return Ok(Vec::new()),
                reply => reply?,
            };
        let frame = |fields: &Value| Frame {
            index: fields.number("level").unwrap_or(0) as usize,
            pc: fields.number("addr").unwrap_or(0),
            function: fields.text("func").filter(|name| name != "??"),
            place: place(fields),
            module: fields.get("from").bytes().map(os::path_from_bytes),
            is_user: false,
        };
        Ok(reply.fields.get("stack").items().map(frame).collect())
    }

    fn registers(&self, frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>> {
        let numbers = names.iter().map(|name| self.register_number(name)).collect::<Result<Vec<_>>>()?;
        let is_plain = |index: &usize| numbers[*index].is_some() && !names[*index].starts_with("xmm");
        let plain: Vec<String> =
            (0..names.len()).filter(is_plain).filter_map(|index| Some(numbers[index]?.to_string())).collect();
        let listed = match plain.is_empty() {
            true => Value::Items(Vec::new()),
            false => self.request(&format!("-data-list-register-values {} x {}", at(frame), plain.join(" ")))?.fields,
        };
        let value = |index: usize| {
            if is_plain(&index) {
                let is_wanted = |item: &&Value| item.number("number") == numbers[index].map(|number| number as u64);
                return listed.get("register-values").items().find(is_wanted)?.number("value");
            }
            let lane = if names[index].starts_with("xmm") { ".v2_int64[0]" } else { "" };
            self.value_of(frame, &format!("(unsigned long long)${}{lane}", names[index])).ok()?.parse().ok()
        };
        Ok((0..names.len()).map(value).collect())
    }

    fn general_registers(&self, frame: FrameRef) -> Result<Vec<(String, String)>> {
        let listing = self.request(&console_at(frame, "info registers"))?.console;
        let register = |line: &str| {
            let mut words = line.split_whitespace().map(str::to_owned);
            words.next().zip(words.next().filter(|value| value.starts_with("0x")))
        };
        Ok(listing.lines().filter_map(register).collect())
    }

    fn set_registers(&self, thread: ThreadId, values: &[(&str, u64)]) -> Result<()> {
        values.iter().try_for_each(|(name, value)| {
            self.value_of(FrameRef::top(thread), &format!("${name} = {value:#x}")).map(drop)
        })
    }

    fn signal_info(&self, thread: ThreadId) -> Option<SignalInfo> {
        let field = |name: &str| {
            self.value_of(FrameRef::top(thread), &format!("(long long)$_siginfo.{name}")).ok()?.parse::<i64>().ok()
        };
        let address = field("_sifields._sigfault.si_addr")? as u64;
        Some(SignalInfo {
            code: field("si_code")? as i32,
            address,
            sender: address as Pid,
            status: field("_sifields._sigchld.si_status")? as i32,
        })
    }

    fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let reply = match self.request(&format!("-data-read-memory-bytes {address:#x} {length}")) {
            Err(Error::Debugger(_)) => return Ok(Vec::new()),
            reply => reply?,
        };
        let first = reply.fields.get("memory").items().find(|block| block.number("begin") == Some(address));
        Ok(first.and_then(|block| block.text("contents")).map(|hex| from_hex(&hex)).unwrap_or_default())
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.request(&format!("-data-write-memory-bytes {address:#x} {}", to_hex(bytes))).map(drop)
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        let mapping = |line: &str| {
            let numbers: Vec<u64> = line.split_whitespace().map_while(parse_address).collect();
            let [start, end, _, file_offset] = numbers[..] else { return None };
            Some(Mapping { start, end, file_offset, path: line[line.find('/')?..].trim().into() })
        };
        Ok(self.request(&console("info proc mappings"))?.console.lines().filter_map(mapping).collect())
    }

    fn disassemble(&self, code: Code) -> Result<Vec<Instruction>> {
        let range = |range: String| self.request(&format!("-data-disassemble {range} -- 0"));
        let reply = match code {
            Code::At(pc) => range(format!("-s {pc:#x} -e {:#x}", pc.saturating_add(1)))?,
            Code::Around(pc) => range(format!("-a {pc:#x}"))
                .or_else(|_| range(format!("-s {pc:#x} -e {:#x}", pc.saturating_add(96))))?,
        };
        let instruction =
            |fields: &Value| Some(Instruction { address: fields.number("address")?, text: fields.text("inst")? });
        Ok(reply.fields.get("asm_insns").items().filter_map(instruction).collect())
    }

    fn variables(&self, frame: FrameRef) -> Result<Vec<Variable>> {
        let reply = self.request_within(&format!("-stack-list-variables {} --all-values", at(frame)), PRINT_LIMIT)?;
        let variable = |fields: &Value| {
            let value = fields.text("value").map(Shown::Leaf);
            Some(Variable {
                name: fields.text("name")?,
                type_name: None,
                value,
                is_argument: fields.text("arg").is_some(),
            })
        };
        Ok(reply.fields.get("variables").items().filter_map(variable).collect())
    }

    fn evaluate(&self, frame: Option<FrameRef>, expression: &str, limit: Duration) -> Result<TextValue> {
        if expression.contains("$_shell") {
            refuse!("an expression cannot run a shell command");
        }
        let print = || self.request_calling(frame, &console_at(frame, &format!("print ({expression})")), limit);
        let printed = if may_call(expression) && frame.is_some() { self.without_breakpoints(print)? } else { print()? };
        // The value history has the result, so asking for its type and address does not evaluate it again.
        let Some((_, text)) = printed.console.split_once(" = ").filter(|_| printed.console.starts_with('$')) else {
            return Ok(TextValue { text: "void".into(), ..TextValue::default() });
        };
        let type_name = self
            .request(&console("whatis $"))
            .ok()
            .and_then(|reply| Some(reply.console.rsplit_once("type = ")?.1.trim().into()));
        let address = self.value_of(None, "(unsigned long long)&$").ok().and_then(|address| address.parse().ok());
        // GDB puts a pointer's type before its value.
        let text =
            type_name.as_ref().and_then(|name: &String| text.strip_prefix(&format!("({name}) "))).unwrap_or(text);
        Ok(TextValue { text: text.trim().into(), type_name, address })
    }

    fn format_object(&self, type_name: &str, address: u64) -> Option<String> {
        let (object, created) = ["", "struct "].into_iter().find_map(|tag| {
            let object = quote(&format!("*({tag}{type_name}*){address:#x}"));
            self.request_within(&format!("-var-create - * {object}"), PRINT_LIMIT)
                .ok()
                .map(|reply| (object, reply.fields))
        })?;
        self.send(&format!("-var-delete {}", created.text("name")?));
        created.text("dynamic")?;
        self.request_within(&format!("-data-evaluate-expression {object}"), PRINT_LIMIT).ok()?.fields.text("value")
    }

    fn raw(&self, frame: Option<FrameRef>, command: &str, limit: Duration) -> Result<RawOutcome> {
        let line = match raw::plan(command)? {
            Plan::Delegate(outcome) => return Ok(outcome),
            Plan::Line => command.trim().to_owned(),
            Plan::Script => {
                let script = self.process().scratch().join(SCRIPT_NAME);
                std::fs::write(&script, format!("{command}\n")).context("cannot write the script")?;
                format!("source {}", script.display())
            }
        };
        self.known.lock().keep_printed |= raw::prints_later(command);
        if let Some(frame) = frame {
            self.request(&format!("-thread-select {}", frame.thread))?;
            self.request(&format!("-stack-select-frame {}", frame.index))?;
        }
        self.session.lock().is_in_foreground = true;
        let had_process = self.known.lock().pid.is_some();
        let reply = self.request_calling(frame, &console(&line), limit)?;
        let output = format!("{}{}", reply.console, reply.log.strip_prefix(&format!("{line}\n")).unwrap_or(&reply.log));
        Ok(match reply.class.as_str() {
            "running" => RawOutcome::Resumed { output: String::new() },
            _ => RawOutcome::Finished { output, selected: had_process.then(|| self.selected_frame()).flatten() },
        })
    }

    fn take_printed(&self) -> String {
        std::mem::take(&mut self.known.lock().printed)
    }
}
