//! The user's breakpoints under run control, on the fake debugger.

use super::monitor::BreakpointMonitor;
use super::spec::Spec;
use crate::control::rig::{Rig, hit, stop_in};
use crate::model::{Cause, Location, Mode, Stop};
use crate::symbols::Modules;

fn running_with(specs: Vec<Spec>) -> (Rig, BreakpointMonitor) {
    let rig = Rig::new(Mode::Launch);
    let mut breakpoints = BreakpointMonitor::default();
    breakpoints.move_to(Some(rig.debugger.clone()));
    for spec in specs {
        breakpoints.add(spec, true, &Modules::default(), None).unwrap();
    }
    (rig, breakpoints)
}

fn at(function: &str) -> Spec {
    Spec::typed(function).unwrap()
}

#[test]
fn hits_of_one_moment_are_reported_in_turn_without_a_resume() {
    let (mut rig, mut breakpoints) = running_with(vec![at("f"), Spec { temporary: true, ..at("g") }]);
    rig.stop(&[hit(1, 1), hit(2, 2)], &mut breakpoints).unwrap();
    let second = Stop { thread: 2, cause: Cause::Breakpoint { id: 2, hits: 1 } };
    assert_eq!(stop_in(rig.proceed(&mut breakpoints)), Some(second));
    assert_eq!(rig.resumes(), 0);
}

#[test]
fn a_deleted_breakpoint_does_not_stop_for_a_hit_that_was_waiting_its_turn() {
    let (mut rig, mut breakpoints) = running_with(vec![at("f"), at("g")]);
    rig.stop(&[hit(1, 1), hit(2, 1), hit(3, 2), hit(4, 1)], &mut breakpoints).unwrap();
    breakpoints.delete(1).unwrap();
    assert_eq!(stop_in(rig.proceed(&mut breakpoints)).unwrap().thread, 3);
    assert_eq!(rig.proceed(&mut breakpoints), None);
    assert_eq!(rig.resumes(), 1);
}

#[test]
fn nor_does_one_that_a_raw_command_has_disabled() {
    let (mut rig, mut breakpoints) = running_with(vec![at("f")]);
    rig.stop(&[hit(1, 1), hit(2, 1)], &mut breakpoints).unwrap();
    for native in rig.debugger.state().breakpoints.values_mut() {
        native.enabled = false;
    }
    breakpoints.sync(&rig.controller.target.traps).unwrap();
    assert_eq!(rig.proceed(&mut breakpoints), None);
}

#[test]
fn ignored_hits_are_counted_and_not_reported() {
    let (mut rig, mut breakpoints) = running_with(vec![Spec { ignore_count: 1, ..at("f") }]);
    assert_eq!(rig.stop(&[hit(1, 1)], &mut breakpoints), None);
    let stop = stop_in(rig.stop(&[hit(1, 1)], &mut breakpoints)).unwrap();
    assert_eq!(stop.cause, Cause::Breakpoint { id: 1, hits: 2 });
}

#[test]
fn a_trap_is_not_taken_for_a_breakpoint_of_the_users() {
    let (mut rig, mut breakpoints) = running_with(Vec::new());
    let trap = rig.controller.target.plant(Location::function("main")).unwrap();
    breakpoints.sync(&rig.controller.target.traps).unwrap();
    assert_eq!(breakpoints.listed().count(), 0);

    rig.debugger.state().breakpoints.clear();
    breakpoints.sync(&rig.controller.target.traps).unwrap();
    assert!(!trap.is_planted());
}
