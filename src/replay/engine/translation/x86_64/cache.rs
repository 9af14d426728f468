//! The blocks that have been translated for one replay, and what a stop among them means.

use super::discovery::{CodeReader, MAX_BLOCK_BYTES};
use super::emitter::{CodePiece, Emitter, PieceKind};
use super::layout::CacheLayout;
use crate::model::ReplayFailure;
use crate::platform::x86::encoding::{JUMP, JUMP_LENGTH};
use crate::replay::engine::orders::Siginfo;
use crate::replay::engine::overlay::CodeOverlay;
use crate::replay::engine::ranges::{PAGE, length_of, span};
use crate::replay::engine::space::Space;
use crate::replay::engine::waiter::Outcome;
use crate::replay::engine::x86_64::instructions::{TRAP, slot_of};
use crate::replay::engine::x86_64::probes::{Checks, Filter, own_checks};
use crate::replay::engine::x86_64::registers::{General, Slot, WORD};
use crate::replay::messages::{FIRST_ENTRY_RECORD, SurveyKind, SurveyPlan};
use iced_x86::{IcedError, Register};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

/// The trap that a look-up ends at when no landing is for its target.
const MISS: u64 = CacheLayout::CODE.start;

/// The instructions before which the code is to stop.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Hooks {
    pub traps: BTreeSet<u64>,
    pub filter: Option<Filter>,
    pub counted: Option<u64>,
}

/// Why translated code has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pitfall {
    /// At a hook, or for want of a translation.
    Trap,
    FullLog,
    /// The instruction has to run in its own place: it faults, or is not translated.
    OwnInstruction,
}

#[derive(Clone)]
struct TranslatedBlock {
    number: u32,
    at: u64,
    /// Among all pieces.
    pieces: Range<usize>,
}

/// All that is forgotten when the program's code changes.
#[derive(Default)]
struct Translations {
    reader: CodeReader,
    length: u64,
    pieces: Vec<CodePiece>,
    /// By where they begin in the program. They may overlap.
    blocks: BTreeMap<u64, TranslatedBlock>,
    /// By their targets, each with the ends of the jumps that lead to it.
    stubs: HashMap<u64, (u64, Vec<u64>)>,
    /// For each slot of the table, the end of the jump by which its last landing gives up.
    chains: HashMap<u16, u64>,
    hooks: Hooks,
    /// Copies of the blocks that have a hook. A jump at the start of each block leads to its copy.
    detours: BTreeMap<u64, TranslatedBlock>,
    detour_pieces: Vec<CodePiece>,
    jumps: CodeOverlay,
}

pub struct CodeCache {
    plan: SurveyPlan,
    /// The program's code of each block, by its number.
    pub blocks: Vec<Range<u64>>,
    made: Translations,
}

impl From<IcedError> for ReplayFailure {
    fn from(error: IcedError) -> Self {
        Self::System(error.to_string())
    }
}

fn distance(end: u64, target: u64) -> [u8; 4] {
    (target.wrapping_sub(end) as u32).to_le_bytes()
}

fn jump(from: u64, to: u64) -> Vec<u8> {
    [&[JUMP][..], &distance(from + JUMP_LENGTH, to)].concat()
}

/// What is to be written: new code, and changes to it or to what is there.
struct Batch {
    start: u64,
    emitter: Emitter,
    changes: Vec<(u64, Vec<u8>)>,
}

impl Batch {
    fn new(start: u64) -> Self {
        Self { start, emitter: Emitter::new(start), changes: Vec::new() }
    }

    fn aim(&mut self, end_of_jump: u64, target: u64) {
        self.changes.push((end_of_jump - 4, distance(end_of_jump, target).into()));
    }

