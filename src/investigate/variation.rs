//! What can make one run of a program differ from the next, going by the functions that it imports.

use crate::symbols::Modules;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variation {
    Threads,
    Clock,
    Randomness,
    Files,
    Processes,
}

/// Each with the names of C functions, and with parts of mangled C++ names.
const SIGNS: [(Variation, &[&str], &[&str]); 5] = [
    (Variation::Threads, &["pthread_create", "thrd_create", "GOMP_parallel"], &["_M_start_thread"]),
    (Variation::Clock, &["time", "clock", "clock_gettime", "gettimeofday", "alarm", "setitimer"], &["_clock3now"]),
    (Variation::Randomness, &["getrandom", "getentropy", "arc4random"], &["random_device"]),
    (
        Variation::Files,
        &["open", "open64", "openat", "fopen", "fopen64", "stat", "access", "opendir"],
        &["fstream", "basic_filebuf", "filesystem"],
    ),
    (Variation::Processes, &["getpid", "fork", "system", "popen", "posix_spawn", "socket"], &[]),
];

pub fn variations(modules: &Modules) -> Vec<Variation> {
    let mut found = Vec::new();
    for (variation, functions, parts) in SIGNS {
        let is_sign = |symbol: &[u8]| {
            let name = symbol.split(|byte| *byte == b'@').next().unwrap_or_default();
            functions.iter().any(|function| name == function.as_bytes())
                || parts.iter().any(|part| memchr::memmem::find(name, part.as_bytes()).is_some())
        };
        if modules.own().any(|(_, image)| image.mentions(is_sign)) {
            found.push(variation);
        }
    }
    found
}
