//! The breakpoint table. It holds the user's breakpoints under ids that outlive runs and debuggers, and our own.
//!
//! The debugger only stops at an address. Conditions, counts and logging are ours, so that they mean the same on
//! both debuggers, can read standard containers, and never fail silently.

use super::rows::Rows;
use super::watch::Watch;
use super::{Paused, Session};
use crate::backend::{NativeBreakpoint, NativeId, Site};
use crate::inspect::places::linker_names;
use crate::model::*;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

const MAX_BREAKPOINTS: usize = 10_000;
/// Our own breakpoints are numbered from here, so that the user's count up from 1 without gaps.
const FIRST_OWN_ID: BreakpointId = 1 << 30;

/// What was asked for.
#[derive(Clone)]
pub struct Spec {
    /// The location or expression, as the user gave it.
    pub typed: String,
    pub target: Target,
    pub condition: Option<String>,
    pub ignore_count: u64,
    pub temporary: bool,
    pub action: Action,
}

#[derive(Clone)]
pub enum Target {
    Code(Location),
    Data(Watch),
    /// Made by a raw command. It lasts as long as the debugger does.
    Foreign,
}

/// Told of each write, with the old and the new value.
pub type WriteObserver = Arc<dyn Fn(&Paused<'_>, ThreadId, &str, &str) + Send + Sync>;

#[derive(Clone)]
pub enum Action {
    Stop,
    Log(Vec<String>),
    Trace(Trace),
    Observe(WriteObserver),
}

#[derive(Clone)]
pub struct Trace {
    pub expressions: Vec<String>,
    pub until: Option<String>,
    /// Stop after each this many rows.
    pub batch: u64,
    pub rows: Arc<Mutex<Rows>>,
    /// Whether the rows also go to the log stream, from which they can be paged.
    pub is_logged: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    User,
    /// An investigation's. It acts as the user's do, and is not listed.
    Borrowed,
    /// At `main`, where the rest of a run is set up.
    Main {
        is_sanitized: bool,
    },
    Until,
    Sanitizer,
    LeakCheck,
    /// In a probe, where it hands a hit to the ordinary breakpoint.
    ProbeTrap(BreakpointId),
    /// Where the program is about to replace or unload code that probes may be in.
    Unpatch,
    /// Where the dynamic linker announces that it has loaded or unloaded a library.
    LibraryChange,
    /// Notes where exceptions are thrown, since a `noexcept` function unwinds the stack before it aborts.
    Throws,
    /// Where a step may end or has to look again.
    Waypoint,
    /// Where an exception is caught, which a step would otherwise run past.
    Landing,
    /// Where the frame of a watched local returns.
    ScopeEnd {
        watch: BreakpointId,
        thread: ThreadId,
        sp: u64,
    },
}

pub struct Breakpoint {
    pub id: BreakpointId,
    pub role: Role,
    pub spec: Spec,
    pub enabled: bool,
    /// Hits in this run at which the condition held.
    pub hits: u64,
    /// Times in this run that the place was reached.
    pub passes: u64,
    pub sites: Vec<Site>,
    pub natives: Vec<NativeId>,
    /// A condition given by a raw command, which the debugger tests before we see the hit.
    pub native_condition: Option<String>,
    /// A raw command has given it commands or a count of its own.
    pub(super) has_commands: bool,
    /// Set aside for the length of an investigation.
    pub(super) is_suspended: bool,
}

#[derive(Default)]
pub struct Table {
    pub(super) entries: BTreeMap<BreakpointId, Breakpoint>,
    last_user_id: BreakpointId,
    own_ids: BreakpointId,
    /// Changed since the last resume, other than by hits.
    pub(super) is_edited: bool,
}

impl Spec {
    pub fn at(location: Location) -> Self {
        Self::new(String::new(), Target::Code(location))
    }

    /// For [`Session::place`], which works out what the location means in the program.
    pub fn typed(location: &str) -> Result<Self> {
        Ok(Self::new(location.trim().to_owned(), Target::Code(Location::parse(location)?)))
    }

    pub fn new(typed: String, target: Target) -> Self {
        Self { typed, target, condition: None, ignore_count: 0, temporary: false, action: Action::Stop }
    }
}

impl Breakpoint {
    /// The debugger's number for it, if that is not our id.
    pub fn other_raw_number(&self) -> Option<u32> {
        let (NativeId::Breakpoint(number) | NativeId::Watchpoint(number)) = *self.natives.first()?;
        (number != self.id).then_some(number)
    }

    pub fn is_watchpoint(&self) -> bool {
        matches!(self.spec.target, Target::Data(_)) || matches!(self.natives[..], [NativeId::Watchpoint(_)])
    }

    pub(super) fn is_active(&self) -> bool {
        self.enabled && !self.is_suspended
    }
}

impl Table {
    pub(super) fn insert(&mut self, spec: Spec, role: Role) -> &mut Breakpoint {
        let id = if role == Role::User {
            self.last_user_id += 1;
            self.last_user_id
        } else {
            self.own_ids = (self.own_ids + 1) % FIRST_OWN_ID;
            FIRST_OWN_ID + self.own_ids
        };
        self.is_edited |= matches!(role, Role::User | Role::Borrowed);
        let (sites, natives) = Default::default();
        self.entries.entry(id).or_insert(Breakpoint {
            id,
            role,
            spec,
            enabled: true,
            hits: 0,
            passes: 0,
            sites,
            natives,
            native_condition: None,
            has_commands: false,
            is_suspended: false,
        })
    }

    pub(super) fn ids(&self, wanted: impl Fn(&Breakpoint) -> bool) -> Vec<BreakpointId> {
        self.entries.values().filter(|breakpoint| wanted(breakpoint)).map(|breakpoint| breakpoint.id).collect()
    }

    pub(super) fn begin_run(&mut self) {
        self.entries.values_mut().for_each(|breakpoint| (breakpoint.hits, breakpoint.passes) = (0, 0));
    }

    pub(super) fn has_watchpoints(&self) -> bool {
        self.entries.values().any(|breakpoint| matches!(breakpoint.spec.target, Target::Data(_)))
    }

    pub(super) fn forget_debugger(&mut self) {
        self.entries.retain(|_, breakpoint| {
            breakpoint.role == Role::User && !matches!(breakpoint.spec.target, Target::Foreign)
        });
        self.entries.values_mut().for_each(|breakpoint| breakpoint.natives.clear());
    }

    /// What a second run needs in order to stop where this one will.
    pub(super) fn replayable(&self) -> Vec<Spec> {
        let remaining = |breakpoint: &Breakpoint| {
            let mut spec = Spec {
                ignore_count: breakpoint.spec.ignore_count.saturating_sub(breakpoint.hits),
                ..breakpoint.spec.clone()
            };
            match &mut spec.action {
                Action::Trace(trace) => (trace.rows, trace.is_logged) = (Arc::default(), false),
                Action::Stop => {}
                Action::Log(_) | Action::Observe(_) => return None,
            }
            Some(spec)
        };
        self.entries
            .values()
            .filter(|breakpoint| matches!(breakpoint.role, Role::User | Role::Borrowed) && breakpoint.is_active())
            .filter_map(remaining)
            .collect()
    }

    /// What a followed child gets.
    pub(super) fn inheritable(&self) -> Vec<Spec> {
        let is_inherited = |breakpoint: &&Breakpoint| {
            breakpoint.role == Role::User && breakpoint.is_active() && matches!(breakpoint.spec.target, Target::Code(_))
        };
        self.entries.values().filter(is_inherited).map(|breakpoint| breakpoint.spec.clone()).collect()
    }
}

impl Session {
    pub fn breakpoint(&self, id: BreakpointId) -> Option<&Breakpoint> {
        self.table.entries.get(&id)
    }

    /// The user's breakpoints and watchpoints.
    pub fn breakpoints(&self) -> impl Iterator<Item = &Breakpoint> {
        self.table.entries.values().filter(|breakpoint| breakpoint.role == Role::User)
    }

    /// Adds a breakpoint as it is. The program must not be running.
    pub fn add(&mut self, spec: Spec, role: Role) -> Result<BreakpointId> {
        if self.table.entries.len() >= MAX_BREAKPOINTS {
            refuse!("there are {MAX_BREAKPOINTS} breakpoints, which is the limit; delete some");
        }
        let id = self.table.insert(spec, role).id;
        self.install(id)
            .and_then(|()| self.use_detached_if_unbound(id))
            .map(|()| id)
            .inspect_err(|_| drop(self.retract(id)))
    }

    /// Removes a breakpoint that was just added, as if it never had been.
    pub(super) fn retract(&mut self, id: BreakpointId) -> Result<()> {
        self.table.last_user_id -= BreakpointId::from(id == self.table.last_user_id);
        self.remove(id)
    }

    pub(super) fn install(&mut self, id: BreakpointId) -> Result<()> {
        let (backend, is_live) = (self.backend()?, self.shared.status.lock().is_live());
        let natives = match self.breakpoint(id).map(|breakpoint| &breakpoint.spec.target) {
            Some(Target::Code(location)) => self.set_natives(location)?,
            Some(Target::Data(_)) if is_live => return self.arm_watchpoint(id),
            _ => return Ok(()),
        };
        let Some(breakpoint) = self.table.entries.get_mut(&id) else { return Ok(()) };
        breakpoint.natives = natives.iter().map(|native| native.id).collect();
        breakpoint.sites = natives.into_iter().flat_map(|native| native.sites).collect();
        breakpoint
            .natives
            .iter()
            .filter(|_| !breakpoint.is_active())
            .try_for_each(|native| backend.enable(*native, false))
    }

    fn set_natives(&self, location: &Location) -> Result<Vec<NativeBreakpoint>> {
        let backend = self.backend()?;
        let mut natives = vec![backend.set_breakpoint(location)?];
        // GDB 10 finds no template by its bare name, GDB no const method by its parameters, and LLDB no `operator()`.
        if let (Location::Function { name, file: None }, []) = (location, &natives[0].sites[..]) {
            let modules = self.modules();
            natives.extend(
                linker_names(&modules, name)
                    .into_iter()
                    .filter_map(|symbol| backend.set_breakpoint(&Location::function(symbol)).ok()),
            );
        }
        Ok(natives)
    }

    pub(super) fn uninstall(&mut self, id: BreakpointId) -> Result<()> {
        self.disarm(id)?;
        let natives = self.table.entries.get_mut(&id).map(|breakpoint| std::mem::take(&mut breakpoint.natives));
        natives.into_iter().flatten().try_for_each(|native| self.backend()?.delete(native))
    }

    pub(super) fn install_all(&mut self) -> Result<()> {
        self.table.ids(|_| true).into_iter().try_for_each(|id| self.install(id))
    }

    pub(super) fn uninstall_all(&mut self) -> Result<()> {
        self.remove_where(|breakpoint| matches!(breakpoint.spec.target, Target::Foreign))?;
        self.table.ids(|_| true).into_iter().try_for_each(|id| self.uninstall(id))
    }

    pub(super) fn remove(&mut self, id: BreakpointId) -> Result<()> {
        let uninstalled = self.uninstall(id);
        if self.breakpoint(id).is_some_and(|breakpoint| breakpoint.role == Role::User) {
            self.probes.forget_hindrances();
        }
        if self.table.entries.remove(&id).is_some_and(|removed| removed.is_watchpoint()) {
            self.remove_where(|breakpoint| matches!(breakpoint.role, Role::ScopeEnd { watch, .. } if watch == id))?;
        }
        uninstalled
    }

    pub(super) fn remove_where(&mut self, unwanted: impl Fn(&Breakpoint) -> bool) -> Result<()> {
        self.table.ids(unwanted).into_iter().try_for_each(|id| self.remove(id))
    }

    /// Deletes breakpoints, also while the program runs.
    pub fn delete(&mut self, ids: &[BreakpointId]) -> Result<()> {
        self.table.is_edited = true;
        self.halted(|session| ids.iter().try_for_each(|id| session.remove(*id)))
    }

    /// Removes what belonged to one run: our own breakpoints, and watchpoints on memory that the next will not have.
    pub(super) fn remove_run_breakpoints(&mut self) -> Result<()> {
        self.remove_where(|breakpoint| !matches!(breakpoint.role, Role::User | Role::Borrowed))?;
        self.table
            .ids(|breakpoint| matches!(breakpoint.spec.target, Target::Data(_)))
            .into_iter()
            .try_for_each(|id| self.uninstall(id))?;
        self.remove_where(|breakpoint| matches!(&breakpoint.spec.target, Target::Data(watch) if !watch.outlives_run))
    }

    /// Sets the user's breakpoints aside, or brings them back. Returns how many there are.
    pub fn suspend_breakpoints(&mut self, suspended: bool) -> Result<usize> {
        let affected = self.table.ids(|breakpoint| {
            breakpoint.role == Role::User && breakpoint.enabled && matches!(breakpoint.spec.action, Action::Stop)
        });
        let mut natives = Vec::new();
        for breakpoint in self.table.entries.values_mut().filter(|breakpoint| affected.contains(&breakpoint.id)) {
            breakpoint.is_suspended = suspended;
            natives.extend(&breakpoint.natives);
        }
        self.table.is_edited = true;
        self.halted(|session| natives.iter().try_for_each(|native| session.backend()?.enable(*native, !suspended)))?;
        Ok(affected.len())
    }

    /// Brings the table up to date with the debugger, which binds breakpoints late and obeys raw commands.
    pub fn sync_breakpoints(&mut self) -> Result<()> {
        let Ok(backend) = self.backend() else { return Ok(()) };
        let mut natives: BTreeMap<_, _> =
            backend.breakpoints()?.into_iter().map(|native| (native.id, native)).collect();
        self.table.entries.retain(|_, breakpoint| {
            let mut own: Vec<_> = breakpoint.natives.iter().filter_map(|id| natives.remove(id)).collect();
            let sites: Vec<_> = own.iter_mut().flat_map(|native| std::mem::take(&mut native.sites)).collect();
            let Some(native) = own.into_iter().next() else { return breakpoint.natives.is_empty() };
            if !breakpoint.is_suspended && !self.probes.is_armed(breakpoint.id) {
                breakpoint.enabled = native.enabled;
            }
            // A library's breakpoints are unbound again when the process ends, and that says nothing of the run.
            if !sites.is_empty() {
                breakpoint.sites = sites;
            }
            (breakpoint.native_condition, breakpoint.has_commands) = (native.condition, native.has_commands);
            true
        });
        for native in natives.into_values() {
            let adopted = self.table.insert(Spec::new(native.description, Target::Foreign), Role::User);
            (adopted.natives, adopted.sites, adopted.enabled, adopted.native_condition) =
                (vec![native.id], native.sites, native.enabled, native.condition);
        }
        Ok(())
    }
}
