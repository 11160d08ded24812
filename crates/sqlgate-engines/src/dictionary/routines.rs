//! The names of a database's functions, procedures and types, for checking a key's `allow_functions`.

use sqlgate_compiler::authorize::same_ignoring_case;
use sqlgate_compiler::schema::TableName;

use super::Dictionary;
use crate::error::{Class, Result};

/// How to ask an engine whose dictionary leaves out its built-in functions.
pub(crate) struct Routines {
    /// Gives the schema or package, and the name, of each that the dictionary has.
    pub statement: &'static str,
    /// A FROM clause for a query that reads no table.
    pub from_clause: &'static str,
    /// The engine's codes for a call of a function that it does not have.
    pub unknown_function: &'static [&'static str],
}

impl Routines {
    /// Those in the dictionary, and those of `wanted` that are built in.
    pub async fn list(&self, from: &mut impl Dictionary, wanted: &[String]) -> Result<Vec<TableName>> {
        let mut found: Vec<_> = from.records(self.statement, &[]).await?.iter().map(|record| record.table(0)).collect();
        for name in wanted {
            let is_listed = found.iter().any(|routine| same_ignoring_case(&routine.name, name));
            if !is_listed && self.is_builtin(from, name).await? {
                found.push(TableName::new("", name));
            }
        }
        Ok(found)
    }

    /// Has the engine compile `SELECT name() WHERE 1 = 0`, which calls nothing. If it complains only about the
    /// arguments, it knows the name.
    async fn is_builtin(&self, from: &mut impl Dictionary, name: &str) -> Result<bool> {
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$');
        if !is_word {
            return Ok(false);
        }
        match from.records(&format!("SELECT {name}() {} WHERE 1 = 0", self.from_clause), &[]).await {
            Ok(_) => Ok(true),
            Err(error) => match &error.code {
                Some(code) if error.class == Class::Other => Ok(!self.unknown_function.contains(&code.as_str())),
                _ => Err(error),
            },
        }
    }
}
