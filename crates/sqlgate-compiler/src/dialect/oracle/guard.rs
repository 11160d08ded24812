//! Masks and row filters on Oracle.

use crate::dialect::guard::{Guard, Planner};

pub static GUARD: Guard = Guard {
    redact: "CAST('***' AS VARCHAR2(3))",
    email: "CASE WHEN instr(v, '@') > 1 \
            THEN substr(v, 1, 1) || '***' || substr(rtrim(v), instr(v, '@')) \
            WHEN v IS NOT NULL THEN '***' END",
    last4: "CASE WHEN v IS NOT NULL THEN '***' || substr(rtrim(v), greatest(length(rtrim(v)) - 3, 1)) END",
    fence: Some("9223372036854775807"),
    planner: Planner::MovesAnything,
    checks_literals_first: false,
};
