//! Every tool, declared once. Schemas, state checks, `next` and the reference page all come from here.

use super::args::{Param, Shape, Shape::*};
use super::call::Call;
use super::{breakpoints, inspect, output, processes, running, whole_run};
use crate::instance::Status;
use crate::model::{Mode, Result, State, State::*, refuse, text};
use crate::render;
use serde_json::{Map, Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Changes what the debugger holds, and not the program.
    Arranges,
    /// Ends or replaces a process.
    Ends,
    /// Runs the program's code, which can do anything.
    Runs,
}

pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    pub effect: Effect,
    pub states: &'static [State],
    pub(super) handler: fn(&mut Call<'_>) -> Result<render::Text>,
    own_params: &'static [Param],
    traits: u8,
}

/// Takes no `debugger_id`.
const GLOBAL: u8 = 1;
/// Takes `timeout`, and waits for the program.
const RESUMES: u8 = 2;
/// Takes `thread` and `frame`.
const IN_FRAME: u8 = 4;
/// Is answered while other calls are at work.
const URGENT: u8 = 8;
/// Is part of `--tools core`.
const CORE: u8 = 16;
/// Needs a program that this instance launched.
const OWN_PROGRAM: u8 = 32;
/// Makes no sense on a core file.
const LIVE: u8 = 64;

const ANY: &[State] = &[NotStarted, Started, Loaded, Running, Paused, Exited, Waiting];
const HAS_PROGRAM: &[State] = &[Loaded, Running, Paused, Exited];
const STILL: &[State] = &[Loaded, Paused, Exited];
const ALIVE: &[State] = &[Running, Paused];
const PAUSED: &[State] = &[Paused];

const fn optional(name: &'static str, shape: Shape, about: &'static str) -> Param {
    Param { name, shape, about, is_required: false }
}

const fn required(name: &'static str, shape: Shape, about: &'static str) -> Param {
    Param { name, shape, about, is_required: true }
}

const INDEX: Shape = Integer(0, u32::MAX as u64);
const PID: Shape = Integer(1, i32::MAX as u64);
const LARGE: Shape = Integer(0, i64::MAX as u64);
const DEBUGGER_ID: Param = optional("debugger_id", INDEX, "");
const TIMEOUT: Param = optional("timeout", Seconds, "Seconds to wait");
const THREAD: Param = optional("thread", INDEX, "");
const FRAME: Param = optional("frame", INDEX, "");
const BACKEND: Param = optional("backend", Choice(&["auto", "lldb", "gdb"]), "");
const ARGS: Param =
    optional("args", Words, "Split like shell words, with < > >> 2> 2>&1; nothing is expanded. Or a JSON array");
const CWD: Param = optional("cwd", Name, "");
const ENV: Param = optional("env", Variables, "");
const STDIN: Param = optional("stdin", Text, "Input text, then EOF");
const STDIN_FILE: Param = optional("stdin_file", Name, "");
const STOP_AT_ENTRY: Param = optional("stop_at_entry", Flag, "Stop once in main");
const CORE_FILE: Param = optional("core_file", Name, "Open this core file instead of running");
const CONDITION: Param = optional("condition", Code, "C++ expression that must hold");
const RECORD: Param = optional("record", Flag, "GDB only, slow: record so that `reverse` works");
const REVERSE: Param = optional("reverse", Flag, "Backwards, in a recording");
const COUNT_STEPS: Param = optional("count", Integer(1, 1_000_000), "Steps (1)");
const INSTRUCTION: Param = optional("instruction", Flag, "By machine instruction");
const DEPTH: Param = optional("depth", Integer(0, 20), "Levels of members (3)");
const EXPRESSIONS: Param = required("expressions", CodeList, "Evaluated at each hit");

macro_rules! tool {
    ($name:literal, $handler:path, $effect:ident, $states:expr, $traits:expr, $about:literal, [$($param:expr),* $(,)?]) => {
        Tool { name: $name, about: $about, effect: Effect::$effect, states: $states, handler: $handler, own_params: &[$($param),*], traits: $traits }
    };
}

