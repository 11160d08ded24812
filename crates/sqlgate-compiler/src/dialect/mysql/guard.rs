//! Masks and row filters on MySQL.

use crate::dialect::guard::{Guard, Planner};

pub static GUARD: Guard = Guard {
    redact: "'***'",
    email: "CASE WHEN instr(v, '@') > 1 \
            THEN concat(left(v, 1), '***', substr(v, instr(v, '@'))) \
            WHEN v IS NOT NULL THEN '***' END",
    last4: "concat('***', right(v, 4))",
    fence: Some("18446744073709551615"),
    planner: Planner::MovesConditions,
    checks_literals_first: true,
};
