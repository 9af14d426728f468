//! LLVM's standard library. Its members have been renamed over the years, so many have several paths.

use super::libcxx_string::{string, string_recipe};
use super::position::{Movement, Position};
use super::printer::{Bounds, Printer};
use super::recipe::{self, Recipe};
use super::sequence::{Arrangement, Links, SequenceKind};
use super::standard::{self, HASH_MAPS, HASH_SETS, MAPS, MUTEXES, Nodes, SETS, SPANS, TreeLayout, VariantLayout};
use super::subject::{Miss, Reading, Subject, sequence};
use super::view::{PointerKind, View};

const VECTOR: Bounds = Bounds { begin: "__begin_", end: "__end_" };
const VARIANT: VariantLayout = VariantLayout {
    index: "__impl_.__index|__impl.__index",
    alternatives: "__impl_.__data|__impl.__data",
    first: "__head",
    rest: "__tail",
};

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::basic_string"], string).only_if(standard::is_in_libcxx).with_recipe(string_recipe),
    Printer::new(&["std::basic_string_view"], string_view)
        .with_recipe(|view| recipe::text_view(view, "__data_|__data", "__size_|__size")),
    Printer::new(&["std::vector"], |vector| vector.bits(vector.number("__begin_")?, vector.number("__size_")?))
        .only_if(standard::is_of_bool),
    Printer::new(&["std::vector"], |vector| standard::vector(vector, VECTOR, "__end_cap_.__value_|__cap_|__end_cap_"))
        .only_if(|record| !standard::is_of_bool(record))
        .with_recipe(|vector| recipe::between(vector, VECTOR.begin, VECTOR.end)),
    Printer::new(&["std::array"], |array| array.view_of("__elems_"))
        .with_recipe(|array| recipe::array(array, "__elems_")),
    Printer::new(SPANS, |span| standard::span(span, "__data_|__begin_", "__size_"))
        .with_recipe(|span| recipe::span(span, "__data_|__begin_", "__size_")),
    Printer::new(&["std::deque"], deque).with_recipe(deque_recipe),
    Printer::new(&["std::list"], |list| {
        standard::list(list, "__end_", "__size_alloc_.__value_|__size_", list.words(1))
    })
    .with_recipe(|list| recipe::counted(list, "__size_alloc_.__value_|__size_")),
    Printer::new(&["std::forward_list"], forward_list),
    Printer::new(MAPS, |map| tree(map, SequenceKind::Map)).with_recipe(tree_recipe),
    Printer::new(SETS, |set| tree(set, SequenceKind::Set)).with_recipe(tree_recipe),
    Printer::new(HASH_MAPS, |map| hash_table(map, SequenceKind::Map)).with_recipe(hash_table_recipe),
    Printer::new(HASH_SETS, |set| hash_table(set, SequenceKind::Set)).with_recipe(hash_table_recipe),
    Printer::new(&["std::optional"], |optional| standard::optional(optional, "__engaged_"))
        .with_recipe(|optional| recipe::optional(optional, "__engaged_")),
    Printer::new(&["std::variant"], |variant| standard::variant(variant, VARIANT)),
    Printer::new(&["std::unique_ptr"], unique_pointer)
        .with_recipe(|pointer| recipe::pointer(pointer, "__ptr_.__value_|__ptr_")),
    Printer::new(&["std::shared_ptr"], |pointer| shared_pointer(pointer, PointerKind::Shared))
        .with_recipe(|pointer| recipe::pointer(pointer, "__ptr_")),
    Printer::new(&["std::weak_ptr"], |pointer| shared_pointer(pointer, PointerKind::Weak)),
    Printer::new(&["std::reference_wrapper"], |wrapper| Ok(View::Transparent(wrapper.target("__f_")?)))
        .with_recipe(|wrapper| recipe::reference(wrapper, "__f_")),
    Printer::new(MUTEXES, |mutex| standard::mutex(mutex, "__m_.")),
    Printer::new(&["std::__wrap_iter"], |iterator| {
        standard::iterator_to(iterator.target("__i_|__i")?, Movement::Adjacent)
    }),
    Printer::new(&["std::__deque_iterator"], deque_iterator),
    Printer::new(&["std::__map_iterator", "std::__map_const_iterator"], map_iterator),
    Printer::new(&["std::__hash_map_iterator", "std::__hash_map_const_iterator"], map_iterator),
    Printer::new(&["std::__list_iterator", "std::__list_const_iterator"], |iterator| {
        standard::node_iterator(
            iterator,
            Nodes::Chain { header: iterator.words(2), next: iterator.words(1), previous: Some(0) },
        )
    }),
    Printer::new(&["std::__tree_iterator", "std::__tree_const_iterator"], |iterator| {
        standard::node_iterator(iterator, Nodes::Tree { header: tree_header(iterator), links: tree_links(iterator) })
    }),
    Printer::new(&["std::__hash_iterator", "std::__hash_const_iterator"], |iterator| iterator_naming_node(iterator, 2)),
    Printer::new(&["std::__forward_list_iterator", "std::__forward_list_const_iterator"], |iterator| {
        iterator_naming_node(iterator, 1)
    }),
];

