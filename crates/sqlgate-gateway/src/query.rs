//! The query path: compile against a fresh schema, then run.

use std::sync::Arc;
use std::time::Instant;

use sqlgate_compiler::schema::TableLookup;
use sqlgate_compiler::{Argument, Budgets, Dialect, Options, Plan, compile, referenced_tables};
use sqlgate_engines::Caps;

use crate::arguments::Arguments;
use crate::compiling::{BUDGETS, briefly, compiling, is_over_budget, room_for};
use crate::monitor::trace;
use crate::record::Facts;
use crate::source::Loaded;
use crate::{Caller, Key, ToolError, discovery};

/// More than any engine can plan.
const MAX_TABLES: usize = 2000;

/// No engine has longer names, so a longer one is not looked for.
const MAX_NAME_BYTES: usize = 1024;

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
    let _room = room_for(&plan.command)?;
    trace::stage("run");
    let (_share, timeout) = key.share_of_pool().await?;
    let rows = key.source.database().query(&plan.command, caps, timeout).await?;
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
                Err(error) if is_over_budget(&error) => return Err(error),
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
        let run = |key: &Key, loaded: &Loaded, query: Query<'_>, budgets: &Budgets| {
            let options = Options {
                source: query.dialect,
                snapshot: Some(&loaded.snapshot),
                row_cap: Some(key.policy.max_rows),
                arguments: query.arguments,
                budgets,
                on_stage: trace::stage,
                ..Options::new(key.source.dialect(), &key.grant)
            };
            Ok(compile(query.sql, &options)?)
        };
        if let Some(result) = briefly(query.sql.len(), |budgets| run(&self.key, loaded, query, budgets)) {
            return result;
        }
        trace::stage("compile");
        let (key, loaded, dialect) = (Arc::clone(&self.key), Arc::clone(loaded), query.dialect);
        let (sql, arguments) = (query.sql.to_owned(), query.arguments.to_vec());
        Box::pin(compiling(sql.len(), move || {
            run(&key, &loaded, Query { sql: &sql, dialect, arguments: &arguments }, &BUDGETS)
        }))
        .await
    }
}

pub(crate) async fn lookups(query: Query<'_>) -> Result<Vec<TableLookup>, ToolError> {
    let dialect = query.dialect;
    let parse = move |sql: &str| Ok(referenced_tables(sql, dialect)?);
    let mut lookups = match briefly(query.sql.len(), |_| parse(query.sql)) {
        Some(result) => result?,
        None => {
            let sql = query.sql.to_owned();
            compiling(sql.len(), move || parse(&sql)).await?
        }
    };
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
