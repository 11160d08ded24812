//! Expressions: finds what each node means, and hands its operands to [`super::value`].

use super::Translator;
use super::value::{BIGINT, Flaw, Term, Writer, period};
use crate::bind::argument;
use crate::diagnostic::Result;
use crate::dialect::behaviour::{Decimals, Padding};
use crate::dialect::construct::Part;
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Feature, Op, Operator};
use crate::tree::bound::{Bound, Expr, Reference};
use crate::tree::expr::{Case, Kind, ListKind, Literal, Set, SubqueryUse, TypeName, TypePart};
use crate::types::{Family, Value};

impl<'a> Translator<'a, '_> {
    pub(super) fn expr(&mut self, expr: Expr<'a>) -> Result<Term<'a>> {
        let term = self.binder.meter.descend(|| match self.grouped(expr, false)? {
            Some(key) => Ok(key),
            None => self.operation(self.writer(expr.span), expr),
        })?;
        // An operation that was folded down to its column is still not that column.
        Ok(Term { affinity: term.affinity && matches!(expr.kind, Kind::Name(_) | Kind::Subquery(..)), ..term })
    }

    pub(super) fn exprs(&mut self, exprs: impl IntoIterator<Item = Expr<'a>>) -> Result<Vec<Term<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: Expr<'a>) -> Result<Term<'a>> {
        self.writer(expr.span).condition(self.expr(expr)?)
    }

    pub(super) fn stored(&mut self, expr: Expr<'a>) -> Result<Term<'a>> {
        self.writer(expr.span).stored(self.expr(expr)?)
    }

    pub(super) fn key(&mut self, expr: Expr<'a>) -> Result<Term<'a>> {
        self.writer(expr.span).key(self.expr(expr)?)
    }

    fn operation(&mut self, w: Writer<'a>, expr: Expr<'a>) -> Result<Term<'a>> {
        match expr.kind {
            Kind::Literal(literal) => w.literal(literal),
            Kind::Name(Reference::Column(relation, field)) => self.column(expr, relation, field),
            Kind::Name(Reference::Open(..) | Reference::Star(_)) => Ok(self.open_column(expr)),
            Kind::Name(Reference::Row(_)) => Err(w.refuse(Topic::Documents, "A whole row as one value")),
            Kind::Name(_) => Err(w.refuse(Topic::Paging, "An expression over a result column's name")),
            Kind::Parameter(_) => {
                let float = expr.ty.family == Family::Decimal && w.target.decimals == Decimals::Floats;
                Ok(Term { constant: true, float, ..Term::new(expr, expr.ty) })
            }
            Kind::NextValue(_)
                if [Feature::NextValueFor, Feature::NextvalCall, Feature::NextvalSuffix].iter().any(|f| w.has(*f)) =>
            {
                Ok(self.drawn(Term::new(expr, BIGINT)))
            }
            Kind::NextValue(_) | Kind::Default | Kind::Value(..) | Kind::LastId(_) => {
                Err(w.refuse(Topic::Numbers, "A sequence's next value or DEFAULT"))
            }
            _ if let Some(period) = self.period(w, expr)? => w.duration(&period),
            Kind::Typed(name, text) => typed_literal(w, name, text),
            Kind::Cast { operand, to, or_null: false } => w.cast(self.expr(operand)?, to),
            Kind::Cast { .. } => Err(w.refuse(Topic::Casts, "TRY_CAST")),
            Kind::Prefix(op, operand) | Kind::Postfix(op, operand) => unary(w, op, self.expr(operand)?),
            Kind::Binary(op, left, right) => self.binary(w, op, left, right),
            Kind::Escaped { op, subject, pattern, escape } => {
                like(w, op, self.expr(subject)?, self.expr(pattern)?, Some(self.expr(escape)?))
            }
            Kind::Between { op, subject, low, high } if matches!(op.op, Op::Between | Op::NotBetween) => {
                let test = w.between(self.expr(subject)?, self.expr(low)?, self.expr(high)?)?;
                w.negated_if(op.op == Op::NotBetween, test)
            }
            Kind::Between { op, .. } => Err(unknown_operator(w, op)),
            Kind::InList(op, subject, list) => w.negated_if(op.op == Op::NotIn, self.among(w, subject, list)?),
            Kind::InQuery(op, subject, query) => {
                w.negated_if(op.op == Op::NotIn, self.quantified(w, Op::Eq, subject, query)?)
            }
            Kind::Quantified { op, all, left, set } => self.any_or_all(w, op, all, left, set),
            Kind::Subquery(SubqueryUse::Scalar, query) => self.scalar_subquery(w, query),
            Kind::Subquery(SubqueryUse::Exists, query) => {
                let before = self.draws;
                let output = self.query(query)?;
                Ok(Term { volatile: self.drawn_since(before), ..output.exists(w) })
            }
            Kind::Subquery(SubqueryUse::Singular, _) => Err(w.refuse(Topic::Queries, "SINGULAR")),
            Kind::Case(case) => self.case(w, case),
            Kind::Call(call) => self.call(w, call, expr.ty),
            Kind::Interval(..) => Err(w.refuse(Topic::Dates, "This form of interval")),
            Kind::Collate(..) => Err(w.refuse(Topic::Text, "COLLATE")),
            Kind::List(..) | Kind::Field(..) => Err(w.refuse(Topic::Queries, "A row value here")),
            Kind::Array(_) | Kind::Subscript(..) | Kind::Subquery(SubqueryUse::Array, _) => {
                Err(w.refuse(Topic::Documents, "An array"))
            }
        }
    }

    /// Marks a term that must be evaluated only once.
    pub(super) fn drawn(&mut self, term: Term<'a>) -> Term<'a> {
        self.draws += 1;
        Term { constant: false, volatile: self.drawn_since(self.draws - 1), ..term }
    }

    fn binary(&mut self, w: Writer<'a>, op: &'static Operator, left: Expr<'a>, right: Expr<'a>) -> Result<Term<'a>> {
        match (op.op, row(left).zip(row(right))) {
            (Op::Eq | Op::NotEq, Some((left, right))) => {
                return w.negated_if(op.op == Op::NotEq, self.rows_equal(w, left, right)?);
            }
            (Op::Lt | Op::LtEq | Op::Gt | Op::GtEq, Some((left, right))) if left.len() == right.len() => {
                return self.rows_ordered(w, op.op, left, right);
            }
            _ => {}
        }
        if matches!(op.op, Op::Add | Op::Subtract) {
            if let Some(period) = self.period(w, right)? {
                return w.add_period(self.expr(left)?, &period, if op.op == Op::Add { 1 } else { -1 });
            }
            if let Some(period) = self.period(w, left)?.filter(|_| op.op == Op::Add) {
                return w.add_period(self.expr(right)?, &period, 1);
            }
        }
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        let either = |test: fn(Family) -> bool| test(left.family()) || test(right.family());
        match op.op {
            Op::And | Op::Or => w.connect(op.op, left, right),
            Op::Xor => w.compare(Op::NotEq, w.condition(left)?, w.condition(right)?),
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::Distinct | Op::NotDistinct => {
                w.compare(op.op, left, right)
            }
            Op::Like | Op::NotLike | Op::ILike | Op::NotILike => like(w, op, left, right, None),
            Op::Concat => w.concat_operator(left, right),
            Op::Add if w.dialect.typing.plus_concatenates && either(Family::is_text) && !either(Family::is_number) => {
                w.concat_operator(left, right)
            }
            Op::Add | Op::Subtract if either(Family::is_moment) => w.moment_arithmetic(op.op, left, right),
            Op::Power => {
                let exact = either(|family| family == Family::Decimal) && !either(|family| family == Family::Float);
                let power = w.real(Meaning::Power, &[w.number(left)?, w.number(right)?])?;
                Ok(w.real_result(power, if exact { Family::Decimal } else { Family::Float }))
            }
            Op::Add
            | Op::Subtract
            | Op::Multiply
            | Op::Divide
            | Op::IntegerDivide
            | Op::Modulo
            | Op::BitAnd
            | Op::BitOr => w.arithmetic(op.op, left, right),
            _ => Err(unknown_operator(w, op)),
        }
    }

    /// The counts of units in an interval that is written out, or multiplied by a number.
    pub(super) fn period(&mut self, w: Writer<'a>, expr: Expr<'a>) -> Result<Option<Vec<(Part, Term<'a>)>>> {
        let unread = || w.refuse(Topic::Dates, "This form of interval");
        let is_interval = |expr: Expr<'a>| match expr.kind {
            Kind::Typed(name, _) | Kind::Cast { to: name, .. } => name.ty.family == Family::Interval,
            kind => matches!(kind, Kind::Interval(..)),
        };
        let (name, text) = match expr.kind {
            Kind::Interval(count, unit) => {
                return Ok(Some(vec![(w.source.part(unit).ok_or_else(unread)?, w.integer(self.expr(count)?)?)]));
            }
            Kind::Binary(op, a, b) if op.op == Op::Multiply && is_interval(a) != is_interval(b) => {
                let (interval, factor) = if is_interval(a) { (a, b) } else { (b, a) };
                let (period, factor) = (self.period(w, interval)?.ok_or_else(unread)?, w.integer(self.expr(factor)?)?);
                let used = period.into_iter().filter(|(part, count)| count.known != Some(0) || *part == Part::Day);
                let scaled = used.map(|(part, count)| Ok((part, w.calculate(Op::Multiply, factor, count)?)));
                return scaled.collect::<Result<_>>().map(Some);
            }
            _ if !is_interval(expr) => return Ok(None),
            Kind::Typed(name, text) => (name, text),
            Kind::Cast { operand, to, .. } if let Kind::Literal(Literal::String(text)) = operand.kind => (to, text),
            _ => return Err(unread()),
        };
        let unit = match name.parts {
            [] => None,
            [TypePart::Words(unit)] | [TypePart::Words(unit), TypePart::Sizes(..)] if !text.contains(' ') => {
                Some(*unit)
            }
            _ => return Err(unread()),
        };
        let counts = period(w.source, text, unit).ok_or_else(unread)?;
        Ok(Some(counts.map(|(part, count)| (part, w.int(count))).into()))
    }

    fn rows_equal(&mut self, w: Writer<'a>, left: &'a [Expr<'a>], right: &'a [Expr<'a>]) -> Result<Term<'a>> {
        if left.len() != right.len() {
            return Err(w.refuse(Topic::Queries, "A comparison of rows of different lengths"));
        }
        left.iter()
            .zip(right)
            .try_fold(w.truth(true), |all, (a, b)| w.and(all, w.compare(Op::Eq, self.expr(a)?, self.expr(b)?)?))
    }

    /// The first pair that is not equal decides.
    fn rows_ordered(&mut self, w: Writer<'a>, op: Op, left: &'a [Expr<'a>], right: &'a [Expr<'a>]) -> Result<Term<'a>> {
        let strict = if matches!(op, Op::Lt | Op::LtEq) { Op::Lt } else { Op::Gt };
        left.iter().zip(right).try_rfold(w.truth(op != strict), |rest, (a, b)| {
            let (a, b) = (self.expr(a)?, self.expr(b)?);
            w.or(w.compare(strict, a, b)?, w.and(w.compare(Op::Eq, a, b)?, rest)?)
        })
    }

    fn among(&mut self, w: Writer<'a>, subject: Expr<'a>, list: &'a [Expr<'a>]) -> Result<Term<'a>> {
        if let Some(subject) = row(subject) {
            let equal = |any, item| w.or(any, self.rows_equal(w, subject, row(item).unwrap_or_default())?);
            return list.iter().copied().try_fold(w.truth(false), equal);
        }
        let mut terms = self.exprs([subject].into_iter().chain(list.iter().copied()))?;
        let is_list = |term: &Term<'a>| match term.expr.kind {
            Kind::Parameter(name) => argument(self.binder.options.arguments, name, w.build.span).is_ok_and(|a| a.list),
            _ => false,
        };
        if !terms.iter().any(is_list) {
            return w.among(terms);
        }
        // A list stands for several values, so nothing can be wrapped around it.
        let alike = |test: fn(Family) -> bool| terms.iter().all(|term| test(term.family()));
        if !alike(Family::is_number)
            && !alike(Family::is_text)
            && terms.iter().any(|term| term.family() != terms[0].family())
        {
            return Err(w.mismatch(Topic::Casts, "A comparison with a list", &terms));
        }
        w.check_comparison(&terms)?;
        terms[0] = w.stored(terms[0])?;
        let collation = terms.iter().any(|term| w.is_too_loose(*term));
        let found = w.listed_without(Flaw { collation, ..Flaw::NONE }, &terms)?;
        if terms[0].family() != Family::Text
            || w.target.padding != Padding::Always
            || w.source.padding == Padding::Always
        {
            return Ok(found);
        }
        // The target ignores trailing spaces, and the list cannot be marked. Without any on either side it is right.
        let values = terms.iter().flat_map(|term| match term.expr.kind {
            Kind::Parameter(name) => {
                argument(self.binder.options.arguments, name, w.build.span).map_or(&[][..], |a| &a.values)
            }
            _ => &[],
        });
        let spaced = values.into_iter().any(|item| matches!(&item.value, Value::Text(text) if text.ends_with(' ')));
        if spaced
            || terms[1..].iter().any(|term| !is_list(term) && term.string().is_none_or(|text| text.ends_with(' ')))
        {
            return Err(w.refuse(Topic::Text, "A list with text that may end in a space"));
        }
        let trimmed = w.say(Meaning::TrimSpacesRight, terms[0].ty, &terms[..1])?;
        w.and(found, w.test(Op::Eq, w.length(terms[0])?, w.length(trimmed)?)?)
    }

    fn any_or_all(
        &mut self,
        w: Writer<'a>,
        op: &'static Operator,
        all: bool,
        left: Expr<'a>,
        set: Set<'a, Bound>,
    ) -> Result<Term<'a>> {
        if let Set::Values([only]) = set
            && let Kind::Array(patterns) = only.kind
            && matches!(op.op, Op::Like | Op::NotLike | Op::ILike | Op::NotILike)
        {
            let (left, connective) = (self.expr(left)?, if all { Op::And } else { Op::Or });
            return patterns.iter().try_fold(w.truth(all), |sum, pattern| {
                w.connect(connective, sum, like(w, op, left, self.expr(pattern)?, None)?)
            });
        }
        // `x > ALL s` is `NOT (x <= ANY s)`.
        let pairs = [(Op::Eq, Op::NotEq), (Op::Lt, Op::GtEq), (Op::Gt, Op::LtEq)];
        let opposite = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|(own, _)| *own == op.op);
        let (own, opposite) =
            opposite.ok_or_else(|| w.refuse(Topic::Patterns, format_args!("{} with ANY or ALL", op.text)))?;
        let op = if all { opposite } else { own };
        let list = match set {
            Set::Query(query) => return w.negated_if(all, self.quantified(w, op, left, query)?),
            Set::Values([only]) if let Kind::Array(items) = only.kind => items,
            Set::Values(_) if w.dialect.has(Feature::Arrays, &Default::default()) => {
                return Err(w.refuse(Topic::Documents, "An array"));
            }
            Set::Values(values) => values,
        };
        if op == Op::Eq {
            return w.negated_if(all, self.among(w, left, list)?);
        }
        let left = self.expr(left)?;
        w.negated_if(
            all,
            list.iter().try_fold(w.truth(false), |any, item| w.or(any, w.compare(op, left, self.expr(item)?)?))?,
        )
    }

    fn case(&mut self, w: Writer<'a>, case: &'a Case<'a, Bound>) -> Result<Term<'a>> {
        let subject = case.subject.map(|subject| self.expr(subject)).transpose()?;
        let mut branches = Vec::with_capacity(case.branches.len());
        for (when, then) in case.branches {
            let when = self.expr(when)?;
            branches.push((subject.map_or(Ok(when), |subject| w.compare(Op::Eq, subject, when))?, self.expr(then)?));
        }
        let otherwise = case.otherwise.map(|otherwise| self.expr(otherwise)).transpose()?;
        self.labels.note(branches.iter().map(|(_, result)| *result).chain(otherwise));
        w.source_case(&branches, otherwise)
    }
}

/// The values of `(a, b)`.
pub(super) fn row<'a>(expr: Expr<'a>) -> Option<&'a [Expr<'a>]> {
    if let Kind::List(ListKind::Tuple | ListKind::Row, items) = expr.kind { Some(items) } else { None }
}

