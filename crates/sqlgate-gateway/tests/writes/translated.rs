//! Writes in another dialect than the database's keep that dialect's meaning.

use sqlgate_gateway::approval::Status;
use sqlgate_gateway::elicitation::Elicitation;
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::{Shop, result};

on_engines!(all: values_and_rows_are_the_sources, the_clock_is_frozen);
on_engines!([mysql, mariadb]: an_exact_source_deletes_no_row_of_another_case);
on_engines!([sqlite, postgres, firebird]: a_case_blind_write_is_refused_on_an_exact_column);

async fn commit(shop: &Shop, dialect: &str, sql: &str) {
    let sent = result(shop.call("agent", &[("sql", sql), ("dialect", dialect)], Elicitation::Unavailable).await);
    assert_eq!(sent["status"], "pending", "{sql}: {sent}");
    assert_eq!(shop.approve(sent["requestId"].as_str().unwrap()).await, (Status::Committed, String::new()), "{sql}");
}

async fn values_and_rows_are_the_sources(engine: Engine) {
    let shop = Shop::open(engine).await;
    commit(&shop, "postgres", "UPDATE orders SET qty = 7 / 2 * qty WHERE status ILIKE 'NEW' RETURNING id, qty / 2")
        .await;
    assert_eq!(shop.orders().await, "1 new 3; 2 new 6; 3 paid 3");
    commit(
        &shop,
        "mysql",
        "UPDATE orders SET qty = qty / 2, status = concat(status, id) WHERE id > 1 ORDER BY id DESC LIMIT 1",
    )
    .await;
    assert_eq!(shop.orders().await, "1 new 3; 2 new 6; 3 paid3 2");
    commit(&shop, "sqlserver", "INSERT INTO rate (name, factor) VALUES ('a' + 'b', 2.9)").await;
    assert_eq!(shop.rows("SELECT factor FROM rate WHERE name = 'ab'").await, "2");
    commit(&shop, "oracle", "DELETE FROM rate WHERE name || NULL = 'vat'").await;
    assert_eq!(shop.rows("SELECT name FROM rate").await, "ab");
}

async fn the_clock_is_frozen(engine: Engine) {
    let shop = Shop::open(engine).await;
    // The microseconds of the moment, which a second reading would not repeat.
    let sql =
        "UPDATE rate SET factor = extract(SECOND FROM now()) * 1000000 WHERE now() > DATE '2020-01-01' AND factor = 2";
    commit(&shop, "postgres", sql).await;
    assert_eq!(shop.rows("SELECT count(*) FROM rate WHERE factor BETWEEN 0 AND 60000000").await, "1");
}

async fn an_exact_source_deletes_no_row_of_another_case(engine: Engine) {
    let shop = Shop::open(engine).await;
    commit(&shop, "postgres", "UPDATE orders SET status = CASE id WHEN 1 THEN 'Paid' ELSE 'paid ' END WHERE id < 3")
        .await;
    commit(&shop, "postgres", "DELETE FROM orders WHERE status = 'paid'").await;
    assert_eq!(shop.rows("SELECT id FROM orders ORDER BY id").await, "1; 2");
}

async fn a_case_blind_write_is_refused_on_an_exact_column(engine: Engine) {
    let shop = Shop::open(engine).await;
    let conditions = [
        "status <> 'NEW'",
        "status NOT IN ('NEW')",
        "status NOT LIKE 'N%'",
        "id IN (SELECT min(id) FROM orders GROUP BY status)",
    ];
    for dialect in ["mysql", "sqlserver"] {
        for sql in conditions.map(|condition| format!("DELETE FROM orders WHERE {condition}")) {
            let answer = shop.call("agent", &[("sql", &sql), ("dialect", dialect)], Elicitation::Unavailable).await;
            let error = answer.unwrap_err();
            assert!(
                error.code.as_str() == "capability.translation" && error.message.contains("collation"),
                "{sql}: {error}"
            );
        }
    }
    commit(&shop, "mysql", "UPDATE orders SET status = 'Sent' WHERE id = 1 AND status <> ''").await;
}
