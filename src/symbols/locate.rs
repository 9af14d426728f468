//! Where a variable is at a given instruction.

use super::dwarf::{Bytes, Die};
use super::modules::Module;
use super::scope::Scope;
use gimli::{AttributeValue, EvaluationResult, Expression, Operation, UnwindSection, constants as dw};

const MAX_PIECE_BYTES: u64 = 4096;

/// One frame of a stopped program.
pub trait Machine {
    fn register(&self, dwarf_number: u16) -> Option<u64>;
    fn thread_pointer(&self) -> Option<u64>;
    fn memory(&self, address: u64, size: usize) -> Option<Vec<u8>>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VariableLocation {
    Memory(u64),
    /// In registers, or computed. Bytes that the optimiser dropped are `None`.
    Bytes(Vec<Option<u8>>),
    OptimizedOut,
    /// Described in a way that only the debugger follows, such as a library's thread-local or an entry value.
    Unknown,
}

/// A location that needs no program to work out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Simple {
    Register(u16),
    /// In memory, at a register plus an offset.
    Relative(u16, i64),
    Static(u64),
    Constant(u64),
}

impl Die {
    /// The location expression that holds at an unrelocated address.
    fn expression_at(&self, attribute: gimli::DwAt, address: u64) -> Option<(Expression<Bytes>, Self)> {
        let owner = self.origins().find(|die| die.entry.has_attr(attribute))?;
        let value = owner.own(attribute)?;
        if let AttributeValue::Exprloc(expression) = value {
            return Some((expression, owner));
        }
        let mut list = owner.unit.dwarf.attr_locations(&owner.unit.raw, value).ok()??;
        let entry = std::iter::from_fn(|| list.next().ok()?)
            .find(|entry| (entry.range.begin..entry.range.end).contains(&address))?;
        Some((entry.data, owner))
    }

    /// True if the variable has one stack slot throughout, which holds garbage until it is initialised.
    pub fn has_fixed_slot(&self) -> bool {
        let Some(AttributeValue::Exprloc(expression)) = self.own(dw::DW_AT_location) else { return false };
        let first = expression.operations(self.unit.raw.encoding()).next();
        matches!(first, Ok(Some(Operation::FrameOffset { .. } | Operation::RegisterOffset { .. })))
    }

    fn constant(&self) -> Option<Vec<u8>> {
        Some(match self.origins().find_map(|die| Some(die.entry.attr(dw::DW_AT_const_value)?.raw_value()))? {
            AttributeValue::Block(bytes) => bytes.bytes().to_vec(),
            AttributeValue::Sdata(value) => i128::from(value).to_le_bytes().to_vec(),
            other => u128::from(other.udata_value()?).to_le_bytes().to_vec(),
        })
    }

    pub fn location(&self, module: &Module, scope: Option<&Scope>, machine: &dyn Machine) -> VariableLocation {
        match self.expression_at(dw::DW_AT_location, scope.map_or(0, |scope| scope.address)) {
            Some((expression, owner)) => {
                evaluate(expression, &owner, module, scope, machine).unwrap_or(VariableLocation::Unknown)
            }
            None if self.has(dw::DW_AT_const_value) => self.constant().map_or(VariableLocation::Unknown, |bytes| {
                VariableLocation::Bytes(bytes.into_iter().map(Some).collect())
            }),
            None => VariableLocation::OptimizedOut,
        }
    }

    pub fn simple_location(&self, module: &Module, scope: &Scope) -> Option<Simple> {
        let Some((expression, owner)) = self.expression_at(dw::DW_AT_location, scope.address) else {
            return Some(Simple::Constant(little_endian(&self.constant()?)));
        };
        Some(match only_operation(expression, &owner)? {
            Operation::Register { register } => Simple::Register(register.0),
            Operation::RegisterOffset { register, offset, .. } => Simple::Relative(register.0, offset),
            Operation::FrameOffset { offset } => frame_base(module, scope)
                .map(|(register, base)| Simple::Relative(register, base.wrapping_add(offset)))?,
            Operation::Address { address } => Simple::Static(address.wrapping_add(module.bias())),
            Operation::AddressIndex { index } => {
                Simple::Static(owner.unit.dwarf.address(&owner.unit.raw, index).ok()?.wrapping_add(module.bias()))
            }
            _ => return None,
        })
    }
}

