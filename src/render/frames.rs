//! One frame: its source and its variables.

use super::advice::ToolName::{Evaluate, GetVariables};
use super::places::Places;
use super::text::{LineKind, Text};
use super::words::join;
use crate::investigate::frame_view::FrameView;
use crate::model::text::clip;
use crate::model::{Change, Frame, FrameRef, Shown, Variable};

/// `thread 2, #1 f at a.c:3`. The first thread goes without saying.
pub fn heading(at: FrameRef, frame: &Frame) -> String {
    let thread = if at.thread == 1 { String::new() } else { format!("thread {}, ", at.thread) };
    format!("{thread}#{} {}", at.index, Places::default().function(frame))
}

/// Lines with their numbers, less the indentation that they share.
pub fn source(text: &mut Text, lines: &[(u32, String)], current: Option<u32>) {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared =
        lines.iter().filter(|(_, line)| !line.is_empty()).map(|(_, line)| indentation(line)).min().unwrap_or(0);
    let width = lines.last().map_or(0, |(number, _)| number.to_string().len());
    for (number, line) in lines {
        let numbered = format!("{number:width$} | {}", line.get(shared..).unwrap_or_default());
        if Some(*number) == current {
            text.quote_of(LineKind::CurrentSource, format!("> {}", numbered.trim_end()));
        } else {
            text.quote_line(format!("  {}", numbered.trim_end()));
        }
    }
}

pub fn view(text: &mut Text, view: &FrameView, room: usize) {
    source(text, &view.source, view.frame.place.as_ref().map(|place| place.line));
    let lines = match &view.changes {
        Some(changes) => changes.iter().map(change).collect(),
        None => brief_variables(&view.variables),
    };
    let width = room.min(330) - 25;
    let left_out = text.quote_within(lines.iter().map(|line| clip(line, width).into_owned()), room);
    if left_out > 0 {
        text.quote_line(format!("...{left_out} more"));
        text.advise(&format!(": {GetVariables}"), "");
    }
}

/// A line each, but for those that are optimized out, which share the last.
fn brief_variables(variables: &[Variable]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut optimized_out = Vec::new();
    for variable in variables {
        if variable.value.as_ref().is_some_and(Shown::is_optimized_out) {
            optimized_out.push(variable.name.as_str());
        } else if let Some(line) = name_and_value(variable) {
            lines.push(line);
        }
    }
    if !optimized_out.is_empty() {
        lines.push(format!("{} = <optimized out>", optimized_out.join(", ")));
    }
    lines
}

/// `None` for a variable that is not yet constructed.
pub fn name_and_value(variable: &Variable) -> Option<String> {
    Some(format!("{} = {}", variable.name, variable.value.as_ref()?))
}

pub fn change(change: &Change) -> String {
    match &change.old {
        Some(old) if old.len() <= 60 => format!("{} = {} (was {old})", change.path, change.new),
        _ => format!("{} = {}", change.path, change.new),
    }
}

/// Variables with their types.
pub fn variables(text: &mut Text, variables: &[Variable], room: usize) {
    let mut lines = Vec::new();
    let mut readable = Vec::new();
    let mut unready = Vec::new();
    for variable in variables {
        let Some(mut line) = name_and_value(variable) else {
            unready.push(&variable.name);
            continue;
        };
        if let Some(type_name) = &variable.type_name {
            line += &format!("  ({})", clip(type_name, 100));
        }
        lines.push(line);
        readable.push(&variable.name);
    }
    let left_out = text.quote_within(lines, room.saturating_sub(300));
    if left_out > 0 {
        let names = join(&readable[readable.len() - left_out..], ", ");
        text.line(format!("{left_out} more, for {Evaluate}: {}", clip(&names, 140)));
    }
    if !unready.is_empty() {
        text.line(format!("not yet constructed: {}", clip(&join(unready, ", "), 140)));
    }
}
