//! A database's semantic layer as an administrator writes it. An empty text or list counts as absent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlgate_compiler::schema::TableName;
use utoipa::ToSchema;

use super::InvalidSetting;

/// What a database's tables and columns mean. A table is written `table` or `schema.table`, as in a key's rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SemanticLayer {
    /// By table.
    pub tables: BTreeMap<String, TableMeaning>,
    /// By name.
    pub relationships: BTreeMap<String, Relationship>,
    /// By name.
    pub metrics: BTreeMap<String, Metric>,
}

/// What a table means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableMeaning {
    /// What people call it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What one row is, and what to beware of.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Other words that a search finds it by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub synonyms: Vec<String>,
    /// By column.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, ColumnMeaning>,
}

/// What a column means.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ColumnMeaning {
    /// What people call it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// Its unit, its codes, and what to beware of.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Other words that a search finds it by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub synonyms: Vec<String>,
}

/// How two tables join, whether or not a foreign key says so.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Relationship {
    /// One table.
    pub from: String,
    /// Its columns.
    pub from_columns: Vec<String>,
    /// The other table.
    pub to: String,
    /// The columns that they equal, in the same order.
    pub to_columns: Vec<String>,
    /// How many rows of `from` meet how many of `to`.
    #[serde(default)]
    pub cardinality: Cardinality,
    /// What the join means.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
}

/// How many rows meet in a relationship.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cardinality {
    /// As orders to customers.
    #[default]
    ManyToOne,
    /// As customers to orders.
    OneToMany,
    /// At most one on each side.
    OneToOne,
    /// Any number on each side.
    ManyToMany,
}

/// An agreed way to compute a figure: `SELECT formula FROM table WHERE filter`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// The table that it is computed over.
    pub table: String,
    /// An expression in the database's own SQL, such as `sum(total)`.
    pub formula: String,
    /// The condition on the rows that count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub filter: String,
    /// What people call it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// What it measures, and in which unit.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Other words that a search finds it by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub synonyms: Vec<String>,
}

impl SemanticLayer {
    /// Reads an exported file.
    pub fn from_json(text: &str) -> Result<Self, InvalidSetting> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| InvalidSetting::new("layer", error.to_string()))
    }

    /// The file that [`SemanticLayer::from_json`] reads.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// A table's name as a layer writes it.
    pub fn table_name(table: &TableName, default_schema: &str) -> String {
        let part = |name: &str| match name.contains(['.', '"']) || name.trim() != name {
            true => format!("\"{}\"", name.replace('"', "\"\"")),
            false => name.to_owned(),
        };
        match table.schema == default_schema {
            true => part(&table.name),
            false => format!("{}.{}", part(&table.schema), part(&table.name)),
        }
    }

    /// The entries that `earlier` lacks, or has otherwise.
    pub fn changed_since(&self, earlier: &Self) -> Self {
        fn changed<T: Clone + PartialEq>(now: &BTreeMap<String, T>, then: &BTreeMap<String, T>) -> BTreeMap<String, T> {
            let differing = now.iter().filter(|(name, entry)| then.get(*name) != Some(entry));
            differing.map(|(name, entry)| (name.clone(), entry.clone())).collect()
        }
        Self {
            tables: changed(&self.tables, &earlier.tables),
            relationships: changed(&self.relationships, &earlier.relationships),
            metrics: changed(&self.metrics, &earlier.metrics),
        }
    }
}
