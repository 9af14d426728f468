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

    /// The library that was at `address` and is gone from `now`, and the frame that closed one when it was last there.
    pub fn unloaded_at(&self, address: u64, now: &Modules) -> Option<(&Arc<Module>, Option<&Frame>)> {
        if now.at(address).is_some() {
            return None;
        }
        self.closes.iter().rev().find_map(|(before, closer)| Some((before.at(address)?, closer.as_ref())))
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
        self.closes.push((inspector.modules().clone(), closer));
        Ok(Verdict::GoOn)
    }
}
