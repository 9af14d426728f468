//! Expressions in a paused program: by our own reading where that works, and else by the debugger.

use super::Session;
use super::paused::Paused;
use crate::backend::TextValue;
use crate::model::*;
use crate::symbols::{Kind, NameKind, Type};
use crate::values::expression::{self, Expr, ParseError};
use crate::values::{Evaluator, Failure, FrameScope, Limits, Memory, Readiness, Value};
use std::time::Duration;

/// LLDB's parser overflows its stack on about a thousand nested operators.
const MAX_SIGNS: usize = 400;
/// For a condition or a traced expression that calls a function.
pub(super) const HIT_LIMIT: Duration = Duration::from_secs(5);
/// A compiled trace records a pointer and not its target, so no trace follows pointers.
pub(super) const CELL: Limits = Limits { follows_pointers: false, ..Limits::within(80, 2) };
const NEARBY_FRAMES: usize = 24;

pub struct Evaluated {
    pub value: Shown,
    pub type_name: Option<String>,
    /// More elements or characters can be had with `start` and `count`.
    pub is_pageable: bool,
    pub note: Option<String>,
}

/// A piece of the program's memory.
#[derive(Clone)]
pub struct Object {
    pub address: u64,
    pub size: u64,
    pub ty: Option<Type>,
}

