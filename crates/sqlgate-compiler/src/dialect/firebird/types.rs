//! The reviewed types of Firebird.

use crate::dialect::Since;
use crate::dialect::syntax::{TypeRow, Types};
use crate::types::Family::*;

const FOUR: Since = Since::version(4, 0, 0);
const ZONE: &str = "[WITH TIME ZONE | WITHOUT TIME ZONE]";

pub const TYPES: Types = Types::Listed(&[
    TypeRow::new("SMALLINT", Integer).bytes(2),
    TypeRow::new("INTEGER", Integer).bytes(4),
    TypeRow::new("INT", Integer).bytes(4),
    TypeRow::new("BIGINT", Integer).bytes(8),
    TypeRow::new("INT128", Integer).bytes(16).since(FOUR),
    TypeRow::new("NUMERIC", Decimal).sized(),
    TypeRow::new("DECIMAL", Decimal).sized(),
    TypeRow::new("DEC", Decimal).sized(),
    TypeRow::new("DECFLOAT", Other).sized().since(FOUR),
    TypeRow::new("FLOAT", Float).bytes(4).sized(),
    TypeRow::new("REAL", Float).bytes(4).sized(),
    TypeRow::new("DOUBLE PRECISION", Float).bytes(8),
    TypeRow::new("BOOLEAN", Boolean),
    TypeRow::new("VARCHAR", Text).tail("[$sizes] <charset>"),
    TypeRow::new("CHARACTER VARYING", Text).tail("[$sizes] <charset>"),
    TypeRow::new("CHAR VARYING", Text).tail("[$sizes] <charset>"),
    TypeRow::new("CHAR", Char).tail("[$sizes] <charset>"),
    TypeRow::new("CHARACTER", Char).tail("[$sizes] <charset>"),
    TypeRow::new("NCHAR", Char).tail("[$sizes] <charset>"),
    TypeRow::new("BLOB SUB_TYPE TEXT", Text).tail("<charset>"),
    TypeRow::new("BLOB SUB_TYPE 1", Text).tail("<charset>"),
    TypeRow::new("BLOB SUB_TYPE 0", Binary),
    TypeRow::new("BLOB", Binary),
    TypeRow::new("BLOB SUB_TYPE BINARY", Binary),
    TypeRow::new("BINARY", Binary).sized().since(FOUR),
    TypeRow::new("VARBINARY", Binary).sized().since(FOUR),
    TypeRow::new("DATE", Date).literal(),
    TypeRow::new("TIME", Time).tail(ZONE).zoned(Other, "").literal(),
    TypeRow::new("TIMESTAMP", Timestamp).tail(ZONE).zoned(TimestampTz, "").literal(),
]);
