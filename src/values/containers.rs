//! The layouts of the standard library's types, in libstdc++ and in libc++.
//!
//! Members are found by name, so a layout that has changed is not recognised rather than misread.

use super::reader::{Read, Reader, Value};
use super::sequence::{Links, Role, Sequence, Shape};
use crate::model::{Damage, Unreadable};
use crate::symbols::{Record, Type, TypeKind};

/// No real container is this long. A size beyond it is garbage.
const MAX_LENGTH: u64 = 1 << 40;

/// What a value is to its user, as opposed to how it is built.
pub enum View {
    /// `length` characters of `first`'s type.
    Text {
        first: Value,
        length: u64,
    },
    Sequence(Sequence),
    Tuple(Vec<Value>),
    Optional(Option<Value>),
    Variant(u64, Option<Value>),
    /// Shown and used as the value inside, such as an atomic.
    Transparent(Value),
    Pointer {
        label: &'static str,
        target: Value,
        owners: Option<i64>,
    },
    Word(String),
}

enum Miss {
    Unreadable(Unreadable),
    /// Not a layout that we know.
    Unknown,
}

impl From<Unreadable> for Miss {
    fn from(cause: Unreadable) -> Self {
        Self::Unreadable(cause)
    }
}

type Found<T> = Result<T, Miss>;

fn require(holds: bool, otherwise: Damage) -> Found<()> {
    if holds { Ok(()) } else { Err(Unreadable::Invalid(otherwise).into()) }
}

/// One object of a standard type.
struct Object<'a> {
    reader: &'a Reader<'a>,
    value: &'a Value,
    record: &'a Record,
    is_libcxx: bool,
}

impl Reader<'_> {
    /// `None` for a value that is no array, and no standard type that we know.
    pub(super) fn view(&self, value: &Value) -> Option<Read<View>> {
        if let TypeKind::Array(element, Some(length)) = value.ty.kind() {
            let shape = Shape::Contiguous(value.clone());
            return Some(Ok(View::Sequence(Sequence {
                length: Some(*length),
                element: element.clone(),
                shape,
                role: Role::Fixed,
            })));
        }
        let record = value.ty.record()?;
        let is_libcxx = record.raw_name.starts_with("std::__1::") || record.raw_name.starts_with("std::__ndk1::");
        match (Object { reader: self, value, record, is_libcxx }).view(record.standard.as_deref()?) {
            Ok(view) => Some(Ok(view)),
            Err(Miss::Unreadable(cause)) => Some(Err(cause)),
            Err(Miss::Unknown) => None,
        }
    }
}

