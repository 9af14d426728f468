//! Where a variable is at a given instruction.

use super::address::FileAddress;
use super::bytes::{Bytes, little_endian};
use super::call_frames::FrameRule;
use super::dwarf::{Die, MAX_HOPS};
use super::modules::Module;
use super::pieces;
use super::scope::Scope;
use crate::model::names;
use crate::platform::{ThreadLocals, windows};
use gimli::{AttributeValue, EvaluationResult, Expression, Operation, constants as dw};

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

impl VariableLocation {
    fn of_bytes(bytes: Vec<Option<u8>>) -> Self {
        if bytes.iter().all(Option::is_none) { Self::OptimizedOut } else { Self::Bytes(bytes) }
    }
}

impl Die {
    pub(super) fn location_in(&self, scope: &Scope) -> Option<(Expression<Bytes>, Self)> {
        let (expression, owner) =
            match scope.views.clone().and_then(|views| self.location_at_views(scope.address, views)) {
                Some(expression) => (expression?, self.clone()),
                None => self.expression_at(dw::DW_AT_location, scope.address)?,
            };
        Some((slot_of_vector(&expression, &owner).unwrap_or(expression), owner))
    }

    /// Whether the optimiser has left it a place or a value there.
    pub fn exists_in(&self, scope: &Scope) -> bool {
        let Some((expression, owner)) = self.location_in(scope) else { return self.has_true_constant() };
        let first = expression.operations(owner.unit.raw.encoding()).next();
        !matches!(first, Ok(None | Some(Operation::ImplicitPointer { .. })))
    }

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

    pub fn constant_bytes(&self) -> Option<Vec<u8>> {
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
        if let Some((expression, owner)) = self.location_in(scope) {
            let Some(pieces) = pieces::split(&expression, owner.unit.raw.encoding()) else {
                let size = || owner.value_type().size();
                return evaluate(expression, size, &owner, module, scope, machine).unwrap_or(VariableLocation::Unknown);
            };
            // What we cannot follow counts as dropped. The debuggers crash on some expressions over such objects.
            let read = |location, size| match evaluate(location, || size, &owner, module, scope, machine) {
                Some(VariableLocation::Bytes(bytes)) => bytes,
                Some(VariableLocation::Memory(address)) => {
                    machine.memory(address, size as usize).into_iter().flatten().map(Some).collect()
                }
                _ => Vec::new(),
            };
            return VariableLocation::of_bytes(pieces::join(pieces, read));
        }
        if let Some(offset) = self.unlocated_thread_local(module, scope) {
            let address = machine.thread_pointer().map(|pointer| pointer.wrapping_add_signed(offset));
            return address.map_or(VariableLocation::Unknown, VariableLocation::Memory);
        }
        if !self.has_true_constant() {
            return VariableLocation::OptimizedOut;
        }
        match self.constant_bytes() {
            Some(bytes) => VariableLocation::Bytes(bytes.into_iter().map(Some).collect()),
            None => VariableLocation::Unknown,
        }
    }

    /// MinGW's GCC keeps thread-locals in blocks of its runtime's, and describes no way to them.
    pub fn is_emulated_thread_local(&self, module: &Module) -> bool {
        let (Some(image), Some(name)) = (module.image(), self.name()) else { return false };
        let is_its = |rest: &str| names::tidy_function(&names::demangle(rest)).rsplit("::").next() == Some(&name);
        image.platform().thread_locals() == Some(ThreadLocals::InSlots)
            && !self.has(dw::DW_AT_location)
            && image.symbols().iter().any(|symbol| symbol.mangled.strip_prefix("__emutls_v.").is_some_and(is_its))
    }

    /// For AArch64, compilers give a thread-local no location. Its symbol has its offset from the thread pointer.
    fn unlocated_thread_local(&self, module: &Module, scope: &Scope) -> Option<i64> {
        let image = module.image()?;
        let is_aarch64 = image.platform().architecture()?.machine == object::Architecture::Aarch64;
        if !is_aarch64 || !module.is_program || self.has(dw::DW_AT_location) || self.has_true_constant() {
            return None;
        }
        if let Some(linkage_name) = self.origins().find_map(|die| die.unit.string(die.own(dw::DW_AT_linkage_name)?)) {
            return image.thread_local_offset(|symbol| symbol == linkage_name);
        }
        let name = self.name()?;
        let is_local = scope.locals().iter().any(|local| local.die.entry.offset() == self.entry.offset());
        let ending = if is_local { format!("::{}::{name}", scope.name()) } else { format!("::{name}") };
        image.thread_local_offset(|symbol| {
            let plain = format!("::{}", names::tidy_function(&names::demangle(symbol)));
            symbol.contains(&name) && symbol.starts_with("_ZZ") == is_local && plain.ends_with(&ending)
        })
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
        match evaluate(expression, || 0, self, module, scope, machine)? {
            VariableLocation::Memory(number) => Some(number),
            _ => None,
        }
    }

    /// Of a global, which needs no frame.
    pub fn static_address(&self, module: &Module) -> Option<u64> {
        let (expression, owner) = self.expression_at(dw::DW_AT_location, FileAddress(0))?;
        let address = match only_operation(expression, &owner)? {
            Operation::Address { address } => address,
            Operation::AddressIndex { index } => owner.unit.dwarf.address(&owner.unit.raw, index).ok()?,
            _ => return None,
        };
        Some(module.loaded(FileAddress(address)))
    }
}

fn only_operation(expression: Expression<Bytes>, owner: &Die) -> Option<Operation<Bytes>> {
    let mut operations = expression.operations(owner.unit.raw.encoding());
    let first = operations.next().ok()?;
    if matches!(operations.next(), Ok(None)) { first } else { None }
}

