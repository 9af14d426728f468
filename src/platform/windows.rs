//! The parts of 64-bit Windows' own structures that have never moved. Offsets are in bytes.

/// In a thread's environment block: the array of its modules' thread-locals, and the process's block.
pub const THREAD_LOCAL_SLOTS: u64 = 0x58;
pub const PROCESS_BLOCK: u64 = 0x60;
/// In the process's block, and then in what that points to.
pub const PROCESS_PARAMETERS: u64 = 0x20;
pub const STANDARD_INPUT: u64 = 0x20;

// In a `CRITICAL_SECTION`.
pub const SECTION_RECURSION: u64 = 12;
pub const SECTION_OWNER: u64 = 16;
pub const SECTION_BYTES: u64 = 40;

// In the record that MinGW's winpthreads has of a thread: what it begins with, and where it has the system's handle.
pub const PTHREAD_MARK: u32 = 0xbab1_f00d;
pub const PTHREAD_HANDLE: u64 = 40;

/// Which word of a `jmp_buf` is the address that `setjmp` returns to, on x86-64.
pub const JUMP_BUFFER_PC: i64 = 10;
