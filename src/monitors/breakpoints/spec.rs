//! What was asked of a breakpoint. It can be given to another run or another process.

use super::rows::Rows;
use crate::inspect::checking::parse_passive;
use crate::inspect::{Inspector, MemoryObject};
use crate::model::{Access, KernelEvent, Location, Result, ThreadId, split_condition};
use parking_lot::Mutex;
use std::sync::Arc;

#[derive(Clone)]
pub struct Spec {
    /// The location or expression, as the user gave it.
    pub typed: String,
    pub trigger: Trigger,
    pub condition: Option<String>,
    pub ignore_count: u64,
    pub temporary: bool,
    pub action: Action,
}

#[derive(Clone)]
pub enum Trigger {
    Code(Location),
    Data(Watch),
    Kernel(KernelEvent),
    /// Made by a raw command. It lasts as long as the debugger does.
    Foreign,
}

#[derive(Clone)]
pub struct Watch {
    /// `None` until the program has started.
    pub object: Option<MemoryObject>,
    pub access: Access,
    /// It is a global, and so is watched again in the next run.
    pub outlives_run: bool,
}

/// Told of each write, with the old and the new value. Returns whether the program is to stop.
pub type WriteObserver = Arc<dyn Fn(&Inspector<'_>, ThreadId, &str, &str) -> bool + Send + Sync>;

#[derive(Clone)]
pub enum Action {
    Stop,
    /// Stops as the goal of one resume, and is gone at the next stop, wherever that is.
    Reach,
    Log(Vec<String>),
    Trace(Trace),
    Observe(WriteObserver),
}

#[derive(Clone)]
pub struct Trace {
    pub expressions: Vec<String>,
    pub until: Option<String>,
    /// Stop after each this many rows.
    pub batch: u64,
    pub rows: Arc<Mutex<Rows>>,
    /// Whether the rows also go to the log stream, from which they can be paged.
    pub is_logged: bool,
}

impl Spec {
    /// The location is as it was typed. Placing the breakpoint works out what that means in the program.
    pub fn typed(location: &str) -> Result<Self> {
        let trigger = match KernelEvent::parse(location) {
            Some(event) => Trigger::Kernel(event),
            None => Trigger::Code(Location::parse(location)?),
        };
        Ok(Self::new(location.trim().to_owned(), trigger))
    }

    /// Reads `LOCATION` or `LOCATION if CONDITION`.
    pub fn with_condition(entry: &str) -> Result<Self> {
        let (location, Some(condition)) = split_condition(entry) else { return Self::typed(entry) };
        parse_passive(condition)?;
        Ok(Self { condition: Some(condition.to_owned()), ..Self::typed(location)? })
    }

    pub fn new(typed: String, trigger: Trigger) -> Self {
        Self { typed, trigger, condition: None, ignore_count: 0, temporary: false, action: Action::Stop }
    }

    pub fn location(&self) -> Option<&Location> {
        if let Trigger::Code(location) = &self.trigger { Some(location) } else { None }
    }

    pub fn watch(&self) -> Option<&Watch> {
        if let Trigger::Data(watch) = &self.trigger { Some(watch) } else { None }
    }

    pub fn kernel_event(&self) -> Option<&KernelEvent> {
        if let Trigger::Kernel(event) = &self.trigger { Some(event) } else { None }
    }

    /// Whether it is armed anew in each process, at `main`.
    pub fn needs_process(&self) -> bool {
        matches!(self.trigger, Trigger::Data(_) | Trigger::Kernel(_))
    }

    /// Whether it names a line or a function, which some library may have.
    pub fn is_by_name(&self) -> bool {
        matches!(self.location(), Some(Location::Line { .. } | Location::Function { .. }))
    }

    /// Whether its expressions are evaluated where the program stops.
    pub fn is_in_code(&self) -> bool {
        self.is_by_name() || matches!(self.location(), Some(Location::Address(_)))
    }

    /// What is recorded at each hit.
    pub fn columns(&self) -> &[String] {
        match &self.action {
            Action::Log(expressions) => expressions,
            Action::Trace(trace) => &trace.expressions,
            Action::Stop | Action::Reach | Action::Observe(_) => &[],
        }
    }

    /// The condition that ends a trace.
    pub fn until(&self) -> Option<&String> {
        if let Action::Trace(trace) = &self.action { trace.until.as_ref() } else { None }
    }
}
