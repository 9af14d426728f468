//! On Windows, GDB finds no caller where a call has led to no code, or into a function that probes a large frame. The
//! return address is at the top of the stack then, so GDB is shown that place for as long as it is asked about callers.

use crate::backend::Debuggee;
use crate::model::{Frame, FrameRef, Result, ThreadId};
use crate::platform::{Platform, System};
use crate::snapshot::Snapshot;
use crate::values::Reader;

/// The registers that MinGW's probe has pushed.
const PUSHED_BY_PROBE: i64 = 2;

#[derive(Clone, Copy)]
pub struct LostCaller {
    thread: ThreadId,
    platform: Platform,
    /// Each a pc and a stack pointer.
    real: [u64; 2],
    shown: [u64; 2],
}

impl LostCaller {
    /// `frames` are the thread's innermost, as the debugger has them.
    pub fn find(snapshot: &dyn Snapshot, thread: ThreadId, frames: &[Frame]) -> Option<Self> {
        let (platform, modules) = (snapshot.platform(), snapshot.modules());
        let has_caller = frames.get(1).is_some_and(|caller| modules.at(caller.pc).is_some());
        if platform.system() != Some(System::Windows) || snapshot.local_pid().is_none() || has_caller {
            return None;
        }
        let top = frames.first()?;
        let pushed = match modules.at(top.pc) {
            None => 0,
            Some(_) if top.name().ends_with("chkstk_ms") => PUSHED_BY_PROBE,
            Some(_) => return None,
        };
        let (reader, sp) = (Reader::new(snapshot), snapshot.register(FrameRef::top(thread), platform.sp())?);
        let returns_to = reader.word_at(sp, pushed).ok()?;
        let caller = modules.at(returns_to)?;
        let is_code = !caller.scopes_at(returns_to).is_empty() || caller.symbol_at(returns_to)?.is_function;
        is_code.then_some(Self {
            thread,
            platform,
            real: [top.pc, sp],
            shown: [returns_to, reader.words_from(sp, pushed + 1)],
        })
    }

    /// During `ask`, the caller is frame 0.
    pub fn on_top<T>(self, debugger: &dyn Debuggee, ask: impl FnOnce() -> Result<T>) -> Result<T> {
        let set = |[pc, sp]: [u64; 2]| {
            debugger.set_registers(self.thread, &[(self.platform.pc().name(), pc), (self.platform.sp().name(), sp)])
        };
        let answer = set(self.shown).and_then(|()| ask());
        set(self.real).and(answer)
    }

    /// From frame `start` on, which is not the innermost.
    pub fn frames(self, debugger: &dyn Debuggee, start: usize, count: usize) -> Result<Vec<Frame>> {
        let mut frames = self.on_top(debugger, || debugger.frames(self.thread, start - 1, count))?;
        for frame in &mut frames {
            frame.index += 1;
            // That would be the line after the call.
            frame.place.take_if(|_| frame.index == 1);
        }
        Ok(frames)
    }
}
