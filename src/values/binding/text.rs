//! Comparing and searching narrow text and plain memory.

use super::binder::{Binder, Bound, Operand, int, value};
use crate::model::{Arithmetic, Term, Unfit};
use crate::symbols::{Type, TypeKind};
use crate::values::printers::Recipe;

/// Up to this length a literal is compared without a loop, which is faster and can be spelt out for a debugger.
const MAX_UNROLLED: u64 = 40;
/// What a text has at its end. It comes before every byte.
const END: u64 = u64::MAX;

#[derive(Clone)]
pub(super) struct BoundText {
    /// Its address, or the byte itself if it `is_character`.
    pub first: Term,
    length: Term,
    /// It may end before its length.
    ends_at_nul: bool,
    is_character: bool,
}

pub(super) fn is_narrow(ty: &Type) -> bool {
    ty.is_character() && ty.size() == 1
}

impl BoundText {
    fn counted(first: Term, length: Term) -> Self {
        Self { first, length, ends_at_nul: false, is_character: false }
    }

    fn at(&self, index: &Term) -> Term {
        let mut byte =
            if self.is_character { self.first.clone() } else { (self.first.clone() + index.clone()).load(1) };
        if self.ends_at_nul {
            byte = byte.clone().choosing(byte, END);
        }
        if self.length == Term::Number(u64::MAX) {
            return byte;
        }
        index.clone().with("<", self.length.clone()).choosing(byte, END)
    }

    /// Its length, if that is known now and is small.
    fn fixed_length(&self) -> Option<u64> {
        if let Term::Number(length @ ..=MAX_UNROLLED) = self.length { Some(length) } else { None }
    }
}

