//! Objects that we make in the program for one call, and take away again.

use super::inspector::Inspector;
use crate::model::{FrameRef, InspectionError, Result, parse_address};
use crate::symbols::Type;
use crate::values::{Reader, Value};
use std::time::Duration;

/// How the symbols of `std::string`'s members begin.
const LIBSTDCXX_STRING: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
const LIBCXX_STRING: &str = "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE";
const ASSIGN: &str = "6assignEPKc";
const DESTROY: &str = "D1Ev";

pub(super) struct Temporaries<'a> {
    inspector: Inspector<'a>,
    at: FrameRef,
    limit: Duration,
    /// Each a function and its argument.
    clean_ups: Vec<(u64, u64)>,
}

pub(super) fn is_narrow(ty: &Type, template: &str) -> bool {
    ty.record()
        .is_some_and(|own| own.standard.as_deref() == Some(template) && own.spelt_arguments().first() == Some(&"char"))
}

fn string_symbols(string: &Type) -> &'static str {
    if string.record().is_some_and(|own| own.raw_name.starts_with("std::__1::")) {
        LIBCXX_STRING
    } else {
        LIBSTDCXX_STRING
    }
}

impl<'a> Temporaries<'a> {
    pub fn new(inspector: Inspector<'a>, at: FrameRef, limit: Duration) -> Self {
        Self { inspector, at, limit, clean_ups: Vec::new() }
    }

    fn call(&self, function: u64, arguments: &[u64]) -> Result<u64> {
        let types = vec!["void*"; arguments.len()].join(",");
        let values: Vec<String> = arguments.iter().map(|argument| format!("(void*){argument:#x}")).collect();
        let call = format!("(unsigned long long)((void*(*)({types})){function:#x})({})", values.join(","));
        Ok(parse_address(&self.inspector.debugger()?.evaluate(self.at, &call, self.limit)?.text).unwrap_or(0))
    }

    /// The address of a copy of `bytes`.
    pub fn copy(&mut self, bytes: &[u8]) -> Result<u64> {
        let modules = self.inspector.modules();
        let (malloc, free) =
            modules.libc_symbol("malloc").zip(modules.libc_symbol("free")).ok_or(InspectionError::NoTemporary)?;
        let address = self.call(malloc, &[bytes.len() as u64])?;
        if address == 0 {
            return Err(InspectionError::NoTemporary.into());
        }
        self.clean_ups.push((free, address));
        self.inspector.debugger()?.write_memory(address, bytes)?;
        Ok(address)
    }

    fn string_member(&self, string: &Type, member: &str) -> Result<u64> {
        let is_old = string.size() == self.inspector.platform().word_size();
        let function = self.inspector.modules().runtime_function(&format!("{}{member}", string_symbols(string)));
        Ok(function.filter(|_| !is_old).ok_or(InspectionError::NoTemporary)?)
    }

    pub fn assign(&mut self, string: &Value, text: &[u8]) -> Result<()> {
        let assign = self.string_member(&string.ty, ASSIGN)?;
        let characters = self.copy(&[text, &[0]].concat())?;
        self.call(assign, &[string.address().ok_or(InspectionError::NoAddress)?, characters]).map(drop)
    }

    pub fn string(&mut self, ty: &Type, text: &[u8]) -> Result<u64> {
        let (destroy, word) = (self.string_member(ty, DESTROY)?, self.inspector.platform().word_size());
        let address = self.copy(&vec![0; ty.size().min(u8::MAX.into()) as usize])?;
        // An empty one is all zeros, except that libstdc++'s points to its own room.
        if string_symbols(ty) == LIBSTDCXX_STRING {
            self.inspector.debugger()?.write_memory(address, &(address + 2 * word).to_le_bytes()[..word as usize])?;
        }
        self.assign(&Value::at(ty.clone(), address), text)?;
        self.clean_ups.push((destroy, address));
        Ok(address)
    }

    pub fn string_view(&mut self, ty: &Type, text: &[u8]) -> Result<u64> {
        let word = self.inspector.platform().word_size() as usize;
        if Reader::member_names(ty).len() != 2 {
            return Err(InspectionError::NoTemporary.into());
        }
        let characters = self.copy(&[text, &[0]].concat())?;
        let mut bytes = Vec::new();
        for field in ty.fields() {
            let content = if field.ty.get().is_pointer() { characters } else { text.len() as u64 };
            bytes.extend(&content.to_le_bytes()[..word]);
        }
        self.copy(&bytes)
    }
}

impl Drop for Temporaries<'_> {
    fn drop(&mut self) {
        while let Some((function, argument)) = self.clean_ups.pop() {
            if let Err(error) = self.call(function, &[argument]) {
                return tracing::debug!(?error, "a temporary stays in the program");
            }
        }
    }
}
