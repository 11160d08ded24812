//! The reviewed functions of PostgreSQL.

use crate::dialect::Functions;

pub static FUNCTIONS: Functions = Functions::new(Vec::new);
