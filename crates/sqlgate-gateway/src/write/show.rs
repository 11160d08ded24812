//! Turns exact effects into the evidence that an approver sees.

use serde_json::Value as Json;
use sqlgate_compiler::write::{Batch, RowValues, Rows, Slot, Statement, Target, WriteKind};
use sqlgate_compiler::{Argument, Value};
use sqlgate_engines::ValueRows;

use super::effect::{Cell, Change, Effect, Row};
use super::intent::Write;
use crate::Key;
use crate::approval::{Evidence, RowChange, Shown, StatementEvidence, TableChange};

/// Stands for a value that is not known yet. Any that is not NULL gives a placeholder.
const ANY_VALUE: Value = Value::Integer(0);

const LEFT_BY_EARLIER: &str = "as an earlier statement leaves it";

pub(super) fn evidence(key: &Key, write: Write<'_>, batch: &Batch, effects: &[Effect]) -> Evidence {
    let statement = |(statement, effect): (&Statement, &Effect)| StatementEvidence {
        sql: statement.text.clone(),
        command: effect.own.rows.first().and_then(|row| command(&batch.targets[statement.target], row)),
        change: change(batch, &effect.own, |row, column| expression(statement, row, column)),
        cascades: effect.cascades.iter().map(|of| change(batch, of, |_, _| "as the row that it refers to")).collect(),
    };
    Evidence {
        key: key.name.clone(),
        person: key.person.as_ref().map(|person| person.name()),
        database: key.source.name().into(),
        tool: write.tool.into(),
        arguments: write.query.arguments.iter().map(|given| (given.name.clone(), argument(given))).collect(),
        statements: batch.statements.iter().zip(effects).map(statement).collect(),
    }
}

/// `expression` gives the text of the new value in a row and a column.
fn change<'e>(batch: &Batch, change: &Change, expression: impl Fn(usize, usize) -> &'e str) -> TableChange {
    let target = &batch.targets[change.target];
    let shown = |cell: &Cell, column: usize, later: &str| match cell {
        Cell::Value(value) => Shown::Value(ValueRows::cell_json(value)),
        Cell::Later => Shown::Computed(later.into()),
        Cell::Default => Shown::Computed(target.defaults[column].clone()),
    };
    let row = |(index, row): (usize, &Row)| RowChange {
        key: row.key.iter().map(ValueRows::cell_json).collect(),
        old: (0..).zip(&row.old).map(|(column, cell)| shown(cell, column, LEFT_BY_EARLIER)).collect(),
        new: (0..).zip(&row.new).map(|(column, cell)| shown(cell, column, expression(index, column))).collect(),
    };
    let acts = !change.rows.is_empty();
    TableChange {
        kind: target.kind,
        table: target.table.to_string(),
        key_columns: if target.kind == WriteKind::Insert { Vec::new() } else { target.key.clone() },
        columns: target.columns.clone(),
        rows: change.rows.iter().enumerate().map(row).collect(),
        skipped: Vec::new(),
        automatic: target.automatic.iter().filter(|_| acts).cloned().collect(),
        triggers: target.triggers.iter().filter(|_| acts).cloned().collect(),
    }
}

fn expression(statement: &Statement, row: usize, column: usize) -> &str {
    match &statement.rows {
        Rows::Selected(selection) => &selection.assignments[column].text,
        Rows::Listed(listing) => match &listing.rows[row][column] {
            Slot::Commit(text) => text,
            Slot::Known(_) | Slot::Preview | Slot::Default => "",
        },
    }
}

/// The queries that find a statement's rows or values, and the command that changes one row.
pub(super) fn commands(batch: &Batch, statement: &Statement) -> Vec<String> {
    let target = &batch.targets[statement.target];
    let queries = match &statement.rows {
        Rows::Selected(selection) => vec![&selection.query],
        Rows::Listed(listing) => listing.preview.iter().chain(&listing.commit).collect(),
    };
    let key = vec![ANY_VALUE; target.key.len()];
    let row = Row { key, old: Vec::new(), new: vec![Cell::Later; target.columns.len()] };
    queries.into_iter().map(|query| query.sql().into()).chain(command(target, &row)).collect()
}

fn command(target: &Target, row: &Row) -> Option<String> {
    let values =
        row.new.iter().map(|cell| if *cell == Cell::Later { Some(&ANY_VALUE) } else { cell.value() }).collect();
    let rows = [RowValues { key: &row.key, values }];
    let mut commands = match target.kind {
        WriteKind::Insert => target.sql.insert(&rows),
        WriteKind::Update => target.sql.update(&rows),
        WriteKind::Delete => target.sql.delete(&[&row.key]),
    };
    commands.pop().map(|confined| confined.command.sql().into())
}

fn argument(given: &Argument) -> Json {
    let mut values = given.values.iter().map(|parameter| ValueRows::cell_json(&parameter.value));
    if given.list { values.collect() } else { values.next().unwrap_or_default() }
}
