//! A library's types, by the recipes of their printers.

use super::compiler::{Compiled, Compiler, Operand, Parked, address, value};
use super::terms::TermSlots;
use crate::model::{Term, Unfit};
use crate::symbols::{Type, TypeKind};
use crate::values::expression::Expr;
use crate::values::{Recipe, SequenceKind, recipe_of};
use iced_x86::code_asm::*;

pub(super) fn size_type() -> Type {
    Type::int(8, false)
}

/// Its length, and the address and type of an element.
fn elements_of(recipe: Recipe) -> Option<(Term, Option<(Term, Type)>)> {
    match recipe {
        Recipe::Text { first, length, character } => {
            Some((length, Some((first + Term::Index * character.size(), character))))
        }
        Recipe::Elements { length, element } => Some((length, element)),
        Recipe::Keyed { length, .. } => Some((length, None)),
        Recipe::Transparent(..) | Recipe::Pointer(..) | Recipe::Optional(..) => None,
    }
}

impl Compiler<'_> {
    pub(super) fn recipe(&self, operand: &Operand) -> Option<Recipe> {
        recipe_of(self.frame.reader, &operand.ty).filter(|_| operand.is_address)
    }

    pub(super) fn unwrapped(&mut self, mut operand: Operand) -> Compiled {
        while let Some(Recipe::Transparent(inner, ty)) = self.recipe(&operand) {
            self.term_of_object(&inner)?;
            operand = address(ty)?;
        }
        Ok(operand)
    }

    pub(super) fn load_for_truth(&mut self, operand: Operand) -> Compiled<Type> {
        let operand = self.unwrapped(operand)?;
        let Some(Recipe::Optional(has_value, _)) = self.recipe(&operand) else { return self.load(operand) };
        self.term_of_object(&has_value)?;
        Ok(Type::boolean())
    }

    /// Returns the slot that it is in.
    pub(super) fn integer(&mut self, parked: &Parked) -> Compiled<i32> {
        let operand = self.fetch(parked)?;
        if self.load(operand)?.is_float() { Err(Unfit::NotScalar) } else { self.keep(rax) }
    }

    /// The one whose index is in the slot.
    fn element(&mut self, container: &Parked, index: i32) -> Compiled {
        let Some((length, Some((element, ty)))) = self.recipe(&container.operand).and_then(elements_of) else {
            return Err(Unfit::NotScalar);
        };
        self.term(&element.provided(Term::Index.with("<", length)), TermSlots { object: container.slot, index })?;
        address(ty)
    }

    pub(super) fn index(&mut self, container: &Parked, index: &Parked) -> Compiled {
        let recipe = self.recipe(&container.operand);
        if let Some(Recipe::Keyed { entries, .. }) = &recipe
            && entries.kind == SequenceKind::Map
        {
            self.find_entry(container, entries, index)?;
            let absent = if self.is_condition {
                *self.absent.get_or_insert_with(|| self.code.create_label())
            } else {
                self.bail
            };
            self.code.test(rax, rax)?;
            self.code.jz(absent)?;
            return self.member(address(entries.entry.clone())?, "second");
        }
        let index = self.integer(index)?;
        if !matches!(recipe, None | Some(Recipe::Pointer(..))) {
            return self.element(container, index);
        }
        let pointer = self.fetch(container)?;
        let element = self.dereference(pointer)?.ty;
        self.code.mov(rcx, element.size().max(1))?;
        self.code.imul_2(rcx, rsp + index)?;
        self.code.add(rax, rcx)?;
        address(element)
    }

    fn of_object(&mut self, owner: &Parked, term: &Term, ty: Type) -> Compiled {
        self.term(term, TermSlots { object: owner.slot, index: 0 })?;
        value(ty)
    }

    pub(super) fn method(&mut self, owner: &Expr, name: &str, arguments: &[Expr]) -> Compiled {
        let owner = self.operand(owner)?;
        if matches!((self.recipe(&owner), name, arguments), (Some(Recipe::Transparent(..)), "load" | "get", [])) {
            return self.unwrapped(owner);
        }
        let owner = self.unwrapped(owner)?;
        let owner = self.park(owner)?;
        let recipe = self.recipe(&owner.operand).ok_or(Unfit::Calls)?;
        let arguments = arguments.iter().map(|argument| self.parked(argument)).collect::<Compiled<Vec<_>>>()?;
        match (recipe, name, &arguments[..]) {
            (Recipe::Optional(has_value, _), "has_value", []) => self.of_object(&owner, &has_value, Type::boolean()),
            (Recipe::Optional(..), "value", []) => {
                let optional = self.fetch(&owner)?;
                self.dereference(optional)
            }
            (Recipe::Pointer(target, ty), "get", [])
            | (Recipe::Text { first: target, character: ty, .. }, "c_str" | "data", []) => {
                self.of_object(&owner, &target, ty.pointer(8))
            }
            (Recipe::Text { .. }, "starts_with" | "ends_with" | "contains" | "find" | "compare", [sought]) => {
                self.text_method(&owner, name, sought)
            }
            (Recipe::Keyed { entries, .. }, "count" | "contains", [key]) => {
                self.find_entry(&owner, &entries, key)?;
                self.convert(&size_type(), &Type::boolean())?;
                value(if name == "count" { size_type() } else { Type::boolean() })
            }
            (Recipe::Text { .. } | Recipe::Elements { .. } | Recipe::Keyed { .. }, "at", [index]) => {
                self.index(&owner, index)
            }
            (recipe, _, []) => self.method_of_elements(&owner, elements_of(recipe).ok_or(Unfit::Calls)?.0, name),
            _ => Err(Unfit::Calls),
        }
    }

    fn method_of_elements(&mut self, owner: &Parked, length: Term, name: &str) -> Compiled {
        let index = match name {
            "size" | "length" => return self.of_object(owner, &length, size_type()),
            "empty" => return self.of_object(owner, &length.with("==", 0), Type::boolean()),
            "front" => Term::Number(0),
            "back" => length - 1,
            _ => return Err(Unfit::Calls),
        };
        self.of_object(owner, &index, size_type())?;
        let index = self.keep(rax)?;
        self.element(owner, index)
    }

    /// `optional == plain`, which is false for an empty one. `None` for any other operands.
    pub(super) fn optional_equality(&mut self, operator: &str, left: &Parked, right: &Parked) -> Option<Compiled> {
        let (optional, plain) = if self.is_optional(left) { (left, right) } else { (right, left) };
        let Some(Recipe::Optional(has_value, inner)) = self.recipe(&optional.operand) else { return None };
        if !matches!(operator, "==" | "!=") || self.is_optional(plain) || matches!(inner.kind(), TypeKind::Array(..)) {
            return None;
        }
        let mut compare = || {
            let (mut empty, mut done) = (self.code.create_label(), self.code.create_label());
            self.of_object(optional, &has_value, Type::boolean())?;
            self.code.test(rax, rax)?;
            self.code.jz(empty)?;
            self.operate(operator, &Parked { operand: address(inner.clone())?, slot: optional.slot }, plain)?;
            self.code.jmp(done)?;
            self.place(&mut empty)?;
            self.code.mov(eax, u32::from(operator == "!="))?;
            self.place(&mut done)?;
            value(Type::boolean())
        };
        Some(compare())
    }

    fn is_optional(&self, parked: &Parked) -> bool {
        matches!(self.recipe(&parked.operand), Some(Recipe::Optional(..)))
    }
}
