//! The settings that the configuration file, the admin store and the Admin API share.

mod database;
mod key;
mod layer;
mod policy;
mod secret;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::database::{DatabaseSettings, DatabaseUrl};
pub use self::key::{Approval, KeyRecord, KeySecret, KeySettings, MIN_SECRET_CHARS, NO_EXCLUSIONS};
pub use self::layer::{Cardinality, ColumnMeaning, Metric, Relationship, SemanticLayer, TableMeaning};
pub use self::policy::{Policy, PolicyOverrides};
pub use self::secret::{HIDDEN, Secret, SecretHash};
pub use self::tool::{ParameterSettings, ParameterType, ToolRecord, ToolSettings};

/// All that a gateway serves. A change is made by handing it a whole new value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The defaults of every key.
    pub policy: Policy,
    /// By name.
    pub databases: BTreeMap<String, DatabaseSettings>,
    /// Names and ids are unique.
    pub keys: Vec<KeyRecord>,
    /// Custom tools, by name.
    pub tools: BTreeMap<String, ToolRecord>,
    /// Semantic layers, by the name of their database.
    pub layers: BTreeMap<String, Arc<SemanticLayer>>,
}

impl Settings {
    /// The database that a key, a tool or a layer names.
    pub fn database(&self, name: &str) -> Result<&DatabaseSettings, InvalidSetting> {
        self.databases.get(name).ok_or_else(|| {
            let advice = did_you_mean(name, self.databases.keys().map(String::as_str));
            InvalidSetting::new("database", format!("there is no database {name:?}.{advice}"))
        })
    }
}

/// A setting that cannot be used. The message never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct InvalidSetting {
    /// The setting's name within its database, key or policy.
    pub field: &'static str,
    /// What is wrong and how to fix it.
    pub message: String,
}

impl InvalidSetting {
    /// A fault in the setting called `field`.
    pub fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }

    /// The same, with a hint after the message.
    pub fn explained(field: &'static str, message: &str, hint: Option<&str>) -> Self {
        Self::new(field, hint.map_or_else(|| message.into(), |hint| format!("{message}. {hint}")))
    }
}

/// " Did you mean x?" if one of `names` is close to `wanted`, and otherwise nothing.
pub fn did_you_mean<'n>(wanted: &str, names: impl IntoIterator<Item = &'n str>) -> String {
    let nearest = sqlgate_compiler::diagnostic::nearest(wanted, names);
    nearest.map(|name| format!(" Did you mean {name}?")).unwrap_or_default()
}
