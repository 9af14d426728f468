//! Reading the program's code, and dividing it into blocks that are entered at their start.

use crate::replay::engine::ranges::{PAGE, overlap};
use crate::replay::engine::space::{Space, maps_of, range_of};
use crate::replay::engine::x86_64::instructions::{MAX_LENGTH, decoder};
use iced_x86::{Code, FlowControl, Instruction};
use procfs::process::MMPermissions;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

pub const MAX_BLOCK_BYTES: u64 = 1024;
/// Each batch costs a stop, and each block in it that never runs a little work.
const MAX_BATCH: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passage {
    Next,
    Jump(u64),
    Branch(u64),
    Call(u64),
    IndirectJump,
    IndirectCall,
    Return,
    /// Such as a system call or a trap. It is run in its own place.
    Untranslated,
}

pub fn passage_of(instruction: &Instruction) -> Passage {
    let target = instruction.near_branch_target();
    match instruction.flow_control() {
        FlowControl::Next if instruction.code() != Code::Hlt => Passage::Next,
        FlowControl::UnconditionalBranch if instruction.is_jmp_short_or_near() => Passage::Jump(target),
        FlowControl::ConditionalBranch => Passage::Branch(target),
        FlowControl::Call if instruction.is_call_near() => Passage::Call(target),
        FlowControl::IndirectBranch if instruction.code() == Code::Jmp_rm64 => Passage::IndirectJump,
        FlowControl::IndirectCall if instruction.code() == Code::Call_rm64 => Passage::IndirectCall,
        FlowControl::Return if instruction.code() == Code::Retnq => Passage::Return,
        _ => Passage::Untranslated,
    }
}

pub struct FoundBlock {
    pub code: Range<u64>,
    pub follows_call: bool,
}

#[derive(Default)]
pub struct CodeReader {
    /// Each with the bytes that its last instruction may take of the next. Empty for one that cannot be run.
    pages: BTreeMap<u64, Vec<u8>>,
    executable: Vec<Range<u64>>,
}

impl CodeReader {
    fn is_executable(&mut self, space: &Space, address: u64) -> bool {
        if !self.executable.iter().any(|code| code.contains(&address)) {
            let maps = maps_of(space.pid, "maps").unwrap_or_default();
            self.executable =
                maps.iter().filter(|map| map.perms.contains(MMPermissions::EXECUTE)).map(range_of).collect();
        }
        self.executable.iter().any(|code| code.contains(&address))
    }

    /// With its bytes. `None` where the program cannot run code.
    pub fn instruction_at(&mut self, space: &Space, pc: u64) -> Option<(Instruction, &[u8])> {
        let page = pc / PAGE * PAGE;
        if !self.pages.contains_key(&page) {
            let length = if self.is_executable(space, pc) { PAGE as usize + MAX_LENGTH } else { 0 };
            self.pages.insert(page, space.memory.read(page, length));
        }
        let code = self.pages[&page].get((pc - page) as usize..).filter(|code| !code.is_empty())?;
        let instruction = decoder(code, pc).decode();
        Some((instruction, &code[..instruction.len()]))
    }

    /// Takes in that `memory` has changed. Returns whether anything was read from there.
    pub fn notice_change(&mut self, memory: &Range<u64>) -> bool {
        self.executable.retain(|code| overlap(code, memory).is_none());
        !memory.is_empty() && self.pages.range(memory.start / PAGE * PAGE..memory.end).next().is_some()
    }

    /// The blocks that `entry` leads to without entering a call, in the order of their addresses.
    pub fn blocks_from(&mut self, space: &Space, entry: u64, is_known: &dyn Fn(u64) -> bool) -> Vec<FoundBlock> {
        // Where each instruction ends, and whether its block does.
        let mut decoded: HashMap<u64, (u64, bool)> = HashMap::new();
        let mut starts: BTreeMap<u64, bool> = BTreeMap::new();
        let mut work = vec![(entry, false)];
        while let Some((mut pc, follows_call)) = work.pop().filter(|_| decoded.len() < MAX_BATCH) {
            if is_known(pc) {
                continue;
            }
            *starts.entry(pc).or_default() |= follows_call;
            while !decoded.contains_key(&pc)
                && !is_known(pc)
                && let Some((instruction, _)) = self.instruction_at(space, pc)
            {
                let passage = passage_of(&instruction);
                decoded.insert(pc, (instruction.next_ip(), passage != Passage::Next));
                pc = instruction.next_ip();
                match passage {
                    Passage::Next => continue,
                    Passage::Jump(target) => work.push((target, false)),
                    Passage::Branch(target) => work.extend([(target, false), (pc, false)]),
                    Passage::Call(_) | Passage::IndirectCall => work.push((pc, true)),
                    Passage::IndirectJump | Passage::Return | Passage::Untranslated => {}
                }
                break;
            }
        }
        let mut blocks = Vec::new();
        for (&start, &follows_call) in &starts {
            let mut end = start;
            while let Some(&(next, is_last)) = decoded.get(&end).filter(|(next, _)| next - start <= MAX_BLOCK_BYTES) {
                end = next;
                if is_last || starts.contains_key(&end) {
                    break;
                }
            }
            if end > start {
                blocks.push(FoundBlock { code: start..end, follows_call });
            }
        }
        blocks
    }
}
