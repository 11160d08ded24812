//! What an engine does where engines differ. Translation reads the source's row to learn what a statement means, and
//! the target's row to learn what it must make up for.

use super::construct::{Construct, Part, Piece};
use super::meaning::{Meaning, Topic};
use crate::schema::{Collation, Server};

/// One engine's answer to each question on which engines differ.
pub struct Behaviour {
    /// NULL sorts before every value.
    pub nulls_low: bool,
    /// How truth values relate to conditions and numbers.
    pub booleans: Booleans,
    /// What a cast to text makes of true and of false, unless they are numbers.
    pub boolean_words: Option<[&'static str; 2]>,
    /// As values, `BETWEEN` and comparisons with a subquery confuse false and NULL. As conditions they do not.
    pub rough_predicates: bool,

    /// Division by zero and the root of a negative number are errors; elsewhere they are NULL.
    pub invalid_is_error: bool,
    /// Arithmetic on 32-bit integers overflows at 32 bits.
    pub narrow_integers: bool,
    /// Bit operators and ranks give unsigned numbers.
    pub unsigned_results: bool,
    /// How it computes with decimals.
    pub decimals: Decimals,
    /// The digits that dividing decimals keeps.
    pub quotient: Quotient,
    /// `7.5 % 2` is 1.5; elsewhere the operands become integers first.
    pub fraction_remainders: bool,
    /// How `round` and a cast to an integer treat a float.
    pub float_rounding: Rounding,
    /// `round(x, 2)` of a float is `round(x * 100) / 100`; elsewhere it goes through decimal digits.
    pub rounds_floats_scaled: bool,
    /// A cast to an integer drops the fraction.
    pub casts_truncate: bool,
    /// What a cast to too small a decimal does.
    pub overflow: Overflow,
    /// The digits of a `DECIMAL` that states none. `None` keeps the value as it is.
    pub default_precision: Option<u16>,
    /// Types whose family and sizes do not tell all that a cast to them does.
    pub peculiar_types: &'static [&'static str],
    /// The scale that a decimal shows as text.
    pub decimal_text: DecimalText,
    /// `GREATEST` and `LEAST` pass over NULL.
    pub extremes_skip_nulls: bool,

    /// The empty string is NULL, and `||` passes over NULL.
    pub empty_is_null: bool,
    /// What becomes of the padding of a `CHAR`.
    pub chars: Chars,
    /// When a comparison ignores trailing spaces.
    pub padding: Padding,
    /// A string literal is a `CHAR`, so that `CASE` and `UNION` pad it to the longest.
    pub literals_are_chars: bool,
    /// What a literal that is not ASCII needs before it.
    pub unicode_prefix: Option<&'static str>,
    /// The length of a cast's `VARCHAR` that states none.
    pub default_length: Option<u16>,
    /// A cast to a shorter text type cuts the value; elsewhere it is an error.
    pub casts_cut: bool,
    /// The same for a value that was not text.
    pub cuts_numbers: bool,
    /// It sorts and groups a blob, and text of its longest type, by the characters. One engine goes by where they lie.
    pub sorts_unbounded_text: bool,
    /// How `LIKE` treats letter case.
    pub matching: Matching,
    /// The collation that text has unless a column or a database is given another.
    pub collation: Collation,
    /// Comparing columns of two collations is an error, even if one is binary.
    pub collations_conflict: bool,
    /// The escape character of a `LIKE` that names none.
    pub like_escape: Option<char>,
    /// `[` opens a set of characters in a `LIKE` pattern.
    pub like_sets: bool,
    /// `LIKE` lets `a` match `a `, in some types.
    pub like_ignores_padding: bool,
    /// Trimming by a string removes any of its characters; elsewhere, the whole string.
    pub trims_sets: bool,

    /// How its dates and timestamps relate to text.
    pub moments: Moments,
    /// The digits of a second that a timestamp holds.
    pub second_digits: usize,
    /// A cast to a timestamp that states no digits keeps them all.
    pub casts_keep_fraction: bool,
    /// A timestamp with a zone is read in the session's zone, rather than in its own.
    pub zones_are_local: bool,
    /// A month added to the 31st gives a shorter month's last day; elsewhere it is an error.
    pub months_clamp: bool,
    /// A date that is moved past the year 9999, or before this year, is NULL. Elsewhere it is right or an error.
    pub null_before_year: Option<i64>,
    /// A truncated date is a timestamp with a zone.
    pub truncation_zones_dates: bool,

