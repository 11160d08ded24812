//! The reviewed types of MySQL. A cast takes few of them; the others serve in literals and in `JSON_TABLE`.

use crate::dialect::Since;
use crate::dialect::syntax::{TypeRow, Types};
use crate::types::Family::*;

const MARIADB: Since = Since::NEVER.mariadb(10, 0, 0);
const FLOATS: Since = Since::version(8, 0, 17).mariadb(10, 4, 5);
const CHARSET: &str = "[$sizes] [{CHARACTER SET | CHARSET} <charset>]";

pub const TYPES: Types = Types::Listed(&[
    TypeRow::new("SIGNED", Integer).bytes(8),
    TypeRow::new("SIGNED INTEGER", Integer).bytes(8),
    TypeRow::new("SIGNED INT", Integer).bytes(8),
    TypeRow::new("UNSIGNED", Integer).bytes(8),
    TypeRow::new("UNSIGNED INTEGER", Integer).bytes(8),
    TypeRow::new("UNSIGNED INT", Integer).bytes(8),
    TypeRow::new("INTEGER", Integer).bytes(8).since(MARIADB),
    TypeRow::new("INT", Integer).bytes(8).since(MARIADB),
    TypeRow::new("DECIMAL", Decimal).sized(),
    TypeRow::new("DEC", Decimal).sized(),
    TypeRow::new("DOUBLE", Float).bytes(8).since(FLOATS),
    TypeRow::new("DOUBLE PRECISION", Float).bytes(8).since(Since::version(8, 0, 17)),
    TypeRow::new("REAL", Float).bytes(8).since(Since::version(8, 0, 17)),
    TypeRow::new("FLOAT", Float).bytes(4).sized().since(FLOATS),
    TypeRow::new("CHAR", Text).tail(CHARSET),
    TypeRow::new("CHARACTER", Text).tail(CHARSET),
    TypeRow::new("NCHAR", Text).sized(),
    TypeRow::new("VARCHAR", Text).tail(CHARSET).since(MARIADB),
    TypeRow::new("BINARY", Binary).sized(),
    TypeRow::new("DATE", Date).literal(),
    TypeRow::new("TIME", Time).sized().literal(),
    TypeRow::new("DATETIME", Timestamp).sized(),
    TypeRow::new("TIMESTAMP", Timestamp).sized().literal().since(Since::NEVER),
    TypeRow::new("YEAR", Integer).bytes(2).since(Since::version(8, 0, 22)),
    TypeRow::new("JSON", Json).since(Since::version(5, 7, 8)),
    TypeRow::new("UUID", Uuid).since(Since::NEVER.mariadb(10, 7, 0)),
    TypeRow::new("TINYINT", Integer).bytes(1).sized().since(Since::NEVER),
    TypeRow::new("BOOLEAN", Integer).bytes(1).sized().since(Since::NEVER),
    TypeRow::new("BOOL", Integer).bytes(1).sized().since(Since::NEVER),
    TypeRow::new("SMALLINT", Integer).bytes(2).sized().since(Since::NEVER),
    TypeRow::new("BIGINT", Integer).bytes(8).sized().since(Since::NEVER),
    TypeRow::new("NUMERIC", Decimal).sized().since(Since::NEVER),
    TypeRow::new("TEXT", Text).tail(CHARSET).since(Since::NEVER),
    TypeRow::new("MEDIUMTEXT", Text).tail(CHARSET).since(Since::NEVER),
    TypeRow::new("LONGTEXT", Text).tail(CHARSET).since(Since::NEVER),
]);
