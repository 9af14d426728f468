//! On Windows and macOS, LLDB gives a fault's details only in its description of the stop.

use crate::model::{SignalInfo, parse_address};

fn number_after(text: &str, lead: &str) -> Option<u64> {
    parse_address(text.split_once(lead)?.1.split(|c: char| !c.is_ascii_alphanumeric()).next()?)
}

pub fn described(description: &str) -> Option<SignalInfo> {
    if description.starts_with("EXC_BAD_ACCESS") {
        // After a general protection fault the address is 0, and means nothing.
        if description.contains("GPFLT") {
            return None;
        }
        return Some(SignalInfo::of_fault(SignalInfo::BAD_ACCESS, number_after(description, "address=")?));
    }
    let code = u32::try_from(number_after(description, "Exception ")?).ok()?;
    SignalInfo::of_exception(code, number_after(description, " location ").unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_is_that_of_the_access() {
        let at = |address| Some(SignalInfo::of_fault(SignalInfo::BAD_ACCESS, address));
        let violation =
            "Exception 0xc0000005 encountered at address 0x140001a2b: Access violation reading location 0x00000008";
        assert_eq!(described(violation), at(8));
        assert_eq!(described("EXC_BAD_ACCESS (code=1, address=0x10)"), at(16));
        assert_eq!(described("EXC_BAD_ACCESS (code=EXC_I386_GPFLT)"), None);
        let overflow = described("Exception 0xc00000fd encountered at address 0x140001a2b").unwrap();
        assert_eq!(overflow.code, SignalInfo::STACK_OVERFLOW);
        assert_eq!(described("signal SIGSEGV: address not mapped to object (fault address: 0x8)"), None);
    }
}
