//! Runs an approved batch inside a transaction: lock, compare, change. Any difference stops it, uncommitted.

use sqlgate_compiler::Value;
use sqlgate_compiler::write::{Batch, KeyedQuery, NewKeys, Target, WriteKind, outside_filter};
use sqlgate_engines::{Caps, Executed, Transaction, ValueRows};

use super::effect::{Cell, Change, Effect};
use super::observe::Observer;
use super::room::EVIDENCE_BYTES;
use super::session::{Session, Stop};

pub(super) struct Applier<'a> {
    pub batch: &'a Batch,
    pub approved: &'a [Effect],
    pub transaction: &'a mut Transaction,
    /// The most rows that may be changed.
    pub cap: u64,
    /// How many more rows RETURNING may give.
    pub returned_rows: u64,
}

impl Applier<'_> {
    /// Locks every approved row, parents before the rows that refer to them.
    pub async fn lock(&mut self) -> Result<(), Stop> {
        for change in self.approved.iter().flat_map(Effect::changes) {
            let target = &self.batch.targets[change.target];
            if target.kind != WriteKind::Insert && target.sql.needs_locks() {
                self.session().count(&target.sql.lock(), &change.keys()).await?;
            }
        }
        Ok(())
    }

    /// Runs the statements, and gives the rows that each returns.
    pub async fn run(&mut self) -> Result<Vec<Option<ValueRows>>, Stop> {
        let approved = self.approved;
        let now = self.observer().preview(Some(approved)).await.map_err(as_stale)?;
        for (number, (now, approved)) in (1..).zip(now.iter().zip(self.approved)) {
            if now != approved {
                return Err(Stop::Stale(if now.has_rows_of(approved) {
                    format!("A value that was shown for statement {number} has changed")
                } else {
                    format!("Statement {number} now reaches other rows than were approved")
                }));
            }
        }
        drop(now);
        let mut returned = Vec::new();
        for (index, approved) in self.approved.iter().enumerate() {
            let settled = index == 0 && !approved.new_cells().any(|cell| *cell == Cell::Later);
            let current = if settled { None } else { Some(self.recheck(index, approved).await?) };
            returned.push(self.statement(index, current.as_ref().unwrap_or(approved)).await?);
        }
        Ok(returned)
    }

    /// The statement's effect now that those before it have run. Old values are not compared again: the rows are
    /// locked, so only the batch itself can have changed them.
    async fn recheck(&mut self, index: usize, approved: &Effect) -> Result<Effect, Stop> {
        let now = self.observer().next(index, approved).await.map_err(as_stale)?;
        let agrees = |(now, shown): (&Cell, &Cell)| *now != Cell::Later && (*shown == Cell::Later || now == shown);
        if now.has_rows_of(approved) && now.new_cells().zip(approved.new_cells()).all(agrees) {
            return Ok(now);
        }
        Err(Stop::Stale(format!(
            "After the statements before it, statement {} has other rows or values than were approved. \
             Statements that depend on each other in that way must be sent one at a time",
            index + 1
        )))
    }

    async fn statement(&mut self, index: usize, effect: &Effect) -> Result<Option<ValueRows>, Stop> {
        let (own, returning) = (&effect.own, self.batch.statements[index].returning.as_ref());
        let target = &self.batch.targets[own.target];
        if target.kind == WriteKind::Delete {
            let returned = self.returned(returning, &own.keys()).await?;
            self.delete(target, &own.keys()).await?;
            self.check_cascades(effect).await?;
            return Ok(returned);
        }
        let keys = if target.kind == WriteKind::Insert {
            self.insert(target, own).await?
        } else {
            self.update(target, own).await?;
            let wanted = returning.is_some() || target.within_filter.is_some();
            if wanted { new_keys(target, own) } else { Vec::new() }
        };
        let keys: Vec<_> = keys.iter().map(Vec::as_slice).collect();
        self.check_filter(target, &keys, own.rows.len()).await?;
        self.check_cascades(effect).await?;
        self.returned(returning, &keys).await
    }

    async fn update(&mut self, target: &Target, change: &Change) -> Result<(), Stop> {
        let confined = target.sql.update(&change.values()).into_iter();
        let (commands, rows): (_, Vec<_>) = confined.map(|confined| (confined.command, confined.rows as u64)).unzip();
        if self.transaction.execute_each(commands).await? == rows { Ok(()) } else { Err(miscounted(target)) }
    }

    async fn delete(&mut self, target: &Target, keys: &[&[Value]]) -> Result<(), Stop> {
        let commands = target.sql.delete(keys).into_iter().map(|confined| confined.command).collect();
        let deleted: u64 = self.transaction.execute_each(commands).await?.into_iter().sum();
        // A row that a cascade from another of these rows removed first is not counted.
        let cascaded = deleted < keys.len() as u64 && !target.links.is_empty();
        if deleted == keys.len() as u64 || cascaded && self.session().count(&target.sql.lock(), keys).await? == 0 {
            return Ok(());
        }
        Err(miscounted(target))
    }

    /// Inserts the rows, and gives the keys that can be known.
    async fn insert(&mut self, target: &Target, change: &Change) -> Result<Vec<Vec<Value>>, Stop> {
        let mut keys = Vec::new();
        let mut rows = change.rows.iter();
        for confined in target.sql.insert(&change.values()) {
            let Executed { matched, returned, .. } = self.transaction.execute(&confined.command, Caps::NONE).await?;
            if matched != confined.rows as u64 {
                return Err(miscounted(target));
            }
            let given = rows.by_ref().take(confined.rows).map(|row| row.new_key(target));
            match target.sql.new_keys() {
                NewKeys::Unneeded => {}
                NewKeys::Returned => keys.extend(returned.rows),
                NewKeys::Given => keys.extend(given.filter_map(|key| key.into_iter().collect())),
                NewKeys::Queried(query, place) => {
                    for mut key in given {
                        if key[*place].as_ref().is_none_or(|part| matches!(part, Value::Null | Value::Integer(0))) {
                            key[*place] = self.transaction.query(query, Caps::NONE).await?.rows.concat().pop();
                        }
                        keys.extend(key.into_iter().collect::<Option<_>>());
                    }
                }
            }
        }
        Ok(keys)
    }

    async fn check_cascades(&mut self, effect: &Effect) -> Result<(), Stop> {
        for change in &effect.cascades {
            let target = &self.batch.targets[change.target];
            if target.kind == WriteKind::Update && target.within_filter.is_some() {
                let keys = new_keys(target, change);
                self.check_filter(target, &keys.iter().map(Vec::as_slice).collect::<Vec<_>>(), change.rows.len())
                    .await?;
            }
        }
        Ok(())
    }

    /// Reads the rows back through the key's filter, so that defaults and triggers cannot move one outside it.
    async fn check_filter(&mut self, target: &Target, keys: &[&[Value]], rows: usize) -> Result<(), Stop> {
        let Some(within) = &target.within_filter else { return Ok(()) };
        if self.session().count(within, keys).await? == rows {
            return Ok(());
        }
        Err(outside_filter(&target.table).into())
    }

    async fn returned(&mut self, query: Option<&KeyedQuery>, keys: &[&[Value]]) -> Result<Option<ValueRows>, Stop> {
        let Some(query) = query else { return Ok(None) };
        let mut all = ValueRows::default();
        for command in query.commands(keys) {
            // Bytes are capped when the result is encoded: a row too large to show must not undo the write.
            let found = self.transaction.query(&command, Caps { rows: self.returned_rows, ..Caps::NONE }).await?;
            self.returned_rows -= found.rows.len() as u64;
            all.rows.extend(found.rows);
            (all.columns, all.truncated) = (found.columns, found.truncated);
            if all.truncated.is_some() {
                break;
            }
        }
        Ok(Some(all))
    }

    fn session(&mut self) -> Session<'_> {
        Session::Commit(self.transaction)
    }

    fn observer(&mut self) -> Observer<'_, '_> {
        Observer::new(self.batch, Session::Commit(self.transaction), self.cap, EVIDENCE_BYTES)
    }
}

fn new_keys(target: &Target, change: &Change) -> Vec<Vec<Value>> {
    change.rows.iter().filter_map(|row| row.new_key(target).into_iter().collect()).collect()
}

/// What a preview refuses now, it did not when it was approved.
fn as_stale(stop: Stop) -> Stop {
    match stop {
        Stop::Refused(error) => Stop::Stale(format!("The rows have changed since the preview. {}", error.message)),
        other => other,
    }
}

fn miscounted(target: &Target) -> Stop {
    Stop::Stale(format!("The database changed another number of rows of {} than were approved", target.table))
}
