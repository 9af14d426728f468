//! Turns a value into text of bounded size. What is cut is counted, and what cannot be read is marked in place.

use super::arithmetic::Number;
use super::containers::View;
use super::reader::{Read, Reader, Value};
use super::sequence::{Role, Sequence};
use crate::model::{Label, Shown, text};
use crate::symbols::{Record, Type, TypeKind};

/// How far a C string is searched for its end.
const MAX_C_STRING: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Format {
    #[default]
    Natural,
    Hex,
    Binary,
    Decimal,
    Char,
    /// The real members of standard types.
    Raw,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Levels of members and elements.
    pub depth: usize,
    /// The outermost container is shown from this element on.
    pub start: u64,
    /// Elements of the outermost container, or characters of the outermost string.
    pub count: Option<u64>,
    /// Roughly how much text to produce.
    pub bytes: usize,
    pub format: Format,
    /// Without this, a plain pointer is its address alone, unless it is a C string.
    pub follows_pointers: bool,
}

impl Limits {
    pub const fn within(bytes: usize, depth: usize) -> Self {
        Self { depth, start: 0, count: None, bytes, format: Format::Natural, follows_pointers: true }
    }
}

struct Printer<'a> {
    reader: &'a Reader<'a>,
    limits: Limits,
    left: isize,
    /// The objects being shown, outermost first, so that a pointer back to one is seen as a cycle.
    path: Vec<(u64, u64)>,
}

impl Reader<'_> {
    pub fn show(&self, value: &Value, limits: Limits) -> Shown {
        Printer { reader: self, limits, left: limits.bytes as isize, path: Vec::new() }.value(value, 0)
    }
}

