//! Tools for breakpoints and watchpoints.

use super::call::Call;
use super::failure::{ToolResult, refuse};
use crate::instance::Session;
use crate::model::text::clip;
use crate::model::{Access, BreakpointId, split_condition};
use crate::monitors::breakpoints::{Action, Breakpoint, Spec};
use crate::render::Text;
use crate::render::advice::BREAKPOINTS_FROM;
use crate::render::breakpoints::{self, Occasion};
use crate::render::places::Places;
use crate::render::words::{count, join};

fn describe(session: &Session, id: BreakpointId) -> Text {
    let Some(breakpoint) = session.breakpoint(id) else { return Text::default() };
    Text::new(breakpoints::describe(session, breakpoint, &mut Places::default(), Occasion::Now))
}

pub fn set(call: &mut Call<'_>) -> ToolResult<Text> {
    let args = &call.args;
    let mut typed = args.required("location");
    let mut condition = args.string("condition");
    if condition.is_none()
        && let (location, Some(after)) = split_condition(&typed)
    {
        condition = Some(after.to_owned());
        typed = location.to_owned();
    }
    let log = args.list("log");
    let spec = Spec {
        condition,
        ignore_count: args.number("ignore_count").unwrap_or(0),
        temporary: args.flag("temporary"),
        action: if log.is_empty() { Action::Stop } else { Action::Log(log) },
        ..Spec::typed(&typed)?
    };
    let mut session = call.instance.session();
    let id = session.place(spec)?;
    Ok(describe(&session, id))
}

pub fn watch(call: &mut Call<'_>) -> ToolResult<Text> {
    let access = match call.args.text("access") {
        Some("read") => Access::Read,
        Some("any") => Access::Any,
        _ => Access::Write,
    };
    let mut session = call.instance.session();
    let frame = call.frame_if_paused(&session)?;
    let id = session.watch(&call.args.required("variable"), frame, access, call.args.string("condition"))?;
    let mut text = describe(&session, id);
    match session.breakpoint(id).and_then(Breakpoint::watched_value) {
        Some(value) => text.headline += &format!(", which is now {value}"),
        None => text.headline += ", from main on",
    }
    Ok(text)
}

pub fn delete(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    let known: Vec<BreakpointId> = session.breakpoints().map(|breakpoint| breakpoint.id).collect();
    let ids = chosen_ids(&call.args.required("breakpoint_id"), &known)?;
    session.delete(&ids)?;
    Ok(Text::new(if ids.is_empty() { "there were no breakpoints".into() } else { format!("deleted {}", listed(&ids)) }))
}

fn chosen_ids(wanted: &str, known: &[BreakpointId]) -> ToolResult<Vec<BreakpointId>> {
    if wanted.eq_ignore_ascii_case("all") {
        return Ok(known.to_vec());
    }
    let mut ids = Vec::new();
    for word in wanted.split([',', ' ']).filter(|word| !word.is_empty()) {
        match word.trim_start_matches('#').parse() {
            Ok(id) if known.contains(&id) => ids.push(id),
            _ if known.is_empty() => refuse!("there is no breakpoint {word}, nor any other"),
            _ => refuse!("there is no breakpoint {word}; the ids are {}", listed(known)),
        }
    }
    if ids.is_empty() {
        refuse!("give a breakpoint's id, or all");
    }
    Ok(ids)
}

fn listed(ids: &[BreakpointId]) -> String {
    clip(&join(ids, ", "), 200).into_owned()
}

pub fn list(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    session.sync_breakpoints()?;
    let mut places = Places::default();
    let mut text = Text::new(count(session.breakpoints().count(), "breakpoint"));
    let start = call.args.number("start").unwrap_or(0);
    for breakpoint in session.breakpoints().filter(|breakpoint| u64::from(breakpoint.id) >= start) {
        let line = breakpoints::describe(&session, breakpoint, &mut places, Occasion::InList);
        if text.size() + line.len() + 60 > call.room() && !text.lines().is_empty() {
            let rest = session.breakpoints().filter(|later| later.id >= breakpoint.id).count();
            text.line(format!("{rest} more: {}", BREAKPOINTS_FROM.with(breakpoint.id)));
            break;
        }
        text.line(line);
    }
    Ok(text)
}
