//! What only a write needs to know of a table.

use sqlgate_compiler::schema::{Table, TableLookup, TableName};

use super::Session;
use crate::dictionary;
use crate::error::Result;

const CHECKS: &str = "SELECT SCHEMA_NAME(o.schema_id), o.name, k.name, k.definition
     FROM sys.objects o JOIN sys.check_constraints k ON k.parent_object_id = o.object_id
     WHERE k.is_disabled = 0 AND k.definition IS NOT NULL AND {o.name} ORDER BY k.name";

const UNREADABLE_COLUMNS: &str = "SELECT SCHEMA_NAME(o.schema_id), o.name, c.name
     FROM sys.objects o JOIN sys.columns c ON c.object_id = o.object_id
     WHERE {o.name} AND 0 = HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(o.schema_id)) + N'.' + QUOTENAME(o.name),
       N'OBJECT', N'SELECT', QUOTENAME(c.name), N'COLUMN')";

/// Only `UPDATE` can be granted on a column.
const WRITABLE: &str = "SELECT SCHEMA_NAME(o.schema_id), o.name
     FROM sys.objects o
       CROSS APPLY (SELECT QUOTENAME(SCHEMA_NAME(o.schema_id)) + N'.' + QUOTENAME(o.name)) q (name)
     WHERE {o.name} AND (HAS_PERMS_BY_NAME(q.name, N'OBJECT', N'INSERT') = 1
       OR HAS_PERMS_BY_NAME(q.name, N'OBJECT', N'DELETE') = 1
       OR EXISTS (SELECT 1 FROM sys.columns c WHERE c.object_id = o.object_id
                    AND HAS_PERMS_BY_NAME(q.name, N'OBJECT', N'UPDATE', QUOTENAME(c.name), N'COLUMN') = 1))";

pub(super) async fn describe(session: &mut Session, lookups: &[TableLookup]) -> Result<Vec<Table>> {
    let mut tables = dictionary::describe(session, lookups).await?;
    dictionary::add_checks(session, CHECKS, &mut tables).await?;
    let unreadable = dictionary::records_by_table(session, UNREADABLE_COLUMNS, &tables).await?;
    for table in &mut tables {
        let Some(records) = unreadable.get(&table.id) else { continue };
        for column in &mut table.columns {
            column.unreadable = records.iter().any(|record| record.text(2) == column.name);
        }
    }
    Ok(tables)
}

pub(super) async fn may_write(session: &mut Session, table: &TableName) -> Result<bool> {
    dictionary::lists(session, WRITABLE, table).await
}
