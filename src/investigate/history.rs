//! "Who wrote this?" We run the program a second time, along the same stops, with a watchpoint on the address.

use super::stack::Entry;
use super::wait::{self, Control, Waited};
use crate::instance::{Action, Instance, Leg, Object, Paused, Request, Role, Spec, Target, Watch};
use crate::model::*;
use crate::values::Limits;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

const FRAMES_EACH: usize = 3;

#[derive(Debug, Clone)]
pub struct Write {
    pub old: String,
    pub new: String,
    pub thread: ThreadId,
    /// The library function that made the write, if the user's code did not.
    pub through: Option<String>,
    pub frames: Vec<Entry>,
}

#[derive(Default, Clone)]
pub struct Writes {
    pub total: u64,
    pub last: VecDeque<Write>,
}

pub struct History {
    pub address: u64,
    pub value: String,
    pub writes: Writes,
    /// False if time ran out before the second run reached the stop.
    pub is_complete: bool,
}

/// What the first run looks like at its present stop.
struct Original {
    object: Object,
    bytes: Vec<u8>,
    value: String,
    position: (u64, Option<u64>),
    /// For an address on the stack, the call that it belongs to. Writes made under other calls are to other variables.
    owner: Option<(ThreadId, Option<String>, Option<u64>)>,
    journal: Vec<Leg>,
}

fn position(paused: &Paused<'_>, thread: ThreadId) -> Result<(u64, Option<u64>)> {
    Ok((paused.frame(FrameRef::top(thread))?.pc, paused.sp(FrameRef::top(thread))))
}

fn owner(paused: &Paused<'_>, thread: ThreadId, address: u64) -> Option<(ThreadId, Option<String>, Option<u64>)> {
    let caller = paused.caller_of_holder(thread, address)?;
    Some((
        thread,
        paused.frame(FrameRef { index: caller.index.checked_sub(1)?, ..caller }).ok()?.function,
        paused.sp(caller),
    ))
}

/// The legs that lead to the present stop. One that an interrupt ended is the same as the continue after it.
fn replayable(journal: Option<&Vec<Leg>>, stop: &Stop) -> Option<Vec<Leg>> {
    let journal = journal?;
    let is_final = |cause: &Cause| matches!(cause, Cause::Signal { .. } | Cause::Sanitizer | Cause::Deadlock);
    if is_final(&stop.cause) {
        let earlier = journal.iter().filter(|leg| {
            leg.outcome.as_ref().is_some_and(|cause| {
                is_final(cause) && std::mem::discriminant(cause) == std::mem::discriminant(&stop.cause)
            })
        });
        return Some(
            earlier
                .map(|leg| Leg { breakpoints: None, request: Some(Request::proceed()), outcome: leg.outcome.clone() })
                .collect(),
        );
    }
    let mut legs: Vec<Leg> = Vec::new();
    for (index, leg) in journal.iter().enumerate() {
        let request =
            if index == 0 { Request::proceed() } else { leg.request.clone().filter(|request| !request.reverse)? };
        match legs.last_mut().filter(|last| last.outcome == Some(Cause::Interrupted)) {
            Some(last)
                if leg.breakpoints.is_none()
                    && request.is_plain_continue()
                    && last.request.as_ref().is_some_and(Request::is_plain_continue) =>
            {
                last.outcome = leg.outcome.clone()
            }
            Some(_) => return None,
            None => legs.push(Leg { request: Some(request), ..leg.clone() }),
        }
    }
    (stop.cause != Cause::Interrupted).then_some(legs)
}

pub fn history(
    instance: &Instance,
    at: FrameRef,
    expression: &str,
    keep: usize,
    limit: Duration,
    control: &Control,
) -> Result<History> {
    const INSTEAD: &str = "use debug_set_watchpoint to catch the next write";
    let (deadline, session, status) = (Instant::now() + limit, instance.session(), instance.status());
    if status.mode != Mode::Launch {
        refuse!("this needs a second run, and this process was not launched here; in a live process, {INSTEAD}");
    }
    if status.local_pid().and_then(crate::os::has_fixed_addresses) == Some(false) {
        refuse!("addresses differ from run to run here, since their randomisation cannot be switched off; {INSTEAD}");
    }
    let (paused, stop) = (session.paused()?, status.stop.context("the program is not paused")?);
    let journal = replayable(session.journal.as_ref(), &stop).context(format!("a second run cannot find this stop again, since the way here had an interrupt, a raw resume or a reverse step; {INSTEAD}"))?;
    let (typed, closed) =
        status.family.typed().context(format!("too much was typed into the program to replay it; {INSTEAD}"))?;
    let object = paused.locate(at, expression)?;
    let (bytes, value) = paused.read_object(&object);
    let original = Original {
        bytes,
        value,
        position: position(&paused, stop.thread)?,
        owner: owner(&paused, at.thread, object.address),
        object,
        journal,
    };
    if !session.is_program_current() {
        refuse!("the program was rebuilt since this run began; run it again first");
    }
    let (program, kind, env) = (session.program_path().unwrap_or_default(), session.kind(), session.env.clone());
    let settings = RunSettings { stop_at_entry: true, follow_children: false, ..session.settings.clone() };
    drop(session);

    let second = instance.registry.create()?;
    second.session().open(&program.to_string_lossy(), &settings, kind, env)?;
    second.session().run(settings)?;
    if second.family().streams().is_some_and(|streams| streams.accepts_input()) {
        second.family().send_input(&typed, closed)?;
    }
    let writes = Arc::new(Mutex::new(Writes::default()));
    let is_complete = Replay { second: &second, first: instance, original: &original, deadline, control }
        .run(expression, &writes, keep);
    second.end();
    let writes = writes.lock().clone();
    Ok(History { address: original.object.address, value: original.value.clone(), writes, is_complete: is_complete? })
}

