//! GDB shows a vector register as a union of its lanes, whose names differ between processors.

/// For a vector register, what must follow its name in an expression to get the low 64 bits.
pub fn low_lane(register: &str) -> Option<&'static str> {
    match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "xmm" => Some(".v2_int64[0]"),
        "v" => Some(".d.u[0]"),
        "d" => Some(".u64"),
        _ => None,
    }
}

/// All the bits of a register, from what `info registers` prints for it.
pub fn whole_value(printed: &str) -> Option<u128> {
    let leads = ["uint128 = 0x", "q = {u = {0x", "u64 = 0x", "(raw 0x", " 0x"];
    let digits = leads.into_iter().find_map(|lead| Some(printed.split_once(lead)?.1))?;
    u128::from_str_radix(digits.split(|c: char| !c.is_ascii_hexdigit()).next()?, 16).ok()
}
