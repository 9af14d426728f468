//! Watching memory in a replay: with the processor's watchpoints, or else by taking away the right to write its pages.

use super::interests::WatchedRange;
use crate::replay::engine::ranges::{length_of, overlap, pages_of};
use crate::replay::engine::space::{Fork, maps_of, range_of};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::watches::{self, HardwareWatch, MAX_WATCHES};
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};
use procfs::process::MMPermissions;
use std::ops::Range;

#[derive(Default)]
pub struct Lookouts {
    wanted: Vec<WatchedRange>,
    pub hardware: Vec<HardwareWatch>,
    /// Pages, with the access that they have without the right to write. `None` until they have been looked up.
    guarded: Option<Vec<(Range<u64>, i32)>>,
    is_guarding: bool,
}

impl Lookouts {
    pub fn post(&mut self, fork: &Fork, wanted: &[WatchedRange]) -> Outcome<()> {
        if self.wanted != wanted {
            self.forget_pages(fork)?;
            self.wanted = wanted.to_vec();
            let pieces: Option<Vec<_>> =
                wanted.iter().map(|own| HardwareWatch::covering(&own.range, own.sees_reads)).collect();
            self.hardware =
                pieces.map(|pieces| pieces.concat()).filter(|all| all.len() <= MAX_WATCHES).unwrap_or_default();
            watches::set(fork.thread(), &self.hardware)?;
        }
        if self.wanted.is_empty() || !self.hardware.is_empty() || self.is_guarding {
            return Ok(());
        }
        if self.guarded.is_none() {
            let mut guarded = Vec::new();
            for map in maps_of(fork.pid, "maps")?.iter().filter(|map| map.perms.contains(MMPermissions::WRITE)) {
                let access = if map.perms.contains(MMPermissions::EXECUTE) { PROT_READ | PROT_EXEC } else { PROT_READ };
                let parts = self.wanted.iter().filter_map(|own| overlap(&pages_of(&own.range), &range_of(map)));
                guarded.extend(parts.map(|pages| (pages, access)));
            }
            self.guarded = Some(guarded);
        }
        self.is_guarding = true;
        self.protect(fork, 0)
    }

    fn protect(&self, fork: &Fork, more: i32) -> Outcome<()> {
        for (pages, access) in self.guarded.iter().flatten() {
            fork.make(libc::SYS_mprotect, &[pages.start, length_of(pages) as u64, (access | more) as u64])?;
        }
        Ok(())
    }

    pub fn unguard(&mut self, fork: &Fork) -> Outcome<()> {
        if std::mem::take(&mut self.is_guarding) { self.protect(fork, PROT_WRITE) } else { Ok(()) }
    }

    /// For before the address space changes.
    pub fn forget_pages(&mut self, fork: &Fork) -> Outcome<()> {
        self.unguard(fork)?;
        self.guarded = None;
        Ok(())
    }

    pub fn guards(&self, address: u64) -> bool {
        self.is_guarding && self.guarded.iter().flatten().any(|(pages, _)| pages.contains(&address))
    }

    /// An address of `range` that is watched.
    pub fn touched_by(&self, range: &Range<u64>) -> Option<u64> {
        self.wanted.iter().find_map(|own| overlap(&own.range, range)).map(|shared| shared.start)
    }
}
