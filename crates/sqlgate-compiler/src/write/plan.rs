//! A compiled batch of writes, as owned data.

use serde::{Deserialize, Serialize};

use super::keyed::{KeyedQuery, TableSql};
use crate::diagnostic::Diagnostic;
use crate::render::Command;
use crate::schema::{ReferentialAction, TableName};
use crate::types::Value;

/// What a statement, or a foreign key's action, does to rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WriteKind {
    /// Adds them.
    Insert,
    /// Assigns some of their columns.
    Update,
    /// Removes them.
    Delete,
}

impl WriteKind {
    /// The statement's keyword.
    pub fn keyword(self) -> &'static str {
        match self {
            WriteKind::Insert => "INSERT",
            WriteKind::Update => "UPDATE",
            WriteKind::Delete => "DELETE",
        }
    }
}

/// Writes that have passed every stage. They run in order, in one transaction.
#[derive(Debug)]
pub struct Batch {
    /// At least one.
    pub statements: Vec<Statement>,
    /// Each table as a statement or a foreign key's action changes it. Links between them may form cycles.
    pub targets: Vec<Target>,
    /// The tables that the statements name, each once.
    pub tables: Vec<TableName>,
    /// Set if the statements read the clock and were given no readings. It gives one row, with which the batch must
    /// be compiled again.
    pub clock: Option<Command>,
    /// A statement names a sequence. Only the engine resolves that name, so its error may tell of a hidden table.
    pub names_sequence: bool,
    /// A table that the statements name has a row filter.
    pub filtered: bool,
}

/// One UPDATE, DELETE or INSERT.
#[derive(Debug)]
pub struct Statement {
    /// The statement as it was written, on one line and without comments. For display only.
    pub text: String,
    /// Its place in [`Batch::targets`].
    pub target: usize,
    /// Where its rows come from.
    pub rows: Rows,
    /// Gives the RETURNING list for rows by key: before a DELETE, and after anything else.
    pub returning: Option<KeyedQuery>,
}

/// Where a statement's rows come from.
#[derive(Debug)]
pub enum Rows {
    /// An UPDATE's or a DELETE's.
    Selected(Selection),
    /// An INSERT's.
    Listed(Listing),
}

/// The rows of an UPDATE or a DELETE, as a query.
#[derive(Debug)]
pub struct Selection {
    /// Gives each row's key, then the target's columns as they are, then one value for each of `assignments`.
    pub query: Command,
    /// The same with NULL for the values that need an earlier statement, if there are any.
    pub early_query: Option<Command>,
    /// A join may give a row more than once, or NULL for its key.
    pub joined: bool,
    /// The query's order is total, and the rows are changed in it.
    pub ordered: bool,
    /// One for each column that an UPDATE assigns.
    pub assignments: Vec<Assignment>,
}

/// The value that an UPDATE gives a column.
#[derive(Debug)]
pub struct Assignment {
    /// The expression, for display only.
    pub text: String,
    /// When its value is known.
    pub timing: Timing,
    /// The columns of the row itself that it reads.
    pub reads: Vec<String>,
}

/// When an assigned value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// At preview, and it is the same whenever the data are.
    Preview,
    /// At preview, but it reads the clock, so it is not evaluated again.
    Once,
    /// Only after the earlier statements have run.
    Commit,
    /// It is the column's default.
    Default,
}

/// The rows of an INSERT.
#[derive(Debug)]
pub struct Listing {
    /// Each has one slot for each of the target's columns.
    pub rows: Vec<Vec<Slot>>,
    /// Each gives one row. Together those hold the values of the [`Slot::Preview`]s, in order.
    pub preview: Vec<Command>,
    /// The same for the [`Slot::Commit`]s.
    pub commit: Vec<Command>,
}

/// One value of an inserted row.
#[derive(Debug)]
pub enum Slot {
    /// A literal that the column stores as it is.
    Known(Value),
    /// Evaluated once, at preview.
    Preview,
    /// Evaluated just before the insert. The expression is for display only.
    Commit(String),
    /// Left to the engine.
    Default,
}

/// A table, and what is done to some of its rows.
#[derive(Debug)]
pub struct Target {
    /// The table.
    pub table: TableName,
    /// What is done.
    pub kind: WriteKind,
    /// The columns that identify a row. Only an insert's target, or one with a `refusal`, may have none.
    pub key: Vec<String>,
    /// The columns that are given values; of a delete, the others that the key may see.
    pub columns: Vec<String>,
    /// For each of `columns`, the expression of its default. For display only.
    pub defaults: Vec<String>,
    /// The other columns that the engine will set, each with its expression. For display only.
    pub automatic: Vec<(String, String)>,
    /// The names of the triggers that will fire.
    pub triggers: Vec<String>,
    /// The foreign keys whose actions may follow.
    pub links: Vec<Link>,
    /// Why no row of it may be reached. Only a link's target has one.
    pub refusal: Option<Diagnostic>,
    /// Gives those of some rows that are within the key's row filter, if the table has one.
    pub within_filter: Option<KeyedQuery>,
    /// Makes the commands that lock and change its rows.
    pub sql: TableSql,
}

/// A foreign key with an action, seen from the table that it refers to.
#[derive(Debug)]
pub struct Link {
    /// The place in [`Batch::targets`] of the referring table.
    pub target: usize,
    /// What it does to the referring rows.
    pub action: ReferentialAction,
    /// After an update: for each column that is referred to, its place among the assigned columns.
    pub assigned: Vec<Option<usize>>,
    /// The referring columns.
    pub columns: Vec<String>,
    /// For keys of the table referred to, gives that key, then each referring row's key and columns.
    pub query: KeyedQuery,
    /// The same for a transaction that has locked those rows, where it differs.
    pub locking_query: Option<KeyedQuery>,
}
