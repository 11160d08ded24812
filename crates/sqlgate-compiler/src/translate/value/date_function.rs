//! Functions of dates, each put in terms of the operations in `date`.

use super::date::base_unit;
use super::{DATE, Emitter, FLOAT, TIMESTAMP, Term, period};
use crate::diagnostic::Result;
use crate::dialect::Op;

use crate::dialect::construct::{Date, Modified, Part};
use crate::dialect::meaning::{Meaning, Topic};
use crate::types::{Family, Type};

/// 1 January 1970 is the Julian day 2,440,587.5.
const JULIAN_MICROSECONDS_AT_1970: i64 = 210_866_760_000_000_000;

/// In microseconds. Added before a division, it rounds to the milliseconds that SQLite keeps.
const HALF_MILLISECOND: i64 = 500;

impl<'a> Emitter<'a> {
    /// Translates a function of dates. `unit` is the keyword among its arguments, and `family` that of the source's
    /// result. `None` if this form of the call has no translation.
    pub fn date_function(
        self,
        function: Date,
        unit: Option<&str>,
        family: Family,
        args: &[Term<'a>],
    ) -> Result<Option<Term<'a>>> {
        let (unit, rest) = match (unit, args) {
            (None, [first, rest @ ..]) if matches!(function, Date::Extract | Date::Truncate) => (first.string(), rest),
            _ => (unit, args),
        };
        let part = || {
            let part = unit.and_then(|unit| self.source.part(unit));
            part.ok_or_else(|| self.refuse(Topic::Dates, format_args!("The unit {:.20}", unit.unwrap_or("given"))))
        };
        let now = |meaning| self.emit_template(meaning, TIMESTAMP, &[]);
        Ok(Some(match (function, rest) {
            (Date::Today, []) => self.emit_template(Meaning::Today, DATE, &[])?,
            (Date::Now, []) => now(Meaning::Now)?.typed(Type::of(family)),
            (Date::NowSecond, []) => self.start_of(Part::Second, now(Meaning::Now)?)?,
            (Date::UtcToday, []) => self.as_date(now(Meaning::UtcNow)?)?,
            (Date::UtcNowSecond, []) => self.start_of(Part::Second, now(Meaning::UtcNow)?)?,
            (Date::Extract, &[moment]) => self.in_family(self.part(part()?, moment)?, family)?,
            (Date::Part(part), &[moment]) => self.part(part, moment)?,
            (Date::Truncate, &[moment]) => self.truncated(part()?, moment)?,
            (Date::DateOf, &[moment]) => self.as_date(moment)?,
            (Date::LastDay, &[moment]) if family == Family::Date => self.last_day(self.as_date(moment)?)?,
            (Date::LastDay, &[moment]) => self.last_day(self.moment(moment)?)?,
            (Date::Make, &[year, month, day]) => self.make_date(year, month, day)?,
            (Date::Shift(sign), &[moment, days]) => self.add_period(moment, &[(Part::Day, days)], sign)?,
            (Date::FromEpoch | Date::Parse { with_time: true }, &[seconds]) if seconds.family() == Family::Integer => {
                let moment = self.emit_template(Meaning::FromEpoch, Type::of(Family::TimestampTz), &[seconds])?;
                let early = self.compare_natively(Op::Lt, seconds, self.int(0))?;
                if function == Date::FromEpoch {
                    self.null_where(early, moment)?
                } else {
                    self.fail_if(moment, early, "a time before 1970 cannot be translated")?
                }
            }
            (Date::Add { exact }, &[count, moment]) => {
                let months = base_unit(part()?).is_some_and(|(base, _)| base == Part::Month);
                let cut = !exact && months && moment.family() == Family::Timestamp;
                let moment = if cut { self.start_of(Part::Second, moment)? } else { moment };
                // Adding hours to a date gives a timestamp only on MySQL and Oracle.
                let narrow = moment.family() == Family::Date && !self.dialect.typing.days_keep_dates;
                match self.shift_within_calendar(moment, part()?, count)? {
                    sum if narrow && sum.family() != Family::Date => return Ok(None),
                    sum if moment.string().is_some() && !self.dialect.typing.days_keep_dates => {
                        self.as_timestamp(sum)?
                    }
                    sum => sum,
                }
            }
            (Date::AddMonthsAtEnd, &[moment, months]) => {
                let sum = self.shift_within_calendar(moment, Part::Month, months)?;
                let [day, last] = [moment, self.last_day(moment)?].map(|moment| self.part(Part::Day, moment));
                self.if_else(self.compare_natively(Op::Eq, day?, last?)?, self.last_day(sum)?, sum)?
            }
            (Date::DaysBetween, &[later, earlier]) => self.days_between(later, earlier)?,
            (Date::UnitsBetween, &[earlier, later]) => self.units_between(part()?, earlier, later)?,
            (Date::BoundariesBetween, &[earlier, later]) => self.boundaries_between(part()?, earlier, later)?,
            (Date::Format, &[moment, format]) if !moment.family().is_number() => self.format(moment, format)?,
            (Date::Formatted(format), &[moment]) => self.format(moment, self.string(format))?,
            (Date::Parse { with_time: timed }, &[text, format]) => self.parse(text, format, timed)?,
            (Date::Modified(result), _) => self.modified(result, args)?,
            _ => return Ok(None),
        }))
    }

