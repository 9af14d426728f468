//! Copies the instructions whose place a jump takes, and leads back to those after them.

use super::site::DecodedWindow;
use super::stack_frame::place;
use iced_x86::code_asm::*;
use iced_x86::{Code, FlowControl, Instruction, Register};

const RETURN_ADDRESS_BYTES: u64 = size_of::<u64>() as u64;

/// A place among the copies, and the one that it stands for.
pub(super) struct CopyMark {
    pub label: CodeLabel,
    pub original: u64,
    pub pushed: u64,
}

pub(super) fn copy(code: &mut CodeAssembler, window: &DecodedWindow) -> Result<Vec<CopyMark>, IcedError> {
    let mut marks = Vec::new();
    let mut mark = |code: &mut CodeAssembler, original, pushed| {
        let mut label = code.create_label();
        place(code, &mut label)?;
        marks.push(CopyMark { label, original, pushed });
        Ok::<_, IcedError>(())
    };
    for instruction in &window.instructions {
        mark(code, instruction.ip(), 0)?;
        // The assembler leads a branch to the copy that has its target's address. One to the start of a window must
        // go through the jump there.
        let own_address = if instruction.ip() == window.span.start { 0 } else { instruction.ip() };
        if !matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
            code.add_instruction(placed(*instruction, own_address))?;
            continue;
        }
        // The callee has to return to the program's own code, which an unwinder knows. A call is last in its window.
        let mut return_address = code.create_label();
        code.add_instruction(placed(Instruction::with(Code::Nopd), own_address))?;
        mark(code, instruction.ip(), 0)?;
        code.push(qword_ptr(return_address))?;
        mark(code, instruction.ip(), RETURN_ADDRESS_BYTES)?;
        code.add_instruction(placed(as_jump(*instruction), 0))?;
        code.set_label(&mut return_address)?;
        code.dq(&[window.span.end])?;
        return Ok(marks);
    }
    mark(code, window.span.end, 0)?;
    code.jmp(window.span.end)?;
    Ok(marks)
}

pub(super) fn placed(mut instruction: Instruction, address: u64) -> Instruction {
    instruction.set_ip(address);
    instruction
}

fn as_jump(mut call: Instruction) -> Instruction {
    call.set_code(if call.is_call_near() { Code::Jmp_rel32_64 } else { Code::Jmp_rm64 });
    if call.memory_base() == Register::RSP {
        call.set_memory_displacement64(call.memory_displacement64().wrapping_add(RETURN_ADDRESS_BYTES));
        call.set_memory_displ_size(8);
    }
    call
}
