//! What the integration tests share: a client that speaks MCP to the real binary, and programs to debug.
#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

mod advice;
mod client;
mod fixture;
pub mod processes;
mod stub;
mod target;

pub use client::*;
pub use fixture::*;
pub use target::Target;

/// A seeded source of choices, the same on every system.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
