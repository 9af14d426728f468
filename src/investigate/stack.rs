//! Stacks as a reader wants them: library frames and recursion folded, and equal threads grouped.

use crate::inspect::{Inspector, SourceFinder};
use crate::model::{Frame, FrameRef, InvestigationError, Result, Thread, ThreadId, Variable};
use crate::symbols::{Modules, is_library_source};
use crate::values::Limits;
use std::time::{Duration, Instant};

/// The most frames that one look unwinds. A hundred thousand would take GDB many seconds.
pub const MAX_UNWOUND: usize = 400;
const SEARCHED_FRAME_BYTES: u64 = 1 << 20;
const MAX_PERIOD: usize = 40;
const THREAD_DEPTH: usize = 32;
const THREAD_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StackEntry {
    Frame(Frame, Vec<Variable>),
    /// A run of library frames: the innermost, and the outermost, which is what the user's code called.
    Library(Frame, Frame),
    /// The `period` frames before `first` come again, up to `last`.
    Repeat {
        first: usize,
        last: usize,
        period: usize,
    },
    /// The debugger could not unwind to frame `first`, though the stack does not begin here.
    Lost {
        first: usize,
    },
    /// The frames from `first` on were not unwound. If they are a recursion, its end was found in the stack's memory.
    More {
        first: usize,
        recursion: Option<Recursion>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recursion {
    /// One round of it, innermost first.
    pub cycle: Vec<Frame>,
    /// About how many frames deep the stack is where the recursion begins.
    pub depth: usize,
    pub entered_from: Option<Frame>,
}

/// Threads whose stacks are the same.
pub struct Group {
    pub threads: Vec<Thread>,
    /// Empty if time ran out before these were looked at.
    pub frames: Vec<Frame>,
}

impl StackEntry {
    pub fn first_index(&self) -> usize {
        match self {
            Self::Frame(frame, _) | Self::Library(frame, _) => frame.index,
            Self::Repeat { first, .. } | Self::Lost { first } | Self::More { first, .. } => *first,
        }
    }
}

/// For where a report is still of use without the frames.
pub fn frames_or_none(inspector: &Inspector<'_>, thread: ThreadId, start: usize, count: usize) -> Vec<Frame> {
    inspector.frames(thread, start, count).unwrap_or_else(|error| {
        tracing::debug!("cannot unwind thread {thread}: {error}");
        Vec::new()
    })
}

pub fn innermost_user_frame(inspector: &Inspector<'_>, thread: ThreadId) -> Option<Frame> {
    inspector.frame(inspector.user_frame(thread)?).ok()
}

/// The user's innermost frame, or else the thread's.
pub fn frame_to_select(inspector: &Inspector<'_>, thread: ThreadId) -> FrameRef {
    inspector.user_frame(thread).unwrap_or(FrameRef::top(thread))
}

/// The first `period` frames come again and again, for `length` frames in all.
struct Repetition {
    period: usize,
    length: usize,
}

/// The one with the shortest period that comes at least three times.
fn repetition(frames: &[Frame]) -> Option<Repetition> {
    for period in 1..=MAX_PERIOD {
        let pairs = frames.iter().zip(frames.iter().skip(period));
        let length = period + pairs.take_while(|(a, b)| a.pc == b.pc && a.function == b.function).count();
        if length >= (3 * period).max(4) {
            return Some(Repetition { period, length });
        }
    }
    None
}

/// One entry for all of `frames`. It goes by the innermost that has a name.
pub fn library_run(frames: &[Frame]) -> Option<StackEntry> {
    let first = frames.first()?;
    let named = frames.iter().find(|frame| frame.function.is_some()).unwrap_or(first);
    Some(StackEntry::Library(Frame { index: first.index, ..named.clone() }, frames.last()?.clone()))
}

pub fn fold(frames: &[Frame]) -> Vec<StackEntry> {
    // With no user code at all, the library frames are all that there is to read.
    let folds_libraries = frames.iter().any(|frame| frame.is_user);
    let mut entries = Vec::new();
    let mut rest = frames;
    while let Some(first) = rest.first() {
        let library = rest.iter().take_while(|frame| !frame.is_user).count();
        if first.is_user
            && let Some(Repetition { period, length }) = repetition(rest)
        {
            entries.extend(fold(&rest[..period]));
            entries.push(StackEntry::Repeat { first: rest[period].index, last: rest[length - 1].index, period });
            rest = &rest[length..];
        } else if folds_libraries
            && library >= 2
            && let Some(entry) = library_run(&rest[..library])
        {
            entries.push(entry);
            rest = &rest[library..];
        } else {
            entries.push(StackEntry::Frame(first.clone(), Vec::new()));
            rest = &rest[1..];
        }
    }
    entries
}

/// A frame for an address that no debugger has unwound to.
pub fn frame_at(modules: &Modules, pc: u64) -> Option<Frame> {
    let module = modules.at(pc)?;
    let mut frame = Frame { pc, module: Some(module.path.clone()), ..Frame::default() };
    if !module.is_system {
        frame.place = module.place_at(pc);
        frame.function = module.scopes_at(pc).last().map(|scope| scope.name());
        frame.is_user = frame.place.as_ref().is_some_and(|place| !is_library_source(&place.file));
    }
    if frame.function.is_none() {
        frame.function = module.symbol_at(pc).map(|symbol| symbol.name());
    }
    Some(frame)
}

/// The user's innermost frame among the calls that are inlined at `address`.
pub fn user_frame_at(modules: &Modules, sources: &SourceFinder<'_>, address: u64) -> Option<Frame> {
    let module = modules.at(address).filter(|module| !module.is_system)?;
    module.scopes_at(address).iter().rev().find_map(|scope| {
        let place = module.place_in(scope, address)?;
        let is_user = scope.is_users() && !is_library_source(&place.file);
        is_user.then(|| Frame {
            pc: address,
            function: Some(scope.name()),
            place: Some(sources.relocated(&place)),
            is_user,
            ..Frame::default()
        })
    })
}

/// Where a repetition begins that goes on to the end of `frames`, and its period.
fn final_cycle(frames: &[Frame]) -> Option<(usize, usize)> {
    for start in 1..frames.len() / 2 {
        if let Some(Repetition { period, length }) = repetition(&frames[start..])
            && start + length == frames.len()
        {
            return Some((start, period));
        }
    }
    None
}

/// The highest number for which `holds`, given that it holds from 1 up to there and for none beyond.
fn last_that_holds(holds: impl Fn(usize) -> bool) -> Option<usize> {
    let mut low = 1;
    let mut high = (1..32).map(|power| 1usize << power).find(|number| !holds(*number))?;
    while low + 1 < high {
        let middle = (low + high) / 2;
        if holds(middle) {
            low = middle;
        } else {
            high = middle;
        }
    }
    Some(low)
}

/// If `frames` end in a recursion, follows it through the stack's memory: every round has the same size, so its
/// return addresses are at known places, and a binary search finds where they stop.
pub fn recursion(inspector: &Inspector<'_>, thread: ThreadId, frames: &[Frame]) -> Option<Recursion> {
    let word_size = inspector.platform().architecture()?.word_size;
    let (start, period) = final_cycle(frames)?;
    let cycle = &frames[start..start + period];
    let sp = |frame: &Frame| inspector.sp(FrameRef { thread, index: frame.index });
    let round_bytes = sp(&frames[start + period])?.checked_sub(sp(&cycle[0])?)?;
    // An inlined call has no return address of its own, and shares its caller's.
    let reader = inspector.reader();
    let code_at = |slot: u64| Some(inspector.platform().code_address(reader.word(slot).ok()?));
    let mut slots = Vec::new();
    for frame in cycle {
        // Some processors leave it to the callee where in its frame to keep one.
        // The innermost round may not have stored its own yet, so it is found in the next.
        let top = sp(frame)?.checked_add(round_bytes)?;
        let mut below =
            (1..=round_bytes.min(SEARCHED_FRAME_BYTES) / word_size).map(|words| top.wrapping_sub(words * word_size));
        slots.push(below.find(|slot| code_at(*slot) == Some(frame.pc))? - round_bytes);
    }
    let returns_to = |position: usize| {
        let slot = slots[position % period].checked_add((position / period) as u64 * round_bytes)?;
        code_at(slot)
    };
    let is_in_cycle = |position: usize| returns_to(position) == Some(cycle[position % period].pc);
    if round_bytes == 0 || !is_in_cycle(period) {
        return None;
    }
    let last_round = last_that_holds(|round| is_in_cycle(round * period))?;
    let end = (last_round * period..).find(|position| !is_in_cycle(*position))?;
    let entered_from = returns_to(end).and_then(|address| caller_at(inspector.modules(), address));
    Some(Recursion { cycle: cycle.to_vec(), depth: cycle[0].index + end, entered_from })
}

fn caller_at(modules: &Modules, return_address: u64) -> Option<Frame> {
    frame_at(modules, return_address.checked_sub(1)?).filter(|frame| frame.function.is_some())
}

fn is_outermost(frame: &Frame) -> bool {
    let starts = [
        "main",
        "_start",
        "_dl_start",
        "_dl_init",
        "start",
        "clone",
        "start_thread",
        "thread_start",
        "RtlUserThreadStart",
        "__libc_start",
    ];
    // The C library's own starting points have no names without its debug info.
    frame.function.is_none() && frame.module.is_some()
        || starts.iter().any(|start| frame.name().trim_start_matches("__").starts_with(start.trim_start_matches("__")))
}

/// Up to `count` entries from frame `start` on. The user's frames come with their arguments.
pub fn backtrace(
    inspector: &Inspector<'_>,
    thread: ThreadId,
    start: usize,
    count: usize,
    folded: bool,
) -> Result<Vec<StackEntry>> {
    let mut wanted = if folded { (count * 3).min(MAX_UNWOUND) } else { count };
    let mut frames = inspector.frames(thread, start, wanted + 1)?;
    if folded && frames.len() > wanted && fold(&frames).len() <= count {
        wanted = MAX_UNWOUND;
        frames = inspector.frames(thread, start, wanted + 1)?;
    }
    if frames.is_empty() {
        return Err(InvestigationError::BeyondStack { thread, start }.into());
    }
    let has_more = frames.len() > wanted;
    frames.truncate(wanted);
    let mut entries = if folded {
        fold(&frames)
    } else {
        frames.iter().map(|frame| StackEntry::Frame(frame.clone(), Vec::new())).collect()
    };
    let next = entries.get(count).map(StackEntry::first_index);
    entries.truncate(count);
    match next {
        Some(first) => entries.push(StackEntry::More { first, recursion: None }),
        None if has_more => {
            let recursion = if folded { recursion(inspector, thread, &frames) } else { None };
            entries.push(StackEntry::More { first: start + wanted, recursion });
        }
        None if !frames.last().is_some_and(is_outermost) => {
            entries.push(StackEntry::Lost { first: start + frames.len() })
        }
        None => {}
    }
    for entry in &mut entries {
        if let StackEntry::Frame(frame @ Frame { is_user: true, .. }, arguments) = entry {
            *arguments = inspector.arguments(
                FrameRef { thread, index: frame.index },
                Limits { follows_pointers: false, ..Limits::within(40, 1) },
            );
        }
    }
    Ok(entries)
}

/// Groups threads by `key`, which is given each one's innermost frames.
pub fn group_threads<K: PartialEq>(
    inspector: &Inspector<'_>,
    threads: Vec<Thread>,
    key: impl Fn(&Thread, &[Frame]) -> K,
) -> Vec<Group> {
    let mut groups: Vec<(Option<K>, Group)> = Vec::new();
    let deadline = Instant::now() + THREAD_TIME;
    for thread in threads {
        let frames =
            if Instant::now() < deadline { frames_or_none(inspector, thread.id, 0, THREAD_DEPTH) } else { Vec::new() };
        let own = if frames.is_empty() { None } else { Some(key(&thread, &frames)) };
        match groups.iter_mut().find(|(other, _)| *other == own) {
            Some((_, group)) => group.threads.push(thread),
            None => groups.push((own, Group { threads: vec![thread], frames })),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

pub fn pcs(frames: &[Frame]) -> Vec<u64> {
    frames.iter().map(|frame| frame.pc).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_and_recursion_fold_and_keep_their_numbers() {
        let frame = |(index, pc): (usize, u64)| Frame { index, pc, is_user: pc < 100, ..Frame::default() };
        let frames: Vec<_> = [100, 101, 1, 2, 3, 2, 3, 2, 3, 2, 9].into_iter().enumerate().map(frame).collect();
        let plain = |index: usize| StackEntry::Frame(frames[index].clone(), Vec::new());
        let library = StackEntry::Library(frames[0].clone(), frames[1].clone());
        assert_eq!(
            fold(&frames),
            [library, plain(2), plain(3), plain(4), StackEntry::Repeat { first: 5, last: 9, period: 2 }, plain(10)]
        );
    }
}
