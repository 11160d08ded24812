//! Masks and row filters on SQL Server.

use crate::dialect::guard::{Guard, Planner};

pub static GUARD: Guard = Guard {
    redact: "N'***'",
    email: "CASE WHEN charindex('@', v) > 1 \
            THEN left(v, 1) + '***' + substring(rtrim(v), charindex('@', v), 4000) \
            WHEN v IS NOT NULL THEN '***' END",
    last4: "'***' + right(rtrim(v), 4)",
    fence: Some("9223372036854775807"),
    planner: Planner::MovesAnything,
    checks_literals_first: false,
};
