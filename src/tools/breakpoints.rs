//! Tools for breakpoints and watchpoints.

use super::call::Call;
use crate::instance::{Action, Role, Session, Spec};
use crate::model::*;
use crate::render::places::Places;
use crate::render::{Text, listing};

fn describe(session: &Session, id: BreakpointId) -> Text {
    Text::new(
        session
            .breakpoint(id)
            .map(|breakpoint| listing::breakpoint(session, breakpoint, &mut Places::default(), false))
            .unwrap_or_default(),
    )
}

pub fn set(call: &mut Call<'_>) -> Result<Text> {
    let (args, typed) = (&call.args, call.args.required("location"));
    let (typed, condition) = match typed.split_once(" if ").filter(|_| args.text("condition").is_none()) {
        Some((location, condition)) => (location.to_owned(), Some(condition.to_owned())),
        None => (typed, args.string("condition")),
    };
    let log = args.list("log");
    let spec = Spec {
        condition,
        ignore_count: args.number("ignore_count").unwrap_or(0),
        temporary: args.flag("temporary"),
        action: if log.is_empty() { Action::Stop } else { Action::Log(log) },
        ..Spec::typed(&typed)?
    };
    let mut session = call.instance.session();
    let id = session.place(spec, Role::User)?;
    Ok(describe(&session, id))
}

pub fn watch(call: &mut Call<'_>) -> Result<Text> {
    let access = match call.args.text("access") {
        Some("read") => Access::Read,
        Some("any") => Access::Any,
        _ => Access::Write,
    };
    let mut session = call.instance.session();
    let frame = (call.instance.state() == State::Paused).then(|| call.frame(&session)).transpose()?;
    let id = session.watch(&call.args.required("variable"), frame, access, call.args.string("condition"))?;
    let mut text = describe(&session, id);
    text.headline +=
        &session.watched_value(id).map_or(", from main on".into(), |value| format!(", which is now {value}"));
    Ok(text)
}

pub fn delete(call: &mut Call<'_>) -> Result<Text> {
    let (mut session, wanted) = (call.instance.session(), call.args.required("breakpoint_id"));
    let known: Vec<BreakpointId> = session.breakpoints().map(|breakpoint| breakpoint.id).collect();
    let listed = |ids: &[BreakpointId]| {
        text::clip(&ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "), 200).into_owned()
    };
    let id = |word: &str| match word.trim_start_matches('#').parse().ok().filter(|id| known.contains(id)) {
        Some(id) => Ok(id),
        None if known.is_empty() => refuse!("there is no breakpoint {word}, nor any other"),
        None => refuse!("there is no breakpoint {word}; the ids are {}", listed(&known)),
    };
    let ids = match wanted.eq_ignore_ascii_case("all") {
        true => known.clone(),
        false => wanted.split([',', ' ']).filter(|word| !word.is_empty()).map(id).collect::<Result<_>>()?,
    };
    session.delete(&ids)?;
    Ok(Text::new(if ids.is_empty() { "there were no breakpoints".into() } else { format!("deleted {}", listed(&ids)) }))
}

pub fn list(call: &mut Call<'_>) -> Result<Text> {
    let mut session = call.instance.session();
    session.halted(Session::sync_breakpoints)?;
    let (mut places, count) = (Places::default(), session.breakpoints().count());
    let mut text = Text::new(text::count(count, "breakpoint"));
    let start = call.args.number("start").unwrap_or(0);
    for breakpoint in session.breakpoints().filter(|breakpoint| u64::from(breakpoint.id) >= start) {
        let line = listing::breakpoint(&session, breakpoint, &mut places, true);
        if text.size() + line.len() + 60 > call.room() && !text.lines().is_empty() {
            let rest = session.breakpoints().filter(|later| later.id >= breakpoint.id).count();
            text.line(format!("{rest} more: debug_list_breakpoints(start={})", breakpoint.id));
            break;
        }
        text.line(line);
    }
    Ok(text)
}
