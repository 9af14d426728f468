//! Breakpoints of the server's own. Each belongs to whoever planted it, and is taken out when that drops it.

use crate::backend::{Debuggee, Halt, NativeBreakpoint, NativeId, Reason};
use crate::model::{Location, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

/// It must be dropped while the program stands still, or once it is gone.
#[derive(Clone)]
pub struct Trap(Arc<Planted>);

struct Planted {
    debugger: Arc<dyn Debuggee>,
    location: Location,
    id: NativeId,
    /// `None` once a raw command has deleted it.
    addresses: Mutex<Option<Vec<u64>>>,
}

/// The traps of one run, by which they are told from breakpoints that raw commands have made.
#[derive(Default)]
pub struct Traps(Vec<Weak<Planted>>);

fn addresses_of(native: &NativeBreakpoint) -> Vec<u64> {
    native.sites.iter().map(|site| site.address).collect()
}

impl Trap {
    pub fn is_hit(&self, halt: &Halt) -> bool {
        matches!(&halt.reason, Reason::Hit(natives) if natives.contains(&self.0.id))
    }

    pub fn is_bound_among(&self, natives: &[NativeBreakpoint]) -> bool {
        natives.iter().any(|native| native.id == self.0.id && !native.sites.is_empty())
    }

    pub fn is_planted(&self) -> bool {
        self.0.addresses.lock().is_some()
    }
}

impl Drop for Planted {
    fn drop(&mut self) {
        if self.addresses.get_mut().is_some()
            && let Err(error) = self.debugger.delete(self.id)
        {
            tracing::debug!("a trap at {:?} was not deleted: {error:?}", self.location);
        }
    }
}

impl Traps {
    /// Those who wait for the same function share one breakpoint.
    pub(super) fn plant(&mut self, debugger: &Arc<dyn Debuggee>, location: Location) -> Result<Trap> {
        self.0.retain(|known| known.strong_count() > 0);
        if matches!(location, Location::Function { .. })
            && let Some(shared) = self.all().find(|trap| trap.0.location == location && trap.is_planted())
        {
            return Ok(shared);
        }
        let native = debugger.set_breakpoint(&location)?;
        let addresses = Mutex::new(Some(addresses_of(&native)));
        let planted = Arc::new(Planted { debugger: debugger.clone(), location, id: native.id, addresses });
        self.0.push(Arc::downgrade(&planted));
        Ok(Trap(planted))
    }

    fn all(&self) -> impl Iterator<Item = Trap> {
        self.0.iter().filter_map(Weak::upgrade).map(Trap)
    }

    pub fn is_any_in(&self, code: &Range<u64>) -> bool {
        self.all().any(|trap| trap.0.addresses.lock().iter().flatten().any(|address| code.contains(address)))
    }

    /// Takes the traps out of the debugger's list of breakpoints, and learns where each is now.
    pub fn sync(&self, natives: &mut BTreeMap<NativeId, NativeBreakpoint>) {
        for trap in self.all() {
            *trap.0.addresses.lock() = natives.remove(&trap.0.id).as_ref().map(addresses_of);
        }
    }
}
