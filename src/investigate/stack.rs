//! Stacks as a reader wants them: library frames and recursion folded, and equal threads grouped.

use crate::instance::Paused;
use crate::model::*;
use crate::symbols::Modules;
use crate::values::Limits;
use std::time::{Duration, Instant};

/// The most frames that one look unwinds. A hundred thousand would take GDB many seconds.
pub const MAX_UNWOUND: usize = 400;
const MAX_PERIOD: usize = 40;
const THREAD_DEPTH: usize = 32;
const THREAD_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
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

impl Entry {
    pub fn first_index(&self) -> usize {
        match self {
            Self::Frame(frame, _) | Self::Library(frame, _) => frame.index,
            Self::Repeat { first, .. } | Self::Lost { first } | Self::More { first, .. } => *first,
        }
    }
}

/// The shortest period with which the pcs repeat from the start, at least three times, and how far that goes.
fn repetition(frames: &[Frame]) -> Option<(usize, usize)> {
    let length = |period: usize| {
        period
            + frames
                .iter()
                .zip(frames.iter().skip(period))
                .take_while(|(a, b)| a.pc == b.pc && a.function == b.function)
                .count()
    };
    (1..=MAX_PERIOD).map(|period| (period, length(period))).find(|(period, length)| *length >= (3 * period).max(4))
}

pub fn fold(frames: &[Frame]) -> Vec<Entry> {
    let (mut entries, mut rest) = (Vec::new(), frames);
    while let Some(first) = rest.first() {
        let library = rest.iter().take_while(|frame| !frame.is_user).count();
        let repeat =
            repetition(rest).filter(|(period, _)| rest[..*period].iter().any(|frame| frame.is_user) && first.is_user);
        let taken = match (repeat, library) {
            (Some((period, length)), _) => {
                entries.extend(fold(&rest[..period]));
                entries.push(Entry::Repeat { first: rest[period].index, last: rest[length - 1].index, period });
                length
            }
            // With no user code at all, the library frames are all that there is to read.
            (None, 2..) if frames.iter().any(|frame| frame.is_user) => {
                let named = rest[..library].iter().find(|frame| frame.function.is_some()).unwrap_or(first);
                entries.push(Entry::Library(Frame { index: first.index, ..named.clone() }, rest[library - 1].clone()));
                library
            }
            _ => {
                entries.push(Entry::Frame(first.clone(), Vec::new()));
                1
            }
        };
        rest = &rest[taken..];
    }
    entries
}

/// A frame for an address that no debugger has unwound to.
pub fn frame_at(modules: &Modules, pc: u64) -> Option<Frame> {
    let module = modules.at(pc)?;
    let place = module.place_at(pc).filter(|_| !module.is_system);
    let function = (!module.is_system)
        .then(|| module.scopes_at(pc).last().map(|scope| scope.name()))
        .flatten()
        .or_else(|| Some(module.symbol_at(pc)?.name()));
    let is_user = place.as_ref().is_some_and(|place| !crate::symbols::is_library_source(&place.file));
    Some(Frame { index: 0, pc, function, place, module: Some(module.path.clone()), is_user })
}

