//! What MySQL's triggers, routines and views use, and which tables and routines do work that outlives a rollback.
//!
//! The catalog hides what the login has no privilege on. So a call, or a name in another database, that matches
//! nothing visible is assumed to be irreversible.

use std::collections::BTreeSet;

use async_trait::async_trait;
use sqlgate_compiler::schema::TableName;

use super::Session;
use super::grants::Grants;
use super::write::quoted;
use crate::definitions::{Definition, Definitions, Name, Reference, Syntax, Token, Usage, names, tokens};
use crate::dictionary::{self, Record};
use crate::error::{Class, Result};

/// Whether it is a view, and whether its changes outlive a rollback.
const TABLES: &str = "SELECT t.table_schema, t.table_name, t.table_type LIKE '%VIEW',
       t.table_type <> 'SEQUENCE' AND (IFNULL(e.transactions, 'NO') <> 'YES' OR t.engine IN ('FEDERATED', 'CONNECT', 'SPIDER'))
     FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
     WHERE {~t.table_name}";

const VIEWS: &str =
    "SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE {^table_name}";

const TRIGGERS: &str = "SELECT event_object_schema, event_object_table, trigger_name FROM information_schema.triggers
     WHERE {^event_object_table}";

/// The kind is NULL for a package, and for a routine in another language.
const ROUTINES: &str = "SELECT routine_schema, routine_name,
       CASE WHEN routine_body = 'SQL' AND routine_type IN ('FUNCTION', 'PROCEDURE') THEN routine_type END
     FROM information_schema.routines WHERE {~routine_name}";

/// These write a file, keep a lock, set a sequence, define an object or run text that is not known.
const IRREVERSIBLE_WORDS: [&str; 6] = ["outfile", "dumpfile", "get_lock", "setval", "create", "execute"];

/// Words that can stand before a parenthesis, and that the parser would take for a stored function's name in a call.
const UNRESERVED_WORDS: [&str; 17] = [
    "against", "any", "bit", "columns", "datetime", "do", "enum", "fixed", "float8", "nchar", "nvarchar", "over",
    "some", "text", "until", "value", "vector",
];

/// A syntax error, or a wrong call of a built-in function.
const BUILT_IN_ERRORS: [&str; 4] = ["1064", "1582", "1583", "4161"];

/// The definitions that a login with these privileges can read.
pub(super) struct VisibleDefinitions<'a> {
    pub session: &'a mut Session,
    pub grants: &'a Grants,
}

#[async_trait]
impl Definitions for VisibleDefinitions<'_> {
    async fn definitions(&mut self, references: &[Reference]) -> Result<Vec<Definition>> {
        let mut definitions = self.tables(references).await?;
        // The tables come first in `definitions`, and the routines after them.
        let tables = definitions.len();
        for routine in self.matching(ROUTINES, references).await? {
            let object = routine.table(0);
            let shown = match routine.optional(2) {
                Some(kind) => show_create(self.session, &kind, &object).await?,
                None => Record::default(),
            };
            // The first word is CREATE.
            definitions.push(self.read(object, tokens(&shown.text(2), syntax(&shown.text(1))).get(1..)));
        }
        let mut unseen = Vec::new();
        for reference in references {
            let is_among = |found: &[Definition]| found.iter().any(|it| reference.may_mean(&it.object));
            let is_known = match reference.usage {
                Usage::Mention => true,
                Usage::Table => is_among(&definitions[..tables]),
                Usage::Call => is_among(&definitions[tables..]),
            };
            if !is_known {
                unseen.push(reference);
            }
        }
        for Reference { schema, name, usage } in unseen {
            let object = TableName::new(schema.clone().unwrap_or_default(), name);
            // A function in another database may have the name of a built-in one.
            if *usage == Usage::Table || !self.grants.sees_all_of(&object.schema) || !self.is_built_in(name).await? {
                definitions.push(Definition { object, irreversible: true, ..Definition::default() });
            }
        }
        Ok(definitions)
    }
}