impl Binder<'_> {
    /// Against a literal, a `char*` is compared by what it points to.
    pub(super) fn is_text(&self, operand: &Operand) -> bool {
        let is_literal = matches!(operand.term, Term::Text(_)) && operand.ty.is_array();
        is_literal || matches!(self.recipe(operand), Some(Recipe::Text { .. }))
    }

    /// A C string ends at its NUL, or with its array.
    pub(super) fn text(&mut self, text: Operand) -> Bound<BoundText> {
        match self.recipe(&text) {
            Some(Recipe::Text { first, length, character }) if character.size() == 1 => {
                let text = self.shared_operand(text);
                let (first, length) = (self.applied(&first, text.clone()), self.applied(&length, text));
                Ok(BoundText::counted(self.shared(first), self.shared(length)))
            }
            None if text.ty.target().is_some_and(|target| is_narrow(&target)) => {
                let length = if let TypeKind::Array(_, Some(length)) = text.ty.kind() { *length } else { u64::MAX };
                let ends_at_nul = !self.is_text(&text);
                Ok(BoundText { ends_at_nul, ..BoundText::counted(self.integer(text)?, length.into()) })
            }
            _ => Err(Unfit::NotScalar),
        }
    }

    fn text_or_character(&mut self, text: Operand) -> Bound<BoundText> {
        if !is_narrow(&text.ty) {
            return self.text(text);
        }
        Ok(BoundText { is_character: true, ..BoundText::counted(self.integer(text)?.extended(1, false), 1.into()) })
    }

    pub(super) fn length_of(&mut self, text: &BoundText) -> Bound<Term> {
        if text.ends_at_nul {
            self.rounds(|_, index| Ok(text.at(&index).with("!=", END)))
        } else {
            Ok(text.length.clone())
        }
    }

    fn shortened(&mut self, text: BoundText, limit: Term) -> BoundText {
        if text.length == Term::Number(u64::MAX) {
            return BoundText { length: limit, ..text };
        }
        let length = limit.clone().with("<", text.length.clone()).choosing(limit, text.length);
        BoundText { length: self.shared(length), ..text }
    }

    /// Of the first bytes that differ, or 0.
    fn difference(&mut self, left: &BoundText, right: &BoundText) -> Bound<Term> {
        let local = self.local(0);
        let differs = |index: &Term| Term::Set(local, (left.at(index) - right.at(index)).into());
        let shorter = [left, right].into_iter().filter_map(|text| Some((text.fixed_length()?, text)));
        let Some((length, shorter)) = shorter.min_by_key(|(length, text)| (text.ends_at_nul, *length)) else {
            self.rounds(|_, index| Ok(differs(&index).choosing(0, left.at(&index).with("!=", END))))?;
            return Ok(Term::Local(local));
        };
        let mut rest = Term::Number(0);
        for index in (0..=length).rev().map(Term::Number) {
            rest = differs(&index).choosing(0, shorter.at(&index).with("==", END).choosing(0, rest));
        }
        self.step(rest);
        Ok(Term::Local(local))
    }

    /// -1, 0 or 1.
    fn order(&mut self, left: &BoundText, right: &BoundText) -> Bound {
        let difference = self.difference(left, right)?;
        value(difference.clone().by(Arithmetic::Signed, ">", 0) - difference.by(Arithmetic::Signed, "<", 0), int())
    }

    pub(super) fn compare_text(&mut self, operator: &'static str, left: Operand, right: Operand) -> Bound {
        let (left, right) = (self.text_or_character(left)?, self.text_or_character(right)?);
        value(self.difference(&left, &right)?.by(Arithmetic::Signed, operator, 0), Type::boolean())
    }

    /// `sought` has no NUL to end it, and `text` has room for it there.
    fn is_at(&mut self, text: &BoundText, start: Term, sought: &BoundText) -> Bound<Term> {
        let is_at = self.block(|binder| {
            let part = BoundText::counted(binder.shared(text.first.clone() + start), sought.length.clone());
            value(binder.difference(&part, sought)?.with("==", 0), Type::boolean())
        });
        Ok(is_at?.term)
    }

    pub(super) fn text_method(&mut self, text: Operand, name: &str, sought: Operand) -> Bound {
        let (text, sought) = (self.text(text)?, self.text_or_character(sought)?);
        if name == "compare" {
            return self.order(&text, &sought);
        }
        let sought = BoundText { length: self.length_of(&sought)?, ends_at_nul: false, ..sought };
        let has_room = |start: &Term| (start.clone() + sought.length.clone()).with("<=", text.length.clone());
        if matches!(name, "starts_with" | "ends_with") {
            let start = if name == "ends_with" { text.length.clone() - sought.length.clone() } else { 0.into() };
            return value(has_room(&0.into()).choosing(self.is_at(&text, start, &sought)?, 0), Type::boolean());
        }
        let start = self.rounds(|binder, start| {
            Ok(has_room(&start).choosing(binder.is_at(&text, start, &sought)?.with("==", 0), 0))
        })?;
        if name == "find" {
            value(has_room(&start).choosing(start, u64::MAX), self.frame.reader.size_type())
        } else {
            value(has_room(&start), Type::boolean())
        }
    }

    fn memory_at(&mut self, pointer: &Operand, length: &Term) -> Bound<BoundText> {
        if pointer.ty.target().is_none() {
            return Err(Unfit::NotScalar);
        }
        let mut length = length.clone();
        if let Term::Text(literal) = &pointer.term {
            length = self.shared(length.clone().provided(length.with("<=", literal.len() as u64 + 1)));
        }
        Ok(BoundText::counted(self.integer(pointer.clone())?, length))
    }

    pub(super) fn text_function(&mut self, name: &str, arguments: &[Operand]) -> Bound {
        let (left, right) = match (name, arguments) {
            ("strlen", [text]) => {
                let text = self.text(text.clone())?;
                return value(self.length_of(&text)?, self.frame.reader.size_type());
            }
            ("strcmp", [left, right]) => (self.text(left.clone())?, self.text(right.clone())?),
            ("strncmp", [left, right, limit]) => {
                let (left, right) = (self.text(left.clone())?, self.text(right.clone())?);
                let limit = self.integer(limit.clone())?;
                (self.shortened(left, limit.clone()), self.shortened(right, limit))
            }
            ("memcmp", [left, right, length]) => {
                let length = self.integer(length.clone())?;
                (self.memory_at(left, &length)?, self.memory_at(right, &length)?)
            }
            _ => return Err(Unfit::Calls),
        };
        self.order(&left, &right)
    }
}