    fn write(mut self, space: &Space, room: Range<u64>) -> Outcome<Vec<CodePiece>> {
        if self.emitter.here() > room.end {
            return Err(ReplayFailure::TooMuchCode);
        }
        let mut code = self.emitter.take_code();
        for (address, bytes) in &self.changes {
            if (self.start..self.emitter.here()).contains(address) {
                code[(address - self.start) as usize..][..bytes.len()].copy_from_slice(bytes);
            } else {
                space.write(*address, bytes)?;
            }
        }
        space.write(self.start, &code)?;
        Ok(self.emitter.pieces)
    }
}

impl Hooks {
    fn places(&self) -> impl Iterator<Item = u64> {
        self.traps.iter().copied().chain(self.filter.as_ref().map(|filter| filter.registers.pc())).chain(self.counted)
    }

    fn emit(&self, emitter: &mut Emitter, pc: u64, within: Option<u32>) -> Outcome<()> {
        let filter = self.filter.as_ref().filter(|filter| filter.registers.pc() == pc);
        let checks = Checks { filter, is_counting: self.counted == Some(pc), screen: None };
        let code = if self.traps.contains(&pc) {
            vec![TRAP]
        } else {
            own_checks(&checks, CacheLayout::CHECKS, emitter.here())?
        };
        if !code.is_empty() {
            emitter.begin(pc, PieceKind::Hook, within);
            emitter.bytes(&code);
        }
        Ok(())
    }
}

impl CodeCache {
    pub fn new(plan: SurveyPlan) -> Self {
        Self { plan, blocks: Vec::new(), made: Translations::default() }
    }

    /// For before the program's `memory` changes.
    pub fn notice_change(&mut self, space: &Space, memory: &Range<u64>) -> Outcome<()> {
        if self.made.reader.notice_change(memory) {
            self.made = Translations::default();
            space.write(CacheLayout::TABLE.start, &vec![0; length_of(&CacheLayout::TABLE)])?;
        }
        Ok(())
    }

    /// `follower` is the block that will be next in the translated code.
    fn emit_block(
        &mut self,
        space: &Space,
        emitter: &mut Emitter,
        number: u32,
        hooks: &Hooks,
        follower: Option<u64>,
    ) -> Outcome<TranslatedBlock> {
        let code = self.blocks[number as usize].clone();
        let (at, first_piece) = (emitter.here(), emitter.pieces.len());
        let kind = if self.plan.code.iter().any(|own| own.contains(&code.start)) { Some(self.plan.kind) } else { None };
        hooks.emit(emitter, code.start, None)?;
        emitter.begin(code.start, PieceKind::Work(&[Register::RCX]), None);
        match (self.plan.calls.entries.iter().position(|entry| *entry == code.start), kind) {
            (Some(index), _) => emitter.log(FIRST_ENTRY_RECORD + index as u32)?,
            (None, Some(SurveyKind::Counts)) => emitter.count(number)?,
            (None, Some(SurveyKind::Blocks | SurveyKind::BlocksAndResults)) => emitter.log(number)?,
            (None, None) => {}
        }
        let logs_result = kind == Some(SurveyKind::BlocksAndResults) || self.plan.calls.code.contains(&code.start);
        let mut pc = code.start;
        let mut goes_on = true;
        while pc < code.end {
            if pc != code.start {
                hooks.emit(emitter, pc, Some(number))?;
            }
            let (own, bytes) = self.made.reader.instruction_at(space, pc).ok_or(ReplayFailure::Diverged(pc))?;
            goes_on = emitter.instruction(own, bytes, number, logs_result)?;
            pc = own.next_ip();
        }
        if goes_on && follower != Some(code.end) {
            emitter.jump(code.end);
        }
        emitter.leave_room_from(at);
        Ok(TranslatedBlock { number, at, pieces: first_piece..emitter.pieces.len() })
    }

