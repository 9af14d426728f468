//! Takes a dead debugger's breakpoints out of a process, by comparing its code with the files that it came from.

use super::ProcessMemory;
use crate::model::Pid;
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process};
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

pub const CAN_REMOVE_BREAKPOINTS: bool = true;
const BREAKPOINT_OPCODE: u8 = 0xcc;
const CHUNK_BYTES: usize = 1 << 20;

pub fn remove_breakpoints(pid: Pid) {
    let (Some(memory), Ok(maps)) = (ProcessMemory::open(pid), Process::new(pid as i32).and_then(|own| own.smaps()))
    else {
        return;
    };
    // A page of a file becomes anonymous when it is written to.
    let is_patched_code =
        |map: &&MemoryMap| map.perms.contains(MMPermissions::EXECUTE) && map.extension.map.get("Anonymous") > Some(&0);
    maps.iter().filter(is_patched_code).for_each(|map| _ = restore(pid, &memory, map));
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
        for at in memchr::memchr_iter(BREAKPOINT_OPCODE, &now[..length]).filter(|at| original[*at] != now[*at]) {
            memory.write(chunk + at as u64, &original[at..=at]).ok()?;
        }
    }
    Some(())
}
