//! The operators of MySQL and their precedence.

use crate::dialect::Operator;

pub static OPERATORS: &[Operator] = &[];
