//! From the table's description of a call to the addresses that it has read and written.

use super::table::{Blocking, CallBuffer, shape_of};
use crate::model::{Syscall, Unrecordable};
use crate::replay::engine::landmark::differing_runs;
use crate::replay::engine::ranges::{Ranges, span};
use crate::replay::engine::space::Space;
use std::ops::Range;

const MAX_PIECES: u64 = 1024;
const MAX_UPDATED: u64 = 16 << 20;
const MESSAGE: u64 = 56;
const MESSAGE_WITH_LENGTH: u64 = 64;

/// One [`CallBuffer`], with its pointers followed before the call could change them.
#[derive(Clone)]
enum CallOutput {
    Fixed(Range<u64>),
    Updated {
        address: u64,
        before: Vec<u8>,
    },
    /// Filled in turn, with as many items of this size as the result says.
    Filled {
        pieces: Vec<Range<u64>>,
        item: u64,
    },
    /// Filled in turn, with as many bytes as the number at `length` then says, if the result is above `index`.
    FilledAsSaid {
        pieces: Vec<Range<u64>>,
        length: u64,
        index: Option<i64>,
    },
}

#[derive(Clone)]
pub struct PlannedCall {
    pub call: Syscall,
    pub blocking: Blocking,
    pub input: Vec<Range<u64>>,
    outputs: Vec<CallOutput>,
}

fn number_at(space: &Space, address: u64) -> u64 {
    space.memory.read(address, 4).try_into().map_or(0, |bytes| u32::from_le_bytes(bytes).into())
}

fn pieces_at(space: &Space, array: u64, count: u64) -> Vec<Range<u64>> {
    let bytes = space.memory.read(array, count.min(MAX_PIECES) as usize * 16);
    let (words, _) = bytes.as_chunks();
    let piece = |pair: &[[u8; 8]]| span(u64::from_le_bytes(pair[0]), u64::from_le_bytes(pair[1]));
    words.chunks_exact(2).map(piece).collect()
}

fn first_bytes(pieces: &[Range<u64>], mut length: u64) -> Vec<Range<u64>> {
    let mut filled = Vec::new();
    for piece in pieces {
        let own = length.min(piece.end - piece.start);
        filled.push(span(piece.start, own));
        length -= own;
    }
    filled
}

fn updated(space: &Space, address: u64, length: u64) -> CallOutput {
    CallOutput::Updated { address, before: space.memory.read(address, length.min(MAX_UPDATED) as usize) }
}

/// Adds all but the message's text, and returns the pieces for that.
fn plan_message(space: &Space, header: u64, size: u64, outputs: &mut Vec<CallOutput>) -> Vec<Range<u64>> {
    let field = |index: u64| space.word(header + 8 * index).unwrap_or(0);
    outputs.push(updated(space, header, size));
    outputs.push(updated(space, field(0), u64::from(field(1) as u32)));
    outputs.push(updated(space, field(4), field(5)));
    pieces_at(space, field(2), field(3))
}

fn plan(buffer: CallBuffer, call: &Syscall, space: &Space, outputs: &mut Vec<CallOutput>) {
    use CallBuffer::{Counted, Fixed, Message, Messages, Pieces, Sized, Updated};
    let (Fixed(index, _)
    | Updated(index, _)
    | Counted(index, ..)
    | Sized(index, _)
    | Pieces(index, _)
    | Message(index)
    | Messages(index, _)) = buffer;
    let args = call.args;
    let address = args[index];
    if address == 0 {
        return;
    }
    match buffer {
        Fixed(_, size) => outputs.push(CallOutput::Fixed(span(address, size))),
        Updated(_, size) => outputs.push(updated(space, address, size)),
        Counted(_, count, item) => {
            // The upper half of a register is anything, where the argument is an `int`.
            let count = if item == 1 { args[count] } else { u64::from(args[count] as u32) };
            outputs.push(CallOutput::Filled { pieces: Vec::from([span(address, count.saturating_mul(item))]), item });
        }
        Sized(_, length) => {
            let length = args[length];
            outputs.push(CallOutput::Fixed(span(length, 4)));
            let pieces = Vec::from([span(address, number_at(space, length))]);
            outputs.push(CallOutput::FilledAsSaid { pieces, length, index: None });
        }
        Pieces(_, count) => {
            outputs
                .push(CallOutput::Filled { pieces: pieces_at(space, address, u64::from(args[count] as u32)), item: 1 });
        }
        Message(_) => {
            let pieces = plan_message(space, address, MESSAGE, outputs);
            outputs.push(CallOutput::Filled { pieces, item: 1 });
        }
        Messages(_, count) => {
            for index in 0..u64::from(args[count] as u32).min(MAX_PIECES) {
                let header = address.saturating_add(index * MESSAGE_WITH_LENGTH);
                let pieces = plan_message(space, header, MESSAGE_WITH_LENGTH, outputs);
                outputs.push(CallOutput::FilledAsSaid { pieces, length: header + MESSAGE, index: Some(index as i64) });
            }
        }
    }
}

impl CallOutput {
    fn room(&self) -> Vec<Range<u64>> {
        match self {
            Self::Fixed(range) => Vec::from([range.clone()]),
            Self::Updated { address, before } => Vec::from([span(*address, before.len() as u64)]),
            Self::Filled { pieces, .. } | Self::FilledAsSaid { pieces, .. } => pieces.clone(),
        }
    }
}

impl PlannedCall {
    /// For a thread that is entering the call.
    pub fn new(call: Syscall, space: &Space) -> Result<Self, Unrecordable> {
        const MAX_INPUT: u64 = 64 << 10;
        let shape = shape_of(&call)?;
        let mut outputs = Vec::new();
        for buffer in shape.outputs {
            plan(buffer, &call, space, &mut outputs);
        }
        let mut inputs = Vec::new();
        if let Some(buffer) = shape.input {
            plan(buffer, &call, space, &mut inputs);
        }
        let input = first_bytes(&inputs.iter().flat_map(CallOutput::room).collect::<Vec<_>>(), MAX_INPUT);
        Ok(Self { call, blocking: shape.blocking, input, outputs })
    }

    /// For a call that is not recorded.
    pub fn unknown(call: Syscall) -> Self {
        Self { call, blocking: Blocking::Sometimes, input: Vec::new(), outputs: Vec::new() }
    }

    pub fn writes_before_sleeping(&self) -> bool {
        self.call.number as i64 == libc::SYS_futex && self.blocking == Blocking::Usually && !self.outputs.is_empty()
    }

    /// All that it may write.
    pub fn room(&self) -> Ranges {
        self.outputs.iter().flat_map(CallOutput::room).collect()
    }

    pub fn written(&self, result: i64, space: &Space) -> Vec<Range<u64>> {
        let mut written = Vec::new();
        for output in &self.outputs {
            match output {
                CallOutput::Updated { address, before } => {
                    written.extend(differing_runs(*address, before, &space.memory.read(*address, before.len()), 1));
                }
                _ if result < 0 => {}
                CallOutput::Fixed(range) => written.push(range.clone()),
                CallOutput::Filled { pieces, item } => written.extend(first_bytes(pieces, result as u64 * item)),
                CallOutput::FilledAsSaid { pieces, length, index } => {
                    if index.is_none_or(|index| index < result) {
                        written.extend(first_bytes(pieces, number_at(space, *length)));
                    }
                }
            }
        }
        written.retain(|range| !range.is_empty());
        written
    }
}