impl Paused<'_> {
    /// Runs `work` in the frame's scope. A failure that the debugger might not share comes back as `Ok(Err(..))`,
    /// with what we would say if it fails too.
    fn own<T>(
        &self,
        at: FrameRef,
        text: &str,
        work: impl FnOnce(&FrameScope<'_>, &Expr) -> Result<T, Failure>,
    ) -> Result<Result<T, Option<String>>> {
        let parsed = match expression::parse(text) {
            Err(ParseError::Malformed) => refuse!("`{text}` is not a complete expression"),
            parsed => parsed.ok(),
        };
        let reader = self.reader();
        let Some((frame, parsed)) = self.frame_scope(&reader, at).zip(parsed) else { return Ok(Err(None)) };
        match work(&frame, &parsed) {
            Ok(result) => Ok(Ok(result)),
            Err(Failure::Failed(why)) => Err(Error::Refused(why)),
            Err(Failure::Beyond) => Ok(Err(None)),
            Err(Failure::UnknownMember(mistake)) => Ok(Err(Some(mistake))),
            Err(Failure::UnknownName(name)) => Ok(Err(Some(format!(
                "there is no `{name}` in {}{}",
                frame.scope.name(),
                text::suggestion(&frame.similar_names(&name))
            )))),
        }
    }

    pub(super) fn ask_debugger(
        &self,
        at: FrameRef,
        text: &str,
        limit: Duration,
        our_words: Option<String>,
    ) -> Result<TextValue> {
        let outside_strings = text.split('"').step_by(2).flat_map(str::chars);
        if outside_strings.filter(|c| !c.is_alphanumeric() && *c != '_').count() > MAX_SIGNS {
            refuse!("the expression has more than {MAX_SIGNS} operators, brackets and blanks; evaluate it in parts");
        }
        let backend = self.session.backend()?;
        let result = backend.evaluate(Some(at), self.rewritten(at, text).as_deref().unwrap_or(text), limit);
        // It may have called a function or assigned to a register.
        self.session.cache.take();
        result.map_err(|error| match (error, our_words) {
            (Error::Debugger(_), Some(ours)) => Error::Refused(ours),
            (error, _) => error,
        })
    }

    /// An expression that calls a function, with its container accesses done by us.
    fn rewritten(&self, at: FrameRef, text: &str) -> Option<String> {
        let (parsed, reader) = (expression::parse(text).ok().filter(Expr::calls)?, self.reader());
        Evaluator::new(&self.frame_scope(&reader, at)?).rewritten(&parsed, &reader)
    }

    pub fn evaluate(&self, at: FrameRef, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        let own = self.own(at, text, |frame, parsed| {
            let evaluator = Evaluator::new(frame);
            let (value, limits) = match parsed {
                Expr::Range(parts) => evaluator
                    .range(parts)
                    .map(|(value, start, count)| (value, Limits { start, count: Some(count), ..limits }))?,
                Expr::Assign(target, source) => {
                    let (target, bytes) = evaluator.assignment(target, source)?;
                    let written = self
                        .session
                        .backend()
                        .and_then(|backend| backend.write_memory(target.address().unwrap_or(0), &bytes));
                    written.map_err(|error| Failure::Failed(error.to_string()))?;
                    (Value::from_bytes(target.ty, &bytes), limits)
                }
                _ => (evaluator.evaluate(parsed)?, limits),
            };
            let is_early = |name: &&str| {
                frame.local(name).is_some_and(|local| frame.readiness(local, || None) == Readiness::NotYet)
            };
            let note = parsed
                .names()
                .into_iter()
                .find(is_early)
                .map(|name| format!("`{name}` is not initialised yet, so it holds whatever was there"));
            Ok(Evaluated {
                value: frame.reader.show(&value, limits),
                type_name: Some(value.ty.name().to_owned()),
                is_pageable: evaluator.is_pageable(&value),
                note,
            })
        })?;
        let our_words = match own {
            Ok(evaluated) => return Ok(evaluated),
            Err(our_words) => our_words,
        };
        let elsewhere = self.local_elsewhere(at, text);
        let answer = self.ask_debugger(at, text, limit, our_words).map_err(|error| match (&error, &elsewhere) {
            (Error::Refused(said) | Error::Debugger(said), Some(hint)) => {
                Error::Refused(format!("{}. {hint}", said.trim_end_matches('.')))
            }
            _ => error,
        })?;
        let home = answer
            .address
            .and_then(|address| self.modules().at(address))
            .map_or("the debugger found this name outside the frame".into(), |module| {
                format!("this is a global of {}", module.name())
            });
        let note = elsewhere.map(|hint| format!("{home}. {hint}"));
        let type_name = answer.type_name.as_deref().map(names::tidy_type);
        Ok(Evaluated {
            value: self
                .reread(at, &answer, limits)
                .unwrap_or_else(|| Shown::leaf(text::clip(&answer.text, limits.bytes))),
            type_name,
            is_pageable: false,
            note,
        })
    }

    /// Reads the debugger's result ourselves, so that it is in the same words as other values.
    fn reread(&self, at: FrameRef, answer: &TextValue, limits: Limits) -> Option<Shown> {
        let reader = self.reader();
        let name = names::tidy_type(answer.type_name.as_deref()?);
        let name = name.trim_start_matches("const ").trim_start_matches("struct ").trim_end_matches('&');
        // GDB writes `97 'a'`, and LLDB `'a'`.
        if let Some((_, character)) = answer.text.split_once(" '").filter(|_| name == "char") {
            return Some(Shown::leaf(format!("'{character}")));
        }
        let address = answer
            .address
            .filter(|_| !name.ends_with(['*', ']', ')']) && crate::values::builtin_type(name).is_none())?;
        let ty = Type::of(Some(&self.frame_scope(&reader, at)?.find(NameKind::Type, name)?.0));
        reader.exactly(address, 1).ok().map(|_| reader.show(&Value::at(ty, address), limits))
    }

    /// If a name in `text` is no local here but is one in a frame nearby, says where.
    fn local_elsewhere(&self, at: FrameRef, text: &str) -> Option<String> {
        let (parsed, reader) = (expression::parse(text).ok()?, self.reader());
        let here = self.frame_scope(&reader, at);
        let name = parsed
            .names()
            .into_iter()
            .find(|name| here.as_ref().is_none_or(|here| matches!(here.lookup(name), Err(Failure::UnknownName(_)))))?;
        let has_it = |frame: &Frame| {
            frame.is_user
                && self
                    .scope_of(FrameRef { index: frame.index, ..at })
                    .is_some_and(|(_, scope)| scope.locals().iter().any(|local| local.name == name))
        };
        let frame = self
            .frames(at.thread, at.index.saturating_sub(NEARBY_FRAMES), 2 * NEARBY_FRAMES)
            .ok()?
            .into_iter()
            .find(has_it)?;
        Some(format!("Frame #{0} ({1}) has a local `{name}`: pass frame={0}", frame.index, frame.name()))
    }

    pub fn holds(&self, at: FrameRef, condition: &str) -> Result<bool> {
        self.holds_with(at, condition, None)
    }

    /// In `condition`, the expression of `alias` stands for its object, whatever it means in the frame.
    pub(super) fn holds_with(&self, at: FrameRef, condition: &str, alias: Option<(&str, &Object)>) -> Result<bool> {
        let alias = alias.and_then(|(text, object)| {
            Some((expression::parse(text).ok()?, Value::at(object.ty.clone()?, object.address)))
        });
        match self.own(at, condition, |frame, parsed| Evaluator::new(frame).with_alias(alias).holds(parsed))? {
            Ok(holds) => Ok(holds),
            Err(our_words) => Ok(matches!(
                self.ask_debugger(at, &format!("!!({condition})"), HIT_LIMIT, our_words)?.text.as_str(),
                "true" | "1"
            )),
        }
    }

    /// Short values for one row of a trace.
    pub(super) fn cells(&self, at: FrameRef, expressions: &[String]) -> Vec<String> {
        let cell = |text: &String| {
            self.evaluate(at, text, CELL, HIT_LIMIT).map_or_else(
                |error| format!("<{}>", text::clip(&error.to_string(), 100)),
                |evaluated| evaluated.value.to_string(),
            )
        };
        expressions.iter().map(cell).collect()
    }

    fn debugger_number(&self, at: FrameRef, text: &str, our_words: Option<String>) -> Result<u64> {
        let answer = self.ask_debugger(at, &format!("(unsigned long long)({text})"), HIT_LIMIT, our_words)?;
        parse_address(&answer.text).context(format!("`{text}` is not a number"))
    }

    /// The memory that `text` names.
    pub fn locate(&self, at: FrameRef, text: &str) -> Result<Object> {
        let own = self.own(at, text, |frame, parsed| {
            let value = Evaluator::new(frame).evaluate(parsed)?;
            let not_in_memory = || Failure::Failed(format!("`{text}` is not an object in memory: it is a computed value, a bit-field, in a register or optimized out. Name a variable, member or element, in a build with -O0"));
            Ok(Object { address: value.address().ok_or_else(not_in_memory)?, size: value.ty.size(), ty: Some(value.ty) })
        })?;
        own.or_else(|our_words| {
            Ok(Object {
                address: self.debugger_number(at, &format!("&({text})"), our_words)?,
                size: self.debugger_number(at, &format!("sizeof({text})"), None)?,
                ty: None,
            })
        })
    }

    /// What a pointer or integer holds, or where any other object is.
    pub fn address(&self, at: FrameRef, text: &str) -> Result<u64> {
        let own = self.own(at, text, |frame, parsed| {
            let value = Evaluator::new(frame).evaluate(parsed)?;
            if matches!(value.ty.kind(), Kind::Pointer(_) | Kind::Int { .. }) {
                Ok(frame.reader.unsigned(&value)?)
            } else {
                value.address().ok_or(Failure::Beyond)
            }
        })?;
        own.or_else(|our_words| self.debugger_number(at, text, our_words))
    }

    pub(super) fn names_only_globals(&self, at: FrameRef, text: &str) -> bool {
        let is_global = |frame: &FrameScope<'_>, name: &str| {
            frame.local(name).is_none() && frame.find(NameKind::Variable, name).is_some()
        };
        matches!(
            self.own(at, text, |frame, parsed| Ok(parsed.names().iter().all(|name| is_global(frame, name)))),
            Ok(Ok(true))
        )
    }

    /// The object's bytes, and its value in short.
    pub fn read_object(&self, object: &Object) -> (Vec<u8>, String) {
        let bytes = self.read(object.address, object.size as usize);
        let ty = object.ty.clone().unwrap_or_else(|| {
            if matches!(object.size, 1 | 2 | 4 | 8) {
                Type::int(object.size, true)
            } else {
                Type::int(1, false).array(object.size)
            }
        });
        let limits = Limits::within(120, usize::from(!matches!(ty.kind(), Kind::Pointer(_))));
        (bytes, self.reader().show(&Value::at(ty, object.address), limits).to_string())
    }

    /// What a function of return type `ty` has just returned, where the calling convention makes that plain.
    pub(super) fn returned_value(&self, top: FrameRef, ty: &Type) -> Option<String> {
        let is_string = ty.record().is_some_and(|record| record.standard.as_deref() == Some("basic_string"));
        let value = match ty.kind() {
            Kind::Void | Kind::Opaque => return None,
            Kind::Float if ty.size() <= 8 => Value::from_bits(ty.clone(), self.register(top, "xmm0")?),
            Kind::Record(_) if ty.size() > 16 || is_string => Value::at(ty.clone(), self.register(top, "rax")?),
            // An owning pointer has a destructor, and so comes back in memory however small it is.
            Kind::Record(record)
                if matches!(record.standard.as_deref(), Some("unique_ptr" | "shared_ptr" | "weak_ptr")) =>
            {
                Value::at(ty.clone(), self.register(top, "rax")?)
            }
            Kind::Record(_) | Kind::Float => return None,
            _ if ty.size() > 8 => return None,
            _ => Value::from_bits(ty.clone(), self.register(top, "rax")?),
        };
        Some(self.reader().show(&value, Limits::within(300, 2)).to_string())
    }
}

