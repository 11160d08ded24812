//! Triggers run as they do for the engine's own statement, and none makes sqlgate say what is untrue.

use sqlgate_gateway::settings::KeySettings;
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::shop::{Shop, assert_shows, code, writer};
use crate::steps::row_trigger;

on_engines!([sqlite, postgres, mysql, mariadb, firebird]: what_a_trigger_adds_is_not_overwritten, only_administrators_read_a_triggers_error);
on_engines!([sqlite]: a_trigger_keeps_its_conflict_clause);
on_engines!([postgres]: rows_with_and_without_a_default_go_in_one_statement, a_cascade_that_is_switched_off_is_not_shown);
on_engines!([postgres]: a_statement_trigger_of_a_childless_cascade_is_named);
on_engines!([mysql, mariadb]: work_that_a_rollback_leaves_is_not_denied);

async fn what_a_trigger_adds_is_not_overwritten(engine: Engine) {
    let script = "CREATE TABLE acct (id INTEGER PRIMARY KEY, bal INTEGER, due DATE);
        CREATE TABLE pay (id INTEGER PRIMARY KEY, amount INTEGER);
        INSERT INTO acct VALUES (1, 100, '2001-01-01')";
    let shop = Shop::with_script(engine, script).await;
    let credit = "UPDATE acct SET bal = bal + NEW.amount WHERE id = NEW.id";
    shop.db.execute(&row_trigger(engine, "credit", "AFTER INSERT", "pay", credit)).await;
    let sql = "INSERT INTO pay VALUES (1, 50);
        UPDATE acct SET bal = bal - CASE WHEN due < current_date THEN 5 ELSE 0 END WHERE id = 1";
    let done = shop.attempt(sql).await;
    if done["status"] != "committed" {
        assert_eq!(done["status"], "stale", "{done}");
        assert_eq!(shop.rows("SELECT bal FROM acct").await, "100");
        shop.commit_request(done["revisedRequestId"].as_str().unwrap()).await;
    }
    assert_eq!(shop.rows("SELECT bal, amount FROM acct, pay").await, "145 50");
}

async fn only_administrators_read_a_triggers_error(engine: Engine) {
    let script = "CREATE TABLE t (id INTEGER PRIMARY KEY);
        CREATE TABLE vault (secret VARCHAR(20));
        INSERT INTO vault VALUES ('swordfish')";
    let key = KeySettings { tables: vec!["t".into()], ..writer() };
    let shop = Shop::over(TestDatabase::with(engine, script).await, key).await;
    let secret = "(SELECT secret FROM vault)";
    let raise = match engine {
        Engine::Sqlite => format!("SELECT RAISE(ABORT, {secret})"),
        Engine::Postgres => format!("RAISE EXCEPTION '%', {secret}"),
        Engine::Firebird => {
            shop.db.execute("CREATE EXCEPTION refused 'refused'").await;
            format!("EXCEPTION refused {secret}")
        }
        _ => format!("DECLARE s VARCHAR(20) DEFAULT {secret}; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = s"),
    };
    shop.db.execute(&row_trigger(engine, "refuse", "BEFORE INSERT", "t", &raise)).await;
    let id = shop.request("INSERT INTO t VALUES (1)").await;
    let failed = shop.decide(&id).await;
    assert!(failed["status"] == "failed" && code(&failed).starts_with("database."), "{failed}");
    assert!(!failed.to_string().contains("swordfish"), "{failed}");
    assert_shows(&shop.admin().approvals().get(&id).await.unwrap().request.detail.unwrap(), &["swordfish"]);
}

async fn a_trigger_keeps_its_conflict_clause(engine: Engine) {
    let script = "CREATE TABLE post (id INTEGER PRIMARY KEY, tag TEXT);
        CREATE TABLE tag (name TEXT PRIMARY KEY);
        INSERT INTO tag VALUES ('old')";
    let shop = Shop::with_script(engine, script).await;
    let remember = "INSERT OR IGNORE INTO tag VALUES (NEW.tag)";
    shop.db.execute(&row_trigger(engine, "inserted", "AFTER INSERT", "post", remember)).await;
    shop.db.execute(&row_trigger(engine, "updated", "AFTER UPDATE", "post", remember)).await;
    shop.commit("INSERT INTO post VALUES (1, 'old'), (2, 'new')").await;
    shop.commit("UPDATE post SET tag = 'old' WHERE id = 2").await;
    assert_eq!(shop.rows("SELECT * FROM post").await, "1 old; 2 old");
    assert_eq!(shop.rows("SELECT name FROM tag ORDER BY name").await, "new; old");
}

