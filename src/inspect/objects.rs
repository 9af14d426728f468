//! Objects that are known by where they are: a watched one, or an exception.

use super::evaluation::Attempt;
use super::frames::SEARCH_DEPTH;
use super::inspector::Inspector;
use crate::model::{Exception, Frame, FrameRef, InspectionError, Result, ThreadId};
use crate::platform::System;
use crate::symbols::{Field, Scope, Type, TypeKind};
use crate::values::expression::{self, Expr};
use crate::values::{Evaluator, Handling, Limits, Value};

/// By damaged debug info, a class can contain itself.
const MAX_PARTS: usize = 64;

/// A piece of the program's memory.
#[derive(Clone)]
pub struct MemoryObject {
    pub address: u64,
    pub size: u64,
    pub ty: Option<Type>,
}

impl MemoryObject {
    /// The innermost member or element that holds `address`, and the way to it.
    pub fn part_at(&self, address: u64) -> (String, Self) {
        let (mut path, mut part) = (String::new(), self.clone());
        for _ in 0..MAX_PARTS {
            let inner = part.ty.as_ref().and_then(|ty| inner_at(ty, address.wrapping_sub(part.address)));
            let Some((name, start, ty)) = inner else { break };
            path += &name;
            part = Self { address: part.address + start, size: ty.size(), ty: Some(ty) };
        }
        (path, part)
    }
}

fn inner_at(ty: &Type, offset: u64) -> Option<(String, u64, Type)> {
    if let TypeKind::Array(element, _) = ty.kind() {
        let index = offset.checked_div(element.size())?;
        return Some((format!("[{index}]"), index * element.size(), element.clone()));
    }
    let holds = |field: &&Field| field.bits.is_none() && offset.wrapping_sub(field.offset) < field.ty.get().size();
    let field =
        ty.record().filter(|record| record.standard.is_none() && !record.is_union)?.fields().iter().find(holds)?;
    Some((if field.name.is_empty() { String::new() } else { format!(".{}", field.name) }, field.offset, field.ty.get()))
}

