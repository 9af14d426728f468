//! Where the System V calling convention puts a result.

use crate::platform::floats::FloatFormat;
use crate::platform::register::Register;
use crate::platform::results::{ResultLocation, ResultPiece, ResultScalar, ResultShape};

const INTEGER_RESULTS: [Register; 2] = [Register::named("rax"), Register::named("rdx")];
const FLOAT_RESULTS: [Register; 2] = [Register::named("xmm0"), Register::named("xmm1")];
const EXTENDED_RESULT: Register = Register::named("st0");
/// Each register takes this much of a struct.
const SLICE: u64 = 8;

/// `None` for a union of a 16-byte number with something else, on which compilers differ.
pub(super) fn location(shape: &ResultShape) -> Option<ResultLocation> {
    let is_misaligned = |scalar: &ResultScalar| !scalar.offset.is_multiple_of(scalar.size);
    if shape.needs_address || shape.size > 2 * SLICE || shape.scalars.iter().any(is_misaligned) {
        return Some(ResultLocation::Memory(INTEGER_RESULTS[0]));
    }
    if let Some(wide) = shape.scalars.iter().find(|scalar| scalar.float.is_some() && scalar.size > SLICE) {
        if shape.scalars.iter().any(|other| other != wide) {
            return None;
        }
        let register = if wide.float == Some(FloatFormat::Extended) { EXTENDED_RESULT } else { FLOAT_RESULTS[0] };
        return Some(ResultLocation::Registers(vec![ResultPiece::whole(register, wide.size)]));
    }

    let mut integers = INTEGER_RESULTS.into_iter();
    let mut floats = FLOAT_RESULTS.into_iter();
    let mut pieces = Vec::new();
    for offset in (0..shape.size).step_by(SLICE as usize) {
        let is_inside = |scalar: &&ResultScalar| scalar.offset < offset + SLICE && offset < scalar.offset + scalar.size;
        let inside: Vec<_> = shape.scalars.iter().filter(is_inside).collect();
        if inside.is_empty() {
            continue;
        }
        let register = if inside.iter().all(|scalar| scalar.float.is_some()) { floats.next() } else { integers.next() };
        pieces.push(ResultPiece { offset, size: SLICE.min(shape.size - offset), register: register? });
    }
    Some(ResultLocation::Registers(pieces))
}
