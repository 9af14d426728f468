//! The trampoline's stack frame, which lies below the red zone. From anywhere between saving and restoring, a thread
//! can be sent straight to the restoring.

use crate::model::{Arithmetic, Conversion, Term, Unfit};
use crate::patch::job::ProbeJob;
use crate::patch::layout::{CELL_BYTES, KEPT_BYTES};
use crate::platform::x86::amd64;
use iced_x86::code_asm::*;

const SLOT: i32 = CELL_BYTES as i32;
const VECTOR_BYTES: i32 = 16;
/// With its text, a frame stays within one page, so that it cannot reach past the guard of a stack.
const MAX_SLOTS: usize = 200;
/// How often the functions of one pass may branch backwards: some tens of milliseconds.
const MAX_ROUNDS: i32 = 1 << 24;
/// Rounding to the nearest, with the smallest numbers kept, as in the evaluator.
const USUAL_FLOAT_STATE: i32 = 0x1f80;
/// By DWARF number.
const GENERAL: [AsmRegister64; 16] = [rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15];
pub(super) const VECTOR: [AsmRegisterXmm; 16] =
    [xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7, xmm8, xmm9, xmm10, xmm11, xmm12, xmm13, xmm14, xmm15];
const STACK_POINTER: usize = 7;
const FIRST_VECTOR: usize = 17;
/// It has the frame's address while one of the program's functions runs.
pub(super) const ANCHOR: AsmRegisterXmm = xmm15;

pub(super) struct StackFrame {
    /// How many of each kind of register are saved, from the first on.
    general: usize,
    vectors: usize,
    locals: usize,
    temporaries: usize,
    row_bytes: i32,
    /// Just above it is the program's stack pointer, and not the program's stack.
    is_on_own_stack: bool,
}

impl From<IcedError> for Unfit {
    fn from(error: IcedError) -> Self {
        Self::Assembler(error.to_string())
    }
}

/// How many values have to wait at once, at most.
fn waiting(term: &Term) -> usize {
    let deepest = term.parts().into_iter().map(waiting).max().unwrap_or(0);
    match term {
        Term::Operation(_, _, both) => waiting(&both[0]).max(1 + waiting(&both[1])),
        Term::Keep(_) | Term::Call(_) => deepest + term.parts().len(),
        _ => deepest,
    }
}

fn needs_vectors(term: &Term) -> bool {
    match term {
        Term::Converted(conversion, _) => !matches!(conversion, Conversion::Extend { .. }),
        _ => matches!(term, Term::Operation(Arithmetic::Real, ..)),
    }
}

impl StackFrame {
    pub fn of(job: &ProbeJob, is_on_own_stack: bool) -> Result<Self, Unfit> {
        let terms: Vec<&Term> = job.terms().flat_map(Term::all).collect();
        let (general, vectors) = if job.functions().is_empty() {
            (3, if terms.iter().copied().any(needs_vectors) { 2 } else { 0 })
        } else {
            (GENERAL.len(), VECTOR.len())
        };
        let count = |term: &&Term| if let Term::Set(local, _) = term { local + 1 } else { 0 };
        let locals = terms.iter().map(count).max().unwrap_or(0);
        let temporaries = 1 + job.terms().map(waiting).max().unwrap_or(0);
        if locals + temporaries > MAX_SLOTS {
            return Err(Unfit::TooDeep);
        }
        let kept_bytes = if job.keeps_text() { KEPT_BYTES as i32 } else { 0 };
        let row_bytes = job.columns.len() as i32 * SLOT + kept_bytes;
        Ok(Self { general, vectors, locals, temporaries, row_bytes, is_on_own_stack })
    }

    fn flags(&self) -> i32 {
        self.general as i32 * SLOT
    }

    fn float_state(&self) -> i32 {
        self.flags() + SLOT
    }

    /// The other half of that slot.
    pub fn rounds_left(&self) -> i32 {
        self.float_state() + SLOT / 2
    }

    /// Holds how many bytes of the row are filled.
    pub fn filled(&self) -> i32 {
        self.float_state() + SLOT
    }

