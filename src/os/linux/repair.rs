//! Takes a dead debugger's breakpoints out of a process, by comparing its code with the files that it came from.

use super::process::{ProcessMemory, memory_maps};
use super::processor::BREAKPOINT;
use crate::model::Pid;
use procfs::process::{MMPermissions, MMapPath, MemoryMap};
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

pub const CAN_REMOVE_BREAKPOINTS: bool = true;
const CHUNK_BYTES: usize = 1 << 20;

pub fn remove_breakpoints(pid: Pid) {
    let Some(memory) = ProcessMemory::open(pid) else { return };
    let Some(maps) = memory_maps(pid, "smaps") else { return };
    for map in &maps {
        // A page of a file becomes anonymous when it is written to.
        let is_patched = map.extension.map.get("Anonymous") > Some(&0);
        if is_patched && map.perms.contains(MMPermissions::EXECUTE) && restore(pid, &memory, map).is_none() {
            tracing::debug!("cannot compare the code at {:#x} of {pid} with a file", map.address.0);
        }
    }
}

fn restore(pid: Pid, memory: &ProcessMemory, map: &MemoryMap) -> Option<()> {
    let MMapPath::Path(path) = &map.pathname else { return None };
    // The second name still leads to a program that has been rebuilt since it started.
    let names = [format!("/proc/{pid}/root{}", path.display()), format!("/proc/{pid}/exe")];
    let is_mapped = |file: &File| file.metadata().is_ok_and(|data| data.ino() == map.inode);
    let file = names.iter().flat_map(File::open).find(is_mapped)?;
    let (start, end) = map.address;
    for chunk in (start..end).step_by(CHUNK_BYTES) {
        let now = memory.read(chunk, CHUNK_BYTES.min((end - chunk) as usize));
        let mut original = vec![0; now.len()];
        let length = file.read_at(&mut original, map.offset + (chunk - start)).ok()?;
        for at in memchr::memmem::find_iter(&now[..length], BREAKPOINT) {
            let replaced = &original[at..at + BREAKPOINT.len()];
            if replaced != BREAKPOINT {
                memory.write(chunk + at as u64, replaced).ok()?;
            }
        }
    }
    Some(())
}
