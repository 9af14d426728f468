//! All instances.

use super::board::Board;
use super::config::Config;
use super::family::Family;
use super::handle::Instance;
use super::membership::Membership;
use super::shared::{Commons, Shared};
use super::status::Status;
use crate::backend::Backend;
use crate::control::Inbox;
use crate::model::{DebuggerKind, InstanceId, Result, RunError, State};
use crate::os::Follower;
use crate::symbols::source::Sources;
use parking_lot::{Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// Instances whose process has ended stay listed, up to this many.
const MAX_FINISHED: usize = 32;
/// How often the driver checks that the process is still there.
const DRIVER_INTERVAL: Duration = Duration::from_millis(500);
const STACK_BYTES: usize = 8 << 20;

pub struct Registry {
    commons: Arc<Commons>,
    roster: Mutex<Roster>,
}

#[derive(Default)]
struct Roster {
    listed: BTreeMap<InstanceId, Arc<Instance>>,
    /// Unlisted instances that no call holds: followed children, and launched programs that were detached.
    kept: Vec<Arc<Instance>>,
    all: Vec<Weak<Instance>>,
    last_id: InstanceId,
}

/// For work that reads debug info, which takes a large stack.
pub(super) fn in_background(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    match std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(RunError::NoThread(error.to_string()).into()),
    }
}

