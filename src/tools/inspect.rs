//! Tools that look at a program.

use super::call::{Call, thread_frame};
use crate::backend::Code;
use crate::instance::Session;
use crate::investigate::{report, sample, stack, symbols};
use crate::model::*;
use crate::render::places::{self, Places};
use crate::render::{Text, listing, stop};
use crate::values::{Format, Limits};
use std::time::Duration;

const CALL_LIMIT: Duration = Duration::from_secs(5);
const DEPTH: usize = 3;

fn heading(session: &Session, at: FrameRef) -> Result<String> {
    let thread = if at.thread == 1 { String::new() } else { format!("thread {}, ", at.thread) };
    Ok(format!("{thread}#{} {}", at.index, Places::default().function(&session.paused()?.frame(at)?)))
}

pub fn backtrace(call: &mut Call<'_>) -> Result<Text> {
    let (session, args) = (call.instance.session(), &call.args);
    let (paused, mut places) = (session.paused()?, Places::default());
    let groups = match args.flag("all_threads") {
        true => stack::group_threads(&paused, paused.threads()?, |_, frames| stack::pcs(frames))
            .into_iter()
            .map(|group| group.threads)
            .collect(),
        false => vec![vec![Thread { id: call.frame(&session)?.thread, os_id: None, name: None }]],
    };
    let count = args.size("count").unwrap_or(if groups.len() > 1 { 10 } else { 20 });
    let mut text = Text::new(if args.flag("all_threads") {
        text::count(groups.iter().map(Vec::len).sum::<usize>(), "thread")
    } else {
        places::threads(&groups[0])
    });
    for (shown, threads) in groups.iter().enumerate() {
        if text.size() + 400 > call.room() {
            text.line(format!(
                "{} left out, from thread {} on; debug_thread_list shows all",
                text::count(groups.len() - shown, "group"),
                threads[0].id
            ));
            break;
        }
        if args.flag("all_threads") {
            text.line(format!(
                "{}{}:",
                places::threads(threads),
                if threads.len() > 1 { " (values are the first's)" } else { "" }
            ));
        }
        for entry in
            stack::backtrace(&paused, threads[0].id, args.size("start").unwrap_or(0), count, !args.flag("all_frames"))?
        {
            let is_selected = matches!(&entry, stack::Entry::Frame(frame, _) if session.focus == FrameRef { thread: threads[0].id, index: frame.index });
            let line = places.entry(&entry) + if is_selected { " (selected)" } else { "" };
            if text.size() + line.len() + 60 > call.room() {
                text.line(places.entry(&stack::Entry::More { first: entry.first_index(), recursion: None }));
                break;
            }
            text.line(line);
        }
    }
    Ok(text)
}

pub fn variables(call: &mut Call<'_>) -> Result<Text> {
    let session = call.instance.session();
    let (paused, at) = (session.paused()?, call.frame(&session)?);
    let depth = call.args.size("depth");
    let limits = Limits::within(if depth.is_some() { 1200 } else { 300 }, depth.unwrap_or(DEPTH));
    let mut text = Text::new(heading(&session, at)?);
    let (variables, total) = match call.args.text("scope") {
        Some("registers") => {
            let registers: Vec<_> = session
                .backend()?
                .general_registers(at)?
                .into_iter()
                .map(|(name, value)| format!("{name} = {value}"))
                .collect();
            registers.chunks(4).for_each(|row| text.quote(row.join(", ")));
            if at.index > 0 {
                text.line("in an outer frame, only the registers that calls preserve are its own");
            }
            return Ok(text);
        }
        Some("globals") => paused.globals(at, limits, 200)?,
        _ => (paused.variables(at, limits)?, 0),
    };
    listing::variables(&mut text, &variables, call.room());
    if total > variables.len() {
        text.line(format!("{} more; debug_find_symbol finds them", total - variables.len()));
    }
    if variables.is_empty() {
        text.line(if paused.frame(at)?.place.is_some() {
            "there are none here"
        } else {
            "this frame has no debug info, so its variables are unknown"
        });
    }
    Ok(text)
}

