//! Bytes from programs and source files, as text that is safe to print.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GBK, SHIFT_JIS, UTF_16BE, UTF_16LE};
use regex::Regex;
use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

const DETECTABLE_BYTES: usize = 40;

/// Decodes a string value or a line of output. Short text gives a detector too little to go on, so only UTF-8 and
/// unmistakable Japanese or Chinese are decoded. Other bytes are escaped, never dropped.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    if let Some((text, _)) = decode_legacy(bytes) {
        return text;
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    Cow::Owned(text)
}

fn decode_legacy(bytes: &[u8]) -> Option<(Cow<'_, str>, &'static Encoding)> {
    if str::from_utf8(bytes).is_ok() {
        return None;
    }
    let strictly = |encoding: &'static Encoding| encoding.decode_without_bom_handling_and_without_replacement(bytes);
    let is_kana = |c: &char| ('\u{3041}'..='\u{30ff}').contains(c);
    if let Some(text) = strictly(SHIFT_JIS).filter(|text| text.chars().filter(is_kana).count() >= 2) {
        return Some((text, SHIFT_JIS));
    }
    if is_common_chinese(bytes) { Some((strictly(GBK)?, GBK)) } else { None }
}

/// At least two characters, nearly all from GB 2312's everyday rows, and not one fill pattern repeated.
fn is_common_chinese(bytes: &[u8]) -> bool {
    let mut common = 0;
    let mut rare = 0;
    let mut rest = bytes;
    while let [first, tail @ ..] = rest {
        rest = match (first, tail) {
            (0..=0x7f, _) => tail,
            (0xa1..=0xa3 | 0xb0..=0xd7, [second @ 0xa1..=0xfe, after @ ..]) if second != first => {
                common += 1;
                after
            }
            _ => {
                rare += 1;
                tail.get(1..).unwrap_or_default()
            }
        };
    }
    common >= 2 && rare * 4 <= common
}

/// Decodes a whole file, however it was saved.
pub fn decode_file(bytes: &[u8]) -> String {
    let zeros = |parity: usize| bytes.iter().take(400).skip(parity).step_by(2).filter(|byte| **byte == 0).count();
    let sample = bytes.len().min(400) / 2;
    let is_short = bytes.iter().filter(|byte| !byte.is_ascii()).count() < DETECTABLE_BYTES;
    let encoding = match Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding,
        None if zeros(1) * 2 > sample => UTF_16LE,
        None if zeros(0) * 2 > sample => UTF_16BE,
        None if str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        // Korean passes for Chinese too, and only a longer text lets the detector tell them apart.
        None if is_short && is_common_chinese(bytes) && !has_euc_kana(bytes) => GBK,
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(bytes, true);
            detector.guess(None, Utf8Detection::Deny)
        }
    };
    match encoding.decode(bytes) {
        (text, _, false) => text.into_owned(),
        _ => bytes.split_inclusive(|byte| *byte == b'\n').map(decode).collect(),
    }
}

fn has_euc_kana(bytes: &[u8]) -> bool {
    GBK.decode(bytes).0.chars().any(|c| ('\u{3041}'..='\u{30ff}').contains(&c))
}

/// Keeps `text` on one line: drops colour codes, and escapes whatever else a terminal or a model would act on.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut line = String::new();
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let after_colour = rest.strip_prefix('[').and_then(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix(['m', 'K'])
        });
        match (c, after_colour) {
            ('\x1b', Some(after)) => rest = after,
            (c, _) if is_unsafe(c) => push_escaped(&mut line, c),
            (c, _) => line.push(c),
        }
    }
    Cow::Owned(line)
}

fn push_escaped(text: &mut String, c: char) {
    let _ = match c {
        '\n' => write!(text, "\\n"),
        '\r' => write!(text, "\\r"),
        '\t' => write!(text, "\\t"),
        '\0' => write!(text, "\\0"),
        c if c.is_ascii() => write!(text, "\\x{:02x}", c as u32),
        c if c.len_utf16() == 1 => write!(text, "\\u{:04x}", c as u32),
        c => write!(text, "\\U{:08x}", c as u32),
    };
}

/// A C string literal for `bytes`.
pub fn quote_bytes(bytes: &[u8]) -> String {
    let mut quoted = String::from('"');
    for chunk in bytes.utf8_chunks() {
        let valid = quote(chunk.valid());
        quoted += &valid[1..valid.len() - 1];
        for byte in chunk.invalid() {
            let _ = write!(quoted, "\\x{byte:02x}");
        }
    }
    quoted + "\""
}

/// A string of the program's. Any bytes can pass for a legacy encoding, so the decoded text never stands alone.
pub fn quote_value(bytes: &[u8]) -> String {
    const SHOWN_BYTES: usize = 16;
    match decode_legacy(bytes) {
        Some((text, _)) if text.contains(|c: char| c.is_control() && !c.is_whitespace()) => quote_bytes(bytes),
        Some((text, encoding)) if bytes.len() <= SHOWN_BYTES => {
            let escaped: String = bytes.escape_ascii().to_string();
            format!("{} (if {}; the bytes are \"{escaped}\")", quote(&text), encoding.name())
        }
        Some((text, encoding)) => format!("{} (in {})", quote(&text), encoding.name()),
        None => quote_bytes(bytes),
    }
}

