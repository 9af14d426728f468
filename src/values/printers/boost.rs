//! Boost's vocabulary types, and the containers of Boost.Container and Boost.Unordered.

use super::printer::Printer;
use super::sequence::{Arrangement, Links, Sequence, SequenceKind};
use super::standard::{self, TreeLayout};
use super::subject::{Miss, Reading, Subject, known, require, sequence};
use super::view::{PointerKind, View};
use crate::model::Damage;
use crate::values::reader::Value;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["boost::optional"], optional),
    Printer::new(&["boost::variant"], variant),
    Printer::new(&["boost::recursive_wrapper"], |wrapper| Ok(View::Transparent(wrapper.target("p_")?))),
    Printer::new(&["boost::shared_ptr"], |pointer| shared_pointer(pointer, PointerKind::Shared)),
    Printer::new(&["boost::weak_ptr"], |pointer| shared_pointer(pointer, PointerKind::Weak)),
    Printer::new(&["boost::intrusive_ptr", "boost::scoped_ptr"], |pointer| {
        standard::smart_pointer(pointer, PointerKind::Other, pointer.target("px")?, None)
    }),
    Printer::new(&["boost::array"], |array| array.view_of("elems")),
    Printer::new(&["boost::circular_buffer"], circular_buffer),
    Printer::new(
        &["boost::container::vector", "boost::container::small_vector", "boost::container::static_vector"],
        vector,
    ),
    Printer::new(&["boost::container::basic_string"], string),
    Printer::new(&["boost::container::deque"], deque),
    Printer::new(&["boost::container::list"], |list| {
        standard::list(list, "m_icont.data_.root_plus_size_.m_header", "m_icont.data_.root_plus_size_.size_", 0)
    }),
    Printer::new(&["boost::container::map", "boost::container::multimap"], |map| tree(map, SequenceKind::Map)),
    Printer::new(&["boost::container::set", "boost::container::multiset"], |set| tree(set, SequenceKind::Set)),
    Printer::new(&["boost::container::flat_map", "boost::container::flat_multimap"], |map| {
        map.keyed("m_flat_tree.m_data.m_seq", SequenceKind::Map)
    }),
    Printer::new(&["boost::container::flat_set", "boost::container::flat_multiset"], |set| {
        set.keyed("m_data.m_seq", SequenceKind::Set)
    }),
    Printer::new(&["boost::unordered::unordered_map", "boost::unordered::unordered_multimap"], |map| {
        hash_table(map, SequenceKind::Map)
    }),
    Printer::new(&["boost::unordered::unordered_set", "boost::unordered::unordered_multiset"], |set| {
        hash_table(set, SequenceKind::Set)
    }),
];

fn optional(optional: &Subject<'_>) -> Reading<View> {
    if let Ok(referred) = optional.target("ptr_") {
        return Ok(View::Optional((referred.address() != Some(0)).then_some(referred)));
    }
    optional.optional("m_initialized", optional.member("m_storage")?.part(optional.argument(0)?, 0))
}

/// A negative index says that the alternative has been moved to the heap.
fn variant(variant: &Subject<'_>) -> Reading<View> {
    let which = variant.signed("which_")?;
    let index = if which < 0 { !which } else { which } as usize;
    require(index < variant.record.spelt_arguments().len(), Damage::BadIndex)?;
    let (storage, ty) = (variant.member("storage_")?, variant.argument(index)?);
    let inner = if which < 0 {
        variant.reader.follow(&storage.part(variant.reader.pointer_type(&ty), 0))?
    } else {
        storage.part(ty, 0)
    };
    Ok(View::Variant(index as u64, Some(inner)))
}

fn shared_pointer(pointer: &Subject<'_>, kind: PointerKind) -> Reading<View> {
    standard::smart_pointer(pointer, kind, pointer.target("px")?, Some(standard::owners_in(pointer, "pn.pi_")?))
}

