//! Expressions in a frame: by our own reading where that works, and else by the debugger.

use super::calls::CallLowering;
use super::inspector::{Inspector, logged};
use super::temporaries::{Temporaries, is_narrow};
use crate::model::{
    Error, EvaluationFailure, FrameRef, InspectionError, Misspelling, NearbyLocal, Result, RunError, Shown, Unreadable,
    ValueNote, names, parse_address, text,
};
use crate::snapshot::DebuggerValue;
use crate::symbols::{NameKind, TypeKind};
use crate::values::expression::{self, Expr, ParseError};
use crate::values::{
    Bindings, EvalError, Evaluator, Format, FrameScope, Limits, Readiness, Value, builtin_type, with_macros_expanded,
};
use std::time::Duration;

/// LLDB's parser overflows its stack on about a thousand nested operators.
const MAX_SIGNS: usize = 400;
/// For a condition or a traced expression that calls a function.
pub const HIT_LIMIT: Duration = Duration::from_secs(5);
/// A compiled trace records a pointer and not its target, so no trace follows pointers.
pub const CELL: Limits =
    Limits { follows_pointers: false, string_bytes: 2000, ..Limits::within(600, Limits::USUAL_DEPTH) };
/// As GDB and LLDB say that a function was declared, and never compiled.
const NO_CODE: [&str; 2] = ["may be inlined", "function that is not present in the target"];
const NEARBY_FRAMES: usize = 24;

pub struct Evaluated {
    pub value: Shown,
    pub type_name: Option<String>,
    /// More elements or characters can be had with `start` and `count`.
    pub is_pageable: bool,
    pub note: Option<ValueNote>,
}

/// What came of trying an expression ourselves.
pub(super) enum Attempt<T> {
    Done(T),
    /// With what we would say if the debugger fails too.
    LeftToDebugger(Option<Misspelling>),
}

