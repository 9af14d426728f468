//! Units of DWARF, read on demand.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::tables::{LineTable, NameTable, UnitKey};
use super::types::Type;
use crate::os;
use crate::platform::Platform;
use gimli::{AttributeValue, DebugInfoOffset, DwTag, UnitHeader, UnitOffset, UnitType, constants as dw};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

/// Opens the `.dwo` file at a recorded path, given the folder of the program.
type SplitOpener = fn(&Path, &Path) -> Option<gimli::Dwarf<Bytes>>;
pub type Entry = gimli::DebuggingInformationEntry<Bytes>;
/// The tag and offset of each child of an entry.
pub(super) type ChildList = Arc<[(DwTag, usize)]>;

/// Bounds every chain of references, which a damaged file could make endless.
pub const MAX_HOPS: usize = 32;

/// Where the units of split DWARF are to be found.
pub(super) struct SplitSources {
    pub folder: PathBuf,
    pub open_dwo: SplitOpener,
    pub package: Option<gimli::DwarfPackage<Bytes>>,
}

/// A unit that holds one type, to which others refer by its signature.
struct TypeUnit {
    dwarf: Arc<gimli::Dwarf<Bytes>>,
    header: UnitHeader<Bytes>,
    type_offset: usize,
}

pub struct DebugInfo {
    dwarf: Arc<gimli::Dwarf<Bytes>>,
    pub(super) platform: Platform,
    split: SplitSources,
    type_units: BTreeMap<u64, TypeUnit>,
    pub(super) supplement: Option<Arc<DebugInfo>>,
    /// Those of the units that have code.
    pub(super) unit_offsets: Vec<usize>,
    units: Mutex<HashMap<UnitKey, Arc<Unit>>>,
    by_address: OnceLock<Vec<(Range<FileAddress>, usize)>>,
    pub(super) index: OnceLock<NameTable>,
    pub(super) files: OnceLock<Vec<PathBuf>>,
    pub(super) types: Mutex<HashMap<(UnitKey, usize), Type>>,
}

pub struct Unit {
    pub(super) info: Weak<DebugInfo>,
    pub(super) key: UnitKey,
    pub(super) dwarf: Arc<gimli::Dwarf<Bytes>>,
    pub(super) raw: gimli::Unit<Bytes>,
    /// With split DWARF, the part that stayed in the program and has the line table.
    pub(super) skeleton: Option<(Arc<gimli::Dwarf<Bytes>>, gimli::Unit<Bytes>)>,
    pub missing_dwo: Option<PathBuf>,
    outline: OnceLock<Outline>,
    pub(super) children: Mutex<HashMap<usize, ChildList>>,
    pub(super) lines: OnceLock<LineTable>,
    pub(super) index: OnceLock<NameTable>,
    /// What follows each macro's name. `None` if it has had several definitions.
    pub(super) macros: OnceLock<HashMap<String, Option<String>>>,
}

#[derive(Default)]
struct Outline {
    /// Each named thing, and the namespace, type or function that encloses it.
    parents: Vec<(u32, u32)>,
    functions: Vec<(Range<FileAddress>, usize)>,
}

/// One entry of a unit.
#[derive(Clone)]
pub struct Die {
    pub(super) unit: Arc<Unit>,
    pub(super) entry: Entry,
}

/// Leaves out code that the linker discarded, which some linkers put at -1.
pub(super) fn live_ranges(mut ranges: gimli::RangeIter<Bytes>) -> Vec<Range<FileAddress>> {
    let all = std::iter::from_fn(|| ranges.next().ok()?);
    all.map(file_range).filter(|range| !range.start.is_discarded() && !range.is_empty()).collect()
}

fn file_range(range: gimli::Range) -> Range<FileAddress> {
    FileAddress(range.begin)..FileAddress(range.end)
}

fn containing(sorted: &[(Range<FileAddress>, usize)], address: FileAddress) -> Option<usize> {
    let before = &sorted[..sorted.partition_point(|(range, _)| range.start <= address)];
    // An inline function is claimed by every unit that had a copy; the linker kept the first.
    let (nearest, _) = before.iter().rev().take(256).find(|(range, _)| range.contains(&address))?;
    before
        .iter()
        .rev()
        .skip_while(|(range, _)| range != nearest)
        .take_while(|(range, _)| range == nearest)
        .map(|(_, offset)| *offset)
        .min()
}

/// Adds the type units among the headers of `dwarf`, and returns the offsets of the others.
fn sort_units(dwarf: &Arc<gimli::Dwarf<Bytes>>, type_units: &mut BTreeMap<u64, TypeUnit>) -> Vec<usize> {
    let mut in_info = dwarf.units();
    let mut in_types = dwarf.type_units();
    let headers = std::iter::from_fn(|| in_info.next().ok()?).chain(std::iter::from_fn(|| in_types.next().ok()?));
    let mut offsets = Vec::new();
    for header in headers {
        match header.type_() {
            UnitType::Type { type_signature, type_offset } | UnitType::SplitType { type_signature, type_offset } => {
                type_units
                    .insert(type_signature.0, TypeUnit { dwarf: dwarf.clone(), header, type_offset: type_offset.0 });
            }
            _ => offsets.extend(header.debug_info_offset().map(|offset| offset.0)),
        }
    }
    offsets
}

