//! The rows of a dialect's operator table, which is also its allowlist of operators.

use super::Since;

/// One spelling of one operator. Of rows with the same `op`, the first is the one that generated SQL uses.
#[derive(Debug, PartialEq, Eq)]
pub struct Operator {
    /// As rendered: a symbol, or keywords in upper case with one space between them.
    pub text: &'static str,
    /// What it does, in terms that all dialects share.
    pub op: Op,
    /// Where it stands among its operands.
    pub fixity: Fixity,
    /// Higher binds tighter. Operators of one level group from the left.
    pub level: u8,
    /// The first server versions that have it.
    pub since: Since,
}

/// Where an operator stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixity {
    /// Before its operand: `NOT a`.
    Prefix,
    /// Between its operands: `a + b`.
    Infix,
    /// After its operand: `a IS NULL`.
    Postfix,
}

/// What an operator is for. The details, such as what `/` does to integers, are the dialect's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// True if either condition is.
    Or,
    /// True if exactly one condition is.
    Xor,
    /// True if both conditions are.
    And,
    /// The opposite of a condition.
    Not,

    /// `=`
    Eq,
    /// `<>` or `!=`.
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
    /// `IS DISTINCT FROM`, SQLite's `IS NOT`.
    Distinct,
    /// `IS NOT DISTINCT FROM`, SQLite's `IS`, MySQL's `<=>`.
    NotDistinct,
    /// `IS NULL`, in any spelling.
    IsNull,
    /// `IS NOT NULL`, in any spelling.
    IsNotNull,
    /// `IS TRUE`, which is false for NULL.
    IsTrue,
    /// `IS NOT TRUE`, which is true for NULL.
    IsNotTrue,
    /// `IS FALSE`, which is false for NULL.
    IsFalse,
    /// `IS NOT FALSE`, which is true for NULL.
    IsNotFalse,
    /// Membership in a list or a subquery.
    In,
    /// The negation of `IN`: never true if the set holds a NULL.
    NotIn,
    /// Within two bounds, both included.
    Between,
    /// Outside two bounds.
    NotBetween,
    /// A match against a pattern of `%` and `_`.
    Like,
    /// The negation of `LIKE`.
    NotLike,
    /// `LIKE` without regard to letter case.
    ILike,
    /// The negation of `ILIKE`.
    NotILike,
    /// Any other operator that gives a truth value: `SIMILAR TO`, `~`, `@>`, `CONTAINING`, `IS JSON`.
    OtherTest,

    /// Also T-SQL's `+` on text.
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`
    Divide,
    /// MySQL's `DIV`.
    IntegerDivide,
    /// The remainder: `%` or `MOD`.
    Modulo,
    /// PostgreSQL's `^`.
    Power,
    /// `-a`
    Negate,
    /// `+a`
    Plus,
    /// `||`, where it is not `OR`.
    Concat,
    /// `a & b`
    BitAnd,
    /// `a | b`
    BitOr,
    /// `#` on PostgreSQL, `^` on MySQL and SQL Server.
    BitXor,
    /// `~a`
    BitNot,
    /// `a << b`
    ShiftLeft,
    /// `a >> b`
    ShiftRight,
    /// `->`
    JsonGet,
    /// `->>`
    JsonGetText,
    /// Moves a timestamp into or out of a zone.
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

    /// Whether its operands are conditions: `AND`, `OR`, `XOR` and `NOT`.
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
