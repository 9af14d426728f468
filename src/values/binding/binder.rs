//! What is bound so far, and the locals that hold it.

use crate::model::{Term, Unfit};
use crate::platform::FloatFormat;
use crate::symbols::{Type, TypeKind};
use crate::values::arithmetic::promoted;
use crate::values::frame::FrameScope;

pub(super) const WORD: u64 = size_of::<u64>() as u64;
/// A loop that would go further gives up.
const MAX_ROUNDS: u64 = 4096;

pub(super) type Bound<T = Operand> = Result<T, Unfit>;

#[derive(Clone)]
pub(super) struct Operand {
    pub term: Term,
    pub ty: Type,
    /// The term is where the object is, and not its value.
    pub is_address: bool,
}

pub(super) fn value(term: Term, ty: Type) -> Bound {
    Ok(Operand { term, ty, is_address: false })
}

pub(super) fn object(term: Term, ty: Type) -> Bound {
    Ok(Operand { term, ty, is_address: true })
}

pub(super) fn fits_term(ty: &Type) -> bool {
    let is_scalar = promoted(ty).is_some() || matches!(ty.kind(), TypeKind::Reference(_));
    is_scalar && ty.size() <= WORD && ty.float_format() != Some(FloatFormat::Half)
}

pub(super) fn int() -> Type {
    Type::int(size_of::<i32>() as u64, true)
}

pub(super) struct Binder<'a> {
    pub frame: &'a FrameScope<'a>,
    /// In a condition, a comparison is false if it asks a map for a key that is not there.
    pub is_condition: bool,
    /// What comes before the value of the block that is being bound.
    steps: Vec<Term>,
    locals: usize,
}

impl<'a> Binder<'a> {
    pub fn whole(
        frame: &'a FrameScope<'a>,
        is_condition: bool,
        bind: impl FnOnce(&mut Self) -> Bound,
    ) -> Bound<Operand> {
        if frame.reader.word_size() != WORD {
            return Err(Unfit::NarrowPointers);
        }
        let whole = Self { frame, is_condition, steps: Vec::new(), locals: 0 }.block(bind)?;
        if whole.term.all().iter().any(|part| matches!(part, Term::Scattered(_))) {
            return Err(Unfit::InPieces);
        }
        Ok(whole)
    }

    /// For two blocks of which the first is done before the second begins, so that they can use the same locals.
    pub fn in_turn<T>(&mut self, parts: [T; 2], bind: impl Fn(&mut Self, T) -> Bound<Term>) -> Bound<[Term; 2]> {
        let ([first, second], start) = (parts, self.locals);
        let first = bind(self, first)?;
        let taken = std::mem::replace(&mut self.locals, start);
        let second = bind(self, second)?;
        self.locals = self.locals.max(taken);
        Ok([first, second])
    }

    /// For what is run only at times, or more than once. Its steps are part of its term.
    pub fn block(&mut self, bind: impl FnOnce(&mut Self) -> Bound) -> Bound {
        let outer_steps = std::mem::take(&mut self.steps);
        let result = bind(self);
        let mut steps = std::mem::replace(&mut self.steps, outer_steps);
        let result = result?;
        if steps.is_empty() {
            return Ok(result);
        }
        steps.push(result.term);
        Ok(Operand { term: Term::Steps(steps), ..result })
    }

    pub fn step(&mut self, step: Term) {
        self.steps.push(step);
    }

    /// A new local, with its first value.
    pub fn local(&mut self, first: impl Into<Term>) -> usize {
        self.step(Term::Set(self.locals, first.into().into()));
        self.locals += 1;
        self.locals - 1
    }

    /// A term that can be used many times, and is worked out once.
    pub fn shared(&mut self, term: Term) -> Term {
        match term.base_and_offset().0 {
            Term::Number(_) | Term::Local(_) | Term::Register(_) | Term::Text(_) | Term::Scattered(_) => term,
            _ => Term::Local(self.local(term)),
        }
    }

    pub fn shared_operand(&mut self, operand: Operand) -> Operand {
        Operand { term: self.shared(operand.term), ..operand }
    }

    /// How often `goes_on` holds in a row. It is given the number of the round, from 0.
    pub fn rounds(&mut self, goes_on: impl FnOnce(&mut Self, Term) -> Bound<Term>) -> Bound<Term> {
        let local = self.local(0);
        let round = Term::Local(local);
        let test = self.block(|binder| value(goes_on(binder, round.clone())?, Type::boolean()))?.term;
        let next = (round.clone() + 1).provided(round.clone().with("<", MAX_ROUNDS));
        self.step(Term::While([test, Term::Set(local, next.into())].into()));
        Ok(round)
    }
}
