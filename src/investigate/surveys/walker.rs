//! Turns a survey's log into calls of the user's functions. A call is over when the stack pointer has risen above it.

use super::atlas::{Atlas, BlockRole, FunctionId, KnownBlock};
use crate::model::Pid;
use crate::replay::{Footprint, FootprintKind, Lap};
use std::collections::HashMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallEnd {
    /// With the position of its record, and the registers of an integer's and a floating-point result.
    Returned(u64, [u64; 2]),
    /// With the position of the throw, if that is known.
    Threw(Option<u64>),
    /// By `longjmp`, or by a jump to a library's function.
    Left,
    /// It is still going where the survey ends.
    Open,
}

pub struct CallStart {
    pub function: FunctionId,
    /// The library function by which its caller has come to it.
    pub through: Option<FunctionId>,
    pub thread: Pid,
    pub position: u64,
}

/// Hears of the user's functions only.
pub trait PathListener {
    /// What it keeps of a call that is going on.
    type Activation;

    fn enter(&mut self, atlas: &Atlas<'_>, start: CallStart, caller: Option<&mut Self::Activation>)
    -> Self::Activation;

    /// `number` is the block's, and is small.
    fn run(&mut self, call: &mut Self::Activation, number: usize, block: &KnownBlock, position: u64);

    fn leave(&mut self, call: Self::Activation, end: CallEnd);

    fn has_enough(&self) -> bool;
}

struct ShadowFrame {
    function: FunctionId,
    sp: u32,
    is_user: bool,
    may_loop_to_entry: bool,
}

struct ShadowStack<Activation> {
    frames: Vec<ShadowFrame>,
    /// One for each of the user's frames.
    calls: Vec<Activation>,
    latest_throw: Option<u64>,
    is_throwing: bool,
}

pub struct Walker<Listener: PathListener> {
    pub listener: Listener,
    code: Vec<Range<u64>>,
    blocks: Vec<Option<KnownBlock>>,
    stacks: HashMap<Pid, ShadowStack<Listener::Activation>>,
}

/// Only their low halves are known.
fn is_above(sp: u32, other: u32) -> bool {
    sp.wrapping_sub(other) as i32 > 0
}

impl<Activation> ShadowStack<Activation> {
    fn new() -> Self {
        Self { frames: Vec::new(), calls: Vec::new(), latest_throw: None, is_throwing: false }
    }

    fn pop(&mut self, listener: &mut impl PathListener<Activation = Activation>, end: CallEnd) {
        if self.frames.pop().is_some_and(|frame| frame.is_user)
            && let Some(call) = self.calls.pop()
        {
            listener.leave(call, end);
        }
    }

    fn unwind_to(&mut self, listener: &mut impl PathListener<Activation = Activation>, sp: u32) {
        while self.frames.last().is_some_and(|top| is_above(sp, top.sp)) {
            self.pop(listener, if self.is_throwing { CallEnd::Threw(self.latest_throw) } else { CallEnd::Left });
        }
    }
}

impl<Listener: PathListener> Walker<Listener> {
    pub fn new(listener: Listener) -> Self {
        Self { listener, code: Vec::new(), blocks: Vec::new(), stacks: HashMap::new() }
    }

    pub fn take_in(&mut self, atlas: &mut Atlas<'_>, lap: &Lap, log: &[Footprint]) {
        self.code.extend(lap.blocks.iter().map(|(start, end)| *start..*end));
        self.blocks.resize_with(self.code.len(), || None);
        let listener = &mut self.listener;
        let stack = self.stacks.entry(lap.thread).or_insert_with(ShadowStack::new);
        for &Footprint { position, sp, kind } in log {
            stack.unwind_to(listener, sp);
            let number = match kind {
                FootprintKind::Block(number) => number as usize,
                FootprintKind::Entry(..) => continue,
                FootprintKind::Return(registers) => {
                    // After a tail call, several frames have one return.
                    while stack.frames.last().is_some_and(|top| top.sp == sp) {
                        stack.pop(listener, CallEnd::Returned(position, registers));
                    }
                    continue;
                }
            };
            let Some(block) = self.blocks.get_mut(number) else { continue };
            let block = block.get_or_insert_with(|| atlas.block(self.code[number].clone()));
            match (block.role, block.function) {
                (BlockRole::Throw, _) => (stack.is_throwing, stack.latest_throw) = (true, Some(position)),
                (BlockRole::Rethrow, _) => stack.is_throwing = true,
                (BlockRole::Catch, _) => stack.is_throwing = false,
                (BlockRole::Entry, Some(function)) => {
                    let start = CallStart { function, through: None, thread: lap.thread, position };
                    Self::enter(listener, atlas, stack, start, sp);
                }
                (BlockRole::Entry | BlockRole::Inner, _) => {}
            }
            if let Some(top) = stack.frames.last_mut().filter(|top| Some(top.function) == block.function) {
                top.may_loop_to_entry = block.may_loop_to_entry;
                if let Some(call) = stack.calls.last_mut().filter(|_| top.is_user) {
                    listener.run(call, number, block, position);
                }
            }
        }
    }

    fn enter(
        listener: &mut Listener,
        atlas: &Atlas<'_>,
        stack: &mut ShadowStack<Listener::Activation>,
        mut start: CallStart,
        sp: u32,
    ) {
        let function = start.function;
        match stack.frames.last().filter(|top| top.sp == sp && top.function == function) {
            Some(top) if top.may_loop_to_entry => return,
            Some(_) => stack.pop(listener, CallEnd::Left),
            None => {}
        }
        let is_user = atlas.functions[function].is_user;
        if is_user {
            start.through = stack.frames.iter().rev().take_while(|frame| !frame.is_user).last().map(|own| own.function);
            let call = listener.enter(atlas, start, stack.calls.last_mut());
            stack.calls.push(call);
        }
        stack.frames.push(ShadowFrame { function, sp, is_user, may_loop_to_entry: false });
    }

    pub fn finish(mut self) -> Listener {
        for mut stack in self.stacks.into_values() {
            while !stack.frames.is_empty() {
                stack.pop(&mut self.listener, CallEnd::Open);
            }
        }
        self.listener
    }
}
