//! Strings, and where they are cut.

use super::writer::ValueWriter;
use crate::model::text;
use crate::symbols::little_endian;
use crate::values::reader::{Read, Value};

/// How far a C string is searched for its end.
const MAX_C_STRING: usize = 1 << 20;

impl ValueWriter<'_> {
    /// Characters up to a NUL, or up to `capacity` if there is none.
    pub(super) fn char_array(&self, first: &Value, capacity: Option<u64>, level: usize) -> Read<String> {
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

    pub(super) fn text(&self, first: &Value, length: u64, level: usize) -> Read<String> {
        let width = first.ty.size().max(1);
        let (start, count) = self.page(level);
        let start = start.min(length);
        let own_room = if level == 0 { self.limits.string_bytes as u64 } else { 0 };
        let usual = if level == 0 { own_room.max(400) } else { 60 };
        let room = own_room.max(self.budget.max(24) as u64);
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
        let mut taken = taken;
        let mut quoted = quoted_text(&bytes, width as usize);
        // Escapes and wide characters take more room than their number says.
        while own_room > 0 && quoted.len() as u64 > room + 2 && taken > 400 {
            taken = taken * 3 / 4;
            bytes.truncate((taken * width) as usize);
            while width == 1 && str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_none()) {
                bytes.pop();
            }
            quoted = quoted_text(&bytes, width as usize);
        }
        let before = if start > 0 { "..." } else { "" };
        let after = if start + taken < length { "..." } else { "" };
        Ok(if taken == length { quoted } else { format!("{before}{quoted}{after} (length {length})") })
    }
}

/// Text whose characters are `width` bytes each.
fn quoted_text(bytes: &[u8], width: usize) -> String {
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
