//! Finds the tables that a view reads, through other views, routines and synonyms.
//!
//! A view is *opaque* if that cannot be known, as when it calls a routine that runs SQL from a string. It is then taken
//! to expose every table.

use std::collections::{BTreeMap, BTreeSet};

use sqlgate_compiler::schema::{Table, TableKind, TableLookup, TableName};

use super::{Dictionary, Source, Tables, find};
use crate::error::Result;

/// Asks what each of `tables` reads, and gives it all that can be reached from it.
pub(super) async fn add<D: Dictionary>(from: &mut D, tables: &mut Tables) -> Result<()> {
    let sources = reachable(from, tables.keys().map(|id| id.name.clone()).collect()).await?;
    let read = sources.iter().filter_map(|(_, source)| match source {
        Source::Table(id) if !tables.contains_key(id) => Some(TableLookup::from(id)),
        _ => None,
    });
    let lookups = Vec::from_iter(read.collect::<BTreeSet<_>>());
    let others = find(from, &lookups).await?.into_iter().map(|table| (table.id.clone(), table)).collect();
    trace(tables, sources, &others);
    Ok(())
}

/// Gives each table all that can be reached from it. A source that is in neither `tables` nor `others` may be a view
/// of anything.
pub(super) fn trace(tables: &mut Tables, sources: Vec<(TableName, Source)>, others: &Tables) {
    let mut direct: BTreeMap<TableName, Vec<Source>> = BTreeMap::new();
    for (object, source) in sources {
        let opaque = match &source {
            Source::Table(id) => why_opaque(id, tables.get(id).or_else(|| others.get(id))),
            Source::Routine(_) | Source::Unknown(_) => None,
        };
        direct.entry(object).or_default().extend([source].into_iter().chain(opaque.map(Source::Unknown)));
    }
    for (id, table) in tables {
        let mut seen = BTreeSet::from([id]);
        let mut exposed = BTreeSet::new();
        let mut opaque = BTreeSet::new();
        let mut pending = vec![id];
        while let Some(object) = pending.pop() {
            for source in direct.get(object).into_iter().flatten() {
                match source {
                    Source::Unknown(what) => drop(opaque.insert(what)),
                    Source::Table(next) | Source::Routine(next) if seen.insert(next) => pending.push(next),
                    Source::Table(_) | Source::Routine(_) => {}
                }
                if let Source::Table(next) = source {
                    exposed.insert(next);
                }
            }
        }
        table.reads_itself = exposed.remove(id) && !table.is_view();
        table.exposes = exposed.into_iter().cloned().collect();
        if table.kind == TableKind::ForeignTable {
            table.mark_opaque(format!("the foreign table {id}"));
        } else if let Some(first) = opaque.pop_first() {
            table.mark_opaque(first.clone());
        }
    }
}

/// Statistics, logs and lists of running statements hold other tables' values, and a foreign table can lead back here.
fn why_opaque(id: &TableName, table: Option<&Table>) -> Option<String> {
    match table {
        Some(table) if table.kind == TableKind::ForeignTable => Some(format!("the foreign table {id}")),
        Some(table) if !table.system => None,
        _ => Some(format!("{id}, which is a system table or one that the login cannot see")),
    }
}

/// The sources of the objects of these names, then theirs, and so on.
async fn reachable<D: Dictionary>(from: &mut D, mut seen: BTreeSet<String>) -> Result<Vec<(TableName, Source)>> {
    let mut pending: Vec<String> = seen.iter().cloned().collect();
    let mut sources = Vec::new();
    while !pending.is_empty() {
        let batch = pending.split_off(pending.len().saturating_sub(D::batch_size(pending.len())));
        for (object, source) in from.sources(Some(&batch.iter().map(String::as_str).collect::<Vec<_>>())).await? {
            if let Source::Table(id) | Source::Routine(id) = &source
                && seen.insert(id.name.clone())
            {
                pending.push(id.name.clone());
            }
            sources.push((object, source));
        }
    }
    Ok(sources)
}
