//! The operators of PostgreSQL and their precedence.

use crate::dialect::Operator;

pub static OPERATORS: &[Operator] = &[];