#[rustfmt::skip]
pub static TOOLS: [Tool; 38] = [
    tool!("debug_launch", running::launch, Runs, ANY, GLOBAL | RESUMES | CORE,
        "Start here. Runs a C or C++ program under GDB or LLDB until it crashes, deadlocks, hits a breakpoint, needs input or exits, and reports the cause with source, variables and output. Replaces what debugger #0 held.", [
        required("program", Name, "Executable built with -g, or a wrapper script"), ARGS, CWD, ENV, STDIN, STDIN_FILE,
        optional("breakpoints", CodeList, "Each LOCATION or `LOCATION if CONDITION`"), STOP_AT_ENTRY, CORE_FILE,
        optional("follow_children", Flag, "Also stop in any descendant that crashes or hits a breakpoint"),
        optional("repeat", Integer(1, 1_000_000), "Run up to this many times, until one run fails or stops"), RECORD, BACKEND,
        optional("new_instance", Flag, "Keep #0, and use a new debugger_id"),
    ]),
    tool!("debug_start", running::start, Ends, &[NotStarted, Started, Loaded, Exited], GLOBAL,
        "Starts a debugger with no program. debug_launch does start, load and run in one call.", [
        optional("env_vars", VariablesInText, "JSON object of environment variables, for debugger and program"), BACKEND,
    ]),
    tool!("debug_load", running::load, Ends, &[Started, Loaded, Paused, Exited], 0,
        "Loads an executable, after debug_start.", [required("executable_path", Name, ""), CORE_FILE]),
    tool!("debug_run", running::run, Runs, HAS_PROGRAM, RESUMES | OWN_PROGRAM | CORE,
        "Runs the loaded program from the start. Picks up a rebuild, and keeps breakpoints, cwd and env, but not args or stdin.", [
        ARGS, STOP_AT_ENTRY, CWD, ENV, STDIN, STDIN_FILE,
    ]),
    tool!("debug_stop", running::stop, Ends, ANY, GLOBAL | URGENT | CORE,
        "Ends every instance: kills what was launched, and detaches from what was attached.", []),
    tool!("debug_continue", running::proceed, Runs, ALIVE, RESUMES | LIVE | CORE,
        "Resumes until the next stop. If the program is running, goes on waiting.", [
        optional("until", Code, "Also stop at this location"), RECORD, REVERSE,
    ]),
    tool!("debug_step_over", running::step_over, Runs, PAUSED, RESUMES | LIVE | CORE,
        "Runs to the next line, and shows the variables that changed.", [COUNT_STEPS, INSTRUCTION, REVERSE]),
    tool!("debug_step_into", running::step_into, Runs, PAUSED, RESUMES | LIVE | CORE,
        "Steps into the next call of your own code, passing through library code.", [
        COUNT_STEPS, INSTRUCTION, REVERSE, optional("into_library", Flag, "Stop in library code too"),
    ]),
    tool!("debug_step_out", running::step_out, Runs, PAUSED, RESUMES | LIVE | CORE,
        "Runs until the selected frame returns, and shows the returned value.", [REVERSE]),
    tool!("debug_interrupt", running::interrupt, Arranges, ANY, URGENT | CORE,
        "Pauses a running program, also while another call waits.", []),
    tool!("debug_send_input", running::send_input, Runs, ALIVE, RESUMES | OWN_PROGRAM | CORE,
        "Writes to the program's stdin. If it is running, waits as a resume does.", [
        optional("text", Text, "Sent as it is: end a line with \\n"), optional("eof", Flag, "Then close stdin"),
    ]),
    tool!("debug_get_pending_output", output::pending, Reads, ANY, URGENT | CORE,
        "After a timeout: the state now, the stop if there was one, and the output since. Asking twice loses nothing.", [
        optional("wait", Seconds, "Seconds to wait for a stop (0)"),
    ]),
    tool!("debug_get_program_output", output::program, Reads, HAS_PROGRAM, URGENT | CORE,
        "The program's output in this run.", [
        optional("mode", Choice(&["all", "head", "tail"]), ""), optional("lines", Integer(1, 1_000_000), "For head, tail and start (20)"),
        optional("stream", Choice(&["both", "stdout", "stderr", "log"]), "log: rows of logpoints and traces"),
        optional("grep", Name, "Regular expression"), optional("start", LARGE, "First line number"),
    ]),
    tool!("debug_set_breakpoint", breakpoints::set, Arranges, HAS_PROGRAM, LIVE | CORE,
        "Sets a breakpoint, also while the program runs. Conditions are fast even in hot loops.", [
        required("location", Code, "FUNCTION, FILE:LINE, *ADDRESS, throw, `throw TYPE` or catch"), CONDITION,
        optional("ignore_count", LARGE, "Hits to skip"), optional("temporary", Flag, "Delete at the first hit"),
        optional("log", CodeList, "Record these expressions and do not stop"),
    ]),
    tool!("debug_set_watchpoint", breakpoints::watch, Arranges, STILL, IN_FRAME | LIVE,
        "Stops when memory changes, and shows the old and new value.", [
        required("variable", Code, "Variable, member or element of up to 32 bytes"), optional("access", Choice(&["write", "read", "any"]), ""), CONDITION,
    ]),
    tool!("debug_delete_breakpoint", breakpoints::delete, Arranges, HAS_PROGRAM, CORE,
        "Deletes a breakpoint or watchpoint.", [required("breakpoint_id", Code, "Its id, or all")]),
    tool!("debug_list_breakpoints", breakpoints::list, Reads, HAS_PROGRAM, 0,
        "Lists breakpoints and watchpoints with place, condition and hit count.", [optional("start", INDEX, "First id")]),
    tool!("debug_backtrace", inspect::backtrace, Reads, PAUSED, CORE,
        "The call stack, with arguments. Library frames and recursion are folded.", [
        THREAD, optional("start", INDEX, "First frame"), optional("count", Integer(1, 1000), "Lines (20)"),
        optional("all_threads", Flag, ""), optional("all_frames", Flag, "No folding"),
    ]),
    tool!("debug_get_variables", inspect::variables, Reads, PAUSED, IN_FRAME | CORE,
        "The arguments and locals of a frame.", [optional("scope", Choice(&["locals", "globals", "registers"]), ""), DEPTH]),
    tool!("debug_evaluate", inspect::evaluate, Runs, STILL, IN_FRAME | CORE,
        "Evaluates C++, with calls and assignments. v[i], v.size(), m[\"key\"], p->x and v[10..20] work on any standard container.", [
        optional("expression", Code, ""), optional("expressions", CodeList, "Several at once"),
        optional("start", LARGE, "First element"), optional("count", Integer(1, 100_000), "Elements"), DEPTH,
        optional("format", Choice(&["natural", "hex", "binary", "decimal", "char", "raw"]), ""), optional("timeout", Seconds, "Seconds for a call (5)"),
    ]),
    tool!("debug_source_context", inspect::source, Reads, HAS_PROGRAM, IN_FRAME,
        "Source around the present line, or around a location.", [optional("line_count", Integer(1, 2000), "(10)"), optional("location", Code, "")]),
    tool!("debug_select_frame", inspect::select_frame, Arranges, PAUSED, 0,
        "Selects a frame, and shows its source and variables.", [required("frame_index", INDEX, "")]),
    tool!("debug_thread_list", inspect::threads, Reads, PAUSED, 0,
        "Lists threads and what each waits for. Equal stacks are grouped.", []),
    tool!("debug_select_thread", inspect::select_thread, Arranges, PAUSED, 0,
        "Selects a thread.", [required("thread_index", INDEX, "")]),
    tool!("debug_read_memory", inspect::memory, Reads, PAUSED, IN_FRAME,
        "Memory as hex and ASCII.", [required("address", Code, "0x..., &var or a pointer"), optional("count", Integer(1, 1 << 20), "Bytes (64)")]),
    tool!("debug_disassemble", inspect::disassemble, Reads, STILL, IN_FRAME,
        "Machine code around the pc, or of a function.", [
        optional("function_name", Code, ""), optional("start", INDEX, "First instruction"), optional("count", Integer(1, 10_000), ""),
    ]),
    tool!("debug_find_symbol", inspect::find_symbol, Reads, HAS_PROGRAM, 0,
        "Finds functions, globals, types (with layout), source files or modules.", [
        required("pattern", Code, "Part of a name, or a regular expression"), optional("kind", Choice(&crate::investigate::symbols::KINDS), ""),
    ]),
    tool!("debug_diagnose", whole_run::diagnose, Arranges, &[Running, Paused, Exited], CORE,
        "Why is it stopped, stuck or busy? Explains a crash or deadlock, or samples a running program and leaves it running.", []),
    tool!("debug_trace", whole_run::trace, Runs, HAS_PROGRAM, RESUMES | LIVE,
        "Runs on, and returns the values at every hit of a place as one table. Use it instead of stepping through a loop. Your breakpoints do not stop it.", [
        required("location", Code, ""), EXPRESSIONS, optional("condition", Code, "Record only when this holds"),
        optional("until", Code, "End paused when this holds"), optional("max_hits", Integer(1, i64::MAX as u64), ""),
    ]),
    tool!("debug_value_history", whole_run::history, Runs, PAUSED, RESUMES | IN_FRAME | OWN_PROGRAM,
        "Who wrote this? Lists the writes that gave some memory its value, with the code that made each. Runs the program a second time, side effects included.", [
        required("expression", Code, ""), optional("last", Integer(1, 200), "Writes to list (10)"),
    ]),
    tool!("debug_compare_runs", whole_run::compare, Runs, ANY, GLOBAL | RESUMES,
        "Runs two inputs or two builds side by side, and reports the first hit at which the values differ.", [
        required("program", Name, ""), optional("args", Words, ""), optional("stdin", Text, ""), optional("other_program", Name, "Each other_ defaults to the first run's"),
        optional("other_args", Words, ""), optional("other_stdin", Text, ""), required("location", Code, ""), EXPRESSIONS, CWD, BACKEND,
    ]),
    tool!("debug_raw_command", running::raw, Runs, &[Started, Loaded, Paused, Exited], RESUMES,
        "Runs a GDB or LLDB command, for what no other tool does. A block must be complete.", [required("command", Name, "")]),
    tool!("debug_attach", processes::attach, Ends, ANY, GLOBAL,
        "Attaches to a running process or a remote stub, and pauses it. Takes #0 if that is free.", [
        optional("pid", PID, ""), optional("process_name", Name, ""), optional("remote", Code, "HOST:PORT of gdbserver, or of lldb-server with backend=lldb"),
        optional("program", Name, "Executable with the symbols"), BACKEND,
    ]),
    tool!("debug_list_children", processes::children, Reads, ALIVE, LIVE,
        "Lists the program's child processes.", [optional("start", INDEX, "First pid")]),
    tool!("debug_attach_child", processes::attach_child, Arranges, ANY, GLOBAL,
        "Attaches a new instance to a child process, and pauses it.", [required("pid", PID, "")]),
    tool!("debug_create_instance", processes::wait_for, Arranges, ANY, GLOBAL,
        "Makes an instance that waits for a program to start, and catches it at its entry. Then resume its parent.", [required("process_name", Name, ""), BACKEND]),
    tool!("debug_detach", processes::detach, Arranges, &[Started, Loaded, Running, Paused, Exited, Waiting], GLOBAL,
        "Ends one instance and lets its process run on, or cancels its wait.", [required("debugger_id", INDEX, "")]),
    tool!("debug_list_debuggers", processes::list, Reads, ANY, GLOBAL | URGENT,
        "Lists the instances, with mode, process and state.", []),
];

