//! Which of a function's instructions can follow which, by its own jumps. Exceptions are left out.

use super::modules::Module;
use super::scope::Scope;
use crate::platform::Flow;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct FlowGraph {
    pub entry: u64,
    /// Each instruction's length, and where it leads.
    instructions: BTreeMap<u64, (u64, Flow)>,
}

impl FlowGraph {
    pub fn of(module: &Module, function: &Scope) -> Option<Self> {
        let (processor, pieces) = (module.image()?.platform().processor()?, module.ranges_of(function));
        let mut instructions = BTreeMap::new();
        for piece in &pieces {
            let mut end = piece.start;
            for own in processor.walk(module.code(piece.start, piece.end.wrapping_sub(piece.start))?, piece.start) {
                instructions.insert(own.at, (own.bytes.len() as u64, own.flow));
                end = own.end();
            }
            if end != piece.end {
                return None;
            }
        }
        Some(Self { entry: pieces.first()?.start, instructions })
    }

    /// The one that always comes after it, and after no other.
    pub fn only_successor(&self, address: u64) -> Option<u64> {
        let (length, Flow::Next) = self.instructions.get(&address)? else { return None };
        let next = address + length;
        let leads_there = |(_, flow): &(u64, Flow)| match flow {
            Flow::NextOr(target) | Flow::To(target) => *target == next,
            _ => *flow == Flow::Computed,
        };
        (!self.instructions.values().any(leads_there)).then_some(next)
    }

    /// What can be reached without passing `avoided`. `None` if that has a computed jump.
    pub fn reached(&self, from: u64, avoided: Option<u64>) -> Option<BTreeSet<u64>> {
        let mut reached = BTreeSet::new();
        let mut open = vec![from];
        while let Some(address) = open.pop() {
            let Some((length, flow)) = self.instructions.get(&address).filter(|_| Some(address) != avoided) else {
                continue;
            };
            match flow {
                _ if !reached.insert(address) => {}
                Flow::Next => open.push(address + length),
                Flow::NextOr(target) => open.extend([*target, address + length]),
                Flow::To(target) => open.push(*target),
                Flow::Computed => return None,
                Flow::End => {}
            }
        }
        Some(reached)
    }

    /// Whether a call that passes any of `others` also passes `address`, before or after.
    pub fn is_passed_with(&self, address: u64, others: &[u64]) -> bool {
        let can_return_from = |other: &u64| {
            let is_end = |own: &u64| match self.instructions[own].1 {
                Flow::To(target) | Flow::NextOr(target) => !self.instructions.contains_key(&target),
                flow => flow == Flow::End,
            };
            self.reached(*other, Some(address)).is_none_or(|reached| reached.iter().any(is_end))
        };
        let before = self.reached(self.entry, Some(address));
        !others.iter().filter(|other| before.as_ref().is_none_or(|before| before.contains(other))).any(can_return_from)
    }
}
