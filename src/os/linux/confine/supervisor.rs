//! The keeper's thread that answers the calls of a confined debugger and of everything below it.

use super::caller::{Caller, Denial};
use super::calls::{Rule, rule_of};
use super::files::FileCall;
use super::listener::{Answer, HeldCall, Listener, NATIVE_CALLS};
use super::outside;
use super::overlay::Overlay;
use crate::model::{CannotConfine, ConfinedRun, Confinement, Pid, Trespass, Variation};
use crate::os::linux::process::{children, executable_of, lineage};
use crate::os::posix::kill_process;
use crate::os::tree;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use procfs::KernelVersion;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, OnceLock, mpsc};
use std::{fs, io, thread};
use syscalls::Sysno;

const REPORT: &str = "confined.json";
/// As a call's last argument, it says that the recorder makes the call in a process's name.
pub const RECORDERS_CALL: u64 = u64::from_le_bytes(*b"recorder");

pub fn check_can_confine() -> Result<(), CannotConfine> {
    if NATIVE_CALLS.is_none() {
        return Err(CannotConfine::OtherSystem);
    }
    // Before that, a caller could not be given a descriptor.
    if KernelVersion::current().is_ok_and(|version| version < KernelVersion::new(5, 9, 0)) {
        return Err(CannotConfine::OldKernel);
    }
    let trial = thread::Builder::new().spawn(|| Listener::install().map(drop));
    let outcome = trial.and_then(|trial| trial.join().unwrap_or(Ok(())));
    outcome.map_err(|error| CannotConfine::Refused(error.to_string()))
}

/// What is known so far of the latest run under the debugger that has `scratch`.
pub fn confined_run(scratch: &Path) -> ConfinedRun {
    fs::read(scratch.join(REPORT)).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}

/// For the keeper.
pub fn spawn_confined(mut debugger: Command, scratch: &Path, confinement: Confinement) -> io::Result<Child> {
    let debugger_pid = Arc::new(OnceLock::new());
    let scratch = scratch.canonicalize()?;
    let mut supervisor = Supervisor {
        own_executable: executable_of(std::process::id()),
        debugger: debugger_pid.clone(),
        confinement,
        root: None,
        overlay: Overlay::new(&scratch),
        report: ConfinedRun::default(),
        scratch,
    };
    let (installed, listener) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        if let Ok(listener) = listener.recv() {
            supervisor.serve(&listener);
        }
    })?;
    // On a thread of its own, so that the rest of the keeper stays free of the filter.
    let spawner = thread::Builder::new().spawn(move || {
        installed.send(Listener::install()?).map_err(io::Error::other)?;
        debugger.spawn()
    })?;
    let child = spawner.join().map_err(|_| io::Error::other("the debugger was not started"))??;
    debugger_pid.get_or_init(|| child.id());
    Ok(child)
}

struct Supervisor {
    own_executable: Option<PathBuf>,
    debugger: Arc<OnceLock<Pid>>,
    scratch: PathBuf,
    confinement: Confinement,
    /// The process that the debugger has launched last.
    root: Option<Pid>,
    overlay: Overlay,
    report: ConfinedRun,
}

/// Whose a thread is.
enum Party {
    Debugger,
    /// With the launched process that it belongs to or descends from. An orphan has none.
    Program(Option<Pid>),
}

impl Supervisor {
    fn serve(&mut self, listener: &Listener) {
        while let Some(call) = listener.next() {
            let answer = match self.party_of(call.thread) {
                Party::Debugger => Answer::GoOn,
                Party::Program(_) if call.arguments[5] == RECORDERS_CALL => Answer::GoOn,
                Party::Program(root) => self.answer_program(&call, root),
            };
            listener.answer(&call, answer);
        }
    }

    fn party_of(&self, thread: Pid) -> Party {
        let mut root = None;
        let mut topmost = None;
        let mut next = thread;
        while next != std::process::id()
            && let Some(found) = lineage(next)
        {
            if found.is_traced {
                root = Some(found.process);
            }
            topmost = Some(found.process);
            next = found.parent;
        }
        let is_below_debugger = self.debugger.get().is_none_or(|debugger| topmost == Some(*debugger));
        // The launcher opens the run's streams.
        let is_launcher = || executable_of(thread) == self.own_executable;
        if (root.is_none() && is_below_debugger) || is_launcher() { Party::Debugger } else { Party::Program(root) }
    }

