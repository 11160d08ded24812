//! What a dialect's writes need: how rows are locked, how much one statement holds, and how a value is stored.

use std::borrow::Cow;

use crate::schema::Column;
use crate::tree::expr::Literal;
use crate::types::{Family, Value};

/// The write facts of one engine.
pub struct Writes {
    /// How a SELECT locks its rows until the transaction ends.
    pub locking: Locking,
    /// Only a locking read of the referring rows sees them all, or keeps new ones from referring to a locked row.
    pub locks_referring_rows: bool,
    /// The most placeholders in one statement.
    pub parameters: usize,
    /// The most keys in one `IN` list.
    pub listed_keys: usize,
    /// The most rows in one `INSERT ... VALUES`.
    pub insert_rows: usize,
    /// The most rows that one UPDATE gives different values, through `CASE`.
    pub case_rows: usize,
    /// A placeholder in `CASE` gets its type only from a branch that names the column.
    pub case_names_column: bool,
    /// `(a, b) IN ((1, 2), (3, 4))` exists and reaches an index.
    pub tuple_lists: bool,
    /// What follows `UPDATE` and `INSERT`, so that a table's own conflict clause cannot replace another row.
    pub on_conflict: &'static str,
    /// An assignment sees those before it, so `SET a = b, b = a` does not swap.
    pub assigns_in_order: bool,
    /// Where a write has a FROM of its own, its target may only name a table of that FROM.
    pub target_in_from: bool,
    /// Whether an insert that lists no columns gives this one a value.
    pub takes_value: fn(&Column) -> bool,
    /// Such an insert may have fewer values than columns.
    pub short_rows: bool,
    /// `DEFAULT VALUES` exists. Elsewhere one column is given `DEFAULT`.
    pub default_values: bool,
    /// Values that ask for the next number when inserted into an identity column.
    pub numbered_by: &'static [Literal<'static>],
    /// How the key that the engine gave an inserted row is learned.
    pub inserted_key: InsertedKey,
    /// Functions that give the number which the session's last insert generated, each with its number of arguments.
    pub last_id_functions: &'static [(&'static str, usize)],
    /// A row that a foreign key's action changes fires its table's triggers.
    pub cascades_fire_triggers: bool,
    /// An update moves a row to another partition by a delete and an insert, which fire their triggers.
    pub moves_by_deleting: bool,
    /// Writes the placeholder with this number, counted from 1, for a value of the column.
    pub placeholder: fn(&mut String, usize, &Column, &Value),
    /// What an assignment does to a value of this family, where the cast of `stored_as` alone would do otherwise.
    pub converted_by: fn(&Column, Family) -> Option<Conversion>,
    /// The type that makes a value of this family what the column would store. A cast that would hide an error of
    /// the assignment, as by cutting a string short, is never given.
    pub stored_as: fn(&Column, Family) -> Option<Cow<'_, str>>,
    /// A SELECT only warns of a value that a write would refuse.
    pub warns_of_bad_values: bool,
    /// A JSON column parses its text, and keeps a number that is not a 64-bit integer as a double.
    pub json_numbers_are_doubles: bool,
    /// How to write a reading of the clock, given its family and the engine's name for its type.
    pub frozen_as: fn(Family, &str) -> FrozenAs,
}

/// A first step towards the value that a column would store.
#[derive(Clone, Copy)]
pub enum Conversion {
    /// A call of this function.
    Call(&'static str),
    /// A cast to this type.
    Cast(&'static str),
    /// The addition of this number.
    Plus(&'static str),
}

/// How rows are locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locking {
    /// The transaction already excludes every other writer.
    Database,
    /// These words end the SELECT.
    Suffix(&'static str),
    /// These words follow the table.
    Hint(&'static str),
}

impl Locking {
    /// What follows the table, and what ends the SELECT.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Locking::Database => ("", ""),
            Locking::Suffix(suffix) => ("", suffix),
            Locking::Hint(hint) => (hint, ""),
        }
    }
}

/// How the key of an inserted row is learned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InsertedKey {
    /// `RETURNING` ends the insert.
    Returning,
    /// `OUTPUT INSERTED.c` precedes `VALUES`. A table with triggers refuses it.
    Output,
    /// This query gives the identity column's value.
    Query(&'static str),
    /// It cannot be.
    Unknown,
}

/// A string made into a constant of a date or time type: `CAST(typed 'text' AS cast)`, either part being optional.
#[derive(Clone, Copy, Default)]
pub struct FrozenAs {
    /// The keyword of a typed literal.
    pub typed: Option<&'static str>,
    /// The type of a cast.
    pub cast: Option<&'static str>,
}

/// The column's own type if it is a number, a date or a time, whose casts round as an assignment does.
pub(super) fn own_type_if_rounded(column: &Column, _: Family) -> Option<Cow<'_, str>> {
    use Family::{Date, Decimal, Float, Integer, Time, Timestamp, TimestampTz};
    matches!(column.ty.family, Integer | Decimal | Float | Date | Time | Timestamp | TimestampTz)
        .then_some(Cow::Borrowed(&column.type_name))
}

/// The standard typed literal of a family.
pub(super) fn typed_literal(family: Family, _: &str) -> FrozenAs {
    let typed = match family {
        Family::Date => Some("DATE"),
        Family::Time => Some("TIME"),
        Family::Timestamp | Family::TimestampTz => Some("TIMESTAMP"),
        _ => None,
    };
    FrozenAs { typed, cast: None }
}
