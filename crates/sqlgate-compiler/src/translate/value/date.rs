//! Date arithmetic, parts and truncation, all from a few operations that every engine has.

use super::{BIGINT, DATE, Emitter, INTEGER, Term, decimal};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::construct::Part;
use crate::dialect::meaning::{Meaning, Topic};
use crate::types::{Family, Type};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// A unit as a number of months, days or seconds.
pub(super) fn base_unit(part: Part) -> Option<(Part, i64)> {
    Some(match part {
        Part::Year => (Part::Month, 12),
        Part::Quarter => (Part::Month, 3),
        Part::Month => (Part::Month, 1),
        Part::Week | Part::IsoWeek => (Part::Day, 7),
        Part::Day | Part::YearDay(_) => (Part::Day, 1),
        Part::Hour => (Part::Second, 3600),
        Part::Minute => (Part::Second, 60),
        Part::Second | Part::ExactSecond => (Part::Second, 1),
        Part::IsoYear | Part::FromSunday(_) | Part::FromMonday(_) | Part::Epoch => return None,
    })
}

impl<'a> Emitter<'a> {
    pub fn unit(self, part: Part) -> Result<(Part, i64)> {
        base_unit(part).ok_or_else(|| self.refuse(Topic::Dates, "This unit of time"))
    }

