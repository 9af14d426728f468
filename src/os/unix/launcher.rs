//! Our executable as GDB's exec wrapper. GDB starts programs through a shell, trims environment values and adds its
//! own. The launcher takes the invocation from a file instead, so every byte arrives and no shell sees any of it.
//! LLDB goes through it only for a terminal, since it cannot give a program a controlling one.

use crate::model::Invocation;
use crate::os::own_executable;
use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

pub const ROLE: &str = "__launch";
/// With this further argument, it writes a byte once it runs, and goes on when its input is closed.
pub const AWAITS_TRACER: &str = "await-tracer";

/// Writes `invocation` into the private folder `scratch`, and returns the command that executes it.
/// `None` where programs are not started through a wrapper.
pub fn exec_wrapper(invocation: &Invocation, scratch: &Path) -> io::Result<Option<Vec<String>>> {
    let file = scratch.join("invocation.json");
    fs::write(&file, serde_json::to_vec(invocation)?)?;
    Ok(Some([own_executable()?, ROLE.into(), file].map(|word| word.to_string_lossy().into_owned()).into()))
}

pub fn main(args: &[OsString]) -> ExitCode {
    if args.get(1).is_some_and(|word| word == AWAITS_TRACER) {
        println!();
        let _ = io::stdin().read_line(&mut String::new());
    }
    if let Some(Err(error)) = args.first().map(|file| execute(Path::new(file))) {
        eprintln!("cannot start the program: {error}");
    }
    ExitCode::from(127)
}

fn execute(file: &Path) -> io::Result<()> {
    let invocation: Invocation = serde_json::from_slice(&fs::read(file)?)?;
    let writable = |path: &Path| OpenOptions::new().write(true).custom_flags(libc::O_NOCTTY).open(path);
    let [stdin, stdout, stderr] = &invocation.stdio;
    // Some builds of GDB cannot do this themselves. Where it is refused, the instance notices and says so.
    #[cfg(target_os = "linux")]
    {
        use nix::sys::personality::{Persona, get, set};
        if let Ok(persona) = get() {
            let _ = set(persona | Persona::ADDR_NO_RANDOMIZE);
        }
    }
    let mut command = Command::new(&invocation.program);
    command.args(&invocation.args).env_clear().envs(&invocation.env).current_dir(&invocation.cwd);
    if invocation.has_terminal {
        let terminal = take_terminal(stdin)?;
        return Err(command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal).exec());
    }
    Err(command.stdin(File::open(stdin)?).stdout(writable(stdout)?).stderr(writable(stderr)?).exec())
}

fn take_terminal(path: &Path) -> io::Result<File> {
    use nix::sys::signal::{SigHandler, Signal, signal};
    use nix::unistd::{Pid, getpgid, getppid, getsid, setpgid, setsid};
    if getsid(None)? != Pid::this() {
        // The debugger has made us the leader of a group, and such a one cannot begin a session.
        setpgid(Pid::this(), getpgid(Some(getppid()))?)?;
        setsid()?;
    }
    // Whatever started the server may have left the keyboard's signals ignored.
    for key in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTSTP] {
        // SAFETY: no handler is installed.
        unsafe { signal(key, SigHandler::SigDfl) }?;
    }
    let terminal = OpenOptions::new().read(true).write(true).open(path)?;
    // SAFETY: this request takes an integer.
    nix::errno::Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY as _, 0) })?;
    Ok(terminal)
}
