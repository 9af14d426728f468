//! What names mean in one frame.

use super::arithmetic::MAX_SCALAR_BYTES;
use super::bindings::Bindings;
use super::error::EvalError;
use super::reader::{Reader, Value, ValueStorage};
use crate::model::{Misspelling, names, text};
use crate::symbols::{Die, Local, Machine, Module, NameKind, Scope, Type, TypeKind, VariableLocation};

use std::sync::Arc;

pub struct FrameScope<'a> {
    pub reader: &'a Reader<'a>,
    pub module: Arc<Module>,
    pub scope: Scope,
    pub locals: Vec<Local>,
    state: Box<dyn FrameState + 'a>,
}

/// What a frame holds outside memory.
pub trait FrameState {
    fn register(&self, dwarf_number: u16) -> Option<u64>;
    fn thread_pointer(&self) -> Option<u64>;
    /// The value of an integer expression that changes nothing.
    fn ask_debugger(&self, expression: &str) -> Option<u64>;
}

/// A frame that the program has not reached. Its registers hold a made-up address.
struct UnreachedFrame;

const MADE_UP_ADDRESS: u64 = 1 << 20;

impl FrameState for UnreachedFrame {
    fn register(&self, _dwarf_number: u16) -> Option<u64> {
        Some(MADE_UP_ADDRESS)
    }

    fn thread_pointer(&self) -> Option<u64> {
        Some(MADE_UP_ADDRESS)
    }

    fn ask_debugger(&self, _expression: &str) -> Option<u64> {
        None
    }
}

/// Whether a local's declaration has been run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    NotYet,
    /// It is declared on the line that is being run.
    Unsure,
}

impl Machine for FrameScope<'_> {
    fn register(&self, dwarf_number: u16) -> Option<u64> {
        self.state.register(dwarf_number)
    }

    fn thread_pointer(&self) -> Option<u64> {
        self.state.thread_pointer()
    }

    fn memory(&self, address: u64, size: usize) -> Option<Vec<u8>> {
        self.reader.exactly(address, size).ok()
    }
}

impl Bindings for FrameScope<'_> {
    fn reader(&self) -> &Reader<'_> {
        self.reader
    }

    fn value_named(&self, name: &str) -> Result<Value, EvalError> {
        self.lookup(name)
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        let (die, _) = self.find(NameKind::Type, name)?;
        Some(Type::of(Some(&die)))
    }
}

impl<'a> FrameScope<'a> {
    pub fn new(reader: &'a Reader<'a>, module: Arc<Module>, scope: Scope, state: impl FrameState + 'a) -> Self {
        Self { reader, module, locals: scope.locals(), scope, state: Box::new(state) }
    }

    /// For working out names and types at a place before the program gets there.
    pub fn unreached(reader: &'a Reader<'a>, module: Arc<Module>, scope: Scope) -> Self {
        Self::new(reader, module, scope, UnreachedFrame)
    }

    pub fn variable(&self, die: &Die, module: &Module) -> Result<Value, EvalError> {
        let storage = match die.location(module, &self.scope, self) {
            VariableLocation::Memory(address) => ValueStorage::Memory(address),
            VariableLocation::Bytes(bytes) => ValueStorage::Bytes(bytes.into()),
            VariableLocation::OptimizedOut => ValueStorage::Bytes([].into()),
            VariableLocation::Unknown => self.ask_debugger(die).ok_or(EvalError::Unsupported)?,
        };
        let ty = die.value_type();
        if matches!(ty.kind(), TypeKind::Opaque | TypeKind::Array(_, None)) {
            Err(EvalError::Unsupported)
        } else {
            Ok(Value { ty, storage })
        }
    }

    /// For a library's thread-local, or an argument that only the caller still has. We ask for no more than its address
    /// or its bits, so that it is shown in our words like the rest.
    fn ask_debugger(&self, die: &Die) -> Option<ValueStorage> {
        let name = die.name()?;
        let local = self.local(&name);
        if local.is_some_and(|local| local.die.declared_at() != die.declared_at()) {
            // To the debugger, the name would mean that other variable.
            return None;
        }
        let bits_of = |expression: &str| match self.state.ask_debugger(expression) {
            Some(bits) => ValueStorage::Bytes(bits.to_le_bytes().map(Some).into()),
            None => ValueStorage::Bytes([].into()),
        };
        let ty = die.value_type();
        let is_small_argument = local.is_some_and(|local| local.is_argument) && ty.size() <= MAX_SCALAR_BYTES;
        match ty.kind() {
            TypeKind::Reference(_) if local.is_some() => Some(bits_of(&format!("&{name}"))),
            TypeKind::Pointer(_)
            | TypeKind::Int { .. }
            | TypeKind::Bool
            | TypeKind::Char { .. }
            | TypeKind::Enum { .. }
                if is_small_argument =>
            {
                Some(bits_of(&name))
            }
            _ => self.state.ask_debugger(&format!("&{name}")).map(ValueStorage::Memory),
        }
    }

