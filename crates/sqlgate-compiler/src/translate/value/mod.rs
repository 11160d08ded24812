//! Values in the target's terms, and what each operation of the source makes of them. Nothing here walks a tree.

mod arithmetic;
mod calendar;
mod cast;
mod collation;
mod compare;
mod convert;
mod date;
mod date_function;
mod format;
mod literal;
mod logic;
mod maths;
mod pattern;
mod rounding;
mod substring;
mod text;

use std::fmt::Display;

pub(super) use collation::Flaw;
pub(super) use literal::period;
pub(crate) use literal::{iso_date, iso_time};
pub(super) use logic::one_of;

use crate::diagnostic::{Diagnostic, Result};
use crate::dialect::behaviour::{Behaviour, Booleans};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Dialect, Feature, Op, Operator};
use crate::schema::Server;
use crate::tree::bound::{Bound, Callee, Expr};
use crate::tree::build::Build;
use crate::tree::expr::{self, Arg, Call, Kind, Literal};
use crate::types::{Family, Type};

pub(super) const BOOLEAN: Type = Type::of(Family::Boolean);
pub(super) const INTEGER: Type = Type::of(Family::Integer);
pub(super) const BIGINT: Type = Type { size: Some(8), ..INTEGER };
pub(super) const FLOAT: Type = Type::of(Family::Float);
pub(super) const TEXT: Type = Type::of(Family::Text);
pub(super) const DATE: Type = Type::of(Family::Date);
pub(super) const TIMESTAMP: Type = Type::of(Family::Timestamp);

pub(super) const fn decimal(scale: Option<u8>) -> Type {
    Type { scale, ..Type::of(Family::Decimal) }
}

/// An expression of the target, with the type that it has in the source and what is known of its values.
/// An interval is held as a number of microseconds.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub expr: Expr<'a>,
    pub ty: Type,
    /// The value of an integer or a boolean, if it is known now.
    pub known: Option<i64>,
    pub nullable: bool,
    /// The same in every row.
    pub constant: bool,
    /// It holds an aggregate.
    pub aggregated: bool,
    /// It holds a window function. On a single row, MySQL's NULLIF, GREATEST and LEAST make that count the row twice.
    pub windowed: bool,
    /// One bit for each volatile call in it.
    pub volatile: u64,
    /// Written as a condition, which some engines do not take as a value.
    pub predicate: bool,
    /// A condition that [`Behaviour::rough_predicates`] is about.
    pub rough: bool,
    /// As a table holds it, in whatever form.
    pub raw: bool,
    /// A column itself, whose declared type a source with affinity applies to what it is compared with.
    pub affinity: bool,
    /// It takes a column's collation.
    pub collated: bool,
    /// That collation takes some different texts for equal.
    pub loose: bool,
    /// That collation takes other texts for equal than the source's default one does.
    pub foreign_collation: bool,
    /// An integer that the target holds unsigned.
    pub unsigned: bool,
    /// A decimal that the target holds as a float.
    pub float: bool,
    pub excess: Excess,
    /// A decimal whose scale differs from row to row.
    pub ragged: bool,
    pub integers: Integers,
    /// A moment that is known to lie centuries from both ends of the calendar.
    pub midway: bool,
    /// Text made only of digits.
    pub digits: bool,
    pub alphabet: Alphabet,
    /// Text that [`Behaviour::sorts_unbounded_text`] is about.
    pub unbounded: bool,
}

/// The characters of the literals that a text is made from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alphabet {
    /// ASCII letters, digits, and what stands between the parts of a date.
    Plain,
    /// Also other punctuation, which a collation sorts in an order of its own.
    Ascii,
    /// Also what a collation may take for another letter.
    Any,
}

impl Alphabet {
    fn of(text: &str) -> Self {
        let of_byte = |byte: u8| match byte {
            _ if byte.is_ascii_alphanumeric() || b" -./:".contains(&byte) => Self::Plain,
            ..0x80 => Self::Ascii,
            _ => Self::Any,
        };
        text.bytes().map(of_byte).max().unwrap_or(Self::Plain)
    }
}

/// Whether a decimal has digits past its type's scale, to be rounded away before it is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Excess {
    None,
    /// The error of arithmetic on floats.
    Drift,
    /// Digits that the source also keeps until the value is stored.
    Kept,
}

/// Which values of a float are integers in a source that types each value by itself, and divides them as such.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Integers {
    None,
    /// Only zero, as in `coalesce(x, 0)`, which divides as a float does.
    Zero,
    Any,
}

