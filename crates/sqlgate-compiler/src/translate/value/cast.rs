//! Casts, with the source's rounding and its answer to a value that does not fit.

use super::arithmetic::precision;
use super::{BIGINT, DATE, Emitter, FLOAT, LARGEST_SIZE, TEXT, TIMESTAMP, Term};
use crate::diagnostic::Result;
use crate::dialect::behaviour::{Chars, Moments, Overflow};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{MixedText, Op};
use crate::tree::expr::{Kind, Literal, TypeHead, TypeName, TypePart};
use crate::types::{Family, Type};
use crate::typing;

impl<'a> Emitter<'a> {
    pub fn cast(self, term: Term<'a>, to: &TypeName<'a>) -> Result<Term<'a>> {
        let TypeHead::Builtin(head) = to.head else { return Err(self.refuse(Topic::Casts, "A user-defined type")) };
        let refused = || self.mismatch(Topic::Casts, format_args!("A cast to {head}"), &[term]);
        let ty = to.ty;
        let from = term.family();
        let worded = to.parts.iter().any(|part| matches!(part, TypePart::Words(_)));
        match ty.family {
            _ if self.source.peculiar_types.contains(&head) => Err(refused()),
            // SQLite's `CAST(x AS NUMERIC)` leaves a number as it is.
            Family::Unknown if from.is_number() && self.dialect.typing.mixed_text == MixedText::Stays => Ok(term),
            Family::Unknown | Family::Other | Family::Array | Family::Json | Family::Binary => Err(refused()),
            _ if term.is_null() => Ok(self.null(ty)),
            Family::Integer => self.cast_to_integer(term, ty),
            Family::Decimal => self.cast_to_decimal(term, ty),
            Family::Float if ty.size == Some(8) && to.parts.is_empty() => self.as_float(term),
            Family::Boolean if from == Family::Boolean => Ok(term),
            Family::Boolean if from == Family::Integer => self.compare_natively(Op::NotEq, term, self.int(0)),
            Family::Text | Family::Char if !worded => {
                let unlimited = matches!(to.parts, [TypePart::Sizes(_, "MAX")]);
                let size = ty.size.or(self.source.default_length.filter(|_| !unlimited));
                self.cast_to_text(term, ty.family, size.or((ty.family == Family::Char).then_some(1)))
            }
            Family::Date if term.string().is_some() => self.as_date(term),
            Family::Date | Family::Timestamp if from.is_text() && term.string().is_none() => {
                self.parse_moment(term, ty.family)
            }
            Family::Date => self.as_date(term),
            Family::Timestamp => {
                let stated = matches!(to.parts.first(), Some(TypePart::Sizes(..)));
                let whole = match term.string() {
                    Some(text) => !text.contains('.'),
                    None => from == Family::Date,
                };
                // Only PostgreSQL and Firebird keep every digit of a second, and only if the cast states no precision.
                match whole || !stated && self.source.casts_keep_fraction {
                    true => Ok(self.as_timestamp(term)?.typed(TIMESTAMP)),
                    false if term.string().is_some() => Err(refused()),
                    false => Err(self.refuse(Topic::Casts, "A cast that may round the fraction of a second")),
                }
            }
            Family::Time if from == Family::Time && to.parts.is_empty() => Ok(term),
            Family::Time if term.string().is_some_and(|text| text.contains('.')) => Err(refused()),
            Family::Boolean | Family::Time => self.read_literal(term, ty.family),
            _ => Err(refused()),
        }
    }

    fn cast_to_integer(self, term: Term<'a>, ty: Type) -> Result<Term<'a>> {
        let number =
            if term.digits { self.emit_template(Meaning::AsInteger, BIGINT, &[term])? } else { self.number(term)? };
        let whole = match number.family() {
            Family::Integer => number,
            _ if term.string().is_some() => return Err(self.mismatch(Topic::Casts, "A cast to an integer", &[term])),
            Family::Float if self.source.casts_truncate => {
                self.as_integer(self.emit_template(Meaning::TruncateFloat, FLOAT, &[number])?)?
            }
            Family::Float => self.as_integer(self.round_float(number)?)?,
            _ if self.source.casts_truncate => self.as_integer(self.truncate(number, 0)?)?,
            _ => self.as_integer(self.round(number, 0)?)?,
        };
        let widens = ty.size == Some(8) && whole.ty.size != Some(8) && self.target.narrow_integers;
        Ok(if widens {
            self.emit_template(Meaning::AsInteger, ty, &[whole])?
        } else {
            Term { as_stored: false, ..whole.typed(ty) }
        })
    }

    fn cast_to_decimal(self, term: Term<'a>, ty: Type) -> Result<Term<'a>> {
        let number = match self.number(term)? {
            // Every source takes a float's first fifteen digits or so.
            float if float.family() == Family::Float => self.float_result_as(float, Family::Decimal),
            exact => exact,
        };
        let Some(digits) = ty.size.or(self.source.default_precision) else {
            return self.in_family(self.round_for_comparison(number)?, Family::Decimal);
        };
        let scale = if ty.size.is_some() { ty.scale } else { Some(0) };
        let room = scale.and_then(|scale| digits.checked_sub(scale.into()));
        let (Some(scale), Some(room)) = (scale, room) else {
            return Err(self.refuse(Topic::Casts, "A decimal with a negative scale or one above its precision"));
        };
        let ty = Type { size: Some(digits), scale: Some(scale), ..ty };
        let rounded = self.round(number, scale.into())?.typed(ty);
        let before = precision(number).zip(typing::scale(number.ty)).map(|(p, s)| p.saturating_sub(s.into()));
        if room > 14
            || self.source.overflow == Overflow::Ignored
            || before.is_some_and(|before| before + u16::from(typing::scale(number.ty) > ty.scale) <= room)
        {
            return Ok(rounded);
        }
        let size = self.emit_template(Meaning::Abs, ty, &[rounded])?;
        let overflows = self.compare_natively(Op::GtEq, size, self.int(10_i64.pow(room.into())))?;
        if self.source.overflow == Overflow::Error {
            return self.fail_if(rounded, overflows, "numeric field overflow");
        }
        let nines = self.alloc_text(format_args!("0{}.{}0", "9".repeat(room.into()), "9".repeat(scale.into())));
        let most = self.round(self.literal(Literal::Number(nines))?, scale.into())?.typed(ty);
        let clamped =
            self.if_else(self.compare_natively(Op::Lt, rounded, self.int(0))?, self.sign(Op::Negate, most)?, most)?;
        self.if_else(overflows, clamped, rounded)
    }

    fn cast_to_text(self, term: Term<'a>, family: Family, size: Option<u16>) -> Result<Term<'a>> {
        let pads = family == Family::Char && matches!(self.source.chars, Chars::Padded | Chars::Insignificant);
        let text = match term.family() {
            Family::Boolean if let Some([yes, no]) = self.source.boolean_words => {
                let word = |word| self.emit_template_even_if_null(Meaning::Varying, TEXT, &[self.string(word)]);
                let term = self.scalar(term)?;
                self.case(&[(term, word(yes)?), (self.not(term)?, word(no)?)], self.null(TEXT))?
            }
            _ => self.text(term)?,
        };
        let Some(size) = size else { return Ok(Term { as_stored: false, ..text.typed(TEXT) }) };
        let cuts = if term.family().is_text() { self.source.casts_cut } else { self.source.cuts_numbers };
        let checked = match cuts {
            true => text,
            false => {
                let long = self.compare_natively(Op::Gt, self.length(self.unpadded(text)?)?, self.int(size.into()))?;
                self.fail_if(text, long, "the value is too long for its type")?
            }
        };
        let ty = Type { size: Some(size), ..Type::of(if pads { Family::Char } else { Family::Text }) };
        let fitted = self.fit(checked, size, pads)?;
        // A bare literal would later be read as its neighbour's type, which the result of a cast is not.
        let fitted = if fitted.string().is_some() {
            self.emit_template_even_if_null(Meaning::Concat, ty, &[fitted])?
        } else {
            fitted
        };
        Ok(Term { as_stored: false, ..fitted.typed(ty) })
    }

    /// Text cut to `size`, and with `pads` also filled to it.
    pub fn fit(self, text: Term<'a>, size: u16, pads: bool) -> Result<Term<'a>> {
        let width = usize::from(size);
        let count = self.int(size.into());
        match text.string() {
            Some(value) if pads => Ok(self.string(self.alloc_text(format_args!("{value:width$.width$}")))),
            Some(value) => self.string_literal(self.alloc_text(format_args!("{value:.width$}"))),
            None if pads => self.emit_template(Meaning::PadRight, TEXT, &[text, count, self.string(" ")]),
            None if text.ty.size.is_some_and(|own| own <= size) => Ok(text),
            None => self.substring_within(text, self.int(1), Some(count)),
        }
    }

    /// Text in ISO 8601 as a date or a timestamp. Other text is an error, where the source might have read it.
    pub fn parse_moment(self, term: Term<'a>, family: Family) -> Result<Term<'a>> {
        let checked_by_caller = matches!(term.expr.kind, Kind::Parameter(_));
        if !checked_by_caller && (!self.source.invalid_is_error || self.source.moments == Moments::BySetting) {
            return Err(self.refuse(Topic::Casts, "Reading a date from text that is not a literal"));
        }
        let text = self.text(term)?;
        let day = self.substring_within(text, self.int(1), Some(self.int(10)))?;
        let read = match family {
            Family::Date => self.emit_template(Meaning::ReadDate, DATE, &[day])?,
            _ => self.emit_template(Meaning::ReadTimestamp, TIMESTAMP, &[text])?,
        };
        let differs = self.not(self.is_true(self.compare_natively(Op::Eq, self.iso_text(read, 0, 10)?, day)?)?)?;
        self.fail_if(read, self.and(differs, self.null_test(Op::IsNotNull, text)?)?, "the date is not YYYY-MM-DD")
    }

    /// `term` as the value for a column of type `column`. Targets round and read what they are given differently.
    pub fn assigned(self, term: Term<'a>, column: Type) -> Result<Term<'a>> {
        let converted = match column.family {
            _ if term.is_null() => return Ok(term),
            Family::Integer if term.family() == Family::Boolean => self.number(term)?,
            // SQLite would store the fraction even in an integer column, so only a whole number is taken.
            Family::Integer if self.dialect.typing.mixed_text == MixedText::Stays => self.integer(term)?,
            Family::Integer => self.cast_to_integer(term, Type { size: None, ..column })?,
            Family::Decimal if column.scale.is_none() => self.number(term)?,
            Family::Decimal => self.cast_to_decimal(term, Type { size: Some(LARGEST_SIZE), ..column })?,
            Family::Float => self.as_float(term)?,
            Family::Text | Family::Char => self.text(term)?,
            Family::Boolean if term.family() == Family::Integer => {
                self.compare_natively(Op::NotEq, term, self.int(0))?
            }
            family if family.is_moment() && matches!(term.expr.kind, Kind::Parameter(_)) && term.family().is_text() => {
                self.parse_moment(term, family)?
            }
            Family::Date => self.as_date(term)?,
            Family::Timestamp | Family::TimestampTz => self.as_timestamp(term)?,
            family if family == term.family() && family != Family::Unknown && family != Family::Interval => term,
            Family::Json if term.string().is_some() => term,
            family => self.read_literal(term, family)?,
        };
        self.scalar(self.round_to_scale(converted)?)
    }
}
