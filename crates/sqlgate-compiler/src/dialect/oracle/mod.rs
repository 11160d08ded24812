//! Oracle.

mod features;
mod functions;
mod guard;
mod names;
mod operators;
mod reading;
mod syntax;
mod types;
mod typing;
mod writes;
mod writing;

use super::Dialect;

/// The SQL of Oracle Database, without PL/SQL.
pub static DIALECT: Dialect = Dialect {
    name: "oracle",
    title: "Oracle",
    syntax: &syntax::SYNTAX,
    guard: &guard::GUARD,
    scoping: &names::SCOPING,
    spelling: &names::SPELLING,
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    writes: &writes::WRITES,
    typing: &typing::TYPING,
    behaviour: &reading::BEHAVIOUR,
};
