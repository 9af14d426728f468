//! The scenarios that do not run on a target. Its files in `skipped/` have each reason, with patterns indented below it.

use crate::support::*;
use regex::Regex;

/// Begins the reason for a scenario that applies to the target, and does not pass.
pub const KNOWN_FAILURE: &str = "Fails: ";

pub struct Skips(Vec<(Regex, String)>);

impl Skips {
    pub fn of(target: Target) -> Self {
        let files: &[&str] = match target {
            Target::Native if cfg!(target_arch = "aarch64") => &["not_windows", "files", "not_x86_64", "arm"],
            Target::Native => &["not_windows", "files", "x86_64"],
            Target::Recorded => &["not_windows", "files", "x86_64", "recorded"],
            Target::Aarch64 => &["not_windows", "stub", "not_x86_64", "arm"],
            Target::I386 => &["not_windows", "files", "stub", "not_x86_64", "32_bits"],
            Target::Arm => &["not_windows", "files", "stub", "not_x86_64", "arm", "32_bits", "arm32"],
            Target::Windows if cfg!(windows) => &["windows", "files", "not_wine"],
            Target::Windows => &["windows", "files", "wine"],
            Target::Macos => &["not_windows", "files", "macos", "not_x86_64", "arm"],
        };
        let mut skips = Vec::new();
        for file in files {
            let text = std::fs::read_to_string(repository(&format!("tests/scenarios/skipped/{file}.txt"))).unwrap();
            let mut reason = "";
            for line in text.lines().filter(|line| !line.is_empty()) {
                match line.strip_prefix("    ") {
                    Some(pattern) => skips.push((Regex::new(pattern).unwrap(), reason.to_owned())),
                    None => reason = line,
                }
            }
        }
        Self(skips)
    }

    pub fn reason_for(&self, scenario: &str) -> Option<&str> {
        self.0.iter().find(|(pattern, _)| pattern.is_match(scenario)).map(|(_, reason)| reason.as_str())
    }
}
