//! A batch with all that its preview saw. It is stored while a person decides, and holds no connection or lock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlgate_compiler::schema::{Table, TableLookup, TableName};
use sqlgate_compiler::write::{Batch, BatchOptions, Reading, compile_batch, reached_tables};
use sqlgate_compiler::{Argument, Budgets, Dialect, Options, Snapshot};
use sqlgate_engines::{Caps, Class, Error, Preview, Transaction, ValueRows, WriteOptions};

use super::apply::Applier;
use super::effect::Effect;
use super::observe::Observer;
use super::room::{EVIDENCE_BYTES, SMALL_EVIDENCE_BYTES, Turn};
use super::session::{Session, Stop};
use crate::approval::Evidence;
use crate::compiling::{BUDGETS, briefly, compiling};
use crate::query::{Query, lookups};
use crate::{Key, ToolError, discovery};

/// A batch of writes as a tool asks for it.
#[derive(Clone, Copy)]
pub(crate) struct Write<'w> {
    /// The tool that was called.
    pub tool: &'w str,
    /// The statements.
    pub query: Query<'w>,
}

/// All that a compilation depends on besides the key.
#[derive(Clone, Serialize, Deserialize)]
struct Source {
    sql: String,
    dialect: String,
    arguments: Vec<Argument>,
    snapshot: Snapshot,
    clock: Vec<Reading>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Intent {
    source: Arc<Source>,
    /// What the snapshot was loaded with.
    lookups: Vec<TableLookup>,
    effects: Vec<Effect>,
    names_sequence: bool,
}

/// A batch that is ready to be stored.
pub(crate) struct Previewed {
    pub intent: Intent,
    pub evidence: Evidence,
    /// Those that the statements name.
    pub tables: Vec<TableName>,
    /// Held by a large batch.
    pub turn: Option<Turn>,
    pub failure: Option<ToolError>,
    pub warnings: Vec<String>,
    pub returned: Vec<Option<Box<RawValue>>>,
    pub hint: Option<String>,
}

/// A transaction in which the whole batch has run.
pub(crate) struct Staged {
    pub transaction: Transaction,
    /// For each statement, the result of its RETURNING.
    pub returned: Vec<Option<Box<RawValue>>>,
}

impl Intent {
    /// Compiles and previews a batch. One that turns out to be large is begun again when its turn comes.
    pub async fn preview(key: &Arc<Key>, write: Write<'_>) -> Result<Previewed, ToolError> {
        let named = lookups(write.query).await?;
        let mut previewed = Self::observe(key, write, &named, None).await;
        if matches!(&previewed, Err(Stop::Refused(error)) if error.code == "limit.evidence") {
            let busy = |_| ToolError::new("limit.busy", "Other large writes are being previewed").retryable();
            let turn = tokio::time::timeout(key.policy.timeout(), Turn::take()).await.map_err(busy)?;
            previewed = Self::observe(key, write, &named, Some(turn)).await;
        }
        match previewed {
            Ok(previewed) => Ok(previewed),
            Err(Stop::Refused(error)) => Err(discovery::suggest_table(key, error, write.query.sql, &named).await),
            Err(other) => Err(other.into()),
        }
    }

    async fn observe(
        key: &Arc<Key>,
        write: Write<'_>,
        named: &[TableLookup],
        turn: Option<Turn>,
    ) -> Result<Previewed, Stop> {
        let (_share, _) = key.share_of_pool().await?;
        let (mut preview, mut source, lookups) = Source::load(key, write.query, named).await?;
        let mut session = Session::Preview(&mut preview);
        let mut batch = compile(key, &source).await?;
        if let Some(clock) = &batch.clock {
            let ValueRows { columns, rows, .. } = session.query(clock, Caps::NONE).await?;
            let readings = rows.into_iter().flatten().zip(columns);
            Arc::make_mut(&mut source).clock =
                readings.map(|(value, column)| Reading { value, type_name: column.type_name }).collect();
            batch = compile(key, &source).await?;
        }
        let room = if turn.is_some() { EVIDENCE_BYTES } else { SMALL_EVIDENCE_BYTES };
        let effects = Observer::new(&batch, session, key.policy.max_affected_rows, room).preview(None).await?;
        preview.finish().await;
        let evidence = super::show::evidence(key, write, &batch, &effects);
        let intent = Intent { source, lookups, effects, names_sequence: batch.names_sequence };
        Ok(Previewed {
            intent,
            evidence,
            tables: batch.tables,
            turn,
            failure: None,
            warnings: Vec::new(),
            returned: Vec::new(),
            hint: None,
        })
    }

