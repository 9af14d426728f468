//! The ways in which a program leaves a function other than by returning, which a step would otherwise run past.

use super::halted::Halted;
use super::traps::Trap;
use crate::backend::{Halt, Reason};
use crate::model::{FrameRef, Location, Motion, Result, ThreadId};
use crate::platform::{Flow, System, windows};
use crate::symbols::{Module, Modules};
use std::sync::Arc;

/// In glibc the first three are one function.
const JUMPERS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];
const C_LIBRARIES: [&str; 4] = ["libc.", "msvcrt.", "ucrtbase", "vcruntime"];
const MAX_JUMP_INSTRUCTIONS: usize = 3000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leap {
    Catch,
    LongJump,
}

/// They stay from one step to the next, since planting one costs as much as a step.
#[derive(Default)]
pub struct LeapTraps {
    /// The execution in which they were looked for.
    searched: Option<u64>,
    places: Vec<(u64, Leap)>,
    traps: Vec<Trap>,
}

/// On a step into a library, LLDB passes over a breakpoint at the function's very first.
fn second_instruction(modules: &Modules, entry: u64) -> Option<u64> {
    let processor = modules.platform().processor()?;
    let (length, flow) =
        processor.flow(modules.at(entry)?.code(entry, processor.longest_instruction() as u64)?, entry)?;
    (flow == Flow::Next).then_some(entry + length)
}

fn places(modules: &Modules) -> Vec<(u64, Leap)> {
    let mut places = Vec::from_iter(modules.runtime_function("__cxa_begin_catch").map(|pc| (pc, Leap::Catch)));
    let mut libraries = modules.all().iter().filter(|module| !module.is_runtime()).filter_map(|module| module.image());
    if libraries
        .any(|image| !image.which_mentioned(&JUMPERS).is_empty() || (!image.is_elf() && image.imports(JUMPERS[0])))
    {
        let has_c_library = |module: &&Arc<Module>| {
            module.is_program || C_LIBRARIES.iter().any(|start| module.name().to_lowercase().starts_with(start))
        };
        for module in modules.all().iter().filter(has_c_library) {
            for entry in JUMPERS.iter().filter_map(|name| Some(module.loaded(module.image()?.address_of(name)?))) {
                places.push((second_instruction(modules, entry).unwrap_or(entry), Leap::LongJump));
            }
        }
    }
    places.dedup();
    places
}

impl LeapTraps {
    pub fn plant(&mut self, program: &mut Halted<'_>) -> Result<()> {
        let execution = program.target.space.executions;
        if self.searched != Some(execution) {
            *self = Self { searched: Some(execution), places: places(program.target.modules()), traps: Vec::new() };
        }
        if self.traps.is_empty() || !self.traps.iter().all(Trap::is_planted) {
            self.lift();
            for (pc, _) in &self.places {
                self.traps.push(program.target.plant(Location::Address(*pc))?);
            }
        }
        Ok(())
    }

    pub fn lift(&mut self) {
        self.traps.clear();
    }

    pub fn leap_at(&self, halt: &Halt) -> Option<Leap> {
        let (_, leap) = self.places.iter().find(|(pc, _)| *pc == halt.pc)?;
        (!matches!(halt.reason, Reason::Done { .. })).then_some(*leap)
    }
}

/// Takes a thread from the start of `longjmp` to where that lands. Returns whether it has got there.
pub fn follow_long_jump(program: &mut Halted<'_>, thread: ThreadId) -> Result<bool> {
    let top = FrameRef::top(thread);
    if program.inspect().platform().system() == Some(System::Windows) {
        return run_to_saved_pc(program, top);
    }
    // The C library scrambles the buffer, so only running it tells.
    let start = program.inspect().sp(top);
    let _alone = program.run_alone(thread)?;
    for _ in 0..MAX_JUMP_INSTRUCTIONS {
        let halts = program.advance(thread, Motion::InstructionInto)?;
        let Some(own) = halts.iter().find(|halt| halt.thread == thread) else { continue };
        let Some(module) = program.target.modules().at(own.pc).filter(|module| !module.is_runtime()) else { continue };
        // In a static program, the library's code is in the same module.
        let is_jumper = module.symbol_at(own.pc).is_some_and(|symbol| symbol.mangled.contains("longjmp"));
        if !is_jumper && (module.place_at(own.pc).is_some() || program.inspect().sp(top) > start) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Windows unwinds the stack on the way, which takes too many instructions to follow.
fn run_to_saved_pc(program: &mut Halted<'_>, top: FrameRef) -> Result<bool> {
    let inspector = program.inspect();
    let buffer = inspector.argument_at_entry(top, 0);
    let saved = buffer.and_then(|buffer| inspector.reader().word_at(buffer, windows::JUMP_BUFFER_PC).ok());
    let Some(pc) = saved.filter(|pc| inspector.modules().at(*pc).is_some()) else { return Ok(false) };
    let _landing = program.target.plant(Location::Address(pc))?;
    Ok(program.advance(top.thread, Motion::Continue)?.iter().any(|halt| halt.thread == top.thread && halt.pc == pc))
}
