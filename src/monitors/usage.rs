//! What a second run uses that may differ from the first, among the things that need no system call.

use crate::backend::Halt;
use crate::control::{Halted, Monitor, Target, Trap, Verdict};
use crate::model::{Location, Result, Variation};
use crate::symbols::Image;
use std::collections::BTreeSet;

/// Any library may call these. The kernel provides them, under other names on other processors.
const CLOCKS: [&str; 5] =
    ["__vdso_clock_gettime", "__vdso_gettimeofday", "__vdso_time", "__kernel_clock_gettime", "__kernel_gettimeofday"];
/// These count only if the program itself names them. Each with its linker's name.
const NAMED: [(Variation, &str, &str); 10] = [
    (Variation::Randomness, "std::random_device::_M_getval", "_ZNSt13random_device9_M_getvalEv"),
    (Variation::Randomness, "getrandom", "getrandom"),
    (Variation::Randomness, "arc4random", "arc4random"),
    (Variation::Randomness, "arc4random_buf", "arc4random_buf"),
    (Variation::Randomness, "arc4random_uniform", "arc4random_uniform"),
    (Variation::Processes, "getpid", "getpid"),
    (Variation::Threads, "_beginthreadex", "_beginthreadex"),
    (Variation::Threads, "CreateThread", "__imp_CreateThread"),
    (Variation::Clock, "_time64", "__imp__time64"),
    (Variation::Clock, "clock_gettime", "__imp_QueryPerformanceCounter"),
];

#[derive(Default)]
pub struct Usage {
    awaited: Vec<(Variation, Trap)>,
    seen: BTreeSet<Variation>,
}

impl Usage {
    /// For a program that is about to be launched.
    pub fn plant(program: &Image, target: &mut Target) -> Result<Self> {
        let mut awaited = Vec::new();
        for clock in CLOCKS {
            awaited.push((Variation::Clock, target.plant(Location::function(clock))?));
        }
        let named = program.which_mentioned(&NAMED.map(|(_, _, symbol)| symbol));
        for (variation, function, symbol) in NAMED {
            if named.contains(symbol) {
                awaited.push((variation, target.plant(Location::function(function))?));
            }
        }
        Ok(Self { awaited, seen: BTreeSet::new() })
    }

    pub fn seen(&self) -> &BTreeSet<Variation> {
        &self.seen
    }
}

impl Monitor for Usage {
    fn judge(&mut self, _program: &mut Halted<'_>, halt: &Halt) -> Result<Verdict> {
        self.seen.extend(self.awaited.iter().filter(|(_, trap)| trap.is_hit(halt)).map(|(variation, _)| *variation));
        self.awaited.retain(|(variation, _)| !self.seen.contains(variation));
        Ok(Verdict::GoOn)
    }
}