    fn add_landing(&mut self, batch: &mut Batch, target: u64) -> Outcome<()> {
        let (slot, at) = (target as u16, batch.emitter.here());
        match self.made.chains.insert(slot, batch.emitter.landing(target, MISS)?) {
            Some(last) => batch.aim(last, at),
            None => {
                let entry = CacheLayout::TABLE.start + u64::from(slot) * WORD as u64;
                batch.changes.push((entry, at.to_le_bytes().into()));
            }
        }
        Ok(())
    }

    /// Translates what `entry` leads to. `needs_landing` says that a look-up has failed to find it.
    fn translate(&mut self, space: &Space, entry: u64, needs_landing: bool) -> Outcome<()> {
        let Translations { reader, blocks, length, .. } = &mut self.made;
        let found = reader.blocks_from(space, entry, &|start| blocks.contains_key(&start));
        let mut batch = Batch::new(CacheLayout::CODE.start + *length);
        if batch.start == MISS {
            batch.emitter.bytes(&[TRAP]);
        }
        if needs_landing {
            self.add_landing(&mut batch, entry)?;
            batch.emitter.jump(entry);
        }
        for (index, block) in found.iter().enumerate() {
            if block.follows_call {
                self.add_landing(&mut batch, block.code.start)?;
            }
            let number = self.blocks.len() as u32;
            if self.blocks.len() * WORD >= length_of(&CacheLayout::COUNTERS) {
                return Err(ReplayFailure::TooMuchCode);
            }
            self.blocks.push(block.code.clone());
            let follower = found.get(index + 1).filter(|next| !next.follows_call).map(|next| next.code.start);
            let mut made = self.emit_block(space, &mut batch.emitter, number, &Hooks::default(), follower)?;
            made.pieces = made.pieces.start + self.made.pieces.len()..made.pieces.end + self.made.pieces.len();
            if let Some((stub, jumps)) = self.made.stubs.remove(&block.code.start) {
                // A detour may lead to it still.
                batch.changes.push((stub, jump(stub, made.at)));
                for end in jumps {
                    batch.aim(end, made.at);
                }
            }
            self.made.blocks.insert(block.code.start, made);
        }
        for (end, target) in std::mem::take(&mut batch.emitter.links) {
            if let Some(block) = self.made.blocks.get(&target) {
                batch.aim(end, block.at);
                continue;
            }
            let (stub, jumps) = self.made.stubs.entry(target).or_insert_with(|| {
                let at = batch.emitter.here();
                batch.emitter.begin(target, PieceKind::Stub, None);
                batch.emitter.bytes(&[TRAP; JUMP_LENGTH as usize]);
                (at, Vec::new())
            });
            jumps.push(end);
            batch.aim(end, *stub);
        }
        self.made.length = batch.emitter.here() - CacheLayout::CODE.start;
        self.made.jumps.lift(&space.memory);
        self.made.pieces.extend(batch.write(space, CacheLayout::CODE)?);
        if self.made.hooks.places().any(|place| found.iter().any(|block| block.code.contains(&place))) {
            self.make_detours(space)?;
        }
        self.lead_to_detours(space);
        Ok(())
    }

    fn make_detours(&mut self, space: &Space) -> Outcome<()> {
        let hooks = self.made.hooks.clone();
        let mut hooked = BTreeMap::new();
        for place in hooks.places() {
            for (start, block) in self.made.blocks.range(place.saturating_sub(MAX_BLOCK_BYTES)..=place) {
                if self.blocks[block.number as usize].contains(&place) {
                    hooked.insert(*start, block.number);
                }
            }
        }
        let mut batch = Batch::new(CacheLayout::DETOURS.start);
        self.made.detours.clear();
        for (start, number) in hooked {
            let detour = self.emit_block(space, &mut batch.emitter, number, &hooks, None)?;
            self.made.detours.insert(start, detour);
        }
        for (end, target) in std::mem::take(&mut batch.emitter.links) {
            let stub = || self.made.stubs.get(&target).map(|(stub, _)| *stub);
            batch.aim(end, self.made.blocks.get(&target).map(|own| own.at).or_else(stub).ok_or(ReplayFailure::Stuck)?);
        }
        self.made.detour_pieces = batch.write(space, CacheLayout::DETOURS)?;
        Ok(())
    }

