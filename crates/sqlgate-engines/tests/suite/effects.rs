//! What an engine says of a write: before it runs, after it has run, and after a rollback.

use std::collections::BTreeMap;

use sqlgate_compiler::{Command, Value};
use sqlgate_engines::{Caps, Class, Commit, Rollback, Transaction};
use sqlgate_testkit::{Engine, PATIENCE, on_engines};

use crate::mysql::log_in_with;
use crate::support::Fixture;
use crate::transactions::{begin_with, begun, insert, rename};

on_engines!([postgres, pgbouncer, sqlite, mysql, mariadb, firebird]: preparing_checks_a_write_and_runs_nothing);
on_engines!([postgres, mysql, mariadb]: preparing_checks_the_privileges_on_columns);
on_engines!([postgres, pgbouncer, sqlite, firebird]: writes_of_triggers_and_cascades_are_counted);
on_engines!([postgres]: partitions_are_counted_under_their_root, deferred_checks_run_on_request);
on_engines!([mysql, mariadb]: generated_ids_and_warnings_are_reported, an_incomplete_rollback_is_reported);

async fn begin(fixture: &Fixture) -> Transaction {
    begin_with(fixture, PATIENCE, PATIENCE).await.unwrap()
}

/// The rows that `command` inserts, updates and deletes in each table.
async fn counted(transaction: &mut Transaction, command: &Command) -> Vec<(String, [u64; 3])> {
    let before = transaction.count_writes().await.unwrap().unwrap();
    transaction.execute(command, Caps::NONE).await.unwrap();
    let mut tables = BTreeMap::new();
    for now in transaction.count_writes().await.unwrap().unwrap() {
        let then = before.iter().find(|then| then.table == now.table).cloned().unwrap_or_default();
        let counts = [now.inserted - then.inserted, now.updated - then.updated, now.deleted - then.deleted];
        tables.insert(now.table.to_lowercase(), counts);
    }
    tables.into_iter().filter(|(_, counts)| *counts != [0; 3]).collect()
}

async fn preparing_checks_a_write_and_runs_nothing(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    fixture.raw.execute("CREATE TABLE tag (id INTEGER, gone INTEGER)").await;
    let broken = insert(&fixture, "tag (gone)", &[&[Value::Integer(1)]]).await;
    fixture.raw.execute("ALTER TABLE tag DROP gone").await;
    let write = rename(&fixture, &[1], "prepared").await;
    let read = fixture.compile("SELECT name FROM item WHERE id = 1").await;

    let mut preview = fixture.database.preview(PATIENCE).await.unwrap();
    assert_eq!(preview.prepare(&write).await, Ok(()));
    assert!(preview.prepare(&broken).await.unwrap_err().code.is_some());
    assert_eq!(preview.query(&read, Caps::NONE).await.unwrap().rows, [[Value::Text("one".into())]]);
    assert_eq!(preview.prepare(&write).await, Ok(()));
    assert!(preview.query(&write, Caps::NONE).await.is_err(), "the preview is still read-only");
    assert!(preview.prepare(&write).await.is_err(), "a failed transaction stays failed");
    preview.finish().await;

    let mut transaction = begun(&fixture).await;
    assert_eq!(transaction.prepare(&write).await, Ok(()));
    assert!(transaction.prepare(&broken).await.is_err());
    assert_eq!(transaction.check_deferred().await, Ok(()));
    assert_eq!(transaction.commit().await, Commit::Committed);
    assert_eq!(fixture.raw.value("SELECT name FROM item WHERE id = 1").await, "first");
}

async fn preparing_checks_the_privileges_on_columns(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    let write = rename(&fixture, &[1], "prepared").await;
    let user = fixture.raw.name().to_owned();
    if engine == Engine::Postgres {
        fixture.raw.execute(&format!("CREATE ROLE {user}; GRANT SELECT ON item TO {user}")).await;
        fixture.reopen(|settings| settings.url += &format!("&options=-c%20role%3D{user}"));
    } else {
        log_in_with(&mut fixture, "p", "GRANT SELECT ON $db.* TO $user").await;
    }
    for (column, allowed) in [(None, false), (Some("id"), false), (Some("name"), true)] {
        if let Some(column) = column {
            fixture.raw.execute(&format!("GRANT UPDATE ({column}) ON item TO {user}")).await;
        }
        let prepared = fixture.database.preview(PATIENCE).await.unwrap().prepare(&write).await;
        assert_eq!(prepared.as_ref().err().map(|error| error.message.contains("denied")), (!allowed).then_some(true));
    }
}

