//! Masks and row filters on SQLite.

use crate::dialect::guard::{Guard, Planner};

pub static GUARD: Guard = Guard {
    redact: "'***'",
    email: "CASE WHEN instr(v, '@') > 1 \
            THEN substr(v, 1, 1) || '***' || substr(v, instr(v, '@')) \
            WHEN v IS NOT NULL THEN '***' END",
    last4: "'***' || substr(v, -4)",
    fence: None,
    planner: Planner::KeepsConditions,
    checks_literals_first: true,
};
