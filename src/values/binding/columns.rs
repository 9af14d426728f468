//! What a log or a trace records at a hit.

use super::binder::{Binder, Bound, Operand, WORD, value};
use super::conversions::own_bits;
use super::text::is_narrow;
use crate::model::{Term, Unfit};
use crate::symbols::Type;
use crate::values::expression::Expr;
use crate::values::frame::FrameScope;
use crate::values::printers::Recipe;
use crate::values::reader::Value;

#[derive(Clone)]
pub struct BoundColumn {
    /// For text, it also keeps the bytes from which that is shown.
    pub term: Term,
    ty: Type,
    is_address: bool,
}

impl BoundColumn {
    /// Whether what the two record is shown alike.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.ty.name(), self.ty.size(), self.is_address) == (other.ty.name(), other.ty.size(), other.is_address)
    }

    pub fn is_text(&self) -> bool {
        self.is_address || self.ty.target().is_some_and(|target| is_narrow(&target))
    }

    pub fn value(&self, recorded: u64) -> Value {
        if self.is_address { Value::at(self.ty.clone(), recorded) } else { Value::from_bits(self.ty.clone(), recorded) }
    }
}

pub fn bind_column(frame: &FrameScope<'_>, expression: &Expr) -> Result<BoundColumn, Unfit> {
    let Operand { term, ty, is_address } = Binder::whole(frame, false, |binder| binder.column(expression))?;
    Ok(BoundColumn { term, ty, is_address })
}

impl Binder<'_> {
    fn column(&mut self, expression: &Expr) -> Bound {
        let operand = self.settled(expression)?;
        match (self.recipe(&operand), operand.ty.target()) {
            // The string of GCC's old ABI is one word, and has its length elsewhere.
            (Some(Recipe::Text { .. }), _) if operand.ty.size() > WORD => {
                self.step(Term::Keep([operand.term.clone(), operand.ty.size().into()].into()));
                let characters = self.characters_of(operand.clone())?;
                self.step(characters);
                Ok(operand)
            }
            (_, Some(target)) if is_narrow(&target) && !self.is_text(&operand) => {
                let text = if operand.ty.is_array() { operand } else { self.load(operand)? };
                let text = self.shared_operand(text);
                let characters = self.characters_of(text.clone())?;
                self.step(text.term.clone().choosing(characters, 0));
                Ok(text)
            }
            (_, target) if target.as_ref().is_some_and(Type::is_character) => Err(Unfit::RecordsObject),
            _ if operand.ty.record().is_some() || operand.ty.is_array() => Err(Unfit::RecordsObject),
            _ => {
                let Operand { term, ty, .. } = self.load(operand)?;
                value(own_bits(term, &ty), ty)
            }
        }
    }

    /// The term that keeps them.
    fn characters_of(&mut self, text: Operand) -> Bound<Term> {
        let keep = self.block(|binder| {
            let text = binder.text(text)?;
            let length = binder.length_of(&text)?;
            value(Term::Keep([text.first, length].into()), Type::void())
        });
        Ok(keep?.term)
    }
}