struct Replay<'a> {
    second: &'a Instance,
    first: &'a Instance,
    original: &'a Original,
    deadline: Instant,
    control: &'a Control,
}

impl Replay<'_> {
    /// The second run's next stop. `None` if time ran out.
    fn next_stop(&self) -> Result<Option<Stop>> {
        let _interruptible = self.first.lend_interrupt(self.second);
        let waited = wait::wait(self.second, self.deadline.saturating_duration_since(Instant::now()), self.control)?;
        let status = self.second.status();
        match (waited, status.stop) {
            (Waited::Settled, Some(stop)) => Ok(Some(stop).filter(|stop| stop.cause != Cause::Interrupted)),
            (Waited::TimedOut(_), _) => Ok(None),
            (Waited::NeedsInput, _) => Err(differs("it asked for more input")),
            (Waited::Replaced, _) => refuse!("the second run was ended by debug_stop"),
            _ => Err(differs(&status.exit.map_or("it ended".into(), |exit| format!("it {exit}")))),
        }
    }

    fn run(&self, expression: &str, writes: &Arc<Mutex<Writes>>, keep: usize) -> Result<bool> {
        let Some(mut stop) = self.next_stop()? else { return Ok(false) };
        if stop.cause != Cause::Entry {
            refuse!("the second run stopped before main, where its watchpoint would be set; use debug_set_watchpoint");
        }
        let watch = Target::Data(Watch::of(Some(self.original.object.clone()), Access::Write, false));
        self.second.session().add(
            Spec { action: observer(self.original, writes.clone(), keep), ..Spec::new(expression.to_owned(), watch) },
            Role::Borrowed,
        )?;
        for leg in &self.original.journal {
            let mut session = self.second.session();
            if let Some(specs) = &leg.breakpoints {
                let old: Vec<_> = session.breakpoints().map(|breakpoint| breakpoint.id).collect();
                session.delete(&old)?;
                specs.iter().try_for_each(|spec| session.add(spec.clone(), Role::User).map(drop))?;
            }
            // The second run is at main already, where a breakpoint of the first may have stopped it.
            if leg.outcome == Some(Cause::Entry)
                || (stop.cause == Cause::Entry
                    && std::ptr::eq(leg, &self.original.journal[0])
                    && session.take_hit_here()?)
            {
                continue;
            }
            session.resume(leg.request.clone().unwrap_or_else(Request::proceed))?;
            drop(session);
            let Some(next) = self.next_stop()? else { return Ok(false) };
            stop = next;
            self.control.set_progress(format!("{} so far", text::count(writes.lock().total, "write")));
        }
        let session = self.second.session();
        let paused = session.paused()?;
        let (bytes, value) = paused.read_object(&self.original.object);
        if stop.cause != Cause::Deadlock && position(&paused, stop.thread)? != self.original.position {
            return Err(differs(&format!("it stopped elsewhere, in {}", paused.frame(session.focus)?.name())));
        }
        if bytes != self.original.bytes {
            return Err(differs(&format!(
                "it came to the same stop with the value {value}, not {}",
                self.original.value
            )));
        }
        Ok(true)
    }
}

fn differs(how: &str) -> Error {
    Error::Refused(format!(
        "the program ran again, side effects included, and did not do the same: {how}. It is not deterministic, or was changed through the debugger, so there is no history to give; use debug_set_watchpoint in a new run"
    ))
}

fn observer(original: &Original, writes: Arc<Mutex<Writes>>, keep: usize) -> Action {
    let (address, true_owner) = (original.object.address, original.owner.clone());
    Action::Observe(Arc::new(move |paused, thread, old, new| {
        let mut writes = writes.lock();
        if true_owner.as_ref().is_some_and(|(own_thread, ..)| owner(paused, *own_thread, address) != true_owner) {
            return *writes = Writes::default();
        }
        let frames = paused.frames_after_write(thread, 24);
        let through = frames.iter().take_while(|frame| !frame.is_user).last().map(|frame| frame.name().to_owned());
        let entry = |frame: Frame| {
            Entry::Frame(
                frame.clone(),
                paused.arguments(FrameRef { thread, index: frame.index }, Limits::within(30, 0)),
            )
        };
        let frames = frames.into_iter().filter(|frame| frame.is_user).take(FRAMES_EACH).map(entry).collect();
        writes.total += 1;
        writes.last.push_back(Write { old: old.to_owned(), new: new.to_owned(), thread, through, frames });
        if writes.last.len() > keep {
            writes.last.pop_front();
        }
    }))
}
