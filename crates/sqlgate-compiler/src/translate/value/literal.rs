//! Literals, and strings that the source reads as numbers, dates and intervals. Only forms that every setting of
//! the source reads alike are taken.

use super::{Alphabet, DATE, Emitter, FLOAT, TEXT, TIMESTAMP, Term, decimal};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::behaviour::{Behaviour, Decimals, Moments};
use crate::dialect::construct::Part;
use crate::dialect::meaning::{Meaning, Topic};
use crate::tree::expr::{Kind, Literal};
use crate::types::{Family, Type};
use crate::typing;

impl<'a> Emitter<'a> {
    pub fn literal(self, literal: Literal<'a>) -> Result<Term<'a>> {
        match literal {
            Literal::Null => Ok(self.null(Type::of(Family::Null))),
            Literal::Boolean(value) => Ok(self.truth(value)),
            Literal::Number(digits) => self.number_literal(digits),
            Literal::String(text) | Literal::Prefixed("N" | "_utf8mb4", text) => self.string_literal(text),
            Literal::Prefixed(..) | Literal::PrefixedHex(..) | Literal::Hex(_) | Literal::Bits(_) => {
                Err(self.refuse(Topic::Casts, "A binary literal or one in another character set"))
            }
        }
    }

    pub fn string_literal(self, text: &'a str) -> Result<Term<'a>> {
        match text {
            "" if self.source.empty_is_null => Ok(self.null(TEXT)),
            "" => self.maybe_empty(self.string(text)),
            _ => Ok(Term { alphabet: Alphabet::of(text), ..self.string(text) }),
        }
    }

    fn number_literal(self, digits: &'a str) -> Result<Term<'a>> {
        if let Ok(value) = digits.parse() {
            return Ok(self.int(value));
        }
        let ty = typing::infer(self.dialect, &Kind::Literal(Literal::Number(digits)));
        let value = digits.parse::<f64>().ok().filter(|value| value.is_finite());
        let exponent = digits.contains(['e', 'E']);
        let count = digits.bytes().filter(u8::is_ascii_digit).count();
        let room = match self.target.decimals {
            Decimals::Wide => 30,
            Decimals::Narrow => 18,
            Decimals::Floats => 15,
        };
        match (ty.family, value) {
            (Family::Float, Some(value)) => self.float_literal(value),
            (Family::Decimal, Some(value)) if exponent && count <= 15 => {
                Ok(Term { scale_varies: true, ..self.number_literal(self.alloc_text(value))?.typed(decimal(None)) })
            }
            (Family::Decimal, Some(_)) if !exponent && count <= room => {
                let size = digits.trim_start_matches('0').bytes().filter(u8::is_ascii_digit).count().max(1);
                let term = self.constant(Literal::Number(digits), Type { size: size.try_into().ok(), ..ty });
                Ok(Term { held_as_float: self.target.decimals == Decimals::Floats, ..term })
            }
            _ => Err(self.refuse(Topic::Numbers, format_args!("The number {digits:.40}"))),
        }
    }

    /// A float that is not negative.
    pub fn float_literal(self, value: f64) -> Result<Term<'a>> {
        let term = self.constant(Literal::Number(self.alloc_text(format_args!("{value:e}"))), FLOAT);
        self.emit_template(Meaning::FloatLiteral, FLOAT, &[term])
    }

    /// The number that a string spells in full.
    pub fn spelled_number(self, text: &'a str) -> Result<Term<'a>> {
        let digits = text.trim_matches(' ');
        let (negative, digits) = digits.strip_prefix('-').map_or((false, digits), |rest| (true, rest));
        if digits.parse::<f64>().is_err() || !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            return Err(self.refuse(Topic::Casts, format_args!("Reading '{text:.40}' as a number")));
        }
        let number = self.number_literal(digits)?;
        if negative { self.sign(Op::Negate, number) } else { Ok(number) }
    }

    /// A string literal where a value of `family` is wanted.
    pub fn read_literal(self, term: Term<'a>, family: Family) -> Result<Term<'a>> {
        let unread = || self.mismatch(Topic::Casts, format_args!("Making {}", family.title()), &[term]);
        let text = term.string().ok_or_else(unread)?;
        match family {
            _ if family.is_number() => self.spelled_number(text),
            _ if family.is_moment() && self.source.moments != Moments::BySetting => {
                self.moment_literal(text, Some(family))
            }
            Family::Time => self.time_literal(text),
            Family::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "1" => Ok(self.truth(true)),
                "false" | "0" => Ok(self.truth(false)),
                _ => Err(unread()),
            },
            // An enum or the like, which the target reads by its own type.
            Family::Other | Family::Uuid => Ok(term.typed(Type::of(family))),
            _ => Err(unread()),
        }
    }

    /// `YYYY-MM-DD`, with or without a time. Without `family`, that decides the type.
    pub fn moment_literal(self, text: &str, family: Option<Family>) -> Result<Term<'a>> {
        let unread = || self.refuse(Topic::Dates, format_args!("The date '{text:.40}', which is not plain ISO 8601,"));
        let (date, time) = text.trim().split_once([' ', 'T']).map_or((text.trim(), None), |(a, b)| (a, Some(b)));
        let date = iso_date(date).ok_or_else(unread)?;
        let clock = time.map(|time| iso_time(time, self.second_digits()).ok_or_else(unread)).transpose()?;
        // SQLite does not read a date or a time that lacks its leading zeros.
        let short_hour = time.is_some_and(|time| time.find(':') != Some(2));
        if self.source.moments == Moments::Text && (!text.starts_with(&date) || short_hour) {
            return Err(unread());
        }
        let (meaning, ty, text) = match (family, clock.as_deref()) {
            (None | Some(Family::Date), None) | (Some(Family::Date), Some("00:00:00")) => {
                (Meaning::ReadDate, DATE, date)
            }
            (Some(Family::Date), _) => return Err(self.refuse(Topic::Dates, "A time of day in the place of a date")),
            (_, clock) => (Meaning::ReadTimestamp, TIMESTAMP, format!("{date} {}", clock.unwrap_or("00:00:00"))),
        };
        Ok(Term {
            far_from_date_limits: ("1500".."8500").contains(&text.as_str()),
            ..self.temporal(meaning, ty, &text)?
        })
    }

    pub fn time_literal(self, text: &str) -> Result<Term<'a>> {
        // Compared as text, '9:30' is not '09:30:00'.
        let time =
            iso_time(text, self.second_digits()).filter(|time| self.source.moments != Moments::Text || time == text);
        let time = time.ok_or_else(|| self.refuse(Topic::Dates, format_args!("The time '{text:.40}'")))?;
        self.temporal(Meaning::ReadTime, Type::of(Family::Time), &time)
    }