pub fn evaluate(call: &mut Call<'_>) -> Result<Text> {
    let (args, instance) = (&call.args, call.instance.clone());
    let expressions: Vec<String> = args.string("expression").into_iter().chain(args.list("expressions")).collect();
    if !(1..=100).contains(&expressions.len()) {
        refuse!("give `expression`, or up to 100 `expressions`");
    }
    let format = match args.text("format") {
        Some("hex") => Format::Hex,
        Some("binary") => Format::Binary,
        Some("decimal") => Format::Decimal,
        Some("char") => Format::Char,
        Some("raw") => Format::Raw,
        _ => Format::Natural,
    };
    let share = call.room() * 3 / 4 / expressions.len();
    let asks_for_more = args.number("count").is_some()
        || args.number("depth").is_some()
        || expressions.iter().any(|text| text.contains(".."));
    let bytes = if asks_for_more { share } else { share.min(1500) };
    let limits = Limits {
        depth: args.size("depth").unwrap_or(DEPTH),
        start: args.number("start").unwrap_or(0),
        count: args.number("count"),
        bytes,
        format,
        follows_pointers: true,
    };
    let limit = args.seconds("timeout").unwrap_or(CALL_LIMIT);
    let _waiting = instance.waiting();
    let mut session = instance.session();
    session.pick_up_rebuild()?;
    let at = (instance.state() == State::Paused).then(|| call.frame(&session)).transpose()?;
    let (mut text, mut failures, mut hint) = (Text::default(), Vec::new(), None);
    for expression in &expressions {
        let evaluated = match at {
            Some(at) => session.evaluate(at, expression, limits, limit),
            None => session.evaluate_static(expression, limits, limit),
        };
        match evaluated {
            Ok(evaluated) => {
                let value = evaluated.value.to_string();
                let type_name = evaluated.type_name.map(|name| format!("  ({})", text::clip(&name, 120)));
                text.quote(text::one_line(&format!("{expression} = {value}{}", type_name.unwrap_or_default())));
                evaluated.note.into_iter().for_each(|note| text.line(format!("note: {note}")));
                hint = hint.or((evaluated.is_pageable && (value.ends_with(" more}") || value.contains("... (length")))
                    .then_some("start and count page through the rest"));
                hint = hint.or(value
                    .contains("{...}")
                    .then_some("a larger depth, or the member's own name, shows what is in {...}"));
            }
            Err(died @ Error::Died(_)) => return Err(died),
            Err(error) => {
                text.quote(text::one_line(&format!("{expression}: {}", text::clip(&error.to_string(), 400))));
                failures.push(error);
            }
        }
    }
    // A call may have ended the program.
    drop(session);
    drop(instance.session());
    if let (true, [_]) = (failures.len() == 1, &expressions[..]) {
        return Err(failures.remove(0));
    }
    if failures.len() == expressions.len() {
        refuse!(
            "none could be evaluated:\n{}",
            text.lines().iter().map(|line| line.trim_start()).collect::<Vec<_>>().join("\n")
        );
    }
    hint.into_iter().for_each(|hint| text.line(hint));
    call.add_output(&mut text, &instance.status());
    Ok(text)
}

pub fn source(call: &mut Call<'_>) -> Result<Text> {
    let mut session = call.instance.session();
    session.pick_up_rebuild()?;
    let current = session.paused().ok().map(|paused| paused.frame(call.frame(&session)?)).transpose()?;
    let (place, pc) = match (call.args.text("location"), &current) {
        (None, Some(frame)) => (
            frame.place.clone().context(format!(
                "{} has no source lines; select another frame, or use debug_disassemble",
                frame.name()
            ))?,
            frame.pc,
        ),
        (location, _) => session.find_place(location.unwrap_or("main"))?,
    };
    let count = call.args.number("line_count").unwrap_or(10) as u32;
    let mut lines = report::source_window(&session, &place, count / 2, pc);
    if lines.is_empty() {
        match session.source(&place.file) {
            Some(file) => refuse!("{} has only {}", place.file.display(), text::count(file.lines().count(), "line")),
            None => {
                refuse!("the source {} is not here; start the server with --source-map OLD=NEW", place.file.display())
            }
        }
    }
    lines.drain(..lines.len().saturating_sub(count as usize));
    let mut text = Text::new(Places::default().place(&place));
    stop::source(
        &mut text,
        &lines,
        current.and_then(|frame| frame.place).filter(|own| own.file == place.file).map(|own| own.line),
    );
    Ok(text)
}

fn select(call: &Call<'_>, session: &mut Session, at: FrameRef) -> Result<Text> {
    let (mut text, view) = (Text::new(heading(session, at)?), report::view_frame(session, at, false)?);
    session.focus = at;
    stop::frame_view(&mut text, &view, call.room().min(900));
    Ok(text)
}

pub fn select_frame(call: &mut Call<'_>) -> Result<Text> {
    let mut session = call.instance.session();
    let at = FrameRef { index: call.args.size("frame_index").unwrap_or(0), ..session.focus };
    select(call, &mut session, at)
}

pub fn select_thread(call: &mut Call<'_>) -> Result<Text> {
    let mut session = call.instance.session();
    let at = thread_frame(&session, call.args.number("thread_index").unwrap_or(1) as ThreadId)?;
    select(call, &mut session, at)
}

