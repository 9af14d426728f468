//! Where a variable is at a given instruction.

use super::address::FileAddress;
use super::bytes::{Bytes, little_endian};
use super::dwarf::{Die, MAX_HOPS};
use super::modules::Module;
use super::scope::Scope;
use gimli::{AttributeValue, EvaluationResult, Expression, Operation, UnwindSection, constants as dw};

/// Of a wider register we know only this much.
const REGISTER_BYTES: u64 = size_of::<u64>() as u64;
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
pub enum SimpleLocation {
    Register(u16),
    /// In memory, at a register plus an offset.
    Relative(u16, i64),
    Static(u64),
    Constant(u64),
}

impl Die {
    /// The location expression that holds at an address.
    fn expression_at(&self, attribute: gimli::DwAt, address: FileAddress) -> Option<(Expression<Bytes>, Self)> {
        let owner = self.origins().find(|die| die.entry.has_attr(attribute))?;
        let value = owner.own(attribute)?;
        if let AttributeValue::Exprloc(expression) = value {
            return Some((expression, owner));
        }
        let mut list = owner.unit.dwarf.attr_locations(&owner.unit.raw, value).ok()??;
        let entry = std::iter::from_fn(|| list.next().ok()?)
            .find(|entry| (entry.range.begin..entry.range.end).contains(&address.0))?;
        Some((entry.data, owner))
    }

    /// True if the variable has one stack slot throughout, which holds garbage until it is initialised.
    pub fn has_fixed_slot(&self) -> bool {
        let Some(AttributeValue::Exprloc(expression)) = self.own(dw::DW_AT_location) else { return false };
        let first = expression.operations(self.unit.raw.encoding()).next();
        matches!(first, Ok(Some(Operation::FrameOffset { .. } | Operation::RegisterOffset { .. })))
    }

    /// Clang gives a static member's first value as a constant, even if the program can change it.
    fn has_true_constant(&self) -> bool {
        let Some(owner) = self.origins().find(|die| die.entry.has_attr(dw::DW_AT_const_value)) else { return false };
        let layers = std::iter::successors(owner.type_die(), Self::type_die).take(MAX_HOPS);
        let mut qualifiers = layers.take_while(|layer| layer.tag() != dw::DW_TAG_pointer_type);
        !owner.is_declaration() || qualifiers.any(|layer| layer.tag() == dw::DW_TAG_const_type)
    }

    fn constant(&self) -> Option<Vec<u8>> {
        if !self.has_true_constant() {
            return None;
        }
        Some(match self.origins().find_map(|die| Some(die.entry.attr(dw::DW_AT_const_value)?.raw_value()))? {
            AttributeValue::Block(bytes) => bytes.bytes().to_vec(),
            AttributeValue::Data16(value) => value.to_le_bytes().to_vec(),
            AttributeValue::Sdata(value) => i128::from(value).to_le_bytes().to_vec(),
            other => u128::from(other.udata_value()?).to_le_bytes().to_vec(),
        })
    }

    pub fn location(&self, module: &Module, scope: &Scope, machine: &dyn Machine) -> VariableLocation {
        if let Some((expression, owner)) = self.expression_at(dw::DW_AT_location, scope.address) {
            return evaluate(expression, &owner, module, scope, machine).unwrap_or(VariableLocation::Unknown);
        }
        if !self.has_true_constant() {
            return VariableLocation::OptimizedOut;
        }
        match self.constant() {
            Some(bytes) => VariableLocation::Bytes(bytes.into_iter().map(Some).collect()),
            None => VariableLocation::Unknown,
        }
    }

    /// The value of an expression that is one of this entry's attributes.
    pub(super) fn computed_number(
        &self,
        expression: Expression<Bytes>,
        module: &Module,
        scope: &Scope,
        machine: &dyn Machine,
    ) -> Option<u64> {
        // What would be a variable's address is the number here.
        match evaluate(expression, self, module, scope, machine)? {
            VariableLocation::Memory(number) => Some(number),
            _ => None,
        }
    }

