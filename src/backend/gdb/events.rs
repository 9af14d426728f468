//! Turns GDB's output into replies and events.

use super::mi::{self, Record, Value};
use super::raw;
use crate::backend::wire::Wire;
use crate::backend::*;
use crate::os;
use parking_lot::Mutex;
use std::collections::BTreeMap;

const MAX_CONSOLE_BYTES: usize = 1 << 20;

pub struct Reply {
    pub class: String,
    pub fields: Value,
    pub console: String,
    pub log: String,
}

/// What GDB has told us, shared between the reading thread and the requests.
#[derive(Default)]
pub struct Known {
    pub pid: Option<Pid>,
    /// The pid of the latest launch, kept though the process may have ended at once.
    pub last_pid: Option<Pid>,
    pub running: bool,
    /// The thread of the latest stop.
    pub stopped_thread: Option<ThreadId>,
    pub has_had_threads: bool,
    /// Stops are not events for now: they belong to an attach, or to a function call that GDB unwinds.
    pub swallow_stops: bool,
    pub swallowed: Option<Halt>,
    pub fork_hook: Option<ForkHook>,
    /// Whether the user has set commands that print by themselves.
    pub keep_printed: bool,
    pub printed: String,
    pub breakpoints: BTreeMap<u32, Tracked>,
    /// A breakpoint's commands run after the stop record, and before GDB reads another request.
    runs_commands: bool,
    /// The process went without an exit code, and no record has said how yet.
    vanished: bool,
    console: Vec<u8>,
    log: Vec<u8>,
}

pub struct Tracked {
    addresses: Vec<u64>,
    /// Its commands resume the program, so a stop there is over before we could look at it.
    resumes: bool,
}

impl Known {
    pub fn track(&mut self, fields: &Value) -> Option<NativeBreakpoint> {
        let number = fields.number("number")? as u32;
        let kind = fields.text("type").unwrap_or_default();
        let site = |fields: &Value| {
            let function = fields.text("func").or_else(|| Some(without_offset(&fields.text("at")?).into()));
            Some(Site { address: fields.number("addr")?, function, place: place(fields) })
        };
        let sites: Vec<Site> = fields.get("locations").items().chain([fields]).filter_map(site).collect();
        let enabled = fields.text("enabled").as_deref() == Some("y");
        let resumes = fields.get("script").items().filter_map(Value::as_text).any(|line| raw::resumes(&line));
        let addresses = sites.iter().filter(|_| enabled).map(|site| site.address).collect();
        self.breakpoints.insert(number, Tracked { addresses, resumes });
        let place = fields.text("original-location").or(fields.text("what")).unwrap_or_default();
        Some(NativeBreakpoint {
            id: if kind.contains("watchpoint") { NativeId::Watchpoint(number) } else { NativeId::Breakpoint(number) },
            enabled,
            description: if kind == "breakpoint" { place } else { format!("{kind} {place}") },
            condition: fields.text("cond"),
            has_commands: fields
                .entries()
                .iter()
                .any(|(key, _)| ["script", "ignore", "thread"].contains(&key.as_str()))
                || kind == "dprintf",
            sites,
        })
    }

    /// The breakpoints that are enabled and have a place in the code.
    pub fn bound_breakpoints(&self) -> impl Iterator<Item = u32> {
        self.breakpoints.iter().filter(|(_, tracked)| !tracked.addresses.is_empty()).map(|(number, _)| *number)
    }

    /// GDB names only the first of several breakpoints at one address.
    fn breakpoints_at(&self, pc: u64) -> impl Iterator<Item = (&u32, &Tracked)> {
        self.breakpoints.iter().filter(move |(_, tracked)| tracked.addresses.contains(&pc))
    }

