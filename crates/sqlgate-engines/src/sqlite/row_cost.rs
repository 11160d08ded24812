//! Bounds the work that SQLite can do for one row, during which it notices no interrupt.
//!
//! Each instruction of a statement's program goes through its values about once, and `LIKE` or `GLOB` once for each
//! byte of the pattern. So a longer program, or a longer pattern, gets a lower limit on the length of a value.
//! Replacing `LIKE` with a function that can be stopped would lose its use of indexes.
//!
//! The text of a statement says little, since SQLite copies an expression of a view or subquery to each place that
//! uses it. So a query starts with a limit that is safe for any program of its size in memory. Only if it meets a
//! longer value is the program listed and counted, and the query run again.

use rusqlite::limits::Limit;
use rusqlite::{Connection, Statement, StatementStatus};

use crate::error::{Class, Error, Result};

/// How many times a row may go through a value of the greatest length: 4 GiB by default, which takes seconds.
const FULL_LENGTH_PASSES: u64 = 128;
/// The least that a call of `LIKE` takes in a program: an instruction, and the call's context.
const LIKE_CALL_BYTES: u64 = 64;
const FIRST_PATTERN_BYTES: i32 = 64;
/// A counted program starts with this limit on patterns, so that many short ones still allow long values.
const SHORT_PATTERN_BYTES: i32 = 16;
/// SQLite's own limit.
const MAX_PATTERN_BYTES: i32 = 50_000;
/// SQLite applies the limit on values to its own error messages too, so it must not be lower than this.
const MIN_VALUE_BYTES: i32 = 256;

/// The limits for one attempt at a query.
pub(super) struct RowCost {
    /// The limit on values for a cheap program.
    longest: i32,
    value_bytes: i32,
    pattern_bytes: i32,
    program: Option<Program>,
}

#[derive(Clone, Copy, Default)]
struct Program {
    /// Those that can read a long value.
    instructions: u64,
    pattern_matches: u64,
}

impl RowCost {
    pub fn new(longest: i32) -> Self {
        Self { longest, value_bytes: longest, pattern_bytes: FIRST_PATTERN_BYTES, program: None }
    }

    /// Sets the connection's limits for running `statement`.
    pub fn apply(&mut self, db: &Connection, statement: &Statement<'_>) -> Result<()> {
        let pattern_bytes = u64::from(self.pattern_bytes.unsigned_abs());
        let passes = match self.program {
            Some(program) => program.instructions + program.pattern_matches * pattern_bytes,
            None => {
                let program_bytes = u64::from(statement.get_status(StatementStatus::MemUsed).unsigned_abs());
                program_bytes * pattern_bytes / LIKE_CALL_BYTES
            }
        };
        let share = u64::from(self.longest.unsigned_abs()) * FULL_LENGTH_PASSES / passes.max(FULL_LENGTH_PASSES);
        self.value_bytes = i32::try_from(share).unwrap_or(self.longest).max(MIN_VALUE_BYTES);
        set_limits(db, self.value_bytes, self.pattern_bytes)
    }

    /// Puts back the limits for statements of our own.
    pub fn reset(&self, db: &Connection) -> Result<()> {
        set_limits(db, self.longest, MAX_PATTERN_BYTES)
    }

    /// Loosens the limit that `error` is due to, so that the query can run again. Otherwise gives the error to report.
    pub fn loosen(&mut self, db: &Connection, sql: &str, error: Error) -> Result<()> {
        // This error has no code of its own.
        if error.message.contains("LIKE or GLOB pattern too complex") && self.pattern_bytes < MAX_PATTERN_BYTES {
            self.pattern_bytes = (self.pattern_bytes * 4).min(MAX_PATTERN_BYTES);
            return Ok(());
        }
        if error.class != Class::RowTooLarge || self.value_bytes == self.longest {
            return Err(error);
        }
        if self.program.is_some() {
            return Err(self.too_costly());
        }
        self.program = Some(Program::of(db, sql)?);
        if self.pattern_bytes == FIRST_PATTERN_BYTES {
            self.pattern_bytes = SHORT_PATTERN_BYTES;
        }
        Ok(())
    }

    fn too_costly(&self) -> Error {
        let message = format!(
            "A query with this many operations, or LIKE and GLOB patterns this long, may handle no value over {} bytes",
            self.value_bytes
        );
        Error::new(Class::RowTooLarge, message).hint("Simplify the query, or leave the large values out of it.")
    }
}

fn set_limits(db: &Connection, value_bytes: i32, pattern_bytes: i32) -> Result<()> {
    db.set_limit(Limit::SQLITE_LIMIT_LENGTH, value_bytes)?;
    db.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, pattern_bytes)?;
    Ok(())
}

impl Program {
    /// Counts the listing that <https://sqlite.org/opcode.html> describes. An opcode that is not known here counts.
    fn of(db: &Connection, sql: &str) -> Result<Self> {
        let mut program = Self::default();
        let mut listing = db.prepare(&format!("EXPLAIN {sql}"))?;
        let mut instructions = listing.raw_query();
        let mut after_constant = false;
        while let Some(instruction) = instructions.next()? {
            let opcode = instruction.get_ref("opcode")?.as_bytes().unwrap_or_default();
            let operand = instruction.get_ref("p4")?.as_bytes().unwrap_or_default();
            match opcode {
                // A constant that goes straight into a record is a member of an IN list.
                b"MakeRecord" if after_constant => program.instructions -= 1,
                // What these store was counted when it was read or built.
                b"MakeRecord" | b"IdxInsert" | b"FilterAdd" => {}
                b"Function" | b"PureFunc" if operand.starts_with(b"like(") || operand.starts_with(b"glob(") => {
                    program.pattern_matches += 1;
                }
                _ => program.instructions += 1,
            }
            after_constant = matches!(opcode, b"Integer" | b"Int64" | b"Real" | b"String8" | b"Blob" | b"Variable");
        }
        Ok(program)
    }
}
