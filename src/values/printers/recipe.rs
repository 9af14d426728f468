//! What a printer knows of a type without an object of it: how to get from any such object to its parts. Compiled
//! conditions are made of these, for 64-bit programs.

use super::sequence::{Links, SequenceKind};
use super::subject::{Miss, Reading, Subject};
use crate::model::Term;
use crate::symbols::Type;

pub enum Recipe {
    /// It is used as the object at this address, as an atomic is.
    Transparent(Term, Type),
    /// With the address of its target.
    Pointer(Term, Type),
    /// With whether it has a value, which is at its start.
    Optional(Term, Type),
    Text {
        first: Term,
        length: Term,
        character: Type,
    },
    /// With the address of the one at [`Term::Index`], unless they have to be walked.
    Elements {
        length: Term,
        element: Option<(Term, Type)>,
    },
    /// A set or a map in which each key is once.
    Keyed {
        length: Term,
        entries: Entries,
    },
}

pub struct Entries {
    pub kind: SequenceKind,
    pub entry: Type,
    /// From a node to its entry.
    pub payload: u64,
    /// The first node to look at. After the last comes a null pointer.
    pub first: Term,
    /// For a tree that `std::less` has ordered. Any other node begins with a link to the next.
    pub links: Option<Links>,
}

/// For a subject at address 0.
impl Subject<'_> {
    pub fn place_of(&self, paths: &str) -> Reading<Term> {
        Ok(Term::Object + self.address_of(paths)?)
    }

    pub fn stored(&self, paths: &str) -> Reading<Term> {
        let size = self.member(paths)?.ty.size();
        if matches!(size, 1 | 2 | 4 | 8) {
            Ok(self.place_of(paths)?.load(size as u8))
        } else {
            Err(Miss::UnknownLayout)
        }
    }

    pub fn stored_word(&self, index: u64) -> Term {
        (Term::Object + self.words(index)).word()
    }

    /// What a member points to.
    pub fn pointed_to(&self, paths: &str) -> Reading<(Term, Type)> {
        Ok((self.stored(paths)?, self.member(paths)?.ty.target().ok_or(Miss::UnknownLayout)?))
    }
}

pub fn side_by_side((first, element): (Term, Type), length: Term) -> Reading<Recipe> {
    if element.size() == 0 {
        return Err(Miss::UnknownLayout);
    }
    Ok(Recipe::Elements { length, element: Some((first + Term::Index * element.size(), element)) })
}

pub fn between(vector: &Subject<'_>, begin: &str, end: &str) -> Reading<Recipe> {
    let ((first, element), end) = (vector.pointed_to(begin)?, vector.stored(end)?);
    let length = ((end.clone() - first.clone()) / element.size()).provided(first.clone().with("<=", end));
    side_by_side((first, element), length)
}

pub fn array(array: &Subject<'_>, elements: &str) -> Reading<Recipe> {
    let all = array.member(elements)?.ty;
    let element = all.target().ok_or(Miss::UnknownLayout)?;
    let length = all.size() / element.size().max(1);
    side_by_side((array.place_of(elements)?, element), length.into())
}

pub fn span(span: &Subject<'_>, data: &str, length: &str) -> Reading<Recipe> {
    let length = match span.stored(length) {
        Err(Miss::UnknownLayout) => Term::Number(span.spelt_number(1)? as u64),
        length => length?,
    };
    side_by_side(span.pointed_to(data)?, length)
}

pub fn text_view(view: &Subject<'_>, data: &str, length: &str) -> Reading<Recipe> {
    let (first, character) = view.pointed_to(data)?;
    Ok(Recipe::Text { first, length: view.stored(length)?, character })
}

/// A deque's elements begin `skipped` into the first block of its `table`.
pub fn in_blocks(element: Type, per_block: u64, table: Term, skipped: Term, length: Term) -> Recipe {
    let position = skipped + Term::Index;
    let block = (table + position.clone() / per_block * size_of::<u64>() as u64).word();
    Recipe::Elements { length, element: Some((block + position % per_block * element.size(), element)) }
}

pub fn counted(container: &Subject<'_>, length: &str) -> Reading<Recipe> {
    Ok(Recipe::Elements { length: container.stored(length)?, element: None })
}

/// Each node has `header` bytes before its entry.
pub fn keyed(container: &Subject<'_>, length: &str, first: Term, header: u64, links: Option<Links>) -> Reading<Recipe> {
    let name = container.record.standard.as_deref().unwrap_or_default();
    let kind = if name.ends_with("map") { SequenceKind::Map } else { SequenceKind::Set };
    let order = container.record.spelt_arguments().get(if kind == SequenceKind::Map { 2 } else { 1 }).copied();
    let is_less = |order: &str| {
        order.starts_with("std::") && order.split('<').next().is_some_and(|name| name.ends_with("::less"))
    };
    if name.contains("multi") || (links.is_some() && !order.is_none_or(is_less)) {
        return counted(container, length);
    }
    let entry = container.element(kind)?;
    let payload = super::nodes::payload_offset(&container.value.ty, header, &entry);
    Ok(Recipe::Keyed { length: container.stored(length)?, entries: Entries { kind, entry, payload, first, links } })
}

pub fn optional(optional: &Subject<'_>, flag: &str) -> Reading<Recipe> {
    let flag = optional.stored(flag)?;
    Ok(Recipe::Optional(flag.clone().provided(flag.with("<=", 1)), optional.argument(0)?))
}

pub fn pointer(pointer: &Subject<'_>, member: &str) -> Reading<Recipe> {
    pointer.pointed_to(member).map(|(target, ty)| Recipe::Pointer(target, ty))
}

pub fn reference(wrapper: &Subject<'_>, member: &str) -> Reading<Recipe> {
    wrapper.pointed_to(member).map(|(target, ty)| Recipe::Transparent(target, ty))
}
