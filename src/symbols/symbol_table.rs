//! The linker's names for a file's functions and variables, spelt as in ELF whatever the format.

use super::address::FileAddress;
use super::image::{Image, Malloc, Symbol};
use crate::frameworks::{self, Framework};
use object::read::{ExportTarget, NameOrOrdinal};
use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolKind};
use std::collections::BTreeSet;

const MAX_KNOWN_ADDRESSES: usize = 256;

/// Mach-O puts an underscore before every name.
fn named<'a, 'f>(object: &'f object::File<'a>) -> impl Iterator<Item = (&'a [u8], object::Symbol<'a, 'f>)> {
    let prefix: &[u8] = if object.format() == BinaryFormat::MachO { b"_" } else { b"" };
    object.dynamic_symbols().chain(object.symbols()).filter_map(move |symbol| {
        let name = symbol.name_bytes().ok()?;
        Some((name.strip_prefix(prefix).unwrap_or(name), symbol))
    })
}

/// A DLL may have no other names than those that it exports.
fn exported_address(object: &object::File<'_>, wanted: &str) -> Option<u64> {
    if object.format() != BinaryFormat::Pe {
        return None;
    }
    let name = NameOrOrdinal::Name(wanted.as_bytes());
    let export = object.exports().ok()?.map_while(Result::ok).find(|export| export.name() == name)?;
    if let ExportTarget::Address { address } = export.target() { Some(address) } else { None }
}

/// Only ELF says how large a symbol is. Elsewhere it is taken to reach to the next symbol or function, within its section.
fn infer_sizes(object: &object::File<'_>, symbols: &mut [Symbol], functions: Vec<u64>) {
    let mut ends: BTreeSet<u64> = symbols.iter().map(|symbol| symbol.address.0).chain(functions).collect();
    ends.extend(object.sections().map(|section| section.address().saturating_add(section.size())));
    for symbol in symbols {
        let start = symbol.address.0;
        symbol.size = ends.range(start.saturating_add(1)..).next().map_or(0, |end| end - start);
    }
}

/// By the name of its file.
pub(super) fn is_runtime_library(name: &str) -> bool {
    const STARTS: [&str; 10] =
        ["ld-", "libc.", "libm.", "libdl.", "libpthread.", "librt.", "libgcc_s", "libstdc++", "libc++", "libunwind"];
    STARTS.iter().any(|start| name.starts_with(start))
}

impl Image {
    /// Functions and variables, by address.
    pub fn symbols(&self) -> &[Symbol] {
        self.symbols.get_or_init(|| self.read_symbols())
    }

    fn read_symbols(&self) -> Vec<Symbol> {
        let is_stripped = self.object().is_some_and(|object| object.symbols().next().is_none());
        let source = if is_stripped { self.debug_file().map_or(self, |file| file) } else { self };
        let Some(object) = source.object() else { return Vec::new() };
        let platform = self.platform();
        let mut symbols = Vec::new();
        for (name, symbol) in named(&object) {
            let is_function = symbol.kind() == SymbolKind::Text;
            // MinGW has symbols for its sections, and for pointers of its own.
            if !symbol.is_undefined() && (is_function || symbol.kind() == SymbolKind::Data) && !name.starts_with(b".") {
                let address = if is_function { platform.code_address(symbol.address()) } else { symbol.address() };
                let mangled = String::from_utf8_lossy(name).into();
                symbols.push(Symbol { address: FileAddress(address), size: symbol.size(), is_function, mangled });
            }
        }
        if object.format() != BinaryFormat::Elf {
            infer_sizes(&object, &mut symbols, self.unwound_functions());
        }
        // Of several names for one address, the plainest goes last, where a look-up finds it.
        symbols.sort_by(|a, b| {
            (a.address, a.size, b.mangled.len(), &a.mangled).cmp(&(b.address, b.size, a.mangled.len(), &b.mangled))
        });
        symbols.dedup();
        symbols
    }

    pub fn symbol_at(&self, address: FileAddress) -> Option<&Symbol> {
        let symbols = self.symbols();
        let nearest = symbols.get(symbols.partition_point(|symbol| symbol.address <= address).checked_sub(1)?)?;
        (address.0 - nearest.address.0 < nearest.size.max(1)).then_some(nearest)
    }

    /// The name of what the dynamic linker puts in the table entry at `slot`, and its address if this file has one.
    pub(super) fn import_at(&self, slot: FileAddress) -> Option<(String, Option<FileAddress>)> {
        let object = self.object()?;
        let (_, relocation) = object.dynamic_relocations()?.find(|(address, _)| *address == slot.0)?;
        let object::RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = object.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
        Some((symbol.name().ok()?.into(), Some(FileAddress(symbol.address())).filter(|address| address.0 != 0)))
    }

