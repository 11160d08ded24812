//! What an engine does where engines differ. Translation reads the source's row to learn what a statement means, and
//! the target's row to learn what it must make up for.

use super::construct::{Construct, Part, Piece};
use super::meaning::{Meaning, Topic};
use crate::schema::{Collation, Server};

/// An engine's answer to each question on which engines differ.
pub struct Behaviour {
    /// NULL sorts before every value. False on PostgreSQL and Oracle.
    pub nulls_low: bool,
    /// How truth values relate to conditions and numbers.
    pub booleans: Booleans,
    /// What a cast to text makes of true and of false, unless they are numbers.
    pub boolean_words: Option<[&'static str; 2]>,
    /// Used as values, `BETWEEN` and comparisons with a subquery confuse false and NULL, as on Firebird. Used as
    /// conditions they do not.
    pub predicates_confuse_null_and_false: bool,

    /// Division by zero and the root of a negative number are errors; elsewhere they are NULL. False on MySQL and
    /// SQLite.
    pub invalid_is_error: bool,
    /// Arithmetic on 32-bit integers overflows at 32 bits. True on PostgreSQL and SQL Server.
    pub narrow_integers: bool,
    /// Bit operators and ranks give unsigned numbers. True on MySQL.
    pub unsigned_results: bool,
    /// How it computes with decimals.
    pub decimals: Decimals,
    /// The digits that dividing decimals keeps.
    pub quotient: Quotient,
    /// `7.5 % 2` is 1.5; elsewhere the operands become integers first. False on SQLite and Firebird.
    pub fraction_remainders: bool,
    /// How `round` and a cast to an integer treat a float.
    pub float_rounding: Rounding,
    /// `round(x, 2)` of a float is `round(x * 100) / 100`; elsewhere it goes through decimal digits. True on MySQL.
    pub rounds_floats_scaled: bool,
    /// A cast to an integer drops the fraction. True on SQLite and SQL Server.
    pub casts_truncate: bool,
    /// What a cast to too small a decimal does.
    pub overflow: Overflow,
    /// The digits of a `DECIMAL` that states none. `None` keeps the value as it is.
    pub default_precision: Option<u16>,
    /// Types whose family and sizes do not tell all that a cast to them does.
    pub peculiar_types: &'static [&'static str],
    /// The scale that a decimal shows as text.
    pub decimal_text: DecimalText,
    /// `GREATEST` and `LEAST` pass over NULL. True on PostgreSQL and SQL Server.
    pub extremes_skip_nulls: bool,

    /// The empty string is NULL, and `||` passes over NULL. True on Oracle.
    pub empty_is_null: bool,
    /// What becomes of the padding of a `CHAR`.
    pub chars: Chars,
    /// When a comparison ignores trailing spaces.
    pub padding: Padding,
    /// A string literal is a `CHAR`, so that `CASE` and `UNION` pad it to the longest. True on Firebird.
    pub literals_are_chars: bool,
    /// What a literal that is not ASCII needs before it.
    pub unicode_prefix: Option<&'static str>,
    /// The length of a cast's `VARCHAR` that states none.
    pub default_length: Option<u16>,
    /// A cast to a shorter text type cuts the value; elsewhere it is an error. False on Firebird.
    pub casts_cut: bool,
    /// A cast of a number to too short a text type cuts it; elsewhere it is an error. True on PostgreSQL, MySQL and
    /// SQLite.
    pub cuts_numbers: bool,
    /// It sorts and groups a blob, and text of its longest type, by content. Firebird goes by the blob's id.
    pub sorts_unbounded_text: bool,
    /// How `LIKE` treats letter case.
    pub matching: Matching,
    /// The collation that text has unless a column or a database is given another.
    pub collation: Collation,
    /// Comparing columns of two collations is an error, even if one is binary. True on SQL Server.
    pub collations_conflict: bool,
    /// The escape character of a `LIKE` that names none.
    pub like_escape: Option<char>,
    /// `[` opens a set of characters in a `LIKE` pattern. True on SQL Server.
    pub like_sets: bool,
    /// `LIKE` lets `a` match `a `, in some types. True on SQL Server.
    pub like_ignores_padding: bool,
    /// Trimming by a string removes any of its characters; elsewhere, the whole string. False on MySQL and Firebird.
    pub trims_sets: bool,

