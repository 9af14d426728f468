//! The unit that stands for one object file.

use super::lines::SourceLines;
use super::primitives::bits_of;
use super::program::{CodeRange, ENCODING, ProgramTables, add_entry};
use super::spelling;
use super::types::{TypeId, UnitOfTypes};
use gimli::write::{Address, AttributeValue, Expression, Range, RangeList, Unit, UnitEntryId};
use gimli::{DwTag, constants as dw};
use pdb2::{SymbolData, TypeData, TypeIndex};
use std::collections::HashMap;

/// How the names of the library's and the compiler's own variables begin.
const NOT_THE_USERS: [&str; 4] = ["std::", "__", "$", "`"];

pub struct ModuleUnit<'a, 't> {
    pub tables: &'a ProgramTables<'a>,
    pub types: &'a mut UnitOfTypes<'t>,
    pub unit: Unit,
    pub lines: SourceLines<'a>,
    pub code: Vec<CodeRange>,
    /// This unit's own declarations of the namespaces and classes in the unit of types.
    scopes: HashMap<TypeId, UnitEntryId>,
}

impl<'a, 't> ModuleUnit<'a, 't> {
    pub fn new(tables: &'a ProgramTables<'a>, types: &'a mut UnitOfTypes<'t>, lines: pdb2::LineProgram<'a>) -> Self {
        let unit = Unit::new(ENCODING, gimli::write::LineProgram::none());
        let scopes = HashMap::from([(types.unit.root(), unit.root())]);
        Self { tables, types, unit, lines: SourceLines::new(tables, lines), code: Vec::new(), scopes }
    }

    /// `None` if it describes nothing.
    pub fn finish(mut self) -> Option<Unit> {
        let root = self.unit.root();
        self.unit.get(root).children().next()?;
        self.set_code(root, &self.code.clone());
        self.set(root, dw::DW_AT_language, AttributeValue::Language(dw::DW_LANG_C_plus_plus));
        self.set(root, dw::DW_AT_name, AttributeValue::String(self.lines.main_name().into()));
        self.unit.line_program = self.lines.finish();
        Some(self.unit)
    }

    pub fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }

    pub fn set_code(&mut self, entry: UnitEntryId, code: &[CodeRange]) {
        if let [only] = code
            && entry != self.unit.root()
        {
            self.set(entry, dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(only.start)));
            self.set(entry, dw::DW_AT_high_pc, AttributeValue::Udata(only.end - only.start));
            return;
        }
        let listed = |range: &CodeRange| Range::OffsetPair { begin: range.start, end: range.end };
        let ranges = code.iter().filter(|range| !range.is_empty()).map(listed);
        // Lists count from the unit's own address, which is zero.
        let list =
            RangeList([Range::BaseAddress { address: Address::Constant(0) }].into_iter().chain(ranges).collect());
        let list = self.unit.ranges.add(list);
        self.set(entry, dw::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    pub fn add_typed(&mut self, parent: UnitEntryId, tag: DwTag, name: &str, ty: Option<TypeIndex>) -> UnitEntryId {
        let entry = add_entry(&mut self.unit, parent, tag, Some(name));
        if let Some(ty) = ty.and_then(|ty| self.types.entry(ty)) {
            self.set(entry, dw::DW_AT_type, self.types.reference(ty));
        }
        entry
    }

    /// GDB finds a function's qualifier only in the function's own unit.
    pub fn scope_for(&mut self, original: TypeId) -> UnitEntryId {
        if let Some(known) = self.scopes.get(&original) {
            return *known;
        }
        let described = self.types.unit.get(original);
        let (tag, name, parent) = (described.tag(), described.get(dw::DW_AT_name).cloned(), described.parent());
        let parent = parent.map_or(self.unit.root(), |parent| self.scope_for(parent));
        let entry = self.unit.add(parent, tag);
        if let Some(name) = name {
            self.set(entry, dw::DW_AT_name, name);
        }
        if tag != dw::DW_TAG_namespace {
            self.set(entry, dw::DW_AT_declaration, AttributeValue::FlagPresent);
            self.set(entry, dw::DW_AT_signature, self.types.reference(original));
        }
        self.scopes.insert(original, entry);
        entry
    }

    /// A variable that is in no frame, a constant or a typedef. With no `block`, it is in no function either.
    pub fn add_static(&mut self, block: Option<UnitEntryId>, symbol: &SymbolData<'_>) {
        let Some(name) = symbol.name().map(spelling::plain) else { return };
        let name = if block.is_some() { spelling::split(&name).1 } else { &name };
        let parent = block.unwrap_or(self.unit.root());
        let mut location = Expression::new();
        let (ty, is_external) = match symbol {
            SymbolData::Data(own) => {
                let Some(address) = self.tables.addresses.of(own.offset) else { return };
                location.op_addr(Address::Constant(address));
                (own.type_index, own.global)
            }
            SymbolData::ThreadStorage(own) => {
                location.op_constu(own.offset.offset.into());
                location.op(dw::DW_OP_form_tls_address);
                (own.type_index, own.global)
            }
            SymbolData::Constant(own) => {
                let entry = self.add_typed(parent, dw::DW_TAG_variable, name, Some(own.type_index));
                // Clang also gives the first value of a variable that changes.
                if !matches!(self.types.data(own.type_index), Some(TypeData::Modifier(ty)) if ty.constant) {
                    return;
                }
                return self.set(entry, dw::DW_AT_const_value, AttributeValue::Sdata(bits_of(own.value)));
            }
            SymbolData::UserDefinedType(own) => {
                self.add_typed(parent, dw::DW_TAG_typedef, name, Some(own.type_index));
                return;
            }
            _ => return,
        };
        let entry = self.add_typed(parent, dw::DW_TAG_variable, name, Some(ty));
        self.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(location));
        self.set(entry, dw::DW_AT_external, AttributeValue::Flag(is_external));
        if block.is_none() && !NOT_THE_USERS.iter().any(|start| name.starts_with(start)) {
            let file = self.lines.main_file();
            self.set(entry, dw::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
            self.set(entry, dw::DW_AT_decl_line, AttributeValue::Udata(0));
        }
    }
}
