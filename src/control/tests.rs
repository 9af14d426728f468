//! Run control's races, each played in the one order that shows it.

use super::controller::RunEvent;
use super::halted::Halted;
use super::monitor::{Monitor, Verdict};
use super::pauser::{Interrupt, PAUSE_LIMIT};
use super::request::Request;
use super::rig::{Rig, hit, signal, stop_in};
use crate::backend::{Event, Halt, Reason};
use crate::model::{Anomaly, Cause, Death, Ending, Error, Exit, Location, Mode, Motion, Result, SignalInfo, Stop};
use crate::patch::{Injector, code_generator};
use crate::platform::Platform;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

const STUB: u32 = 77;

/// Stops at every signal that reaches it, and at no breakpoint.
struct AnySignal;

impl Monitor for AnySignal {
    fn judge(&mut self, _program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        let Reason::Signal(name) = &halt.reason else { return Ok(Verdict::GoOn) };
        Ok(Verdict::Stop(Cause::Signal { name: name.clone(), info: None, has_handler: false }.into()))
    }
}

/// Runs a closure in the middle of a withdrawal.
struct Withdrawing<F>(F);

impl<F: FnMut(&mut Halted<'_>) -> Result<()>> Monitor for Withdrawing<F> {
    fn withdraw(&mut self, program: &mut Halted<'_>, _halts: &mut [Halt]) -> Result<Vec<Halt>> {
        (self.0)(program)?;
        Ok(Vec::new())
    }
}

fn sent_by(sender: u32) -> Option<SignalInfo> {
    Some(SignalInfo { sender, ..SignalInfo::default() })
}

fn interrupt(rig: &Rig) -> Interrupt {
    rig.controller.target.pauser().interrupt(Cause::Interrupted)
}

fn cause_in(change: Option<RunEvent>) -> Option<Cause> {
    stop_in(change).map(|stop| stop.cause)
}

fn long_after() -> Instant {
    Instant::now() + PAUSE_LIMIT * 2
}

#[test]
fn a_stop_that_nobody_wants_is_not_reported() {
    let mut rig = Rig::new(Mode::Launch);
    assert_eq!(rig.stop(&[hit(1, 1)], &mut AnySignal), None);
    assert_eq!(rig.debugger.state().resumes, [Motion::Continue]);
    assert!(rig.controller.inspect().is_none());
}

#[test]
fn a_late_remote_interrupt_is_not_reported_and_anothers_is() {
    let mut rig = Rig::new(Mode::Remote);
    rig.debugger.state().signal_info = sent_by(STUB);
    let mut first = interrupt(&rig);
    first.insist(Instant::now());
    assert_eq!(rig.debugger.state().interrupts, 2);
    assert_eq!(cause_in(rig.stop(&[signal(1, "SIGINT")], &mut AnySignal)), Some(Cause::Interrupted));

    rig.proceed(&mut AnySignal);
    assert_eq!(rig.stop(&[signal(1, "SIGINT")], &mut AnySignal), None);
    assert_eq!(rig.resumes(), 2);

    rig.debugger.state().signal_info = sent_by(STUB + 1);
    assert!(matches!(cause_in(rig.stop(&[signal(1, "SIGINT")], &mut AnySignal)), Some(Cause::Signal { .. })));
}

#[test]
fn an_attached_process_is_not_left_stopped_when_its_debugger_dies_during_a_pause() {
    let mut rig = Rig::new(Mode::Attach);
    let mut waiting = interrupt(&rig);
    rig.debugger.die();
    assert_eq!(rig.controller.poll(&mut []), Some(RunEvent::DebuggerDied(Death::Gone)));
    assert!(rig.process.state().has_sigstop);

    rig.controller.abandon(|| {});
    waiting.insist(Instant::now());
    assert!(!rig.process.state().has_sigstop);
}

#[test]
fn a_process_is_not_left_stopped_by_a_detach() {
    let mut rig = Rig::new(Mode::Attach);
    interrupt(&rig);
    rig.debugger.report(Event::Stopped(vec![hit(1, 1)]));
    assert_eq!(rig.controller.hold(&mut []), Ok(true));
    rig.controller.detach(&mut []).unwrap();
    assert!(rig.debugger.state().is_detached);
    assert!(!rig.process.state().has_sigstop);
    assert_eq!(rig.controller.poll(&mut []), None);
}

