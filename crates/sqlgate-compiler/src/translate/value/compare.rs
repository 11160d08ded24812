//! Comparisons. Operands are converted as the source would convert them. The order of texts is left to the target
//! column's collation, but which texts are equal follows the source: see `collation.rs`.

use super::{Alphabet, BOOLEAN, Emitter, IgnoredDifferences, TEXT, Term};
use crate::diagnostic::Result;
use crate::dialect::behaviour::{Booleans, Chars, Matching, Moments, Padding};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{MixedText, Op};
use crate::tree::bound::Bound;
use crate::tree::expr::Kind;
use crate::types::Family;

impl<'a> Emitter<'a> {
    pub fn compare(self, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if matches!(op, Op::Distinct | Op::NotDistinct) {
            return self.negated_if(op == Op::Distinct, self.not_distinct(left, right)?);
        }
        let mut pair = [left, right];
        self.check_order(op, &pair)?;
        let ignored = self.comparable(&mut pair)?;
        let [left, right] = pair;
        let native = self.compare_natively(op, pair[0], pair[1])?;
        if ignored == IgnoredDifferences::NONE {
            return Ok(native);
        }
        let strict = || self.compare_natively(op, self.strict(ignored, left)?, self.strict(ignored, right)?);
        match op {
            // The plain comparison stays, so that an index can serve it.
            Op::Eq if (left.is_column() || right.is_column()) && left.volatile_calls | right.volatile_calls == 0 => {
                self.and(native, strict()?)
            }
            Op::Eq | Op::NotEq => strict(),
            _ => self.ordered(ignored, op, left, right),
        }
    }

