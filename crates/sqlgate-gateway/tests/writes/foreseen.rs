//! Nobody is asked about a write that must fail, or that matches no row.

use serde_json::Value;
use sqlgate_testkit::{Engine, on_engines};

use crate::login::Login;
use crate::shop::{Shop, UNTOUCHED, code, settings, writer};
use crate::steps::row_trigger;

on_engines!(all: a_broken_constraint_is_answered_at_once, what_an_earlier_statement_mends_is_let_through);
on_engines!([sqlite, postgres, mysql, mariadb, firebird]: what_a_trigger_mends_is_let_through, a_write_of_no_row_is_done_at_once);
on_engines!([postgres, mysql, mariadb, firebird]: a_missing_privilege_is_answered_at_once);
on_engines!([sqlite, postgres, mysql, mariadb]: a_repeated_unique_key_is_no_duplicate);
on_engines!([postgres]: row_security_that_admits_no_row_is_named);

/// The shop, in which customer 2 has a row that keeps it from being deleted.
async fn shop_with_a_restricting_child(engine: Engine) -> Shop {
    let shop = Shop::open(engine).await;
    let debt = "CREATE TABLE debt (id INTEGER NOT NULL PRIMARY KEY, customer_id INTEGER,
        FOREIGN KEY (customer_id) REFERENCES customer (id));\nINSERT INTO debt VALUES (1, 2)";
    shop.db.execute(debt).await;
    shop
}

async fn fails_at_once(shop: &Shop, sql: &str) -> Value {
    let sent = shop.send(sql).await;
    assert_eq!(sent["status"], "failed", "{sql}: {sent}");
    assert_eq!(shop.requests_waiting().await, 0, "{sql}");
    sent
}

async fn a_broken_constraint_is_answered_at_once(engine: Engine) {
    let shop = shop_with_a_restricting_child(engine).await;
    for sql in [
        "INSERT INTO customer (id, email) VALUES (3, 'cy@example.com')",
        "INSERT INTO customer (id, name, email) VALUES (3, NULL, 'cy@example.com')",
        "UPDATE customer SET name = NULL WHERE id = 1",
        "INSERT INTO rate VALUES ('vat', 1)",
        "INSERT INTO line VALUES (1, 2, 1)",
        "INSERT INTO rate VALUES ('fee', 1), ('fee', 2)",
        "INSERT INTO rate VALUES ('fee', 1); INSERT INTO rate VALUES ('fee', 2)",
        "UPDATE customer SET email = 'bob@example.com' WHERE id = 1",
        "UPDATE customer SET email = 'same' WHERE id > 0",
        "INSERT INTO note VALUES (2, 99)",
        "UPDATE note SET order_id = 99 WHERE id = 1",
        "DELETE FROM customer WHERE id = 2",
        "UPDATE orders SET qty = 1000 WHERE id = 1",
        "UPDATE orders SET qty = 0 WHERE id = 1; INSERT INTO rate VALUES ('vat', 1)",
    ] {
        assert_eq!(code(&fails_at_once(&shop, sql).await), "database.constraint", "{sql}");
    }
    assert_eq!(shop.orders().await, UNTOUCHED);
}

async fn what_an_earlier_statement_mends_is_let_through(engine: Engine) {
    let shop = shop_with_a_restricting_child(engine).await;
    for sql in [
        "DELETE FROM rate WHERE name = 'vat'; INSERT INTO rate VALUES ('vat', 3)",
        "UPDATE rate SET name = 'tax' WHERE name = 'vat'; INSERT INTO rate VALUES ('vat', 4)",
        "INSERT INTO orders (id, qty) VALUES (9, 9); INSERT INTO note VALUES (2, 9)",
        "DELETE FROM debt WHERE id = 1; DELETE FROM customer WHERE id = 2",
    ] {
        shop.commit(sql).await;
    }
    assert_eq!(shop.rows("SELECT * FROM rate ORDER BY name").await, "tax 3; vat 4");
    assert_eq!(shop.orders().await, "1 new 1; 2 new 2; 9 new 9");
}

async fn a_repeated_unique_key_is_no_duplicate(engine: Engine) {
    let script = "CREATE TABLE t (id INTEGER PRIMARY KEY, code INTEGER UNIQUE); CREATE UNIQUE INDEX again ON t (code)";
    let shop = Shop::with_script(engine, script).await;
    shop.commit("INSERT INTO t VALUES (1, 1)").await;
    shop.commit("UPDATE t SET code = 2 WHERE id = 1").await;
    fails_at_once(&shop, "INSERT INTO t VALUES (2, 2)").await;
    assert_eq!(shop.rows("SELECT * FROM t").await, "1 2");
}

