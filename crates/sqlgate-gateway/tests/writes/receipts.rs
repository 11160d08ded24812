//! What is kept of a committed write, and who is shown it.

use serde_json::{Value, json};
use sqlgate_gateway::approval::Status;
use sqlgate_gateway::settings::KeySettings;
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::{Shop, assert_shows, numbered, settings, writer};

on_engines!(all: a_receipt_has_whole_rows_and_outlasts_a_restart, the_agent_gets_its_generated_keys);

fn id_of(result: &Value) -> &str {
    result["requestId"].as_str().unwrap()
}

async fn a_receipt_has_whole_rows_and_outlasts_a_restart(engine: Engine) {
    let key = KeySettings { deny_columns: vec!["customer.pin".into()], ..writer() };
    let mut shop = Shop::with_key(engine, key.clone()).await;
    let sql = "UPDATE customer SET name = 'Anna' WHERE id = 1; DELETE FROM orders WHERE id = 1";
    let id = shop.request(sql).await;
    assert_eq!(shop.admin().approvals().get(&id).await.unwrap().receipt, None);
    assert_eq!(shop.approve(&id).await.0, Status::Committed);
    shop.restart(settings(&shop.db.url(), key)).await;

    let found = shop.admin().approvals().get(&id).await.unwrap();
    assert_shows(
        &found.receipt.unwrap().full_text().to_lowercase(),
        &[
            r#"id = 1, name "ann" → "anna", region = "eu", email = "ann@example.com", pin = "pin-1""#,
            "2. delete 1 row from",
            "through a foreign key, also delete 2 rows from",
            "order_id = 1, pos = 2, qty = 6",
        ],
    );
    for told in [shop.ask_about(sql, &id).await.to_string(), found.evidence.full_text()] {
        assert!(!told.contains("pin-1"), "{told}");
    }
}

async fn the_agent_gets_its_generated_keys(engine: Engine) {
    let shop = Shop::open(engine).await;
    shop.db.execute(&numbered(engine, "box", "name VARCHAR(9)")).await;
    let sql = "DELETE FROM rate WHERE factor = 2; INSERT INTO box (name) VALUES ('a'), ('b')";
    assert_eq!(shop.send(sql).await["statements"][1].get("generatedKeys"), None);
    let done = shop.attempt(sql).await;
    assert_eq!(done["statements"][0].get("generatedKeys"), None);
    let keys = done["statements"][1]["generatedKeys"].to_string().to_lowercase();
    assert_eq!(keys, r#"[{"id":1},{"id":2}]"#, "{done}");
}

#[tokio::test]
async fn generated_keys_stay_within_the_row_limit() {
    let mut key = writer();
    key.policy.max_rows = Some(3);
    let shop = Shop::with_key(Engine::Sqlite, key).await;
    shop.db.execute(&numbered(Engine::Sqlite, "box", "name VARCHAR(9)")).await;
    let done = shop.attempt(&["INSERT INTO box (name) VALUES ('a'), ('b')"; 2].join(";")).await;
    assert_eq!(done["statements"][0].get("generatedKeysTruncated"), None);
    assert_eq!(done["statements"][1]["generatedKeys"], json!([{ "id": 3 }]));
    assert_eq!(done["statements"][1]["generatedKeysTruncated"], true);
}

#[tokio::test]
async fn a_write_that_fails_at_commit_shows_no_receipt_and_no_keys() {
    let shop = Shop::open(Engine::Sqlite).await;
    let script = "CREATE TABLE tag (of_order INTEGER REFERENCES orders (id) DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER dangle AFTER INSERT ON note BEGIN INSERT INTO tag VALUES (99); END";
    shop.db.execute(script).await;
    let failed = shop.attempt("INSERT INTO note (order_id) VALUES (1)").await;
    assert_eq!((&failed["status"], failed["statements"][0].get("generatedKeys")), (&json!("failed"), None));
    assert_eq!(shop.admin().approvals().get(id_of(&failed)).await.unwrap().receipt, None);
}

#[tokio::test]
async fn nothing_commits_without_its_receipt() {
    let shop = Shop::open(Engine::Sqlite).await;
    let store = rusqlite::Connection::open(shop.folder.path().join("store.db")).unwrap();
    let full = "CREATE TRIGGER full BEFORE INSERT ON receipts BEGIN SELECT RAISE(ABORT, 'disk is full'); END";
    store.execute_batch(full).unwrap();
    let id = shop.request("DELETE FROM rate WHERE factor = 2").await;
    assert_eq!(shop.approve(&id).await, (Status::Failed, "approval.store_unavailable".into()));
    assert_eq!(shop.rows("SELECT name FROM rate").await, "vat");
}
