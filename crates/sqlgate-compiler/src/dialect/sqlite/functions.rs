//! The reviewed functions of SQLite.

use crate::dialect::Functions;

pub static FUNCTIONS: Functions = Functions::new(Vec::new);
