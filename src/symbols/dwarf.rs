//! Units and entries of DWARF, read on demand.

use super::address::FileAddress;
use super::bytes::Bytes;
use super::tables::{LineTable, NameTable};
use super::types::Type;
use crate::os;
use gimli::{AttributeValue, DebugInfoOffset, DwAt, DwTag, UnitOffset, constants as dw};
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

/// Opens the `.dwo` file at a recorded path, given the folder of the program.
type SplitOpener = fn(&Path, &Path) -> Option<gimli::Dwarf<Bytes>>;
pub type Entry = gimli::DebuggingInformationEntry<Bytes>;

/// Bounds every chain of references, which a damaged file could make endless.
pub const MAX_HOPS: usize = 32;

pub struct DebugInfo {
    dwarf: Arc<gimli::Dwarf<Bytes>>,
    folder: PathBuf,
    open_split: SplitOpener,
    pub(super) supplement: Option<Arc<DebugInfo>>,
    pub(super) unit_offsets: Vec<usize>,
    units: Mutex<HashMap<usize, Arc<Unit>>>,
    by_address: OnceLock<Vec<(Range<FileAddress>, usize)>>,
    pub(super) index: OnceLock<NameTable>,
    pub(super) files: OnceLock<Vec<PathBuf>>,
    pub(super) types: Mutex<HashMap<(usize, usize), Type>>,
}

