//! The syntax of GDB's machine interface.

use crate::model::{parse_address, text};

const MAX_NESTING: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MiValue {
    /// Raw bytes: paths and program text need not be UTF-8.
    Text(Vec<u8>),
    /// A tuple or a list. Names repeat, and are empty for plain list items.
    Items(Vec<(String, MiValue)>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MiRecord {
    /// `^`: the answer to a command.
    Result { token: Option<u64>, class: String, fields: MiValue },
    /// `*` or `=`: something happened.
    Async { class: String, fields: MiValue },
    /// `~` or `@`.
    Console(Vec<u8>),
    /// `&`.
    Log(Vec<u8>),
}

static NOTHING: MiValue = MiValue::Items(Vec::new());

impl MiValue {
    pub fn entries(&self) -> &[(String, MiValue)] {
        match self {
            Self::Items(items) => items,
            Self::Text(_) => &[],
        }
    }

    pub fn items(&self) -> impl Iterator<Item = &MiValue> {
        self.entries().iter().map(|(_, value)| value)
    }

    /// The field, or an empty tuple, so that look-ups can be chained.
    pub fn get(&self, name: &str) -> &MiValue {
        self.entries().iter().find(|(key, _)| key == name).map_or(&NOTHING, |(_, value)| value)
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(bytes) => Some(bytes),
            Self::Items(_) => None,
        }
    }

    pub fn as_text(&self) -> Option<String> {
        self.bytes().map(|bytes| text::decode(bytes).into_owned())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).as_text()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        parse_address(&self.text(name)?)
    }
}

/// `None` for the prompt, and for anything that is not MI.
pub fn parse(line: &[u8]) -> Option<MiRecord> {
    let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let token = str::from_utf8(&line[..digits]).ok()?.parse().ok();
    let (kind, mut rest) = line[digits..].split_first()?;
    match kind {
        b'~' | b'@' => return Some(MiRecord::Console(string(&mut rest)?)),
        b'&' => return Some(MiRecord::Log(string(&mut rest)?)),
        b'^' | b'*' | b'=' => {}
        _ => return None,
    }
    let class = name(&mut rest);
    let fields = MiValue::Items(items(&mut rest, None, 0)?);
    Some(if *kind == b'^' { MiRecord::Result { token, class, fields } } else { MiRecord::Async { class, fields } })
}

fn name(input: &mut &[u8]) -> String {
    let length = input.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')).count();
    String::from_utf8_lossy(input.split_off(..length).unwrap_or_default()).into_owned()
}

fn items(input: &mut &[u8], close: Option<u8>, nesting: usize) -> Option<Vec<(String, MiValue)>> {
    let mut found = Vec::new();
    while input.first().copied() != close {
        *input = input.strip_prefix(b",").unwrap_or(input);
        let key = name(input);
        *input = input.strip_prefix(b"=").unwrap_or(input);
        let value = match input.first()? {
            b'"' => MiValue::Text(string(input)?),
            open @ (b'{' | b'[') if nesting < MAX_NESTING => {
                let close = if *open == b'{' { b'}' } else { b']' };
                *input = &input[1..];
                MiValue::Items(items(input, Some(close), nesting + 1)?)
            }
            _ => return None,
        };
        found.push((key, value));
    }
    input.split_off_first();
    Some(found)
}

fn string(input: &mut &[u8]) -> Option<Vec<u8>> {
    *input = input.strip_prefix(b"\"")?;
    let mut bytes = Vec::new();
    loop {
        bytes.push(match *input.split_off_first()? {
            b'"' => return Some(bytes),
            b'\\' => escape(input)?,
            byte => byte,
        });
    }
}

fn escape(input: &mut &[u8]) -> Option<u8> {
    let octal = input.iter().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    if octal > 0 {
        return Some(input.split_off(..octal)?.iter().fold(0u8, |sum, digit| sum.wrapping_mul(8) | (digit - b'0')));
    }
    Some(match *input.split_off_first()? {
        b'n' => b'\n',
        b't' => b'\t',
        b'r' => b'\r',
        b'e' => 0x1b,
        b'a' => 7,
        b'b' => 8,
        b'f' => 12,
        other => other,
    })
}

/// One MI argument, whatever `text` holds.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            c if c.is_ascii_control() => quoted.push_str(&format!("\\{:03o}", c as u32)),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_record_is_read() {
        let line =
            br#"*stopped,reason="breakpoint-hit",frame={addr="0x11",args=[{name="s",value="\"\344\275\240\""}]},l=[]"#;
        let Some(MiRecord::Async { class, fields }) = parse(line) else { panic!("not parsed") };
        assert_eq!(class, "stopped");
        assert_eq!(fields.get("frame").number("addr"), Some(0x11));
        assert_eq!(fields.get("frame").get("args").items().next().unwrap().text("value").unwrap(), "\"你\"");
    }

    #[test]
    fn a_script_is_a_tuple_without_names() {
        let Some(MiRecord::Result { token, fields, .. }) = parse(br#"7^done,script={"silent","continue"}"#) else {
            panic!()
        };
        assert_eq!((token, fields.get("script").items().count()), (Some(7), 2));
        assert_eq!(parse(b"(gdb) "), None);
    }

    proptest::proptest! {
        #[test]
        fn quoting_keeps_text_on_one_line_and_is_undone(text in "[\\\\\"\n\r\t0-9aé ]{0,20}") {
            let quoted = quote(&text);
            assert!(!quoted.contains(['\n', '\r']));
            assert_eq!(parse(format!("~{quoted}").as_bytes()), Some(MiRecord::Console(text.into_bytes())));
        }

        #[test]
        fn no_line_panics(line in "[0-9^*~={}\\[\\],\"\\\\a]{0,40}") {
            parse(line.as_bytes());
        }
    }
}
