//! The ends of the calendar. Every engine has the years 1 to 9999, and each treats a date beyond them in its own way.

use super::{Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::construct::Part;
use crate::dialect::meaning::Meaning;

impl<'a> Writer<'a> {
    /// [`Self::shift`] by a count that the statement gives, which may lead out of the calendar. The result is then NULL
    /// if the source's is, and otherwise never NULL.
    pub fn moved(self, moment: Term<'a>, part: Part, count: Term<'a>) -> Result<Term<'a>> {
        let (moment, shifted) = (self.moment(moment)?, self.shift(moment, part, count)?);
        let (base, factor) = self.unit(part)?;
        let count = self.times(self.integer(count)?, factor)?;
        let near = count.known.is_some_and(|count| count.saturating_abs() <= units_before(101, base));
        let alike = self.source.null_before_year.or(self.target.null_before_year).is_none();
        if alike || shifted.is_null() || moment.midway && near {
            return Ok(shifted);
        }
        let place = self.units_since_start(moment, base)?;
        let before = |year| match units_before(year, base) {
            first if count.known.is_some_and(|count| count >= first) => Ok(self.truth(false)),
            first => self.test(Op::Lt, place, self.minus(self.int(first), count)?),
        };
        let after = match count.known {
            Some(..=0) => self.truth(false),
            _ => self.test(Op::GtEq, place, self.minus(self.int(units_before(10_000, base)), count)?)?,
        };
        let checked =
            |outside| self.unless(shifted, outside, "a date outside the years 1 to 9999 cannot be translated");
        let result = match self.source.null_before_year {
            Some(year) => self.null_where(self.or(after, before(year)?)?, checked(before(1)?)?)?,
            None => checked(self.or(after, before(1)?)?)?,
        };
        Ok(Term { midway: false, ..result })
    }

    /// The whole months, days or seconds from the start of the year 1 to `moment`.
    fn units_since_start(self, moment: Term<'a>, base: Part) -> Result<Term<'a>> {
        match base {
            Part::Month => {
                let months = self.times(self.part(Part::Year, moment)?, 12)?;
                self.plus(self.calculate(Op::Add, months, self.part(Part::Month, moment)?)?, -13)
            }
            Part::Day => {
                let days = self.days_between(moment, self.moment_literal("1970-01-01", None)?)?;
                self.plus(days, units_before(1970, base))
            }
            _ => {
                let microseconds = self.plus(self.microseconds(moment)?, units_before(1970, base) * 1_000_000)?;
                self.split(Meaning::WholeQuotient, microseconds, 1_000_000)
            }
        }
    }
}

/// The months, days or seconds from the start of the year 1 to that of `year`.
fn units_before(year: i64, base: Part) -> i64 {
    let years = year - 1;
    let days = years * 365 + years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400);
    match base {
        Part::Month => years * 12,
        Part::Day => days,
        _ => days * 86_400,
    }
}
