//! The scenarios that do not run on a target. Its file in `skipped/` has each reason, with patterns indented below it.

use crate::support::*;
use regex::Regex;

pub struct Skips(Vec<(Regex, String)>);

impl Skips {
    pub fn of(target: Target) -> Self {
        let mut files = vec![target.name()];
        if target != Target::Windows {
            files.push("linux".into());
        }
        if target.stub().is_some() {
            files.push("stub".into());
        }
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
