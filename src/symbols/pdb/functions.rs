//! The functions of one object file, from its stream of symbols.

use super::blocks::{Block, FrameVariable, FunctionFacts, joined};
use super::container::LinkerName;
use super::lines::FunctionLines;
use super::locations::{self, VariableHome};
use super::program::CodeRange;
use super::spelling;
use super::types::TypeId;
use super::unit::ModuleUnit;
use gimli::constants as dw;
use gimli::write::{AttributeValue, UnitEntryId};
use object::{Object, ObjectSegment};
use pdb2::{FallibleIterator, FrameProcedureFlags, IdData, IdIndex, InlineSiteSymbol, Inlinee, ModuleInfo};
use pdb2::{ProcedureSymbol, SymbolData, SymbolIter, TypeData, TypeIndex};
use std::collections::HashMap;

const MAX_BLOCK_NESTING: usize = 256;

pub struct FunctionReader<'r, 'a, 't> {
    unit: &'r mut ModuleUnit<'a, 't>,
    symbols: &'r mut SymbolIter<'a>,
    inlinees: &'r HashMap<IdIndex, Inlinee<'a>>,
    procedure: ProcedureSymbol<'a>,
    frame: Option<FrameProcedureFlags>,
    lines: FunctionLines,
    /// MSVC's plain records do not say which are arguments, but those come first.
    arguments_left: usize,
}

struct ProcedureType {
    class: Option<TypeIndex>,
    result: Option<TypeIndex>,
    arguments: usize,
}