/// If `frames` end in a recursion, follows it through the stack's memory: every round has the same size, so its
/// return addresses are at known places, and a binary search finds where they stop.
pub fn recursion(paused: &Paused<'_>, thread: ThreadId, frames: &[Frame]) -> Option<Recursion> {
    let (start, period) = (1..frames.len() / 2).find_map(|start| {
        repetition(&frames[start..])
            .filter(|(_, length)| start + length == frames.len())
            .map(|(period, _)| (start, period))
    })?;
    let cycle = &frames[start..start + period];
    let sp = |frame: &Frame| paused.sp(FrameRef { thread, index: frame.index });
    let round = sp(&frames[start + period])?.checked_sub(sp(&cycle[0])?).filter(|bytes| *bytes > 0)?;
    // An inlined call has no return address of its own, and shares its caller's.
    let slots: Vec<u64> = cycle.iter().map(|frame| sp(frame)?.checked_sub(8)).collect::<Option<_>>()?;
    let reader = paused.reader();
    let returns_to =
        |position: usize| reader.word(slots[position % period].checked_add((position / period) as u64 * round)?).ok();
    let is_in_cycle = |position: usize| returns_to(position) == Some(cycle[position % period].pc);
    if !paused.is_readable() || !is_in_cycle(period) {
        return None;
    }
    let (mut low, mut high) = (1, (1..32).map(|power| 1usize << power).find(|rounds| !is_in_cycle(rounds * period))?);
    while low + 1 < high {
        let middle = (low + high) / 2;
        if is_in_cycle(middle * period) { low = middle } else { high = middle }
    }
    let end = (low * period..).find(|position| !is_in_cycle(*position))?;
    let entered_from = returns_to(end)
        .and_then(|pc| frame_at(paused.modules(), pc.checked_sub(1)?))
        .filter(|frame| frame.function.is_some());
    Some(Recursion { cycle: cycle.to_vec(), depth: cycle[0].index + end, entered_from })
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
    paused: &Paused<'_>,
    thread: ThreadId,
    start: usize,
    count: usize,
    folded: bool,
) -> Result<Vec<Entry>> {
    let mut wanted = if folded { (count * 3).min(MAX_UNWOUND) } else { count };
    let mut frames = paused.frames(thread, start, wanted + 1)?;
    if folded && frames.len() > wanted && fold(&frames).len() <= count {
        wanted = MAX_UNWOUND;
        frames = paused.frames(thread, start, wanted + 1)?;
    }
    if frames.is_empty() {
        refuse!("thread {thread} has no frame {start}");
    }
    let has_more = frames.len() > wanted;
    frames.truncate(wanted);
    let mut entries = if folded {
        fold(&frames)
    } else {
        frames.iter().map(|frame| Entry::Frame(frame.clone(), Vec::new())).collect()
    };
    let next = entries.get(count).map(Entry::first_index);
    entries.truncate(count);
    match next {
        Some(first) => entries.push(Entry::More { first, recursion: None }),
        None if has_more => entries.push(Entry::More {
            first: start + wanted,
            recursion: folded.then(|| recursion(paused, thread, &frames)).flatten(),
        }),
        None if !frames.last().is_some_and(is_outermost) => entries.push(Entry::Lost { first: start + frames.len() }),
        None => {}
    }
    for entry in &mut entries {
        if let Entry::Frame(frame @ Frame { is_user: true, .. }, arguments) = entry {
            *arguments = paused.arguments(
                FrameRef { thread, index: frame.index },
                Limits { follows_pointers: false, ..Limits::within(40, 1) },
            );
        }
    }
    Ok(entries)
}

/// Groups threads by `key`, which is given each one's innermost frames.
pub fn group_threads<K: PartialEq>(
    paused: &Paused<'_>,
    threads: Vec<Thread>,
    key: impl Fn(&Thread, &[Frame]) -> K,
) -> Vec<Group> {
    let (mut groups, deadline) = (Vec::<(Option<K>, Group)>::new(), Instant::now() + THREAD_TIME);
    for thread in threads {
        let frames = if Instant::now() < deadline {
            paused.frames(thread.id, 0, THREAD_DEPTH).unwrap_or_default()
        } else {
            Vec::new()
        };
        let own = (!frames.is_empty()).then(|| key(&thread, &frames));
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
        let plain = |index: usize| Entry::Frame(frames[index].clone(), Vec::new());
        let library = Entry::Library(frames[0].clone(), frames[1].clone());
        assert_eq!(
            fold(&frames),
            [library, plain(2), plain(3), plain(4), Entry::Repeat { first: 5, last: 9, period: 2 }, plain(10)]
        );
    }
}
