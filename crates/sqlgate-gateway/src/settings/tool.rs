//! A custom tool as an administrator writes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

/// The fields of `[tools.NAME]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolSettings {
    /// The name of its one database.
    pub database: String,
    /// The name that people see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the model is told.
    pub description: String,
    /// One query, or a batch of writes, with `{{name}}` for each argument.
    pub sql: String,
    /// The dialect that `sql` is written in, if not the database's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<String>,
    /// By name.
    #[serde(default)]
    pub parameters: BTreeMap<String, ParameterSettings>,
}

/// One parameter of a custom tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ParameterSettings {
    /// What it takes.
    #[serde(rename = "type")]
    pub kind: ParameterType,
    /// What the model is told.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// What a list holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<ParameterType>,
    /// The choices of an enum, or of a list of enums.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// Whether it may be left out, and is then NULL. One with a default may always be left out.
    #[serde(default)]
    pub optional: bool,
    /// Its value when it is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ParameterType {
    /// Any text.
    #[default]
    String,
    /// A whole number of up to 64 bits.
    Integer,
    /// An exact decimal.
    Number,
    /// True or false.
    Boolean,
    /// `2024-07-01`.
    Date,
    /// `2024-07-01 13:30:00`, with no offset.
    Timestamp,
    /// One of `values`.
    Enum,
    /// Several of `items`, for `IN ({{name}})`.
    List,
}

/// A custom tool with its state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolRecord {
    /// Its published revision, or its draft if it never had one.
    pub settings: ToolSettings,
    /// The revision that is served. A key may name a tool that has none, and is not shown it.
    pub serving: Option<u32>,
}

impl ToolRecord {
    /// A tool that is served as it stands, as those of the configuration file are.
    pub fn published(settings: ToolSettings) -> Self {
        Self { settings, serving: Some(1) }
    }
}
