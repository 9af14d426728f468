//! The calls that have led a thread to where it is, found cheaply enough to ask at every lock.

use crate::model::Pid;
use crate::os;
use crate::replay::engine::space::Space;
use crate::replay::engine::x86_64::registers::{DWARF_PC, DWARF_SP, General, WORD};
use crate::symbols::{FrameRegisters, Modules};
use std::collections::HashMap;
use std::rc::Rc;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Without optimisation, every `std::mutex` has the same innermost few.
const FRAMES: usize = 14;
const TOP_BYTES: usize = 1024;
const MAX_KNOWN: usize = 50_000;
const MAX_ALIKE: usize = 32;

pub struct CallPath {
    /// An address in each call, innermost first.
    pub calls: Vec<u64>,
    /// Of those in the program's own modules, and the same wherever they are loaded.
    pub hash: u64,
    pub is_in_own_code: bool,
    /// Where each return address is, and its value.
    slots: Vec<(u64, u64)>,
}

#[derive(Default)]
pub struct CallPaths {
    modules: Modules,
    /// By the pc and the stack pointer.
    known: HashMap<(u64, u64), Vec<Rc<CallPath>>>,
}

impl CallPaths {
    fn notice(&mut self, process: Pid, pc: u64) {
        if self.modules.at(pc).is_none() {
            self.modules = self.modules.updated(&os::mappings(process).unwrap_or_default(), None);
        }
    }

    pub fn is_own(&mut self, process: Pid, pc: u64) -> bool {
        self.notice(process, pc);
        self.modules.at(pc).is_some_and(|module| !module.is_system)
    }

    fn unwind(&mut self, space: &Space, thread: Pid, top: &General) -> CallPath {
        let mut registers: FrameRegisters = top.for_unwinding().into_iter().map(Some).collect();
        let mut path = CallPath { calls: vec![top.pc()], hash: 0, is_in_own_code: false, slots: Vec::new() };
        let mut own = Xxh3::new();
        let mut address = top.pc();
        while path.calls.len() < FRAMES {
            self.notice(thread, address);
            let Some(module) = self.modules.at(address) else { break };
            if !module.is_system {
                own.update(&module.in_file(address).0.to_le_bytes());
                path.is_in_own_code = true;
            }
            let Some(caller) = module.unwind(address, &registers, &|at, length| space.memory.read(at, length)) else {
                break;
            };
            let Some(returns_to) = caller.registers[DWARF_PC].filter(|to| *to != 0 && !caller.is_interrupted) else {
                break;
            };
            path.slots.push((caller.sp.wrapping_sub(WORD as u64), returns_to));
            registers = caller.registers;
            registers[DWARF_SP] = Some(caller.sp);
            address = returns_to - 1;
            path.calls.push(address);
        }
        CallPath { hash: own.digest(), ..path }
    }

    /// Also returns a hash of the registers and the top of the stack, which a thread that only polls comes back with.
    pub fn of(&mut self, space: &Space, thread: Pid, registers: &General) -> (Rc<CallPath>, u64) {
        let place = (registers.pc(), registers.sp());
        let mut state = space.memory.read(registers.sp(), TOP_BYTES);
        let word_at = |address: u64| match state
            .get(address.wrapping_sub(registers.sp()) as usize..)
            .and_then(<[u8]>::first_chunk)
        {
            Some(bytes) => Some(u64::from_le_bytes(*bytes)),
            None => space.word(address),
        };
        let holds = |path: &&Rc<CallPath>| path.slots.iter().all(|(slot, value)| word_at(*slot) == Some(*value));
        let path = self.known.get(&place).and_then(|alike| alike.iter().find(holds)).cloned().unwrap_or_else(|| {
            let path = Rc::new(self.unwind(space, thread, registers));
            if self.known.len() >= MAX_KNOWN {
                self.known.clear();
            }
            let alike = self.known.entry(place).or_default();
            alike.truncate(MAX_ALIKE);
            alike.insert(0, path.clone());
            path
        });
        state.extend(registers.for_unwinding().into_iter().flat_map(u64::to_le_bytes));
        (path, xxh3_64(&state))
    }
}