pub fn threads(call: &mut Call<'_>) -> Result<Text> {
    let session = call.instance.session();
    let groups = sample::blocked_threads(&session.paused()?, true);
    let count: usize = groups.iter().map(|(group, _)| group.threads.len()).sum();
    let mut text = Text::new(format!("{}; * is selected", text::count(count, "thread")));
    listing::thread_groups(&mut text, &groups, Some(session.focus.thread), call.room() - 150);
    Ok(text)
}

pub fn memory(call: &mut Call<'_>) -> Result<Text> {
    const BYTES_PER_ROW: usize = 88;
    let (session, wanted) = (call.instance.session(), call.args.required("address"));
    let address =
        parse_address(&wanted).map_or_else(|| session.paused()?.address(call.frame(&session)?, &wanted), Ok)?;
    let count = call.args.size("count").unwrap_or(64);
    let fitting = count.min((call.room() - 100) / BYTES_PER_ROW * 16);
    let bytes = session.read_memory(address, fitting)?;
    if bytes.is_empty() {
        refuse!("nothing is mapped at {address:#x}");
    }
    let (mut text, end) = (Text::new(text::count(bytes.len(), "byte")), address.wrapping_add(bytes.len() as u64));
    listing::memory(&mut text, address, &bytes);
    if bytes.len() < fitting {
        text.line(format!("nothing is mapped from {end:#x} on"));
    } else if fitting < count {
        text.line(format!("{} more: debug_read_memory(address=\"{end:#x}\")", count - fitting));
    }
    Ok(text)
}

pub fn disassemble(call: &mut Call<'_>) -> Result<Text> {
    let mut session = call.instance.session();
    session.pick_up_rebuild()?;
    let frame = session.paused().ok().map(|paused| paused.frame(call.frame(&session)?)).transpose()?;
    let (backend, name, pc) =
        (session.revive()?, call.args.text("function_name"), frame.as_ref().map(|frame| frame.pc));
    let code = match (name, pc) {
        (Some(name), _) => match parse_address(name.trim_start_matches('*')) {
            Some(address) => backend.disassemble(Code::Around(address))?,
            None => backend.disassemble(Code::Around(session.function_address(name)?))?,
        },
        (None, Some(pc)) => backend.disassemble(Code::Around(pc))?,
        (None, None) => refuse!("the program is not paused, so there is no pc; give function_name"),
    };
    if code.is_empty() {
        refuse!("there is no code there");
    }
    let around_pc = code
        .iter()
        .position(|instruction| Some(instruction.address) == pc)
        .filter(|_| name.is_none())
        .map(|at| at.saturating_sub(8));
    let start = call.args.size("start").or(around_pc).unwrap_or(0).min(code.len());
    let count = call.args.size("count").unwrap_or(if name.is_some() { 100 } else { 20 }).min(code.len() - start);
    let mut text = Text::new(format!(
        "{}, {}",
        name.or(frame.as_ref().map(Frame::name)).unwrap_or_default(),
        text::count(code.len(), "instruction")
    ));
    let line = |instruction: &crate::backend::Instruction| {
        format!("{} {}", if Some(instruction.address) == pc { '>' } else { ' ' }, listing::instruction(instruction))
    };
    let end = start + count - text.quote_within(code[start..start + count].iter().map(line), call.room() - 100);
    if end < code.len() {
        text.line(format!("{} more: start={end}", code.len() - end));
    }
    Ok(text)
}

/// Adds the instruction at the pc.
pub fn add_instruction(text: &mut Text, session: &Session) {
    let at_pc = || {
        let pc = session.paused().ok()?.frame(FrameRef::top(session.focus.thread)).ok()?.pc;
        session.backend().ok()?.disassemble(Code::At(pc)).ok()?.into_iter().next()
    };
    at_pc().into_iter().for_each(|instruction| text.line(format!("pc {}", listing::instruction(&instruction))));
}

pub fn find_symbol(call: &mut Call<'_>) -> Result<Text> {
    let (mut session, pattern) = (call.instance.session(), call.args.required("pattern"));
    session.pick_up_rebuild()?;
    let (matches, total) = symbols::find(&session, &pattern, call.args.text("kind"), 25)?;
    let near = if total == 0 {
        text::nearest(&pattern, Session::functions(&session.modules()).map(|(name, _)| name))
    } else {
        Vec::new()
    };
    let mut text = Text::new(format!("{total} found{}", text::suggestion(&near)));
    listing::symbols(&mut text, &matches);
    if total > matches.len() {
        text.line(format!("{} or so are not shown; narrow the pattern, or give kind", total - matches.len()));
    }
    Ok(text)
}
