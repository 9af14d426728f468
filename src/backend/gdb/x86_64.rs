//! GDB's names for the registers of x86-64.

/// For a vector register, what must follow its name in an expression to get the low 64 bits.
pub fn low_lane(register: &str) -> Option<&'static str> {
    register.starts_with("xmm").then_some(".v2_int64[0]")
}