/// As a byte order mark or a space of another width is. After a letter, an accent is left alone.
fn is_invisible(c: char) -> bool {
    !c.is_ascii() && format!("a{c}").escape_debug().count() > 2
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            c if c.is_control() || is_invisible(c) => push_escaped(&mut quoted, c),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}

/// The first `limit` bytes of `text`, saying how many were left out; or all of it, if that is no longer.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit.saturating_add("...(+1 bytes)".len()) {
        return Cow::Borrowed(text);
    }
    let end = (0..=limit).rev().find(|at| text.is_char_boundary(*at)).unwrap_or(0);
    Cow::Owned(format!("{}...(+{} bytes)", &text[..end], text.len() - end))
}

/// Up to three of `known` that `wanted` may be a misspelling of, best first.
pub fn nearest<S: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    let lowered = wanted.to_lowercase();
    let allowed = (wanted.len() / 3).clamp(1, 3);
    let mut close: Vec<(usize, String)> = Vec::new();
    for name in known {
        let name = name.as_ref();
        let tail = if wanted.contains("::") { name } else { name.rsplit("::").next().unwrap_or(name) }.to_lowercase();
        let is_part = lowered.len() >= 4 && tail.contains(&lowered) && tail.len() <= lowered.len() * 3;
        if name != wanted && (is_part || tail.len().abs_diff(lowered.len()) <= allowed) {
            let distance = strsim::damerau_levenshtein(&lowered, &tail);
            if is_part || (distance <= allowed && distance < wanted.len()) {
                close.push((distance, name.to_owned()));
            }
        }
    }
    close.sort();
    close.dedup();
    close.into_iter().take(3).map(|(_, name)| name).collect()
}

/// The names and numbers in a line of code.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|sign: char| !sign.is_alphanumeric() && sign != '_').filter(|word| !word.is_empty())
}

/// All of some code, in pieces. A literal is one piece, and so is a name with the `::` before it.
pub fn tokens(code: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\.\.|::\s*\w+|[$\w]+|."#).expect("it is valid")
    });
    TOKEN.find_iter(code).map(|token| token.as_str())
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_pass_for_text_are_still_shown() {
        assert_eq!(quote_value(b"\xca\xfe\xba\xbe"), r#""漱壕" (if GBK; the bytes are "\xca\xfe\xba\xbe")"#);
        assert_eq!(quote_value(b"\\x\xff"), r#""\\x\xff""#);
    }

    #[test]
    fn what_cannot_be_seen_is_escaped() {
        assert_eq!(quote("\u{feff}a\u{200b}\u{a0}\u{e0001}"), r#""\ufeffa\u200b\u00a0\U000e0001""#);
        assert_eq!(quote("e\u{301} 值 🙂"), "\"e\u{301} 值 🙂\"");
    }

    #[test]
    fn legacy_text_is_decoded_and_other_bytes_are_escaped() {
        assert_eq!(decode(&GBK.encode("say 你好世界").0), "say 你好世界");
        assert_eq!(decode(&SHIFT_JIS.encode("こんにちは世界").0), "こんにちは世界");
        assert_eq!(decode(b"a\xff\xfeb"), "a\\xff\\xfeb");
        assert_eq!(decode(b"\xcd\xcd\xcd\xcd"), "\\xcd\\xcd\\xcd\\xcd");
    }

    #[test]
    fn files_are_read_however_they_were_saved() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(decode_file(b"\xef\xbb\xbfint a;"), "int a;");
        assert_eq!(decode_file(&utf16("\u{feff}int 值;")), "int 值;");
        assert_eq!(decode_file(&utf16("int a;")), "int a;");
        assert_eq!(decode_file(b"// caf\xe9 cr\xe8me br\xfbl\xe9e"), "// café crème brûlée");
        assert_eq!(decode_file(&GBK.encode("// 中文注释").0), "// 中文注释");
        assert_eq!(decode_file(&SHIFT_JIS.encode("// 日本語のコメント").0), "// 日本語のコメント");
        for (encoding, comment) in [
            (GBK, "// 这个函数计算所有订单的总价，并返回结果给调用者"),
            (encoding_rs::BIG5, "// 這個函數計算所有訂單的總價，並返回結果給調用者"),
            (encoding_rs::EUC_KR, "// 이 함수는 모든 주문의 합계를 계산하고 결과를 돌려준다"),
        ] {
            assert_eq!(decode_file(&encoding.encode(comment).0), comment);
        }
    }

    #[test]
    fn nothing_breaks_a_line() {
        assert_eq!(one_line("a\nb\r\u{2028}\x1b[1;31mred\x1b[0m\x1b]"), "a\\nb\\r\\u2028red\\x1b]");
    }

    #[test]
    fn near_names_are_ranked() {
        assert_eq!(nearest("totl", ["total", "count", "ns::totl2", "t"]), ["ns::totl2", "total"]);
        assert!(nearest("x", ["y"]).is_empty());
    }
}
