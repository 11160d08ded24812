//! The reviewed types of SQL Server.

use crate::dialect::Since;
use crate::dialect::syntax::{TypeRow, Types};
use crate::types::Family::*;

pub const TYPES: Types = Types::Listed(&[
    TypeRow::new("BIT", Boolean),
    TypeRow::new("TINYINT", Integer).bytes(1),
    TypeRow::new("SMALLINT", Integer).bytes(2),
    TypeRow::new("INT", Integer).bytes(4),
    TypeRow::new("INTEGER", Integer).bytes(4),
    TypeRow::new("BIGINT", Integer).bytes(8),
    TypeRow::new("DECIMAL", Decimal).sized(),
    TypeRow::new("NUMERIC", Decimal).sized(),
    TypeRow::new("DEC", Decimal).sized(),
    TypeRow::new("MONEY", Decimal),
    TypeRow::new("SMALLMONEY", Decimal),
    TypeRow::new("FLOAT", Float).bytes(8).sized(),
    TypeRow::new("DOUBLE PRECISION", Float).bytes(8),
    TypeRow::new("REAL", Float).bytes(4),
    TypeRow::new("NVARCHAR", Text).sized(),
    TypeRow::new("VARCHAR", Text).sized(),
    TypeRow::new("CHARACTER VARYING", Text).sized(),
    TypeRow::new("TEXT", Text),
    TypeRow::new("NTEXT", Text),
    TypeRow::new("SYSNAME", Text),
    TypeRow::new("NCHAR", Char).sized(),
    TypeRow::new("CHAR", Char).sized(),
    TypeRow::new("CHARACTER", Char).sized(),
    TypeRow::new("VARBINARY", Binary).sized(),
    TypeRow::new("BINARY", Binary).sized(),
    TypeRow::new("DATE", Date),
    TypeRow::new("TIME", Time).sized(),
    TypeRow::new("DATETIME2", Timestamp).sized(),
    TypeRow::new("DATETIME", Timestamp),
    TypeRow::new("SMALLDATETIME", Timestamp),
    TypeRow::new("DATETIMEOFFSET", TimestampTz).sized(),
    TypeRow::new("UNIQUEIDENTIFIER", Uuid),
    TypeRow::new("XML", Other),
    TypeRow::new("SQL_VARIANT", Other),
    TypeRow::new("HIERARCHYID", Other),
    TypeRow::new("JSON", Json).since(Since::version(17, 0, 0)),
]);
