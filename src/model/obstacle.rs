//! Why a system does not let a debugger trace a process.

use super::program::Process;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TracingObstacle {
    TracedBy(Process),
    /// The system does not say by whom.
    AlreadyDebugged,
    MainThreadEnded,
    /// Linux's `ptrace_scope` is 1.
    OnlyDescendants,
    /// Linux's `ptrace_scope` is 2.
    OnlyRoot,
    /// Linux's `ptrace_scope` is 3.
    ForbiddenUntilBoot,
    /// It is another user's, and the server lacks `CAP_SYS_PTRACE`.
    LacksCapability,
    Sandbox,
    OtherUserOnMacos,
    ProtectedOnMacos,
    RefusedByMacos,
    ProtectedOnWindows,
    RefusedByWindows,
}
