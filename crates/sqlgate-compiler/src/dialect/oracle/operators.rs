//! The operators of Oracle and their precedence.

use crate::dialect::Operator;

pub static OPERATORS: &[Operator] = &[];
