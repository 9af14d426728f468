//! A program under Valgrind's memcheck, whose stub a debugger reaches through a private socket.

use crate::model::{HeapBlock, Invocation, MemcheckFailure, Pid, parse_address};
use crate::os::{self, Supervised};
use parking_lot::Mutex;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// It reads the debug info of the whole program first.
const START_LIMIT: Duration = Duration::from_secs(120);
const ENDING_LIMIT: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(100);
const ERRORS: &str = "memcheck.xml";
const LOG: &str = "memcheck.log";
const SOCKET: &str = "memcheck.socket";
/// What the names of Valgrind's pipes begin with.
const PIPES: &str = "vgdb";
const LAST_WORDS: usize = 6;

const OPTIONS: [&str; 12] = [
    "--tool=memcheck",
    "--quiet",
    "--xml=yes",
    "--track-origins=yes",
    "--num-callers=40",
    // We look the addresses up ourselves, and an old Valgrind cannot read this part of Clang's debug info.
    "--read-inline-info=no",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=none",
    "--child-silent-after-fork=yes",
    "--vgdb=yes",
    // It stops before the first instruction, and at every new error.
    "--vgdb-error=0",
    // Otherwise a variable in a register may show a stale value.
    "--px-default=allregs-at-mem-access",
];

#[derive(Clone)]
pub struct Valgrind {
    pub path: PathBuf,
    relay: PathBuf,
}

/// Dropping it ends the program and all that it has started.
pub struct Memcheck {
    program: Supervised,
    /// Closing it ends them.
    lifeline: Option<ChildStdin>,
    pub pid: Pid,
    folder: PathBuf,
    faulty_children: Arc<Mutex<Vec<Pid>>>,
    _relay: os::Relay,
}

fn option(name: &str, folder: &Path, file: &str) -> String {
    format!("--{name}={}", folder.join(file).display())
}

fn failure(error: io::Error) -> MemcheckFailure {
    MemcheckFailure::NotStarted(vec![error.to_string()])
}

impl Valgrind {
    pub fn find(search_path: &OsStr) -> Result<Self, MemcheckFailure> {
        if !cfg!(target_os = "linux") {
            return Err(MemcheckFailure::OtherSystem);
        }
        let path = which::which_in("valgrind", Some(search_path), ".").map_err(|_| MemcheckFailure::NotInstalled)?;
        let beside = path.with_file_name("vgdb");
        let relay = if beside.is_file() { Ok(beside) } else { which::which_in("vgdb", Some(search_path), ".") };
        Ok(Self { path, relay: relay.map_err(|_| MemcheckFailure::NotInstalled)? })
    }

    /// A forked child would wait at its first error for a debugger of its own. This goes on until `released` is dropped.
    fn release_children(&self, folder: &Path, parent: Pid, released: &Weak<Mutex<Vec<Pid>>>) {
        while let Some(released) = released.upgrade() {
            for child in stubs_in(folder).into_iter().filter(|pid| *pid != parent && os::is_alive(*pid)) {
                if !released.lock().contains(&child) {
                    released.lock().push(child);
                    let mut vgdb = Command::new(&self.relay);
                    vgdb.args([option("vgdb-prefix", folder, PIPES), format!("--pid={child}")]);
                    // It is no failure if the child has ended meanwhile.
                    let _ = os::output_of(vgdb.args(["--wait=2", "v.set", "vgdb-error", "999999999"]), ENDING_LIMIT);
                }
            }
            drop(released);
            std::thread::sleep(LOOK_EVERY);
        }
    }

    /// Leaves the program before its first instruction. `folder` is private, and outlasts the run.
    pub fn start(&self, invocation: &Invocation, folder: &Path) -> Result<Memcheck, MemcheckFailure> {
        let pipes = option("vgdb-prefix", folder, PIPES);
        let mut args = Vec::from(OPTIONS.map(String::from));
        args.extend([option("xml-file", folder, ERRORS), option("log-file", folder, LOG), pipes.clone()]);
        args.push(invocation.program.to_string_lossy().into_owned());
        args.extend(invocation.args.iter().cloned());
        let checked = Invocation { program: self.path.clone(), args, ..invocation.clone() };
        let launcher = os::exec_wrapper(&checked, folder).map_err(failure)?.ok_or(MemcheckFailure::OtherSystem)?;
        let (program, lifeline, _) =
            Supervised::spawn(Command::new(&launcher[0]).args(&launcher[1..]), None).map_err(failure)?;

        let has_stub = || !stubs_in(folder).is_empty();
        os::poll_until(START_LIMIT, || has_stub() || program.wait(Duration::ZERO));
        let Some(pid) = program.debugger_pid().filter(|_| has_stub()) else {
            return Err(MemcheckFailure::NotStarted(last_words(folder)));
        };
        let mut vgdb = Command::new(&self.relay);
        vgdb.args([pipes, format!("--pid={pid}"), "--wait=10".into()]);
        let relay = os::Relay::start(&vgdb, &folder.join(SOCKET)).map_err(failure)?;
        let faulty_children = Arc::default();
        let (own, watched, released) = (self.clone(), folder.to_owned(), Arc::downgrade(&faulty_children));
        let watch = move || own.release_children(&watched, pid, &released);
        std::thread::Builder::new().name("memcheck".into()).spawn(watch).map_err(failure)?;
        Ok(Memcheck { program, lifeline: Some(lifeline), pid, folder: folder.into(), faulty_children, _relay: relay })
    }
}

/// The processes that have opened their stub.
fn stubs_in(folder: &Path) -> Vec<Pid> {
    let pid_in = |name: &str| name.strip_prefix(PIPES)?.strip_prefix("-from-vgdb-to-")?.split('-').next()?.parse().ok();
    folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| pid_in(entry.file_name().to_str()?)).collect()
}

fn last_words(folder: &Path) -> Vec<String> {
    let log = std::fs::read(folder.join(LOG)).unwrap_or_default();
    let lines: Vec<String> = String::from_utf8_lossy(&log).lines().map(str::to_owned).collect();
    lines[lines.len().saturating_sub(LAST_WORDS)..].to_vec()
}

/// The one that an error is about, if it is about one.
pub fn freed_block_in(error: &str) -> Option<HeapBlock> {
    let (_, words) = error.split_once("<auxwhat>Address ")?;
    let words: Vec<&str> = words.split('<').next()?.split(' ').collect();
    let [address, "is", offset, "bytes", "inside", "a", "block", "of", "size", size, "free'd"] = words[..] else {
        return None;
    };
    let number = |digits: &str| digits.replace(',', "").parse::<u64>().ok();
    Some(HeapBlock { start: parse_address(address)?.checked_sub(number(offset)?)?, size: number(size)? })
}

impl Memcheck {
    pub fn socket(&self) -> PathBuf {
        self.folder.join(SOCKET)
    }

    /// Whether a forked child has had an error. Those are not written down.
    pub fn has_faulty_child(&self) -> bool {
        !self.faulty_children.lock().is_empty()
    }

    /// Each `<error>` element that it has written, oldest first. Leaks come at the program's end.
    pub fn errors(&self) -> Vec<String> {
        const END: &str = "</error>";
        let written = std::fs::read(self.folder.join(ERRORS)).unwrap_or_default();
        let written = String::from_utf8_lossy(&written);
        let whole = written.split_inclusive(END).filter(|part| part.ends_with(END));
        whole.filter_map(|part| Some(part[part.find("<error>")?..].to_owned())).collect()
    }
}

impl Drop for Memcheck {
    fn drop(&mut self) {
        self.lifeline = None;
        self.program.wait(ENDING_LIMIT);
    }
}
