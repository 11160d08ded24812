//! Finds what statements would do, with SELECTs only. The same code makes the preview and checks it at commit.

use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt, HashSet};
use sqlgate_compiler::schema::{ReferentialAction, TableName};
use sqlgate_compiler::write::{Batch, Link, Listing, Rows, Selection, Slot, Target, Timing, WriteKind};
use sqlgate_compiler::{Command, Value};
use sqlgate_engines::{Cap, Caps, Class};

use super::effect::{Cell, Change, Effect, Row};
use super::ledger::Ledger;
use super::room::EVIDENCE_BYTES;
use super::session::{Session, Stop};
use crate::ToolError;

/// How many repeats of its rows a join may give, past the cap on rows.
const JOIN_REPEATS: u64 = 100_000;

pub(super) struct Observer<'o, 'b> {
    batch: &'b Batch,
    session: Session<'o>,
    cap: u64,
    rows: u64,
    /// How many more bytes of values may be read.
    room: usize,
    /// What the statements before have done, while they have not really run.
    ledger: Ledger<'b>,
    /// The earlier statements have run, so every value can be evaluated.
    running: bool,
}

impl<'o, 'b> Observer<'o, 'b> {
    /// `cap` is the most rows that may be changed, and `room` the most bytes that may be read.
    pub fn new(batch: &'b Batch, session: Session<'o>, cap: u64, room: usize) -> Self {
        Self { batch, session, cap, rows: 0, room, ledger: Ledger::default(), running: false }
    }

    /// The whole batch before any of it has run. Values that are evaluated only once come from `approved`, if any.
    pub async fn preview(mut self, approved: Option<&[Effect]>) -> Result<Vec<Effect>, Stop> {
        let mut effects: Vec<Effect> = Vec::new();
        for index in 0..self.batch.statements.len() {
            if let Some(last) = effects.last() {
                self.ledger.record(self.batch, last);
            }
            effects.push(self.statement(index, approved.and_then(|approved| approved.get(index))).await?);
        }
        Ok(effects)
    }

    /// One statement when those before it have run. No cell of the result is [`Cell::Later`].
    pub async fn next(mut self, index: usize, approved: &Effect) -> Result<Effect, Stop> {
        self.running = true;
        self.statement(index, Some(approved)).await
    }

    async fn statement(&mut self, index: usize, approved: Option<&Effect>) -> Result<Effect, Stop> {
        let statement = &self.batch.statements[index];
        let target = &self.batch.targets[statement.target];
        let approved = approved.map(|effect| effect.own.rows.as_slice());
        let rows = match &statement.rows {
            Rows::Selected(selection) => self.selected(target, selection, approved).await?,
            Rows::Listed(listing) => self.listed(listing, approved).await?,
        };
        for (place, cell) in rows.iter().flat_map(|row| row.new.iter().enumerate()) {
            cell.value().map_or(Ok(()), |value| target.sql.check_value(place, value))?;
        }
        let own = Change { target: statement.target, rows };
        let cascades = self.cascades(&own).await?;
        Ok(Effect { own, cascades })
    }

    async fn selected(&mut self, target: &Target, of: &Selection, approved: Option<&[Row]>) -> Result<Vec<Row>, Stop> {
        let query = of.early_query.as_ref().filter(|_| !self.running).unwrap_or(&of.query);
        let mut found = self.fetch(query, self.cap + if of.joined { JOIN_REPEATS } else { 0 }).await?;
        let width = target.key.len();
        if of.joined {
            found.retain(|values| values[..width].iter().any(|part| *part != Value::Null));
        }
        if !of.ordered {
            found.sort_unstable();
        }
        let mut rows: Vec<Row> = found.into_iter().map(|values| self.row(target, of, values)).collect();
        check_keys(target, &rows)?;
        if of.joined || !of.ordered {
            rows = without_repeats(target, of, rows)?;
        }
        for (row, approved) in rows.iter_mut().zip(approved.unwrap_or_default()) {
            for ((cell, assignment), shown) in row.new.iter_mut().zip(&of.assignments).zip(&approved.new) {
                if assignment.timing == Timing::Once && shown.value().is_some() {
                    cell.clone_from(shown);
                }
            }
        }
        self.count(rows.len())?;
        Ok(rows)
    }

    fn row(&self, target: &Target, of: &Selection, mut values: Vec<Value>) -> Row {
        let new = values.split_off(target.key.len() + target.columns.len());
        let mut row = self.old_row(target, values);
        let earlier = self.ledger.get(&target.table, &row.key);
        let cells = new.into_iter().zip(&of.assignments).map(|(value, assignment)| match assignment.timing {
            Timing::Default => Cell::Default,
            Timing::Commit if !self.running => Cell::Later,
            _ if earlier.is_some_and(|earlier| earlier.unsettles(&assignment.reads)) => Cell::Later,
            _ => Cell::Value(value),
        });
        row.new = cells.collect();
        row
    }