    /// The same statements against today's rows and `key`.
    pub async fn preview_again(&self, key: &Arc<Key>, tool: &str) -> Result<Previewed, ToolError> {
        let dialect = Dialect::named(&self.source.dialect).unwrap_or(key.source.dialect());
        let query = Query { sql: &self.source.sql, dialect, arguments: &self.source.arguments };
        Self::preview(key, Write { tool, query }).await
    }

    /// The statements as they were sent.
    pub fn sql(&self) -> &str {
        &self.source.sql
    }

    /// The error as `key` may see it, and the engine's own words if those are not. An engine may quote any column of a
    /// row that it refuses, and name any table that refers to it.
    pub fn discreet(&self, key: &Key, error: Error) -> (Error, Option<String>) {
        let Some(code) = &error.code else { return (error, None) };
        let (snapshot, said) = (&self.source.snapshot, error.message.to_lowercase());
        let links = snapshot.tables().flat_map(|table| table.foreign_keys.iter().chain(&table.referenced_by));
        let is_hidden = |id: &TableName| {
            let unloaded = Table { id: id.clone(), ..Table::default() };
            !key.grant.may_read(snapshot.get(id).map_or(&unloaded, |entry| &entry.table), snapshot)
        };
        let mut related = links.flat_map(|link| [&link.table, &link.referenced_table]);
        let message = match error.class {
            // Even the code tells a hidden table from a missing one.
            Class::Other if self.names_sequence => "The database refused the write. Check the sequence's name".into(),
            _ if !key.grant.has_restrictions()
                && !related.any(|id| said.contains(&id.name.to_lowercase()) && is_hidden(id)) =>
            {
                return (error, None);
            }
            Class::Constraint => format!("The database refused the write: it breaks a constraint (code {code})"),
            _ => format!("The database refused the write (code {code})"),
        };
        let detail = error.message.clone();
        (Error { message, ..error }, Some(detail))
    }

    /// Compiles the batch again under `key`, and runs it if all is still as it was previewed.
    pub(super) async fn apply(&self, key: &Arc<Key>) -> Result<Staged, Stop> {
        let batch = compile(key, &self.source).await?;
        let staged = self.run(key, &batch).await;
        // A statement fails before the schema can be compared if its table or a column of the key is gone.
        if matches!(&staged, Err(Stop::Engine(error)) if error.class == Class::Other) {
            let mut preview = key.source.database().preview(key.policy.timeout()).await?;
            self.check_schema(Session::Preview(&mut preview)).await?;
        }
        staged
    }

    async fn run(&self, key: &Key, batch: &Batch) -> Result<Staged, Stop> {
        let policy = &key.policy;
        let tables = self.effects.iter().flat_map(Effect::changes).map(|change| &batch.targets[change.target].table);
        let options = WriteOptions {
            timeout: policy.timeout(),
            lock_timeout: Duration::from_secs(policy.lock_timeout_seconds),
            tables: tables.cloned().collect::<BTreeSet<_>>().into_iter().collect(),
        };
        let mut transaction = key.source.database().begin(options).await?;
        let (approved, cap, returned_rows) = (self.effects.as_slice(), policy.max_affected_rows, policy.max_rows);
        let mut applier = Applier { batch, approved, transaction: &mut transaction, cap, returned_rows };
        let ran = async {
            applier.lock().await?;
            self.check_schema(Session::Commit(applier.transaction)).await?;
            applier.run().await
        };
        match ran.await {
            Ok(returned) => Ok(Staged { transaction, returned: encoded(returned, policy.max_result_bytes) }),
            Err(stop) => {
                transaction.rollback().await;
                Err(stop)
            }
        }
    }

