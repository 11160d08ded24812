//! Oracle.

mod functions;
mod operators;

use super::Dialect;

pub static DIALECT: Dialect =
    Dialect { name: "oracle", title: "Oracle", operators: operators::OPERATORS, functions: &functions::FUNCTIONS };
