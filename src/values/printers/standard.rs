//! What libstdc++ and libc++ share: the types that they build alike, and the steps that differ only in members' names.

use super::nodes::payload_offset;
use super::position::{Movement, Position};
use super::printer::{Bounds, Printer};
use super::recipe::Recipe;
use super::sequence::{Arrangement, Links, SequenceKind};
use super::subject::{Miss, Reading, Subject, require, sequence};
use super::view::{PointerKind, View};
use crate::model::{Damage, Term};
use crate::symbols::{RecordType, Type};
use crate::values::reader::Value;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::array"], |_| Ok(View::Tuple(Vec::new()))).only_if(has_no_elements),
    Printer::new(&["std::stack", "std::queue", "std::priority_queue"], |adaptor| adaptor.view_of("c")),
    Printer::new(&["std::tuple"], |tuple| Ok(View::Tuple(tuple_elements(tuple, tuple.value)?))),
    Printer::new(&["std::atomic"], |atomic| Ok(View::Transparent(atomic.value.part(atomic.argument(0)?, 0))))
        .with_recipe(|atomic| Ok(Recipe::Transparent(Term::Object, atomic.argument(0)?))),
    Printer::new(&["std::lock_guard", "std::unique_lock", "std::scoped_lock", "std::condition_variable"], name_only),
];

pub const MAPS: &[&str] = &["std::map", "std::multimap"];
pub const SETS: &[&str] = &["std::set", "std::multiset"];
pub const HASH_MAPS: &[&str] = &["std::unordered_map", "std::unordered_multimap"];
pub const HASH_SETS: &[&str] = &["std::unordered_set", "std::unordered_multiset"];
pub const SPANS: &[&str] = &["std::span", "std::initializer_list"];
pub const MUTEXES: &[&str] = &["std::mutex", "std::recursive_mutex", "std::timed_mutex"];

pub fn is_of_bool(record: &RecordType) -> bool {
    record.spelt_arguments().first() == Some(&"bool")
}

/// It has everything in an inline namespace, whose name its vendor chooses.
pub fn is_in_libcxx(record: &RecordType) -> bool {
    const OF_LIBSTDCXX: [&str; 4] = ["std::__cxx11::", "std::__cxx1998::", "std::__debug::", "std::__8::"];
    record.raw_name.starts_with("std::__") && !OF_LIBSTDCXX.iter().any(|start| record.raw_name.starts_with(start))
}

fn has_no_elements(array: &RecordType) -> bool {
    array.spelt_arguments().last().is_some_and(|length| length.starts_with('0'))
}

fn name_only(subject: &Subject<'_>) -> Reading<View> {
    Ok(View::Summary(subject.record.standard.clone().unwrap_or_default()))
}

pub fn character_type(string: &Subject<'_>) -> Reading<Type> {
    let data = string.reader.platform.data();
    let size = match string.record.spelt_arguments().first().copied() {
        Some("wchar_t") => data.wide_char_size,
        Some("char32_t") => 4,
        Some("char16_t") => 2,
        Some("char" | "char8_t" | "unsigned char" | "signed char") => 1,
        _ => return Err(Miss::UnknownLayout),
    };
    Ok(Type::character(size, data))
}

pub fn vector(vector: &Subject<'_>, bounds: Bounds, capacity_end: &str) -> Reading<View> {
    let first = vector.target(bounds.begin)?;
    let begin = first.address().unwrap_or(0);
    let end = vector.number(bounds.end)?;
    let capacity_end = vector.number(capacity_end).unwrap_or(end);
    let size = first.ty.size().max(1);
    require(begin <= end && end <= capacity_end && (end - begin).is_multiple_of(size), Damage::PointersDisagree)?;
    vector.contiguous(first, (end - begin) / size)
}

pub fn span(span: &Subject<'_>, data: &str, length: &str) -> Reading<View> {
    let length = match span.number(length) {
        // A fixed extent is only in the type.
        Err(Miss::UnknownLayout) => span.spelt_number(1)? as u64,
        length => length?,
    };
    span.contiguous(span.target(data)?, length)
}

/// A ring of nodes through the one that is in the list itself. `next` is the offset of the forward link.
pub fn list(list: &Subject<'_>, own_node: &str, size: &str, next: u64) -> Reading<View> {
    let element = list.element(SequenceKind::List)?;
    let end = list.address_of(own_node)?;
    let first = list.reader.word(end.wrapping_add(next))?;
    let payload = payload_offset(&list.value.ty, list.words(2), &element);
    sequence(list.number(size).ok(), element, Arrangement::Chain { first, end, next, payload }, SequenceKind::List)
}

pub struct TreeLayout {
    pub size: &'static str,
    pub first_node: &'static str,
    pub end_node: &'static str,
    pub links: Links,
    /// The bytes that a node has before its element.
    pub header: u64,
}

pub fn tree(tree: &Subject<'_>, layout: TreeLayout, kind: SequenceKind) -> Reading<View> {
    let element = tree.element(kind)?;
    let length = tree.number(layout.size)?;
    let first = tree.number(layout.first_node)?;
    let end = tree.address_of(layout.end_node)?;
    require((length == 0) == (first == end), Damage::SizeAndNodesDisagree)?;
    let payload = payload_offset(&tree.value.ty, layout.header, &element);
    sequence(Some(length), element, Arrangement::Tree { first, end, links: layout.links, payload }, kind)
}

