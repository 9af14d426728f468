//! The views of `<ranges>`. Those that need the program's code to tell their elements show what they are made from.

use super::printer::Printer;
use super::sequence::{Arrangement, Sequence, SequenceKind};
use super::subject::{Miss, Reading, Subject, known, sequence};
use super::view::{Description, SummaryPart, View};
use crate::model::{Damage, Unreadable};
use crate::symbols::TypeKind;
use crate::values::arithmetic::Number;
use crate::values::reader::{Reader, Value};

const BASE: &str = "_M_base|__base_|_Range";
const COUNT: &str = "_M_count|__count_|_Count";

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::ref_view"], |view| Ok(View::Transparent(view.target("_M_r|__range_|_Range")?))),
    Printer::new(&["std::owning_view"], |view| Ok(View::Transparent(view.member("_M_r|__r_|_Range")?))),
    Printer::new(&["std::iota_view"], iota),
    Printer::new(&["std::subrange"], |range| {
        let (first, last) = (range.position("_M_begin|__begin_|_First")?, range.position("_M_end|__end_|_Last")?);
        Ok(View::Sequence(known(first.up_to(range.reader, &last)?)?))
    }),
    Printer::new(&["std::take_view"], |view| {
        let base = base_elements(view)?;
        let length = base.count_up_to(view.reader, view.number(COUNT)?)?.min(view.number(COUNT)?);
        Ok(View::Sequence(base.slice(0, length)))
    }),
    Printer::new(&["std::drop_view"], |view| {
        let base = base_elements(view)?;
        let length = base.count(view.reader)?;
        let skipped = length.min(view.number(COUNT)?);
        Ok(View::Sequence(base.slice(skipped, length - skipped)))
    }),
    Printer::new(&["std::reverse_view"], reversed),
    Printer::new(&["std::elements_view"], keys_or_values),
    Printer::new(&["std::take_view", "std::drop_view", "std::reverse_view", "std::elements_view"], unevaluated),
    Printer::new(
        &["std::filter_view", "std::transform_view", "std::take_while_view", "std::drop_while_view"],
        unevaluated,
    ),
    Printer::new(&["std::join_view", "std::split_view", "std::common_view"], unevaluated),
];

fn base_elements(view: &Subject<'_>) -> Reading<Sequence> {
    known(view.reader.sequence_of(&view.member(BASE)?)?)
}

fn unevaluated(view: &Subject<'_>) -> Reading<View> {
    let words = format!("{} of ", view.record.standard.as_deref().unwrap_or_default());
    let summary = vec![SummaryPart::Words(words), SummaryPart::Value(Ok(view.member(BASE)?))];
    Ok(Description { summary, ..Description::default() }.into())
}

fn iota(view: &Subject<'_>) -> Reading<View> {
    let whole = |value: &Value| match (value.ty.kind(), view.reader.number(value)) {
        (TypeKind::Int { .. } | TypeKind::Char { .. }, Ok(Number::Int(number))) => Ok(number),
        _ => Err(Miss::UnknownLayout),
    };
    let first = view.member("_M_value|__value_|_Value")?;
    let (start, ty) = (whole(&first)?, first.ty.clone());
    let bound = view.member("_M_bound|__bound_sentinel_|__bound_|_Bound");
    let length = match bound {
        Ok(bound) if bound.ty.record().is_none() => Some(whole(&bound)?.wrapping_sub(start) as u64),
        _ if view.record.raw_name.contains("unreachable_sentinel") => None,
        _ => return Err(Miss::UnknownLayout),
    };
    let number_at =
        move |_: &Reader<'_>, index| Ok(Number::Int(start.wrapping_add(i128::from(index))).into_value(ty.clone()));
    sequence(length, first.ty, Arrangement::indexed(number_at), SequenceKind::List)
}

fn reversed(view: &Subject<'_>) -> Reading<View> {
    let base = base_elements(view)?;
    let (length, element) = (base.count(view.reader)?, base.element.clone());
    let element_at = move |reader: &Reader<'_>, index| {
        base.elements(reader, length.wrapping_sub(index).wrapping_sub(1))
            .next()
            .unwrap_or(Err(Unreadable::Invalid(Damage::EndsAfter(index))))
    };
    sequence(Some(length), element, Arrangement::indexed(element_at), SequenceKind::List)
}

fn keys_or_values(view: &Subject<'_>) -> Reading<View> {
    let name = *known(["first", "second"].get(view.spelt_number(1)? as usize))?;
    let pairs = base_elements(view)?;
    let element = view.member_of(&Value::at(pairs.element.clone(), 0), name)?.ty;
    let parts = pairs.mapped(move |reader, pair| reader.child(&pair, name).unwrap_or(Err(Unreadable::UnknownLayout)));
    Ok(View::Sequence(Sequence { element, kind: SequenceKind::List, ..parts }))
}
