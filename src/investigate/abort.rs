//! Why a program called `abort`. The frames say who called it; messages only add their words.

use super::finding::{Abort, Fact, Finding, Problem};
use super::sanitizer;
use crate::inspect::Inspector;
use crate::model::{Exception, Frame, FrameRef, ThreadId, names, text};
use crate::platform::System;

const DEPTH: usize = 48;
const MAX_MESSAGE: usize = 2000;
/// In glibc's `struct abort_msg_s`, the message follows an `unsigned`.
const MESSAGE_OFFSET: u64 = size_of::<u32>() as u64;

/// What is known of an abort, beside the program's stack and memory.
#[derive(Default)]
pub struct AbortFacts {
    /// The last few lines.
    pub stderr: Vec<String>,
    /// Enough lines to hold a sanitizer's whole report.
    pub sanitizer_output: Vec<String>,
    /// The user's frame from which the thread last threw.
    pub last_throw: Option<Frame>,
}

/// The aborting thread's frames, innermost first.
struct AbortStack(Vec<Frame>);

impl AbortStack {
    fn library_frames(&self) -> impl Iterator<Item = &Frame> {
        self.0.iter().take_while(|frame| !frame.is_user)
    }

    /// Whether the way from the user's code to `abort` led through a function with one of `parts` in its name.
    fn passes(&self, parts: &[&str]) -> bool {
        self.library_frames().any(|frame| parts.iter().any(|part| frame.name().contains(part)))
    }

    fn caller_of_abort(&self) -> Option<String> {
        let at = self.library_frames().position(|frame| frame.name() == "abort")?;
        Some(self.0.get(at + 1)?.name().to_owned())
    }
}

/// MinGW's checks end a program with a trap of their own.
pub fn is_in_failed_check(inspector: &Inspector<'_>, thread: ThreadId) -> bool {
    inspector.platform().system() == Some(System::Windows)
        && AbortStack(super::stack::frames_or_none(inspector, thread, 0, DEPTH))
            .passes(&["__stack_chk_fail", "__chk_fail"])
}

pub fn explain(inspector: &Inspector<'_>, thread: ThreadId, facts: &AbortFacts) -> Finding {
    let stack = AbortStack(super::stack::frames_or_none(inspector, thread, 0, DEPTH));
    if stack.passes(&["__sanitizer", "__asan", "__tsan", "__ubsan"])
        && let Some(report) = sanitizer::parse(&facts.sanitizer_output, inspector.modules())
    {
        return report;
    }
    if let Some(condition) = assertion_on_windows(inspector, thread, &stack) {
        return Finding::new(Problem::Abort(Abort::Assertion { condition }));
    }
    // MSVC's runtime gets to call `terminate` only without a debugger, which is told of the exception instead.
    if inspector.platform().system() == Some(System::Windows)
        && stack.passes(&["RaiseException", "CxxThrowException"])
        && let Some(sp) = inspector.sp(FrameRef::top(thread))
        && let Some(Exception { type_name, what, .. }) = inspector.reader().raised_exception(sp)
    {
        return Finding::new(Problem::Abort(Abort::Uncaught { type_name, what }));
    }
    let abort = judge(&stack, libc_message(inspector), &facts.stderr);
    if abort != Abort::TerminateWithoutException {
        return Finding::new(Problem::Abort(abort));
    }
    let reader = inspector.reader();
    // The function that throws still has the exception's address, which matters where thread-locals are out of reach.
    let in_registers = || {
        let thrower = stack.library_frames().find(|frame| frame.name().starts_with("__cxa_throw"))?;
        inspector
            .kept_numbers(thread, std::slice::from_ref(thrower))
            .into_iter()
            .find_map(|header| reader.caught_exception(header))
    };
    let in_memory =
        inspector.thread_pointer(thread).and_then(|pointer| reader.current_exception(pointer)).or_else(in_registers);
    with_exception(&stack, in_memory, facts).unwrap_or(Finding::new(Problem::Abort(abort)))
}

