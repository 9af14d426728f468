//! One breakpoint or watchpoint, and what has become of it.

use super::output::SeenOutput;
use super::spec::Spec;
use crate::backend::{Halt, NativeId, Reason};
use crate::control::{Target, Trap};
use crate::model::{BreakpointId, BreakpointSite, Location, Place, Result, Term, ThreadId};
use crate::symbols::Module;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Compiling costs about as much as this many ordinary passes.
pub(super) const HOT_PASSES: u64 = 64;

pub struct Breakpoint {
    pub id: BreakpointId,
    /// False for an investigation's. That acts as the user's do, and is not shown.
    pub is_listed: bool,
    pub spec: Spec,
    pub enabled: bool,
    /// Hits in this run at which the condition held.
    pub hits: u64,
    /// Times in this run that the place was reached.
    pub passes: u64,
    /// It was there when the latest run ended.
    pub has_seen_end: bool,
    pub sites: Vec<BreakpointSite>,
    /// Their addresses when it was set. A run can end before we have seen where its code was loaded.
    pub first_addresses: Vec<u64>,
    /// A condition given by a raw command, which the debugger tests before we see the hit.
    pub native_condition: Option<String>,
    /// Some of its sites are after the line's start, since a variable that it needs is missing there.
    pub is_later_in_line: bool,
    pub(super) natives: Vec<NativeId>,
    /// Its line, if we have chosen the addresses. The debugger may give those to other lines.
    pub(super) own_place: Option<Place>,
    /// For each site that is hot, what has to hold for the condition to.
    pub(super) bound_conditions: BTreeMap<u64, BoundCondition>,
    /// A raw command has given it commands or a count of its own.
    pub(super) has_commands: bool,
    /// Set aside for the length of an investigation.
    pub(super) is_suspended: bool,
    pub(super) watched: Option<Watched>,
    pub(super) scope_end: Option<ScopeEnd>,
    /// For a system call: the sites, each with the call that it leads to.
    pub(super) approaches: BTreeMap<u64, u64>,
    pub(super) output: SeenOutput,
    /// For each site that has been looked at: whether the debugger has put it in code that only has the line's number.
    pub(super) detours: BTreeMap<u64, Option<Detour>>,
}

pub(super) struct BoundCondition {
    /// It means nothing once another is at the address.
    pub module: Arc<Module>,
    pub term: Option<Term>,
}

/// A trap where the line really is, unless another site is there already.
pub(super) struct Detour(Option<Trap>);

/// The memory of a watchpoint that is armed.
pub(super) struct Watched {
    pub last: WatchedValue,
    /// The bytes at the latest stop. They differ from `last` if a hit has yet to be reported.
    pub at_stop: Vec<u8>,
    pub home: MemoryHome,
}

#[derive(Clone)]
pub(super) struct WatchedValue {
    pub bytes: Vec<u8>,
    pub text: String,
}

/// The files that had the address when the watchpoint was armed.
pub(super) struct MemoryHome {
    pub executable: Option<PathBuf>,
    pub library: Option<String>,
}

/// Where the frame of a watched local returns.
pub(super) struct ScopeEnd {
    pub trap: Trap,
    pub at: ReturnPoint,
}

#[derive(Clone, Copy)]
pub struct ReturnPoint {
    pub(super) thread: ThreadId,
    pub(super) pc: u64,
    pub(super) sp: u64,
}

impl Breakpoint {
    /// The line that was asked for and the one that was taken, if no site is on the first.
    pub fn moved_line(&self) -> Option<(u32, u32)> {
        let Ok(Location::Line { line: asked, .. }) = Location::parse(&self.spec.typed) else { return None };
        let lines: Vec<u32> = self.sites.iter().map(|site| Some(site.place.as_ref()?.line)).collect::<Option<_>>()?;
        lines.first().filter(|_| !lines.contains(&asked)).map(|taken| (asked, *taken))
    }

    pub(super) fn new(id: BreakpointId, spec: Spec, is_listed: bool) -> Self {
        Self {
            id,
            is_listed,
            spec,
            enabled: true,
            hits: 0,
            passes: 0,
            has_seen_end: false,
            sites: Vec::new(),
            first_addresses: Vec::new(),
            native_condition: None,
            is_later_in_line: false,
            natives: Vec::new(),
            own_place: None,
            bound_conditions: BTreeMap::new(),
            has_commands: false,
            is_suspended: false,
            watched: None,
            scope_end: None,
            approaches: BTreeMap::new(),
            output: SeenOutput::default(),
            detours: BTreeMap::new(),
        }
    }

    pub(super) fn set_sites(&mut self, sites: Vec<BreakpointSite>) {
        let placed = |site: BreakpointSite| BreakpointSite { place: self.own_place.clone().or(site.place), ..site };
        self.sites = sites.into_iter().map(placed).collect();
    }

    /// The debugger's number for it, if that is not our id.
    pub fn other_raw_number(&self) -> Option<u32> {
        let (NativeId::Breakpoint(number) | NativeId::Watchpoint(number)) = *self.natives.first()?;
        if number == self.id || self.spec.kernel_event().is_some() { None } else { Some(number) }
    }

    pub fn is_watchpoint(&self) -> bool {
        self.spec.watch().is_some() || matches!(self.natives[..], [NativeId::Watchpoint(_)])
    }

    /// The value of a watchpoint that is armed.
    pub fn watched_value(&self) -> Option<&str> {
        Some(&self.watched.as_ref()?.last.text)
    }

    pub(super) fn is_active(&self) -> bool {
        self.enabled && !self.is_suspended
    }

    pub(super) fn stands_at(&self, native: NativeId) -> bool {
        self.is_hit(&Halt { thread: 0, pc: 0, reason: Reason::Hit(vec![native]) })
    }

    pub(super) fn is_hit(&self, halt: &Halt) -> bool {
        matches!(&halt.reason, Reason::Hit(hit) if self.natives.iter().any(|native| hit.contains(native)))
            || (self.is_active()
                && self.detours.values().flatten().flat_map(|detour| &detour.0).any(|trap| trap.is_hit(halt)))
    }

    /// Whether `site` is in code that cleans up, or that the compiler has made for a coroutine. The real place stands in
    /// for it.
    pub(super) fn takes_detour(&mut self, site: u64, target: &mut Target) -> Result<bool> {
        if !self.spec.is_by_name() {
            return Ok(false);
        }
        if let Some(known) = self.detours.get(&site) {
            return Ok(known.is_some());
        }
        // A trap is an address, and would outlive a library that is unloaded.
        let program = target.modules().at(site).filter(|module| module.is_program);
        let true_sites = match (program, self.spec.location()) {
            (Some(module), Some(Location::Line { .. })) => module
                .true_closing_brace(site)
                .map(|address| vec![address])
                .or_else(|| module.true_coroutine_sites(site)),
            (Some(module), _) if module.is_coroutine_part(site) => Some(Vec::new()),
            _ => None,
        };
        let detour = match true_sites.as_deref() {
            Some(all @ [first, ..]) if !self.sites.iter().any(|own| all.contains(&own.address)) => {
                Some(Detour(Some(target.plant(Location::Address(*first))?)))
            }
            Some(_) => Some(Detour(None)),
            None => None,
        };
        Ok(self.detours.entry(site).or_insert(detour).is_some())
    }

    pub(super) fn has_detour(&self) -> bool {
        self.detours.values().any(Option::is_some)
    }
}
