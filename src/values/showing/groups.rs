//! Members and elements, as many as there is room for.

use super::writer::ValueWriter;
use crate::model::{Label, Shown};
use crate::values::printers::{Sequence, SequenceKind};
use crate::values::reader::{Read, Value};

/// A container that does not know its size is not counted further than this for its display.
const MAX_COUNTED: u64 = 10_000;

impl ValueWriter<'_> {
    pub(super) fn group(&mut self, prefix: &str, members: Vec<(Label, Read<Value>)>, level: usize) -> Shown {
        let total = members.len();
        let mut items = Vec::new();
        for (label, member) in members {
            if level >= self.limits.depth || self.budget <= 0 {
                break;
            }
            if let Label::Member(name) = &label {
                self.budget -= name.len() as isize + 1;
            }
            // One large member must not crowd out those after it.
            let reserved = ((total - items.len() - 1) as isize * 24).min(self.budget / 2);
            self.budget -= reserved;
            let shown = match member {
                Ok(member) => self.value(&member, level + 1),
                Err(cause) => Shown::Leaf(format!("<{cause}>")),
            };
            items.push((label, shown));
            self.budget += reserved;
        }
        self.budget -= 5;
        let rest = remainder(items.len(), (total - items.len()) as u64);
        Shown::Group { prefix: prefix.into(), items, rest }
    }

    pub(super) fn sequence(&mut self, sequence: &Sequence, level: usize) -> Shown {
        let (start, count) = self.page(level);
        let usual = if level == 0 && self.limits.bytes > 500 {
            30
        } else if level == 0 {
            10
        } else {
            5
        };
        let wanted = if level < self.limits.depth { count.unwrap_or(usual) } else { 0 };
        let most = start.saturating_add(MAX_COUNTED);
        let length = sequence.count_up_to(self.reader, most);
        let is_uncounted = sequence.length.is_none() && length == Ok(most);
        let mut items = Vec::new();
        let mut damage = None;
        self.budget -= 16;
        for element in sequence.elements(self.reader, start).take(wanted as usize) {
            if self.budget <= 0 && (level > 0 || !items.is_empty()) {
                break;
            }
            match element {
                Ok(element) => items.push(self.element(&element, sequence.kind, level)),
                Err(cause) => damage = Some(format!("<{cause}>")),
            }
        }
        let rest = damage.or_else(|| match &length {
            Ok(_) if is_uncounted => Some(if items.is_empty() { String::new() } else { "more".into() }),
            Ok(length) => remainder(items.len(), length.saturating_sub(start).saturating_sub(items.len() as u64)),
            Err(cause) => Some(format!("<{cause}>")),
        });
        let mut prefix = String::new();
        if let Ok(length) = length
            && (sequence.kind != SequenceKind::Fixed || rest.is_some() || start > 0)
        {
            prefix += &format!("size{}={length} ", if is_uncounted { ">" } else { "" });
        }
        if start > 0 {
            prefix += &format!("from [{start}] ");
        }
        Shown::Group { prefix, items, rest }
    }

    fn element(&mut self, element: &Value, kind: SequenceKind, level: usize) -> (Label, Shown) {
        if kind == SequenceKind::Map
            && let Some(Ok(key)) = self.reader.child(element, "first")
            && let Some(Ok(value)) = self.reader.child(element, "second")
        {
            return (Label::Key(self.value(&key, level + 1).to_string()), self.value(&value, level + 1));
        }
        let label = if kind == SequenceKind::Set { Label::None } else { Label::Position };
        (label, self.value(element, level + 1))
    }
}

/// What follows the dots at the end of a group that was cut.
fn remainder(shown: usize, missing: u64) -> Option<String> {
    if missing == 0 {
        return None;
    }
    Some(if shown == 0 { String::new() } else { format!("{missing} more") })
}
