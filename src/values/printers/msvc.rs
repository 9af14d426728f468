//! Microsoft's standard library, for where Visual Studio's own visualisers are not to be had.

use super::position::Movement;
use super::printer::{Bounds, Printer};
use super::sequence::{Arrangement, Links, SequenceKind};
use super::standard::{self, HASH_MAPS, HASH_SETS, MAPS, SETS, SPANS};
use super::subject::{Miss, Reading, Subject, known, require, sequence};
use super::view::{PointerKind, View};
use crate::model::Damage;
use crate::values::reader::Value;

const LOCAL_STRING_BYTES: u64 = 16;
const DEQUE_BLOCK_BYTES: u64 = 16;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::basic_string"], |string| with_data(string, self::string)),
    Printer::new(&["std::basic_string_view"], |view| view.text(view.target("_Mydata")?, view.number("_Mysize")?)),
    Printer::new(&["std::vector"], |vector| {
        vector.bits(vector.number("_Myvec._Mypair._Myval2._Myfirst")?, vector.number("_Mysize")?)
    })
    .only_if(standard::is_of_bool),
    Printer::new(&["std::vector"], |vector| standard::vector(vector, VECTOR, "_Mypair._Myval2._Myend"))
        .only_if(|record| !standard::is_of_bool(record)),
    Printer::new(&["std::array"], |array| array.view_of("_Elems")),
    Printer::new(SPANS, |span| standard::span(span, "_Mydata", "_Mysize")),
    Printer::new(&["std::initializer_list"], |list| standard::vector(list, LIST, "_Last")),
    Printer::new(&["std::deque"], |deque| with_data(deque, self::deque)),
    Printer::new(&["std::list"], |list| with_data(list, self::list)),
    Printer::new(&["std::forward_list"], |list| with_data(list, forward_list)),
    Printer::new(MAPS, |map| tree(map, SequenceKind::Map)),
    Printer::new(SETS, |set| tree(set, SequenceKind::Set)),
    Printer::new(HASH_MAPS, |map| map.keyed("_List", SequenceKind::Map)),
    Printer::new(HASH_SETS, |set| set.keyed("_List", SequenceKind::Set)),
    Printer::new(&["std::tuple"], tuple),
    Printer::new(&["std::optional"], |optional| optional.optional("_Has_value", optional.member("_Value")?)),
    Printer::new(&["std::variant"], variant),
    Printer::new(&["std::unique_ptr"], |pointer| {
        standard::unique_pointer(pointer, &pointer.member("_Mypair._Myval2")?)
    }),
    Printer::new(&["std::shared_ptr"], |pointer| shared_pointer(pointer, PointerKind::Shared)),
    Printer::new(&["std::weak_ptr"], |pointer| shared_pointer(pointer, PointerKind::Weak)),
    Printer::new(&["std::reference_wrapper"], |wrapper| Ok(View::Transparent(wrapper.target("_Ptr")?))),
    Printer::new(&["std::_Vector_iterator", "std::_Vector_const_iterator"], adjacent_iterator),
    Printer::new(&["std::_String_iterator", "std::_String_const_iterator"], adjacent_iterator),
    Printer::new(&["std::_List_iterator", "std::_List_const_iterator"], node_iterator),
    Printer::new(&["std::_Tree_iterator", "std::_Tree_const_iterator"], node_iterator),
];

const VECTOR: Bounds = Bounds { begin: "_Mypair._Myval2._Myfirst", end: "_Mypair._Myval2._Mylast" };
const LIST: Bounds = Bounds { begin: "_First", end: "_Last" };

/// A container keeps its data in a pair with its allocator.
fn with_data(container: &Subject<'_>, read: fn(&Subject<'_>) -> Reading<View>) -> Reading<View> {
    container.inside(&container.member("_Mypair._Myval2")?, read)
}

fn string(data: &Subject<'_>) -> Reading<View> {
    let (length, capacity, on_heap) = (data.number("_Mysize")?, data.number("_Myres")?, data.target("_Bx._Ptr")?);
    require(length <= capacity, Damage::SizeAndCapacityDisagree)?;
    let is_local = capacity < LOCAL_STRING_BYTES / on_heap.ty.size().max(1);
    data.text(if is_local { data.member("_Bx._Buf")?.part(on_heap.ty, 0) } else { on_heap }, length)
}

