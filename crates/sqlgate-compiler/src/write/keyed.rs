//! Assembles commands that are confined to rows by key. Keys and values are always parameters, and long lists are
//! cut into as many commands as the engine's limits need.

use super::stored::loses_digits;
use crate::diagnostic::{Diagnostic, Result};
use crate::dialect::Dialect;
use crate::dialect::spelling::enclose;
use crate::dialect::writes::{InsertedKey, Locking, Writes};
use crate::render::Command;
use crate::schema::{Column, Table};
use crate::types::{Family, Parameter, Value};

/// The most composite keys joined by OR, which engines count as nesting.
const CHAINED_KEYS: usize = 200;

/// The most bytes of values in one command, unless a single row has more. MySQL limits the size of a packet.
const COMMAND_BYTES: usize = 2 << 20;

/// A row to insert or update.
#[derive(Clone, Debug)]
pub struct RowValues<'v> {
    /// The key that an updated row has before the update.
    pub key: &'v [Value],
    /// One for each of the target's columns; `None` is the column's default.
    pub values: Vec<Option<&'v Value>>,
}

/// A command that must change exactly `rows` rows.
#[derive(Debug)]
pub struct Confined {
    /// The INSERT, UPDATE or DELETE.
    pub command: Command,
    /// How many of the rows that were given it covers.
    pub rows: usize,
}

/// How the keys of inserted rows are learned.
#[derive(Debug)]
pub enum NewKeys {
    /// Nothing needs them.
    Unneeded,
    /// They are among the inserted values.
    Given,
    /// Each insert gives them as its result.
    Returned,
    /// Each insert holds one row, and this gives the value of the key's identity column, at that place in the key.
    Queried(Command, usize),
}

/// A column, with the text that names it in a command.
#[derive(Clone, Debug)]
pub(super) struct Named {
    text: String,
    column: Column,
}

impl Named {
    pub fn new(dialect: &Dialect, qualifier: Option<&str>, column: &Column) -> Self {
        let name = quoted(dialect, &column.name);
        let text = qualifier.map_or_else(|| name.clone(), |qualifier| format!("{qualifier}.{name}"));
        Self { text, column: column.clone() }
    }
}

pub(super) fn quoted(dialect: &Dialect, name: &str) -> String {
    let ([open, close], mut text) = (dialect.spelling.quotes, String::new());
    enclose(&mut text, open, name, close, &[close as u8]);
    text
}

pub(super) fn qualified(dialect: &Dialect, table: &Table) -> String {
    let name = quoted(dialect, &table.id.name);
    if table.id.schema.is_empty() { name } else { format!("{}.{name}", quoted(dialect, &table.id.schema)) }
}

pub(super) fn listed<'n>(names: impl IntoIterator<Item = &'n Named>) -> String {
    names.into_iter().map(|named| named.text.as_str()).collect::<Vec<_>>().join(", ")
}

/// A command in the making.
#[derive(Clone, Debug)]
pub(super) struct Draft {
    dialect: &'static Dialect,
    sql: String,
    parameters: Vec<Parameter>,
    labels: Vec<Option<String>>,
}

impl Draft {
    pub fn new(dialect: &'static Dialect, sql: String) -> Self {
        Self { dialect, sql, parameters: Vec::new(), labels: Vec::new() }
    }

    /// Goes on from a rendered command, after `more`.
    pub fn after(command: &Command, columns: usize, more: &str) -> Self {
        let labels = (0..columns).map(|index| command.label(index).map(str::to_owned)).collect();
        let sql = [command.sql(), more].concat();
        Self { dialect: command.dialect(), sql, parameters: command.parameters().to_vec(), labels }
    }

    pub fn push(&mut self, text: &str) {
        self.sql.push_str(text);
    }

    pub fn each<T>(&mut self, items: impl IntoIterator<Item = T>, between: &str, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.push(if index == 0 { "" } else { between });
            write(self, item);
        }
    }

    pub fn value(&mut self, named: &Named, value: Option<&Value>) {
        match value {
            None => self.push("DEFAULT"),
            Some(Value::Null) => self.push("NULL"),
            Some(value) => {
                self.parameters.push(Parameter { value: value.clone(), ty: named.column.ty });
                (self.dialect.writes.placeholder)(&mut self.sql, self.parameters.len(), &named.column, value);
            }
        }
    }

    /// `a = ? AND b = ?`.
    fn is_key(&mut self, columns: &[Named], key: &[Value]) {
        self.each(columns.iter().zip(key), " AND ", |draft, (named, value)| {
            draft.sql.extend([&named.text, " = "]);
            draft.value(named, Some(value));
        });
    }

    /// A condition that holds for exactly the rows with these keys.
    fn among(&mut self, columns: &[Named], keys: &[&[Value]]) {
        match (columns, keys) {
            (_, [key]) => return self.is_key(columns, key),
            ([only], _) => {
                self.sql.extend([&only.text, " IN ("]);
                self.each(keys, ", ", |draft, key| draft.value(only, key.first()));
            }
            _ if self.dialect.writes.tuple_lists => {
                self.sql.extend(["(", &listed(columns), ") IN ("]);
                self.each(keys, ", ", |draft, key| {
                    draft.push("(");
                    draft.each(columns.iter().zip(*key), ", ", |draft, (named, value)| draft.value(named, Some(value)));
                    draft.push(")");
                });
            }
            _ => {
                self.push("(");
                self.each(keys, " OR ", |draft, key| draft.is_key(columns, key));
            }
        }
        self.push(")");
    }

    pub fn finish(self) -> Command {
        Command::assembled(self.dialect, self.sql, self.parameters, self.labels)
    }
}

