//! Functions of text.

use super::{Alphabet, Emitter, INTEGER, TEXT, Term};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::behaviour::Matching;
use crate::dialect::construct::{Negative, Side, Text};
use crate::dialect::meaning::{Meaning, Topic};
use crate::types::Family;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LetterCase {
    Upper,
    Lower,
}

impl<'a> Emitter<'a> {
    /// Translates a function of text. `None` if this form of the call has no translation.
    pub fn text_function(self, function: Text, args: &[Term<'a>]) -> Result<Option<Term<'a>>> {
        let of_one = |meaning, term| self.emit_template(meaning, TEXT, &[self.text(term)?]);
        Ok(Some(match (function, args) {
            (Text::Concat { skips_nulls }, [_, ..]) => {
                self.concat(&args.iter().map(|arg| self.shown_text(*arg)).collect::<Result<Vec<_>>>()?, skips_nulls)?
            }
            (Text::ConcatWith, [separator, values @ ..]) => self.concat_with(self.text(*separator)?, values)?,
            (Text::Length, &[text]) => self.length(self.text(text)?)?,
            (Text::TrimmedLength, &[text]) => self.length(self.unpadded(self.text(text)?)?)?,
            (Text::ByteLength, &[text]) => {
                self.emit_template(Meaning::ByteLength, INTEGER, &[self.shown_text(text)?])?
            }
            (Text::Upper, &[text]) => of_one(Meaning::Upper, text)?,
            (Text::Lower, &[text]) => of_one(Meaning::Lower, text)?,
            (Text::AsciiUpper | Text::AsciiLower, &[text]) => {
                let case = if function == Text::AsciiUpper { LetterCase::Upper } else { LetterCase::Lower };
                self.ascii_case(self.text(text)?, case)?
            }
            (Text::Reverse, &[text]) => of_one(Meaning::Reverse, text)?,
            (Text::Substring(rule), [text, start, length @ ..]) if length.len() < 2 => {
                let length = length.first().map(|length| self.integer(*length)).transpose()?;
                self.substring(rule, self.text(*text)?, self.integer(*start)?, length)?
            }
            (Text::Left(negative) | Text::Right(negative), &[text, count]) => {
                self.end_of(self.text(text)?, self.integer(count)?, negative, matches!(function, Text::Right(_)))?
            }
            (Text::NeedleIn(empty_at), &[needle, text]) => self.find(text, needle, empty_at)?,
            (Text::Find, &[text, needle]) => self.find(text, needle, 1)?,
            (Text::StartsWith, &[text, start]) => {
                self.compare_natively(Op::Eq, self.find(text, start, 1)?, self.int(1))?
            }
            (Text::SplitPart, &[text, separator, number])
                if separator.string().is_some_and(|text| !text.is_empty()) =>
            {
                // Each part before it multiplies the SQL by four.
                let Some(number @ 1..=3) = number.known else { return Ok(None) };
                self.split_part(self.text(text)?, separator, number)?
            }
            (Text::Replace | Text::ReplaceUnlessEmpty, &[text, old, new]) => {
                let text = self.text(text)?;
                let old = self.text(old)?;
                let new = self.text(new)?;
                let replaced = self.replace(text, old, new)?;
                match function == Text::ReplaceUnlessEmpty && new.nullable {
                    true => {
                        self.if_else(self.compare_natively(Op::Eq, self.length(old)?, self.int(0))?, text, replaced)?
                    }
                    false => replaced,
                }
            }
            (Text::Trim(side), [text, set @ ..]) if set.len() < 2 => {
                self.trim(side, self.text(*text)?, set.first().map(|set| self.text(*set)).transpose()?)?
            }
            (Text::PadLeft(negative) | Text::PadRight(negative), [text, length, fill @ ..]) if fill.len() < 2 => {
                let meaning = if matches!(function, Text::PadLeft(_)) { Meaning::PadLeft } else { Meaning::PadRight };
                let fill = fill.first().copied().unwrap_or_else(|| self.string(" "));
                if fill.string().is_none_or(|fill| fill.chars().count() != 1) {
                    return Err(self.refuse(Topic::Text, "Padding with anything but one literal character"));
                }
                let text = self.text(*text)?;
                let length = self.count(self.integer(*length)?, negative, &[text])?;
                let mut padded = self.emit_template(meaning, TEXT, &[text, length, fill])?;
                padded.unbounded |= length.known.is_none();
                if length.known > Some(0) { padded } else { self.maybe_empty(padded)? }
            }
            (Text::Repeat(negative), &[text, count]) => {
                let count = self.count(self.integer(count)?, negative, &[text])?;
                self.maybe_empty(Term {
                    unbounded: true,
                    ..self.emit_template(Meaning::Repeat, TEXT, &[self.text(text)?, count])?
                })?
            }
            _ => return Ok(None),
        }))
    }

    /// Text that may be empty. Oracle takes that for NULL, so it becomes NULL if Oracle is the source, and is refused
    /// if Oracle is the target.
    pub fn maybe_empty(self, term: Term<'a>) -> Result<Term<'a>> {
        match (self.source.empty_is_null, self.target.empty_is_null) {
            _ if term.is_null() => Ok(term),
            (true, false) => Ok(self.emit_template(Meaning::NullIfEmpty, term.ty, &[term])?.or_null()),
            (false, true) => Err(self.refuse(Topic::Text, "Text that may be empty, which there is NULL,")),
            _ => Ok(term),
        }
    }

    /// A count that is never negative. It is no error while one of the other operands is NULL.
    pub fn count(self, count: Term<'a>, negative: Negative, others: &[Term<'a>]) -> Result<Term<'a>> {
        let below = self.compare_natively(Op::Lt, count, self.int(0))?;
        match negative {
            Negative::IsZero | Negative::AllBut => self.at_least(count, 0),
            Negative::IsNull => self.null_where(below, count),
            Negative::IsError if below.known == Some(0) => Ok(count),
            Negative::IsError => self.fail_if(
                self.at_least(count, 0)?,
                self.and(below, self.not(self.any_null(others)?)?)?,
                "a length is negative",
            ),
        }
    }

    pub fn length(self, text: Term<'a>) -> Result<Term<'a>> {
        match text.string().and_then(|text| text.chars().count().try_into().ok()) {
            Some(length) => Ok(self.int(length)),
            None => self.emit_template(Meaning::Length, INTEGER, &[text]),
        }
    }

    /// The source's operator that joins text.
    pub fn concat_operator(self, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let stated = |term: Term<'a>| !term.family().is_text() && term.family() != Family::Null;
        if self.dialect.typing.plus_concatenates && (stated(left) || stated(right)) {
            return Err(self.mismatch(Topic::Text, "Joining", &[left, right]));
        }
        self.concat(&[self.text(left)?, self.text(right)?], self.source.empty_is_null)
    }

    fn concat(self, texts: &[Term<'a>], skips_nulls: bool) -> Result<Term<'a>> {
        if !skips_nulls {
            return self.join(texts);
        }
        let mut parts: Vec<_> = texts.iter().copied().filter(|text| !text.is_null()).collect();
        let sure = parts.iter().any(|part| !part.nullable);
        if parts.is_empty() {
            return self.string_literal("");
        }
        if !self.target.empty_is_null {
            parts = parts.iter().map(|part| self.coalesce(&[*part, self.string("")])).collect::<Result<_>>()?;
        }
        let joined = Term { nullable: false, ..self.emit_template(Meaning::Concat, TEXT, &parts)? };
        if sure { Ok(joined) } else { self.maybe_empty(joined) }
    }

    /// Texts one after another, or NULL if any is.
    pub fn join(self, texts: &[Term<'a>]) -> Result<Term<'a>> {
        let joined = self.emit_template(Meaning::Concat, TEXT, texts)?;
        if self.target.empty_is_null { self.null_where(self.any_null(texts)?, joined) } else { Ok(joined) }
    }

    /// Puts the separator before each value, and then drops the first.
    fn concat_with(self, separator: Term<'a>, values: &[Term<'a>]) -> Result<Term<'a>> {
        let led = values.iter().map(|value| self.join(&[separator, self.shown_text(*value)?]));
        let skips_nulls = true;
        let joined = self.concat(&led.collect::<Result<Vec<_>>>()?, skips_nulls)?;
        self.maybe_empty(self.emit_template(Meaning::Rest, TEXT, &[joined, self.plus(self.length(separator)?, 1)?])?)
    }

    /// Changes the case of ASCII letters only, as SQLite does, by replacing each of the 26 in turn.
    pub(super) fn ascii_case(self, text: Term<'a>, case: LetterCase) -> Result<Term<'a>> {
        let upper = case == LetterCase::Upper;
        if let Some(text) = text.string() {
            return Ok(self.string(self.alloc_text(if upper {
                text.to_ascii_uppercase()
            } else {
                text.to_ascii_lowercase()
            })));
        }
        ('a'..='z').try_fold(self.exact_column(text)?, |text, small| {
            let [small, large] = [small, small.to_ascii_uppercase()].map(|letter| self.string(self.alloc_text(letter)));
            self.emit_template(Meaning::Replace, TEXT, &if upper { [text, small, large] } else { [text, large, small] })
        })
    }

    /// A needle or a pattern that matches by code point, unless the source leaves that to the collation.
    pub fn exact(self, term: Term<'a>) -> Result<Term<'a>> {
        if self.adds_collation() { self.emit_template(Meaning::Exact, TEXT, &[term]) } else { self.exact_column(term) }
    }

    /// `term` without its column's collation, if that would make a match inexact on a target that is otherwise exact.
    pub fn exact_column(self, term: Term<'a>) -> Result<Term<'a>> {
        let applies = self.target.matching == Matching::Exact && self.collation_merges_values(term);
        if applies { self.uncollated(term) } else { Ok(term) }
    }

    /// Whether the target applies a collation where the source has none.
    pub fn adds_collation(self) -> bool {
        self.source.matching != Matching::Collation && self.target.matching == Matching::Collation
    }

    /// The position of `needle` in `text`, from 1, or 0 if it is absent. An empty needle gives `empty_at`.
    fn find(self, text: Term<'a>, needle: Term<'a>, empty_at: i64) -> Result<Term<'a>> {
        let text = self.text(text)?;
        let needle = self.text(needle)?;
        self.check_comparison(&[text, needle])?;
        // The collation of the text decides, not that of the needle.
        let folds = self.source.matching == Matching::Collation
            && self.target.matching != Matching::Collation
            && !text.collated;
        let operands = if folds {
            [self.caseless(text)?, self.caseless(needle)?]
        } else {
            [self.exact(text)?, self.exact_column(needle)?]
        };
        let found = self.emit_template(Meaning::Find, INTEGER, &operands)?;
        if empty_at == 1 {
            return Ok(found);
        }
        let empty = self.compare_natively(Op::Eq, self.length(needle)?, self.int(0))?;
        self.if_else(empty, self.minus(found, self.int(1 - empty_at))?, found)
    }

    /// Lower-cases text that comes from no column, to compare it as MySQL or SQL Server would. The source may ignore
    /// accents too, so a literal that is not ASCII is refused.
    pub fn caseless(self, term: Term<'a>) -> Result<Term<'a>> {
        if term.alphabet == Alphabet::Any {
            return Err(self.refuse(Topic::Text, "Comparing a literal that is not ASCII with text of no column"));
        }
        self.emit_template(Meaning::Lower, TEXT, &[term])
    }

    fn split_part(self, mut text: Term<'a>, separator: Term<'a>, number: i64) -> Result<Term<'a>> {
        let end = |text| {
            let found = self.find(text, separator, 1)?;
            self.if_else(self.compare_natively(Op::Eq, found, self.int(0))?, self.plus(self.length(text)?, 1)?, found)
        };
        for _ in 1..number {
            text = self.substring_within(text, self.calculate(Op::Add, end(text)?, self.length(separator)?)?, None)?;
        }
        self.substring_within(text, self.int(1), Some(self.plus(end(text)?, -1)?))
    }

    fn replace(self, text: Term<'a>, old: Term<'a>, new: Term<'a>) -> Result<Term<'a>> {
        let or_empty =
            |term| if self.source.empty_is_null { self.coalesce(&[term, self.string("")]) } else { Ok(term) };
        let old = or_empty(old)?;
        let new = or_empty(new)?;
        let text = self.exact_column(text)?;
        let old = self.exact_column(old)?;
        // Firebird sizes the result as if the needle had its type's full length, so the text is widened first.
        let text = if old.string().is_some() { text } else { self.emit_template(Meaning::LongText, TEXT, &[text])? };
        // Oracle takes a NULL replacement for an empty one, so NULL is tested for.
        let mut replaced = self
            .null_where(self.any_null(&[old, new])?, self.emit_template(Meaning::Replace, TEXT, &[text, old, new])?)?;
        replaced.unbounded |= new.string().is_none_or(|new| new.len() > old.string().map_or(1, str::len));
        if new.string().is_some_and(|new| !new.is_empty()) { Ok(replaced) } else { self.maybe_empty(replaced) }
    }

    fn trim(self, side: Side, text: Term<'a>, set: Option<Term<'a>>) -> Result<Term<'a>> {
        let single = set.and_then(Term::string).is_some_and(|set| set.chars().count() == 1);
        let (meanings, set) = match set.filter(|set| set.string() != Some(" ")) {
            None => ([Meaning::TrimSpacesLeft, Meaning::TrimSpacesRight], None),
            set if single => ([Meaning::TrimLeft, Meaning::TrimRight], set),
            set if self.source.trims_sets => ([Meaning::TrimSetLeft, Meaning::TrimSetRight], set),
            _ => return Err(self.refuse(Topic::Text, "Trimming by anything but one literal character")),
        };
        let sides = match side {
            Side::Left => &meanings[..1],
            Side::Right => &meanings[1..],
            Side::Both => &meanings[..],
        };
        let trim = |text, meaning: &Meaning| {
            self.emit_template(*meaning, TEXT, &[text].into_iter().chain(set).collect::<Vec<_>>())
        };
        self.maybe_empty(sides.iter().try_fold(text, trim)?)
    }
}
