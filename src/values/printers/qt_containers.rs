//! The containers of Qt 5 and Qt 6. Their shared data is read by offset, since Qt's own library defines those types.

use super::printer::Printer;
use super::sequence::{Arrangement, Links, Sequence, SequenceKind, Visited};
use super::subject::{MAX_LENGTH, Miss, Reading, Subject, known, require, sequence};
use super::view::{View, entry_type, map_entry};
use crate::model::Damage;
use crate::symbols::{Type, TypeKind};
use crate::values::reader::{Read, Reader, Value};

pub const INT: u64 = size_of::<i32>() as u64;
/// Qt 5 keeps these in a list's own slots, if they fit.
const MOVABLE: [&str; 14] = [
    "QString",
    "QByteArray",
    "QChar",
    "QUrl",
    "QDate",
    "QTime",
    "QDateTime",
    "QPoint",
    "QSize",
    "QStringList",
    "QFileInfo",
    "QList",
    "QVector",
    "QMap",
];
const SPAN_SLOTS: u64 = 128;
const UNUSED_SLOT: u64 = 0xff;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["QList"], |list| if is_qt5(list)? { pointer_list(list) } else { vector(list) }),
    Printer::new(&["QVector"], vector),
    Printer::new(&["QVarLengthArray"], |array| {
        array.contiguous(Value::at(array.argument(0)?, array.number("ptr")?), array.number("s")?)
    }),
    Printer::new(&["QMap", "QMultiMap"], |map| if is_qt5(map)? { tree(map) } else { wrapped_map(map) }),
    Printer::new(&["QHash"], |hash| if is_qt5(hash)? { chained_hash(hash) } else { spanned_hash(hash) }),
    Printer::new(&["QMultiHash"], |hash| if is_qt5(hash)? { chained_hash(hash) } else { multi_hash(hash) }),
    Printer::new(&["QSet"], set),
];

pub fn is_qt5(object: &Subject<'_>) -> Reading<bool> {
    let has = |library: &str| object.reader.modules.all().iter().any(|module| module.name().contains(library));
    match (has("Qt5Core"), has("Qt6Core")) {
        (true, false) => Ok(true),
        (false, true) => Ok(false),
        // Qt is linked statically, or is a framework, whose name has no version.
        _ => Ok(known(Some(object.type_named("QString")?.size()).filter(|size| *size > 0))? == object.words(1)),
    }
}

/// The first element and the length of a string or a vector.
pub fn array_data(array: &Subject<'_>, element: Type) -> Reading<(Value, u64)> {
    if !is_qt5(array)? {
        return Ok((Value::at(element, array.word(1)?), array.word(2)?));
    }
    // A count of owners, the length, the capacity, and the distance to the elements.
    let header = array.word(0)?;
    let distance = array.reader.word(header.wrapping_add((3 * INT).next_multiple_of(array.words(1))))?;
    let first = header.wrapping_add(distance) & (u64::MAX >> (u64::from(u64::BITS) - array.words(8)));
    Ok((Value::at(element, first), array.reader.half_word(header.wrapping_add(INT))?.into()))
}

fn vector(vector: &Subject<'_>) -> Reading<View> {
    let (first, length) = array_data(vector, vector.argument(0)?)?;
    vector.contiguous(first, length)
}

/// Four numbers, of which the last two are the first used slot and the end, and then the slots.
fn pointer_list(list: &Subject<'_>) -> Reading<View> {
    let (header, element) = (list.word(0)?, list.argument(0)?);
    let number = |index: u64| list.reader.half_word(header.wrapping_add(index * INT));
    let (begin, end) = (number(2)?, number(3)?);
    require(begin <= end && end <= number(1)?, Damage::SizeBeyondCapacity)?;
    let slots = list.reader.words_from(header.wrapping_add(4 * INT), begin.into());
    let is_in_place = begin == end || is_kept_in_place(list, &element, list.reader.word(slots)?)?;
    let ty = element.clone();
    let element_at = move |reader: &Reader<'_>, index| {
        let slot = reader.words_from(slots, index as i64);
        Ok(Value::at(ty.clone(), if is_in_place { slot } else { reader.word(slot)? }))
    };
    sequence(Some((end - begin).into()), element, Arrangement::indexed(element_at), SequenceKind::List)
}

