//! What names mean in one frame.

use super::evaluate::{Failure, builtin_type};
use super::reader::{Reader, Storage, Value};
use crate::model::{names, text};
use crate::symbols::{Die, Kind, Local, Machine, Module, NameKind, Scope, THREAD_POINTER, Type, Whereabouts};
use iced_x86::{Mnemonic, Register};
use std::sync::Arc;

pub struct FrameScope<'a> {
    pub reader: &'a Reader<'a>,
    pub module: Arc<Module>,
    pub scope: Scope,
    pub locals: Vec<Local>,
    /// By DWARF number.
    registers: Box<dyn Fn(u16) -> Option<u64> + 'a>,
    debugger: Box<Debugger<'a>>,
}

type Debugger<'a> = dyn Fn(&str) -> Option<u64> + 'a;

/// Whether a local's declaration has been run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    NotYet,
    /// It is declared on the line that is being run.
    Unsure,
}

impl Machine for FrameScope<'_> {
    fn register(&self, number: u16) -> Option<u64> {
        (self.registers)(number)
    }

    fn memory(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        self.reader.exactly(address, size).ok()
    }
}

impl<'a> FrameScope<'a> {
    pub fn new(
        reader: &'a Reader<'a>,
        module: Arc<Module>,
        scope: Scope,
        registers: impl Fn(u16) -> Option<u64> + 'a,
    ) -> Self {
        Self {
            reader,
            module,
            locals: scope.locals(),
            scope,
            registers: Box::new(registers),
            debugger: Box::new(|_| None),
        }
    }

    pub fn variable(&self, die: &Die, module: &Module) -> Result<Value, Failure> {
        let storage = match die.whereabouts(module, Some(&self.scope), self) {
            Whereabouts::Memory(address) => Storage::Memory(address),
            Whereabouts::Bytes(bytes) => Storage::Bytes(bytes.into()),
            Whereabouts::OptimizedOut => Storage::Bytes([].into()),
            Whereabouts::Unknown => self.ask_debugger(die).ok_or(Failure::Beyond)?,
        };
        let ty = die.value_type();
        if matches!(ty.kind(), Kind::Opaque | Kind::Array(_, None)) {
            Err(Failure::Beyond)
        } else {
            Ok(Value { ty, storage })
        }
    }

    /// Lets the frame get the value of an integer expression from the debugger.
    pub fn with_debugger(self, debugger: impl Fn(&str) -> Option<u64> + 'a) -> Self {
        Self { debugger: Box::new(debugger), ..self }
    }

    /// For a library's thread-local, or an argument that only the caller still has. We ask for no more than its address or its
    /// bits, so that it is shown in our words like the rest.
    fn ask_debugger(&self, die: &Die) -> Option<Storage> {
        let (name, ty) = (die.name()?, die.value_type());
        let is_local = self.local(&name).is_some_and(|local| local.die.declared_at() == die.declared_at());
        let bits = |text: &str| (self.debugger)(text).map_or([].into(), |bits| bits.to_le_bytes().map(Some).into());
        match ty.kind() {
            Kind::Reference(_) if is_local => Some(Storage::Bytes(bits(&format!("&{name}")))),
            Kind::Pointer(_) | Kind::Int { .. } | Kind::Bool | Kind::Char { .. } | Kind::Enum { .. }
                if is_local && ty.size() <= 8 && self.local(&name)?.is_argument =>
            {
                Some(Storage::Bytes(bits(&name)))
            }
            _ if is_local || self.local(&name).is_none() => (self.debugger)(&format!("&{name}")).map(Storage::Memory),
            _ => None,
        }
    }

    /// `source_line` gives the text of the current line, and is called only when that can settle it.
    pub fn readiness(&self, local: &Local, source_line: impl FnOnce() -> Option<String>) -> Readiness {
        let address = self.scope.address;
        let Some(row) = self.scope.unit().row_at(address).filter(|_| local.die.has_fixed_slot()) else {
            return Readiness::Ready;
        };
        if local.is_argument {
            return if self
                .scope
                .after_prologue()
                .is_some_and(|body| address < body && address >= self.scope.ranges()[0].start)
            {
                Readiness::NotYet
            } else {
                Readiness::Ready
            };
        }
        let line = self.scope.call_line.unwrap_or(row.line);
        // A loop's head, and the code that destroys locals, come after the body but have earlier lines.
        let earlier = || self.scope.rows().filter(|earlier| earlier.address < row.address && earlier.file == row.file);
        if local.line < line || (local.line == line && earlier().any(|earlier| earlier.line > line)) {
            return Readiness::Ready;
        }
        let is_line_start = row.address == address && !earlier().any(|earlier| earlier.line == line);
        if local.line > line || is_line_start {
            return Readiness::NotYet;
        }
        let between = source_line()
            .and_then(|text| Some(text.get(local.column as usize..(row.column as usize).checked_sub(1)?)?.to_owned()));
        match between.filter(|_| local.column > 0) {
            Some(between) if between.contains(';') || between.matches(')').count() > between.matches('(').count() => {
                Readiness::Ready
            }
            Some(between) if !between.contains([',', '{']) => Readiness::NotYet,
            _ => Readiness::Unsure,
        }
    }

