//! Signals, and the exceptions of Windows that stand for them.

use super::Pid;

/// The parts of `siginfo_t` that we use. The last three overlap, and `code` says which hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct SignalInfo {
    pub code: i32,
    pub address: u64,
    pub sender: Pid,
    pub status: i32,
}

impl SignalInfo {
    /// A code of our own, for a bad access of which the system does not say whether the memory is there.
    pub const BAD_ACCESS: i32 = 0x100;
    /// Another, for what Windows itself calls a stack overflow.
    pub const STACK_OVERFLOW: i32 = 0x101;

    pub fn of_fault(code: i32, address: u64) -> Self {
        Self { code, address, ..Self::default() }
    }

    /// From the code of a Windows exception, and the address that was accessed.
    pub fn of_exception(code: u32, address: u64) -> Option<Self> {
        match code {
            0xc000_0005 => Some(Self::of_fault(Self::BAD_ACCESS, address)),
            0xc000_00fd => Some(Self::of_fault(Self::STACK_OVERFLOW, address)),
            _ => None,
        }
    }

    /// Reads Linux's layout.
    pub fn from_bytes(bytes: &[u8], word_size: usize) -> Option<Self> {
        let int = |at: usize| Some(i32::from_le_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
        // Three numbers come first, and what follows is aligned as a pointer is.
        let details = 12usize.next_multiple_of(word_size);
        let mut address = [0; size_of::<u64>()];
        address.get_mut(..word_size)?.copy_from_slice(bytes.get(details..details + word_size)?);
        let address = u64::from_le_bytes(address);
        Some(Self { code: int(8)?, address, sender: address as Pid, status: int(details + 8)? })
    }

    /// The signal came from `kill` or `raise`, not from a fault.
    pub fn was_sent(&self) -> bool {
        self.code <= 0
    }
}

/// The signal that stands for an exception of Windows.
pub fn signal_of_exception(code: u32) -> Option<&'static str> {
    Some(match code {
        0x8000_0003 => "SIGTRAP",
        // An access violation, a page that cannot be read in, and a stack overflow.
        0xc000_0005 | 0xc000_0006 | 0xc000_00fd => "SIGSEGV",
        0xc000_008e..=0xc000_0095 => "SIGFPE",
        0xc000_001d | 0xc000_0096 => "SIGILL",
        // A damaged heap, the C runtime's way to end an `abort`, and a C++ exception that nothing has caught.
        0xc000_0374 | 0xc000_0409 | 0xe06d_7363 => "SIGABRT",
        _ => return None,
    })
}

/// Signals that mean a bug even when the program has a handler for them.
pub fn is_fault_signal(name: &str) -> bool {
    matches!(name, "SIGSEGV" | "SIGBUS" | "SIGFPE" | "SIGILL" | "SIGABRT" | "SIGTRAP" | "SIGSYS")
}

const LINUX_SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
                             STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// The name of a signal in Linux's numbering. Real-time signals are `SIG34` and so on.
pub fn linux_signal_name(number: i32) -> String {
    let known = usize::try_from(number - 1).ok().and_then(|index| LINUX_SIGNALS.split(' ').nth(index));
    known.map_or_else(|| format!("SIG{number}"), |name| format!("SIG{name}"))
}

pub fn linux_signal_number(name: &str) -> Option<i32> {
    let bare = name.strip_prefix("SIG")?;
    LINUX_SIGNALS.split(' ').position(|known| known == bare).map(|index| index as i32 + 1).or(bare.parse().ok())
}
