//! GCC gives a function's closing brace as the line of the code that destroys temporaries, wherever that is. A debugger
//! takes the first address of a line, and so can stop there before the body has run.

use super::address::FileAddress;
use super::modules::Module;
use super::tables::LineRow;
use crate::platform::{Flow, Processor};
use std::collections::BTreeMap;
use std::collections::BTreeSet;

/// The addresses of the instructions that a function can come to by its own jumps. `None` if it has a computed one.
fn reached_without_exceptions(processor: &dyn Processor, code: &[u8], start: u64) -> Option<BTreeSet<u64>> {
    let mut reached = BTreeSet::new();
    let mut open = vec![start];
    while let Some(address) = open.pop() {
        let is_inside = (start..start.saturating_add(code.len() as u64)).contains(&address);
        if !is_inside || !reached.insert(address) {
            continue;
        }
        let (length, flow) = processor.flow(&code[(address - start) as usize..], address)?;
        match flow {
            Flow::Next => open.push(address + length),
            Flow::NextOr(target) => open.extend([target, address + length]),
            Flow::To(target) => open.push(target),
            Flow::Computed => return None,
            Flow::End => {}
        }
    }
    Some(reached)
}

impl Module {
    /// If `pc` is in such code, the address at which the function really comes to its closing brace.
    pub fn true_closing_brace(&self, pc: u64) -> Option<u64> {
        let [scope] = &self.scopes_at(pc)[..] else { return None };
        let [extent] = &scope.ranges()[..] else { return None };
        let here = scope.unit().row_at(scope.address)?;
        let mut rows: Vec<&LineRow> = scope.rows().filter(|row| row.file == here.file && row.line != 0).collect();
        let is_brace = |row: &&LineRow| row.line < here.line || (row.line, row.column) == (here.line, here.column);
        if scope.is_optimised() || !rows.iter().all(is_brace) {
            return None;
        }
        let image = self.image()?;
        let code = image.code(extent.start, extent.end.0 - extent.start.0)?;
        let reached = reached_without_exceptions(image.platform().processor()?, code, extent.start.0)?;
        rows.retain(|row| reached.contains(&row.address.0));

        let mut line_starts: BTreeMap<u32, FileAddress> = BTreeMap::new();
        for row in rows.iter().filter(|row| row.line < here.line) {
            line_starts.entry(row.line).or_insert(row.address);
        }
        let last_start = line_starts.into_values().max().filter(|start| *start > scope.address)?;
        if image.may_execute_another() {
            return None;
        }
        let closing = rows.iter().find(|row| row.line == here.line && row.address > last_start)?;
        Some(self.loaded(closing.address))
    }
}