async fn what_a_trigger_mends_is_let_through(engine: Engine) {
    let shop = shop_with_a_restricting_child(engine).await;
    let forgive = "DELETE FROM debt WHERE customer_id = OLD.id";
    shop.db.execute(&row_trigger(engine, "forgive", "BEFORE DELETE", "customer", forgive)).await;
    shop.commit("DELETE FROM customer WHERE id = 2").await;
    let adopt = "INSERT INTO orders (id, qty) VALUES (NEW.order_id, 0)";
    shop.db.execute(&row_trigger(engine, "adopt", "BEFORE INSERT", "note", adopt)).await;
    shop.commit("INSERT INTO note VALUES (2, 9)").await;
    assert_eq!(shop.orders().await, "1 new 1; 2 new 2; 9 new 0");
}

async fn a_write_of_no_row_is_done_at_once(engine: Engine) {
    let shop = Shop::open(engine).await;
    if engine == Engine::Postgres {
        let trigger = "CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN UPDATE rate SET factor = 9; RETURN NULL; END';
            CREATE TRIGGER bump AFTER UPDATE OR DELETE ON orders FOR EACH STATEMENT EXECUTE FUNCTION bump()";
        shop.db.execute(trigger).await;
    }
    for sql in [
        "DELETE FROM orders WHERE id = 9",
        "UPDATE orders SET qty = 0 WHERE status = 'void'; DELETE FROM orders WHERE id = 9",
    ] {
        let sent = shop.send(sql).await;
        assert!(sent["status"] == "committed" && sent["hint"].is_string(), "{sql}: {sent}");
        assert!(sent["statements"].as_array().unwrap().iter().all(|done| done["affectedRows"] == 0), "{sent}");
    }
    assert_eq!(shop.requests_waiting().await, 0);
    assert_eq!(shop.orders().await, UNTOUCHED);
    assert_eq!(shop.rows("SELECT factor FROM rate").await, "2", "no trigger fires");
}

async fn a_missing_privilege_is_answered_at_once(engine: Engine) {
    let script = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);\nINSERT INTO t VALUES (1, 1)";
    let mut shop = Shop::with_script(engine, script).await;
    let login = Login::create(&shop.db).await;
    let is_writable = async |shop: &Shop| {
        let columns = shop.use_tool("agent", "get_columns", &[("tableName", "t")]).await;
        columns["writable"].as_bool().unwrap_or_else(|| panic!("{columns}"))
    };
    shop.db.execute(&format!("GRANT SELECT ON t TO {}", login.name)).await;
    shop.restart(settings(&login.url, writer())).await;
    for sql in ["INSERT INTO t VALUES (2, 2)", "UPDATE t SET n = 5 WHERE id = 1", "DELETE FROM t WHERE id = 1"] {
        fails_at_once(&shop, sql).await;
    }
    assert!(!is_writable(&shop).await);

    shop.db.execute(&format!("GRANT UPDATE ON t TO {}", login.name)).await;
    shop.restart(settings(&login.url, writer())).await;
    assert!(is_writable(&shop).await);
    fails_at_once(&shop, "DELETE FROM t WHERE id = 1").await;
    shop.commit("UPDATE t SET n = 5 WHERE id = 1").await;
    assert_eq!(shop.rows("SELECT * FROM t").await, "1 5");
    login.remove(&shop.db).await;
}

async fn row_security_that_admits_no_row_is_named(engine: Engine) {
    let script = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY";
    let mut shop = Shop::with_script(engine, script).await;
    let login = Login::create(&shop.db).await;
    for change in
        [format!("GRANT ALL ON t TO {}", login.name), "CREATE POLICY look ON t FOR SELECT USING (true)".into()]
    {
        shop.db.execute(&change).await;
        shop.restart(settings(&login.url, writer())).await;
        for sql in ["UPDATE t SET n = 5 WHERE id = 1", "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (2, 2)"] {
            let sent = shop.send(sql).await;
            assert!(sent["status"] != "pending" && sent.to_string().contains("security"), "{change}; {sql}: {sent}");
        }
    }
    assert_eq!(shop.rows("SELECT * FROM t").await, "1 1");
    login.remove(&shop.db).await;
}
