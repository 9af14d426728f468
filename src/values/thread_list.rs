//! Finds a thread's pointer in glibc's list of threads, for where the debugger does not show the register.
//!
//! The layout of a thread's block is private, so its bounds are searched for, by what must be true of them.

use super::reader::Reader;
use crate::model::Pid;
use crate::platform::ThreadLocals;

const MAX_THREADS: usize = 100_000;
const INT_BYTES: u64 = 4;
/// A block has never been larger.
const BLOCK_WORDS: i64 = 1024;
/// The first thread-locals are no further than this from the thread pointer.
const LARGEST_ALIGNMENT: u64 = 4096;

impl Reader<'_> {
    pub fn listed_thread_pointer(&self, os_id: Pid) -> Option<u64> {
        for list in ["_dl_stack_user", "_dl_stack_used"] {
            let head = self.list_head(list)?;
            let nodes = std::iter::successors(self.word(head).ok(), |node| self.word(*node).ok());
            for node in nodes.take_while(|node| *node != head).take(MAX_THREADS) {
                // The thread's id follows the two links.
                if self.int_at(self.words_from(node, 2), INT_BYTES as usize).ok() == Some(os_id.into()) {
                    return self.thread_pointer_near(node);
                }
            }
        }
        None
    }

    fn thread_pointer_near(&self, node: u64) -> Option<u64> {
        match self.platform.thread_locals()? {
            ThreadLocals::InSlots => None,
            // The block begins with its own address, a table, and its own address again.
            ThreadLocals::BelowPointer => (1..BLOCK_WORDS)
                .map(|words| self.words_from(node, -words))
                .find(|start| self.word(*start) == Ok(*start) && self.word_at(*start, 2) == Ok(*start)),
            // After the block comes a pointer to a table, whose second entry points just beyond it.
            ThreadLocals::AbovePointer => (1..BLOCK_WORDS).map(|words| self.words_from(node, words)).find(|end| {
                let first_locals = self.word(*end).and_then(|table| self.word_at(table, 2));
                let distance = first_locals.map_or(0, |address| address.wrapping_sub(*end));
                distance.is_power_of_two() && (2 * self.word_size()..=LARGEST_ALIGNMENT).contains(&distance)
            }),
        }
    }

    /// It is a variable in a static program. Otherwise it is part of the dynamic linker's state, and a symbol that is
    /// there for `libthread_db` gives its size, its count and its offset.
    fn list_head(&self, list: &str) -> Option<u64> {
        if let Some(address) = self.modules.libc_symbol(list) {
            return Some(address);
        }
        let state = self.word(self.modules.libc_symbol("__nptl_rtld_global")?).ok()?;
        let description = self.modules.libc_symbol(&format!("_thread_db_rtld_global_{list}"))?;
        state.checked_add(self.int_at(description + 2 * INT_BYTES, INT_BYTES as usize).ok()?)
    }
}