/// Leaves it to the caller to look for the exception behind a call of `std::terminate`.
fn judge(stack: &AbortStack, libc_message: Option<String>, stderr: &[String]) -> Abort {
    let last_with =
        |part: &str| stderr.iter().rev().find(|line| line.contains(part)).map(|line| line.trim().to_owned());
    if stack.passes(&["__cxa_pure_virtual", "_purecall"]) {
        Abort::PureVirtualCall
    } else if stack.passes(&["__stack_chk_fail", "__report_gsfailure"]) {
        Abort::StackSmashing
    } else if stack.passes(&["__chk_fail", "__fortify_fail"]) {
        Abort::Fortified
    } else if stack.passes(&["__assert_fail", "__assert_rtn", "__assert_perror"]) {
        let message = libc_message.or(last_with("ssertion")).unwrap_or_default();
        match asserted_condition(&message) {
            Some(condition) => Abort::Assertion { condition },
            None => Abort::OtherAssertion { message },
        }
    } else if stack.passes(&[
        "__glibcxx_assert_fail",
        "__libcpp_verbose_abort",
        "__replacement_assert",
        "_Error_formatter",
    ]) {
        let line = last_with("ssertion").or(last_with("Error: ")).unwrap_or_default();
        let message = line.rsplit("ssertion ").next().unwrap_or_default().to_owned();
        Abort::LibraryAssertion { message }
    } else if stack.passes(&["terminate", "__cxa_throw", "__cxa_rethrow", "__gxx_personality", "rethrow_exception"]) {
        if stack.passes(&["thread::~thread", "thread::operator="]) {
            Abort::JoinableThread
        } else {
            Abort::TerminateWithoutException
        }
    } else if let Some(message) = libc_message
        && stack.passes(&["free", "alloc", "operator delete", "operator new", "memalign"])
    {
        if message.contains("double free detected") {
            Abort::DoubleFree { message }
        } else {
            Abort::HeapDamage { message }
        }
    } else {
        Abort::Called { caller: stack.caller_of_abort() }
    }
}

/// There the program is stopped as it enters the C runtime, and the condition's text is the first argument.
fn assertion_on_windows(inspector: &Inspector<'_>, thread: ThreadId, stack: &AbortStack) -> Option<String> {
    let is_wide = match stack.0.first()?.name().rsplit('!').next()? {
        "_assert" => false,
        "_wassert" => true,
        _ => return None,
    };
    let bytes = inspector.read(inspector.argument_at_entry(FrameRef::top(thread), 0)?, MAX_MESSAGE);
    let text = if is_wide {
        encoding_rs::UTF_16LE.decode_without_bom_handling(&bytes).0
    } else {
        String::from_utf8_lossy(&bytes)
    };
    Some(text.split('\0').next()?.to_owned())
}

fn asserted_condition(message: &str) -> Option<String> {
    let (_, rest) = message.split_once("Assertion `")?;
    let (condition, _) = rest.rsplit_once("' failed")?;
    Some(condition.to_owned())
}

/// glibc keeps its last words in memory, so they are there in a core file and when stderr is redirected.
fn libc_message(inspector: &Inspector<'_>) -> Option<String> {
    let reader = inspector.reader();
    let pointer = reader.word(inspector.modules().libc_symbol("__abort_msg")?).ok()?;
    if pointer == 0 {
        return None;
    }
    let message = text::decode(&reader.c_string(pointer.wrapping_add(MESSAGE_OFFSET), MAX_MESSAGE)).trim().to_owned();
    if message.is_empty() { None } else { Some(message) }
}

/// The finding for the exception that was in flight, if memory or stderr shows one.
fn with_exception(stack: &AbortStack, in_memory: Option<Exception>, facts: &AbortFacts) -> Option<Finding> {
    let printed = printed_exception(&facts.stderr);
    let Exception { type_name, what, .. } = in_memory.or(printed.clone())?;
    let what = what.or(printed.and_then(|printed| printed.what));
    let mut finding = Finding::new(Problem::Abort(Abort::Uncaught { type_name: type_name.clone(), what }));
    if stack.passes(&["__gxx_personality", "call_terminate"]) {
        finding.add(Fact::ReachedNoexcept, None);
    }
    let is_unwound = !stack.passes(&["__cxa_throw"]);
    if is_unwound {
        match &facts.last_throw {
            Some(frame) => finding.add(Fact::LastThrow, Some(frame.clone())),
            None => finding.add(Fact::ThrowUnknown { type_name }, None),
        }
    }
    Some(finding)
}

/// From the last words of libstdc++ or libc++abi.
fn printed_exception(stderr: &[String]) -> Option<Exception> {
    let after = |part: &str| stderr.iter().rev().find_map(|line| Some(line.split_once(part)?.1));
    let exception = |type_name: &str, what: Option<&str>| Exception {
        type_name: names::tidy_type(type_name),
        bases: Vec::new(),
        what: what.map(str::to_owned),
    };
    if let Some(name) = after("throwing an instance of '") {
        return Some(exception(name.trim_end_matches('\''), after("what():  ")));
    }
    let rest = after("uncaught exception of type ")?;
    Some(match rest.split_once(": ") {
        Some((name, what)) => exception(name, Some(what)),
        None => exception(rest, None),
    })
}
