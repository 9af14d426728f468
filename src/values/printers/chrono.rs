//! The standard library's durations, time points and dates.

use super::printer::Printer;
use super::subject::{Reading, Subject, integer, known};
use super::time::{Clock, Period, Time};
use super::view::{Description, View};
use crate::model::names;
use crate::symbols::Type;
use crate::values::reader::Value;

const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const YEAR: &str = "_M_y|__y_|__y|_Year";
const MONTH: &str = "_M_m|__m_|__m|_Month";
const DAY: &str = "_M_d|__d_|__d|_Day";

pub const PRINTERS: &[Printer] = &[
    Printer::new(&["std::duration"], |duration| self::duration(duration).map(View::Time)),
    Printer::new(&["std::time_point"], time_point),
    Printer::new(&["std::year"], |year| Ok(View::Transparent(integer(year.signed(YEAR)?)))),
    Printer::new(&["std::month"], |month| Ok(View::Transparent(integer(month.number(MONTH)?.into())))),
    Printer::new(&["std::day"], |day| Ok(View::Transparent(integer(day.number(DAY)?.into())))),
    Printer::new(&["std::weekday"], |weekday| {
        let index = weekday.number("_M_wd|__wd_|__wd|_Weekday")?;
        Ok(Description::saying(*known(WEEKDAYS.get(index as usize))?).meaning(integer(index.into())).into())
    }),
    Printer::new(&["std::year_month_day"], date),
];

/// From `std::ratio<1, 1000>`. Compilers may leave out a 1 at the end, and the whole of a period of one second.
fn period(ratio: Option<&str>) -> Option<Period> {
    let Some(ratio) = ratio else { return Some((1, 1)) };
    let plain = names::plain_type(ratio);
    let terms = plain.strip_prefix("std::ratio<")?.strip_suffix('>')?;
    let (numerator, denominator) = terms.split_once(',').unwrap_or((terms, "1"));
    let positive = |digits: &str| digits.parse::<i64>().ok().filter(|number| *number > 0).map(i128::from);
    positive(numerator).zip(positive(denominator))
}

fn duration(duration: &Subject<'_>) -> Reading<Time> {
    let period = known(period(duration.record.spelt_arguments().get(1).copied()))?;
    let count = duration.member("__r|__rep_|_MyRep")?;
    known((count.ty.record().is_none()).then_some(Time { count, period, clock: None }))
}

fn time_point(point: &Subject<'_>) -> Reading<View> {
    let since = point.inside(&point.member("__d|__d_|_MyDur")?, duration)?;
    let name = names::tidy_type(known(point.record.spelt_arguments().first())?);
    let clock = match name.trim_start_matches("std::chrono::") {
        "system_clock" => Clock::Calendar("UTC"),
        "local_t" => Clock::Calendar("local time"),
        other => Clock::Other(other.into()),
    };
    Ok(View::Time(Time { clock: Some(clock), ..since }))
}

fn date(date: &Subject<'_>) -> Reading<View> {
    let (year, month, day) = (date.member(YEAR)?, date.member(MONTH)?, date.member(DAY)?);
    let byte = |part: &Value| date.reader.unsigned(&part.part(Type::int(1, false), 0));
    let (number, months, days) = (date.inside(&year, |year| year.signed(YEAR))?, byte(&month)?, byte(&day)?);
    let order = integer((number << u16::BITS) + i128::from(months << u8::BITS | days));
    let description = Description::saying(format!("{number:04}-{months:02}-{days:02}")).meaning(order);
    Ok(description.with_accessor("year", year).with_accessor("month", month).with_accessor("day", day).into())
}
