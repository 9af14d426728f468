//! What the bridge sends: events, and the replies to our requests.

use crate::backend::common::from_hex;
use crate::backend::{Halt, NativeBreakpoint, NativeId, Reason, TextValue};
use crate::model::{
    Anomaly, BackendError, BreakpointSite, BridgeError, Ending, Error, Exit, Frame, Pid, Place, Result, Shown,
    ThreadId, Variable,
};
use crate::os;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use std::path::PathBuf;

/// One line from the bridge.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BridgeMessage {
    Reply(BridgeReply),
    /// A stop is next in LLDB's queue, and stays there until we release it.
    Stopping {
        pid: Pid,
    },
    Stopped {
        halts: Vec<HaltMessage>,
    },
    Resumed {},
    Exited(ExitMessage),
}

#[derive(Deserialize)]
pub struct BridgeReply {
    pub id: u64,
    #[serde(default)]
    result: serde_json::Value,
    error: Option<ErrorMessage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ErrorMessage {
    /// In LLDB's words.
    Lldb(String),
    /// With LLDB's words for what stopped the call.
    CallUnwound(String),
    Bridge(BridgeError),
}

impl BridgeReply {
    pub fn into_result<T: DeserializeOwned>(self, request: &str) -> Result<T> {
        let error = match self.error {
            Some(ErrorMessage::Lldb(words)) => {
                return Err(Error::Debugger(words.trim().trim_start_matches("error: ").to_owned()));
            }
            Some(ErrorMessage::CallUnwound(cause)) => BackendError::CallUnwound { place: None, cause, signal: None },
            Some(ErrorMessage::Bridge(error)) => BackendError::Bridge(error),
            None => match serde_json::from_value(self.result) {
                Ok(result) => return Ok(result),
                Err(error) => {
                    BackendError::Bridge(BridgeError::Failed { request: request.into(), cause: error.to_string() })
                }
            },
        };
        Err(error.into())
    }
}

/// LLDB gives `None` or an empty string, as it pleases, for a text that it does not have.
pub struct OptionalText(pub Option<String>);

impl<'de> Deserialize<'de> for OptionalText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty())))
    }
}

impl OptionalText {
    pub fn or_empty(self) -> String {
        self.0.unwrap_or_default()
    }

    /// Paths come as hex, since they need not be UTF-8.
    pub fn into_path(self) -> Option<PathBuf> {
        self.0.map(|hex| os::path_from_bytes(&from_hex(&hex)))
    }
}

fn place(file: OptionalText, line: Option<u32>) -> Option<Place> {
    Some(Place { file: file.into_path()?, line: line? })
}

#[derive(Deserialize)]
pub struct HaltMessage {
    thread: ThreadId,
    #[serde(default)]
    pc: u64,
    reason: Option<HaltKind>,
    #[serde(default)]
    ids: Vec<u32>,
    detail: OptionalText,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum HaltKind {
    Breakpoint,
    Watchpoint,
    Done,
    Signal,
    Other,
}

impl From<HaltMessage> for Halt {
    fn from(halt: HaltMessage) -> Self {
        let reason = match halt.reason {
            Some(HaltKind::Breakpoint) => Reason::Hit(halt.ids.into_iter().map(NativeId::Breakpoint).collect()),
            Some(HaltKind::Watchpoint) => Reason::Hit(halt.ids.into_iter().map(NativeId::Watchpoint).collect()),
            Some(HaltKind::Done) => Reason::Done { returned: halt.detail.0 },
            Some(HaltKind::Signal) => Reason::Signal(halt.detail.or_empty()),
            Some(HaltKind::Other) => Reason::Other(Anomaly::Reported(halt.detail.or_empty())),
            None => Reason::Incidental,
        };
        Self { thread: halt.thread, pc: halt.pc, reason }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitMessage {
    Code(i32),
    Signal(String),
    Lost(String),
}

impl From<ExitMessage> for Exit {
    fn from(exit: ExitMessage) -> Self {
        match exit {
            ExitMessage::Code(code) => Self::Code(code),
            ExitMessage::Signal(name) => Self::Signal(name),
            ExitMessage::Lost(words) => Self::Other(Ending::LostByDebugger(words)),
        }
    }
}

#[derive(Deserialize)]
pub struct BreakpointMessage {
    id: u32,
    #[serde(default)]
    watch: bool,
    enabled: bool,
    description: String,
    condition: OptionalText,
    #[serde(default)]
    commands: bool,
    #[serde(default)]
    sites: Vec<SiteMessage>,
}

#[derive(Deserialize)]
struct SiteMessage {
    address: u64,
    function: OptionalText,
    file: OptionalText,
    line: Option<u32>,
}

impl From<BreakpointMessage> for NativeBreakpoint {
    fn from(message: BreakpointMessage) -> Self {
        let site = |site: SiteMessage| BreakpointSite {
            address: site.address,
            function: site.function.0,
            place: place(site.file, site.line),
        };
        Self {
            id: if message.watch { NativeId::Watchpoint(message.id) } else { NativeId::Breakpoint(message.id) },
            enabled: message.enabled,
            description: message.description,
            condition: message.condition.0,
            has_commands: message.commands,
            sites: message.sites.into_iter().map(site).collect(),
        }
    }
}

#[derive(Deserialize)]
pub struct FrameMessage {
    pc: u64,
    function: OptionalText,
    module: OptionalText,
    file: OptionalText,
    line: Option<u32>,
}

impl FrameMessage {
    pub fn into_frame(self, index: usize) -> Frame {
        Frame {
            index,
            pc: self.pc,
            function: self.function.0.filter(|name| !name.starts_with("___lldb_unnamed")),
            place: place(self.file, self.line),
            module: self.module.into_path(),
            is_user: false,
        }
    }
}

#[derive(Deserialize)]
pub struct VariableMessage {
    name: OptionalText,
    r#type: OptionalText,
    text: OptionalText,
    argument: bool,
}

impl From<VariableMessage> for Variable {
    fn from(variable: VariableMessage) -> Self {
        Self {
            name: variable.name.or_empty(),
            type_name: variable.r#type.0,
            value: variable.text.0.map(Shown::Leaf),
            is_argument: variable.argument,
        }
    }
}

#[derive(Deserialize)]
pub struct ValueMessage {
    text: String,
    r#type: OptionalText,
    address: Option<u64>,
}

impl From<ValueMessage> for TextValue {
    fn from(value: ValueMessage) -> Self {
        Self { text: value.text, type_name: value.r#type.0, address: value.address }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RawMessage {
    Finished { output: String, selected: Option<(ThreadId, usize)> },
    Resumed { skipped_lines: bool },
}
