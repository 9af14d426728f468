//! The calls that change the address space.
//!
//! A replay maps programs and libraries from the files that the recorder keeps open. Any other mapping of a file, and
//! any shared one, is loose: its contents are recorded, and a replay has them in memory of its own.

use super::state::Front;
use crate::model::{Author, Syscall, Unrecordable};
use crate::os;
use crate::replay::engine::event::OutsideEffect;
use crate::replay::engine::ranges::{overlap, pages_of, span};
use crate::replay::engine::space::{MAX_MAPPING, maps_of, range_of};
use crate::replay::engine::waiter::Outcome;
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_GROWSDOWN, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, MAP_STACK, PROT_EXEC};
use procfs::process::{MMPermissions, MemoryMap, VmFlags};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

const GUARD_INSTALL: i32 = 102;
const GUARD_REMOVE: i32 = 103;
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/lib", "/lib64", "/etc"];

enum MappingSource {
    Nothing,
    Kept(usize, PathBuf),
    Loose,
}

fn access_of(map: &MemoryMap) -> u64 {
    let bits = [
        (MMPermissions::READ, libc::PROT_READ),
        (MMPermissions::WRITE, libc::PROT_WRITE),
        (MMPermissions::EXECUTE, PROT_EXEC),
    ];
    bits.into_iter().filter(|(permission, _)| map.perms.contains(*permission)).map(|(_, bit)| bit as u64).sum()
}

impl Front {
    fn is_loose(&self, map: &MemoryMap) -> bool {
        map.inode != 0 && !self.tape.keeps(map.inode)
    }

    fn loose_mappings(&self) -> io::Result<Vec<MemoryMap>> {
        let mut maps = if self.memory.has_loose { maps_of(self.any_thread().0, "maps")? } else { Vec::new() };
        maps.retain(|map| self.is_loose(map));
        Ok(maps)
    }

    /// Those that a fork needs copies of, with the access to each.
    pub(super) fn unforkable_mappings(&self) -> io::Result<Vec<(Range<u64>, u64)>> {
        let mut maps = self.loose_mappings()?;
        if self.memory.has_unforked {
            let is_lost = |map: &MemoryMap| map.extension.vm_flags.intersects(VmFlags::DC | VmFlags::WF);
            maps.extend(
                maps_of(self.any_thread().0, "smaps")?
                    .into_iter()
                    .filter(|map| is_lost(map) && !map.extension.vm_flags.contains(VmFlags::IO)),
            );
        }
        Ok(maps.iter().map(|map| (range_of(map), access_of(map))).collect())
    }

    pub(super) fn has_shared_memory(&self) -> io::Result<bool> {
        Ok(self.loose_mappings()?.iter().any(|map| map.perms.contains(MMPermissions::SHARED | MMPermissions::WRITE)))
    }

    fn log_loose(&self, range: &Range<u64>) -> io::Result<()> {
        self.log_memory(self.loose_mappings()?.iter().filter_map(|map| overlap(&range_of(map), range)), Author::Kernel);
        Ok(())
    }

