//! Finds the tables that views and virtual tables read, or that this cannot be known.

use std::collections::{BTreeMap, BTreeSet};

use sqlgate_compiler::schema::Table;

use super::definitions;

/// The modules that read only their own rows, their arguments, or a table that their definition names.
const KNOWN_MODULES: &str = "fts3 fts3tokenize fts4 fts4aux fts5 fts5vocab generate_series geopoly json_each json_tree \
    jsonb_each jsonb_tree rtree rtree_i32";

/// What one definition names.
pub(super) struct Definition {
    /// In lower case. Some may be no table's.
    names: Vec<String>,
    /// Something in it that may read any table.
    opaque: Option<String>,
}

impl Definition {
    /// `modules` are the connection's, each of which may also be read as a table of its own name.
    pub fn of_view(sql: &str, modules: &BTreeSet<String>, is_table: impl Fn(&str) -> bool) -> Self {
        let names = definitions::view_sources(sql);
        let is_opaque = |name: &&String| {
            (modules.contains(*name) || name.starts_with("pragma_") || name.starts_with("sqlite_"))
                && !is_known(name)
                && !is_table(name)
        };
        let opaque = names.iter().find(is_opaque).map(|name| format!("the system table {name}"));
        // The one function that takes a table's name and reports on its rows.
        let checks_rtree = sql.to_ascii_lowercase().contains("rtreecheck");
        Self { opaque: opaque.or_else(|| checks_rtree.then(|| "the function rtreecheck".into())), names }
    }

    pub fn of_virtual_table(sql: &str) -> Self {
        let module = definitions::module(sql);
        Self {
            names: definitions::module_sources(sql),
            opaque: (!is_known(&module)).then(|| format!("the module {module}")),
        }
    }
}

fn is_known(module: &str) -> bool {
    KNOWN_MODULES.split_whitespace().any(|known| known == module)
}

/// Gives `table`, whose lower-case name is `start`, all that can be reached from it. `find` takes such a name.
pub(super) fn trace<'t>(
    table: &mut Table,
    start: &String,
    definitions: &BTreeMap<String, Definition>,
    find: impl Fn(&str) -> Option<&'t Table>,
) {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(name) = pending.pop() {
        let Some(definition) = definitions.get(name) else { continue };
        if let Some(source) = &definition.opaque {
            table.mark_opaque(source.clone());
        }
        pending.extend(definition.names.iter().filter(|source| *source != start && reached.insert(*source)));
    }
    for source in reached.into_iter().filter_map(|name| find(name)) {
        table.exposes.push(source.id.clone());
        // `sqlite_stat4` holds samples of indexed values, and a full-text index keeps its text in shadow tables.
        if source.system {
            table.mark_opaque(format!("the system table {}", source.id.name));
        }
    }
}