impl Tool {
    fn has(&self, mark: u8) -> bool {
        self.traits & mark != 0
    }

    pub fn resumes(&self) -> bool {
        self.has(RESUMES)
    }

    pub fn is_urgent(&self) -> bool {
        self.has(URGENT)
    }

    pub fn is_core(&self) -> bool {
        self.has(CORE)
    }

    pub fn params(&self) -> impl Iterator<Item = &Param> {
        let shared = [
            (&THREAD, self.has(IN_FRAME)),
            (&FRAME, self.has(IN_FRAME)),
            (&TIMEOUT, self.resumes()),
            (&DEBUGGER_ID, !self.has(GLOBAL)),
        ];
        self.own_params.iter().chain(shared.into_iter().filter(|(_, taken)| *taken).map(|(param, _)| param))
    }

    pub fn schema(&self) -> Map<String, Value> {
        let properties: Map<_, _> = self.params().map(|param| (param.name.to_owned(), param.schema())).collect();
        let required: Vec<_> = self.params().filter(|param| param.is_required).map(|param| param.name).collect();
        let required = (!required.is_empty()).then(|| ("required".to_owned(), json!(required)));
        [("type".to_owned(), json!("object")), ("properties".to_owned(), properties.into())]
            .into_iter()
            .chain(required)
            .collect()
    }

