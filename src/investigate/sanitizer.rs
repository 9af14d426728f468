//! A digest of a sanitizer's report. The report itself stays in the program's output.

use super::finding::{Fact, Finding, Problem, SanitizerError};
use super::stack::frame_at;
use crate::model::text::clip;
use crate::model::{Frame, Location, Place, names, parse_address};
use crate::symbols::{FileAddress, Modules, is_library_source};

const FRAMES_EACH: usize = 2;
const MAX_SECTIONS: usize = 5;
/// How UndefinedBehaviorSanitizer's one line goes on after the place.
const RUNTIME_ERROR: &str = " runtime error: ";

/// The last report in `lines`.
pub fn parse(lines: &[String], modules: &Modules) -> Option<Finding> {
    let start = lines.iter().rposition(|line| opens_report(line))?;
    let (header, body) = lines[start..].split_first()?;
    if let Some((_, error)) = header.split_once(RUNTIME_ERROR) {
        return Some(Finding::new(Problem::Sanitizer(SanitizerError::UndefinedBehaviour(error.to_owned()))));
    }
    let title = title(header)?;
    let error = if title.starts_with("LeakSanitizer") {
        SanitizerError::Leak { total: total(body)?.to_owned() }
    } else {
        SanitizerError::Titled(title.to_owned())
    };
    let mut finding = Finding::new(Problem::Sanitizer(error));
    add_sections(&mut finding, body, modules);
    Some(finding)
}

fn opens_report(line: &str) -> bool {
    line.contains(RUNTIME_ERROR)
        || (line.contains("Sanitizer: ") && (line.contains("ERROR: ") || line.contains("WARNING: ")))
}

fn title(header: &str) -> Option<&str> {
    let (_, mut title) = header.split_once("ERROR: ").or(header.split_once("WARNING: "))?;
    for tail in [" on address", " on unknown", " on 0x", " (pid=", ": (", " at pc"] {
        if let Some((before, _)) = title.split_once(tail) {
            title = before;
        }
    }
    Some(title)
}

fn total(body: &[String]) -> Option<&str> {
    let (_, total) = body.iter().find_map(|line| line.strip_prefix("SUMMARY: ")?.split_once(": "))?;
    Some(total.trim_end_matches('.'))
}

fn add_sections(finding: &mut Finding, body: &[String], modules: &Modules) {
    // The runtime's own warnings, such as that it has no symbolizer, come between a heading and its stack.
    let is_report = |line: &&str| !(line.starts_with("==") && line.contains("WARNING: "));
    let body: Vec<&str> =
        body.iter().map(|line| line.trim()).filter(is_report).take_while(|line| !line.starts_with("SUMMARY")).collect();
    for (at, line) in body.iter().enumerate() {
        let is_thread_origin = line.starts_with("Thread T") && line.contains("created");
        if line.is_empty() || line.starts_with('#') || is_thread_origin {
            continue;
        }
        let stack: Vec<&str> = body[at + 1..].iter().copied().take_while(|line| line.starts_with('#')).collect();
        let describes_memory =
            [" is located ", "Location is ", "<== Memory access"].iter().any(|part| line.contains(part));
        if stack.is_empty() && !describes_memory {
            continue;
        }
        let heading = without_addresses(line);
        let is_open = heading.ends_with(" in") || heading.ends_with(" from");
        let frames = stack.iter().filter_map(|line| frame(line, modules)).filter(|frame| frame.is_user);
        finding.add(Fact::SanitizerSection { heading, is_open }, frames.take(FRAMES_EACH));
        if finding.seen.len() == MAX_SECTIONS {
            return;
        }
    }
}

/// The full report has them, and they say nothing without it.
fn without_addresses(line: &str) -> String {
    let words: Vec<&str> = line.trim_end_matches(':').trim_end_matches(" here").split(' ').collect();
    let is_address =
        |at: usize| words.get(at).is_some_and(|word| word.trim_start_matches(['[', '(']).starts_with("0x"));
    let mut kept = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let leads_to_address = *word == "at" && is_address(at + 1);
        if !is_address(at) && !leads_to_address {
            kept.push(*word);
        }
    }
    let line = kept.join(" ");
    clip(line.strip_prefix("is located ").unwrap_or(&line), 200).into_owned()
}

/// Reads `#1 0x4f in name file:12:3` and `#1 name file:12 (module+0x4f)`. Without a symbolizer there are only the
/// addresses, which we then look up ourselves.
fn frame(line: &str, modules: &Modules) -> Option<Frame> {
    let mut rest = line.split_once(' ')?.1.split(" (BuildId").next()?;
    let mut pc = None;
    if let Some((before, in_module)) = rest.rsplit_once(" (")
        && in_module.contains("+0x")
    {
        pc = loaded_address(in_module.trim_end_matches(')'), modules);
        rest = before;
    }
    if let Some((address, after)) = rest.split_once(' ')
        && address.starts_with("0x")
    {
        pc = parse_address(address).or(pc);
        rest = after.trim_start_matches("in ");
    }
    let looked_up = pc.and_then(|pc| frame_at(modules, pc));
    let is_in_system_library = looked_up.as_ref().is_some_and(|frame| frame.place.is_none());
    printed_frame(rest, is_in_system_library).or(looked_up)
}

/// Of `module+0x4f`.
fn loaded_address(in_module: &str, modules: &Modules) -> Option<u64> {
    let (name, offset) = in_module.rsplit_once('+')?;
    let module = modules.all().iter().find(|module| module.path.ends_with(name))?;
    Some(module.loaded(FileAddress(parse_address(offset)?)))
}

/// Reads `name file:12:3`.
fn printed_frame(words: &str, is_in_system_library: bool) -> Option<Frame> {
    let (function, place) = words.split_at(words.find(" /").or(words.rfind(' '))?);
    let Location::Line { file, line } = Location::parse(place).ok()? else { return None };
    let is_user = !is_library_source(file.as_ref()) && !is_in_system_library && !file.starts_with("..");
    Some(Frame {
        function: Some(names::tidy_function(function)),
        place: Some(Place { file: file.into(), line }),
        is_user,
        ..Frame::default()
    })
}