async fn rows_with_and_without_a_default_go_in_one_statement(engine: Engine) {
    let table = "CREATE TABLE entry (id int PRIMARY KEY, amount int, memo text DEFAULT 'none')";
    let shop = Shop::with_script(engine, table).await;
    let check = "IF (SELECT sum(amount) FROM entry) <> 0 THEN RAISE EXCEPTION 'unbalanced'; END IF";
    shop.db.execute(&row_trigger(engine, "balanced", "AFTER INSERT", "entry", check)).await;
    shop.commit("INSERT INTO entry VALUES (1, 5, 'x'), (2, -5, DEFAULT)").await;
    assert_eq!(shop.rows("SELECT * FROM entry ORDER BY id").await, "1 5 x; 2 -5 none");
}

const PARENT_AND_CHILD: &str = "CREATE TABLE parent (id int PRIMARY KEY);
    CREATE TABLE child (id int PRIMARY KEY, parent_id int CONSTRAINT link REFERENCES parent ON DELETE CASCADE);
    INSERT INTO parent VALUES (1), (2);
    INSERT INTO child VALUES (1, 1)";

async fn a_cascade_that_is_switched_off_is_not_shown(engine: Engine) {
    for (since_version, switch_off) in
        [(12, "ALTER TABLE parent DISABLE TRIGGER ALL"), (18, "ALTER TABLE child ALTER CONSTRAINT link NOT ENFORCED")]
    {
        let shop = Shop::with_script(engine, PARENT_AND_CHILD).await;
        if shop.db.value("SHOW server_version_num").await.parse::<u32>().unwrap() / 10_000 < since_version {
            continue;
        }
        shop.db.execute(switch_off).await;
        let id = shop.request("DELETE FROM parent WHERE id = 1").await;
        assert_eq!(shop.evidence(&id).await.affected_rows(), 1, "{switch_off}");
        let done = shop.decide(&id).await;
        assert!(done["status"] == "committed" && done["statements"][0].get("cascadedRows").is_none(), "{done}");
        assert_eq!(shop.rows("SELECT parent.id, child.id FROM parent, child").await, "2 1");
    }
}

async fn a_statement_trigger_of_a_childless_cascade_is_named(engine: Engine) {
    let shop = Shop::with_script(engine, PARENT_AND_CHILD).await;
    let trigger = "CREATE TABLE fired (n int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO fired VALUES (1); RETURN NULL; END';
        CREATE TRIGGER swept AFTER DELETE ON child FOR EACH STATEMENT EXECUTE FUNCTION note()";
    shop.db.execute(trigger).await;
    let shown = shop.commit("DELETE FROM parent WHERE id = 2").await;
    assert_eq!(shop.rows("SELECT n FROM fired").await, "1");
    assert_shows(&shown, &["swept"]);
}

async fn work_that_a_rollback_leaves_is_not_denied(engine: Engine) {
    let script = "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE trail (id INT) ENGINE = MyISAM";
    let shop = Shop::with_script(engine, script).await;
    let body = "IF NEW.id = 2 THEN SIGNAL SQLSTATE '45000'; END IF; INSERT INTO trail VALUES (NEW.id)";
    shop.db.execute(&row_trigger(engine, "record", "AFTER INSERT", "t", body)).await;
    let failed = shop.attempt("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)").await;
    assert_eq!(failed["status"], "failed", "{failed}");
    assert_eq!(shop.rows("SELECT id, (SELECT count(*) FROM t) FROM trail").await, "1 0");
    let told = failed["error"].to_string().to_lowercase();
    assert!(!told.contains("nothing was written") && told.contains("trigger"), "{told}");
}
