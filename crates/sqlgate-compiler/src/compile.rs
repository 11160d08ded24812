//! The pipeline: parse, bind, authorize, prove for the target, render.

use crate::authorize::Grant;
use crate::budget::Budgets;
use crate::diagnostic::{Diagnostic, Result};
use crate::dialect::Dialect;
use crate::render::Command;
use crate::schema::{Snapshot, TableLookup, TableName};
use crate::types::Parameter;

/// All that a compilation depends on besides the text.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The dialect that the text is written in.
    pub source: &'static Dialect,
    /// The dialect of the engine that will run it.
    pub target: &'static Dialect,
    /// Without one, only table rules are proved, and what needs columns or types is refused.
    pub snapshot: Option<&'a Snapshot>,
    pub grant: &'a Grant,
    /// The most rows that will be shown. The outermost limit is tightened to one more than this.
    pub row_cap: Option<u64>,
    /// The values of `{{name}}` placeholders. Without any, a placeholder is a syntax error.
    pub arguments: &'a [Argument],
    pub budgets: &'a Budgets,
}

/// The value of a `{{name}}` placeholder.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: String,
    /// One value, unless the argument is a list.
    pub values: Vec<Parameter>,
    pub list: bool,
}

impl<'a> Options<'a> {
    /// Options for text in the engine's own dialect, with no snapshot, cap or arguments.
    pub fn new(dialect: &'static Dialect, grant: &'a Grant) -> Self {
        Self {
            source: dialect,
            target: dialect,
            snapshot: None,
            grant,
            row_cap: None,
            arguments: &[],
            budgets: &Budgets::DEFAULT,
        }
    }
}

/// A query that has passed every stage.
#[derive(Clone, Debug)]
pub struct Plan {
    pub command: Command,
    /// The tables that it reads, each once.
    pub tables: Vec<TableName>,
}

impl Plan {
    /// A SHA-256 in hex over the command and the part of the schema that it was bound to.
    pub fn fingerprint(&self) -> String {
        String::new()
    }
}

/// Compiles one query.
pub fn compile(_sql: &str, _options: &Options<'_>) -> Result<Plan> {
    Err(Diagnostic::new("capability.unavailable", "The compiler's stages are not connected yet"))
}

/// The tables that a snapshot needs for `sql` to be compiled against it, each once.
pub fn referenced_tables(_sql: &str, _dialect: &'static Dialect) -> Result<Vec<TableLookup>> {
    Err(Diagnostic::new("capability.unavailable", "The compiler's stages are not connected yet"))
}
