//! The breakpoints and probes in a process's code.

use super::orders::Siginfo;
use super::overlay::CodeOverlay;
use super::ranges::{PAGE, span};
use super::space::Space;
use super::waiter::Outcome;
use super::x86_64::probes::{Checks, Filter, ProbeCode, READ_LENGTH, TrapScreen, counter_in, placements};
use crate::model::Sieve;
use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

/// Code can begin anywhere in the first page. The last is for data, since a write near running code is slow.
const PROBE_SIZE: u64 = 5 * PAGE;
/// The stack needs the room above.
const ROOM: Range<u64> = 0x10000..0x7fff_fc00_0000;

/// Makes a system call in the process.
pub type CallMaker<'a> = &'a dyn Fn(i64, &[u64]) -> Outcome<u64>;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Wanted {
    /// Each traps at every pass, or at those that its screen lets through.
    pub breakpoints: BTreeMap<u64, Option<TrapScreen>>,
    pub filter: Option<Filter>,
    pub counted: Option<u64>,
}

struct BuiltProbe {
    /// The instructions that run in the trampoline.
    displaced: Range<u64>,
    pages: Range<u64>,
    trampoline: ProbeCode,
    counter: Option<u64>,
    sieve: Option<Rc<Sieve>>,
}

/// Where a stopped thread is, in the program's terms.
#[derive(Clone, Copy)]
pub enum Spot {
    /// Before the instruction at this address.
    Before(u64),
    /// The same, by a trap of ours.
    Trapped(u64),
    /// The program's own instruction at this address has faulted.
    Faulted(u64),
    /// In our code. It has to step on, from this address.
    Inside(u64),
}

#[derive(Default)]
pub struct PlantedTraps {
    wanted: Wanted,
    overlay: CodeOverlay,
    probes: Vec<BuiltProbe>,
    is_planted: bool,
    /// At the front pages stay, so that no checkpoint has one where the program maps something later. They cannot be
    /// written, so that they are no part of its state.
    lasting: Option<BTreeSet<u64>>,
}

impl BuiltProbe {
    fn sieve_at(&self, pc: u64) -> Option<&Sieve> {
        self.sieve.as_deref().filter(|sieve| span(sieve.start, sieve.code.len() as u64).contains(&pc))
    }

    fn spot_of(&self, pc: u64, fault: Option<Siginfo>) -> Option<Spot> {
        let boundaries = &self.trampoline.boundaries;
        match fault {
            Some(info) if info.is_from_trap_instruction() => (self.pages.contains(&pc)
                || self.sieve_at(pc - 1).is_some())
            .then_some(Spot::Trapped(self.displaced.start)),
            // Other code has jumped into the middle of ours.
            Some(_) if self.displaced.contains(&pc) => Some(Spot::Before(pc)),
            Some(_) if self.pages.contains(&pc) => boundaries
                .iter()
                .rev()
                .find(|(address, _)| *address <= pc)
                .map(|(_, original)| Spot::Faulted(*original)),
            Some(_) => self.sieve_at(pc).map(|sieve| Spot::Inside(sieve.bail)),
            None => match boundaries.iter().find(|(address, _)| *address == pc) {
                Some((_, original)) => Some(Spot::Before(*original)),
                None => (self.pages.contains(&pc) || self.sieve_at(pc).is_some()).then_some(Spot::Inside(pc)),
            },
        }
    }
}

impl PlantedTraps {
    pub fn for_front() -> Self {
        Self { lasting: Some(BTreeSet::new()), ..Self::default() }
    }

    pub fn plant(&mut self, space: &Space, call: CallMaker<'_>, wanted: Wanted) -> Outcome<()> {
        if self.wanted == wanted {
            if !std::mem::replace(&mut self.is_planted, true) {
                self.overlay.redo_in(&space.memory);
            }
            return Ok(());
        }
        self.discard(space, call)?;
        self.is_planted = true;
        let mut taken: Vec<u64> =
            wanted.breakpoints.iter().filter(|(_, screen)| screen.is_none()).map(|(at, _)| *at).collect();
        self.overlay.put_traps(&space.memory, taken.iter().copied());
        let filtered = wanted.filter.as_ref().map(|filter| filter.registers.pc());
        let sites = wanted.breakpoints.keys().copied().chain(filtered).chain(wanted.counted);
        // A jump depends on the bytes after it, so those come first.
        for site in BTreeSet::from_iter(sites).into_iter().rev() {
            let checks = Checks {
                filter: wanted.filter.as_ref().filter(|_| filtered == Some(site)),
                is_counting: wanted.counted == Some(site),
                screen: wanted.breakpoints.get(&site).and_then(Option::as_ref),
            };
            if !taken.contains(&site) && !self.build(space, call, site, &taken, &checks)? {
                self.overlay.put_traps(&space.memory, [site]);
            }
            taken.push(site);
        }
        self.wanted = wanted;
        Ok(())
    }