fn vector(vector: &Subject<'_>) -> Reading<View> {
    let length = vector.number("m_holder.m_size")?;
    if let Ok(room) = vector.member("m_holder.storage") {
        let element = vector.sized_argument(0)?;
        require(length <= room.ty.size() / element.size(), Damage::SizeBeyondCapacity)?;
        return vector.contiguous(room.part(element, 0), length);
    }
    require(length <= vector.number("m_holder.m_capacity")?, Damage::SizeBeyondCapacity)?;
    vector.contiguous(vector.target("m_holder.m_start")?, length)
}

/// The lowest bit says that it is short. The length follows, in the rest of a byte or of a word.
fn string(string: &Subject<'_>) -> Reading<View> {
    let (character, storage) = (standard::character_type(string)?, string.member("members_.m_repr")?);
    string.inside(&storage, |storage| {
        let header = storage.word(0)?;
        if header & 1 == 0 {
            return storage.text(Value::at(character, storage.word(2)?), header >> 1);
        }
        let length = u64::from(header as u8 >> 1);
        require((length + 1) * character.size() < storage.value.ty.size(), Damage::SizeBeyondCapacity)?;
        storage.text(storage.value.part(character.clone(), character.size()), length)
    })
}

fn deque(deque: &Subject<'_>) -> Reading<View> {
    let element = deque.element(SequenceKind::List)?;
    let part = |path: &str| deque.number(&format!("members_.{path}"));
    let elements_between = |from, to| Ok::<_, Miss>(part(to)?.wrapping_sub(part(from)?) / element.size());
    let (table, last_block) = (part("m_start.m_node")?, part("m_finish.m_node")?);
    let per_block = elements_between("m_start.m_first", "m_start.m_last")?.max(1);
    let skipped = elements_between("m_start.m_first", "m_start.m_cur")?;
    let used = elements_between("m_finish.m_first", "m_finish.m_cur")?;
    require(table <= last_block && skipped < per_block && used < per_block, Damage::PointersDisagree)?;
    let length = ((last_block - table) / deque.words(1)).saturating_mul(per_block).saturating_add(used);
    sequence(
        Some(length.wrapping_sub(skipped)),
        element,
        Arrangement::Blocks { table, per_block, skipped },
        SequenceKind::List,
    )
}

fn tree(tree: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let layout = TreeLayout {
        size: "m_icont.size_",
        first_node: "m_icont.holder.root.left_",
        end_node: "m_icont.holder.root",
        links: Links { parent: 0, left: tree.words(1), right: tree.words(2) },
        header: tree.member("m_icont.holder.root")?.ty.size(),
    };
    standard::tree(tree, layout, kind)
}

/// All nodes are in one chain, which starts at the bucket after the last. A node has its link and its bucket's number.
fn hash_table(table: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let (length, count) = (table.number("table_.size_")?, table.number("table_.bucket_count_")?);
    let first = if length == 0 { 0 } else { table.reader.word_at(table.number("table_.buckets_")?, count as i64)? };
    table.chain(Some(length), first, table.words(2), kind)
}

fn circular_buffer(buffer: &Subject<'_>) -> Reading<View> {
    let (start, length) = (buffer.target("m_buff")?, buffer.number("m_size")?);
    let index_of =
        |path| known(buffer.number(path)?.wrapping_sub(buffer.number("m_buff")?).checked_div(start.ty.size()));
    let (capacity, first) = (index_of("m_end")?, index_of("m_first")?);
    require(length <= capacity && first <= capacity, Damage::SizeBeyondCapacity)?;
    let element = start.ty.clone();
    let arrangement = Arrangement::indexed(move |_, index| {
        let place = first.wrapping_add(index) % capacity.max(1);
        Ok(start.part(start.ty.clone(), place.wrapping_mul(start.ty.size())))
    });
    Ok(View::Sequence(Sequence { length: Some(length), element, arrangement, kind: SequenceKind::List }))
}
