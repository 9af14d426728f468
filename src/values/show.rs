//! Turns a value into text of bounded size. What is cut is counted, and what cannot be read is marked in place.

use super::limits::{Format, Limits};
use super::printers::{PointerKind, Sequence, SequenceKind, View, has_printer};
use super::reader::{Read, Reader, Value};
use super::scalars::scalar;
use crate::model::{Label, Shown, text};
use crate::symbols::{RecordType, TypeKind, little_endian};

/// How far a C string is searched for its end.
const MAX_C_STRING: usize = 1 << 20;
/// Pointers are not followed from inside this many objects.
const MAX_PATH: usize = 32;

struct ValueWriter<'a> {
    reader: &'a Reader<'a>,
    limits: Limits,
    /// The bytes of text that may still be produced.
    budget: isize,
    /// The objects being shown, outermost first, so that a pointer back to one is seen as a cycle.
    path: Vec<(u64, u64)>,
}

impl Reader<'_> {
    pub fn show(&self, value: &Value, limits: Limits) -> Shown {
        self.writer(limits).value(value, 0)
    }

    /// As [`Self::show`], for an object that may be part of one of a derived class.
    pub fn show_dynamic(&self, value: &Value, limits: Limits) -> Shown {
        self.writer(limits).dynamic(value, 0)
    }

    fn writer(&self, limits: Limits) -> ValueWriter<'_> {
        ValueWriter { reader: self, limits, budget: limits.bytes as isize, path: Vec::new() }
    }
}

