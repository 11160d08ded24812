//! Dates as text. A format is read here, and the target only cuts and joins pieces of ISO 8601.

use super::{Emitter, TEXT, Term};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::construct::{Name, Part, Piece};
use crate::dialect::meaning::{Meaning, Topic};

const ISO: &str = "YYYY-MM-DD HH:MM:SS";
const MONTHS: &str = "January February March April May June July August September October November December";
const DAYS: &str = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";

enum Step<'t> {
    Code(Piece),
    Text(&'t str),
}

impl<'a> Emitter<'a> {
    pub fn format(self, moment: Term<'a>, format: Term<'a>) -> Result<Term<'a>> {
        let unread = || self.refuse(Topic::Dates, format_args!("The format '{:.40}'", format.string().unwrap_or("…")));
        let steps = format.string().and_then(|format| self.steps(format)).ok_or_else(unread)?;
        self.build.meter.charge(steps.len())?;
        let moment = self.moment(moment)?;
        let parts = steps.iter().map(|step| match *step {
            Step::Code(Piece::Iso(from, to)) => self.iso_text(moment, from, to),
            Step::Code(Piece::Number(part, width)) => self.zero_padded(self.part(part, moment)?, width),
            Step::Code(Piece::Name(part, style)) => self.name(part, style, moment),
            Step::Code(Piece::Text(text)) | Step::Text(text) => Ok(self.string(text)),
            Step::Code(Piece::Unknown | Piece::Letters) => Err(unread()),
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let digits = steps.iter().all(|step| match *step {
            Step::Code(Piece::Iso(from, to)) => ISO[from..to].bytes().all(|byte| byte.is_ascii_alphabetic()),
            _ => matches!(step, Step::Code(Piece::Number(..))),
        });
        match parts[..] {
            _ if !steps.iter().any(|step| matches!(step, Step::Code(code) if !matches!(code, Piece::Text(_)))) => {
                Err(unread())
            }
            [only] => Ok(Term { digits, ..only }),
            _ => Ok(Term { digits: digits && parts.len() < 5, ..self.join(&parts)? }),
        }
    }

    /// The length of the start of ISO 8601 that `format` spells, if it is a whole date or timestamp.
    pub fn iso_length(self, format: Term<'a>) -> Option<usize> {
        match self.steps(format.string()?)?[..] {
            [Step::Code(Piece::Iso(0, length @ (10 | 16 | 19)))] => Some(length),
            _ => None,
        }
    }

    fn steps(self, mut format: &'a str) -> Option<Vec<Step<'a>>> {
        let mut steps = Vec::new();
        while let Some(next) = format.chars().next().filter(|_| steps.len() < 64) {
            let fits = |(code, piece): &&(&str, Piece)| {
                format.starts_with(code) && (*piece != Piece::Letters || next.is_alphanumeric())
            };
            let code = self.source.formats.iter().copied().flatten().find(fits);
            let (text, rest) = format.split_at(code.map_or(0, |(code, _)| code.len()).max(next.len_utf8()));
            format = rest;
            match (code.map(|(_, piece)| *piece), &mut steps[..]) {
                (Some(Piece::Iso(from, to)), [.., Step::Code(Piece::Iso(_, end)), Step::Text(between)])
                    if ISO.get(*end..from) == Some(*between) =>
                {
                    *end = to;
                    steps.pop();
                }
                (Some(piece), _) => steps.push(Step::Code(piece)),
                (None, _) => steps.push(Step::Text(text)),
            }
        }
        format.is_empty().then_some(steps)
    }

    /// These characters of `YYYY-MM-DD HH:MM:SS`.
    pub fn iso_text(self, moment: Term<'a>, from: usize, to: usize) -> Result<Term<'a>> {
        let whole = self.emit_template(Meaning::MomentText, TEXT, &[moment])?;
        let [start, length] = [from + 1, to - from].map(|number| self.int(number.try_into().unwrap_or_default()));
        if to - from == ISO.len() {
            Ok(whole)
        } else {
            self.emit_template(Meaning::Substring, TEXT, &[whole, start, length])
        }
    }

    /// A timestamp in ISO 8601, with as many digits of a second as it needs.
    pub fn exact_text(self, moment: Term<'a>) -> Result<Term<'a>> {
        let fraction =
            self.join(&[self.string("."), self.zero_padded(self.microseconds_past(moment, 1_000_000)?, 6)?])?;
        let whole = self.join(&[self.iso_text(moment, 0, ISO.len())?, fraction])?;
        ["0", "."]
            .into_iter()
            .try_fold(whole, |text, end| self.emit_template(Meaning::TrimRight, TEXT, &[text, self.string(end)]))
    }

    fn zero_padded(self, number: Term<'a>, width: i64) -> Result<Term<'a>> {
        let text = self.text(number)?;
        if width == 1 {
            Ok(text)
        } else {
            self.emit_template(Meaning::PadLeft, TEXT, &[text, self.int(width), self.string("0")])
        }
    }

    /// The English name of a month or a weekday. It is cut from one string that holds all the names at a fixed width,
    /// so that no locale setting applies.
    fn name(self, part: Part, style: Name, moment: Term<'a>) -> Result<Term<'a>> {
        let (names, part) = if part == Part::Month { (MONTHS, part) } else { (DAYS, Part::FromSunday(1)) };
        let width: u8 = if matches!(style, Name::Short | Name::ShortUpper) { 3 } else { 9 };
        let all: String = names.split(' ').map(|name| format!("{name:0$.0$}", width.into())).collect();
        let all = self.string(self.alloc_text(if style == Name::ShortUpper { all.to_uppercase() } else { all }));
        let width = i64::from(width);
        let start = self.calculate(Op::Subtract, self.times(self.part(part, moment)?, width)?, self.int(width - 1))?;
        let name = self.emit_template(Meaning::Substring, TEXT, &[all, start, self.int(width)])?;
        if style == Name::Full { self.emit_template(Meaning::TrimSpacesRight, TEXT, &[name]) } else { Ok(name) }
    }
}