/// How many keys of `width` columns fit in one condition, beside `others` placeholders.
fn keys_at_once(facts: &Writes, width: usize, others: usize) -> usize {
    let most = if width == 1 || facts.tuple_lists { facts.listed_keys } else { CHAINED_KEYS };
    (facts.parameters.saturating_sub(others) / width.max(1)).clamp(1, most)
}

/// A statement that ends in a condition on some rows' keys.
#[derive(Debug)]
pub struct KeyedQuery {
    pub(super) head: Draft,
    pub(super) key: Vec<Named>,
    pub(super) tail: &'static str,
}

impl KeyedQuery {
    /// The commands that together cover the rows with these keys.
    pub fn commands<'q>(&'q self, keys: &'q [&[Value]]) -> impl Iterator<Item = Command> + Send + 'q {
        keys.chunks(self.size()).map(|keys| self.command(keys))
    }

    fn size(&self) -> usize {
        keys_at_once(self.head.dialect.writes, self.key.len(), self.head.parameters.len())
    }

    fn command(&self, keys: &[&[Value]]) -> Command {
        let mut draft = self.head.clone();
        draft.among(&self.key, keys);
        draft.push(self.tail);
        draft.finish()
    }
}

/// Makes the commands that lock and change one target's rows.
#[derive(Debug)]
pub struct TableSql {
    dialect: &'static Dialect,
    table: String,
    key: Vec<Named>,
    columns: Vec<Named>,
    /// A column that an insert of nothing but defaults can name.
    spare: String,
    /// Each row has a command of its own, in the order given.
    pub(super) one_by_one: bool,
    pub(super) new_keys: NewKeys,
}

impl TableSql {
    pub(super) fn new(dialect: &'static Dialect, table: &Table, key: &[&Column], columns: &[&Column]) -> Self {
        let named = |columns: &[&Column]| columns.iter().map(|column| Named::new(dialect, None, column)).collect();
        let spare = table.columns.iter().find(|column| !column.generated).map(|column| quoted(dialect, &column.name));
        Self {
            dialect,
            table: qualified(dialect, table),
            key: named(key),
            columns: named(columns),
            spare: spare.unwrap_or_default(),
            // A later CASE would see the key that an earlier assignment gave the row.
            one_by_one: dialect.writes.assigns_in_order && columns.iter().any(|column| key.contains(column)),
            new_keys: NewKeys::Unneeded,
        }
    }

    fn keyed(&self, head: String, tail: &'static str) -> KeyedQuery {
        KeyedQuery { head: Draft::new(self.dialect, head), key: self.key.clone(), tail }
    }

    /// Whether rows need [`TableSql::lock`] to keep other transactions from changing them.
    pub fn needs_locks(&self) -> bool {
        self.dialect.writes.locking != Locking::Database
    }

    /// Locks rows, and gives the key of each that exists.
    pub fn lock(&self) -> KeyedQuery {
        let (hint, suffix) = self.dialect.writes.locking.words();
        self.keyed(format!("SELECT {} FROM {}{hint} WHERE ", listed(&self.key), self.table), suffix)
    }

    /// Refuses a value for the column at `place` that would not be stored as an approver is shown it.
    pub fn check_value(&self, place: usize, value: &Value) -> Result<()> {
        let column = &self.columns[place].column;
        let parsed = self.dialect.writes.json_numbers_are_doubles && column.ty.family == Family::Json;
        if parsed && matches!(value, Value::Text(json) if loses_digits(json)) {
            let message = format!("A number in the new JSON of {} has more digits than would be stored", column.name);
            return Err(Diagnostic::new("capability.inexact", message).hint("Round it, or store it as a string."));
        }
        Ok(())
    }

    /// Deletes the rows with these keys.
    pub fn delete(&self, keys: &[&[Value]]) -> Vec<Confined> {
        let delete = self.keyed(format!("DELETE FROM {} WHERE ", self.table), "");
        let size = if self.one_by_one { 1 } else { delete.size() };
        keys.chunks(size).map(|keys| Confined { command: delete.command(keys), rows: keys.len() }).collect()
    }

