//! Writes about which nobody is asked: those that must fail, and those that match no row.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use sqlgate_admin::Paging;
use sqlgate_gateway::Reply;
use sqlgate_gateway::approval::{ApprovalProvider, Decision, Review, Status};
use sqlgate_gateway::audit::Filter;
use sqlgate_gateway::elicitation::{Elicitation, Question};
use sqlgate_gateway::settings::KeySettings;
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::{BOTH_MODES, Shop, UNTOUCHED, assert_shows, code, result, writer};

on_engines!(all: no_matching_row_is_committed_at_once, a_write_that_must_fail_has_failed_at_once);

const NO_ROW: &str = "UPDATE orders SET qty = 0 WHERE id = 99";
const DUPLICATE: &str = "INSERT INTO rate VALUES ('vat', 1)";

/// The result for a client that could be asked. [`result`] fails if it is.
async fn send(shop: &Shop, sql: &str) -> Value {
    result(shop.call("agent", &[("sql", sql)], Elicitation::RoundTrip(BOTH_MODES)).await)
}

/// The verdicts of the steps in a request's life, newest first.
pub async fn audited_steps(shop: &Shop, id: &str) -> Vec<&'static str> {
    let kind = Some(sqlgate_store::audit::Kind::Write);
    let filter = Filter { request_id: Some(id.into()), kind, ..Filter::default() };
    let events = shop.admin().audit().list(&filter, &Paging::default()).await.unwrap().items;
    events.iter().map(|entry| entry.event.verdict.name()).collect()
}

async fn no_matching_row_is_committed_at_once(engine: Engine) {
    let shop = Shop::open(engine).await;
    let done = send(&shop, NO_ROW).await;
    assert_eq!((&done["status"], &done["statements"][0]["affectedRows"]), (&json!("committed"), &json!(0)), "{done}");
    assert_shows(done["hint"].as_str().unwrap(), &["No row matches"]);
    let id = done["requestId"].as_str().unwrap();
    assert_eq!(shop.ask_about(NO_ROW, id).await, done);
    assert_eq!(audited_steps(&shop, id).await, ["committed"]);
    let found = shop.admin().approvals().get(id).await.unwrap();
    assert_eq!((found.request.approver, found.receipt), (None, None));
    // One statement with rows is enough to need an approval.
    shop.request(&format!("{NO_ROW}; DELETE FROM rate WHERE factor = 2")).await;
}

async fn a_write_that_must_fail_has_failed_at_once(engine: Engine) {
    let shop = Shop::open(engine).await;
    let sql = format!("UPDATE orders SET qty = 0 WHERE id = 1; {DUPLICATE}");
    let failed = send(&shop, &sql).await;
    assert_eq!((failed["status"].as_str(), code(&failed)), (Some("failed"), "database.constraint"), "{failed}");
    let id = failed["requestId"].as_str().unwrap();
    assert_eq!(shop.ask_about(&sql, id).await, failed);
    assert_eq!(audited_steps(&shop, id).await, ["failed"]);
    assert_eq!(shop.approve(id).await.0, Status::Failed);
    assert_eq!(shop.orders().await, UNTOUCHED);
}

struct NeverAsked;

#[async_trait]
impl ApprovalProvider for NeverAsked {
    async fn review(&self, review: &Review) -> Decision {
        panic!("asked about {review:?}")
    }
}

#[tokio::test]
async fn no_provider_is_asked() {
    let shop = Shop::open(Engine::Sqlite).await;
    shop.gateway.set_approval_provider(Arc::new(NeverAsked));
    let done = send(&shop, &format!("{NO_ROW} RETURNING id")).await;
    assert_eq!((&done["status"], &done["statements"][0]["returning"]["rows"]), (&json!("committed"), &json!([])));
    assert_eq!(send(&shop, "UPDATE customer SET name = NULL WHERE id = 1").await["status"], "failed");
}

#[tokio::test]
async fn a_key_with_a_full_inbox_still_gets_these_answers() {
    let shop = Shop::open(Engine::Sqlite).await;
    let id = shop.request("DELETE FROM orders WHERE id = 3").await;
    fill_inbox(&shop, &id, 999);
    assert_eq!(shop.refusal("DELETE FROM orders WHERE id = 2").await, "limit.busy");
    assert_eq!(shop.send(NO_ROW).await["status"], "committed");
    assert_eq!(shop.send(DUPLICATE).await["status"], "failed");
}

/// Makes the quota count `copies` more waiting requests for the key that made request `id`.
pub fn fill_inbox(shop: &Shop, id: &str, copies: u32) {
    let sql = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)
        INSERT INTO approvals SELECT id || i, key_id, database_name, i, status, version, created_at, deadline, state
        FROM approvals, n WHERE id = ?1";
    let store = rusqlite::Connection::open(shop.folder.path().join("store.db")).unwrap();
    store.execute(sql, (id, copies)).unwrap();
}

#[tokio::test]
async fn a_large_preview_that_must_fail_is_not_kept() {
    let shop = Shop::open(Engine::Sqlite).await;
    shop.db.execute("UPDATE customer SET pin = hex(zeroblob(200000))").await;
    let failed = shop.send(&format!("UPDATE customer SET pin = 'x' WHERE id = 1; {DUPLICATE}")).await;
    assert_eq!(failed["status"], "failed", "{failed}");
    let found = shop.admin().approvals().get(failed["requestId"].as_str().unwrap()).await.unwrap();
    assert_eq!((found.request.statements.len(), found.evidence.statements.len()), (2, 0));
    assert_eq!(found.request.detail.unwrap(), "The preview was too large to keep.");
}

#[tokio::test]
async fn a_conflict_with_a_hidden_row_is_told_only_to_approvers() {
    let row_filters = [("orders".into(), "customer_id = 1".into())].into();
    let shop = Shop::with_key(Engine::Sqlite, KeySettings { row_filters, ..writer() }).await;
    let insert = |id: u32| format!("INSERT INTO orders (id, customer_id) VALUES ({id}, 1)");
    let mut prompts = Vec::new();
    for (order, is_hidden) in [(3, true), (7, false)] {
        let reply = shop.call("agent", &[("sql", &insert(order))], Elicitation::RoundTrip(BOTH_MODES)).await;
        let Ok(Reply::Ask { question: Question::Form { message }, state }) = reply else { panic!("{reply:?}") };
        prompts.push(message.replace(&order.to_string(), "N"));
        let id = state.split_once('.').unwrap().0;
        assert_eq!(shop.admin().approvals().get(id).await.unwrap().warnings.len(), usize::from(is_hidden));
        assert_eq!(shop.approve(id).await.0, if is_hidden { Status::Failed } else { Status::Committed });
    }
    assert_eq!(prompts[0], prompts[1]);
}