/// Both libraries keep each element in a base class of its own, whose first template argument is its index.
pub fn tuple_elements(subject: &Subject<'_>, tuple: &Value) -> Reading<Vec<Value>> {
    let mut leaves = Vec::new();
    let mut open = vec![tuple.clone()];
    while let Some(part) = open.pop() {
        let Some(record) = part.ty.record() else { continue };
        let mut fields = Vec::new();
        for field in record.fields() {
            fields.push(subject.reader.field(&part, field)?);
        }
        if matches!(record.standard.as_deref(), Some("_Head_base" | "__tuple_leaf")) {
            if let Some(element) = fields.first() {
                leaves.push((subject.inside(&part, |leaf| leaf.spelt_number(0)).ok(), element.clone()));
            }
        } else if record.is_complete {
            open.extend(fields);
        } else {
            return Err(Miss::UnknownLayout);
        }
    }
    leaves.sort_by_key(|(index, _)| *index);
    Ok(leaves.into_iter().map(|(_, element)| element).collect())
}

pub fn optional(optional: &Subject<'_>, flag: &str) -> Reading<View> {
    optional.optional(flag, optional.value.part(optional.argument(0)?, 0))
}

/// The alternatives are a union of the first and of the rest, which is such a union again.
pub struct VariantLayout {
    pub index: &'static str,
    pub alternatives: &'static str,
    pub first: &'static str,
    pub rest: &'static str,
}

pub fn variant(variant: &Subject<'_>, layout: VariantLayout) -> Reading<View> {
    let index = variant.number(layout.index)?;
    if matches!(index, 0xff | 0xffff | 0xffff_ffff) {
        return Ok(View::Variant(index, None));
    }
    require(index < variant.record.spelt_arguments().len() as u64, Damage::BadIndex)?;
    let mut alternatives = variant.member(layout.alternatives)?;
    for _ in 0..index {
        alternatives = variant.member_of(&alternatives, layout.rest)?;
    }
    let holder = variant.member_of(&alternatives, layout.first)?;
    Ok(View::Variant(index, Some(holder.part(first_argument(&holder.ty)?, 0))))
}

pub fn first_argument(ty: &Type) -> Reading<Type> {
    let record = ty.record().ok_or(Miss::UnknownLayout)?;
    record.type_arguments().first().cloned().ok_or(Miss::UnknownLayout)
}

pub fn unique_pointer(subject: &Subject<'_>, pointer: &Value) -> Reading<View> {
    if !pointer.ty.is_pointer() {
        return Err(Miss::UnknownLayout);
    }
    smart_pointer(subject, PointerKind::Unique, subject.reader.follow(pointer)?, None)
}

/// In C, only its typedef has a name.
pub fn posix_printer(record: &RecordType, ty: &Type) -> Option<fn(&Subject<'_>) -> Reading<View>> {
    if !record.is_union {
        return None;
    }
    let name = ty.name();
    if name.ends_with("pthread_mutex_t") {
        Some(|own| mutex(own, ""))
    } else if name.ends_with("pthread_cond_t") {
        Some(|_| Ok(View::Summary("pthread_cond_t".into())))
    } else {
        None
    }
}

/// `native` is the path to the members of the `pthread_mutex_t`.
pub fn mutex(mutex: &Subject<'_>, native: &str) -> Reading<View> {
    let lock = mutex.number(&format!("{native}__data.__lock"))?;
    let owner = mutex.number(&format!("{native}__data.__owner"))?;
    Ok(View::Summary(if lock == 0 { "unlocked".into() } else { format!("locked by tid {owner}") }))
}

pub fn iterator_to(target: Value, movement: Movement) -> Reading<View> {
    Ok(View::Iterator(Position::new(target, movement)))
}

/// How the nodes of a container are linked, and how many bytes each has before its element.
#[derive(Clone, Copy)]
pub enum Nodes {
    Chain { header: u64, next: u64, previous: Option<u64> },
    Tree { header: u64, links: Links },
}

/// An iterator that is a pointer to a node.
pub fn node_iterator(iterator: &Subject<'_>, nodes: Nodes) -> Reading<View> {
    if let Ok(element) = iterator.argument(0) {
        return node_iterator_to(iterator, nodes, element);
    }
    let reference = iterator.record.result_of("operator*").ok_or(Miss::UnknownLayout)?;
    node_iterator_to(iterator, nodes, reference.target().ok_or(Miss::UnknownLayout)?)
}

pub fn node_iterator_to(iterator: &Subject<'_>, nodes: Nodes, element: Type) -> Reading<View> {
    let (Nodes::Chain { header, .. } | Nodes::Tree { header, .. }) = nodes;
    let payload = payload_offset(&iterator.value.ty, header, &element);
    let movement = match nodes {
        Nodes::Chain { next, previous, .. } => Movement::Chain { payload, next, previous },
        Nodes::Tree { links, .. } => Movement::Tree { payload, links },
    };
    let node = iterator.word(0)?;
    iterator_to(Value::at(element, if node == 0 { 0 } else { node.wrapping_add(payload) }), movement)
}

pub fn smart_pointer(subject: &Subject<'_>, kind: PointerKind, target: Value, owners: Option<i64>) -> Reading<View> {
    let owns_array = subject.record.spelt_arguments().first().is_some_and(|owned| owned.ends_with("[]"));
    Ok(View::Pointer {
        kind: if owns_array && kind != PointerKind::Weak { PointerKind::Array } else { kind },
        target,
        owners,
    })
}

/// For a control block that has the count in an `int` after its vtable pointer.
pub fn owners_in(pointer: &Subject<'_>, control: &str) -> Reading<i64> {
    Ok(match pointer.number(control)? {
        0 => 0,
        control => (pointer.reader.word_at(control, 1)? as i32).into(),
    })
}