async fn writes_of_triggers_and_cascades_are_counted(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let body = "INSERT INTO note VALUES ((SELECT count(*) FROM note)); DELETE FROM parent; DELETE FROM scrap;";
    let trigger = match engine {
        Engine::Sqlite => format!("CREATE TRIGGER noted AFTER UPDATE ON item BEGIN {body} END"),
        Engine::Firebird => format!("CREATE TRIGGER noted AFTER UPDATE ON item AS BEGIN {body} END"),
        _ => format!(
            "CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body} RETURN NULL; END';
             CREATE TRIGGER noted AFTER UPDATE ON item FOR EACH ROW EXECUTE FUNCTION noted()"
        ),
    };
    let storage = if engine == Engine::Sqlite { "WITHOUT ROWID" } else { "" };
    let script = format!(
        "CREATE TABLE note (n INTEGER NOT NULL PRIMARY KEY) {storage};
        CREATE TABLE scrap (n INTEGER);
        CREATE TABLE parent (id INTEGER NOT NULL PRIMARY KEY);
        CREATE TABLE child (id INTEGER NOT NULL PRIMARY KEY REFERENCES parent ON DELETE CASCADE) {storage};
        INSERT INTO scrap SELECT n FROM digit;
        INSERT INTO parent VALUES (1);
        INSERT INTO child VALUES (1);
        {trigger}"
    );
    fixture.raw.execute(&script).await;
    let write = rename(&fixture, &[1, 2], "counted").await;
    let named = |tables: &[(&str, [u64; 3])]| Vec::from_iter(tables.iter().map(|(t, n)| ((*t).to_owned(), *n)));
    let always = [("item", [0, 2, 0]), ("note", [2, 0, 0])];
    let all = [("child", [0, 0, 1]), always[0], always[1], ("parent", [0, 0, 1]), ("scrap", [0, 0, 10])];
    // One connection serves them all, so each reading follows a rollback or a commit.
    for (expected, commits) in [(&all[..], false), (&all, true), (&always, true)] {
        let mut transaction = begin(&fixture).await;
        assert_eq!(counted(&mut transaction, &write).await, named(expected));
        if commits {
            assert_eq!(transaction.commit().await, Commit::Committed);
        } else {
            assert_eq!(transaction.rollback().await, Rollback::Complete);
        }
    }
}

async fn partitions_are_counted_under_their_root(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let script = "CREATE TABLE event (n int) PARTITION BY LIST (n);
        CREATE TABLE first PARTITION OF event FOR VALUES IN (1);
        CREATE TABLE rest PARTITION OF event DEFAULT PARTITION BY LIST (n);
        CREATE TABLE second PARTITION OF rest FOR VALUES IN (2)";
    fixture.raw.execute(script).await;
    let write = insert(&fixture, "event (n)", &[&[Value::Integer(1)], &[Value::Integer(2)]]).await;
    assert_eq!(counted(&mut begin(&fixture).await, &write).await, [("event".to_owned(), [2, 0, 0])]);
}

async fn deferred_checks_run_on_request(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    fixture.raw.execute("CREATE TABLE tag (item INTEGER REFERENCES item DEFERRABLE INITIALLY DEFERRED)").await;
    let orphan = insert(&fixture, "tag (item)", &[&[Value::Integer(8)]]).await;
    let mut transaction = begin(&fixture).await;
    transaction.execute(&orphan, Caps::NONE).await.unwrap();
    assert_eq!(transaction.check_deferred().await.unwrap_err().class, Class::Constraint);
}

async fn generated_ids_and_warnings_are_reported(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let script = "CREATE TABLE pay (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, sum DECIMAL(4,1))
        AUTO_INCREMENT = 18446744073709551000";
    fixture.raw.execute(script).await;
    let mut transaction = begin(&fixture).await;
    for (sum, id, warned) in [("1.5", 18_446_744_073_709_551_000, false), ("1.55", 18_446_744_073_709_551_002, true)] {
        let row: &[Value] = &[Value::Decimal(sum.into())];
        let write = insert(&fixture, "pay (sum)", &[row; 2]).await;
        let executed = transaction.execute(&write, Caps::NONE).await.unwrap();
        assert_eq!((executed.matched, executed.warned), (2, warned));
        // On MariaDB the insert has RETURNING, which gives the ids in place of the first generated one.
        match executed.returned.rows.first() {
            Some(row) => assert_eq!(row[0], Value::Decimal(id.to_string())),
            None => assert_eq!(executed.first_generated_id, Some(id)),
        }
        assert_eq!(executed.auto_increment_increment, 1);
    }
    let unchanged = transaction.execute(&rename(&fixture, &[1], "one").await, Caps::NONE).await.unwrap();
    assert_eq!((unchanged.matched, unchanged.first_generated_id, unchanged.warned), (1, None, false));
    assert_eq!(transaction.count_writes().await, Ok(None));
}

async fn an_incomplete_rollback_is_reported(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let script = "CREATE TABLE trail (n INT) ENGINE = MyISAM;
        CREATE TRIGGER noted AFTER UPDATE ON item FOR EACH ROW INSERT INTO trail VALUES (1)";
    fixture.raw.execute(script).await;
    let too_long = rename(&fixture, &[2], &"x".repeat(21)).await;
    let mut transaction = begun(&fixture).await;
    transaction.execute(&too_long, Caps::NONE).await.unwrap_err();
    assert_eq!(transaction.rollback().await, Rollback::Incomplete);
    assert_eq!(fixture.raw.value("SELECT count(*) FROM trail").await, "1");
    assert_eq!(begin(&fixture).await.rollback().await, Rollback::Complete);
}
