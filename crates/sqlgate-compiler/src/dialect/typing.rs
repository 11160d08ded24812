//! The rules by which a dialect gives expressions their types.

use crate::types::Family;

/// One dialect's answers to the questions on which engines differ.
#[derive(Debug)]
pub struct Typing {
    /// Of `7 / 2`.
    pub integer_quotient: Family,
    /// Of `1.5`.
    pub fraction_literal: Family,
    /// Of `1e0`.
    pub exponent_literal: Family,
    /// Of `sum` over integers. `None` is PostgreSQL's rule: a decimal over 64-bit integers, otherwise an integer.
    pub integer_sum: Option<Family>,
    /// Of `avg` over integers.
    pub integer_average: Family,
    /// Of `floor(7)`, and of `sqrt(7)` where that is not always a float.
    pub integer_rounded: Family,
    /// Of one date less another.
    pub date_difference: Family,
    /// Of one timestamp less another.
    pub timestamp_difference: Family,
    /// Whether a date plus an interval of whole days is still a date. True on MySQL and Oracle.
    pub days_keep_dates: bool,
    /// Whether `+` joins text. True on SQL Server.
    pub plus_concatenates: bool,
    /// What `CASE` or `UNION` makes of text and another type.
    pub mixed_text: MixedText,
}

/// What becomes of text and another type where one expression may give either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MixedText {
    /// The text is read as the other type. As on PostgreSQL, SQL Server and Oracle.
    Converts,
    /// The other value becomes text. As on MySQL and Firebird.
    Wins,
    /// Each value keeps its own type. As on SQLite.
    Stays,
}