    /// The address of a symbol, by its exact name. Cheaper than [`Self::symbols`] for one look-up.
    pub fn address_of(&self, mangled: &str) -> Option<FileAddress> {
        let mut known = self.addresses.lock();
        if known.len() == MAX_KNOWN_ADDRESSES {
            known.clear();
        }
        *known.entry(mangled.to_owned()).or_insert_with(|| self.search_for(mangled))
    }

    fn search_for(&self, mangled: &str) -> Option<FileAddress> {
        let object = self.object()?;
        let found = named(&object).find(|(name, symbol)| *name == mangled.as_bytes() && !symbol.is_undefined());
        Some(FileAddress(match found {
            Some((_, symbol)) if symbol.kind() == SymbolKind::Text => self.platform().code_address(symbol.address()),
            Some((_, symbol)) => symbol.address(),
            None => exported_address(&object, mangled)?,
        }))
    }

    /// A program's own, each with how far from the thread pointer it is.
    pub fn thread_local_symbols(&self) -> Vec<(Symbol, i64)> {
        let (Some((_, distance)), Some(object)) = (self.thread_locals(), self.object()) else { return Vec::new() };
        let placed = |own: object::Symbol<'_, '_>| {
            let symbol = Symbol {
                address: FileAddress(own.address()),
                size: own.size(),
                is_function: false,
                mangled: own.name().ok()?.into(),
            };
            Some((symbol, distance.checked_add_unsigned(own.address())?))
        };
        object.symbols().filter(|own| own.kind() == SymbolKind::Tls && !own.is_undefined()).filter_map(placed).collect()
    }

    /// How far from the thread pointer a program has the one thread-local whose name `matches`.
    pub fn thread_local_offset(&self, matches: impl Fn(&str) -> bool) -> Option<i64> {
        let matching = self.thread_local_symbols().into_iter().filter(|(symbol, _)| matches(&symbol.mangled));
        let mut offsets: BTreeSet<i64> = matching.map(|(_, offset)| offset).collect();
        offsets.pop_first().filter(|_| offsets.is_empty())
    }

    /// Those of `names` that the file defines or imports, in any version.
    pub fn which_mentioned<'n>(&self, names: &[&'n str]) -> BTreeSet<&'n str> {
        let mut found = BTreeSet::new();
        let Some(object) = self.object() else { return found };
        for (versioned, _) in named(&object) {
            let name = versioned.split(|byte| *byte == b'@').next();
            found.extend(names.iter().find(|wanted| name == Some(wanted.as_bytes())));
        }
        found
    }

    /// Whether it is linked to a library other than those of C and C++.
    pub fn needs_more_than_runtime(&self) -> bool {
        let Some((_, names)) = self.section(".dynstr") else { return false };
        let mut names = names.bytes().split(|byte| *byte == 0).map(String::from_utf8_lossy);
        names.any(|name| name.contains(".so") && !is_runtime_library(&name))
    }

    pub fn malloc(&self) -> Option<Malloc> {
        let defines = |name| self.address_of(name).is_some();
        *self.malloc.get_or_init(|| {
            self.address_of("malloc")?;
            // Other allocators take the name `__libc_malloc` too.
            let is_glibc = defines("__libc_malloc") && defines("__curbrk");
            Some(if is_glibc {
                Malloc::Glibc { mixes_links: defines("__libc_single_threaded") }
            } else {
                Malloc::Other
            })
        })
    }

    pub fn test_framework(&self) -> Option<&'static Framework> {
        *self.test_framework.get_or_init(|| self.find_test_framework())
    }

    fn find_test_framework(&self) -> Option<&'static Framework> {
        let object = self.object()?;
        // With a PDB, the file itself has no symbols.
        let in_file = named(&object).find_map(|(name, _)| frameworks::of_symbol(name));
        if in_file.is_some() || self.is_elf() {
            return in_file;
        }
        self.symbols().iter().find_map(|symbol| frameworks::of_symbol(symbol.mangled.as_bytes()))
    }

    /// A debugger would put a breakpoint at an address into whatever the program goes on to execute.
    pub fn may_execute_another(&self) -> bool {
        self.mentions(|symbol| symbol.starts_with(b"execv") || symbol.starts_with(b"execl"))
    }

    /// Whether the file defines or imports a symbol that `matches`.
    pub fn mentions(&self, matches: impl Fn(&[u8]) -> bool) -> bool {
        self.object().is_some_and(|object| named(&object).any(|(name, _)| matches(name)))
    }
}
