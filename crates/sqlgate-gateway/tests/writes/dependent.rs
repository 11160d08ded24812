//! Writes whose rows or values depend on a trigger, on an earlier statement or on another request.

use serde_json::json;
use sqlgate_gateway::approval::{Shown, Status};
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::Shop;
use crate::steps::row_trigger;

on_engines!([sqlite, postgres, mysql, mariadb, firebird]: a_value_that_a_trigger_replaces_is_approved_again);
on_engines!(all: rows_that_an_earlier_statement_moves_are_approved_again, two_waiting_inserts_do_not_take_one_number);
on_engines!([mysql, mariadb]: no_unapproved_row_reaches_a_trigger_that_cannot_be_undone);

async fn a_value_that_a_trigger_replaces_is_approved_again(engine: Engine) {
    let script = "CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9));\nINSERT INTO t VALUES (1, 'old')";
    let shop = Shop::with_script(engine, script).await;
    let (timing, body) = match engine {
        // Its BEFORE triggers cannot assign to the row.
        Engine::Sqlite => ("AFTER", "UPDATE t SET v = 'other' WHERE id = NEW.id"),
        Engine::MySql | Engine::MariaDb => ("BEFORE", "SET NEW.v = 'other'"),
        _ => ("BEFORE", "NEW.v = 'other'"),
    };
    for (event, sql, before, after) in [
        ("UPDATE", "UPDATE t SET v = 'x' WHERE id = 1", "1 old", "1 other"),
        ("INSERT", "INSERT INTO t VALUES (2, 'x')", "1 other", "1 other; 2 other"),
    ] {
        shop.db.execute(&row_trigger(engine, &format!("on_{event}"), &format!("{timing} {event}"), "t", body)).await;
        let revision = shop.revision_of(sql).await;
        assert_eq!(shop.rows("SELECT * FROM t ORDER BY id").await, before);
        let shown = shop.evidence(&revision).await.statements[0].change.rows[0].new.last().cloned();
        assert_eq!(shown, Some(Shown::Value(json!("other"))), "{sql}");
        shop.commit_request(&revision).await;
        assert_eq!(shop.rows("SELECT * FROM t ORDER BY id").await, after);
    }
}

const LINKS: &str = "CREATE TABLE link (id INTEGER PRIMARY KEY, owner INTEGER, item INTEGER);
    INSERT INTO link VALUES (1, 1, 10);
    INSERT INTO link VALUES (2, 2, 10);
    INSERT INTO link VALUES (3, 2, 20)";

async fn rows_that_an_earlier_statement_moves_are_approved_again(engine: Engine) {
    let shop = Shop::with_script(engine, LINKS).await;
    let merge = "UPDATE link SET owner = 1 WHERE owner = 2 AND item <> 10; DELETE FROM link WHERE owner = 2";
    let revision = shop.revision_of(merge).await;
    assert_eq!(shop.rows("SELECT id, owner FROM link ORDER BY id").await, "1 1; 2 2; 3 2");
    let deleted = shop.evidence(&revision).await.statements.remove(1).change.rows;
    assert_eq!(deleted.into_iter().map(|row| row.key).collect::<Vec<_>>(), [[json!(2)]]);
    shop.commit_request(&revision).await;
    assert_eq!(shop.rows("SELECT id, owner FROM link ORDER BY id").await, "1 1; 3 1");
}

async fn no_unapproved_row_reaches_a_trigger_that_cannot_be_undone(engine: Engine) {
    let shop = Shop::with_script(engine, &format!("{LINKS}; CREATE TABLE trail (id INT) ENGINE = MyISAM")).await;
    shop.db.execute(&row_trigger(engine, "record", "AFTER DELETE", "link", "INSERT INTO trail VALUES (OLD.id)")).await;
    let done = shop.attempt("UPDATE link SET owner = 2 WHERE id = 1; DELETE FROM link WHERE owner = 2").await;
    assert_eq!(done["status"], "stale", "{done}");
    assert_eq!(shop.rows("SELECT count(*) FROM trail WHERE id = 1").await, "0");
}

async fn two_waiting_inserts_do_not_take_one_number(engine: Engine) {
    let script = "CREATE TABLE inv (id INTEGER PRIMARY KEY, num INTEGER);\nINSERT INTO inv VALUES (1, 1)";
    let shop = Shop::with_script(engine, script).await;
    // MySQL lets an insert read its own table only through a derived one.
    let next = "(SELECT highest + 1 FROM (SELECT max(num) AS highest FROM inv) m)";
    let first = shop.request(&format!("INSERT INTO inv VALUES (2, {next})")).await;
    let second = shop.request(&format!("INSERT INTO inv VALUES (3, {next})")).await;
    shop.commit_request(&first).await;
    assert_eq!(shop.approve(&second).await, (Status::Stale, "approval.stale".into()));
    assert_eq!(shop.rows("SELECT id, num FROM inv ORDER BY id").await, "1 1; 2 2");
}
