//! Abseil's containers, statuses and times.

use super::printer::Printer;
use super::sequence::{Arrangement, Links, SequenceKind};
use super::subject::{Miss, Reading, Subject, known, require, sequence};
use super::time::{Clock, NANOSECONDS_IN_SECOND, Time};
use super::view::{Description, SummaryPart, View};
use crate::model::{Damage, Unreadable};
use crate::symbols::Type;
use crate::values::reader::{Read, Reader, Value};

const STATUS_CODES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS \
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE \
    DATA_LOSS UNAUTHENTICATED";
/// A status below this is its own code, and no pointer.
const NULL_PAGE: u64 = 4096;
const TICKS_IN_NANOSECOND: u64 = 4;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["absl::flat_hash_map"], |map| hash_table(map, "value", false, SequenceKind::Map)),
    Printer::new(&["absl::flat_hash_set"], |set| hash_table(set, "", false, SequenceKind::Set)),
    Printer::new(&["absl::node_hash_map"], |map| hash_table(map, "", true, SequenceKind::Map)),
    Printer::new(&["absl::node_hash_set"], |set| hash_table(set, "", true, SequenceKind::Set)),
    Printer::new(&["absl::btree_map", "absl::btree_multimap"], |map| b_tree(map, SequenceKind::Map)),
    Printer::new(&["absl::btree_set", "absl::btree_multiset"], |set| b_tree(set, SequenceKind::Set)),
    Printer::new(&["absl::InlinedVector"], inlined_vector),
    Printer::new(&["absl::FixedArray"], |array| {
        array.contiguous(element_at(array, "storage_.data_")?, packed_size(array, "storage_.size_alloc_")?)
    }),
    Printer::new(&["absl::Span"], |span| span.contiguous(span.target("ptr_")?, span.number("len_")?)),
    Printer::new(&["absl::optional"], |optional| optional.optional("engaged_", optional.member("data_")?)),
    Printer::new(&["absl::Status"], status),
    Printer::new(&["absl::StatusOr"], status_or),
    Printer::new(&["absl::Duration"], |duration| time(duration, None)),
    Printer::new(&["absl::Time"], |point| {
        point.inside(&point.member("rep_")?, |since| time(since, Some(Clock::Calendar("UTC"))))
    }),
];

/// Each slot has a control byte, which is negative if it holds nothing.
fn hash_table(table: &Subject<'_>, member: &str, has_nodes: bool, kind: SequenceKind) -> Reading<View> {
    let (control, capacity, length) = (table.number("ctrl_")?, table.number("capacity_")?, table.number("size_")?);
    let first = table.target("slots_")?;
    let element = match (member, has_nodes) {
        (_, true) => known(first.ty.target())?,
        ("", false) => first.ty.clone(),
        _ => table.member_of(&first, member)?.ty,
    };
    require(length <= capacity && capacity.wrapping_add(1).is_power_of_two(), Damage::SizeAndCapacityDisagree)?;
    let (ty, mut slots) = (element.clone(), 0..capacity);
    let next = move |reader: &Reader<'_>| {
        for index in slots.by_ref() {
            reader.check_time()?;
            if reader.exactly(control.wrapping_add(index), 1)?[0] as i8 >= 0 {
                let offset = index.wrapping_mul(first.ty.size());
                let slot = first.part(if has_nodes { first.ty.clone() } else { ty.clone() }, offset);
                return if has_nodes { reader.follow(&slot).map(Some) } else { Ok(Some(slot)) };
            }
        }
        Ok(None)
    };
    sequence(Some(length), element, Arrangement::walked(next), kind)
}

/// A node has its parent, perhaps a generation, four counts of a byte each, its slots, and children unless it is a leaf.
#[derive(Clone, Copy)]
struct BTreeNodes {
    counts: u64,
    slots: u64,
    children: u64,
}

impl BTreeNodes {
    const USED: u64 = 2;
    /// Zero in a node that is no leaf.
    const CAPACITY: u64 = 3;
    const COUNTS: u64 = 4;
    const GENERATION_BYTES: u64 = 4;

    fn count(self, reader: &Reader<'_>, node: u64, which: u64) -> Read<u64> {
        reader.int_at(node.wrapping_add(self.counts + which), 1)
    }

    fn child(self, reader: &Reader<'_>, node: u64, index: u64) -> Read<Option<u64>> {
        if self.count(reader, node, Self::CAPACITY)? != 0 {
            return Ok(None);
        }
        reader.word_at(node.wrapping_add(self.children), index as i64).map(Some)
    }
}

