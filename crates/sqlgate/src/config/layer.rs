//! The file of a semantic layer that the configuration names.

use std::path::Path;

use sqlgate_compiler::Dialect;
use sqlgate_gateway::settings::SemanticLayer;

use super::document::{ConfigError, Document};

/// Reads an export if the name ends in `.json`, and otherwise the same fields as TOML. Its text is shown to agents,
/// so `${NAME}` is never replaced in it.
pub(super) fn load(path: &Path, dialect: &'static Dialect) -> Result<SemanticLayer, ConfigError> {
    let text = std::fs::read_to_string(path).map_err(|error| ConfigError::unreadable(path, &error))?;
    let layer = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        SemanticLayer::from_json(&text).map_err(|fault| ConfigError::in_file(path, &fault.message))?
    } else {
        Document::literal(&text, path)?.deserialize::<SemanticLayer>()?.0
    };
    layer.check(dialect).map_err(|fault| ConfigError::in_file(path, &fault.to_string()))?;
    Ok(layer)
}