#[test]
fn an_interrupt_outwaits_a_slow_withdrawal_and_sends_no_signal_into_it() {
    let mut rig = Rig::new(Mode::Launch);
    let mut waiting = interrupt(&rig);
    let mut keeps_waiting = false;
    let mut slow = Withdrawing(|_: &mut Halted<'_>| {
        keeps_waiting = waiting.insist(long_after());
        Ok(())
    });
    assert_eq!(cause_in(rig.stop(&[signal(1, "SIGSTOP")], &mut slow)), Some(Cause::Interrupted));
    assert!(keeps_waiting);
    assert_eq!(rig.process.state().pauses, 1);
}

#[test]
fn an_interrupt_that_begins_during_a_withdrawal_is_reported_after_it() {
    let mut rig = Rig::new(Mode::Launch);
    rig.debugger.report(Event::Stopped(vec![hit(1, 1)]));
    let mut interrupted = Withdrawing(|program: &mut Halted<'_>| {
        program.target.pauser().interrupt(Cause::Interrupted);
        Ok(())
    });
    rig.controller.hold(&mut [&mut interrupted]).unwrap();
    assert_eq!(cause_in(rig.controller.poll(&mut [])), Some(Cause::Interrupted));
    assert!(!rig.process.state().has_sigstop);
}

#[test]
fn an_interrupt_gives_up_on_a_program_that_does_not_stop() {
    let rig = Rig::new(Mode::Launch);
    let mut waiting = interrupt(&rig);
    assert!(waiting.insist(Instant::now()));
    assert!(!waiting.insist(long_after()));
}

#[test]
fn an_interrupt_does_nothing_to_a_later_resume() {
    let mut rig = Rig::new(Mode::Launch);
    let mut waiting = interrupt(&rig);
    rig.stop(&[signal(1, "SIGUSR1")], &mut AnySignal).unwrap();
    rig.proceed(&mut AnySignal);

    waiting.insist(Instant::now());
    assert!(!rig.process.state().has_sigstop);
    assert_eq!(rig.stop(&[hit(1, 1)], &mut AnySignal), None);
}

