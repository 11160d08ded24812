//! MySQL.

mod functions;
mod operators;

use super::Dialect;

pub static DIALECT: Dialect =
    Dialect { name: "mysql", title: "MySQL", operators: operators::OPERATORS, functions: &functions::FUNCTIONS };