impl<'a> FunctionReader<'_, 'a, '_> {
    /// Adds their names to `names` too, since the linker has none for a static function.
    pub fn read_all(
        module: &'a ModuleInfo<'_>,
        unit: &mut ModuleUnit<'a, '_>,
        names: &mut Vec<LinkerName>,
    ) -> pdb2::Result<()> {
        let inlinees = module.inlinees()?.map(|inlinee| Ok((inlinee.index(), inlinee))).collect()?;
        let mut symbols = module.symbols()?;
        while let Some(symbol) = symbols.next()? {
            match symbol.parse() {
                Ok(SymbolData::Procedure(procedure)) => {
                    let name = spelling::plain(procedure.name);
                    names.push(LinkerName { name, place: procedure.offset, is_function: true });
                    let reader = FunctionReader {
                        lines: unit.lines.of_function(procedure.offset),
                        arguments_left: unit.signature(procedure.type_index).arguments,
                        unit,
                        symbols: &mut symbols,
                        inlinees: &inlinees,
                        procedure,
                        frame: None,
                    };
                    reader.read_function()?;
                }
                Ok(data) => {
                    if let SymbolData::Data(own) = &data {
                        names.push(LinkerName {
                            name: spelling::plain(own.name),
                            place: own.offset,
                            is_function: false,
                        });
                    }
                    unit.add_static(None, &data);
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn read_function(mut self) -> pdb2::Result<()> {
        let tables = self.unit.tables;
        let code = tables.addresses.range(self.procedure.offset, self.procedure.len).unwrap_or_default();
        let mut block = self.read_block(vec![code.clone()], 0)?;
        let Some(first) = self.lines.at(code.start).filter(|_| !code.is_empty()) else { return Ok(()) };
        let Self { unit, procedure, lines, .. } = self;

        let name = spelling::plain(procedure.name);
        let (qualifier, bare) = spelling::split(&name);
        let signature = unit.signature(procedure.type_index);
        let class = signature.class.and_then(|class| unit.types.entry(class));
        let scope = class.unwrap_or_else(|| unit.types.scope(qualifier));
        let declaration = unit.declare(scope, bare, &signature);
        unit.set(declaration, dw::DW_AT_external, AttributeValue::Flag(procedure.global));
        let entry = unit.unit.add(unit.unit.root(), dw::DW_TAG_subprogram);
        unit.set(entry, dw::DW_AT_specification, AttributeValue::UnitRef(declaration));
        unit.set(entry, dw::DW_AT_decl_file, AttributeValue::FileIndex(Some(first.file)));
        unit.set(entry, dw::DW_AT_decl_line, AttributeValue::Udata(first.line));
        if name.contains("<lambda") {
            // Only this names the function that the lambda is in.
            unit.set(entry, dw::DW_AT_linkage_name, AttributeValue::String(name.as_str().into()));
        }

        let is_optimised = self.frame.is_some_and(|flags| flags.opt_speed) || !block.has_only_slots();
        let mut facts = FunctionFacts { is_optimised, lines, stack_uses: Vec::new() };
        if is_optimised {
            unit.set(entry, dw::DW_AT_GNU_all_call_sites, AttributeValue::FlagPresent);
        } else {
            block.restore_blocks();
            let bytes = tables.file.segments().find_map(|own| own.data_range(code.start, procedure.len.into()).ok()?);
            if let Some((bytes, processor)) = bytes.zip(tables.platform.processor()) {
                facts.stack_uses = processor.stack_uses(bytes, code.start);
            }
        }
        block.write(unit, entry, &facts);
        let body = (procedure.dbg_start_offset > 0).then(|| code.start + u64::from(procedure.dbg_start_offset));
        unit.lines.add_function(&code, body, facts.lines);
        unit.code.push(code);
        Ok(())
    }

    /// Up to the record that ends it.
    fn read_block(&mut self, code: Vec<CodeRange>, nesting: usize) -> pdb2::Result<Block<'a>> {
        if nesting > MAX_BLOCK_NESTING {
            return Err(pdb2::Error::UnimplementedFeature("blocks so deeply nested"));
        }
        let addresses = &self.unit.tables.addresses;
        let mut block = Block { code, ..Block::default() };
        while let Some(symbol) = self.symbols.next()?.filter(|symbol| !symbol.ends_scope()) {
            match symbol.parse() {
                Ok(SymbolData::Block(own)) => {
                    let code = addresses.range(own.offset, own.len).into_iter().collect();
                    block.inner.push(self.read_block(code, nesting + 1)?);
                }
                Ok(SymbolData::InlineSite(site)) => block.inner.extend(self.read_call(&site, nesting + 1)?),
                _ if symbol.starts_scope() => drop(self.read_block(Vec::new(), nesting + 1)?),
                Ok(data) => self.add_to(&mut block, data),
                Err(_) => {}
            }
        }
        Ok(block)
    }

    fn add_to(&mut self, block: &mut Block<'a>, data: SymbolData<'a>) {
        match data {
            SymbolData::FrameProcedure(frame) => self.frame = Some(frame.flags),
            SymbolData::Local(own) => block.variables.push(FrameVariable {
                name: own.name.to_string().into_owned(),
                ty: own.type_index,
                is_argument: own.flags.isparam,
                homes: Vec::new(),
            }),
            SymbolData::RegisterRelative(own) => {
                let name = own.name.to_string().into_owned();
                let is_argument = self.arguments_left > 0;
                self.arguments_left = self.arguments_left.saturating_sub(1);
                // In optimised code it repeats a variable, with a slot that may never be written.
                if let Some(register) = locations::dwarf_number(own.register)
                    && block.variables.iter().all(|known| known.name != name)
                {
                    let home = VariableHome::Relative(register, own.offset.into());
                    let homes = block.code.iter().map(|code| (home, code.clone())).collect();
                    block.variables.push(FrameVariable { name, ty: own.type_index, is_argument, homes });
                }
            }
            SymbolData::Data(_)
            | SymbolData::ThreadStorage(_)
            | SymbolData::Constant(_)
            | SymbolData::UserDefinedType(_) => block.statics.push(data),
            _ => {
                let Some(variable) = block.variables.last_mut() else { return };
                let register = self.frame.and_then(|flags| {
                    let code = if variable.is_argument {
                        flags.encoded_param_base_pointer
                    } else {
                        flags.encoded_local_base_pointer
                    };
                    locations::frame_register(code)
                });
                if let Some((home, code)) =
                    locations::home_in(&data, &self.unit.tables.addresses, register, &block.code)
                {
                    variable.homes.extend(code.into_iter().map(|piece| (home, piece)));
                }
            }
        }
    }

    fn read_call(&mut self, site: &InlineSiteSymbol<'a>, nesting: usize) -> pdb2::Result<Option<Block<'a>>> {
        let mut rows = Vec::new();
        if let Some(inlinee) = self.inlinees.get(&site.inlinee) {
            for info in inlinee.lines(self.procedure.offset, site).collect::<Vec<_>>()? {
                let code = self.unit.tables.addresses.range(info.offset, info.length.unwrap_or(0)).unwrap_or_default();
                if !code.is_empty() {
                    rows.push((code, self.unit.lines.line_of(&info)));
                }
            }
        }
        let code = joined(rows.iter().map(|(code, _)| code.clone()).collect());
        let line = code.first().and_then(|first| self.lines.at(first.start));
        for (code, line) in rows {
            self.lines.overwrite(&code, line);
        }
        let block = self.read_block(code, nesting)?;
        let declaration = self.unit.declare_inlined(site.inlinee);
        Ok(declaration.map(|declaration| Block { call: Some((declaration, line)), ..block }))
    }
}

impl ModuleUnit<'_, '_> {
    fn signature(&self, function: TypeIndex) -> ProcedureType {
        match self.types.data(function) {
            Some(TypeData::Procedure(own)) => ProcedureType {
                class: None,
                result: own.return_type,
                arguments: self.types.arguments(own.argument_list).len(),
            },
            Some(TypeData::MemberFunction(own)) => ProcedureType {
                class: Some(own.class_type),
                result: Some(own.return_type),
                arguments: self.types.arguments(own.argument_list).len() + usize::from(own.this_pointer_type.is_some()),
            },
            _ => ProcedureType { class: None, result: None, arguments: 0 },
        }
    }

    fn declare(&mut self, scope: TypeId, name: &str, signature: &ProcedureType) -> UnitEntryId {
        let parent = self.scope_for(scope);
        let entry = self.add_typed(parent, dw::DW_TAG_subprogram, name, signature.result);
        self.set(entry, dw::DW_AT_declaration, AttributeValue::FlagPresent);
        // By Microsoft's rules a method returns even the smallest class in memory.
        let result = signature.result.and_then(|result| self.types.data(result));
        if self.types.is_microsoft
            && signature.class.is_some()
            && matches!(result, Some(TypeData::Class(_) | TypeData::Union(_)))
        {
            self.set(entry, dw::DW_AT_calling_convention, AttributeValue::CallingConvention(dw::DW_CC_nocall));
        }
        entry
    }

    fn declare_inlined(&mut self, id: IdIndex) -> Option<UnitEntryId> {
        let ids = &self.tables.ids;
        let (scope, name, ty) = match ids.get(&id)? {
            IdData::MemberFunction(own) => (self.types.entry(own.parent)?, own.name, own.function_type),
            IdData::Function(own) => {
                let qualifier = match own.scope.and_then(|scope| ids.get(&scope)) {
                    Some(IdData::String(scope)) if !scope.name.as_bytes().starts_with(b"`") => {
                        Some(spelling::plain(scope.name))
                    }
                    _ => None,
                };
                (self.types.scope(qualifier.as_deref()), own.name, own.function_type)
            }
            _ => return None,
        };
        let declaration = self.declare(scope, &name.to_string(), &self.signature(ty));
        let entry = self.unit.add(self.unit.root(), dw::DW_TAG_subprogram);
        self.set(entry, dw::DW_AT_specification, AttributeValue::UnitRef(declaration));
        self.set(entry, dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
        Some(entry)
    }
}
