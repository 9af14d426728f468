//! The value of an expression, and how to see what was left out of it.

use super::text::Text;
use crate::inspect::Evaluated;
use crate::model::text::clip;
use crate::model::{Label, Shown};

pub fn evaluated(text: &mut Text, expression: &str, evaluated: &Evaluated) {
    let mut line = format!("{expression} = {}", evaluated.value);
    if let Some(type_name) = &evaluated.type_name {
        line += &format!("  ({})", clip(type_name, 120));
    }
    text.quote_line(line);
    if let Some(note) = &evaluated.note {
        text.line(format!("note: {note}"));
    }
}

pub fn how_to_see_more(evaluated: &Evaluated) -> Option<&'static str> {
    let value = &evaluated.value;
    if evaluated.is_pageable && (has_more_items(value) || any_part(value, is_cut_string)) {
        Some("start and count page through the rest")
    } else if any_part(value, is_collapsed) {
        Some("a larger depth, or the member's own name, shows what is in {...}")
    } else {
        None
    }
}

/// Whether `holds` for the value, or for any key or item in it.
fn any_part(value: &Shown, holds: fn(&Shown) -> bool) -> bool {
    if holds(value) {
        return true;
    }
    let Shown::Group { items, .. } = value else { return false };
    for (label, item) in items {
        if any_part(item, holds) || matches!(label, Label::Key(key) if holds(&Shown::leaf(key))) {
            return true;
        }
    }
    false
}

/// Some items are shown, and the others were left out rather than found damaged.
fn has_more_items(value: &Shown) -> bool {
    matches!(value, Shown::Group { items, rest: Some(rest), .. } if !items.is_empty() && !rest.starts_with('<'))
}

/// A leaf has no structure but its notation, which may also be the debugger's.
fn is_cut_string(value: &Shown) -> bool {
    matches!(value, Shown::Leaf(notation) if notation.contains("... (length"))
}

fn is_collapsed(value: &Shown) -> bool {
    match value {
        Shown::Group { items, rest, .. } => items.is_empty() && rest.as_ref().is_some_and(String::is_empty),
        Shown::Leaf(notation) => notation.contains("{...}"),
    }
}
