//! A digest of a sanitizer's report. The report itself stays in the program's output.

use super::stack::frame_at;
use super::{Finding, FindingKind};
use crate::instance::Session;
use crate::model::*;
use crate::symbols::{Modules, is_library_source};

const REPORT_LINES: u64 = 2000;
const FRAMES_EACH: usize = 2;
const MAX_SECTIONS: usize = 5;

/// The last report that the program printed.
pub fn digest(session: &Session) -> Option<Finding> {
    let family = session.shared.family();
    let output = family.output.lock();
    let stream = [Stream::Stderr, Stream::Stdout].into_iter().find(|stream| output.total(Some(*stream)) > 0)?;
    let lines = output.lines(Some(stream), output.total(Some(stream)).saturating_sub(REPORT_LINES) + 1);
    let lines: Vec<String> = lines.map(|line| text::one_line(&line.text).into_owned()).collect();
    drop(output);
    parse(&lines, &session.last_modules())
}

pub fn parse(lines: &[String], modules: &Modules) -> Option<Finding> {
    let opens = |line: &String| {
        line.contains(" runtime error: ")
            || (line.contains("Sanitizer: ") && (line.contains("ERROR: ") || line.contains("WARNING: ")))
    };
    let (header, body) = lines[lines.iter().rposition(opens)?..].split_first()?;
    if let Some((_, error)) = header.split_once(" runtime error: ") {
        return Some(Finding::new(
            FindingKind::Sanitizer,
            format!("UndefinedBehaviorSanitizer: {}", text::clip(error, 300)),
        ));
    }
    let title = header.split_once("ERROR: ").or(header.split_once("WARNING: "))?.1;
    let title = [" on address", " on unknown", " on 0x", " (pid=", ": (", " at pc"]
        .iter()
        .fold(title, |title, tail| title.split(tail).next().unwrap_or(title));
    let total = body
        .iter()
        .find_map(|line| line.strip_prefix("SUMMARY: ")?.split_once(": "))
        .map(|(_, total)| total.trim_end_matches('.'));
    let mut finding = match title.starts_with("LeakSanitizer") {
        true => Finding::new(FindingKind::Leak, format!("LeakSanitizer: {}", total?)),
        false => Finding::new(FindingKind::Sanitizer, title),
    };
    // The runtime's own warnings, such as that it has no symbolizer, come between a heading and its stack.
    let is_report = |line: &&str| !(line.starts_with("==") && line.contains("WARNING: "));
    let body: Vec<&str> =
        body.iter().map(|line| line.trim()).filter(is_report).take_while(|line| !line.starts_with("SUMMARY")).collect();
    for (at, line) in body.iter().enumerate().filter(|(_, line)| !line.starts_with('#')) {
        let stack: Vec<&str> = body[at + 1..].iter().copied().take_while(|line| line.starts_with('#')).collect();
        let describes_memory =
            [" is located ", "Location is ", "<== Memory access"].iter().any(|part| line.contains(part));
        let is_thread_origin = line.starts_with("Thread T") && line.contains("created");
        if (describes_memory || !stack.is_empty())
            && !is_thread_origin
            && !line.is_empty()
            && finding.seen.len() < MAX_SECTIONS
        {
            let frames =
                stack.iter().filter_map(|line| frame(line, modules)).filter(|frame| frame.is_user).take(FRAMES_EACH);
            finding = finding.seeing(without_addresses(line), frames);
        }
    }
    Some(finding)
}

/// The full report has them, and they say nothing without it.
fn without_addresses(line: &str) -> String {
    let words: Vec<&str> = line.trim_end_matches(':').trim_end_matches(" here").split(' ').collect();
    let is_address =
        |at: usize| words.get(at).is_some_and(|word| word.trim_start_matches(['[', '(']).starts_with("0x"));
    let kept =
        words.iter().enumerate().filter(|(at, word)| !(is_address(*at) || (**word == "at" && is_address(at + 1))));
    let line = kept.map(|(_, word)| *word).collect::<Vec<_>>().join(" ");
    text::clip(line.strip_prefix("is located ").unwrap_or(&line), 200).into_owned()
}

/// Reads `#1 0x4f in name file:12:3` and `#1 name file:12 (module+0x4f)`. Without a symbolizer there are only the
/// addresses, which we then look up ourselves.
fn frame(line: &str, modules: &Modules) -> Option<Frame> {
    let rest = line.split_once(' ')?.1.split(" (BuildId").next()?;
    let (rest, in_module) = match rest.rsplit_once(" (").filter(|(_, module)| module.contains("+0x")) {
        Some((rest, module)) => (rest, module.trim_end_matches(')').rsplit_once('+')),
        None => (rest, None),
    };
    let (pc, rest) = rest
        .split_once(' ')
        .filter(|(pc, _)| pc.starts_with("0x"))
        .map_or((None, rest), |(pc, rest)| (parse_address(pc), rest.trim_start_matches("in ")));
    let in_module = in_module.and_then(|(name, offset)| {
        Some(modules.all().iter().find(|module| module.path.ends_with(name))?.loaded_address(parse_address(offset)?))
    });
    let looked_up = pc.or(in_module).and_then(|pc| frame_at(modules, pc));
    let printed = || {
        let (function, place) = rest.split_at(rest.find(" /").or(rest.rfind(' '))?);
        let Location::Line { file, line } = Location::parse(place).ok()? else { return None };
        let is_in_system_library = looked_up.as_ref().is_some_and(|frame| frame.place.is_none());
        let is_user = !is_library_source(file.as_ref()) && !is_in_system_library && !file.starts_with("..");
        Some(Frame {
            function: Some(names::tidy_function(function)),
            place: Some(Place { file: file.into(), line }),
            is_user,
            ..Frame::default()
        })
    };
    printed().or(looked_up)
}
