//! Tools for threads and their frames.

use super::call::{Call, thread_frame};
use super::failure::ToolResult;
use crate::instance::Session;
use crate::investigate::stack::{self, StackEntry};
use crate::investigate::{frame_view, threads};
use crate::model::{FrameRef, ThreadId};
use crate::render::advice::ToolName::ThreadList;
use crate::render::places::{self, Places};
use crate::render::words::count;
use crate::render::{Text, frames, listing};

pub fn backtrace(call: &mut Call<'_>) -> ToolResult<Text> {
    let session = call.instance.session();
    let mut places = Places::default();
    let paused = session.paused()?;
    if !call.args.flag("all_threads") {
        let thread = call.frame(&session)?.thread;
        let mut text = Text::new(format!("thread {thread}"));
        add_frames(&mut text, &mut places, call, &session, thread, 20)?;
        return Ok(text);
    }
    let groups = stack::group_threads(&paused, paused.threads()?, |_, frames| stack::pcs(frames));
    let usual_lines = if groups.len() > 1 { 10 } else { 20 };
    let mut text = Text::new(count(groups.iter().map(|group| group.threads.len()).sum::<usize>(), "thread"));
    for (shown, group) in groups.iter().enumerate() {
        let first = group.threads[0].id;
        if text.size() + 400 > call.room() {
            let left_out = count(groups.len() - shown, "group");
            text.line(format!("{left_out} left out, from thread {first} on; {ThreadList} shows all"));
            break;
        }
        let whose = if group.threads.len() > 1 { " (values are the first's)" } else { "" };
        text.line(format!("{}{whose}:", places::threads(&group.threads)));
        add_frames(&mut text, &mut places, call, &session, first, usual_lines)?;
    }
    Ok(text)
}

fn add_frames(
    text: &mut Text,
    places: &mut Places,
    call: &Call<'_>,
    session: &Session,
    thread: ThreadId,
    usual_lines: usize,
) -> ToolResult<()> {
    let start = call.args.size("start").unwrap_or(0);
    let lines = call.args.size("count").unwrap_or(usual_lines);
    let is_folded = !call.args.flag("all_frames");
    let paused = session.paused()?;
    for entry in stack::backtrace(&paused, thread, start, lines, is_folded)? {
        let mut line = places.entry(&entry);
        if let StackEntry::Frame(frame, _) = &entry
            && session.focus() == (FrameRef { thread, index: frame.index })
        {
            line += " (selected)";
        }
        if let StackEntry::Frame(frame, _) = &entry
            && frame.is_user
            && let awaiters @ [_, ..] = &paused.awaiters(FrameRef { thread, index: frame.index })[..]
        {
            line += &format!("; {}", places.awaiters(awaiters, lines));
        }
        if text.size() + line.len() + 60 > call.room() {
            text.line(places.entry(&StackEntry::More { first: entry.first_index(), recursion: None }));
            break;
        }
        text.line(line);
    }
    Ok(())
}

fn select(call: &Call<'_>, session: &mut Session, at: FrameRef) -> ToolResult<Text> {
    let view = frame_view::view_frame(session, at, false)?;
    session.select(at);
    let mut text = Text::new(frames::heading(at, &view.frame));
    frames::view(&mut text, &view, call.room().min(900));
    Ok(text)
}

pub fn select_frame(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    let at = FrameRef { index: call.args.size("frame_index").unwrap_or(0), ..session.focus() };
    select(call, &mut session, at)
}

pub fn select_thread(call: &mut Call<'_>) -> ToolResult<Text> {
    let mut session = call.instance.session();
    let at = thread_frame(&session, call.args.number("thread_index").unwrap_or(1) as ThreadId)?;
    select(call, &mut session, at)
}

pub fn threads(call: &mut Call<'_>) -> ToolResult<Text> {
    let session = call.instance.session();
    let paused = session.paused()?;
    let groups = threads::all(&paused);
    let total: usize = groups.iter().map(|each| each.group.threads.len()).sum();
    let mut text = Text::new(format!("{}; * is selected", count(total, "thread")));
    listing::thread_groups(&mut text, &groups, Some(session.focus().thread), call.room() - 150);
    Ok(text)
}
