//! Tools for the program's output.

use super::call::Call;
use crate::instance::Line;
use crate::investigate::wait;
use crate::model::*;
use crate::render::Text;
use std::collections::VecDeque;

pub fn pending(call: &mut Call<'_>) -> Result<Text> {
    let instance = call.instance.clone();
    if matches!(instance.state(), State::NotStarted | State::Started | State::Loaded) {
        return Ok(Text::new("no program has run"));
    }
    let _waiting = instance.waiting();
    call.end_turn();
    call.repeats_output = true;
    call.report(wait::wait(&instance, call.args.seconds("wait").unwrap_or_default(), call.control)?)
}

pub fn program(call: &mut Call<'_>) -> Result<Text> {
    let (args, status) = (&call.args, call.instance.status());
    if status.mode != Mode::Launch && status.family.streams().is_none() {
        refuse!("this process was not launched here, so its output goes where it went before");
    }
    let only = match args.text("stream") {
        Some("stdout") => Some(Stream::Stdout),
        Some("stderr") => Some(Stream::Stderr),
        _ => None,
    };
    let compile = |pattern| {
        regex::RegexBuilder::new(pattern)
            .size_limit(1 << 20)
            .build()
            .map_err(|error| error.to_string().lines().last().unwrap_or_default().to_owned())
    };
    let pattern = args
        .text("grep")
        .map(compile)
        .transpose()
        .context("grep is not a regular expression; put a backslash before ( [ * and the like")?;
    status.family.drain();
    let output =
        if args.text("stream") == Some("log") { status.family.log.lock() } else { status.family.output.lock() };
    let total = output.total(only);
    if total == 0 {
        let mut text = Text::default();
        text.has_no_output = true;
        return Ok(text);
    }
    let (start, mode) = (args.number("start"), args.text("mode").unwrap_or("all"));
    let most = if mode == "all" && (start.is_none() || args.size("lines").is_none()) {
        usize::MAX
    } else {
        args.size("lines").unwrap_or(20)
    };
    // When it all does not fit, the end is what matters most.
    let (head_room, tail_room) = match mode {
        "tail" => (0, call.room()),
        "all" if start.is_none() => (call.room() / 4, call.room() - call.room() / 4),
        _ => (call.room(), 0),
    };
    let (mut head, mut tail, mut sizes, mut matched, mut kept) =
        (Vec::new(), VecDeque::<Line>::new(), (0, 0), 0u64, 0u64);
    let first = start.unwrap_or(1).max(1);
    let cost = |line: &Line| line.text.len().min(call.room() / 3) + 20;
    for line in output
        .lines(only, first)
        .inspect(|_| kept += 1)
        .filter(|line| pattern.as_ref().is_none_or(|pattern| pattern.is_match(&line.text)))
    {
        matched += 1;
        if sizes.0 + cost(&line) <= head_room && head.len() < most && head.len() as u64 + 1 == matched {
            sizes.0 += cost(&line);
            head.push(line);
            continue;
        }
        sizes.1 += cost(&line);
        tail.push_back(line);
        while sizes.1 > tail_room || tail.len() > most {
            sizes.1 -= tail.pop_front().map_or(0, |line| cost(&line));
        }
    }
    let mut text = Text::new(match pattern {
        Some(_) => format!("{matched} of {} match", text::count(total, "line")),
        None => text::count(total, "line"),
    });
    let (mut expected, mut stream) = (first, only.unwrap_or(Stream::Stdout));
    let gap = |from: u64, to: u64| format!("lines {from}-{to} are not shown: start={from}");
    for line in head.iter().chain(&tail) {
        if pattern.is_none() && line.number > expected {
            text.line(gap(expected, line.number - 1));
        }
        if std::mem::replace(&mut stream, line.stream) != line.stream {
            text.line(if stream == Stream::Stdout { "stdout:" } else { "stderr:" });
        }
        let number = pattern.as_ref().map(|_| format!("{}: ", line.number));
        text.quote(format!(
            "{}{}",
            number.unwrap_or_default(),
            text::clip(&text::one_line(&line.text), call.room() / 3)
        ));
        expected = line.number + 1;
    }
    let shown = (head.len() + tail.len()) as u64;
    match pattern {
        None if expected <= total => text.line(gap(expected, total)),
        Some(_) if shown < matched => {
            text.line(format!("{} of the matches are not shown; page with start", matched - shown))
        }
        _ => {}
    }
    let dropped = total.saturating_sub(first - 1).saturating_sub(kept);
    if dropped > 0 {
        text.line(format!(
            "note: {} from the middle are gone, since only the start and the end are kept; `> FILE` in args keeps all",
            text::count(dropped, "line")
        ));
    }
    Ok(text)
}
