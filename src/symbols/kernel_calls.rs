//! The instructions by which a module calls the kernel.

use super::modules::Module;
use crate::platform::{Flow, NumberEffect, Processor, WalkedInstruction};
use std::collections::{BTreeMap, BTreeSet};

pub struct KernelCallSite {
    pub address: u64,
    /// Where all ways to it set the same.
    pub number: Option<u64>,
    /// The instructions that can run just before it.
    pub approaches: Vec<u64>,
}

fn calls_in(processor: &dyn Processor, instruction: &[u8], code: &[u8], start: u64) -> Vec<KernelCallSite> {
    let mut flows = Vec::new();
    let mut jumps: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for WalkedInstruction { at, flow, .. } in processor.walk(code, start) {
        if let Flow::To(target) | Flow::NextOr(target) = flow {
            jumps.entry(target).or_default().push(at);
        }
        flows.push((at, flow));
    }
    let mut calls = Vec::new();
    let mut number = None;
    for (index, (address, _)) in flows.iter().copied().enumerate() {
        let rest = &code[(address - start) as usize..];
        if jumps.contains_key(&address) {
            number = None;
        }
        if rest.starts_with(instruction) {
            let mut approaches = jumps.get(&address).cloned().unwrap_or_default();
            if let Some((before, Flow::Next | Flow::NextOr(_))) = flows[..index].last() {
                approaches.push(*before);
            }
            calls.push(KernelCallSite { address, number: number.take(), approaches });
            continue;
        }
        match processor.effect_on_call_number(rest) {
            NumberEffect::Sets(value) => number = Some(value),
            NumberEffect::Changes => number = None,
            NumberEffect::Keeps => {}
        }
    }
    calls
}

impl Module {
    pub fn kernel_calls(&self) -> Vec<KernelCallSite> {
        let Some(image) = self.image() else { return Vec::new() };
        let Some((processor, calls)) = image.platform().processor().and_then(|own| Some((own, own.kernel_calls()?)))
        else {
            return Vec::new();
        };
        let mut functions = BTreeSet::new();
        for segment in image.code_segments() {
            // Those bytes also occur inside other instructions, so whole functions are decoded.
            for offset in memchr::memmem::find_iter(segment.bytes, calls.instruction) {
                let code = self.unwound_function_at(self.loaded(segment.address) + offset as u64);
                functions.extend(code.map(|code| (code.start, code.end)));
            }
        }
        let in_function = |(start, end): (u64, u64)| {
            calls_in(processor, calls.instruction, self.code(start, end - start).unwrap_or_default(), start)
        };
        functions.into_iter().flat_map(in_function).collect()
    }
}