impl Session {
    /// With no process, the debugger can still tell sizes, constants and the first values of globals.
    pub fn evaluate_static(&mut self, text: &str, limits: Limits, limit: Duration) -> Result<Evaluated> {
        let answer = self.revive()?.evaluate(None, text, limit).map_err(|error| match error {
            Error::Debugger(said) => Error::Refused(format!("the program is not running, so only sizes, constants and globals can be evaluated; call debug_run with a breakpoint. The debugger said: {said}")),
            other => other,
        })?;
        let is_constant = answer.address.is_none()
            && (text.trim_start().starts_with("sizeof")
                || expression::parse(text).is_ok_and(|parsed| parsed.names().is_empty()));
        let note = (!is_constant).then(|| "the program is not running, so this is the value in its file".to_owned());
        Ok(Evaluated {
            value: Shown::leaf(text::clip(&answer.text, limits.bytes)),
            type_name: answer.type_name.as_deref().map(names::tidy_type),
            is_pageable: false,
            note,
        })
    }

    /// As much of the memory as is mapped. It is read page by page, since LLDB gives all or nothing.
    pub fn read_memory(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let (backend, mut bytes) = (self.backend()?, Vec::new());
        while let Some(next) = address.checked_add(bytes.len() as u64).filter(|_| bytes.len() < length) {
            let wanted = (4096 - next as usize % 4096).min(length - bytes.len());
            let page = backend.read_memory(next, wanted)?;
            bytes.extend(&page);
            if page.len() < wanted {
                break;
            }
        }
        Ok(bytes)
    }
}
