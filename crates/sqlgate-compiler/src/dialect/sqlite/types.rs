//! The types of SQLite, where any name stands for one of five affinities.

use crate::dialect::syntax::{TypeRow, Types};
use crate::types::Family::*;

pub const TYPES: Types = Types::ByFragment(&[
    (&["INT"], TypeRow::new("INTEGER", Integer).bytes(8)),
    (&["CHAR", "CLOB", "TEXT"], TypeRow::new("TEXT", Text)),
    (&["BLOB"], TypeRow::new("BLOB", Binary)),
    (&["REAL", "FLOA", "DOUB"], TypeRow::new("REAL", Float).bytes(8)),
    // An integer or a float, by the value. `CAST('2024-07-01' AS DATE)` is 2024.
    (&[], TypeRow::new("NUMERIC", Unknown)),
]);
