//! Lists: threads, memory and instructions.

use super::advice::BACKTRACE_OF_THREAD;
use super::places::{self, Places};
use super::text::Text;
use super::words::{count, join};
use crate::backend::Instruction;
use crate::investigate::stack::Group;
use crate::investigate::threads::ThreadGroup;
use crate::model::text::{clip, quote};
use crate::model::{ThreadId, names};

pub const BYTES_PER_ROW: usize = 16;

/// `selected` is marked with a star.
pub fn thread_groups(text: &mut Text, groups: &[ThreadGroup], selected: Option<ThreadId>, room: usize) {
    let mut places = Places::default();
    let mut lines = Vec::new();
    for ThreadGroup { group, state } in groups {
        lines.push(format!("{}: {state}, {}", group_label(group, selected), places.group(group)));
    }
    let left_out = text.quote_within(lines, room);
    if left_out > 0 {
        text.line(format!(
            "{} left out, from thread {} on; {} shows one",
            count(left_out, "group"),
            groups[groups.len() - left_out].group.threads[0].id,
            BACKTRACE_OF_THREAD.with("N")
        ));
    }
}

fn group_label(group: &Group, selected: Option<ThreadId>) -> String {
    let first = &group.threads[0];
    let mut label = String::new();
    if group.threads.iter().any(|thread| Some(thread.id) == selected) {
        label += "* ";
    }
    label += &places::threads(&group.threads);
    if let Some(name) = &first.name
        && group.threads.iter().all(|thread| thread.name == first.name)
    {
        label += &format!(" {}", quote(name));
    }
    if let Some(os_id) = first.os_id
        && group.threads.len() == 1
    {
        label += &format!(" (tid {os_id})");
    }
    label
}

pub fn memory(text: &mut Text, address: u64, bytes: &[u8]) {
    let printable = |byte: &u8| if byte.is_ascii_graphic() || *byte == b' ' { *byte as char } else { '.' };
    for (row, chunk) in bytes.chunks(BYTES_PER_ROW).enumerate() {
        let start = address.wrapping_add((row * BYTES_PER_ROW) as u64);
        let hex = join(chunk.iter().map(|byte| format!("{byte:02x}")), " ");
        let ascii: String = chunk.iter().map(printable).collect();
        text.quote_line(format!("{start:#x}: {hex:47} |{ascii}|"));
    }
}

pub fn instruction(instruction: &Instruction) -> String {
    let mut words = join(instruction.text.split_whitespace(), " ");
    // A call's target comes with its whole signature.
    if let Some((code, target)) = words.split_once(" <").or(words.split_once(" # "))
        && (target.contains("::") || target.starts_with("_Z"))
    {
        let symbol = target.strip_suffix('>').unwrap_or(target).split(['@', '+']).next().unwrap_or(target);
        words = format!("{code} <{}>", names::tidy_function(&names::demangle(symbol)));
    }
    format!("{:#x}: {}", instruction.address, clip(&words, 140))
}
