//! Schemas on which a query and the engine's own write see things differently.

use serde_json::Value;
use sqlgate_gateway::settings::KeySettings;
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::shop::{Shop, assert_shows, code, settings, writer};

on_engines!([sqlite, postgres, mysql, mariadb]: a_cascade_is_found_as_its_foreign_key_compares);
on_engines!([sqlite, postgres, mysql, mariadb, firebird]: data_may_be_mended_first);
// MariaDB itself refuses the second action.
on_engines!([sqlite, postgres, mysql, firebird]: two_actions_may_reach_one_row);
on_engines!([mysql, mariadb]: a_key_that_a_trigger_replaces_finds_no_other_row, times_are_keys, order_holds_under_a_filter);
on_engines!([postgres, firebird]: a_word_for_the_present_is_frozen_among_times);
on_engines!([mysql, mariadb]: a_default_is_stored_under_a_filter);
on_engines!([firebird]: a_trigger_may_number_a_row_that_is_given_null);
on_engines!([postgres]: a_deferred_trigger_changes_no_shown_value, a_partition_is_its_roots_rows);
on_engines!([postgres]: a_random_value_of_a_trigger_takes_one_revision, keys_of_other_types_are_found);
on_engines!([sqlite, postgres, mysql]: many_rows_of_a_composite_key_are_renumbered);

async fn shop(engine: Engine, script: &str) -> Shop {
    Shop::over(TestDatabase::with(engine, script).await, writer()).await
}

fn filtered(filter: &str) -> KeySettings {
    KeySettings { row_filters: [("t".into(), filter.into())].into(), ..writer() }
}

/// Approves the revision of a stale write, and gives its evidence.
async fn commit_revision(shop: &Shop, stale: &Value) -> String {
    let id = stale["revisedRequestId"].as_str().unwrap_or_else(|| panic!("{stale}"));
    assert_eq!(shop.approve(id).await.1, "");
    shop.evidence(id).await.full_text().to_lowercase()
}

async fn a_cascade_is_found_as_its_foreign_key_compares(engine: Engine) {
    let (parent, child, value) = match engine {
        Engine::Sqlite => ("TEXT", "", "1"),
        Engine::Postgres => ("CHAR(4)", "TEXT", "'1  '"),
        _ => ("ENUM('1', '2')", "ENUM('x', '1')", "'x'"),
    };
    let script = format!(
        "CREATE TABLE p (id INT PRIMARY KEY, k {parent} UNIQUE);
        CREATE TABLE c (id INT PRIMARY KEY, k {child}, FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE);
        INSERT INTO p VALUES (1, '1');
        INSERT INTO c VALUES (1, {value})"
    );
    let mut shop = shop(engine, &script).await;
    shop.restart(settings(&shop.db.url(), KeySettings { tables: vec!["p".into()], ..writer() })).await;
    assert_eq!(code(&shop.attempt("DELETE FROM p WHERE id = 1").await), "policy.cascade");
    shop.restart(settings(&shop.db.url(), writer())).await;
    assert_shows(&shop.commit("DELETE FROM p WHERE id = 1").await, &["also delete 1 row from c"]);
}

async fn two_actions_may_reach_one_row(engine: Engine) {
    let script = "CREATE TABLE u (id INT PRIMARY KEY);
        CREATE TABLE d (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b),
            FOREIGN KEY (a) REFERENCES u (id) ON UPDATE CASCADE, FOREIGN KEY (b) REFERENCES u (id) ON UPDATE CASCADE);
        INSERT INTO u VALUES (1);
        INSERT INTO d VALUES (1, 1, 1)";
    let shop = shop(engine, script).await;
    shop.commit("UPDATE u SET id = 2 WHERE id = 1").await;
    assert_eq!(shop.rows("SELECT a, b FROM d").await, "2 2");
}

async fn data_may_be_mended_first(engine: Engine) {
    let shop = shop(engine, "CREATE TABLE t (id INT PRIMARY KEY, d INT, x INT);\nINSERT INTO t VALUES (1, 0, 0)").await;
    shop.db.execute("INSERT INTO t VALUES (2, 2, 0)").await;
    let sql = "UPDATE t SET d = 1 WHERE d = 0; UPDATE t SET x = 10 / d WHERE id > 0";
    let id = shop.request(sql).await;
    shop.db.execute("UPDATE t SET d = 5 WHERE id = 2").await;
    assert_eq!(shop.approve(&id).await.1, "approval.stale", "what goes into the value is bound");
    shop.commit(sql).await;
    assert_eq!(shop.rows("SELECT x FROM t ORDER BY id").await, "10; 2");
}