impl Object<'_> {
    fn view(&self, name: &str) -> Found<View> {
        match name {
            "basic_string" => self.string(),
            "basic_string_view" => self
                .text(self.reader.follow(&self.get("_M_str|__data_|__data")?)?, self.number("_M_len|__size_|__size")?),
            "vector" if self.record.spelt_arguments().first() == Some(&"bool") => self.bit_vector(),
            "vector" => self.vector(),
            "array" if self.record.spelt_arguments().last().is_some_and(|length| length.starts_with('0')) => {
                Ok(View::Tuple(Vec::new()))
            }
            "array" => self.inner("_M_elems|__elems_"),
            "span" | "initializer_list" => self.span(),
            "deque" => self.deque(),
            "list" => self.list(),
            "forward_list" => self.chain(
                None,
                self.number("_M_impl._M_head._M_next|__before_begin_.__value_.__next_|__before_begin_.__next_")?,
                8,
                Role::List,
            ),
            "map" | "multimap" => self.tree(Role::Map),
            "set" | "multiset" => self.tree(Role::Set),
            "unordered_map" | "unordered_multimap" => self.hash_table(Role::Map),
            "unordered_set" | "unordered_multiset" => self.hash_table(Role::Set),
            "stack" | "queue" | "priority_queue" => self.inner("c"),
            "tuple" => Ok(View::Tuple(self.tuple_elements(self.value)?)),
            "optional" => self.optional(),
            "variant" => self.variant(),
            "unique_ptr" => self.unique_pointer(),
            "shared_ptr" => self.shared_pointer("shared_ptr"),
            "weak_ptr" => self.shared_pointer("weak_ptr"),
            "atomic" => Ok(View::Transparent(self.value.part(self.argument(0)?, 0))),
            "reference_wrapper" => Ok(View::Transparent(self.reader.follow(&self.get("_M_data|__f_")?)?)),
            "mutex" | "recursive_mutex" | "timed_mutex" => self.mutex(),
            "lock_guard" | "unique_lock" | "scoped_lock" | "condition_variable" => Ok(View::Word(name.into())),
            "function" => Ok(View::Word(
                if self.number("_M_manager|__f_.__f_")? == 0 { "empty function" } else { "function" }.into(),
            )),
            _ if name.ends_with("iterator") || name == "__wrap_iter" => {
                Ok(View::Pointer { label: "iterator", target: self.iterator(name)?, owners: None })
            }
            _ => Err(Miss::Unknown),
        }
    }

    /// The first of several `|`-separated paths of members that exists.
    fn get_in(&self, owner: &Value, paths: &str) -> Found<Value> {
        let walk =
            |path: &str| path.split('.').try_fold(owner.clone(), |value, name| self.reader.member(&value, name)?.ok());
        paths.split('|').find_map(walk).ok_or(Miss::Unknown)
    }

    fn get(&self, paths: &str) -> Found<Value> {
        self.get_in(self.value, paths)
    }

    fn number(&self, paths: &str) -> Found<u64> {
        Ok(self.reader.unsigned(&self.get(paths)?)?)
    }

    fn word(&self, offset: u64) -> Found<u64> {
        Ok(self.reader.unsigned(&self.value.part(Type::int(8, false), offset))?)
    }

    fn address_of(&self, paths: &str) -> Found<u64> {
        self.get(paths)?.address().ok_or(Unreadable::OptimizedOut.into())
    }

    /// A type argument. GCC leaves them out of some classes, whose first base then has the same.
    fn argument(&self, index: usize) -> Found<Type> {
        let first_base =
            |ty: &Type| ty.record()?.fields().iter().find(|field| field.is_base).map(|field| field.ty.get());
        let mut lineage = std::iter::successors(Some(self.value.ty.clone()), first_base).take(2);
        lineage.find_map(|ty| ty.record()?.type_arguments().get(index).cloned()).ok_or(Miss::Unknown)
    }

    fn element(&self, role: Role) -> Found<Type> {
        let sized = |index| self.argument(index).and_then(|ty| if ty.size() > 0 { Ok(ty) } else { Err(Miss::Unknown) });
        if role == Role::Map { Ok(Type::pair(&sized(0)?, &sized(1)?)) } else { sized(0) }
    }

    fn inner(&self, paths: &str) -> Found<View> {
        Ok(self.reader.view(&self.get(paths)?).ok_or(Miss::Unknown)??)
    }

    fn sequence(&self, length: Option<u64>, element: Type, shape: Shape, role: Role) -> Found<View> {
        require(length < Some(MAX_LENGTH), Damage::AbsurdSize)?;
        Ok(View::Sequence(Sequence { length, element, shape, role }))
    }

    fn contiguous(&self, first: Value, length: u64) -> Found<View> {
        if first.ty.size() == 0 {
            return Err(Miss::Unknown);
        }
        self.check_extent(&first, length)?;
        self.sequence(Some(length), first.ty.clone(), Shape::Contiguous(first), Role::List)
    }

    fn check_extent(&self, first: &Value, length: u64) -> Found<()> {
        let is_readable = |index: u64| {
            self.reader.bytes(&first.part(first.ty.clone(), index.wrapping_mul(first.ty.size())), 1).is_ok()
        };
        require(
            length == 0 || (length < MAX_LENGTH && is_readable(0) && is_readable(length - 1)),
            Damage::UnreadableElements,
        )
    }

    fn text(&self, first: Value, length: u64) -> Found<View> {
        self.check_extent(&first, length)?;
        Ok(View::Text { first, length })
    }

    /// Read by offsets, since Clang often leaves the type's members out.
    fn string(&self) -> Found<View> {
        let width = match self.record.spelt_arguments().first().copied() {
            Some("wchar_t" | "char32_t") => 4,
            Some("char16_t") => 2,
            Some("char" | "char8_t" | "unsigned char" | "signed char") => 1,
            _ => return Err(Miss::Unknown),
        };
        let at = |address| Value::at(Type::character(width), address);
        match (self.is_libcxx, self.value.ty.size()) {
            (true, 24) if self.word(0)? & 1 == 1 => self.text(at(self.word(16)?), self.word(8)?),
            (true, 24) => {
                let length = (self.word(0)? & 0xff) >> 1;
                require(length < 24 / width, Damage::SizeBeyondCapacity)?;
                self.text(self.value.part(Type::character(width), width), length)
            }
            (false, 32) => {
                let is_local = self
                    .value
                    .address()
                    .is_none_or(|address| self.word(0).is_ok_and(|data| data == address.wrapping_add(16)));
                let capacity = if is_local && self.value.address().is_some() {
                    15 / width
                } else if is_local {
                    u64::MAX
                } else {
                    self.word(16)?
                };
                require(self.word(8)? <= capacity && self.word(0)? != 0, Damage::SizeAndCapacityDisagree)?;
                self.text(at(self.word(0)?), self.word(8)?)
            }
            // The copy-on-write string of the old ABI keeps its length before the characters.
            (false, 8) => self.text(at(self.word(0)?), self.reader.word(self.word(0)?.wrapping_sub(24))?),
            _ => Err(Miss::Unknown),
        }
    }

    fn vector(&self) -> Found<View> {
        let first = self.reader.follow(&self.get("_M_impl._M_start|__begin_")?)?;
        let (begin, end) = (first.address().unwrap_or(0), self.number("_M_impl._M_finish|__end_")?);
        let capacity_end =
            self.number("_M_impl._M_end_of_storage|__end_cap_.__value_|__cap_|__end_cap_").unwrap_or(end);
        let size = first.ty.size().max(1);
        require(begin <= end && end <= capacity_end && (end - begin) % size == 0, Damage::PointersDisagree)?;
        self.contiguous(first, (end - begin) / size)
    }

    fn bit_vector(&self) -> Found<View> {
        let base = self.number("_M_impl._M_start._M_p|__begin_")?;
        let length = match self.is_libcxx {
            true => self.number("__size_")?,
            false => self
                .number("_M_impl._M_finish._M_p")?
                .wrapping_sub(base)
                .wrapping_mul(8)
                .wrapping_add(self.number("_M_impl._M_finish._M_offset")?),
        };
        self.check_extent(&Value::at(Type::boolean(), base), length.div_ceil(8))?;
        self.sequence(Some(length), Type::boolean(), Shape::Bits(base), Role::List)
    }

    fn span(&self) -> Found<View> {
        let fixed = || self.record.spelt_arguments().last()?.trim_end_matches(['U', 'L']).parse().ok();
        let length = match self.number("_M_extent._M_extent_value|_M_len|__size_") {
            Err(Miss::Unknown) => fixed().ok_or(Miss::Unknown)?,
            length => length?,
        };
        self.contiguous(self.reader.follow(&self.get("_M_ptr|_M_array|__data_|__begin_")?)?, length)
    }

    fn deque(&self) -> Found<View> {
        let element = self.element(Role::List)?;
        let size = element.size();
        if self.is_libcxx {
            let per_block = if size < 256 { 4096 / size } else { 16 };
            let shape =
                Shape::Blocks { table: self.number("__map_.__begin_")?, per_block, skipped: self.number("__start_")? };
            return self.sequence(Some(self.number("__size_.__value_|__size_")?), element, shape, Role::List);
        }
        let per_block = (512 / size).max(1);
        let position = |end: &str| -> Found<(u64, u64)> {
            let part = |name: &str| self.number(&format!("_M_impl.{end}.{name}"));
            Ok((part("_M_node")?, part("_M_cur")?.wrapping_sub(part("_M_first")?) / size))
        };
        let ((table, skipped), (last_block, used)) = (position("_M_start")?, position("_M_finish")?);
        require(
            table != 0 && table <= last_block && skipped < per_block && used < per_block,
            Damage::PointersDisagree,
        )?;
        let length = ((last_block - table) / 8).saturating_mul(per_block).saturating_add(used).wrapping_sub(skipped);
        self.sequence(Some(length), element, Shape::Blocks { table, per_block, skipped }, Role::List)
    }

    fn list(&self) -> Found<View> {
        let (element, end) = (self.element(Role::List)?, self.address_of("_M_impl._M_node|__end_")?);
        let next = if self.is_libcxx { 8 } else { 0 };
        let shape = Shape::Chain {
            first: self.reader.word(end.wrapping_add(next))?,
            end,
            next,
            payload: payload(16, &element),
        };
        self.sequence(
            self.number("_M_impl._M_node._M_size|__size_alloc_.__value_|__size_").ok(),
            element,
            shape,
            Role::List,
        )
    }

    /// A singly linked list that ends in a null pointer.
    fn chain(&self, length: Option<u64>, first: u64, header: u64, role: Role) -> Found<View> {
        let element = self.element(role)?;
        require(length != Some(0) || first == 0, Damage::NodesWithoutSize)?;
        self.sequence(
            length,
            element.clone(),
            Shape::Chain { first, end: 0, next: 0, payload: payload(header, &element) },
            role,
        )
    }

    fn hash_table(&self, role: Role) -> Found<View> {
        let length = self.number("_M_h._M_element_count|__table_.__p2_.__value_|__table_.__size_")?;
        let first =
            self.number("_M_h._M_before_begin._M_nxt|__table_.__p1_.__value_.__next_|__table_.__first_node_.__next_")?;
        self.chain(Some(length), first, if self.is_libcxx { 16 } else { 8 }, role)
    }

    fn tree(&self, role: Role) -> Found<View> {
        let element = self.element(role)?;
        let length = self.number("_M_t._M_impl._M_node_count|__tree_.__pair3_.__value_|__tree_.__size_")?;
        let first = self.number("_M_t._M_impl._M_header._M_left|__tree_.__begin_node_")?;
        let end = self.address_of("_M_t._M_impl._M_header|__tree_.__pair1_|__tree_.__end_node_")?;
        require((length == 0) == (first == end), Damage::SizeAndNodesDisagree)?;
        let links = if self.is_libcxx {
            Links { left: 0, right: 8, parent: 16 }
        } else {
            Links { parent: 8, left: 16, right: 24 }
        };
        self.sequence(
            Some(length),
            element.clone(),
            Shape::Tree { first, end, links, payload: payload(self.tree_header(), &element) },
            role,
        )
    }

    fn tree_header(&self) -> u64 {
        if self.is_libcxx { 25 } else { 32 }
    }

    fn tuple_elements(&self, tuple: &Value) -> Found<Vec<Value>> {
        let (mut leaves, mut open) = (Vec::new(), vec![tuple.clone()]);
        while let Some(part) = open.pop() {
            let Some(record) = part.ty.record() else { continue };
            let fields =
                record.fields().iter().map(|field| self.reader.field(&part, field)).collect::<Read<Vec<_>>>()?;
            if matches!(record.standard.as_deref(), Some("_Head_base" | "__tuple_leaf")) {
                let index = record
                    .spelt_arguments()
                    .first()
                    .and_then(|index| index.trim_end_matches(['U', 'L']).parse::<u32>().ok());
                leaves.extend(fields.into_iter().next().map(|element| (index, element)));
            } else if record.is_complete {
                open.extend(fields);
            } else {
                return Err(Miss::Unknown);
            }
        }
        leaves.sort_by_key(|(index, _)| *index);
        Ok(leaves.into_iter().map(|(_, element)| element).collect())
    }

    fn optional(&self) -> Found<View> {
        let engaged = self.number("_M_payload._M_engaged|__engaged_")?;
        require(engaged <= 1, Damage::BadFlag)?;
        Ok(View::Optional((engaged == 1).then_some(self.value.part(self.argument(0)?, 0))))
    }

    fn variant(&self) -> Found<View> {
        let index = self.number("_M_index|__impl_.__index|__impl.__index")?;
        if matches!(index, 0xff | 0xffff | 0xffff_ffff) {
            return Ok(View::Variant(index, None));
        }
        require(index < self.record.spelt_arguments().len() as u64, Damage::BadIndex)?;
        let mut alternatives = self.get("_M_u|__impl_.__data|__impl.__data")?;
        for _ in 0..index {
            alternatives = self.get_in(&alternatives, "_M_rest|__tail")?;
        }
        let holder = self.get_in(&alternatives, "_M_first|__head")?;
        let ty =
            holder.ty.record().and_then(|record| record.type_arguments().into_iter().next()).ok_or(Miss::Unknown)?;
        Ok(View::Variant(index, Some(holder.part(ty, 0))))
    }

    fn unique_pointer(&self) -> Found<View> {
        let pointer = match self.get("_M_t._M_t") {
            Ok(tuple) => self.tuple_elements(&tuple)?.into_iter().next().ok_or(Miss::Unknown)?,
            Err(_) => self.get("__ptr_.__value_|__ptr_")?,
        };
        if !matches!(pointer.ty.kind(), TypeKind::Pointer(_)) {
            return Err(Miss::Unknown);
        }
        Ok(View::Pointer { label: "unique_ptr", target: self.reader.follow(&pointer)?, owners: None })
    }

    fn shared_pointer(&self, label: &'static str) -> Found<View> {
        let owners = match self.number("_M_refcount._M_pi|__cntrl_")? {
            0 => 0,
            control if self.is_libcxx => (self.reader.word(control.wrapping_add(8))? as i64).wrapping_add(1),
            control => (self.reader.word(control.wrapping_add(8))? as i32).into(),
        };
        Ok(View::Pointer { label, target: self.reader.follow(&self.get("_M_ptr|__ptr_")?)?, owners: Some(owners) })
    }

    fn mutex(&self) -> Found<View> {
        Ok(View::Word(
            match (
                self.number("_M_mutex.__data.__lock|__m_.__data.__lock")?,
                self.number("_M_mutex.__data.__owner|__m_.__data.__owner")?,
            ) {
                (0, _) => "unlocked".into(),
                (_, owner) => format!("locked by tid {owner}"),
            },
        ))
    }

    fn iterator(&self, name: &str) -> Found<Value> {
        let header = match name {
            "__normal_iterator" | "_Deque_iterator" | "__wrap_iter" | "__deque_iterator" => {
                return Ok(self.reader.follow(&self.get("_M_current|_M_cur|__i_|__i|__ptr_")?)?);
            }
            "__map_iterator" | "__map_const_iterator" | "__hash_map_iterator" | "__hash_map_const_iterator" => {
                let Some(Ok(View::Pointer { target, .. })) = self.reader.view(&self.get("__i_")?) else {
                    return Err(Miss::Unknown);
                };
                return self.get_in(&target, "__cc_|__cc").or(Ok(target));
            }
            "_Fwd_list_iterator" | "_Fwd_list_const_iterator" | "_Node_iterator" | "_Node_const_iterator" => 8,
            "_List_iterator" | "_List_const_iterator" | "__list_iterator" | "__list_const_iterator" => 16,
            "_Rb_tree_iterator" | "_Rb_tree_const_iterator" | "__tree_iterator" | "__tree_const_iterator" => {
                self.tree_header()
            }
            // These name their node, whose first argument is the element.
            "__hash_iterator"
            | "__hash_const_iterator"
            | "__forward_list_iterator"
            | "__forward_list_const_iterator" => {
                let element = self
                    .argument(0)?
                    .target()
                    .and_then(|node| node.record()?.type_arguments().into_iter().next())
                    .ok_or(Miss::Unknown)?;
                return self.node_element(if name.starts_with("__hash") { 16 } else { 8 }, element);
            }
            _ => return Err(Miss::Unknown),
        };
        self.node_element(
            header,
            self.argument(0).or_else(|_| {
                self.record.result_of("operator*").and_then(|reference| reference.target()).ok_or(Miss::Unknown)
            })?,
        )
    }

    fn node_element(&self, header: u64, element: Type) -> Found<Value> {
        let node = self.word(0)?;
        Ok(Value::at(element.clone(), if node == 0 { 0 } else { node.wrapping_add(payload(header, &element)) }))
    }
}

/// Where the element starts in a node whose links take `header` bytes.
fn payload(header: u64, element: &Type) -> u64 {
    header.next_multiple_of(element.alignment())
}
