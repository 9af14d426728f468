//! The server's end of a recorder.

use super::messages::{
    FoundWrite, Journey, ROLE, RecorderAnswer, RecorderRequest, RecorderSetup, RecorderStatus, SOCKET, Sight,
    TourRequest,
};
use crate::model::{Confinement, ForcedSwitch, Invocation, Pid, ReplayFailure, Sieve};
use crate::os::{self, Supervised};
use parking_lot::Mutex;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

pub const CAN_RECORD: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));
/// For what takes no replay, and for a replay to notice that it is to stop.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
const ENDING_LIMIT: Duration = Duration::from_secs(3);
const GLANCE: Duration = Duration::from_millis(50);

pub(super) type Answered<T> = Result<T, ReplayFailure>;

/// Called while the recorder keeps a new child of the program stopped.
type ChildHook = Box<dyn Fn() + Send>;

/// `None` once the recorder is to end.
struct Requests(Mutex<Option<ChildStdin>>);

impl Requests {
    fn send(&self, request: &RecorderRequest) {
        if let (Some(pipe), Ok(line)) = (&mut *self.0.lock(), serde_json::to_string(request)) {
            // If it has gone, the lack of an answer says so.
            let _ = pipe.write_all(format!("{line}\n").as_bytes());
        }
    }
}

/// Dropping it ends the recorder, the program and all that it has started.
pub struct RecorderLink {
    process: Supervised,
    requests: Arc<Requests>,
    child_hook: Arc<Mutex<Option<ChildHook>>>,
    answers: Mutex<Receiver<RecorderAnswer>>,
    known: Mutex<RecorderStatus>,
}

impl RecorderLink {
    /// Leaves the program at its first instruction.
    pub fn start(
        invocation: &Invocation,
        scratch: &Path,
        setup: &RecorderSetup,
        confinement: Option<Confinement>,
    ) -> Answered<Self> {
        let launcher = os::exec_wrapper(invocation, scratch)?.ok_or(ReplayFailure::OtherProcessor)?;
        let mut command = Command::new(os::own_executable()?);
        command.arg(ROLE).arg(serde_json::to_string(setup).map_err(std::io::Error::other)?).args(launcher);
        let (process, requests, output) = Supervised::spawn(&command, confinement)?;
        let (sender, answers) = mpsc::channel();
        let requests = Arc::new(Requests(Some(requests).into()));
        let link =
            Self { process, requests, child_hook: Arc::default(), answers: answers.into(), known: Mutex::default() };
        let (requests, child_hook) = (link.requests.clone(), link.child_hook.clone());
        std::thread::Builder::new().name("recorder".into()).spawn(move || {
            let lines = BufReader::new(output).lines().map_while(Result::ok);
            for answer in lines.map_while(|line| serde_json::from_str(&line).ok()) {
                if matches!(answer, RecorderAnswer::ChildHeld) {
                    child_hook.lock().iter().for_each(|hook| hook());
                    requests.send(&RecorderRequest::LetChildGo);
                } else {
                    let _ = sender.send(answer);
                }
            }
        })?;
        link.status()?;
        Ok(link)
    }

    pub fn socket(&self) -> PathBuf {
        self.process.scratch().join(SOCKET)
    }

    pub fn process(&self) -> &Supervised {
        &self.process
    }

    /// As of the latest answer.
    pub fn known(&self) -> RecorderStatus {
        self.known.lock().clone()
    }

    pub fn program(&self) -> Pid {
        self.known.lock().program
    }

    pub fn is_past(&self) -> bool {
        self.known.lock().is_past
    }

    /// A replay is interrupted once `is_wanted` says no.
    pub(super) fn ask(&self, request: &RecorderRequest, is_wanted: &dyn Fn() -> bool) -> Answered<RecorderAnswer> {
        let answers = self.answers.lock();
        self.requests.send(request);
        let mut deadline = None;
        let answer = loop {
            match answers.recv_timeout(GLANCE) {
                Ok(answer) => break answer,
                Err(RecvTimeoutError::Timeout) if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    // A late answer would be taken for that of the next request.
                    self.end();
                    return Err(ReplayFailure::Stuck);
                }
                Err(RecvTimeoutError::Timeout) if deadline.is_none() && !is_wanted() => {
                    self.pause();
                    deadline = Some(Instant::now() + ANSWER_LIMIT);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(ReplayFailure::Gone(self.process.last_words())),
            }
        };
        if deadline.is_some() {
            self.withdraw_pause();
        }
        match answer {
            RecorderAnswer::Failed(failure) => Err(failure),
            answer => Ok(answer),
        }
    }