    /// The start of the `part` that holds `moment`, in the type that the source gives it.
    pub fn truncated(self, part: Part, moment: Term<'a>) -> Result<Term<'a>> {
        let start = self.start_of(part, moment)?;
        match moment.family() {
            Family::Date if !self.source.truncation_zones_dates => Ok(start),
            Family::Date | Family::TimestampTz => Ok(self.as_timestamp(start)?.typed(Type::of(Family::TimestampTz))),
            _ => self.as_timestamp(start),
        }
    }

    /// The same time on the month's last day. It is reached from 31 January, since 9999 has no month after its last.
    fn last_day(self, moment: Term<'a>) -> Result<Term<'a>> {
        let january = self.shift(moment, Part::Day, self.minus(self.int(31), self.part(Part::YearDay(1), moment)?)?)?;
        self.shift(january, Part::Month, self.plus(self.part(Part::Month, moment)?, -1)?)
    }

    fn make_date(self, year: Term<'a>, month: Term<'a>, day: Term<'a>) -> Result<Term<'a>> {
        let year = self.integer(year)?;
        let month = self.integer(month)?;
        let day = self.integer(day)?;
        if let (Some(year), Some(month), Some(day)) = (year.known, month.known, day.known) {
            return self.moment_literal(&format!("{year:04}-{month}-{day}"), Some(Family::Date));
        }
        let months = self.calculate(Op::Add, self.times(self.plus(year, -2000)?, 12)?, self.plus(month, -1)?)?;
        let first = self.shift_within_calendar(self.moment_literal("2000-01-01", None)?, Part::Month, months)?;
        let date = self.shift(first, Part::Day, self.plus(day, -1)?)?;
        let differs = |part, given| self.compare_natively(Op::NotEq, self.part(part, date)?, given);
        self.fail_if(date, self.or(differs(Part::Month, month)?, differs(Part::Day, day)?)?, "there is no such date")
    }

    /// Only the formats that spell ISO 8601.
    fn parse(self, text: Term<'a>, format: Term<'a>, timed: bool) -> Result<Term<'a>> {
        let family = if timed { Family::Timestamp } else { Family::Date };
        match (text.string(), self.iso_length(format)) {
            (Some(text), Some(length)) if text.len() == length => self.moment_literal(text, Some(family)),
            (None, Some(10)) if text.family().is_text() => {
                let date = self.parse_moment(text, Family::Date)?;
                if timed { self.as_timestamp(date) } else { Ok(date) }
            }
            _ => Err(self.refuse(Topic::Dates, "Reading a date by a format other than that of ISO 8601")),
        }
    }

    /// SQLite's `date`, `datetime`, `strftime` and the like, with their modifiers:
    /// <https://www.sqlite.org/lang_datefunc.html>.
    fn modified(self, result: Modified, args: &[Term<'a>]) -> Result<Term<'a>> {
        let (format, args) = match (result, args) {
            (Modified::Format, [format, rest @ ..]) => (Some(*format), rest),
            _ => (None, args),
        };
        let now = |term: &&Term<'a>| term.string().is_some_and(|text| text.eq_ignore_ascii_case("now"));
        let epoch = args.get(1).is_some_and(|modifier| modifier.string() == Some("unixepoch"));
        let mut moment = match args.first().filter(|term| !now(term)) {
            Some(seconds) if epoch => {
                self.shift_within_calendar(self.moment_literal("1970-01-01", None)?, Part::Second, *seconds)?
            }
            Some(term) => self.moment(*term)?,
            None => self.emit_template(Meaning::UtcNow, TIMESTAMP, &[])?,
        };
        for modifier in args.iter().skip(1 + usize::from(epoch)) {
            moment = self.modify(moment, modifier.string().unwrap_or_default())?;
        }
        match (result, format) {
            (_, Some(format)) => self.format(moment, format),
            (Modified::Date, _) => self.as_date(moment),
            (Modified::Timestamp, _) => self.start_of(Part::Second, moment),
            (Modified::Epoch, _) => self.divide_by_constant(
                Meaning::WholeQuotient,
                self.microseconds(self.start_of(Part::Second, moment)?)?,
                1_000_000,
            ),
            _ => {
                let exact = self.plus(self.microseconds(moment)?, JULIAN_MICROSECONDS_AT_1970 + HALF_MILLISECOND)?;
                let milliseconds = self.as_float(self.divide_by_constant(Meaning::WholeQuotient, exact, 1000)?)?;
                self.binary(Op::Divide, FLOAT, milliseconds, self.int(86_400_000))
            }
        }
    }

    fn modify(self, moment: Term<'a>, modifier: &str) -> Result<Term<'a>> {
        let unit = modifier.strip_prefix("start of ").filter(|unit| matches!(*unit, "year" | "month" | "day"));
        if let Some(part) = unit.and_then(|unit| self.source.part(unit)) {
            return self.start_of(part, moment);
        }
        let counts = period(self.source, modifier, None).filter(|_| modifier.split(' ').count() == 2);
        let counts = counts.ok_or_else(|| self.refuse(Topic::Dates, format_args!("The modifier '{modifier:.40}'")))?;
        counts.into_iter().filter(|(_, count)| *count != 0).try_fold(moment, |moment, (part, count)| {
            if part != Part::Month {
                return self.shift_within_calendar(moment, part, self.int(count));
            }
            // Days that the month lacks run over into the next.
            let days = self.plus(self.part(Part::Day, moment)?, -1)?;
            let first = self.shift(moment, Part::Day, self.minus(self.int(0), days)?)?;
            self.shift(self.shift_within_calendar(first, part, self.int(count))?, Part::Day, days)
        })
    }
}
