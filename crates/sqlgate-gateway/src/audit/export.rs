//! The trail as a file, produced a page at a time.

use serde::Deserialize;
use serde_json::{Value, json};
use sqlgate_store::audit::{Entry, Filter, Order};
use sqlgate_store::{Result, Store};
use utoipa::ToSchema;

/// The form of an export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ExportFormat)]
pub enum Format {
    /// One JSON object on each line.
    #[default]
    Jsonl,
    /// UTF-8 with a byte-order mark. No cell can be taken for a formula.
    Csv,
}

impl Format {
    /// Its media type and its file's extension.
    pub fn media_type_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Jsonl => ("application/jsonl", "jsonl"),
            Self::Csv => ("text/csv; charset=utf-8", "csv"),
        }
    }
}

const COLUMNS: &str = "id,at,kind,action,verdict,code,actor,channel,client,key,database,sql,sqlSha256,tables,rows,\
    durationMicros,requestId,approver,detail";

/// The matching events that existed when it began, oldest first.
pub struct Export {
    store: Store,
    filter: Filter,
    format: Format,
    last_id: i64,
    /// The id after which the next page starts, until the end is reached.
    cursor: Option<i64>,
}

impl Export {
    /// An export of the events that match `filter` now.
    pub async fn begin(store: &Store, filter: Filter, format: Format) -> Result<Self> {
        let last_id = store.read().await?.last_audit_id().await?;
        Ok(Self { store: store.clone(), filter, format, last_id, cursor: Some(0) })
    }

    /// The next part of the file, which may be empty, or `None` at its end.
    pub async fn next_part(&mut self) -> Result<Option<String>> {
        let Some(cursor) = self.cursor else { return Ok(None) };
        let page = self.store.audit_page(&self.filter, Order::OldestFirst, Some(cursor), 1000).await?;
        self.cursor = page.next.filter(|&next| next < self.last_id);
        let mut text = String::new();
        if cursor == 0 && self.format == Format::Csv {
            text = format!("\u{feff}{COLUMNS}\r\n");
        }
        for entry in page.entries.iter().filter(|entry| entry.id <= self.last_id) {
            text += &match self.format {
                Format::Jsonl => serde_json::to_string(entry)? + "\n",
                Format::Csv => csv_line(entry),
            };
        }
        Ok(Some(text))
    }
}

fn csv_line(entry: &Entry) -> String {
    let fields = json!(entry);
    let cells = COLUMNS.split(',').map(|column| match &fields[column] {
        Value::Null => String::new(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => csv_text(text),
        nested => csv_text(&nested.to_string()),
    });
    cells.collect::<Vec<_>>().join(",") + "\r\n"
}

/// Quotes `text`, and puts an apostrophe before what a spreadsheet would run.
fn csv_text(text: &str) -> String {
    let is_formula = |text: &str| {
        let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        text.starts_with(['\t', '\r', '\n']) || visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    format!("\"{}{}\"", if is_formula(text) { "'" } else { "" }, text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        for (text, cell) in [
            ("SELECT \"a\",\n1", "\"SELECT \"\"a\"\",\n1\""),
            ("=1+1", "\"'=1+1\""),
            ("-- a comment", "\"'-- a comment\""),
            ("  @SUM(A1)", "\"'  @SUM(A1)\""),
            ("\tx", "\"'\tx\""),
            ("＝1", "\"'＝1\""),
        ] {
            assert_eq!(csv_text(text), cell);
        }
    }
}
