//! Whether a class can be copied as bytes, which decides how a function returns it.

use super::dwarf::{Die, MAX_HOPS, is_record};
use super::types::Type;
use gimli::{AttributeValue, constants as dw};

#[derive(PartialEq, Eq)]
enum SpecialMember {
    Destructor,
    CopyOrMove,
}

impl Die {
    /// `None` if the debug info does not tell.
    pub(super) fn is_trivial_for_calls(&self) -> Option<bool> {
        // Clang says so itself.
        if let Some(AttributeValue::CallingConvention(convention)) = self.own(dw::DW_AT_calling_convention) {
            return (convention != dw::DW_CC_normal).then_some(convention == dw::DW_CC_pass_by_value);
        }
        let mut is_trivial = true;
        let mut copiers = Vec::new();
        let mut destructors = 0;
        for child in self.children() {
            if child.entry.has_attr(dw::DW_AT_virtuality) {
                return Some(false);
            }
            let Some(kind) = self.special_member(&child) else { continue };
            let is_deleted = child.entry.has_attr(dw::DW_AT_deleted);
            let is_defaulted = child.own_number(dw::DW_AT_defaulted) == Some(dw::DW_DEFAULTED_in_class.0.into());
            is_trivial &= is_deleted || is_defaulted || child.entry.has_attr(dw::DW_AT_artificial);
            match kind {
                SpecialMember::Destructor => destructors += 1,
                SpecialMember::CopyOrMove => copiers.push(is_deleted),
            }
        }
        // Constraints choose among them, and those are not recorded.
        if destructors > 1 || copiers.len() > 2 {
            return None;
        }
        Some(is_trivial && (copiers.is_empty() || copiers.contains(&false)))
    }

    fn special_member(&self, child: &Self) -> Option<SpecialMember> {
        if child.tag() != dw::DW_TAG_subprogram {
            return None;
        }
        let name = child.name()?;
        if name.starts_with('~') {
            return Some(SpecialMember::Destructor);
        }
        if self.name()?.split('<').next() != Some(&name) {
            return None;
        }
        let children = child.children();
        let is_given = |own: &&Self| own.tag() == dw::DW_TAG_formal_parameter && !own.has(dw::DW_AT_artificial);
        let [only] = children.iter().filter(is_given).collect::<Vec<_>>()[..] else { return None };
        let layers: Vec<_> = std::iter::successors(only.type_die(), Self::type_die).take(MAX_HOPS).collect();
        let is_reference = layers
            .iter()
            .any(|layer| matches!(layer.tag(), dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type));
        let is_of_class = layers.last().is_some_and(|last| is_record(last.tag()))
            && only.value_type().target().is_some_and(|target| target.is_same_class(&Type::of(Some(self))));
        (is_reference && is_of_class).then_some(SpecialMember::CopyOrMove)
    }
}