/// The table of blocks is a ring.
fn deque(data: &Subject<'_>) -> Reading<View> {
    let table = data.target("_Map")?;
    let element = known(table.ty.target().filter(|element| element.size() > 0))?;
    let per_block = (DEQUE_BLOCK_BYTES / element.size().next_power_of_two()).max(1);
    let (blocks, skipped, length) = (data.number("_Mapsize")?, data.number("_Myoff")?, data.number("_Mysize")?);
    require(length <= blocks.saturating_mul(per_block), Damage::SizeBeyondCapacity)?;
    let ty = element.clone();
    let arrangement = Arrangement::indexed(move |reader, index| {
        let place = skipped.wrapping_add(index);
        let block = reader.word_at(table.address().unwrap_or(0), (place / per_block % blocks.max(1)) as i64)?;
        Ok(Value::at(ty.clone(), block.wrapping_add(place % per_block * ty.size())))
    });
    sequence(Some(length), element, arrangement, SequenceKind::List)
}

/// A member of a node, at its offset from address 0.
fn node_member(subject: &Subject<'_>, node: &Value, name: &str) -> Reading<(Value, u64)> {
    let member = subject.member_of(&Value::at(node.ty.clone(), 0), name)?;
    let offset = known(member.address())?;
    Ok((member, offset))
}

fn list(data: &Subject<'_>) -> Reading<View> {
    let head = data.target("_Myhead")?;
    let ((element, payload), (_, next)) = (node_member(data, &head, "_Myval")?, node_member(data, &head, "_Next")?);
    let end = data.number("_Myhead")?;
    let arrangement = Arrangement::Chain { first: data.reader.word(end.wrapping_add(next))?, end, next, payload };
    sequence(Some(data.number("_Mysize")?), element.ty, arrangement, SequenceKind::List)
}

fn forward_list(data: &Subject<'_>) -> Reading<View> {
    let head = data.target("_Myhead")?;
    let ((element, payload), (_, next)) = (node_member(data, &head, "_Myval")?, node_member(data, &head, "_Next")?);
    sequence(
        None,
        element.ty,
        Arrangement::Chain { first: data.number("_Myhead")?, end: 0, next, payload },
        SequenceKind::List,
    )
}

fn tree(tree: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    tree.inside(&tree.member("_Mypair._Myval2._Myval2")?, |data| {
        let (head, end) = (data.target("_Myhead")?, data.number("_Myhead")?);
        let offset = |name| Ok::<_, Miss>(node_member(data, &head, name)?.1);
        let links = Links { parent: offset("_Parent")?, left: offset("_Left")?, right: offset("_Right")? };
        let (element, payload) = node_member(data, &head, "_Myval")?;
        let first = data.reader.word(end.wrapping_add(links.left))?;
        sequence(Some(data.number("_Mysize")?), element.ty, Arrangement::Tree { first, end, links, payload }, kind)
    })
}

/// It has its first element, and derives from a tuple of the rest.
fn tuple(tuple: &Subject<'_>) -> Reading<View> {
    let mut elements = vec![tuple.member("_Myfirst._Val")?];
    let mut rest = tuple.value.clone();
    while let Some(base) = rest.ty.fields().iter().find(|field| field.is_base) {
        rest = tuple.reader.field(&rest, base)?;
        elements.extend(tuple.member_of(&rest, "_Myfirst._Val").ok());
    }
    Ok(View::Tuple(elements))
}

fn variant(variant: &Subject<'_>) -> Reading<View> {
    let Ok(index) = u64::try_from(variant.signed("_Which")?) else { return Ok(View::Variant(u64::MAX, None)) };
    require(index < variant.record.spelt_arguments().len() as u64, Damage::BadIndex)?;
    Ok(View::Variant(index, Some(variant.member(&("_Tail.".repeat(index as usize) + "_Head"))?)))
}

fn shared_pointer(pointer: &Subject<'_>, kind: PointerKind) -> Reading<View> {
    standard::smart_pointer(pointer, kind, pointer.target("_Ptr")?, Some(standard::owners_in(pointer, "_Rep")?))
}

fn adjacent_iterator(iterator: &Subject<'_>) -> Reading<View> {
    standard::iterator_to(iterator.target("_Ptr")?, Movement::Adjacent)
}

fn node_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let node = iterator.target("_Ptr")?;
    standard::iterator_to(iterator.member_of(&node, "_Myval")?, Movement::Unknown)
}