    fn backing_of(&self, call: &Syscall) -> io::Result<Result<MappingSource, Unrecordable>> {
        let [_, length, _, flags, descriptor, _] = call.args;
        if flags as i32 & MAP_ANONYMOUS != 0 {
            return Ok(Ok(MappingSource::Nothing));
        }
        let link = PathBuf::from(format!("/proc/{}/fd/{}", self.current, descriptor as u32));
        let (path, about) = (fs::read_link(&link)?, link.metadata()?);
        if !about.is_file() {
            return Ok(if path == Path::new("/dev/zero") {
                Ok(MappingSource::Nothing)
            } else {
                Err(Unrecordable::SharedMemory)
            });
        }
        if link.symlink_metadata()?.mode() & libc::S_IWUSR == 0 {
            let file = File::open(&link)?;
            let mut magic = [0; 4];
            let is_program = file.read_exact_at(&mut magic, 0).is_ok() && magic == object::elf::ELFMAG;
            if is_program || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
                return Ok(Ok(MappingSource::Kept(self.tape.keep(file, &path)?, path)));
            }
        }
        if flags as i32 & MAP_SHARED != 0 && (path.starts_with("/dev/shm") || self.is_mapped_elsewhere(about.ino())) {
            return Ok(Err(Unrecordable::SharedMemory));
        }
        Ok(self.tape.obstacle(length.min(about.len())).map_or(Ok(MappingSource::Loose), Err))
    }

    fn is_mapped_elsewhere(&self, inode: u64) -> bool {
        let writes_it =
            |map: &MemoryMap| map.inode == inode && map.perms.contains(MMPermissions::SHARED | MMPermissions::WRITE);
        let mut others = os::all_processes().into_iter().filter(|pid| *pid != self.space.pid);
        others.any(|pid| maps_of(pid, "maps").is_ok_and(|maps| maps.iter().any(writes_it)))
    }

    fn log_remap(&self, call: &Syscall, arguments: [u64; 6], result: u64) {
        self.log(OutsideEffect::Remap { number: call.number as i64, arguments, file: None, result });
    }

    /// For a call that has succeeded.
    pub(super) fn record_mappings(&mut self, call: &Syscall, result: u64) -> Outcome<()> {
        let [address, length, third, fourth, ..] = call.args;
        let range = pages_of(&span(address, length));
        let number = call.number as i64;
        let is_for_writing =
            matches!(number, libc::SYS_mmap | libc::SYS_mprotect) && third as i32 & libc::PROT_WRITE != 0;
        match number {
            _ if is_for_writing && length > MAX_MAPPING => self.end_recording(Unrecordable::HugeMapping),
            libc::SYS_mmap => self.record_mmap(call, result)?,
            libc::SYS_munmap => {
                self.patches.forget(&range);
                self.log_remap(call, call.args, result);
            }
            libc::SYS_mprotect => self.log_remap(call, call.args, result),
            libc::SYS_brk if result == address => self.log_remap(call, call.args, result),
            libc::SYS_mremap => {
                let flags = if result == address { 0 } else { fourth | libc::MREMAP_FIXED as u64 };
                self.log_remap(call, [address, length, third, flags, result, 0], result);
                self.log_loose(&span(result + length, third.saturating_sub(length)))?;
            }
            libc::SYS_madvise => match third as i32 {
                libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED | libc::MADV_FREE | libc::MADV_REMOVE => {
                    self.log_remap(call, [address, length, libc::MADV_DONTNEED as u64, 0, 0, 0], result);
                    self.log_loose(&range)?;
                }
                GUARD_INSTALL | GUARD_REMOVE => self.log_remap(call, call.args, result),
                libc::MADV_DONTFORK | libc::MADV_WIPEONFORK => self.memory.has_unforked = true,
                _ => {}
            },
            _ => self.record_change_of_file(call, result)?,
        }
        Ok(())
    }

    fn record_mmap(&mut self, call: &Syscall, address: u64) -> Outcome<()> {
        let [_, length, access, flags, _, offset] = call.args;
        let range = pages_of(&span(address, length));
        self.patches.forget(&range);
        let backing = match self.backing_of(call)? {
            Ok(backing) => backing,
            Err(why) => {
                self.end_recording(why);
                return Ok(());
            }
        };
        let own_flags = flags as i32 & (MAP_GROWSDOWN | MAP_NORESERVE | MAP_STACK) | MAP_PRIVATE | MAP_FIXED;
        if let MappingSource::Kept(file, path) = &backing {
            let arguments = [address, length, access, own_flags as u64, 0, offset];
            self.log(OutsideEffect::Remap { number: libc::SYS_mmap, arguments, file: Some(*file), result: address });
            if access as i32 & PROT_EXEC != 0 && flags as i32 & MAP_SHARED == 0 {
                self.trap_unrepeatable(path, &range, offset);
            }
            return Ok(());
        }
        self.log_remap(call, [address, length, access, (own_flags | MAP_ANONYMOUS) as u64, u64::MAX, 0], address);
        self.memory.has_loose |= flags as i32 & MAP_SHARED != 0 || flags as i32 & MAP_ANONYMOUS == 0;
        if matches!(backing, MappingSource::Loose) {
            self.end_shortcuts(0..u64::MAX)?;
            self.log_memory([range], Author::Kernel);
        }
        Ok(())
    }

    /// What the program writes to a file shows in its mappings of that file.
    fn record_change_of_file(&mut self, call: &Syscall, result: u64) -> Outcome<()> {
        use libc::{SYS_fallocate, SYS_ftruncate, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_write, SYS_writev};
        let number = call.number as i64;
        let changers = [SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_ftruncate, SYS_fallocate];
        if !self.memory.has_loose || !changers.contains(&number) {
            return Ok(());
        }
        let Ok(file) = fs::metadata(format!("/proc/{}/fd/{}", self.current, call.args[0] as u32)) else {
            return Ok(());
        };
        if !file.is_file() {
            return Ok(());
        }
        let changed = if number == SYS_pwrite64 { span(call.args[3], result) } else { 0..file.len() };
        for map in self.loose_mappings()?.iter().filter(|map| map.inode == file.ino()) {
            if let Some(part) = overlap(&changed, &span(map.offset, map.address.1 - map.address.0)) {
                self.log_memory([span(map.address.0 + part.start - map.offset, part.end - part.start)], Author::Kernel);
            }
        }
        Ok(())
    }
}
