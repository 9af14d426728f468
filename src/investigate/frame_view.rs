//! One frame as a reply shows it: its source, and its variables or their changes.

use crate::frameworks;
use crate::inspect::{Inspector, members_of_in};
use crate::instance::{Seen, Session};
use crate::model::text::{clip, words};
use crate::model::{Change, Frame, FrameRef, Note, Place, Result, Shown, Variable, changes_between};
use crate::symbols::is_library_source;
use crate::values::Limits;

/// A whole report stays under 2 kB, so each variable gets little.
const BRIEF: Limits = Limits::within(110, 3);
const SOURCE_LINE_BYTES: usize = 200;
const MOST_MEMBERS: usize = 3;

/// One frame, with its source and variables.
pub struct FrameView {
    pub frame: Frame,
    pub source: Vec<(u32, String)>,
    /// Those that the present line names come first.
    pub variables: Vec<Variable>,
    /// After a step within one call of a function, these stand for the variables.
    pub changes: Option<Vec<Change>>,
}

/// Lines `around` on each side of `place`. It notes once if the file is missing, or newer than the code at `pc`.
pub fn source_window(session: &Session, place: &Place, around: u32, width: usize, pc: u64) -> Vec<(u32, String)> {
    let modules = session.modules();
    let module = modules.at(pc);
    let Some(file) = session.source_finder().source(&place.file) else {
        if module.is_none_or(|module| !module.is_system) {
            session.note_once(Note::SourceMoved);
        }
        return Vec::new();
    };
    if let Some(image) = module.and_then(|module| module.image())
        && file.modified.zip(image.modified).is_some_and(|(edited, built)| edited > built)
        && !is_library_source(&place.file)
    {
        let file = place.file.file_name().unwrap_or_default().display().to_string();
        session.note_once(Note::SourceIsNewer { file, is_rebuilt: !image.is_current() });
    }
    let first = place.line.saturating_sub(around).max(1);
    let last = place.line.saturating_add(around);
    let mut window = Vec::new();
    for (number, line) in (first..=last).zip(file.lines().skip(first as usize - 1)) {
        window.push((number, clip(line.trim_end(), width).into_owned()));
    }
    window
}

/// With `is_step`, only what changed since the frame was last shown.
pub fn view_frame(session: &mut Session, at: FrameRef, is_step: bool) -> Result<FrameView> {
    let paused = session.paused()?;
    let frame = paused.frame(at)?;
    let mut variables = Vec::new();
    let mut source = Vec::new();
    if let Some(place) = &frame.place {
        match paused.variables(at, BRIEF) {
            Ok(read) => variables = read,
            Err(error) => tracing::debug!("cannot read the variables of {}: {error}", frame.name()),
        }
        if frameworks::is_body(frame.name())
            && let Some(members) = paused.members_of_this(at, BRIEF)
        {
            variables.retain(|variable| variable.name != "this");
            variables.extend(members);
        }
        if frame.is_user && paused.scope_of(at).is_some_and(|(_, scope)| scope.is_optimised()) {
            session.note_once(Note::OptimisedValues);
        }
        source = source_window(session, place, if is_step { 0 } else { 1 }, SOURCE_LINE_BYTES, frame.pc);
    }
    let is_present = |(number, _): &&(u32, String)| frame.place.as_ref().is_some_and(|place| place.line == *number);
    let line = source.iter().find(is_present).map(|(_, line)| line.clone()).unwrap_or_default();
    let seen = Seen {
        activation: (at.thread, frame.name().to_owned(), paused.frame_address(at)),
        file: frame.place.as_ref().map(|place| place.file.clone()),
        line: line.clone(),
        variables: variables.clone(),
    };
    let changes = match session.seen() {
        Some(before) if is_step && before.activation == seen.activation => {
            Some(changes_between(&before.variables, &variables, &before.line))
        }
        _ => None,
    };
    session.set_seen(Some(seen));
    variables.sort_by_key(|variable| !mentions(&line, variable.name.trim_start_matches("this->")));
    Ok(FrameView { frame, source, variables, changes })
}

/// Adds the members that the frame's line names, where they did not fit into the values of its variables.
pub fn add_members_on_line(inspector: &Inspector<'_>, at: FrameRef, view: &mut FrameView) {
    let Some(line) = inspector.source_line(at) else { return };
    let mut members = cut_members_of_this(inspector, at, &view.variables, &line);
    members.extend(cut_members_of_others(inspector, at, &view.variables, &line));
    view.variables.splice(..0, members.into_iter().take(MOST_MEMBERS));
}

fn cut_members_of_this(inspector: &Inspector<'_>, at: FrameRef, variables: &[Variable], line: &str) -> Vec<Variable> {
    let this = variables.iter().find(|own| own.name == "this").and_then(|this| this.value.as_ref());
    let Some(shown) = this.map(ToString::to_string) else { return Vec::new() };
    let mut members = inspector.members_of_this(at, BRIEF).unwrap_or_default();
    members.retain(|member| {
        let name = member.name.trim_start_matches("this->");
        mentions(line, name) && member.value.as_ref().is_some_and(|value| !shown.contains(&format!("{name}={value}")))
    });
    members
}

fn cut_members_of_others(inspector: &Inspector<'_>, at: FrameRef, variables: &[Variable], line: &str) -> Vec<Variable> {
    let mut members: Vec<Variable> = Vec::new();
    for variable in variables.iter().filter(|own| own.name != "this") {
        let Some(shown) = variable.value.as_ref().map(ToString::to_string) else { continue };
        for (path, member) in members_of_in(&variable.name, line) {
            if shown.ends_with(" more}")
                && !shown.contains(&format!("{member}="))
                && !members.iter().any(|known| known.name == path)
                && let Ok(object) = inspector.locate(at, path)
            {
                let value = Some(Shown::leaf(inspector.read_object(&object).1));
                members.push(Variable { name: path.to_owned(), type_name: None, value, is_argument: false });
            }
        }
    }
    members
}

fn mentions(line: &str, name: &str) -> bool {
    words(line).any(|word| word == name)
}
