//! What a call does in a run that is not recorded. The program runs on to that call, and through it.

use super::call_tree::{self, CallTraits, CallTree, Pick, ShownCall, TreeRow};
use super::line_path::{self, LinePath, PathRow, PathStretch};
use super::surveys::Patience;
use super::wait::{self, Waited};
use crate::control::Request;
use crate::inspect::{SEARCH_DEPTH, is_only_punctuation};
use crate::instance::{Instance, Session};
use crate::model::{
    CallOutcome, CallQuery, Cause, Change, FrameRef, InvestigationError, Place, Result, RunSettings, State,
};
use crate::monitors::breakpoints::Spec;
use crate::monitors::{CallLog, SeenCall};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

pub struct WatchedCall {
    /// `None` if the program did not come to such a call.
    pub log: Option<CallLog>,
    /// It had begun before.
    pub is_midway: bool,
    pub waited: Waited,
}

/// The frame of the function, if the program stands in it and no other call is asked for.
fn present_call(session: &Session, query: &CallQuery, sites: &[u64]) -> Option<FrameRef> {
    let paused = session.paused().ok().filter(|_| query.condition.is_none() && query.number.is_none())?;
    let entries: Vec<_> = sites.iter().filter_map(|site| Some(paused.modules().function_at(*site)?.ranges())).collect();
    let thread = session.focus().thread;
    let frames = paused.frames(thread, 0, SEARCH_DEPTH).ok()?;
    let mut users = frames.iter().filter(|frame| frame.is_user).map(|frame| FrameRef { thread, index: frame.index });
    users.find(|at| {
        paused.scope_of(*at).is_some_and(|(_, scope)| !scope.is_inlined() && entries.contains(&scope.ranges()))
    })
}

/// With `is_by_line` it follows the call's lines, and else the calls inside it. The user's breakpoints are set aside.
pub fn follow(
    instance: &Instance,
    query: &CallQuery,
    is_by_line: bool,
    patience: &Patience<'_>,
) -> Result<WatchedCall> {
    let ignore_count = query.number.map_or(0, |number| number - 1);
    let spec = Spec { condition: query.condition.clone(), ignore_count, ..Spec::typed(&query.function)? };
    let id = instance.session().place_unlisted(spec)?;
    scopeguard::defer! {
        let mut session = instance.session();
        // These fail only if the debugger is gone, and its breakpoints with it.
        for outcome in [session.delete(&[id]), session.watch_call(None), session.suspend_breakpoints(false).map(drop)] {
            if let Err(error) = outcome {
                tracing::debug!("cannot tidy up after following a call: {error}");
            }
        }
    }
    let mut session = instance.session();
    if let Some(why) = session.why_unbound(id).filter(|why| why.looks_misspelt()) {
        return Err(InvestigationError::NotInProgram(why).into());
    }
    session.suspend_breakpoints(true)?;
    let sites: Vec<u64> = session.breakpoint(id).iter().flat_map(|own| &own.sites).map(|site| site.address).collect();
    let mut at = present_call(&session, query, &sites).filter(|_| instance.state() == State::Paused);
    let is_at_start =
        |at: FrameRef| session.paused().is_ok_and(|paused| paused.pc(at).is_some_and(|pc| sites.contains(&pc)));
    let is_midway = at.is_some_and(|at| !is_at_start(at));
    if at.is_none() {
        let settings = RunSettings { stop_at_entry: false, ..session.settings.clone() };
        match instance.state() {
            State::Running => {}
            State::Paused => session.resume(Request::proceed())?,
            _ => session.run(settings)?,
        }
        drop(session);
        let waited = wait::wait_then_pause(instance, patience.left(), patience.client)?;
        session = instance.session();
        if !instance
            .status()
            .stop()
            .is_some_and(|stop| matches!(stop.cause, Cause::Breakpoint { id: own, .. } if own == id))
        {
            return Ok(WatchedCall { log: None, is_midway, waited });
        }
        at = Some(session.focus());
    }
    session.delete(&[id])?;
    let log: Arc<Mutex<CallLog>> = Arc::default();
    session.watch_call(at.map(|at| (at, (!is_by_line).then_some(query.depth), log.clone())))?;
    session.resume(Request::proceed())?;
    drop(session);
    let waited = wait::wait_then_pause(instance, patience.left(), patience.client)?;
    let log = std::mem::take(&mut *log.lock());
    Ok(WatchedCall { log: Some(log).filter(|log| !log.calls.is_empty()), is_midway, waited })
}

