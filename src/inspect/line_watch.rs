//! What the lines of one call change: its variables, and the globals that its source names.

use super::inspector::Inspector;
use super::objects::MemoryObject;
use crate::model::{Change, FrameRef, Variable, changes_between};
use crate::symbols::Local;
use crate::values::{Limits, Value};
use std::collections::BTreeSet;

const WATCHED: Limits = Limits::within(1500, 4);
const ARGUMENT: Limits = Limits::within(50, 2);
const MAX_GLOBALS: usize = 30;

pub struct LineWatch {
    /// Until the first look, which finds the globals among them.
    words: BTreeSet<String>,
    /// Those of the globals and of the arguments, which outlast the body.
    lasting: Vec<(String, MemoryObject, bool)>,
    before: Vec<Variable>,
    /// The source of the line at the latest look.
    line: String,
    /// The greatest number of a line that is known to have run.
    furthest: u32,
}

impl Inspector<'_> {
    /// As short as one line of a tree needs them.
    pub fn arguments_of_call(&self, at: FrameRef) -> Vec<Variable> {
        self.arguments(at, ARGUMENT)
    }

    /// The locals that come into scope with whatever their memory held: their declarations have no code, or come after
    /// the `furthest` line that has run.
    fn bare_locals(&self, at: FrameRef, furthest: u32) -> Vec<String> {
        let Some((_, scope)) = self.scope_of(at).filter(|(_, scope)| !scope.is_optimised()) else { return Vec::new() };
        let lines: BTreeSet<u32> = scope.rows().map(|row| row.line).collect();
        let has_run = |line: u32| lines.contains(&line) && line <= furthest;
        let is_bare = |local: &Local| !local.is_argument && local.die.has_fixed_slot() && !has_run(local.line);
        scope.locals().into_iter().filter(is_bare).map(|local| local.name).collect()
    }
}

impl LineWatch {
    pub fn new<'a>(source: impl Iterator<Item = &'a str>) -> Self {
        let words = source.flat_map(|line| line.split(|sign: char| !sign.is_alphanumeric() && !"_:".contains(sign)));
        let words =
            words.map(|word| word.trim_matches(':')).filter(|word| word.starts_with(|first: char| !first.is_numeric()));
        Self {
            words: words.map(str::to_owned).collect(),
            lasting: Vec::new(),
            before: Vec::new(),
            line: String::new(),
            furthest: 0,
        }
    }

    pub fn note_line(&mut self, number: u32) {
        self.furthest = self.furthest.max(number);
    }

    fn read_lasting(&self, inspector: &Inspector<'_>, with_arguments: bool) -> Vec<Variable> {
        let reader = inspector.reader();
        let mut variables = Vec::new();
        for (name, object, is_argument) in self.lasting.iter().filter(|own| with_arguments || !own.2) {
            let value = object.ty.clone().map(|ty| reader.show(&Value::at(ty, object.address), WATCHED));
            variables.push(Variable { name: name.clone(), type_name: None, value, is_argument: *is_argument });
        }
        variables
    }

    fn take(&mut self, now: Vec<Variable>) -> Vec<Change> {
        let changes = changes_between(&self.before, &now, &self.line);
        self.before = now;
        changes
    }

    /// Since the latest look.
    pub fn changes(&mut self, inspector: &Inspector<'_>, at: FrameRef) -> Vec<Change> {
        let mut now = inspector.variables(at, WATCHED).unwrap_or_default();
        for word in std::mem::take(&mut self.words) {
            let is_argument = now.iter().any(|own| own.is_argument && own.name == word && own.value.is_some());
            if (is_argument || (self.lasting.len() < MAX_GLOBALS && inspector.names_only_globals(at, &word)))
                && let Ok(object) = inspector.locate(at, &word)
            {
                self.lasting.push((word, object, is_argument));
            }
        }
        if self.before.is_empty()
            && now.iter().any(|own| own.name == "this")
            && !self.lasting.iter().any(|own| own.0 == "this")
            && let Ok(object) = inspector.locate(at, "this")
        {
            self.lasting.push(("this".into(), object, true));
        }
        now.extend(self.read_lasting(inspector, false));
        let mut changes = self.take(now);
        self.line = inspector.source_line(at).unwrap_or_default();
        if changes.iter().any(|change| change.old.is_none()) {
            let bare = inspector.bare_locals(at, self.furthest);
            changes.retain(|change| change.old.is_some() || !bare.contains(&change.path));
        }
        self.note_line(inspector.frame(at).ok().and_then(|frame| frame.place).map_or(0, |place| place.line));
        changes
    }

    /// For when the call has given up its frame. Its locals are then out of reach.
    pub fn changes_at_end(&mut self, inspector: &Inspector<'_>) -> Vec<Change> {
        self.take(self.read_lasting(inspector, true))
    }
}
