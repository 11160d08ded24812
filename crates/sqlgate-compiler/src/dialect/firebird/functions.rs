//! The reviewed functions of Firebird.

use crate::dialect::Functions;

pub static FUNCTIONS: Functions = Functions::new(Vec::new);
