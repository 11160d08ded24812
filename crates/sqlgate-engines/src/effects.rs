//! What an engine can tell of the work that writes have done.

/// Running totals of the rows written in one table, by statements, triggers and cascades alike.
///
/// Only the difference between two readings in one transaction means anything. It can include rows that a trigger
/// wrote and then undid, and on PostgreSQL a `TRUNCATE` in a trigger makes the totals fall.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WrittenRows {
    /// Empty on an engine with no schemas.
    pub schema: String,
    /// The table. A partition is counted under its root.
    pub table: String,
    /// Rows inserted. A row that moves to another partition counts as deleted and inserted.
    pub inserted: u64,
    /// Rows updated, changed or not.
    pub updated: u64,
    /// Rows deleted.
    pub deleted: u64,
}

/// How a rollback ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollback {
    /// The engine rolled back, and did not say that anything stayed.
    Complete,
    /// The engine said that changes to a table without transactions, such as a MyISAM one, stayed.
    Incomplete,
    /// The connection was closed instead. That rolls back too, but the engine could not say whether anything stayed.
    Unconfirmed,
}

/// What an engine says of a write besides its count. [`Executed`](crate::Executed) describes the fields.
pub(crate) struct WriteStatus {
    pub first_generated_id: Option<i128>,
    pub auto_increment_increment: u64,
    pub warned: bool,
}

impl Default for WriteStatus {
    fn default() -> Self {
        Self { first_generated_id: None, auto_increment_increment: 1, warned: false }
    }
}
