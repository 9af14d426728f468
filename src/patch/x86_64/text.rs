//! Comparing and searching narrow text and plain memory.

use super::compiler::{Compiled, Compiler, Operand, Parked, value};
use super::containers::size_type;
use super::terms::TermSlots;
use crate::model::Unfit;
use crate::symbols::{Type, TypeKind};
use crate::values::expression::Expr;
use crate::values::{Bindings, Recipe};
use iced_x86::code_asm::*;

/// A loop that would go further leaves the hit to the evaluator. A thread may have to be stepped out of it.
const MAX_BYTES: i32 = 4096;

/// The slots that hold where some bytes are, and how many.
#[derive(Clone, Copy)]
struct ByteSlots {
    first: i32,
    length: i32,
}

fn int() -> Type {
    Type::int(4, true)
}

fn is_narrow(ty: &Type) -> bool {
    ty.is_character() && ty.size() == 1
}

impl Compiler<'_> {
    pub(super) fn literal(&mut self, bytes: &[u8]) -> Compiled {
        let (mut text, mut after) = (self.code.create_label(), self.code.create_label());
        self.code.jmp(after)?;
        self.code.set_label(&mut text)?;
        self.code.db(&[bytes, &[0]].concat())?;
        self.code.set_label(&mut after)?;
        self.code.lea(rax, ptr(text))?;
        let ty = Type::character(1, self.frame.reader.platform.data()).array(bytes.len() as u64);
        Ok(Operand { ty, is_address: true, is_literal: true })
    }

    pub(super) fn is_text(&self, operand: &Operand) -> bool {
        operand.is_literal || matches!(self.recipe(operand), Some(Recipe::Text { .. }))
    }

    /// A C string ends at its NUL, with its array, or at the number in the slot `limit`.
    fn bytes_of(&mut self, text: &Parked, limit: Option<i32>) -> Compiled<ByteSlots> {
        let slots = TermSlots { object: text.slot, index: 0 };
        let ty = &text.operand.ty;
        let bytes = match self.recipe(&text.operand) {
            Some(Recipe::Text { first, length, character }) if character.size() == 1 => {
                self.term(&first, slots)?;
                let first = self.keep(rax)?;
                self.term(&length, slots)?;
                ByteSlots { first, length: self.keep(rax)? }
            }
            None if ty.target().is_some_and(|target| is_narrow(&target)) => {
                let pointer = self.fetch(text)?;
                self.load(pointer)?;
                let first = self.keep(rax)?;
                self.code
                    .mov(rax, if let TypeKind::Array(_, Some(length)) = ty.kind() { *length } else { u64::MAX })?;
                ByteSlots { first, length: self.keep(rax)? }
            }
            _ => return Err(Unfit::NotScalar),
        };
        if let Some(limit) = limit {
            self.shorten(bytes, limit)?;
        }
        if ty.record().is_none() && !text.operand.is_literal {
            self.cut_at_nul(bytes)?;
        }
        Ok(bytes)
    }

    fn shorten(&mut self, bytes: ByteSlots, limit: i32) -> Compiled<()> {
        self.code.mov(rax, rsp + bytes.length)?;
        self.code.cmp(rax, rsp + limit)?;
        self.code.cmova(rax, rsp + limit)?;
        Ok(self.code.mov(rsp + bytes.length, rax)?)
    }

    /// Begins a loop whose count is in `rdx`, and that ends at `done` after the bytes.
    fn begin_loop(&mut self, length: i32, done: CodeLabel) -> Compiled<CodeLabel> {
        let mut next = self.code.create_label();
        self.code.mov(rdx, -1i64)?;
        self.place(&mut next)?;
        self.code.inc(rdx)?;
        self.code.cmp(rdx, rsp + length)?;
        self.code.jae(done)?;
        self.code.cmp(rdx, MAX_BYTES)?;
        self.code.jae(self.bail)?;
        Ok(next)
    }

    fn cut_at_nul(&mut self, bytes: ByteSlots) -> Compiled<()> {
        let mut done = self.code.create_label();
        self.code.mov(rax, rsp + bytes.first)?;
        let next = self.begin_loop(bytes.length, done)?;
        self.code.cmp(byte_ptr(rax + rdx), 0)?;
        self.code.jne(next)?;
        self.place(&mut done)?;
        Ok(self.code.mov(rsp + bytes.length, rdx)?)
    }

    /// Leaves -1, 0 or 1.
    fn order(&mut self, left: ByteSlots, right: ByteSlots) -> Compiled {
        let (mut same, mut decided) = (self.code.create_label(), self.code.create_label());
        self.code.mov(rax, rsp + left.length)?;
        let shared = ByteSlots { length: self.keep(rax)?, ..left };
        self.shorten(shared, right.length)?;
        let next = self.begin_loop(shared.length, same)?;
        self.code.mov(rax, rsp + left.first)?;
        self.code.mov(rcx, rsp + right.first)?;
        self.code.movzx(eax, byte_ptr(rax + rdx))?;
        self.code.cmp(al, byte_ptr(rcx + rdx))?;
        self.code.je(next)?;
        self.code.jmp(decided)?;
        self.place(&mut same)?;
        self.code.mov(rax, rsp + left.length)?;
        self.code.cmp(rax, rsp + right.length)?;
        self.place(&mut decided)?;
        self.code.seta(al)?;
        self.code.sbb(al, 0)?;
        self.code.movsx(rax, al)?;
        value(int())
    }

    /// A string, or one character.
    fn text_operand(&mut self, text: &Parked) -> Compiled<ByteSlots> {
        if !is_narrow(&text.operand.ty) {
            return self.bytes_of(text, None);
        }
        let character = self.integer(text)?;
        self.code.lea(rax, rsp + character)?;
        let first = self.keep(rax)?;
        self.code.mov(eax, 1)?;
        Ok(ByteSlots { first, length: self.keep(rax)? })
    }

    pub(super) fn compare_text(&mut self, operator: &str, left: &Parked, right: &Parked) -> Compiled {
        let (left, right) = (self.text_operand(left)?, self.text_operand(right)?);
        self.order(left, right)?;
        self.code.xor(ecx, ecx)?;
        self.integer_operation(operator, int())
    }

    /// The first index at which `sought` is, from the one in the slot `start` up to that in `last`, or else -1.
    fn search(&mut self, text: ByteSlots, sought: ByteSlots, start: i32, last: i32) -> Compiled<()> {
        let (mut next, mut missing, mut done) =
            (self.code.create_label(), self.code.create_label(), self.code.create_label());
        let part = ByteSlots { first: self.keep(rax)?, length: sought.length };
        self.code.mov(rax, rsp + text.length)?;
        self.code.cmp(rax, rsp + sought.length)?;
        self.code.jb(missing)?;
        self.code.mov(rax, rsp + last)?;
        self.code.sub(rax, rsp + start)?;
        self.code.cmp(rax, MAX_BYTES)?;
        self.code.jae(self.bail)?;
        self.place(&mut next)?;
        self.code.mov(rax, rsp + text.first)?;
        self.code.add(rax, rsp + start)?;
        self.code.mov(rsp + part.first, rax)?;
        self.order(part, sought)?;
        self.code.test(rax, rax)?;
        self.code.mov(rax, rsp + start)?;
        self.code.jz(done)?;
        self.code.inc(qword_ptr(rsp + start))?;
        self.code.cmp(rax, rsp + last)?;
        self.code.jb(next)?;
        self.place(&mut missing)?;
        self.code.mov(rax, -1i64)?;
        self.place(&mut done)
    }

    pub(super) fn text_method(&mut self, text: &Parked, name: &str, sought: &Parked) -> Compiled {
        let (text, sought) = (self.bytes_of(text, None)?, self.text_operand(sought)?);
        if name == "compare" {
            return self.order(text, sought);
        }
        self.code.mov(rcx, rsp + text.length)?;
        self.code.sub(rcx, rsp + sought.length)?;
        self.code.xor(eax, eax)?;
        let start = self.keep(if name == "ends_with" { rcx } else { rax })?;
        let last = self.keep(if name == "starts_with" { rax } else { rcx })?;
        self.search(text, sought, start, last)?;
        if name == "find" {
            return value(size_type());
        }
        self.code.mov(rcx, -1i64)?;
        self.integer_operation("!=", size_type())
    }

    fn memory_at(&mut self, pointer: &Parked, length: i32) -> Compiled<ByteSlots> {
        let pointer = self.fetch(pointer)?;
        if !self.load(pointer)?.is_pointer() {
            return Err(Unfit::NotScalar);
        }
        Ok(ByteSlots { first: self.keep(rax)?, length })
    }

    pub(super) fn text_function(&mut self, name: &str, arguments: &[Expr]) -> Compiled {
        let bare = name.strip_prefix("std::").unwrap_or(name);
        if !matches!(bare, "strlen" | "strcmp" | "strncmp" | "memcmp") || self.frame.defines_function(name) {
            return Err(Unfit::Calls);
        }
        let arguments = arguments.iter().map(|argument| self.parked(argument)).collect::<Compiled<Vec<_>>>()?;
        let (left, right) = match (bare, &arguments[..]) {
            ("strlen", [text]) => {
                let length = self.bytes_of(text, None)?.length;
                self.code.mov(rax, rsp + length)?;
                return value(size_type());
            }
            ("strcmp", [left, right]) => (self.bytes_of(left, None)?, self.bytes_of(right, None)?),
            ("strncmp", [left, right, limit]) => {
                let limit = Some(self.integer(limit)?);
                (self.bytes_of(left, limit)?, self.bytes_of(right, limit)?)
            }
            ("memcmp", [left, right, length]) => {
                let length = self.integer(length)?;
                (self.memory_at(left, length)?, self.memory_at(right, length)?)
            }
            _ => return Err(Unfit::Calls),
        };
        self.order(left, right)
    }
}
