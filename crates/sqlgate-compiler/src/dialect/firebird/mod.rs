//! Firebird.

mod functions;
mod operators;
mod typing;

use super::Dialect;

pub static DIALECT: Dialect = Dialect {
    name: "firebird",
    title: "Firebird",
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    typing: &typing::TYPING,
};
