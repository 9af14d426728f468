//! Where library code can call back into the user's. With breakpoints there, a step passes through `std::sort` at
//! full speed and still lands in the comparator.

use super::modules::{Module, is_library_source};
use iced_x86::{Decoder, FlowControl};
use std::collections::{BTreeSet, HashSet};

const MAX_FUNCTIONS: usize = 1500;

#[derive(Debug, Default)]
pub struct Exits {
    /// The first line of each user function that can be reached by direct calls.
    pub user_code: BTreeSet<u64>,
    /// Calls whose target is known only when they are made.
    pub indirect_calls: BTreeSet<u64>,
}

impl Module {
    /// The ways out of the function at `pc` and of the library functions that it calls.
    pub fn exits_from(&self, pc: u64) -> Exits {
        let (mut exits, mut seen, mut open) = (Exits::default(), HashSet::new(), vec![pc.wrapping_sub(self.bias())]);
        let Some(image) = self.image().filter(|image| !self.is_system && image.is_x86_64_elf()) else { return exits };
        let decode = |address: u64, size: u64| {
            Decoder::with_ip(64, image.code(address, size).unwrap_or_default(), address, 0).into_iter()
        };
        while let Some(address) = open.pop().filter(|_| seen.len() < MAX_FUNCTIONS) {
            let Some(function) = image.symbol_at(address) else {
                // In a shared library, even its own templates are called through the linkage table.
                let jump = decode(address, 16)
                    .take(2)
                    .find(|instruction| instruction.flow_control() == FlowControl::IndirectBranch);
                open.extend(
                    jump.filter(|_| seen.insert(address))
                        .and_then(|jump| image.own_function_for(jump.memory_displacement64())),
                );
                continue;
            };
            if !seen.insert(function.address) {
                continue;
            }
            let code = function.address..function.address.saturating_add(function.size);
            let unit = image.debug_info().and_then(|info| info.unit_at(function.address));
            let rows = unit.as_ref().map(|unit| unit.rows_in(code.clone())).unwrap_or_default();
            let is_user = |row: &&super::Row| {
                row.line != 0
                    && unit
                        .as_ref()
                        .and_then(|unit| unit.place_of(row))
                        .is_some_and(|place| !is_library_source(&place.file))
            };
            if rows.first().is_some_and(|first| is_user(&first)) {
                let body = image.scopes_at(function.address).first().and_then(super::Scope::after_prologue);
                exits.user_code.insert(body.unwrap_or(function.address).wrapping_add(self.bias()));
                continue;
            }
            // The optimiser may have inlined the user's lambda here.
            let inlined = rows.iter().filter(|row| row.is_statement).filter(is_user).take(8);
            exits.user_code.extend(inlined.map(|row| row.address.wrapping_add(self.bias())));
            for instruction in decode(code.start, function.size) {
                match instruction.flow_control() {
                    FlowControl::Call | FlowControl::UnconditionalBranch
                        if !code.contains(&instruction.near_branch_target()) =>
                    {
                        open.push(instruction.near_branch_target())
                    }
                    FlowControl::IndirectCall | FlowControl::IndirectBranch => {
                        exits.indirect_calls.extend([instruction.ip().wrapping_add(self.bias())])
                    }
                    _ => {}
                }
            }
        }
        exits
    }
}
