//! Writes in another dialect than the database's keep that dialect's meaning.

use sqlgate_gateway::approval::Status;
use sqlgate_gateway::elicitation::Elicitation;
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::{Shop, result};

on_engines!(all: values_and_rows_are_the_sources, the_clock_is_frozen);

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
