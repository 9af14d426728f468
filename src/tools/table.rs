//! Every tool, declared once. Schemas, state checks, `next` and the reference page all come from here.

use super::params::ParamShape::{
    self, Choice, Code, CodeList, Flag, Integer, Name, NameList, Seconds, Text, Variables, VariablesInText, Words,
};
use super::params::{INDEX, Param, optional, required};
use super::tool::{Effect, THREAD, Tool, Trait};
use super::{breakpoints, calls, code, heap, launching, output, processes, raw, resuming, stack, values, whole_run};
use crate::model::State::{self, Exited, Loaded, NotStarted, Paused, Running, Started, Waiting};
use crate::render::advice::ToolName;

const ANY: &[State] = &[NotStarted, Started, Loaded, Running, Paused, Exited, Waiting];
const HAS_PROGRAM: &[State] = &[Loaded, Running, Paused, Exited];
const STILL: &[State] = &[Loaded, Paused, Exited];
const ALIVE: &[State] = &[Running, Paused];
const PAUSED: &[State] = &[Paused];

const PID: ParamShape = Integer(1, i32::MAX as u64);
const LARGE: ParamShape = Integer(0, i64::MAX as u64);
const ORDINAL: ParamShape = Integer(1, i64::MAX as u64);
const BACKEND: Param = optional("backend", Choice(&["auto", "lldb", "gdb"]), "");
const ARGS: Param =
    optional("args", Words, "Split like shell words, with < > >> 2> 2>&1; nothing is expanded. Or a JSON array");
const CWD: Param = optional("cwd", Name, "");
const ENV: Param = optional("env", Variables, "");
const STDIN: Param = optional("stdin", Text, "Input text, then EOF");
const STDIN_FILE: Param = optional("stdin_file", Name, "");
const STOP_AT_ENTRY: Param = optional("stop_at_entry", Flag, "Stop once in main");
const CORE_FILE: Param = optional("core_file", Name, "Open this instead of running");
const CONDITION: Param = optional("condition", Code, "C++ expression that must hold");
const TEST: Param = optional(
    "test",
    Name,
    "A test's name or filter, or *: stop where it fails. googletest, Catch2, doctest, Boost.Test",
);
const REVERSE: Param = optional("reverse", Flag, "In a recording");
const COUNT_STEPS: Param = optional("count", Integer(1, 1_000_000), "");
const INSTRUCTION: Param = optional("instruction", Flag, "");
const DEPTH: Param = optional("depth", Integer(0, 20), "Levels of members (3)");
const EXPRESSIONS: Param = optional("expressions", CodeList, "Evaluated at each hit");

macro_rules! tool {
    ($name:ident, $handler:path, $effect:ident, $states:expr, [$($trait:ident),*], $about:literal, [$($param:expr),* $(,)?]) => {
        Tool {
            name: ToolName::$name,
            about: $about,
            effect: Effect::$effect,
            states: $states,
            handler: $handler,
            own_params: &[$($param),*],
            traits: &[$(Trait::$trait),*],
        }
    };
}

