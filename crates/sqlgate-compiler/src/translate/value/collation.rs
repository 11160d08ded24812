//! Which texts are equal, where the target's column and the source disagree.
//!
//! | Source | Column | `login = 'bob'` becomes |
//! |---|---|---|
//! | Exact | Ignores case | `login = 'bob' AND exact(login) = 'bob'`, of which an index serves the first half |
//! | Ignores case | Any, in a query | Itself: the source too would go by the column's collation |
//! | Ignores case | Another collation, in a write | A refusal, since its author may not have meant those rows |
//!
//! Order is always the collation's. The exact form only decides between texts that the collation takes for equal.

use super::{TEXT, Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::behaviour::Padding;
use crate::dialect::meaning::{Meaning, Topic};
use crate::schema::Collation;
use crate::tree::expr::Kind;
use crate::types::Family;

/// What the target's own comparison ignores, and the source's does not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::translate) struct Flaw {
    /// Trailing spaces.
    pub padding: bool,
    /// Whatever a column's collation ignores, such as letter case.
    pub collation: bool,
}

impl Flaw {
    pub const NONE: Self = Self { padding: false, collation: false };
}

impl<'a> Writer<'a> {
    /// Whether the source tells apart values of `term` that its collation takes for equal.
    pub fn is_too_loose(self, term: Term<'a>) -> bool {
        term.loose && self.source.collation == Collation::Exact
    }

    /// The same text under no collation.
    pub fn uncollated(self, term: Term<'a>) -> Result<Term<'a>> {
        Ok(Term { loose: false, ..self.say(Meaning::Uncollated, TEXT, &[term])? })
    }

    /// `term` in a form that the target compares without `flaw`. It is only for comparing, since it may be marked.
    pub fn strict(self, flaw: Flaw, term: Term<'a>) -> Result<Term<'a>> {
        // A literal or an argument takes the collation of what it is compared with.
        self.strict_column(Flaw { collation: flaw.collation && (term.collated || !term.constant), ..flaw }, term)
    }

    /// The same as a column of a query, where a literal too has a collation of its own.
    pub fn strict_column(self, flaw: Flaw, term: Term<'a>) -> Result<Term<'a>> {
        let term = if flaw.padding { self.join(&[term, self.string("!")])? } else { term };
        if flaw.collation { self.uncollated(term) } else { Ok(term) }
    }

    /// Further keys for rows that are grouped, ranked or told apart by `key`, where `key` alone would merge some that
    /// the source keeps apart.
    pub fn tie_breakers(self, key: Term<'a>) -> Result<Vec<Term<'a>>> {
        let flaw = self.flaw_as_key(key)?;
        if flaw != Flaw::NONE && key.volatile != 0 {
            return Err(self.repeats_volatile());
        }
        let exact = flaw.collation.then(|| self.uncollated(key));
        exact.into_iter().chain(flaw.padding.then(|| self.length(key))).collect()
    }

    /// `left op right`, for an operator of order and texts that the target takes for equal because of `flaw`.
    fn order_of_equals(self, flaw: Flaw, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if !flaw.collation {
            return self.test(op, self.length(left)?, self.length(right)?);
        }
        let [left, right] = [left, right].map(|term| self.strict(Flaw { padding: false, ..flaw }, term));
        self.ordered(Flaw { collation: false, ..flaw }, op, left?, right?)
    }

    /// `left op right` for an operator of order, without `flaw`. An index can serve the first half.
    pub fn ordered(self, flaw: Flaw, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if flaw == Flaw::NONE {
            return self.test(op, left, right);
        }
        let inclusive = if matches!(op, Op::Lt | Op::LtEq) { Op::LtEq } else { Op::GtEq };
        let decided = self.or(self.test(Op::NotEq, left, right)?, self.order_of_equals(flaw, op, left, right)?)?;
        self.and(self.test(inclusive, left, right)?, decided)
    }

    /// What the target ignores when it groups rows by `key`, and the source does not.
    pub fn flaw_as_key(self, key: Term<'a>) -> Result<Flaw> {
        self.check_collation(&[key])?;
        if key.constant || key.digits {
            return Ok(Flaw::NONE);
        }
        let default_is_loose = !key.collated && key.family().is_text() && self.adds_collation();
        let only_target_pads = self.target.padding == Padding::Always && self.source.padding != Padding::Always;
        Ok(Flaw {
            padding: key.family() == Family::Text && only_target_pads,
            collation: self.is_too_loose(key) || default_is_loose,
        })
    }

    /// Whether the source puts values of `key` that differ only in trailing spaces in one group, and the target may not.
    pub fn needs_trimming(self, key: Term<'a>) -> bool {
        key.family() == Family::Text
            && key.collated
            && self.source.padding == Padding::Always
            && self.target.padding != Padding::Always
    }

    /// `key` without the trailing spaces that only the target would tell rows apart by.
    pub fn trimmed_key(self, key: Term<'a>) -> Result<Term<'a>> {
        if self.needs_trimming(key) { self.unpadded(key) } else { Ok(key) }
    }

    /// Whether `term` is text of no column, whose case the source ignores and the target does not.
    pub fn needs_folding(self, term: Term<'a>) -> bool {
        term.family().is_text()
            && !(term.collated || term.constant || term.digits)
            && self.source.collation != Collation::Exact
            && self.target.collation == Collation::Exact
    }

    /// Refuses a write that compares or sorts `terms`, if its dialect ignores case and their collation is another.
    pub fn check_collation(self, terms: &[Term<'a>]) -> Result<()> {
        if !self.in_write
            || self.source.collation == Collation::Exact
            || !terms.iter().any(|term| term.foreign_collation)
        {
            return Ok(());
        }
        let refusal =
            self.refuse(Topic::Text, "A write that compares a column of another collation than the dialect's");
        let hint = format!(
            "Write it in the {} dialect, with lower() on both sides if letter case should not matter.",
            self.build.dialect.name
        );
        Err(refusal.hint(hint))
    }

    /// As [`Writer::check_collation`] for the first of `terms` against the others, unless those are literals without
    /// letters, for which case and accents decide nothing.
    pub fn check_comparison(self, terms: &[Term<'a>]) -> Result<()> {
        let letterless = |term: &Term<'a>| {
            let plain = |text: &str| text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic());
            term.is_null() || term.string().is_some_and(plain)
        };
        match terms.iter().filter(|term| !letterless(term)).count() {
            0 | 1 => Ok(()),
            _ => self.check_collation(terms),
        }
    }
}

impl Term<'_> {
    /// Whether it is a column as it stands, which an index may serve.
    pub fn is_column(self) -> bool {
        matches!(self.expr.kind, Kind::Name(_))
    }
}