impl DebugInfo {
    pub(super) fn new(
        mut dwarf: gimli::Dwarf<Bytes>,
        platform: Platform,
        supplement: Option<Arc<Self>>,
        split: SplitSources,
    ) -> Self {
        dwarf.sup = supplement.as_ref().map(|info| info.dwarf.clone());
        // Thousands of type units can share one table.
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let dwarf = Arc::new(dwarf);
        let mut type_units = BTreeMap::new();
        let unit_offsets = sort_units(&dwarf, &mut type_units);
        if let Some(package) = &split.package {
            for row in 1..=package.tu_index.unit_count() {
                let Ok(own) = package.tu_sections(row, &dwarf) else { break };
                sort_units(&Arc::new(own), &mut type_units);
            }
        }
        Self {
            dwarf,
            platform,
            split,
            type_units,
            supplement,
            unit_offsets,
            units: Mutex::default(),
            by_address: OnceLock::new(),
            index: OnceLock::new(),
            files: OnceLock::new(),
            types: Mutex::default(),
        }
    }

    pub fn has_dwarf_5_package(&self) -> bool {
        self.split.package.as_ref().is_some_and(|package| package.cu_index.version() == 5)
    }

    pub(super) fn unit_keys(&self) -> impl Iterator<Item = UnitKey> {
        let with_code = self.unit_offsets.iter().copied().map(UnitKey::Offset);
        with_code.chain(self.type_units.keys().copied().map(UnitKey::Signature))
    }

    pub(super) fn unit(self: &Arc<Self>, key: UnitKey) -> Option<Arc<Unit>> {
        if let Some(unit) = self.units.lock().get(&key) {
            return Some(unit.clone());
        }
        let unit = self.parse_unit(key)?;
        Some(self.units.lock().entry(key).or_insert(unit).clone())
    }

    /// Not cached, so that a pass over a large program does not keep all of it.
    pub(super) fn parse_unit(self: &Arc<Self>, key: UnitKey) -> Option<Arc<Unit>> {
        let (dwarf, header) = match key {
            UnitKey::Offset(offset) => (&self.dwarf, self.dwarf.unit_header(DebugInfoOffset(offset)).ok()?),
            UnitKey::Signature(signature) => {
                self.type_units.get(&signature).map(|own| (&own.dwarf, own.header.clone()))?
            }
        };
        let mut unit = Unit {
            info: Arc::downgrade(self),
            key,
            dwarf: dwarf.clone(),
            raw: dwarf.unit(header).ok()?,
            skeleton: None,
            missing_dwo: None,
            outline: OnceLock::new(),
            children: Mutex::default(),
            lines: OnceLock::new(),
            macros: OnceLock::new(),
            index: OnceLock::new(),
        };
        if matches!(key, UnitKey::Offset(_))
            && let Some(path) = self.dwo_path(&unit.raw)
        {
            if let Some((dwarf, split)) = self.split_unit(&path, &unit.raw) {
                let skeleton = std::mem::replace(&mut unit.raw, split);
                unit.skeleton = Some((self.dwarf.clone(), skeleton));
                unit.dwarf = Arc::new(dwarf);
            } else {
                unit.missing_dwo = Some(path);
            }
        }
        Some(Arc::new(unit))
    }

    fn dwo_path(&self, skeleton: &gimli::Unit<Bytes>) -> Option<PathBuf> {
        let path = |bytes: &Bytes| os::path_from_bytes(bytes.bytes());
        let name = self.dwarf.attr_string(skeleton, skeleton.dwo_name().ok()??).ok()?;
        Some(skeleton.comp_dir.as_ref().map(path).unwrap_or_default().join(path(&name)))
    }

    fn split_unit(
        &self,
        path: &Path,
        skeleton: &gimli::Unit<Bytes>,
    ) -> Option<(gimli::Dwarf<Bytes>, gimli::Unit<Bytes>)> {
        let from_package = || self.split.package.as_ref()?.find_cu(skeleton.dwo_id?, &self.dwarf).ok()?;
        let dwarf = match from_package() {
            Some(dwarf) => dwarf,
            None => {
                let mut dwarf = (self.split.open_dwo)(path, &self.split.folder)?;
                dwarf.make_dwo(&self.dwarf);
                dwarf
            }
        };
        let mut unit = dwarf.unit(dwarf.units().next().ok()??).ok().filter(|unit| unit.dwo_id == skeleton.dwo_id)?;
        unit.copy_relocated_attributes(skeleton);
        Some((dwarf, unit))
    }

    pub(super) fn type_with_signature(self: &Arc<Self>, signature: u64) -> Option<Die> {
        self.unit(UnitKey::Signature(signature))?.die(self.type_units.get(&signature)?.type_offset)
    }

