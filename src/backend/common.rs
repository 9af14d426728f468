//! What the drivers of both debuggers use.

/// Signals that programs use routinely. The debugger passes them on unseen, since each stop costs a millisecond.
pub const QUIET_SIGNALS: [&str; 7] = ["SIGALRM", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGURG", "SIGIO", "SIGCONT"];

/// Whether `word` is `command` or an abbreviation of it at least `shortest` long.
pub fn abbreviates(word: &str, command: &str, shortest: usize) -> bool {
    word.len() >= shortest && command.starts_with(word)
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn from_hex(hex: &str) -> Vec<u8> {
    hex.as_bytes().chunks(2).map_while(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}
