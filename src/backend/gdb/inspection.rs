//! Threads, frames, registers and memory, through GDB.

use super::client::{Gdb, at, console, console_at};
use super::events::place;
use super::mi::MiValue;
use super::vectors;
use crate::backend::Inspection;
use crate::backend::common::from_hex;
use crate::model::text::to_hex;
use crate::model::{Error, Frame, FrameRef, Mapping, Pid, Result, Thread, ThreadId, parse_address};
use crate::os;
use crate::symbols::Image;
use std::collections::BTreeMap;
use std::path::Path;

/// Reads `Thread 0x7f00 (LWP 12)`, `process 12`, `LWP 12` or `Thread 11.12`, perhaps with a quoted name after it.
fn os_id_in(target_id: &str) -> Option<Pid> {
    let unnamed = target_id.split('"').next()?.trim().trim_end_matches(')');
    Some(parse_address(unnamed.rsplit([' ', '.']).next()?)? as Pid)
}

impl Gdb {
    /// `None` for a register that only an expression can read: a vector, or an alias such as `pc`.
    fn register_number(&self, name: &str) -> Result<Option<u64>> {
        if vectors::low_lane(name).is_some() {
            return Ok(None);
        }
        if self.state.lock().register_names.is_empty() {
            let reply = self.request("-data-list-register-names")?;
            self.state.lock().register_names =
                reply.fields.get("register-names").items().filter_map(MiValue::as_text).collect();
        }
        Ok(self.state.lock().register_names.iter().position(|other| other == name).map(|index| index as u64))
    }

