//! The program's own stdin, stdout and stderr, as named pipes that the debugger opens by path. Our ends never block.

use super::handle::owned;
use super::runtime_buffer::RuntimeBuffer;
use crate::model::{Pid, Sink, Stream};
use crate::os::lookahead::Lookahead;
use crate::os::pipes::{InputPipe, OutputPipe, OutputSink, Outputs};
use parking_lot::{Mutex, MutexGuard};
use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Weak};
use std::time::Duration;
use windows_sys::Win32::Foundation::{ERROR_PIPE_LISTENING, GetLastError};
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_DUPLEX};
use windows_sys::Win32::System::Pipes::*;

const PIPE_BYTES: u32 = 1 << 20;

pub struct Streams {
    /// What the program opens as stdin, stdout and stderr.
    pub paths: [PathBuf; 3],
    outputs: Outputs,
    input: Mutex<InputPipe>,
    /// `None` if stdout goes to a file.
    unwritten: Option<Unwritten>,
}

/// What the program has printed to stdout, and not yet written.
struct Unwritten {
    /// Held throughout a drain.
    buffer: Mutex<Option<RuntimeBuffer>>,
    lookahead: Arc<Mutex<Lookahead>>,
    sink: Arc<OutputSink>,
}

impl Streams {
    /// Neither debugger can start a program on a pseudo-console.
    pub fn open_terminal(_scratch: &Path, _sink: OutputSink) -> io::Result<Arc<Self>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// With no `stdin` file, the program reads what [`Self::send`] is given.
    pub fn open(scratch: &Path, stdin: Option<PathBuf>, sinks: [&Sink; 2], sink: OutputSink) -> io::Result<Arc<Self>> {
        let unique = RandomState::new().hash_one(scratch);
        let mut paths = ["stdin", "stdout", "stderr"]
            .map(|name| PathBuf::from(format!(r"\\.\pipe\cpp-debugger-mcp-{unique:016x}-{name}")));
        let mut input = InputPipe::default();
        match stdin {
            Some(file) => paths[0] = file,
            None => input.pipe = Some(named_pipe(&paths[0])?),
        }
        let stdout = OutputPipe { stream: Stream::Stdout, pipe: named_pipe(&paths[1])?, redirect: redirect(sinks[0])? };
        let stderr = OutputPipe {
            stream: if *sinks[1] == Sink::CapturedAsStdout { Stream::Stdout } else { Stream::Stderr },
            pipe: named_pipe(&paths[2])?,
            redirect: match &stdout.redirect {
                Some(file) if sinks[0] == sinks[1] => Some(file.try_clone()?),
                _ => redirect(sinks[1])?,
            },
        };
        let sink = Arc::new(sink);
        let lookahead = Arc::new(Mutex::new(Lookahead::default()));
        let unwritten = Unwritten { buffer: Mutex::default(), lookahead: lookahead.clone(), sink: sink.clone() };
        let unwritten = Some(unwritten).filter(|_| stdout.redirect.is_none());
        let once = move |stream, bytes: &[u8]| match stream {
            Stream::Stdout => sink(stream, &lookahead.lock().written(bytes)),
            Stream::Stderr => sink(stream, bytes),
        };
        let outputs = Outputs::new(vec![stdout, stderr], Box::new(once));
        let streams = Arc::new(Self { paths, outputs, input: Mutex::new(input), unwritten });
        let weak = Arc::downgrade(&streams);
        std::thread::Builder::new().name("program-io".into()).spawn(move || pump(&weak))?;
        Ok(streams)
    }

    /// Passes on everything that the program has written so far.
    pub fn drain(&self) {
        self.pass_on(true);
    }

    /// Names the process whose buffer is read.
    pub fn set_writer(&self, pid: Pid) {
        if let Some(unwritten) = &self.unwritten {
            *unwritten.buffer.lock() = RuntimeBuffer::of(pid);
        }
    }