fn shown(call: &SeenCall) -> ShownCall {
    ShownCall {
        name: call.name.clone(),
        number: None,
        arguments: Some(call.arguments.clone()),
        outcome: call.outcome.clone(),
        place: call.place.clone(),
        through: None,
        oddity: None,
        hidden: 0,
    }
}

/// With about `most` rows.
pub fn tree(log: &CallLog, most: usize) -> CallTree {
    let hasher = RandomState::new();
    let mut names = HashMap::new();
    let mut traits = Vec::new();
    for call in &log.calls {
        let next = names.len() as u32;
        traits.push(CallTraits {
            parent: call.parent,
            function: *names.entry(&call.name).or_insert(next),
            rarity: u32::MAX,
            result: if let CallOutcome::Returned(Some(value)) = &call.outcome {
                Some(hasher.hash_one(value))
            } else {
                None
            },
            has_thrown: matches!(call.outcome, CallOutcome::Threw(_)),
            is_unfinished: call.outcome == CallOutcome::Unfinished,
            is_upkeep: call_tree::is_upkeep(&call.name),
            inside: call.deeper,
        });
    }
    call_tree::add_up(&mut traits);
    let row = |(depth, pick): (usize, Pick)| match pick {
        Pick::Folded(counts) => (
            depth,
            TreeRow::Folded(counts.into_iter().map(|(own, count)| (log.calls[own].name.clone(), count)).collect()),
        ),
        Pick::Call { index, oddity, is_open } => {
            let hidden = if is_open { 0 } else { traits[index].inside };
            (depth, TreeRow::Call(Box::new(ShownCall { oddity, hidden, ..shown(&log.calls[index]) })))
        }
    };
    let rows = call_tree::pick(&traits, most).into_iter().map(row).collect();
    CallTree { rows, roots: 1, calls: traits[0].inside + 1, has_inlined: log.is_optimised, elsewhere: Vec::new() }
}

/// What several lines have changed in all.
fn net_changes<'a>(all: impl Iterator<Item = &'a Change>) -> Vec<Change> {
    let mut net: Vec<Change> = Vec::new();
    for change in all {
        match net.iter_mut().find(|earlier| earlier.path == change.path) {
            Some(earlier) => earlier.new.clone_from(&change.new),
            None => net.push(change.clone()),
        }
    }
    net.retain(|change| change.old.as_ref() != Some(&change.new));
    net
}

/// With at most `most` rows.
pub fn path(session: &Session, log: &CallLog, most: usize) -> LinePath {
    let mut texts: HashMap<&Place, Option<String>> = HashMap::new();
    for (place, _) in &log.lines {
        texts.entry(place).or_insert_with(|| session.source_finder().text_at(place));
    }
    let lines: Vec<_> =
        log.lines.iter().filter(|(place, _)| !texts[place].as_deref().is_some_and(is_only_punctuation)).collect();
    let places: Vec<&Place> = lines.iter().map(|(place, _)| place).collect();
    let row = |range: std::ops::Range<usize>| {
        let changes: Option<Vec<&Vec<Change>>> =
            lines[range.clone()].iter().map(|(_, changes)| changes.as_ref()).collect();
        let stretch = match places[range] {
            [place] => PathStretch::Line { place: place.clone(), text: texts[place].clone() },
            ref several => PathStretch::of_numbers(several.iter().map(|place| place.line)),
        };
        PathRow { stretch, changes: changes.map(|all| net_changes(all.into_iter().flatten())) }
    };
    let rows = line_path::fold(&places, most).into_iter().map(row).collect();
    LinePath { call: shown(&log.calls[0]), rows, lines: lines.len(), is_optimised: log.is_optimised }
}
