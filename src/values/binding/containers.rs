//! A library's types, by the recipes of their printers.

use super::binder::{Binder, Bound, Operand, WORD, object, value};
use crate::model::{Term, Unfit};
use crate::symbols::Type;
use crate::values::expression::Expr;
use crate::values::printers::{Recipe, SequenceKind, recipe_of};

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

impl Binder<'_> {
    pub(super) fn recipe(&self, operand: &Operand) -> Option<Recipe> {
        recipe_of(self.frame.reader, &operand.ty).filter(|_| operand.is_address)
    }

    /// A term of the operand's recipe.
    pub(super) fn applied(&mut self, term: &Term, operand: Operand) -> Term {
        term.about(&self.shared(operand.term), &Term::Index)
    }

    pub(super) fn unwrapped(&mut self, mut operand: Operand) -> Bound {
        while let Some(Recipe::Transparent(inner, ty)) = self.recipe(&operand) {
            operand = object(self.applied(&inner, operand), ty)?;
        }
        Ok(operand)
    }

    pub(super) fn load_for_truth(&mut self, operand: Operand) -> Bound {
        let operand = self.unwrapped(operand)?;
        match self.recipe(&operand) {
            Some(Recipe::Optional(has_value, _)) => value(self.applied(&has_value, operand), Type::boolean()),
            _ => self.load(operand),
        }
    }

    fn element(&mut self, container: Operand, index: Term) -> Bound {
        let Some((length, Some((element, ty)))) = self.recipe(&container).and_then(elements_of) else {
            return Err(Unfit::NotScalar);
        };
        let (container, index) = (self.shared(container.term), self.shared(index));
        object(element.provided(Term::Index.with("<", length)).about(&container, &index), ty)
    }

    pub(super) fn index(&mut self, container: Operand, index: Operand) -> Bound {
        match self.recipe(&container) {
            Some(Recipe::Keyed { entries, .. }) if entries.kind == SequenceKind::Map => {
                let node = self.node_of_key(container, &entries, index)?;
                let absent = if self.is_condition { Term::Absent } else { Term::GiveUp };
                self.member(object(node.clone().choosing(node + entries.payload, absent), entries.entry)?, "second")
            }
            None | Some(Recipe::Pointer(..)) => {
                let (index, first) = (self.integer(index)?, self.dereference(container)?);
                object(first.term + index * first.ty.size().max(1), first.ty)
            }
            Some(_) => {
                let index = self.integer(index)?;
                self.element(container, index)
            }
        }
    }

    pub(super) fn method(&mut self, owner: &Expr, name: &str, arguments: &[Expr]) -> Bound {
        let owner = self.operand(owner)?;
        if matches!((self.recipe(&owner), name, arguments), (Some(Recipe::Transparent(..)), "load" | "get", [])) {
            return self.unwrapped(owner);
        }
        let owner = self.unwrapped(owner)?;
        let owner = self.shared_operand(owner);
        let arguments = self.arguments(arguments)?;
        let Some(recipe) = self.recipe(&owner) else { return self.own_method(owner, name, &arguments) };
        let size_type = self.frame.reader.size_type();
        match (recipe, name, &arguments[..]) {
            (Recipe::Optional(has_value, _), "has_value", []) => {
                value(self.applied(&has_value, owner), Type::boolean())
            }
            (Recipe::Optional(..), "value", []) => self.dereference(owner),
            (Recipe::Pointer(target, ty), "get", [])
            | (Recipe::Text { first: target, character: ty, .. }, "c_str" | "data", []) => {
                value(self.applied(&target, owner), ty.pointer(WORD))
            }
            (Recipe::Text { .. }, "starts_with" | "ends_with" | "contains" | "find" | "compare", [sought]) => {
                self.text_method(owner, name, sought.clone())
            }
            (Recipe::Keyed { entries, .. }, "count" | "contains", [key]) => {
                let is_there = self.node_of_key(owner, &entries, key.clone())?.with("!=", 0);
                value(is_there, if name == "count" { size_type } else { Type::boolean() })
            }
            (Recipe::Text { .. } | Recipe::Elements { .. } | Recipe::Keyed { .. }, "at", [index]) => {
                self.index(owner, index.clone())
            }
            (recipe, _, []) => {
                let length = self.applied(&elements_of(recipe).ok_or(Unfit::Calls)?.0, owner.clone());
                match name {
                    "size" | "length" => value(length, size_type),
                    "empty" => value(length.with("==", 0), Type::boolean()),
                    "front" => self.element(owner, Term::Number(0)),
                    "back" => self.element(owner, length - 1),
                    _ => Err(Unfit::Calls),
                }
            }
            _ => Err(Unfit::Calls),
        }
    }

    pub(super) fn is_optional(&self, operand: &Operand) -> bool {
        matches!(self.recipe(operand), Some(Recipe::Optional(..)))
    }

    /// `optional == plain`, which is false for an empty one.
    pub(super) fn optional_equality(&mut self, operator: &'static str, left: Operand, right: Operand) -> Bound {
        let (optional, plain) = if self.is_optional(&left) { (left, right) } else { (right, left) };
        let optional = self.shared_operand(optional);
        match self.recipe(&optional) {
            Some(Recipe::Optional(has_value, inner)) if !inner.is_array() => {
                let has_value = self.applied(&has_value, optional.clone());
                let of_value = self.block(|binder| binder.operate(operator, object(optional.term, inner)?, plain))?;
                value(has_value.choosing(of_value.term, u64::from(operator == "!=")), Type::boolean())
            }
            _ => Err(Unfit::NotScalar),
        }
    }
}
