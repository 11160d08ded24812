//! Date arithmetic at the ends of the calendar. Every engine has the years 1 to 9999. Beyond them, MySQL and SQLite
//! give NULL, and the others a date or an error.

use super::{Emitter, Term};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::construct::Part;
use crate::dialect::meaning::Meaning;

impl<'a> Emitter<'a> {
    /// [`Self::shift`] by a count that the statement gives, which may lead out of the calendar. The result is then NULL
    /// if the source's is, and otherwise never NULL.
    pub fn shift_within_calendar(self, moment: Term<'a>, part: Part, count: Term<'a>) -> Result<Term<'a>> {
        let moment = self.moment(moment)?;
        let shifted = self.shift(moment, part, count)?;
        let (base, factor) = self.unit(part)?;
        let count = self.times(self.integer(count)?, factor)?;
        let near = count.known.is_some_and(|count| count.saturating_abs() <= units_before(101, base));
        let alike = self.source.null_before_year.or(self.target.null_before_year).is_none();
        if alike || shifted.is_null() || moment.far_from_date_limits && near {
            return Ok(shifted);
        }
        let elapsed = self.units_since_start(moment, base)?;
        let before = |year| match units_before(year, base) {
            first if count.known.is_some_and(|count| count >= first) => Ok(self.truth(false)),
            first => self.compare_natively(Op::Lt, elapsed, self.minus(self.int(first), count)?),
        };
        let after = match count.known {
            Some(..=0) => self.truth(false),
            _ => self.compare_natively(Op::GtEq, elapsed, self.minus(self.int(units_before(10_000, base)), count)?)?,
        };
        let checked =
            |outside| self.fail_if(shifted, outside, "a date outside the years 1 to 9999 cannot be translated");
        let result = match self.source.null_before_year {
            Some(year) => self.null_where(self.or(after, before(year)?)?, checked(before(1)?)?)?,
            None => checked(self.or(after, before(1)?)?)?,
        };
        Ok(Term { far_from_date_limits: false, ..result })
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
                self.divide_by_constant(Meaning::WholeQuotient, microseconds, 1_000_000)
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