/// A class's author chooses that, and the debug info seldom says. A slot that points to an object is a heap address.
fn is_kept_in_place(list: &Subject<'_>, element: &Type, first_slot: u64) -> Reading<bool> {
    let name = element.class_name();
    let is_plain = element.record().is_none() && !matches!(element.kind(), TypeKind::Enum { .. });
    if element.size() > list.words(1) {
        return Ok(false);
    }
    if is_plain || MOVABLE.contains(&name.split('<').next().unwrap_or_default()) {
        return Ok(true);
    }
    let traits = list.type_named(&format!("QTypeInfo<{name}>")).ok();
    if let Some((_, is_static)) = traits.and_then(|traits| traits.constant("isStatic")) {
        return Ok(is_static.first() == Some(&0));
    }
    if !first_slot.is_multiple_of(list.words(2)) || list.reader.word(first_slot).is_err() {
        return Ok(true);
    }
    if (1..list.words(1)).contains(&element.size()) { Ok(false) } else { Err(Miss::UnknownLayout) }
}

/// Where a node has its key and its value, after `header` bytes.
#[derive(Clone)]
struct EntryLayout {
    key: (Type, u64),
    value: (Type, u64),
}

impl EntryLayout {
    fn of(map: &Subject<'_>, header: u64) -> Reading<Self> {
        let (key, value) = (map.sized_argument(0)?, map.sized_argument(1)?);
        let key_offset = header.next_multiple_of(key.alignment());
        let value_offset = (key_offset + key.size()).next_multiple_of(value.alignment());
        Ok(Self { key: (key, key_offset), value: (value, value_offset) })
    }

    fn at(&self, node: u64) -> Value {
        let part = |(ty, offset): &(Type, u64)| Value::at(ty.clone(), node.wrapping_add(*offset));
        map_entry(part(&self.key), part(&self.value))
    }
}

fn entries(length: u64, arrangement: Arrangement) -> Reading<View> {
    sequence(Some(length), entry_type(), arrangement, SequenceKind::Map)
}

fn no_entries() -> Reading<View> {
    entries(0, Arrangement::walked(|_| Ok(None)))
}

fn wrapped_map(map: &Subject<'_>) -> Reading<View> {
    let shared = map.target("d.d.ptr|d.d")?;
    if shared.address() == Some(0) { no_entries() } else { map.inside(&shared, |shared| shared.view_of("m")) }
}

/// A count of owners, the size, the node that is the end, and the first node.
fn tree(map: &Subject<'_>) -> Reading<View> {
    let (shared, layout) = (map.word(0)?, EntryLayout::of(map, map.words(3))?);
    let (length, end) = (map.reader.half_word(shared.wrapping_add(INT))?, shared.wrapping_add(2 * INT));
    let links = Links { parent: 0, left: map.words(1), right: map.words(2) };
    let arrangement = Arrangement::Tree { first: map.reader.word_at(end, 3)?, end, links, payload: 0 };
    let nodes = Sequence { length: Some(length.into()), element: Type::void(), arrangement, kind: SequenceKind::Map };
    entries(length.into(), nodes.mapped(move |_, node| Ok(layout.at(node.address().unwrap_or(0)))).arrangement)
}

/// Each bucket's chain ends at the shared data, which has two pointers and then five numbers. A node has a link and a hash.
fn chained_hash(hash: &Subject<'_>) -> Reading<View> {
    let (shared, layout) = (hash.word(0)?, EntryLayout::of(hash, hash.words(1) + INT)?);
    let number = |index: u64| hash.reader.half_word(shared.wrapping_add(hash.words(2) + index * INT));
    let (table, mut buckets) = (hash.reader.word_at(shared, 1)?, 0..i64::from(number(4)?));
    let (mut node, mut visited) = (shared, Visited::default());
    let next = move |reader: &Reader<'_>| {
        while node == shared {
            reader.check_time()?;
            let Some(bucket) = buckets.next() else { return Ok(None) };
            node = reader.word_at(table, bucket)?;
        }
        visited.add(node)?;
        let entry = layout.at(node);
        node = reader.word(node)?;
        Ok(Some(entry))
    };
    entries(number(1)?.into(), Arrangement::walked(next))
}