impl<'a> Term<'a> {
    /// A value of which nothing is known but its type.
    pub fn new(expr: Expr<'a>, ty: Type) -> Self {
        Self {
            expr,
            ty,
            known: None,
            nullable: true,
            constant: false,
            aggregated: false,
            windowed: false,
            volatile: 0,
            predicate: false,
            rough: false,
            raw: false,
            affinity: false,
            collated: false,
            loose: false,
            foreign_collation: false,
            unsigned: false,
            float: false,
            excess: Excess::None,
            ragged: false,
            integers: Integers::None,
            midway: false,
            digits: false,
            alphabet: Alphabet::Plain,
            unbounded: false,
        }
    }

    pub fn family(self) -> Family {
        self.ty.family
    }

    pub fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn or_null(self) -> Self {
        Self { nullable: true, ..self }
    }

    /// The same values, read through `expr`.
    pub fn through(self, expr: Expr<'a>) -> Self {
        Self {
            expr,
            known: None,
            constant: false,
            aggregated: false,
            windowed: false,
            volatile: 0,
            predicate: false,
            rough: false,
            ..self
        }
    }

    /// Such a source stores a whole decimal as an integer, so only a float may have none.
    pub fn integers(self) -> Integers {
        match self.family() {
            Family::Float => self.integers,
            _ if self.is_null() => Integers::None,
            _ if self.known == Some(0) => Integers::Zero,
            _ => Integers::Any,
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self.expr.kind, Kind::Literal(Literal::Null))
    }

    /// The value of a string literal.
    pub fn string(self) -> Option<&'a str> {
        match self.expr.kind {
            Kind::Literal(Literal::String(text) | Literal::Prefixed(_, text)) if self.family().is_text() => Some(text),
            _ => None,
        }
    }
}

/// Makes terms for one piece of the statement.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    /// In the target's terms.
    pub build: Build<'a>,
    pub dialect: &'static Dialect,
    pub source: &'static Behaviour,
    pub target: &'static Behaviour,
    pub server: &'a Server,
    /// The statement is a write.
    pub in_write: bool,
}

impl<'a> Writer<'a> {
    #[cold]
    pub fn refuse(self, topic: Topic, construct: impl Display) -> Diagnostic {
        let (source, target) = (self.dialect, self.build.dialect);
        let message = format!("{construct} cannot be translated from {} to {}", source.title, target.title);
        let native = (self.target.native)(topic);
        let hint = format!("Write the statement in the {} dialect, which has {native}.", target.name);
        Diagnostic::new("capability.translation", message).at(self.build.span).hint(hint)
    }

    /// Refuses `operation` on operands of these types.
    #[cold]
    pub fn mismatch(self, topic: Topic, operation: impl Display, operands: &[Term<'a>]) -> Diagnostic {
        if operands.iter().any(|term| term.family() == Family::Unknown) {
            let message = format!("{operation} cannot be translated, since the type of an operand is not known");
            let hint = format!("Give a schema snapshot, or write it in the {} dialect.", self.build.dialect.name);
            return Diagnostic::new("capability.unknown_type", message).at(self.build.span).hint(hint);
        }
        let mut families: Vec<_> = operands.iter().take(8).map(|term| term.family().title()).collect();
        families.dedup();
        self.refuse(topic, format_args!("{operation} of {}", families.join(" and ")))
    }

    pub fn has(self, feature: Feature) -> bool {
        self.build.dialect.has(feature, self.server)
    }

    pub fn template(self, meaning: Meaning) -> Result<&'static str> {
        let (title, topic) = meaning.title();
        (self.target.template)(meaning, self.server).ok_or_else(|| self.refuse(topic, title))
    }

