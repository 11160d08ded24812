//! Previews and write transactions: what commits, what cannot, and what is known when an answer is lost.

use std::time::Duration;

use sqlgate_compiler::write::{BatchOptions, Lookup, Lookups, compile_batch};
use sqlgate_compiler::{Argument, Command, Family, Options, Parameter, Type, Value};
use sqlgate_engines::{Cap, Caps, Class, Commit, Error, Outcome, Transaction, WriteOptions};
use sqlgate_testkit::{Cut, Engine, PATIENCE, Proxy, eventually, on_engines};

use crate::stopping::is_running;
use crate::support::{Fixture, SLOW};

on_engines!(
    all: writes_are_counted_and_committed,
    nothing_outlives_a_rollback_or_a_drop,
    after_an_error_nothing_commits,
    a_wait_for_a_lock_ends,
    a_timeout_rolls_back,
    a_preview_is_one_snapshot,
    reads_and_previews_cannot_write,
    writes_go_to_the_write_url,
);
// Firebird looks for deadlocks only among waits that have no timeout.
on_engines!([postgres, pgbouncer, mysql, mariadb, sqlserver, oracle]: one_side_of_a_deadlock_loses);
on_engines!(servers: a_lost_acknowledgement_is_unknown);
on_engines!([sqlite, postgres, oracle]: a_deferred_constraint_fails_the_commit);
on_engines!([sqlite, postgres]: a_cap_cuts_returned_rows_but_not_the_write);
on_engines!([postgres, pgbouncer]: the_schema_is_locked_from_the_start);

const UNCHANGED: [&str; 3] = ["one", "two", "three"];

/// The command that runs a write.
async fn write(fixture: &Fixture, sql: &str, arguments: &[Argument]) -> Command {
    let (snapshot, grant) = fixture.context(sql).await;
    let options = Options { snapshot: Some(&snapshot), arguments, ..Options::new(fixture.database.dialect(), &grant) };
    let batch = compile_batch(sql, &options, BatchOptions::default()).unwrap();
    batch.statements[0].commands[0].with_ids(&[]).into_owned()
}

/// Gives the items with these ids this name.
pub async fn rename(fixture: &Fixture, ids: &[i64], name: &str) -> Command {
    let ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
    write(fixture, &format!("UPDATE item SET name = '{name}' WHERE id IN ({})", ids.join(", ")), &[]).await
}

/// Inserts the rows into `table (columns)`, with each value as a parameter.
pub async fn insert(fixture: &Fixture, into: &str, rows: &[&[Value]]) -> Command {
    let mut arguments = Vec::new();
    let mut placeholder = |value: &Value| {
        let family = match value {
            Value::Integer(_) => Family::Integer,
            Value::Decimal(_) => Family::Decimal,
            Value::Binary(_) => Family::Binary,
            _ => Family::Text,
        };
        let name = format!("p{}", arguments.len());
        let values = vec![Parameter { value: value.clone(), ty: Type::of(family) }];
        arguments.push(Argument { name: name.clone(), values, list: false });
        format!("{{{{{name}}}}}")
    };
    let rows: Vec<_> = rows.iter().map(|row| row.iter().map(&mut placeholder).collect::<Vec<_>>().join(", ")).collect();
    write(fixture, &format!("INSERT INTO {into} VALUES ({})", rows.join("), (")), &arguments).await
}

async fn add_item(fixture: &Fixture, id: i64) -> Command {
    insert(fixture, "item (id, name)", &[&[Value::Integer(id), Value::Text("added".into())]]).await
}

/// Locks the items with these keys.
async fn lock(fixture: &Fixture, keys: &[&[Value]]) -> Command {
    let (snapshot, grant) = fixture.context("SELECT id FROM item").await;
    let options = Options { snapshot: Some(&snapshot), ..Options::new(fixture.database.dialect(), &grant) };
    let table = fixture.table("item").await;
    let lookup = Lookup { locks: true, ..Lookup::by_key(&table, &table.primary_key) };
    Lookups { options }.rows(&lookup, keys).unwrap().remove(0)
}

