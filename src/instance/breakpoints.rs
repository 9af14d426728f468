//! Adding, deleting and listing breakpoints and watchpoints, whatever the program is doing.

use super::session::Session;
use crate::control::Traps;
use crate::inspect::HIT_LIMIT;
use crate::model::{Access, BreakpointError, BreakpointId, Compilation, Error, FrameRef, Result};
use crate::monitors::breakpoints::{Breakpoint, Spec, Trigger, Watch, fast_line_near, find_watch};

impl Session {
    pub fn breakpoint(&self, id: BreakpointId) -> Option<&Breakpoint> {
        self.breakpoints.get(id)
    }

    /// The user's breakpoints and watchpoints.
    pub fn breakpoints(&self) -> impl Iterator<Item = &Breakpoint> {
        self.breakpoints.listed()
    }

    /// Which way a breakpoint's condition, count or log runs. `None` if it has none.
    pub fn compilation(&self, breakpoint: &Breakpoint) -> Option<Compilation> {
        self.breakpoints.compilation(breakpoint)
    }

    /// A line near a slow breakpoint on which it would be fast.
    pub fn fast_line_near(&self, breakpoint: &Breakpoint) -> Option<u32> {
        fast_line_near(breakpoint, &self.current_run()?.controller.target)
    }

    /// The nearest address, at `pc` or a little before it, whose passes can be counted without a stop at each.
    pub fn countable_near(&self, pc: u64) -> Option<u64> {
        self.breakpoints.countable_near(pc, &self.current_run()?.controller.target)
    }

    /// Adds a breakpoint as it is. The program must not be running.
    pub fn add(&mut self, spec: Spec, is_listed: bool) -> Result<BreakpointId> {
        let modules = self.modules();
        let (program, breakpoints) = self.halted();
        let id = breakpoints.add(spec, is_listed, &modules, program.as_ref())?;
        self.finish_adding(id, |session| session.bind_in_detached_debug_info(id))
    }

    /// Runs `work` on a breakpoint that was just added. If that fails, it is as if it never had been.
    pub(super) fn finish_adding(
        &mut self,
        id: BreakpointId,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<BreakpointId> {
        let mut session = scopeguard::guard(self, |session| session.breakpoints.retract(id));
        work(&mut session)?;
        scopeguard::ScopeGuard::into_inner(session);
        Ok(id)
    }

    /// A breakpoint that is not bound may be meant for a library whose debug info has not been read.
    fn bind_in_detached_debug_info(&mut self, id: BreakpointId) -> Result<()> {
        let is_unbound = self.breakpoint(id).is_some_and(|own| own.sites.is_empty() && own.spec.is_by_name());
        if is_unbound && !self.has_read_detached_debug_info() {
            self.read_detached_debug_info()?;
            self.breakpoints.reinstall(id, None, &self.modules())?;
        }
        Ok(())
    }

    /// Watches what `expression` names in `frame`. With no process, it must name a global.
    pub fn watch(
        &mut self,
        expression: &str,
        frame: Option<FrameRef>,
        access: Access,
        condition: Option<String>,
    ) -> Result<BreakpointId> {
        let (watch, return_point) = match frame {
            Some(frame) => find_watch(&self.paused()?, frame, expression, access)?,
            None => {
                self.check_is_global(expression)?;
                (Watch { object: None, access, outlives_run: true }, None)
            }
        };
        if let Some(condition) = &condition {
            self.check_expression(condition, &[], None)?;
        }
        let id = self.add(Spec { condition, ..Spec::new(expression.to_owned(), Trigger::Data(watch)) }, true)?;
        self.finish_adding(id, |session| match (session.halted(), return_point) {
            ((Some(program), breakpoints), Some(at)) => breakpoints.end_at(id, at, program.target),
            _ => Ok(()),
        })
    }

    fn check_is_global(&mut self, expression: &str) -> Result<()> {
        match self.revive()?.evaluate(None, &format!("sizeof({expression})"), HIT_LIMIT) {
            Ok(_) => Ok(()),
            Err(Error::Debugger(words)) => {
                Err(BreakpointError::NotAGlobal { expression: expression.to_owned(), words }.into())
            }
            Err(other) => Err(other),
        }
    }

    pub fn delete(&mut self, ids: &[BreakpointId]) -> Result<()> {
        self.hold()?;
        for id in ids {
            self.breakpoints.delete(*id)?;
        }
        Ok(())
    }

    /// Sets the user's breakpoints aside, or brings them back. Returns how many there are.
    pub fn suspend_breakpoints(&mut self, is_suspended: bool) -> Result<usize> {
        self.hold()?;
        self.breakpoints.suspend(is_suspended)
    }

    /// Brings the breakpoints up to date with the debugger, which binds them late and obeys raw commands.
    pub fn sync_breakpoints(&mut self) -> Result<()> {
        self.hold()?;
        match self.debugger.as_ref().and_then(|debugger| debugger.run.as_ref()) {
            Some(run) => self.breakpoints.sync(&run.controller.target.traps),
            None => self.breakpoints.sync(&Traps::default()),
        }
    }

    /// Counts the place where the program stands as reached. Returns whether a breakpoint there would stop it.
    pub fn take_hit_here(&mut self) -> Result<bool> {
        let thread = self.focus().thread;
        let (Some(mut program), breakpoints) = self.halted() else { return Err(self.not_paused()) };
        breakpoints.take_hit_here(&mut program, thread)
    }
}
