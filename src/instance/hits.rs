//! What a breakpoint hit means: a stop to report, or something to record before going on.

use super::Session;
use super::breakpoints::{Action, Role, Spec, Target, Trace};
use crate::backend::{Halt, Motion, Reason};
use crate::model::*;

/// Each costs a few milliseconds, so a program that throws routinely is left alone after this many.
const MAX_NOTED_THROWS: u64 = 100;

impl Session {
    /// The cause to report, if the hit of `id` is one.
    pub(super) fn on_hit(&mut self, id: BreakpointId, halt: &Halt) -> Result<Option<Cause>> {
        if self.breakpoint(id).is_some_and(|breakpoint| breakpoint.role == Role::User && breakpoint.is_watchpoint()) {
            self.end_stale_watches()?;
        }
        let Some(role) = self.breakpoint(id).map(|breakpoint| breakpoint.role) else { return Ok(None) };
        let top = FrameRef::top(halt.thread);
        Ok(match role {
            Role::User | Role::Borrowed => return self.on_user_hit(id, halt),
            Role::Main { is_sanitized } => return self.on_main(id, top, is_sanitized),
            Role::Until => Some(Cause::Reached),
            Role::Sanitizer => Some(Cause::Sanitizer),
            Role::LeakCheck => self.release_for_leak_check().map(|()| None)?,
            Role::Throws => self.note_throw(id, top).map(|()| None)?,
            Role::ProbeTrap(owner) => self.disarm(owner).map(|()| None)?,
            Role::Unpatch => self.disarm_all().map(|()| None)?,
            Role::LibraryChange => self.replant_in_libraries().map(|()| None)?,
            Role::Waypoint | Role::Landing => None,
            Role::ScopeEnd { watch, thread, sp } => {
                if thread == halt.thread && self.inspect().sp(top) >= Some(sp) {
                    self.end_watch(watch, "function", "returned")?;
                }
                None
            }
        })
    }

    /// Counts the place where the program stands as reached. Returns whether a breakpoint there would stop it.
    pub fn take_hit_here(&mut self) -> Result<bool> {
        let thread = self.focus.thread;
        let halt = Halt { thread, pc: self.inspect().raw_frame(FrameRef::top(thread))?.pc, reason: Reason::Incidental };
        let here = self.table.ids(|breakpoint| {
            breakpoint.role == Role::User && breakpoint.sites.iter().any(|site| site.address == halt.pc)
        });
        here.into_iter().try_fold(false, |stops, id| Ok(self.on_user_hit(id, &halt)?.is_some() || stops))
    }

    fn on_main(&mut self, id: BreakpointId, top: FrameRef, is_sanitized: bool) -> Result<Option<Cause>> {
        // A shell has a `main` too. The one that is meant comes after its `exec`.
        let is_in_wrapper = self
            .program
            .as_ref()
            .zip(self.executable.as_ref())
            .is_some_and(|(program, (_, running))| program.is_wrapper() && !running.has_own_debug_info());
        if is_in_wrapper {
            return Ok(None);
        }
        self.remove(id)?;
        if is_sanitized {
            self.backend()?.ignore_sanitizers()?;
            let leak_check = self.modules.runtime_function("_ZN6__lsan11DoLeakCheckEv").map(Location::Address);
            let checks_leaks = self.modules.runtime_function("__lsan_do_leak_check").is_some();
            if let Some(location) = leak_check.or(checks_leaks.then(|| Location::function("exit"))) {
                self.add(Spec::at(location), Role::LeakCheck)?;
            }
        }
        if self.settings.record {
            self.backend()?.start_recording()?;
            self.shared.status.lock().is_recording = true;
        }
        self.rearm_watchpoints(top, true)?;
        let is_awaited = self.shared.family().awaits_entry.swap(false, std::sync::atomic::Ordering::Relaxed);
        Ok((self.settings.stop_at_entry || is_awaited).then_some(Cause::Entry))
    }

    fn note_throw(&mut self, id: BreakpointId, top: FrameRef) -> Result<()> {
        let paused = self.inspect();
        let site = paused.user_frame(top.thread).and_then(|user| paused.frame(user).ok());
        self.throw_sites.remove(&top.thread);
        self.throw_sites.extend(site.map(|site| (top.thread, site)));
        let Some(breakpoint) = self.table.entries.get_mut(&id) else { return Ok(()) };
        breakpoint.hits += 1;
        if breakpoint.hits > MAX_NOTED_THROWS {
            self.throw_sites.clear();
            self.remove(id)?;
        }
        Ok(())
    }

