//! Finding functions, variables, types, files and modules by name.

use crate::inspect::places;
use crate::model::{InvestigationError, Place, Result, names};
use crate::symbols::{Field, Modules, NameKind, Type, TypeKind, is_library_source};
use regex::{Regex, RegexBuilder};
use std::collections::BTreeMap;

/// A function with a longer signature is given by its name.
const SIGNATURE_BYTES: usize = 150;
/// Beyond those that are shown, no more matches than this are counted.
pub const MOST_COUNTED: usize = 2000;

/// Matches that are otherwise as good come in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SymbolKind {
    File,
    Function,
    Module,
    Type,
    Variable,
}

pub struct SymbolMatch {
    pub name: String,
    pub place: Option<Place>,
    pub detail: SymbolDetail,
}

pub enum SymbolDetail {
    Function {
        signature: String,
    },
    Variable {
        type_name: String,
    },
    /// Only a type that was named exactly, or is the one match, has its layout.
    Type {
        size: u64,
        layout: Vec<Member>,
    },
    File,
    Module {
        address: u64,
        has_debug_info: bool,
    },
}

pub enum Member {
    Enumerator {
        name: String,
        value: i128,
    },
    /// A virtual base has no fixed offset.
    Base {
        offset: Option<u64>,
        type_name: String,
        size: u64,
    },
    BitField {
        offset: u64,
        first_bit: u64,
        name: String,
        type_name: String,
        width: u64,
    },
    VtablePointer {
        offset: u64,
        size: u64,
    },
    Field {
        offset: u64,
        name: String,
        type_name: String,
        size: u64,
    },
}

/// A name that fits, before its details are looked up.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    kind: SymbolKind,
    name: String,
    address: Option<u64>,
}

struct Pattern<'a> {
    text: &'a str,
    regex: Regex,
    wants_library: bool,
}

impl<'a> Pattern<'a> {
    fn new(text: &'a str) -> Result<Self> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build();
        match compile(text).or_else(|_| compile(&regex::escape(text))) {
            Ok(regex) => Ok(Self { text, regex, wants_library: text.contains("std::") || text.starts_with("__") }),
            Err(error) => Err(InvestigationError::PatternTooLarge(error.to_string()).into()),
        }
    }

    fn matches(&self, name: &str) -> bool {
        let is_library = name.starts_with("std::") || name.starts_with("__");
        (self.regex.is_match(name) || name.contains(self.text)) && (self.wants_library || !is_library)
    }

    fn is_exact(&self, name: &str) -> bool {
        name == self.text || name.rsplit("::").next() == Some(self.text)
    }

    /// What a library's header declares is shown only when it is asked for.
    fn admits(&self, found: &SymbolMatch) -> bool {
        let is_library = found.place.as_ref().is_some_and(|place| is_library_source(&place.file));
        let is_named = matches!(&found.detail, SymbolDetail::Function { signature } if self.is_exact(signature));
        !is_library || self.wants_library || is_named
    }
}

/// The best `most` matches of the regular expression or plain text `pattern`, and how many there are in all.
pub fn find(
    modules: &Modules,
    pattern: &str,
    only: Option<SymbolKind>,
    most: usize,
) -> Result<(Vec<SymbolMatch>, usize)> {
    if !modules.own().any(|(_, image)| image.platform().is_known()) {
        return Err(InvestigationError::SymbolsUnread.into());
    }
    let pattern = Pattern::new(pattern)?;
    let mut candidates = candidates(modules, &pattern, only);
    let rank = |candidate: &Candidate| (!pattern.is_exact(&candidate.name), candidate.name.len());
    candidates.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.cmp(b)));
    candidates.dedup();

    let mut best = Vec::new();
    let mut total = 0;
    for candidate in &candidates {
        let in_full = pattern.is_exact(&candidate.name) || candidates.len() == 1;
        let Some(found) = describe(modules, candidate, in_full) else { continue };
        if !pattern.admits(&found) {
            continue;
        }
        total += 1;
        if best.len() < most {
            best.push(found);
        }
        if total == most + MOST_COUNTED {
            break;
        }
    }
    Ok((best, total))
}