    pub fn simple_location(&self, module: &Module, scope: &Scope) -> Option<SimpleLocation> {
        let Some((expression, owner)) = self.expression_at(dw::DW_AT_location, scope.address) else {
            return Some(SimpleLocation::Constant(little_endian(&self.constant()?) as u64));
        };
        Some(match only_operation(expression, &owner)? {
            Operation::Register { register } => SimpleLocation::Register(register.0),
            Operation::RegisterOffset { register, offset, .. } => SimpleLocation::Relative(register.0, offset),
            Operation::FrameOffset { offset } => {
                let (register, base) = frame_base(module, scope)?;
                SimpleLocation::Relative(register, base.wrapping_add(offset))
            }
            Operation::Address { address } => SimpleLocation::Static(module.loaded(FileAddress(address))),
            Operation::AddressIndex { index } => SimpleLocation::Static(
                module.loaded(FileAddress(owner.unit.dwarf.address(&owner.unit.raw, index).ok()?)),
            ),
            _ => return None,
        })
    }
}

fn only_operation(expression: Expression<Bytes>, owner: &Die) -> Option<Operation<Bytes>> {
    let mut operations = expression.operations(owner.unit.raw.encoding());
    let first = operations.next().ok()?;
    if matches!(operations.next(), Ok(None)) { first } else { None }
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
    /// The caller's stack pointer at an address, as a register and an offset.
    pub fn frame_address_rule(&self, address: FileAddress) -> Option<(u16, i64)> {
        let image = self.image()?;
        let (table_address, table) = image.section(".eh_frame_hdr")?;
        let (frames_address, frames) = image.section(".eh_frame")?;
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(table_address).set_eh_frame(frames_address);
        let header = gimli::EhFrameHdr::from(table).parse(&bases, image.platform().word_size() as u8).ok()?;
        let frames = gimli::EhFrame::from(frames);
        let mut context = Box::new(gimli::UnwindContext::new());
        let row = header
            .table()?
            .unwind_info_for_address(&frames, &bases, &mut context, address.0, gimli::EhFrame::cie_from_offset)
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
    scope: &Scope,
    machine: &dyn Machine,
) -> Option<VariableLocation> {
    if expression.0.bytes().is_empty() {
        return Some(VariableLocation::OptimizedOut);
    }
    let mut evaluation = expression.evaluation(owner.unit.raw.encoding());
    evaluation.set_max_iterations(1000);
    let relative = |(register, offset): (u16, i64)| Some(machine.register(register)?.wrapping_add_signed(offset));
    let mut step = evaluation.evaluate();
    let mut is_indexed = false;
    loop {
        step = match step.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size, base_type, .. } if base_type.0 == 0 => evaluation
                .resume_with_memory(
                    gimli::Value::Generic(little_endian(&machine.memory(address, size.into())?) as u64),
                ),
            EvaluationResult::RequiresRegister { register, base_type } if base_type.0 == 0 => {
                match machine.register(register.0) {
                    Some(value) => evaluation.resume_with_register(gimli::Value::Generic(value)),
                    None => return Some(VariableLocation::OptimizedOut),
                }
            }
            EvaluationResult::RequiresFrameBase => {
                evaluation.resume_with_frame_base(relative(frame_base(module, scope)?)?)
            }
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(relative(module.frame_address_rule(scope.address)?)?)
            }
            EvaluationResult::RequiresTls(offset) if module.is_program => {
                let block = module.image()?.thread_locals()?;
                // In split debug info, GCC writes the address in the file where the offset belongs.
                let in_file = if is_indexed && block.contains(&FileAddress(offset)) {
                    offset
                } else {
                    block.start.0.checked_add(offset)?
                };
                evaluation.resume_with_tls(machine.thread_pointer()?.wrapping_sub(block.end.0.checked_sub(in_file)?))
            }
            EvaluationResult::RequiresRelocatedAddress(0) => return Some(VariableLocation::OptimizedOut),
            EvaluationResult::RequiresRelocatedAddress(address) => {
                evaluation.resume_with_relocated_address(module.loaded(FileAddress(address)))
            }
            EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                is_indexed = true;
                let address = owner.unit.dwarf.address(&owner.unit.raw, index).ok()?;
                evaluation.resume_with_indexed_address(if relocate {
                    module.loaded(FileAddress(address))
                } else {
                    address
                })
            }
            _ => return None,
        };
    }
    joined(evaluation.result(), owner, machine)
}

/// Puts a variable together from the places where its pieces are.
fn joined(pieces: Vec<gimli::Piece<Bytes>>, owner: &Die, machine: &dyn Machine) -> Option<VariableLocation> {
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
            gimli::Location::Register { .. } if size > REGISTER_BYTES => return None,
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