    fn vector(&self, number: usize) -> i32 {
        self.filled() + SLOT + number as i32 * VECTOR_BYTES
    }

    pub fn local(&self, number: usize) -> i32 {
        self.vector(self.vectors) + number as i32 * SLOT
    }

    pub fn temporary(&self, number: usize) -> i32 {
        self.local(self.locals + number)
    }

    pub fn row(&self) -> i32 {
        self.temporary(self.temporaries)
    }

    pub fn row_bytes(&self) -> i32 {
        self.row_bytes
    }

    pub fn size(&self) -> i32 {
        self.row() + self.row_bytes + amd64::LINUX.red_zone as i32
    }

    fn is_anchored(&self) -> bool {
        self.vectors == VECTOR.len()
    }

    fn saved_general(&self) -> impl Iterator<Item = (AsmRegister64, i32)> {
        GENERAL.into_iter().zip((0..).step_by(SLOT as usize)).take(self.general).filter(|(own, _)| *own != rsp)
    }

    /// Puts what the program has in a register into `rax`.
    pub fn read_register(&self, code: &mut CodeAssembler, dwarf_number: u16) -> Result<(), Unfit> {
        let number = usize::from(dwarf_number);
        match number.checked_sub(FIRST_VECTOR) {
            None if number == STACK_POINTER && self.is_on_own_stack => code.mov(rax, rsp + self.size())?,
            None if number == STACK_POINTER => code.lea(rax, rsp + self.size())?,
            None if number < self.general => code.mov(rax, rsp + number as i32 * SLOT)?,
            None => code.mov(rax, *GENERAL.get(number).ok_or(Unfit::UnusualRegister)?)?,
            Some(vector) if vector < self.vectors => code.mov(rax, rsp + self.vector(vector))?,
            Some(vector) => code.movq(rax, *VECTOR.get(vector).ok_or(Unfit::UnusualRegister)?)?,
        }
        Ok(())
    }

    pub fn save(&self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        code.lea(rsp, rsp - self.size())?;
        for (register, slot) in self.saved_general() {
            code.mov(rsp + slot, register)?;
        }
        code.lahf()?;
        code.seto(al)?;
        code.mov(rsp + self.flags(), rax)?;
        if self.vectors > 0 {
            code.stmxcsr(dword_ptr(rsp + self.float_state()))?;
        }
        for (number, register) in VECTOR.into_iter().enumerate().take(self.vectors) {
            code.movdqu(rsp + self.vector(number), register)?;
        }
        if self.is_anchored() {
            // The program's functions keep the program's way of rounding.
            code.mov(dword_ptr(rsp + self.rounds_left()), MAX_ROUNDS)?;
            code.movq(ANCHOR, rsp)?;
        } else if self.vectors > 0 {
            code.mov(dword_ptr(rsp + self.rounds_left()), USUAL_FLOAT_STATE)?;
            code.ldmxcsr(dword_ptr(rsp + self.rounds_left()))?;
        }
        Ok(())
    }

    pub fn restore(&self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        if self.is_anchored() {
            code.movq(rsp, ANCHOR)?;
        }
        if self.vectors > 0 {
            code.ldmxcsr(dword_ptr(rsp + self.float_state()))?;
        }
        for (number, register) in VECTOR.into_iter().enumerate().take(self.vectors) {
            code.movdqu(register, rsp + self.vector(number))?;
        }
        // Twice as fast as `popf`: the addition brings the overflow flag back.
        code.mov(rax, rsp + self.flags())?;
        code.add(al, 127)?;
        code.sahf()?;
        for (register, slot) in self.saved_general() {
            code.mov(register, rsp + slot)?;
        }
        code.lea(rsp, rsp + self.size())
    }
}

/// Unlike a bare label, it can stand beside another.
pub(super) fn place(code: &mut CodeAssembler, label: &mut CodeLabel) -> Result<(), IcedError> {
    code.set_label(label)?;
    code.zero_bytes()
}
