//! What the program wrote since the last reply.

use super::advice::{LOG, ToolName::GetProgramOutput};
use super::text::Text;
use super::words::count;
use crate::model::NewOutput;
use crate::model::Stream;

pub fn stream_name(stream: Stream) -> &'static str {
    match stream {
        Stream::Stdout => "stdout",
        Stream::Stderr => "stderr",
    }
}

/// The end of each stream's new output, within `room` bytes.
pub fn streams(text: &mut Text, news: &[NewOutput], room: usize) {
    for new in news {
        section(text, new, stream_name(new.stream), &GetProgramOutput.to_string(), room / news.len());
    }
}

/// The same for the rows of logpoints.
pub fn log(text: &mut Text, news: &[NewOutput], room: usize) {
    for new in news {
        section(text, new, "log", &LOG.to_string(), room / news.len());
    }
}

fn section(text: &mut Text, new: &NewOutput, name: &str, call_for_all: &str, room: usize) {
    let shown = last_lines(&new.lines, room);
    let skipped = new.skipped + (new.lines.len() - shown.len()) as u64;
    if skipped == 0 {
        text.line(format!("{name}:"));
    } else {
        text.line(format!("{name} ({} left out", count(skipped, "earlier line")));
        text.advise(&format!(": {call_for_all}"), "):");
    }
    for line in shown {
        text.quote(line);
    }
}

/// As many as fit in `room` bytes, and always the very last.
fn last_lines(lines: &[String], mut room: usize) -> Vec<String> {
    let width = (room / 2).clamp(100, 400);
    let mut shown = Vec::new();
    for line in lines.iter().rev() {
        let line = end_of(line, width);
        let size = Text::quoted_size(&line);
        if size <= room {
            room -= size;
        } else if !shown.is_empty() {
            break;
        }
        shown.push(line);
    }
    shown.reverse();
    shown
}

fn end_of(line: &str, width: usize) -> String {
    let cut = (line.len().saturating_sub(width)..line.len()).find(|at| line.is_char_boundary(*at)).unwrap_or(0);
    if cut > 0 { format!("({cut} bytes)...{}", &line[cut..]) } else { line.to_owned() }
}
