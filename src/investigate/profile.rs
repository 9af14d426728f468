//! Where a program spends its time, from a few looks at it.

use super::blocking::{Wait, Waits};
use super::hang;
use super::stack::Group;
use super::standstill::WayOut;
use super::threads::{self, ThreadGroup, ThreadState};
use crate::inspect::{Inspector, is_loop};
use crate::model::{Change, Frame, FrameRef, Place, Result, Shown, ThreadId, Variable};
use crate::values::Limits;
use std::cmp::Reverse;

const BUSY_THREADS: usize = 4;
const AWAITED_CONDITIONS: usize = 3;
const DEPTH: usize = 32;
/// The loop that matters may be in a caller, so this many of the user's innermost frames are followed.
const FOLLOWED_FRAMES: usize = 2;

pub struct Profile {
    pub samples: usize,
    /// The commonest first.
    pub places: Vec<BusyPlace>,
    /// The innermost of the user's functions that every sample had on its stack, as the first one had it.
    pub common_call: Option<Frame>,
    pub variables: Option<SampledVariables>,
    pub blocked: Vec<ThreadGroup>,
    pub conditions: Vec<AwaitedCondition>,
    pub idle: Option<Idleness>,
}

/// A statement in which threads wait with no time limit.
pub struct AwaitedCondition {
    pub place: Place,
    /// With the head of its loop.
    pub text: String,
    pub values: Vec<(String, String)>,
}

/// Of a program that no sample found running.
pub struct Idleness {
    pub waits: Waits,
    pub way_out: Option<WayOut>,
}

/// A place in the user's code at which a thread was running.
pub struct BusyPlace {
    pub frame: Frame,
    /// The library function that it was in, if that was the same each time.
    pub callee: Option<String>,
    pub text: Option<String>,
    /// The user's function that called it, if that was the same each time.
    pub caller: Option<Frame>,
    pub samples: usize,
}

pub struct SampledVariables {
    pub function: String,
    pub changed: Vec<Change>,
    pub same: Vec<Variable>,
}

/// The variables of one call of a function, at each sample that found it.
struct FollowedCall {
    thread: ThreadId,
    function: String,
    frame_address: Option<u64>,
    looks: Vec<Vec<Variable>>,
}

#[derive(Default)]
pub struct Samples {
    count: usize,
    places: Vec<BusyPlace>,
    /// Innermost first.
    common_calls: Vec<Frame>,
    calls: Vec<FollowedCall>,
    blocked: Vec<ThreadGroup>,
    conditions: Vec<AwaitedCondition>,
}

impl Samples {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn found_no_work(&self) -> bool {
        self.places.is_empty()
    }

    pub fn count_idle(&mut self) {
        self.count += 1;
    }

    /// `before` is how the threads were just before the stop, at which one that is busy with system calls seems to wait.
    pub fn take(&mut self, inspector: &Inspector<'_>, before: Option<Waits>) -> Result<()> {
        let waits = before.unwrap_or_else(|| hang::waits_by_any_means(inspector));
        let mut running = inspector.threads()?;
        // The system's own threads are not among the waits.
        running
            .retain(|thread| thread.os_id.is_none_or(|id| waits.get(&id) == Some(&Wait::Running) || waits.is_empty()));
        for thread in running.iter().take(BUSY_THREADS) {
            let frames = inspector.frames(thread.id, 0, DEPTH)?;
            if self.places.is_empty() {
                self.common_calls = frames.iter().filter(|frame| frame.is_user).cloned().collect();
            }
            self.common_calls.retain(|common| frames.iter().any(|frame| frame.function == common.function));
            self.count_place(inspector, &frames);
            for frame in frames.iter().filter(|frame| frame.is_user).take(FOLLOWED_FRAMES) {
                self.follow(inspector, thread.id, frame)?;
            }
        }
        if self.count == 0 {
            self.blocked = threads::blocked(inspector);
            let untimed = self.blocked.iter().filter(|own| own.state == ThreadState::Waiting(Wait::Untimed));
            let conditions = untimed.filter_map(|own| awaited_condition(inspector, &own.group));
            self.conditions = conditions.take(AWAITED_CONDITIONS).collect();
        }
        self.count += 1;
        Ok(())
    }