fn string_view(view: &Subject<'_>) -> Reading<View> {
    view.text(view.target("__data_|__data")?, view.number("__size_|__size")?)
}

fn block_length(element_size: u64) -> u64 {
    if element_size < 256 { 4096 / element_size.max(1) } else { 16 }
}

fn deque_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let target = iterator.target("__ptr_")?;
    let (entry, size) = (iterator.number("__m_iter_")?, target.ty.size().max(1));
    let Ok(block) = iterator.reader.word(entry) else { return standard::iterator_to(target, Movement::Unknown) };
    let index = iterator.number("__ptr_")?.wrapping_sub(block) / size;
    standard::iterator_to(target, Movement::Blocks { entry, index, per_block: block_length(size) })
}

fn deque(deque: &Subject<'_>) -> Reading<View> {
    let element = deque.element(SequenceKind::List)?;
    let per_block = block_length(element.size());
    let table = deque.number("__map_.__begin_")?;
    let skipped = deque.number("__start_")?;
    let length = deque.number("__size_.__value_|__size_")?;
    sequence(Some(length), element, Arrangement::Blocks { table, per_block, skipped }, SequenceKind::List)
}

fn deque_recipe(deque: &Subject<'_>) -> Reading<Recipe> {
    let element = deque.element(SequenceKind::List)?;
    let (per_block, length) = (block_length(element.size()), deque.stored("__size_.__value_|__size_")?);
    Ok(recipe::in_blocks(element, per_block, deque.stored("__map_.__begin_")?, deque.stored("__start_")?, length))
}

fn forward_list(list: &Subject<'_>) -> Reading<View> {
    let first = list.number("__before_begin_.__value_.__next_|__before_begin_.__next_")?;
    list.chain(None, first, list.words(1), SequenceKind::List)
}

fn tree_links(subject: &Subject<'_>) -> Links {
    Links { left: 0, right: subject.words(1), parent: subject.words(2) }
}

/// Three links, and a byte for the colour.
fn tree_header(subject: &Subject<'_>) -> u64 {
    subject.words(3) + 1
}

fn tree(tree: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let layout = TreeLayout {
        size: "__tree_.__pair3_.__value_|__tree_.__size_",
        first_node: "__tree_.__begin_node_",
        end_node: "__tree_.__pair1_|__tree_.__end_node_",
        links: tree_links(tree),
        header: tree_header(tree),
    };
    standard::tree(tree, layout, kind)
}

/// A node has its link and then its hash.
fn hash_table(table: &Subject<'_>, kind: SequenceKind) -> Reading<View> {
    let length = table.number("__table_.__p2_.__value_|__table_.__size_")?;
    let first = table.number("__table_.__p1_.__value_.__next_|__table_.__first_node_.__next_")?;
    table.chain(Some(length), first, table.words(2), kind)
}

/// The root hangs from the left of the end node.
fn tree_recipe(tree: &Subject<'_>) -> Reading<Recipe> {
    let root = tree.place_of("__tree_.__pair1_|__tree_.__end_node_")?.word();
    recipe::keyed(tree, "__tree_.__pair3_.__value_|__tree_.__size_", root, tree_header(tree), Some(tree_links(tree)))
}

fn hash_table_recipe(table: &Subject<'_>) -> Reading<Recipe> {
    let first = table.stored("__table_.__p1_.__value_.__next_|__table_.__first_node_.__next_")?;
    recipe::keyed(table, "__table_.__p2_.__value_|__table_.__size_", first, table.words(2), None)
}

fn unique_pointer(pointer: &Subject<'_>) -> Reading<View> {
    standard::unique_pointer(pointer, &pointer.member("__ptr_.__value_|__ptr_")?)
}

fn shared_pointer(pointer: &Subject<'_>, kind: PointerKind) -> Reading<View> {
    // The control block has the count, less one, after its vtable pointer.
    let owners = match pointer.number("__cntrl_")? {
        0 => 0,
        control => pointer.reader.signed_word_at(control, 1)?.wrapping_add(1),
    };
    standard::smart_pointer(pointer, kind, pointer.target("__ptr_")?, Some(owners))
}

/// It wraps an iterator of the tree or table, whose element may wrap the pair.
fn map_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let Ok(View::Iterator(inner)) = iterator.view_of("__i_") else { return Err(Miss::UnknownLayout) };
    let target = iterator.member_of(&inner.target, "__cc_|__cc").unwrap_or(inner.target);
    Ok(View::Iterator(Position { target, ..inner }))
}

/// Its argument is a pointer to the node, whose own first argument is the element.
fn iterator_naming_node(iterator: &Subject<'_>, header_words: u64) -> Reading<View> {
    let node = iterator.argument(0)?.target().ok_or(Miss::UnknownLayout)?;
    let nodes = Nodes::Chain { header: iterator.words(header_words), next: 0, previous: None };
    standard::node_iterator_to(iterator, nodes, standard::first_argument(&node)?)
}
