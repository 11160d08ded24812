//! The reviewed functions of MySQL.

use crate::dialect::Functions;

pub static FUNCTIONS: Functions = Functions::new(Vec::new);
