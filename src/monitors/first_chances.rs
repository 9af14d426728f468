//! Windows tells a debugger of a fault before the program's own handlers, and again if none of them takes it. LLDB
//! waits for the second time. GDB stops for both, and does not say which it is.

use crate::backend::{Halt, Reason};
use crate::control::{Halted, Monitor, Trap};
use crate::inspect::{Inspector, SEARCH_DEPTH};
use crate::model::{Frame, Location, Note, Result, SignalInfo, ThreadId};

/// A handler that takes a fault goes on through one of these.
const WAYS_ON: [&str; 4] = ["RtlUnwindEx", "RtlRestoreContext", "NtContinue", "RtlExitUserProcess"];

#[derive(Default)]
pub struct FirstChances {
    /// The signal that each thread is offering to its handlers.
    passed: Vec<(ThreadId, String)>,
    traps: Vec<Trap>,
}

/// Whether the frame has a `__try`. The handlers of C++ let faults by.
fn has_handler(inspector: &Inspector<'_>, frame: &Frame) -> bool {
    let handler = || inspector.modules().at(frame.pc)?.exception_handler(frame.pc);
    let name = handler().and_then(|address| inspector.modules().describe(address)).unwrap_or_default();
    name.contains("C_specific_handler") || name.contains("HandlerCheck_SEH") || frame.name().contains("IsBad")
}

fn may_be_handled(inspector: &Inspector<'_>, thread: ThreadId) -> bool {
    let frames = inspector.frames(thread, 0, SEARCH_DEPTH).unwrap_or_default();
    // Windows cannot search a stack that is smashed, and would end the program without telling us again.
    if frames.iter().any(|frame| frame.name().ends_with("chk_fail")) {
        return false;
    }
    if inspector.modules().own().any(|(_, image)| image.imports("AddVectoredExceptionHandler")) {
        return true;
    }
    // The start-up code has a handler too, which only ends the program.
    let own = frames.iter().rposition(|frame| frame.is_user).map_or(0, |outermost| outermost + 1);
    frames[..own].iter().any(|frame| has_handler(inspector, frame))
}

impl Monitor for FirstChances {
    fn on_halt(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<()> {
        for halt in halts {
            let earlier = self.passed.iter().position(|(passed, _)| *passed == halt.thread);
            if self.traps.iter().any(|trap| trap.is_hit(halt)) {
                if let Some(earlier) = earlier {
                    program.target.bulletin().passed_signal(&self.passed.remove(earlier).1);
                }
                continue;
            }
            if matches!(halt.reason, Reason::Hit(_)) && halt.thread != 1 {
                program.target.bulletin().note_once(Note::ThreadsMayMissHits);
            }
            let Reason::Signal(name) = halt.reason.clone() else { continue };
            if let Some(earlier) = earlier {
                self.passed.remove(earlier);
                continue;
            }
            if !matches!(name.as_str(), "SIGSEGV" | "SIGFPE" | "SIGILL") {
                continue;
            }
            // With no stack left, there may be no second time.
            let info = program.target.debugger().signal_info(halt.thread);
            let is_overflow = info.is_some_and(|info| info.code == SignalInfo::STACK_OVERFLOW);
            if !is_overflow && may_be_handled(&program.inspect(), halt.thread) {
                self.passed.push((halt.thread, name));
                halt.reason = Reason::Incidental;
            }
        }
        if self.passed.is_empty() {
            self.traps.clear();
        } else if self.traps.is_empty() {
            for name in WAYS_ON {
                self.traps.push(program.target.plant(Location::function(name))?);
            }
        }
        Ok(())
    }
}