#[test]
fn a_panic_while_the_program_is_held_leaves_it_running_in_truth() {
    let mut rig = Rig::new(Mode::Launch);
    rig.debugger.report(Event::Stopped(vec![hit(1, 1)]));
    let mut broken = Withdrawing(|_: &mut Halted<'_>| panic!("a bug"));
    catch_unwind(AssertUnwindSafe(|| rig.controller.hold(&mut [&mut broken]))).unwrap_err();

    assert!(rig.controller.target.surroundings.inbox.wait(PAUSE_LIMIT * 100));
    assert_eq!(rig.controller.poll(&mut []), None);
    assert_eq!(rig.resumes(), 1);
}

#[test]
fn a_panic_at_a_stop_pauses_the_program_and_ends_the_deciding() {
    let mut rig = Rig::new(Mode::Launch);
    interrupt(&rig);
    let mut broken = Withdrawing(|_: &mut Halted<'_>| panic!("a bug"));
    assert_eq!(cause_in(rig.stop(&[signal(1, "SIGSTOP")], &mut broken)), Some(Cause::Other(Anomaly::Bug)));

    rig.proceed(&mut AnySignal);
    assert!(!interrupt(&rig).insist(long_after()));
}

#[test]
fn a_failed_withdrawal_ends_the_deciding() {
    let mut rig = Rig::new(Mode::Launch);
    let mut waiting = interrupt(&rig);
    let mut failing = Withdrawing(|_: &mut Halted<'_>| Err(Error::Cancelled));
    assert_eq!(rig.stop(&[signal(1, "SIGSTOP")], &mut failing), None);
    assert!(!waiting.insist(long_after()));
}

#[test]
fn a_failed_step_of_one_thread_lets_the_others_go() {
    let mut rig = Rig::paused(Mode::Launch);
    rig.debugger.state().refuses_resumes = true;
    let step_alone = |program: &mut Halted<'_>| {
        let _alone = program.run_alone(1)?;
        let _landing = program.target.plant(Location::Address(0x2000))?;
        program.advance(1, Motion::InstructionInto)
    };
    step_alone(&mut rig.controller.halted().unwrap()).unwrap_err();
    assert_eq!(rig.debugger.state().sole_thread, None);
    assert!(rig.debugger.state().breakpoints.is_empty());
}

#[test]
fn a_failed_system_call_leaves_the_thread_as_it_was() {
    let convention = code_generator(Platform::linux_x86_64()).unwrap().system_calls();
    let mut rig = Rig::paused(Mode::Launch);
    let pc = convention.pc.name().to_owned();
    rig.debugger.state().registers.insert(pc.clone(), 0x1234);
    rig.debugger.state().refuses_resumes = true;
    {
        let mut program = rig.controller.halted().unwrap();
        let mut lent = program.lend(1, 0x2002).unwrap();
        Injector::new(&mut lent, convention, 0x2000).unwrap().call(convention.close, &[5]).unwrap_err();
    }
    let state = rig.debugger.state();
    assert_eq!(state.registers[&pc], 0x1234);
    assert!(state.registers.iter().all(|(name, value)| *name == pc || *value == 0));
    assert_eq!(state.sole_thread, None);
    assert!(state.breakpoints.is_empty());
}

#[test]
fn a_stop_of_a_process_that_is_dying_is_its_exit() {
    let mut rig = Rig::new(Mode::Launch);
    rig.stop(&[signal(2, "SIGSEGV")], &mut AnySignal).unwrap();
    rig.proceed(&mut AnySignal);

    // GDB has kept the other thread's fault, and reports it after the first has ended the process.
    let killed = Exit::Signal("SIGSEGV".into());
    rig.process.state().exit = Some(killed.clone());
    assert_eq!(rig.stop(&[signal(1, "SIGSEGV")], &mut AnySignal), Some(RunEvent::Exited(killed)));
    assert!(rig.debugger.state().has_discarded);
}

#[test]
fn an_exit_that_the_debugger_cannot_explain_is_the_crash_that_was_resumed_into() {
    let mut rig = Rig::new(Mode::Launch);
    rig.stop(&[signal(1, "SIGBUS")], &mut AnySignal).unwrap();
    rig.debugger.state().after_resume.push_back(Event::Exited(Exit::Other(Ending::Killed)));
    rig.proceed(&mut AnySignal);
    assert_eq!(rig.controller.poll(&mut []), Some(RunEvent::Exited(Exit::Signal("SIGBUS".into()))));
}

#[test]
fn a_refused_resume_leaves_the_program_paused() {
    let mut rig = Rig::paused(Mode::Launch);
    rig.debugger.state().refuses_resumes = true;
    rig.controller.resume(&Request::proceed(), &mut []).unwrap_err();
    assert!(rig.controller.inspect().is_some());
    interrupt(&rig);
    assert_eq!(rig.process.state().pauses, 0);
}

#[test]
fn a_step_is_taken_up_again_after_a_stop_that_is_not_reported() {
    let mut rig = Rig::paused(Mode::Launch);
    rig.controller.resume(&Request { motion: Motion::Over, count: 2, ..Request::proceed() }, &mut []).unwrap();
    assert_eq!(rig.stop(&[hit(1, 1)], &mut AnySignal), None);

    let done = Halt { thread: 1, pc: 0x1000, reason: Reason::Done { returned: None } };
    rig.debugger.state().line = 2;
    assert_eq!(rig.stop(std::slice::from_ref(&done), &mut AnySignal), None);
    assert_eq!(stop_in(rig.stop(&[done], &mut AnySignal)), Some(Stop { thread: 1, cause: Cause::Step }));
    assert_eq!(rig.debugger.state().resumes, [Motion::Over; 3]);
}

#[test]
fn what_is_known_at_a_stop_ends_with_it() {
    let mut rig = Rig::paused(Mode::Launch);
    let line = |rig: &Rig| rig.controller.inspect().unwrap().frame(rig.controller.focus()).unwrap().place.unwrap().line;
    rig.debugger.state().line = 5;
    rig.proceed(&mut AnySignal);
    rig.stop(&[signal(1, "SIGUSR1")], &mut AnySignal).unwrap();
    rig.debugger.state().line = 6;
    assert_eq!(line(&rig), 5);
    rig.proceed(&mut AnySignal);
    rig.stop(&[signal(1, "SIGUSR1")], &mut AnySignal).unwrap();
    assert_eq!(line(&rig), 6);
}
