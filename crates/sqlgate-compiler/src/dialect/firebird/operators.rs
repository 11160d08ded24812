//! The operators of Firebird and their precedence.

use crate::dialect::Operator;

pub static OPERATORS: &[Operator] = &[];
