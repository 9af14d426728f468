//! Durations, points in time and dates, in one notation for every library.

use crate::symbols::{Type, TypeKind};
use crate::values::arithmetic::Number;
use crate::values::limits::Format;
use crate::values::reader::{Read, Reader, Value};
use crate::values::scalars::scalar;

pub const NANOSECONDS_IN_SECOND: i128 = 1_000_000_000;
const SECONDS_IN_DAY: i128 = 86_400;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// In seconds, as a fraction.
pub type Period = (i128, i128);

/// With the standard's name for each, from the longest down.
pub const UNITS: [(&str, &str, Period); 7] = [
    ("d", "days", (SECONDS_IN_DAY, 1)),
    ("h", "hours", (3600, 1)),
    ("min", "minutes", (60, 1)),
    ("s", "seconds", (1, 1)),
    ("ms", "milliseconds", (1, 1000)),
    ("us", "microseconds", (1, 1_000_000)),
    ("ns", "nanoseconds", (1, NANOSECONDS_IN_SECOND)),
];

#[derive(Clone)]
pub struct Time {
    pub count: Value,
    pub period: Period,
    /// `None` for a duration.
    pub clock: Option<Clock>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Clock {
    /// It counts from 1970, in this zone.
    Calendar(&'static str),
    Other(String),
}

impl Time {
    /// For a library that has one type for every unit. A point in time is never in more than seconds.
    pub fn in_largest_unit(ticks: i128, ticks_in_second: i128, clock: Option<Clock>) -> Self {
        let mut own = (ticks, (1, ticks_in_second));
        for (.., (seconds, parts)) in UNITS {
            let (scaled, unit) = (ticks * parts, seconds * ticks_in_second);
            if scaled % unit == 0 && (seconds == 1 || (clock.is_none() && ticks != 0)) {
                own = (scaled / unit, (seconds, parts));
                break;
            }
        }
        Self { count: Number::Int(own.0).into_value(Type::int(size_of::<i128>() as u64, true)), period: own.1, clock }
    }

    pub fn notation(&self, reader: &Reader<'_>) -> Read<String> {
        let count = scalar(reader, &self.count, Format::Decimal)?;
        let duration = match UNITS.iter().find(|(.., period)| *period == self.period) {
            Some((unit, ..)) => format!("{count}{unit}"),
            None if self.period.1 == 1 => format!("{count}[{}]s", self.period.0),
            None => format!("{count}[{}/{}]s", self.period.0, self.period.1),
        };
        Ok(match &self.clock {
            None => duration,
            Some(Clock::Other(name)) => format!("{duration} on {name}"),
            Some(Clock::Calendar(zone)) => self.on_calendar(&count, zone).unwrap_or(format!("{duration} since 1970")),
        })
    }

    fn on_calendar(&self, count: &str, zone: &str) -> Option<String> {
        if matches!(self.count.ty.kind(), TypeKind::Float(_)) {
            return None;
        }
        let scaled = count.parse::<i128>().ok()?.checked_mul(self.period.0)?.checked_mul(NANOSECONDS_IN_SECOND)?;
        let nanoseconds = scaled.checked_div(self.period.1)?;
        let day_length = SECONDS_IN_DAY * NANOSECONDS_IN_SECOND;
        let date = date_of(nanoseconds.div_euclid(day_length) + JULIAN_DAY_OF_1970)?;
        if self.period == (SECONDS_IN_DAY, 1) {
            return Some(date);
        }
        Some(format!("{date} {} {zone}", time_of_day(nanoseconds.rem_euclid(day_length))))
    }
}

/// `None` for a day beyond the year 9999.
pub fn date_of(julian_day: i128) -> Option<String> {
    Some(::time::Date::from_julian_day(julian_day.try_into().ok()?).ok()?.to_string())
}

pub fn time_of_day(nanoseconds: i128) -> String {
    let seconds = nanoseconds / NANOSECONDS_IN_SECOND;
    let fraction = format!(".{:09}", nanoseconds % NANOSECONDS_IN_SECOND);
    let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
