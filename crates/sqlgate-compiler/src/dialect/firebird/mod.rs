//! Firebird.

mod functions;
mod operators;

use super::Dialect;

pub static DIALECT: Dialect =
    Dialect { name: "firebird", title: "Firebird", operators: operators::OPERATORS, functions: &functions::FUNCTIONS };
