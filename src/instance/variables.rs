//! The variables of a frame, and the globals of its source file.

use super::evaluation::HIT_LIMIT;
use super::paused::Paused;
use crate::model::*;
use crate::symbols::{NameKind, is_library_source};
use crate::values::{Limits, Readiness};

impl Paused<'_> {
    /// The arguments and locals of a frame, each within `limits`.
    pub fn variables(&self, at: FrameRef, limits: Limits) -> Result<Vec<Variable>> {
        self.some_variables(at, limits, false)
    }

    pub fn arguments(&self, at: FrameRef, limits: Limits) -> Vec<Variable> {
        self.some_variables(at, limits, true).unwrap_or_default()
    }

    fn some_variables(&self, at: FrameRef, limits: Limits, arguments_only: bool) -> Result<Vec<Variable>> {
        let reader = self.reader();
        let Some(frame) = self.frame_scope(&reader, at) else {
            let clipped = |variable: Variable| Variable {
                value: variable.value.map(|value| Shown::leaf(text::clip(&value.to_string(), limits.bytes))),
                ..variable
            };
            return Ok(self
                .session
                .backend()?
                .variables(at)?
                .into_iter()
                .filter(|variable| variable.is_argument || !arguments_only)
                .map(clipped)
                .collect());
        };
        let source_line = || {
            let place = self.frame(at).ok()?.place?;
            Some(self.session.source(&place.file)?.line(place.line)?.to_owned())
        };
        let variable = |local: &crate::symbols::Local| {
            let (readiness, is_visible) = (
                frame.readiness(local, source_line),
                frame.local(&local.name).is_some_and(|visible| std::ptr::eq(visible, local)),
            );
            let read =
                || match if is_visible { frame.lookup(&local.name) } else { frame.variable(&local.die, &frame.module) }
                {
                    Ok(value) => reader.show(&value, limits),
                    Err(_) if !is_visible => Shown::leaf("<unavailable>"),
                    Err(_) => Shown::leaf(
                        self.session
                            .backend()
                            .and_then(|backend| backend.evaluate(Some(at), &local.name, HIT_LIMIT))
                            .map_or("<optimized out>".into(), |answer| {
                                text::clip(&answer.text, limits.bytes).into_owned()
                            }),
                    ),
                };
            let value = match readiness {
                Readiness::NotYet => None,
                Readiness::Unsure => Some(Shown::leaf(format!("{} (may not be initialised yet)", read()))),
                Readiness::Ready => Some(read()),
            };
            let name =
                if is_visible || value.is_none() { local.name.clone() } else { format!("{} (shadowed)", local.name) };
            Variable {
                name,
                type_name: Some(local.die.value_type().name().to_owned()),
                value,
                is_argument: local.is_argument,
            }
        };
        Ok(frame
            .locals
            .iter()
            .filter(|local| !local.is_hidden && (local.is_argument || !arguments_only))
            .map(variable)
            .collect())
    }

    /// The user's globals and statics of the frame's source file.
    pub fn globals(&self, at: FrameRef, limits: Limits, most: usize) -> Result<(Vec<Variable>, usize)> {
        let reader = self.reader();
        let frame = self.frame_scope(&reader, at).context(
            "globals can be listed only from a frame with DWARF debug info on x86-64 Linux; name one in debug_evaluate",
        )?;
        let unit = frame.scope.unit();
        let found =
            unit.names(NameKind::Variable).filter_map(|name| Some((name, unit.find(NameKind::Variable, name)?)));
        let mut own: Vec<_> = found
            .filter_map(|(name, die)| {
                Some((die.declared_at().filter(|place| !is_library_source(&place.file))?.line, name, die))
            })
            .collect();
        own.sort_by_key(|(line, name, _)| (*line, *name));
        let variable = |(_, name, die): &(u32, &str, crate::symbols::Die)| {
            let by_debugger = || {
                self.ask_debugger(at, name, HIT_LIMIT, None)
                    .map_or("<unavailable>".into(), |answer| text::clip(&answer.text, limits.bytes).into_owned())
            };
            let value = frame
                .variable(die, &frame.module)
                .map_or_else(|_| Shown::leaf(by_debugger()), |value| reader.show(&value, limits));
            Variable {
                name: name.to_string(),
                type_name: Some(die.value_type().name().to_owned()),
                value: Some(value),
                is_argument: false,
            }
        };
        Ok((own.iter().take(most).map(variable).collect(), own.len()))
    }
}
