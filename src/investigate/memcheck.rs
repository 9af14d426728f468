//! What Valgrind has written of an error, as a finding.

use super::finding::{Fact, Finding, Problem, SanitizerError};
use super::stack::user_frame_at;
use crate::inspect::SourceFinder;
use crate::model::{Frame, parse_address};
use crate::symbols::Modules;
use roxmltree::{Document, Node};

const FRAMES_EACH: usize = 2;
const LISTED_LEAKS: usize = 4;

pub struct MemcheckReader<'a> {
    pub modules: &'a Modules,
    pub sources: SourceFinder<'a>,
}

fn child<'a>(node: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    node.children().find(|own| own.has_tag_name(name))
}

/// Of a `what` or an `auxwhat`, or of their forms with parts.
fn words_of<'a>(node: Node<'a, 'a>) -> Option<&'a str> {
    child(node, "text").unwrap_or(node).text().map(str::trim)
}

fn addresses(stack: Node<'_, '_>) -> Vec<u64> {
    stack.children().filter_map(|frame| parse_address(&child(frame, "ip")?.text()?.to_lowercase())).collect()
}

impl MemcheckReader<'_> {
    /// Valgrind gives a caller's address within its call.
    fn user_frames(&self, stack: Node<'_, '_>) -> Vec<Frame> {
        let frames =
            addresses(stack).into_iter().filter_map(|address| user_frame_at(self.modules, &self.sources, address));
        frames.take(FRAMES_EACH).collect()
    }

    /// `pc` is where the program is now, which a step may have taken it on to.
    pub fn error(&self, element: &str, pc: u64) -> Option<Finding> {
        let document = Document::parse(element).ok()?;
        let error = document.root_element();
        let title = words_of(child(error, "what").or(child(error, "xwhat"))?)?;
        let mut finding = Finding::new(Problem::Sanitizer(SanitizerError::Memcheck(title.to_owned())));
        if let Some(stack) = child(error, "stack").filter(|stack| addresses(*stack).first() != Some(&pc)) {
            finding.add(Fact::ErrorBehind, self.user_frames(stack));
        }
        for aside in error.children().filter(|own| own.has_tag_name("auxwhat") || own.has_tag_name("xauxwhat")) {
            let heading = words_of(aside)?.trim_end_matches(" at").to_owned();
            let stack = aside.next_sibling_element().filter(|next| next.has_tag_name("stack"));
            finding.add(
                Fact::SanitizerSection { heading, is_open: false },
                stack.map(|own| self.user_frames(own)).unwrap_or_default(),
            );
        }
        Some(finding)
    }

    /// Among all `elements` of a run that is over. The largest come last.
    pub fn leaks(&self, elements: &[String]) -> Option<Finding> {
        let mut total = 0;
        let mut seen = Finding::new(Problem::Sanitizer(SanitizerError::Unread));
        for element in elements.iter().rev() {
            let Ok(document) = Document::parse(element) else { continue };
            let error = document.root_element();
            let Some(what) = child(error, "xwhat") else { continue };
            let Some(bytes) = child(what, "leakedbytes").and_then(|bytes| bytes.text()?.parse::<u64>().ok()) else {
                continue;
            };
            total += bytes;
            if seen.seen.len() < LISTED_LEAKS {
                let heading = words_of(what)?.split(" in loss record").next()?.to_owned();
                seen.add(Fact::SanitizerSection { heading, is_open: false }, self.user_frames(child(error, "stack")?));
            }
        }
        (total > 0)
            .then_some(Finding { problem: Problem::Sanitizer(SanitizerError::MemcheckLeak { bytes: total }), ..seen })
    }
}
