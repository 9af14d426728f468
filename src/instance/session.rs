//! The state behind an instance's lock, and the life of its debugger.

use super::breakpoints::Table;
use super::live::StopCache;
use super::program::Program;
use super::reducer::Leg;
use super::stepping::Step;
use super::{Instance, Shared};
use crate::backend::{Backend, EventSink, Kind, Setup};
use crate::model::*;
use crate::os::{self, Follower, ProcessMemory};
use crate::symbols::{CoreFile, Image, Module, Modules};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often the driver checks that the process is still there.
const DRIVER_INTERVAL: Duration = Duration::from_millis(500);

pub struct Session {
    pub shared: Arc<Shared>,
    /// The environment from `debug_start`.
    pub env: Environment,
    pub(super) kind: Option<Kind>,
    pub(super) program: Option<Program>,
    pub settings: RunSettings,
    pub(super) table: Table,
    /// The frame that inspection and stepping start from.
    pub focus: FrameRef,
    /// The variables last shown, against which a step reports changes.
    pub seen: Option<Seen>,
    /// The resumes of this run, from which a second run can reach the same stop. `None` once they are too many.
    pub journal: Option<Vec<Leg>>,
    pub core: Option<CoreFile>,
    /// The user's frame at each thread's latest throw, where those are noted.
    pub throw_sites: HashMap<ThreadId, Frame>,
    /// The deadlock that was last reported, which need not end another wait.
    pub reported_deadlock: Vec<Pid>,
    pub(super) modules: Modules,
    /// The executable of the live process, which after `exec` is not `program`.
    pub(super) executable: Option<(PathBuf, Arc<Image>)>,
    pub(super) memory: Option<ProcessMemory>,
    pub(super) step: Option<Step>,
    pub(super) probes: super::probes::Probes,
    /// Other threads' stops that came with the reported one. A continue reports them before it resumes.
    pub(super) further_stops: VecDeque<Stop>,
    pub(super) reversing: bool,
    /// The program was last resumed by a raw command, and not by us.
    pub(super) is_raw_resume: bool,
    /// A running program is being held for a moment, unseen.
    pub(super) is_halted: bool,
    /// The address of `__cxa_begin_catch`, once it has been looked for.
    pub(super) begin_catch: Option<Option<u64>>,
    pub(super) follower: Option<Arc<Follower>>,
    pub(super) holds_forks: bool,
    /// The process was detached for its leak check, and only its exit is awaited.
    pub(super) is_released: bool,
    /// The remote stub, as the sender of the signal that paused the program.
    pub(super) remote_pauser: Option<Pid>,
    /// The signal of a crash that the program was resumed into.
    pub(super) deadly_signal: Option<String>,
    /// When a process that should be running was first found dead.
    pub(super) found_dead: Option<Instant>,
    /// Addresses of hits since the modules were last read.
    pub(super) known_sites: HashSet<u64>,
    pub(super) used_raw_commands: bool,
    /// Whether the debugger reads debug info that is detached from its module.
    pub(super) uses_detached: bool,
    /// Each thread's latest stop, if that was a hit: its address, and whether a signal handler has run since.
    pub(super) last_hits: HashMap<ThreadId, (u64, bool)>,
    pub(super) cache: RefCell<StopCache>,
    /// Types for which the debugger has no formatter.
    pub(super) unformatted: RefCell<HashSet<String>>,
    /// Things that are said once a run, such as that a source file is stale.
    pub(super) said: RefCell<HashSet<String>>,
    is_kind_pinned: bool,
    has_driver: bool,
}

/// One activation of a function, and its variables.
#[derive(Debug, Clone)]
pub struct Seen {
    pub activation: (ThreadId, String, Option<u64>),
    pub file: Option<PathBuf>,
    pub variables: Vec<Variable>,
}

