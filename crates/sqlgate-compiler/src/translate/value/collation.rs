//! Which texts are equal, where the target's column and the source disagree.
//!
//! | Source | Column | `login = 'bob'` becomes |
//! |---|---|---|
//! | Exact | Ignores case | `login = 'bob' AND exact(login) = 'bob'`, of which an index serves the first half |
//! | Ignores case | Any, in a query | Itself: the source too would go by the column's collation |
//! | Ignores case | Another collation, in a write | A refusal, since its author may not have meant those rows |
//!
//! Order is always the collation's. The exact form only decides between texts that the collation takes for equal.

use super::{Emitter, TEXT, Term};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::behaviour::Padding;
use crate::dialect::meaning::{Meaning, Topic};
use crate::schema::Collation;
use crate::tree::expr::Kind;
use crate::types::Family;

/// The differences between two texts that the target's comparison ignores, and the source's does not.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::translate) struct IgnoredDifferences {
    /// Trailing spaces.
    pub padding: bool,
    /// Whatever a column's collation ignores, such as letter case.
    pub collation: bool,
}

impl IgnoredDifferences {
    pub const NONE: Self = Self { padding: false, collation: false };
}

impl<'a> Emitter<'a> {
    /// Whether the source tells apart values of `term` that its collation takes for equal.
    pub fn collation_merges_values(self, term: Term<'a>) -> bool {
        term.inexact_collation && self.source.collation == Collation::Exact
    }

    /// The same text under no collation.
    pub fn uncollated(self, term: Term<'a>) -> Result<Term<'a>> {
        Ok(Term { inexact_collation: false, ..self.emit_template(Meaning::Uncollated, TEXT, &[term])? })
    }

    /// `term` in a form whose comparison on the target sees the `ignored` differences. It is only for comparing: a `!`
    /// may be appended, so that trailing spaces count.
    pub fn strict(self, ignored: IgnoredDifferences, term: Term<'a>) -> Result<Term<'a>> {
        // A literal or an argument takes the collation of what it is compared with.
        self.strict_column(
            IgnoredDifferences { collation: ignored.collation && (term.collated || !term.constant), ..ignored },
            term,
        )
    }

    /// The same as a column of a query, where a literal too has a collation of its own.
    pub fn strict_column(self, ignored: IgnoredDifferences, term: Term<'a>) -> Result<Term<'a>> {
        let term = if ignored.padding { self.join(&[term, self.string("!")])? } else { term };
        if ignored.collation { self.uncollated(term) } else { Ok(term) }
    }

    /// Further keys for rows that are grouped, ranked or told apart by `key`, where `key` alone would merge some that
    /// the source keeps apart.
    pub fn tie_breakers(self, key: Term<'a>) -> Result<Vec<Term<'a>>> {
        let ignored = self.ignored_in_key(key)?;
        if ignored != IgnoredDifferences::NONE && key.volatile_calls != 0 {
            return Err(self.repeats_volatile());
        }
        let exact = ignored.collation.then(|| self.uncollated(key));
        exact.into_iter().chain(ignored.padding.then(|| self.length(key))).collect()
    }

    /// `left op right`, for `<`, `<=`, `>` or `>=`, and texts that differ only in ways that the target ignores.
    fn order_of_equals(self, ignored: IgnoredDifferences, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if !ignored.collation {
            return self.compare_natively(op, self.length(left)?, self.length(right)?);
        }
        let [left, right] =
            [left, right].map(|term| self.strict(IgnoredDifferences { padding: false, ..ignored }, term));
        self.ordered(IgnoredDifferences { collation: false, ..ignored }, op, left?, right?)
    }

    /// `left op right` for `<`, `<=`, `>` or `>=`, where the `ignored` differences count. An index can serve the first
    /// half.
    pub fn ordered(self, ignored: IgnoredDifferences, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if ignored == IgnoredDifferences::NONE {
            return self.compare_natively(op, left, right);
        }
        let inclusive = if matches!(op, Op::Lt | Op::LtEq) { Op::LtEq } else { Op::GtEq };
        let decided =
            self.or(self.compare_natively(Op::NotEq, left, right)?, self.order_of_equals(ignored, op, left, right)?)?;
        self.and(self.compare_natively(inclusive, left, right)?, decided)
    }

    /// What the target ignores when it groups rows by `key`, and the source does not.
    pub fn ignored_in_key(self, key: Term<'a>) -> Result<IgnoredDifferences> {
        self.check_collation(&[key])?;
        if key.constant || key.digits {
            return Ok(IgnoredDifferences::NONE);
        }
        let default_is_inexact = !key.collated && key.family().is_text() && self.adds_collation();
        let only_target_pads = self.target.padding == Padding::Always && self.source.padding != Padding::Always;
        Ok(IgnoredDifferences {
            padding: key.family() == Family::Text && only_target_pads,
            collation: self.collation_merges_values(key) || default_is_inexact,
        })
    }

    /// Whether the source puts values of `key` that differ only in trailing spaces in one group, and the target may
    /// not.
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

    /// Whether `term` is text that comes from no column, whose case the source ignores and the target does not.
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

    /// As [`Emitter::check_collation`] for the first of `terms` against the others, unless those are literals without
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
