//! Lists: breakpoints, variables, threads, memory, instructions and symbols.

use super::Text;
use super::places::{self, Places};
use crate::backend::{Instruction, Site};
use crate::instance::{Action, Breakpoint, Session, Target};
use crate::investigate::stack::Group;
use crate::investigate::symbols::Match;
use crate::model::*;

const SITES: usize = 6;
const SIGNATURE_BYTES: usize = 100;

/// One line. `in_list` adds the state and the counts.
pub fn breakpoint(session: &Session, breakpoint: &Breakpoint, places: &mut Places, in_list: bool) -> String {
    let spec = &breakpoint.spec;
    // Overloads and a template's instances differ only in their signatures.
    let signature = |site: &Site| {
        let modules = session.modules();
        let symbol = modules.at(site.address)?.symbol_at(site.address)?;
        Some((symbol.name(), names::tidy_type(&names::demangle(&symbol.mangled))))
    };
    let signatures: Vec<_> =
        breakpoint.sites.iter().take(SITES).filter(|_| breakpoint.sites.len() > 1).map(signature).collect();
    let site = |(index, site): (usize, &Site)| {
        let own_name = session.modules().at(site.address).filter(|module| !module.is_system).and_then(|module| {
            let names: Vec<String> = module.scopes_at(site.address).iter().map(|scope| scope.name()).collect();
            // Other calls may be inlined at the address.
            names.iter().find(|name| name.ends_with(&names::tidy_function(&spec.typed))).or(names.last()).cloned()
        });
        let frame = Frame {
            pc: site.address,
            function: own_name.or(site.function.as_deref().map(names::tidy_function)),
            place: site.place.as_ref().map(|place| session.relocated(place)),
            ..Frame::default()
        };
        let has_namesake =
            |name, own| signatures.iter().flatten().any(|(other_name, other)| other_name == name && other != own);
        match signatures.get(index) {
            Some(Some((name, own))) if frame.function.as_ref() == Some(name) && has_namesake(name, own) => {
                format!("{} {}", text::clip(own, SIGNATURE_BYTES), places.whereabouts(&frame))
            }
            _ => places.function(&frame),
        }
    };
    let mut line = match &spec.target {
        Target::Data(watch) => {
            let access = match watch.access {
                Access::Write => "writes to",
                Access::Read => "reads of",
                Access::Any => "accesses to",
            };
            format!("watchpoint {}: {access} {}", breakpoint.id, spec.typed)
        }
        Target::Code(Location::Throw(_) | Location::Catch(_)) => {
            format!("breakpoint {}: {}", breakpoint.id, spec.typed)
        }
        Target::Foreign if breakpoint.sites.is_empty() => format!("breakpoint {}: {}", breakpoint.id, spec.typed),
        _ if breakpoint.sites.is_empty() => format!(
            "breakpoint {} ({}) is pending, in case a library has it: {}",
            breakpoint.id,
            spec.typed,
            session.why_unbound(breakpoint)
        ),
        _ => {
            let mut sites: Vec<String> = breakpoint.sites.iter().take(SITES).enumerate().map(site).collect();
            sites.dedup();
            let count = if breakpoint.sites.len() > 1 {
                format!(" ({} locations)", breakpoint.sites.len())
            } else {
                String::new()
            };
            format!(
                "breakpoint {}{count}: {}{}",
                breakpoint.id,
                sites.join(", "),
                if breakpoint.sites.len() > SITES { ", ..." } else { "" }
            )
        }
    };
    if let Ok(Location::Line { line: asked, .. }) = &Location::parse(&spec.typed)
        && !breakpoint.sites.is_empty()
        && breakpoint.sites.iter().all(|site| site.place.as_ref().is_some_and(|place| place.line != *asked))
    {
        line += &format!(" (moved from line {asked}, which has no code to stop at)");
    }
    line.extend(spec.condition.iter().chain(&breakpoint.native_condition).map(|condition| format!(" if {condition}")));
    line.extend((spec.ignore_count > 0).then(|| format!(", ignoring {}", text::count(spec.ignore_count, "hit"))));
    line.extend(spec.temporary.then_some(", temporary"));
    if let Action::Log(expressions) = &spec.action {
        line += &format!(", logs {}", expressions.join(", "));
    }
    if in_list {
        line += &format!(
            "; {}, {}",
            if breakpoint.enabled { "enabled" } else { "disabled" },
            text::count(breakpoint.hits, "hit")
        );
        line.extend((breakpoint.passes > breakpoint.hits).then(|| format!(" in {} passes", breakpoint.passes)));
        line.extend(session.how_it_runs(breakpoint).map(|how| format!("; {how}")));
        line.extend(breakpoint.other_raw_number().map(|number| format!("; number {number} in raw commands")));
    }
    line
}

