//! The part of an instance that never waits for its session: its status, interrupts, and being ended.

use super::board::Board;
use super::config::Config;
use super::family::Family;
use super::membership::Membership;
use super::status::Status;
use crate::control::{PAUSE_RETRY, Transition};
use crate::model::{Cause, InstanceId, News, Notice, Result, RunError, State};
use crate::symbols::source::Sources;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// What all instances have in common.
pub struct Commons {
    pub config: Config,
    pub board: Board,
    pub sources: Arc<Sources>,
}

pub struct Shared {
    pub commons: Arc<Commons>,
    pub(super) membership: Box<dyn Membership>,
    status: Mutex<Status>,
    /// An interrupt came between two runs of a series.
    has_missed_interrupt: AtomicBool,
    /// A second run that a call on this instance is waiting for. An interrupt goes to that.
    proxy: Mutex<Weak<Shared>>,
}

impl Shared {
    pub(super) fn new(commons: Arc<Commons>, id: Option<InstanceId>, membership: Box<dyn Membership>) -> Arc<Self> {
        Arc::new(Self {
            commons,
            membership,
            status: Mutex::new(Status::new(id)),
            has_missed_interrupt: AtomicBool::new(false),
            proxy: Mutex::default(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.commons.config
    }

    pub fn board(&self) -> &Board {
        &self.commons.board
    }

    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub fn state(&self) -> State {
        self.status.lock().state()
    }

    pub fn family(&self) -> Arc<Family> {
        self.status.lock().family.clone()
    }

    /// Every instance that has a number, this one included.
    pub fn listed(&self) -> Vec<Status> {
        self.membership.listed()
    }

    /// For a change that ends no wait.
    pub(super) fn edit<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        change(&mut self.status.lock())
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        let result = self.edit(change);
        self.board().ring();
        result
    }

    /// Ends a wait. If no call is waiting, the news is kept for the next reply.
    pub(super) fn settle(&self, transition: Transition, news: News, is_handover: bool) {
        self.update(|status| {
            let is_unheard = status.waiters == 0 || matches!(news, News::NotCaught(_));
            if status.apply(transition)
                && is_unheard
                && let Some(id) = status.id
            {
                self.board().announce(Notice { id, news, is_handover });
            }
        });
    }

    /// Counts the caller as waiting until the guard is dropped, so that a stop goes to it and makes no notice.
    pub fn waiting(&self) -> impl Drop + '_ {
        self.edit(|status| status.waiters += 1);
        scopeguard::guard(self, |shared| shared.update(|status| status.waiters -= 1))
    }

    /// Asks a running program to stop, and to report `cause` when it has. It waits for nothing.
    pub fn request_pause(&self, cause: Cause) {
        let status = self.status.lock();
        if let (State::Running, Some(pauser)) = (status.state(), &status.pauser) {
            pauser.interrupt(cause);
        }
    }

    /// Stops a running program and waits for that to be seen.
    pub fn pause(&self) -> Result<()> {
        // Under the lock, so that the interrupt is for the resume that the caller has seen.
        let status = self.status.lock();
        let (State::Running, Some(pauser)) = (status.state(), status.pauser.clone()) else { return Ok(()) };
        let mut interrupt = pauser.interrupt(Cause::Interrupted);
        let stops = status.stops;
        drop(status);

        let has_stopped = || self.edit(|status| status.state() != State::Running || status.stops != stops);
        loop {
            if self.board().wait_until(PAUSE_RETRY, has_stopped) {
                return Ok(());
            }
            if !interrupt.insist(Instant::now()) {
                break;
            }
        }
        let obstacle = pauser.obstacle()?;
        if has_stopped() { Ok(()) } else { Err(RunError::NotInterrupted(obstacle).into()) }
    }

    /// Remembers an interrupt for a call that is between two runs.
    pub fn note_interrupt(&self) {
        self.has_missed_interrupt.store(true, Ordering::Relaxed);
    }

    pub fn take_missed_interrupt(&self) -> bool {
        self.has_missed_interrupt.swap(false, Ordering::Relaxed)
    }

    /// Sends interrupts to `other` until the guard is dropped.
    pub fn lend_interrupt<'a>(&'a self, other: &Arc<Self>) -> impl Drop + use<'a> {
        *self.proxy.lock() = Arc::downgrade(other);
        scopeguard::guard(self, |shared| *shared.proxy.lock() = Weak::new())
    }

    /// The instance that an interrupt of this one is meant for.
    pub fn proxy(&self) -> Option<Arc<Self>> {
        self.proxy.lock().upgrade()
    }

    /// Ends the instance for good, and waits a little for its processes to go.
    pub fn end(&self) {
        for keeper in self.close().keepers() {
            keeper.wait(Duration::from_secs(3));
        }
    }

    /// Ends the instance for good, without waiting for its session. Returns it with the keepers that are on their way out.
    pub fn close(&self) -> Status {
        let last = self.update(|status| {
            status.apply(Transition::Close);
            self.board().withdraw_notice(status.id);
            if let Some(pauser) = status.pauser.take() {
                drop(pauser.letting_go());
            }
            let last = status.clone();
            status.backend = None;
            status.recorder = None;
            last
        });
        if let Some(backend) = &last.backend {
            backend.hang_up();
        }
        if let Some(recorder) = &last.recorder {
            recorder.end();
        }
        last
    }
}