fn b_tree(tree: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let (root, length, element) =
        (tree.number("tree_.root_.value|tree_.root_")?, tree.number("tree_.size_")?, tree.element(kind)?);
    // The root's first two counts are zero, and a generation is not.
    let has_generation = length > 0 && tree.reader.int_at(root.wrapping_add(tree.words(1)), 2)? != 0;
    let counts = tree.words(1) + if has_generation { BTreeNodes::GENERATION_BYTES } else { 0 };
    let slots = (counts + BTreeNodes::COUNTS).next_multiple_of(element.alignment());
    let mut nodes = BTreeNodes { counts, slots, children: 0 };
    // The root's parent is the first leaf, which has as many slots as any inner node.
    let capacity = nodes.count(tree.reader, tree.reader.word(root)?, BTreeNodes::CAPACITY)?;
    nodes.children = (slots + capacity * element.size()).next_multiple_of(tree.words(1));

    let (ty, mut unvisited, mut path) = (element.clone(), Some(root), Vec::new());
    let next = move |reader: &Reader<'_>| {
        while let Some(node) = unvisited {
            if path.len() > Links::MAX_DEPTH {
                return Err(Unreadable::Invalid(Damage::Cycle));
            }
            path.push((node, 0));
            unvisited = nodes.child(reader, node, 0)?;
        }
        while let Some((node, index)) = path.pop() {
            if index < nodes.count(reader, node, BTreeNodes::USED)? {
                path.push((node, index + 1));
                unvisited = nodes.child(reader, node, index + 1)?;
                return Ok(Some(Value::at(ty.clone(), node.wrapping_add(nodes.slots + index * ty.size()))));
            }
        }
        Ok(None)
    };
    sequence(Some(length), element, Arrangement::walked(next), kind)
}

/// A number that is kept together with an allocator, which must take no room.
fn packed_size(container: &Subject<'_>, path: &str) -> Reading<u64> {
    let both = container.member(path)?;
    if both.ty.size() != container.words(1) {
        return Err(Miss::UnknownLayout);
    }
    Ok(container.reader.unsigned(&both)?)
}

fn element_at(container: &Subject<'_>, pointer: &str) -> Reading<Value> {
    Ok(Value::at(container.argument(0)?, container.number(pointer)?))
}

fn inlined_vector(vector: &Subject<'_>) -> Reading<View> {
    let size_and_flag = packed_size(vector, "storage_.metadata_")?;
    let length = size_and_flag >> 1;
    if size_and_flag & 1 == 1 {
        require(length <= vector.number("storage_.data_.allocated.allocated_capacity")?, Damage::SizeBeyondCapacity)?;
        return vector.contiguous(element_at(vector, "storage_.data_.allocated.allocated_data")?, length);
    }
    let (room, element) = (vector.member("storage_.data_.inlined")?, vector.sized_argument(0)?);
    require(length <= room.ty.size() / element.size(), Damage::SizeBeyondCapacity)?;
    vector.contiguous(room.part(element, 0), length)
}

/// Its code, and its message if it has one. A pointer leads to a count, the code and the string.
fn code_and_message(status: &Subject<'_>) -> Reading<(u64, Option<Value>)> {
    const INT: u64 = size_of::<u32>() as u64;
    let word = status.word(0)?;
    if word < NULL_PAGE {
        return Ok((word >> 2, None));
    }
    let shared = word & !1;
    let message = Value::at(status.standard_string()?, shared.wrapping_add(2 * INT));
    Ok((status.reader.half_word(shared.wrapping_add(INT))?.into(), Some(message)))
}

fn status(status: &Subject<'_>) -> Reading<View> {
    let (code, message) = code_and_message(status)?;
    let name = STATUS_CODES.split_whitespace().nth(code as usize);
    let mut description = Description::saying(name.map_or(format!("code {code}"), String::from));
    if let Some(message) = &message {
        description.summary.extend([SummaryPart::Words(": ".into()), SummaryPart::Value(Ok(message.clone()))]);
    }
    let code_type = status.type_named("absl::StatusCode").unwrap_or(Type::int(4, true));
    Ok(description
        .with_accessor("ok", Value::boolean(code == 0))
        .with_accessor("code", Value::from_bits(code_type, code))
        .with_accessor("message", message.unwrap_or(status.reader.made_text(b"")))
        .into())
}

fn status_or(outcome: &Subject<'_>) -> Reading<View> {
    let status = outcome.member("status_")?;
    Ok(match outcome.inside(&status, code_and_message)? {
        (0, _) => View::Outcome { label: "ok ", is_value: true, inner: outcome.member("data_")? },
        _ => View::Outcome { label: "error ", is_value: false, inner: status },
    })
}

/// Seconds, and quarters of a nanosecond.
fn time(duration: &Subject<'_>, clock: Option<Clock>) -> Reading<View> {
    let (seconds, ticks) = (duration.signed("rep_hi_")?, duration.number("rep_lo_")?);
    if ticks == u64::from(u32::MAX) {
        let words = match (clock.is_some(), seconds < 0) {
            (true, true) => "infinite past",
            (true, false) => "infinite future",
            (false, true) => "-inf",
            (false, false) => "inf",
        };
        return Ok(View::Summary(words.into()));
    }
    let ticks_in_second = NANOSECONDS_IN_SECOND * i128::from(TICKS_IN_NANOSECOND);
    Ok(View::Time(Time::in_largest_unit(seconds * ticks_in_second + i128::from(ticks), ticks_in_second, clock)))
}
