//! Turns GDB's output into replies and events.

use super::mi::{self, MiRecord, MiValue};
use super::raw;
use crate::backend::{Event, ForkHook, Halt, NativeBreakpoint, NativeId, Reason};
use crate::model::{
    Anomaly, BreakpointSite, Ending, Exit, Pid, Place, ThreadId, parse_address, signal_of_exception, text,
};
use crate::os;
use std::collections::{BTreeMap, BTreeSet};

const MAX_CONSOLE_BYTES: usize = 1 << 20;

pub struct MiReply {
    pub class: String,
    pub fields: MiValue,
    pub console: String,
    pub log: String,
}

/// What GDB has told us, shared between the reading thread and the requests.
#[derive(Default)]
pub struct Observed {
    pub pid: Option<Pid>,
    /// The pid of the latest launch, kept though the process may have ended at once.
    pub last_pid: Option<Pid>,
    pub is_remote: bool,
    pub running: bool,
    /// The thread of the latest stop.
    pub stopped_thread: Option<ThreadId>,
    pub has_had_threads: bool,
    /// The one that caused the latest stop.
    pub triggered_watchpoint: Option<u32>,
    threads: BTreeSet<ThreadId>,
    /// Stops are not events for now: they belong to an attach, or to a function call that GDB unwinds.
    pub swallow_stops: bool,
    pub swallowed: Option<Halt>,
    pub fork_hook: Option<ForkHook>,
    /// Whether the user has set commands that print by themselves.
    pub keep_printed: bool,
    pub printed: String,
    pub breakpoints: BTreeMap<u32, TrackedBreakpoint>,
    /// A breakpoint's commands run after the stop record, and before GDB reads another request.
    runs_commands: bool,
    /// The process went without an exit code, and no record has said how yet.
    vanished: bool,
    console: Vec<u8>,
    log: Vec<u8>,
}

pub struct TrackedBreakpoint {
    addresses: Vec<u64>,
    /// Its commands resume the program, so a stop there is over before we could look at it.
    resumes: bool,
}

impl Observed {
    pub fn local_pid(&self) -> Option<Pid> {
        if self.is_remote { None } else { self.pid }
    }