    fn count_place(&mut self, inspector: &Inspector<'_>, frames: &[Frame]) {
        let Some(frame) = frames.iter().find(|frame| frame.is_user).or(frames.first()) else { return };
        let callee = frame.index.checked_sub(1).map(|index| frames[index].name().to_owned());
        let caller = frames.iter().find(|outer| outer.is_user && outer.index > frame.index);
        for known in &mut self.places {
            if known.frame.place == frame.place && known.frame.function == frame.function {
                known.samples += 1;
                if known.callee != callee {
                    known.callee = None;
                }
                known.caller.take_if(|known| caller.is_none_or(|caller| caller.place != known.place));
                return;
            }
        }
        let text = frame.place.as_ref().and_then(|place| inspector.text_at(place));
        self.places.push(BusyPlace { frame: frame.clone(), callee, text, caller: caller.cloned(), samples: 1 });
    }

    fn follow(&mut self, inspector: &Inspector<'_>, thread: ThreadId, frame: &Frame) -> Result<()> {
        let at = FrameRef { thread, index: frame.index };
        let frame_address = inspector.frame_address(at);
        let look = inspector.variables(at, Limits::within(60, 2))?;
        for known in &mut self.calls {
            if known.thread == thread && known.function == frame.name() && known.frame_address == frame_address {
                known.looks.push(look);
                return Ok(());
            }
        }
        self.calls.push(FollowedCall { thread, function: frame.name().to_owned(), frame_address, looks: vec![look] });
        Ok(())
    }

    pub fn into_profile(mut self) -> Profile {
        self.places.sort_by_key(|place| Reverse(place.samples));
        // Of those that were seen equally often, this takes the first, which is the innermost.
        let seen_most =
            self.calls.iter().filter(|call| call.looks.len() > 1).min_by_key(|call| Reverse(call.looks.len()));
        Profile {
            samples: self.count,
            variables: seen_most.map(compare_looks),
            places: self.places,
            common_call: self.common_calls.into_iter().next(),
            blocked: self.blocked,
            conditions: self.conditions,
            idle: None,
        }
    }
}

fn awaited_condition(inspector: &Inspector<'_>, group: &Group) -> Option<AwaitedCondition> {
    let frame = group.frames.iter().find(|frame| frame.is_user)?;
    let place = frame.place.clone()?;
    let mut text = inspector.text_at(&place)?.trim().to_owned();
    if !is_loop(&text)
        && let Some(head) = inspector.text_at(&Place { line: place.line.checked_sub(1)?, ..place.clone() })
        && is_loop(&head)
        && !head.trim_end().ends_with([';', '}'])
    {
        text = format!("{} {text}", head.trim());
    }
    // Each thread may have its own, and the lock and the condition variable say nothing.
    let at = FrameRef { thread: group.threads[0].id, index: frame.index };
    let mut values = if group.threads.len() == 1 { inspector.values_on_line(at, &text) } else { Vec::new() };
    values.retain(|(_, value)| !value.contains('{'));
    Some(AwaitedCondition { place, text, values })
}

fn compare_looks(call: &FollowedCall) -> SampledVariables {
    let mut compared = SampledVariables { function: call.function.clone(), changed: Vec::new(), same: Vec::new() };
    let Some(last_look) = call.looks.last() else { return compared };
    for variable in last_look {
        let namesakes = call.looks.iter().flatten().filter(|seen| seen.name == variable.name);
        let values: Vec<&Shown> = namesakes.filter_map(|seen| seen.value.as_ref()).collect();
        let Some(last) = values.last() else { continue };
        if let Some(earlier) = values.iter().find(|value| *value != last) {
            last.changes_since(earlier, &variable.name, "", &mut compared.changed);
        } else if values.len() > 1 {
            compared.same.push(variable.clone());
        }
    }
    compared
}