async fn a_key_that_a_trigger_replaces_finds_no_other_row(engine: Engine) {
    let script = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), tenant INT);
        INSERT INTO t VALUES (1, 'old', 1);
        CREATE TRIGGER moved BEFORE INSERT ON t FOR EACH ROW SET NEW.id = NEW.id + 100, NEW.tenant = 2";
    let mut shop = shop(engine, script).await;
    shop.restart(settings(&shop.db.url(), filtered("tenant = 1"))).await;
    assert_eq!(code(&shop.attempt("INSERT INTO t VALUES (1, 'old', 1)").await), "policy.row_filter");
    shop.restart(settings(&shop.db.url(), writer())).await;
    let shown = commit_revision(&shop, &shop.attempt("INSERT INTO t VALUES (1, 'new', 1)").await).await;
    assert!(!shown.contains("old"), "{shown}");
    assert_eq!(shop.rows("SELECT id, v FROM t ORDER BY id").await, "1 old; 101 new");
}

async fn times_are_keys(engine: Engine) {
    let shop = shop(engine, "CREATE TABLE t (k TIME PRIMARY KEY, v INT)").await;
    shop.commit("INSERT INTO t VALUES ('10:00:00', 1), ('11:00:00', 1)").await;
    assert_shows(&shop.commit("DELETE FROM t WHERE v = 1").await, &["delete 2 rows"]);
}

async fn order_holds_under_a_filter(engine: Engine) {
    let script = "CREATE TABLE t (id INT PRIMARY KEY, pos INT UNIQUE, tenant INT);
        INSERT INTO t VALUES (1, 1, 1), (2, 2, 1), (3, 3, 1), (4, 9, 2)";
    let shop = Shop::over(TestDatabase::with(engine, script).await, filtered("tenant = 1")).await;
    shop.commit("UPDATE t SET pos = pos + 1 WHERE abs(pos) > 0 ORDER BY pos DESC").await;
    assert_eq!(shop.rows("SELECT pos FROM t ORDER BY id").await, "2; 3; 4; 9");
}

async fn a_default_is_stored_under_a_filter(engine: Engine) {
    let script = "CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT (2 + 3), n INT, tenant INT);
        CREATE TABLE u (id INT PRIMARY KEY);
        INSERT INTO t VALUES (1, 0, 0, 1), (2, 0, 0, 1), (3, 0, 0, 2);
        INSERT INTO u VALUES (1)";
    let mut shop = Shop::over(TestDatabase::with(engine, script).await, filtered("tenant = 1")).await;
    shop.commit("UPDATE t SET v = DEFAULT WHERE 1 / id = 1").await;
    let joined = "UPDATE t JOIN u ON u.id = t.id SET t.v = DEFAULT, t.n = u.id";
    assert_eq!(shop.refusal(joined).await, "capability.construct");
    shop.restart(settings(&shop.db.url(), filtered("tenant IN (SELECT id FROM u)"))).await;
    shop.commit("UPDATE t SET v = DEFAULT WHERE id = 2").await;
    assert_eq!(shop.rows("SELECT v FROM t ORDER BY id").await, "5; 5; 0");
}

async fn a_word_for_the_present_is_frozen_among_times(engine: Engine) {
    let shop = shop(engine, "CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP);\nINSERT INTO t VALUES (1, NULL)").await;
    shop.commit("UPDATE t SET ts = CASE WHEN id = 1 THEN 'now' ELSE ts END WHERE id = 1").await;
    assert_eq!(shop.rows("SELECT count(ts) FROM t").await, "1");
}