    /// A row from its key and columns, as the earlier statements will leave it.
    fn old_row(&self, target: &Target, mut key: Vec<Value>) -> Row {
        let mut old: Vec<_> = key.drain(target.key.len()..).map(Cell::Value).collect();
        if let Some(earlier) = self.ledger.get(&target.table, &key) {
            earlier.overlay(&target.columns, &mut old);
        }
        Row { key, old, new: Vec::new() }
    }

    async fn listed(&mut self, listing: &Listing, approved: Option<&[Row]>) -> Result<Vec<Row>, Stop> {
        self.count(listing.rows.len())?;
        let mut now = self.evaluate(if approved.is_none() { &listing.preview } else { &[] }).await?;
        let mut later = self.evaluate(if self.running { &listing.commit } else { &[] }).await?;
        let mut shown = approved.unwrap_or_default().iter().flat_map(|row| &row.new);
        let mut cell = |slot: &Slot| match (slot, shown.next()) {
            (Slot::Known(value), _) => Cell::Value(value.clone()),
            (Slot::Preview, Some(shown)) => shown.clone(),
            (Slot::Preview, None) => now.next().map_or(Cell::Later, Cell::Value),
            (Slot::Commit(_), _) => later.next().map_or(Cell::Later, Cell::Value),
            (Slot::Default, _) => Cell::Default,
        };
        let row =
            |slots: &Vec<Slot>| Row { key: Vec::new(), old: Vec::new(), new: slots.iter().map(&mut cell).collect() };
        Ok(listing.rows.iter().map(row).collect())
    }

    async fn evaluate(&mut self, commands: &[Command]) -> Result<std::vec::IntoIter<Value>, Stop> {
        let mut values = Vec::new();
        for command in commands {
            values.extend(self.fetch(command, 1).await?.into_iter().flatten());
        }
        Ok(values.into_iter())
    }

    /// Follows foreign keys' actions, level by level, until they reach no new row.
    async fn cascades(&mut self, own: &Change) -> Result<Vec<Change>, Stop> {
        let targets = &self.batch.targets;
        if targets[own.target].links.is_empty() {
            return Ok(Vec::new());
        }
        let mut reached = Reached::default();
        own.rows.iter().for_each(|row| _ = reached.insert(own.target, &targets[own.target], row));
        let mut queue = VecDeque::from([own.clone()]);
        let mut cascades: Vec<Change> = Vec::new();
        while let Some(parents) = queue.pop_front() {
            for link in &targets[parents.target].links {
                let mut rows = self.referring(link, &parents).await?;
                rows.retain(|row| reached.insert(link.target, &targets[link.target], row));
                self.count(rows.len())?;
                if rows.is_empty() {
                    continue;
                }
                match cascades.iter_mut().find(|change| change.target == link.target) {
                    Some(change) => change.rows.extend_from_slice(&rows),
                    None => cascades.push(Change { target: link.target, rows: rows.clone() }),
                }
                queue.push_back(Change { target: link.target, rows });
            }
        }
        for change in &mut cascades {
            let target = &targets[change.target];
            change.rows.retain(|row| target.kind == WriteKind::Delete || !reached.is_deleted(&target.table, row));
            change.rows.sort_by(|a, b| a.key.cmp(&b.key));
        }
        cascades.retain(|change| !change.rows.is_empty());
        Ok(cascades)
    }

    /// The rows that one foreign key's action changes when `parents` change.
    async fn referring(&mut self, link: &Link, parents: &Change) -> Result<Vec<Row>, Stop> {
        let (parent, child) = (&self.batch.targets[parents.target], &self.batch.targets[link.target]);
        let acts =
            |row: &&Row| parent.kind == WriteKind::Delete || link.assigned.iter().flatten().any(|at| row.changes(*at));
        let keys: Vec<_> = parents.rows.iter().filter(acts).map(|row| row.key.as_slice()).collect();
        let by_key: HashMap<_, _> = parents.rows.iter().map(|row| (row.key.as_slice(), row)).collect();
        let locking = link.locking_query.as_ref().filter(|_| matches!(self.session, Session::Commit(_)));
        let (mut rows, mut cut) = (Vec::new(), false);
        for command in locking.unwrap_or(&link.query).commands(&keys) {
            let found = self.query(&command, self.cap.max(1)).await?;
            for mut parent_key in found.rows {
                if let Some(refusal) = &child.refusal {
                    return Err(refusal.clone().into());
                }
                let mut row = self.old_row(child, parent_key.split_off(parent.key.len()));
                if self.ledger.get(&child.table, &row.key).is_none_or(|earlier| earlier.still_refers(&link.columns)) {
                    row.new = acted(link, child, &row, by_key.get(parent_key.as_slice()).copied());
                    rows.push(row);
                }
            }
            cut = found.truncated.is_some() || rows.len() as u64 > self.cap;
            if cut {
                break;
            }
        }
        check_keys(child, &rows)?;
        // Before the cap, whose error would tell how many hidden rows there are.
        if let Some(within) = &child.within_filter {
            let keys: Vec<_> = rows.iter().map(|row| row.key.as_slice()).collect();
            if self.session.count(within, &keys).await? != keys.len() {
                return Err(sqlgate_compiler::write::forbidden_cascade().into());
            }
        }
        if cut { Err(self.too_many()) } else { Ok(rows) }
    }

