//! Which instructions a jump can safely take the place of.
//!
//! Nothing may land in the middle of the jump. A branch that would is given a jump of its own, and its copy leads to the
//! copy of its target.

use crate::model::Unfit;
use crate::platform::x86::encoding::JUMP_LENGTH;
use crate::symbols::{Module, Scope, little_endian};
use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const MAX_WINDOWS: usize = 8;
const MAX_TABLE_ENTRIES: u64 = 4096;
const FUNCTION_ALIGNMENT: u64 = 16;

pub(super) struct DecodedWindow {
    pub span: Range<u64>,
    pub bytes: Vec<u8>,
    pub instructions: Vec<Instruction>,
}

struct DecodedFunction<'a> {
    module: &'a Module,
    instructions: BTreeMap<u64, Instruction>,
    /// Where branches lead, each with those that lead there.
    landings: BTreeMap<u64, Vec<u64>>,
    /// Where an exception, or a jump through a table or a pointer, may lead.
    computed_landings: BTreeSet<u64>,
    knows_exceptions: bool,
}

fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

impl<'a> DecodedFunction<'a> {
    fn of(module: &'a Module, scope: &Scope) -> Result<Self, Unfit> {
        let mut instructions = BTreeMap::new();
        for range in module.ranges_of(scope) {
            let code = module.code(range.start, range.end.wrapping_sub(range.start)).ok_or(Unfit::UnreadableCode)?;
            instructions.extend(Decoder::with_ip(64, code, range.start, 0).into_iter().map(|own| (own.ip(), own)));
            let gap = module.code(range.end, range.end.wrapping_neg() % FUNCTION_ALIGNMENT).unwrap_or_default();
            let is_spare = |own: &Instruction| is_padding(own) && module.symbol_at(own.ip()).is_none();
            let spare = Decoder::with_ip(64, gap, range.end, 0).into_iter().take_while(is_spare);
            instructions.extend(spare.map(|own| (own.ip(), own)));
        }
        if instructions.values().any(Instruction::is_invalid) {
            return Err(Unfit::UnreadableCode);
        }
        let mut function = Self {
            module,
            instructions,
            landings: BTreeMap::new(),
            computed_landings: BTreeSet::new(),
            knows_exceptions: true,
        };
        for branch in function.instructions.values().filter(|own| own.op0_kind() == OpKind::NearBranch64) {
            function.landings.entry(branch.near_branch_target()).or_default().push(branch.ip());
        }
        let jumps =
            function.instructions.values().filter(|own| own.flow_control() == FlowControl::IndirectBranch).count();
        let tables = if jumps > 0 { function.tables() } else { Vec::new() };
        if jumps > tables.len() {
            // A table of labels may be filled in by the loader, but a label begins a statement.
            let statements = scope.rows().filter(|row| row.is_statement);
            function.computed_landings.extend(statements.map(|row| module.loaded(row.address)));
        }
        function.computed_landings.extend(tables.into_iter().flatten());
        for range in module.ranges_of(scope) {
            let sites = module.call_sites(range.start);
            function.knows_exceptions &= sites.is_some();
            function
                .computed_landings
                .extend(sites.flatten().iter().flat_map(|sites| &sites.all).filter_map(|site| site.landing));
        }
        Ok(function)
    }

    /// Takes whatever the code refers to for a table of a `switch`, for as long as its entries lead into the function.
    fn tables(&self) -> Vec<Vec<u64>> {
        let mut tables = Vec::new();
        for table in BTreeSet::from_iter(self.instructions.values().map(Instruction::memory_displacement64)) {
            let entry = |index: u64, size: u64| {
                let bits = little_endian(self.module.code(table.checked_add(index * size)?, size)?) as u64;
                let target =
                    if size == size_of::<u64>() as u64 { bits } else { table.wrapping_add(bits as i32 as u64) };
                self.instructions.contains_key(&target).then_some(target)
            };
            let entries = |size: usize| (0..MAX_TABLE_ENTRIES).map_while(move |index| entry(index, size as u64));
            tables.push(Vec::from_iter(entries(size_of::<i32>()).chain(entries(size_of::<u64>()))));
        }
        tables.retain(|entries| entries.len() > 1);
        tables
    }

