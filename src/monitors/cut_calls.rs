//! Says which system calls a stop has ended early, where they cannot be made again.
//!
//! On AArch64 a call's result takes the place of its first argument, which the kernel shows to nobody after that.

use super::restarts::wanted_bytes;
use super::transfer::{EINTR, has_handled_signal};
use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target};
use crate::model::{FrameRef, Note, Result, ThreadId};
use crate::os;
use crate::platform::{Fragility, Processor};

#[derive(Default)]
pub struct CutCalls {
    /// Since the program last ran.
    judged: Vec<ThreadId>,
}

impl CutCalls {
    fn find(&mut self, program: &Halted<'_>, halts: &[Halt]) -> Result<()> {
        let inspector = program.inspect();
        let calls = inspector.platform().processor().and_then(Processor::rewound_calls);
        let (Some(pid), Some(calls)) = (inspector.snapshot().local_pid(), calls) else { return Ok(()) };
        let length = calls.instruction.len();
        let mut returning = os::stopped_threads(pid);
        returning.retain(|(_, pc)| inspector.read(pc.wrapping_sub(length as u64), length) == calls.instruction);
        if returning.is_empty() {
            return Ok(());
        }
        for thread in inspector.threads()? {
            let is_returning = returning.iter().any(|(os_id, _)| thread.os_id == Some(*os_id));
            if !is_returning || self.judged.contains(&thread.id) {
                continue;
            }
            self.judged.push(thread.id);
            let Some(call) = calls.call(&|register| inspector.register(FrameRef::top(thread.id), register)) else {
                continue;
            };
            let Some(fragility) = Fragility::of(&call, inspector.platform()) else { continue };
            if has_handled_signal(program.target, halts, thread.id) {
                continue;
            }
            let result = call.args[0];
            if result as i64 == EINTR {
                program.target.bulletin().note(Note::CallInterrupted(thread.id));
            } else if wanted_bytes(&inspector, &call, fragility).is_some_and(|all| (1..all).contains(&result)) {
                program.target.bulletin().note(Note::CallCutShort { thread: thread.id, done: result });
            }
        }
        Ok(())
    }
}

impl Monitor for CutCalls {
    fn prepare(&mut self, _target: &mut Target) -> Result<()> {
        self.judged.clear();
        Ok(())
    }

    fn withdraw(&mut self, program: &mut Halted<'_>, halts: &mut [Halt]) -> Result<Vec<Halt>> {
        self.find(program, halts)?;
        Ok(Vec::new())
    }

    fn on_pause(&mut self, program: &mut Halted<'_>) -> Result<()> {
        self.find(program, &[])
    }
}
