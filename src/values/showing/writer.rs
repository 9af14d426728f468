//! Scalars, pointers and objects, and the budget that all parts of a value share.

use crate::model::{Shown, text};
use crate::symbols::{RecordType, TypeKind};
use crate::values::limits::{Format, Limits, Style};
use crate::values::printers::{View, has_printer};
use crate::values::reader::{Read, Reader, Value};
use crate::values::scalars::scalar;
use crate::values::visualising::misfit;

/// Pointers are not followed from inside this many objects.
const MAX_PATH: usize = 32;
const BYTES_AS_TEXT: std::ops::RangeInclusive<usize> = 4..=32;
const FREED: &str = "<freed>";

pub(super) struct ValueWriter<'a> {
    pub reader: &'a Reader<'a>,
    pub limits: Limits,
    /// The bytes of text that may still be produced.
    pub budget: isize,
    /// The objects being shown, outermost first, so that a pointer back to one is seen as a cycle.
    path: Vec<(u64, u64)>,
    /// For the value that is about to be shown, and not for its parts.
    pub style: Style,
    /// What is being shown is part of a value that has the mark already.
    is_in_freed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pointing {
    Plain,
    Owning,
    Iterating,
}

impl Reader<'_> {
    pub fn show(&self, value: &Value, limits: Limits) -> Shown {
        self.writer(limits).value(value, 0)
    }

    /// As [`Self::show`], for an object that may be part of one of a derived class.
    pub fn show_dynamic(&self, value: &Value, limits: Limits) -> Shown {
        self.writer(limits).marked_if_freed(value.address(), |writer| writer.dynamic(value, 0))
    }

    fn writer(&self, limits: Limits) -> ValueWriter<'_> {
        ValueWriter {
            reader: self,
            limits,
            budget: limits.bytes as isize,
            path: Vec::new(),
            style: Style::default(),
            is_in_freed: false,
        }
    }
}