    fn register_by_expression(&self, frame: FrameRef, name: &str) -> Result<Option<u64>> {
        let lane = vectors::low_lane(name).unwrap_or_default();
        match self.value_of(frame, &format!("(unsigned long long)${name}{lane}")) {
            Ok(value) => Ok(parse_address(&value)),
            Err(Error::Debugger(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn frames_question(thread: ThreadId, start: usize, count: usize) -> String {
    format!("-stack-list-frames --thread {thread} --no-frame-filters {start} {}", start + count.max(1) - 1)
}

fn registers_question(frame: FrameRef, numbers: &[Option<u64>]) -> Option<String> {
    let wanted: Vec<String> = numbers.iter().flatten().map(u64::to_string).collect();
    (!wanted.is_empty()).then(|| format!("-data-list-register-values {} x {}", at(frame), wanted.join(" ")))
}

impl Inspection for Gdb {
    fn threads(&self) -> Result<Vec<Thread>> {
        let thread = |fields: &MiValue| {
            Some(Thread {
                id: fields.number("id")? as ThreadId,
                os_id: os_id_in(&fields.text("target-id")?),
                name: fields.text("name"),
            })
        };
        let mut threads: Vec<_> =
            self.request("-thread-info")?.fields.get("threads").items().filter_map(thread).collect();
        threads.sort_by_key(|thread| thread.id);
        Ok(threads)
    }

    fn frames(&self, thread: ThreadId, start: usize, count: usize) -> Result<Vec<Frame>> {
        let reply = match self.request(&frames_question(thread, start, count)) {
            Err(Error::Debugger(message)) if message.contains("Not enough frames") => return Ok(Vec::new()),
            reply => reply?,
        };
        let frame = |fields: &MiValue| Frame {
            index: fields.number("level").unwrap_or(0) as usize,
            pc: fields.number("addr").unwrap_or(0),
            function: fields.text("func").filter(|name| name != "??"),
            place: place(fields),
            module: fields.get("from").bytes().map(os::path_from_bytes),
            is_user: false,
        };
        Ok(reply.fields.get("stack").items().map(frame).collect())
    }

    fn registers(&self, frame: FrameRef, names: &[&str]) -> Result<Vec<Option<u64>>> {
        let numbers = names.iter().map(|name| self.register_number(name)).collect::<Result<Vec<_>>>()?;
        let mut listed = MiValue::Items(Vec::new());
        if let Some(question) = registers_question(frame, &numbers) {
            listed = self.request(&question)?.fields;
        }
        let mut values = Vec::new();
        for (name, number) in names.iter().zip(numbers) {
            if number.is_some() {
                let item = listed.get("register-values").items().find(|item| item.number("number") == number);
                values.push(item.and_then(|item| item.number("value")));
            } else {
                values.push(self.register_by_expression(frame, name)?);
            }
        }
        Ok(values)
    }

    fn foresee(&self, thread: ThreadId, frames: usize, registers: &[&str]) {
        let numbers: Vec<_> = registers.iter().map(|name| self.register_number(name).ok()?).collect();
        let mut questions = vec![frames_question(thread, 0, frames)];
        questions.extend(registers_question(FrameRef::top(thread), &numbers));
        self.ask_ahead(questions);
    }

    fn whole_register(&self, frame: FrameRef, name: &str) -> Result<Option<u128>> {
        // Only the console has the bits of a floating-point register.
        let printed = self.request(&console_at(frame, &format!("info registers {name}")))?.console;
        Ok(vectors::whole_value(&printed))
    }

    fn set_registers(&self, thread: ThreadId, values: &[(&str, u64)]) -> Result<()> {
        for (name, value) in values {
            self.value_of(FrameRef::top(thread), &format!("${name} = {value:#x}"))?;
        }
        Ok(())
    }

    fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let reply = match self.request(&format!("-data-read-memory-bytes {address:#x} {length}")) {
            Err(Error::Debugger(_)) => return Ok(Vec::new()),
            reply => reply?,
        };
        let first = reply.fields.get("memory").items().find(|block| block.number("begin") == Some(address));
        Ok(first.and_then(|block| block.text("contents")).map(|hex| from_hex(&hex)).unwrap_or_default())
    }

    fn write_memory(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.execute(&format!("-data-write-memory-bytes {address:#x} {}", to_hex(bytes)))
    }

    fn mappings(&self) -> Result<Vec<Mapping>> {
        let mapping = |line: &str| {
            let numbers: Vec<u64> = line.split_whitespace().map_while(parse_address).collect();
            let [start, end, _, file_offset] = numbers[..] else { return None };
            Some(Mapping { start, end, file_offset, path: line[line.find('/')?..].trim().into() })
        };
        let mappings: Vec<_> = match self.request(&console("info proc mappings")) {
            Ok(reply) => reply.console.lines().filter_map(mapping).collect(),
            Err(Error::Debugger(_)) => Vec::new(),
            Err(error) => return Err(error),
        };
        // A stub may have no `/proc` to show.
        if mappings.is_empty() {
            Ok(loaded_files(&self.request(&console("info files"))?.console))
        } else {
            Ok(mappings)
        }
    }
}

/// Reads lines such as `0x1000 - 0x2000 is .text in /lib/libc.so`. Those of the program name no file.
fn loaded_files(listing: &str) -> Vec<Mapping> {
    let program = listing.lines().find_map(|line| line.strip_prefix("Symbols from \"")?.strip_suffix("\"."));
    let mut code = BTreeMap::new();
    let mut ends: BTreeMap<&str, u64> = BTreeMap::new();
    for line in listing.lines() {
        let Some((span, section)) = line.trim().split_once(" is ") else { continue };
        let Some((Some(start), Some(end))) = span.split_once(" - ").map(|(a, b)| (parse_address(a), parse_address(b)))
        else {
            continue;
        };
        let (name, file) = section.split_once(" in ").unwrap_or((section, program.unwrap_or_default()));
        ends.entry(file).and_modify(|last| *last = end.max(*last)).or_insert(end);
        if name == ".text" {
            code.insert(file, start);
        }
    }
    let mapping = |(file, code): (&str, u64)| {
        let image = Image::open(Path::new(file))?;
        let start = code.wrapping_sub(image.section_address(".text")?.0.wrapping_sub(image.first_address().0));
        Some(Mapping { start, end: ends[file], file_offset: 0, path: file.into() })
    };
    code.into_iter().filter_map(mapping).collect()
}