/// Qt 6's buckets are in spans. Each has a byte for every bucket, which is an index into the span's own nodes.
#[derive(Clone)]
struct SpannedNodes {
    spans: u64,
    buckets: std::ops::Range<u64>,
    node_size: u64,
}

impl SpannedNodes {
    fn of(hash: &Subject<'_>, node: &Type) -> Reading<Self> {
        let shared = hash.word(0)?;
        let buckets = hash.reader.word_at(shared, 2)?;
        require(buckets < MAX_LENGTH && hash.reader.word_at(shared, 1)? <= buckets, Damage::SizeBeyondCapacity)?;
        Ok(Self { spans: hash.reader.word_at(shared, 4)?, buckets: 0..buckets, node_size: node.size() })
    }

    fn advance(&mut self, reader: &Reader<'_>) -> Read<Option<u64>> {
        for bucket in self.buckets.by_ref() {
            reader.check_time()?;
            let span = self.spans.wrapping_add(bucket / SPAN_SLOTS * reader.words_from(SPAN_SLOTS, 2));
            let index = reader.int_at(span.wrapping_add(bucket % SPAN_SLOTS), 1)?;
            if index != UNUSED_SLOT {
                return Ok(Some(reader.word(span.wrapping_add(SPAN_SLOTS))?.wrapping_add(index * self.node_size)));
            }
        }
        Ok(None)
    }
}

fn spanned_hash(hash: &Subject<'_>) -> Reading<View> {
    if hash.word(0)? == 0 {
        return no_entries();
    }
    let layout = EntryLayout::of(hash, 0)?;
    let is_of_set = layout.value.0.class_name() == "QHashDummyValue";
    let node = if is_of_set { layout.key.0.clone() } else { Type::pair(&layout.key.0, &layout.value.0) };
    let mut nodes = SpannedNodes::of(hash, &node)?;
    let next = move |reader: &Reader<'_>| Ok(nodes.advance(reader)?.map(|node| layout.at(node)));
    entries(hash.reader.word_at(hash.word(0)?, 1)?, Arrangement::walked(next))
}

/// A node has its key and a chain of values, each with its link after it.
fn multi_hash(hash: &Subject<'_>) -> Reading<View> {
    if hash.word(0)? == 0 {
        return no_entries();
    }
    let (key, value) = (hash.sized_argument(0)?, hash.sized_argument(1)?);
    let mut nodes = SpannedNodes::of(hash, &Type::pair(&key, &hash.reader.size_type()))?;
    let (mut node, mut link) = (0, 0);
    let next = move |reader: &Reader<'_>| {
        let after =
            |start: u64, ty: &Type| reader.word(start.wrapping_add(ty.size().next_multiple_of(reader.word_size())));
        while link == 0 {
            let Some(following) = nodes.advance(reader)? else { return Ok(None) };
            node = following;
            link = after(node, &key)?;
        }
        let entry = map_entry(Value::at(key.clone(), node), Value::at(value.clone(), link));
        link = after(link, &value)?;
        Ok(Some(entry))
    };
    entries(hash.number("m_size")?, Arrangement::walked(next))
}

fn set(set: &Subject<'_>) -> Reading<View> {
    let entries = known(set.view_of("q_hash")?.into_sequence())?;
    let keys = entries.mapped(|reader, entry| reader.child(&entry, "first").unwrap_or(Ok(entry)));
    Ok(View::Sequence(Sequence { element: set.argument(0)?, kind: SequenceKind::Set, ..keys }))
}
