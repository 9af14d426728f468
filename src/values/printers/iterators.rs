//! The standard iterators that wrap another, or that stand for a bit.

use super::position::Movement;
use super::printer::Printer;
use super::standard::iterator_to;
use super::subject::{Reading, Subject, known};
use super::view::{Description, SummaryPart, View};
use crate::values::reader::Value;

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::reverse_iterator"], reverse_iterator),
    Printer::new(&["std::move_iterator", "std::counted_iterator", "std::__bounded_iter"], |iterator| {
        Ok(View::Iterator(iterator.position("_M_current|__current_|_Current")?))
    }),
    Printer::new(&["std::back_insert_iterator", "std::front_insert_iterator", "std::insert_iterator"], |inserter| {
        let summary =
            vec![SummaryPart::Words("inserter into ".into()), SummaryPart::Value(Ok(inserter.target("container")?))];
        Ok(Description { summary, ..Description::default() }.into())
    }),
    Printer::new(&["std::_Bit_iterator", "std::_Bit_const_iterator", "std::__bit_iterator"], |iterator| {
        let index = iterator.number("_M_offset|__ctz_")?;
        iterator_to(bit(iterator, 1u64.checked_shl(index as u32).unwrap_or(0))?, Movement::Unknown)
    }),
    Printer::new(&["std::_Bit_reference", "std::__bit_reference", "std::__bit_const_reference"], |reference| {
        Ok(View::Transparent(bit(reference, reference.number("_M_mask|__mask_")?)?))
    }),
];

fn reverse_iterator(iterator: &Subject<'_>) -> Reading<View> {
    let base = iterator.position("current")?;
    // An iterator that was never set has nothing before it.
    let reversed = if base.target.address() == Some(0) { Some(base) } else { base.reversed(iterator.reader)? };
    known(reversed).map(View::Iterator)
}

fn bit(subject: &Subject<'_>, mask: u64) -> Reading<Value> {
    Ok(Value::boolean(subject.reader.unsigned(&subject.target("_M_p|__seg_")?)? & mask != 0))
}
