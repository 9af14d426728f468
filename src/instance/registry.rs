//! All instances, and the news that passes between them.

use super::{Family, Instance, Status};
use crate::backend::Kind;
use crate::backend::discovery::Finder;
use crate::model::{InstanceId, Result, State, refuse};
use crate::symbols::source::Sources;
use parking_lot::{Condvar, Mutex};
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const MAX_NOTICES: usize = 64;
/// Instances whose process has ended stay listed, up to this many.
const MAX_FINISHED: usize = 32;

#[derive(Debug, Clone)]
pub struct Config {
    pub finder: Finder,
    /// The debugger that the user pinned.
    pub backend: Option<Kind>,
    /// Take LLDB for GCC's programs too.
    pub prefers_lldb: bool,
    pub run_timeout: Duration,
    pub source_map: Vec<(PathBuf, PathBuf)>,
    pub init_file: Option<PathBuf>,
    pub max_instances: usize,
    pub code_patching: bool,
    /// Leave a waitfor to the debugger, where it has one. LLDB's is good on macOS, and misses short programs on Linux.
    pub debugger_waits: bool,
}

pub struct Registry {
    pub config: Config,
    pub sources: Sources,
    table: Mutex<Table>,
    /// Counts changes to any instance, so that one wait can cover them all.
    changes: Mutex<u64>,
    changed: Condvar,
}

#[derive(Default)]
struct Table {
    listed: BTreeMap<InstanceId, Arc<Instance>>,
    /// Unlisted instances that no call holds: followed children, and launched programs that were detached.
    kept: Vec<Arc<Instance>>,
    all: Vec<Weak<Instance>>,
    last_id: InstanceId,
    notices: VecDeque<Notice>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub id: InstanceId,
    pub kind: NoticeKind,
    pub text: String,
    /// The instance was made for this event: a followed child stopped.
    pub is_handover: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoticeKind {
    WaitforTriggered,
    WaitforFailed,
    Stopped,
    Exited,
    DebuggerDied,
}

impl Registry {
    pub fn new(config: Config) -> Arc<Self> {
        let sources = Sources::new(config.source_map.clone());
        Arc::new(Self { config, sources, table: Mutex::default(), changes: Mutex::new(0), changed: Condvar::new() })
    }

    /// Instance #0 always exists.
    pub fn main(self: &Arc<Self>) -> Arc<Instance> {
        let mut table = self.table.lock();
        if let Some(main) = table.listed.get(&0) {
            return main.clone();
        }
        let main = Instance::new(self, Some(0));
        table.all.push(Arc::downgrade(&main));
        table.listed.insert(0, main.clone());
        main
    }

    pub fn get(self: &Arc<Self>, id: InstanceId) -> Result<Arc<Instance>> {
        let found = if id == 0 { Some(self.main()) } else { self.table.lock().listed.get(&id).cloned() };
        let Some(instance) = found else {
            let ids: Vec<_> =
                self.listed().iter().filter_map(|instance| Some(format!("#{}", instance.status().id?))).collect();
            refuse!(
                "there is no debugger #{id}; the instances are {}",
                if ids.is_empty() { "#0".into() } else { ids.join(", ") }
            );
        };
        Ok(instance)
    }

    pub fn listed(&self) -> Vec<Arc<Instance>> {
        self.table.lock().listed.values().cloned().collect()
    }

    pub(super) fn all(&self) -> Vec<Arc<Instance>> {
        self.table.lock().all.iter().filter_map(Weak::upgrade).collect()
    }

    /// An instance with no number yet. It ends when it is dropped, unless it is listed or kept.
    pub fn create(self: &Arc<Self>) -> Result<Arc<Instance>> {
        let instance = Instance::new(self, None);
        let mut table = self.table.lock();
        table.all.retain(|known| known.strong_count() > 0);
        let others: Vec<_> = table.all.iter().filter_map(Weak::upgrade).collect();
        table.all.push(Arc::downgrade(&instance));
        drop(table);
        let in_use =
            |status: &Status| !status.closed && (status.backend.is_some() || status.state == State::NotStarted);
        // A place is always kept for #0.
        if 1 + others.iter().map(|other| other.status()).filter(|status| status.id != Some(0) && in_use(status)).count()
            >= self.config.max_instances
        {
            refuse!(
                "all {} instances are in use; free one with debug_detach, end all with debug_stop, or start the server with a larger --max-instances",
                self.config.max_instances
            );
        }
        Ok(instance)
    }