impl Session {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            env: Environment::new(),
            kind: None,
            program: None,
            settings: RunSettings::default(),
            table: Table::default(),
            focus: FrameRef::default(),
            seen: None,
            journal: None,
            core: None,
            throw_sites: HashMap::new(),
            reported_deadlock: Vec::new(),
            modules: Modules::default(),
            executable: None,
            memory: None,
            step: None,
            probes: Default::default(),
            further_stops: VecDeque::new(),
            reversing: false,
            is_raw_resume: false,
            is_halted: false,
            begin_catch: None,
            follower: None,
            holds_forks: false,
            is_released: false,
            remote_pauser: None,
            deadly_signal: None,
            found_dead: None,
            known_sites: HashSet::new(),
            used_raw_commands: false,
            uses_detached: false,
            last_hits: HashMap::new(),
            cache: RefCell::default(),
            unformatted: RefCell::default(),
            said: RefCell::default(),
            is_kind_pinned: false,
            has_driver: false,
        }
    }

    pub fn backend(&self) -> Result<Arc<dyn Backend>> {
        self.shared.status.lock().backend.clone().ok_or(Error::Died(Death::Gone))
    }

    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// The debugger that `debug_start` was asked for, if it was asked for one.
    pub fn pinned_kind(&self) -> Option<Kind> {
        self.kind.filter(|_| self.is_kind_pinned)
    }

    pub fn program_path(&self) -> Option<PathBuf> {
        self.program.as_ref().map(|program| program.path.clone())
    }

    pub fn is_sanitized(&self) -> bool {
        self.program.as_ref().is_some_and(Program::is_sanitized)
    }

    /// The modules that the process had when it was last seen, or else the program's file.
    pub fn last_modules(&self) -> Modules {
        if self.modules.all().is_empty() { self.modules() } else { self.modules.clone() }
    }

    /// When the running program's file was written.
    pub fn built_at(&self, pc: u64) -> Option<std::time::SystemTime> {
        self.modules().at(pc)?.image()?.modified
    }

    /// Whether the files of the program and of its own libraries are still the ones that were loaded.
    pub fn is_program_current(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.image.is_current())
            && self.modules.all().iter().all(|module| {
                module.is_system
                    || module.is_program
                    || (!module.is_replaced()
                        && module.image().is_none_or(|image| image.is_current() || !image.is_elf()))
            })
    }

    /// The modules of the live process, or else the program's file.
    pub fn modules(&self) -> Modules {
        match &self.program {
            Some(program) if !self.shared.status.lock().is_live() || self.modules.all().is_empty() => {
                Modules::of_file(&program.image)
            }
            _ => self.modules.clone(),
        }
    }

    pub fn note(&self, note: String) {
        self.shared.family().note(note);
    }

    /// Notes something unless it has been said in this run.
    pub fn note_once(&self, note: String) {
        if self.said.borrow_mut().insert(note.clone()) {
            self.note(note);
        }
    }

    /// The debuggers to try, best first. `suits` is the one that fits the program or target better.
    pub(super) fn kinds(&self, asked: Option<Kind>, suits: Option<Kind>) -> Vec<Kind> {
        let config = &self.shared.registry.config;
        match (asked.or(config.backend), suits) {
            (Some(pinned), _) => vec![pinned],
            (None, Some(Kind::Gdb)) if !config.prefers_lldb => vec![Kind::Gdb, Kind::Lldb],
            _ => vec![Kind::Lldb, Kind::Gdb],
        }
    }

    /// Gives up whatever the instance held, and leaves it started with the first of `kinds` that works.
    pub(super) fn start_afresh(&mut self, kinds: &[Kind], env: Environment) -> Result<()> {
        let status = self.shared.status();
        // A debugger that is as new, or that only ever launched programs, can serve again.
        let is_reusable =
            status.mode == Mode::Launch && !self.used_raw_commands && !status.has_spent_debugger() && env == self.env;
        let first_found =
            kinds.iter().copied().find(|kind| !self.shared.registry.config.finder.candidates(*kind).is_empty());
        let keeps = is_reusable
            && self.kind == first_found
            && self.end_process().and_then(|()| self.uninstall_all()).is_ok()
            && self.backend().is_ok();
        if keeps {
            self.shared.status.lock().family = Arc::default();
        } else {
            // If no debugger starts, the instance keeps what it has.
            self.replace_debugger(kinds, &env)?;
        }
        *self = Self {
            env,
            kind: Some(self.backend()?.identity().kind),
            has_driver: self.has_driver,
            holds_forks: keeps && self.holds_forks,
            uses_detached: keeps && self.uses_detached,
            ..Self::new(self.shared.clone())
        };
        self.shared.update(|status| {
            (status.state, status.mode, status.process, status.exit) = (State::Started, Mode::Launch, None, None)
        });
        Ok(())
    }

    pub fn start(&mut self, asked: Option<Kind>, env: Environment) -> Result<()> {
        self.start_afresh(&self.kinds(asked, None), env)?;
        self.is_kind_pinned = asked.is_some();
        Ok(())
    }

    fn replace_debugger(&mut self, kinds: &[Kind], env: &Environment) -> Result<()> {
        let config = &self.shared.registry.config;
        let mut setup = Setup { env: env.clone(), init_file: config.init_file.clone() };
        setup.env.entry("PATH".into()).or_insert_with(|| config.finder.search_path.to_string_lossy().into_owned());
        // Each debugger that is tried gets a sender's number only if it is the one that works.
        let sender = Arc::new(parking_lot::Mutex::new(Arc::new(std::sync::OnceLock::new())));
        let sink = || -> EventSink {
            let (shared, number) = (Arc::downgrade(&self.shared), Arc::new(std::sync::OnceLock::new()));
            *sender.lock() = number.clone();
            Box::new(move |event| {
                shared
                    .upgrade()
                    .zip(number.get())
                    .into_iter()
                    .for_each(|(shared, number)| shared.inbox.push(*number, event.clone()))
            })
        };
        let (backend, failures) = config.finder.start(kinds, &setup, sink)?;
        self.drop_debugger();
        let _ = sender.lock().set(self.shared.inbox.new_sender());
        self.start_driver()?;
        let registry = Arc::downgrade(&self.shared.registry);
        backend.process().announce_descendants(move |pid| registry.upgrade().is_some_and(|all| all.offer(pid)));
        let mut status = self.shared.status.lock();
        if status.closed {
            return Err(Error::Died(Death::ShutDown));
        }
        status.family = Arc::default();
        failures.into_iter().chain(backend.identity().warning.clone()).for_each(|failure| status.family.note(failure));
        status.backend = Some(backend);
        Ok(())
    }

    /// Ends the debugger, which kills a launched process and detaches from an attached one.
    pub(super) fn drop_debugger(&mut self) {
        let status = self.shared.status();
        if status.mode == Mode::Launch {
            self.shared.registry.end_relatives(&status.family);
        }
        self.shared.inbox.new_sender();
        if let Some(backend) = self.shared.update(|status| status.backend.take()) {
            backend.hang_up();
            backend.process().wait(Duration::from_secs(3));
        }
        // A pause that was asked for as the debugger died would leave the process stopped.
        status.pending_stop().filter(|_| status.mode != Mode::Launch).into_iter().for_each(os::unpause);
        self.shared.update(|status| (status.is_recording, status.was_killed) = (false, false));
        self.table.forget_debugger();
        self.uses_detached = false;
        (self.holds_forks, self.used_raw_commands, self.follower) = (false, false, None);
        self.forget_process();
    }

    /// Starts the debugger again if it has died, with the program and the breakpoints.
    pub fn revive(&mut self) -> Result<Arc<dyn Backend>> {
        let status = self.shared.status();
        if status.backend.is_none() {
            if status.mode != Mode::Launch {
                refuse!("this instance's debugger has ended with its process; attach or launch again");
            }
            self.replace_debugger(&self.kinds(self.kind, None), &self.env.clone())?;
            self.shared.status.lock().family = status.family;
            if let Some(program) = self.program.clone() {
                self.load_program(program)?;
            }
        }
        self.backend()
    }

    /// Clears what was true only of the process that has gone.
    pub(super) fn forget_process(&mut self) {
        // This fails only if the debugger is gone too.
        let _ = self.forget_probes();
        (self.memory, self.executable, self.step, self.seen, self.core) = (None, None, None, None, None);
        (self.is_released, self.begin_catch, self.deadly_signal, self.found_dead) = (false, None, None, None);
        self.further_stops.clear();
        self.known_sites.clear();
        self.last_hits.clear();
        self.throw_sites.clear();
        self.reported_deadlock.clear();
        self.cache.take();
        self.shared.update(|status| (status.pause_request, status.pausing, status.stop) = (None, false, None));
    }

    /// The thread that applies events while no call holds the session.
    fn start_driver(&mut self) -> Result<()> {
        let shared = self.shared.clone();
        let drive = move || {
            while shared.inbox.wait(DRIVER_INTERVAL)
                && let Some(instance) = shared.instance.upgrade()
            {
                // A panic must not end the thread, or the instance would never see another stop.
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    parking_lot::MutexGuard::unlock_fair(instance.session())
                }));
            }
        };
        if !self.has_driver {
            std::thread::Builder::new()
                .name("driver".into())
                .stack_size(8 << 20)
                .spawn(drive)
                .context("cannot start a thread")?;
        }
        self.has_driver = true;
        Ok(())
    }

    /// Reads the list of modules again, and notices if the process has become another program.
    pub(super) fn refresh_modules(&mut self) {
        let status = self.shared.status();
        let pid = status.local_pid();
        let program = self.program.as_ref().map(|program| program.image.clone());
        if let Some((pid, name)) = pid.and_then(|pid| Some((pid, os::executable_of(pid)?))) {
            // A rebuild renames the running file, which is still the same program.
            if let Some((known, _)) = self.executable.as_mut().filter(|(known, _)| *known == Module::undeleted(&name)) {
                known.clone_from(&name);
            }
            if self.executable.as_ref().is_none_or(|(known, _)| *known != name) {
                let is_loaded =
                    |image: &Arc<Image>| image.path.canonicalize().is_ok_and(|path| path == name) && image.is_current();
                let image = program.filter(is_loaded).or_else(|| Image::open(&os::readable_executable_of(pid)?));
                self.begin_catch = None;
                self.probes = Default::default();
                self.executable = image.map(|image| (name, image));
                self.shared.status.lock().process = os::process(pid).or(status.process);
            }
            // An `exec` leaves an earlier handle reading nothing.
            self.memory = ProcessMemory::open(pid);
        }
        let mappings = match &self.core {
            Some(core) => Some(core.mappings.clone()),
            None if status.mode.is_local() && !cfg!(target_os = "macos") => pid.and_then(os::mappings),
            None => self.backend().and_then(|backend| backend.mappings()).ok(),
        };
        let Some(mappings) = mappings.filter(|mappings| !mappings.is_empty()) else { return };
        if let (None, Some(program)) = (pid, &self.program) {
            let same_name = || {
                mappings.iter().map(|mapping| &mapping.path).find(|path| path.file_name() == program.path.file_name())
            };
            let name = self.core.as_ref().and_then(CoreFile::program).or_else(same_name).unwrap_or(&mappings[0].path);
            self.executable = Some((name.clone(), program.image.clone()));
        }
        self.modules =
            self.modules.updated(&mappings, self.executable.as_ref().map(|(name, image)| (name.as_path(), image)));
    }
}

impl Instance {
    /// Ends the instance for good, and waits a little for its processes to go.
    pub fn end(&self) {
        self.close().into_iter().for_each(|backend| _ = backend.process().wait(Duration::from_secs(3)));
    }

    /// Ends the instance for good, without waiting for its session. Returns the debugger that is on its way out.
    pub fn close(&self) -> Option<Arc<dyn Backend>> {
        self.inbox.new_sender();
        let (backend, pending_stop) = self.update(|status| {
            let pending_stop = status.pending_stop();
            (status.closed, status.state, status.process, status.awaited) = (true, State::NotStarted, None, None);
            status.generation += 1;
            (status.backend.take(), pending_stop)
        });
        pending_stop.into_iter().for_each(os::unpause);
        backend.inspect(|backend| backend.hang_up())
    }
}