impl Printer<'_> {
    fn leaf(&mut self, text: String) -> Shown {
        self.left -= text.len() as isize + 2;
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
            TypeKind::Bool | TypeKind::Char { .. } | TypeKind::Int { .. } | TypeKind::Float | TypeKind::Enum { .. } => {
                self.scalar(value)?
            }
            TypeKind::Pointer(_) => return Ok(self.pointer("", &reader.follow(value)?, level)),
            TypeKind::Reference(_) => return Ok(self.object(&reader.follow(value)?, level)),
            TypeKind::Array(element, length)
                if matches!(element.kind(), TypeKind::Char { .. }) && self.limits.format == Format::Natural =>
            {
                self.char_array(&value.part(element.clone(), 0), *length, level)?
            }
            TypeKind::Array(_, None) => format!("<array of unknown length at {:#x}>", value.address().unwrap_or(0)),
            TypeKind::Array(..) | TypeKind::Record(_) => return self.aggregate(value, level),
            TypeKind::Opaque => self.formatted(value).unwrap_or_else(|| format!("<{}>", value.ty.name())),
        };
        Ok(self.leaf(text))
    }

    fn formatted(&self, value: &Value) -> Option<String> {
        let text = self
            .reader
            .snapshot
            .debugger()?
            .format(&value.ty, value.address().filter(|_| self.reader.check_time().is_ok())?)?;
        Some(text::clip(&text, self.left.max(80) as usize).into_owned())
    }

    fn scalar(&self, value: &Value) -> Read<String> {
        let bits = self.reader.bits(value)?;
        let signed =
            || (bits << (128 - value.ty.size().clamp(1, 16) * 8)) as i128 >> (128 - value.ty.size().clamp(1, 16) * 8);
        let decimal = |is_signed: bool| if is_signed { signed().to_string() } else { bits.to_string() };
        Ok(match (value.ty.kind(), self.limits.format) {
            (TypeKind::Float, _) => match Number::float_from_bits(bits, value.ty.size()) {
                number if value.ty.size() == 4 => format!("{:?}", number as f32),
                number => format!("{number:?}"),
            },
            (_, Format::Hex) => format!("{bits:#x}"),
            (_, Format::Binary) => format!("{bits:#b}"),
            (TypeKind::Char { .. }, Format::Natural | Format::Raw) | (_, Format::Char) => {
                character(bits as u32, value.ty.size())
            }
            (TypeKind::Bool, Format::Natural | Format::Raw) => match bits {
                0 | 1 => (bits == 1).to_string(),
                other => format!("<invalid bool {other}>"),
            },
            (TypeKind::Enum { signed: is_signed, values }, Format::Natural | Format::Raw) => {
                let number = if *is_signed { signed() } else { bits as i128 };
                enumerator(number, values).unwrap_or_else(|| format!("{}({number})", value.ty.name()))
            }
            (TypeKind::Int { signed } | TypeKind::Char { signed } | TypeKind::Enum { signed, .. }, _) => {
                decimal(*signed)
            }
            _ => decimal(false),
        })
    }

    fn code_address(&self, address: u64) -> String {
        self.reader
            .modules
            .describe(address)
            .map_or_else(|| format!("{address:#x}"), |name| format!("{address:#x} <{name}>"))
    }

    /// `label` is empty for a plain pointer.
    fn pointer(&mut self, label: &str, target: &Value, level: usize) -> Shown {
        let address = target.address().unwrap_or(0);
        let is_smart = label.contains("_ptr");
        let head = if label.is_empty() { format!("{address:#x}") } else { format!("{label} {address:#x}") };
        let text = match target.ty.kind() {
            _ if address == 0 => if label == "iterator" { "iterator (null or end)" } else { "nullptr" }.into(),
            kind if label.is_empty() && !self.limits.follows_pointers && !matches!(kind, TypeKind::Char { .. }) => head,
            _ if self.reader.up_to(address, 1).is_empty() => format!("{head} <unreadable>"),
            TypeKind::Function => self.code_address(address),
            TypeKind::Char { .. } if label.is_empty() && self.limits.format == Format::Natural => {
                self.char_array(target, None, level).unwrap_or_else(|cause| format!("<{cause}>"))
            }
            _ if self.path.contains(&(address, target.ty.size())) => format!("{head} <cycle>"),
            _ if target.ty.size() == 0 => head,
            // An owning pointer's target is part of the value. A plain pointer's costs a level.
            _ if is_smart && level < self.limits.depth => {
                return self.object(target, level).prefixed(&format!("{label} "));
            }
            _ if ((level == 0 && self.limits.depth > 0)
                || (level + 1 < self.limits.depth && (self.limits.bytes > 200 || self.path.len() < 2)))
                && self.left > 0
                && self.path.len() < 32 =>
            {
                self.left -= head.len() as isize + 4;
                return self
                    .object(target, if level == 0 && self.path.is_empty() { 0 } else { level + 1 })
                    .prefixed(&format!("{head} -> "));
            }
            _ => head,
        };
        self.leaf(text)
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
        let read = |length: usize| {
            first
                .address()
                .map_or_else(|| self.reader.bytes(first, length), |address| Ok(self.reader.up_to(address, length)))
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
        let (start, count) = if level == 0 { (self.limits.start.min(length), self.limits.count) } else { (0, None) };
        let room = self.left.max(24) as u64;
        let taken =
            (length - start).min(count.map_or(room.min(if level == 0 { 400 } else { 60 }), |count| count.min(room)));
        let mut bytes = self.reader.bytes(&first.part(first.ty.clone(), start * width), (taken * width) as usize)?;
        // A cut through a character would make the rest look like another encoding.
        if let Err(error) = str::from_utf8(&bytes)
            && width == 1
            && start + taken < length
            && error.error_len().is_none()
        {
            bytes.truncate(error.valid_up_to());
        }
        let units = bytes
            .chunks_exact(width as usize)
            .map(|unit| unit.iter().rev().fold(0, |sum, byte| sum << 8 | u32::from(*byte)));
        let quoted = match width {
            1 => text::quote_bytes(&bytes),
            2 => text::quote(&String::from_utf16_lossy(&units.map(|unit| unit as u16).collect::<Vec<_>>())),
            _ => text::quote(
                &units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect::<String>(),
            ),
        };
        let (before, after) = (if start > 0 { "..." } else { "" }, if start + taken < length { "..." } else { "" });
        Ok(if taken == length { quoted } else { format!("{before}{quoted}{after} (length {length})") })
    }

    fn aggregate(&mut self, value: &Value, level: usize) -> Read<Shown> {
        let is_raw = self.limits.format == Format::Raw && value.ty.record().is_some();
        let text = match (self.reader.view(value).filter(|_| !is_raw).transpose()?, value.ty.record()) {
            (Some(View::Text { first, length }), _) => self.text(&first, length, level)?,
            (Some(View::Sequence(sequence)), _) => return Ok(self.sequence(&sequence, level)),
            (Some(View::Tuple(elements)), _) => {
                return Ok(self.group(
                    "",
                    elements.into_iter().map(|element| (Label::None, Ok(element))).collect(),
                    level,
                ));
            }
            (Some(View::Optional(Some(inner))), _) => return Ok(self.value(&inner, level).prefixed("optional ")),
            (Some(View::Optional(None)), _) => "nullopt".into(),
            (Some(View::Variant(index, Some(inner))), _) => {
                return Ok(self.value(&inner, level).prefixed(&format!("variant[{index}] ")));
            }
            (Some(View::Variant(_, None)), _) => "valueless variant".into(),
            (Some(View::Transparent(inner)), _) => return Ok(self.value(&inner, level)),
            (Some(View::Pointer { label: "weak_ptr", owners: Some(0), target }), _) if target.address() != Some(0) => {
                "weak_ptr (expired)".into()
            }
            (Some(View::Pointer { label, target, owners }), _) => {
                let label = owners
                    .filter(|owners| *owners != 1 && level == 0)
                    .map_or(label.into(), |owners| format!("{label}(use_count={owners})"));
                return Ok(self.pointer(&label, &target, level));
            }
            (Some(View::Word(word)), _) => word,
            (None, Some(record)) => return self.record(value, record, level),
            (None, None) => "{...}".into(),
        };
        Ok(self.leaf(text))
    }

    fn record(&mut self, value: &Value, record: &Record, level: usize) -> Read<Shown> {
        let is_pair = record.standard.as_deref() == Some("pair");
        if value.address().is_some() {
            self.reader.bytes(value, 1)?;
        }
        if let Some(text) = (self.limits.format != Format::Raw && !is_pair).then(|| self.formatted(value)).flatten() {
            return Ok(self.leaf(text));
        }
        if !record.is_complete {
            return Ok(self.leaf(format!("<no debug info for {}>", value.ty.name())));
        }
        // The insides of a stream or a regex help nobody who has not asked for them.
        if record.standard.is_some() && !is_pair && value.ty.size() > 32 && self.limits.format != Format::Raw {
            return Ok(self.leaf("{...}".into()));
        }
        let mut members = Vec::new();
        self.collect_members(value, &mut members);
        self.path.push((value.address().unwrap_or(0), value.ty.size()));
        let shown = self.group(if record.is_union { "union " } else { "" }, members, level);
        self.path.pop();
        Ok(shown)
    }

    /// The members of bases and of anonymous structs count as the object's own, as they do in the source.
    fn collect_members(&self, value: &Value, members: &mut Vec<(Label, Read<Value>)>) {
        let is_closure = value.ty.name().ends_with("<lambda>");
        for field in
            value.ty.record().into_iter().flat_map(Record::fields).filter(|field| !field.name.starts_with("_vptr"))
        {
            match self.reader.field(value, field) {
                Ok(part)
                    if field.name.is_empty()
                        && part.ty.record().is_some_and(|inner| inner.is_complete && !inner.is_union)
                        && self.reader.view(&part).is_none() =>
                {
                    self.collect_members(&part, members);
                }
                part if field.is_base => members.push((Label::Member(base_name(&field.ty.get())), part)),
                part if field.name.is_empty() => members.push((Label::None, part)),
                part => members.push((
                    Label::Member(if is_closure { field.name.trim_start_matches("__") } else { &field.name }.into()),
                    part,
                )),
            }
        }
    }

    fn group(&mut self, prefix: &str, members: Vec<(Label, Read<Value>)>, level: usize) -> Shown {
        let (mut items, total) = (Vec::new(), members.len());
        for (label, member) in members.into_iter().take(if level < self.limits.depth { total } else { 0 }) {
            if self.left <= 0 {
                break;
            }
            self.left -= if let Label::Member(name) = &label { name.len() as isize + 1 } else { 0 };
            // One large member must not crowd out those after it.
            let reserved = ((total - items.len() - 1) as isize * 24).min(self.left / 2);
            self.left -= reserved;
            items.push((
                label,
                member.map_or_else(|cause| Shown::Leaf(format!("<{cause}>")), |member| self.value(&member, level + 1)),
            ));
            self.left += reserved;
        }
        self.left -= 5;
        let rest = (items.len() < total)
            .then(|| if items.is_empty() { String::new() } else { format!("{} more", total - items.len()) });
        Shown::Group { prefix: prefix.into(), items, rest }
    }

    fn sequence(&mut self, sequence: &Sequence, level: usize) -> Shown {
        let (start, count) = if level == 0 { (self.limits.start, self.limits.count) } else { (0, None) };
        let usual = if level == 0 && self.limits.bytes > 500 {
            30
        } else if level == 0 {
            10
        } else {
            5
        };
        let wanted = if level < self.limits.depth { count.unwrap_or(usual) } else { 0 };
        let length = sequence.count(self.reader);
        let (mut items, mut damage) = (Vec::new(), None);
        self.left -= 16;
        for element in sequence.elements(self.reader, start).take(wanted as usize) {
            if self.left <= 0 && (level > 0 || !items.is_empty()) {
                break;
            }
            match element {
                Ok(element) => items.push(self.element(&element, sequence.role, level)),
                Err(cause) => damage = Some(format!("<{cause}>")),
            }
        }
        let missing = length.as_ref().map(|length| length.saturating_sub(start).saturating_sub(items.len() as u64));
        let rest = damage.or(match missing {
            Ok(0) => None,
            Ok(_) if items.is_empty() => Some(String::new()),
            Ok(missing) => Some(format!("{missing} more")),
            Err(cause) => Some(format!("<{cause}>")),
        });
        let size = length
            .ok()
            .filter(|_| sequence.role != Role::Fixed || rest.is_some() || start > 0)
            .map(|length| format!("size={length} "));
        let from = (start > 0).then(|| format!("from [{start}] "));
        Shown::Group { prefix: size.into_iter().chain(from).collect(), items, rest }
    }

    fn element(&mut self, element: &Value, role: Role, level: usize) -> (Label, Shown) {
        let part = |name| self.reader.member(element, name)?.ok();
        match (role, part("first").zip(part("second"))) {
            (Role::Map, Some((key, value))) => {
                (Label::Key(self.value(&key, level + 1).to_string()), self.value(&value, level + 1))
            }
            (Role::Set, _) => (Label::None, self.value(element, level + 1)),
            _ => (Label::Position, self.value(element, level + 1)),
        }
    }
}

fn base_name(base: &Type) -> String {
    base.name().split('<').next().unwrap_or_default().to_owned()
}

fn character(code: u32, size: u64) -> String {
    match char::from_u32(code).filter(|c| c.is_ascii() || size > 1) {
        Some('\'') => r"'\''".into(),
        Some('"') => "'\"'".into(),
        Some(c) => format!("'{}'", text::quote(&c.to_string()).trim_matches('"')),
        None => format!("'\\x{code:02x}'"),
    }
}

/// The enumerator's name, or those of the flags that make up the value.
fn enumerator(number: i128, values: &[(String, i128)]) -> Option<String> {
    if let Some((name, _)) = values.iter().find(|(_, value)| *value == number) {
        return Some(name.clone());
    }
    let are_flags = values.len() > 2
        && values.iter().all(|(_, value)| value.count_ones() <= 1)
        && values.iter().any(|(_, value)| *value > 2);
    let set: Vec<_> = values.iter().filter(|(_, value)| are_flags && number & value != 0).collect();
    let is_exact = number != 0 && set.iter().fold(0, |sum, (_, value)| sum | value) == number;
    is_exact.then(|| set.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("|"))
}
