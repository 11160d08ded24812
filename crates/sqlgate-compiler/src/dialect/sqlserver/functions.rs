//! The reviewed functions of SQL Server.

use crate::dialect::Functions;

pub static FUNCTIONS: Functions = Functions::new(Vec::new);
