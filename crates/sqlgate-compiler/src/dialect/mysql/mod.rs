//! MySQL.

mod functions;
mod operators;
mod typing;

use super::Dialect;

pub static DIALECT: Dialect = Dialect {
    name: "mysql",
    title: "MySQL",
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    typing: &typing::TYPING,
};
