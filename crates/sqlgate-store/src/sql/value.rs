//! The three types that the store's columns have, and rows of them.

use jiff::Timestamp;

use crate::{Error, Result};

/// A parameter or a cell. The store holds no NULL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
}

/// A statement's parameters, for `$1`, `$2` and so on.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}
pub(crate) use params;

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Int(i64::try_from(value).unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for Value {
    fn from(value: Timestamp) -> Self {
        Self::Int(value.as_microsecond())
    }
}

impl From<&str> for Value {
    /// PostgreSQL's text cannot hold NUL, and a look-up with one should find nothing rather than fail.
    fn from(value: &str) -> Self {
        Self::Text(value.replace('\0', "\u{fffd}"))
    }
}

impl From<&String> for Value {
    fn from(value: &String) -> Self {
        value.as_str().into()
    }
}

impl From<Vec<u8>> for Value {
    fn from(value: Vec<u8>) -> Self {
        Self::Blob(value)
    }
}

/// A result row, whose cells are taken from left to right.
pub(crate) struct Row(pub std::vec::IntoIter<Value>);

impl Row {
    pub fn int(&mut self) -> Result<i64> {
        let Some(Value::Int(value)) = self.0.next() else { return Err(wrong_type()) };
        Ok(value)
    }

    pub fn time(&mut self) -> Result<Timestamp> {
        Timestamp::from_microsecond(self.int()?).map_err(|_| wrong_type())
    }

    pub fn text(&mut self) -> Result<String> {
        let Some(Value::Text(value)) = self.0.next() else { return Err(wrong_type()) };
        Ok(value)
    }

    pub fn blob(&mut self) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Value::Blob(value)) => Ok(value),
            // SQLite's shell stores text where a person edits a blob, and `verify` should name that block.
            Some(Value::Text(value)) => Ok(value.into_bytes()),
            _ => Err(wrong_type()),
        }
    }
}

pub(super) fn wrong_type() -> Error {
    Error::Damaged("a column holds a value of the wrong type".into())
}
