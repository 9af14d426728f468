//! A step over a line of a coroutine. That may suspend, and go on much later or in another thread, so the program runs
//! freely until the same coroutine comes to another line. One that finishes hands the step to the one that awaits it.

use super::halted::Halted;
use super::traps::Trap;
use crate::backend::Halt;
use crate::model::{FrameRef, Location, Note, Result, ThreadId};

const MAX_LINE_TRAPS: usize = 1000;

pub struct CoroutineStep {
    /// Of its frame.
    address: u64,
    traps: Vec<(Trap, StepLandmark)>,
}

#[derive(Clone, Copy, PartialEq)]
enum StepLandmark {
    Line,
    /// The promise's `final_suspend`.
    End,
    Destruction,
}

#[derive(Clone, Copy)]
pub enum Arrival {
    NotYet,
    AtLine(ThreadId),
    /// The thread is in a call from the coroutine, which has no line left and no awaiter.
    Finished(ThreadId),
    /// The thread is at the start of its destruction.
    Destroyed(ThreadId),
}

impl CoroutineStep {
    /// `None` if the frame is no coroutine's, or is optimised, so that its lines cannot tell which one runs them.
    pub fn plan(program: &mut Halted<'_>, at: FrameRef, line: u32) -> Result<Option<Self>> {
        match program.inspect().coroutine_of(at) {
            Some(address) => Self::toward(program, address, line),
            None => Ok(None),
        }
    }

    fn toward(program: &mut Halted<'_>, address: u64, line: u32) -> Result<Option<Self>> {
        let Some(landmarks) = Self::landmarks(program, address, line) else { return Ok(None) };
        let mut traps = Vec::new();
        for (pc, landmark) in landmarks {
            traps.push((program.target.plant(Location::Address(pc))?, landmark));
        }
        Ok(Some(Self { address, traps }))
    }

    fn landmarks(program: &Halted<'_>, address: u64, line: u32) -> Option<Vec<(u64, StepLandmark)>> {
        let inspector = program.inspect();
        let coroutine = inspector.reader().coroutine_at(address)?;
        let resume = coroutine.resume?;
        let module = inspector.modules().at(resume)?;
        let body = inspector.modules().function_at(resume).filter(|body| !body.is_optimised())?;
        let destruction = module.loaded(inspector.modules().function_at(coroutine.destroy)?.after_prologue()?);
        let mut landmarks = vec![(destruction, StepLandmark::Destruction)];
        for (_, end) in module.calls_named(&body, "::final_suspend") {
            landmarks.push((end, StepLandmark::End));
        }
        if landmarks.len() == 1 {
            return None;
        }
        for function in [body].into_iter().chain(module.ramp_of(resume)) {
            let others = module.coroutine_lines(&function)?.into_iter().filter(|(_, own)| *own != line);
            landmarks.extend(others.map(|(code, _)| (code.start, StepLandmark::Line)));
        }
        (landmarks.len() <= MAX_LINE_TRAPS).then_some(landmarks)
    }

    pub fn advance(&mut self, program: &mut Halted<'_>, halts: &[Halt]) -> Result<Arrival> {
        for halt in halts {
            let Some(&(_, landmark)) = self.traps.iter().find(|(trap, _)| trap.is_hit(halt)) else { continue };
            let inspector = program.inspect();
            let top = FrameRef::top(halt.thread);
            let coroutine = match landmark {
                StepLandmark::Line | StepLandmark::Destruction => inspector.coroutine_of(top),
                StepLandmark::End => inspector.coroutine_of(FrameRef { index: 1, ..top }),
            };
            if coroutine != Some(self.address) {
                continue;
            }
            return match landmark {
                StepLandmark::Line => Ok(Arrival::AtLine(halt.thread)),
                StepLandmark::End => self.hand_over(program, halt.thread),
                StepLandmark::Destruction => {
                    program.target.bulletin().note(Note::SteppedCoroutineDestroyed);
                    Ok(Arrival::Destroyed(halt.thread))
                }
            };
        }
        Ok(Arrival::NotYet)
    }

    fn hand_over(&mut self, program: &mut Halted<'_>, thread: ThreadId) -> Result<Arrival> {
        let inspector = program.inspect();
        let reader = inspector.reader();
        let Some(finished) = reader.coroutine_at(self.address) else { return Ok(Arrival::Finished(thread)) };
        let awaiter = reader
            .awaiter_of(&finished)
            .and_then(|awaiter| Some((awaiter.address, reader.suspension_of(&awaiter)?.line)));
        drop(reader);
        program.target.bulletin().note(Note::SteppedCoroutineFinished(finished.name()));
        self.traps.clear();
        if let Some((address, line)) = awaiter
            && let Some(step) = Self::toward(program, address, line)?
        {
            *self = step;
            return Ok(Arrival::NotYet);
        }
        Ok(Arrival::Finished(thread))
    }
}