    /// Gives each row its values. A column is `None` in all rows or in none.
    pub fn update(&self, rows: &[RowValues<'_>]) -> Vec<Confined> {
        let (facts, width) = (self.dialect.writes, self.key.len());
        let varying = (0..self.columns.len()).filter(|column| varies(rows, *column)).count();
        let size = match varying {
            _ if self.one_by_one => 1,
            0 => keys_at_once(facts, width, self.columns.len()),
            _ => keys_at_once(facts, width + varying * (width + 1), self.columns.len()).min(facts.case_rows),
        };
        rows.chunks(size.min(rows_that_fit(rows)))
            .map(|rows| Confined { command: self.update_command(rows), rows: rows.len() })
            .collect()
    }

    fn update_command(&self, rows: &[RowValues<'_>]) -> Command {
        let facts = self.dialect.writes;
        let mut draft = Draft::new(self.dialect, format!("UPDATE{} {} SET ", facts.on_conflict, self.table));
        draft.each(self.columns.iter().enumerate(), ", ", |draft, (index, named)| {
            draft.sql.extend([&named.text, " = "]);
            if !varies(rows, index) {
                return draft.value(named, rows[0].values[index]);
            }
            draft.push("CASE");
            for row in rows {
                draft.push(" WHEN ");
                draft.is_key(&self.key, row.key);
                draft.push(" THEN ");
                draft.value(named, row.values[index]);
            }
            if facts.case_names_column {
                draft.sql.extend([" ELSE ", &named.text]);
            }
            draft.push(" END");
        });
        draft.push(" WHERE ");
        draft.among(&self.key, &rows.iter().map(|row| row.key).collect::<Vec<_>>());
        draft.finish()
    }

    /// How [`TableSql::insert`] tells the keys of its rows.
    pub fn new_keys(&self) -> &NewKeys {
        &self.new_keys
    }

    /// Inserts the rows in order. A column that takes its default is left out, which every engine understands.
    pub fn insert(&self, rows: &[RowValues<'_>]) -> Vec<Confined> {
        let facts = self.dialect.writes;
        let alike = |a: &RowValues<'_>, b: &RowValues<'_>| {
            a.values.iter().map(Option::is_some).eq(b.values.iter().map(Option::is_some))
        };
        let commands = rows.chunk_by(alike).flat_map(|run| {
            let given = run[0].values.iter().flatten().count();
            let single = given == 0 || matches!(self.new_keys, NewKeys::Queried(..));
            run.chunks(if single {
                1
            } else {
                (facts.parameters / given).clamp(1, facts.insert_rows).min(rows_that_fit(run))
            })
        });
        commands.map(|rows| Confined { command: self.insert_command(rows), rows: rows.len() }).collect()
    }

    fn insert_command(&self, rows: &[RowValues<'_>]) -> Command {
        let facts = self.dialect.writes;
        let given =
            listed(self.columns.iter().zip(&rows[0].values).filter_map(|(named, value)| value.and(Some(named))));
        let mut draft = Draft::new(self.dialect, format!("INSERT{} INTO {}", facts.on_conflict, self.table));
        if !given.is_empty() || !facts.default_values {
            draft.sql.extend([" (", if given.is_empty() { &self.spare } else { &given }, ")"]);
        }
        let returned = matches!(self.new_keys, NewKeys::Returned).then_some(facts.inserted_key);
        if returned == Some(InsertedKey::Output) {
            draft.push(" OUTPUT ");
            draft.each(&self.key, ", ", |draft, named| draft.sql.extend(["INSERTED.", &named.text]));
        }
        if given.is_empty() {
            draft.push(if facts.default_values { " DEFAULT VALUES" } else { " VALUES (DEFAULT)" });
        } else {
            draft.push(" VALUES (");
            draft.each(rows, "), (", |draft, row| {
                let values = self.columns.iter().zip(&row.values).filter(|(_, value)| value.is_some());
                draft.each(values, ", ", |draft, (named, value)| draft.value(named, *value));
            });
            draft.push(")");
        }
        if returned == Some(InsertedKey::Returning) {
            draft.sql.extend([" RETURNING ", &listed(&self.key)]);
        }
        draft.finish()
    }
}

fn varies(rows: &[RowValues<'_>], column: usize) -> bool {
    rows.iter().any(|row| row.values[column] != rows[0].values[column])
}

fn rows_that_fit(rows: &[RowValues<'_>]) -> usize {
    let widest = rows.iter().map(|row| row.values.iter().flatten().map(|value| value.bytes()).sum()).max();
    (COMMAND_BYTES / widest.unwrap_or(0).max(1)).max(1)
}