async fn a_trigger_may_number_a_row_that_is_given_null(engine: Engine) {
    let shop = shop(engine, "CREATE TABLE t (id INT PRIMARY KEY, v INT);\nCREATE SEQUENCE s").await;
    let trigger =
        "CREATE TRIGGER numbered FOR t BEFORE INSERT AS BEGIN IF (NEW.id IS NULL) THEN NEW.id = NEXT VALUE FOR s; END";
    shop.db.query(trigger).await;
    let done = shop.attempt("INSERT INTO t VALUES (NULL, 2)").await;
    assert_eq!(done["statements"][0]["generatedKeys"].to_string(), r#"[{"ID":1}]"#, "{done}");
}

async fn a_deferred_trigger_changes_no_shown_value(engine: Engine) {
    let script = "CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY);
        INSERT INTO t VALUES (1, 1);
        CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET v = 999 WHERE v <> 999; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()";
    let shop = shop(engine, script).await;
    let update = "UPDATE t SET v = 2 WHERE id = 1";
    assert_eq!(code(&shop.attempt(&format!("{update}; INSERT INTO u VALUES (1)")).await), "approval.stale");
    assert_eq!(shop.rows("SELECT v FROM t").await, "1");
    assert_shows(&commit_revision(&shop, &shop.attempt(update).await).await, &["v 1 → 999"]);
}

async fn a_partition_is_its_roots_rows(engine: Engine) {
    let script = "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT;
        CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p); INSERT INTO p VALUES (2)";
    let shop = shop(engine, script).await;
    shop.commit("INSERT INTO p1 VALUES (7); INSERT INTO c VALUES (1, 7)").await;
    shop.commit("DELETE FROM p1 WHERE id = 2; INSERT INTO p VALUES (2)").await;
    assert_eq!(shop.rows("SELECT id FROM p ORDER BY id").await, "2; 7");
}

async fn a_random_value_of_a_trigger_takes_one_revision(engine: Engine) {
    let script = "CREATE TABLE t (id int PRIMARY KEY, pw text);
        CREATE FUNCTION salt() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.pw := md5(new.pw || random()); RETURN new; END';
        CREATE TRIGGER salt BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION salt()";
    let shop = shop(engine, script).await;
    let shown = commit_revision(&shop, &shop.attempt("INSERT INTO t VALUES (1, 'secret')").await).await;
    assert_shows(&shown, &["pw = «set by the database, and different on each attempt»"]);
}

async fn keys_of_other_types_are_found(engine: Engine) {
    let script = "CREATE TYPE pair AS (a int, b text); CREATE TABLE t (k pair PRIMARY KEY, v int);
        CREATE TABLE p (k varchar(4) PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, k char(4) REFERENCES p);
        INSERT INTO p VALUES ('b')";
    let shop = shop(engine, script).await;
    shop.commit("INSERT INTO t VALUES (ROW(1, 'a'), 1), (ROW(2, 'b'), 1); INSERT INTO c VALUES (1, 'b')").await;
    assert_shows(&shop.commit("UPDATE t SET v = 2 WHERE v = 1").await, &["update 2 rows"]);
}

async fn many_rows_of_a_composite_key_are_renumbered(engine: Engine) {
    let rows: Vec<_> = (1..=250).map(|b| format!("(1, {b}, {})", b.min(200))).collect();
    let script =
        format!("CREATE TABLE t (a INT, b INT, n INT, PRIMARY KEY (a, b));\nINSERT INTO t VALUES {}", rows.join(", "));
    let mut key = writer();
    key.policy.max_affected_rows = Some(1000);
    let shop = Shop::over(TestDatabase::with(engine, &script).await, key).await;
    let ranks = "(SELECT a, b, row_number() OVER (ORDER BY b) AS n FROM t) r";
    shop.commit(&match engine {
        Engine::MySql => format!("UPDATE t JOIN {ranks} ON r.a = t.a AND r.b = t.b SET t.n = r.n"),
        _ => format!("UPDATE t SET n = r.n FROM {ranks} WHERE r.a = t.a AND r.b = t.b"),
    })
    .await;
    assert_eq!(shop.rows("SELECT count(*) FROM t WHERE n = b").await, "250");
}

#[tokio::test]
async fn sqlite_judges_checks_and_keys_by_affinity() {
    let script = "CREATE TABLE n (id INTEGER PRIMARY KEY, q INTEGER CHECK (q IN ('1', '2')), r REAL);
        CREATE TABLE tree (id INTEGER PRIMARY KEY, k TEXT COLLATE NOCASE UNIQUE, up TEXT REFERENCES tree (k))";
    let shop = shop(Engine::Sqlite, script).await;
    shop.commit("INSERT INTO n VALUES (1, 1, 0.0)").await;
    let done = shop.attempt("INSERT INTO tree (k) VALUES ('b')").await;
    assert!(done["statements"][0]["generatedKeys"][0]["id"].is_i64(), "{done}");
}