    pub fn unit_at(self: &Arc<Self>, address: FileAddress) -> Option<Arc<Unit>> {
        self.unit(UnitKey::Offset(containing(self.by_address.get_or_init(|| self.address_ranges()), address)?))
    }

    fn address_ranges(&self) -> Vec<(Range<FileAddress>, usize)> {
        let mut ranges = Vec::new();
        let mut covered = HashSet::new();
        let mut headers = self.dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let offset = header.debug_info_offset().0;
            let mut entries = header.entries();
            covered.insert(offset);
            while let Ok(Some(entry)) = entries.next() {
                let range = file_range(entry.range());
                if !range.start.is_discarded() {
                    ranges.push((range, offset));
                }
            }
        }
        // Clang writes no table of ranges.
        for &offset in self.unit_offsets.iter().filter(|offset| !covered.contains(offset)) {
            let unit = self.dwarf.unit_header(DebugInfoOffset(offset)).and_then(|header| self.dwarf.unit(header));
            let own = unit.and_then(|unit| self.dwarf.unit_ranges(&unit)).map(live_ranges).unwrap_or_default();
            ranges.extend(own.into_iter().map(|range| (range, offset)));
        }
        ranges.sort_by_key(|(range, _)| (range.start, range.end));
        ranges
    }

    pub(super) fn die_at(self: &Arc<Self>, offset: usize) -> Option<Die> {
        let start = self.unit_offsets[self.unit_offsets.partition_point(|start| *start <= offset).checked_sub(1)?];
        self.unit(UnitKey::Offset(start))?.die(offset - start)
    }
}

pub(super) fn is_record(tag: DwTag) -> bool {
    matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type)
}

impl Unit {
    pub(super) fn die(self: &Arc<Self>, offset: usize) -> Option<Die> {
        Some(Die { unit: self.clone(), entry: self.raw.entry(UnitOffset(offset)).ok()? })
    }

    /// The namespace, type or function around the entry at `offset`.
    pub(super) fn parent_of(self: &Arc<Self>, offset: usize) -> Option<Die> {
        let parents = &self.outline().parents;
        let at = parents.binary_search_by_key(&(offset as u32), |(child, _)| *child).ok()?;
        self.die(parents[at].1 as usize)
    }

    pub(super) fn function_at(self: &Arc<Self>, address: FileAddress) -> Option<Die> {
        self.die(containing(&self.outline().functions, address)?)
    }

    /// Visits every entry with its depth, parsing the attributes only of those that `wanted` asks for.
    pub(super) fn walk(
        &self,
        wanted: impl Fn(&gimli::Abbreviation) -> bool,
        mut visit: impl FnMut(isize, usize, DwTag, Option<&Entry>),
    ) -> Option<()> {
        let mut entries = self.raw.entries_raw(None).ok()?;
        let mut entry = Entry::null();
        while !entries.is_empty() {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
            if wanted(abbreviation) {
                entry.tag = abbreviation.tag();
                entry.offset = offset;
                entries.read_attributes(abbreviation.attributes(), &mut entry.attrs).ok()?;
                visit(depth, offset.0, abbreviation.tag(), Some(&entry));
            } else {
                entries.skip_attributes(abbreviation.attributes()).ok()?;
                visit(depth, offset.0, abbreviation.tag(), None);
            }
        }
        Some(())
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| self.read_outline())
    }

    fn read_outline(&self) -> Outline {
        let mut outline = Outline::default();
        // The depth and offset of each open scope.
        let mut enclosing: Vec<(isize, u32)> = Vec::new();
        let has_code = |abbreviation: &gimli::Abbreviation| {
            abbreviation.tag() == dw::DW_TAG_subprogram
                && abbreviation
                    .attributes()
                    .iter()
                    .any(|spec| matches!(spec.name(), dw::DW_AT_low_pc | dw::DW_AT_ranges))
        };
        self.walk(has_code, |depth, offset, tag, entry| {
            while enclosing.last().is_some_and(|(level, _)| *level >= depth) {
                enclosing.pop();
            }
            let is_scope = is_record(tag) || matches!(tag, dw::DW_TAG_namespace | dw::DW_TAG_subprogram);
            let is_named = is_scope || matches!(tag, dw::DW_TAG_typedef | dw::DW_TAG_enumeration_type);
            if is_named && let Some((_, parent)) = enclosing.last() {
                outline.parents.push((offset as u32, *parent));
            }
            if is_scope {
                enclosing.push((depth, offset as u32));
            }
            if let Some(function) = entry
                && let Ok(ranges) = self.dwarf.die_ranges(&self.raw, function)
            {
                for range in live_ranges(ranges) {
                    outline.functions.push((range, offset));
                }
            }
        });
        outline.functions.sort_by_key(|(range, _)| (range.start, range.end));
        outline
    }

    pub(super) fn string(&self, value: AttributeValue<Bytes>) -> Option<String> {
        Some(String::from_utf8_lossy(self.dwarf.attr_string(&self.raw, value).ok()?.bytes()).into_owned())
    }
}
