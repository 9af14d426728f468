//! A breakpoint or watchpoint on one line.

use super::places::Places;
use super::text::Text;
use super::words::count;
use crate::inspect::places::scope_of_site;
use crate::instance::Session;
use crate::model::text::clip;
use crate::model::{Access, BreakpointSite, Compilation, Error, Frame, Location, PatchError, Unfit, names};
use crate::monitors::breakpoints::{Action, Breakpoint, Trigger};

pub const MAY_MISS_HITS: &str = "the code is optimised, and can run without a hit";
const SITES: usize = 6;
const SIGNATURE_BYTES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// It is described as it is now.
    Now,
    /// It is described before a run, for a reply that comes after.
    BeforeRun,
    /// As `Now`, with its state and its counts.
    InList,
}

/// A function's name, and its whole signature.
struct Signature {
    name: String,
    whole: String,
}

pub fn describe(session: &Session, breakpoint: &Breakpoint, places: &mut Places, occasion: Occasion) -> String {
    let spec = &breakpoint.spec;
    let mut line = subject(session, breakpoint, places, occasion);
    if let Some((asked, _)) = breakpoint.moved_line() {
        line += &format!(" (moved from line {asked}, which has no code to stop at)");
    }
    if breakpoint.is_later_in_line {
        line += " (later in the line, where its variables exist)";
    }
    for condition in spec.condition.iter().chain(&breakpoint.native_condition) {
        line += &format!(" if {condition}");
    }
    if spec.ignore_count > 0 {
        line += &format!(", ignoring {}", count(spec.ignore_count, "hit"));
    }
    if spec.temporary {
        line += ", temporary";
    }
    if let Action::Log(expressions) = &spec.action {
        line += &format!(", logs {}", expressions.join(", "));
    }
    if occasion == Occasion::InList {
        line += &state(session, breakpoint);
    }
    line
}

/// Its id, and what it is on.
fn subject(session: &Session, breakpoint: &Breakpoint, places: &mut Places, occasion: Occasion) -> String {
    let id = breakpoint.id;
    let typed = &breakpoint.spec.typed;
    match &breakpoint.spec.trigger {
        Trigger::Data(watch) => {
            let access = match watch.access {
                Access::Write => "writes to",
                Access::Read => "reads of",
                Access::Any => "accesses to",
            };
            format!("watchpoint {id}: {access} {typed}")
        }
        Trigger::Code(Location::Throw(_) | Location::Catch(_)) | Trigger::Kernel(_) => {
            format!("breakpoint {id}: {typed}")
        }
        Trigger::Foreign if breakpoint.sites.is_empty() => format!("breakpoint {id}: {typed}"),
        _ => {
            if let Some(why) = session.why_unbound(id) {
                let when = if occasion == Occasion::BeforeRun { " at the start" } else { "" };
                return format!("breakpoint {id} ({typed}) is pending{when}, in case a library has it: {why}");
            }
            let listed = sites(session, breakpoint, places).join(", ");
            match breakpoint.sites.len() {
                1 => format!("breakpoint {id}: {listed}"),
                total @ ..=SITES => format!("breakpoint {id} ({total} locations): {listed}"),
                total => format!("breakpoint {id} ({total} locations): {listed}, ..."),
            }
        }
    }
}

fn sites(session: &Session, breakpoint: &Breakpoint, places: &mut Places) -> Vec<String> {
    let shown = &breakpoint.sites[..breakpoint.sites.len().min(SITES)];
    // Overloads and a template's instances differ only in their signatures.
    let mut signatures = Vec::new();
    if shown.len() > 1 {
        signatures = shown.iter().map(|site| signature_at(session, site.address)).collect();
    }
    let has_namesake =
        |own: &Signature| signatures.iter().flatten().any(|other| other.name == own.name && other.whole != own.whole);
    let mut listed = Vec::new();
    for (index, site) in shown.iter().enumerate() {
        let frame = frame_of(session, site, breakpoint.spec.location());
        if let Some(Some(own)) = signatures.get(index)
            && frame.function.as_ref() == Some(&own.name)
            && has_namesake(own)
        {
            listed.push(format!("{} {}", clip(&own.whole, SIGNATURE_BYTES), places.position(&frame)));
        } else {
            listed.push(places.function(&frame));
        }
    }
    listed.dedup();
    listed
}

fn signature_at(session: &Session, address: u64) -> Option<Signature> {
    let modules = session.modules();
    let symbol = modules.at(address)?.symbol_at(address)?;
    Some(Signature { name: symbol.name(), whole: names::tidy_type(&names::demangle(&symbol.mangled)) })
}

fn frame_of(session: &Session, site: &BreakpointSite, location: Option<&Location>) -> Frame {
    let mut function = site.function.as_deref().map(names::tidy_function);
    if let Some(module) = session.modules().at(site.address)
        && !module.is_system
        && let Some(scope) =
            scope_of_site(module, site, location).or_else(|| module.scopes_at(site.address).last().cloned())
    {
        function = Some(scope.name());
    }
    let place = site.place.as_ref().map(|place| session.source_finder().relocated(place));
    Frame { pc: site.address, function, place, ..Frame::default() }
}

fn state(session: &Session, breakpoint: &Breakpoint) -> String {
    let switch = if breakpoint.enabled { "enabled" } else { "disabled" };
    let mut state = format!("; {switch}, {}", count(breakpoint.hits, "hit"));
    if breakpoint.passes > breakpoint.hits {
        state += &format!(" in {} passes", breakpoint.passes);
    }
    if let Some(how) = session.compilation(breakpoint) {
        state += &format!("; {how}");
    }
    if session.is_in_optimised_code(breakpoint) {
        state += &format!("; {MAY_MISS_HITS}");
    }
    if let Some(number) = breakpoint.other_raw_number() {
        state += &format!("; number {number} in raw commands");
    }
    state
}

/// For a timeout, the busiest breakpoint at which passes are stops. They come at `rate` a second.
pub fn slow(text: &mut Text, session: &Session, rate: u64) {
    let is_slow = |compilation: &Compilation| matches!(compilation, Compilation::Refused(_) | Compilation::Partly(_));
    let slow = session
        .breakpoints()
        .filter(|own| own.enabled)
        .filter_map(|own| Some((own, session.compilation(own).filter(is_slow)?)));
    let Some((breakpoint, compilation)) = slow.max_by_key(|(own, _)| own.passes) else { return };
    let remedy = match (&compilation, session.fast_line_near(breakpoint)) {
        (Compilation::Refused(Error::Patch(PatchError::Unfit(_))) | Compilation::Partly(_), Some(line)) => {
            format!("; on line {line} it would be fast")
        }
        (Compilation::Refused(Error::Patch(PatchError::Unfit(Unfit::BranchInSite | Unfit::BranchIntoSite))), None) => {
            String::new()
        }
        (Compilation::Refused(Error::Patch(PatchError::Unfit(_))) | Compilation::Partly(_), None) => {
            "; a plain term that seldom holds, as in `i > 5000 && ...`, is tested first and fast".into()
        }
        _ => String::new(),
    };
    text.line(format!("only {rate} passes a second: breakpoint {} is {compilation}{remedy}", breakpoint.id));
}