    fn halts(&self, fields: &Value) -> Vec<Halt> {
        let thread = fields.number("thread-id").unwrap_or(1) as ThreadId;
        let pc = fields.get("frame").number("addr").unwrap_or(0);
        let watchpoint =
            |name: &str| Reason::Hit(vec![NativeId::Watchpoint(fields.get(name).number("number").unwrap_or(0) as u32)]);
        let reason = |reason: String| match reason.as_str() {
            "breakpoint-hit" => {
                let named = fields.number("bkptno").map(|number| number as u32);
                let others = self.breakpoints_at(pc).map(|(number, _)| *number).filter(|number| Some(*number) != named);
                Reason::Hit(named.into_iter().chain(others).map(NativeId::Breakpoint).collect())
            }
            "watchpoint-trigger" => watchpoint("wpt"),
            "read-watchpoint-trigger" => watchpoint("hw-rwpt"),
            "access-watchpoint-trigger" => watchpoint("hw-awpt"),
            "end-stepping-range" | "function-finished" | "location-reached" => {
                Reason::Done { returned: fields.text("return-value") }
            }
            "signal-received" => match fields.text("signal-name").unwrap_or_default() {
                name if name == "0" => self.unexplained(),
                name => Reason::Signal(name),
            },
            "fork" | "vfork" if self.fork_hook.is_some() => Reason::Incidental,
            "no-history" => Reason::Other(Anomaly::EdgeOfRecording),
            other => Reason::Other(Anomaly::Reported(other.replace('-', " "))),
        };
        let named = fields.entries().iter().filter(|(key, _)| key == "reason").filter_map(|(_, value)| value.as_text());
        let mut reasons: Vec<Reason> = named.map(reason).collect();
        if reasons.is_empty() {
            let silent: Vec<_> = self.breakpoints_at(pc).map(|(number, _)| NativeId::Breakpoint(*number)).collect();
            reasons.push(match self.unexplained() {
                Reason::Done { .. } if !silent.is_empty() => Reason::Hit(silent),
                reason => reason,
            });
        }
        reasons.into_iter().map(|reason| Halt { thread, pc, reason }).collect()
    }

    /// A recording that fails gives its reason only as text.
    fn unexplained(&self) -> Reason {
        let said = format!("{}{}", String::from_utf8_lossy(&self.log), String::from_utf8_lossy(&self.console));
        match said.lines().find(|line| line.contains("rocess record")) {
            Some(line) => Reason::Other(Anomaly::RecordingFailed(line.into())),
            None if said.contains("No more reverse-execution history") => Reason::Other(Anomaly::EdgeOfRecording),
            None if said.contains("Program stopped") => Reason::Incidental,
            None => Reason::Done { returned: None },
        }
    }

    fn on_stopped(&mut self, fields: &Value) -> Option<Event> {
        self.running = false;
        self.stopped_thread = fields.number("thread-id").map(|thread| thread as ThreadId);
        match fields.text("reason").as_deref() {
            Some("exited-signalled") => {
                let name = fields.text("signal-name").unwrap_or_default();
                return std::mem::take(&mut self.vanished).then_some(Event::Exited(Exit::Signal(name)));
            }
            Some("exited" | "exited-normally") => return None,
            Some("fork" | "vfork") => self.fork_hook.iter().zip(self.pid).for_each(|(hook, pid)| hook(pid)),
            _ => {}
        }
        // A breakpoint whose commands begin with `silent` stops with no fields at all. They always end by resuming.
        if fields.entries().is_empty() && self.keep_printed && !self.swallow_stops {
            self.running = true;
            return None;
        }
        let halts = self.halts(fields);
        if self.swallow_stops {
            self.swallowed = halts.into_iter().next();
            return None;
        }
        let goes_on = |halt: &Halt| {
            matches!(halt.reason, Reason::Hit(_)) && self.breakpoints_at(halt.pc).any(|(_, tracked)| tracked.resumes)
        };
        self.running = halts.iter().any(goes_on);
        self.runs_commands = halts.iter().any(|halt| matches!(halt.reason, Reason::Hit(_)));
        (!self.running).then_some(Event::Stopped(halts))
    }

