//! Masks and row filters on PostgreSQL.

use crate::dialect::guard::{Guard, Planner};

pub static GUARD: Guard = Guard {
    redact: "CAST('***' AS text)",
    email: "CASE WHEN strpos(v::text, '@') > 1 \
            THEN left(v::text, 1) || '***' || substr(v::text, strpos(v::text, '@')) \
            WHEN v IS NOT NULL THEN '***' END",
    last4: "'***' || right(v::text, 4)",
    fence: None,
    planner: Planner::KeepsConditions,
    checks_literals_first: true,
};
