//! Copies the functions that a condition calls into its trampoline.
//!
//! A copy has no breakpoints or probes in it, and may write only to its own part of the stack. So it changes nothing,
//! and can be abandoned at any instruction.

use super::displacing::placed;
use super::routines;
use super::stack_frame::{ANCHOR, StackFrame, place};
use crate::model::{Unfit, names};
use crate::symbols::Modules;
use iced_x86::code_asm::*;
use iced_x86::{
    Code, Decoder, EncodingKind, FlowControl, Instruction, InstructionInfoFactory, MemoryOperand, Mnemonic, OpAccess,
    Register,
};
use std::collections::{BTreeMap, BTreeSet};

const MAX_INSTRUCTIONS: usize = 4000;
const MAX_STACK_BYTES: i32 = 32 << 10;
const LONGEST_INSTRUCTION: u64 = 15;
const RED_ZONE: i32 = 128;
/// Parts of the names of functions that do not return. The evaluator is to meet those.
const DEAD_ENDS: [&str; 9] = [
    "abort",
    "__assert",
    "_fail",
    "__throw_",
    "__cxa_allocate_exception",
    "__cxa_throw",
    "terminate",
    "__asan_report",
    "_Unwind_Resume",
];

struct Copier<'a> {
    code: &'a mut CodeAssembler,
    modules: &'a Modules,
    bail: CodeLabel,
    rounds_left: i32,
    labels: BTreeMap<u64, CodeLabel>,
    /// Those that have a label and no copy yet.
    open: BTreeSet<u64>,
    copied: usize,
}

/// Returns where the copy of each is. The code that comes before goes on after them.
pub(super) fn copy(
    code: &mut CodeAssembler,
    modules: &Modules,
    functions: BTreeSet<u64>,
    frame: &StackFrame,
    bail: CodeLabel,
) -> Result<BTreeMap<u64, CodeLabel>, Unfit> {
    if functions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut after = code.create_label();
    code.jmp(after)?;
    let mut copier = Copier {
        code,
        modules,
        bail,
        rounds_left: frame.rounds_left(),
        labels: BTreeMap::new(),
        open: BTreeSet::new(),
        copied: 0,
    };
    let entries = functions.into_iter().map(|function| (function, copier.label(function))).collect();
    while let Some(address) = copier.open.pop_first() {
        copier.copy_from(address)?;
    }
    place(code, &mut after)?;
    Ok(entries)
}

