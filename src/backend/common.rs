//! What the drivers of both debuggers use.

use super::traits::Loading;
use crate::symbols::Image;
use std::sync::Arc;

/// Signals that programs use routinely. The debugger passes them on unseen, since each stop costs a millisecond.
pub const QUIET_SIGNALS: [&str; 7] = ["SIGALRM", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGURG", "SIGIO", "SIGCONT"];

/// Whether `word` is `command` or an abbreviation of it at least `shortest` long.
pub fn abbreviates(word: &str, command: &str, shortest: usize) -> bool {
    word.len() >= shortest && command.starts_with(word)
}

pub fn from_hex(hex: &str) -> Vec<u8> {
    hex.as_bytes().chunks(2).map_while(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

/// The function through which a program throws.
pub fn thrower(debugger: &dyn Loading) -> &'static str {
    const MICROSOFTS: &str = "_CxxThrowException";
    let program = if cfg!(windows) { debugger.loaded_program().and_then(|path| Image::open(&path)) } else { None };
    let has_it =
        |image: Arc<Image>| image.imports(MICROSOFTS) || image.symbols().iter().any(|own| &*own.mangled == MICROSOFTS);
    if program.is_some_and(has_it) { MICROSOFTS } else { "__cxa_throw" }
}
