//! The variables of one frame: where each is, and whether it has been declared yet.

use super::error::EvalError;
use super::reader::{Reader, Value, ValueStorage};
use crate::model::Unreadable;
use crate::symbols::{Die, LineRow, Local, Machine, Module, Scope, TypeKind, VariableLocation, coroutine_frame_among};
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
            VariableLocation::OptimizedOut if die.is_emulated_thread_local(module) => {
                return Err(Unreadable::EmulatedThreadLocal.into());
            }
            VariableLocation::OptimizedOut => ValueStorage::Bytes([].into()),
            VariableLocation::Unknown => self.ask_debugger(die).ok_or(EvalError::Unsupported)?,
        };
        let ty = die.value_type();
        if matches!(ty.kind(), TypeKind::Opaque | TypeKind::Array(..) | TypeKind::Pointer(_) | TypeKind::Reference(_))
            && die.has_variable_length()
        {
            let sized = die.type_in_frame(module, &self.scope, self).ok_or(Unreadable::OptimizedOut)?;
            return Ok(Value::stored(sized, storage));
        }
        if matches!(ty.kind(), TypeKind::Opaque | TypeKind::Array(_, None)) {
            Err(EvalError::Unsupported)
        } else {
            Ok(Value::stored(ty, storage))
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
        let is_small_argument = local.is_some_and(|local| local.is_argument) && ty.size() <= self.reader.word_size();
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
        let is_in_coroutine = || coroutine_frame_among(&self.locals).is_some() && !self.scope.is_optimised();
        if !local.die.has_fixed_slot() && !is_in_coroutine() {
            return Readiness::Ready;
        }
        let Some(row) = self.scope.unit().row_at(address) else { return Readiness::Ready };
        if local.is_argument {
            return if self.scope.is_in_prologue() { Readiness::NotYet } else { Readiness::Ready };
        }
        let line = self.scope.call_line.unwrap_or(row.line);
        if local.line >= line && is_in_coroutine() {
            return self.readiness_in_coroutine(local, &row);
        }
        // A loop's head, and the code that destroys locals, come after the body but have earlier lines.
        let earlier = || self.scope.rows().filter(|earlier| earlier.address < row.address && earlier.file == row.file);
        let has_come_back = || earlier().skip_while(|earlier| earlier.line != line).any(|earlier| earlier.line > line);
        if local.line < line || (local.line == line && has_come_back()) {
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

    /// For a local that is declared on the line of `row` or later. The compiler's own code has the coroutine's first and
    /// last lines, and lies all through it.
    fn readiness_in_coroutine(&self, local: &Local, row: &LineRow) -> Readiness {
        let statements = self.scope.coroutine_rows();
        let mut earlier = statements.iter().filter(|earlier| earlier.address < row.address);
        if local.line > row.line {
            return Readiness::NotYet;
        }
        if earlier.clone().any(|earlier| earlier.line > row.line) {
            Readiness::Ready
        } else if row.address == self.scope.address && earlier.next_back().is_none_or(|last| last.line != row.line) {
            Readiness::NotYet
        } else {
            Readiness::Unsure
        }
    }

    /// Whether the declaration comes after the place that is being run, so that the name still means something else.
    fn is_declared_later(&self, local: &Local) -> bool {
        if local.is_argument {
            return false;
        }
        if local.die.has_fixed_slot() {
            return self.readiness(local, || None) == Readiness::NotYet;
        }
        let line = self.scope.call_line.or_else(|| Some(self.scope.unit().row_at(self.scope.address)?.line));
        line.is_some_and(|line| local.line > line)
    }

    /// The innermost of that name that has been declared.
    pub fn local(&self, name: &str) -> Option<&Local> {
        self.locals.iter().rev().find(|local| local.name == name && !self.is_declared_later(local))
    }

    pub fn later_local(&self, name: &str) -> Option<&Local> {
        self.locals.iter().rev().find(|local| local.name == name && self.is_declared_later(local))
    }
}
