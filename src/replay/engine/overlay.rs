//! Bytes that stand in the place of the program's code.

use super::x86_64::instructions::TRAP;
use crate::os::ProcessMemory;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct CodeOverlay {
    /// By address: the program's own byte, and ours.
    bytes: BTreeMap<u64, (u8, u8)>,
}

impl CodeOverlay {
    /// Returns false if there is no such memory.
    pub fn put(&mut self, memory: &ProcessMemory, address: u64, bytes: &[u8]) -> bool {
        let original = memory.read(address, bytes.len());
        if original.len() < bytes.len() || memory.write(address, bytes).is_err() {
            return false;
        }
        for ((address, own), ours) in (address..).zip(original).zip(bytes) {
            self.bytes.entry(address).or_insert((own, *ours)).1 = *ours;
        }
        true
    }

    pub fn put_traps(&mut self, memory: &ProcessMemory, addresses: impl IntoIterator<Item = u64>) {
        for address in addresses {
            self.put(memory, address, &[TRAP]);
        }
    }

    pub fn covers(&self, address: u64) -> bool {
        self.bytes.contains_key(&address)
    }

    /// Puts the program's bytes back, in this process or a fork of it.
    pub fn undo_in(&self, memory: &ProcessMemory) {
        for (address, (own, _)) in &self.bytes {
            let _ = memory.write(*address, &[*own]);
        }
    }

    pub fn redo_in(&self, memory: &ProcessMemory) {
        for (address, (_, ours)) in &self.bytes {
            let _ = memory.write(*address, &[*ours]);
        }
    }

    pub fn lift(&mut self, memory: &ProcessMemory) {
        self.undo_in(memory);
        self.bytes.clear();
    }

    pub fn lift_at(&mut self, memory: &ProcessMemory, address: u64) {
        if let Some((own, _)) = self.bytes.remove(&address) {
            let _ = memory.write(address, &[own]);
        }
    }

    /// For memory that is gone.
    pub fn forget(&mut self, range: &Range<u64>) {
        self.bytes.retain(|address, _| !range.contains(address));
    }

    /// Makes `bytes`, which were read at `address`, what the program has there.
    pub fn hide_in(&self, address: u64, bytes: &mut [u8]) {
        for (at, (own, ours)) in self.bytes.range(address..address.saturating_add(bytes.len() as u64)) {
            let byte = &mut bytes[(at - address) as usize];
            if byte == ours {
                *byte = *own;
            }
        }
    }
}
