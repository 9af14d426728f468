//! The object that a visualiser is applied to, and the evaluation of its formulas there.

use crate::model::{Damage, Error, InspectionError, MisfitCause, Misspelling, Unreadable};
use crate::symbols::Type;
use crate::values::arithmetic::promoted;
use crate::values::error::EvalError;
use crate::values::evaluate::{EvalResult, Evaluator};
use crate::values::expression::{CastKind, Expr};
use crate::values::limits::Style;
use crate::values::natvis::{
    Choices, Formula, Guard, ListedItem, MatchingVisualiser, Template, TemplatePiece, placeholder,
};
use crate::values::printers::{Description, SummaryPart, View, map_entry};
use crate::values::reader::{Read, Reader, Value};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone)]
pub struct Application {
    pub candidate: Rc<MatchingVisualiser>,
    /// The object of the visualiser's own type.
    pub owner: Value,
    /// A node of the owner, whose members come first.
    pub node: Option<Value>,
    pub variables: Vec<(String, Value)>,
    pub view: Rc<str>,
    /// Looking a type up by its name is slow, and a loop does it at every turn.
    pub types: Rc<RefCell<HashMap<String, Option<Type>>>>,
}

/// An application, while there is memory to read.
#[derive(Clone, Copy)]
pub struct Applying<'a> {
    pub reader: &'a Reader<'a>,
    pub application: &'a Application,
}

pub enum Setback {
    /// The visualiser is not for this type.
    Misfit { line: u32, cause: MisfitCause },
    /// It is, but this object is damaged.
    Unreadable(Unreadable),
}

pub type Fitting<T> = Result<T, Setback>;

impl From<Unreadable> for Setback {
    fn from(cause: Unreadable) -> Self {
        Self::Unreadable(cause)
    }
}

/// For where it is too late to choose another visualiser.
impl From<Setback> for Unreadable {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Misfit { .. } => Self::Invalid(Damage::VisualiserFails),
            Setback::Unreadable(cause) => cause,
        }
    }
}

pub fn blamed<T>(formula: &Formula, result: EvalResult<T>) -> Fitting<T> {
    let cause = match result {
        Ok(value) => return Ok(value),
        Err(EvalError::Failed(Error::Inspection(InspectionError::Unreadable(cause)))) => return Err(cause.into()),
        Err(EvalError::Failed(error)) => MisfitCause::Failed(error),
        Err(EvalError::Unsupported) => MisfitCause::Unsupported,
        Err(
            EvalError::UnknownName(name)
            | EvalError::UnknownMember(Misspelling::Member { name, .. } | Misspelling::Name { name, .. }),
        ) => MisfitCause::UnknownName(name.replace(&placeholder(""), "$")),
    };
    Err(Setback::Misfit { line: formula.line, cause })
}

/// What cannot be read is shown so in its place.
pub fn in_place(result: Fitting<Value>) -> Fitting<Read<Value>> {
    match result {
        Err(Setback::Unreadable(cause)) => Ok(Err(cause)),
        other => other.map(Ok),
    }
}

pub fn styled(mut value: Value, style: Style, view: Option<&str>) -> Value {
    let ty = value.ty.clone();
    if let Some(view) = view {
        value = View::Named(value, view.into()).into_value(ty.clone());
    }
    if style != Style::default() {
        value = View::Styled(value, style).into_value(ty);
    }
    value
}

impl Application {
    pub fn new(candidate: MatchingVisualiser, owner: &Value, view: &str) -> Self {
        let (candidate, owner) = (Rc::new(candidate), owner.clone());
        Self { candidate, owner, node: None, variables: Vec::new(), view: view.into(), types: Rc::default() }
    }

    pub fn with<'a>(&'a self, reader: &'a Reader<'a>) -> Applying<'a> {
        Applying { reader, application: self }
    }

    pub fn at_node(&self, node: Value) -> Self {
        Self { node: Some(node), ..self.clone() }
    }

    pub fn at_index(&self, reader: &Reader<'_>, index: u64) -> Self {
        let variables = vec![(placeholder("i"), Value::from_bits(reader.long_type(), index))];
        Self { variables, ..self.clone() }
    }
}

