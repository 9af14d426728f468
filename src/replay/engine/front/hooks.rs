//! Changes to the program's code: traps for what a replay could not repeat, and jumps to the recorder's routines.

use super::state::Front;
use crate::model::{Author, Syscall};
use crate::replay::engine::ranges::{overlap, span};
use crate::replay::engine::space::{maps_of, path_of, range_of};
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::area::{MAX_DESCRIPTORS, Routine};
use crate::replay::engine::x86_64::instructions::{MAX_LENGTH, TRAP, unrepeatable_in};
use crate::replay::engine::x86_64::registers::CALL_LENGTH;
use crate::symbols::{FileAddress, Image};
use object::{Object, ObjectSymbol};
use std::io;
use std::ops::Range;
use std::path::Path;

/// After this many stops for calls on one file, its calls are recorded in the process.
const HOT_FILE: u32 = 100;

impl Front {
    pub(super) fn patch(&mut self, address: u64, bytes: &[u8]) {
        self.discard_breakpoints();
        if self.patches.put(&self.space.memory, address, bytes) {
            self.log_memory([span(address, bytes.len() as u64)], Author::Recorder);
        }
    }

    fn write_area(&self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.space.write(address, bytes)?;
        self.log_memory([span(address, bytes.len() as u64)], Author::Recorder);
        Ok(())
    }

    /// For code that has just been mapped, from `offset` in the file at `path`.
    pub(super) fn trap_unrepeatable(&mut self, path: &Path, mapped: &Range<u64>, offset: u64) {
        self.trap_in(path, mapped, offset, unrepeatable_in);
        if self.shuffler.is_some() && self.births > 1 {
            self.trap_atomics_in(path, mapped, offset);
        }
    }

    pub(super) fn trap_in(
        &mut self,
        path: &Path,
        mapped: &Range<u64>,
        offset: u64,
        find: fn(&Image, FileAddress, &[u8]) -> Vec<FileAddress>,
    ) {
        let Some(image) = Image::open(path) else { return };
        for segment in image.code_segments() {
            if overlap(&span(segment.offset, segment.bytes.len() as u64), &span(offset, mapped.end - mapped.start))
                .is_none()
            {
                continue;
            }
            for found in find(&image, segment.address, segment.bytes) {
                let address = (mapped.start + segment.offset + found.0 - segment.address.0).wrapping_sub(offset);
                if mapped.contains(&address) {
                    self.patch(address, &[TRAP]);
                }
            }
        }
    }

    /// Returns false if it cannot be done.
    fn hook(&mut self, routine: Routine, function: u64) -> Outcome<bool> {
        self.discard_breakpoints();
        let code = self.space.memory.read(function, 2 * MAX_LENGTH);
        let Some(hook) = self.space.area.hook(routine, function, &code) else { return Ok(false) };
        let inside = function + 1..hook.displaced.end;
        let mut pcs = self.threads.values().map(|thread| thread.state.registers.pc());
        if pcs.any(|pc| inside.contains(&pc) || inside.contains(&pc.wrapping_sub(CALL_LENGTH))) {
            return Ok(false);
        }
        self.write_area(hook.slot, &hook.original)?;
        self.patch(function, &hook.jump);
        self.tape.hooks.borrow_mut().push(inside);
        Ok(true)
    }

    pub(super) fn hook_vdso(&mut self) -> Outcome<()> {
        let vdso = self.space.area.vdso.clone();
        if vdso.is_empty() {
            return Ok(());
        }
        self.tape.hooks.borrow_mut().push(vdso.clone());
        let bytes = self.space.read(&vdso);
        for symbol in object::File::parse(&*bytes).map_err(io::Error::other)?.dynamic_symbols() {
            if let Some(routine) = Routine::ALL.into_iter().find(|routine| symbol.name() == Ok(routine.origin().0))
                && !self.hook(routine, vdso.start + symbol.address())?
            {
                return Err(io::Error::other(format!("{} cannot be replaced", routine.origin().0)).into());
            }
        }
        Ok(())
    }

    /// For a call that has stopped the program and has succeeded.
    pub(super) fn consider_shortcut(&mut self, call: &Syscall) -> Outcome<()> {
        let descriptor = u64::from(call.args[0] as u32);
        match call.number as i64 {
            libc::SYS_close => return self.end_shortcuts(span(descriptor, 1)),
            libc::SYS_dup2 | libc::SYS_dup3 => return self.end_shortcuts(span(u64::from(call.args[1] as u32), 1)),
            libc::SYS_close_range => return self.end_shortcuts(descriptor..u64::from(call.args[1] as u32) + 1),
            _ => {}
        }
        let is_its = |routine: &Routine| routine.is_for_files() && routine.origin().1 == call.number as i64;
        let Some(routine) = Routine::ALL.into_iter().find(is_its) else { return Ok(()) };
        // A write to a file that is mapped has to be seen.
        if descriptor >= MAX_DESCRIPTORS || self.memory.has_loose {
            return Ok(());
        }
        let stops = self.shortcuts.stops.entry(descriptor).or_default();
        *stops = stops.saturating_add(1);
        let stops = *stops;
        if stops == HOT_FILE && Path::new(&format!("/proc/{}/fd/{descriptor}", self.current)).is_file() {
            self.write_area(self.space.area.files() + descriptor, &[1])?;
        }
        if stops >= HOT_FILE
            && !self.shortcuts.tried.contains(&call.number)
            && self.space.memory.read(self.space.area.files() + descriptor, 1) == [1]
        {
            self.shortcuts.tried.insert(call.number);
            if let Some(function) = self.library_function(routine.origin().0) {
                self.hook(routine, function)?;
            }
        }
        Ok(())
    }

    pub(super) fn end_shortcuts(&mut self, descriptors: Range<u64>) -> Outcome<()> {
        let ended: Vec<(u64, u32)> =
            self.shortcuts.stops.range(descriptors).map(|(own, stops)| (*own, *stops)).collect();
        for (descriptor, stops) in ended {
            self.shortcuts.stops.remove(&descriptor);
            if stops >= HOT_FILE {
                self.write_area(self.space.area.files() + descriptor, &[0])?;
            }
        }
        Ok(())
    }

    /// The C library's function of that name, if the current thread has made its call from that library.
    fn library_function(&mut self, name: &str) -> Option<u64> {
        let pc = self.registers().pc();
        let map = maps_of(self.current, "maps").ok()?.into_iter().find(|map| range_of(map).contains(&pc))?;
        let path = path_of(self.current, &map).ok()?;
        let image = Image::open(&path)?;
        let function = image.address_of(name)?;
        let holds =
            |address: FileAddress, start: FileAddress, size: usize| span(start.0, size as u64).contains(&address.0);
        let segment = image.code_segments().into_iter().find(|own| holds(function, own.address, own.bytes.len()))?;
        let address = (map.address.0 + segment.offset + function.0 - segment.address.0).wrapping_sub(map.offset);
        // In a program that is linked statically, the name may be that of a function of its own.
        let code = image.unwound_function_at(function)?;
        let is_library = path.file_name()?.as_encoded_bytes().starts_with(b"libc.so");
        (is_library || span(address, code.end.0 - function.0).contains(&pc)).then_some(address)
    }
}