    /// For what takes no long replay.
    pub(super) fn ask_briefly(&self, request: &RecorderRequest) -> Answered<RecorderAnswer> {
        let start = Instant::now();
        self.ask(request, &|| start.elapsed() < ANSWER_LIMIT)
    }

    fn tell(&self, request: &RecorderRequest) -> Answered<RecorderStatus> {
        let RecorderAnswer::Status(status) = self.ask_briefly(request)? else { return Err(ReplayFailure::Stuck) };
        self.known.lock().clone_from(&status);
        Ok(status)
    }

    pub fn pause(&self) {
        self.requests.send(&RecorderRequest::Pause);
    }

    pub fn withdraw_pause(&self) {
        self.requests.send(&RecorderRequest::WithdrawPause);
    }

    pub fn hold_children(&self, hook: Option<ChildHook>) {
        self.requests.send(&RecorderRequest::HoldChildren(hook.is_some()));
        *self.child_hook.lock() = hook;
    }

    /// This and all that follow need a program that stands still.
    pub fn status(&self) -> Answered<RecorderStatus> {
        self.tell(&RecorderRequest::Status)
    }

    /// The debugger's next resume, of whatever kind, makes the journey.
    pub fn go_back(&self, journey: Journey) -> Answered<()> {
        self.tell(&RecorderRequest::GoBack(journey))?;
        self.known.lock().is_past = true;
        Ok(())
    }

    /// While a write that was found is looked at: the next journey leads there.
    pub fn make_write_destination(&self) -> Answered<()> {
        self.tell(&RecorderRequest::MakeWriteDestination).map(drop)
    }

    /// While a write that was found is looked at, it is that write; otherwise the moment that is shown.
    pub fn add_waypoint(&self) -> Answered<()> {
        self.tell(&RecorderRequest::AddWaypoint).map(drop)
    }

    pub fn forget_waypoints(&self) {
        // A recorder that has gone has none.
        let _ = self.tell(&RecorderRequest::ForgetWaypoints);
    }

    pub fn forget_destination(&self) -> Answered<()> {
        self.ask_briefly(&RecorderRequest::Tour(TourRequest::ForgetDestination)).map(drop)
    }

    pub fn use_sieves(&self, sieves: Vec<Sieve>) -> Answered<()> {
        self.tell(&RecorderRequest::UseSieves(sieves)).map(drop)
    }

    /// Undoes what the debugger has done in the past. For a run that is over, it shows the last moment.
    pub fn restore(&self) -> Answered<RecorderStatus> {
        self.tell(&RecorderRequest::Restore)
    }

    /// Those that a shuffled run has had so far.
    pub fn switches(&self) -> Answered<Vec<ForcedSwitch>> {
        match self.ask_briefly(&RecorderRequest::Switches)? {
            RecorderAnswer::Switches(switches) => Ok(switches),
            _ => Err(ReplayFailure::Stuck),
        }
    }

    pub fn look(&self) -> Answered<Sight> {
        match self.ask_briefly(&RecorderRequest::Look)? {
            RecorderAnswer::Sight(sight) => Ok(sight),
            _ => Err(ReplayFailure::Stuck),
        }
    }

    /// Gives `take` the writes to `memory` before this moment, the latest first, for as long as it returns true.
    pub fn find_writes(
        &self,
        memory: Range<u64>,
        is_wanted: &dyn Fn() -> bool,
        take: &mut dyn FnMut(FoundWrite) -> bool,
    ) -> Answered<()> {
        self.tell(&RecorderRequest::FindWrites(memory))?;
        scopeguard::defer! {
            let _ = self.tell(&RecorderRequest::EndSearch);
        }
        while let RecorderAnswer::Write(Some(write)) = self.ask(&RecorderRequest::NextWrite, is_wanted)? {
            if !take(write) {
                break;
            }
            if !is_wanted() {
                return Err(ReplayFailure::Interrupted);
            }
        }
        Ok(())
    }

    pub fn end(&self) {
        self.requests.0.lock().take();
    }
}

impl Drop for RecorderLink {
    fn drop(&mut self) {
        self.end();
        self.process.wait(ENDING_LIMIT);
    }
}
