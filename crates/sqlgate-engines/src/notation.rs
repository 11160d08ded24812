//! The text forms of decimals, dates and times, for engines that send them as numbers.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate};

use crate::error::{Error, Result};

const SECONDS_A_DAY: i64 = 86_400;

/// `units` divided by ten to the power of `scale`, with all `scale` decimals: `scaled(-5, 3)` is `-0.005`.
pub(crate) fn scaled(units: i128, scale: usize) -> String {
    let sign = if units < 0 { "-" } else { "" };
    let mut text = format!("{sign}{:0width$}", units.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    text
}

/// A time of day, or a length of time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    pub seconds: i64,
    /// The digits after the point, as a number.
    pub fraction: u64,
    /// How many such digits to show.
    pub decimals: usize,
}

impl Clock {
    /// From a count of ticks, of which a second has ten to the power of `decimals`.
    pub fn of_ticks(ticks: u64, decimals: u8) -> Self {
        let second = 10u64.saturating_pow(decimals.into());
        Self { seconds: (ticks / second).cast_signed(), fraction: ticks % second, decimals: decimals.into() }
    }

    /// With no zeros at the end of the fraction, for a type that does not declare its precision.
    pub fn trimmed(mut self) -> Self {
        while self.decimals > 0 && self.fraction.is_multiple_of(10) {
            self.fraction /= 10;
            self.decimals -= 1;
        }
        self
    }

    /// The same instant where clocks are `minutes` ahead, and the days by which that moves the date.
    pub fn shifted(self, minutes: i16) -> (i64, Self) {
        let seconds = self.seconds + i64::from(minutes) * 60;
        (seconds.div_euclid(SECONDS_A_DAY), Self { seconds: seconds.rem_euclid(SECONDS_A_DAY), ..self })
    }
}

impl std::fmt::Display for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { seconds, fraction, decimals } = *self;
        write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if decimals > 0 { write!(f, ".{fraction:0decimals$}") } else { Ok(()) }
    }
}

/// The date `days` after 0001-01-01.
pub(crate) fn date(days: i64) -> Result<String> {
    let date = i32::try_from(days + 1).ok().and_then(NaiveDate::from_num_days_from_ce_opt);
    let date = date.ok_or_else(|| Error::other("The database sent a date that is out of range"))?;
    Ok(format!("{:04}-{:02}-{:02}", date.year(), date.month(), date.day()))
}

/// The day `days` after 0001-01-01, at `clock`.
pub(crate) fn timestamp(days: i64, clock: Clock) -> Result<String> {
    let mut text = date(days)?;
    let _ = write!(text, " {clock}");
    Ok(text)
}

/// An instant given in UTC, as a clock that is `minutes` ahead shows it.
pub(crate) fn zoned_timestamp(days: i64, utc: Clock, minutes: i16) -> Result<String> {
    let (carried, local) = utc.shifted(minutes);
    Ok(timestamp(days + carried, local)? + &offset(minutes))
}

pub(crate) fn offset(minutes: i16) -> String {
    let sign = if minutes < 0 { '-' } else { '+' };
    let size = minutes.unsigned_abs();
    format!("{sign}{:02}:{:02}", size / 60, size % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_keep_every_digit_and_their_scale() {
        assert_eq!(scaled(i64::MIN.into(), 4), "-922337203685477.5808");
        assert_eq!(scaled(-5, 3), "-0.005");
        assert_eq!(scaled(0, 2), "0.00");
        assert_eq!(scaled(1250, 0), "1250");
    }

    #[test]
    fn an_offset_can_move_the_date() {
        let utc = Clock::of_ticks(18_000_120, 4);
        assert_eq!(zoned_timestamp(739_067, utc, -210).unwrap(), "2024-06-30 21:00:00.0120-03:30");
        assert_eq!(timestamp(0, utc.trimmed()).unwrap(), "0001-01-01 00:30:00.012");
    }
}