    /// How its dates and timestamps relate to text.
    pub moments: Moments,
    /// The digits of a second that a timestamp holds.
    pub second_digits: usize,
    /// A cast to a timestamp that states no digits keeps them all. True on PostgreSQL and Firebird.
    pub casts_keep_fraction: bool,
    /// A timestamp with a zone is read in the session's zone, rather than in its own. True on PostgreSQL, MySQL and
    /// SQLite.
    pub zones_are_local: bool,
    /// A month added to the 31st gives a shorter month's last day; elsewhere it is an error. False on SQLite and
    /// Oracle.
    pub months_clamp: bool,
    /// A date that is moved past the year 9999, or before this year, is NULL, as on MySQL and SQLite. With `None`, it
    /// is right or an error.
    pub null_before_year: Option<i64>,
    /// A truncated date is a timestamp with a zone. True on PostgreSQL.
    pub truncation_zones_dates: bool,

    /// A scalar subquery gives its first row; elsewhere a second row is an error. True on SQLite.
    pub takes_first_row: bool,
    /// A grouped expression is recognised inside a larger one, and in `HAVING`. False on MySQL.
    pub matches_grouped_expressions: bool,
    /// `HAVING` alone makes one group of all rows; elsewhere it filters them. False on MySQL.
    pub having_groups: bool,
    /// A subquery may stand in a key or inside an aggregate. False on SQL Server.
    pub groups_by_subqueries: bool,
    /// A `WITH` may stand anywhere that a query may. True on PostgreSQL, MySQL and SQLite.
    pub nested_with: bool,
    /// A recursive CTE may drop duplicates. True on PostgreSQL, MySQL and SQLite.
    pub recursive_union: bool,
    /// Recursion ends at 100 steps, unless the statement says otherwise. True on SQL Server.
    pub recursion_needs_option: bool,
    /// A subquery of `IN` may have a limit. False on MySQL.
    pub limit_in_membership: bool,
    /// A subquery may be a whole condition of an outer join. MySQL's planner then joins rows that it should not.
    pub outer_semijoins: bool,
    /// A subquery in `FROM` may read the query around its own.
    pub correlated_derived: fn(&Server) -> bool,
    /// A query that only reads a sorted derived table gets its rows in that order.
    pub keeps_inner_order: fn(&Server) -> bool,
    /// Ranks and frames need an `ORDER BY` in their window. True on SQL Server and Oracle.
    pub ranks_need_order: bool,
    /// A `RANGE` frame may have an offset. False on SQL Server.
    pub range_offsets: bool,
    /// `FULL JOIN` needs an equality between its two sides. True on PostgreSQL.
    pub full_join_needs_equality: bool,
    /// How its aggregate that joins text is written.
    pub joined_text: JoinedText,

    /// What its functions mean beyond the standard ones, by names separated by white space. Any other is refused.
    pub constructs: &'static [(&'static str, Construct)],
    /// Its names for the parts of a date, in upper case.
    pub parts: &'static [(&'static str, Part)],
    /// The codes of its date formats. The first that fits is taken.
    pub formats: &'static [&'static [(&'static str, Piece)]],
    /// Its SQL for a meaning, if it has any. `$1` is the first operand, and `$[, ]` all of them with `, ` between.
    /// The text must stand as an operand without further parentheses.
    pub template: fn(Meaning, &Server) -> Option<&'static str>,
    /// What it offers instead of a construct that is refused.
    pub native: fn(Topic) -> &'static str,
}

/// What an engine has for truth values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Booleans {
    /// A type of its own. As on PostgreSQL and Firebird.
    Typed,
    /// The numbers 1 and 0, and any number is a condition. As on MySQL and SQLite.
    Numbers,
    /// A condition is not a value, nor a value a condition. As on SQL Server and Oracle.
    Conditions,
}

/// What an engine has for numbers with a fixed scale.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decimals {
    /// Exact, with room for a precise quotient. As on PostgreSQL, MySQL and Oracle.
    Wide,
    /// Exact, but a precise quotient needs a float. As on Firebird and SQL Server.
    Narrow,
    /// Floats stand in for them. As on SQLite.
    Floats,
}

