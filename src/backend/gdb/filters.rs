//! Terms as GDB's own conditions. They have only registers, addresses and casts, so GDB cannot misread a name or a type.

use super::client::{Gdb, console};
use super::vectors;
use crate::backend::{Filters, NativeId};
use crate::model::{Arithmetic, Conversion, Result, Term, parse_address};
use crate::platform::{Platform, Register};

const UNSIGNED: &str = "(unsigned long long)";
const SIGNED: &str = "(long long)";
/// One pass in so many is reported all the same, so that the server sees the program get on.
const REPORTED_EVERY: u64 = 1000;
const MAX_BYTES: usize = 32 << 10;

fn counter(id: NativeId) -> String {
    format!("$_filtered_{}", id.number())
}

fn integer_type(bytes: u8) -> &'static str {
    match bytes {
        1 => "char",
        2 => "short",
        _ => "int",
    }
}

fn register(register: Register) -> String {
    format!("{UNSIGNED}${}{}", register.name(), vectors::low_lane(register.name()).unwrap_or_default())
}

/// GDB's expressions have no loops.
fn integer(term: &Term, platform: Platform) -> Option<String> {
    let own = |part: &Term| integer(part, platform);
    let spelt = match term {
        Term::Number(number) => format!("{number:#x}ull"),
        Term::Register(number) => register(platform.dwarf_register(*number)?),
        Term::ThreadPointer => register(platform.thread_pointer()?),
        Term::Load(address, 8) => format!("*(unsigned long long*){}", own(address)?),
        Term::Load(address, bytes) => format!("{UNSIGNED}*(unsigned {}*){}", integer_type(*bytes), own(address)?),
        Term::Operation(arithmetic, operator, both) => {
            let is_comparison = matches!(*operator, "==" | "!=" | "<" | "<=" | ">" | ">=");
            let operand = |part| match arithmetic {
                Arithmetic::Real => real(part, platform).filter(|_| is_comparison),
                Arithmetic::Signed if is_comparison || matches!(*operator, "/" | "%" | ">>") => {
                    Some(format!("{SIGNED}{}", own(part)?))
                }
                _ => own(part),
            };
            let spelt = format!("{} {operator} {}", operand(&both[0])?, operand(&both[1])?);
            if is_comparison || *arithmetic == Arithmetic::Signed { format!("{UNSIGNED}({spelt})") } else { spelt }
        }
        Term::Converted(Conversion::Extend { bytes, is_signed }, bits) => {
            format!("{UNSIGNED}({}signed {}){}", if *is_signed { "" } else { "un" }, integer_type(*bytes), own(bits)?)
        }
        Term::Choice(all) => format!("{} ? {} : {}", own(&all[0])?, own(&all[1])?, own(&all[2])?),
        Term::Local(local) => format!("$_local_{local}"),
        Term::Set(local, value) => format!("$_local_{local} = {}", own(value)?),
        Term::Steps(steps) => steps.iter().map(own).collect::<Option<Vec<_>>>()?.join(", "),
        // GDB stops where a condition fails.
        Term::GiveUp => "1ull / 0".into(),
        _ => return None,
    };
    Some(format!("({spelt})"))
}

/// Nor can they take an integer's bits for a float.
fn real(term: &Term, platform: Platform) -> Option<String> {
    let own = |part: &Term| real(part, platform);
    let spelt = match term {
        Term::Number(bits) if f64::from_bits(*bits).is_normal() || *bits == 0 => {
            format!("{:.17e}", f64::from_bits(*bits))
        }
        Term::Load(address, 8) => format!("*(double*){}", integer(address, platform)?),
        Term::Operation(Arithmetic::Real, operator, both) => {
            format!("{} {operator} {}", own(&both[0])?, own(&both[1])?)
        }
        Term::Converted(Conversion::IntegerToDouble, number) => {
            format!("(double){SIGNED}{}", integer(number, platform)?)
        }
        Term::Converted(Conversion::FromSingle, single) => match &**single {
            Term::Load(address, 4) => format!("(double)*(float*){}", integer(address, platform)?),
            Term::Converted(Conversion::ToSingle, double) => format!("(double)(float){}", own(double)?),
            _ => return None,
        },
        _ => return None,
    };
    Some(format!("({spelt})"))
}

impl Filters for Gdb {
    fn can_test(&self, term: &Term, platform: Platform) -> bool {
        integer(term, platform).is_some_and(|spelt| spelt.len() < MAX_BYTES)
    }

    fn set_filter(&self, id: NativeId, terms: &[(u64, Term)], platform: Platform) -> Result<()> {
        let mut test = String::new();
        for (site, term) in terms {
            let spelt = integer(term, platform).unwrap_or("1".into());
            test += &format!("{} == {site:#x}ull ? {spelt} : ", register(platform.pc()));
        }
        // A library that is loaded later can add a site.
        let counter = counter(id);
        self.value_of(None, &format!("{counter} = 0ll"))?;
        self.execute(&console(&format!(
            "condition {} ({test}1) || ({counter} += 1) % {REPORTED_EVERY} == 0",
            id.number()
        )))
    }

    fn remove_filter(&self, id: NativeId) -> Result<()> {
        self.execute(&console(&format!("condition {}", id.number())))
    }

    fn filtered_passes(&self, id: NativeId) -> Result<u64> {
        let failed = parse_address(&self.value_of(None, &counter(id))?).unwrap_or(0);
        Ok(failed - failed / REPORTED_EVERY)
    }
}