fn typed_literal<'a>(w: Writer<'a>, name: &TypeName<'a>, text: &'a str) -> Result<Term<'a>> {
    match name.ty.family {
        family @ (Family::Date | Family::Timestamp) if name.parts.is_empty() => w.moment_literal(text, Some(family)),
        Family::Time if name.parts.is_empty() => w.time_literal(text),
        _ => w.cast(w.string_literal(text)?, name),
    }
}

fn unary<'a>(w: Writer<'a>, op: &'static Operator, operand: Term<'a>) -> Result<Term<'a>> {
    match op.op {
        Op::Not => w.not(operand),
        Op::Negate | Op::Plus => w.sign(op.op, operand),
        Op::IsNull | Op::IsNotNull => w.null_test(op.op, operand),
        Op::IsTrue | Op::IsNotTrue => w.negated_if(op.op == Op::IsNotTrue, w.is_true(operand)?),
        Op::IsFalse | Op::IsNotFalse => w.negated_if(op.op == Op::IsNotFalse, w.is_true(w.not(operand)?)?),
        _ => Err(unknown_operator(w, op)),
    }
}

fn like<'a>(
    w: Writer<'a>,
    op: &'static Operator,
    subject: Term<'a>,
    pattern: Term<'a>,
    escape: Option<Term<'a>>,
) -> Result<Term<'a>> {
    match op.op {
        Op::Like | Op::NotLike | Op::ILike | Op::NotILike => {
            let test = w.like(subject, pattern, escape, matches!(op.op, Op::ILike | Op::NotILike))?;
            w.negated_if(matches!(op.op, Op::NotLike | Op::NotILike), test)
        }
        _ => Err(unknown_operator(w, op)),
    }
}

fn unknown_operator(w: Writer<'_>, op: &Operator) -> crate::Diagnostic {
    let topic = match op.op {
        Op::OtherTest if !op.text.contains(['@', '?', '&']) => Topic::Patterns,
        Op::OtherTest | Op::JsonGet | Op::JsonGetText | Op::Other => Topic::Documents,
        Op::AtTimeZone => Topic::Dates,
        Op::OuterJoin => Topic::Queries,
        _ => Topic::Numbers,
    };
    w.refuse(topic, format_args!("The operator {}", op.text))
}
