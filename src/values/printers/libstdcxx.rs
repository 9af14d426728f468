//! GCC's standard library.

use super::position::{Movement, Position};
use super::printer::{Bounds, Printer};
use super::recipe::{self, Recipe};
use super::sequence::{Arrangement, Links, SequenceKind};
use super::standard::{self, HASH_MAPS, HASH_SETS, MAPS, MUTEXES, Nodes, SETS, SPANS, TreeLayout, VariantLayout};
use super::subject::{Miss, Reading, Subject, require, sequence};
use super::view::{PointerKind, View};
use crate::model::{Damage, Term};
use crate::platform::System;
use crate::symbols::{Type, TypeKind};
use crate::values::reader::Value;

const VECTOR: Bounds = Bounds { begin: "_M_impl._M_start", end: "_M_impl._M_finish" };
const VARIANT: VariantLayout =
    VariantLayout { index: "_M_index", alternatives: "_M_u", first: "_M_first", rest: "_M_rest" };
const LOCAL_STRING_BYTES: u64 = 16;
const DEQUE_BLOCK_BYTES: u64 = 512;
/// A colour and three links.
const TREE_HEADER_WORDS: u64 = 4;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::basic_string"], string)
        .only_if(|record| !standard::is_in_libcxx(record))
        .with_recipe(string_recipe),
    Printer::new(&["std::basic_string_view"], |view| view.text(view.target("_M_str")?, view.number("_M_len")?))
        .with_recipe(|view| recipe::text_view(view, "_M_str", "_M_len")),
    Printer::new(&["std::vector"], bit_vector).only_if(standard::is_of_bool),
    Printer::new(&["std::vector"], |vector| standard::vector(vector, VECTOR, "_M_impl._M_end_of_storage"))
        .only_if(|record| !standard::is_of_bool(record))
        .with_recipe(|vector| recipe::between(vector, VECTOR.begin, VECTOR.end)),
    Printer::new(&["std::array"], |array| array.view_of("_M_elems"))
        .with_recipe(|array| recipe::array(array, "_M_elems")),
    Printer::new(SPANS, |span| standard::span(span, "_M_ptr|_M_array", "_M_extent._M_extent_value|_M_len"))
        .with_recipe(|span| recipe::span(span, "_M_ptr|_M_array", "_M_extent._M_extent_value|_M_len")),
    Printer::new(&["std::deque"], deque).with_recipe(deque_recipe),
    Printer::new(&["std::list"], |list| standard::list(list, "_M_impl._M_node", "_M_impl._M_node._M_size", 0))
        .with_recipe(|list| recipe::counted(list, "_M_impl._M_node._M_size")),
    Printer::new(&["std::forward_list"], forward_list),
    Printer::new(MAPS, |map| tree(map, SequenceKind::Map)).with_recipe(tree_recipe),
    Printer::new(SETS, |set| tree(set, SequenceKind::Set)).with_recipe(tree_recipe),
    Printer::new(HASH_MAPS, |map| hash_table(map, SequenceKind::Map)).with_recipe(hash_table_recipe),
    Printer::new(HASH_SETS, |set| hash_table(set, SequenceKind::Set)).with_recipe(hash_table_recipe),
    Printer::new(&["std::optional"], |optional| standard::optional(optional, "_M_payload._M_engaged"))
        .with_recipe(|optional| recipe::optional(optional, "_M_payload._M_engaged")),
    Printer::new(&["std::variant"], |variant| standard::variant(variant, VARIANT)),
    Printer::new(&["std::unique_ptr"], unique_pointer).with_recipe(unique_pointer_recipe),
    Printer::new(&["std::shared_ptr"], |pointer| shared_pointer(pointer, PointerKind::Shared))
        .with_recipe(|pointer| recipe::pointer(pointer, "_M_ptr")),
    Printer::new(&["std::weak_ptr"], |pointer| shared_pointer(pointer, PointerKind::Weak)),
    Printer::new(&["std::reference_wrapper"], |wrapper| Ok(View::Transparent(wrapper.target("_M_data")?)))
        .with_recipe(|wrapper| recipe::reference(wrapper, "_M_data")),
    Printer::new(MUTEXES, |mutex| standard::mutex(mutex, "_M_mutex.")),
    Printer::new(MUTEXES, mingw_mutex),
    Printer::new(&["std::__normal_iterator"], |iterator| {
        standard::iterator_to(iterator.target("_M_current")?, Movement::Adjacent)
    }),
    Printer::new(&["std::_Deque_iterator"], deque_iterator),
    Printer::new(&["std::_Fwd_list_iterator", "std::_Fwd_list_const_iterator"], singly_linked_iterator),
    Printer::new(&["std::_Node_iterator", "std::_Node_const_iterator"], singly_linked_iterator),
    Printer::new(&["std::_List_iterator", "std::_List_const_iterator"], |iterator| {
        let nodes = Nodes::Chain { header: iterator.words(2), next: 0, previous: Some(iterator.words(1)) };
        standard::node_iterator(iterator, nodes)
    }),
    Printer::new(&["std::_Rb_tree_iterator", "std::_Rb_tree_const_iterator"], tree_iterator),
];

