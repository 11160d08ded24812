//! The semantic layer as one key is shown it.

use std::sync::Arc;

use serde_json::{Value, json};
use sqlgate_compiler::Visibility;
use sqlgate_compiler::authorize::same_ignoring_case;
use sqlgate_compiler::schema::{Column, Table, TableLookup};

use super::View;
use super::page::without_absent;
use crate::catalog::{About, Join, Loaded, Measure, Notes, find_table, pick};
use crate::settings::SemanticLayer;
use crate::{Caller, Query};

/// Adds the display name, description and synonyms to a table, a column or a metric.
pub(super) fn describe(mut item: Value, about: Option<&About>) -> Value {
    if let Some(About { meaning, .. }) = about {
        item["displayName"] = meaning.display_name.as_str().into();
        item["description"] = meaning.description.as_str().into();
        item["synonyms"] = meaning.synonyms.as_slice().into();
    }
    item
}

pub(super) fn of_table<'n>(notes: &[&'n Notes]) -> Option<&'n About> {
    notes.iter().find_map(|notes| notes.about.as_ref())
}

/// What is said of the columns of `holder`, by their real names.
pub(super) fn of_columns<'n>(notes: &[&'n Notes], holder: &'n Table) -> foldhash::HashMap<&'n str, &'n About> {
    let said = notes.iter().flat_map(|notes| &notes.columns);
    said.filter_map(|(name, about)| Some((column_name(holder, name)?, about))).collect()
}

fn column_name<'t>(table: &'t Table, wanted: &str) -> Option<&'t str> {
    pick(wanted, table.columns.iter().map(|column| column.name.as_str()), |name| name)
}

impl<'v> View<'v> {
    /// Whether a metric over `table` names no hidden table, and no denied or masked column of a table that it reads.
    /// It goes by names alone, so a hidden name cannot pass by meaning something else.
    pub(super) fn sees_measure(self, table: &'v Table, measure: &Measure) -> bool {
        let server = &self.snapshot.server;
        let may_mean = |lookup: &TableLookup, schema: &String| match &lookup.schema {
            Some(wanted) => same_ignoring_case(wanted, schema),
            None => *schema == server.default_schema || server.search_path.contains(schema),
        };
        let others = measure.tables.iter().flat_map(|lookup| {
            let named = self.snapshot.named(&lookup.name).iter().map(|entry| &*entry.table);
            named.filter(move |table| may_mean(lookup, &table.id.schema))
        });
        let is_clear = |table: &Table| {
            let is_named = |column: &&Column| measure.words.iter().any(|word| same_ignoring_case(word, &column.name));
            let is_plain = |column: &Column| self.visibility(table, &column.name) == Visibility::Visible;
            !self.grant.restricts(table, self.snapshot)
                || self
                    .described
                    .get(&table.id)
                    .is_some_and(|all| all.table.columns.iter().filter(is_named).all(is_plain))
        };
        others.chain([table]).all(|table| self.rows_of(table).is_some_and(is_clear))
    }

    /// A relationship, if the key sees all its columns as they are.
    fn join(self, join: &Join) -> Option<Value> {
        let end = |lookup, columns: &[String]| {
            let table = find_table(lookup, self.snapshot)?;
            let holder = self.rows_of(table)?;
            let clear = |name: &&str| self.visibility(holder, name) == Visibility::Visible;
            let columns: Option<Vec<_>> = columns.iter().map(|name| column_name(holder, name).filter(clear)).collect();
            Some((SemanticLayer::table_name(&table.id, &self.snapshot.server.default_schema), columns?))
        };
        let (from, from_columns) = end(&join.ends[0], &join.relationship.from_columns)?;
        let (to, to_columns) = end(&join.ends[1], &join.relationship.to_columns)?;
        Some(json!({
            "name": join.name,
            "from": from,
            "fromColumns": from_columns,
            "to": to,
            "toColumns": to_columns,
            "cardinality": join.relationship.cardinality,
            "description": join.relationship.description,
        }))
    }
}

/// Adds a table's metrics and relationships to `result`, within `budget` bytes. `loaded` has the tables they name.
pub(super) async fn add_links(
    result: &mut Value,
    caller: &Caller,
    (table, notes): (&Table, &[&Notes]),
    loaded: &Arc<Loaded>,
    mut budget: usize,
) {
    let (view, dialect) = (View::new(&caller.key.grant, &loaded.snapshot), caller.key.source.dialect());
    let mut metrics = Vec::new();
    for measure in notes.iter().flat_map(|notes| &notes.measures) {
        let query = Query { sql: &measure.statement(table, dialect), dialect, arguments: &[] };
        if view.sees_measure(table, measure) && caller.compile_against(query, loaded).await.is_ok() {
            let (formula, filter) = (measure.metric.formula.trim(), measure.metric.filter.trim());
            let metric = json!({ "name": measure.name, "formula": formula, "filter": filter });
            metrics.push(describe(metric, Some(&measure.about)));
        }
    }
    let mut joins: Vec<_> = notes.iter().flat_map(|notes| &notes.joins).collect();
    joins.sort_by_key(|join| &join.name);
    joins.dedup_by_key(|join| &join.name);
    let relationships = joins.into_iter().filter_map(|join| view.join(join)).collect();
    for (list, omitted, all) in
        [("metrics", "metricsOmitted", metrics), ("relationships", "relationshipsOmitted", relationships)]
    {
        let count = all.len();
        let fits = |item: &Value| budget.checked_sub(item.to_string().len() + 1).map(|left| budget = left).is_some();
        let shown: Vec<_> = all.into_iter().map(without_absent).filter(fits).collect();
        result[omitted] = (count > shown.len()).then_some(count - shown.len()).into();
        result[list] = shown.into();
    }
}