    fn on_user_hit(&mut self, id: BreakpointId, halt: &Halt) -> Result<Option<Cause>> {
        let Some(spec) = self.breakpoint(id).map(|breakpoint| breakpoint.spec.clone()) else { return Ok(None) };
        let top = FrameRef::top(halt.thread);
        let mut cause = match &spec.target {
            Target::Data(_) => match self.watched_change(id) {
                Some((old, new)) => Some(Cause::Watch { id, expression: spec.typed.clone(), old, new }),
                None => return Ok(None),
            },
            Target::Code(Location::Throw(wanted) | Location::Catch(wanted)) => {
                let caught = matches!(spec.target, Target::Code(Location::Catch(_)));
                let exception = self.inspect().exception_at(top, caught);
                // A sanitizer's stand-in calls the real function, which would make two hits of one throw.
                let is_stand_in = self.modules.at(halt.pc).is_some_and(|module| module.name().contains("san.so"));
                if is_stand_in
                    || wanted
                        .as_ref()
                        .zip(exception.as_ref())
                        .is_some_and(|(wanted, exception)| !is_a(exception, wanted))
                {
                    return Ok(None);
                }
                Some(Cause::Exception { id, caught, exception })
            }
            Target::Code(Location::Address(_)) => None,
            _ => self.finish_prologue(halt).map(|()| None)?,
        };
        self.count_passes(id, 1);
        let is_in_runtime = matches!(cause, Some(Cause::Exception { .. } | Cause::Watch { .. }));
        let frame = if is_in_runtime && (spec.condition.is_some() || matches!(spec.action, Action::Log(_))) {
            self.inspect().user_frame(halt.thread).unwrap_or(top)
        } else {
            self.inspect().frame_of_hit(halt.thread, halt.pc, &spec.target)
        };
        let failed = |condition: &str, error: Error| {
            Ok(Some(Cause::ConditionFailed { id, condition: condition.to_owned(), error: error.to_string() }))
        };
        match spec.condition.as_deref().map(|condition| (condition, self.condition_holds(&spec, frame, condition))) {
            Some((_, Ok(false))) => return Ok(None),
            Some((condition, Err(error))) => return failed(condition, error),
            _ => {}
        }
        let Some(breakpoint) = self.table.entries.get_mut(&id) else { return Ok(None) };
        breakpoint.hits += 1;
        let hits = breakpoint.hits;
        if hits <= spec.ignore_count {
            return Ok(None);
        }
        match (&spec.action, &cause) {
            (Action::Stop, _) => drop(cause.get_or_insert(Cause::Breakpoint { id, hits })),
            (Action::Observe(observer), Some(Cause::Watch { old, new, .. })) => {
                observer(&self.inspect(), halt.thread, old, new);
                cause = None;
            }
            (Action::Observe(_), _) => cause = None,
            (Action::Log(expressions), _) => {
                self.log_row(&spec, expressions, halt.thread, &self.inspect().cells(frame, expressions));
                cause = None;
            }
            (Action::Trace(trace), _) => {
                let is_full = self.trace_row(trace, halt.thread, self.inspect().cells(frame, &trace.expressions));
                cause = match trace.until.as_deref().map(|until| (until, self.inspect().holds(frame, until))) {
                    Some((until, Err(error))) => return failed(until, error),
                    Some((_, Ok(true))) => Some(Cause::TraceEnded { condition_held: true }),
                    _ => is_full.then_some(Cause::TraceEnded { condition_held: false }),
                };
            }
        }
        if spec.temporary {
            self.remove(id)?;
        }
        Ok(cause)
    }

    /// A watchpoint fires wherever the write is made, so there its own expression stands for the watched object.
    fn condition_holds(&self, spec: &Spec, frame: FrameRef, condition: &str) -> Result<bool> {
        match &spec.target {
            Target::Data(watch) => self.inspect().holds_with(
                frame,
                condition,
                watch.object.as_ref().map(|object| (spec.typed.as_str(), object)),
            ),
            _ => self.inspect().holds(frame, condition),
        }
    }

    pub(super) fn count_passes(&mut self, id: BreakpointId, passes: u64) {
        self.shared.status.lock().passes += passes;
        self.table.entries.entry(id).and_modify(|breakpoint| breakpoint.passes += passes);
    }

    pub(super) fn log_row(&self, spec: &Spec, expressions: &[String], thread: ThreadId, cells: &[String]) {
        let values: Vec<_> =
            expressions.iter().zip(cells).map(|(expression, cell)| format!("{expression} = {cell}")).collect();
        let line = format!("{} thread {thread}: {}", spec.typed, values.join(", "));
        self.shared.family().log.lock().push(Stream::Stdout, format!("{}\n", text::one_line(&line)).as_bytes());
    }

    /// Returns whether the row completes a batch.
    pub(super) fn trace_row(&self, trace: &Trace, thread: ThreadId, cells: Vec<String>) -> bool {
        let mut rows = trace.rows.lock();
        if trace.is_logged {
            if rows.count == 0 {
                rows.first_log_line = self.shared.family().log.lock().total(None) + 1;
            }
            let line = format!("{} | {thread} | {}", rows.count + 1, cells.join(" | "));
            self.shared.family().log.lock().push(Stream::Stdout, format!("{}\n", text::one_line(&line)).as_bytes());
        }
        rows.push(thread, cells);
        rows.count.is_multiple_of(trace.batch)
    }

    /// LLDB stops a one-line function from GCC before its arguments are in their places.
    pub(super) fn finish_prologue(&mut self, halt: &Halt) -> Result<()> {
        let Some(module) = self.modules.at(halt.pc).filter(|module| !module.is_system && !self.reversing).cloned()
        else {
            return Ok(());
        };
        let Some(prologue) = module.prologue_from(halt.pc) else { return Ok(()) };
        let mut pc = halt.pc;
        for _ in 0..100 {
            if !prologue.contains(&pc) {
                break;
            }
            pc = self.step_instruction(halt.thread, Motion::InstructionOver)?;
        }
        Ok(())
    }
}

/// Whether the exception is of the type `wanted`, or derives from it. Namespaces may be left out.
fn is_a(exception: &Exception, wanted: &str) -> bool {
    let wanted = names::tidy_type(wanted.trim_start_matches("const ").trim_end_matches('&'));
    [&exception.type_name].into_iter().chain(&exception.bases).any(|name| {
        *name == wanted
            || name.ends_with(&format!("::{wanted}"))
            || names::tidy_type(&name.replace("char const", "const char")) == wanted
    })
}