impl Registry {
    pub fn new(config: Config) -> Arc<Self> {
        let sources = Arc::new(Sources::new(config.source_map.clone()));
        Arc::new(Self {
            commons: Arc::new(Commons { config, board: Board::default(), sources }),
            roster: Mutex::default(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.commons.config
    }

    pub fn board(&self) -> &Board {
        &self.commons.board
    }

    fn new_instance(self: &Arc<Self>, id: Option<InstanceId>) -> Arc<Instance> {
        Arc::new_cyclic(|instance| {
            let seat = Seat { registry: Arc::downgrade(self), instance: instance.clone() };
            Instance::new(Shared::new(self.commons.clone(), id, Box::new(seat)))
        })
    }

    /// Instance #0 always exists.
    pub fn main(self: &Arc<Self>) -> Arc<Instance> {
        let mut roster = self.roster.lock();
        if let Some(main) = roster.listed.get(&0) {
            return main.clone();
        }
        let main = self.new_instance(Some(0));
        roster.all.push(Arc::downgrade(&main));
        roster.listed.insert(0, main.clone());
        main
    }

    pub fn get(self: &Arc<Self>, id: InstanceId) -> Result<Arc<Instance>> {
        if id == 0 {
            return Ok(self.main());
        }
        let roster = self.roster.lock();
        if let Some(instance) = roster.listed.get(&id) {
            return Ok(instance.clone());
        }
        let mut known: Vec<_> = roster.listed.keys().copied().collect();
        if known.is_empty() {
            known.push(0);
        }
        Err(RunError::NoSuchInstance { id, known }.into())
    }

    pub fn listed(&self) -> Vec<Arc<Instance>> {
        self.roster.lock().listed.values().cloned().collect()
    }

    pub(super) fn all(&self) -> Vec<Arc<Instance>> {
        self.roster.lock().all.iter().filter_map(Weak::upgrade).collect()
    }

    /// An instance with no number yet. It ends when it is dropped, unless it is listed or kept.
    pub fn create(self: &Arc<Self>) -> Result<Arc<Instance>> {
        let instance = self.new_instance(None);
        let mut roster = self.roster.lock();
        roster.all.retain(|known| known.strong_count() > 0);
        let others: Vec<_> = roster.all.iter().filter_map(Weak::upgrade).collect();
        roster.all.push(Arc::downgrade(&instance));
        drop(roster);

        // A place is always kept for #0.
        let mut in_use = 1;
        for status in others.iter().map(|other| other.status()) {
            let holds_place = status.backend.is_some() || status.state() == State::NotStarted;
            if status.id != Some(0) && !status.is_closed() && holds_place {
                in_use += 1;
            }
        }
        let limit = self.config().max_instances;
        if in_use >= limit { Err(RunError::InstancesInUse(limit).into()) } else { Ok(instance) }
    }

    /// Gives the instance a number, by which calls can reach it.
    pub fn list(&self, instance: &Arc<Instance>) -> InstanceId {
        let is_finished =
            |status: Status| status.id != Some(0) && status.backend.is_none() && status.state() == State::Exited;
        let listed = self.listed();
        for old in listed.iter().filter(|other| is_finished(other.status())).rev().skip(MAX_FINISHED) {
            self.remove(old);
        }
        let mut roster = self.roster.lock();
        roster.last_id += 1;
        let id = roster.last_id;
        roster.kept.retain(|kept| !Arc::ptr_eq(kept, instance));
        roster.listed.insert(id, instance.clone());
        instance.edit(|status| status.id = Some(id));
        id
    }

    pub(super) fn keep(&self, instance: &Arc<Instance>) {
        self.roster.lock().kept.push(instance.clone());
    }

    pub(super) fn remove(&self, instance: &Arc<Instance>) {
        let mut roster = self.roster.lock();
        roster.listed.retain(|_, listed| !Arc::ptr_eq(listed, instance));
        roster.kept.retain(|kept| !Arc::ptr_eq(kept, instance));
        drop(roster);
        self.board().withdraw_notice(instance.status().id);
    }

    /// Ends every instance: kills what was launched, and detaches from the rest. The keepers finish the job if it
    /// takes longer than `patience`. Returns what each listed instance was.
    pub fn end_all(&self, patience: Duration) -> Vec<Status> {
        let instances = self.all();
        let before = self.listed().iter().map(|instance| instance.status()).collect();
        let _old_roster = std::mem::take(&mut *self.roster.lock());
        for instance in &instances {
            instance.prepare_end();
        }
        let closed: Vec<Status> = instances.iter().map(|instance| instance.close()).collect();
        let deadline = Instant::now() + patience;
        for keeper in closed.iter().flat_map(Status::keepers) {
            keeper.wait(deadline.saturating_duration_since(Instant::now()));
        }
        before
    }
}

/// One instance's place in the registry.
struct Seat {
    registry: Weak<Registry>,
    instance: Weak<Instance>,
}

impl Membership for Seat {
    fn serve(&self, backend: &dyn Backend, inbox: Arc<Inbox>) -> Result<()> {
        let registry = self.registry.clone();
        backend.process().announce_descendants(move |pid| registry.upgrade().is_some_and(|all| all.offer(pid)));
        let instance = self.instance.clone();
        in_background("driver", move || {
            while inbox.wait(DRIVER_INTERVAL)
                && let Some(instance) = instance.upgrade()
            {
                // A panic must not end the thread, or the instance would never see another stop. It has been logged.
                let _ = catch_unwind(AssertUnwindSafe(|| MutexGuard::unlock_fair(instance.session())));
            }
        })
    }

    fn list(&self) {
        if let (Some(registry), Some(instance)) = (self.registry.upgrade(), self.instance.upgrade()) {
            registry.list(&instance);
        }
    }

    fn unlist(&self, is_kept: bool) {
        let (Some(registry), Some(instance)) = (self.registry.upgrade(), self.instance.upgrade()) else { return };
        registry.remove(&instance);
        if is_kept {
            registry.keep(&instance);
        }
    }

    fn end_relatives(&self, family: &Arc<Family>) {
        let Some(registry) = self.registry.upgrade() else { return };
        for other in registry.all() {
            let status = other.status();
            if status.mode.is_attached() && Arc::ptr_eq(&status.family, family) {
                other.close();
                registry.remove(&other);
            }
        }
    }

    fn listed(&self) -> Vec<Status> {
        let Some(registry) = self.registry.upgrade() else { return Vec::new() };
        registry.listed().iter().map(|instance| instance.status()).collect()
    }

    fn start_follower(&self, family: &Arc<Family>, kind: DebuggerKind) -> Option<Follower> {
        Some(self.registry.upgrade()?.start_follower(family, kind))
    }
}
