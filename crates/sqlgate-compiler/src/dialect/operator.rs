//! The rows of a dialect's operator table, which is also its allowlist of operators.

use super::Since;

/// One spelling of one operator. Of rows with the same `op`, the first is the one that generated SQL uses.
#[derive(Debug, PartialEq, Eq)]
pub struct Operator {
    /// As rendered: a symbol, or keywords in upper case with one space between them.
    pub text: &'static str,
    pub op: Op,
    pub fixity: Fixity,
    /// Higher binds tighter. Operators of one level group from the left.
    pub level: u8,
    pub since: Since,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixity {
    Prefix,
    Infix,
    Postfix,
}

/// What an operator is for. The details, such as what `/` does to integers, are the dialect's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Or,
    Xor,
    And,
    Not,

    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// `IS DISTINCT FROM`, SQLite's `IS NOT`.
    Distinct,
    /// `IS NOT DISTINCT FROM`, SQLite's `IS`, MySQL's `<=>`.
    NotDistinct,
    IsNull,
    IsNotNull,
    IsTrue,
    IsNotTrue,
    IsFalse,
    IsNotFalse,
    In,
    NotIn,
    Between,
    NotBetween,
    Like,
    NotLike,
    ILike,
    NotILike,
    /// Any other operator that gives a truth value: `SIMILAR TO`, `~`, `@>`, `CONTAINING`, `IS JSON`.
    OtherTest,

    /// Also T-SQL's `+` on text.
    Add,
    Subtract,
    Multiply,
    Divide,
    /// MySQL's `DIV`.
    IntegerDivide,
    Modulo,
    Power,
    Negate,
    Plus,
    Concat,
    BitAnd,
    BitOr,
    BitXor,
    BitNot,
    ShiftLeft,
    ShiftRight,
    /// `->`
    JsonGet,
    /// `->>`
    JsonGetText,
    AtTimeZone,
    /// Oracle's `(+)`.
    OuterJoin,
    /// Any other operator: `#>`, `<->`, `PRIOR`, `BINARY`.
    Other,
}

impl Op {
    /// Whether it compares or tests its operands.
    pub fn is_test(self) -> bool {
        (Op::Eq as u8..=Op::OtherTest as u8).contains(&(self as u8))
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Op::Or | Op::Xor | Op::And | Op::Not)
    }
}

impl Operator {
    pub(super) const fn prefix(level: u8, text: &'static str, op: Op) -> Self {
        Self { text, op, fixity: Fixity::Prefix, level, since: Since::ALWAYS }
    }

    pub(super) const fn infix(level: u8, text: &'static str, op: Op) -> Self {
        Self { fixity: Fixity::Infix, ..Self::prefix(level, text, op) }
    }

    pub(super) const fn postfix(level: u8, text: &'static str, op: Op) -> Self {
        Self { fixity: Fixity::Postfix, ..Self::prefix(level, text, op) }
    }

    pub(super) const fn since(self, since: Since) -> Self {
        Self { since, ..self }
    }
}
