//! Denied columns, masks and row filters.

use sqlgate_compiler::Mask;
use sqlgate_gateway::settings::KeySettings;
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::{Shop, UNTOUCHED, code, numbered, settings, writer};

on_engines!(all: hidden_columns_stay_hidden, errors_name_no_hidden_table, a_filter_confines_writes, a_cascade_cannot_leave_the_filter);
on_engines!([sqlite, postgres, mysql, mariadb, firebird, sqlserver]: a_default_cannot_put_a_row_outside_the_filter);
on_engines!([mysql, mariadb]: a_warning_refuses_a_write_and_tells_of_no_hidden_row, a_default_names_no_denied_column);

fn filtered(table: &str, filter: &str) -> KeySettings {
    KeySettings { row_filters: [(table.into(), filter.into())].into(), ..writer() }
}

async fn hidden_columns_stay_hidden(engine: Engine) {
    let masks = [("customer.email".into(), Mask::Email)].into();
    let key = KeySettings { deny_columns: vec!["customer.pin".into()], mask_columns: masks, ..writer() };
    let shop = Shop::with_key(engine, key).await;
    for (sql, code) in [
        ("UPDATE customer SET pin = 'x' WHERE id = 1", "binding.unknown_column"),
        ("UPDATE customer SET name = pin WHERE id = 1", "binding.unknown_column"),
        ("DELETE FROM customer WHERE pin = 'x'", "binding.unknown_column"),
        ("INSERT INTO customer (id, pin) VALUES (3, 'x')", "binding.unknown_column"),
        ("UPDATE customer SET email = 'x' WHERE id = 1", "policy.masked_column"),
        ("UPDATE customer SET name = email WHERE id = 1", "policy.masked_column"),
        ("DELETE FROM customer WHERE email LIKE 'a%'", "policy.masked_column"),
        ("INSERT INTO customer VALUES (3, 'Cy', 'EU', 'x')", "policy.masked_column"),
        ("INSERT INTO rate VALUES ((SELECT min(email) FROM customer), 1)", "policy.masked_column"),
    ] {
        assert_eq!(shop.refusal(sql).await, code, "{sql}");
    }
    let mut seen = shop.attempt("UPDATE customer SET name = NULL WHERE id = 1").await.to_string();
    seen += &shop.attempt("INSERT INTO customer (id, name) VALUES (3, 'Cy')").await["statements"].to_string();
    if [Engine::Sqlite, Engine::Postgres, Engine::Firebird].contains(&engine) {
        let done = shop.attempt("UPDATE customer SET name = 'Al' WHERE id = 1 RETURNING *").await;
        assert_eq!(done["statements"][0]["returning"]["rows"].to_string(), r#"[[1,"Al","EU","a***@example.com"]]"#);
    }
    seen += &shop.commit("DELETE FROM customer WHERE id = 2").await;
    assert!(["pin", "email", "@example"].iter().all(|hidden| !seen.to_lowercase().contains(hidden)), "{seen}");
}

async fn a_filter_confines_writes(engine: Engine) {
    let shop = Shop::with_key(engine, filtered("orders", "customer_id = 1 OR customer_id = 7")).await;
    for sql in [
        "UPDATE orders SET customer_id = 2 WHERE id = 1",
        "UPDATE orders SET customer_id = NULL WHERE id = 1",
        "UPDATE orders SET qty = 9 WHERE id = 1; INSERT INTO orders (id, customer_id) VALUES (4, 1), (5, 2)",
        "INSERT INTO orders (id) VALUES (4)",
    ] {
        let sent = shop.send(sql).await;
        let ended = if sent["status"] == "pending" { shop.attempt(sql).await } else { sent };
        assert_eq!(code(&ended), "policy.row_filter", "{sql}");
    }
    assert_eq!(shop.orders().await, UNTOUCHED);
    // The hidden order would divide by zero.
    let shown = shop.commit("UPDATE orders SET qty = 0 WHERE 6 / (3 - id) > 0; INSERT INTO orders (id, customer_id, qty) VALUES (4, 1, 4)").await;
    assert!(!shown.contains("id = 3") && !shown.contains("customer_id = 7"), "{shown}");
    shop.commit(
        "UPDATE rate SET factor = (SELECT count(*) FROM orders) WHERE name = 'vat'; DELETE FROM orders WHERE id > 1",
    )
    .await;
    assert_eq!(
        (shop.orders().await, shop.rows("SELECT factor FROM rate").await),
        ("1 new 0; 3 paid 3".into(), "3".into())
    );
}

#[tokio::test]
async fn a_literal_outside_the_filter_is_refused_before_anybody_is_asked() {
    let shop = Shop::with_key(Engine::Sqlite, filtered("customer", "region = 'EU' AND id IN (1, 3)")).await;
    for sql in [
        "UPDATE customer SET region = 'US' WHERE id = 1",
        "UPDATE customer SET region = NULL WHERE id = 1",
        "INSERT INTO customer (id, name, region, email) VALUES (3, 'a', 'EU', 'a'), (4, 'b', 'US', 'b')",
    ] {
        assert_eq!(shop.refusal(sql).await, "policy.row_filter", "{sql}");
    }
    shop.commit("INSERT INTO customer (id, name, region, email) VALUES (3, 'a', 'EU', 'a')").await;
}

async fn errors_name_no_hidden_table(engine: Engine) {
    let shop = Shop::with_key(engine, KeySettings { tables: vec!["rate".into()], ..writer() }).await;
    let vault =
        "CREATE TABLE vault (id INTEGER PRIMARY KEY, name VARCHAR(10), FOREIGN KEY (name) REFERENCES rate (name))";
    shop.db.execute(&format!("{vault};\nINSERT INTO vault VALUES (1, 'vat')")).await;
    let failed = shop.attempt("DELETE FROM rate WHERE name = 'vat'").await;
    assert!(code(&failed) == "database.constraint" && !failed.to_string().to_lowercase().contains("vault"), "{failed}");
    if engine == Engine::Postgres {
        let error = async |name| {
            shop.attempt(&format!("INSERT INTO rate VALUES ('a', nextval('{name}'))")).await["error"].take()
        };
        assert_eq!(error("vault").await, error("nothing").await);
        shop.db.execute("CREATE SEQUENCE s").await;
        let sql = "INSERT INTO rate VALUES ('a', nextval('s')); INSERT INTO rate VALUES (pg_get_serial_sequence('vault', 'id'), 1)";
        assert_eq!(shop.refusal(sql).await, "capability.last_id");
    }
}

async fn a_cascade_cannot_leave_the_filter(engine: Engine) {
    let mut shop = Shop::with_key(engine, filtered("line", "qty <> 6")).await;
    assert_eq!(code(&shop.attempt("DELETE FROM customer WHERE id = 1").await), "policy.cascade");
    shop.restart(settings(&shop.db.url(), filtered("note", "order_id IS NOT NULL"))).await;
    assert_eq!(code(&shop.attempt("DELETE FROM orders WHERE id = 2").await), "policy.row_filter");
    let denied = KeySettings { deny_columns: vec!["note.order_id".into(), "line.qty".into()], ..writer() };
    shop.restart(settings(&shop.db.url(), denied)).await;
    assert_eq!(code(&shop.attempt("DELETE FROM orders WHERE id = 2").await), "policy.cascade");
    assert_eq!(shop.orders().await, UNTOUCHED);
    let shown = shop.commit("DELETE FROM orders WHERE id = 1").await;
    assert!(shown.contains("- order_id = 1, pos = 1\n"), "{shown}");
}

async fn a_default_cannot_put_a_row_outside_the_filter(engine: Engine) {
    let shop = Shop::with_key(engine, filtered("box", "owner = 'me'")).await;
    shop.db.execute(&numbered(engine, "box", "owner VARCHAR(9) DEFAULT 'them', n INTEGER")).await;
    shop.commit("INSERT INTO box (owner) VALUES ('me'), ('me')").await;
    assert_eq!(code(&shop.attempt("INSERT INTO box (n) VALUES (1)").await), "policy.row_filter");
    assert_eq!(shop.rows("SELECT owner FROM box").await, "me; me");
}

async fn a_warning_refuses_a_write_and_tells_of_no_hidden_row(engine: Engine) {
    let mut shop = Shop::open(engine).await;
    for sql in ["DELETE FROM orders WHERE status = 0", "UPDATE orders SET qty = status + 1 WHERE id = 1"] {
        assert_eq!(shop.refusal(sql).await, "database.error", "{sql}");
    }
    shop.restart(settings(&shop.db.url(), filtered("orders", "customer_id = 1"))).await;
    let failed = shop.attempt("UPDATE orders SET qty = status + 1 WHERE id = 1").await;
    assert_eq!((failed["status"].as_str(), code(&failed)), (Some("failed"), "database.error"));
    shop.db.execute("ALTER TABLE orders ADD day DATE DEFAULT '2024-07-01'").await;
    // Order 3 is hidden, and there is no order 4.
    for condition in
        ["status = 0", "qty = 'x'", "total > '1x'", "day < 'x'", "qty IN ('x', '3y')", "day = '2024-07-01'"]
    {
        let answer = async |id| {
            let sent = shop.send(&format!("DELETE FROM orders WHERE {condition} AND id = {id}")).await;
            (sent["statements"].clone(), sent["error"].clone())
        };
        assert_eq!(answer(3).await, answer(4).await, "{condition}");
    }
    shop.restart(settings(&shop.db.url(), filtered("orders", "id < 3 OR status = 1"))).await;
    let id = shop.request("UPDATE orders SET qty = 9 WHERE qty > 0").await;
    assert!(shop.admin().approvals().get(&id).await.unwrap().warnings[0].contains("paid"), "only approvers are warned");
    let failed = shop.attempt("UPDATE orders SET qty = 9 WHERE qty > 0").await;
    assert!(code(&failed) == "database.error" && !failed.to_string().contains("paid"), "{failed}");
}

async fn a_default_names_no_denied_column(engine: Engine) {
    let deny_columns = vec!["pay.salary".into(), "pay.prämie".into()];
    let shop = Shop::with_key(engine, KeySettings { deny_columns, ..writer() }).await;
    let pay = "CREATE TABLE pay (id INT PRIMARY KEY, salary INT, prämie INT, bonus INT DEFAULT (salary / 10),
        gift INT DEFAULT (prämie / 2), tax INT, days INT DEFAULT 25);
        ALTER TABLE pay ALTER tax SET DEFAULT (SALARY / 3)";
    shop.db.execute(pay).await;
    let shown = shop.commit("INSERT INTO pay (id) VALUES (1)").await;
    assert!(shown.contains("bonus") && shown.contains("25"), "{shown}");
    assert!(!["salary", "SALARY", "mie"].iter().any(|name| shown.contains(name)), "{shown}");
}