impl ValueWriter<'_> {
    fn leaf(&mut self, text: String) -> Shown {
        self.budget -= text.len() as isize + 2;
        Shown::Leaf(text)
    }

    fn value(&mut self, value: &Value, level: usize) -> Shown {
        self.try_value(value, level).unwrap_or_else(|cause| self.leaf(format!("<{cause}>")))
    }

    fn try_value(&mut self, value: &Value, level: usize) -> Read<Shown> {
        let reader = self.reader;
        let text = match value.ty.kind() {
            TypeKind::Void => "void".into(),
            TypeKind::Function => self.code_address(value.address().unwrap_or(0)),
            TypeKind::Bool
            | TypeKind::Char { .. }
            | TypeKind::Int { .. }
            | TypeKind::Float(_)
            | TypeKind::Enum { .. } => scalar(reader, value, self.limits.format)?,
            TypeKind::Pointer(_) => return Ok(self.pointer(None, "", &reader.follow(value)?, level)),
            TypeKind::Reference(_) => return Ok(self.object(&reader.follow(value)?, level)),
            TypeKind::Array(element, length) if element.is_character() && self.limits.format == Format::Natural => {
                self.char_array(&value.part(element.clone(), 0), *length, level)?
            }
            TypeKind::Array(_, None) => format!("<array of unknown length at {:#x}>", value.address().unwrap_or(0)),
            TypeKind::Array(..) | TypeKind::Record(_) => return self.aggregate(value, level),
            TypeKind::Opaque => self.formatted(value).unwrap_or_else(|| format!("<{}>", value.ty.name())),
        };
        Ok(self.leaf(text))
    }

    fn formatted(&self, value: &Value) -> Option<String> {
        self.reader.check_time().ok()?;
        let text = self.reader.snapshot.debugger()?.format(&value.ty, value.address()?)?;
        Some(text::clip(&text, self.budget.max(80) as usize).into_owned())
    }

    fn code_address(&self, address: u64) -> String {
        match self.reader.modules.describe(address) {
            Some(name) => format!("{address:#x} <{name}>"),
            None => format!("{address:#x}"),
        }
    }

    /// A plain pointer has no `kind`, and an empty `label`.
    fn pointer(&mut self, kind: Option<PointerKind>, label: &str, target: &Value, level: usize) -> Shown {
        let address = target.address().unwrap_or(0);
        let is_plain = kind.is_none();
        let is_iterator = kind == Some(PointerKind::Iterator);
        let head = if is_plain { format!("{address:#x}") } else { format!("{label} {address:#x}") };
        let text = match target.ty.kind() {
            _ if address == 0 && is_iterator => "iterator (null or end)".into(),
            _ if address == 0 => "nullptr".into(),
            _ if is_plain && !self.limits.follows_pointers && !target.ty.is_character() => head,
            _ if self.reader.up_to(address, 1).is_empty() => format!("{head} <unreadable>"),
            TypeKind::Function => self.code_address(address),
            TypeKind::Char { .. } if is_plain && self.limits.format == Format::Natural => {
                self.char_array(target, None, level).unwrap_or_else(|cause| format!("<{cause}>"))
            }
            _ if self.path.contains(&(address, target.ty.size())) => format!("{head} <cycle>"),
            _ if target.ty.size() == 0 => head,
            // An owning pointer's target is part of the value. A plain pointer's costs a level.
            _ if !is_plain && !is_iterator && level < self.limits.depth => {
                return self.object(target, level).prefixed(&format!("{label} "));
            }
            _ if self.has_room_to_follow(level) => {
                self.budget -= head.len() as isize + 4;
                let inner_level = if level == 0 && self.path.is_empty() { 0 } else { level + 1 };
                return self.object(target, inner_level).prefixed(&format!("{head} -> "));
            }
            _ => head,
        };
        self.leaf(text)
    }

    fn has_room_to_follow(&self, level: usize) -> bool {
        if self.budget <= 0 || self.path.len() >= MAX_PATH {
            return false;
        }
        if level == 0 {
            return self.limits.depth > 0;
        }
        level + 1 < self.limits.depth && (self.limits.bytes > 200 || self.path.len() < 2)
    }

    /// The first element or character to show, and how many if that was asked for. Only the outermost value is paged.
    fn page(&self, level: usize) -> (u64, Option<u64>) {
        if level == 0 { (self.limits.start, self.limits.count) } else { (0, None) }
    }

    /// What a pointer or reference refers to, as its dynamic type.
    fn object(&mut self, target: &Value, level: usize) -> Shown {
        self.path.push((target.address().unwrap_or(0), target.ty.size()));
        let shown = self.dynamic(target, level);
        self.path.pop();
        shown
    }

    fn dynamic(&mut self, target: &Value, level: usize) -> Shown {
        match self.reader.dynamic(target) {
            Some((name, whole)) => self.value(whole.as_ref().unwrap_or(target), level).prefixed(&format!("{name} ")),
            None => self.value(target, level),
        }
    }

    /// Characters up to a NUL, or up to `capacity` if there is none.
    fn char_array(&self, first: &Value, capacity: Option<u64>, level: usize) -> Read<String> {
        let width = first.ty.size().max(1) as usize;
        let wanted =
            capacity.map_or(MAX_C_STRING, |capacity| (capacity as usize).saturating_mul(width).min(MAX_C_STRING));
        let read = |length: usize| match first.address() {
            Some(address) => Ok(self.reader.up_to(address, length)),
            None => self.reader.bytes(first, length),
        };
        let end_in = |bytes: &[u8]| bytes.chunks_exact(width).position(|unit| unit.iter().all(|byte| *byte == 0));
        let mut bytes = read(wanted.min(256))?;
        if end_in(&bytes).is_none() {
            bytes = read(wanted)?;
        }
        if bytes.is_empty() && wanted > 0 {
            self.reader.bytes(first, 1)?;
        }
        let length = (end_in(&bytes).unwrap_or(bytes.len() / width)) as u64;
        let is_open = end_in(&bytes).is_none() && capacity != Some(length);
        Ok(self.text(first, length, level)? + if is_open { " (no end found)" } else { "" })
    }

    fn text(&self, first: &Value, length: u64, level: usize) -> Read<String> {
        let width = first.ty.size().max(1);
        let (start, count) = self.page(level);
        let start = start.min(length);
        let usual = if level == 0 { 400 } else { 60 };
        let room = self.budget.max(24) as u64;
        let taken = (length - start).min(count.unwrap_or(usual)).min(room);
        let mut bytes = self.reader.bytes(&first.part(first.ty.clone(), start * width), (taken * width) as usize)?;
        // A cut through a character would make the rest look like another encoding.
        if let Err(error) = str::from_utf8(&bytes)
            && width == 1
            && start + taken < length
            && error.error_len().is_none()
        {
            bytes.truncate(error.valid_up_to());
        }
        let quoted = quoted(&bytes, width as usize);
        let before = if start > 0 { "..." } else { "" };
        let after = if start + taken < length { "..." } else { "" };
        Ok(if taken == length { quoted } else { format!("{before}{quoted}{after} (length {length})") })
    }

    fn aggregate(&mut self, value: &Value, level: usize) -> Read<Shown> {
        let record = value.ty.record();
        let is_raw = self.limits.format == Format::Raw && record.is_some();
        if !is_raw && let Some(view) = self.reader.view(value)? {
            return self.view(view, level);
        }
        match record {
            Some(record) => self.record(value, record, level),
            None => Ok(self.leaf("{...}".into())),
        }
    }

    fn view(&mut self, view: View, level: usize) -> Read<Shown> {
        Ok(match view {
            View::Text { first, length } => self.leaf(self.text(&first, length, level)?),
            View::Sequence(sequence) => self.sequence(&sequence, level),
            View::Tuple(elements) => {
                let members = elements.into_iter().map(|element| (Label::None, Ok(element))).collect();
                self.group("", members, level)
            }
            View::Optional(Some(inner)) => self.value(&inner, level).prefixed("optional "),
            View::Optional(None) => self.leaf("nullopt".into()),
            View::Variant(index, Some(inner)) => self.value(&inner, level).prefixed(&format!("variant[{index}] ")),
            View::Variant(_, None) => self.leaf("valueless variant".into()),
            View::Transparent(inner) => self.value(&inner, level),
            View::Pointer { kind: PointerKind::Weak, owners: Some(0), target } if target.address() != Some(0) => {
                self.leaf("weak_ptr (expired)".into())
            }
            View::Pointer { kind, target, owners } => {
                let label = match owners {
                    Some(owners) if owners != 1 && level == 0 => format!("{}(use_count={owners})", kind.label()),
                    _ => kind.label().into(),
                };
                self.pointer(Some(kind), &label, &target, level)
            }
            View::Summary(summary) => self.leaf(summary),
        })
    }

    fn record(&mut self, value: &Value, record: &RecordType, level: usize) -> Read<Shown> {
        let is_pair = record.standard.as_deref() == Some("pair");
        if value.address().is_some() {
            self.reader.bytes(value, 1)?;
        }
        if self.limits.format != Format::Raw
            && !is_pair
            && let Some(text) = self.formatted(value)
        {
            return Ok(self.leaf(text));
        }
        if !record.is_complete {
            return Ok(self.leaf(format!("<no debug info for {}>", value.ty.name())));
        }
        let is_raw = self.limits.format == Format::Raw;
        // The insides of a stream or a regex help nobody who has not asked for them.
        let is_opened = is_raw || (self.limits.is_asked_for && (level == 0 || self.limits.depth > Limits::USUAL_DEPTH));
        if record.standard.is_some() && !is_pair && value.ty.size() > 32 && !is_opened {
            return Ok(self.leaf("{...}".into()));
        }
        let prefix = if record.is_union {
            "union "
        } else if has_printer(record) && !is_raw {
            "<unknown layout; raw members> "
        } else {
            ""
        };
        self.path.push((value.address().unwrap_or(0), value.ty.size()));
        let shown = self.group(prefix, self.reader.shown_members(value), level);
        self.path.pop();
        Ok(shown)
    }

    fn group(&mut self, prefix: &str, members: Vec<(Label, Read<Value>)>, level: usize) -> Shown {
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

    fn sequence(&mut self, sequence: &Sequence, level: usize) -> Shown {
        let (start, count) = self.page(level);
        let usual = if level == 0 && self.limits.bytes > 500 {
            30
        } else if level == 0 {
            10
        } else {
            5
        };
        let wanted = if level < self.limits.depth { count.unwrap_or(usual) } else { 0 };
        let length = sequence.count(self.reader);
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
            Ok(length) => remainder(items.len(), length.saturating_sub(start).saturating_sub(items.len() as u64)),
            Err(cause) => Some(format!("<{cause}>")),
        });
        let mut prefix = String::new();
        if let Ok(length) = length
            && (sequence.kind != SequenceKind::Fixed || rest.is_some() || start > 0)
        {
            prefix += &format!("size={length} ");
        }
        if start > 0 {
            prefix += &format!("from [{start}] ");
        }
        Shown::Group { prefix, items, rest }
    }

    fn element(&mut self, element: &Value, kind: SequenceKind, level: usize) -> (Label, Shown) {
        if kind == SequenceKind::Map
            && let Some(Ok(key)) = self.reader.member(element, "first")
            && let Some(Ok(value)) = self.reader.member(element, "second")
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

/// Text whose characters are `width` bytes each.
fn quoted(bytes: &[u8], width: usize) -> String {
    let units = bytes.chunks_exact(width).map(little_endian);
    match width {
        1 => text::quote_value(bytes),
        2 => text::quote(&String::from_utf16_lossy(&units.map(|unit| unit as u16).collect::<Vec<_>>())),
        _ => {
            let characters = units.map(|unit| char::from_u32(unit as u32).unwrap_or(char::REPLACEMENT_CHARACTER));
            text::quote(&characters.collect::<String>())
        }
    }
}