impl VisibleDefinitions<'_> {
    /// The tables and views that `references` may mean, and their triggers.
    async fn tables(&mut self, references: &[Reference]) -> Result<Vec<Definition>> {
        let mut definitions = Vec::new();
        let mut views = Vec::new();
        let mut tables = Vec::new();
        for record in self.matching(TABLES, references).await? {
            let object = record.table(0);
            let exact = Reference { schema: Some(record.text(0)), name: record.text(1), usage: Usage::Table };
            if record.flag(2) {
                views.push(exact);
            } else {
                tables.push(exact);
                let irreversible = record.flag(3) || !self.grants.allows("TRIGGER", &object);
                definitions.push(Definition { object, irreversible, ..Definition::default() });
            }
        }
        for view in self.matching(VIEWS, &views).await? {
            definitions.push(self.read(view.table(0), Some(&tokens(&view.text(2), syntax("")))));
        }
        for trigger in self.matching(TRIGGERS, &tables).await? {
            let shown = show_create(self.session, "TRIGGER", &TableName::new(trigger.text(0), trigger.text(2))).await?;
            let tokens = tokens(&shown.text(2), syntax(&shown.text(1)));
            let each_row = tokens.iter().position(|token| token.is_any(&["each"]));
            let definition = self.read(trigger.table(0), each_row.map(|start| &tokens[start..]));
            definitions.push(Definition { trigger: trigger.optional(2), ..definition });
        }
        Ok(definitions)
    }

    /// The rows of `statement` for the objects that `references` may mean.
    async fn matching(&mut self, statement: &str, references: &[Reference]) -> Result<Vec<Record>> {
        let names = references.iter().map(|reference| reference.name.as_str()).collect();
        let mut records = dictionary::records_named(self.session, statement, names).await?;
        records.retain(|record| references.iter().any(|reference| reference.may_mean(&record.table(0))));
        Ok(records)
    }

    /// `body` is missing or empty if the login may not read it.
    fn read(&self, object: TableName, body: Option<&[Token]>) -> Definition {
        let body = body.unwrap_or_default();
        let mut names = names(body);
        names.retain(|name| !follows(name, &["@"]));
        let bare: BTreeSet<_> =
            names.iter().filter(|name| name.parts.len() == 1).map(|name| name.parts[0].text.to_lowercase()).collect();
        let uses: BTreeSet<_> = names.iter().map(|name| self.reference(name, &object.schema, &bare)).collect();
        let irreversible = body.is_empty()
            || !self.grants.sees_all_of(&object.schema)
            || body.iter().any(|token| token.is_any(&IRREVERSIBLE_WORDS));
        Definition { object, trigger: None, irreversible, uses: uses.into_iter().collect() }
    }

    /// `bare` holds the body's names without a dot, which include every table and alias that can qualify a column.
    fn reference(&self, name: &Name<'_>, own_schema: &str, bare: &BTreeSet<String>) -> Reference {
        let (schema, own) = match name.parts[..] {
            [qualifier, own, ..] => (qualifier.text.as_str(), own),
            _ => (own_schema, name.parts[0]),
        };
        let is_inserted_into = follows(name, &["into"])
            || follows(name, &["insert", "replace", "ignore"]) && !own.is_any(&["into"]) && name.has_arguments;
        let is_table = name.parts.len() > 1 && {
            let is_trigger_row = name.parts[0].is_any(&["new", "old"]);
            let is_upserted_column = matches!(name.before, [.., key, _] if key.is_any(&["key"]));
            follows(name, &["into", "insert", "replace", "ignore"])
                || follows(name, &["update"]) && !is_upserted_column
                || !is_trigger_row && (follows(name, &["from", "join"]) || !bare.contains(&schema.to_lowercase()))
        };
        let usage = if follows(name, &["call"]) || name.has_arguments && !is_inserted_into {
            Usage::Call
        } else if is_table && !self.grants.sees_every_table() {
            Usage::Table
        } else {
            Usage::Mention
        };
        Reference { schema: Some(schema.to_owned()), name: own.text.clone(), usage }
    }

    /// Whether `name` is a keyword or a built-in function, and not a stored or a loadable one. MySQL lists the
    /// built-in ones nowhere, so this prepares `SELECT name(missing AS alias)`, for which they alone give one of
    /// [`BUILT_IN_ERRORS`]. Nothing is run.
    async fn is_built_in(&mut self, name: &str) -> Result<bool> {
        if UNRESERVED_WORDS.contains(&name.to_ascii_lowercase().as_str()) {
            return Ok(true);
        }
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word {
            return Ok(false);
        }
        match self.session.wire.prepare(&format!("SELECT {name}(missing AS alias)")).await {
            Err(error) if error.class != Class::Other => Err(error),
            prepared => Ok(prepared.err().and_then(|it| it.code).is_some_and(|it| BUILT_IN_ERRORS.contains(&&*it))),
        }
    }
}

fn follows(name: &Name<'_>, words: &[&str]) -> bool {
    name.before.last().is_some_and(|previous| previous.is_any(words))
}

/// The row of `SHOW CREATE`, which is empty if the login may not see it. `information_schema` has the bodies too, but
/// drops the escapes in their strings.
pub(super) async fn show_create(session: &mut Session, kind: &str, object: &TableName) -> Result<Record> {
    let sql = format!("SHOW CREATE {kind} {}.{}", quoted(&object.schema), quoted(&object.name));
    match dictionary::single(session, &sql).await {
        Err(error) if error.class == Class::Other => Ok(Record::default()),
        shown => shown,
    }
}

pub(super) fn syntax(sql_mode: &str) -> Syntax {
    let has = |mode| sql_mode.split(',').any(|set| set == mode);
    Syntax::MySql { ansi_quotes: has("ANSI_QUOTES"), backslash_escapes: !has("NO_BACKSLASH_ESCAPES") }
}
