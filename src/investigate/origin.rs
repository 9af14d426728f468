//! "Where did this value come from?" The recorder follows its bytes back, and each step is put in the user's terms.

use super::naming::{self, NamedScalar};
use super::recorded_history;
use super::surveys::{Patience, is_allocator, recorder_of};
use crate::inspect::Inspector;
use crate::instance::Session;
use crate::model::{Author, Frame, FrameRef, InvestigationError, ReplayFailure, Result, ThreadId, names};
use crate::replay::{Clue, ClueKind, OperandClue, RecordedSnapshot, Sight};
use crate::symbols::little_endian;
use std::ops::Range;

const MAX_CLUES: usize = 2000;
/// A sum in a loop would pass a NaN on through every round.
const MAX_NANS_FOLLOWED: usize = 8;
const CALLERS: usize = 3;
const SEARCHED_FRAMES: usize = 64;

/// What one statement of the user's did with the value.
#[derive(Debug, Clone, Default)]
pub struct Hop {
    /// The user's innermost, or else the innermost.
    pub frame: Frame,
    /// The user's next ones.
    pub callers: Vec<Frame>,
    pub text: Option<String>,
    pub thread: ThreadId,
    /// The library function that the statement has called for it.
    pub through: Option<String>,
    pub target: Option<String>,
    pub source: Option<String>,
    pub is_returned: bool,
    /// How often it has stored the value, as in a loop.
    pub stores: u64,
    pub flaws: Vec<HopFlaw>,
    /// How it was made, if that is not by a copy.
    pub making: Option<Making>,
    /// Tells the calls of one function apart.
    activation: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HopFlaw {
    /// What was read is not the number that was written later.
    Converted {
        from: NamedScalar,
        to: Box<NamedScalar>,
    },
    /// So many of the bytes were written here.
    Partial(u64),
    Freed,
    FreedSince,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedOperand {
    pub name: String,
    pub value: Option<String>,
}

impl NamedOperand {
    pub fn is_nan(&self) -> bool {
        self.value.as_deref() == Some("NaN")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Making {
    Constant,
    /// A library's code has taken it, perhaps from a table or by a branch.
    ConstantInLibrary,
    Computed {
        operands: Vec<NamedOperand>,
        is_whole: bool,
        followed: Option<usize>,
    },
    /// It is what `malloc` or the like has returned.
    Allocated,
    By(Author),
    /// A global has had it since it was loaded.
    Initial,
    /// The kernel has put it on the stack for the program's start.
    Given,
    NeverWritten,
    /// An instruction that we cannot follow has made it.
    Lost,
}

pub struct ValueOrigin {
    pub value: String,
    /// The part of an object that was followed, if not all of it.
    pub part: String,
    /// The latest first.
    pub hops: Vec<Hop>,
    /// How it was made is not known: time ran out, or there were too many hops.
    pub is_cut: bool,
}

struct HopTaker<'a> {
    session: &'a Session,
    hops: Vec<Hop>,
    /// The latest object on the way that has a name.
    later: Option<NamedScalar>,
    /// What is searched for next, and whether that is part of a file.
    memory: Range<u64>,
    is_static: bool,
    fence: Option<Range<u64>>,
    /// Of the latest instruction.
    is_in_library: bool,
    /// The latest load was from a library's frame.
    is_parked: bool,
    /// It was returned since the latest hop.
    is_result: bool,
}

/// A call writes its return address, so what its frame held before that is not its own.
fn start_of_call_holding(inspector: &Inspector<'_>, address: u64) -> Option<Range<u64>> {
    let threads = inspector.threads().ok()?;
    let caller = threads.iter().find_map(|thread| inspector.caller_of_holder(thread.id, address))?;
    let end = inspector.sp(caller)?;
    Some(end - inspector.platform().word_size()..end).filter(|slot| !slot.contains(&address))
}

/// Whether the running function is a library's, and `address` is in its own part of the stack.
fn is_in_library_frame(inspector: &Inspector<'_>, thread: ThreadId, address: u64) -> bool {
    let top = FrameRef::top(thread);
    let (Some(start), Some(end)) = (inspector.sp(top), inspector.frame_address(top)) else { return false };
    (start..end).contains(&address) && inspector.frame(top).is_ok_and(|frame| !frame.is_user)
}

impl HopTaker<'_> {
    fn snapshot(&self, sight: Sight) -> RecordedSnapshot {
        self.session.recorded_snapshot(sight)
    }

    /// The hop of the statement that is running, which may have begun already.
    fn hop_at(&mut self, inspector: &Inspector<'_>, thread: ThreadId) -> &mut Hop {
        let frames = inspector.frames(thread, 0, SEARCHED_FRAMES).unwrap_or_default();
        let user = frames.iter().position(|frame| frame.is_user && !inspector.is_generated(thread, frame));
        let frame = frames.get(user.unwrap_or(0)).cloned().unwrap_or_default();
        let through = user.and_then(|index| Some(names::without_variant(frames[index.checked_sub(1)?].name())));
        self.is_in_library = through.is_some();
        let activation = inspector.frame_address(FrameRef { thread, index: frame.index });
        let is_same = |last: &Hop| {
            (last.thread, last.activation, &last.frame.place) == (thread, activation, &frame.place)
                && last.making.is_none()
        };
        if !self.hops.last().is_some_and(is_same) {
            let place = frame.place.as_ref();
            let text = place.and_then(|place| inspector.text_at(place));
            let outer = frames.iter().filter(|outer| outer.is_user && outer.index > frame.index);
            let callers = outer.take(CALLERS).cloned().collect();
            self.hops.push(Hop { frame, callers, text, thread, activation, ..Hop::default() });
        }
        let last = self.hops.len() - 1;
        let hop = &mut self.hops[last];
        hop.through = hop.through.take().or(through);
        hop
    }

    fn aim_at(&mut self, inspector: &Inspector<'_>, memory: Range<u64>) {
        self.fence = start_of_call_holding(inspector, memory.start);
        self.is_static = naming::is_static(inspector, memory.start);
        self.memory = memory;
    }

    /// Returns the name of what the value is in at this step.
    fn pass_through(&mut self, inspector: &Inspector<'_>, thread: ThreadId, address: u64) -> Option<String> {
        let named = naming::scalar_at(inspector, thread, address)?;
        let name = named.name.clone();
        if let Some(later) = self.later.replace(named.clone())
            && named.number.is_some()
            && later.number.is_some()
            && named.number != later.number
        {
            self.hop_at(inspector, thread).flaws.push(HopFlaw::Converted { from: named, to: later.into() });
        }
        Some(name)
    }

    fn operand(&self, clue: &OperandClue) -> NamedOperand {
        let snapshot = self.snapshot(clue.sight.clone());
        let inspector = self.session.inspect_recorded(&snapshot);
        let top = FrameRef::top(snapshot.current().0);
        let Some(memory) = &clue.memory else {
            let result = inspector.scope_of(top).and_then(|(module, scope)| module.usual_result(&scope));
            let name = format!("{}()", inspector.frame(top).unwrap_or_default().name());
            return NamedOperand { name, value: result.and_then(|ty| inspector.returned_value(top, &ty)) };
        };
        match naming::scalar_at(&inspector, top.thread, memory.start) {
            Some(named) => NamedOperand { name: named.name, value: Some(named.value) },
            None => {
                let bits = little_endian(&inspector.read(memory.start, (memory.end - memory.start) as usize));
                NamedOperand { name: format!("*{:#x}", memory.start), value: Some(format!("{bits:#x}")) }
            }
        }
    }

    /// A value that only waits in a library's frame, as a register does that a callee saves, has made no hop.
    fn skips(&mut self, inspector: &Inspector<'_>, thread: ThreadId, kind: &ClueKind) -> bool {
        let was_parked = std::mem::take(&mut self.is_parked);
        match kind {
            ClueKind::Loaded { memory } if is_in_library_frame(inspector, thread, memory.start) => {
                self.is_parked = naming::scalar_at(inspector, thread, memory.start).is_none();
                if self.is_parked {
                    self.aim_at(inspector, memory.clone());
                }
                self.is_parked
            }
            ClueKind::Written { memory, author: None } => was_parked && *memory == self.memory,
            _ => false,
        }
    }

    /// Returns the operands, if it was a computation.
    fn take_in(&mut self, Clue { sight, kind, has_returned }: Clue) -> Vec<OperandClue> {
        let mut snapshot = self.snapshot(sight);
        if matches!(kind, ClueKind::Written { author: None | Some(Author::Kernel), .. } | ClueKind::Lost) {
            snapshot = snapshot.after_write();
        }
        let inspector = self.session.inspect_recorded(&snapshot);
        let thread = snapshot.current().0;
        self.is_result |= has_returned;
        if self.skips(&inspector, thread, &kind) {
            return Vec::new();
        }
        if std::mem::take(&mut self.is_result)
            && !self.is_in_library
            && matches!(kind, ClueKind::Loaded { .. } | ClueKind::Computed { .. })
        {
            let hop = self.hop_at(&inspector, thread);
            if hop.through.as_deref().is_some_and(is_allocator) {
                hop.making = Some(Making::Allocated);
                return Vec::new();
            }
        }
        let making = match kind {
            ClueKind::Written { memory, author } => {
                let is_partial = author.is_none() && memory != self.memory;
                let target = naming::scalar_at(&inspector, thread, memory.start);
                let hop = self.hop_at(&inspector, thread);
                hop.target = hop.target.take().or(target.as_ref().map(|named| named.name.clone()));
                if is_partial && !hop.flaws.iter().any(|flaw| matches!(flaw, HopFlaw::Partial(_))) {
                    hop.flaws.push(HopFlaw::Partial(memory.end - memory.start));
                }
                hop.stores += u64::from(hop.through.is_none() && target.is_some());
                hop.making = author.map(Making::By);
                self.later = target.or(self.later.take().filter(|_| !is_partial));
                return Vec::new();
            }
            ClueKind::Loaded { memory } => {
                let source = self.pass_through(&inspector, thread, memory.start);
                self.aim_at(&inspector, memory.clone());
                let is_freed = self.fence.is_none() && !self.is_static && inspector.is_freed(memory.start);
                let hop = self.hop_at(&inspector, thread);
                hop.source = source;
                hop.is_returned |= has_returned && hop.target.is_none() && hop.through.is_none();
                if is_freed && !hop.flaws.contains(&HopFlaw::Freed) {
                    hop.flaws.push(HopFlaw::Freed);
                }
                return Vec::new();
            }
            ClueKind::ReadOnly => return self.ended(self.constant()),
            ClueKind::Unwritten if self.is_static => return self.ended(Making::Initial),
            ClueKind::Unwritten if inspector.sp(FrameRef::top(thread)).is_some_and(|sp| sp <= self.memory.start) => {
                return self.ended(Making::Given);
            }
            ClueKind::Unwritten => return self.ended(Making::NeverWritten),
            ClueKind::Constant => {
                self.hop_at(&inspector, thread);
                self.constant()
            }
            ClueKind::Outside => Making::By(Author::Instruction),
            ClueKind::Lost => Making::Lost,
            ClueKind::Computed { operands: ref clues, is_whole } => Making::Computed {
                operands: clues.iter().map(|clue| self.operand(clue)).collect(),
                is_whole,
                followed: None,
            },
        };
        let hop = self.hop_at(&inspector, thread);
        hop.is_returned |= has_returned && hop.target.is_none() && hop.through.is_none();
        hop.source = None;
        hop.making = Some(making);
        if let ClueKind::Computed { operands, .. } = kind { operands } else { Vec::new() }
    }

    fn constant(&self) -> Making {
        if self.is_in_library { Making::ConstantInLibrary } else { Making::Constant }
    }

    /// For what is known of the memory that was loaded last.
    fn ended(&mut self, making: Making) -> Vec<OperandClue> {
        if self.hops.last().is_none_or(|last| last.making.is_some()) {
            self.hops.push(Hop::default());
        }
        let last = self.hops.len() - 1;
        self.hops[last].making = Some(making);
        Vec::new()
    }

    /// The one operand of the latest computation that is a NaN, if there is just one.
    fn only_nan(&self) -> Option<String> {
        let Some(Making::Computed { operands, .. }) = &self.hops.last()?.making else { return None };
        let mut nans = operands.iter().filter(|operand| operand.is_nan());
        let first = nans.next()?;
        let is_only_one = nans.next().is_none() && operands.iter().filter(|own| own.name == first.name).count() == 1;
        is_only_one.then(|| first.name.clone())
    }

    /// Goes on from the latest computation to its operand of that name, and returns which that is.
    fn choose(&mut self, wanted: &str, clues: &[OperandClue]) -> Result<Option<usize>> {
        let Some(Making::Computed { operands, followed, .. }) =
            self.hops.last_mut().and_then(|hop| hop.making.as_mut())
        else {
            return Ok(None);
        };
        let names = || operands.iter().map(|operand| operand.name.clone());
        let index = names().position(|name| name == wanted || name.strip_suffix("()") == Some(wanted));
        let index = index
            .ok_or_else(|| InvestigationError::NoSuchOperand { wanted: wanted.to_owned(), known: names().collect() })?;
        *followed = Some(index);
        self.later = None;
        if let Some(memory) = clues[index].memory.clone() {
            let snapshot = self.snapshot(clues[index].sight.clone());
            let inspector = self.session.inspect_recorded(&snapshot);
            if inspector.is_freed(memory.start)
                && let Some(hop) = self.hops.last_mut()
            {
                hop.flaws.push(HopFlaw::Freed);
            }
            self.aim_at(&inspector, memory);
        }
        Ok(Some(index))
    }
}

/// `choices` name the operand to follow at each computation on the way. After them, a NaN is followed unasked.
/// `None` for a container, whose own bytes are only its pointers.
pub fn origin(
    session: &Session,
    at: Option<FrameRef>,
    expression: &str,
    choices: &[String],
    patience: &Patience<'_>,
) -> Result<Option<ValueOrigin>> {
    let link = recorder_of(session)?;
    let subject = recorded_history::subject(session, &link, at, expression)?;
    if subject.is_container {
        return Ok(None);
    }
    let object = &subject.object;
    let snapshot = session.recorded_snapshot(link.look()?);
    let inspector = session.inspect_recorded(&snapshot);
    let value = inspector.read_object(object).1;
    let (part, object) =
        inspector.first_character(object).map_or((String::new(), object.clone()), |first| ("[0]".into(), first));
    let mut taker = HopTaker {
        session,
        hops: Vec::new(),
        later: None,
        memory: 0..0,
        is_static: false,
        fence: None,
        is_in_library: false,
        is_parked: false,
        is_result: false,
    };
    taker.aim_at(&inspector, object.address..object.address.saturating_add(object.size));
    let is_freed = inspector.is_freed(object.address);
    let mut origin = ValueOrigin { value, part, hops: Vec::new(), is_cut: true };

    let mut pursuit = link.pursue(taker.memory.clone())?;
    let mut choices = choices.iter().cloned();
    let mut nans_followed = 0;
    for _ in 0..MAX_CLUES {
        let clue = match pursuit.next(taker.fence.clone(), &|| patience.lasts()) {
            Err(ReplayFailure::Interrupted) => break,
            clue => clue?,
        };
        // Of a whole object, it is the member that was written last.
        if let (ClueKind::Written { memory, author: None }, true) = (&clue.kind, taker.hops.is_empty())
            && let (name, part) = object.part_at(memory.start)
            && part.size < taker.memory.end - taker.memory.start
        {
            origin.part += &name;
            taker.memory = part.address..part.address + part.size;
            drop(pursuit);
            pursuit = link.pursue(taker.memory.clone())?;
            continue;
        }
        let operands = taker.take_in(clue);
        if taker.hops.last().is_some_and(|hop| {
            hop.making.as_ref().is_some_and(|own| !matches!(own, Making::Computed { followed: Some(_), .. }))
        }) {
            let mut wanted = choices.next();
            if wanted.is_none() && nans_followed < MAX_NANS_FOLLOWED {
                wanted = taker.only_nan();
                nans_followed += 1;
            }
            let chosen = wanted.map(|wanted| taker.choose(&wanted, &operands)).transpose()?;
            match chosen.flatten() {
                Some(index) => pursuit.follow_operand(index)?,
                None => {
                    origin.is_cut = false;
                    break;
                }
            }
        }
        if !patience.lasts() {
            break;
        }
    }
    origin.hops = taker.hops;
    if is_freed && let Some(first) = origin.hops.first_mut() {
        first.flaws.push(HopFlaw::FreedSince);
    }
    Ok(Some(origin))
}
