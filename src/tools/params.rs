//! Parameters: their schemas, and reading arguments as leniently as clients need.

use crate::model::parse_address;
use serde_json::{Map, Value, json};

const MAX_LINE_BYTES: usize = 8 << 10;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_ITEMS: usize = 10_000;
const MAX_SECONDS: f64 = 86_400.0;

pub const INDEX: ParamShape = ParamShape::Integer(0, u32::MAX as u64);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ParamShape {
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
    NameList,
    /// A command line in a string, or an array of its words.
    Words,
    Variables,
    /// As the original declares it: a JSON object in a string.
    VariablesInText,
}

#[derive(Debug, Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub shape: ParamShape,
    pub about: &'static str,
    pub is_required: bool,
}

pub const fn optional(name: &'static str, shape: ParamShape, about: &'static str) -> Param {
    Param { name, shape, about, is_required: false }
}

pub const fn required(name: &'static str, shape: ParamShape, about: &'static str) -> Param {
    Param { name, shape, about, is_required: true }
}

impl Param {
    /// For a tool that refers to another, since every client pays for each byte of the list.
    pub const fn unexplained(self) -> Self {
        Self { about: "", ..self }
    }

    pub fn schema(&self) -> Value {
        let mut schema = match self.shape {
            ParamShape::Name
            | ParamShape::Code
            | ParamShape::Text
            | ParamShape::Words
            | ParamShape::VariablesInText => {
                json!({ "type": "string" })
            }
            ParamShape::Choice(choices) => json!({ "type": "string", "enum": choices }),
            ParamShape::Integer(..) => json!({ "type": "integer" }),
            ParamShape::Seconds => json!({ "type": "number" }),
            ParamShape::Flag => json!({ "type": "boolean" }),
            ParamShape::CodeList | ParamShape::NameList => json!({ "type": "array", "items": { "type": "string" } }),
            ParamShape::Variables => json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        };
        if !self.about.is_empty() {
            schema["description"] = self.about.into();
        }
        schema
    }

    /// The argument in its one proper form, or `None` if it stands for no argument. An error is the end of a sentence
    /// that begins with the parameter's name.
    pub(super) fn normalize(&self, value: Value) -> Result<Option<Value>, String> {
        let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        if value.is_null() || (is_blank && self.shape != ParamShape::Text) {
            return Ok(None);
        }
        // Some clients send numbers, arrays and objects as their JSON text.
        let decoded = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).unwrap_or(value.clone());
        Ok(Some(match (self.shape, &decoded) {
            (ParamShape::Name, _) => string(&value, MAX_LINE_BYTES)?.into(),
            (ParamShape::Code, _) => code(&value)?.into(),
            (ParamShape::Text, _) if value.as_str().is_some_and(|text| text.len() <= MAX_TEXT_BYTES) => value,
            (ParamShape::Text, _) => string(&value, MAX_TEXT_BYTES)?.into(),
            (ParamShape::Words, Value::Array(words)) if value.is_array() || words.iter().all(Value::is_string) => {
                list(words, |word| string(word, MAX_TEXT_BYTES))?
            }
            (ParamShape::Words, _) => string(&value, MAX_TEXT_BYTES)?.into(),
            (ParamShape::CodeList, Value::Array(items)) => list(items, code)?,
            (ParamShape::CodeList, _) => json!([code(&value)?]),
            (ParamShape::NameList, Value::Array(items)) => list(items, |name| string(name, MAX_LINE_BYTES))?,
            (ParamShape::NameList, _) => json!([string(&value, MAX_LINE_BYTES)?]),
            (_, Value::Null) => return Ok(None),
            (ParamShape::Choice(choices), _) => choice(&value, choices)?.into(),
            (ParamShape::Integer(least, most), _) => match whole_number(&value, &decoded) {
                Some(number) if (least..=most).contains(&number) => number.into(),
                _ => return Err(format!("must be a whole number from {least} to {most}")),
            },
            (ParamShape::Seconds, _) => match decoded.as_f64() {
                Some(seconds) if (0.0..=MAX_SECONDS).contains(&seconds) => seconds.into(),
                _ => return Err(format!("must be a number of seconds from 0 to {MAX_SECONDS}")),
            },
            (ParamShape::Flag, _) => match code(&value)?.to_lowercase().as_str() {
                "true" | "1" | "yes" => true.into(),
                "false" | "0" | "no" => false.into(),
                _ => return Err("must be true or false".into()),
            },
            (ParamShape::Variables | ParamShape::VariablesInText, Value::Object(given)) => variables(given)?.into(),
            (ParamShape::Variables | ParamShape::VariablesInText, _) => {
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

fn list(items: &[Value], read: impl Fn(&Value) -> Result<String, String>) -> Result<Value, String> {
    if items.len() > MAX_ITEMS {
        return Err(format!("has more than {MAX_ITEMS} items"));
    }
    let mut list = Vec::new();
    for item in items {
        list.push(read(item)?);
    }
    Ok(list.into())
}

fn choice(value: &Value, choices: &[&str]) -> Result<String, String> {
    let choice = code(value)?.to_lowercase();
    if !choices.contains(&choice.as_str()) {
        return Err(format!("must be one of {}", choices.join(", ")));
    }
    Ok(choice)
}

/// From `3`, `3.0`, `"0x3"` or `"#3"`.
fn whole_number(value: &Value, decoded: &Value) -> Option<u64> {
    if let Some(number) = decoded.as_u64() {
        return Some(number);
    }
    if let Some(number) = decoded.as_f64()
        && number.fract() == 0.0
        && number >= 0.0
    {
        return Some(number as u64);
    }
    parse_address(value.as_str()?.trim().trim_start_matches('#'))
}

fn variables(given: &Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut variables = Map::new();
    for (name, value) in given {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(format!("has the name {name:?}, which no variable can have"));
        }
        variables.insert(name.clone(), string(value, MAX_TEXT_BYTES)?.into());
    }
    Ok(variables)
}
