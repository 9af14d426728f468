//! The types of variable-length arrays, which only a frame can tell.

use super::bytes::little_endian;
use super::dwarf::{Die, MAX_HOPS};
use super::locate::{Machine, VariableLocation};
use super::modules::Module;
use super::scope::Scope;
use super::types::Type;
use gimli::{AttributeValue, DwAt, constants as dw};

struct LengthReader<'a> {
    module: &'a Module,
    scope: &'a Scope,
    machine: &'a dyn Machine,
}

impl Die {
    /// Whether the variable is, or points to, an array whose length is worked out at run time.
    pub fn has_variable_length(&self) -> bool {
        let is_computed = |range: &Die| {
            let bounds = [dw::DW_AT_count, dw::DW_AT_upper_bound];
            bounds.into_iter().any(|bound| range.entry.has_attr(bound) && range.own_number(bound).is_none())
        };
        let layers = std::iter::successors(self.type_die(), Self::type_die).take(MAX_HOPS);
        let mut layers = layers.take_while(|layer| layer.tag() != dw::DW_TAG_subroutine_type);
        layers.any(|layer| layer.tag() == dw::DW_TAG_array_type && layer.children().iter().any(is_computed))
    }

    /// The variable's type, with the lengths that it has in a frame. `None` if one is optimized out.
    pub fn type_in_frame(&self, module: &Module, scope: &Scope, machine: &dyn Machine) -> Option<Type> {
        LengthReader { module, scope, machine }.type_of(self, 0)
    }
}

impl LengthReader<'_> {
    /// The type that `owner` refers to.
    fn type_of(&self, owner: &Die, hops: usize) -> Option<Type> {
        if hops > MAX_HOPS || !owner.has_variable_length() {
            return Some(owner.value_type());
        }
        let layer = owner.type_die()?;
        let mut ty = self.type_of(&layer, hops + 1)?;
        match layer.tag() {
            dw::DW_TAG_array_type => {
                for range in layer.children().iter().rev() {
                    ty = ty.array(self.length(range)?);
                }
            }
            dw::DW_TAG_pointer_type => ty = ty.pointer(layer.word_size()),
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => ty = ty.reference(layer.word_size()),
            _ => {}
        }
        Some(ty)
    }

    fn length(&self, range: &Die) -> Option<u64> {
        if range.entry.has_attr(dw::DW_AT_count) {
            self.bound(range, dw::DW_AT_count)
        } else {
            Some(self.bound(range, dw::DW_AT_upper_bound)?.wrapping_add(1))
        }
    }

    /// It is a constant, an expression, or a variable that the compiler made up.
    fn bound(&self, range: &Die, attribute: DwAt) -> Option<u64> {
        if let Some(constant) = range.own_number(attribute) {
            return Some(constant);
        }
        if let AttributeValue::Exprloc(expression) = range.own(attribute)? {
            return range.computed_number(expression, self.module, self.scope, self.machine);
        }
        let variable = range.own_reference(attribute)?;
        let size = variable.value_type().size().min(size_of::<u64>() as u64) as usize;
        let bytes = match variable.location(self.module, self.scope, self.machine) {
            VariableLocation::Memory(address) => self.machine.memory(address, size)?,
            VariableLocation::Bytes(bytes) => bytes.get(..size)?.iter().copied().collect::<Option<_>>()?,
            VariableLocation::OptimizedOut | VariableLocation::Unknown => return None,
        };
        Some(little_endian(&bytes) as u64)
    }
}
