//! The tree of calls under a function, from a recording.

use super::atlas::{Atlas, FunctionId, KnownBlock, LineId};
use super::passes::ChosenCall;
use super::sites::{self, PassSite};
use super::surveyor::{Extent, Patience, Surveyor, recorder_of};
use super::walker::{CallEnd, CallStart, PathListener};
use crate::inspect::Inspector;
use crate::instance::Session;
use crate::investigate::call_tree::{self, CallTraits, CallTree, Pick, ShownCall, TreeRow};
use crate::model::{CallOutcome, CallQuery, FrameRef, Pid, Result};
use crate::replay::Sightseeing;
use crate::symbols::{Type, TypeKind};
use std::collections::HashMap;

const MAX_KEPT_CALLS: usize = 2_000_000;
/// After a call, the next is looked for in so many blocks of other code.
const MAX_IDLE_BLOCKS: u64 = 50_000_000;

/// Enough of a call to come back to it.
#[derive(Clone, Copy)]
pub(super) struct LoggedCall {
    pub function: u32,
    pub through: Option<u32>,
    pub thread: Pid,
    pub number: u64,
    pub position: u64,
    pub end: CallEnd,
    pub returns_at: Option<u32>,
}

#[derive(Clone, Copy)]
struct TreeCall {
    /// The call itself if it is kept, and else its nearest caller that is.
    kept: usize,
    is_kept: bool,
    depth: usize,
    /// Among all calls of the survey.
    serial: u64,
    returns_at: Option<LineId>,
}

#[derive(Clone, Copy, Default)]
struct BlockUse {
    calls: u32,
    first: usize,
    latest: u64,
}

struct TreeListener {
    entries: Vec<u64>,
    /// It goes on to the later calls of the function.
    takes_all: bool,
    depth: usize,
    numbers: Vec<u64>,
    calls: Vec<LoggedCall>,
    traits: Vec<CallTraits>,
    uses: Vec<BlockUse>,
    serial: u64,
    roots: u64,
    open_roots: usize,
    idle: u64,
    /// What other threads have begun with meanwhile.
    elsewhere: Vec<FunctionId>,
}

/// The bits of the result, if registers hold a number or a pointer. Of a pointer, only whether it is null.
pub(super) fn scalar_result(ty: &Type, [integer, float]: [u64; 2]) -> Option<u64> {
    let mask = u64::MAX.checked_shr(64u32.checked_sub(8 * ty.size() as u32)?)?;
    match ty.kind() {
        TypeKind::Bool | TypeKind::Char { .. } | TypeKind::Int { .. } | TypeKind::Enum { .. } => Some(integer & mask),
        TypeKind::Float(_) => Some(float & mask),
        TypeKind::Pointer(_) => Some(u64::from(integer != 0)),
        _ => None,
    }
}

impl LoggedCall {
    pub fn begun(start: &CallStart, number: u64) -> Self {
        Self {
            function: start.function as u32,
            through: start.through.map(|own| own as u32),
            thread: start.thread,
            number,
            position: start.position,
            end: CallEnd::Open,
            returns_at: None,
        }
    }

    /// Where its arguments can be read, and where its result or exception can.
    pub fn moments(&self, atlas: &Atlas<'_>) -> [Option<Sightseeing>; 2] {
        let body = atlas.functions[self.function as usize].body();
        let end = match self.end {
            CallEnd::Returned(position, _) | CallEnd::Threw(Some(position)) => Some(position),
            _ => None,
        };
        let at = |position, address| Sightseeing { position, address, thread: self.thread };
        [Some(at(self.position, Some(body))), end.map(|position| at(position, None))]
    }

    /// With no values yet.
    pub fn shown(&self, atlas: &Atlas<'_>) -> ShownCall {
        let function = &atlas.functions[self.function as usize];
        let outcome = match self.end {
            CallEnd::Returned(..) => CallOutcome::Returned(None),
            CallEnd::Left if function.is_optimised => CallOutcome::Returned(None),
            CallEnd::Left => CallOutcome::Jumped,
            CallEnd::Threw(_) => CallOutcome::Threw(None),
            CallEnd::Open => CallOutcome::Unfinished,
        };
        let return_line = self.returns_at.filter(|_| matches!(self.end, CallEnd::Returned(..)));
        ShownCall {
            name: function.name.clone(),
            number: Some(self.number),
            arguments: None,
            outcome,
            place: return_line
                .map(|line| atlas.place(line as usize))
                .or_else(|| atlas.declared_at(self.function as usize)),
            through: self.through.map(|library| atlas.functions[library as usize].name.clone()),
            oddity: None,
            hidden: 0,
        }
    }
}