impl Copier<'_> {
    fn label(&mut self, address: u64) -> CodeLabel {
        *self.labels.entry(address).or_insert_with(|| {
            self.open.insert(address);
            self.code.create_label()
        })
    }

    fn decode(&self, address: u64) -> Result<Instruction, Unfit> {
        let module = self.modules.at(address).ok_or(Unfit::UnreadableCode)?;
        let bytes = (1..=LONGEST_INSTRUCTION).rev().find_map(|length| module.code(address, length));
        Ok(Decoder::with_ip(64, bytes.ok_or(Unfit::UnreadableCode)?, address, 0).decode())
    }

    /// The linker's name for the function that begins at `address`, or that a stub there leads to.
    fn name_at(&self, address: u64) -> Option<String> {
        let module = self.modules.at(address)?;
        match module.symbol_at(address) {
            Some(symbol) => (module.start_of(symbol) == address).then(|| symbol.mangled.to_string()),
            None => module.import_of_stub(address),
        }
    }

    fn is_dead_end(&self, address: u64) -> bool {
        let is_users = self.modules.function_at(address).is_some_and(|function| function.is_users());
        !is_users && self.name_at(address).is_some_and(|name| DEAD_ENDS.iter().any(|part| name.contains(part)))
    }

    /// As far as the code goes straight on.
    fn copy_from(&mut self, mut address: u64) -> Result<(), Unfit> {
        let mut label = self.label(address);
        place(self.code, &mut label)?;
        if self.is_dead_end(address) {
            return Ok(self.code.jmp(self.bail)?);
        }
        if let Some(name) = self.name_at(address) {
            if routines::write(self.code, &name)? {
                return Ok(());
            }
            if self.modules.at(address).is_some_and(|module| module.symbol_at(address).is_none()) {
                let real = self.modules.runtime_function(&name);
                let real =
                    self.label(real.ok_or_else(|| Unfit::CalleeCalls(names::tidy_function(&names::demangle(&name))))?);
                return Ok(self.code.jmp(real)?);
            }
        }
        loop {
            self.copied += 1;
            if self.copied > MAX_INSTRUCTIONS {
                return Err(Unfit::CalleeTooLarge);
            }
            let instruction = self.decode(address)?;
            if !self.copy_instruction(instruction)? {
                return Ok(());
            }
            address = instruction.next_ip();
            if let Some(known) = self.labels.get(&address) {
                return Ok(self.code.jmp(*known)?);
            }
        }
    }

    /// Returns whether the next one can come after it.
    fn copy_instruction(&mut self, mut instruction: Instruction) -> Result<bool, Unfit> {
        if (1..=instruction.ip()).contains(&instruction.near_branch_target()) {
            self.count_round()?;
        }
        match instruction.flow_control() {
            FlowControl::Next => self.copy_plain(instruction)?,
            FlowControl::Return => {
                self.code.add_instruction(placed(instruction, 0))?;
                return Ok(false);
            }
            FlowControl::UnconditionalBranch => {
                let target = self.label(instruction.near_branch_target());
                self.code.jmp(target)?;
                return Ok(false);
            }
            FlowControl::ConditionalBranch => {
                // The assembler has no call for a branch of a given kind, so this takes the place of one that it has.
                let target = self.label(instruction.near_branch_target());
                let mut template = CodeAssembler::new(64)?;
                template.jmp(target)?;
                instruction.set_near_branch64(template.instructions()[0].near_branch64());
                self.code.add_instruction(placed(instruction, 0))?;
            }
            FlowControl::Call if instruction.is_call_near() => {
                let target = self.label(instruction.near_branch_target());
                self.check_depth()?;
                self.code.call(target)?;
                // After a call that ends its function comes another function.
                let module = self.modules.at(instruction.ip()).ok_or(Unfit::UnreadableCode)?;
                let is_last = !module
                    .unwound_function_at(instruction.ip())
                    .is_some_and(|own| own.contains(&instruction.next_ip()));
                if is_last || self.is_dead_end(instruction.near_branch_target()) {
                    self.code.jmp(self.bail)?;
                    return Ok(false);
                }
            }
            FlowControl::Exception | FlowControl::Interrupt => {
                self.code.jmp(self.bail)?;
                return Ok(false);
            }
            FlowControl::IndirectBranch | FlowControl::IndirectCall => return Err(Unfit::CalleeJumps),
            _ => return Err(unknown(&instruction)),
        }
        Ok(true)
    }

    fn copy_plain(&mut self, instruction: Instruction) -> Result<(), Unfit> {
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&instruction);
        // The frame has neither the wide registers nor those of the old unit for floats.
        let is_unsaved = |register: Register| register == ANCHOR.into() || register.is_st() || register.is_mm();
        if instruction.encoding() != EncodingKind::Legacy
            || instruction.is_string_instruction()
            || matches!(instruction.mnemonic(), Mnemonic::Fld | Mnemonic::Fild | Mnemonic::Fldcw | Mnemonic::Std)
            || info.used_registers().iter().any(|used| is_unsaved(used.register()))
        {
            return Err(unknown(&instruction));
        }
        let is_store = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
        if let Some(store) = info.used_memory().iter().find(|used| is_store(used.access())) {
            match (store.segment(), store.base(), store.index()) {
                (Register::FS | Register::GS, ..) | (_, Register::None, _) => return Err(Unfit::CalleeChanges),
                (_, Register::RSP, Register::None) => {}
                (_, base, index) => {
                    let lowered = if base == Register::RSP { RED_ZONE + 2 * size_of::<u64>() as i32 } else { 0 };
                    let offset = store.displacement() as i64 + i64::from(lowered);
                    self.check_store(MemoryOperand::with_base_index_scale_displ_size(
                        base,
                        index,
                        store.scale(),
                        offset,
                        8,
                    ))?;
                }
            }
        }
        // A library is too far for an address that is relative to the copy.
        if instruction.code() == Code::Lea_r64_m && instruction.is_ip_rel_memory_operand() {
            let address = instruction.ip_rel_memory_address();
            return Ok(self.code.add_instruction(Instruction::with2(
                Code::Mov_r64_imm64,
                instruction.op0_register(),
                address,
            )?)?);
        }
        Ok(self.code.add_instruction(placed(instruction, 0))?)
    }

    /// Bails out unless the address lies between the stack pointer and the frame. It leaves everything as it was.
    fn check_store(&mut self, address: MemoryOperand) -> Result<(), IcedError> {
        let code = &mut *self.code;
        code.lea(rsp, rsp - RED_ZONE)?;
        code.push(rax)?;
        code.push(rcx)?;
        code.add_instruction(Instruction::with2(Code::Lea_r64_m, Register::RCX, address)?)?;
        code.lahf()?;
        code.seto(al)?;
        code.push(rax)?;
        code.cmp(rcx, rsp)?;
        code.jb(self.bail)?;
        code.movq(rax, ANCHOR)?;
        code.cmp(rcx, rax)?;
        code.jae(self.bail)?;
        code.pop(rax)?;
        code.add(al, 127)?;
        code.sahf()?;
        code.pop(rcx)?;
        code.pop(rax)?;
        code.lea(rsp, rsp + RED_ZONE)
    }

    /// Every loop and recursion leads backwards somewhere. Bails out if that has happened too often, and keeps the flags.
    fn count_round(&mut self) -> Result<(), IcedError> {
        let code = &mut *self.code;
        code.lea(rsp, rsp - RED_ZONE)?;
        code.push(rax)?;
        code.push(rcx)?;
        code.movq(rax, ANCHOR)?;
        code.mov(ecx, rax + self.rounds_left)?;
        code.lea(ecx, rcx - 1)?;
        code.mov(rax + self.rounds_left, ecx)?;
        code.jrcxz(self.bail)?;
        code.pop(rcx)?;
        code.pop(rax)?;
        code.lea(rsp, rsp + RED_ZONE)
    }

    /// Before a call, where the flags and the red zone are free.
    fn check_depth(&mut self) -> Result<(), IcedError> {
        self.code.push(rax)?;
        self.code.movq(rax, ANCHOR)?;
        self.code.sub(rax, rsp)?;
        self.code.cmp(rax, MAX_STACK_BYTES)?;
        self.code.pop(rax)?;
        self.code.ja(self.bail)
    }
}

fn unknown(instruction: &Instruction) -> Unfit {
    Unfit::CalleeUses(format!("{:?}", instruction.mnemonic()).to_lowercase())
}
