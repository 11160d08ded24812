//! What only a write needs to know of a table.

use sqlgate_compiler::Family;
use sqlgate_compiler::schema::{Table, TableLookup};

use super::{Session, catalog};
use crate::dictionary;
use crate::error::Result;

/// The view cuts a condition at 4,000 bytes, so one near that length is left out.
pub(super) const CHECKS: &str = "SELECT owner, table_name, constraint_name, search_condition_vc
     FROM sys.all_constraints
     WHERE constraint_type = 'C' AND status = 'ENABLED' AND deferred = 'IMMEDIATE'
       AND LENGTHB(search_condition_vc) < 3990 AND {table_name} ORDER BY constraint_name";

/// The `ALL_` views of grants include those to the login's roles and to `PUBLIC`.
pub(super) const WRITABLE: &str = "SELECT owner, table_name FROM sys.all_tables
     WHERE {table_name} AND (owner = USER OR EXISTS (SELECT 1 FROM sys.session_privs
       WHERE privilege IN ('INSERT ANY TABLE', 'UPDATE ANY TABLE', 'DELETE ANY TABLE')))
     UNION SELECT table_schema, table_name FROM sys.all_tab_privs
     WHERE privilege IN ('INSERT', 'UPDATE', 'DELETE') AND {table_name}
     UNION SELECT table_schema, table_name FROM sys.all_col_privs
     WHERE privilege IN ('INSERT', 'UPDATE') AND {table_name}";

/// Any other type of no known family is an object, a collection or a `BFILE`, which no result can hold.
const READABLE_TYPES: [&str; 4] = ["rowid", "urowid", "vector", "xmltype"];

pub(super) async fn describe(session: &mut Session, lookups: &[TableLookup]) -> Result<Vec<Table>> {
    let mut tables = catalog::describe(session, lookups).await?;
    dictionary::add_checks(session, CHECKS, &mut tables).await?;
    for column in tables.iter_mut().flat_map(|table| &mut table.columns) {
        column.unreadable = column.ty.family == Family::Other && !READABLE_TYPES.contains(&column.type_name.as_str());
    }
    Ok(tables)
}