    /// A scalar subquery gives its first row; elsewhere a second row is an error.
    pub takes_first_row: bool,
    /// A grouped expression is recognised inside a larger one, and in `HAVING`.
    pub matches_grouped_expressions: bool,
    /// `HAVING` alone makes one group of all rows; elsewhere it filters them.
    pub having_groups: bool,
    /// A subquery may stand in a key or inside an aggregate.
    pub groups_by_subqueries: bool,
    /// A `WITH` may stand anywhere that a query may.
    pub nested_with: bool,
    /// A recursive CTE may drop duplicates.
    pub recursive_union: bool,
    /// Recursion ends at 100 steps, unless the statement says otherwise.
    pub recursion_needs_option: bool,
    /// A subquery of `IN` may have a limit.
    pub limit_in_membership: bool,
    /// A subquery may be a whole condition of an outer join. One planner then joins rows that it should not.
    pub outer_semijoins: bool,
    /// A subquery in `FROM` may read the query around its own.
    pub correlated_derived: fn(&Server) -> bool,
    /// A query that only reads a sorted derived table gets its rows in that order.
    pub keeps_inner_order: fn(&Server) -> bool,
    /// Ranks and frames need an `ORDER BY` in their window.
    pub ranks_need_order: bool,
    /// A `RANGE` frame may have an offset.
    pub range_offsets: bool,
    /// `FULL JOIN` needs an equality between its two sides.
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
    /// A type of its own.
    Typed,
    /// The numbers 1 and 0, and any number is a condition.
    Numbers,
    /// A condition is not a value, nor a value a condition.
    Conditions,
}

/// What an engine has for numbers with a fixed scale.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decimals {
    /// Exact, with room for a precise quotient.
    Wide,
    /// Exact, but a precise quotient needs a float.
    Narrow,
    /// Floats stand in for them.
    Floats,
}

/// The digits that a decimal quotient or an average keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quotient {
    /// Fifteen or more.
    Precise,
    /// The dividend's and this many more, rounded.
    Rounded(u8),
    /// Those of both operands together, cut.
    Cut,
    /// At least six, and more by the divisor's precision, cut.
    ByPrecision,
}

/// Where a value halfway between two whole numbers goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// To the even one: 2.5 is 2.
    HalfEven,
    /// Away from zero: 2.5 is 3.
    HalfAway,
}

/// What a cast does with a number that has too many digits for the decimal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// The statement fails.
    Error,
    /// It gives the type's largest value.
    Clamped,
    /// The precision only chooses how the value is stored.
    Ignored,
}

/// How many digits follow the point when a decimal becomes text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecimalText {
    /// Those of the expression's type.
    OfType,
    /// Those of the value, so that `COALESCE(price, 0)` has two or none.
    OfValue,
    /// As few as can be.
    Fewest,
}

/// What becomes of the padding of a `CHAR`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chars {
    /// It is part of the value.
    Padded,
    /// It is shown, matched by `LIKE` and joined by `concat`, but dropped by every other function.
    Insignificant,
    /// It is dropped when the column is read.
    Stripped,
    /// None is added and none is dropped.
    AsStored,
}

/// When a comparison ignores trailing spaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    /// `'a'` and `'a '` always differ.
    Never,
    /// Between a `CHAR` and a literal or another `CHAR`.
    OfChars,
    /// Between any two texts.
    Always,
}

/// How `LIKE` treats letter case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// Case always matters.
    Exact,
    /// As the collation says, which for literals ignores case.
    Collation,
    /// Case is ignored in ASCII letters only, and exact matching is `GLOB`.
    Ascii,
}

/// How dates and timestamps relate to text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moments {
    /// They are text, and compare as text.
    Text,
    /// As text, both are ISO 8601 with no trailing zeros in the fraction.
    Iso,
    /// As text, a date is ISO 8601; a timestamp depends on its exact type.
    IsoDates,
    /// A setting decides how they are written and read.
    BySetting,
}

/// The form of the aggregate that joins text.
#[derive(Clone, Copy)]
pub enum JoinedText {
    /// `name(value, separator ORDER BY key)`.
    OrderInside(&'static str),
    /// The same, but with `DISTINCT` the separator is a comma and is not written.
    OrderInsideOrCommas(&'static str),
    /// `name(value ORDER BY key SEPARATOR 'text')`.
    Separator(&'static str),
    /// `name(value, separator) WITHIN GROUP (ORDER BY key)`.
    WithinGroup(&'static str),
    /// `name(value, separator)`, in no order.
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
