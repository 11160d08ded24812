//! The query path: compile against a fresh schema, then run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use sqlgate_compiler::schema::TableLookup;
use sqlgate_compiler::{Argument, Dialect, Options, Plan, compile, referenced_tables};
use sqlgate_engines::Caps;
use tokio::sync::Semaphore;

use crate::arguments::Arguments;
use crate::monitor::trace;
use crate::record::Facts;
use crate::source::Loaded;
use crate::{Caller, Key, ToolError, discovery};

/// Longer text is compiled off the async workers. This much takes well under a millisecond.
const INLINE_BYTES: usize = 16 << 10;

/// More than any engine can plan.
const MAX_TABLES: usize = 2000;

/// No engine has longer names, so a longer one is not looked for.
const MAX_NAME_BYTES: usize = 1024;

/// Bounds the threads and the memory that large statements take together.
static LARGE_COMPILATIONS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4))));

/// A query to compile.
#[derive(Clone, Copy)]
pub struct Query<'q> {
    /// Its text.
    pub sql: &'q str,
    /// The dialect that it is written in.
    pub dialect: &'static Dialect,
    /// The values of its `{{name}}` placeholders.
    pub arguments: &'q [Argument],
}

/// `execute_query_sql`.
pub(crate) async fn execute(caller: &Caller, arguments: Arguments<'_>, facts: &mut Facts) -> Result<String, ToolError> {
    let dialect = arguments.dialect(caller.key.source.dialect())?;
    run(caller, Query { sql: arguments.required("sql"), dialect, arguments: &[] }, facts).await
}

/// Compiles a query and runs it within the key's limits.
pub(crate) async fn run(caller: &Caller, query: Query<'_>, facts: &mut Facts) -> Result<String, ToolError> {
    let (key, plan) = (&caller.key, caller.compile(query).await?);
    facts.tables.clone_from(&plan.tables);
    let caps = Caps { rows: key.policy.max_rows, bytes: key.policy.max_result_bytes };
    trace::stage("run");
    let rows = key.source.database().query(&plan.command, caps, key.policy.timeout()).await?;
    facts.rows = Some(rows.row_count);
    Ok(rows.json)
}

impl Caller {
    /// Compiles a query under this caller's grant and row cap, and runs nothing.
    pub async fn compile(&self, query: Query<'_>) -> Result<Plan, ToolError> {
        let (now, schema) = (Instant::now(), &self.key.source.schema);
        let mut failed = None;
        if let Some(loaded) = schema.fresh(now) {
            match self.compile_against(query, &loaded).await {
                Ok(plan) => {
                    schema.keep(&loaded, &plan.tables, now);
                    return Ok(plan);
                }
                Err(error) => failed = Some((loaded, error)),
            }
        }
        Box::pin(self.key.in_time(self.load_and_compile(query, failed, now))).await
    }

    /// `failed` is an attempt on the current snapshot, which may only have lacked a table.
    async fn load_and_compile(
        &self,
        query: Query<'_>,
        failed: Option<(Arc<Loaded>, ToolError)>,
        now: Instant,
    ) -> Result<Plan, ToolError> {
        let schema = &self.key.source.schema;
        trace::stage("schema");
        let lookups = lookups(query).await?;
        let needed = [&lookups[..], &self.key.rule_tables].concat();
        let loaded = schema.covering(&needed, now).await?;
        let unchanged = failed.as_ref().is_some_and(|(tried, _)| Arc::ptr_eq(tried, &loaded));
        let mut result = match failed {
            Some((_, error)) if unchanged => Err(error),
            _ => self.compile_against(query, &loaded).await,
        };
        // What was created a moment ago should not be called missing.
        if unchanged && !loaded.is_newer_than(now) && result.as_ref().is_err_and(|e| e.code.starts_with("binding.")) {
            trace::stage("schema");
            result = self.compile_against(query, &Arc::new(schema.load(&needed).await?)).await;
        }
        match result {
            Ok(plan) => {
                schema.keep(&loaded, &plan.tables, now);
                Ok(plan)
            }
            Err(error) => Err(discovery::suggest_table(&self.key, error, query.sql, &lookups).await),
        }
    }

    pub(crate) async fn compile_against(&self, query: Query<'_>, loaded: &Arc<Loaded>) -> Result<Plan, ToolError> {
        let run = |key: &Key, loaded: &Loaded, query: Query<'_>| {
            let options = Options {
                source: query.dialect,
                snapshot: Some(&loaded.snapshot),
                row_cap: Some(key.policy.max_rows),
                arguments: query.arguments,
                on_stage: trace::stage,
                ..Options::new(key.source.dialect(), &key.grant)
            };
            Ok(compile(query.sql, &options)?)
        };
        if query.sql.len() <= INLINE_BYTES {
            return guarded(|| run(&self.key, loaded, query));
        }
        trace::stage("compile");
        let (key, loaded, dialect) = (Arc::clone(&self.key), Arc::clone(loaded), query.dialect);
        let (sql, arguments) = (query.sql.to_owned(), query.arguments.to_vec());
        Box::pin(compiling(sql.len(), move || run(&key, &loaded, Query { sql: &sql, dialect, arguments: &arguments })))
            .await
    }
}

pub(crate) async fn lookups(query: Query<'_>) -> Result<Vec<TableLookup>, ToolError> {
    let (sql, dialect) = (query.sql.to_owned(), query.dialect);
    let mut lookups = compiling(sql.len(), move || Ok(referenced_tables(&sql, dialect)?)).await?;
    if lookups.len() > MAX_TABLES {
        return Err(ToolError::new("resource.work", format!("The statement names more than {MAX_TABLES} tables")));
    }
    lookups.retain(could_exist);
    Ok(lookups)
}

/// Whether a name is worth asking the engine about.
pub(crate) fn could_exist(lookup: &TableLookup) -> bool {
    lookup.schema.iter().chain([&lookup.name]).all(|name| name.len() <= MAX_NAME_BYTES && !name.contains('\0'))
}

/// Runs the compiler on `bytes` of SQL: here if they are few, and otherwise off the async workers.
pub(crate) async fn compiling<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    if bytes <= INLINE_BYTES {
        return guarded(work);
    }
    let turn = LARGE_COMPILATIONS.acquire().await;
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.unwrap_or_else(|_| Err(compiler_fault()))
}

/// A fault in the compiler refuses one statement instead of ending a connection. The compiler changes no shared state.
fn guarded<T>(work: impl FnOnce() -> Result<T, ToolError>) -> Result<T, ToolError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(compiler_fault()))
}

fn compiler_fault() -> ToolError {
    ToolError::new("capability.internal", "sqlgate failed on this statement, and ran nothing")
        .hint("Try writing it another way.")
}
