//! Masks and row filters on Firebird.

use crate::dialect::guard::{Guard, Planner};

pub static GUARD: Guard = Guard {
    redact: "CAST('***' AS VARCHAR(3))",
    email: "CASE WHEN position('@', v) > 1 \
            THEN left(v, 1) || '***' || substring(trim(TRAILING FROM v) FROM position('@', v)) \
            WHEN v IS NOT NULL THEN '***' END",
    last4: "'***' || right(trim(TRAILING FROM v), 4)",
    fence: None,
    planner: Planner::MovesConditions,
    checks_literals_first: false,
};