/// The digits that a decimal quotient or an average keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quotient {
    /// Fifteen or more. As on PostgreSQL, SQLite and Oracle.
    Precise,
    /// The dividend's scale and this many more, rounded. As on MySQL.
    Rounded(u8),
    /// The sum of both operands' scales, truncated. As on Firebird.
    Cut,
    /// At least six, and more as the divisor's precision grows, truncated. As on SQL Server.
    ByPrecision,
}

/// Where a value halfway between two whole numbers goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// To the even one: 2.5 is 2. As on PostgreSQL, MySQL and Oracle.
    HalfEven,
    /// Away from zero: 2.5 is 3. As on SQLite, Firebird and SQL Server.
    HalfAway,
}

/// What a cast does with a number that has too many digits for the decimal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// The statement fails. As on PostgreSQL, SQL Server and Oracle.
    Error,
    /// It gives the type's largest value. As on MySQL.
    Clamped,
    /// The precision only chooses how the value is stored. As on SQLite and Firebird.
    Ignored,
}

/// How many digits follow the point when a decimal becomes text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecimalText {
    /// Those of the expression's type. As on MySQL, Firebird and SQL Server.
    OfType,
    /// Those of the value, so that `COALESCE(price, 0)` has two or none. As on PostgreSQL.
    OfValue,
    /// As few as can be. As on SQLite and Oracle.
    Fewest,
}

/// What becomes of the padding of a `CHAR`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chars {
    /// It is part of the value. As on Firebird, SQL Server and Oracle.
    Padded,
    /// It is shown, matched by `LIKE` and joined by `concat`, but dropped by every other function. As on PostgreSQL.
    Insignificant,
    /// It is dropped when the column is read. As on MySQL.
    Stripped,
    /// None is added and none is dropped. As on SQLite.
    AsStored,
}

/// When a comparison ignores trailing spaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    /// `'a'` and `'a '` always differ. As on MySQL and SQLite.
    Never,
    /// Between a `CHAR` and a literal or another `CHAR`. As on PostgreSQL and Oracle.
    OfChars,
    /// Between any two texts. As on Firebird and SQL Server.
    Always,
}

/// How `LIKE` treats letter case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// Case always matters. As on PostgreSQL, Firebird and Oracle.
    Exact,
    /// As the collation says, which for literals ignores case. As on MySQL and SQL Server.
    Collation,
    /// Case is ignored in ASCII letters only, and exact matching is `GLOB`. As on SQLite.
    Ascii,
}

/// How dates and timestamps relate to text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moments {
    /// They are text, and compare as text. As on SQLite.
    Text,
    /// As text, both are ISO 8601 with no trailing zeros in the fraction. As on PostgreSQL.
    Iso,
    /// As text, a date is ISO 8601; a timestamp depends on its exact type. As on MySQL, Firebird and SQL Server.
    IsoDates,
    /// A setting decides how they are written and read. As on Oracle.
    BySetting,
}

/// The form of the aggregate that joins text.
#[derive(Clone, Copy)]
pub enum JoinedText {
    /// `name(value, separator ORDER BY key)`. As on PostgreSQL.
    OrderInside(&'static str),
    /// The same, but with `DISTINCT` the separator is a comma and is not written. As on SQLite.
    OrderInsideOrCommas(&'static str),
    /// `name(value ORDER BY key SEPARATOR 'text')`. As on MySQL.
    Separator(&'static str),
    /// `name(value, separator) WITHIN GROUP (ORDER BY key)`. As on SQL Server and Oracle.
    WithinGroup(&'static str),
    /// `name(value, separator)`, in no order. As on Firebird.
    Unordered(&'static str),
}

impl Behaviour {
    /// What the function of this lower-case name means.
    pub fn construct(&self, name: &str) -> Option<Construct> {
        find(self.constructs, name).or_else(|| find(super::standard::CONSTRUCTS, name))
    }

    /// The part of a date that has this name.
    pub fn part(&self, name: &str) -> Option<Part> {
        find(self.parts, name)
    }
}

fn find<T: Copy>(rows: &[(&str, T)], name: &str) -> Option<T> {
    let listed = |names: &str| names.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(name));
    rows.iter().find(|(names, _)| listed(names)).map(|(_, row)| *row)
}