/// For a number in a spilled vector register, Clang loads all 16 bytes, which DWARF does not allow. LLDB 14 reads 0.
fn slot_of_vector(expression: &Expression<Bytes>, owner: &Die) -> Option<Expression<Bytes>> {
    let slot = expression.0.bytes().strip_suffix(&[dw::DW_OP_deref_size.0, 16, dw::DW_OP_stack_value.0])?;
    let slot = Expression(expression.0.range_to(..slot.len()));
    matches!(only_operation(slot.clone(), owner)?, Operation::RegisterOffset { .. }).then_some(slot)
}

/// The frame base, as a register and an offset.
pub(super) fn frame_base(module: &Module, scope: &Scope) -> Option<(u16, i64)> {
    let (expression, owner) = scope.concrete.expression_at(dw::DW_AT_frame_base, scope.address)?;
    match only_operation(expression, &owner)? {
        Operation::Register { register } => Some((register.0, 0)),
        Operation::RegisterOffset { register, offset, .. } => Some((register.0, offset)),
        Operation::CallFrameCFA => module.frame_address_rule(scope.address),
        _ => None,
    }
}

fn is_based_on_frame_address(scope: &Scope) -> bool {
    let base = scope.concrete.expression_at(dw::DW_AT_frame_base, scope.address);
    base.is_some_and(|(expression, owner)| matches!(only_operation(expression, &owner), Some(Operation::CallFrameCFA)))
}

impl Module {
    /// The caller's stack pointer at an address, as a register and an offset.
    pub fn frame_address_rule(&self, address: FileAddress) -> Option<(u16, i64)> {
        match self.image()?.frame_rule(address)? {
            FrameRule::Relative(register, offset) => Some((register, offset)),
            FrameRule::Computed(_) => None,
        }
    }
}

/// A function that aligns its stack works the caller's stack pointer out from memory.
fn frame_address(module: &Module, scope: &Scope, machine: &dyn Machine) -> Option<u64> {
    match module.image()?.frame_rule(scope.address)? {
        FrameRule::Relative(register, offset) => Some(machine.register(register)?.wrapping_add_signed(offset)),
        FrameRule::Computed(expression) => {
            let mut operations = expression.clone().operations(scope.unit().raw.encoding());
            // One that asked for the frame again would never end.
            while let Some(operation) = operations.next().ok()? {
                if matches!(operation, Operation::FrameOffset { .. } | Operation::CallFrameCFA) {
                    return None;
                }
            }
            scope.concrete.computed_number(expression, module, scope, machine)
        }
    }
}

fn slotted_thread_local(module: &Module, offset: u64, machine: &dyn Machine) -> Option<u64> {
    const WORD: usize = size_of::<u64>();
    let number = |address, size| Some(little_endian(&machine.memory(address, size)?) as u64);
    let (index, start) = module.image()?.thread_local_index_and_start()?;
    let index = number(module.loaded(index), size_of::<u32>())?;
    // For MinGW, Clang writes the address in the file where the offset belongs.
    let offset = offset.checked_sub(start).unwrap_or(offset);
    let slots = number(machine.thread_pointer()?.wrapping_add(windows::THREAD_LOCAL_SLOTS), WORD)?;
    Some(number(slots.wrapping_add(index * WORD as u64), WORD)?.wrapping_add(offset))
}

/// For an expression that is not made of pieces. `size` is asked only of what is not in memory.
fn evaluate(
    expression: Expression<Bytes>,
    size: impl Fn() -> u64,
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
    let platform = module.image()?.platform();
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
                platform.dwarf_register(register.0)?;
                match machine.register(register.0) {
                    Some(value) => evaluation.resume_with_register(gimli::Value::Generic(value)),
                    None => return Some(VariableLocation::OptimizedOut),
                }
            }
            EvaluationResult::RequiresFrameBase => {
                let base = match frame_base(module, scope) {
                    Some(base) => relative(base)?,
                    None if is_based_on_frame_address(scope) => frame_address(module, scope, machine)?,
                    None => return None,
                };
                evaluation.resume_with_frame_base(base)
            }
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(frame_address(module, scope, machine)?)
            }
            EvaluationResult::RequiresTls(offset) if platform.thread_locals() == Some(ThreadLocals::InSlots) => {
                evaluation.resume_with_tls(slotted_thread_local(module, offset, machine)?)
            }
            EvaluationResult::RequiresTls(offset) if module.is_program => {
                let (block, distance) = module.image()?.thread_locals()?;
                // In split debug info, GCC writes the address in the file where the offset belongs.
                let offset = if is_indexed && block.contains(&offset) { offset - block.start } else { offset };
                evaluation.resume_with_tls(machine.thread_pointer()?.wrapping_add_signed(distance).wrapping_add(offset))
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
    let content = match evaluation.result().pop()?.location {
        gimli::Location::Address { address } => return Some(VariableLocation::Memory(address)),
        // Such a pointer has no address to hold. Asked for its bits, GDB says 0.
        gimli::Location::Empty | gimli::Location::ImplicitPointer { .. } => Vec::new(),
        gimli::Location::Register { register } if size() > platform.known_bytes(register.0) => return None,
        gimli::Location::Register { register } => {
            machine.register(register.0).map(u64::to_le_bytes).into_iter().flatten().collect()
        }
        gimli::Location::Value { value } => {
            value.to_u64(u64::MAX).ok()?.to_le_bytes()[..platform.word_size() as usize].to_vec()
        }
        gimli::Location::Bytes { value } => value.bytes().to_vec(),
    };
    Some(VariableLocation::of_bytes(content.into_iter().map(Some).collect()))
}