pub async fn begin_with(fixture: &Fixture, timeout: Duration, lock_timeout: Duration) -> Result<Transaction, Error> {
    let tables = vec![fixture.table("item").await.id];
    fixture.database.begin(WriteOptions { timeout, lock_timeout, tables }).await
}

/// A transaction in which item 1 has been renamed `first`.
pub async fn begun(fixture: &Fixture) -> Transaction {
    let command = rename(fixture, &[1], "first").await;
    let mut transaction = begin_with(fixture, PATIENCE, PATIENCE).await.unwrap();
    assert_eq!(transaction.execute(&command, Caps::NONE).await.unwrap().matched, 1);
    transaction
}

async fn names(fixture: &Fixture) -> Vec<String> {
    fixture.raw.column("SELECT name FROM item ORDER BY id").await
}

/// Waits for any lock on item 1, and so for the end of the transaction that holds it.
async fn expect_unchanged(fixture: &Fixture) {
    eventually("the lock is gone", async || {
        fixture.raw.try_query("UPDATE item SET name = name WHERE id = 1").await.is_ok()
    })
    .await;
    assert_eq!(names(fixture).await, UNCHANGED);
}

async fn writes_are_counted_and_committed(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let keys: [&[Value]; 2] = [&[Value::Integer(3)], &[Value::Integer(8)]];
    let lock = lock(&fixture, &keys).await;
    let (select, server) = (fixture.compile("SELECT id FROM item ORDER BY id").await, fixture.database.server().await);
    // The first leaves one of its rows as it was, which still counts.
    let writes = [
        (rename(&fixture, &[1, 2, 8], "two").await, 2),
        (write(&fixture, "DELETE FROM item WHERE id IN (3, 8)", &[]).await, 1),
        (add_item(&fixture, 4).await, 1),
    ];

    let mut transaction = begin_with(&fixture, PATIENCE, PATIENCE).await.unwrap();
    assert_eq!(transaction.query(&lock, Caps::NONE).await.unwrap().rows, [keys[0]]);
    assert_eq!(transaction.describe(&[crate::support::lookup("item")]).await.unwrap(), [fixture.table("item").await]);
    for (command, count) in writes {
        assert_eq!(transaction.execute(&command, Caps::NONE).await.unwrap().matched, count);
        let cut = transaction.query(&select, Caps { rows: 1, ..Caps::NONE }).await.unwrap();
        assert_eq!((cut.rows.len(), cut.truncated), (1, Some(Cap::Rows)));
    }
    assert_eq!(transaction.commit().await, Commit::Committed);
    assert_eq!(names(&fixture).await, ["two", "two", "added"]);
    assert_eq!(fixture.database.server().await, server);
}

async fn nothing_outlives_a_rollback_or_a_drop(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    fixture.reopen(|settings| settings.pool_size = 1);
    begun(&fixture).await.rollback().await;
    expect_unchanged(&fixture).await;

    drop(begun(&fixture).await);
    // On the same connection, so it would commit whatever was left open there.
    assert_eq!(begin_with(&fixture, PATIENCE, PATIENCE).await.unwrap().commit().await, Commit::Committed);
    expect_unchanged(&fixture).await;
    assert_eq!(fixture.database.write_statistics().opened, 1);
}

async fn after_an_error_nothing_commits(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let (duplicate, fine) = (add_item(&fixture, 2).await, add_item(&fixture, 4).await);
    let mut transaction = begun(&fixture).await;
    let error = transaction.execute(&duplicate, Caps::NONE).await.unwrap_err();
    assert!(error.class == Class::Constraint && error.code.is_some(), "{error:?}");
    assert_eq!(transaction.execute(&fine, Caps::NONE).await, Err(error.clone()));
    assert_eq!(transaction.commit().await, Commit::Failed(error));
    expect_unchanged(&fixture).await;
}

