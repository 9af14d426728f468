//! Why a program called `abort`. The frames say who called it; messages only add their words.

use super::{Finding, FindingKind, sanitizer};
use crate::instance::Paused;
use crate::model::*;

const STDERR_LINES: u64 = 6;

pub fn explain(paused: &Paused<'_>, thread: ThreadId) -> Finding {
    let frames = paused.frames(thread, 0, 48).unwrap_or_default();
    let library: Vec<&str> = frames.iter().take_while(|frame| !frame.is_user).map(Frame::name).collect();
    let through = |parts: &[&str]| library.iter().any(|name| parts.iter().any(|part| name.contains(part)));
    let family = paused.session.shared.family();
    let output = family.output.lock();
    let first = output.total(Some(Stream::Stderr)).saturating_sub(STDERR_LINES) + 1;
    let stderr: Vec<String> = output.lines(Some(Stream::Stderr), first).map(|line| line.text).collect();
    drop(output);
    let said = |part: &str| stderr.iter().rev().find(|line| line.contains(part)).map(|line| line.trim().to_owned());
    let libc_said = libc_message(paused);
    let aborted = |kind, cause: &str| Finding::new(kind, format!("aborted: {}", text::clip(cause, 400)));

    if let Some(report) =
        through(&["__sanitizer", "__asan", "__tsan", "__ubsan"]).then(|| sanitizer::digest(paused.session)).flatten()
    {
        report
    } else if through(&["__cxa_pure_virtual"]) {
        aborted(FindingKind::PureVirtualCall, "pure virtual call")
            .likely("the object is being constructed or destroyed, or is destroyed already")
    } else if through(&["__stack_chk_fail"]) {
        aborted(FindingKind::BufferOverflow, "stack smashing detected: this function's canary was overwritten")
            .likely("one of its local buffers overflowed")
    } else if through(&["__chk_fail", "__fortify_fail"]) {
        aborted(FindingKind::BufferOverflow, "buffer overflow, caught by _FORTIFY_SOURCE")
    } else if through(&["__assert_fail", "__assert_rtn", "__assert_perror"]) {
        let message = libc_said.or_else(|| said("ssertion")).unwrap_or_default();
        let condition = message
            .split_once("Assertion `")
            .and_then(|(_, rest)| rest.rsplit_once("' failed"))
            .map(|(condition, _)| condition);
        aborted(
            FindingKind::Assertion,
            &condition.map_or(format!("an assertion failed {message}"), |condition| {
                format!("assertion `{condition}` failed")
            }),
        )
    } else if through(&["__glibcxx_assert_fail", "__libcpp_verbose_abort", "__replacement_assert", "_Error_formatter"])
    {
        let message = said("ssertion").or_else(|| said("Error: ")).unwrap_or_default();
        let words = message.rfind("ssertion ").map_or(message.as_str(), |at| &message[at + "ssertion ".len()..]);
        aborted(FindingKind::Assertion, &format!("library assertion {words}"))
    } else if through(&["terminate", "__cxa_throw", "__cxa_rethrow", "__gxx_personality", "rethrow_exception"]) {
        terminated(paused, thread, &library, &stderr)
    } else if let Some(message) =
        libc_said.filter(|_| through(&["free", "alloc", "operator delete", "operator new", "memalign"]))
    {
        let is_double_free = message.contains("double free detected");
        let finding = aborted(
            FindingKind::HeapCorruption,
            &format!(
                "malloc found {}: {message}",
                if is_double_free { "a double free" } else { "the heap damaged or a bad pointer" }
            ),
        );
        if is_double_free {
            finding
        } else {
            finding.likely("the damage was done earlier; a build with -fsanitize=address stops there")
        }
    } else {
        let caller = library.iter().position(|name| *name == "abort").and_then(|at| frames.get(at + 1));
        aborted(
            FindingKind::Abort,
            &caller.map_or("SIGABRT".into(), |caller| format!("{} called abort()", caller.name())),
        )
    }
}

/// glibc keeps its last words in memory, so they are there in a core file and when stderr is redirected.
fn libc_message(paused: &Paused<'_>) -> Option<String> {
    let address = paused.modules().libc_symbol("__abort_msg")?;
    let reader = paused.reader();
    let message = reader.c_string(reader.word(address).ok().filter(|pointer| *pointer != 0)?.wrapping_add(4), 2000);
    Some(text::decode(&message).trim().to_owned()).filter(|message| !message.is_empty())
}

fn terminated(paused: &Paused<'_>, thread: ThreadId, library: &[&str], stderr: &[String]) -> Finding {
    let through = |part: &str| library.iter().any(|name| name.contains(part));
    if through("thread::~thread") || through("thread::operator=") {
        return Finding::new(
            FindingKind::Terminate,
            "aborted: a std::thread was destroyed or overwritten without join() or detach()",
        );
    }
    let in_memory = paused.thread_pointer(thread).and_then(|pointer| paused.reader().current_exception(pointer));
    let printed = printed_exception(stderr);
    let Some(exception) = in_memory.or(printed.clone()) else {
        return Finding::new(FindingKind::Terminate, "aborted: std::terminate was called, and no exception was found");
    };
    let what = exception
        .what
        .or(printed.and_then(|printed| printed.what))
        .map(|what| format!(": {}", text::quote(&text::clip(&what, 300))));
    let finding = Finding::new(
        FindingKind::UncaughtException,
        format!("aborted: uncaught {}{}", exception.type_name, what.unwrap_or_default()),
    );
    let finding = match through("__gxx_personality") || through("call_terminate") {
        true => finding.seeing("it reached a noexcept function or a destructor", None),
        false => finding,
    };
    match paused.session.throw_sites.get(&thread) {
        _ if through("__cxa_throw") => finding,
        Some(site) => finding.seeing("the stack is unwound; this thread's last throw was in", Some(site.clone())),
        None => finding.seeing(
            format!("the stack is unwound; a breakpoint on `throw {}` stops where it is thrown", exception.type_name),
            None,
        ),
    }
}

/// From the last words of libstdc++ or libc++abi.
fn printed_exception(stderr: &[String]) -> Option<Exception> {
    let after = |part: &str| stderr.iter().rev().find_map(|line| Some(line.split_once(part)?.1));
    let (type_name, what) = match after("throwing an instance of '") {
        Some(name) => (name.trim_end_matches('\''), after("what():  ")),
        None => after("uncaught exception of type ")
            .map(|rest| rest.split_once(": ").map_or((rest, None), |(name, what)| (name, Some(what))))?,
    };
    Some(Exception { type_name: names::tidy_type(type_name), bases: Vec::new(), what: what.map(str::to_owned) })
}
