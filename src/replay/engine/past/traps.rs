//! The breakpoints and probes in a replay's code.

use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::ranges::{PAGE, span};
use crate::replay::engine::space::Fork;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::probes::{Filter, READ_LENGTH, Trampoline, counter_in, placements};
use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use std::collections::BTreeSet;
use std::ops::Range;

/// Code can begin anywhere in the first page. The last is for data, since a write near running code is slow.
const PROBE_SIZE: u64 = 5 * PAGE;
/// The stack needs the room above.
const ROOM: Range<u64> = 0x10000..0x7fff_fc00_0000;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Wanted {
    pub breakpoints: BTreeSet<u64>,
    pub filter: Option<Filter>,
    pub counted: Option<u64>,
}

struct BuiltProbe {
    /// The instructions that run in the trampoline.
    displaced: Range<u64>,
    pages: Range<u64>,
    trampoline: Trampoline,
    counter: Option<u64>,
}

#[derive(Default)]
pub struct ReplayTraps {
    wanted: Wanted,
    overlay: CodeOverlay,
    probes: Vec<BuiltProbe>,
    is_planted: bool,
}

impl ReplayTraps {
    pub fn plant(&mut self, fork: &Fork, wanted: Wanted) -> Outcome<()> {
        if self.wanted == wanted {
            if !std::mem::replace(&mut self.is_planted, true) {
                self.overlay.redo_in(&fork.memory);
            }
            return Ok(());
        }
        self.discard(fork)?;
        self.is_planted = true;
        self.overlay.put_traps(&fork.memory, wanted.breakpoints.iter().copied());
        let mut taken = Vec::from_iter(wanted.breakpoints.iter().copied());
        let filtered = wanted.filter.as_ref().map(|filter| filter.registers.pc());
        // A jump depends on the bytes after it, so those come first.
        for site in BTreeSet::from_iter(filtered.into_iter().chain(wanted.counted)).into_iter().rev() {
            let filter = wanted.filter.as_ref().filter(|_| filtered == Some(site));
            if !taken.contains(&site) && !self.build(fork, site, &taken, filter, wanted.counted == Some(site))? {
                self.overlay.put_traps(&fork.memory, [site]);
            }
            taken.push(site);
        }
        self.wanted = wanted;
        Ok(())
    }

    /// Returns false if no jump fits.
    fn build(&mut self, fork: &Fork, site: u64, taken: &[u64], filter: Option<&Filter>, counts: bool) -> Outcome<bool> {
        for placement in placements(site, &fork.memory.read(site, READ_LENGTH), taken) {
            let pages = span(placement.target / PAGE * PAGE, PROBE_SIZE);
            if !ROOM.contains(&pages.start) {
                continue;
            }
            let data = pages.end - PAGE;
            let Ok(trampoline) = placement.assemble(filter, counts, data) else { continue };
            let (access, flags) = (PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);
            if fork.make(libc::SYS_mmap, &[pages.start, PROBE_SIZE, access as u64, flags as u64, u64::MAX]).is_err() {
                continue;
            }
            fork.write(placement.target, &trampoline.code)?;
            fork.write(data, &placement.data())?;
            self.overlay.put(&fork.memory, site, &placement.bytes);
            let counter = counts.then(|| counter_in(data));
            self.probes.push(BuiltProbe { displaced: site..placement.end(), pages, trampoline, counter });
            return Ok(true);
        }
        Ok(false)
    }

    pub fn lift(&mut self, fork: &Fork) {
        if std::mem::take(&mut self.is_planted) {
            self.overlay.undo_in(&fork.memory);
        }
    }

    /// Leaves the process as it would be without us.
    pub fn discard(&mut self, fork: &Fork) -> Outcome<()> {
        self.lift(fork);
        for probe in std::mem::take(self).probes {
            fork.make(libc::SYS_munmap, &[probe.pages.start, PROBE_SIZE])?;
        }
        Ok(())
    }

    /// The word that holds the passes that are left, if they are counted in the process.
    pub fn counter(&self) -> Option<u64> {
        self.probes.iter().find_map(|probe| probe.counter)
    }

    /// Whether a thread at `pc` would not simply run the program's instruction.
    pub fn is_in_the_way(&self, pc: u64) -> bool {
        self.is_planted && (self.overlay.covers(pc) || self.probes.iter().any(|probe| probe.displaced.contains(&pc)))
    }

    pub fn is_in_probe(&self, pc: u64) -> bool {
        self.probes.iter().any(|probe| probe.pages.contains(&pc))
    }

    /// The program's address for a trap instruction of ours at `address`.
    pub fn trapped_at(&self, address: u64) -> Option<u64> {
        let probe = self.probes.iter().find(|probe| probe.trampoline.trap == address);
        let is_plain = self.is_planted && self.overlay.covers(address);
        probe.map(|probe| probe.displaced.start).or(is_plain.then_some(address))
    }

    /// The program's address for a thread that is between two of the program's instructions at `pc`.
    pub fn boundary_at(&self, pc: u64) -> Option<u64> {
        let mut boundaries = self.probes.iter().flat_map(|probe| &probe.trampoline.boundaries);
        boundaries.find(|(address, _)| *address == pc).map(|(_, original)| *original)
    }

    /// The program's address for an instruction that has faulted at `pc`.
    pub fn origin_of_fault(&self, pc: u64) -> u64 {
        let Some(probe) = self.probes.iter().find(|probe| probe.pages.contains(&pc)) else { return pc };
        let earlier = probe.trampoline.boundaries.iter().rev().find(|(address, _)| *address <= pc);
        earlier.map_or(probe.displaced.start, |(_, original)| *original)
    }
}