async fn a_wait_for_a_lock_ends(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let (command, other) = (rename(&fixture, &[1], "late").await, fixture.raw.connect());
    other.begin().await;
    other.execute("UPDATE item SET name = 'held' WHERE id = 1").await;
    let attempt =
        async { begin_with(&fixture, PATIENCE, Duration::from_millis(200)).await?.execute(&command, Caps::NONE).await };
    // Firebird reports the end of a wait for a row as it does any other conflict over it.
    let class = if engine == Engine::Firebird { Class::Conflict } else { Class::LockTimeout };
    assert_eq!(attempt.await.unwrap_err().class, class);
    other.execute("ROLLBACK").await;
    expect_unchanged(&fixture).await;
}

async fn a_timeout_rolls_back(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let (write, slow) = (rename(&fixture, &[1], "first").await, fixture.compile(SLOW).await);
    // So that the short deadline below need not cover connecting.
    begun(&fixture).await.rollback().await;
    let attempt = async {
        let mut transaction = begin_with(&fixture, Duration::from_secs(1), PATIENCE).await?;
        transaction.execute(&write, Caps::NONE).await?;
        transaction.query(&slow, Caps::NONE).await.unwrap_err();
        Ok::<_, Error>(transaction.commit().await)
    };
    let (Ok(Commit::Failed(error)) | Err(error)) = attempt.await else { panic!("it may have committed") };
    assert_eq!(error.class, Class::Timeout);
    expect_unchanged(&fixture).await;
    eventually("the query is gone", async || !is_running(&fixture).await).await;
}

async fn a_preview_is_one_snapshot(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    match engine {
        Engine::Sqlite => fixture.raw.execute("PRAGMA journal_mode = WAL").await,
        Engine::SqlServer => fixture.raw.execute("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON").await,
        _ => {}
    }
    let command = fixture.compile("SELECT name FROM item ORDER BY id").await;
    let mut preview = fixture.database.preview(PATIENCE).await.unwrap();
    let before = preview.query(&command, Caps::NONE).await.unwrap();
    fixture.raw.execute("DELETE FROM item WHERE id = 2").await;
    assert_eq!((before.rows.len(), preview.query(&command, Caps::NONE).await), (3, Ok(before)));
    preview.finish().await;
    let after = fixture.database.preview(PATIENCE).await.unwrap().query(&command, Caps::NONE).await;
    assert_eq!(after.unwrap().rows.len(), 2);
}

async fn reads_and_previews_cannot_write(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let command = rename(&fixture, &[1], "sneaked").await;
    // The preview then gets a connection that has written before.
    begun(&fixture).await.rollback().await;
    let read = fixture.database.query(&command, Caps::NONE, PATIENCE).await;
    let previewed = fixture.database.preview(PATIENCE).await.unwrap().query(&command, Caps::NONE).await;
    // SQL Server has no read-only transaction, only the rollback.
    assert!(engine == Engine::SqlServer || (read.is_err() && previewed.is_err()), "{read:?} {previewed:?}");
    expect_unchanged(&fixture).await;
}

async fn writes_go_to_the_write_url(engine: Engine) {
    let (mut replica, primary) = (Fixture::sample(engine).await, Fixture::sample(engine).await);
    replica.reopen(|settings| settings.write_url = Some(primary.raw.url()));
    let command = rename(&primary, &[1], "first").await;
    let options = WriteOptions { timeout: PATIENCE, lock_timeout: PATIENCE, tables: Vec::new() };
    let mut transaction = replica.database.begin(options).await.unwrap();
    transaction.execute(&command, Caps::NONE).await.unwrap();
    assert_eq!(transaction.commit().await, Commit::Committed);

    let sql = "SELECT name FROM item WHERE id = 1";
    let previewed =
        replica.database.preview(PATIENCE).await.unwrap().query(&primary.compile(sql).await, Caps::NONE).await;
    assert_eq!(previewed.unwrap().rows, [[Value::Text("first".into())]]);
    assert_eq!(replica.values(sql, &[]).await.rows, [[Value::Text("one".into())]]);
}