    async fn fetch(&mut self, command: &Command, most: u64) -> Result<Vec<Vec<Value>>, Stop> {
        let found = self.query(command, most).await?;
        if let Some(mut warning) = found.warning {
            // The filter itself runs on hidden rows, and a warning quotes the value.
            if self.batch.filtered {
                warning.message = "A value does not fit the type that it is compared with or converted to".into();
            }
            return Err(warning.into());
        }
        if found.truncated.is_some() { Err(self.too_many()) } else { Ok(found.rows) }
    }

    async fn query(&mut self, command: &Command, rows: u64) -> Result<sqlgate_engines::ValueRows, Stop> {
        let caps = Caps { rows, bytes: self.room };
        let found = match self.session.query(command, caps).await {
            Ok(found) if found.truncated != Some(Cap::Bytes) => found,
            Err(error) if error.class != Class::RowTooLarge => return Err(error.into()),
            _ => {
                let message = format!("The rows to show an approver take more than {} MiB", EVIDENCE_BYTES >> 20);
                return Err(ToolError::new("limit.evidence", message).hint("Change fewer rows at a time.").into());
            }
        };
        self.room = self.room.saturating_sub(found.rows.iter().flatten().map(Value::bytes).sum());
        Ok(found)
    }

    fn count(&mut self, rows: usize) -> Result<(), Stop> {
        self.rows += rows as u64;
        if self.rows > self.cap { Err(self.too_many()) } else { Ok(()) }
    }

    fn too_many(&self) -> Stop {
        let message = format!("This would change more than {} rows, counting those that foreign keys reach", self.cap);
        ToolError::new("policy.max_affected_rows", message).hint("Narrow the WHERE, or send smaller batches.").into()
    }
}

/// The rows that one statement has reached so far.
#[derive(Default)]
struct Reached<'b> {
    deleted: HashMap<&'b TableName, HashSet<Vec<Value>>>,
    updated: HashSet<(usize, Vec<Value>)>,
}

impl<'b> Reached<'b> {
    /// Whether the row is new.
    fn insert(&mut self, place: usize, target: &'b Target, row: &Row) -> bool {
        match target.kind {
            WriteKind::Delete => self.deleted.entry(&target.table).or_default().insert(row.key.clone()),
            WriteKind::Update | WriteKind::Insert => self.updated.insert((place, row.key.clone())),
        }
    }

    fn is_deleted(&self, table: &TableName, row: &Row) -> bool {
        self.deleted.get(table).is_some_and(|keys| keys.contains(&row.key))
    }
}

/// The values that a foreign key's action gives the referring columns of `row`.
fn acted(link: &Link, child: &Target, row: &Row, parent: Option<&Row>) -> Vec<Cell> {
    let cell = |(index, old): (usize, &Cell)| match (link.action, link.assigned.get(index)) {
        (ReferentialAction::SetNull, _) => Cell::Value(Value::Null),
        (ReferentialAction::SetDefault, _) => Cell::Default,
        (_, Some(Some(place))) => parent.map_or(Cell::Later, |parent| parent.new[*place].clone()),
        _ => old.clone(),
    };
    if child.kind == WriteKind::Delete { Vec::new() } else { row.old.iter().enumerate().map(cell).collect() }
}

/// SQLite lets a primary key be NULL.
fn check_keys(target: &Target, rows: &[Row]) -> Result<(), ToolError> {
    if rows.iter().any(|row| row.key.contains(&Value::Null)) {
        return Err(ToolError::new("capability.no_key", format!("A row of {} has NULL in its key", target.table))
            .hint("Only rows that a key identifies can be approved."));
    }
    Ok(())
}

/// Keeps one of each row. Engines pick any one of a join's matches, which an approver could not be shown.
fn without_repeats(target: &Target, of: &Selection, rows: Vec<Row>) -> Result<Vec<Row>, ToolError> {
    let mut first: HashMap<&[Value], &Row> = HashMap::with_capacity(rows.len());
    let mut keep = Vec::with_capacity(rows.len());
    for row in &rows {
        let earlier = first.insert(&row.key, row);
        if earlier.is_some_and(|earlier| earlier != row || !of.joined) {
            let message = format!("A row of {} is matched more than once, with different values", target.table);
            return Err(ToolError::new("capability.ambiguous_update", message)
                .hint("Make the join match each row once, as by aggregating in a subquery."));
        }
        keep.push(earlier.is_none());
    }
    Ok(rows.into_iter().zip(keep).filter_map(|(row, keep)| keep.then_some(row)).collect())
}
