//! The visualisers of some files, by the types that they are for.

use super::document;
use super::pattern::template_of;
use super::visualiser::Visualiser;
use crate::model::{NatvisMistake, NatvisProblem, text};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_FOLDER_DEPTH: usize = 4;

#[derive(Default)]
pub struct NatvisLibrary {
    /// Each with the index of one of its patterns, in the order of the files.
    by_template: HashMap<String, Vec<(Arc<Visualiser>, usize)>>,
    pub problems: Vec<NatvisProblem>,
}

/// A visualiser whose pattern matches a type.
pub struct MatchingVisualiser {
    pub visualiser: Arc<Visualiser>,
    /// `$T1` and those after it.
    pub arguments: Vec<String>,
    pub is_inheritable: bool,
}

impl NatvisLibrary {
    pub fn is_empty(&self) -> bool {
        self.by_template.is_empty()
    }

    /// A file, or those in a folder whose names end in `.natvis`.
    pub fn add_path(&mut self, path: &Path) {
        let mut found = 0;
        for entry in walkdir::WalkDir::new(path).max_depth(MAX_FOLDER_DEPTH).sort_by_file_name().into_iter().flatten() {
            let is_named = entry.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("natvis"));
            if (is_named || entry.depth() == 0) && entry.path().is_file() {
                found += 1;
                match read_file(entry.path()) {
                    Ok(bytes) => self.add_file(entry.path(), &bytes),
                    Err(error) => self.complain(entry.path(), NatvisMistake::Unreadable(error.to_string())),
                }
            }
        }
        if found == 0 {
            self.complain(path, NatvisMistake::NoFile);
        }
    }

    fn complain(&mut self, file: &Path, mistake: NatvisMistake) {
        self.problems.push(NatvisProblem { file: file.into(), line: None, mistake, others: 0, kept: 0 });
    }

    pub fn add_file(&mut self, file: &Path, bytes: &[u8]) {
        let (visualisers, flaws) = document::read(file, &text::decode_file(bytes));
        let (kept, others) = (visualisers.len(), flaws.len().saturating_sub(1));
        if let Some(first) = flaws.into_iter().next() {
            self.problems.push(NatvisProblem {
                file: file.into(),
                line: Some(first.line),
                mistake: first.mistake,
                others,
                kept,
            });
        }
        for visualiser in visualisers.into_iter().map(Arc::new) {
            for (index, alternative) in visualiser.patterns.iter().enumerate() {
                let entries = self.by_template.entry(alternative.pattern.template().into()).or_default();
                entries.push((visualiser.clone(), index));
            }
        }
    }

    /// In the order in which they are tried.
    pub fn candidates(&self, plain_name: &str) -> Vec<MatchingVisualiser> {
        let mut ranked = Vec::new();
        for (visualiser, index) in self.by_template.get(template_of(plain_name)).into_iter().flatten() {
            let alternative = &visualiser.patterns[*index];
            if let Some(arguments) = alternative.pattern.arguments_in(plain_name) {
                let arguments = arguments.into_iter().map(String::from).collect();
                let candidate = MatchingVisualiser {
                    visualiser: visualiser.clone(),
                    arguments,
                    is_inheritable: alternative.is_inheritable,
                };
                ranked.push((
                    (alternative.priority, alternative.pattern.precision()),
                    alternative.pattern.wildcards(),
                    candidate,
                ));
            }
        }
        // Beside `tuple<*,*>`, `tuple<*>` is for one element, and would show a pair as that.
        let most = ranked.iter().map(|(_, wildcards, _)| *wildcards).max().unwrap_or(0);
        ranked.retain(|(_, wildcards, own): &(_, _, MatchingVisualiser)| {
            *wildcards == most || *wildcards == own.arguments.len()
        });
        ranked.sort_by_key(|(rank, ..)| Reverse(*rank));
        ranked.into_iter().map(|(.., candidate)| candidate).collect()
    }
}

fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    if path.metadata()?.len() > MAX_FILE_BYTES {
        return Err(std::io::ErrorKind::FileTooLarge.into());
    }
    std::fs::read(path)
}