    /// Refuses, with the way out, if the tool makes no sense for the instance as it is.
    pub fn check(&self, status: &Status) -> Result<()> {
        let name = self.name;
        if status.mode == Mode::Core && status.state == Paused && (self.has(LIVE) || self.has(OWN_PROGRAM)) {
            refuse!(
                "a core file is a snapshot, in which nothing can run; inspect it, or use debug_launch for a live run"
            );
        }
        if status.mode.is_attached() && status.state != NotStarted && (self.has(OWN_PROGRAM) || name == "debug_load") {
            let instead = if name == "debug_value_history" {
                "debug_set_watchpoint catches the next write"
            } else {
                "use debug_launch for a program of our own"
            };
            refuse!("{name} needs a program that we launched, and this process was attached to; {instead}");
        }
        if status.mode != Mode::Launch
            && status.state == Exited
            && status.backend.is_none()
            && !self.has(GLOBAL)
            && !self.is_urgent()
            && name != "debug_diagnose"
        {
            refuse!("this instance's process is gone; attach or launch again");
        }
        match status.state {
            state if self.states.contains(&state) => Ok(()),
            Running | Paused if name == "debug_start" => {
                refuse!("a program is being debugged; debug_stop ends it, and debug_launch replaces it")
            }
            NotStarted => refuse!("no debugger is started; call debug_launch, or debug_start and then debug_load"),
            Started => refuse!("no program is loaded; call debug_load"),
            Loaded => refuse!(
                "{name} needs a program that has started; call debug_run, with a breakpoint or stop_at_entry=true"
            ),
            Running => refuse!(
                "{name} needs a paused program; pause it with debug_interrupt, or wait for a stop with debug_continue"
            ),
            Exited => refuse!(
                "{name} needs a live program, and this one is over ({}); set a breakpoint and call debug_run",
                status.exit.as_ref().map(ToString::to_string).unwrap_or_default()
            ),
            Waiting | Paused => refuse!(
                "the awaited process has not started; resume its parent, or wait with debug_get_pending_output(wait=...)"
            ),
        }
    }
}

/// The tools for `--tools`: `all`, `core`, and names with or without `debug_`, between commas.
pub fn select(choice: &str) -> Result<Vec<&'static Tool>> {
    let words: Vec<&str> = choice.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    let names = |word: &str, tool: &Tool| {
        word == "all"
            || (word == "core" && tool.is_core())
            || tool.name == word
            || tool.name.strip_prefix("debug_") == Some(word)
    };
    if let Some(unknown) =
        words.iter().find(|word| !TOOLS.iter().any(|tool| names(word, tool))).or(words.is_empty().then_some(&""))
    {
        let near = text::nearest(
            unknown.trim_start_matches("debug_"),
            TOOLS.iter().map(|tool| tool.name.trim_start_matches("debug_")),
        );
        let near: Vec<_> = near.iter().map(|name| format!("debug_{name}")).collect();
        refuse!("--tools takes all, core or names of tools, and there is no `{unknown}`{}", text::suggestion(&near));
    }
    Ok(TOOLS.iter().filter(|tool| words.iter().any(|word| names(word, tool))).collect())
}
