//! Tools that read variables, expressions and memory.

use super::args::Args;
use super::call::Call;
use super::failure::{ToolResult, refuse};
use crate::inspect::Evaluated;
use crate::instance::Session;
use crate::model::text::{clip, one_line};
use crate::model::{Error, FrameRef, parse_address};
use crate::render::advice::{MEMORY_AT, ToolName::FindSymbol};
use crate::render::words::{count, join};
use crate::render::{Text, frames, listing, values};
use crate::values::{Format, Limits};
use std::time::Duration;

const CALL_LIMIT: Duration = Duration::from_secs(5);
const MAX_EXPRESSIONS: usize = 100;
/// What one row of memory takes in a reply.
const ROW_TEXT_BYTES: usize = 88;

pub fn variables(call: &mut Call<'_>) -> ToolResult<Text> {
    let session = call.instance.session();
    let paused = session.paused()?;
    let at = call.frame(&session)?;
    let frame = paused.frame(at)?;
    let limits = match call.args.size("depth") {
        Some(depth) => Limits::within(1200, depth),
        None => Limits::within(300, Limits::USUAL_DEPTH),
    };
    let mut text = Text::new(frames::heading(at, &frame));
    let (variables, total) = match call.args.text("scope") {
        Some("registers") => {
            add_registers(&mut text, &session, paused.frame_for_debugger(at))?;
            return Ok(text);
        }
        Some("globals") => paused.globals(at, limits, 200)?,
        _ => (paused.variables(at, limits)?, 0),
    };
    frames::variables(&mut text, &variables, call.room());
    if total > variables.len() {
        text.line(format!("{} more; {FindSymbol} finds them", total - variables.len()));
    }
    if variables.is_empty() {
        text.line(if frame.place.is_some() {
            "there are none here"
        } else {
            "this frame has no debug info, so its variables are unknown"
        });
    }
    Ok(text)
}

fn add_registers(text: &mut Text, session: &Session, at: FrameRef) -> ToolResult<()> {
    for row in session.backend()?.general_registers(at)?.chunks(4) {
        text.quote(join(row.iter().map(|(name, value)| format!("{name} = {value}")), ", "));
    }
    if at.index > 0 {
        text.line("in an outer frame, only the registers that calls preserve are its own");
    }
    Ok(())
}

/// For each of `expressions`, which share `room` bytes.
fn limits(args: &Args, expressions: &[String], room: usize) -> Limits {
    let format = match args.text("format") {
        Some("hex") => Format::Hex,
        Some("binary") => Format::Binary,
        Some("decimal") => Format::Decimal,
        Some("char") => Format::Char,
        Some("raw") => Format::Raw,
        _ => Format::Natural,
    };
    let share = room * 3 / 4 / expressions.len();
    let asks_for_more = args.number("count").is_some()
        || args.number("depth").is_some()
        || expressions.iter().any(|text| text.contains(".."));
    Limits {
        depth: args.size("depth").unwrap_or(Limits::USUAL_DEPTH),
        start: args.number("start").unwrap_or(0),
        count: args.number("count"),
        bytes: if asks_for_more { share } else { share.min(1500) },
        string_bytes: share,
        format,
        follows_pointers: true,
        is_asked_for: true,
    }
}

pub fn evaluate(call: &mut Call<'_>) -> ToolResult<Text> {
    let args = &call.args;
    let expressions: Vec<String> = args.string("expression").into_iter().chain(args.list("expressions")).collect();
    if !(1..=MAX_EXPRESSIONS).contains(&expressions.len()) {
        refuse!("give `expression`, or up to {MAX_EXPRESSIONS} `expressions`");
    }
    let limits = limits(args, &expressions, call.room());
    let time_limit = args.seconds("timeout").unwrap_or(CALL_LIMIT);
    let _waiting = call.instance.waiting();
    let mut session = call.instance.session();
    session.pick_up_rebuild()?;
    let mut at = call.frame_if_paused(&session)?;
    let mut results = Vec::new();
    for expression in &expressions {
        let result = match &mut at {
            Some(at) => session.evaluate(at, expression, limits, time_limit),
            None => session.evaluate_static(expression, limits, time_limit),
        };
        if let Err(died @ Error::Died(_)) = result {
            return Err(died.into());
        }
        results.push(result);
    }
    drop(session);
    // A call may have ended the program.
    call.apply_events();
    if let [Err(only)] = &results[..] {
        return Err(only.clone().into());
    }
    let mut text = results_text(&expressions, &results)?;
    call.add_output(&mut text, &call.instance.status());
    Ok(text)
}

/// Refuses if no expression has a value.
fn results_text(expressions: &[String], results: &[Result<Evaluated, Error>]) -> ToolResult<Text> {
    let mut text = Text::default();
    let mut failures = Vec::new();
    for (expression, result) in expressions.iter().zip(results) {
        match result {
            Ok(evaluated) => values::evaluated(&mut text, expression, evaluated),
            Err(error) => {
                let line = format!("{expression}: {}", clip(&error.to_string(), 400));
                failures.push(one_line(&line).trim_start().to_owned());
                text.quote_line(line);
            }
        }
    }
    if failures.len() == expressions.len() {
        refuse!("none could be evaluated:\n{}", failures.join("\n"));
    }
    if let Some(hint) = results.iter().flatten().find_map(values::how_to_see_more) {
        text.line(hint);
    }
    Ok(text)
}

pub fn memory(call: &mut Call<'_>) -> ToolResult<Text> {
    let session = call.instance.session();
    let typed = call.args.required("address");
    let address = match parse_address(&typed) {
        Some(address) => address,
        None => session.paused()?.address(call.frame(&session)?, &typed)?,
    };
    let wanted = call.args.size("count").unwrap_or(64);
    let fitting = wanted.min((call.room() - 100) / ROW_TEXT_BYTES * listing::BYTES_PER_ROW);
    let bytes = session.read_memory(address, fitting)?;
    if bytes.is_empty() {
        refuse!("nothing is mapped at {address:#x}");
    }
    let mut text = Text::new(count(bytes.len(), "byte"));
    listing::memory(&mut text, address, &bytes);
    let end = address.wrapping_add(bytes.len() as u64);
    if bytes.len() < fitting {
        text.line(format!("nothing is mapped from {end:#x} on"));
    } else if fitting < wanted {
        text.line(format!("{} more: {}", wanted - fitting, MEMORY_AT.with(format!("\"{end:#x}\""))));
    }
    Ok(text)
}