    /// The fewest instructions from `start` on that make room for a jump and take in the one at `last`.
    fn window(&self, start: u64, last: u64) -> Result<DecodedWindow, Unfit> {
        let mut instructions: Vec<Instruction> = Vec::new();
        let mut end = start;
        let mut is_dead = false;
        while end - start < JUMP_LENGTH || end <= last {
            let instruction = *self.instructions.get(&end).ok_or(Unfit::NoRoomForJump)?;
            end = instruction.next_ip();
            // What follows a jump or a return is padding, or else something leads there, and we must know what.
            is_dead &= !(self.knows_exceptions && self.landings.contains_key(&instruction.ip()));
            if is_dead && !is_padding(&instruction) {
                return Err(Unfit::BranchIntoSite);
            }
            match instruction.flow_control() {
                _ if is_dead => {}
                FlowControl::Next | FlowControl::ConditionalBranch => {}
                FlowControl::UnconditionalBranch | FlowControl::IndirectBranch | FlowControl::Return => is_dead = true,
                FlowControl::Call | FlowControl::IndirectCall
                    if instruction.mnemonic() == Mnemonic::Call && end - start >= JUMP_LENGTH && end > last => {}
                _ => return Err(Unfit::BranchInSite),
            }
            instructions.push(instruction);
        }
        let inside = start + 1..end;
        let is_mid_instruction = |landing: &u64| !self.instructions.contains_key(landing);
        if self.computed_landings.range(inside.clone()).next().is_some()
            || self.landings.range(inside).any(|(landing, _)| is_mid_instruction(landing))
        {
            return Err(Unfit::BranchIntoSite);
        }
        let bytes = self.module.code(start, end - start).ok_or(Unfit::NoRoomForJump)?.to_vec();
        Ok(DecodedWindow { span: start..end, bytes, instructions })
    }

    fn branches_into(&self, window: &DecodedWindow) -> Vec<u64> {
        self.landings.range(window.span.start + 1..window.span.end).flat_map(|(_, from)| from).copied().collect()
    }

    /// Of those that overlap none of `taken`, the one that the fewest branches lead into.
    fn window_around(&self, branch: u64, taken: &[DecodedWindow]) -> Option<DecodedWindow> {
        let starts = self.instructions.range(..=branch).rev().take(JUMP_LENGTH as usize);
        let windows = starts.filter_map(|(start, _)| self.window(*start, branch).ok());
        let is_free = |own: &DecodedWindow| {
            taken.iter().all(|other| other.span.end <= own.span.start || own.span.end <= other.span.start)
        };
        windows.filter(is_free).min_by_key(|own| self.branches_into(own).len())
    }
}

/// The first is at `address`.
pub(super) fn windows(module: &Module, address: u64) -> Result<Vec<DecodedWindow>, Unfit> {
    let function = DecodedFunction::of(module, module.scopes_at(address).first().ok_or(Unfit::InlinedOrNoDebugInfo)?)?;
    let mut windows = vec![function.window(address, address)?];
    while windows.len() <= MAX_WINDOWS {
        let is_moved = |branch: &u64| windows.iter().any(|window| window.span.contains(branch));
        let mut branches = windows.iter().flat_map(|window| function.branches_into(window));
        let Some(branch) = branches.find(|branch| !is_moved(branch)) else { return Ok(windows) };
        match function.window_around(branch, &windows) {
            Some(window) => windows.push(window),
            // It comes just after one, as at the end of a short loop.
            None => {
                let before = windows.iter_mut().filter(|own| own.span.start < branch).max_by_key(|own| own.span.start);
                let before = before.filter(|own| branch - own.span.end < JUMP_LENGTH).ok_or(Unfit::BranchIntoSite)?;
                *before = function.window(before.span.start, branch).map_err(|_| Unfit::BranchIntoSite)?;
            }
        }
    }
    Err(Unfit::BranchIntoSite)
}
