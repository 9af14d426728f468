//! Whole verdicts on made-up programs: from a snapshot, through `investigate`, to their words.

use super::findings;
use super::places::Places;
use super::text::Text;
use crate::inspect::{Inspector, SourceFinder};
use crate::investigate::abort::{self, AbortFacts};
use crate::investigate::{Finding, FindingKind, crash, hang};
use crate::model::{Frame, FrameRef, Pid, Place, SignalInfo, Syscall};
use crate::os::ThreadActivity;
use crate::platform::Platform;
use crate::platform::x86::samples;
use crate::snapshot::FilledSnapshot;
use crate::symbols::source::Sources;

const PC: u64 = 0x40_1000;
const SP: u64 = 0x7fff_0000;
const HEAP: u64 = 0x5000_0000;
const TOP: FrameRef = FrameRef { thread: 1, index: 0 };
// Values of `si_code`.
const UNMAPPED: i32 = 1;
const GENERAL_PROTECTION: i32 = 0x80;

fn library_frame(function: &str) -> Frame {
    Frame { pc: 0x7f00_0000, function: Some(function.into()), ..Frame::default() }
}

fn user_frame(function: &str, line: u32, pc: u64) -> Frame {
    Frame { pc, place: Some(Place { file: "/made-up/app.cpp".into(), line }), ..library_frame(function) }
}

fn empty() -> FilledSnapshot {
    FilledSnapshot::new(Platform::linux_x86_64())
}

/// One thread, which is about to run `code` on `operand`.
fn at_instruction(code: &[u8], operand: u64) -> FilledSnapshot {
    let mut snapshot = empty();
    snapshot.add_thread(1, 100, vec![user_frame("main", 3, PC)]);
    snapshot.write(PC, code);
    snapshot.set_register(TOP, samples::OPERAND, operand);
    snapshot.set_register(TOP, snapshot.platform.sp(), SP);
    snapshot
}