impl ValueWriter<'_> {
    pub(super) fn leaf(&mut self, text: String) -> Shown {
        self.budget -= text.len() as isize + 2;
        Shown::Leaf(text)
    }

    /// For a value whose contents are at `address`.
    pub(super) fn marked_if_freed(&mut self, address: Option<u64>, show: impl FnOnce(&mut Self) -> Shown) -> Shown {
        let is_freed = |address| self.limits.follows_pointers && self.reader.is_freed(address);
        if self.is_in_freed || !address.is_some_and(is_freed) {
            return show(self);
        }
        self.budget -= FREED.len() as isize + 1;
        self.is_in_freed = true;
        let shown = show(self);
        self.is_in_freed = false;
        shown.prefixed(&format!("{FREED} "))
    }

    pub(super) fn value(&mut self, value: &Value, level: usize) -> Shown {
        self.try_value(value, level).unwrap_or_else(|cause| self.leaf(format!("<{cause}>")))
    }

    fn try_value(&mut self, value: &Value, level: usize) -> Read<Shown> {
        let reader = self.reader;
        let _nested = reader.descend()?;
        if let Some(view) = View::within(value) {
            return self.view(view, level);
        }
        let text = match value.ty.kind() {
            TypeKind::Void => "void".into(),
            TypeKind::Function => self.code_address(value.address().unwrap_or(0)),
            TypeKind::Bool
            | TypeKind::Char { .. }
            | TypeKind::Int { .. }
            | TypeKind::Float(_)
            | TypeKind::Enum { .. } => scalar(reader, value, self.limits.format)?,
            TypeKind::Pointer(_) => return Ok(self.pointer(Pointing::Plain, "", &reader.follow(value)?, level)),
            TypeKind::Reference(_) => {
                let target = reader.follow(value)?;
                return Ok(self.marked_if_freed(target.address(), |writer| writer.object(&target, level)));
            }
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

    /// A plain pointer has an empty `label`.
    pub(super) fn pointer(&mut self, kind: Pointing, label: &str, target: &Value, level: usize) -> Shown {
        let address = target.address().unwrap_or(0);
        let is_plain = kind == Pointing::Plain;
        let is_iterator = kind == Pointing::Iterating;
        let style = std::mem::take(&mut self.style);
        let head = if is_plain { format!("{address:#x}") } else { format!("{label} {address:#x}") };
        let text = match target.ty.kind() {
            _ if address == 0 && is_iterator => "iterator (null or end)".into(),
            _ if address == 0 => "nullptr".into(),
            _ if is_plain && !self.limits.follows_pointers && !target.ty.is_character() => head,
            _ if self.reader.up_to(address, 1).is_empty() => format!("{head} <unreadable>"),
            TypeKind::Function => self.code_address(address),
            _ if self.limits.follows_pointers && self.reader.is_freed(address) => format!("{head} {FREED}"),
            TypeKind::Char { .. } if is_plain && self.limits.format == Format::Natural => {
                self.char_array(target, None, level).unwrap_or_else(|cause| format!("<{cause}>"))
            }
            TypeKind::Int { .. } if is_plain && self.bytes_as_text(target).is_some() => {
                let text = self.bytes_as_text(target).unwrap_or_default();
                format!("{head} -> {} (as text {text})", self.value(target, level + 1))
            }
            _ if self.path.contains(&(address, target.ty.size())) => format!("{head} <cycle>"),
            _ if target.ty.size() == 0 => head,
            _ if style.hides_dynamic_type => return self.value(target, level + 1).prefixed(&format!("{head} -> ")),
            _ if style.hides_address && level < self.limits.depth => return self.object(target, level),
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

    /// C code keeps its strings in `unsigned char` as often as its binary data.
    fn bytes_as_text(&self, first: &Value) -> Option<String> {
        let address = first.address().filter(|_| first.ty.size() == 1 && self.limits.format == Format::Natural)?;
        let bytes = self.reader.up_to(address, *BYTES_AS_TEXT.end() as _);
        let own = bytes.split(|byte| *byte == 0).next()?;
        let is_text = own.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        let more = if own.len() == bytes.len() { "..." } else { "" };
        (is_text && BYTES_AS_TEXT.contains(&own.len())).then(|| text::quote_bytes(own) + more)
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
    pub(super) fn page(&self, level: usize) -> (u64, Option<u64>) {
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

    fn aggregate(&mut self, value: &Value, level: usize) -> Read<Shown> {
        let record = value.ty.record();
        let is_raw = self.limits.format == Format::Raw && record.is_some();
        // The user's own formatter for the debugger comes before our printer for a library.
        if !is_raw
            && record.is_some_and(|record| record.standard.is_none())
            && let Some(text) = self.formatted(value)
        {
            return Ok(self.leaf(text));
        }
        if !is_raw && let Some(view) = self.reader.view(value)? {
            return self.view(view, level);
        }
        match record {
            Some(record) => self.record(value, record, level),
            None => Ok(self.leaf("{...}".into())),
        }
    }

    pub(super) fn is_opened(&self, level: usize) -> bool {
        self.limits.is_asked_for && (level == 0 || self.limits.depth > Limits::USUAL_DEPTH)
    }

    fn record(&mut self, value: &Value, record: &RecordType, level: usize) -> Read<Shown> {
        let is_pair = record.standard.as_deref() == Some("pair");
        if value.address().is_some() {
            self.reader.bytes(value, 1)?;
        }
        if self.limits.format != Format::Raw
            && record.standard.is_some()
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
        let is_opened = is_raw || self.is_opened(level);
        if record.standard.is_some() && !is_pair && value.ty.size() > 32 && !is_opened {
            return Ok(self.leaf("{...}".into()));
        }
        let prefix = if record.is_union {
            "union ".into()
        } else if !is_raw
            && is_opened
            && let Some(why) = misfit(self.reader, value)
        {
            format!("<{why}; raw members> ")
        } else if has_printer(record) && !is_raw {
            "<unknown layout; raw members> ".into()
        } else {
            String::new()
        };
        self.path.push((value.address().unwrap_or(0), value.ty.size()));
        let shown = self.group(&prefix, self.reader.shown_members(value), level);
        self.path.pop();
        Ok(shown)
    }
}
