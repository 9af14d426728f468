//! What the table says of a tool, and the schema that follows from it.

use super::call::Call;
use super::failure::ToolResult;
use super::params::{INDEX, Param, ParamShape, optional};
use crate::model::State;
use crate::render::Text;
use crate::render::advice::ToolName;
use serde_json::{Map, Value, json};

pub const THREAD: Param = optional("thread", INDEX, "");
const FRAME: Param = optional("frame", INDEX, "");
const TIMEOUT: Param = optional("timeout", ParamShape::Seconds, "Seconds");
const DEBUGGER_ID: Param = optional("debugger_id", INDEX, "");

pub struct Tool {
    pub name: ToolName,
    pub about: &'static str,
    pub effect: Effect,
    pub states: &'static [State],
    pub(super) handler: fn(&mut Call<'_>) -> ToolResult<Text>,
    pub(super) own_params: &'static [Param],
    pub(super) traits: &'static [Trait],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Changes what the debugger holds, and not the program.
    Arranges,
    /// Ends or replaces a process.
    Ends,
    /// Runs the program's code, which can do anything.
    Runs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trait {
    /// Takes no `debugger_id`.
    Global,
    /// Is about every instance, so whichever `debugger_id` it is given means nothing.
    IgnoresDebuggerId,
    /// Takes `timeout`, and waits for the program.
    Resumes,
    /// Takes `thread` and `frame`.
    InFrame,
    /// Is answered while other calls are at work.
    Urgent,
    /// Works on a running program, but first gives a resume that was sent with it time to stop.
    PrefersPaused,
    /// Is part of `--tools core`.
    Core,
    /// Needs a program that this instance launched.
    OwnProgram,
    /// Makes no sense on a process that was attached to.
    NotAttached,
    /// Makes no sense on a core file.
    Live,
    /// Finds writes by running the program again, where a watchpoint could catch the next one.
    Replays,
    /// Also works on a run that is over, if that was recorded.
    UsesRecording,
    /// Has something to say when the process and its debugger are gone.
    PostMortem,
    /// Would take the place of the debugger that is at work.
    StartsDebugger,
}

impl Tool {
    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn params(&self) -> Vec<Param> {
        let mut params = self.own_params.to_vec();
        if self.has(Trait::InFrame) {
            params.extend([THREAD, FRAME]);
        }
        if self.has(Trait::Resumes) {
            params.push(TIMEOUT);
        }
        if !self.has(Trait::Global) {
            params.push(DEBUGGER_ID);
        }
        params
    }

    pub fn schema(&self) -> Map<String, Value> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for param in self.params() {
            properties.insert(param.name.to_owned(), param.schema());
            if param.is_required {
                required.push(param.name);
            }
        }
        let mut schema = Map::new();
        schema.insert("type".to_owned(), json!("object"));
        schema.insert("properties".to_owned(), properties.into());
        if !required.is_empty() {
            schema.insert("required".to_owned(), json!(required));
        }
        schema
    }
}
