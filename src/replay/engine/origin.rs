//! Following some bytes back in time: through memory by searches for writes, and through registers by the instructions
//! that ran. What a load finds is compared with what was written later, so that a wrong turn ends it.

use super::past::{Encounter, Interests, Search, SearchHit, WatchedRange};
use super::ranges::{length_of, overlap, span};
use super::retrace::{Executed, Retrace};
use super::space::{maps_of, range_of};
use super::tape::Tape;
use super::timeline::{Mark, Timeline};
use super::waiter::Outcome;
use super::x86_64::dataflow::{
    ByteHolder, Derivation, OperandBytes, accessed, derive, is_condition_met, is_return, is_trap,
};
use super::x86_64::registers::WORD;
use crate::model::{Author, ReplayFailure};
use crate::replay::messages::{Clue, ClueKind, OperandClue};
use procfs::process::MMPermissions;
use std::ops::Range;
use std::rc::Rc;

const MAX_OPERANDS: usize = 8;
const MAX_OPERATIONS: usize = 200;

/// Where the bytes are.
#[derive(Clone)]
enum Lead {
    Memory(Rc<Mark>, Range<u64>),
    /// In a register, or in the memory that the last instruction has written.
    Operand(Rc<Mark>, OperandBytes),
}

/// What has put bytes where they were.
enum Maker {
    /// The instruction that far back, with the bytes of its own that it has taken.
    Load(usize, OperandBytes),
    Other(usize, Derivation),
    /// Only where calls are not looked into.
    Return(usize, OperandBytes),
}

pub struct Pursuit {
    tape: Rc<Tape>,
    lead: Option<Lead>,
    /// What a load must find. Empty where that is not known.
    expected: Vec<u8>,
    /// Of the latest computation.
    operands: Vec<Lead>,
    /// The latest clue's, which the server may be reading.
    shown: Rc<Mark>,
}

/// A walk back through the instructions before one mark.
struct Trail<'a> {
    retrace: Retrace,
    timeline: &'a mut Timeline,
    recorders_code: Range<u64>,
    has_returned: bool,
    is_converted: bool,
}

fn read_at(mark: &Mark, memory: &Range<u64>) -> Vec<u8> {
    mark.fork.as_ref().map(|fork| fork.read(memory)).unwrap_or_default()
}

impl<'a> Trail<'a> {
    fn new(end: &Rc<Mark>, tape: &Rc<Tape>, timeline: &'a mut Timeline) -> Self {
        let recorders_code = end.fork.as_ref().map_or(0..0, |fork| fork.area.range());
        let retrace = Retrace::new(end.clone(), end.moment.current, tape);
        Self { retrace, timeline, recorders_code, has_returned: false, is_converted: false }
    }

    fn at(&mut self, back: usize) -> Outcome<Executed> {
        self.retrace.instruction(back, self.timeline)?.ok_or(ReplayFailure::Stuck)
    }

    fn mark_before(&mut self, back: usize) -> Outcome<Rc<Mark>> {
        let executed = self.at(back)?;
        self.retrace.before(&executed, self.timeline)?.replayer.mark(self.timeline)
    }

    /// The mark before a load, and the memory that `bytes` of its operand are.
    fn load(&mut self, back: usize, bytes: OperandBytes) -> Outcome<Option<(Rc<Mark>, Range<u64>)>> {
        let mark = self.mark_before(back)?;
        let registers = mark.moment.threads.get(&mark.moment.current).ok_or(ReplayFailure::Stuck)?.registers;
        let read = accessed(&self.at(back)?.instruction, &registers, false);
        Ok(read.map(|read| (mark, span(read.start + bytes.offset as u64, bytes.length as u64))))
    }

