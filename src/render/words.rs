//! Small phrases that many replies share.

use std::fmt::Display;

/// Of a second run.
pub const CONFINED: &str =
    if cfg!(windows) { "kept from changing files" } else { "on copies of the files that it writes" };

/// `1 hit`, `2 hits`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `; did you mean a or b?`, or nothing.
pub fn suggestion(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(" or ")) }
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// `2-5, 9`, of numbers that rise.
pub fn number_ranges(numbers: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    join(numbers.chunk_by(|one, next| one + 1 == *next).map(range), ", ")
}
