//! What is true of one debugger process, and is forgotten with it.

use super::cache;
use super::run::{DebuggerMonitors, Run};
use super::shared::Shared;
use crate::backend::memcheck::Memcheck;
use crate::backend::{Backend, EventSink, Setup};
use crate::control::{Formatters, Inbox, Surroundings};
use crate::model::{Confinement, DebuggerKind, Environment, Note, Result};
use crate::monitors::{Children, DetachedDebugInfo, FollowPolicy, Trespasses, Usage};
use crate::os::Follower;
use crate::replay::RecorderLink;
use std::cell::RefCell;
use std::sync::Arc;

/// Dropping it hangs up, at which the debugger kills a launched process or detaches from an attached one.
pub struct ActiveDebugger {
    pub backend: Arc<dyn Backend>,
    pub inbox: Arc<Inbox>,
    pub formatters: Arc<Formatters>,
    pub monitors: DebuggerMonitors,
    pub run: Option<Run>,
    /// It outlasts its run, as does what that run was given.
    pub recorder: Option<Arc<RecorderLink>>,
    pub recorded: Option<Arc<Surroundings>>,
    pub memcheck: Option<Arc<Memcheck>>,
    /// The user has changed it in ways that we do not know.
    pub has_had_raw_commands: bool,
    /// Otherwise its settings for that are the user's.
    pub keeps_index: bool,
    /// It has state from the last run that would spoil another: a recording's settings, or whatever it was doing when
    /// the process was killed from outside.
    pub is_spent: bool,
}

impl ActiveDebugger {
    /// Starts the first of `kinds` that works. The notes say what went wrong on the way.
    pub fn start(
        shared: &Arc<Shared>,
        kinds: &[DebuggerKind],
        env: &Environment,
        confinement: Option<Confinement>,
    ) -> Result<(Self, Vec<Note>)> {
        let config = shared.config();
        let root = config.cache.as_deref().filter(|_| kinds.contains(&DebuggerKind::Lldb));
        let bytecode_cache = root.and_then(cache::bytecode_folder);
        let mut setup = Setup { env: env.clone(), init_file: config.init_file.clone(), bytecode_cache, confinement };
        setup.env.entry("PATH".into()).or_insert_with(|| config.finder.search_path.to_string_lossy().into_owned());
        // Each debugger that is tried gets an inbox of its own, so the death of one is no news of the next.
        let latest_inbox = RefCell::new(Arc::default());
        let new_sink = || -> EventSink {
            let inbox = Arc::new(Inbox::default());
            latest_inbox.replace(inbox.clone());
            Box::new(move |event| inbox.push(event))
        };
        let (backend, failures) = config.finder.start(kinds, &setup, new_sink)?;

        let mut notes: Vec<_> = failures.into_iter().map(Note::DebuggerSkipped).collect();
        if let Some(words) = &backend.identity().init_file_failure {
            notes.push(Note::InitFileFailed(words.clone()));
        }
        let formatters = Arc::new(Formatters::default());
        if config.init_file.is_some() {
            formatters.expect_users_own();
        }
        let debugger = Self {
            monitors: DebuggerMonitors {
                children: children_for(shared, &backend),
                debug_info: DetachedDebugInfo::new(backend.clone()),
                usage: Usage::default(),
                trespasses: Trespasses::default(),
            },
            backend,
            inbox: latest_inbox.into_inner(),
            formatters,
            run: None,
            recorder: None,
            recorded: None,
            memcheck: None,
            has_had_raw_commands: false,
            keeps_index: false,
            is_spent: false,
        };
        Ok((debugger, notes))
    }

    pub fn kind(&self) -> DebuggerKind {
        self.backend.identity().kind
    }

    /// For a debugger that was started for another instance, and has run nothing.
    pub fn move_to(&mut self, shared: &Arc<Shared>) {
        self.monitors.children = children_for(shared, &self.backend);
    }
}

impl Drop for ActiveDebugger {
    fn drop(&mut self) {
        self.inbox.close();
        self.backend.hang_up();
        if let Some(recorder) = &self.recorder {
            recorder.end();
        }
    }
}

fn children_for(shared: &Arc<Shared>, backend: &Arc<dyn Backend>) -> Children {
    let policy = InstanceFollowPolicy { shared: shared.clone(), kind: backend.identity().kind };
    Children::new(backend.clone(), Box::new(policy))
}

struct InstanceFollowPolicy {
    shared: Arc<Shared>,
    kind: DebuggerKind,
}

impl FollowPolicy for InstanceFollowPolicy {
    fn wants_children(&self) -> bool {
        self.shared.family().follows_children() || self.shared.listed().iter().any(|other| other.awaited.is_some())
    }

    fn start_follower(&self) -> Option<Follower> {
        self.shared.membership.start_follower(&self.shared.family(), self.kind)
    }
}
