//! The members of classes, unions and enumerations.

use super::primitives::{PrimitiveType, bits_of};
use super::spelling;
use super::types::{Heading, TypeId, UnitOfTypes};
use gimli::constants as dw;
use gimli::write::{AttributeValue, Expression};
use pdb2::{FieldAttributes, TypeData, TypeIndex, VirtualBaseClassType};

/// A long list of members is split into several.
const MAX_LISTS: usize = 1000;
const PUBLIC: u8 = 3;
const BASE_TABLE_ENTRY_BYTES: u8 = 4;

impl<'t> UnitOfTypes<'t> {
    fn fields(&self, mut next: Option<TypeIndex>) -> Vec<TypeData<'t>> {
        let mut fields = Vec::new();
        for _ in 0..MAX_LISTS {
            let Some(TypeData::FieldList(list)) = next.and_then(|index| self.data(index)) else { break };
            fields.extend(list.fields);
            next = list.continuation;
        }
        fields
    }

    pub fn fill(&mut self, record: TypeId, index: TypeIndex) {
        let Some(data) = self.data(index) else { return };
        let Some(heading) = Heading::of(&data) else { return };
        let size = self.size_of(index);
        self.unit.get_mut(record).set(dw::DW_AT_byte_size, AttributeValue::Udata(size));
        let fields = self.fields(heading.fields);
        if let TypeData::Enumeration(enumeration) = data {
            return self.add_enumerators(record, enumeration.underlying_type, &fields);
        }
        // A PDB does not tell which small classes are returned in a register, unless they are as plain as C's.
        let is_plain_member =
            |field: &TypeData<'_>| matches!(field, TypeData::Member(own) if own.attributes.access() == PUBLIC);
        let convention = if !matches!(size, 1 | 2 | 4 | 8) {
            dw::DW_CC_pass_by_reference
        } else if fields.iter().all(is_plain_member) && !heading.properties.constructors() {
            dw::DW_CC_pass_by_value
        } else {
            dw::DW_CC_normal
        };
        self.unit.get_mut(record).set(dw::DW_AT_calling_convention, AttributeValue::CallingConvention(convention));
        for field in &fields {
            self.add_field(record, field);
        }
        self.add_template_arguments(record, spelling::split(&spelling::plain(heading.name)).1);
    }

    fn add_enumerators(&mut self, enumeration: TypeId, underlying: TypeIndex, fields: &[TypeData<'t>]) {
        let Some(TypeData::Primitive(own)) = self.data(underlying) else { return };
        let Some(primitive) = PrimitiveType::of(own.kind).filter(|own| own.size <= size_of::<u64>() as u64) else {
            return;
        };
        let ty = self.primitive(primitive);
        self.unit.get_mut(enumeration).set(dw::DW_AT_type, AttributeValue::UnitRef(ty));
        let unused = u64::BITS - primitive.size as u32 * u8::BITS;
        for field in fields {
            let TypeData::Enumerate(own) = field else { continue };
            let shifted = bits_of(own.value) << unused;
            let value = if primitive.is_signed() {
                AttributeValue::Sdata(shifted >> unused)
            } else {
                AttributeValue::Udata(shifted as u64 >> unused)
            };
            let entry = self.add_typed(enumeration, dw::DW_TAG_enumerator, Some(&own.name.to_string()), None);
            self.unit.get_mut(entry).set(dw::DW_AT_const_value, value);
        }
    }

    fn add_part(&mut self, record: TypeId, name: Option<&str>, ty: TypeIndex, attributes: FieldAttributes) -> TypeId {
        let ty = self.entry(ty);
        let entry =
            self.add_typed(record, if name.is_some() { dw::DW_TAG_member } else { dw::DW_TAG_inheritance }, name, ty);
        let access = if attributes.access() == PUBLIC { dw::DW_ACCESS_public } else { dw::DW_ACCESS_private };
        self.unit.get_mut(entry).set(dw::DW_AT_accessibility, AttributeValue::Accessibility(access));
        entry
    }

    fn add_field(&mut self, record: TypeId, field: &TypeData<'t>) {
        let at = |offset: u64| (dw::DW_AT_data_member_location, AttributeValue::Udata(offset));
        let declared = (dw::DW_AT_declaration, AttributeValue::FlagPresent);
        let (entry, attributes) = match field {
            TypeData::Member(own) => match self.data(own.field_type) {
                Some(TypeData::Bitfield(bits)) => {
                    let first = own.offset * u64::from(u8::BITS) + u64::from(bits.position);
                    let attributes = vec![
                        (dw::DW_AT_data_bit_offset, AttributeValue::Udata(first)),
                        (dw::DW_AT_bit_size, AttributeValue::Udata(bits.length.into())),
                    ];
                    (
                        self.add_part(record, Some(&own.name.to_string()), bits.underlying_type, own.attributes),
                        attributes,
                    )
                }
                _ => (
                    self.add_part(record, Some(&own.name.to_string()), own.field_type, own.attributes),
                    vec![at(own.offset)],
                ),
            },
            TypeData::StaticMember(own) => {
                (self.add_part(record, Some(&own.name.to_string()), own.field_type, own.attributes), vec![declared])
            }
            TypeData::BaseClass(own) => {
                (self.add_part(record, None, own.base_class, own.attributes), vec![at(own.offset.into())])
            }
            TypeData::VirtualBaseClass(own) if own.direct => {
                let attributes = vec![
                    (dw::DW_AT_virtuality, AttributeValue::Virtuality(dw::DW_VIRTUALITY_virtual)),
                    (dw::DW_AT_data_member_location, AttributeValue::Exprloc(self.way_to(own))),
                ];
                (self.add_part(record, None, own.base_class, own.attributes), attributes)
            }
            TypeData::VirtualFunctionTablePointer(_) => {
                let ty = self.derived(dw::DW_TAG_pointer_type, None);
                (self.add_typed(record, dw::DW_TAG_member, Some("_vptr$"), Some(ty)), vec![at(0)])
            }
            // Its result is how an iterator's element is known.
            TypeData::Method(own) if own.name.as_bytes() == b"operator*" => {
                let Some(TypeData::MemberFunction(method)) = self.data(own.method_type) else { return };
                let result = self.entry(method.return_type);
                (self.add_typed(record, dw::DW_TAG_subprogram, Some("operator*"), result), vec![declared])
            }
            _ => return,
        };
        for (name, value) in attributes {
            self.unit.get_mut(entry).set(name, value);
        }
    }

    /// From the object's address to that of a virtual base.
    fn way_to(&self, base: &VirtualBaseClassType) -> Expression {
        let distance = u64::from(base.virtual_base_offset) * u64::from(BASE_TABLE_ENTRY_BYTES);
        let mut way = Expression::new();
        if self.is_microsoft {
            way.op_plus_uconst(base.base_pointer_offset.into());
        }
        way.op(dw::DW_OP_dup);
        way.op_deref();
        if self.is_microsoft {
            way.op_plus_uconst(distance);
            way.op_deref_size(BASE_TABLE_ENTRY_BYTES);
            // The offset has a sign.
            for shift in [dw::DW_OP_shl, dw::DW_OP_shra] {
                way.op_constu(u32::BITS.into());
                way.op(shift);
            }
        } else {
            way.op_constu(distance);
            way.op(dw::DW_OP_minus);
            way.op_deref();
        }
        way.op(dw::DW_OP_plus);
        way
    }
}
