//! Finds a thread's pointer in glibc's list of threads, for where the debugger does not show the register.
//!
//! The library describes its own structures in symbols, which are there for `libthread_db`.

use super::reader::{Reader, Value};
use crate::model::Pid;
use crate::platform::ThreadLocals;
use crate::symbols::Type;

const MAX_THREADS: usize = 100_000;
const INT_BYTES: u64 = 4;

impl Reader<'_> {
    pub fn listed_thread_pointer(&self, os_id: Pid) -> Option<u64> {
        let link = self.described_offset("pthread_list")?;
        let id = self.described_offset("pthread_tid")?;
        for list in ["_dl_stack_user", "_dl_stack_used"] {
            let head = self.list_head(list)?;
            let nodes = std::iter::successors(self.word(head).ok(), |node| self.word(*node).ok());
            for node in nodes.take_while(|node| *node != head).take(MAX_THREADS) {
                let block = node.wrapping_sub(link);
                if self.int_at(block.wrapping_add(id)) == Some(os_id.into()) {
                    return match self.platform.thread_locals()? {
                        ThreadLocals::BelowPointer => Some(block),
                        ThreadLocals::AbovePointer => {
                            block.checked_add(self.int_at(self.modules.libc_symbol("_thread_db_sizeof_pthread")?)?)
                        }
                    };
                }
            }
        }
        None
    }

    fn int_at(&self, address: u64) -> Option<u64> {
        self.unsigned(&Value::at(Type::int(INT_BYTES, false), address)).ok()
    }

    /// A member's description is its size, its count and its offset.
    fn described_offset(&self, member: &str) -> Option<u64> {
        self.int_at(self.modules.libc_symbol(&format!("_thread_db_{member}"))? + 2 * INT_BYTES)
    }

    /// It is a variable in a static program, and else part of the dynamic linker's state.
    fn list_head(&self, list: &str) -> Option<u64> {
        if let Some(address) = self.modules.libc_symbol(list) {
            return Some(address);
        }
        let state = self.word(self.modules.libc_symbol("__nptl_rtld_global")?).ok()?;
        state.checked_add(self.described_offset(&format!("rtld_global_{list}"))?)
    }
}