    fn second_digits(self) -> usize {
        self.source.second_digits.min(self.target.second_digits)
    }

    fn temporal(self, meaning: Meaning, ty: Type, text: &str) -> Result<Term<'a>> {
        let text = self.string(self.alloc_text(text));
        if self.target.moments == Moments::Text { Ok(text.typed(ty)) } else { self.emit_template(meaning, ty, &[text]) }
    }
}

fn field(text: Option<&str>, digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
    text.filter(|text| digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
}

pub(crate) fn iso_date(text: &str) -> Option<String> {
    let mut parts = text.splitn(3, '-');
    let year = field(parts.next(), 4..=4)?;
    let month = field(parts.next(), 1..=2)?;
    let day = field(parts.next(), 1..=2)?;
    let days = match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (year > 0 && (1..=days).contains(&day)).then(|| format!("{year:04}-{month:02}-{day:02}"))
}

pub(crate) fn iso_time(text: &str, most_digits: usize) -> Option<String> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = clock.splitn(3, ':');
    let hour = field(parts.next(), 1..=2)?;
    let minute = field(parts.next(), 2..=2)?;
    let second = field(parts.next().or(fraction.is_empty().then_some("00")), 2..=2)?;
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let exact = fraction.is_empty() || field(Some(fraction), 1..=most_digits).is_some();
    (exact && hour < 24 && minute < 60 && second < 60)
        .then(|| format!("{hour:02}:{minute:02}:{second:02}{point}{fraction}"))
}

/// The months, days and seconds of an interval such as `1 year -2 days`, or of `3` with `unit`.
pub(in crate::translate) fn period(source: &Behaviour, text: &str, unit: Option<&str>) -> Option<[(Part, i64); 3]> {
    let mut totals = [(Part::Month, 0), (Part::Day, 0), (Part::Second, 0)];
    let mut words = text.split_whitespace().chain(unit).peekable();
    words.peek()?;
    while let Some(count) = words.next() {
        let (part, factor) = super::date::base_unit(source.part(words.next()?)?)?;
        let total = &mut totals.iter_mut().find(|(base, _)| *base == part)?.1;
        *total = (i64::from(count.parse::<i32>().ok()?) * factor).checked_add(*total)?;
    }
    Some(totals)
}
