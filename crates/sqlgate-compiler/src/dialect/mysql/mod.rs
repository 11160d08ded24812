//! MySQL.

mod features;
mod functions;
mod guard;
mod names;
mod operators;
mod syntax;
mod types;
mod typing;

use super::Dialect;

pub static DIALECT: Dialect = Dialect {
    name: "mysql",
    title: "MySQL",
    syntax: &syntax::SYNTAX,
    guard: &guard::GUARD,
    scoping: &names::SCOPING,
    spelling: &names::SPELLING,
    operators: operators::OPERATORS,
    functions: &functions::FUNCTIONS,
    typing: &typing::TYPING,
};
