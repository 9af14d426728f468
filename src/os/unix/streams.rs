//! The program's own stdin, stdout and stderr.
//!
//! Stdout is a pty, so that the C library flushes each line and the last one before a crash is not lost. Stderr is a
//! FIFO, which keeps it apart. Stdin is a FIFO too: a pty would cut long lines and act on control characters.
//! A program that is to have a terminal gets one pty for all three instead.

use crate::model::{Pid, SCREEN_COLUMNS, SCREEN_ROWS, Sink, Stream};
use crate::os::open_file_of;
use crate::os::pipes::{InputPipe, OutputPipe, OutputSink, Outputs};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;
use nix::sys::termios;
use parking_lot::Mutex;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tempfile::TempDir;

pub struct Streams {
    /// What the program opens as stdin, stdout and stderr.
    pub paths: [PathBuf; 3],
    outputs: Outputs,
    input: Mutex<InputPipe>,
    /// Kept open, or the pty would report an error whenever the program has it closed.
    terminal: Option<File>,
    _folder: TempDir,
}

impl Streams {
    /// With no `stdin` file, the program reads what [`Self::send`] is given.
    pub fn open(scratch: &Path, stdin: Option<PathBuf>, sinks: [&Sink; 2], sink: OutputSink) -> io::Result<Arc<Self>> {
        let folder = tempfile::tempdir_in(scratch)?;
        let mut sources = Vec::new();
        let mut terminal = None;
        let mut input = InputPipe::default();
        let mut paths = ["stdin", "stdout", "stderr"].map(|name| folder.path().join(name));
        match stdin {
            Some(file) => paths[0] = file,
            None => input.pipe = Some(fifo(&paths[0])?),
        }
        for (index, stream) in [(1, Stream::Stdout), (2, Stream::Stderr)] {
            let (pipe, redirect) = match (sinks[index - 1], sinks[0]) {
                (Sink::Captured, _) if stream == Stream::Stdout => {
                    let (master, slave, path) = pty()?;
                    let mut settings = termios::tcgetattr(&slave)?;
                    termios::cfmakeraw(&mut settings);
                    termios::tcsetattr(&slave, termios::SetArg::TCSANOW, &settings)?;
                    paths[1] = path;
                    terminal = Some(slave);
                    (master, None)
                }
                (Sink::CapturedAsStdout, Sink::Captured) => {
                    paths[2] = paths[1].clone();
                    continue;
                }
                (own @ Sink::File { .. }, stdout) if stream == Stream::Stderr && own == stdout => {
                    paths[2] = paths[1].clone();
                    continue;
                }
                (Sink::File { path, append }, _) => (fifo(&paths[index])?, Some(create(path, *append)?)),
                _ => (fifo(&paths[index])?, None),
            };
            sources.push(OutputPipe { stream, pipe, redirect });
        }
        Self::start(paths, Outputs::new(sources, sink), input, terminal, folder)
    }

    /// All three streams are one terminal, as a shell would leave it.
    pub fn open_terminal(scratch: &Path, sink: OutputSink) -> io::Result<Arc<Self>> {
        let (master, slave, path) = pty()?;
        let size = libc::winsize { ws_row: SCREEN_ROWS, ws_col: SCREEN_COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: this request reads one `winsize`, which outlives the call.
        nix::errno::Errno::result(unsafe { libc::ioctl(slave.as_raw_fd(), libc::TIOCSWINSZ, &size) })?;
        let mut settings = termios::tcgetattr(&slave)?;
        settings.input_flags |= termios::InputFlags::IUTF8;
        termios::tcsetattr(&slave, termios::SetArg::TCSANOW, &settings)?;
        let input = InputPipe { pipe: Some(master.try_clone()?), ..InputPipe::default() };
        let outputs = Outputs::new(vec![OutputPipe { stream: Stream::Stdout, pipe: master, redirect: None }], sink);
        Self::start([(); 3].map(|()| path.clone()), outputs, input, Some(slave), tempfile::tempdir_in(scratch)?)
    }

    fn start(
        paths: [PathBuf; 3],
        outputs: Outputs,
        input: InputPipe,
        terminal: Option<File>,
        folder: TempDir,
    ) -> io::Result<Arc<Self>> {
        let watched = outputs.pipes().map(File::try_clone).collect::<io::Result<Vec<_>>>()?;
        let input = Mutex::new(input);
        let streams = Arc::new(Self { paths, outputs, input, terminal, _folder: folder });
        let weak = Arc::downgrade(&streams);
        std::thread::Builder::new().name("program-io".into()).spawn(move || pump(&weak, &watched))?;
        Ok(streams)
    }

    /// Passes on everything that the program has written so far.
    pub fn drain(&self) {
        self.outputs.drain();
    }

    /// A program writes its lines to a terminal at once, so there is no buffer to read.
    pub fn set_writer(&self, _pid: Pid) {}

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
        input.flush(|_| true);
    }

    /// Whether `descriptor` of `pid` is our stdin, with nothing left in it to read.
    pub fn is_starved(&self, pid: Pid, descriptor: u64) -> bool {
        let input = self.input.lock();
        let is_empty = |pipe: &File| poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], 0u8) == Ok(0);
        let is_terminal = self.paths[0] == self.paths[1];
        let is_stdin = match open_file_of(pid, descriptor) {
            Some(file) if is_terminal && file == Path::new("/dev/tty") => true,
            Some(file) => self.paths[0].canonicalize().is_ok_and(|own| own == file),
            None => cfg!(target_os = "macos") && descriptor == 0,
        };
        let programs_end = if is_terminal { &self.terminal } else { &input.pipe };
        is_stdin && input.queued.is_empty() && programs_end.as_ref().is_some_and(is_empty)
    }
}

fn pump(streams: &Weak<Streams>, watched: &[File]) {
    let mut wait = 100u16;
    loop {
        let mut ready: Vec<_> = watched.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
        if poll(&mut ready, wait).is_err() {
            std::thread::sleep(Duration::from_millis(1));
        }
        let Some(streams) = streams.upgrade() else { return };
        streams.drain();
        let mut input = streams.input.lock();
        input.flush(|_| true);
        wait = if input.queued.is_empty() { 100 } else { 1 };
    }
}

/// Opened for reading and writing, so that neither our open nor the program's waits for the other.
fn fifo(path: &Path) -> io::Result<File> {
    nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
    OpenOptions::new().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn create(path: &Path, append: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.create(true).write(true).append(append).truncate(!append).custom_flags(libc::O_NONBLOCK);
    options.open(path).map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

fn pty() -> io::Result<(File, File, PathBuf)> {
    use nix::fcntl::OFlag;
    static NAME_BUFFER: Mutex<()> = Mutex::new(());
    let master = nix::pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    nix::pty::grantpt(&master)?;
    nix::pty::unlockpt(&master)?;
    let path = {
        let _only_caller = NAME_BUFFER.lock();
        // SAFETY: `ptsname` uses a static buffer, and this is its only caller, under the lock above.
        PathBuf::from(unsafe { nix::pty::ptsname(&master)? })
    };
    let slave = OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path)?;
    nix::fcntl::fcntl(&master, nix::fcntl::FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok((OwnedFd::from(master).into(), slave, path))
}
