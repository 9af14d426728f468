//! Parameters: their schemas, and reading arguments as leniently as clients need.

use super::table::Tool;
use crate::backend::Kind;
use crate::model::*;
use serde_json::{Map, Value, json};
use std::time::Duration;

const MAX_LINE_BYTES: usize = 8 << 10;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_ITEMS: usize = 10_000;
pub const MAX_SECONDS: f64 = 86_400.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// A path or a name, taken as it is.
    Name,
    /// An expression or a location, in which a line break is a blank.
    Code,
    /// Any text, which may be long or empty.
    Text,
    Choice(&'static [&'static str]),
    /// From the first number to the second.
    Integer(u64, u64),
    Seconds,
    Flag,
    CodeList,
    /// A command line in a string, or an array of its words.
    Words,
    Variables,
    /// As the original declares it: a JSON object in a string.
    VariablesInText,
}

#[derive(Debug, Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    pub is_required: bool,
}

impl Param {
    pub fn schema(&self) -> Value {
        let mut schema = match self.shape {
            Shape::Name | Shape::Code | Shape::Text | Shape::Words | Shape::VariablesInText => {
                json!({ "type": "string" })
            }
            Shape::Choice(choices) => json!({ "type": "string", "enum": choices }),
            Shape::Integer(..) => json!({ "type": "integer" }),
            Shape::Seconds => json!({ "type": "number" }),
            Shape::Flag => json!({ "type": "boolean" }),
            Shape::CodeList => json!({ "type": "array", "items": { "type": "string" } }),
            Shape::Variables => json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        };
        if !self.about.is_empty() {
            schema["description"] = self.about.into();
        }
        schema
    }

    /// The argument in its one proper form, or `None` if it stands for no argument.
    fn normalize(&self, value: Value) -> Result<Option<Value>, String> {
        let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        if value.is_null() || (is_blank && self.shape != Shape::Text) {
            return Ok(None);
        }
        // Some clients send numbers, arrays and objects as their JSON text.
        let decoded = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or(value.clone());
        let list = |items: &[Value], read: &dyn Fn(&Value) -> Result<String, String>| match items.len() {
            ..=MAX_ITEMS => items.iter().map(|item| read(item).map(Value::from)).collect::<Result<Value, _>>(),
            _ => Err(format!("has more than {MAX_ITEMS} items")),
        };
        Ok(Some(match (self.shape, &decoded) {
            (Shape::Name, _) => string(&value, MAX_LINE_BYTES)?.into(),
            (Shape::Code, _) => code(&value)?.into(),
            (Shape::Text, _) if value.as_str().is_some_and(|text| text.len() <= MAX_TEXT_BYTES) => value,
            (Shape::Text, _) => string(&value, MAX_TEXT_BYTES)?.into(),
            (Shape::Words, Value::Array(words)) if value.is_array() || words.iter().all(Value::is_string) => {
                list(words, &|word| string(word, MAX_TEXT_BYTES))?
            }
            (Shape::Words, _) => string(&value, MAX_TEXT_BYTES)?.into(),
            (Shape::CodeList, Value::Array(items)) => list(items, &code)?,
            (Shape::CodeList, _) => json!([code(&value)?]),
            (_, Value::Null) => return Ok(None),
            (Shape::Choice(choices), _) => {
                let choice = code(&value)?.to_lowercase();
                choices
                    .contains(&choice.as_str())
                    .then_some(choice)
                    .ok_or(format!("must be one of {}", choices.join(", ")))?
                    .into()
            }
            (Shape::Integer(least, most), _) => {
                let whole = decoded.as_u64().or(decoded
                    .as_f64()
                    .filter(|number| number.fract() == 0.0 && *number >= 0.0)
                    .map(|number| number as u64));
                let whole = whole.or_else(|| parse_address(value.as_str()?.trim().trim_start_matches('#')));
                whole
                    .filter(|whole| (least..=most).contains(whole))
                    .ok_or(format!("must be a whole number from {least} to {most}"))?
                    .into()
            }
            (Shape::Seconds, _) => decoded
                .as_f64()
                .filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds))
                .ok_or(format!("must be a number of seconds from 0 to {MAX_SECONDS}"))?
                .into(),
            (Shape::Flag, _) => match code(&value)?.to_lowercase().as_str() {
                "true" | "1" | "yes" => true.into(),
                "false" | "0" | "no" => false.into(),
                _ => return Err("must be true or false".into()),
            },
            (Shape::Variables | Shape::VariablesInText, Value::Object(variables)) => {
                let variable = |(name, value): (&String, &Value)| match name.is_empty() || name.contains(['=', '\0']) {
                    true => Err(format!("has the name {name:?}, which no variable can have")),
                    false => Ok((name.clone(), Value::from(string(value, MAX_TEXT_BYTES)?))),
                };
                variables.iter().map(variable).collect::<Result<Map<_, _>, _>>()?.into()
            }
            (Shape::Variables | Shape::VariablesInText, _) => {
                return Err(r#"must be a JSON object, such as {"NAME": "value"}"#.into());
            }
        }))
    }
}