    pub fn local(&self, name: &str) -> Option<&Local> {
        let named = || self.locals.iter().rev().filter(|local| local.name == name);
        named().find(|local| self.readiness(local, || None) != Readiness::NotYet).or_else(|| named().next())
    }

    /// The objects whose members are in scope: `*this`, a lambda's captures, and the object that it captured.
    fn implicit_objects(&self) -> Vec<Value> {
        let own = ["this", "__closure"]
            .into_iter()
            .filter_map(|name| self.variable(&self.local(name)?.die, &self.module).ok());
        let mut objects: Vec<Value> = own
            .filter_map(|pointer| {
                self.reader.follow(&pointer).ok().or(Some(Value::from_bytes(pointer.ty.target()?, &[])))
            })
            .collect();
        let captured = |object: &Value| {
            self.reader
                .follow(&["__this", "this"].into_iter().find_map(|name| self.reader.member(object, name))?.ok()?)
                .ok()
        };
        objects.extend(objects.iter().filter_map(captured).collect::<Vec<_>>());
        objects
    }

    pub fn lookup(&self, name: &str) -> Result<Value, Failure> {
        let local = self.local(name).map(|local| self.variable(&local.die, &self.module));
        if let Some(Ok(value)) = &local
            && self.reader.bytes(value, 1).is_ok()
        {
            return Ok(value.clone());
        }
        let objects = self.implicit_objects();
        let captured = |object: &Value| {
            self.reader.member(object, &format!("__{name}")).or_else(|| self.reader.member(object, name))
        };
        let capture = objects.iter().filter(|object| object.ty.name().ends_with("<lambda>")).find_map(captured);
        if let Some(found) = capture.map(|value| Ok(value?)).or(local) {
            return found;
        }
        if let Some(member) = objects.iter().find_map(|object| self.reader.member(object, name)) {
            return Ok(member?);
        }
        if let Some((die, module)) = self.find(NameKind::Variable, name) {
            return self.variable(&die, &module);
        }
        let errno = || (name == "errno").then(|| self.errno()).flatten();
        self.enumerator(name).or_else(errno).ok_or_else(|| Failure::UnknownName(name.to_owned()))
    }

    /// The debuggers know this macro only from the C library's debug info. The function behind it adds an offset from
    /// a table to the thread pointer.
    fn errno(&self) -> Option<Value> {
        let function = self.reader.modules.libc_symbol("__errno_location")?;
        let (load, add) = self.reader.first_instructions(function)?;
        let is_as_known = load.mnemonic() == Mnemonic::Mov
            && load.memory_base() == Register::RIP
            && add.mnemonic() == Mnemonic::Add
            && add.segment_prefix() == Register::FS;
        let offset = self.reader.word(load.memory_displacement64()).ok().filter(|_| is_as_known)?;
        Some(Value::at(builtin_type("int")?, self.register(THREAD_POINTER)?.wrapping_add(offset)))
    }

    pub fn enumerator(&self, name: &str) -> Option<Value> {
        let (qualifier, bare) = name.rsplit_once("::").unwrap_or(("", name));
        let (enumeration, _) =
            self.find(NameKind::Enumerator, name).or_else(|| self.find(NameKind::Type, qualifier))?;
        let ty = Type::of(Some(&enumeration));
        let Kind::Enum { values, .. } = ty.kind() else { return None };
        let (_, number) = values.iter().find(|(own, _)| own == bare)?;
        Some(Value::from_bytes(ty.clone(), &number.to_le_bytes()))
    }

    /// Looks a name up from the innermost namespace out, in this unit before the rest of the user's code.
    pub fn find(&self, kind: NameKind, name: &str) -> Option<(Die, Arc<Module>)> {
        let prefixes = if name.starts_with("::") { Vec::new() } else { self.scope.enclosing_names() };
        let name = names::tidy_type(name.trim_start_matches("::"));
        let others =
            || self.reader.modules.own().map(|(module, _)| module).filter(|module| !Arc::ptr_eq(module, &self.module));
        prefixes.iter().map(String::as_str).chain([""]).map(|prefix| format!("{prefix}{name}")).find_map(|name| {
            let in_unit = self.scope.unit().find(kind, &name).map(|die| (die, self.module.clone()));
            let mut modules = [&self.module].into_iter().filter(|module| !module.is_system).chain(others());
            in_unit.or_else(|| {
                modules.find_map(|module| Some((module.image()?.debug_info()?.find(kind, &name)?, module.clone())))
            })
        })
    }

    /// The names in scope that `name` may be a misspelling of.
    pub fn similar_names(&self, name: &str) -> Vec<String> {
        let locals = self.locals.iter().filter(|local| !local.is_hidden).map(|local| local.name.clone());
        let members = self.implicit_objects().into_iter().flat_map(|object| Reader::member_names(&object.ty));
        let near = text::nearest(name, locals.chain(members));
        let own = self.reader.modules.own().filter_map(|(_, image)| image.debug_info());
        if near.is_empty() {
            text::nearest(
                name,
                own.flat_map(|info| info.names(NameKind::Variable).chain(info.names(NameKind::Enumerator))),
            )
        } else {
            near
        }
    }
}
