//! Substrings. Engines agree only where the start is 1 or more and the length is 0 or more, so the source's rule for
//! other values is written out: `substr('abc', -1)` is `'c'` on SQLite, and `'abc'` on PostgreSQL.

use super::{Emitter, TEXT, Term};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::construct::{Negative, Start};
use crate::dialect::meaning::Meaning;

impl<'a> Emitter<'a> {
    pub fn substring(self, rule: Start, text: Term<'a>, start: Term<'a>, length: Option<Term<'a>>) -> Result<Term<'a>> {
        let is = |term, op, bound| self.compare_natively(op, term, self.int(bound));
        let from_end = || self.plus(self.calculate(Op::Add, self.length(text)?, start)?, 1);
        let (start, length) = match rule {
            Start::Before => {
                (start, length.map(|length| self.count(length, Negative::IsError, &[text, start])).transpose()?)
            }
            Start::Signed => {
                let start = self.if_else(is(start, Op::Lt, 0)?, from_end()?, start)?;
                match length {
                    None => (start, None),
                    Some(length) => {
                        let backwards = is(length, Op::Lt, 0)?;
                        let reach = self.minus(self.int(0), length)?;
                        let earlier = self.if_else(backwards, self.minus(start, reach)?, start)?;
                        (earlier, Some(self.if_else(backwards, reach, length)?))
                    }
                }
            }
            Start::FromEnd | Start::FromEndOrOne => {
                let past_end = self.plus(self.length(text)?, 1)?;
                let at_zero = if rule == Start::FromEnd { past_end } else { self.int(1) };
                let counted_back = self.if_else(is(from_end()?, Op::Lt, 1)?, past_end, from_end()?)?;
                let start =
                    self.case(&[(is(start, Op::Lt, 0)?, counted_back), (is(start, Op::Eq, 0)?, at_zero)], start)?;
                return self.substring_within(text, start, length.map(|length| self.at_least(length, 0)).transpose()?);
            }
        };
        let first = self.at_least(start, 1)?;
        let length = length.map(|length| {
            let left = self.at_least(self.plus(self.calculate(Op::Add, length, start)?, -1)?, 0)?;
            self.if_else(is(start, Op::Lt, 1)?, left, length)
        });
        self.substring_within(text, first, length.transpose()?)
    }

    /// From a start of 1 or more, for a length of 0 or more.
    pub fn substring_within(self, text: Term<'a>, start: Term<'a>, length: Option<Term<'a>>) -> Result<Term<'a>> {
        let part = match length {
            Some(length) => self.emit_template(Meaning::Substring, TEXT, &[text, start, length])?,
            None => self.emit_template(Meaning::Rest, TEXT, &[text, start])?,
        };
        let whole = start.known == Some(1) && length.is_none_or(|length| length.known > Some(0));
        if whole { Ok(part) } else { self.maybe_empty(part) }
    }

    /// The first or the last `count` characters.
    pub fn end_of(self, text: Term<'a>, count: Term<'a>, negative: Negative, last: bool) -> Result<Term<'a>> {
        let length = self.length(text)?;
        let count = match negative {
            Negative::AllBut => {
                let kept = self.at_least(self.calculate(Op::Add, length, count)?, 0)?;
                self.if_else(self.compare_natively(Op::Lt, count, self.int(0))?, kept, count)?
            }
            _ => self.count(count, negative, &[text])?,
        };
        match last {
            true => self.substring_within(text, self.at_least(self.plus(self.minus(length, count)?, 1)?, 1)?, None),
            false => self.substring_within(text, self.int(1), Some(count)),
        }
    }
}
