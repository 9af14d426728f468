//! The tools, and the calls that replies suggest. A test checks each against the tool table.

use std::fmt;

/// What the name of every tool begins with.
pub const TOOL_PREFIX: &str = "debug_";

macro_rules! tool_names {
    ($($tool:ident = $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum ToolName {
            $($tool,)*
        }

        impl ToolName {
            pub const ALL: &[Self] = &[$(Self::$tool,)*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$tool => $name,)*
                }
            }
        }
    };
}

tool_names! {
    Launch = "debug_launch",
    Start = "debug_start",
    Load = "debug_load",
    Run = "debug_run",
    Stop = "debug_stop",
    Continue = "debug_continue",
    StepOver = "debug_step_over",
    StepInto = "debug_step_into",
    StepOut = "debug_step_out",
    Interrupt = "debug_interrupt",
    SendInput = "debug_send_input",
    GetPendingOutput = "debug_get_pending_output",
    GetProgramOutput = "debug_get_program_output",
    SetBreakpoint = "debug_set_breakpoint",
    SetWatchpoint = "debug_set_watchpoint",
    DeleteBreakpoint = "debug_delete_breakpoint",
    ListBreakpoints = "debug_list_breakpoints",
    Backtrace = "debug_backtrace",
    GetVariables = "debug_get_variables",
    Evaluate = "debug_evaluate",
    SourceContext = "debug_source_context",
    SelectFrame = "debug_select_frame",
    ThreadList = "debug_thread_list",
    SelectThread = "debug_select_thread",
    ReadMemory = "debug_read_memory",
    Disassemble = "debug_disassemble",
    FindSymbol = "debug_find_symbol",
    Diagnose = "debug_diagnose",
    Calls = "debug_calls",
    Trace = "debug_trace",
    ValueHistory = "debug_value_history",
    Heap = "debug_heap",
    CompareRuns = "debug_compare_runs",
    RawCommand = "debug_raw_command",
    Attach = "debug_attach",
    ListChildren = "debug_list_children",
    AttachChild = "debug_attach_child",
    CreateInstance = "debug_create_instance",
    Detach = "debug_detach",
    ListDebuggers = "debug_list_debuggers",
}

/// A call with arguments. One that has no value here gets it from [`Advice::with`], or else is shown as `...`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Advice {
    pub tool: ToolName,
    /// Each parameter, and its value as JSON.
    pub arguments: &'static [(&'static str, Option<&'static str>)],
}

macro_rules! advice {
    (@value) => { None };
    (@value $value:literal) => { Some(stringify!($value)) };
    ($($name:ident = $tool:ident($($parameter:ident $(= $value:literal)?),*);)*) => {
        $(pub const $name: Advice = Advice {
            tool: ToolName::$tool,
            arguments: &[$((stringify!($parameter), advice!(@value $($value)?))),*],
        };)*

        pub const ALL_ADVICE: &[Advice] = &[$($name),*];
    };
}

advice! {
    BACKTRACE_FROM = Backtrace(start);
    BACKTRACE_OF_THREAD = Backtrace(thread);
    BREAKPOINTS_FROM = ListBreakpoints(start);
    CALL_BY_NUMBER = Calls(function, call);
    CALLS_OF = Calls(function);
    CHILDREN_FROM = ListChildren(start);
    CONTINUE_BACKWARDS = Continue(reverse = true);
    CONTINUE_RECORDING = Continue(record = true);
    FOLLOW_OPERAND = ValueHistory(expression, follow);
    GO_BACK_TO = Continue(until, reverse = true);
    GO_TO_HIT = Continue(until, hit);
    HEAP_BLOCK = Heap(expression);
    HISTORY_OF = ValueHistory(expression);
    LAUNCH_CHECKING = Launch(check_memory = true);
    LAUNCH_BESIDE = Launch(new_instance = true);
    LAUNCH_FOLLOWING = Launch(follow_children = true);
    LAUNCH_IN_TERMINAL = Launch(terminal = true);
    LAUNCH_RECORDING = Launch(record = true);
    LAUNCH_RECORDING_ON_GDB = Launch(backend = "gdb", record = true);
    LAUNCH_TEST = Launch(program, test);
    LINES_OF_CALL = Calls(function, call, lines = true);
    LOG = GetProgramOutput(stream = "log");
    LOG_FROM = GetProgramOutput(stream = "log", start);
    MEMORY_AT = ReadMemory(address);
    ORIGIN_OF = ValueHistory(expression, origin = true);
    RUN_IN_FOLDER = Run(cwd);
    RUN_WITH_ARGS = Run(args);
    RUN_WITH_ENV = Run(env);
    SCREEN = GetProgramOutput(stream = "screen");
    STDERR = GetProgramOutput(stream = "stderr");
    WAIT_FOR_STOP = GetPendingOutput(wait);
}

/// A text as the value of an argument, which a client copies into JSON.
pub fn text_argument(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Advice {
    /// The call, with `value` for the argument that has none.
    pub fn with(self, value: impl fmt::Display) -> String {
        self.with_each(&vec![&value as &dyn fmt::Display; self.arguments.len()])
    }

    /// The call, with one of `values` for each argument that has none.
    pub fn with_each(self, values: &[&dyn fmt::Display]) -> String {
        let mut values = values.iter();
        let mut arguments = Vec::new();
        for (parameter, fixed) in self.arguments {
            match fixed {
                Some(fixed) => arguments.push(format!("{parameter}={fixed}")),
                None => arguments.extend(values.next().map(|value| format!("{parameter}={value}"))),
            }
        }
        format!("{}({})", self.tool, arguments.join(", "))
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.with("..."))
    }
}
