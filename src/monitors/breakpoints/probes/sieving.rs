//! Probes under our recorder. It gets only their tests, and neither the debugger nor the recording sees them run.

use super::collecting::{Collected, collect, note_numbers};
use super::job::{PatchPolicy, bind_jobs, check_can_patch, columns_and_left_over, hits_without_stop};
use super::standing::PatchAttempt;
use crate::control::{Halted, Target};
use crate::model::{BreakpointId, PatchError, Pid, Result, Sieve, SieveRoom, ThreadId, Unfit};
use crate::monitors::breakpoints::breakpoint::Breakpoint;
use crate::monitors::breakpoints::table::Table;
use crate::os;
use crate::patch::layout::MAX_PROBES;
use crate::patch::{Addresses, Counts, Ring};
use crate::replay::RecorderLink;
use crate::values::BoundColumn;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub(super) struct Sieves {
    link: Arc<RecorderLink>,
    /// An `exec` takes all of this away.
    pub execution: u64,
    room: SieveRoom,
    next_code: u64,
    ring: Ring,
    compiled: BTreeMap<BreakpointId, CompiledSieves>,
    thread_numbers: HashMap<Pid, ThreadId>,
}

struct CompiledSieves {
    number: u32,
    /// One for each site.
    sieves: Vec<Sieve>,
    columns: Vec<BoundColumn>,
    counted: Counts,
    is_in_use: bool,
    left_over: Option<Unfit>,
}

impl Sieves {
    pub fn new(link: Arc<RecorderLink>, execution: u64) -> Result<Self> {
        let status = link.status()?;
        let room = status.sieve_room;
        let ring = Ring::in_process(
            if os::is_alive(status.program) { status.program } else { status.last_checkpoint.unwrap_or(0) },
            room.ring,
        )
        .map_err(|error| PatchError::NoFile(error.to_string()))?;
        Ok(Self {
            link,
            execution,
            next_code: room.code.start,
            room,
            ring,
            compiled: BTreeMap::new(),
            thread_numbers: HashMap::new(),
        })
    }

    fn compile(
        &mut self,
        policy: &PatchPolicy,
        breakpoint: &Breakpoint,
        program: &Halted<'_>,
        thread: ThreadId,
    ) -> Result<CompiledSieves> {
        let generator = check_can_patch(policy, breakpoint, program)?;
        let number = self.compiled.len() as u32;
        if number == MAX_PROBES {
            return Err(PatchError::TooMany(MAX_PROBES).into());
        }
        let jobs = bind_jobs(generator, breakpoint, program, thread)?;
        let mut sieves = Vec::new();
        for bound in &jobs {
            let at = Addresses::in_ring(self.next_code, self.room.ring, number);
            let sieve = generator.build_sieve(program.target.modules(), bound.site, &bound.job, &at, self.room.stack);
            let sieve = sieve.map_err(PatchError::Unfit)?;
            self.next_code += sieve.code.len().next_multiple_of(size_of::<u64>()) as u64;
            if self.next_code > self.room.code.end {
                return Err(PatchError::ArenaFull.into());
            }
            sieves.push(sieve);
        }
        let (columns, left_over) = columns_and_left_over(&jobs);
        Ok(CompiledSieves { number, sieves, columns, counted: self.ring.counts(number), is_in_use: false, left_over })
    }

    /// `thread` is at the breakpoint.
    pub fn attempt(
        &mut self,
        policy: &PatchPolicy,
        id: BreakpointId,
        table: &Table,
        program: &Halted<'_>,
        thread: ThreadId,
    ) -> Result<PatchAttempt> {
        let Some(breakpoint) = table.entries.get(&id) else { return Ok(PatchAttempt::Unfit(PatchError::Gone.into())) };
        if table.shares_a_site(breakpoint, &program.target.traps) {
            return Ok(PatchAttempt::Obstructed(PatchError::CoversBreakpoint.into()));
        }
        let has_moved = |known: &CompiledSieves| {
            !known.sieves.iter().map(|own| own.site).eq(breakpoint.sites.iter().map(|own| own.address))
        };
        if self.compiled.get(&id).is_some_and(has_moved) {
            return Ok(PatchAttempt::Unfit(PatchError::LibraryChanged.into()));
        }
        if !self.compiled.contains_key(&id) {
            match self.compile(policy, breakpoint, program, thread) {
                Ok(compiled) => drop(self.compiled.insert(id, compiled)),
                Err(why) => return Ok(PatchAttempt::Unfit(why)),
            }
        }
        let Some(compiled) = self.compiled.get_mut(&id) else {
            return Ok(PatchAttempt::Unfit(PatchError::Gone.into()));
        };
        self.ring.allow(compiled.number, hits_without_stop(breakpoint));
        if compiled.sieves.iter().any(|sieve| self.link.known().unplaced.contains(&sieve.site)) {
            return Ok(PatchAttempt::Unfit(PatchError::Unfit(Unfit::NoRoomForJump).into()));
        }
        if !std::mem::replace(&mut compiled.is_in_use, true) {
            // The program may end before the first rows are collected, and then there are no threads to ask for.
            note_numbers(&mut self.thread_numbers, &program.inspect().threads()?);
            self.hand_over()?;
        }
        Ok(PatchAttempt::JumpsWritten(self.compiled[&id].left_over.clone()))
    }

    fn hand_over(&self) -> Result<()> {
        let in_use = self.compiled.values().filter(|compiled| compiled.is_in_use);
        Ok(self.link.use_sieves(in_use.flat_map(|compiled| compiled.sieves.clone()).collect())?)
    }

    pub fn withdraw(&mut self) -> Result<()> {
        let mut were_in_use = false;
        for compiled in self.compiled.values_mut() {
            were_in_use |= std::mem::take(&mut compiled.is_in_use);
        }
        if were_in_use { self.hand_over() } else { Ok(()) }
    }

    pub fn collect(&mut self, table: &mut Table, target: &Target) {
        let probes = self.compiled.iter_mut().map(|(id, own)| Collected {
            id: *id,
            number: own.number,
            columns: &own.columns,
            counted: &mut own.counted,
        });
        collect(&mut self.ring, probes.collect(), &mut self.thread_numbers, table, target);
    }

    /// What they had counted at the end is in the last checkpoint.
    pub fn collect_last(&mut self, table: &mut Table, target: &Target) {
        if let Some(last) =
            self.link.known().last_checkpoint.filter(|_| self.compiled.values().any(|own| own.is_in_use))
            && self.ring.move_to_process(last).is_ok()
        {
            self.collect(table, target);
        }
    }
}