    async fn check_schema(&self, mut session: Session<'_>) -> Result<(), Stop> {
        let then = &self.source.snapshot;
        let now = Snapshot::new(then.server.clone(), session.describe(&self.lookups).await?);
        let digest = |snapshot: &Snapshot, table| snapshot.get(table).map(|entry| entry.digest);
        if then.tables().chain(now.tables()).all(|table| digest(then, &table.id) == digest(&now, &table.id)) {
            return Ok(());
        }
        Err(Stop::Stale("The definition of a table has changed since the preview".into()))
    }
}

impl Source {
    /// Opens a snapshot of the database, and reads in it the schema that a batch which names these tables needs.
    async fn load(
        key: &Key,
        query: Query<'_>,
        named: &[TableLookup],
    ) -> Result<(Preview, Arc<Source>, Vec<TableLookup>), ToolError> {
        let cached = key.in_time(async { Ok(key.source.schema.covering(&[], Instant::now()).await?) }).await?;
        let mut preview = key.source.database().preview(key.policy.timeout()).await?;
        let mut lookups: BTreeSet<_> = named.iter().chain(&key.rule_tables).cloned().collect();
        let mut snapshot = Snapshot::new(cached.snapshot.server.clone(), []);
        // Tables are never taken from the cache, since any difference from them makes the write stale.
        let mut wanted: Vec<_> = lookups.iter().cloned().collect();
        while !wanted.is_empty() {
            snapshot = snapshot.with(preview.describe(&wanted).await?);
            wanted = reached_tables(&snapshot, &key.grant);
            wanted.retain(|lookup| lookups.insert(lookup.clone()));
        }
        let (sql, dialect, arguments) = (query.sql.into(), query.dialect.name.into(), query.arguments.to_vec());
        let source = Source { sql, dialect, arguments, snapshot, clock: Vec::new() };
        Ok((preview, Arc::new(source), lookups.into_iter().collect()))
    }
}

/// Compiles a batch and reads no row. Gives the commands that would run for it, and the tables that it names.
pub(crate) async fn explain(key: &Arc<Key>, query: Query<'_>) -> Result<(Vec<String>, Vec<TableName>), ToolError> {
    let (_, source, _) = Source::load(key, query, &lookups(query).await?).await?;
    let batch = compile(key, &source).await?;
    Ok((batch.statements.iter().flat_map(|statement| super::show::commands(&batch, statement)).collect(), batch.tables))
}

async fn compile(key: &Arc<Key>, source: &Arc<Source>) -> Result<Batch, ToolError> {
    let run = |key: &Key, source: &Source, budgets: &Budgets| {
        let target = key.source.dialect();
        let options = Options {
            source: Dialect::named(&source.dialect).unwrap_or(target),
            snapshot: Some(&source.snapshot),
            row_cap: Some(key.policy.max_affected_rows),
            arguments: &source.arguments,
            budgets,
            ..Options::new(target, &key.grant)
        };
        let writes = BatchOptions { allow_full_table: key.policy.allow_full_table_writes, clock: &source.clock };
        Ok(compile_batch(&source.sql, &options, writes)?)
    };
    if let Some(result) = briefly(source.sql.len(), |budgets| run(key, source, budgets)) {
        return result;
    }
    let (key, source) = (Arc::clone(key), Arc::clone(source));
    compiling(source.sql.len(), move || run(&key, &source, &BUDGETS)).await
}

/// The results as an agent gets them, within `bytes` together.
fn encoded(returned: Vec<Option<ValueRows>>, mut bytes: usize) -> Vec<Option<Box<RawValue>>> {
    let mut encode = |rows: ValueRows| {
        let json = rows.to_json(Caps { bytes, ..Caps::NONE }).json;
        bytes = bytes.saturating_sub(json.len());
        RawValue::from_string(json).ok()
    };
    returned.into_iter().map(|rows| rows.and_then(&mut encode)).collect()
}
