//! What only a write needs to know of a table.

use std::collections::BTreeSet;
use std::time::Duration;

use sqlgate_compiler::Family;
use sqlgate_compiler::schema::{Table, TableLookup, TableName};

use super::{Session, read, write};
use crate::definitions::{Syntax, checks, mark_irreversible_triggers};
use crate::dictionary;
use crate::driver::Access;
use crate::error::{Class, Error, Result};

/// Firebird implements a check as a pair of triggers, whose source is the whole clause. Type 1 fires before an insert.
const CHECKS: &str = "SELECT '', TRIM(TRAILING FROM t.rdb$relation_name), TRIM(TRAILING FROM c.rdb$constraint_name),
       CAST(t.rdb$trigger_source AS BLOB SUB_TYPE BINARY)
     FROM rdb$triggers t JOIN rdb$check_constraints c ON c.rdb$trigger_name = t.rdb$trigger_name
     WHERE t.rdb$system_flag = 3 AND t.rdb$trigger_type = 1 AND COALESCE(t.rdb$trigger_inactive, 0) = 0
       AND {t.rdb$relation_name} ORDER BY c.rdb$constraint_name";

const ASSIGNABLE_COLUMNS: &str = "SELECT TRIM(TRAILING FROM rdb$field_name) FROM rdb$relation_fields
     WHERE rdb$update_flag = 1 AND {rdb$relation_name}";

pub(super) async fn describe(session: &mut Session, lookups: &[TableLookup]) -> Result<Vec<Table>> {
    let mut tables = dictionary::describe(session, lookups).await?;
    dictionary::add_checks(session, CHECKS, &mut tables).await?;
    for table in &mut tables {
        table.checks.retain_mut(|check| {
            checks(&check.condition, Syntax::Firebird).pop().map(|parsed| check.condition = parsed.condition).is_some()
        });
        table.columns.iter_mut().for_each(|column| column.unreadable = column.ty.family == Family::Array);
    }
    mark_irreversible_triggers(session, &mut tables).await?;
    Ok(tables)
}

/// Privileges come through roles, groups, ownership and mappings, so the server is asked to prepare each kind of write.
pub(super) async fn may_write(session: &mut Session, table: &TableName) -> Result<bool> {
    let columns = dictionary::records_named(session, ASSIGNABLE_COLUMNS, BTreeSet::from([&*table.name])).await?;
    let table = quoted(&table.name);
    let mut writes = vec![format!("DELETE FROM {table}"), format!("INSERT INTO {table} DEFAULT VALUES")];
    writes.extend(columns.iter().map(|column| format!("UPDATE {table} SET {} = NULL", quoted(&column.text(0)))));

    write::begin(session, Access::Read, Duration::MAX, None).await?;
    let allowed = prepares_any(session, &writes).await;
    // A connection whose rollback failed must not be reused, and this class of error discards it.
    session.wire.rollback().await.map_err(|error| Error::unavailable(error.message))?;
    allowed
}

async fn prepares_any(session: &mut Session, statements: &[String]) -> Result<bool> {
    for sql in statements {
        let prepared = session.wire.prepare(sql).await;
        match read::free_statement(session, prepared).await {
            Err(error) if error.class == Class::Other => {}
            prepared => return prepared.map(|_| true),
        }
    }
    Ok(false)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
