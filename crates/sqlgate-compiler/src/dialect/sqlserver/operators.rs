//! The operators of SQL Server and their precedence.

use crate::dialect::Operator;

pub static OPERATORS: &[Operator] = &[];
