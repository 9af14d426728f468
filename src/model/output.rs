//! The program's output in bounded memory: its start and its end, with true line numbers.

use super::program::Stream;
use super::text;
use std::collections::{BTreeSet, VecDeque};

const HEAD_BYTES: usize = 256 << 10;
const TAIL_BYTES: usize = 4 << 20;
const CHUNK_BYTES: usize = 16 << 10;
/// A longer line is wrapped, and each piece but the last ends in a backslash.
const LINE_BYTES: usize = 2000;
const MAX_LEFT_OUT: usize = 100_000;

#[derive(Default)]
pub struct Output {
    head: Vec<Chunk>,
    tail: VecDeque<Chunk>,
    head_bytes: usize,
    tail_bytes: usize,
    streams: [StreamPosition; 2],
}

#[derive(Default)]
struct StreamPosition {
    lines: u64,
    /// The last line, until it ends.
    open: Vec<u8>,
    reported: Reported,
    /// What had been reported after the last `take_new`.
    checkpoint: Reported,
    /// The numbers of the lines that are no news.
    left_out: BTreeSet<u64>,
}

#[derive(Default, Clone, Copy)]
struct Reported {
    lines: u64,
    /// Of the line after those.
    bytes: usize,
}

/// Whole lines of one stream.
struct Chunk {
    stream: Stream,
    lines_before: [u64; 2],
    lines: u64,
    bytes: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub number: u64,
    pub stream: Stream,
    pub text: String,
}

/// The end of what one stream has printed since it was last reported.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewOutput {
    pub stream: Stream,
    pub skipped: u64,
    pub lines: Vec<String>,
}

impl Chunk {
    fn cost(&self) -> usize {
        self.bytes.len() + 2 * size_of::<Self>()
    }
}

fn line_text(bytes: &[u8]) -> String {
    text::decode(bytes.strip_suffix(b"\r").unwrap_or(bytes)).into_owned()
}

