//! Tools that show source, machine code and symbols.

use super::call::Call;
use super::failure::{ToolResult, refuse};
use crate::backend::{Code, Instruction};
use crate::inspect::places;
use crate::instance::Session;
use crate::investigate::frame_view;
use crate::investigate::symbols::{self, SymbolKind};
use crate::model::text::nearest;
use crate::model::{Frame, Location, Place, parse_address};
use crate::render::advice::ToolName::Disassemble;
use crate::render::places::Places;
use crate::render::words::{count, suggestion};
use crate::render::{self, Text, frames, listing};

const INSTRUCTIONS_BEFORE_PC: usize = 8;
const LINES_OF_HEAD: u32 = 5;
const SYMBOLS: usize = 25;
/// More than a stop shows, so that a line that was cut there can be read here.
const LINE_BYTES: usize = 600;

/// The frame that the call is about, if the program is paused.
fn current_frame(call: &Call<'_>, session: &Session) -> ToolResult<Option<Frame>> {
    let Ok(paused) = session.paused() else { return Ok(None) };
    Ok(Some(paused.frame(call.frame(session)?)?))
}

pub fn source(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    session.pick_up_rebuild()?;
    let current = current_frame(call, &session)?;
    let (place, pc) = match (call.args.text("location"), &current) {
        (None, Some(Frame { place: Some(place), pc, .. })) => (place.clone(), *pc),
        (None, Some(frame)) => {
            refuse!("{} has no source lines; select another frame, or use {Disassemble}", frame.name())
        }
        (location, _) => session.find_place(location.unwrap_or("main"))?,
    };
    let wanted = call.args.number("line_count").unwrap_or(10) as u32;
    let is_function =
        call.args.text("location").is_some_and(|typed| matches!(Location::parse(typed), Ok(Location::Function { .. })));
    // What comes before a function's head is another function.
    let onward = if is_function && place.line > 1 { (wanted / 2).saturating_sub(LINES_OF_HEAD) } else { 0 };
    let middle = Place { line: place.line.saturating_add(onward), ..place.clone() };
    let mut lines = frame_view::source_window(&session, &middle, wanted / 2, LINE_BYTES, pc);
    if lines.is_empty() {
        let path = place.file.display();
        match session.source_finder().source(&place.file) {
            Some(file) => refuse!("{path} has only {}", count(file.lines().count(), "line")),
            None => refuse!("the source {path} is not here; start the server with --source-map OLD=NEW"),
        }
    }
    lines.drain(..lines.len().saturating_sub(wanted as usize));
    let current_line = match current.and_then(|frame| frame.place) {
        Some(own) if own.file == place.file => Some(own.line),
        _ => None,
    };
    let mut text = Text::new(Places::default().place(&place));
    frames::source(&mut text, &lines, current_line);
    Ok(text)
}

pub fn disassemble(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    session.pick_up_rebuild()?;
    let frame = current_frame(call, &session)?;
    let backend = session.revive()?;
    let name = call.args.text("function_name");
    let pc = frame.as_ref().map(|frame| frame.pc);
    let address = match (name, pc) {
        (Some(name), _) => match parse_address(name.trim_start_matches('*')) {
            Some(address) => address,
            None => session.function_address(name)?,
        },
        (None, Some(pc)) => pc,
        (None, None) => refuse!("the program is not paused, so there is no pc; give function_name"),
    };
    let code = backend.disassemble(Code::Around(address))?;
    if code.is_empty() {
        refuse!("there is no code there");
    }

    let is_at_pc = |instruction: &Instruction| Some(instruction.address) == pc;
    let usual_start = match code.iter().position(is_at_pc) {
        Some(at) if name.is_none() => at.saturating_sub(INSTRUCTIONS_BEFORE_PC),
        _ => 0,
    };
    let start = call.args.size("start").unwrap_or(usual_start).min(code.len());
    let wanted = call.args.size("count").unwrap_or(if name.is_some() { 100 } else { 20 }).min(code.len() - start);
    let present = frame.as_ref().map(Frame::name);
    let host = pc.and_then(|pc| host_of_inlined(&session, pc));
    let function = name.or(host.as_deref()).or(present).unwrap_or_default();
    let mut text = Text::new(format!("{function}, {}", count(code.len(), "instruction")));
    if let Some(host) =
        host.as_ref().filter(|host| Some(host.as_str()) != present && (name.is_none() || name == present))
    {
        text.line(format!("the frame is of a copy of {} that was inlined into {host}", present.unwrap_or_default()));
    }
    let line = |instruction: &Instruction| {
        format!("{} {}", if is_at_pc(instruction) { '>' } else { ' ' }, listing::instruction(instruction))
    };
    let left_out = text.quote_within(code[start..start + wanted].iter().map(line), call.room() - 100);
    let end = start + wanted - left_out;
    if end < code.len() {
        text.line(format!("{} more: start={end}", code.len() - end));
    }
    Ok(text)
}

/// The function that has the code at `pc`, if that is of an inlined call.
fn host_of_inlined(session: &Session, pc: u64) -> Option<String> {
    let modules = session.modules();
    let module = modules.at(pc).filter(|module| module.is_in_inlined_call(pc))?;
    Some(module.scopes_at(pc).first()?.name())
}

pub fn find_symbol(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    let pattern = call.args.required("pattern");
    session.pick_up_rebuild()?;
    let only = match call.args.text("kind") {
        Some("function") => Some(SymbolKind::Function),
        Some("variable") => Some(SymbolKind::Variable),
        Some("type") => Some(SymbolKind::Type),
        Some("file") => Some(SymbolKind::File),
        Some("module") => Some(SymbolKind::Module),
        _ => None,
    };
    let modules = session.modules();
    let (matches, total) = symbols::find(&modules, &pattern, only, SYMBOLS)?;
    let at_least = if total == SYMBOLS + symbols::MOST_COUNTED { "at least " } else { "" };
    let mut text = Text::new(format!("{at_least}{total} found"));
    if total == 0 {
        text.headline += &suggestion(&nearest(&pattern, places::functions(&modules).map(|(name, _)| name)));
    }
    render::symbols::matches(&mut text, &matches);
    if total > matches.len() {
        text.line(format!("{at_least}{} are not shown; narrow the pattern, or give kind", total - matches.len()));
    }
    Ok(text)
}