fn candidates(modules: &Modules, pattern: &Pattern<'_>, only: Option<SymbolKind>) -> Vec<Candidate> {
    let is_wanted = |kind: SymbolKind| only.is_none_or(|only| only == kind);
    let mut found = Vec::new();
    if is_wanted(SymbolKind::Function) {
        // One address can have several names.
        let mut by_address = BTreeMap::new();
        for (name, address) in places::functions(modules) {
            if pattern.matches(&name) {
                by_address.insert(address, name);
            }
        }
        for (address, name) in by_address {
            found.push(Candidate { kind: SymbolKind::Function, name, address: Some(address) });
        }
    }
    for info in modules.own().filter_map(|(_, image)| image.debug_info()) {
        for (kind, name_kind) in [(SymbolKind::Variable, NameKind::Variable), (SymbolKind::Type, NameKind::Type)] {
            if !is_wanted(kind) {
                continue;
            }
            for name in info.names(name_kind).filter(|name| pattern.matches(name)) {
                found.push(Candidate { kind, name: name.to_owned(), address: None });
            }
        }
        if !is_wanted(SymbolKind::File) {
            continue;
        }
        for file in info.files().iter() {
            let path = file.to_string_lossy();
            // In a search for everything, a folder's name would bring all the files in it.
            let is_named =
                only.is_some() || file.file_name().is_some_and(|name| pattern.matches(&name.to_string_lossy()));
            if is_named && !is_library_source(file) && pattern.matches(&path) {
                found.push(Candidate { kind: SymbolKind::File, name: path.into_owned(), address: None });
            }
        }
    }
    if only == Some(SymbolKind::Module) {
        for module in modules.all() {
            let name = module.path.to_string_lossy().into_owned();
            if pattern.matches(&name) {
                found.push(Candidate { kind: SymbolKind::Module, name, address: Some(module.range.start) });
            }
        }
    }
    found
}

fn describe(modules: &Modules, candidate: &Candidate, in_full: bool) -> Option<SymbolMatch> {
    let name = &candidate.name;
    let declaration = |kind| modules.own().find_map(|(_, image)| image.debug_info()?.find(kind, name));
    let found = |detail, place| Some(SymbolMatch { name: name.clone(), place, detail });
    match candidate.kind {
        SymbolKind::Function => {
            let address = candidate.address?;
            let Some(module) = modules.at(address) else {
                return found(SymbolDetail::Function { signature: name.clone() }, None);
            };
            let whole = names::tidy_type(&names::demangle(&module.symbol_at(address)?.mangled));
            let signature = if whole.len() > SIGNATURE_BYTES { name.clone() } else { whole };
            found(SymbolDetail::Function { signature }, module.place_at(address))
        }
        SymbolKind::Module => {
            let address = candidate.address?;
            let image = modules.at(address).and_then(|module| module.image());
            let has_debug_info = image.is_some_and(|image| image.has_debug_info());
            found(SymbolDetail::Module { address, has_debug_info }, None)
        }
        SymbolKind::Variable => {
            let die = declaration(NameKind::Variable)?;
            found(SymbolDetail::Variable { type_name: die.value_type().name().to_owned() }, die.declared_at())
        }
        SymbolKind::Type => {
            let die = declaration(NameKind::Type)?;
            let ty = Type::of(Some(&die));
            let layout = if in_full { layout(&ty) } else { Vec::new() };
            found(SymbolDetail::Type { size: ty.size(), layout }, die.declared_at())
        }
        SymbolKind::File => found(SymbolDetail::File, None),
    }
}

fn layout(ty: &Type) -> Vec<Member> {
    if let TypeKind::Enum { values, .. } = ty.kind() {
        return values.iter().map(|(name, value)| Member::Enumerator { name: name.clone(), value: *value }).collect();
    }
    let Some(record) = ty.record() else { return Vec::new() };
    record.fields().iter().map(member).collect()
}

fn member(field: &Field) -> Member {
    let ty = field.ty.get();
    let type_name = ty.name().to_owned();
    let name = field.name.clone();
    let offset = field.offset;
    let size = ty.size();
    if field.is_base {
        Member::Base { offset: if field.virtual_base.is_some() { None } else { Some(offset) }, type_name, size }
    } else if let Some((first_bit, width)) = field.bits {
        Member::BitField { offset, first_bit, name, type_name, width }
    } else if name.starts_with("_vptr") {
        Member::VtablePointer { offset, size }
    } else {
        Member::Field { offset, name, type_name, size }
    }
}