    fn on_async(&mut self, class: &str, fields: &Value) -> Option<Event> {
        match class {
            "stopped" => return self.on_stopped(fields),
            "running" if !self.swallow_stops && !std::mem::replace(&mut self.running, true) => {
                return Some(Event::Resumed);
            }
            "thread-created" => self.has_had_threads |= fields.number("id") != Some(1),
            "thread-group-started" => {
                self.pid = fields.number("pid").map(|pid| pid as Pid);
                self.last_pid = self.pid;
            }
            "thread-group-exited" if self.pid.take().is_some() => {
                self.running = false;
                let code = fields.text("exit-code").and_then(|octal| u32::from_str_radix(&octal, 8).ok());
                self.vanished = code.is_none();
                return code.map(|code| Event::Exited(Exit::Code(code as i32)));
            }
            "breakpoint-created" | "breakpoint-modified" => drop(self.track(fields.get("bkpt"))),
            "breakpoint-deleted" => drop(self.breakpoints.remove(&(fields.number("id")? as u32))),
            _ => {}
        }
        None
    }

    fn on_console(&mut self, bytes: &[u8]) {
        if (self.running || self.runs_commands) && self.keep_printed && self.printed.len() < MAX_CONSOLE_BYTES {
            let said = text::decode(bytes);
            let is_source_line = said.split_once('\t').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
            let chatter =
                ["[", "\n", "Breakpoint ", "Thread ", "Temporary ", "Using host", "Run till", "0x", "Program "];
            if !is_source_line && !chatter.iter().any(|start| said.starts_with(start)) {
                self.printed.push_str(&said);
            }
        }
        append(&mut self.console, bytes);
    }
}

/// The name in `<name+4>`.
fn without_offset(at: &str) -> &str {
    let name = at.strip_prefix('<').and_then(|at| at.strip_suffix('>')).unwrap_or(at);
    name.rsplit_once('+').filter(|(_, offset)| offset.parse::<u64>().is_ok()).map_or(name, |(name, _)| name)
}

fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    if buffer.len() < MAX_CONSOLE_BYTES {
        buffer.extend_from_slice(bytes);
    }
}

pub fn place(fields: &Value) -> Option<Place> {
    let file = fields.get("fullname").bytes().or(fields.get("file").bytes())?;
    Some(Place { file: os::path_from_bytes(file), line: fields.number("line")? as u32 })
}

pub fn on_line(wire: &Wire<Reply>, known: &Mutex<Known>, sink: &EventSink, line: &[u8]) {
    let Some(record) = mi::parse(line) else { return };
    let mut known = known.lock();
    match record {
        Record::Console(bytes) => known.on_console(&bytes),
        Record::Log(bytes) => append(&mut known.log, &bytes),
        Record::Async { class, fields } => known.on_async(&class, &fields).into_iter().for_each(sink),
        Record::Result { token, class, fields } => {
            known.runs_commands = false;
            if std::mem::take(&mut known.vanished) {
                sink(Event::Exited(Exit::Other(Ending::Killed)));
            }
            if class == "running" {
                (known.running, known.swallow_stops) = (true, false);
            }
            let failure = (class == "error").then(|| fields.text("msg").unwrap_or_default());
            let [console, log] = [std::mem::take(&mut known.console), std::mem::take(&mut known.log)]
                .map(|bytes| text::decode(&bytes).into_owned());
            let answered = token.is_some_and(|token| wire.reply(token, Reply { class, fields, console, log }));
            // A resume can fail after it was accepted, and then no stop record follows.
            if let Some(failure) = failure.filter(|_| !answered && std::mem::take(&mut known.running)) {
                sink(Event::Stopped(vec![Halt {
                    thread: 1,
                    pc: 0,
                    reason: Reason::Other(Anomaly::Reported(failure)),
                }]));
            }
        }
    }
}