    /// From the instruction `back` on. `None` if it is too far.
    fn maker_of(&mut self, mut back: usize, mut bytes: OperandBytes, enters_calls: bool) -> Outcome<Option<Maker>> {
        let mut is_restored = false;
        while let Some(executed) = self.retrace.instruction(back, self.timeline)? {
            let instruction = &executed.instruction;
            if is_restored {
                is_restored = !is_trap(instruction);
                back += 1;
                continue;
            }
            if is_return(instruction) && bytes.is_of_result() {
                if !enters_calls {
                    return Ok(Some(Maker::Return(back, bytes)));
                }
                self.has_returned = true;
            }
            let source = match derive(instruction, bytes) {
                Derivation::Untouched => None,
                _ if self.recorders_code.contains(&instruction.ip()) => {
                    return Ok(Some(Maker::Other(back, Derivation::Outside)));
                }
                Derivation::Copy(source) => Some(source),
                Derivation::Conversion(source) => {
                    self.is_converted = true;
                    Some(source)
                }
                Derivation::Choice(source) => {
                    let registers = self.retrace.before(&executed, self.timeline)?.replayer.registers();
                    is_condition_met(instruction, &registers).then_some(source)
                }
                Derivation::Restored => {
                    is_restored = true;
                    None
                }
                other => return Ok(Some(Maker::Other(back, other))),
            };
            match source {
                Some(source) if source.holder == ByteHolder::Memory => return Ok(Some(Maker::Load(back, source))),
                Some(source) => bytes = source,
                None => {}
            }
            back += 1;
        }
        Ok(None)
    }

    /// What a computation has loaded, or has had from calls, in the order of the run. Also says whether that is all.
    fn operands(&mut self, back: usize, inputs: Vec<OperandBytes>) -> Outcome<(Vec<Lead>, bool)> {
        let mut waiting: Vec<(usize, OperandBytes)> = inputs.into_iter().map(|input| (back, input)).collect();
        let mut seen = Vec::new();
        let mut found: Vec<(usize, Lead)> = Vec::new();
        let mut is_whole = true;
        while let Some((user, input)) = waiting.pop() {
            if found.len() == MAX_OPERANDS || seen.len() == MAX_OPERATIONS {
                is_whole = false;
                break;
            }
            let maker = match input.holder {
                ByteHolder::Memory => Some(Maker::Load(user, input)),
                _ => self.maker_of(user + 1, input, false)?,
            };
            let Some(maker @ (Maker::Load(back, _) | Maker::Other(back, _) | Maker::Return(back, _))) = maker else {
                is_whole = false;
                continue;
            };
            let key = (back, std::mem::discriminant(&maker));
            if seen.contains(&key) {
                continue;
            }
            seen.push(key);
            match maker {
                Maker::Load(_, bytes) => {
                    match self.load(back, OperandBytes { length: bytes.length.min(WORD), ..bytes })? {
                        Some((mark, memory)) => found.push((back, Lead::Memory(mark, memory))),
                        None => is_whole = false,
                    }
                }
                Maker::Return(_, bytes) => found.push((back, Lead::Operand(self.mark_before(back)?, bytes))),
                Maker::Other(_, Derivation::Computation(inputs)) => {
                    waiting.extend(inputs.into_iter().map(|own| (back, own)))
                }
                Maker::Other(_, other) => is_whole &= other == Derivation::Constant,
            }
        }
        found.sort_by_key(|(back, _)| std::cmp::Reverse(*back));
        Ok((found.into_iter().map(|(_, lead)| lead).collect(), is_whole))
    }
}

fn is_read_only(mark: &Mark, address: u64) -> Outcome<bool> {
    let maps = maps_of(mark.fork.as_ref().ok_or(ReplayFailure::Stuck)?.pid, "maps")?;
    Ok(maps.iter().any(|map| range_of(map).contains(&address) && !map.perms.contains(MMPermissions::WRITE)))
}

impl Pursuit {
    pub fn new(from: Rc<Mark>, memory: Range<u64>, tape: &Rc<Tape>) -> Self {
        let lead = Some(Lead::Memory(from.clone(), memory));
        Self { tape: tape.clone(), lead, expected: Vec::new(), operands: Vec::new(), shown: from }
    }

    pub fn follow_operand(&mut self, index: usize) {
        self.lead = self.operands.get(index).cloned();
        self.expected.clear();
    }

    fn clue(&mut self, mark: Rc<Mark>, kind: ClueKind, has_returned: bool) -> Outcome<Clue> {
        self.shown = mark;
        Ok(Clue { sight: self.shown.sight()?, kind, has_returned })
    }

    /// A write to `fence` means that the memory was another object's before.
    pub fn next(&mut self, fence: Option<Range<u64>>, timeline: &mut Timeline) -> Outcome<Clue> {
        match self.lead.take().ok_or(ReplayFailure::Stuck)? {
            Lead::Memory(mark, memory) => self.find_write(mark, memory, fence, timeline),
            Lead::Operand(mark, bytes) => self.find_maker(mark, bytes, timeline),
        }
    }

