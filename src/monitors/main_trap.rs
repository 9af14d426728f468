//! Waiting for `main`, where libraries are loaded and globals have their addresses.

use crate::backend::Halt;
use crate::control::{Target, Trap};
use crate::model::{Location, Result};

/// It is reached once. The default is never reached.
#[derive(Default)]
pub struct MainTrap {
    trap: Option<Trap>,
    is_wrapper: bool,
}

impl MainTrap {
    /// `is_wrapper` says that the program only starts the one that is meant.
    pub fn plant(target: &mut Target, is_wrapper: bool) -> Result<Self> {
        Ok(Self { trap: Some(target.plant(Location::function("main"))?), is_wrapper })
    }

    /// For what is to begin somewhere later than that.
    pub fn plant_at(target: &mut Target, location: Location) -> Result<Self> {
        Ok(Self { trap: Some(target.plant(location)?), is_wrapper: false })
    }

    pub fn is_reached(&mut self, target: &Target, halt: &Halt) -> bool {
        if !self.trap.as_ref().is_some_and(|trap| trap.is_hit(halt)) {
            return false;
        }
        // A shell has a `main` too. The one that is meant comes after its `exec`.
        let running = target.space.executable.as_ref();
        if self.is_wrapper && running.is_some_and(|executable| !executable.image.has_own_debug_info()) {
            return false;
        }
        self.trap = None;
        true
    }
}