pub struct Unit {
    pub(super) info: Weak<DebugInfo>,
    pub(super) offset: usize,
    pub(super) dwarf: Arc<gimli::Dwarf<Bytes>>,
    pub(super) raw: gimli::Unit<Bytes>,
    /// With split DWARF, the part that stayed in the program and has the line table.
    pub(super) skeleton: Option<(Arc<gimli::Dwarf<Bytes>>, gimli::Unit<Bytes>)>,
    pub missing_dwo: Option<PathBuf>,
    outline: OnceLock<Outline>,
    pub(super) lines: OnceLock<LineTable>,
    pub(super) index: OnceLock<NameTable>,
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
fn live_ranges(mut ranges: gimli::RangeIter<Bytes>) -> Vec<Range<FileAddress>> {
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

impl DebugInfo {
    pub(super) fn new(
        mut dwarf: gimli::Dwarf<Bytes>,
        folder: &Path,
        supplement: Option<Arc<Self>>,
        open_split: SplitOpener,
    ) -> Self {
        dwarf.sup = supplement.as_ref().map(|info| info.dwarf.clone());
        let mut headers = dwarf.units();
        let unit_offsets = std::iter::from_fn(|| Some(headers.next().ok()??.debug_info_offset()?.0)).collect();
        Self {
            dwarf: Arc::new(dwarf),
            folder: folder.to_owned(),
            open_split,
            supplement,
            unit_offsets,
            units: Mutex::default(),
            by_address: OnceLock::new(),
            index: OnceLock::new(),
            files: OnceLock::new(),
            types: Mutex::default(),
        }
    }

    pub(super) fn unit(self: &Arc<Self>, offset: usize) -> Option<Arc<Unit>> {
        if let Some(unit) = self.units.lock().get(&offset) {
            return Some(unit.clone());
        }
        let unit = self.parse_unit(offset)?;
        Some(self.units.lock().entry(offset).or_insert(unit).clone())
    }

    /// Not cached, so that a pass over a large program does not keep all of it.
    pub(super) fn parse_unit(self: &Arc<Self>, offset: usize) -> Option<Arc<Unit>> {
        let raw = self.dwarf.unit(self.dwarf.unit_header(DebugInfoOffset(offset)).ok()?).ok()?;
        let text = |bytes: &Bytes| os::path_from_bytes(bytes.bytes());
        let dwo_name = raw.dwo_name().ok().flatten().and_then(|name| self.dwarf.attr_string(&raw, name).ok());
        let dwo = dwo_name.map(|name| raw.comp_dir.as_ref().map(text).unwrap_or_default().join(text(&name)));
        let mut unit = Unit {
            info: Arc::downgrade(self),
            offset,
            dwarf: self.dwarf.clone(),
            raw,
            skeleton: None,
            missing_dwo: None,
            outline: OnceLock::new(),
            lines: OnceLock::new(),
            index: OnceLock::new(),
        };
        if let Some((dwarf, split)) = dwo.as_ref().and_then(|path| self.split_unit(path, &unit.raw)) {
            let skeleton = std::mem::replace(&mut unit.raw, split);
            unit.skeleton = Some((self.dwarf.clone(), skeleton));
            unit.dwarf = Arc::new(dwarf);
        } else {
            unit.missing_dwo = dwo;
        }
        Some(Arc::new(unit))
    }

    fn split_unit(
        &self,
        path: &Path,
        skeleton: &gimli::Unit<Bytes>,
    ) -> Option<(gimli::Dwarf<Bytes>, gimli::Unit<Bytes>)> {
        let mut dwarf = (self.open_split)(path, &self.folder)?;
        dwarf.make_dwo(&self.dwarf);
        let mut unit = dwarf.unit(dwarf.units().next().ok()??).ok().filter(|unit| unit.dwo_id == skeleton.dwo_id)?;
        unit.copy_relocated_attributes(skeleton);
        Some((dwarf, unit))
    }

    pub fn unit_at(self: &Arc<Self>, address: FileAddress) -> Option<Arc<Unit>> {
        self.unit(containing(self.by_address.get_or_init(|| self.address_ranges()), address)?)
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

    fn die_at(self: &Arc<Self>, offset: usize) -> Option<Die> {
        let start = self.unit_offsets[self.unit_offsets.partition_point(|start| *start <= offset).checked_sub(1)?];
        self.unit(start)?.die(offset - start)
    }
}

pub(super) fn is_record(tag: DwTag) -> bool {
    matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type)
}

impl Unit {
    pub(super) fn die(self: &Arc<Self>, offset: usize) -> Option<Die> {
        Some(Die { unit: self.clone(), entry: self.raw.entry(UnitOffset(offset)).ok()? })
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

impl Die {
    pub(super) fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub(super) fn own(&self, name: DwAt) -> Option<AttributeValue<Bytes>> {
        self.entry.attr_value(name)
    }

    pub(super) fn own_number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr(name)?.udata_value()
    }

    pub(super) fn own_reference(&self, name: DwAt) -> Option<Self> {
        match self.own(name)? {
            AttributeValue::UnitRef(offset) => self.unit.die(offset.0),
            AttributeValue::DebugInfoRef(offset) => self.unit.info.upgrade()?.die_at(offset.0),
            AttributeValue::DebugInfoRefSup(offset) => self.unit.info.upgrade()?.supplement.as_ref()?.die_at(offset.0),
            _ => None,
        }
    }

    /// This entry, and then the declarations that it completes.
    pub(super) fn origins(&self) -> impl Iterator<Item = Self> {
        let origin = |die: &Self| {
            die.own_reference(dw::DW_AT_abstract_origin).or_else(|| die.own_reference(dw::DW_AT_specification))
        };
        std::iter::successors(Some(self.clone()), origin).take(MAX_HOPS)
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.origins().find_map(|die| die.own_number(name))
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.origins().any(|die| die.entry.has_attr(name))
    }

    pub(super) fn type_die(&self) -> Option<Self> {
        self.origins().find_map(|die| die.own_reference(dw::DW_AT_type))
    }

    pub fn name(&self) -> Option<String> {
        self.origins().find_map(|die| die.unit.string(die.own(dw::DW_AT_name)?))
    }

    pub(super) fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        let Ok(mut tree) = self.unit.raw.entries_tree(Some(self.entry.offset())) else { return children };
        if let Ok(mut nodes) = tree.root().map(gimli::EntriesTreeNode::children) {
            while let Ok(Some(node)) = nodes.next() {
                children.push(Self { unit: self.unit.clone(), entry: node.entry().clone() });
            }
        }
        children
    }

    /// The children, with those of each pack in its place.
    pub(super) fn children_with_packs(&self, pack: DwTag) -> Vec<Self> {
        let mut children = Vec::new();
        for child in self.children() {
            if child.tag() == pack {
                children.extend(child.children());
            } else {
                children.push(child);
            }
        }
        children
    }

    pub(super) fn word_size(&self) -> u64 {
        self.unit.raw.encoding().address_size.into()
    }

    pub(super) fn ranges(&self) -> Vec<Range<FileAddress>> {
        self.unit.dwarf.die_ranges(&self.unit.raw, &self.entry).map(live_ranges).unwrap_or_default()
    }

    /// The namespace, type or function in which this was declared.
    pub(super) fn parent(&self) -> Option<Self> {
        let declaration = self.origins().last()?;
        let parents = &declaration.unit.outline().parents;
        let at = parents.binary_search_by_key(&(declaration.entry.offset().0 as u32), |(child, _)| *child).ok()?;
        declaration.unit.die(parents[at].1 as usize)
    }

    /// The name with its namespaces and classes, as the compiler spelt them. A type's name stops at a function.
    pub(super) fn qualified_name(&self) -> String {
        let is_function = self.tag() == dw::DW_TAG_subprogram || self.tag() == dw::DW_TAG_inlined_subroutine;
        let scopes = std::iter::successors(Some(self.clone()), Self::parent).take(MAX_HOPS);
        let part = |die: Self| match (die.name(), die.tag()) {
            (Some(name), _) if name.starts_with("<lambda") || name.starts_with("._anon") => Some("<lambda>".to_owned()),
            (Some(name), _) => Some(name),
            (None, dw::DW_TAG_namespace) => None,
            (None, _) if is_function || die.is_closure() => Some("<lambda>".to_owned()),
            (None, _) => Some("<unnamed>".to_owned()),
        };
        let mut parts: Vec<_> =
            scopes.take_while(|die| is_function || die.tag() != dw::DW_TAG_subprogram).filter_map(part).collect();
        parts.reverse();
        parts.join("::")
    }

    fn is_closure(&self) -> bool {
        is_record(self.tag())
            && self.children().iter().any(|child| child.name().is_some_and(|name| name.starts_with("operator()")))
    }
}
