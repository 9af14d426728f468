//! Runs the program of `CustomListItems`, from one item to the next.

use super::context::{Application, Applying, Fitting, Setback, blamed};
use super::lists::walking;
use crate::model::{Damage, MisfitCause, Unreadable};
use crate::symbols::Type;
use crate::values::natvis::{CustomList, Formula, ListStep};
use crate::values::printers::Sequence;
use crate::values::reader::{Reader, Value};
use std::sync::Arc;

/// A hash table may have this many empty slots in a row.
const MAX_STEPS_FOR_ITEM: usize = 1_000_000;

#[derive(Clone)]
struct ListWalk {
    list: Arc<CustomList>,
    application: Application,
    next: usize,
}

impl Applying<'_> {
    pub fn custom(&self, list: &Arc<CustomList>) -> Fitting<Option<Sequence>> {
        let mut application = self.application.clone();
        for (name, initial) in &list.variables {
            let here = application.with(self.reader);
            let mut value = here.plain(initial)?;
            if value.ty.is_array() {
                value = blamed(initial, here.evaluator().operand(value))?;
            }
            application.variables.insert(0, (name.clone(), value));
        }
        let length = application.with(self.reader).first(&list.size, Applying::count)?;
        let is_named = list.program.iter().any(|step| matches!(step, ListStep::Emit(item) if item.name.is_some()));
        let mut walk = ListWalk { list: list.clone(), application, next: 0 };
        walking(self.reader, length, is_named, move |reader| walk.advance(reader))
    }
}

impl ListWalk {
    fn advance(&mut self, reader: &Reader<'_>) -> Fitting<Option<Value>> {
        let list = self.list.clone();
        for _ in 0..MAX_STEPS_FOR_ITEM {
            let Some(instruction) = list.program.get(self.next) else { return Ok(None) };
            self.next += 1;
            match instruction {
                ListStep::Evaluate(formula) => drop(self.run(reader, formula, |here| here.plain(formula))?),
                ListStep::Assign(name, formula) => {
                    let value = self.run(reader, formula, |here| here.plain(formula))?;
                    self.assign(reader, name, value, formula)?;
                }
                ListStep::Emit(item) => return self.run(reader, &item.value, |here| here.listed(item)).map(Some),
                ListStep::JumpUnless(condition, target) => {
                    if !self.run(reader, condition, |here| here.holds(condition))? {
                        self.next = *target;
                    }
                }
                ListStep::Jump(target) => {
                    reader.check_time()?;
                    self.next = *target;
                }
            }
        }
        Err(Unreadable::Invalid(Damage::EndlessVisualiser).into())
    }

    /// Does `work` between the formula's `++x` and its `x++`.
    fn run<T>(
        &mut self,
        reader: &Reader<'_>,
        formula: &Formula,
        work: impl Fn(Applying<'_>) -> Fitting<T>,
    ) -> Fitting<T> {
        self.take_effects(reader, formula, true)?;
        let result = work(self.application.with(reader))?;
        self.take_effects(reader, formula, false)?;
        Ok(result)
    }

    fn take_effects(&mut self, reader: &Reader<'_>, formula: &Formula, are_prefixes: bool) -> Fitting<()> {
        for effect in formula.effects.iter().filter(|effect| effect.is_prefix == are_prefixes) {
            let old = self.variable(&effect.variable, formula)?.clone();
            let one = Value::from_bits(Type::int(4, true), 1);
            let new = blamed(formula, self.application.with(reader).evaluator().binary(effect.operator, old, one))?;
            self.assign(reader, &effect.variable, new, formula)?;
        }
        Ok(())
    }

    /// The program's own memory is never written.
    fn variable(&mut self, name: &str, formula: &Formula) -> Fitting<&mut Value> {
        match self.application.variables.iter_mut().find(|(own, _)| own == name) {
            Some((_, value)) => Ok(value),
            None => Err(Setback::Misfit { line: formula.line, cause: MisfitCause::UnknownName(name.into()) }),
        }
    }

    fn assign(&mut self, reader: &Reader<'_>, name: &str, value: Value, formula: &Formula) -> Fitting<()> {
        let ty = self.variable(name, formula)?.ty.clone();
        // `nullptr` is how a file declares a pointer whose type it cannot spell.
        let keeps_type = ty.target().is_some_and(|target| target.size() == 0) && value.ty.is_pointer();
        let value =
            if keeps_type { value } else { blamed(formula, self.application.with(reader).converted(value, &ty))? };
        *self.variable(name, formula)? = value;
        Ok(())
    }
}