impl Inspector<'_> {
    pub fn evaluate(&self, at: FrameRef, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        self.evaluate_with(at, text, limits, limit, || self.local_elsewhere(at, text))
    }

    /// `find_nearby` is asked only if the expression is left to the debugger.
    fn evaluate_with(
        &self,
        at: FrameRef,
        text: &str,
        limits: Limits,
        limit: Duration,
        find_nearby: impl FnOnce() -> Option<NearbyLocal>,
    ) -> Result<Evaluated> {
        if self.snapshot().is_past() && expression::may_assign(text) {
            return Err(RunError::AssignmentInPast.into());
        }
        let misspelling =
            match self.attempt(at, text, |frame, parsed| self.evaluate_in(at, frame, parsed, limits, limit))? {
                Attempt::Done(evaluated) => return Ok(evaluated),
                Attempt::LeftToDebugger(misspelling) => misspelling,
            };
        let nearby = find_nearby();
        let answer = match self.ask_debugger(at, text, limit, misspelling) {
            Ok(answer) => answer,
            Err(error) => return Err(pointing_to(nearby, error)),
        };
        let module = answer.address.and_then(|address| self.modules().at(address));
        let value = self.reread(at, &answer, limits);
        let unformatted = (value.is_none() && limits.format != Format::Natural).then_some(ValueNote::FormatNotApplied);
        Ok(Evaluated {
            value: value.unwrap_or_else(|| Shown::leaf(text::clip(&answer.text, limits.bytes))),
            type_name: answer.type_name.as_deref().map(names::tidy_type),
            is_pageable: false,
            note: nearby
                .map(|local| ValueNote::NotTheLocal { module: module.map(|module| module.name()), local })
                .or(unformatted),
        })
    }

    pub fn holds(&self, at: FrameRef, condition: &str) -> Result<bool> {
        self.holds_with_alias(at, condition, None)
    }

    /// If an expression has failed for a variable that is optimized out, says which, and which others are there.
    pub fn naming_missing(&self, at: FrameRef, text: &str, error: Error) -> Error {
        const MAX_OTHERS: usize = 12;
        let reader = self.reader();
        let is_its_kind = error == InspectionError::Unreadable(Unreadable::OptimizedOut).into();
        let Some(frame) = self.frame_scope(&reader, at).filter(|_| is_its_kind) else { return error };
        let exists = |name: &&str| frame.local(name).map(|local| local.die.exists_in(&frame.scope));
        let Some(name) = expression::leading_names(text).into_iter().find(|name| exists(name) == Some(false)) else {
            return error;
        };
        let names = frame.locals.iter().rev().filter(|local| !local.is_hidden).map(|local| local.name.as_str());
        let others = names.filter(|name| exists(name) == Some(true)).take(MAX_OTHERS).map(String::from).collect();
        InspectionError::OptimizedOut { name: name.into(), others }.into()
    }

    /// Short values for one row of a trace.
    pub fn cells(&self, at: FrameRef, expressions: &[String]) -> Vec<Result<Shown>> {
        // A trace has no other frame to offer.
        let cell = |text: &String| {
            self.check_debugger_variables(at, text)?;
            Ok(self.evaluate_with(at, text, CELL, HIT_LIMIT, || None)?.value)
        };
        expressions.iter().map(cell).collect()
    }

    /// GDB makes up any `$variable` that it does not know, as `void`, and takes that for false.
    fn check_debugger_variables(&self, at: FrameRef, text: &str) -> Result<()> {
        if !text.contains('$') {
            return Ok(());
        }
        for name in expression::leading_names(text).into_iter().filter(|name| name.starts_with('$')) {
            if self.debugger()?.evaluate_passive(at, name, HIT_LIMIT)?.text == "void" {
                return Err(InspectionError::UnsetVariable { name: name.into() }.into());
            }
        }
        Ok(())
    }

    /// What a pointer or integer holds, or where any other object is.
    pub fn address(&self, at: FrameRef, text: &str) -> Result<u64> {
        let attempt = self.attempt(at, text, |frame, parsed| {
            let value = Evaluator::new(frame).evaluate(parsed)?;
            if matches!(value.ty.kind(), TypeKind::Pointer(_) | TypeKind::Int { .. }) {
                Ok(frame.reader.unsigned(&value)?)
            } else {
                value.address().ok_or(EvalError::Unsupported)
            }
        })?;
        match attempt {
            Attempt::Done(address) => Ok(address),
            Attempt::LeftToDebugger(misspelling) => self.ask_for_number(at, text, misspelling),
        }
    }

    pub fn names_only_globals(&self, at: FrameRef, text: &str) -> bool {
        let attempt = self.attempt(at, text, |frame, parsed| {
            let is_global = |name: &str| frame.local(name).is_none() && frame.find(NameKind::Variable, name).is_some();
            Ok(parsed.names().into_iter().all(is_global))
        });
        matches!(attempt, Ok(Attempt::Done(true)))
    }

    pub(super) fn holds_with_alias(&self, at: FrameRef, condition: &str, alias: Option<(Expr, Value)>) -> Result<bool> {
        match self.attempt(at, condition, |frame, parsed| {
            Evaluator::new(frame).with_alias(alias).for_condition().holds(parsed)
        })? {
            Attempt::Done(holds) => Ok(holds),
            Attempt::LeftToDebugger(misspelling) => {
                self.check_debugger_variables(at, condition)?;
                let answer = self.ask_debugger(at, &format!("!!({condition})"), HIT_LIMIT, misspelling)?;
                Ok(matches!(answer.text.as_str(), "true" | "1"))
            }
        }
    }

    /// Runs `work` in the frame's scope. It is an error only if the debugger could do no better.
    pub(super) fn attempt<T>(
        &self,
        at: FrameRef,
        text: &str,
        work: impl FnOnce(&FrameScope<'_>, &Expr) -> Result<T, EvalError>,
    ) -> Result<Attempt<T>> {
        let reader = self.reader();
        let frame = self.frame_scope(&reader, at);
        let expanded = frame.as_ref().and_then(|frame| with_macros_expanded(frame, text));
        let parsed = match expression::parse(expanded.as_deref().unwrap_or(text)) {
            Ok(parsed) => parsed,
            Err(ParseError::Malformed) => return Err(InspectionError::Incomplete { expression: text.into() }.into()),
            Err(ParseError::Unsupported) => return Ok(Attempt::LeftToDebugger(None)),
        };
        let Some(frame) = frame else { return Ok(Attempt::LeftToDebugger(None)) };
        match work(&frame, &parsed) {
            Ok(result) => Ok(Attempt::Done(result)),
            Err(EvalError::Failed(error)) => Err(error),
            Err(EvalError::Unsupported) if casts_object_without_address(&frame, &parsed) => {
                Err(InspectionError::NoAddress.into())
            }
            Err(EvalError::Unsupported) => Ok(Attempt::LeftToDebugger(None)),
            // We know every data member, and LLDB can crash looking for one that is not there.
            Err(EvalError::UnknownMember(misspelling)) if !parsed.calls() && !text.trim_start().starts_with('&') => {
                Err(InspectionError::Misspelt(misspelling.into()).into())
            }
            Err(EvalError::UnknownMember(misspelling)) => Ok(Attempt::LeftToDebugger(Some(misspelling))),
            Err(EvalError::UnknownName(name)) => Ok(Attempt::LeftToDebugger(Some(frame.misspelling_of(&name)))),
        }
    }

    fn evaluate_in(
        &self,
        at: FrameRef,
        frame: &FrameScope<'_>,
        parsed: &Expr,
        mut limits: Limits,
        limit: Duration,
    ) -> Result<Evaluated, EvalError> {
        let evaluator = Evaluator::new(frame);
        let value = match parsed {
            Expr::Range(parts) => {
                let (container, indices) = evaluator.range(parts)?;
                limits.start = indices.start;
                limits.count = Some(indices.end.wrapping_sub(indices.start));
                container
            }
            Expr::Assign(target, source)
                if evaluator.evaluate(target).is_ok_and(|own| is_narrow(&own.ty, "basic_string")) =>
            {
                let (string, text) =
                    (evaluator.evaluate(target)?, evaluator.narrow_text(&evaluator.evaluate(source)?)?);
                Temporaries::new(*self, at, limit).assign(&string, &text)?;
                let type_name = Some(string.ty.name().into());
                // The frame's reader has the old characters.
                return Ok(Evaluated {
                    value: self.reader().show(&string, limits),
                    type_name,
                    is_pageable: true,
                    note: None,
                });
            }
            Expr::Assign(target, source) => {
                let (target, bytes) = evaluator.assignment(target, source)?;
                self.debugger()?.write_memory(target.address().unwrap_or(0), &bytes)?;
                Value::from_bytes(target.ty, &bytes)
            }
            _ => evaluator.evaluate(parsed)?,
        };
        let is_early = |name: &&str| {
            let meant = frame.local(name).or_else(|| frame.early_local(name));
            meant.is_some_and(|local| frame.readiness(local, || None) == Readiness::NotYet)
        };
        let early_name = parsed.names().into_iter().find(is_early);
        Ok(Evaluated {
            value: frame.reader.show_dynamic(&value, limits),
            type_name: Some(value.ty.name_in(self.platform().data())),
            is_pageable: evaluator.is_pageable(&value),
            note: early_name.map(|name| ValueNote::Uninitialised { name: name.into() }),
        })
    }

    /// If the debugger turns the expression down, `misspelling` is given in place of its words.
    pub(super) fn ask_debugger(
        &self,
        at: FrameRef,
        text: &str,
        limit: Duration,
        misspelling: Option<Misspelling>,
    ) -> Result<DebuggerValue> {
        let outside_strings = text.split('"').step_by(2).flat_map(str::chars);
        if outside_strings.filter(|c| !c.is_alphanumeric() && *c != '_').count() > MAX_SIGNS {
            return Err(InspectionError::TooManyOperators { limit: MAX_SIGNS }.into());
        }
        let mut temporaries = Temporaries::new(*self, at, limit);
        let text = self.fit_for_debugger(at, text, &mut temporaries)?;
        let answer = self.debugger().and_then(|debugger| debugger.evaluate(at, &text, limit));
        if let Err(Error::Debugger(_) | Error::Inspection(InspectionError::NoDebugger)) = answer
            && let Some(misspelling) = misspelling
        {
            return Err(InspectionError::Misspelt(misspelling.into()).into());
        }
        match answer {
            Err(Error::Debugger(words)) if NO_CODE.iter().any(|part| words.contains(part)) => {
                Err(InspectionError::NoCode.into())
            }
            answer => answer,
        }
    }

    pub(super) fn ask_for_number(&self, at: FrameRef, text: &str, misspelling: Option<Misspelling>) -> Result<u64> {
        let answer = self.ask_debugger(at, &format!("(unsigned long long)({text})"), HIT_LIMIT, misspelling)?;
        parse_address(&answer.text).ok_or_else(|| InspectionError::NotANumber { expression: text.into() }.into())
    }

    /// The expression, with the parts that the debugger cannot do or gets wrong done by us.
    fn fit_for_debugger(&self, at: FrameRef, text: &str, temporaries: &mut Temporaries<'_>) -> Result<String> {
        let reader = self.reader();
        let Some(frame) = self.frame_scope(&reader, at) else { return Ok(text.to_owned()) };
        let misread_in = |text: &str| {
            let is_misread = |name: &&str| *name == "dynamic_cast" || frame.debugger_misreads(name);
            expression::leading_names(text).into_iter().find(is_misread).map(str::to_owned)
        };
        let mut fit = with_macros_expanded(&frame, text).unwrap_or(text.to_owned());
        if let Ok(parsed) = expression::parse(&fit)
            && (parsed.calls() || parsed.tests_equality() || misread_in(&fit).is_some())
        {
            let (mut lowering, mut failure) = (CallLowering { frame: &frame, temporaries }, None);
            let lower = |callee: &Expr, arguments: &[Expr]| {
                lowering.lower(callee, arguments).map_err(|error| failure = Some(error)).ok()?
            };
            fit = Evaluator::new(&frame).rewritten(&parsed, lower).unwrap_or(fit);
            failure.map_or(Ok(()), Err)?;
        }
        // A qualified name is misread only now and then, and we may be unable to read it at all.
        match misread_in(&fit) {
            Some(part) if !part.contains("::") => Err(InspectionError::DebuggerMisreads { part }.into()),
            _ => Ok(fit),
        }
    }

    /// Reads the debugger's result ourselves, so that it is in the same words as other values.
    fn reread(&self, at: FrameRef, answer: &DebuggerValue, limits: Limits) -> Option<Shown> {
        let name = names::tidy_type(answer.type_name.as_deref()?);
        let name = name.trim_start_matches("const ").trim_start_matches("struct ").trim_end_matches('&');
        // GDB writes `97 'a'`, and LLDB `'a'`.
        if name == "char"
            && let Some((_, character)) = answer.text.split_once(" '")
        {
            return Some(Shown::leaf(format!("'{character}")));
        }
        if name.ends_with(['*', ']', ')']) || builtin_type(name, self.platform()).is_some() {
            return None;
        }
        let address = answer.address?;
        let reader = self.reader();
        let ty = self.frame_scope(&reader, at)?.type_named(name)?;
        reader.exactly(address, 1).ok()?;
        Some(reader.show(&Value::at(ty, address), limits))
    }

    /// A name in `text` that means nothing here, but is a local in a frame nearby.
    fn local_elsewhere(&self, at: FrameRef, text: &str) -> Option<NearbyLocal> {
        let parsed = expression::parse(text).ok()?;
        let reader = self.reader();
        let here = self.frame_scope(&reader, at);
        let is_unknown =
            |name: &&str| here.as_ref().is_none_or(|here| matches!(here.lookup(name), Err(EvalError::UnknownName(_))));
        let name = parsed.names().into_iter().find(is_unknown)?;
        for frame in logged(self.frames(at.thread, at.index.saturating_sub(NEARBY_FRAMES), 2 * NEARBY_FRAMES))? {
            if frame.is_user
                && let Some((_, scope)) = self.scope_of(FrameRef { index: frame.index, ..at })
                && scope.locals().iter().any(|local| local.name == name)
            {
                return Some(NearbyLocal { name: name.into(), frame: frame.index, function: frame.name().into() });
            }
        }
        None
    }
}

/// Both debuggers crash on such a cast of an object that the optimiser has taken apart.
fn casts_object_without_address(frame: &FrameScope<'_>, expression: &Expr) -> bool {
    if let Expr::Cast(_, name, operand) = expression
        && name.is_reference
        && !operand.calls()
        && frame.scope.is_optimised()
        && !Evaluator::new(frame).evaluate(operand).is_ok_and(|object| object.address().is_some())
    {
        return true;
    }
    expression.parts().into_iter().any(|part| casts_object_without_address(frame, part))
}

fn pointing_to(nearby: Option<NearbyLocal>, error: Error) -> Error {
    let Some(local) = nearby else { return error };
    let cause = match EvaluationFailure::try_from(error) {
        Ok(cause) => cause,
        Err(other) => return other,
    };
    InspectionError::WrongFrame { cause: cause.into(), local }.into()
}
