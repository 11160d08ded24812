//! The operators of SQLite and their precedence.

use crate::dialect::Operator;

pub static OPERATORS: &[Operator] = &[];
