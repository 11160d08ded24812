//! The reviewed functions of Oracle.

use crate::dialect::Functions;

pub static FUNCTIONS: Functions = Functions::new(Vec::new);
