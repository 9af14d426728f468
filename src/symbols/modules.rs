//! The files that are loaded into one process, and which of them are the user's own.

use super::address::FileAddress;
use super::call_frames::HandlerTable;
use super::dwarf::Die;
use super::image::{Image, Symbol};
use super::scope::{Scope, Statement};
use super::symbol_table::is_runtime_library;
use super::tables::NameKind;
use super::unwinding::{FrameRegisters, UnwoundCaller};
use crate::model::{Mapping, Place};
use crate::platform::{Platform, System};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

const MAX_CACHED_SCOPES: usize = 2000;
/// What the kernel adds to the name of a mapped file that is gone.
const DELETED: &str = " (deleted)";

/// An address, and one of the lines that it has.
type LineAddress = (u64, PathBuf, u32);

#[derive(Default, Clone)]
pub struct Modules {
    /// The program comes first.
    loaded: Vec<Arc<Module>>,
}

pub struct Module {
    pub path: PathBuf,
    pub range: Range<u64>,
    /// A library that came with the system or the compiler.
    pub is_system: bool,
    pub is_program: bool,
    image: OnceLock<Option<Arc<Image>>>,
    bias: OnceLock<u64>,
    scopes: Mutex<HashMap<u64, Arc<[Scope]>>>,
    /// Only breakpoints ask for these.
    pub(super) statements: Mutex<HashMap<LineAddress, Option<Arc<Statement>>>>,
}

