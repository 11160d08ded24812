//! What PostgreSQL's triggers, routines and tables use, and which of them do work that outlives a rollback.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use sqlgate_compiler::schema::TableName;

use super::connect::Session;
use crate::definitions::{Definition, Definitions, Name, Reference, Syntax, Token, TokenKind, Usage, names, tokens};
use crate::error::Result;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    schema: String,
    name: String,
    trigger: Option<String>,
    irreversible: bool,
    /// Of a routine in SQL or PL/pgSQL.
    body: String,
    /// Whether it is a routine, its schema and its name.
    uses: Vec<(bool, String, String)>,
}

#[async_trait]
impl Definitions for Session {
    async fn definitions(&mut self, references: &[Reference]) -> Result<Vec<Definition>> {
        let names = BTreeSet::from_iter(references.iter().map(|it| &it.name));
        let calls = BTreeSet::from_iter(references.iter().filter(|it| it.usage == Usage::Call).map(|it| &it.name));
        let wanted = json!({ "names": names, "calls": calls }).to_string();
        let rows = self.catalog(include_str!("sql/definitions.sql"), Some(wanted)).await?;
        Ok(rows.into_iter().map(definition).collect())
    }
}

fn definition(row: Row) -> Definition {
    let tokens = tokens(&row.body, Syntax::Postgres);
    let names = names(&tokens);
    let recorded = row.uses.into_iter().map(|(is_routine, schema, name)| Reference {
        schema: Some(schema),
        name,
        usage: if is_routine { Usage::Call } else { Usage::Table },
    });
    let uses: BTreeSet<_> = names.iter().filter_map(reference).chain(recorded).collect();
    Definition {
        object: TableName::new(row.schema, row.name),
        trigger: row.trigger,
        irreversible: row.irreversible || names.iter().any(does_unknown_work),
        uses: uses.into_iter().collect(),
    }
}

/// The search path is only known when the body runs, so a bare name may be in any schema.
fn reference(name: &Name<'_>) -> Option<Reference> {
    // PostgreSQL cuts a name at 63 bytes.
    let folded = |part: &&Token| {
        let text = &part.text[..part.text.floor_char_boundary(63)];
        if part.kind == TokenKind::Word { text.to_ascii_lowercase() } else { text.to_owned() }
    };
    let (own, qualifiers) = name.parts.split_last()?;
    let usage = if name.has_arguments { Usage::Call } else { Usage::Mention };
    Some(Reference { schema: qualifiers.last().map(folded), name: folded(own), usage })
}

/// Whether it starts a statement that runs text which is not known, reaches a file or a program, or defines an object.
fn does_unknown_work(name: &Name<'_>) -> bool {
    let [word] = name.parts[..] else { return false };
    let after = |words: &[&str]| name.before.last().is_some_and(|previous| previous.is_any(words));
    let starts_statement = name.before.is_empty() || after(&[";", "begin", "then", "else", "loop"]);
    word.is_any(&["execute"]) || starts_statement && word.is_any(&["alter", "copy", "create", "do", "import", "load"])
}
