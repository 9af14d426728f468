//! Compiles a breakpoint, and puts the code into the program. Nothing jumps to it yet.

use super::area::MAX_PROBES;
use super::{Probe, columns};
use crate::instance::Session;
use crate::instance::breakpoints::{Action, Breakpoint, Role, Spec, Target};
use crate::model::*;
use crate::patch::{ProbeJob, code_generator};

use crate::values::expression::{self, Expr};

const MAX_SITES: usize = 16;

impl Session {
    pub(super) fn check_can_patch(&self, breakpoint: &Breakpoint) -> Result<()> {
        let status = self.shared.status();
        let obstacles = [
            (!self.shared.registry.config.code_patching, "--no-code-patching is set"),
            (!self.inspect().is_readable() || self.memory.is_none(), "that needs Linux on x86-64"),
            (status.mode != Mode::Launch, "a process that we attached to is never patched"),
            (status.is_recording, "the run is being recorded"),
            (
                !matches!(
                    breakpoint.spec.target,
                    Target::Code(Location::Line { .. } | Location::Function { .. } | Location::Address(_))
                ),
                "it is no place in the code",
            ),
            (breakpoint.native_condition.is_some() || breakpoint.has_commands, "a raw command has added to it"),
            (
                breakpoint.sites.len() > MAX_SITES || columns(&breakpoint.spec.action).len() > 16,
                "it has too many places or values",
            ),
        ];
        obstacles.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, why)| Err(Error::Refused((*why).into())))
    }

    pub(super) fn build_probe(&mut self, id: BreakpointId, thread: ThreadId) -> Result<Probe> {
        self.sync_breakpoints()?;
        let breakpoint = self.breakpoint(id).context("it is gone")?;
        self.check_can_patch(breakpoint)?;
        if self.probes.made == MAX_PROBES {
            refuse!("{MAX_PROBES} breakpoints have been compiled in this run, which is the limit");
        }
        let (spec, sites): (Spec, Vec<u64>) =
            (breakpoint.spec.clone(), breakpoint.sites.iter().map(|site| site.address).collect());
        let parse =
            |text: &String| expression::parse(text).ok().context(format!("only the debugger can read `{text}`"));
        let until = if let Action::Trace(trace) = &spec.action { trace.until.as_ref() } else { None };
        let (condition, until) = (spec.condition.as_ref().map(parse).transpose()?, until.map(parse).transpose()?);
        let columns: Vec<Expr> = columns(&spec.action).iter().map(parse).collect::<Result<_>>()?;
        if !columns.is_empty() {
            self.check_thread_ids(thread)?;
        }
        let job = ProbeJob {
            number: self.probes.made,
            condition: condition.as_ref(),
            until: until.as_ref(),
            columns: &columns,
        };
        let first = *sites.first().context("it has no place")?;
        // A dry run, so that nothing is mapped for a condition that cannot be compiled.
        let modules = self.modules.clone();
        let generator = code_generator(self.inspect().platform()).context("that needs Linux on x86-64")?;
        let refusal = |unfit: Unfit| Error::Refused(unfit.to_string());
        for site in &sites {
            generator.check(&modules, *site, &job).map_err(refusal)?;
        }
        if self.probes.area.is_none() {
            self.probes.area = Some(self.map_area(thread, first)?);
            for address in ["execve", "dlclose"].map(|name| self.modules.libc_symbol(name)).into_iter().flatten() {
                self.add(Spec::at(Location::Address(address)), Role::Unpatch)?;
            }
        }
        let mut patches = Vec::new();
        for site in sites {
            let (Some(area), Some(memory)) = (&mut self.probes.area, &self.memory) else {
                refuse!("its memory cannot be opened")
            };
            let (site, trampoline) =
                generator.build(&modules, site, &job, &area.addresses(job.number)).map_err(refusal)?;
            area.code_used = (area.code_used + trampoline.code.len() as u64).next_multiple_of(64);
            if area.code_used > area.code.end {
                refuse!("there is no room for more compiled code");
            }
            memory.write(trampoline.start, &trampoline.code).context("its code cannot be written")?;
            self.add(Spec::at(Location::Address(trampoline.trap)), Role::ProbeTrap(id))?;
            patches.push((site, trampoline));
        }
        // Having moved this thread for the system calls, the debugger would take its return to the site for a new hit.
        let pc = self.inspect().register(FrameRef::top(thread), "rip");
        if let Some((_, trampoline)) = patches.iter().find(|(site, _)| Some(site.address) == pc) {
            self.backend()?.set_registers(thread, &[("rip", trampoline.resume_address())])?;
            self.cache.take();
        }
        self.probes.made += 1;
        Ok(Probe { number: job.number, patches, is_armed: false, patience: 0, counted: [0; 2] })
    }

    fn check_thread_ids(&mut self, thread: ThreadId) -> Result<()> {
        let paused = self.inspect();
        let kept = paused
            .thread_pointer(thread)
            .and_then(|pointer| paused.reader().word(pointer + paused.platform().thread_block()?.thread_id).ok());
        let real = paused.threads()?.into_iter().find(|own| own.id == thread).and_then(|own| own.os_id);
        (kept.map(|word| word as Pid) == real)
            .then_some(())
            .context("this C library or debugger does not show where a thread keeps its id")
    }
}