#[rustfmt::skip]
pub static TOOLS: [Tool; 40] = [
    tool!(Launch, launching::launch, Runs, ANY, [Global, Resumes, Core],
        "Start here. Runs a C or C++ program under GDB or LLDB until it crashes, deadlocks, hits a breakpoint, needs input or exits, and reports the cause with source, variables and output. Replaces what debugger #0 held.", [
        required("program", Name, "Executable built with -g, wrapper script, or with `test` a CMake build folder"), TEST, ARGS, CWD, ENV, STDIN, STDIN_FILE,
        optional("breakpoints", CodeList, "Each LOCATION or `LOCATION if CONDITION`"), STOP_AT_ENTRY, CORE_FILE,
        optional("follow_children", Flag, "Descendants' crashes and hits stop too"),
        optional("repeat", Integer(1, 1_000_000), "Run up to this many times, until one run fails or stops"),
        optional("same_output", Flag, "With repeat: or until its output differs"),
        optional("shuffle_threads", Flag, "With repeat: another thread order each run, for races"),
        optional("seed", LARGE, "Repeats that order"),
        optional("check_memory", Flag, "Stop at the first bad access or uninitialised value. Valgrind; 50x slower"),
        optional("record", Flag, "For `reverse`, origins and exact histories. Fast on x86-64 Linux; elsewhere GDB only"), BACKEND,
        optional("terminal", Flag, "For curses programs and prompts"),
        optional("natvis", NameList, "Files or folders that say how to show your types"),
        optional("new_instance", Flag, "Keep #0, and use a new debugger_id"),
    ]),
    tool!(Start, launching::start, Ends, &[NotStarted, Started, Loaded, Exited], [Global, StartsDebugger],
        "Starts a debugger with no program. debug_launch does start, load and run in one call.", [
        optional("env_vars", VariablesInText, "JSON object of environment variables, for debugger and program"), BACKEND,
    ]),
    tool!(Load, launching::load, Ends, &[Started, Loaded, Paused, Exited], [NotAttached],
        "Loads an executable, after debug_start.", [required("executable_path", Name, ""), CORE_FILE]),
    tool!(Run, launching::run, Runs, HAS_PROGRAM, [Resumes, OwnProgram, Core],
        "Runs the loaded program from the start. Picks up a rebuild, and keeps breakpoints, cwd, env and test, but not args or stdin. Parameters as for debug_launch.", [
        TEST.unexplained(), ARGS.unexplained(), STOP_AT_ENTRY.unexplained(), CWD, ENV, STDIN.unexplained(), STDIN_FILE,
    ]),
    tool!(Stop, launching::stop, Ends, ANY, [Global, Urgent, Core],
        "Ends every instance: kills what was launched, and detaches from what was attached.", []),
    tool!(Continue, resuming::proceed, Runs, ALIVE, [Resumes, Live, Core, PrefersPaused, UsesRecording],
        "Resumes until the next stop. If the program is running, goes on waiting.", [
        optional("until", Code, "Also stop at this LOCATION or `LOCATION if CONDITION`"), optional("hit", ORDINAL, "In a recording: go to this hit of `until`"),
        optional("record", Flag, "From here on; GDB only, slow"), REVERSE,
    ]),
    tool!(StepOver, resuming::step_over, Runs, PAUSED, [Resumes, Live, Core, UsesRecording],
        "Runs to the next line, and shows the variables that changed.", [COUNT_STEPS, INSTRUCTION, REVERSE]),
    tool!(StepInto, resuming::step_into, Runs, PAUSED, [Resumes, Live, Core, UsesRecording],
        "Steps into the next call of your own code, passing through library code.", [
        COUNT_STEPS, INSTRUCTION, REVERSE, optional("into_library", Flag, ""),
    ]),
    tool!(StepOut, resuming::step_out, Runs, PAUSED, [Resumes, Live, Core],
        "Runs until the selected frame returns, and shows the returned value.", [REVERSE]),
    tool!(Interrupt, resuming::interrupt, Arranges, ANY, [Urgent, Core],
        "Pauses a running program, also while another call waits.", []),
    tool!(SendInput, resuming::send_input, Runs, ALIVE, [Resumes, OwnProgram, Core],
        "Writes to the program's stdin. If it is running, waits as a resume does.", [
        optional("text", Text, "Sent as it is: end a line with \\n"), optional("keys", NameList, "With a terminal, after the text: Up, Enter, Ctrl-C, ..."),
        optional("eof", Flag, "Then close stdin"),
    ]),
    tool!(GetPendingOutput, output::pending, Reads, ANY, [Urgent, Core],
        "After a timeout: the state now, the stop if there was one, and the output since.", [
        optional("wait", Seconds, "Seconds to wait for a stop (0)"),
    ]),
    tool!(GetProgramOutput, output::program, Reads, HAS_PROGRAM, [Urgent, Core],
        "The program's output in this run.", [
        optional("mode", Choice(&["all", "head", "tail"]), ""), optional("lines", Integer(1, 1_000_000), "For head, tail and start (20)"),
        optional("stream", Choice(&["both", "stdout", "stderr", "log", "screen"]), "log: rows of logpoints and traces"),
        optional("grep", Name, "Regular expression"), optional("start", LARGE, "First line number"),
    ]),
    tool!(SetBreakpoint, breakpoints::set, Arranges, HAS_PROGRAM, [Live, Core],
        "Sets a breakpoint, also while the program runs. On x86-64 Linux, most conditions are fast in hot loops; a timeout says if one is not.", [
        required("location", Code, "FUNCTION, FILE:LINE, *ADDRESS, a test's name, throw, `throw TYPE`, catch, `output TEXT` or `syscall NAME`"), CONDITION,
        optional("ignore_count", LARGE, ""), optional("temporary", Flag, ""),
        optional("log", CodeList, "Record these expressions and do not stop"),
    ]),
    tool!(SetWatchpoint, breakpoints::watch, Arranges, STILL, [InFrame, Live],
        "Stops when memory changes, and shows the old and new value.", [
        required("variable", Code, "Variable, member or element of up to 32 bytes"), optional("access", Choice(&["write", "read", "any"]), ""), CONDITION,
    ]),
    tool!(DeleteBreakpoint, breakpoints::delete, Arranges, HAS_PROGRAM, [Core],
        "Deletes a breakpoint or watchpoint.", [required("breakpoint_id", Code, "Its id, or all")]),
    tool!(ListBreakpoints, breakpoints::list, Reads, HAS_PROGRAM, [],
        "Lists breakpoints and watchpoints with place, condition and hit count.", [optional("start", INDEX, "First id")]),
    tool!(Backtrace, stack::backtrace, Reads, PAUSED, [Core],
        "The call stack, with arguments. Library frames and recursion are folded.", [
        THREAD, optional("start", INDEX, ""), optional("count", Integer(1, 1000), "Lines (20)"),
        optional("all_threads", Flag, ""), optional("all_frames", Flag, "No folding"),
    ]),
    tool!(GetVariables, values::variables, Reads, PAUSED, [InFrame, Core],
        "The arguments and locals of a frame.", [optional("scope", Choice(&["locals", "globals", "registers"]), ""), DEPTH]),
    tool!(Evaluate, values::evaluate, Runs, STILL, [InFrame, Core],
        "Evaluates C++, with calls and assignments. v[i], v.size(), m[\"key\"], p->x and v[10..20] work on any standard container.", [
        optional("expression", Code, ""), optional("expressions", CodeList, ""),
        optional("start", LARGE, "First element"), optional("count", Integer(1, 100_000), "Elements"), DEPTH,
        optional("format", Choice(&["natural", "hex", "binary", "decimal", "char", "raw"]), ""), optional("timeout", Seconds, "Seconds for a call (5)"),
    ]),
    tool!(SourceContext, code::source, Reads, HAS_PROGRAM, [InFrame],
        "Source around the present line, or around a location.", [optional("line_count", Integer(1, 2000), "(10)"), optional("location", Code, "")]),
    tool!(SelectFrame, stack::select_frame, Arranges, PAUSED, [],
        "Selects a frame, and shows its source and variables.", [required("frame_index", INDEX, "")]),
    tool!(ThreadList, stack::threads, Reads, PAUSED, [],
        "Lists threads and what each waits for. Equal stacks are grouped.", []),
    tool!(SelectThread, stack::select_thread, Arranges, PAUSED, [],
        "Selects a thread.", [required("thread_index", INDEX, "")]),
    tool!(ReadMemory, values::memory, Reads, PAUSED, [InFrame],
        "Memory as hex and ASCII.", [required("address", Code, "0x..., &var or a pointer"), optional("count", Integer(1, 1 << 20), "Bytes (64)")]),
    tool!(Disassemble, code::disassemble, Reads, STILL, [InFrame],
        "Machine code around the pc, or of a function.", [
        optional("function_name", Code, ""), optional("start", INDEX, "First instruction"), optional("count", Integer(1, 10_000), ""),
    ]),
    tool!(FindSymbol, code::find_symbol, Reads, HAS_PROGRAM, [],
        "Finds functions, globals, types (with layout), source files or modules.", [
        required("pattern", Code, "Part of a name, or a regular expression"), optional("kind", Choice(&["function", "variable", "type", "file", "module"]), ""),
    ]),
    tool!(Diagnose, whole_run::diagnose, Arranges, &[Running, Paused, Exited], [Core, PostMortem],
        "Why is it stopped, stuck or busy? Explains a crash or deadlock, or samples a running program and leaves it running.", []),
    tool!(Calls, calls::calls, Runs, HAS_PROGRAM, [Resumes, Live],
        "What did this call do? A tree of your functions with arguments and results. Reads a recording; without one, runs on.", [
        optional("function", Code, "Default: the test, or main"), optional("condition", Code, "On the arguments: picks the call"),
        optional("call", ORDINAL, "Picks it by its #number"), optional("depth", Integer(0, 100), ""),
        optional("lines", Flag, "Its lines, with what each changed. With no function: all code that ran, rarest first"),
    ]),
    tool!(Trace, whole_run::trace, Runs, HAS_PROGRAM, [Resumes, Live],
        "Runs on, and returns the values at every hit of a place as one table. Use it instead of stepping through a loop. Your breakpoints do not stop it.", [
        required("location", Code, ""), EXPRESSIONS, optional("condition", Code, "Record only when this holds"),
        optional("until", Code, "End paused when this holds"), optional("max_hits", ORDINAL, ""),
        optional("whole_run", Flag, "Every hit of a recording, without moving"),
    ]),
    tool!(ValueHistory, whole_run::history, Runs, PAUSED, [Resumes, InFrame, OwnProgram, Replays, UsesRecording, Core],
        "Who wrote this? Lists the writes that gave some memory its value, with the code that made each. Without `record`, reruns the program on copies of its files.", [
        required("expression", Code, ""), optional("last", Integer(1, 200), "Writes to list (10)"),
        optional("origin", Flag, "In a recording: follow it back through copies, calls and returns to what made it"),
        optional("follow", CodeList, "With origin: the operand to follow at each computation"),
    ]),
    tool!(Heap, heap::heap, Runs, PAUSED, [Resumes, InFrame, UsesRecording, Core],
        "Who allocated and freed this block, and what points to it? Without `record`, reruns the program on copies of its files. With no expression: what holds the memory, and leaks.", [
        optional("expression", Code, "A pointer"),
    ]),
    tool!(CompareRuns, whole_run::compare, Runs, ANY, [Global, Resumes],
        "Runs two inputs, tests or builds, and finds the branch at which they part. With location and expressions: the first hit at which the values differ.", [
        required("program", Name, ""), optional("args", Words, ""), optional("stdin", Text, ""), optional("other_program", Name, "Each other_ defaults to the first run's"),
        optional("other_args", Words, ""), optional("other_stdin", Text, ""), optional("test", Name, ""), optional("other_test", Name, ""),
        optional("location", Code, ""), EXPRESSIONS.unexplained(), CWD, BACKEND,
    ]),
    tool!(RawCommand, raw::command, Runs, &[Started, Loaded, Paused, Exited], [Resumes],
        "Runs a GDB or LLDB command, for what no other tool does. A block must be complete.", [required("command", Name, "")]),
    tool!(Attach, processes::attach, Ends, ANY, [Global],
        "Attaches to a running process or a remote stub, and pauses it. Takes #0 if that is free.", [
        optional("pid", PID, ""), optional("process_name", Name, ""), optional("remote", Code, "HOST:PORT or socket of gdbserver, or of lldb-server with backend=lldb"),
        optional("program", Name, "Executable with the symbols"), BACKEND,
    ]),
    tool!(ListChildren, processes::children, Reads, ALIVE, [Live],
        "Lists the program's child processes.", [optional("start", INDEX, "First pid")]),
    tool!(AttachChild, processes::attach_child, Arranges, ANY, [Global],
        "Attaches a new instance to a child process, and pauses it.", [required("pid", PID, "")]),
    tool!(CreateInstance, processes::wait_for, Arranges, ANY, [Global],
        "Makes an instance that waits for a program to start, and catches it at its entry. Then resume its parent.", [required("process_name", Name, ""), BACKEND]),
    tool!(Detach, processes::detach, Arranges, &[Started, Loaded, Running, Paused, Exited, Waiting], [Global],
        "Ends one instance and lets its process run on, or cancels its wait.", [required("debugger_id", INDEX, "")]),
    tool!(ListDebuggers, processes::list, Reads, ANY, [Global, Urgent, IgnoresDebuggerId],
        "Lists the instances, with mode, process and state.", []),
];