    fn map(&mut self, call: CallMaker<'_>, start: u64) -> bool {
        if self.lasting.as_ref().is_some_and(|known| known.contains(&start)) {
            return self.probes.iter().all(|probe| probe.pages.start != start);
        }
        let access = PROT_READ | PROT_EXEC | if self.lasting.is_some() { 0 } else { PROT_WRITE };
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        let is_mapped = call(libc::SYS_mmap, &[start, PROBE_SIZE, access as u64, flags as u64, u64::MAX]).is_ok();
        if let (Some(known), true) = (&mut self.lasting, is_mapped) {
            known.insert(start);
        }
        is_mapped
    }

    /// Returns false if no jump fits.
    fn build(
        &mut self,
        space: &Space,
        call: CallMaker<'_>,
        site: u64,
        taken: &[u64],
        checks: &Checks<'_>,
    ) -> Outcome<bool> {
        for placement in placements(site, &space.memory.read(site, READ_LENGTH), taken) {
            let pages = span(placement.target / PAGE * PAGE, PROBE_SIZE);
            if !ROOM.contains(&pages.start) {
                continue;
            }
            let data = pages.end - PAGE;
            let Ok(trampoline) = placement.assemble(checks, data) else { continue };
            if !self.map(call, pages.start) {
                continue;
            }
            space.write(placement.target, &trampoline.code)?;
            space.write(data, &placement.data())?;
            let sieve = if let Some(TrapScreen::Sieve(sieve)) = checks.screen { Some(sieve.clone()) } else { None };
            if let Some(sieve) = &sieve {
                space.write(sieve.start, &sieve.code)?;
                space.write(sieve.start, &trampoline.after_checks.to_le_bytes())?;
                if self.lasting.is_none() {
                    space.area.forbid_counting_hits(&space.memory)?;
                }
            }
            self.overlay.put(&space.memory, site, &placement.bytes);
            let counter = checks.is_counting.then(|| counter_in(data));
            self.probes.push(BuiltProbe { displaced: site..placement.end(), pages, trampoline, counter, sieve });
            return Ok(true);
        }
        Ok(false)
    }

    pub fn lift(&mut self, space: &Space) {
        if std::mem::take(&mut self.is_planted) {
            self.overlay.undo_in(&space.memory);
        }
    }

    /// For before the program's code changes.
    pub fn discard(&mut self, space: &Space, call: CallMaker<'_>) -> Outcome<()> {
        self.lift(space);
        let old = std::mem::take(self);
        self.lasting = old.lasting;
        for probe in old.probes.iter().filter(|_| self.lasting.is_none()) {
            call(libc::SYS_munmap, &[probe.pages.start, PROBE_SIZE])?;
        }
        Ok(())
    }

    /// The word that holds the passes that are left, if they are counted in the process.
    pub fn counter(&self) -> Option<u64> {
        self.probes.iter().find_map(|probe| probe.counter)
    }

    /// The sites whose screens have had to give way to plain traps.
    pub fn unscreened(&self) -> Vec<u64> {
        let screened = self.wanted.breakpoints.iter().filter(|(_, screen)| screen.is_some()).map(|(site, _)| *site);
        screened.filter(|site| self.probes.iter().all(|probe| probe.displaced.start != *site)).collect()
    }

    pub fn has_breakpoint_at(&self, pc: u64) -> bool {
        self.wanted.breakpoints.contains_key(&pc)
    }

    /// Whether a thread at `pc` would not simply run the program's instruction.
    pub fn is_in_the_way(&self, pc: u64) -> bool {
        self.is_planted && (self.overlay.covers(pc) || self.is_inside_jump(pc))
    }

    pub fn is_inside_jump(&self, pc: u64) -> bool {
        self.is_planted && self.probes.iter().any(|probe| probe.displaced.start < pc && pc < probe.displaced.end)
    }

    /// For a thread that has stopped at `pc`, with that fault or none.
    pub fn spot_of(&self, pc: u64, fault: Option<Siginfo>) -> Spot {
        if let Some(spot) = self.probes.iter().find_map(|probe| probe.spot_of(pc, fault)) {
            return spot;
        }
        match fault {
            Some(info) if info.is_from_trap_instruction() && self.is_in_the_way(pc - 1) => Spot::Trapped(pc - 1),
            Some(_) => Spot::Faulted(pc),
            None => Spot::Before(pc),
        }
    }

    pub fn hide_in(&self, address: u64, bytes: &mut [u8]) {
        self.overlay.hide_in(address, bytes);
    }
}
