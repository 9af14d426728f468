//! The variables of a frame, and the globals of its source file.

use super::evaluation::HIT_LIMIT;
use super::inspector::{Inspector, logged};
use crate::model::{FrameRef, InspectionError, Result, Shown, Variable, text};
use crate::snapshot::DebuggerValue;
use crate::symbols::{Local, NameKind, is_library_source};
use crate::values::{EvalError, FrameScope, Limits, Readiness};

impl Inspector<'_> {
    /// The arguments and locals of a frame, each within `limits`.
    pub fn variables(&self, at: FrameRef, limits: Limits) -> Result<Vec<Variable>> {
        self.some_variables(at, limits, false)
    }

    pub fn arguments(&self, at: FrameRef, limits: Limits) -> Vec<Variable> {
        logged(self.some_variables(at, limits, true)).unwrap_or_default()
    }

    /// The first `most` of the user's globals and statics in the frame's source file, and how many there are.
    pub fn globals(&self, at: FrameRef, limits: Limits, most: usize) -> Result<(Vec<Variable>, usize)> {
        let reader = self.reader();
        let frame = self.frame_scope(&reader, at).ok_or(InspectionError::GlobalsNeedDebugInfo)?;
        let unit = frame.scope.unit();
        let mut declared = Vec::new();
        for name in unit.names(NameKind::Variable) {
            if let Some(die) = unit.find(NameKind::Variable, name)
                && let Some(place) = die.declared_at()
                && !is_library_source(&place.file)
            {
                declared.push((place.line, name, die));
            }
        }
        declared.sort_by_key(|(line, name, _)| (*line, *name));

        let mut globals = Vec::new();
        for (_, name, die) in declared.iter().take(most) {
            let value = match frame.variable(die, &frame.module) {
                Ok(value) => reader.show(&value, limits),
                Err(_) => shown_or(self.ask_debugger(at, name, HIT_LIMIT, None), "<unavailable>", limits),
            };
            globals.push(Variable {
                name: name.to_string(),
                type_name: Some(die.value_type().name().to_owned()),
                value: Some(value),
                is_argument: false,
            });
        }
        Ok((globals, declared.len()))
    }

    fn some_variables(&self, at: FrameRef, limits: Limits, arguments_only: bool) -> Result<Vec<Variable>> {
        let reader = self.reader();
        if let Some(frame) = self.frame_scope(&reader, at) {
            let wanted = frame.locals.iter().filter(|local| !local.is_hidden && (local.is_argument || !arguments_only));
            return Ok(wanted.map(|local| self.local_variable(at, &frame, local, limits)).collect());
        }
        let mut variables = self.debugger()?.variables(at)?;
        variables.retain(|variable| variable.is_argument || !arguments_only);
        for variable in &mut variables {
            if let Some(value) = &mut variable.value {
                *value = in_debuggers_words(&value.to_string(), limits);
            }
        }
        Ok(variables)
    }

    fn local_variable(&self, at: FrameRef, frame: &FrameScope<'_>, local: &Local, limits: Limits) -> Variable {
        let mut variable = Variable {
            name: local.name.clone(),
            type_name: Some(local.die.value_type().name().to_owned()),
            value: None,
            is_argument: local.is_argument,
        };
        let readiness = frame.readiness(local, || self.source_line(at));
        if readiness == Readiness::NotYet {
            return variable;
        }
        let meant = frame.local(&local.name).or(frame.later_local(&local.name));
        let is_visible = meant.is_some_and(|meant| std::ptr::eq(meant, local));
        let mut value = match frame.value_of(local) {
            Ok(value) => {
                variable.type_name = Some(value.ty.name().to_owned());
                frame.reader.show(&value, limits)
            }
            Err(EvalError::Failed(_)) => Shown::leaf("<optimized out>"),
            Err(_) if is_visible => shown_or(self.ask_for_local(at, &local.name), "<optimized out>", limits),
            Err(_) => Shown::leaf("<unavailable>"),
        };
        if readiness == Readiness::Unsure {
            value = value.doubted();
        }
        if !is_visible {
            variable.name += " (shadowed)";
        }
        variable.value = Some(value);
        variable
    }

    fn ask_for_local(&self, at: FrameRef, name: &str) -> Result<DebuggerValue> {
        self.debugger()?.evaluate_passive(at, name, HIT_LIMIT)
    }

    pub fn source_line(&self, at: FrameRef) -> Option<String> {
        self.text_at(&logged(self.frame(at))?.place?)
    }
}

fn shown_or(answer: Result<DebuggerValue>, placeholder: &str, limits: Limits) -> Shown {
    match logged(answer) {
        Some(answer) => in_debuggers_words(&answer.text, limits),
        None => Shown::leaf(placeholder),
    }
}

/// A lone number is the same in anyone's notation.
fn in_debuggers_words(words: &str, limits: Limits) -> Shown {
    let mark = if words.contains('{') { "<debugger's text> " } else { "" };
    Shown::leaf(format!("{mark}{}", text::clip(words, limits.bytes)))
}