fn string(value: &Value, most: usize) -> Result<String, String> {
    match value {
        Value::String(text) if text.len() > most => Err(format!("is longer than {most} bytes")),
        Value::String(text) if text.contains('\0') => Err("cannot hold a NUL character".into()),
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("must be a string".into()),
    }
}

fn code(value: &Value) -> Result<String, String> {
    Ok(string(value, MAX_LINE_BYTES)?.replace(['\n', '\r'], " ").trim().to_owned())
}

/// A call's arguments, checked against its tool's parameters.
#[derive(Default)]
pub struct Args(Map<String, Value>);

impl Args {
    pub fn parse(tool: &Tool, given: Map<String, Value>) -> Result<Self> {
        let mut args = Map::new();
        for (name, value) in given {
            let Some(param) = tool.params().find(|param| param.name == name) else {
                // Gemini CLI adds the first to every schema. Agents pass the second out of habit.
                if name == "wait_for_previous"
                    || (name == "debugger_id" && (value == 0 || value == "0" || tool.name == "debug_list_debuggers"))
                    || value.is_null()
                {
                    continue;
                }
                let known: Vec<_> = tool.params().map(|param| param.name).collect();
                let listed = if known.is_empty() { "none".into() } else { known.join(", ") };
                refuse!(
                    "{} has no parameter `{}`{} (it takes: {listed})",
                    tool.name,
                    text::clip(&name, 60),
                    text::suggestion(&text::nearest(&name, &known))
                );
            };
            let normal = param.normalize(value).map_err(|problem| Error::Refused(format!("`{name}` {problem}")))?;
            args.extend(normal.map(|value| (name, value)));
        }
        match tool.params().find(|param| param.is_required && !args.contains_key(param.name)) {
            Some(missing) => refuse!(
                "{} needs `{}`{}{}",
                tool.name,
                missing.name,
                if missing.about.is_empty() { "" } else { ": " },
                missing.about
            ),
            None => Ok(Self(args)),
        }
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
        self.0
            .get(name)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    }

    pub fn variables(&self, name: &str) -> Option<Environment> {
        Some(
            self.0
                .get(name)?
                .as_object()?
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
                .collect(),
        )
    }

    pub fn command_line(&self, name: &str) -> Result<Option<CommandLine>> {
        match self.0.get(name) {
            Some(Value::String(line)) => CommandLine::parse(line, crate::os::BACKSLASH_ESCAPES).map(Some),
            words => Ok(words.map(|_| CommandLine { words: self.list(name), ..CommandLine::default() })),
        }
    }

    pub fn instance_id(&self) -> InstanceId {
        self.number("debugger_id").unwrap_or(0) as InstanceId
    }

    pub fn backend(&self) -> Option<Kind> {
        match self.text("backend")? {
            "gdb" => Some(Kind::Gdb),
            "lldb" => Some(Kind::Lldb),
            _ => None,
        }
    }
}