fn inspect<T>(snapshot: &FilledSnapshot, look: impl FnOnce(&Inspector<'_>) -> T) -> T {
    look(&Inspector::new(snapshot, SourceFinder::new(&Sources::default())))
}

fn fault(snapshot: &FilledSnapshot, signal: &str, code: i32, address: u64) -> Finding {
    let info = SignalInfo { code, address, ..SignalInfo::default() };
    inspect(snapshot, |inspector| crash::explain(inspector, 1, signal, Some(info)))
}

fn deadlock(snapshot: &FilledSnapshot) -> Option<Finding> {
    inspect(snapshot, |inspector| Some(hang::deadlock(inspector)?.finding))
}

fn words(finding: &Finding) -> Vec<String> {
    let mut text = Text::default();
    text.line(finding.problem.to_string());
    findings::details(&mut text, &mut Places::default(), finding);
    text.lines().iter().map(|line| line.text.clone()).collect()
}

#[test]
fn a_member_of_a_null_pointer() {
    let finding = fault(&at_instruction(samples::LOAD_AT_OFFSET_4, 0), "SIGSEGV", UNMAPPED, 4);
    assert_eq!(finding.kind(), FindingKind::NullPointer);
    assert_eq!(words(&finding), ["crashed: SIGSEGV reading 0x4 (null pointer + 4)"]);
}

#[test]
fn an_unknown_processor_gives_no_direction() {
    let mut snapshot = at_instruction(samples::STORE, 0);
    snapshot.platform = Platform::default();
    assert_eq!(words(&fault(&snapshot, "SIGSEGV", UNMAPPED, 0)), ["crashed: SIGSEGV accessing 0x0 (null pointer)"]);
}

#[test]
fn a_write_through_a_pointer_that_text_overwrote() {
    let snapshot = at_instruction(samples::STORE, u64::from_le_bytes(*b"too long"));
    assert_eq!(
        words(&fault(&snapshot, "SIGSEGV", GENERAL_PROTECTION, 0)),
        [
            "crashed: SIGSEGV writing 0x676e6f6c206f6f74 (not an address; as text it is \"too long\")",
            "likely: text was written over a pointer; in a launched program, debug_value_history finds the write",
        ]
    );
}

#[test]
fn a_protection_fault_at_a_good_address_is_a_jump_or_an_alignment() {
    let mut snapshot = at_instruction(samples::RETURN, 0);
    snapshot.write(SP, b"AAAAAAAA");
    assert_eq!(
        words(&fault(&snapshot, "SIGSEGV", GENERAL_PROTECTION, 0)),
        [
            "crashed: SIGSEGV returning to 0x4141414141414141 (not an address)",
            "likely: a buffer overflow in this function overwrote its return address",
        ]
    );
    assert_eq!(
        words(&fault(&at_instruction(samples::LOAD_VECTOR, HEAP + 4), "SIGSEGV", GENERAL_PROTECTION, 0)),
        ["crashed: SIGSEGV accessing 0x50000004 (not aligned to 16 bytes)"]
    );
}

#[test]
fn a_division_by_zero_is_told_from_an_overflow() {
    const BY_ZERO: [&str; 1] = ["crashed: SIGFPE (integer division by zero)"];
    const OVERFLOW: [&str; 1] = ["crashed: SIGFPE (the quotient overflows, as in INT_MIN / -1)"];
    let verdict = |snapshot: &FilledSnapshot| words(&fault(snapshot, "SIGFPE", 1, PC));
    // Only as much of the register counts as the instruction reads.
    assert_eq!(verdict(&at_instruction(samples::DIVIDE_INT, 1 << 32)), BY_ZERO);
    assert_eq!(verdict(&at_instruction(samples::DIVIDE_INT, u64::MAX)), OVERFLOW);

    let mut snapshot = at_instruction(samples::DIVIDE_BY_POINTED_INT, HEAP);
    assert_eq!(verdict(&snapshot), ["crashed: SIGFPE (arithmetic fault)"]);
    snapshot.write(HEAP, &0i32.to_le_bytes());
    assert_eq!(verdict(&snapshot), BY_ZERO);
    snapshot.write(HEAP, &(-1i32).to_le_bytes());
    assert_eq!(verdict(&snapshot), OVERFLOW);
}

#[test]
fn a_recursion_is_followed_beyond_the_unwound_frames() {
    const FRAME_BYTES: u64 = 48;
    let mut snapshot = empty();
    let word = snapshot.platform.word_size();
    let mut frames = vec![user_frame("is_even", 1, PC)];
    for _ in 0..2500 {
        frames.extend([user_frame("is_odd", 7, PC + 0x140), user_frame("is_even", 3, PC + 0x40)]);
    }
    for (index, frame) in frames.iter().enumerate() {
        let sp = SP + index as u64 * FRAME_BYTES;
        snapshot.set_register(FrameRef { thread: 1, index }, snapshot.platform.sp(), sp);
        snapshot.write_words(sp - word, &[frame.pc]);
    }
    snapshot.add_thread(1, 100, frames);
    snapshot.write(PC, samples::PUSH);
    assert_eq!(
        words(&fault(&snapshot, "SIGSEGV", UNMAPPED, SP - word)),
        [
            format!("crashed: SIGSEGV writing {:#x} (stack overflow)", SP - word).as_str(),
            "  is_even -> is_odd -> is_even repeats, about 5001 frames deep",
        ]
    );
}

/// Adds a thread that sleeps in `callee`, on the mutex at `address`, which `owner` holds.
fn add_waiter(snapshot: &mut FilledSnapshot, os_id: Pid, callee: &str, address: u64, owner: Pid) {
    const CONTENDED: u32 = 2;
    const FUTEX_WAIT_PRIVATE: u64 = 0x80;
    let layout = snapshot.platform.processor().unwrap().lock_layout();
    snapshot.write(address, &CONTENDED.to_le_bytes());
    snapshot.write(address + layout.owner_offset, &owner.to_le_bytes());
    snapshot.write(address + layout.users_offset, &1u32.to_le_bytes());
    let id = snapshot.threads.len() as u32 + 1;
    snapshot.add_thread(id, os_id, vec![library_frame(callee), user_frame("transfer", 10 + id, PC)]);
    let syscall = Syscall { number: samples::FUTEX, args: [address, FUTEX_WAIT_PRIVATE, CONTENDED.into(), 0, 0, 0] };
    snapshot.activity.push(ThreadActivity { os_id, syscall: Some(syscall) });
}

#[test]
fn a_cycle_of_locks() {
    let mut snapshot = empty();
    add_waiter(&mut snapshot, 100, "pthread_mutex_lock", HEAP, 101);
    add_waiter(&mut snapshot, 101, "pthread_mutex_lock", HEAP + 0x100, 100);
    // This one waits behind the cycle, and is no part of it.
    add_waiter(&mut snapshot, 102, "pthread_mutex_lock", HEAP, 101);
    let finding = deadlock(&snapshot).unwrap();
    assert_eq!(
        words(&finding),
        [
            "deadlock: 2 threads can never go on",
            "  thread 1 waits for the mutex at 0x50000000, held by thread 2, in transfer at /made-up/app.cpp:11",
            "  thread 2 waits for the mutex at 0x50000100, held by thread 1, in transfer at app.cpp:12",
        ]
    );
    assert_eq!(findings::lead_in(&finding.seen[0]), "thread 1 waits for the mutex at 0x50000000, held by thread 2, in");
}

#[test]
fn a_futex_that_only_looks_like_a_mutex_is_no_deadlock() {
    let mut snapshot = empty();
    add_waiter(&mut snapshot, 100, "sem_wait", HEAP, 100);
    assert_eq!(deadlock(&snapshot), None);
}

#[test]
fn an_exception_that_reached_a_noexcept_function() {
    let mut snapshot = empty();
    let frames = vec![library_frame("abort"), library_frame("__cxa_call_terminate"), user_frame("load", 9, PC)];
    snapshot.add_thread(1, 100, frames);
    let facts = AbortFacts {
        stderr: vec![
            "terminate called after throwing an instance of 'std::runtime_error'".into(),
            "  what():  bad header".into(),
        ],
        last_throw: Some(user_frame("parse", 4, PC)),
        ..AbortFacts::default()
    };
    assert_eq!(
        words(&inspect(&snapshot, |inspector| abort::explain(inspector, 1, &facts))),
        [
            "aborted: uncaught std::runtime_error: \"bad header\"",
            "  it reached a noexcept function or a destructor",
            "  the stack is unwound; this thread's last throw was in parse at /made-up/app.cpp:4",
        ]
    );
}
