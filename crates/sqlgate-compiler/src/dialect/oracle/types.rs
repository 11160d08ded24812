//! The reviewed types of Oracle.

use crate::dialect::Since;
use crate::dialect::syntax::{TypeRow, Types};
use crate::types::Family::*;

const ZONE: &str = "[$sizes] [WITH TIME ZONE | WITH LOCAL TIME ZONE]";
const FIELDS: &str =
    "{YEAR | MONTH | DAY | HOUR | MINUTE | SECOND} [$sizes] [TO MONTH | TO HOUR | TO MINUTE | TO SECOND [$sizes]]";

pub const TYPES: Types = Types::Listed(&[
    TypeRow::new("NUMBER", Decimal).sized(),
    TypeRow::new("NUMERIC", Decimal).sized(),
    TypeRow::new("DECIMAL", Decimal).sized(),
    TypeRow::new("DEC", Decimal).sized(),
    TypeRow::new("INTEGER", Integer),
    TypeRow::new("INT", Integer),
    TypeRow::new("SMALLINT", Integer),
    TypeRow::new("FLOAT", Decimal).sized(),
    TypeRow::new("DOUBLE PRECISION", Decimal),
    TypeRow::new("REAL", Decimal),
    TypeRow::new("BINARY_DOUBLE", Float).bytes(8),
    TypeRow::new("BINARY_FLOAT", Float).bytes(4),
    TypeRow::new("BOOLEAN", Boolean).since(Since::version(23, 0, 0)),
    TypeRow::new("VARCHAR2", Text).sized(),
    TypeRow::new("VARCHAR", Text).sized(),
    TypeRow::new("NVARCHAR2", Text).sized(),
    TypeRow::new("CLOB", Text),
    TypeRow::new("NCLOB", Text),
    TypeRow::new("CHAR", Char).sized(),
    TypeRow::new("CHARACTER", Char).sized(),
    TypeRow::new("NCHAR", Char).sized(),
    TypeRow::new("RAW", Binary).sized(),
    TypeRow::new("BLOB", Binary),
    TypeRow::new("DATE", Timestamp).literal(),
    TypeRow::new("TIMESTAMP", Timestamp).tail(ZONE).zoned(TimestampTz, "").literal(),
    TypeRow::new("INTERVAL", Interval).tail(FIELDS).literal(),
    TypeRow::new("JSON", Json).since(Since::version(21, 0, 0)),
]);
