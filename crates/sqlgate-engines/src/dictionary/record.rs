//! One row of a catalog query.

use sqlgate_compiler::Value;
use sqlgate_compiler::schema::TableName;

use crate::rows::Rows;

/// A row whose fields are read by position. An engine may send a field as a number, text or bytes; each accessor
/// takes any of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record(pub Vec<Value>);

impl Record {
    /// The rows that a collector of values holds.
    pub fn all(rows: Rows) -> Vec<Self> {
        rows.into_values_allowing_empty().rows.into_iter().map(Self).collect()
    }

    /// `None` for NULL.
    pub fn optional(&self, index: usize) -> Option<String> {
        match self.0.get(index)? {
            Value::Null => None,
            Value::Text(text) | Value::Decimal(text) => Some(text.clone()),
            Value::Binary(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            Value::Integer(number) => Some(number.to_string()),
            Value::Float(number) => Some(number.to_string()),
            Value::Boolean(flag) => Some(u8::from(*flag).to_string()),
        }
    }

    /// Empty for NULL.
    pub fn text(&self, index: usize) -> String {
        self.optional(index).unwrap_or_default()
    }

    /// `None` for NULL and for blank text.
    pub fn filled(&self, index: usize) -> Option<String> {
        self.optional(index).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// `None` for NULL and for a number that `T` cannot hold.
    pub fn number<T: std::str::FromStr>(&self, index: usize) -> Option<T> {
        self.optional(index)?.parse().ok()
    }

    pub fn flag(&self, index: usize) -> bool {
        self.number::<i64>(index).is_some_and(|number| number != 0)
    }

    /// The schema at `index` and the name after it.
    pub fn table(&self, index: usize) -> TableName {
        TableName::new(self.text(index), self.text(index + 1))
    }
}