pub(super) fn result_type(atlas: &Atlas<'_>, function: FunctionId) -> Option<Type> {
    let function = &atlas.functions[function];
    function.module.usual_result(&function.scope)
}

/// For a thread that is at the call's end.
pub(super) fn read_outcome(inspector: &Inspector<'_>, top: FrameRef, result: Option<&Type>, outcome: &mut CallOutcome) {
    match outcome {
        CallOutcome::Returned(value) => {
            let result = result.filter(|ty| ty.size() > 0);
            *value = result.map(|ty| inspector.returned_value(top, ty).unwrap_or_else(|| "<not found>".into()));
        }
        CallOutcome::Threw(exception) => *exception = inspector.exception_at(top, false),
        CallOutcome::Jumped | CallOutcome::Unfinished => {}
    }
}

impl PathListener for TreeListener {
    type Activation = Option<TreeCall>;

    fn enter(
        &mut self,
        atlas: &Atlas<'_>,
        start: CallStart,
        caller: Option<&mut Option<TreeCall>>,
    ) -> Option<TreeCall> {
        let function = &atlas.functions[start.function];
        self.numbers.resize(self.numbers.len().max(function.name_id + 1), 0);
        self.numbers[function.name_id] += 1;
        let is_outermost = caller.is_none();
        let caller = caller.and_then(|caller| *caller);
        let is_wanted = self.calls.len() < MAX_KEPT_CALLS && (self.takes_all || self.roots == 0);
        if caller.is_none() {
            if !is_wanted || !self.entries.contains(&function.entry) {
                if is_outermost && self.open_roots > 0 && !self.elsewhere.contains(&start.function) {
                    self.elsewhere.push(start.function);
                }
                return None;
            }
            self.roots += 1;
            self.open_roots += 1;
        }
        self.serial += 1;
        self.idle = 0;
        let depth = caller.map_or(0, |caller| caller.depth + 1);
        let mut call = TreeCall { kept: self.calls.len(), is_kept: true, depth, serial: self.serial, returns_at: None };
        if let Some(caller) = caller.filter(|_| depth > self.depth || self.calls.len() >= MAX_KEPT_CALLS) {
            self.traits[caller.kept].inside += 1;
            (call.kept, call.is_kept) = (caller.kept, false);
            return Some(call);
        }
        self.calls.push(LoggedCall::begun(&start, self.numbers[function.name_id]));
        self.traits.push(CallTraits {
            parent: caller.map(|caller| caller.kept as u32),
            function: function.name_id as u32,
            rarity: u32::MAX,
            result: None,
            has_thrown: false,
            is_unfinished: false,
            is_upkeep: function.is_upkeep,
            inside: 0,
        });
        Some(call)
    }

    fn run(&mut self, call: &mut Option<TreeCall>, number: usize, block: &KnownBlock, _position: u64) {
        let Some(call) = call else {
            self.idle += 1;
            return;
        };
        call.returns_at = call.returns_at.or(block.returns_at);
        if self.uses.len() <= number {
            self.uses.resize(number + 1, BlockUse::default());
        }
        let used = &mut self.uses[number];
        if used.latest != call.serial {
            let first = if used.calls == 0 { call.kept } else { used.first };
            *used = BlockUse { calls: used.calls.saturating_add(1), first, latest: call.serial };
        }
    }

    fn leave(&mut self, call: Option<TreeCall>, end: CallEnd) {
        let Some(call) = call.filter(|call| call.is_kept) else { return };
        self.open_roots -= usize::from(call.depth == 0);
        self.calls[call.kept].end = end;
        self.calls[call.kept].returns_at = call.returns_at.map(|line| line as u32);
    }

    fn has_enough(&self) -> bool {
        self.roots > 0 && self.open_roots == 0 && (!self.takes_all || self.is_cut())
    }
}