async fn one_side_of_a_deadlock_loses(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let (left_on_3, right_on_3) = (rename(&fixture, &[3], "first").await, rename(&fixture, &[3], "second").await);
    let right_on_1 = rename(&fixture, &[1], "second").await;
    let (left, mut right) = (begun(&fixture).await, begin_with(&fixture, PATIENCE, PATIENCE).await.unwrap());
    right.execute(&right_on_3, Caps::NONE).await.unwrap();
    let finish = async |mut transaction: Transaction, command| {
        let _ = transaction.execute(command, Caps::NONE).await;
        transaction.commit().await
    };
    let (winner, error) = match tokio::join!(finish(left, &left_on_3), finish(right, &right_on_1)) {
        (Commit::Committed, Commit::Failed(error)) => ("first", error),
        (Commit::Failed(error), Commit::Committed) => ("second", error),
        other => panic!("{other:?}"),
    };
    assert_eq!(error.class, Class::Conflict, "{error:?}");
    assert_eq!(names(&fixture).await, [winner, "two", winner]);
}

async fn a_lost_acknowledgement_is_unknown(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    let proxy = Proxy::start(&fixture.raw.url());
    fixture.reopen(|settings| settings.url = proxy.url());
    for (cut, outcome, name) in [(Cut::Before, Outcome::RolledBack, "one"), (Cut::After, Outcome::Committed, "first")] {
        let mut transaction = begun(&fixture).await;
        let id = transaction.id().await.unwrap();
        assert!(id.is_some() || engine.dialect() != Engine::Postgres.dialect());
        if let Some(id) = &id {
            assert_eq!(fixture.database.outcome(id).await, Ok(Outcome::InProgress));
        }
        proxy.cut_at("", cut);
        assert!(matches!(transaction.commit().await, Commit::Unknown(_)));
        if let Some(id) = &id {
            eventually("the outcome is known", async || fixture.database.outcome(id).await == Ok(outcome)).await;
        }
        assert_eq!(names(&fixture).await[0], name);
    }
    assert_eq!(fixture.database.outcome("99999999999@1/2").await, Ok(Outcome::Unknown));
}

async fn a_deferred_constraint_fails_the_commit(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    fixture.raw.execute("CREATE TABLE tag (item INTEGER REFERENCES item DEFERRABLE INITIALLY DEFERRED)").await;
    let orphan = insert(&fixture, "tag (item)", &[&[Value::Integer(8)]]).await;
    let mut transaction = begun(&fixture).await;
    transaction.execute(&orphan, Caps::NONE).await.unwrap();
    assert!(matches!(transaction.commit().await, Commit::Failed(Error { class: Class::Constraint, .. })));
    expect_unchanged(&fixture).await;
}

async fn a_cap_cuts_returned_rows_but_not_the_write(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let key = if engine == Engine::Sqlite { "INTEGER" } else { "serial" };
    fixture.raw.execute(&format!("CREATE TABLE note (id {key} PRIMARY KEY, n INTEGER)")).await;
    let row: &[Value] = &[Value::Integer(0)];
    let command = insert(&fixture, "note (n)", &[row; 5]).await;
    let mut transaction = begun(&fixture).await;
    let executed = transaction.execute(&command, Caps { rows: 2, ..Caps::NONE }).await.unwrap();
    assert_eq!((executed.matched, executed.returned.truncated), (5, Some(Cap::Rows)));
    assert_eq!(executed.returned.rows, [[Value::Integer(1)], [Value::Integer(2)]]);
    assert_eq!(transaction.commit().await, Commit::Committed);
    assert_eq!(fixture.raw.value("SELECT count(*) FROM note").await, "5");
}

async fn the_schema_is_locked_from_the_start(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let _transaction = begin_with(&fixture, PATIENCE, PATIENCE).await.unwrap();
    let change = fixture.raw.try_query("SET lock_timeout = 10; ALTER TABLE item ADD extra int").await;
    assert!(change.unwrap_err().contains("lock timeout"));
}