    /// `moment` plus `count` of `part`. A date stays one, unless the unit is less than a day.
    pub fn shift(self, moment: Term<'a>, part: Part, count: Term<'a>) -> Result<Term<'a>> {
        let (base, factor) = self.unit(part)?;
        let count = self.times(self.integer(count)?, factor)?;
        let moment = self.moment(moment)?;
        let moment =
            if base == Part::Second && moment.family() == Family::Date { self.as_timestamp(moment)? } else { moment };
        let meaning = match (base, moment.family()) {
            _ if count.known == Some(0) => return Ok(moment),
            (Part::Month, Family::Date) => Meaning::AddMonths,
            (Part::Day, Family::Date) => Meaning::AddDays,
            (Part::Month, _) => Meaning::ShiftMonths,
            (Part::Day, _) => Meaning::ShiftDays,
            _ => Meaning::ShiftSeconds,
        };
        self.emit_template(meaning, moment.ty, &[moment, count])
    }

    /// The source's `moment + interval`, with each count times `sign`.
    pub fn add_period(self, moment: Term<'a>, period: &[(Part, Term<'a>)], sign: i64) -> Result<Term<'a>> {
        let mut sum = self.moment(moment)?;
        for &(part, count) in period {
            let before = sum;
            let months = self.unit(part)?.0 == Part::Month;
            sum = self.shift_within_calendar(sum, part, self.times(self.integer(count)?, sign)?)?;
            if months && !self.source.months_clamp && count.known != Some(0) {
                let moved =
                    self.compare_natively(Op::NotEq, self.part(Part::Day, sum)?, self.part(Part::Day, before)?)?;
                sum = self.fail_if(sum, moved, "the month has no such day")?;
            }
        }
        if self.dialect.typing.days_keep_dates { Ok(sum) } else { self.as_timestamp(sum) }
    }

    /// An interval as a value of its own. A month has no fixed length.
    pub fn duration(self, period: &[(Part, Term<'a>)]) -> Result<Term<'a>> {
        let mut total = 0_i64;
        for &(part, count) in period.iter().filter(|(_, count)| count.known != Some(0)) {
            let length = match self.unit(part)? {
                (Part::Day, days) => Some(days * DAY),
                (Part::Second, seconds) => Some(seconds * SECOND),
                _ => None,
            };
            let sum = length.zip(count.known).and_then(|(length, count)| length.checked_mul(count)?.checked_add(total));
            total = sum.ok_or_else(|| self.refuse(Topic::Dates, "An interval that is not added to a date"))?;
        }
        // PostgreSQL does not carry the hours of `INTERVAL '30 hours'` into days, so its parts cannot be taken from the
        // total.
        Ok(Term { scale_varies: true, ..self.int(total).typed(Type { family: Family::Interval, ..BIGINT }) })
    }

    /// `+` or `-` where an operand is a date or a timestamp.
    pub fn moment_arithmetic(self, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let rules = self.dialect.typing;
        let refused = || self.mismatch(Topic::Dates, "This arithmetic", &[left, right]);
        if !rules.date_difference.is_number() || !matches!(op, Op::Add | Op::Subtract) {
            return Err(refused());
        }
        let read = |term: Term<'a>, other: Term<'a>| match term.string() {
            Some(_) if op == Op::Subtract => self.read_literal(term, other.family()),
            _ => Ok(term),
        };
        let (left, right) = (read(left, right)?, read(right, left)?);
        match (left.family(), right.family()) {
            (Family::Date, Family::Date) if op == Op::Subtract => {
                self.in_family(self.days_between(left, right)?, rules.date_difference)
            }
            (a, b) if a.is_moment() && b.is_moment() => match (op, rules.timestamp_difference) {
                (Op::Subtract, Family::Interval) => {
                    Ok(self.elapsed(left, right)?.typed(Type { family: Family::Interval, ..BIGINT }))
                }
                _ => Err(refused()),
            },
            (_, days) if days.is_number() => self.shift_within_calendar(
                left,
                Part::Day,
                self.times(self.integer(right)?, if op == Op::Add { 1 } else { -1 })?,
            ),
            (days, _) if days.is_number() && op == Op::Add => self.shift_within_calendar(right, Part::Day, left),
            _ => Err(refused()),
        }
    }

    pub fn days_between(self, later: Term<'a>, earlier: Term<'a>) -> Result<Term<'a>> {
        self.emit_template(Meaning::DaysBetween, INTEGER, &[self.as_date(later)?, self.as_date(earlier)?])
    }

    pub fn microseconds(self, moment: Term<'a>) -> Result<Term<'a>> {
        self.emit_template(Meaning::Microseconds, BIGINT, &[self.with_time(moment)?])
    }

    /// A timestamp, in whatever form it is stored.
    fn with_time(self, moment: Term<'a>) -> Result<Term<'a>> {
        let moment = self.moment(moment)?;
        if moment.family() == Family::Date { self.as_timestamp(moment) } else { Ok(moment) }
    }

    /// In microseconds.
    fn elapsed(self, later: Term<'a>, earlier: Term<'a>) -> Result<Term<'a>> {
        Ok(self.minus(self.microseconds(later)?, self.microseconds(earlier)?)?.typed(BIGINT))
    }

    /// The microseconds since the last whole multiple of `unit` microseconds. It is never negative, even before 1970.
    pub fn microseconds_past(self, moment: Term<'a>, unit: i64) -> Result<Term<'a>> {
        let rest = self.divide_by_constant(Meaning::Remainder, self.microseconds(moment)?, unit)?;
        self.divide_by_constant(Meaning::Remainder, self.plus(rest, unit)?, unit)
    }

    fn in_seconds(self, microseconds: Term<'a>) -> Result<Term<'a>> {
        let seconds = self.quotient(microseconds, self.int(SECOND))?;
        Ok(if microseconds.family() == Family::Integer { seconds.typed(decimal(Some(6))) } else { seconds })
    }

    pub fn part(self, part: Part, moment: Term<'a>) -> Result<Term<'a>> {
        if moment.family() == Family::Interval {
            return self.part_of_duration(part, moment);
        }
        let moment = self.moment(moment)?;
        let read = |meaning| self.emit_template(meaning, INTEGER, &[moment]);
        let of_time = |meaning| self.emit_template(meaning, INTEGER, &[self.with_time(moment)?]);
        // The Thursday of a week decides its year.
        let thursday = || {
            let days = self.minus(self.int(3), self.part(Part::FromMonday(0), moment)?)?;
            self.shift(self.as_date(moment)?, Part::Day, days)
        };
        match part {
            Part::Year => read(Meaning::Year),
            Part::Quarter => self.divide_by_constant(Meaning::WholeQuotient, self.plus(read(Meaning::Month)?, 2)?, 3),
            Part::Month => read(Meaning::Month),
            Part::IsoWeek => {
                self.divide_by_constant(Meaning::WholeQuotient, self.part(Part::YearDay(7), thursday()?)?, 7)
            }
            Part::IsoYear => self.part(Part::Year, thursday()?),
            Part::Day => read(Meaning::Day),
            Part::YearDay(first) => self.plus(read(Meaning::YearDay)?, first - 1),
            Part::FromSunday(first) => self.plus(read(Meaning::Weekday)?, first),
            Part::FromMonday(first) => self
                .plus(self.divide_by_constant(Meaning::Remainder, self.plus(read(Meaning::Weekday)?, 6)?, 7)?, first),
            Part::Hour => of_time(Meaning::Hour),
            Part::Minute => of_time(Meaning::Minute),
            Part::Second => of_time(Meaning::Second),
            Part::ExactSecond => {
                let seconds = self.in_seconds(self.microseconds_past(moment, 60 * SECOND)?)?;
                self.truncate(seconds, self.source.second_digits.try_into().unwrap_or(6))
            }
            Part::Epoch if moment.family() == Family::TimestampTz => {
                Err(self.refuse(Topic::Dates, "The epoch of a moment that depends on the time zone"))
            }
            Part::Epoch => self.in_seconds(self.microseconds(moment)?),
            Part::Week => Err(self.refuse(Topic::Dates, "A week's number other than that of ISO 8601")),
        }
    }

    fn part_of_duration(self, part: Part, duration: Term<'a>) -> Result<Term<'a>> {
        // An average has a fraction.
        let whole = duration.ty.size.is_some();
        let microseconds = duration.typed(if whole { BIGINT } else { decimal(None) });
        let within = |outer: i64, unit| {
            self.divide_by_constant(
                Meaning::WholeQuotient,
                self.divide_by_constant(Meaning::Remainder, microseconds, outer)?,
                unit,
            )
        };
        match part {
            Part::Epoch => self.in_seconds(microseconds),
            // PostgreSQL does not carry the hours of a sum or a literal into days.
            _ if !whole || duration.scale_varies => {
                Err(self.refuse(Topic::Dates, "A part of an interval other than a difference"))
            }
            Part::Day => self.divide_by_constant(Meaning::WholeQuotient, microseconds, DAY),
            Part::Hour => within(DAY, 3600 * SECOND),
            Part::Minute => within(3600 * SECOND, 60 * SECOND),
            _ => Err(self.refuse(Topic::Dates, "This part of an interval")),
        }
    }

    /// The start of the `part` that holds `moment`: a date, unless the part is less than a day.
    pub fn start_of(self, part: Part, moment: Term<'a>) -> Result<Term<'a>> {
        let date = self.as_date(moment)?;
        let back = |days| self.shift(date, Part::Day, self.minus(self.int(0), days)?);
        match part {
            Part::Year => back(self.part(Part::YearDay(0), moment)?),
            Part::Quarter => {
                let months = self.times(self.plus(self.part(Part::Quarter, moment)?, -1)?, 3)?;
                self.shift(self.start_of(Part::Year, moment)?, Part::Month, months)
            }
            Part::Month => self.shift(date, Part::Day, self.minus(self.int(1), self.part(Part::Day, moment)?)?),
            Part::IsoWeek => back(self.part(Part::FromMonday(0), moment)?),
            Part::Day => Ok(date.typed(DATE)),
            Part::Hour | Part::Minute | Part::Second | Part::ExactSecond => {
                let mut seconds = self.int(0);
                for (field, length) in [(Part::Hour, 3600), (Part::Minute, 60), (Part::Second, 1)] {
                    if length >= self.unit(part)?.1 {
                        seconds = self.calculate(Op::Add, self.times(self.part(field, moment)?, length)?, seconds)?;
                    }
                }
                self.shift(date, Part::Second, seconds)
            }
            _ => Err(self.refuse(Topic::Dates, "Truncating to this unit")),
        }
    }

    fn months_apart(self, later: Term<'a>, earlier: Term<'a>, size: i64) -> Result<Term<'a>> {
        let index = |moment| {
            let months = self.calculate(
                Op::Add,
                self.times(self.part(Part::Year, moment)?, 12)?,
                self.part(Part::Month, moment)?,
            )?;
            if size == 1 {
                Ok(months)
            } else {
                self.divide_by_constant(Meaning::WholeQuotient, self.plus(months, -1)?, size)
            }
        };
        self.minus(index(later)?, index(earlier)?)
    }

    /// How many starts of `part` lie between two moments.
    pub fn boundaries_between(self, part: Part, earlier: Term<'a>, later: Term<'a>) -> Result<Term<'a>> {
        match self.unit(part)? {
            (Part::Month, size) => self.months_apart(later, earlier, size),
            (Part::Day, 1) => self.days_between(later, earlier),
            (Part::Second, seconds) => {
                let elapsed = self.elapsed(self.start_of(part, later)?, self.start_of(part, earlier)?)?;
                self.divide_by_constant(Meaning::WholeQuotient, elapsed, seconds * SECOND)
            }
            _ => Err(self.refuse(Topic::Dates, "A difference in weeks")),
        }
    }

    /// The years, or the months past them, of the time from the second of `moments` to the first, or from one to today.
    pub fn part_of_age(self, part: Option<Part>, moments: &[Term<'a>]) -> Result<Term<'a>> {
        let refused = || self.refuse(Topic::Dates, "A part of an age other than its years or months");
        let (later, earlier) = match *moments {
            [earlier] => (self.emit_template(Meaning::Today, DATE, &[])?, earlier),
            [later, earlier] => (later, earlier),
            _ => return Err(refused()),
        };
        match part {
            Some(Part::Year) => self.units_between(Part::Year, earlier, later),
            Some(Part::Month) => {
                self.divide_by_constant(Meaning::Remainder, self.units_between(Part::Month, earlier, later)?, 12)
            }
            _ => Err(refused()),
        }
    }

    /// How many whole units of `part` have passed between two moments.
    pub fn units_between(self, part: Part, earlier: Term<'a>, later: Term<'a>) -> Result<Term<'a>> {
        let (count, size) = match self.unit(part)? {
            (Part::Day, days) => (self.elapsed(later, earlier)?, days * DAY),
            (Part::Second, seconds) => (self.elapsed(later, earlier)?, seconds * SECOND),
            (_, months) => {
                let into_month = |moment| self.elapsed(moment, self.start_of(Part::Month, moment)?);
                let apart = self.months_apart(later, earlier, 1)?;
                let ahead = self.minus(into_month(later)?, into_month(earlier)?)?;
                let short = |op, other| {
                    self.and(
                        self.compare_natively(op, apart, self.int(0))?,
                        self.compare_natively(other, ahead, self.int(0))?,
                    )
                };
                let unfinished = [(short(Op::Gt, Op::Lt)?, self.int(1)), (short(Op::Lt, Op::Gt)?, self.int(-1))];
                (self.minus(apart, self.case(&unfinished, self.int(0))?)?, months)
            }
        };
        self.divide_by_constant(Meaning::WholeQuotient, count, size)
    }
}