    fn lead_to_detours(&mut self, space: &Space) {
        for (start, detour) in &self.made.detours {
            let at = self.made.blocks[start].at;
            self.made.jumps.put(&space.memory, at, &jump(at, detour.at));
        }
    }

    pub fn set_hooks(&mut self, space: &Space, hooks: Hooks) -> Outcome<()> {
        if self.made.hooks != hooks {
            self.made.hooks = hooks;
            self.made.jumps.lift(&space.memory);
            self.make_detours(space)?;
            self.lead_to_detours(space);
        }
        Ok(())
    }

    fn way_into(&mut self, space: &Space, start: u64, pc: u64, is_begun: bool) -> Outcome<Option<u64>> {
        if !self.made.blocks.contains_key(&start) {
            self.translate(space, start, false)?;
        }
        let pieces = match (self.made.detours.get(&start), self.made.blocks.get(&start)) {
            (Some(detour), _) => &self.made.detour_pieces[detour.pieces.clone()],
            (None, Some(block)) => &self.made.pieces[block.pieces.clone()],
            (None, None) => return Ok(None),
        };
        let is_it =
            |piece: &&CodePiece| piece.pc == pc && piece.kind != PieceKind::Hook && piece.within.is_some() == is_begun;
        Ok(pieces.iter().find(is_it).map(|piece| piece.at))
    }

    /// The translation of the instruction at `pc`, after its hook. `within` is the block that was begun before a stop
    /// there. `None` if the program cannot run code there.
    pub fn entry_for(&mut self, space: &Space, pc: u64, within: Option<u32>) -> Outcome<Option<u64>> {
        if let Some(number) = within
            && let Some(at) = self.way_into(space, self.blocks[number as usize].start, pc, true)?
        {
            return Ok(Some(at));
        }
        self.way_into(space, pc, pc, false)
    }

    /// Makes `registers` the program's own after a fault or a trap. Also returns the block that it is in the midst of.
    pub fn explain(
        &mut self,
        space: &Space,
        registers: &mut General,
        fault: Siginfo,
    ) -> Outcome<(Pitfall, Option<u32>)> {
        let at = registers.pc() - u64::from(fault.is_from_trap_instruction());
        let give_back = |registers: &mut General, borrowed: &[Register]| {
            for (register, slot) in borrowed.iter().filter_map(|own| Some((*own, slot_of(*own)?))) {
                registers[slot] = space.word(CacheLayout::saved(register)).unwrap_or(0);
            }
        };
        if at == 0 || at == MISS {
            *registers = registers.at(registers[Slot::Rax]);
            give_back(registers, &[Register::RAX, Register::RCX]);
            self.translate(space, registers.pc(), true)?;
            return Ok((Pitfall::Trap, None));
        }
        let pieces = if CacheLayout::DETOURS.contains(&at) { &self.made.detour_pieces } else { &self.made.pieces };
        let before = &pieces[..pieces.partition_point(|piece| piece.at <= at)];
        let piece = *before.last().ok_or(ReplayFailure::Stuck)?;
        *registers = registers.at(piece.pc);
        let pitfall = match piece.kind {
            PieceKind::Hook if !fault.is_from_trap_instruction() => return Err(ReplayFailure::Diverged(piece.pc)),
            PieceKind::Hook | PieceKind::Stub => Pitfall::Trap,
            PieceKind::Untranslated => Pitfall::OwnInstruction,
            PieceKind::Work(borrowed) => {
                give_back(registers, borrowed);
                let is_full = span(CacheLayout::LOG_END, PAGE).contains(&fault.address());
                if is_full { Pitfall::FullLog } else { Pitfall::OwnInstruction }
            }
        };
        Ok((pitfall, piece.within))
    }
}
