//! Fits a result with one long list into a byte budget, and continues it from a cursor.

use serde_json::Value;

use crate::arguments::Arguments;
use crate::{ErrorCode, ToolError};

/// Room for `,"nextCursor":"4294967295"`.
const CURSOR_BYTES: usize = 32;

/// How many items earlier pages held.
pub(super) fn offset(arguments: Arguments<'_>) -> Result<usize, ToolError> {
    arguments.get("cursor").map_or(Ok(0), str::parse).map_err(|_| {
        ToolError::new(ErrorCode::InvalidArgument, "cursor is not the nextCursor of an earlier result")
            .hint("Leave it out to get the first page.")
    })
}

/// `result` with as many of `items`, which start at `offset`, under `list` as fit into `budget` bytes.
pub(super) fn fill(
    mut result: Value,
    list: &str,
    items: impl Iterator<Item = Value>,
    offset: usize,
    budget: usize,
) -> Result<String, ToolError> {
    result = without_absent(result);
    result[list] = Value::Array(Vec::new());
    let (mut used, mut page) = (result.to_string().len() + CURSOR_BYTES, Vec::new());
    for item in items.map(without_absent) {
        used += item.to_string().len() + 1;
        if used > budget && page.is_empty() {
            return Err(ToolError::new(
                ErrorCode::ResultTooLarge,
                format!("Not one of the {list} fits into {budget} bytes"),
            )
            .hint("An administrator can raise max_result_bytes."));
        }
        if used > budget {
            result["nextCursor"] = (offset + page.len()).to_string().into();
            break;
        }
        page.push(item);
    }
    result[list] = page.into();
    Ok(result.to_string())
}

/// Drops an object's nulls, empty strings and empty lists, except the lists that a result is about.
pub(super) fn without_absent(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|name, value| match value {
            Value::Null => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty() || matches!(name.as_str(), "schemas" | "tables" | "columns"),
            _ => true,
        });
    }
    value
}

/// `text`, cut after `limit` characters.
pub(super) fn excerpt(text: Option<&String>, limit: usize) -> Option<String> {
    let text = text?.trim();
    Some(text.char_indices().nth(limit).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end])))
}