    /// Returns whether anything came through the pipes.
    fn pass_on(&self, is_asked_for: bool) -> bool {
        let Some(Unwritten { buffer, lookahead, sink }) = &self.unwritten else { return self.outputs.drain() };
        let mut held = buffer.lock();
        let mut found = self.outputs.drain();
        if let Some(buffer) = held.as_mut().filter(|_| is_asked_for || !found) {
            if is_asked_for {
                buffer.list_modules_again();
            }
            let content = buffer.content();
            if self.outputs.drain() {
                found = true;
            } else if let Some(content) = content {
                sink(Stream::Stdout, &lookahead.lock().buffered(&content));
            }
        }
        // Under a flood the pump would take the lock straight back.
        MutexGuard::unlock_fair(held);
        found
    }

    pub fn accepts_input(&self) -> bool {
        self.input.lock().is_open()
    }

    /// Bytes that were sent and that the pipe has had no room for.
    pub fn queued_input(&self) -> usize {
        self.input.lock().queued.len()
    }

    pub fn send(&self, bytes: &[u8], then_close: bool) {
        let mut input = self.input.lock();
        input.queue(bytes, then_close);
        input.flush(is_opened);
    }

    /// For a thread that is known to be inside a read of its stdin, which would have taken whatever was in the pipe.
    pub fn is_starved(&self, _pid: Pid, _descriptor: u64) -> bool {
        self.accepts_input() && self.queued_input() == 0
    }
}

/// Polls: fast while output comes, slowly when idle.
fn pump(streams: &Weak<Streams>) {
    let mut pause = Duration::ZERO;
    while let Some(streams) = streams.upgrade() {
        streams.input.lock().flush(is_opened);
        pause = if streams.pass_on(false) { Duration::ZERO } else { pause + Duration::from_millis(1) };
        pause = pause.min(Duration::from_millis(20));
        drop(streams);
        std::thread::sleep(pause);
    }
}

/// Both directions are open, since a C runtime may ask for rights that it does not use.
fn named_pipe(path: &Path) -> io::Result<File> {
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let access = PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE;
    let mode = PIPE_TYPE_BYTE | PIPE_NOWAIT | PIPE_REJECT_REMOTE_CLIENTS;
    // SAFETY: `name` ends in a NUL, the attributes may be null, and the call returns a new handle.
    unsafe { owned(CreateNamedPipeW(name.as_ptr(), access, mode, 1, PIPE_BYTES, PIPE_BYTES, 0, null())) }
        .map(File::from)
}

/// Closing a pipe takes its name away, so that has to wait for the debugger.
fn is_opened(pipe: &File) -> bool {
    // SAFETY: the handle is open, and is not an overlapped one. In this mode the call only reports the pipe's state.
    unsafe { ConnectNamedPipe(pipe.as_raw_handle(), null_mut()) != 0 || GetLastError() != ERROR_PIPE_LISTENING }
}

fn redirect(sink: &Sink) -> io::Result<Option<File>> {
    let Sink::File { path, append } = sink else { return Ok(None) };
    let file = OpenOptions::new().create(true).write(true).append(*append).truncate(!append).open(path);
    file.map(Some).map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};

    fn writable(path: &Path) -> File {
        OpenOptions::new().write(true).open(path).unwrap()
    }

    #[test]
    fn output_is_captured_or_redirected_after_the_writer_has_gone() {
        let (folder, seen) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (log, kept) = (folder.path().join("a log.txt"), seen.clone());
        let sinks = [&Sink::Captured, &Sink::File { path: log.clone(), append: false }];
        let sink: OutputSink = Box::new(move |_, bytes| kept.lock().extend_from_slice(bytes));
        let streams = Streams::open(folder.path(), None, sinks, sink).unwrap();
        writable(&streams.paths[1]).write_all(b"out").unwrap();
        writable(&streams.paths[2]).write_all(b"err").unwrap();
        streams.drain();
        assert_eq!((seen.lock().clone(), std::fs::read(log).unwrap()), (b"out".to_vec(), b"err".to_vec()));
    }

    #[test]
    fn input_sent_before_the_launch_arrives_whole_and_then_ends() {
        for length in [0, 3 * PIPE_BYTES as usize] {
            let streams = Streams::open(Path::new("x"), None, [&Sink::Captured; 2], Box::new(|_, _| {})).unwrap();
            streams.send(&vec![7; length], true);
            let mut received = Vec::new();
            File::open(&streams.paths[0]).unwrap().read_to_end(&mut received).unwrap();
            assert_eq!(received.len(), length);
        }
    }
}