    /// `source_line` gives the text of the current line, and is called only when that can settle it.
    pub fn readiness(&self, local: &Local, source_line: impl FnOnce() -> Option<String>) -> Readiness {
        let address = self.scope.address;
        if !local.die.has_fixed_slot() {
            return Readiness::Ready;
        }
        let Some(row) = self.scope.unit().row_at(address) else { return Readiness::Ready };
        if local.is_argument {
            return if self.scope.is_in_prologue() { Readiness::NotYet } else { Readiness::Ready };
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
        let Some(text) = source_line() else { return Readiness::Unsure };
        if local.column == 0 || row.column == 0 {
            return Readiness::Unsure;
        }
        match text.get(local.column as usize..row.column as usize - 1) {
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
        let mut objects = Vec::new();
        for name in ["this", "__closure"] {
            let Some(local) = self.local(name) else { continue };
            let Ok(pointer) = self.variable(&local.die, &self.module) else { continue };
            if let Ok(object) = self.reader.follow(&pointer) {
                objects.push(object);
            } else if let Some(class) = pointer.ty.target() {
                // Its members are optimized out, but still hide other things of their names.
                objects.push(Value::from_bytes(class, &[]));
            }
        }
        let captured: Vec<Value> = objects.iter().filter_map(|object| self.captured_this(object)).collect();
        objects.extend(captured);
        objects
    }

    fn captured_this(&self, closure: &Value) -> Option<Value> {
        let pointer = self.reader.member(closure, "__this").or_else(|| self.reader.member(closure, "this"))?;
        self.reader.follow(&pointer.ok()?).ok()
    }

    pub fn lookup(&self, name: &str) -> Result<Value, EvalError> {
        let local = self.local(name).map(|local| self.variable(&local.die, &self.module));
        if let Some(Ok(value)) = &local
            && self.reader.bytes(value, 1).is_ok()
        {
            return Ok(value.clone());
        }
        let objects = self.implicit_objects();
        for closure in objects.iter().filter(|object| object.ty.name().ends_with("<lambda>")) {
            let capture =
                self.reader.member(closure, &format!("__{name}")).or_else(|| self.reader.member(closure, name));
            if let Some(capture) = capture {
                return Ok(capture?);
            }
        }
        if let Some(unreadable) = local {
            return unreadable;
        }
        if let Some(member) = objects.iter().find_map(|object| self.reader.member(object, name)) {
            return Ok(member?);
        }
        if let Some((die, module)) = self.find(NameKind::Variable, name) {
            return self.variable(&die, &module);
        }
        if let Some(enumerator) = self.enumerator(name) {
            return Ok(enumerator);
        }
        if name == "errno"
            && let Some(errno) = self.errno()
        {
            return Ok(errno);
        }
        Err(EvalError::UnknownName(name.to_owned()))
    }

    /// The debuggers know this macro only from the C library's debug info. The function behind it adds an offset from
    /// a table to the thread pointer.
    fn errno(&self) -> Option<Value> {
        let function = self.reader.modules.libc_symbol("__errno_location")?;
        let code = self.reader.start_of_function(function)?;
        let slot = self.reader.platform.processor()?.thread_local_slot(code, function)?;
        let offset = self.reader.word(slot).ok()?;
        Some(Value::at(Type::int(4, true), self.thread_pointer()?.wrapping_add(offset)))
    }

    pub fn enumerator(&self, name: &str) -> Option<Value> {
        let (qualifier, bare) = name.rsplit_once("::").unwrap_or(("", name));
        let (enumeration, _) =
            self.find(NameKind::Enumerator, name).or_else(|| self.find(NameKind::Type, qualifier))?;
        let ty = Type::of(Some(&enumeration));
        let TypeKind::Enum { values, .. } = ty.kind() else { return None };
        let (_, number) = values.iter().find(|(own, _)| own == bare)?;
        Some(Value::from_bytes(ty.clone(), &number.to_le_bytes()))
    }

    /// Looks a name up from the innermost namespace out, in this unit before the rest of the user's code.
    pub fn find(&self, kind: NameKind, name: &str) -> Option<(Die, Arc<Module>)> {
        let mut prefixes = if name.starts_with("::") { Vec::new() } else { self.scope.enclosing_names() };
        prefixes.push(String::new());
        let name = names::tidy_type(name.trim_start_matches("::"));
        prefixes.iter().find_map(|prefix| self.find_qualified(kind, &format!("{prefix}{name}")))
    }

    fn find_qualified(&self, kind: NameKind, name: &str) -> Option<(Die, Arc<Module>)> {
        if let Some(die) = self.scope.unit().find(kind, name) {
            return Some((die, self.module.clone()));
        }
        self.reader.modules.find(kind, name, &self.module)
    }

    pub fn misspelling_of(&self, name: &str) -> Misspelling {
        Misspelling::Name { name: name.into(), function: self.scope.name(), similar: self.similar_names(name) }
    }

    /// The names in scope that `name` may be a misspelling of.
    pub fn similar_names(&self, name: &str) -> Vec<String> {
        let locals = self.locals.iter().filter(|local| !local.is_hidden).map(|local| local.name.clone());
        let members = self.implicit_objects().into_iter().flat_map(|object| Reader::member_names(&object.ty));
        let near = text::nearest(name, locals.chain(members));
        if !near.is_empty() {
            return near;
        }
        let own = self.reader.modules.own().filter_map(|(_, image)| image.debug_info());
        text::nearest(name, own.flat_map(|info| info.names(NameKind::Variable).chain(info.names(NameKind::Enumerator))))
    }
}
