//! The notation for each kind of view.

use super::writer::{Pointing, ValueWriter};
use crate::model::{Label, Shown};
use crate::values::limits::{Format, Limits, Style};
use crate::values::printers::{Description, PointerKind, Position, SequenceKind, SummaryPart, View};
use crate::values::reader::{Read, Value};

impl ValueWriter<'_> {
    pub(super) fn view(&mut self, view: View, level: usize) -> Read<Shown> {
        Ok(match view {
            View::Text { first, length } => {
                let text = self.text(&first, length, level)?;
                self.marked_if_freed(first.address().filter(|_| length > 0), |writer| writer.leaf(text))
            }
            View::Sequence(sequence) => {
                let has_own_memory = sequence.kind != SequenceKind::Fixed && sequence.length != Some(0);
                let first = sequence.first_address().filter(|_| has_own_memory);
                self.marked_if_freed(first, |writer| writer.sequence(&sequence, level))
            }
            View::Tuple(elements) => {
                let members = elements.into_iter().map(|element| (Label::None, Ok(element))).collect();
                self.group("", members, level)
            }
            View::Optional(Some(inner)) => self.value(&inner, level).prefixed("optional "),
            View::Optional(None) => self.leaf("nullopt".into()),
            View::Variant(index, Some(inner)) => self.value(&inner, level).prefixed(&format!("variant[{index}] ")),
            View::Variant(_, None) => self.leaf("valueless variant".into()),
            View::Outcome { label, inner, .. } => self.value(&inner, level).prefixed(label),
            View::Transparent(inner) => self.value(&inner, level),
            View::Named(inner, name) => self.view(self.reader.named_view(&inner, &name)?, level)?,
            View::Styled(inner, style) => self.styled(&inner, style, level),
            View::Iterator(position) => self.iterator(&position, level),
            View::Time(time) => self.leaf(time.notation(self.reader)?),
            View::Described(description) => self.described(description, level),
            View::Pointer { kind: PointerKind::Array, target, .. } if target.address() != Some(0) => {
                let first = self.marked_if_freed(target.address(), |writer| writer.value(&target, level + 1));
                let prefix = format!("{} {:#x} ", PointerKind::Array.label(), target.address().unwrap_or(0));
                Shown::Group { prefix, items: vec![(Label::Position, first)], rest: Some("length unknown".into()) }
            }
            View::Pointer { kind: PointerKind::Weak, owners: Some(0), target } if target.address() != Some(0) => {
                self.leaf("weak_ptr (expired)".into())
            }
            View::Pointer { kind, target, owners } => {
                let label = match owners {
                    Some(owners) if owners != 1 && level == 0 => format!("{}(use_count={owners})", kind.label()),
                    _ => kind.label().into(),
                };
                self.pointer(Pointing::Owning, &label, &target, level)
            }
            View::Summary(summary) => self.leaf(summary),
        })
    }

    fn styled(&mut self, value: &Value, style: Style, level: usize) -> Shown {
        let outer = self.limits.format;
        if outer == Format::Natural {
            self.limits.format = style.format.unwrap_or(outer);
        }
        self.style = style;
        let shown = self.value(value, level);
        self.style = Style::default();
        self.limits.format = outer;
        match shown {
            Shown::Leaf(text) if style.is_bare => Shown::Leaf(bare(&text, style)),
            other => other,
        }
    }

    fn iterator(&mut self, position: &Position, level: usize) -> Shown {
        let label = if position.is_reversed { "reverse_iterator" } else { "iterator" };
        if position.is_end {
            self.leaf(format!("{label} (end)"))
        } else if position.target.address().is_none() {
            self.value(&position.target, level).prefixed(&format!("{label} -> "))
        } else {
            self.pointer(Pointing::Iterating, label, &position.target, level)
        }
    }

    fn summary(&mut self, parts: &[SummaryPart], level: usize) -> String {
        let mut summary = String::new();
        for part in parts {
            let text = match part {
                SummaryPart::Words(words) => self.leaf(words.clone()),
                SummaryPart::Value(_) if self.budget < -200 => return summary + "...",
                SummaryPart::Value(Ok(value)) => self.value(value, level + 1),
                SummaryPart::Value(Err(cause)) => self.leaf(format!("<{cause}>")),
            };
            summary += &text.to_string();
        }
        summary
    }

    fn described(&mut self, description: Description, level: usize) -> Shown {
        if level > self.limits.depth + Limits::USUAL_DEPTH {
            return self.leaf("{...}".into());
        }
        if let Err(cause) = self.reader.check_time() {
            return self.leaf(format!("<{cause}>"));
        }
        // A visualiser often gives one container as both its summary and its expansion.
        let is_repeated = description.elements.is_some()
            && matches!(&description.summary[..], [SummaryPart::Value(Ok(only))]
                if self.reader.unwrapped(only.clone()).is_ok_and(|(_, view)| matches!(view, Some(View::Sequence(_)))));
        let summary = if is_repeated { String::new() } else { self.summary(&description.summary, level) };
        if description.shows_meaning
            && let Some(meaning) = &description.meaning
        {
            return self.value(meaning, level).prefixed(&summary);
        }
        let is_opened = self.is_opened(level);
        let is_telling = description.summary.iter().any(|part| matches!(part, SummaryPart::Value(_)));
        let has_more = is_telling || description.elements.is_some();
        let mut members = Vec::new();
        for member in description.members {
            if is_opened || !has_more || (!member.is_detail && description.elements.is_some()) {
                members.push((Label::Member(member.name), member.value));
            }
        }
        let prefix = if summary.is_empty() { summary.clone() } else { format!("{summary} ") };
        let Some(elements) = description.elements else {
            let is_all = members.is_empty() && !summary.is_empty();
            return if is_all { Shown::Leaf(summary) } else { self.group(&prefix, members, level) };
        };
        let beside = if members.is_empty() { String::new() } else { format!("{} ", self.group("", members, level)) };
        match self.sequence(&elements, level) {
            Shown::Group { prefix: size, items, rest } => {
                let page = size.find("from [").map_or("", |at| &size[at..]);
                let prefix = if summary.is_empty() { size + &beside } else { prefix + &beside + page };
                Shown::Group { prefix, items, rest }
            }
            leaf => leaf,
        }
    }
}

fn bare(notation: &str, style: Style) -> String {
    if style.format.is_some() {
        return notation.trim_start_matches("0x").trim_start_matches("0b").to_owned();
    }
    match notation.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')) {
        Some((inside, after)) => format!("{inside}{after}"),
        None => notation.to_owned(),
    }
}