    fn find_write(
        &mut self,
        end: Rc<Mark>,
        memory: Range<u64>,
        fence: Option<Range<u64>>,
        timeline: &mut Timeline,
    ) -> Outcome<Clue> {
        if end.fork.is_some() && is_read_only(&end, memory.start)? {
            return self.clue(end, ClueKind::ReadOnly, false);
        }
        let watches = [memory.clone()].into_iter().chain(fence).map(|range| WatchedRange { range, sees_reads: false });
        let interests = Interests { watches: watches.collect(), sees_effects: true, ..Interests::default() };
        let mut search = Search::new(end.clone(), interests, self.tape.clone());
        search.ends_with_memory = true;
        search.leaves_run_ups = true;
        let (mut replayer, author) = match search.next(timeline)? {
            Some(SearchHit { replayer, encounter: Encounter::Watch(address, author), .. })
                if memory.contains(&address) =>
            {
                (replayer, author)
            }
            _ => return Ok(Clue { sight: timeline.marks[0].sight()?, kind: ClueKind::Unwritten, has_returned: false }),
        };
        drop(search);
        let after = replayer.mark(timeline)?;
        if author.is_some() {
            return self.clue(after, ClueKind::Written { memory, author }, false);
        }
        let mut trail = Trail::new(&after, &self.tape, timeline);
        let writer = trail.at(0)?;
        if trail.recorders_code.contains(&writer.instruction.ip()) {
            return self.clue(after, ClueKind::Written { memory, author: Some(Author::Kernel) }, false);
        }
        let registers = trail.retrace.before(&writer, trail.timeline)?.replayer.registers();
        let written = accessed(&writer.instruction, &registers, true);
        let Some((written, mut shared)) = written.and_then(|own| Some((own.clone(), overlap(&own, &memory)?))) else {
            return self.clue(after, ClueKind::Lost, false);
        };
        shared.end = shared.end.min(shared.start + WORD as u64);
        let bytes = OperandBytes {
            holder: ByteHolder::Memory,
            offset: (shared.start - written.start) as usize,
            length: length_of(&shared),
        };
        self.expected = read_at(&after, &shared);
        self.lead = Some(Lead::Operand(after.clone(), bytes));
        self.clue(after, ClueKind::Written { memory: shared, author: None }, false)
    }

    fn find_maker(&mut self, end: Rc<Mark>, bytes: OperandBytes, timeline: &mut Timeline) -> Outcome<Clue> {
        let mut trail = Trail::new(&end, &self.tape, timeline);
        let maker = trail.maker_of(0, bytes, true)?;
        let Trail { has_returned, is_converted, .. } = trail;
        let (mark, kind) = match maker {
            Some(Maker::Load(back, bytes)) => match trail.load(back, bytes)? {
                Some((mark, memory))
                    if is_converted
                        || read_at(&mark, &memory).iter().zip(&self.expected).all(|(one, other)| one == other) =>
                {
                    self.lead = Some(Lead::Memory(mark.clone(), memory.clone()));
                    (mark, ClueKind::Loaded { memory })
                }
                _ => (end, ClueKind::Lost),
            },
            Some(Maker::Other(back, Derivation::Computation(inputs))) => {
                let (leads, is_whole) = trail.operands(back, inputs)?;
                let mut operands = Vec::new();
                for lead in &leads {
                    let (Lead::Memory(mark, _) | Lead::Operand(mark, _)) = lead;
                    let memory = if let Lead::Memory(_, memory) = lead { Some(memory.clone()) } else { None };
                    operands.push(OperandClue { sight: mark.sight()?, memory });
                }
                self.operands = leads;
                (trail.mark_before(back)?, ClueKind::Computed { operands, is_whole })
            }
            Some(Maker::Other(back, Derivation::Constant)) => (trail.mark_before(back)?, ClueKind::Constant),
            Some(Maker::Other(back, Derivation::Outside)) => (trail.mark_before(back)?, ClueKind::Outside),
            _ => (end, ClueKind::Lost),
        };
        self.clue(mark, kind, has_returned)
    }
}
