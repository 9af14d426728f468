//! Opens the streams of a run, and leads what the program writes to where it is kept.

use crate::model::{Output, ProgramError, RunSettings, Screen, Sink};
use crate::os::Streams;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

pub const NO_INPUT: &str = "/dev/null";
/// A program that asks its terminal questions and reads no answers gets no more than this.
const MAX_UNREAD_ANSWERS: usize = 4096;

pub fn open_streams(
    settings: &RunSettings,
    cwd: &Path,
    scratch: &Path,
    output: &Arc<Mutex<Output>>,
) -> Result<Arc<Streams>, ProgramError> {
    let input =
        |file: &PathBuf| if cfg!(windows) && file == Path::new(NO_INPUT) { "NUL".into() } else { cwd.join(file) };
    let mut stdin = settings.command_line.stdin.as_ref().map(input);
    if let Some(text) = &settings.stdin_text {
        let file = stdin.insert(scratch.join("stdin.txt"));
        std::fs::write(file, text).map_err(|error| ProgramError::InputNotStored { words: error.to_string() })?;
    }
    let absolute = |sink: &Sink| match sink {
        Sink::File { path, append } => Sink::File { path: cwd.join(path), append: *append },
        other => other.clone(),
    };
    let sinks = [&absolute(&settings.command_line.stdout), &absolute(&settings.command_line.stderr)];
    let output = output.clone();
    Streams::open(scratch, stdin, sinks, Box::new(move |stream, bytes| output.lock().push(stream, bytes)))
        .map_err(|error| ProgramError::NoStreams { words: error.to_string() })
}

pub fn open_terminal(
    scratch: &Path,
    output: &Arc<Mutex<Output>>,
    screen: &Arc<Mutex<Screen>>,
) -> Result<Arc<Streams>, ProgramError> {
    let opened: Arc<OnceLock<Weak<Streams>>> = Arc::default();
    let own = opened.clone();
    let output = output.clone();
    let screen = screen.clone();
    let sink = move |stream, bytes: &[u8]| {
        let fed = screen.lock().feed(bytes);
        output.lock().push(stream, &fed.text);
        if let Some(streams) = own.get().and_then(Weak::upgrade)
            && streams.queued_input() < MAX_UNREAD_ANSWERS
        {
            streams.send(fed.answer.as_bytes(), false);
        }
    };
    let streams = Streams::open_terminal(scratch, Box::new(sink))
        .map_err(|error| ProgramError::NoStreams { words: error.to_string() })?;
    opened.get_or_init(|| Arc::downgrade(&streams));
    Ok(streams)
}
