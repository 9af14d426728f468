//! Which `return` statement a step out has left by.

use super::halted::Halted;
use super::traps::Trap;
use crate::backend::Halt;
use crate::model::{FrameRef, Location, Result};
use crate::symbols::source::is_in_return;
use crate::symbols::{LineRow, Scope};
use std::collections::HashSet;

const MAX_TRAPS: usize = 60;
/// Other calls of the function pass the same traps, and each pass is a stop.
const MAX_OTHERS: usize = 40;

#[derive(Default)]
pub struct ReturnWatch {
    traps: Vec<(Trap, u32)>,
    /// The caller's stack pointer.
    frame: Option<u64>,
    others: usize,
    pub line: Option<u32>,
}

impl ReturnWatch {
    /// It sees nothing in optimised code, where returns share their instructions.
    pub fn plant(program: &mut Halted<'_>, at: FrameRef) -> Result<Self> {
        let inspector = program.inspect();
        let mut watch = Self { frame: inspector.frame_address(at), ..Self::default() };
        let is_plain = |(_, scope): &(_, Scope)| !scope.is_optimised() && !scope.is_inlined();
        let Some((module, scope)) = inspector.scope_of(at).filter(is_plain) else { return Ok(watch) };
        let Some(file) = scope.declared_at().map(|place| place.file) else { return Ok(watch) };
        let built = module.image().and_then(|image| image.modified);
        let Some(source) = inspector.source(&file).filter(|source| source.modified <= built) else { return Ok(watch) };
        let lines: Vec<&str> = source.lines().collect();
        let is_return = |row: &LineRow| {
            lines.get((row.line as usize).wrapping_sub(1)).is_some_and(|line| is_in_return(line, row.column))
                && scope.unit().place_of(row).is_some_and(|own| own.file == file)
                && !module.is_in_inlined_call(module.loaded(row.address))
        };
        let rows: Vec<&LineRow> = scope.rows().collect();
        // A function of one line leaves nothing to tell.
        let is_own = |row: &LineRow| row.line != 0 && scope.unit().place_of(row).is_some_and(|own| own.file == file);
        let own_lines: HashSet<u32> = rows.iter().filter(|row| is_own(row)).map(|row| row.line).collect();
        if own_lines.len() == 1 {
            return Ok(watch);
        }
        let mut starts = Vec::new();
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| is_return(row)) {
            if index == 0 || rows[index - 1].line != row.line || !is_return(rows[index - 1]) {
                starts.push((module.loaded(row.address), row.line));
            }
        }
        watch.line = scope.unit().row_at(scope.address).filter(is_return).map(|row| row.line);
        if watch.line.is_none() && starts.len() <= MAX_TRAPS {
            for (address, line) in starts {
                watch.traps.push((program.target.plant(Location::Address(address))?, line));
            }
        }
        Ok(watch)
    }

    /// For a halt of any thread.
    pub fn notice(&mut self, program: &Halted<'_>, halt: &Halt) {
        let Some((_, line)) = self.traps.iter().find(|(trap, _)| trap.is_hit(halt)) else { return };
        if program.inspect().frame_address(FrameRef::top(halt.thread)) == self.frame {
            self.line = Some(*line);
        } else {
            self.others += 1;
        }
        if self.line.is_some() || self.others > MAX_OTHERS {
            self.traps.clear();
        }
    }
}