    fn processes_of_run(&self) -> Vec<Pid> {
        let mut all = tree::below(std::process::id(), children);
        all.retain(|process| matches!(self.party_of(*process), Party::Program(_)));
        all
    }

    fn answer_program(&mut self, call: &HeldCall, root: Option<Pid>) -> Answer {
        let before = self.report.clone();
        // Each run begins with the real files.
        if let Some(pid) = root
            && self.root != root
        {
            self.root = root;
            self.overlay = Overlay::new(&self.scratch.join(format!("run-{pid}")));
            self.report = ConfinedRun::default();
        }
        let answer = match self.judge(call) {
            Ok(answer) => answer,
            Err(Denial::Fails(number)) => Answer::Failure(number),
            Err(Denial::EndsRun(trespass)) => {
                self.report.ended_before.get_or_insert(trespass);
                Answer::Failure(libc::EPERM)
            }
        };
        if self.report != before
            && let Err(error) = self.save_report()
        {
            tracing::debug!("the report of a confined run was not saved: {error}");
        }
        if self.report.ended_before.is_some() {
            for process in self.processes_of_run() {
                kill_process(process);
            }
        }
        answer
    }

    fn save_report(&self) -> io::Result<()> {
        let unfinished = self.scratch.join("confined.new");
        fs::write(&unfinished, serde_json::to_vec(&self.report)?)?;
        fs::rename(unfinished, self.scratch.join(REPORT))
    }

    fn judge(&mut self, call: &HeldCall) -> Result<Answer, Denial> {
        if !call.is_native {
            return Err(Trespass::ForeignCall.into());
        }
        // One that is newer than we are may do anything.
        let known = Sysno::new(call.number).ok_or(Denial::Fails(libc::ENOSYS))?;
        let Some(rule) = rule_of(known) else { return Ok(Answer::GoOn) };
        let caller = Caller::open(call.thread, call.arguments)?;
        let arguments = &call.arguments;
        let mut files = FileCall {
            caller: &caller,
            overlay: &mut self.overlay,
            scratch: &self.scratch,
            first_began: self.confinement.first_began,
            report: &mut self.report,
        };
        match rule {
            Rule::File(effect, at, buffers) => return files.make(call.number, effect, at, buffers),
            Rule::Open { at, flags, mode } => {
                let of_creat = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC;
                let flags = OFlag::from_bits_retain(flags.map_or(of_creat, |index| arguments[index] as i32));
                return files.open(at, flags, Mode::from_bits_truncate(arguments[mode] as u32));
            }
            Rule::Remove { at, is_folder } => return files.remove(at, is_folder.holds(arguments)),
            Rule::Rename { from, to, flags } => {
                return files.rename(from, to, flags.map_or(0, |index| arguments[index] as u32));
            }
            Rule::Link { from, to } => return files.link(from, to),
            Rule::Enter(at) => return files.enter(at),
            Rule::Contact(address) => outside::check_contact(&caller, address, &|| self.processes_of_run())?,
            Rule::Bind => outside::check_bind(&caller)?,
            Rule::Signal => outside::check_signal(&caller, &self.processes_of_run())?,
            Rule::SharedByKey if arguments[0] as i32 == libc::IPC_PRIVATE => {}
            Rule::SharedByKey | Rule::Forbidden => return Err(Trespass::SystemCall(known.name().into()).into()),
            Rule::Clone => self.note_clone(arguments[0]),
            Rule::CloneByStructure => self.note_clone(caller.word(arguments[0])?),
            Rule::Fork => self.note_clone(0),
            // The C library takes one word for its heap in this way, in every process.
            Rule::Random if arguments[1] == size_of::<usize>() as u64 && arguments[2] as u32 == libc::GRND_NONBLOCK => {
            }
            Rule::Random => drop(self.report.used.insert(Variation::Randomness)),
            Rule::Missing => return Err(Denial::Fails(libc::ENOSYS)),
        }
        Ok(Answer::GoOn)
    }

    fn note_clone(&mut self, flags: u64) {
        let is_thread = flags & libc::CLONE_THREAD as u64 != 0;
        self.report.used.insert(if is_thread { Variation::Threads } else { Variation::Processes });
    }
}