#[cfg(test)]
mod tests {
    use super::super::instructions::{all_sentences, tools_named_in};
    use super::*;
    use crate::render::advice::ALL_ADVICE;

    #[test]
    fn the_names_are_exactly_the_table() {
        let names: Vec<ToolName> = TOOLS.iter().map(|tool| tool.name).collect();
        assert_eq!(names, ToolName::ALL);
    }

    #[test]
    fn advice_names_real_parameters_with_values_that_they_accept() {
        for advice in ALL_ADVICE {
            let params = TOOLS.iter().find(|tool| tool.name == advice.tool).unwrap().params();
            for (name, value) in advice.arguments {
                let Some(param) = params.iter().find(|param| param.name == *name) else { panic!("{advice}: {name}") };
                if let Some(value) = value {
                    let value: serde_json::Value = serde_json::from_str(value).unwrap();
                    assert_eq!(param.normalize(value.clone()), Ok(Some(value)), "{advice}");
                }
            }
        }
    }

    #[test]
    fn every_tool_that_prose_names_exists() {
        let mut prose = all_sentences();
        for tool in &TOOLS {
            prose.push(tool.about);
            prose.extend(tool.params().iter().map(|param| param.about));
        }
        let named: Vec<&str> = prose.into_iter().flat_map(tools_named_in).collect();
        assert!(!named.is_empty());
        for name in named {
            assert!(TOOLS.iter().any(|tool| tool.name.as_str() == name), "{name}");
        }
    }
}
