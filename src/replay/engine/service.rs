//! The recorder's main loop: the debugger on one side, and the server on the other.

use super::front::{Front, run_to_program};
use super::orders::{Orders, Siginfo, Tidings};
use super::origin::Pursuit;
use super::past::{Encounter, Interests, Replayer, Search, SearchHit, WatchedRange};
use super::playhead::Playhead;
use super::stub::{Conversation, StubTarget, Turn};
use super::timeline::Mark;
use super::tour::Tourist;
use super::waiter::{Outcome, TraceWaiter, answer};
use crate::model::ReplayFailure;
use crate::os::{self, Tracee};
use crate::replay::messages::{
    FoundWrite, Journey, RecorderAnswer, RecorderRequest, RecorderSetup, RecorderStatus, SOCKET, Sight, TourRequest,
};
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::rc::Rc;

struct Service {
    target: StubTarget,
    waiter: Rc<TraceWaiter>,
    setup: RecorderSetup,
    /// What the debugger's next resume stands for.
    journey: Option<Journey>,
    /// Of the latest stop.
    signal: Option<Siginfo>,
    /// The search for writes, and the latest that it has found.
    search: Option<(Search, Option<SearchHit>)>,
    pursuit: Option<Pursuit>,
    tourist: Option<Tourist>,
    /// Moments that a tour can be asked to stop at.
    waypoints: Vec<Rc<Mark>>,
    /// Where the next journey leads, whatever it says itself.
    destination: Option<Replayer>,
}

/// It works in the folder that it is started in.
pub fn serve(args: &[OsString]) -> ExitCode {
    let Err(failure) = start(args).and_then(|(service, listener)| service.serve(&listener));
    answer(&RecorderAnswer::Failed(failure));
    ExitCode::FAILURE
}

fn start(args: &[OsString]) -> Outcome<(Service, UnixListener)> {
    let [setup, program, args @ ..] = args else { return Err(ReplayFailure::NotStarted) };
    let setup: RecorderSetup = serde_json::from_slice(setup.as_encoded_bytes()).map_err(io::Error::other)?;
    let listener = UnixListener::bind(SOCKET)?;

    let mut command = Command::new(program);
    command.args(args).arg(os::AWAITS_TRACER).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut launcher = command.spawn()?;
    let waiter = Rc::new(TraceWaiter::new()?);
    launcher.stdout.take().ok_or(ReplayFailure::NotStarted)?.read_exact(&mut [0])?;
    Tracee(launcher.id()).seize()?;
    drop(launcher.stdin.take());
    run_to_program(Tracee(launcher.id()), &waiter)?;
    let target = StubTarget::new(Playhead::new(Front::begin(launcher.id(), waiter.clone(), &setup)?), &setup.triple)?;
    Ok((
        Service {
            target,
            waiter,
            setup,
            journey: None,
            signal: None,
            search: None,
            pursuit: None,
            tourist: None,
            waypoints: Vec::new(),
            destination: None,
        },
        listener,
    ))
}

fn sight_in(replayer: &mut Replayer) -> Outcome<Sight> {
    replayer.show()?;
    Ok(replayer.moment.sight(replayer.fork.pid, replayer.shown_thread()))
}

impl Service {
    fn serve(mut self, listener: &UnixListener) -> Outcome<std::convert::Infallible> {
        loop {
            // After the program's end, a debugger can come again for its past.
            while !self.answer_until(listener) {}
            self.target.orders = Orders::default();
            let mut conversation = Conversation::begin(listener.accept()?.0, &mut self.target)?;
            loop {
                match conversation.turn() {
                    Turn::Debuggers if self.answer_until(&conversation.socket) => {
                        conversation.listen(&mut self.target)?
                    }
                    Turn::Debuggers => {}
                    Turn::Programs => self.resume(&mut conversation)?,
                    Turn::Detached => break self.target.playhead.front.release()?,
                    Turn::Killed => break self.target.playhead.front.kill(),
                    Turn::Over => break,
                }
            }
        }
    }

