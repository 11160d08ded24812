//! SQLite.

mod functions;
mod operators;
mod typing;

use super::Dialect;

pub static DIALECT: Dialect = Dialect {
    name: "sqlite",
    title: "SQLite",
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    typing: &typing::TYPING,
};
