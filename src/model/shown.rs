//! A value as it was read, cut to size and ready to print or compare.

use super::text::words;
use std::fmt;

const DOUBT: &str = " (may not be initialised yet)";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shown {
    Leaf(String),
    /// `prefix{item, item, ...rest}`
    Group {
        prefix: String,
        items: Vec<(Label, Shown)>,
        rest: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Label {
    /// An element whose position is its index.
    Position,
    /// An element whose position means nothing, as in a set.
    None,
    Member(String),
    Key(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub type_name: Option<String>,
    /// `None` for a local whose declaration has not been reached.
    pub value: Option<Shown>,
    pub is_argument: bool,
}

/// One part of a variable that differs between two stops.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub old: Option<String>,
    pub new: String,
}

impl Shown {
    pub fn leaf(text: impl Into<String>) -> Self {
        Self::Leaf(text.into())
    }

    pub fn is_optimized_out(&self) -> bool {
        matches!(self, Self::Leaf(text) if text == "<optimized out>")
    }

    /// Marks the value of a variable that may not have been set yet.
    pub fn doubted(self) -> Self {
        Self::Leaf(format!("{self}{DOUBT}"))
    }

    pub fn is_doubted(&self) -> bool {
        matches!(self, Self::Leaf(text) if text.ends_with(DOUBT))
    }

    pub fn prefixed(self, before: &str) -> Self {
        match self {
            Self::Leaf(text) => Self::Leaf(format!("{before}{text}")),
            Self::Group { prefix, items, rest } => Self::Group { prefix: format!("{before}{prefix}"), items, rest },
        }
    }

    /// Only the address, if it is a pointer with its target.
    pub fn without_target(&self) -> Option<Self> {
        let Self::Group { prefix, .. } = self else { return None };
        let (address, _) = prefix.split_once(" -> ").filter(|_| prefix.starts_with("0x"))?;
        Some(Self::leaf(address))
    }

    /// With its last item left out. `None` if it has none.
    pub fn shortened(&self) -> Option<Self> {
        let Self::Group { prefix, items, rest } = self else { return None };
        let (_, kept) = items.split_last()?;
        if kept.is_empty()
            && let Some(address) = self.without_target()
        {
            return Some(address);
        }
        let more: Option<usize> = rest.as_ref().map_or(Some(0), |rest| rest.strip_suffix(" more")?.parse().ok());
        let rest = more.filter(|_| !kept.is_empty()).map(|more| format!("{} more", more + 1)).unwrap_or_default();
        Some(Self::Group { prefix: prefix.clone(), items: kept.to_vec(), rest: Some(rest) })
    }

    /// Whether it has the parts of `other`, and each can be named. The members of an anonymous one count as its own.
    fn has_parts_of(&self, other: &Self) -> bool {
        let (Self::Group { prefix, items, rest }, Self::Group { prefix: its, items: its_items, rest: its_rest }) =
            (self, other)
        else {
            return false;
        };
        let is_record = items.iter().any(|(label, _)| matches!(label, Label::Member(_)));
        let is_alike = |((label, own), (its_label, its)): (&(Label, Self), &(Label, Self))| {
            label == its_label && (*label != Label::None || (is_record && own.has_parts_of(its)))
        };
        (prefix, rest, items.len()) == (its, its_rest, its_items.len()) && items.iter().zip(its_items).all(is_alike)
    }

    fn changes_of_parts(&self, old: &Self, path: &str, is_behind_pointer: bool, line: &str, changes: &mut Vec<Change>) {
        let (Self::Group { prefix, items, .. }, Self::Group { items: old_items, .. }) = (self, old) else { return };
        let through_pointer = is_behind_pointer || prefix.contains("->") || prefix.contains("_ptr");
        let aliases = if prefix.ends_with("union ") { needless_views(items, old_items, line) } else { Vec::new() };
        for (index, ((label, new), (_, old))) in items.iter().zip(old_items).enumerate() {
            if aliases.contains(&index) {
                continue;
            }
            let inner = match label {
                Label::None => {
                    new.changes_of_parts(old, path, through_pointer, line, changes);
                    continue;
                }
                Label::Member(name) if through_pointer => format!("{path}->{name}"),
                Label::Member(name) => format!("{path}.{name}"),
                Label::Key(key) => format!("{path}[{key}]"),
                Label::Position if through_pointer => format!("(*{path})[{index}]"),
                Label::Position => format!("{path}[{index}]"),
            };
            new.changes_since(old, &inner, line, changes);
        }
    }

    /// Adds the smallest parts that differ from `old`, each named by its path from `path`. `line` is the source that
    /// has run between the two, as far as that is known.
    pub fn changes_since(&self, old: &Self, path: &str, line: &str, changes: &mut Vec<Change>) {
        if self == old {
            return;
        }
        if self.has_parts_of(old) {
            return self.changes_of_parts(old, path, false, line, changes);
        }
        let old = match old {
            Self::Group { prefix, .. } if prefix.starts_with("size=") && !self.to_string().starts_with(prefix) => {
                prefix.trim_end().to_owned()
            }
            _ => old.to_string(),
        };
        changes.push(Change { path: path.to_owned(), old: Some(old), new: self.to_string() });
    }
}

/// Of a union's scalars that have changed, all but those that `line` names. If it names none, all but the first and the
/// shortest, which is mostly the one that was set.
fn needless_views(members: &[(Label, Shown)], before: &[(Label, Shown)], line: &str) -> Vec<usize> {
    let is_changed_scalar = |at: &usize| matches!(members[*at].1, Shown::Leaf(_)) && members[*at] != before[*at];
    let changed: Vec<usize> = (0..members.len()).filter(is_changed_scalar).collect();
    let is_named = |at: &usize| matches!(&members[*at].0, Label::Member(name) if words(line).any(|word| word == name));
    if changed.iter().any(is_named) {
        return changed.into_iter().filter(|at| !is_named(at)).collect();
    }
    let shortest = changed.iter().copied().min_by_key(|at| members[*at].1.to_string().len());
    changed.into_iter().skip(1).filter(|at| Some(*at) != shortest).collect()
}

pub fn changes_between(before: &[Variable], now: &[Variable], line: &str) -> Vec<Change> {
    let mut changes = Vec::new();
    for Variable { name, value, .. } in now {
        let Some(value) = value else { continue };
        // That the optimiser has dropped a value, or has it again, is no change of it.
        if value.is_optimized_out() {
            continue;
        }
        match before.iter().filter(|old| old.name == *name).find_map(|old| old.value.as_ref()) {
            Some(old) if old == value => {}
            Some(old) if !old.is_optimized_out() && !old.is_doubted() => {
                value.changes_since(old, name, line, &mut changes)
            }
            _ => changes.push(Change { path: name.clone(), old: None, new: value.to_string() }),
        }
    }
    changes
}

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, items, rest) = match self {
            Self::Leaf(text) => return out.write_str(text),
            Self::Group { prefix, items, rest } => (prefix, items, rest),
        };
        write!(out, "{prefix}{{")?;
        for (index, (label, value)) in items.iter().enumerate() {
            out.write_str(if index == 0 { "" } else { ", " })?;
            match label {
                Label::Position | Label::None => write!(out, "{value}")?,
                Label::Member(name) => write!(out, "{name}={value}")?,
                Label::Key(key) => write!(out, "[{key}]={value}")?,
            }
        }
        if let Some(rest) = rest {
            write!(out, "{}...{rest}", if items.is_empty() { "" } else { ", " })?;
        }
        out.write_str("}")
    }
}