pub fn variables(text: &mut Text, variables: &[Variable], room: usize) {
    let line = |variable: &Variable| {
        let type_name = variable.type_name.as_ref().map(|name| format!("  ({})", text::clip(name, 100)));
        Some(format!("{} = {}{}", variable.name, variable.value.as_ref()?, type_name.unwrap_or_default()))
    };
    let left_out = text.quote_within(variables.iter().filter_map(line), room.saturating_sub(300));
    let names = |chosen: Vec<&Variable>| {
        text::clip(&chosen.iter().map(|variable| variable.name.as_str()).collect::<Vec<_>>().join(", "), 140)
            .into_owned()
    };
    let (readable, unready): (Vec<_>, Vec<_>) = variables.iter().partition(|variable| variable.value.is_some());
    if left_out > 0 {
        text.line(format!(
            "{left_out} more, for debug_evaluate: {}",
            names(readable[readable.len() - left_out..].to_vec())
        ));
    }
    if !unready.is_empty() {
        text.line(format!("not yet constructed: {}", names(unready)));
    }
}

/// `selected` is marked with a star.
pub fn thread_groups(text: &mut Text, groups: &[(Group, String)], selected: Option<ThreadId>, room: usize) {
    let mut places = Places::default();
    let line = |(group, state): &(Group, String)| {
        let first = &group.threads[0];
        let name = first
            .name
            .as_ref()
            .filter(|_| group.threads.iter().all(|thread| thread.name == first.name))
            .map(|name| format!(" {}", text::quote(name)));
        let os_id = first.os_id.filter(|_| group.threads.len() == 1).map(|os_id| format!(" (tid {os_id})"));
        let mark = if group.threads.iter().any(|thread| Some(thread.id) == selected) { "* " } else { "" };
        format!(
            "{mark}{}{}{}: {state}, {}",
            places::threads(&group.threads),
            name.unwrap_or_default(),
            os_id.unwrap_or_default(),
            places.group(group)
        )
    };
    let left_out = text.quote_within(groups.iter().map(line), room);
    if left_out > 0 {
        text.line(format!(
            "{} left out, from thread {} on; debug_backtrace(thread=N) shows one",
            text::count(left_out, "group"),
            groups[groups.len() - left_out].0.threads[0].id
        ));
    }
}

pub fn memory(text: &mut Text, address: u64, bytes: &[u8]) {
    for (row, chunk) in bytes.chunks(16).enumerate() {
        let hex: Vec<_> = chunk.iter().map(|byte| format!("{byte:02x}")).collect();
        let ascii: String = chunk
            .iter()
            .map(|byte| if byte.is_ascii_graphic() || *byte == b' ' { *byte as char } else { '.' })
            .collect();
        text.quote(format!("{:#x}: {:47} |{ascii}|", address.wrapping_add(row as u64 * 16), hex.join(" ")));
    }
}

pub fn instruction(instruction: &Instruction) -> String {
    let words = instruction.text.split_whitespace().collect::<Vec<_>>().join(" ");
    // A call's target comes with its whole signature.
    let words = match words
        .split_once(" <")
        .or(words.split_once(" # "))
        .filter(|(_, target)| target.contains("::") || target.starts_with("_Z"))
    {
        Some((code, target)) => format!(
            "{code} <{}>",
            names::tidy_function(&names::demangle(
                target.strip_suffix('>').unwrap_or(target).split(['@', '+']).next().unwrap_or(target)
            ))
        ),
        None => words,
    };
    format!("{:#x}: {}", instruction.address, text::clip(&words, 140))
}

pub fn symbols(text: &mut Text, matches: &[Match]) {
    let mut places = Places::default();
    for found in matches {
        let place = found.place.as_ref().map(|place| format!(" at {}", places.place(place)));
        text.quote(text::one_line(&format!("{} {}{}", found.kind, found.text, place.unwrap_or_default())));
        found.layout.iter().for_each(|member| text.quote(format!("  {member}")));
    }
}
