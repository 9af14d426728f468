//! `cp` empties a file before it writes to it, and reading a mapping beyond the end of its file raises SIGBUS.

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use std::sync::OnceLock;

static PAGE_BYTES: OnceLock<usize> = OnceLock::new();

/// From now on, the part of a mapped file that has gone reads as zeros.
pub fn survive_shrinking_files() {
    PAGE_BYTES.get_or_init(|| {
        let action = SigAction::new(SigHandler::SigAction(fill_with_zeros), SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler makes only system calls, and `sysconf` takes an integer.
        unsafe {
            let _ = sigaction(Signal::SIGBUS, &action);
            libc::sysconf(libc::_SC_PAGESIZE) as usize
        }
    });
}

extern "C" fn fill_with_zeros(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the system passes a valid `info`. With this code the page is a file's, with nothing behind it, so no
    // memory is lost by mapping over it. Any other fault gets the default action when it comes again.
    unsafe {
        let is_mended = (*info).si_code == libc::BUS_ADRERR
            && PAGE_BYTES.get().is_some_and(|bytes| {
                let page = (*info).si_addr().map_addr(|address| address & !(bytes - 1));
                let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
                libc::mmap(page, *bytes, libc::PROT_READ, flags, -1, 0) == page
            });
        if !is_mended {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_that_shrinks_reads_as_zeros() {
        let file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut &file, &[7; 1 << 17]).unwrap();
        let bytes = crate::os::SharedBytes::map(&file).unwrap();
        file.set_len(0).unwrap();
        assert!(bytes.iter().all(|byte| *byte == 0));
    }
}