impl Inspector<'_> {
    /// The memory that `text` names.
    pub fn locate(&self, at: FrameRef, text: &str) -> Result<MemoryObject> {
        match self.attempt(at, text, |frame, parsed| Evaluator::new(frame).evaluate(parsed))? {
            Attempt::Done(value) => {
                let address =
                    value.address().ok_or_else(|| InspectionError::NotInMemory { expression: text.into() })?;
                Ok(MemoryObject { address, size: value.ty.size(), ty: Some(value.ty) })
            }
            Attempt::LeftToDebugger(misspelling) => {
                let callee = match expression::parse(text) {
                    Ok(Expr::Call(callee, _)) if misspelling.is_none() => Some(*callee),
                    _ => None,
                };
                let call_result = |cause| InspectionError::CallResult { expression: text.into(), cause };
                if callee.as_ref().is_some_and(|callee| self.returns_a_value(at, callee)) {
                    return Err(call_result(None).into());
                }
                let address = match self.ask_for_number(at, &format!("&({text})"), misspelling) {
                    Err(error) if callee.is_some() => {
                        return Err(call_result(Some(Box::new(error.try_into()?))).into());
                    }
                    address => address?,
                };
                Ok(MemoryObject { address, size: self.ask_for_number(at, &format!("sizeof({text})"), None)?, ty: None })
            }
        }
    }

    /// Whether `callee` is a function that is known to return no reference.
    fn returns_a_value(&self, at: FrameRef, callee: &Expr) -> bool {
        let reader = self.reader();
        let Some(frame) = self.frame_scope(&reader, at) else { return false };
        let overloads = match callee {
            Expr::Name(name) => frame.functions_named(name),
            Expr::Member(owner, name) => match Evaluator::new(&frame).evaluate(owner) {
                Ok(owner) => frame.methods_named(&owner.ty, name),
                Err(_) => Vec::new(),
            },
            _ => Vec::new(),
        };
        let returns_reference = |function: &Scope| matches!(function.return_type().kind(), TypeKind::Reference(_));
        !overloads.is_empty() && !overloads.iter().any(|(_, function)| returns_reference(function))
    }

    /// In `condition`, the expression of `alias` stands for its object, whatever it means in the frame.
    pub fn holds_with(&self, at: FrameRef, condition: &str, alias: Option<(&str, &MemoryObject)>) -> Result<bool> {
        if let Some((text, object)) = alias
            && let Some(ty) = &object.ty
            && let Ok(parsed) = expression::parse(text)
        {
            return self.holds_with_alias(at, condition, Some((parsed, Value::at(ty.clone(), object.address))));
        }
        self.holds(at, condition)
    }

    /// Whether `address` is known to be in a block of the heap that is not in use.
    pub fn is_freed(&self, address: u64) -> bool {
        self.reader().is_freed(address)
    }

    /// That of a string.
    pub fn first_character(&self, object: &MemoryObject) -> Option<MemoryObject> {
        let first = self.reader().first_character(&Value::at(object.ty.clone()?, object.address))?;
        Some(MemoryObject { address: first.address()?, size: first.ty.size(), ty: Some(first.ty) })
    }

    /// Its elements, if it is a container that can grow.
    pub fn length_of(&self, object: &MemoryObject) -> Option<u64> {
        self.reader().length_of(&Value::at(object.ty.clone()?, object.address))
    }

    /// The object's bytes, and its value in short.
    pub fn read_object(&self, object: &MemoryObject) -> (Vec<u8>, String) {
        let bytes = self.read(object.address, object.size as usize);
        let ty = match &object.ty {
            Some(ty) => ty.clone(),
            None if matches!(object.size, 1 | 2 | 4 | 8) => Type::int(object.size, true),
            None => Type::int(1, false).array(object.size),
        };
        let depth = if matches!(ty.kind(), TypeKind::Pointer(_)) { 0 } else { 1 };
        let shown = self.reader().show(&Value::at(ty, object.address), Limits::within(120, depth));
        (bytes, shown.to_string())
    }

    /// An integer or a pointer, at a function's first instruction. The first is 0.
    pub fn argument_at_entry(&self, top: FrameRef, index: usize) -> Option<u64> {
        let registers = self.platform().argument_registers()?;
        if let Some(register) = registers.get(index) {
            return self.register(top, *register);
        }
        // Windows keeps room on the stack for those in registers too.
        let skipped = if self.platform().system() == Some(System::Windows) { 0 } else { registers.len() };
        // The debugger may have stopped after the prologue, so they are found from the caller.
        self.reader().word_at(self.sp(FrameRef { index: top.index + 1, ..top })?, (index - skipped) as i64).ok()
    }

    /// At a function's very first instruction. A debugger may put made-up frames for tail calls before the real caller.
    pub fn return_address_at_entry(&self, top: FrameRef) -> Option<u64> {
        let address = match self.platform().architecture()?.registers.link {
            Some(link) => self.register(top, link)?,
            None => self.reader().word(self.sp(top)?).ok()?,
        };
        Some(self.platform().code_address(address))
    }

    /// The frame that is going to catch what the thread is throwing. `None` if there is none, or we cannot be sure.
    pub fn catcher(&self, thread: ThreadId, exception: &Exception) -> Option<Frame> {
        let reader = self.reader();
        for batch in [1..8, 8..32, 32..SEARCH_DEPTH] {
            for frame in self.snapshot().frames(thread, batch.start, batch.len()).ok()? {
                if reader.handling(frame.pc, exception)? == Handling::Catches {
                    return self.frame(FrameRef { thread, index: frame.index }).ok();
                }
            }
        }
        None
    }

    /// The exception at the first instruction of `__cxa_throw`, or of `__cxa_begin_catch`.
    pub fn exception_at(&self, top: FrameRef, caught: bool) -> Option<Exception> {
        let argument = |index| self.argument_at_entry(top, index);
        if caught {
            self.reader().caught_exception(argument(0)?)
        } else {
            let (object, description) = (argument(0)?, argument(1)?);
            let reader = self.reader();
            reader.thrown_exception(object, description).or_else(|| reader.microsoft_exception(object, description))
        }
    }
}