/// A pointer, a length, and then either the capacity or a short string's characters.
fn string(string: &Subject<'_>) -> Reading<View> {
    let character = standard::character_type(string)?;
    let size = string.value.ty.size();
    if size == string.words(1) {
        // The copy-on-write string of the old ABI keeps its length before the characters.
        let data = string.word(0)?;
        return string.text(Value::at(character, data), string.reader.word_at(data, -3)?);
    }
    if size != string.words(2) + LOCAL_STRING_BYTES {
        return Err(Miss::UnknownLayout);
    }
    let capacity = match string.value.address() {
        None => u64::MAX,
        Some(address) if string.word(0).is_ok_and(|data| data == address.wrapping_add(string.words(2))) => {
            (LOCAL_STRING_BYTES - 1) / character.size()
        }
        Some(_) => string.word(2)?,
    };
    let length = string.word(1)?;
    require(length <= capacity && string.word(0)? != 0, Damage::SizeAndCapacityDisagree)?;
    string.text(Value::at(character, string.word(0)?), length)
}

fn string_recipe(string: &Subject<'_>) -> Reading<Recipe> {
    // Microsoft's has the same size.
    if string.member("_Mypair").is_ok() {
        return Err(Miss::UnknownLayout);
    }
    let first = string.stored_word(0).provided(string.stored_word(0));
    let length = match string.value.ty.size() {
        size if size == string.words(1) => (first.clone() - string.words(3)).word(),
        size if size == string.words(2) + LOCAL_STRING_BYTES => string.stored_word(1),
        _ => return Err(Miss::UnknownLayout),
    };
    Ok(Recipe::Text { first, length, character: standard::character_type(string)? })
}

fn bit_vector(vector: &Subject<'_>) -> Reading<View> {
    let base = vector.number("_M_impl._M_start._M_p")?;
    let whole_bytes = vector.number("_M_impl._M_finish._M_p")?.wrapping_sub(base);
    let further_bits = vector.number("_M_impl._M_finish._M_offset")?;
    vector.bits(base, whole_bytes.wrapping_mul(u8::BITS.into()).wrapping_add(further_bits))
}

fn deque(deque: &Subject<'_>) -> Reading<View> {
    let element = deque.element(SequenceKind::List)?;
    let per_block = block_length(element.size());
    let (table, skipped) = deque_position(deque, "_M_start", element.size())?;
    let (last_block, used) = deque_position(deque, "_M_finish", element.size())?;
    require(table != 0 && table <= last_block && skipped < per_block && used < per_block, Damage::PointersDisagree)?;
    let whole_blocks = (last_block - table) / deque.words(1);
    let length = whole_blocks.saturating_mul(per_block).saturating_add(used).wrapping_sub(skipped);
    sequence(Some(length), element, Arrangement::Blocks { table, per_block, skipped }, SequenceKind::List)
}

fn block_length(element_size: u64) -> u64 {
    (DEQUE_BLOCK_BYTES / element_size).max(1)
}

fn deque_recipe(deque: &Subject<'_>) -> Reading<Recipe> {
    let element = deque.element(SequenceKind::List)?;
    let per_block = block_length(element.size());
    let position = |end: &str| -> Reading<(Term, Term)> {
        let part = |name: &str| deque.stored(&format!("_M_impl.{end}.{name}"));
        Ok((part("_M_node")?, (part("_M_cur")? - part("_M_first")?) / element.size()))
    };
    let ((table, skipped), (last_block, used)) = (position("_M_start")?, position("_M_finish")?);
    let length = (last_block - table.clone()) / deque.words(1) * per_block + used - skipped.clone();
    Ok(recipe::in_blocks(element, per_block, table, skipped, length))
}

/// One end's entry in the table of blocks, and its index in that block.
fn deque_position(deque: &Subject<'_>, end: &str, element_size: u64) -> Reading<(u64, u64)> {
    let part = |name: &str| deque.number(&format!("_M_impl.{end}.{name}"));
    Ok((part("_M_node")?, part("_M_cur")?.wrapping_sub(part("_M_first")?) / element_size))
}

