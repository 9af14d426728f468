//! The blocks and the locals of a function, gathered before they are written.

use super::lines::{FunctionLines, SourceLine};
use super::locations::VariableHome;
use super::program::CodeRange;
use super::unit::ModuleUnit;
use crate::platform::StackUse;
use gimli::constants as dw;
use gimli::write::{Address, AttributeValue, Location, LocationList, UnitEntryId};
use pdb2::{SymbolData, TypeIndex};
use std::cmp::Reverse;

pub struct FrameVariable {
    pub name: String,
    pub ty: TypeIndex,
    pub is_argument: bool,
    pub homes: Vec<(VariableHome, CodeRange)>,
}

#[derive(Default)]
pub struct Block<'s> {
    pub code: Vec<CodeRange>,
    pub variables: Vec<FrameVariable>,
    pub statics: Vec<SymbolData<'s>>,
    pub inner: Vec<Block<'s>>,
    /// For an inlined call: the function's declaration, and the line of the call.
    pub call: Option<(UnitEntryId, Option<SourceLine>)>,
}

/// What is known of the machine function around a block.
pub struct FunctionFacts {
    pub is_optimised: bool,
    pub lines: FunctionLines,
    pub stack_uses: Vec<StackUse>,
}

/// Sorted, with those that touch made one.
pub fn joined(mut pieces: Vec<CodeRange>) -> Vec<CodeRange> {
    pieces.sort_by_key(|piece| piece.start);
    let mut joined: Vec<CodeRange> = Vec::new();
    for piece in pieces {
        match joined.last_mut() {
            Some(last) if piece.start <= last.end => last.end = last.end.max(piece.end),
            _ => joined.push(piece),
        }
    }
    joined
}

impl FrameVariable {
    /// The place in the frame that it has wherever it exists.
    pub fn slot(&self) -> Option<(u16, i64)> {
        let (first @ VariableHome::Relative(register, offset), _) = self.homes.first()? else { return None };
        self.homes.iter().all(|(home, _)| home == first).then_some((*register, *offset))
    }

    fn code(&self) -> Vec<CodeRange> {
        joined(self.homes.iter().map(|(_, code)| code.clone()).collect())
    }

    /// A PDB has no lines for variables. Until the first code that uses its slot, it has no value.
    fn first_line(&self, size: u64, function: &FunctionFacts) -> Option<u64> {
        let (register, offset) = self.slot()?;
        let code = self.code();
        let first = function.stack_uses.iter().find(|used| {
            used.register == register
                && (offset..offset.saturating_add_unsigned(size.max(1))).contains(&used.offset)
                && code.iter().any(|piece| piece.contains(&used.at))
        })?;
        Some(function.lines.at(first.at)?.line)
    }
}

impl Block<'_> {
    pub fn has_only_slots(&self) -> bool {
        self.variables.iter().all(|variable| variable.slot().is_some()) && self.inner.iter().all(Self::has_only_slots)
    }

    /// Clang moves the locals of a block that is in several pieces out of it. In unoptimised code, their own ranges
    /// still tell where that block was.
    pub fn restore_blocks(&mut self) {
        let mut blocks = std::mem::take(&mut self.inner);
        blocks.iter_mut().for_each(Self::restore_blocks);
        for variable in std::mem::take(&mut self.variables) {
            let code = variable.code();
            if variable.is_argument || code == self.code {
                self.variables.push(variable);
            } else if let Some(known) = blocks.iter_mut().find(|block| block.code == code && block.call.is_none()) {
                known.variables.push(variable);
            } else {
                blocks.push(Self { code, variables: vec![variable], ..Self::default() });
            }
        }
        blocks.sort_by_key(|block| Reverse(block.code.iter().map(|piece| piece.end - piece.start).sum::<u64>()));
        for block in blocks {
            self.adopt(block);
        }
    }

    fn adopt(&mut self, block: Self) {
        let start = block.code.first().map_or(0, |piece| piece.start);
        match self.inner.iter_mut().find(|own| own.code.iter().any(|piece| piece.contains(&start))) {
            Some(around) => around.adopt(block),
            None => self.inner.push(block),
        }
    }

    pub fn write(&self, unit: &mut ModuleUnit<'_, '_>, entry: UnitEntryId, function: &FunctionFacts) {
        unit.set_code(entry, &self.code);
        for variable in &self.variables {
            write_variable(variable, unit, entry, function);
        }
        for symbol in &self.statics {
            unit.add_static(Some(entry), symbol);
        }
        for block in &self.inner {
            let tag = if block.call.is_some() { dw::DW_TAG_inlined_subroutine } else { dw::DW_TAG_lexical_block };
            let inner = unit.unit.add(entry, tag);
            if let Some((declaration, _)) = block.call {
                unit.set(inner, dw::DW_AT_abstract_origin, AttributeValue::UnitRef(declaration));
            }
            if let Some((_, Some(SourceLine { file, line }))) = block.call {
                unit.set(inner, dw::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
                unit.set(inner, dw::DW_AT_call_line, AttributeValue::Udata(line));
            }
            block.write(unit, inner, function);
        }
    }
}

fn write_variable(
    variable: &FrameVariable,
    unit: &mut ModuleUnit<'_, '_>,
    block: UnitEntryId,
    function: &FunctionFacts,
) {
    let tag = if variable.is_argument { dw::DW_TAG_formal_parameter } else { dw::DW_TAG_variable };
    let entry = unit.add_typed(block, tag, &variable.name, Some(variable.ty));
    let is_made_up = ["__range", "__begin", "__end", "__vla_expr"].iter().any(|start| variable.name.starts_with(start));
    if is_made_up || variable.name == "this" {
        unit.set(entry, dw::DW_AT_artificial, AttributeValue::FlagPresent);
    }
    if !function.is_optimised
        && let Some((home, _)) = variable.homes.first()
    {
        unit.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(home.expression()));
        if !variable.is_argument
            && let Some(line) = variable.first_line(unit.types.size_of(variable.ty), function)
        {
            unit.set(entry, dw::DW_AT_decl_line, AttributeValue::Udata(line));
        }
    } else if !variable.homes.is_empty() {
        let mut list = vec![Location::BaseAddress { address: Address::Constant(0) }];
        for (home, code) in &variable.homes {
            list.push(Location::OffsetPair { begin: code.start, end: code.end, data: home.expression() });
        }
        let list = unit.unit.locations.add(LocationList(list));
        unit.set(entry, dw::DW_AT_location, AttributeValue::LocationListRef(list));
    }
}
