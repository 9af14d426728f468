//! Tools for the program's output.

use super::args::Args;
use super::call::Call;
use super::failure::{ToolResult, refuse};
use crate::investigate::wait;
use crate::model::Line;
use crate::model::text::{clip, one_line};
use crate::model::{Mode, State, Stream};
use crate::render::advice::LAUNCH_IN_TERMINAL;
use crate::render::output::stream_name;
use crate::render::words::count;
use crate::render::{Text, screen};
use regex::{Regex, RegexBuilder};
use std::collections::VecDeque;

pub fn pending(call: &mut Call<'_>) -> ToolResult<Text> {
    let instance = call.instance.clone();
    if matches!(instance.state(), State::NotStarted | State::Started | State::Loaded) {
        return Ok(Text::new("no program has run"));
    }
    let _waiting = instance.waiting();
    call.end_turn();
    call.repeats_output = true;
    call.report(wait::wait(&instance, call.args.seconds("wait").unwrap_or_default(), call.client)?)
}

pub fn program(call: &mut Call<'_>) -> ToolResult<Text> {
    let args = &call.args;
    let status = call.instance.status();
    if status.mode != Mode::Launch && status.family.streams().is_none() {
        refuse!("this process was not launched here, so its output goes where it went before");
    }
    let only = match args.text("stream") {
        Some("stdout") => Some(Stream::Stdout),
        Some("stderr") => Some(Stream::Stderr),
        _ => None,
    };
    let pattern = grep_pattern(args)?;
    status.family.drain();
    if args.text("stream") == Some("screen") {
        let Some(screen) = &status.family.screen else {
            refuse!("this run has no screen; start the program with {LAUNCH_IN_TERMINAL}")
        };
        let mut text = Text::default();
        screen::picture(&mut text, &screen.lock().picture(), call.room());
        return Ok(text);
    }
    let output = if args.text("stream") == Some("log") {
        status.family.bulletin.log.lock()
    } else {
        status.family.output.lock()
    };
    let total = output.total(only);
    if total == 0 {
        let mut text = Text::default();
        text.has_no_output = true;
        return Ok(text);
    }
    let first = args.number("start").unwrap_or(1).max(1);
    let mut excerpt = Excerpt::new(args, call.room());
    let mut kept = 0;
    for line in output.lines(only, first) {
        kept += 1;
        if pattern.as_ref().is_none_or(|pattern| pattern.is_match(&line.text)) {
            excerpt.offer(line);
        }
    }
    let stream = only.unwrap_or(Stream::Stdout);
    let mut text =
        if pattern.is_some() { excerpt.as_matches(stream, total) } else { excerpt.as_page(stream, first, total) };
    let dropped = total.saturating_sub(first - 1).saturating_sub(kept);
    if dropped > 0 {
        text.line(format!(
            "note: {} from the middle are gone, since only the start and the end are kept; `> FILE` in args keeps all",
            count(dropped, "line")
        ));
    }
    Ok(text)
}

fn grep_pattern(args: &Args) -> ToolResult<Option<Regex>> {
    let Some(pattern) = args.text("grep") else { return Ok(None) };
    match RegexBuilder::new(pattern).size_limit(1 << 20).build() {
        Ok(regex) => Ok(Some(regex)),
        Err(error) => refuse!(
            "grep is not a regular expression; put a backslash before ( [ * and the like: {}",
            error.to_string().lines().last().unwrap_or_default()
        ),
    }
}

/// The first and the last of the lines that are offered, as far as there is room for them.
#[derive(Default)]
struct Excerpt {
    head: Vec<Line>,
    head_room: usize,
    tail: VecDeque<Line>,
    tail_room: usize,
    tail_size: usize,
    /// For the head and for the tail.
    most_lines: usize,
    longest_line: usize,
    offered: usize,
}

impl Excerpt {
    fn new(args: &Args, room: usize) -> Self {
        let mode = args.text("mode").unwrap_or("all");
        let has_start = args.number("start").is_some();
        let most_lines = match args.size("lines") {
            Some(lines) if has_start => lines,
            _ if mode == "all" => usize::MAX,
            lines => lines.unwrap_or(20),
        };
        let head_room = match mode {
            "tail" => 0,
            // When it all does not fit, the end is what matters most.
            "all" if !has_start => room / 4,
            _ => room,
        };
        Self { head_room, tail_room: room - head_room, most_lines, longest_line: room / 3, ..Self::default() }
    }

    fn cost(&self, line: &Line) -> usize {
        line.text.len().min(self.longest_line) + 20
    }

    fn offer(&mut self, line: Line) {
        let follows_head = self.head.len() == self.offered;
        let cost = self.cost(&line);
        self.offered += 1;
        if follows_head && cost <= self.head_room && self.head.len() < self.most_lines {
            self.head_room -= cost;
            self.head.push(line);
            return;
        }
        self.tail_size += cost;
        self.tail.push_back(line);
        while self.tail_size > self.tail_room || self.tail.len() > self.most_lines {
            let Some(oldest) = self.tail.pop_front() else { break };
            self.tail_size -= self.cost(&oldest);
        }
    }

    /// Quotes `line`, under a heading if it is not of the `stream` that the last one was of.
    fn quote(&self, text: &mut Text, stream: &mut Stream, label: &str, line: &Line) {
        if line.stream != *stream {
            *stream = line.stream;
            text.line(format!("{}:", stream_name(line.stream)));
        }
        text.quote_line(format!("{label}{}", clip(&one_line(&line.text), self.longest_line)));
    }

    /// With each line's number.
    fn as_matches(&self, mut stream: Stream, total: u64) -> Text {
        let mut text = Text::new(format!("{} of {} match", self.offered, count(total, "line")));
        for line in self.head.iter().chain(&self.tail) {
            self.quote(&mut text, &mut stream, &format!("{}: ", line.number), line);
        }
        let left_out = self.offered - self.head.len() - self.tail.len();
        if left_out > 0 {
            text.line(format!("{left_out} of the matches are not shown; page with start"));
        }
        text
    }

    /// With a line for each gap from line `first` on.
    fn as_page(&self, mut stream: Stream, first: u64, total: u64) -> Text {
        let gap = |from: u64, to: u64| format!("lines {from}-{to} are not shown: start={from}");
        let mut text = Text::new(count(total, "line"));
        let mut expected = first;
        for line in self.head.iter().chain(&self.tail) {
            if line.number > expected {
                text.line(gap(expected, line.number - 1));
            }
            self.quote(&mut text, &mut stream, "", line);
            expected = line.number + 1;
        }
        if expected <= total {
            text.line(gap(expected, total));
        }
        text
    }
}
