//! Looks a key up in a set or a map.

use super::compiler::{Compiled, Compiler, Parked, address, value};
use super::terms::TermSlots;
use crate::model::Unfit;
use crate::symbols::{Type, TypeKind};
use crate::values::{Entries, Links, SequenceKind};
use iced_x86::code_asm::*;

/// A longer chain is left to the evaluator, as is a cycle.
const MAX_CHAIN: u64 = 4096;

impl Compiler<'_> {
    fn key_type(&self, entries: &Entries) -> Compiled<Type> {
        let key = match entries.kind {
            SequenceKind::Map => {
                entries.entry.fields().iter().find(|field| field.name == "first").map(|field| field.ty.get())
            }
            _ => Some(entries.entry.clone()),
        };
        let is_known = |key: &Type| {
            matches!(
                key.kind(),
                TypeKind::Int { .. } | TypeKind::Char { .. } | TypeKind::Enum { .. } | TypeKind::Record(_)
            )
        };
        key.filter(is_known).ok_or(Unfit::NotScalar)
    }

    /// Leaves the address of the entry in `rax`, or 0.
    pub(super) fn find_entry(&mut self, container: &Parked, entries: &Entries, sought: &Parked) -> Compiled<()> {
        let key_type = self.key_type(entries)?;
        let payload = i32::try_from(entries.payload).map_err(|_| Unfit::NoFixedOffset)?;
        let (mut next, mut found, mut done) =
            (self.code.create_label(), self.code.create_label(), self.code.create_label());
        // The tree is ordered as its keys are, so the one that is sought has to be one.
        let sought = if key_type.record().is_some() {
            Parked { operand: sought.operand.clone(), slot: sought.slot }
        } else {
            self.as_key(sought, &key_type)?
        };
        self.code.mov(rax, if entries.links.is_some() { Links::MAX_DEPTH as u64 } else { MAX_CHAIN })?;
        let (left_to_go, node) = (self.keep(rax)?, self.keep(rax)?);
        let key = self.park(address(key_type)?)?;
        self.term(&entries.first, TermSlots { object: container.slot, index: 0 })?;

        self.place(&mut next)?;
        self.code.test(rax, rax)?;
        self.code.jz(done)?;
        self.code.dec(qword_ptr(rsp + left_to_go))?;
        self.code.js(self.bail)?;
        self.code.mov(rsp + node, rax)?;
        self.code.add(rax, payload)?;
        self.code.mov(rsp + key.slot, rax)?;
        self.with_slots(|compiler| compiler.operate("==", &sought, &key))?;
        self.code.test(rax, rax)?;
        self.code.jnz(found)?;
        self.code.xor(ecx, ecx)?;
        if let Some(Links { left, right, .. }) = entries.links {
            self.with_slots(|compiler| compiler.operate("<", &sought, &key))?;
            self.code.mov(ecx, right as u32)?;
            self.code.mov(edx, left as u32)?;
            self.code.test(rax, rax)?;
            self.code.cmovnz(ecx, edx)?;
        }
        self.code.mov(rax, rsp + node)?;
        self.code.mov(rax, rax + rcx)?;
        self.code.jmp(next)?;

        self.place(&mut found)?;
        self.code.mov(rax, rsp + key.slot)?;
        self.place(&mut done)
    }

    /// One that the keys' type cannot hold is left to the evaluator.
    fn as_key(&mut self, sought: &Parked, key_type: &Type) -> Compiled<Parked> {
        let slot = self.integer(sought)?;
        self.widen(key_type)?;
        self.code.cmp(rax, rsp + slot)?;
        self.code.jne(self.bail)?;
        Ok(Parked { operand: value(key_type.clone())?, slot })
    }
}
