//! Writes a bound tree as the target's SQL.

mod command;

pub use command::Command;