    pub fn operator(self, op: Op) -> Result<&'static Operator> {
        self.build.operator(op)
    }

    pub fn node(self, kind: Kind<'a, Bound>, ty: Type) -> Expr<'a> {
        self.build.alloc(expr::Expr { kind, ty, span: self.build.span })
    }

    /// A node over `operands`, each listed as often as it is written.
    pub fn make(self, kind: Kind<'a, Bound>, ty: Type, operands: &[Term<'a>]) -> Result<Term<'a>> {
        self.build.meter.charge(operands.len() + 1)?;
        let mut term = Term { nullable: false, constant: true, ..Term::new(self.node(kind, ty), ty) };
        for operand in operands {
            if term.volatile & operand.volatile != 0 {
                return Err(self.repeats_volatile());
            }
            term.volatile |= operand.volatile;
            term.nullable |= operand.nullable;
            term.constant &= operand.constant;
            term.aggregated |= operand.aggregated;
            term.windowed |= operand.windowed;
            term.collated |= operand.collated && operand.family().is_text();
            if operand.family().is_text() && ty.family.is_text() {
                term.alphabet = term.alphabet.max(operand.alphabet);
                term.unbounded |= operand.unbounded;
                term.loose |= operand.loose;
                term.foreign_collation |= operand.foreign_collation;
            }
            term.rough |= operand.rough && operand.predicate;
            term.float |= operand.float && ty.family == Family::Decimal;
        }
        term.midway = term.constant && operands.iter().any(|operand| operand.midway);
        Ok(term)
    }

    pub fn repeats_volatile(self) -> Diagnostic {
        self.refuse(Topic::Numbers, "An operation that would draw its random number twice")
    }

    /// The target's SQL for `meaning`.
    pub fn say(self, meaning: Meaning, ty: Type, operands: &[Term<'a>]) -> Result<Term<'a>> {
        if operands.iter().any(|operand| operand.is_null()) {
            return Ok(self.null(ty));
        }
        self.fill(meaning, ty, operands)
    }

    /// The same, even for an operand that is NULL.
    pub fn fill(self, meaning: Meaning, ty: Type, operands: &[Term<'a>]) -> Result<Term<'a>> {
        let template = self.template(meaning)?;
        if let ("$1", [only]) = (template, operands) {
            let term = self.make(only.expr.kind, ty, operands)?;
            return Ok(Term { expr: only.expr, predicate: only.predicate, known: only.known, ..term });
        }
        let drawn = |(place, term): (usize, &Term<'a>)| {
            term.volatile != 0 && template.matches(&format!("${}", place + 1)).nth(1).is_some()
        };
        if operands.iter().enumerate().any(drawn) {
            return Err(self.repeats_volatile());
        }
        let args: Vec<_> = operands.iter().map(|operand| Arg::Value(operand.expr)).collect();
        let call = self.build.alloc(self.plain_call(Callee::Template(meaning, template), &args));
        let term = self.make(Kind::Call(call), ty, operands)?;
        Ok(Term { midway: term.midway || matches!(meaning, Meaning::Now | Meaning::UtcNow | Meaning::Today), ..term })
    }

    pub fn plain_call(self, function: Callee<'a>, args: &[Arg<'a, Bound>]) -> Call<'a, Bound> {
        let args = self.build.slice(args);
        Call { function, parentheses: true, distinct: false, args, clauses: &[], filter: None, over: None }
    }

    /// A call of a function that every engine has.
    pub fn standard(self, name: &str, ty: Type, operands: &[Term<'a>]) -> Result<Term<'a>> {
        self.make(self.build.call(name, self.exprs(operands))?.kind, ty, operands)
    }

    pub fn binary(self, op: Op, ty: Type, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if left.is_null() || right.is_null() {
            return Ok(self.null(ty));
        }
        let term = self.make(Kind::Binary(self.operator(op)?, left.expr, right.expr), ty, &[left, right])?;
        Ok(Term { predicate: op.is_test() || op.is_logical(), ..term })
    }

    pub fn exprs(self, terms: &[Term<'a>]) -> &'a [Expr<'a>] {
        self.build.meter.arena.alloc_slice_fill_iter(terms.iter().map(|term| term.expr))
    }

    pub fn keep(self, text: impl Display) -> &'a str {
        self.build.meter.arena.alloc_str(&text.to_string())
    }

    pub fn constant(self, literal: Literal<'a>, ty: Type) -> Term<'a> {
        Term { nullable: false, constant: true, ..Term::new(self.node(Kind::Literal(literal), ty), ty) }
    }

    pub fn null(self, ty: Type) -> Term<'a> {
        self.constant(Literal::Null, ty).or_null()
    }

    pub fn int(self, value: i64) -> Term<'a> {
        let ty = Type { size: Some(if i32::try_from(value).is_ok() { 4 } else { 8 }), ..INTEGER };
        let mut term = self.constant(Literal::Number(self.keep(value.unsigned_abs())), ty);
        if let Some(minus) = self.build.dialect.operator(Op::Negate).filter(|_| value < 0) {
            term.expr = self.node(Kind::Prefix(minus, term.expr), ty);
        }
        Term { known: Some(value), ..term }
    }

    pub fn string(self, text: &'a str) -> Term<'a> {
        let prefix = self.target.unicode_prefix.filter(|_| !text.is_ascii());
        self.constant(prefix.map_or(Literal::String(text), |prefix| Literal::Prefixed(prefix, text)), TEXT)
    }

    pub fn truth(self, value: bool) -> Term<'a> {
        let term = match self.target.booleans {
            Booleans::Conditions => self.int(value.into()).typed(BOOLEAN),
            _ => self.constant(Literal::Boolean(value), BOOLEAN),
        };
        Term { known: Some(value.into()), ..term }
    }
}
