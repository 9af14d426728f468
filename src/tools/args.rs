//! A call's arguments, once they are checked.

use super::failure::ToolResult;
use crate::model::{CommandLine, DebuggerKind, Environment, InstanceId};
use serde_json::{Map, Value};
use std::time::Duration;

#[derive(Default, Hash)]
pub struct Args(Map<String, Value>);

impl Args {
    /// Each value must be in the form that its parameter normalizes to.
    pub fn new(values: Map<String, Value>) -> Self {
        Self(values)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.text(name).map(str::to_owned)
    }

    /// For a parameter that the table marks as required.
    pub fn required(&self, name: &str) -> String {
        self.string(name).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    pub fn size(&self, name: &str) -> Option<usize> {
        self.number(name).map(|number| number as usize)
    }

    pub fn seconds(&self, name: &str) -> Option<Duration> {
        self.0.get(name)?.as_f64().map(Duration::from_secs_f64)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let Some(Value::Array(items)) = self.0.get(name) else { return Vec::new() };
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub fn variables(&self, name: &str) -> Option<Environment> {
        let variables = self.0.get(name)?.as_object()?;
        Some(variables.iter().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect())
    }

    pub fn command_line(&self, name: &str) -> ToolResult<Option<CommandLine>> {
        Ok(match self.0.get(name) {
            Some(Value::String(line)) => Some(CommandLine::parse(line, crate::os::BACKSLASH_ESCAPES)?),
            Some(_) => Some(CommandLine { words: self.list(name), ..CommandLine::default() }),
            None => None,
        })
    }

    pub fn instance_id(&self) -> InstanceId {
        self.number("debugger_id").unwrap_or(0) as InstanceId
    }

    pub fn backend(&self) -> Option<DebuggerKind> {
        match self.text("backend")? {
            "gdb" => Some(DebuggerKind::Gdb),
            "lldb" => Some(DebuggerKind::Lldb),
            _ => None,
        }
    }
}
