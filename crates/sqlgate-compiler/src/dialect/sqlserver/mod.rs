//! SQL Server.

mod functions;
mod operators;
mod typing;

use super::Dialect;

pub static DIALECT: Dialect = Dialect {
    name: "sqlserver",
    title: "SQL Server",
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    typing: &typing::TYPING,
};
