//! A private socket in front of a helper that speaks on its stdin and stdout.

use super::keeper::Supervised;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const ENDING_LIMIT: Duration = Duration::from_secs(3);

/// It serves one connection. Dropping it ends the helper.
pub struct Relay {
    helper: Supervised,
    socket: PathBuf,
}

impl Relay {
    pub fn start(command: &Command, socket: &Path) -> io::Result<Self> {
        let listener = UnixListener::bind(socket)?;
        let (helper, mut input, mut output) = Supervised::spawn(command, None)?;
        let serve = move || -> io::Result<()> {
            let (connection, _) = listener.accept()?;
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    let _ = io::copy(&mut output, &mut Plain(&connection));
                    let _ = connection.shutdown(Shutdown::Both);
                });
                let _ = io::copy(&mut Plain(&connection), &mut input);
                drop(input);
            });
            Ok(())
        };
        std::thread::Builder::new().name("relay".into()).spawn(serve)?;
        Ok(Self { helper, socket: socket.into() })
    }
}

/// Keeps `io::copy` from splicing, which holds a pipe's lock while it waits for the socket.
struct Plain<'a>(&'a UnixStream);

impl io::Read for Plain<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl io::Write for Plain<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // Its thread may still be waiting for a connection.
        let _ = UnixStream::connect(&self.socket);
        self.helper.kill_debugger();
        self.helper.wait(ENDING_LIMIT);
    }
}