    /// Refuses `<` and the like between texts that come from no column, if they hold punctuation or accents. The
    /// default collations of MySQL and SQL Server sort those in an order that no other engine reproduces.
    pub fn check_order(self, op: Op, terms: &[Term<'a>]) -> Result<()> {
        let by_default = self.source.matching == Matching::Collation
            && terms.iter().all(|term| term.family().is_text() && !term.collated);
        if by_default && !matches!(op, Op::Eq | Op::NotEq) && terms.iter().any(|term| term.alphabet > Alphabet::Plain) {
            return Err(self.refuse(Topic::Text, "Ordering punctuation or accents in text of no column"));
        }
        Ok(())
    }

    fn not_distinct(self, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let both_null = self.and(self.null_test(Op::IsNull, left)?, self.null_test(Op::IsNull, right)?)?;
        if left.is_null() || right.is_null() {
            return Ok(both_null);
        }
        let mut pair = [left, right];
        if self.comparable(&mut pair)? == IgnoredDifferences::NONE && self.target.booleans != Booleans::Conditions {
            return Ok(Term { nullable: false, ..self.binary(Op::NotDistinct, BOOLEAN, pair[0], pair[1])? });
        }
        self.is_true(self.or(self.compare(Op::Eq, left, right)?, both_null)?)
    }

    pub fn between(self, subject: Term<'a>, low: Term<'a>, high: Term<'a>) -> Result<Term<'a>> {
        let mut terms = [subject, low, high];
        self.check_order(Op::Between, &terms)?;
        if needs_pairwise_comparison(&terms)
            || self.comparable(&mut terms)? != IgnoredDifferences::NONE
            || terms.iter().any(|term| term.is_null())
        {
            let test = self.and(self.compare(Op::GtEq, subject, low)?, self.compare(Op::LtEq, subject, high)?)?;
            return Ok(Term { confuses_null_and_false: low.nullable || high.nullable, ..test });
        }
        let [subject, low, high] = terms.map(|term| term.expr);
        let test = self.predicate(Kind::Between { op: self.operator(Op::Between)?, subject, low, high }, &terms)?;
        Ok(Term { confuses_null_and_false: terms[1].nullable || terms[2].nullable, ..test })
    }

    /// Whether the first of `terms` is among the others.
    pub fn in_list(self, mut terms: Vec<Term<'a>>) -> Result<Term<'a>> {
        terms.iter_mut().skip(1).for_each(|item| item.affinity = false);
        if let [subject, list @ ..] = &terms[..]
            && needs_pairwise_comparison(&terms)
        {
            return list
                .iter()
                .try_fold(self.truth(false), |any, item| self.or(any, self.compare(Op::Eq, *subject, *item)?));
        }
        let ignored = self.comparable(&mut terms)?;
        self.strict_in_list(ignored, &terms)
    }

    /// The target's `IN`, made to see the `ignored` differences. On a column the plain test stays too, so that an index
    /// can serve it.
    pub fn strict_in_list(self, ignored: IgnoredDifferences, terms: &[Term<'a>]) -> Result<Term<'a>> {
        if ignored == IgnoredDifferences::NONE {
            return self.native_in_list(terms);
        }
        let strict =
            self.native_in_list(&terms.iter().map(|term| self.strict(ignored, *term)).collect::<Result<Vec<_>>>()?)?;
        if terms[0].is_column() { self.and(self.native_in_list(terms)?, strict) } else { Ok(strict) }
    }

    /// The target's own `IN`, cut into lists of 1,000 values, which is Oracle's limit.
    pub fn native_in_list(self, terms: &[Term<'a>]) -> Result<Term<'a>> {
        let Some((subject, list)) = terms.split_first() else { return Ok(self.truth(false)) };
        if subject.is_null() && !list.is_empty() {
            return Ok(self.null(BOOLEAN));
        }
        list.chunks(1000).try_fold(self.truth(false), |any, list| {
            let kind = Kind::InList(self.operator(Op::In)?, subject.expr, self.exprs(list));
            self.or(any, self.predicate(kind, &[&[*subject], list].concat())?)
        })
    }

    pub fn predicate(self, kind: Kind<'a, Bound>, operands: &[Term<'a>]) -> Result<Term<'a>> {
        Ok(Term { predicate: true, ..self.make(kind, BOOLEAN, operands)? })
    }

    /// Converts `terms` so that the target's operators compare them as the source's do. Returns the differences that
    /// the target would still ignore, which the caller must make up for.
    pub fn comparable(self, terms: &mut [Term<'a>]) -> Result<IgnoredDifferences> {
        self.check_comparison(terms)?;
        let values: Vec<_> = terms.iter().copied().filter(|term| term.family() != Family::Null).collect();
        let untyped = |term: &Term<'a>| {
            term.string().is_some() || term.family().is_text() && matches!(term.expr.kind, Kind::Parameter(_))
        };
        let anchor = values.iter().copied().find(|term| !untyped(term));
        let all = |test: fn(Family) -> bool| values.iter().all(|term| untyped(term) || test(term.family()));
        let by_affinity = self.dialect.typing.mixed_text == MixedText::Stays;
        let mut each = |convert: &dyn Fn(Term<'a>) -> Result<Term<'a>>| {
            for term in terms.iter_mut() {
                *term = if term.family() == Family::Null { self.null(term.ty) } else { convert(*term)? };
            }
            Ok(IgnoredDifferences::NONE)
        };
        let Some(anchor) = anchor.filter(|_| !all(Family::is_text)) else {
            let (ignored, convert) = self.comparable_text(&values);
            return each(&convert).map(|_| ignored);
        };
        // The first value is compared with each of the others.
        let declared = anchor.affinity && (values[0].affinity || values.len() == 2);
        // On MySQL and SQLite a boolean is a number, and `'true'` does not spell one.
        let numeric = self.source.booleans == Booleans::Numbers && values.iter().any(untyped);
        let spells_number = |term: &Term<'a>| term.string().is_some_and(|text| text.trim().parse::<f64>().is_ok());
        match anchor.family() {
            Family::Boolean if !numeric && all(|family| family == Family::Boolean) => {
                each(&|term| match term.family() {
                    Family::Boolean => self.scalar(term),
                    _ => self.read_literal(term, Family::Boolean),
                })
            }
            _ if all(|family| family.is_number() || family == Family::Boolean)
                && (!by_affinity || declared || !values.iter().any(untyped)) =>
            {
                each(&|term| self.round_for_comparison(self.number(term)?))
            }
            // On SQLite, a date column's affinity makes a number of `'2024'`, and all text sorts after all numbers.
            _ if all(Family::is_moment)
                && by_affinity
                && values.iter().any(|term| term.affinity)
                && values.iter().any(spells_number) =>
            {
                Err(self.refuse(Topic::Dates, "A comparison of a date column with text that spells a number"))
            }
            _ if all(Family::is_moment) => each(&self.comparable_moments(&values)),
            // On SQLite, a text column's affinity makes text of a number.
            Family::Text
                if by_affinity && values[0].affinity && values[1..].iter().all(|term| term.known.is_some()) =>
            {
                each(&|term| self.text(term))?;
                Ok(IgnoredDifferences {
                    collation: self.collation_merges_values(values[0]),
                    ..IgnoredDifferences::NONE
                })
            }
            family @ (Family::Time | Family::Uuid | Family::Binary | Family::Other | Family::Interval)
                if values.iter().all(|term| untyped(term) || term.family() == family) =>
            {
                each(&|term| match term.string() {
                    Some(_) => self.read_literal(term, family),
                    None => Ok(term),
                })?;
                // An enum has a collation on MySQL, and PostgreSQL's `citext` acts as if it had one.
                Ok(IgnoredDifferences {
                    collation: values.iter().any(|term| self.collation_merges_values(*term)),
                    ..IgnoredDifferences::NONE
                })
            }
            _ => Err(self.mismatch(Topic::Casts, "A comparison", &values)),
        }
    }

    fn comparable_moments(self, values: &[Term<'a>]) -> impl Fn(Term<'a>) -> Result<Term<'a>> + use<'a> {
        let has_time = |term: &Term<'a>| match term.string() {
            Some(text) => text.trim().len() > 10,
            None => term.family() != Family::Date,
        };
        let timed = values.iter().any(has_time);
        let alike = values.iter().all(|term| has_time(term) == has_time(&values[0]));
        let full = |term: &Term<'a>| match term.string() {
            Some(text) => text.len() == 10 || text.len() == 19 && !text.contains('T'),
            None => term.family().is_moment(),
        };
        let as_text = self.source.moments == Moments::Text && !(alike && values.iter().all(full));
        // On PostgreSQL and SQL Server, a literal takes its neighbour's type, so beside a date it loses its time.
        let dated = self.dialect.typing.mixed_text == MixedText::Converts
            && values.iter().all(|term| term.family().is_text() || term.family() == Family::Date);
        // SQLite stores moments as text, and one column may have a `T` before the time where another has a space.
        let normalize = self.target.moments == Moments::Text && (timed || !values.iter().all(|term| term.as_stored));
        move |term| {
            let family = if timed && !dated { Family::Timestamp } else { Family::Date };
            match term.family() {
                _ if as_text => self.emit_template(Meaning::Exact, TEXT, &[self.text(term)?]),
                _ if term.string().is_some() => self.read_literal(term, family),
                Family::Text | Family::Char => self.parse_moment(term, family),
                _ if !normalize => Ok(term),
                _ if family == Family::Date => self.as_date(term),
                _ => self.as_timestamp(term),
            }
        }
    }

    fn comparable_text(
        self,
        values: &[Term<'a>],
    ) -> (IgnoredDifferences, impl Fn(Term<'a>) -> Result<Term<'a>> + use<'a>) {
        let is_char = |term: &Term<'a>| term.family() == Family::Char;
        let fixed = |term: &Term<'a>| is_char(term) || term.string().is_some();
        let ignore = match (self.source.padding, self.source.chars) {
            (Padding::Always, _) => true,
            // PostgreSQL reads a VARCHAR beside a CHAR as a CHAR, but not a TEXT.
            (Padding::OfChars, Chars::Insignificant) => {
                values.iter().any(is_char) && values.iter().all(|term| fixed(term) || term.ty.size.is_some())
            }
            (Padding::OfChars, _) => values.iter().all(fixed),
            (Padding::Never, _) => {
                values.iter().all(|term| is_char(term) || term.string().is_some_and(|text| !text.ends_with(' ')))
            }
        };
        let target_ignores = match (self.target.padding, self.target.chars) {
            (Padding::Always, _) => true,
            (Padding::OfChars, Chars::Insignificant) => {
                values.iter().any(|term| is_char(term) && term.as_stored)
                    && values.iter().all(|term| is_char(term) && term.as_stored || term.string().is_some())
            }
            (Padding::OfChars, _) => {
                values.iter().all(|term| is_char(term) && term.as_stored || term.string().is_some())
            }
            (Padding::Never, _) => false,
        };
        // SQLite pads nothing, so two CHAR columns are compared as they are, which keeps joins fast.
        let plain = self.target.chars == Chars::AsStored && values.iter().all(|term| is_char(term) && term.as_stored);
        // With no column, no collation of the data applies.
        let free = !values.iter().any(|term| term.collated);
        let folds = [self.source, self.target].map(|side| free && side.matching == Matching::Collation);
        let convert = move |term: Term<'a>| {
            let term = match ignore {
                true if target_ignores || plain => term,
                true => self.unpadded(term)?,
                false => self.text(term)?,
            };
            match folds {
                [true, false] => self.caseless(term),
                [false, true] => self.emit_template(Meaning::Exact, TEXT, &[term]),
                _ => Ok(term),
            }
        };
        let collation = values.iter().any(|term| self.collation_merges_values(*term));
        (IgnoredDifferences { padding: target_ignores && !ignore, collation }, convert)
    }
}

/// Whether padding may count in one comparison of the first of `terms` and not in another.
fn needs_pairwise_comparison(terms: &[Term<'_>]) -> bool {
    terms.iter().any(|term| term.family() == Family::Char) && terms.iter().skip(1).any(|term| term.string().is_none())
}