impl Output {
    pub fn push(&mut self, stream: Stream, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let open = &mut self.streams[stream as usize].open;
            let room = LINE_BYTES.saturating_sub(open.len());
            let (taken, ending): (usize, &[u8]) = match memchr::memchr(b'\n', &bytes[..bytes.len().min(room + 1)]) {
                Some(end) => (end + 1, b""),
                None if bytes.len() <= room => return open.extend_from_slice(bytes),
                None => (room + bytes[room..].iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count(), b"\\\n"),
            };
            let mut line = std::mem::take(open);
            line.extend_from_slice(&bytes[..taken]);
            line.extend_from_slice(ending);
            self.push_line(stream, &line);
            line.clear();
            self.streams[stream as usize].open = line;
            bytes = &bytes[taken..];
        }
    }

    fn push_line(&mut self, stream: Stream, line: &[u8]) {
        if !self.tail.back().is_some_and(|last| last.stream == stream && last.bytes.len() + line.len() <= CHUNK_BYTES) {
            let lines_before = [self.streams[0].lines, self.streams[1].lines];
            self.tail.push_back(Chunk { stream, lines_before, lines: 0, bytes: Vec::new() });
            self.tail_bytes += self.tail.back().map_or(0, Chunk::cost);
        }
        if let Some(last) = self.tail.back_mut() {
            last.bytes.extend_from_slice(line);
            last.lines += 1;
        }
        self.tail_bytes += line.len();
        self.streams[stream as usize].lines += 1;
        while self.tail_bytes > TAIL_BYTES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_bytes -= oldest.cost();
            if self.head_bytes < HEAD_BYTES {
                self.head_bytes += oldest.cost();
                self.head.push(oldest);
            }
        }
    }

    fn selected(&self, only: Option<Stream>) -> impl Iterator<Item = (Stream, &StreamPosition)> {
        [Stream::Stdout, Stream::Stderr]
            .into_iter()
            .zip(&self.streams)
            .filter(move |(stream, _)| only.is_none_or(|only| only == *stream))
    }

    /// How many lines there have been, dropped and unfinished ones included.
    pub fn total(&self, only: Option<Stream>) -> u64 {
        self.selected(only).map(|(_, position)| position.lines + u64::from(!position.open.is_empty())).sum()
    }

    pub fn finished_lines(&self, stream: Stream) -> u64 {
        self.streams[stream as usize].lines
    }

    /// Keeps these lines of stdout from being reported as new. They can still be asked for.
    pub fn leave_out(&mut self, numbers: impl IntoIterator<Item = u64>) {
        let left_out = &mut self.streams[Stream::Stdout as usize].left_out;
        left_out.extend(numbers);
        while left_out.len() > MAX_LEFT_OUT {
            left_out.pop_first();
        }
    }

    /// The lines that are kept, from number `first` on. Lines count from 1 within the selection.
    pub fn lines(&self, only: Option<Stream>, first: u64) -> impl Iterator<Item = Line> {
        let before =
            move |chunk: &Chunk| only.map_or(chunk.lines_before.iter().sum(), |only| chunk.lines_before[only as usize]);
        let chunks =
            self.head.iter().chain(&self.tail).filter(move |chunk| {
                only.is_none_or(|only| only == chunk.stream) && before(chunk) + chunk.lines >= first
            });
        let whole = chunks.flat_map(move |chunk| {
            (before(chunk) + 1..)
                .zip(chunk.bytes.split(|byte| *byte == b'\n').take(chunk.lines as usize))
                .map(|(number, bytes)| (number, chunk.stream, bytes))
        });
        let finished: u64 = self.selected(only).map(|(_, position)| position.lines).sum();
        let unfinished = self.selected(only).filter(|(_, position)| !position.open.is_empty());
        let open = (finished + 1..)
            .zip(unfinished)
            .map(|(number, (stream, position))| (number, stream, position.open.as_slice()));
        whole.chain(open).filter(move |(number, ..)| *number >= first).map(|(number, stream, bytes)| Line {
            number,
            stream,
            text: line_text(bytes),
        })
    }

    /// The last `most` new lines of each stream, which then count as reported.
    pub fn take_new(&mut self, most: u64) -> Vec<NewOutput> {
        let news = self.take(most);
        for position in &mut self.streams {
            position.checkpoint = position.reported;
        }
        news
    }

    /// Everything since the last [`Self::take_new`], however often it is asked for.
    pub fn take_again(&mut self, most: u64) -> Vec<NewOutput> {
        for position in &mut self.streams {
            position.reported = position.checkpoint;
        }
        self.take(most)
    }

    fn take(&mut self, most: u64) -> Vec<NewOutput> {
        let mut news = Vec::new();
        for stream in [Stream::Stdout, Stream::Stderr] {
            let StreamPosition { reported, left_out, .. } = &self.streams[stream as usize];
            let end = self.total(Some(stream)) + 1;
            let newest_first = (reported.lines + 1..end).rev().filter(|number| !left_out.contains(number));
            let first = newest_first.take(most as usize).last().unwrap_or(end);
            let mut lines = Vec::new();
            for line in self.lines(Some(stream), first).filter(|line| !left_out.contains(&line.number)) {
                let was_begun = line.number == reported.lines + 1 && reported.bytes > 0;
                match line.text.get(reported.bytes..) {
                    Some("") if was_begun => {}
                    Some(rest) if was_begun => lines.push(rest.to_owned()),
                    _ => lines.push(line.text),
                }
            }
            if !lines.is_empty() {
                let before = reported.lines + 1..first;
                let skipped = before.end - before.start - left_out.range(before).count() as u64;
                news.push(NewOutput { stream, skipped, lines });
            }
            let position = &mut self.streams[stream as usize];
            position.reported = Reported { lines: position.lines, bytes: line_text(&position.open).len() };
        }
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(output: &Output, only: Option<Stream>) -> Vec<String> {
        output.lines(only, 1).map(|line| line.text).collect()
    }

    #[test]
    fn a_line_is_not_split_by_the_other_stream_or_reported_twice() {
        let mut output = Output::default();
        output.push(Stream::Stdout, b"name? ");
        assert_eq!(output.take_new(9)[0].lines, ["name? "]);
        assert_eq!(output.take_new(9), []);
        output.push(Stream::Stderr, b"oops\n");
        output.push(Stream::Stdout, b"bob\r\nend");
        assert_eq!(output.take_new(9)[0].lines, ["bob", "end"]);
        assert_eq!(texts(&output, None), ["oops", "name? bob", "end"]);
    }

    #[test]
    fn a_flood_keeps_its_start_its_end_and_its_numbers() {
        let mut output = Output::default();
        for number in 1..=1_000_000 {
            output.push(Stream::Stdout, format!("line {number}\n").as_bytes());
        }
        assert!(output.head_bytes + output.tail_bytes < HEAD_BYTES + TAIL_BYTES + CHUNK_BYTES * 2);
        assert!(output.lines(None, 1).all(|line| line.text == format!("line {}", line.number)));
        assert_eq!(output.lines(None, 1).next().unwrap().number, 1);
        assert_eq!(
            output.take_new(1),
            [NewOutput { stream: Stream::Stdout, skipped: 999_999, lines: vec!["line 1000000".into()] }]
        );
    }

    proptest::proptest! {
        #[test]
        fn however_it_arrives_nothing_is_lost(pieces in proptest::collection::vec("(x{0,1500}|é{0,900}|\n){0,4}", 0..8)) {
            let mut output = Output::default();
            for piece in &pieces {
                output.push(Stream::Stdout, piece.as_bytes());
            }
            let joined = texts(&output, None).join("\n").replace("\\\n", "").replace('\\', "");
            assert_eq!(joined.trim_end_matches('\n'), pieces.concat().trim_end_matches('\n'));
        }
    }
}