fn only_operation(expression: Expression<Bytes>, owner: &Die) -> Option<Operation<Bytes>> {
    let mut operations = expression.operations(owner.unit.raw.encoding());
    operations.next().ok()?.filter(|_| matches!(operations.next(), Ok(None)))
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// The frame base, as a register and an offset.
fn frame_base(module: &Module, scope: &Scope) -> Option<(u16, i64)> {
    let (expression, owner) = scope.concrete.expression_at(dw::DW_AT_frame_base, scope.address)?;
    match only_operation(expression, &owner)? {
        Operation::Register { register } => Some((register.0, 0)),
        Operation::RegisterOffset { register, offset, .. } => Some((register.0, offset)),
        Operation::CallFrameCFA => module.frame_address_rule(scope.address),
        _ => None,
    }
}

impl Module {
    /// The caller's stack pointer at an unrelocated address, as a register and an offset.
    pub fn frame_address_rule(&self, address: u64) -> Option<(u16, i64)> {
        let image = self.image()?;
        let ((table_address, table), (frames_address, frames)) =
            (image.section(".eh_frame_hdr")?, image.section(".eh_frame")?);
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(table_address).set_eh_frame(frames_address);
        let (header, frames) = (gimli::EhFrameHdr::from(table).parse(&bases, 8).ok()?, gimli::EhFrame::from(frames));
        let mut context = Box::new(gimli::UnwindContext::new());
        let row = header
            .table()?
            .unwind_info_for_address(&frames, &bases, &mut context, address, gimli::EhFrame::cie_from_offset)
            .ok()?;
        match row.cfa() {
            gimli::CfaRule::RegisterAndOffset { register, offset } => Some((register.0, *offset)),
            gimli::CfaRule::Expression(_) => None,
        }
    }
}

fn evaluate(
    expression: Expression<Bytes>,
    owner: &Die,
    module: &Module,
    scope: Option<&Scope>,
    machine: &dyn Machine,
) -> Option<VariableLocation> {
    if expression.0.bytes().is_empty() {
        return Some(VariableLocation::OptimizedOut);
    }
    let mut evaluation = expression.evaluation(owner.unit.raw.encoding());
    evaluation.set_max_iterations(1000);
    let relative = |(register, offset): (u16, i64)| Some(machine.register(register)?.wrapping_add_signed(offset));
    let (mut step, mut is_indexed) = (evaluation.evaluate(), false);
    loop {
        step = match step.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size, base_type, .. } if base_type.0 == 0 => evaluation
                .resume_with_memory(gimli::Value::Generic(little_endian(&machine.memory(address, size.into())?))),
            EvaluationResult::RequiresRegister { register, base_type } if base_type.0 == 0 => {
                match machine.register(register.0) {
                    Some(value) => evaluation.resume_with_register(gimli::Value::Generic(value)),
                    None => return Some(VariableLocation::OptimizedOut),
                }
            }
            EvaluationResult::RequiresFrameBase => {
                evaluation.resume_with_frame_base(relative(frame_base(module, scope?)?)?)
            }
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(relative(module.frame_address_rule(scope?.address)?)?)
            }
            EvaluationResult::RequiresTls(offset) if module.is_program => {
                let block = module.image()?.thread_locals()?;
                // In split debug info, GCC writes the address in the file where the offset belongs.
                let in_file =
                    if is_indexed && block.contains(&offset) { offset } else { block.start.checked_add(offset)? };
                evaluation.resume_with_tls(machine.thread_pointer()?.wrapping_sub(block.end.checked_sub(in_file)?))
            }
            EvaluationResult::RequiresRelocatedAddress(0) => return Some(VariableLocation::OptimizedOut),
            EvaluationResult::RequiresRelocatedAddress(address) => {
                evaluation.resume_with_relocated_address(address.wrapping_add(module.bias()))
            }
            EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                is_indexed = true;
                let address = owner.unit.dwarf.address(&owner.unit.raw, index).ok()?;
                evaluation.resume_with_indexed_address(address.wrapping_add(if relocate { module.bias() } else { 0 }))
            }
            _ => return None,
        };
    }
    let pieces = evaluation.result();
    if let [gimli::Piece { size_in_bits: None, location: gimli::Location::Address { address }, .. }] = pieces[..] {
        return Some(VariableLocation::Memory(address));
    }
    let mut bytes = Vec::new();
    for piece in pieces {
        let size = piece.size_in_bits.map_or(owner.value_type().size(), |bits| bits / 8);
        if piece.bit_offset.is_some_and(|bit| bit != 0)
            || piece.size_in_bits.is_some_and(|bits| bits % 8 != 0)
            || size > MAX_PIECE_BYTES
        {
            return None;
        }
        let content = match piece.location {
            gimli::Location::Empty => None,
            gimli::Location::Register { .. } if size > 8 => return None,
            gimli::Location::Register { register } => {
                machine.register(register.0).map(|value| value.to_le_bytes().to_vec())
            }
            gimli::Location::Address { address } => machine.memory(address, size as usize),
            gimli::Location::Value { value } => Some(value.to_u64(u64::MAX).ok()?.to_le_bytes().to_vec()),
            gimli::Location::Bytes { value } => Some(value.bytes().to_vec()),
            gimli::Location::ImplicitPointer { .. } => return None,
        };
        bytes.extend((0..size as usize).map(|at| content.as_ref().and_then(|content| content.get(at).copied())));
    }
    Some(if bytes.iter().all(Option::is_none) {
        VariableLocation::OptimizedOut
    } else {
        VariableLocation::Bytes(bytes)
    })
}
