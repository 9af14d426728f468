//! Goes through the streams of a PDB.

use super::container::{self, LinkerName};
use super::functions::FunctionReader;
use super::program::{ENCODING, ProgramTables, SectionAddresses};
use super::spelling;
use super::types::UnitOfTypes;
use super::unit::ModuleUnit;
use crate::platform::Platform;
use gimli::write::{Dwarf, LineProgram, Unit};
use object::Object;
use pdb2::{FallibleIterator, PDB, SymbolData};
use std::collections::BTreeMap;
use std::fs::File;

/// `None` unless the PDB is whole, and from the same link as the program.
pub fn convert(program: &[u8], platform: Platform, pdb: File) -> Option<Vec<u8>> {
    // The parser takes some lengths on trust, and panics if they are wrong.
    let converted = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| try_convert(program, platform, pdb)));
    converted.ok()?.inspect_err(|error| tracing::debug!("a PDB was not read: {error}")).ok()
}

fn try_convert(program: &[u8], platform: Platform, pdb: File) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let file = object::File::parse(program)?;
    let mut streams = PDB::open(pdb)?;
    if Some(streams.pdb_information()?.guid.to_bytes_le()) != file.pdb_info()?.map(|wanted| wanted.guid()) {
        return Err("it is from another link".into());
    }
    let type_stream = streams.type_information()?;
    let id_stream = streams.id_information()?;
    let global_stream = streams.global_symbols()?;
    let globals: Vec<SymbolData<'_>> = global_stream.iter().filter_map(|symbol| Ok(symbol.parse().ok())).collect()?;
    let tables = ProgramTables {
        addresses: SectionAddresses { map: streams.address_map()?, base: file.relative_address_base() },
        strings: streams.string_table()?,
        ids: id_stream.iter().filter_map(|id| Ok(id.parse().ok().map(|data| (id.index(), data)))).collect()?,
        file,
        platform,
    };

    let mut names = Vec::new();
    for global in &globals {
        if let SymbolData::Public(public) = global {
            let name = public.name.to_string().into_owned();
            names.push(LinkerName { name, place: public.offset, is_function: public.function });
        }
    }
    let mut dwarf = Dwarf::new();
    let types_id = dwarf.units.add(Unit::new(ENCODING, LineProgram::none()));
    let is_microsoft = names.iter().any(|linked| linked.name.starts_with('?'));
    let mut types = UnitOfTypes::new(types_id, &type_stream, is_microsoft)?;
    add_constants_and_typedefs(&globals, &mut types);

    let mut owned = by_module(&globals, &mut streams)?;
    let modules = streams.debug_information()?;
    for (index, module) in modules.modules()?.collect::<Vec<_>>()?.iter().enumerate() {
        let Some(module) = streams.module_info(module)? else { continue };
        let mut unit = ModuleUnit::new(&tables, &mut types, module.line_program()?);
        FunctionReader::read_all(&module, &mut unit, &mut names)?;
        for variable in owned.remove(&index).unwrap_or_default() {
            unit.add_static(None, variable);
        }
        if let Some(finished) = unit.finish() {
            dwarf.units.add(finished);
        }
    }
    *dwarf.units.get_mut(types_id) = types.finish();
    container::assemble(program, &mut dwarf, names)
}

/// Two files may each have their own of one name, and nothing tells which is whose. Such a name is left out.
fn add_constants_and_typedefs(globals: &[SymbolData<'_>], types: &mut UnitOfTypes<'_>) {
    let mut meanings = BTreeMap::new();
    for global in globals {
        let (name, meaning) = match global {
            SymbolData::Constant(constant) => (constant.name, (types.entry(constant.type_index), Some(constant.value))),
            SymbolData::UserDefinedType(typedef) => (typedef.name, (types.entry(typedef.type_index), None)),
            _ => continue,
        };
        let known = meanings.entry((spelling::plain(name), meaning.1.is_some())).or_insert(Some(meaning));
        known.take_if(|known| *known != meaning);
    }
    for ((name, _), meaning) in meanings {
        match meaning {
            Some((ty, Some(value))) => types.add_constant(&name, ty, value),
            Some((ty, None)) => types.add_typedef(&name, ty),
            None => {}
        }
    }
}

/// The variables that other files can name, by the index of the module that defines each.
fn by_module<'g, 't>(
    globals: &'g [SymbolData<'t>],
    streams: &mut PDB<'static, File>,
) -> pdb2::Result<BTreeMap<usize, Vec<&'g SymbolData<'t>>>> {
    let mut owners = BTreeMap::new();
    streams.debug_information()?.section_contributions()?.for_each(|piece| {
        owners.insert((piece.offset.section, piece.offset.offset), piece.module);
        Ok(())
    })?;
    let mut owned: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for global in globals {
        let place = match global {
            SymbolData::Data(data) if data.global => data.offset,
            SymbolData::ThreadStorage(data) if data.global => data.offset,
            _ => continue,
        };
        if let Some((_, owner)) = owners.range(..=(place.section, place.offset)).next_back() {
            owned.entry(*owner).or_default().push(global);
        }
    }
    Ok(owned)
}