impl TreeListener {
    fn is_cut(&self) -> bool {
        self.calls.len() >= MAX_KEPT_CALLS || (self.takes_all && self.open_roots == 0 && self.idle > MAX_IDLE_BLOCKS)
    }

    fn complete_traits(&mut self, atlas: &Atlas<'_>) {
        for used in self.uses.iter().filter(|used| used.calls > 0) {
            self.traits[used.first].rarity = self.traits[used.first].rarity.min(used.calls);
        }
        let mut types = HashMap::new();
        for (index, call) in self.calls.iter().enumerate() {
            let own = &mut self.traits[index];
            own.has_thrown = matches!(call.end, CallEnd::Threw(_));
            own.is_unfinished = call.end == CallEnd::Open;
            if let CallEnd::Returned(_, registers) = call.end {
                let ty = types.entry(call.function).or_insert_with(|| result_type(atlas, call.function as usize));
                own.result = ty.as_ref().and_then(|ty| scalar_result(ty, registers));
            }
        }
        call_tree::add_up(&mut self.traits);
    }
}

/// Finds the call that is asked about, and puts the bookmark there.
pub(super) fn choose(surveyor: &mut Surveyor<'_>, query: &CallQuery) -> Result<(Vec<PassSite>, ChosenCall)> {
    let sites = sites::find(surveyor.session, &mut surveyor.atlas, &query.function, true)?;
    let chosen = surveyor.choose_call(&sites, query.condition.as_deref(), query.number.unwrap_or(1))?;
    Ok((sites, chosen))
}

/// With about `most` rows.
pub fn tree(session: &Session, query: &CallQuery, most: usize, patience: &Patience<'_>) -> Result<(CallTree, Extent)> {
    let link = recorder_of(session)?;
    let mut surveyor = Surveyor::new(session, &link, patience)?;
    let (sites, chosen) = choose(&mut surveyor, query)?;
    let listener = TreeListener {
        entries: sites.iter().map(|site| site.counted).collect(),
        takes_all: query.condition.is_none() && query.number.is_none(),
        depth: query.depth,
        numbers: chosen.earlier_calls,
        calls: Vec::new(),
        traits: Vec::new(),
        uses: Vec::new(),
        serial: 0,
        roots: 0,
        open_roots: 0,
        idle: 0,
        elsewhere: Vec::new(),
    };
    let (mut found, mut extent) = surveyor.follow(listener, 0.55)?;
    if found.is_cut() {
        extent = Extent::Cut;
    }
    let atlas = &surveyor.atlas;
    found.complete_traits(atlas);

    let mut tree = CallTree { roots: found.roots, calls: found.serial, ..CallTree::default() };
    tree.elsewhere = found.elsewhere.iter().map(|function| atlas.functions[*function].name.clone()).collect();
    let mut moments = Vec::new();
    // For each moment: its row, and for a call's end the type of its result.
    let mut purposes = Vec::new();
    for (depth, pick) in call_tree::pick(&found.traits, most) {
        let name_of = |index: usize| atlas.functions[found.calls[index].function as usize].name.clone();
        let row = match pick {
            Pick::Folded(counts) => {
                TreeRow::Folded(counts.into_iter().map(|(own, count)| (name_of(own), count)).collect())
            }
            Pick::Call { index, oddity, is_open } => {
                let call = &found.calls[index];
                tree.has_inlined |= atlas.functions[call.function as usize].is_optimised;
                let ends = [None, Some(result_type(atlas, call.function as usize))];
                for (moment, end) in call.moments(atlas).into_iter().zip(ends) {
                    moments.extend(moment);
                    purposes.extend(moment.map(|_| (tree.rows.len(), end)));
                }
                let hidden = if is_open { 0 } else { found.traits[index].inside };
                TreeRow::Call(Box::new(ShownCall { oddity, hidden, ..call.shown(atlas) }))
            }
        };
        tree.rows.push((depth, row));
    }
    drop(found);
    surveyor.visit(&moments, |index, inspector, top, own| {
        let (row, end) = &purposes[index];
        let (_, TreeRow::Call(call)) = &mut tree.rows[*row] else { return };
        match end {
            Some(result) => read_outcome(inspector, top, result.as_ref(), &mut call.outcome),
            None => call.arguments = Some(inspector.arguments_of_call(own)),
        }
    })?;
    Ok((tree, extent))
}
