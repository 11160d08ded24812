//! Rounding. Decimals round their halves away from zero on every engine, floats do not, and a decimal that the
//! target holds as a float must still round as a decimal.

use super::{Excess, FLOAT, INTEGER, Term, Writer, decimal};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::behaviour::{Decimals, Rounding};
use crate::dialect::meaning::{Meaning, Topic};
use crate::types::Family;
use crate::typing;

/// A few units in a float's last place. It carries 267.49999999999994, which stands for 267.5, over the half.
const NUDGE: f64 = 1.000_000_000_000_001;

impl<'a> Writer<'a> {
    /// `term` with no digits past its scale.
    pub fn settle(self, term: Term<'a>) -> Result<Term<'a>> {
        let settled = match (term.excess, term.ty.scale) {
            (Excess::None, _) | (_, None) => return Ok(term),
            // Too many digits for a float to say anything about the last.
            (Excess::Drift, Some(7..)) if self.target.decimals != Decimals::Floats => {
                return Ok(Term { excess: Excess::None, ..term });
            }
            (Excess::Drift, Some(scale)) => self.as_decimal(term, scale)?,
            (Excess::Kept, Some(scale)) => self.round(term, scale.into())?,
        };
        Ok(Term { ragged: term.ragged, ..settled.typed(term.ty) })
    }

    /// `term` with the digits by which the source compares it.
    pub fn compared(self, term: Term<'a>) -> Result<Term<'a>> {
        if term.excess == Excess::Kept { Ok(term) } else { self.settle(term) }
    }

    /// A number that is very near a decimal of this scale, as that decimal.
    pub fn as_decimal(self, term: Term<'a>, scale: u8) -> Result<Term<'a>> {
        let result = self.say(Meaning::AsDecimal, decimal(Some(scale)), &[term, self.int(scale.into())])?;
        Ok(Term { float: self.target.decimals == Decimals::Floats, ..result })
    }

    /// `term` times a positive constant, as a float.
    pub fn shifted(self, term: Term<'a>, factor: f64) -> Result<Term<'a>> {
        self.binary(Op::Multiply, FLOAT, term, self.float_literal(factor)?)
    }

    /// An exact number to `places`, with halves away from zero.
    pub fn round(self, term: Term<'a>, places: i64) -> Result<Term<'a>> {
        self.shorten(term, places, [Meaning::Round, Meaning::RoundFloat])
    }

    /// An exact number to `places`, towards zero.
    pub fn truncate(self, term: Term<'a>, places: i64) -> Result<Term<'a>> {
        self.shorten(term, places, [Meaning::Truncate, Meaning::TruncateFloat])
    }

    fn shorten(self, term: Term<'a>, places: i64, [exact, float]: [Meaning; 2]) -> Result<Term<'a>> {
        let places = self.places(places)?;
        let scale = u8::try_from(places).unwrap_or(0);
        let term = self.compared(term)?;
        if term.excess == Excess::None && typing::scale(term.ty).is_some_and(|own| i32::from(own) <= places) {
            let same = typing::scale(term.ty) == Some(scale) && !term.ragged || term.float;
            let widened = if same { term } else { self.as_decimal(term, scale)? };
            return Ok(Term { ragged: false, raw: false, ..widened.typed(decimal(Some(scale))) });
        }
        if !term.float && self.target.decimals != Decimals::Floats && places >= 0 {
            return self.say(exact, decimal(Some(scale)), &[term, self.int(places.into())]);
        }
        if places < 0 && !term.float {
            let unit = self.int(10_i64.pow(places.unsigned_abs()));
            let units = self.as_integer(self.shorten(self.quotient(term, unit)?, 0, [exact, float])?)?;
            return Ok(self.calculate(Op::Multiply, units, unit)?.typed(decimal(Some(0))));
        }
        let whole = self.say(float, FLOAT, &[self.shifted(term, NUDGE * 10_f64.powi(places))?])?;
        let value = self.unshifted(whole, places)?;
        match self.target.decimals {
            Decimals::Wide | Decimals::Narrow if scale <= 8 => self.as_decimal(value, scale),
            _ => Ok(Term { float: true, ..value.typed(decimal(Some(scale))) }),
        }
    }

    fn places(self, places: i64) -> Result<i32> {
        let fits = i32::try_from(places).ok().filter(|places| (-15..=15).contains(places));
        fits.ok_or_else(|| self.refuse(Topic::Numbers, "Rounding to more than 15 places"))
    }

    fn unshifted(self, whole: Term<'a>, places: i32) -> Result<Term<'a>> {
        match places {
            0 => Ok(whole),
            1.. => self.binary(Op::Divide, FLOAT, whole, self.float_literal(10_f64.powi(places))?),
            _ => self.shifted(whole, 10_f64.powi(-places)),
        }
    }

    /// The next whole number below or above.
    pub fn whole_beside(self, meaning: Meaning, term: Term<'a>) -> Result<Term<'a>> {
        let term = self.compared(term)?;
        if term.family() == Family::Float {
            return Ok(Term { integers: term.integers, ..self.say(meaning, FLOAT, &[term])? });
        }
        if !term.float {
            return self.say(meaning, decimal(Some(0)), &[term]);
        }
        // 0.3 / 0.1 is 2.9999999999999996 in floats.
        let slack = self.shifted(self.say(Meaning::Abs, FLOAT, &[term])?, NUDGE - 1.0)?;
        let op = if meaning == Meaning::Floor { Op::Add } else { Op::Subtract };
        let near = if term.ty.scale.is_some() { term } else { self.binary(op, FLOAT, term, slack)? };
        self.as_decimal(self.say(meaning, FLOAT, &[near])?, 0)
    }

    /// A float, scaled by a power of ten, made whole by `operation`, and scaled back.
    pub fn at_places(
        self,
        term: Term<'a>,
        places: i64,
        operation: impl FnOnce(Term<'a>) -> Result<Term<'a>>,
    ) -> Result<Term<'a>> {
        let places = self.places(places)?;
        self.unshifted(operation(self.unshifted(term, -places)?)?, places)
    }

    /// A float to a whole float, with halves as the source has them.
    pub fn round_float(self, term: Term<'a>) -> Result<Term<'a>> {
        let native = self.say(Meaning::RoundFloat, FLOAT, &[term])?;
        let half = || self.shifted(term, 0.5);
        let settled = match (self.source.float_rounding, self.target.float_rounding) {
            (Rounding::HalfEven, Rounding::HalfEven) | (Rounding::HalfAway, Rounding::HalfAway) => return Ok(native),
            (Rounding::HalfEven, _) => self.shifted(self.say(Meaning::RoundFloat, FLOAT, &[half()?])?, 2.0)?,
            (Rounding::HalfAway, _) => {
                self.binary(Op::Add, FLOAT, term, self.shifted(self.say(Meaning::Sign, INTEGER, &[term])?, 0.5)?)?
            }
        };
        self.choose(self.is_half(term)?, settled, native)
    }

    fn is_half(self, term: Term<'a>) -> Result<Term<'a>> {
        let fraction = self.binary(Op::Subtract, FLOAT, term, self.say(Meaning::Floor, FLOAT, &[term])?)?;
        self.test(Op::Eq, fraction, self.float_literal(0.5)?)
    }

    /// Rounds the exact value of a float. 1.115 is a little less than that, though 1.115 * 100 gives 111.5.
    pub fn round_binary(self, term: Term<'a>, places: i64) -> Result<Term<'a>> {
        let places = self.places(places.max(0))?;
        if places == 0 {
            return self.round_float(term);
        }
        let size = self.say(Meaning::Abs, FLOAT, &[term])?;
        let scaled = self.shifted(size, 10_f64.powi(places))?;
        // The product's error, found by taking from it the size times each power of two in ten to the `places`.
        // From the largest down, and with signs so that none are neighbours, every difference is exact.
        let mut steps = Vec::new();
        let (mut rest, mut power) = (10_i64.pow(places.unsigned_abs()), 1.0);
        while rest > 0 {
            if rest % 2 == 1 {
                steps.push((if rest % 4 == 1 { Op::Subtract } else { Op::Add }, power));
                rest += rest % 4 - 2;
            }
            (rest, power) = (rest / 2, power * 2.0);
        }
        let step = |sum, &(op, power)| self.binary(op, FLOAT, sum, self.shifted(size, power)?);
        let too_high = self.test(Op::Gt, steps.iter().rev().try_fold(scaled, step)?, self.int(0))?;
        let below = self.say(Meaning::Floor, FLOAT, &[scaled])?;
        let nearest = self.say(Meaning::RoundFloat, FLOAT, &[scaled])?;
        let at_half = self.binary(Op::Add, FLOAT, below, self.choose(too_high, self.int(0), self.int(1))?)?;
        let whole = self.choose(self.is_half(scaled)?, at_half, nearest)?;
        self.binary(Op::Multiply, FLOAT, self.unshifted(whole, places)?, self.say(Meaning::Sign, INTEGER, &[term])?)
    }
}
