//! Oracle.

mod functions;
mod operators;
mod typing;

use super::Dialect;

pub static DIALECT: Dialect = Dialect {
    name: "oracle",
    title: "Oracle",
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    typing: &typing::TYPING,
};
