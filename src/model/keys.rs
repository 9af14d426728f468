//! What an xterm sends for each key.

use super::error::{InputError, Result};

/// In a line that is empty, a terminal takes it for the end of the input.
pub const END_OF_INPUT: &str = "\x04";

const PLAIN: [(&[&str], &str); 6] = [
    (&["enter", "return"], "\r"),
    (&["tab"], "\t"),
    (&["escape", "esc"], "\x1b"),
    (&["backspace"], "\x7f"),
    (&["space"], " "),
    (&["backtab"], "\x1b[Z"),
];
const BY_LETTER: [(&str, char); 10] = [
    ("up", 'A'),
    ("down", 'B'),
    ("right", 'C'),
    ("left", 'D'),
    ("end", 'F'),
    ("home", 'H'),
    ("f1", 'P'),
    ("f2", 'Q'),
    ("f3", 'R'),
    ("f4", 'S'),
];
const BY_NUMBER: [(&str, u8); 12] = [
    ("insert", 2),
    ("delete", 3),
    ("pageup", 5),
    ("pagedown", 6),
    ("f5", 15),
    ("f6", 17),
    ("f7", 18),
    ("f8", 19),
    ("f9", 20),
    ("f10", 21),
    ("f11", 23),
    ("f12", 24),
];

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CONTROL: u8 = 4;

/// The modifiers of `Ctrl-Alt-x`, and the rest.
fn split_modifiers(mut key: &str) -> (u8, &str) {
    let mut modifiers = 0;
    while let Some((word, rest)) = key.split_once(['-', '+']).filter(|(_, rest)| !rest.is_empty()) {
        modifiers |= match word.to_lowercase().as_str() {
            "shift" => SHIFT,
            "alt" | "meta" => ALT,
            "ctrl" | "control" => CONTROL,
            _ => break,
        };
        key = rest;
    }
    (modifiers, key)
}

/// For a key's name or one character, after any of `Ctrl-`, `Alt-` and `Shift-`.
pub fn key_sequence(key: &str, has_application_keys: bool) -> Result<String> {
    let unknown = || InputError::NotAKey(key.to_owned());
    let (modifiers, bare) = split_modifiers(key);
    let name = bare.to_lowercase();
    let name = if name == "tab" && modifiers & SHIFT != 0 { "backtab" } else { name.trim_start_matches("arrow") };
    if let Some((_, letter)) = BY_LETTER.iter().find(|(own, _)| *own == name) {
        return Ok(match modifiers {
            0 if has_application_keys || name.starts_with('f') => format!("\x1bO{letter}"),
            0 => format!("\x1b[{letter}"),
            _ => format!("\x1b[1;{}{letter}", modifiers + 1),
        });
    }
    if let Some((_, number)) = BY_NUMBER.iter().find(|(own, _)| *own == name) {
        return Ok(if modifiers == 0 {
            format!("\x1b[{number}~")
        } else {
            format!("\x1b[{number};{}~", modifiers + 1)
        });
    }
    let mut sequence = match PLAIN.iter().find(|(names, _)| names.contains(&name)) {
        Some((_, sequence)) => (*sequence).to_owned(),
        None if bare.chars().count() != 1 => return Err(unknown().into()),
        None if modifiers & SHIFT != 0 => bare.to_uppercase(),
        None => bare.to_owned(),
    };
    if modifiers & CONTROL != 0 {
        let [code @ (b' ' | b'@'..=b'_')] = *sequence.to_uppercase().as_bytes() else { return Err(unknown().into()) };
        sequence = char::from(code & 0x1f).to_string();
    }
    Ok(if modifiers & ALT != 0 { format!("\x1b{sequence}") } else { sequence })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_sent_as_an_xterm_sends_them() {
        for (key, sent) in [
            ("Down", "\x1b[B"),
            ("ArrowUp", "\x1b[A"),
            ("Ctrl-C", "\x03"),
            ("ctrl+left", "\x1b[1;5D"),
            ("Alt-b", "\x1bb"),
            ("Shift-Tab", "\x1b[Z"),
            ("F1", "\x1bOP"),
            ("PageDown", "\x1b[6~"),
            ("-", "-"),
            ("é", "é"),
            ("Enter", "\r"),
        ] {
            assert_eq!(key_sequence(key, false).unwrap(), sent, "{key}");
        }
        assert_eq!(key_sequence("Down", true).unwrap(), "\x1bOB");
        for bad in ["", "Dwn", "Ctrl-", "Ctrl-é", "Hyper-x"] {
            assert!(key_sequence(bad, false).is_err(), "{bad}");
        }
    }
}