    pub fn track(&mut self, fields: &MiValue) -> Option<NativeBreakpoint> {
        let number = fields.number("number")? as u32;
        let kind = fields.text("type").unwrap_or_default();
        let site = |fields: &MiValue| {
            let function = fields.text("func").or_else(|| Some(without_offset(&fields.text("at")?).into()));
            Some(BreakpointSite { address: fields.number("addr")?, function, place: place(fields) })
        };
        let sites: Vec<BreakpointSite> = fields.get("locations").items().chain([fields]).filter_map(site).collect();
        let enabled = fields.text("enabled").as_deref() == Some("y");
        let resumes = fields.get("script").items().filter_map(MiValue::as_text).any(|line| raw::resumes(&line));
        let addresses = if enabled { sites.iter().map(|site| site.address).collect() } else { Vec::new() };
        self.breakpoints.insert(number, TrackedBreakpoint { addresses, resumes });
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
    fn breakpoints_at(&self, pc: u64) -> impl Iterator<Item = (&u32, &TrackedBreakpoint)> {
        self.breakpoints.iter().filter(move |(_, tracked)| tracked.addresses.contains(&pc))
    }

    /// The thread for a stop that names none. `None` once they have all ended.
    fn any_live_thread(&self) -> Option<ThreadId> {
        self.stopped_thread.filter(|thread| self.threads.contains(thread)).or(self.threads.first().copied())
    }

    fn halts(&self, thread: ThreadId, fields: &MiValue) -> Vec<Halt> {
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
                name if name == "?" => self.unknown_exception(),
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

    /// On Windows, GDB gives the code of an exception that it has no signal for only as text.
    fn unknown_exception(&self) -> Reason {
        let output = format!("{}{}", String::from_utf8_lossy(&self.log), String::from_utf8_lossy(&self.console));
        let code = output.rsplit_once("target exception ").and_then(|(_, rest)| rest.split(' ').next());
        match code.and_then(parse_address).and_then(|code| signal_of_exception(code as u32)) {
            Some(signal) => Reason::Signal(signal.into()),
            None => Reason::Signal(code.map_or("?".into(), |code| format!("exception {code}"))),
        }
    }

    /// A recording that fails gives its reason only as text.
    fn unexplained(&self) -> Reason {
        let output = format!("{}{}", String::from_utf8_lossy(&self.log), String::from_utf8_lossy(&self.console));
        match output.lines().find(|line| line.contains("rocess record")) {
            Some(line) => Reason::Other(Anomaly::RecordingFailed(line.into())),
            None if output.contains("No more reverse-execution history") => Reason::Other(Anomaly::EdgeOfRecording),
            None if output.contains("Program stopped") => Reason::Incidental,
            None => Reason::Done { returned: None },
        }
    }

    fn on_stopped(&mut self, fields: &MiValue) -> Option<Event> {
        self.running = false;
        self.stopped_thread = fields.number("thread-id").map(|thread| thread as ThreadId);
        match fields.text("reason").as_deref() {
            Some("exited-signalled") => {
                if !std::mem::take(&mut self.vanished) {
                    return None;
                }
                return Some(Event::Exited(Exit::Signal(fields.text("signal-name").unwrap_or_default())));
            }
            Some("exited" | "exited-normally") => return None,
            Some("fork" | "vfork") => {
                if let Some(hook) = &self.fork_hook
                    && let Some(pid) = self.pid
                {
                    hook(pid);
                }
            }
            _ => {}
        }
        // A breakpoint whose commands begin with `silent` stops with no fields at all. They always end by resuming.
        if fields.entries().is_empty() && self.keep_printed && !self.swallow_stops {
            self.running = true;
            return None;
        }
        let thread = self.stopped_thread.or_else(|| self.any_live_thread())?;
        let halts = self.halts(thread, fields);
        let mut triggered =
            ["wpt", "hw-rwpt", "hw-awpt"].into_iter().filter_map(|name| fields.get(name).number("number"));
        self.triggered_watchpoint = triggered.next().map(|number| number as u32);
        if self.swallow_stops {
            self.swallowed = halts.into_iter().next();
            return None;
        }
        let goes_on = |halt: &Halt| {
            matches!(halt.reason, Reason::Hit(_)) && self.breakpoints_at(halt.pc).any(|(_, tracked)| tracked.resumes)
        };
        self.running = halts.iter().any(goes_on);
        self.runs_commands = halts.iter().any(|halt| matches!(halt.reason, Reason::Hit(_)));
        if self.running { None } else { Some(Event::Stopped(halts)) }
    }

    fn on_async(&mut self, class: &str, fields: &MiValue) -> Option<Event> {
        match class {
            "stopped" => return self.on_stopped(fields),
            "running" if !self.swallow_stops && !self.running => {
                self.running = true;
                return Some(Event::Resumed);
            }
            "thread-created" => {
                let thread = fields.number("id")? as ThreadId;
                self.threads.insert(thread);
                self.has_had_threads |= thread != 1;
            }
            "thread-exited" => {
                self.threads.remove(&(fields.number("id")? as ThreadId));
            }
            "thread-group-started" => {
                self.pid = fields.number("pid").map(|pid| pid as Pid);
                self.last_pid = self.pid;
            }
            "thread-group-exited" if self.pid.is_some() => {
                self.pid = None;
                self.running = false;
                let code = fields.text("exit-code").and_then(|octal| u32::from_str_radix(&octal, 8).ok());
                self.vanished = code.is_none();
                return code.map(|code| Event::Exited(Exit::Code(code as i32)));
            }
            "breakpoint-created" | "breakpoint-modified" => {
                self.track(fields.get("bkpt"));
            }
            "breakpoint-deleted" => {
                self.breakpoints.remove(&(fields.number("id")? as u32));
            }
            _ => {}
        }
        None
    }

    fn on_console(&mut self, bytes: &[u8]) {
        if (self.running || self.runs_commands) && self.keep_printed && self.printed.len() < MAX_CONSOLE_BYTES {
            let line = text::decode(bytes);
            let is_source_line = line.split_once('\t').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
            let chatter =
                ["[", "\n", "Breakpoint ", "Thread ", "Temporary ", "Using host", "Run till", "0x", "Program "];
            if !is_source_line && !chatter.iter().any(|start| line.starts_with(start)) {
                self.printed.push_str(&line);
            }
        }
        append(&mut self.console, bytes);
    }

    /// A resume can fail after it was accepted, and then no stop record follows.
    fn on_failed_resume(&mut self, words: String) -> Option<Event> {
        // A thread that was resumed first has ended the process under the others. GDB goes on to report the exit.
        if words.contains("No such process") || self.local_pid().is_some_and(os::is_dying) {
            tracing::debug!("the process died while GDB resumed it: {words}");
            return None;
        }
        let thread = self.any_live_thread()?;
        self.running = false;
        Some(Event::Stopped(vec![Halt { thread, pc: 0, reason: Reason::Other(Anomaly::Reported(words)) }]))
    }

    /// Takes one line of GDB's. `answer` hands a reply to its request, and returns false if that has had one already.
    pub fn on_line(&mut self, line: &[u8], sink: &dyn Fn(Event), answer: impl FnOnce(u64, MiReply) -> bool) {
        match mi::parse(line) {
            None => {}
            Some(MiRecord::Console(bytes)) => self.on_console(&bytes),
            Some(MiRecord::Log(bytes)) => append(&mut self.log, &bytes),
            Some(MiRecord::Async { class, fields }) => {
                if let Some(event) = self.on_async(&class, &fields) {
                    sink(event);
                }
            }
            Some(MiRecord::Result { token, class, fields }) => {
                self.runs_commands = false;
                if std::mem::take(&mut self.vanished) {
                    sink(Event::Exited(Exit::Other(Ending::Killed)));
                }
                if class == "running" {
                    self.running = true;
                    self.swallow_stops = false;
                }
                let failure = if class == "error" { fields.text("msg") } else { None };
                let reply =
                    MiReply { class, fields, console: take_text(&mut self.console), log: take_text(&mut self.log) };
                let is_answer = token.is_some_and(|token| answer(token, reply));
                if !is_answer
                    && self.running
                    && let Some(words) = failure
                    && let Some(event) = self.on_failed_resume(words)
                {
                    sink(event);
                }
            }
        }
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

pub fn place(fields: &MiValue) -> Option<Place> {
    let file = fields.get("fullname").bytes().or(fields.get("file").bytes())?;
    Some(Place { file: os::path_from_bytes(file), line: fields.number("line")? as u32 })
}

fn take_text(buffer: &mut Vec<u8>) -> String {
    text::decode(&std::mem::take(buffer)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    /// The events of a continue that GDB accepts and then follows with `lines`, in a process of threads 4 and 5.
    fn events_of_a_continue(lines: &str) -> Vec<Event> {
        // Our own pid stands for a process that lives, so that nothing here depends on timing.
        let before = format!(
            r#"=thread-group-started,id="i1",pid="{}"
            =thread-created,id="4",group-id="i1"
            =thread-created,id="5",group-id="i1"
            103^running
            *running,thread-id="all""#,
            std::process::id()
        );
        let mut observed = Observed { stopped_thread: Some(5), ..Observed::default() };
        let events = RefCell::new(Vec::new());
        let mut answered = BTreeSet::new();
        for line in before.lines().chain(lines.lines()) {
            observed.on_line(line.trim().as_bytes(), &|event| events.borrow_mut().push(event), |token, _| {
                answered.insert(token)
            });
        }
        events.into_inner()
    }

    fn anomaly(thread: ThreadId, words: &str) -> Event {
        Event::Stopped(vec![Halt { thread, pc: 0, reason: Reason::Other(Anomaly::Reported(words.into())) }])
    }

    #[test]
    fn a_process_that_dies_during_a_resume_makes_no_stop() {
        let events = events_of_a_continue(
            r#"103^error,msg="Couldn't get registers: No such process."
            =thread-exited,id="5",group-id="i1"
            ~"\nProgram terminated with signal "
            ~"SIGSEGV, Segmentation fault.\n"
            ~"The program no longer exists.\n"
            =thread-exited,id="4",group-id="i1"
            =thread-group-exited,id="i1"
            *stopped,reason="exited-signalled",signal-name="SIGSEGV",signal-meaning="Segmentation fault""#,
        );
        assert_eq!(events, [Event::Exited(Exit::Signal("SIGSEGV".into()))]);
    }

    #[test]
    fn another_failed_resume_stops_the_thread_that_was_stopped() {
        let events = events_of_a_continue(r#"103^error,msg="Command aborted.""#);
        assert_eq!(events, [anomaly(5, "Command aborted.")]);
    }

    #[test]
    fn a_stop_that_names_no_thread_gets_one_that_lives() {
        let events = events_of_a_continue("=thread-exited,id=\"4\"\n*stopped,reason=\"no-resumed\"");
        assert_eq!(events, [anomaly(5, "no resumed")]);
    }
}
