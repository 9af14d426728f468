//! The inspector, on stacks that are made up here.

use super::inspector::{Inspector, SourceFinder};
use super::objects::MemoryObject;
use crate::model::{Death, Error, Frame, FrameRef, InspectionError, Place, Result, Shown, Variable};
use crate::platform::Platform;
use crate::platform::Register;
use crate::snapshot::{Debugger, DebuggerValue, FilledSnapshot};
use crate::symbols::Type;
use crate::symbols::source::Sources;
use crate::values::Limits;
use std::time::Duration;

const STACK: u64 = 0x7000;
const FRAME_BYTES: u64 = 0x100;

fn at(index: usize) -> FrameRef {
    FrameRef { thread: 1, index }
}

fn frame(function: &str, file: Option<&str>) -> Frame {
    let place = file.map(|file| Place { file: file.into(), line: 7 });
    Frame { pc: 0x1000, function: Some(function.into()), place, ..Frame::default() }
}

/// A thread that has aborted inside the standard library.
fn aborted() -> FilledSnapshot {
    let mut snapshot = FilledSnapshot::new(Platform::linux_x86_64());
    let frames = vec![
        frame("abort", None),
        frame("std::vector<int>::at(unsigned long)", Some("/usr/include/c++/12/bits/stl_vector.h")),
        frame("lookup(int)", Some("/no/such/build/../table.cpp")),
        frame("main", Some("/no/such/main.cpp")),
        frame("__libc_start_main", None),
    ];
    for index in 0..frames.len() {
        snapshot.set_register(at(index), snapshot.platform.sp(), STACK + index as u64 * FRAME_BYTES);
    }
    snapshot.add_thread(1, 100, frames);
    snapshot
}

fn inspect(snapshot: &FilledSnapshot, check: impl FnOnce(Inspector<'_>)) {
    check(Inspector::new(snapshot, SourceFinder::new(&Sources::default())));
}

#[test]
fn frames_end_at_main_and_know_whose_they_are() {
    inspect(&aborted(), |inspector| {
        let frames = inspector.frames(1, 0, 10).unwrap();
        assert_eq!(frames.iter().map(|frame| frame.is_user).collect::<Vec<_>>(), [false, false, true, true]);
        assert_eq!(frames[2].name(), "lookup");
        assert_eq!(frames[2].place, Some(Place { file: "/no/such/table.cpp".into(), line: 7 }));
        assert_eq!(inspector.user_frame(1), Some(at(2)));
        assert_eq!(inspector.frame(at(9)), Err(InspectionError::NoFrame { thread: 1, index: 9 }.into()));
    });
}

#[test]
fn a_stack_address_leads_to_the_caller_of_its_frame() {
    inspect(&aborted(), |inspector| {
        let red_zone = inspector.platform().red_zone();
        assert_eq!(inspector.caller_of_holder(1, STACK + 2 * FRAME_BYTES + 1), Some(at(3)));
        assert_eq!(inspector.caller_of_holder(1, STACK - red_zone), Some(at(1)));
        assert_eq!(inspector.caller_of_holder(1, STACK - red_zone - 1), None);
        assert_eq!(inspector.frame_above(1, STACK + 10 * FRAME_BYTES), None);
    });
}

#[test]
fn results_and_objects_are_found_through_the_platform() {
    let mut snapshot = aborted();
    snapshot.set_register(at(0), Register::named("rax"), 42);
    snapshot.set_register(at(0), Register::named("xmm0"), 1.5f64.to_bits());
    snapshot.write(STACK, &(-2i32).to_le_bytes());
    inspect(&snapshot, |inspector| {
        assert_eq!(inspector.returned_value(at(0), &Type::int(4, true)).unwrap(), "42");
        assert_eq!(inspector.returned_value(at(0), &Type::float(crate::platform::FloatFormat::Double)).unwrap(), "1.5");
        assert_eq!(inspector.read_object(&MemoryObject { address: STACK, size: 4, ty: None }).1, "-2");
    });
}

/// Knows `answer`, and dies of anything else.
struct FragileDebugger;

impl Debugger for FragileDebugger {
    fn evaluate(&self, frame: FrameRef, expression: &str, limit: Duration) -> Result<DebuggerValue> {
        self.evaluate_passive(frame, expression, limit)
    }

    fn evaluate_passive(&self, _frame: FrameRef, expression: &str, _limit: Duration) -> Result<DebuggerValue> {
        if expression != "answer" {
            return Err(Error::Died(Death::Gone));
        }
        Ok(DebuggerValue { text: "42".into(), ..DebuggerValue::default() })
    }

    fn variables(&self, _frame: FrameRef) -> Result<Vec<Variable>> {
        Err(Error::Died(Death::Gone))
    }

    fn format(&self, _ty: &Type, _address: u64) -> Option<String> {
        None
    }

    fn write_memory(&self, _address: u64, _bytes: &[u8]) -> Result<()> {
        Err(Error::Died(Death::Gone))
    }
}

#[test]
fn without_debug_info_the_debugger_answers_and_its_death_is_passed_on() {
    let snapshot = FilledSnapshot { debugger: Some(Box::new(FragileDebugger)), ..aborted() };
    inspect(&snapshot, |inspector| {
        let cells = inspector.cells(at(0), &["answer".into(), "other".into(), "1 +".into()]);
        assert_eq!(cells[0], Ok(Shown::leaf("42")));
        assert_eq!(cells[1], Err(Error::Died(Death::Gone)));
        assert_eq!(cells[2], Err(InspectionError::Incomplete { expression: "1 +".into() }.into()));
        assert_eq!(inspector.variables(at(0), Limits::within(80, 1)), Err(Error::Died(Death::Gone)));
    });
}