    /// Answers the server, and waits. Returns whether `source` can be read.
    fn answer_until(&mut self, source: &impl AsFd) -> bool {
        while let Some(request) = self.waiter.take_request() {
            answer(&self.handle(request).unwrap_or_else(RecorderAnswer::Failed));
        }
        self.waiter.sleep(None, Some(source.as_fd()))
    }

    fn resume(&mut self, conversation: &mut Conversation) -> Outcome<()> {
        self.waiter.heed(Some(conversation.socket.try_clone()?.into()));
        let StubTarget { playhead, orders, .. } = &mut self.target;
        // LLDB names each thread when one gets a signal, and means those that are born later too.
        orders.is_locked &= playhead.thread_ids().iter().any(|id| !orders.named.contains_key(id));
        let tidings = match self.journey.take() {
            Some(journey) => match self.destination.take() {
                Some(replayer) => playhead.go_to(replayer),
                None => playhead.go_back(&journey, orders),
            },
            None => {
                let exists = |playhead: &Playhead, address: u64| !playhead.space().memory.read(address, 1).is_empty();
                let absent: Vec<u64> =
                    orders.breakpoints.iter().copied().filter(|own| !exists(playhead, *own)).collect();
                let tidings = playhead.run(orders)?;
                // A debugger forgets the breakpoints of a library that is unloaded, and does not say so.
                orders.breakpoints.retain(|own| absent.contains(own) || exists(playhead, *own));
                tidings
            }
        };
        self.waiter.heed(None);
        self.signal = None;
        match tidings {
            Tidings::Signalled(_, info) => self.signal = Some(info),
            Tidings::Paused(_) => self.waiter.forget_call(),
            Tidings::Executed => {
                let front = Front::begin(playhead.front.space.pid, self.waiter.clone(), &self.setup)?;
                self.target = StubTarget::new(Playhead::new(front), &self.setup.triple)?;
            }
            _ => {}
        }
        Ok(conversation.report(tidings, &mut self.target)?)
    }

    fn guide(&mut self, request: TourRequest) -> Outcome<RecorderAnswer> {
        let front = &mut self.target.playhead.front;
        match (request, &mut self.tourist) {
            (TourRequest::Begin, _) => {
                self.waiter.forget_call();
                front.tape.check_files()?;
                front.mark_present()?;
                self.tourist = Some(Tourist::new(&front.timeline.marks[0], &front.tape)?);
            }
            (TourRequest::End, _) => self.tourist = None,
            (TourRequest::ForgetDestination, _) => self.destination = None,
            (TourRequest::MakeDestination, tourist) => {
                let mut replayer = tourist.take().ok_or(ReplayFailure::Stuck)?.replayer;
                replayer.end_survey()?;
                replayer.show()?;
                self.destination = Some(replayer);
            }
            (_, None) => return Err(ReplayFailure::Stuck),
            (TourRequest::Survey(plan), Some(tourist)) => tourist.survey(plan)?,
            (TourRequest::Keep, Some(tourist)) => tourist.keep()?,
            (TourRequest::GoToBookmark, Some(tourist)) => tourist.go_to_bookmark()?,
            (TourRequest::Lap(plan), Some(tourist)) => {
                let last = plan.last.and_then(|index| self.waypoints.get(index));
                return Ok(RecorderAnswer::Lap(tourist.lap(&plan, &front.timeline, last)?));
            }
            (TourRequest::GoTo(moment), Some(tourist)) => {
                return Ok(RecorderAnswer::Arrived(tourist.go_to(moment, &front.timeline)?));
            }
            (TourRequest::Look, Some(tourist)) => return Ok(RecorderAnswer::Sight(sight_in(&mut tourist.replayer)?)),
            (TourRequest::Counts, Some(tourist)) => return Ok(RecorderAnswer::Counts(tourist.replayer.counts())),
        }
        Ok(RecorderAnswer::Done)
    }