fn is_system_library(path: &Path) -> bool {
    const RUNTIMES: [&str; 10] = [
        "libstdc++",
        "libc++",
        "libgcc_s",
        "libc.so",
        "libasan",
        "libtsan",
        "libubsan",
        "liblsan",
        "libclang_rt",
        "libwinpthread",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/System"].iter().any(|folder| path.starts_with(folder))
        || path
            .to_string_lossy()
            .to_lowercase()
            .replace('\\', "/")
            .get(1..)
            .is_some_and(|rest| rest.starts_with(":/windows/"))
        || RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
}

impl Module {
    fn new(path: PathBuf, range: Range<u64>, program: Option<&Arc<Image>>) -> Self {
        let image = program.map_or_else(OnceLock::new, |image| Some(image.clone()).into());
        Self {
            is_system: program.is_none() && is_system_library(&path),
            is_program: program.is_some(),
            path,
            range,
            image,
            bias: OnceLock::new(),
            scopes: Mutex::default(),
            statements: Mutex::default(),
        }
    }

    /// The name that a mapped file had before it was replaced or removed.
    pub fn undeleted(path: &Path) -> PathBuf {
        path.to_str().and_then(|path| path.strip_suffix(DELETED)).map_or_else(|| path.to_owned(), PathBuf::from)
    }

    pub fn image(&self) -> Option<&Arc<Image>> {
        self.image.get_or_init(|| Image::open(&self.path)).as_ref()
    }

    /// What the loader added to the file's addresses.
    fn bias(&self) -> u64 {
        let first_address = || self.image().map(|image| image.first_address()).unwrap_or_default();
        *self.bias.get_or_init(|| self.range.start.wrapping_sub(first_address().0))
    }

    /// A library whose file was replaced before we saw it. A debugger that attaches reads the new file in its place.
    pub fn is_replaced(&self) -> bool {
        let path = self.path.to_string_lossy();
        !self.is_program
            && path.strip_suffix(DELETED).is_some_and(|path| path.contains(".so") && Path::new(path).is_file())
    }

    /// Part of the C or C++ runtime.
    pub fn is_runtime(&self) -> bool {
        self.is_system && is_runtime_library(&self.name())
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(DELETED).to_owned()
    }

    /// Some functions are inlined even where nothing is optimised.
    pub fn is_in_inlined_call(&self, pc: u64) -> bool {
        self.scopes_at(pc).last().is_some_and(Scope::is_inlined)
    }

    /// The function at `pc` and the calls inlined into it, outermost first.
    pub fn scopes_at(&self, pc: u64) -> Arc<[Scope]> {
        let mut cache = self.scopes.lock();
        if cache.len() > MAX_CACHED_SCOPES {
            cache.clear();
        }
        let read = || self.image().map(|image| image.scopes_at(self.in_file(pc))).unwrap_or_default().into();
        cache.entry(pc).or_insert_with(read).clone()
    }

    /// If `pc` is the entry of a function whose prologue stores its arguments, the addresses of that prologue.
    pub fn prologue_from(&self, pc: u64) -> Option<Range<u64>> {
        let [scope] = &self.scopes_at(pc)[..] else { return None };
        if scope.ranges().first()?.start != scope.address || !scope.has_argument_slots() {
            return None;
        }
        Some(pc..self.loaded(scope.after_prologue()?))
    }

    /// The first address at which the arguments can be read of the function that begins at `entry`.
    pub fn body_of(&self, entry: u64) -> u64 {
        self.prologue_from(entry).map_or(entry, |prologue| prologue.end)
    }

    /// Whether `pc` is in a prologue that has yet to store the arguments.
    pub fn is_before_arguments(&self, pc: u64) -> bool {
        self.scopes_at(pc).last().is_some_and(|scope| scope.is_in_prologue() && scope.has_argument_slots())
    }

    /// The line that one of the scopes at `address` is at: that of its inlined call, or else the instruction's.
    pub fn place_in(&self, scope: &Scope, address: u64) -> Option<Place> {
        match scope.call_line {
            Some(line) => Some(Place { line, ..scope.declared_at()? }),
            None => self.place_at(address),
        }
    }

    /// Where a symbol of this module is in the process.
    pub fn start_of(&self, symbol: &Symbol) -> u64 {
        self.loaded(symbol.address)
    }

    /// Where an address of the file is in the process.
    pub fn loaded(&self, address: FileAddress) -> u64 {
        address.0.wrapping_add(self.bias())
    }

    pub fn in_file(&self, address: u64) -> FileAddress {
        FileAddress(address.wrapping_sub(self.bias()))
    }

    /// The file's own bytes for an address in the process.
    pub fn code(&self, address: u64, size: u64) -> Option<&[u8]> {
        self.image()?.code(self.in_file(address), size)
    }

    /// Where a section is in the process, and its size.
    pub fn section_span(&self, name: &str) -> Option<(u64, u64)> {
        let (address, bytes) = self.image()?.section(name)?;
        Some((self.loaded(FileAddress(address)), bytes.bytes().len() as u64))
    }

    /// Where `size` bytes of other code could go, in padding that the module never uses.
    pub fn spare_code(&self, size: u64) -> Option<u64> {
        Some(self.loaded(self.image()?.spare_code(size)?))
    }

    /// Where the code of the scope's machine function is in the process.
    pub fn ranges_of(&self, scope: &Scope) -> Vec<Range<u64>> {
        scope.ranges().into_iter().map(|range| self.loaded(range.start)..self.loaded(range.end)).collect()
    }

    /// On Windows, the function that decides on an exception that passes `pc`.
    pub fn exception_handler(&self, pc: u64) -> Option<u64> {
        Some(self.loaded(self.image()?.exception_handler(self.in_file(pc))?))
    }

    /// `None` if the function at `pc` has its table in a form that we do not read.
    pub(super) fn handler_table(&self, pc: u64) -> Option<HandlerTable> {
        let image = self.image()?;
        if image.platform().system() == Some(System::Windows) {
            image.portable_handler_table(self.in_file(pc))
        } else {
            image.call_frames().handler_table(self.in_file(pc).0)
        }
    }

    pub fn unwind(
        &self,
        pc: u64,
        registers: &FrameRegisters,
        read: &dyn Fn(u64, usize) -> Vec<u8>,
    ) -> Option<UnwoundCaller> {
        self.image()?.call_frames().unwind(self.in_file(pc).0, registers, read)
    }

    pub fn unwound_function_at(&self, pc: u64) -> Option<Range<u64>> {
        let code = self.image()?.unwound_function_at(self.in_file(pc))?;
        Some(self.loaded(code.start)..self.loaded(code.end))
    }

    pub fn place_at(&self, pc: u64) -> Option<Place> {
        let address = self.in_file(pc);
        let unit = self.image()?.debug_info()?.unit_at(address)?;
        unit.place_of(&unit.row_at(address)?)
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        self.image()?.symbol_at(self.in_file(address))
    }
}

impl Modules {
    /// A program that is not running, at the addresses in its file.
    pub fn of_file(program: &Arc<Image>) -> Self {
        let module = Module::new(program.path.clone(), program.first_address().0..u64::MAX, Some(program));
        Self { loaded: vec![Arc::new(module)] }
    }

    /// The modules in `mappings`, keeping what was already read of those that have not moved. `program` is the
    /// executable's name among the mappings, and the file to read it from.
    pub fn updated(&self, mappings: &[Mapping], program: Option<(&Path, &Arc<Image>)>) -> Self {
        let mut spans: Vec<(&Path, Range<u64>)> = Vec::new();
        for mapping in mappings {
            match spans.last_mut() {
                Some((path, range))
                    if *path == mapping.path && (mapping.file_offset != 0 || mapping.start == range.end) =>
                {
                    range.end = mapping.end
                }
                _ if mapping.file_offset == 0 => spans.push((&mapping.path, mapping.start..mapping.end)),
                _ => {}
            }
        }
        let is_program = |path: &Path| program.is_some_and(|(name, _)| name == path);
        spans.sort_by_key(|(path, _)| !is_program(path));
        let mut loaded = Vec::new();
        for (path, range) in spans {
            // A file that is rebuilt under a running program is renamed in its mappings.
            let name = Module::undeleted(path);
            if let Some(known) = self.loaded.iter().find(|known| known.range == range && known.path == name) {
                loaded.push(known.clone());
                continue;
            }
            let image = match program {
                Some((_, image)) if is_program(path) => Some(image),
                _ => None,
            };
            loaded.push(Arc::new(Module::new(path.to_owned(), range, image)));
        }
        Self { loaded }
    }

    /// That of the program.
    pub fn platform(&self) -> Platform {
        let program = self.loaded.first().and_then(|module| module.image());
        program.map(|image| image.platform()).unwrap_or_default()
    }

    pub fn at(&self, address: u64) -> Option<&Arc<Module>> {
        self.loaded.iter().find(|module| module.range.contains(&address))
    }

    pub fn all(&self) -> &[Arc<Module>] {
        &self.loaded
    }

    /// The program and the user's own libraries.
    pub fn own(&self) -> impl Iterator<Item = (&Arc<Module>, &Arc<Image>)> {
        self.loaded.iter().filter(|module| !module.is_system).filter_map(|module| Some((module, module.image()?)))
    }

    /// Looks a qualified name up in the user's own modules, starting with `first` if that is one.
    pub fn find(&self, kind: NameKind, name: &str, first: &Arc<Module>) -> Option<(Die, Arc<Module>)> {
        let find_in = |module: &Arc<Module>| Some((module.image()?.debug_info()?.find(kind, name)?, module.clone()));
        if !first.is_system
            && let Some(found) = find_in(first)
        {
            return Some(found);
        }
        self.own().filter(|(module, _)| !Arc::ptr_eq(module, first)).find_map(|(module, _)| find_in(module))
    }

    /// As [`Self::find`], starting with the program.
    pub fn find_anywhere(&self, kind: NameKind, name: &str) -> Option<(Die, Arc<Module>)> {
        self.find(kind, name, self.loaded.first()?)
    }

    /// The function that begins at `address`, if it has debug info.
    pub fn function_at(&self, address: u64) -> Option<Scope> {
        let address = self.platform().code_address(address);
        self.at(address)?.scopes_at(address).first().cloned()
    }

    /// The user's functions whose symbols have `part` in them, with their addresses.
    pub fn own_functions(&self, part: &str) -> Vec<(u64, Scope)> {
        const MOST: usize = 5000;
        let mut found = Vec::new();
        for (module, image) in self.own() {
            let symbols = image.symbols().iter().filter(|symbol| symbol.is_function && symbol.mangled.contains(part));
            // The optimiser's copies of a function have a dot in their names, and take other arguments.
            for symbol in symbols.filter(|symbol| !symbol.mangled.contains('.')).take(MOST) {
                let address = module.start_of(symbol);
                found.extend(self.function_at(address).map(|scope| (address, scope)));
            }
        }
        found.dedup_by_key(|(address, _)| *address);
        found
    }

    /// The first address of each of the user's functions at which its arguments can be read. `None` if there are more
    /// than `most`.
    pub fn bodies_of_own_functions(&self, most: usize) -> Option<Vec<u64>> {
        let mut bodies = Vec::new();
        for (module, image) in self.own() {
            for entry in image.symbols().iter().filter(|own| own.is_function).map(|own| module.start_of(own)) {
                if module
                    .scopes_at(entry)
                    .first()
                    .is_some_and(|own| own.is_users() && own.ranges()[0].start == own.address)
                {
                    bodies.push(module.body_of(entry));
                }
                if bodies.len() > most {
                    return None;
                }
            }
        }
        bodies.dedup();
        Some(bodies)
    }

    /// The address of a function of the C++ or sanitizer runtime, wherever that was linked.
    pub fn runtime_function(&self, mangled: &str) -> Option<u64> {
        let may_have =
            |module: &&Arc<Module>| !module.is_system || ["c++", "san"].iter().any(|part| module.name().contains(part));
        self.loaded.iter().filter(may_have).find_map(|module| Some(module.loaded(module.image()?.address_of(mangled)?)))
    }

    pub fn libc_symbol(&self, name: &str) -> Option<u64> {
        let is_of_libc = |name: String| name.starts_with("libc.") || name.starts_with("ld-");
        let mut homes = self.loaded.iter().filter(|module| !module.is_system || is_of_libc(module.name()));
        homes.find_map(|module| Some(module.loaded(module.image()?.address_of(name)?)))
    }

    /// `name` or `name+8`.
    pub fn describe(&self, address: u64) -> Option<String> {
        let module = self.at(address)?;
        let symbol = module.symbol_at(address)?;
        let address = if symbol.is_function { self.platform().code_address(address) } else { address };
        Some(match address.wrapping_sub(module.start_of(symbol)) {
            0 => symbol.name(),
            offset => format!("{}+{offset}", symbol.name()),
        })
    }
}