    /// Gives the instance a number, by which calls can reach it.
    pub fn list(&self, instance: &Arc<Instance>) -> InstanceId {
        let is_finished =
            |instance: &Arc<Instance>| instance.status().backend.is_none() && instance.state() == State::Exited;
        let finished: Vec<_> =
            self.listed().into_iter().filter(|other| other.status().id != Some(0) && is_finished(other)).collect();
        finished.iter().rev().skip(MAX_FINISHED).for_each(|old| self.remove(old));
        let mut table = self.table.lock();
        table.last_id += 1;
        let id = table.last_id;
        table.kept.retain(|kept| !Arc::ptr_eq(kept, instance));
        table.listed.insert(id, instance.clone());
        instance.status.lock().id = Some(id);
        id
    }

    pub(super) fn keep(&self, instance: &Arc<Instance>) {
        self.table.lock().kept.push(instance.clone());
    }

    pub fn remove(&self, instance: &Arc<Instance>) {
        let id = instance.status().id;
        let mut table = self.table.lock();
        table.listed.retain(|_, listed| !Arc::ptr_eq(listed, instance));
        table.kept.retain(|kept| !Arc::ptr_eq(kept, instance));
        table.notices.retain(|notice| Some(notice.id) != id);
    }

    /// Ends the instances that hold children of a run that is over.
    pub(super) fn end_relatives(&self, family: &Arc<Family>) {
        let is_child =
            |instance: &Arc<Instance>| instance.status().mode.is_attached() && Arc::ptr_eq(&instance.family(), family);
        for child in self.all().into_iter().filter(is_child) {
            child.close();
            self.remove(&child);
        }
    }

    /// Ends every instance: kills what was launched, and detaches from the rest. The keepers finish the job if it
    /// takes longer than `patience`. Returns what each listed instance was.
    pub fn end_all(&self, patience: Duration) -> Vec<Status> {
        let instances = self.all();
        let before: Vec<Status> = self.listed().iter().map(|instance| instance.status()).collect();
        let old_table = std::mem::take(&mut *self.table.lock());
        let backends: Vec<_> = instances.iter().filter_map(|instance| instance.close()).collect();
        let deadline = Instant::now() + patience;
        backends
            .iter()
            .for_each(|backend| _ = backend.process().wait(deadline.saturating_duration_since(Instant::now())));
        drop(old_table);
        before
    }

    pub(super) fn announce(&self, notice: Notice) {
        let mut table = self.table.lock();
        if table.listed.contains_key(&notice.id) {
            // Only an instance's latest news is still true.
            table.notices.retain(|earlier| earlier.id != notice.id);
            table.notices.push_back(notice);
        }
        if table.notices.len() > MAX_NOTICES {
            table.notices.pop_front();
        }
        drop(table);
        self.ring();
    }

    /// Drops the news of an instance, because a reply has told it or it has become stale.
    pub fn withdraw_notice(&self, id: Option<InstanceId>) {
        self.table.lock().notices.retain(|notice| Some(notice.id) != id);
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.table.lock().notices.iter().cloned().collect()
    }

    /// Up to `most` pieces of news of instances other than `reader`. Each is handed out once.
    pub fn take_notices(&self, reader: Option<InstanceId>, most: usize) -> Vec<Notice> {
        let mut taken = Vec::new();
        self.table.lock().notices.retain(|notice| {
            let stays = Some(notice.id) == reader || taken.len() == most;
            taken.extend((!stays).then(|| notice.clone()));
            stays
        });
        taken
    }

    pub(super) fn ring(&self) {
        *self.changes.lock() += 1;
        self.changed.notify_all();
    }

    /// Calls `check` now and after every change, until it gives an answer or `limit` has passed.
    pub fn wait_for<T>(&self, limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
        let deadline = Instant::now() + limit;
        loop {
            let seen = *self.changes.lock();
            if let Some(answer) = check() {
                return Some(answer);
            }
            let mut changes = self.changes.lock();
            if Instant::now() >= deadline
                || self.changed.wait_while_until(&mut changes, |changes| *changes == seen, deadline).timed_out()
            {
                return None;
            }
        }
    }
}