    fn handle(&mut self, request: RecorderRequest) -> Outcome<RecorderAnswer> {
        let playhead = &mut self.target.playhead;
        match request {
            RecorderRequest::Status => {}
            RecorderRequest::Switches => return Ok(RecorderAnswer::Switches(playhead.front.forced_switches())),
            // The waiter has seen to these.
            RecorderRequest::Pause
            | RecorderRequest::WithdrawPause
            | RecorderRequest::HoldChildren(_)
            | RecorderRequest::LetChildGo => {}
            RecorderRequest::GoBack(journey) => self.journey = Some(journey),
            RecorderRequest::UseSieves(sieves) => self.target.orders.sieves = sieves.into_iter().map(Rc::new).collect(),
            RecorderRequest::Restore => {
                self.journey = None;
                playhead.restore()?;
            }
            RecorderRequest::Look => {
                playhead.restore()?;
                return Ok(RecorderAnswer::Sight(playhead.moment().sight(playhead.space().pid, playhead.current())));
            }
            RecorderRequest::FindWrites(range) => {
                let watches = Vec::from([WatchedRange { range, sees_reads: false }]);
                self.waiter.forget_call();
                let mut search = playhead.search(Interests { watches, sees_effects: true, ..Interests::default() })?;
                search.ends_with_memory = true;
                self.search = Some((search, None));
            }
            RecorderRequest::NextWrite => {
                let (search, latest) = self.search.as_mut().ok_or(ReplayFailure::Stuck)?;
                *latest = None;
                *latest = search.next(&mut playhead.front.timeline)?;
                let Some(SearchHit { replayer, encounter: Encounter::Watch(address, author), before }) = latest else {
                    return Ok(RecorderAnswer::Write(None));
                };
                let sight = sight_in(replayer)?;
                let write = FoundWrite { sight, address: *address, before: std::mem::take(before), author: *author };
                return Ok(RecorderAnswer::Write(Some(write)));
            }
            RecorderRequest::MakeWriteDestination => {
                self.destination = self.search.as_mut().and_then(|(_, latest)| latest.take()).map(|hit| hit.replayer);
            }
            RecorderRequest::AddWaypoint => self.waypoints.push(match &mut self.search {
                Some((_, Some(hit))) => hit.replayer.mark(&mut playhead.front.timeline)?,
                _ => playhead.mark()?,
            }),
            RecorderRequest::ForgetWaypoints => self.waypoints.clear(),
            RecorderRequest::EndSearch => (self.search, self.pursuit) = (None, None),
            RecorderRequest::Pursue(memory) => {
                self.waiter.forget_call();
                self.pursuit = Some(Pursuit::new(playhead.mark()?, memory, &playhead.front.tape));
            }
            RecorderRequest::NextClue(fence) => {
                let pursuit = self.pursuit.as_mut().ok_or(ReplayFailure::Stuck)?;
                return Ok(RecorderAnswer::Clue(pursuit.next(fence, &mut playhead.front.timeline)?));
            }
            RecorderRequest::FollowOperand(index) => {
                self.pursuit.as_mut().ok_or(ReplayFailure::Stuck)?.follow_operand(index)
            }
            RecorderRequest::Tour(request) => return self.guide(request),
        }
        Ok(RecorderAnswer::Status(RecorderStatus {
            program: playhead.front.space.pid,
            shown: playhead.shown_process(),
            is_past: playhead.is_past(),
            is_revisit: playhead.is_revisit,
            landing: playhead.landing.clone(),
            signal: self.signal.map(|info| info.0.into()),
            unrecordable: playhead.front.unrecordable.clone(),
            has_read_clock: playhead.front.space.memory.read(playhead.front.space.area.clock_note(), 1) == [1],
            sieve_room: playhead.front.space.area.sieve_room(),
            unplaced: playhead.front.traps.unscreened(),
            last_checkpoint: playhead.front.timeline.latest_fork().map(|fork| fork.pid),
        }))
    }
}