impl Applying<'_> {
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self)
    }

    /// Without its specifier.
    pub fn plain(&self, formula: &Formula) -> Fitting<Value> {
        blamed(formula, self.evaluator().evaluate(&formula.expression))
    }

    pub fn holds(&self, condition: &Formula) -> Fitting<bool> {
        blamed(condition, self.evaluator().holds(&condition.expression))
    }

    pub fn count(&self, formula: &Formula) -> Fitting<u64> {
        self.count_of(formula, &formula.expression)
    }

    fn count_of(&self, formula: &Formula, expression: &Expr) -> Fitting<u64> {
        let evaluator = self.evaluator();
        let number = blamed(formula, evaluator.evaluate(expression).and_then(|value| evaluator.integer(value)))?;
        Ok(u64::try_from(number).map_err(|_| Unreadable::Invalid(Damage::AbsurdSize))?)
    }

    /// What a pointer points to, or the first element of an array.
    pub fn target(&self, formula: &Formula) -> Fitting<Value> {
        let pointer = self.plain(formula)?;
        match pointer.ty.target() {
            Some(element) if pointer.ty.is_array() => Ok(pointer.part(element, 0)),
            _ => blamed(formula, self.evaluator().dereference(pointer)),
        }
    }

    /// As an assignment or a call would convert it. An object stays as it is.
    pub fn converted(&self, value: Value, ty: &Type) -> EvalResult {
        if promoted(ty).is_none() {
            return Ok(value);
        }
        let evaluator = self.evaluator();
        evaluator.converted(CastKind::Static, evaluator.operand(value)?, ty.clone())
    }

    /// With its specifier.
    pub fn value(&self, formula: &Formula) -> Fitting<Value> {
        let specifier = &formula.specifier;
        let mut value = self.plain(formula)?;
        let character = specifier.text_width.map(|width| Type::character(width, self.reader.platform.data()));
        let is_indirect = value.ty.is_pointer() || value.ty.is_array();
        if let Some(length) = specifier.length.as_ref().filter(|_| is_indirect) {
            let (first, length) = (self.target(formula)?, self.count_of(formula, length)?);
            let first = first.part(character.unwrap_or(first.ty.clone()), 0);
            value = if first.ty.is_character() && specifier.style.format.is_none() {
                View::Text { first, length }.into_value(value.ty)
            } else {
                first.part(first.ty.array(length), 0)
            };
        } else if let Some(character) = character {
            if value.ty.is_array() {
                value = value.part(character.array(value.ty.size() / character.size()), 0);
            } else if value.ty.is_pointer() {
                value = value.part(self.reader.pointer_type(&character), 0);
            }
        }
        Ok(styled(value, specifier.style, specifier.view.as_deref()))
    }

    pub fn summary(&self, template: &Template) -> Fitting<Vec<SummaryPart>> {
        let mut parts = Vec::new();
        for piece in template {
            parts.push(match piece {
                TemplatePiece::Words(words) => SummaryPart::Words(words.clone()),
                TemplatePiece::Formula(formula) => SummaryPart::Value(in_place(self.value(formula))?),
            });
        }
        Ok(parts)
    }

    /// One with a name is the entry of a map.
    pub fn listed(&self, item: &ListedItem) -> Fitting<Value> {
        let value = self.value(&item.value)?;
        let Some(name) = &item.name else { return Ok(value) };
        let key = match &name[..] {
            [TemplatePiece::Formula(key)] => self.value(key)?,
            [TemplatePiece::Words(open), TemplatePiece::Formula(key), TemplatePiece::Words(close)]
                if open == "[" && close == "]" =>
            {
                self.value(key)?
            }
            [TemplatePiece::Words(name)] => self.reader.made_text(name.as_bytes()),
            _ => View::from(Description { summary: self.summary(name)?, ..Description::default() }).called(""),
        };
        // Some files name a whole entry after its key.
        let own_key = self.reader.member(&value, "first").and_then(Result::ok).and_then(|first| first.address());
        let is_entry = own_key.is_some() && own_key == key.address() && self.reader.member(&value, "second").is_some();
        Ok(if is_entry { value } else { map_entry(key, value) })
    }

    /// `None` if the guard does not hold, or if it is optional and does not fit.
    pub fn guarded<T>(&self, guard: &Guard, work: impl FnOnce() -> Fitting<T>) -> Fitting<Option<T>> {
        if !guard.allows(&self.application.view) {
            return Ok(None);
        }
        let holds = guard.condition.as_ref().map_or(Ok(true), |condition| self.holds(condition));
        match holds.and_then(|holds| holds.then(work).transpose()) {
            Err(Setback::Misfit { .. }) if guard.is_optional => Ok(None),
            other => other,
        }
    }

    pub fn first<C, T>(&self, choices: &Choices<C>, work: impl Fn(&Self, &C) -> Fitting<T>) -> Fitting<Option<T>> {
        for choice in choices {
            if let Some(result) = self.guarded(&choice.guard, || work(self, &choice.inner))? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }
}
