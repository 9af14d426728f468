//! Notes the libraries that a program closes, since a pointer into one outlives it.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::model::{Frame, Location, Result};
use crate::platform::System;
use crate::symbols::{Image, Module, Modules};
use std::sync::Arc;

/// Each costs a few milliseconds, so a program that closes libraries routinely is left alone after this many.
const MAX_NOTED_CLOSES: usize = 200;

#[derive(Default)]
pub struct Unloads {
    trap: Option<Trap>,
    /// What was loaded at each call, and the user's frame that made it.
    closes: Vec<(Modules, Option<Frame>)>,
}

impl Unloads {
    pub fn plant(program: &Image, target: &mut Target) -> Result<Self> {
        let closer = match program.platform().system() {
            Some(System::Windows) if program.imports("FreeLibrary") => "FreeLibrary",
            Some(System::Windows) => return Ok(Self::default()),
            _ if program.mentions(|name| name.starts_with(b"dlclose")) || program.needs_more_than_runtime() => {
                "dlclose"
            }
            _ => return Ok(Self::default()),
        };
        Ok(Self { trap: Some(target.plant(Location::function(closer))?), closes: Vec::new() })
    }

    /// The libraries that have been at `address` and are gone from `now`, the latest first. Each comes with the frame
    /// that closed one when it was last there.
    pub fn unloaded_at(&self, address: u64, now: &Modules) -> Vec<(&Arc<Module>, Option<&Frame>)> {
        let mut libraries = Vec::new();
        if now.at(address).is_none() {
            for (before, closer) in self.closes.iter().rev() {
                libraries.extend(before.at(address).map(|library| (library, closer.as_ref())));
            }
        }
        libraries.dedup_by(|(one, _), (other, _)| {
            one.range == other.range && one.image().map(Arc::as_ptr) == other.image().map(Arc::as_ptr)
        });
        libraries
    }
}

impl Monitor for Unloads {
    fn judge(&mut self, program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        if !self.trap.as_ref().is_some_and(|trap| trap.is_hit(halt)) {
            return Ok(Verdict::GoOn);
        }
        if self.closes.len() == MAX_NOTED_CLOSES {
            // What is loaded and closed from now on could lie where a noted one was.
            *self = Self::default();
            return Ok(Verdict::GoOn);
        }
        program.refresh_modules();
        let inspector = program.inspect();
        let closer = inspector.user_frame(halt.thread).and_then(|user| inspector.frame(user).ok());
        // The files are opened now, since one that is closed is often about to be rebuilt.
        inspector.modules().own().count();
        self.closes.push((inspector.modules().clone(), closer));
        Ok(Verdict::GoOn)
    }
}