/// A singly linked node aligns its element as a whole object. On i386 a bare 64-bit number then gets more than as a member.
fn link_bytes(subject: &Subject<'_>, element: &Type) -> u64 {
    const WIDE: u64 = size_of::<u64>() as u64;
    match element.kind() {
        TypeKind::Array(inner, _) => link_bytes(subject, inner),
        TypeKind::Int { .. } | TypeKind::Float(_) | TypeKind::Enum { .. } if element.size() == WIDE => WIDE,
        _ => subject.words(1),
    }
}

fn singly_linked_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let header = link_bytes(iterator, &iterator.argument(0)?);
    standard::node_iterator(iterator, Nodes::Chain { header, next: 0, previous: None })
}

fn forward_list(list: &Subject<'_>) -> Reading<View> {
    let header = link_bytes(list, &list.element(SequenceKind::List)?);
    list.chain(None, list.number("_M_impl._M_head._M_next")?, header, SequenceKind::List)
}

fn tree(tree: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let layout = TreeLayout {
        size: "_M_t._M_impl._M_node_count",
        first_node: "_M_t._M_impl._M_header._M_left",
        end_node: "_M_t._M_impl._M_header",
        links: tree_links(tree),
        header: tree.words(TREE_HEADER_WORDS),
    };
    standard::tree(tree, layout, kind)
}

fn hash_table(table: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let length = table.number("_M_h._M_element_count")?;
    let header = link_bytes(table, &table.element(kind)?);
    table.chain(Some(length), table.number("_M_h._M_before_begin._M_nxt")?, header, kind)
}

fn tree_recipe(tree: &Subject<'_>) -> Reading<Recipe> {
    let root = tree.stored("_M_t._M_impl._M_header._M_parent")?;
    recipe::keyed(tree, "_M_t._M_impl._M_node_count", root, tree.words(TREE_HEADER_WORDS), Some(tree_links(tree)))
}

fn hash_table_recipe(table: &Subject<'_>) -> Reading<Recipe> {
    recipe::keyed(table, "_M_h._M_element_count", table.stored("_M_h._M_before_begin._M_nxt")?, table.words(1), None)
}

fn unique_pointer_recipe(pointer: &Subject<'_>) -> Reading<Recipe> {
    let pointer_and_deleter = standard::tuple_elements(pointer, &pointer.member("_M_t._M_t")?)?;
    let own = pointer_and_deleter.first().filter(|own| own.ty.is_pointer());
    let (offset, target) = own.and_then(|own| own.address().zip(own.ty.target())).ok_or(Miss::UnknownLayout)?;
    Ok(Recipe::Pointer((Term::Object + offset).word(), target))
}

fn unique_pointer(pointer: &Subject<'_>) -> Reading<View> {
    let pointer_and_deleter = standard::tuple_elements(pointer, &pointer.member("_M_t._M_t")?)?;
    standard::unique_pointer(pointer, pointer_and_deleter.first().ok_or(Miss::UnknownLayout)?)
}

fn shared_pointer(pointer: &Subject<'_>, kind: PointerKind) -> Reading<View> {
    standard::smart_pointer(
        pointer,
        kind,
        pointer.target("_M_ptr")?,
        Some(standard::owners_in(pointer, "_M_refcount._M_pi")?),
    )
}

fn tree_links(subject: &Subject<'_>) -> Links {
    Links { parent: subject.words(1), left: subject.words(2), right: subject.words(3) }
}

/// The end is the only red node that is its parent's parent, or has no parent.
fn tree_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let links = tree_links(iterator);
    let view = standard::node_iterator(iterator, Nodes::Tree { header: iterator.words(TREE_HEADER_WORDS), links })?;
    let View::Iterator(position) = view else { return Ok(view) };
    let (reader, node) = (iterator.reader, iterator.word(0)?);
    let is_end = reader.half_word(node) == Ok(0)
        && reader.word_at(node, 1).is_ok_and(|parent| parent == 0 || reader.word_at(parent, 1) == Ok(node));
    Ok(View::Iterator(Position { is_end, ..position }))
}

fn deque_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let target = iterator.target("_M_cur")?;
    let size = target.ty.size().max(1);
    let index = iterator.number("_M_cur")?.wrapping_sub(iterator.number("_M_first")?) / size;
    let per_block = block_length(size);
    standard::iterator_to(target, Movement::Blocks { entry: iterator.number("_M_node")?, index, per_block })
}

/// It points to its state, or is a small negative number until it is first used.
fn mingw_mutex(mutex: &Subject<'_>) -> Reading<View> {
    if mutex.reader.platform.system() != Some(System::Windows) {
        return Err(Miss::UnknownLayout);
    }
    let handle = mutex.signed("_M_mutex")?;
    let is_locked = handle > 0 && mutex.reader.half_word(handle as u64)? != 0;
    Ok(View::Summary(if is_locked { "locked" } else { "unlocked" }.into()))
}
