//! A batch that does something other than was shown is stale, and what it did becomes a new request.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sqlgate_gateway::Reply;
use sqlgate_gateway::approval::{ApprovalProvider, Decision, Review, Status};
use sqlgate_gateway::elicitation::{Elicitation, Question};
use sqlgate_gateway::settings::{Approval, KeySettings};
use sqlgate_testkit::{Engine, on_engines};

use crate::decisions::{User, YES};
use crate::shop::{BOTH_MODES, Shop, UNTOUCHED, assert_shows, code, result, writer};
use crate::unasked::{audited_steps, fill_inbox};

on_engines!(all: a_revision_takes_the_place_of_a_stale_request);

/// The first statement takes a row away from the second.
const DEPENDENT: &str =
    "UPDATE orders SET status = 'void' WHERE id = 1; UPDATE orders SET qty = 0 WHERE status = 'new'";
const DONE: &str = "1 void 1; 2 new 0; 3 paid 3";

#[track_caller]
fn revision_of(stale: &Value) -> &str {
    assert_eq!((stale["status"].as_str(), code(stale)), (Some("stale"), "approval.stale"), "{stale}");
    let id = stale["revisedRequestId"].as_str().unwrap_or_else(|| panic!("{stale}"));
    assert_shows(stale["error"]["hint"].as_str().unwrap(), &[&format!("only requestId {id}")]);
    id
}

async fn a_revision_takes_the_place_of_a_stale_request(engine: Engine) {
    let shop = Shop::open(engine).await;
    let stale = shop.attempt(DEPENDENT).await;
    let id = revision_of(&stale);
    assert_eq!(shop.orders().await, UNTOUCHED);

    let waiting = result(shop.call("agent", &[("requestId", id)], Elicitation::Unavailable).await);
    assert_eq!((&waiting["status"], &waiting["statements"][1]["affectedRows"]), (&json!("pending"), &json!(1)));
    assert_eq!(shop.send(DEPENDENT).await, waiting, "the same SQL finds the revision");
    let theirs = result(shop.call("other", &[("requestId", id)], Elicitation::Unavailable).await);
    assert_eq!(code(&theirs), "request.unknown_request");

    let revises = shop.admin().approvals().summary(id).await.unwrap().revises.unwrap();
    assert_eq!(json!([revises.request_id, revises.reason]), json!([stale["requestId"], stale["error"]["message"]]));
    assert_eq!(shop.admin().approvals().preview_again(&revises.request_id).await.unwrap().request_id, id);
    assert_eq!(shop.approve(id).await.0, Status::Committed);
    assert_eq!(shop.orders().await, DONE);
    assert_eq!(audited_steps(&shop, &revises.request_id).await, ["stale", "pending"]);
    assert_eq!(audited_steps(&shop, id).await, ["committed", "approved", "pending"]);
}

#[tokio::test]
async fn a_clients_user_is_asked_about_the_revision_however_the_agent_goes_on() {
    for (approval, sends_sql) in
        [(Approval::Auto, false), (Approval::Auto, true), (Approval::Elicitation, false), (Approval::Elicitation, true)]
    {
        let shop = Shop::with_key(Engine::Sqlite, KeySettings { approval, ..writer() }).await;
        let user = User(Some(YES));
        let stale = result(shop.call("agent", &[("sql", DEPENDENT)], Elicitation::Live(BOTH_MODES, &user)).await);
        let id = revision_of(&stale);
        let arguments = [if sends_sql { ("sql", DEPENDENT) } else { ("requestId", id) }];

        // The yes to the first question is no answer to one that has not been put.
        let unasked = Elicitation::Answered { modes: BOTH_MODES, state: &format!("{id}."), answer: YES };
        assert_eq!(code(&result(shop.call("agent", &arguments, unasked).await)), "approval.invalid_challenge");
        assert_eq!(shop.orders().await, UNTOUCHED);

        let reply = shop.call("agent", &arguments, Elicitation::RoundTrip(BOTH_MODES)).await;
        let Ok(Reply::Ask { question: Question::Form { message }, state }) = reply else { panic!("{reply:?}") };
        assert_shows(&message, &["This revises request", stale["requestId"].as_str().unwrap(), "2. UPDATE 1 row"]);
        let yes = Elicitation::Answered { modes: BOTH_MODES, state: &state, answer: YES };
        let done = result(shop.call("agent", &arguments, yes).await);
        assert_eq!((&done["status"], &done["requestId"]), (&json!("committed"), &json!(id)), "{done}");
        assert_eq!(shop.orders().await, DONE);
    }
}

/// Approves everything, and notes what each request revises.
#[derive(Default)]
struct Approver(Mutex<Vec<Option<String>>>);

#[async_trait]
impl ApprovalProvider for Approver {
    async fn review(&self, review: &Review) -> Decision {
        self.0.lock().push(review.revises.as_ref().map(|revises| revises.request_id.clone()));
        Decision::Approved { approver: "robot".into() }
    }
}

#[tokio::test]
async fn a_provider_is_asked_about_the_revision_once() {
    let shop = Shop::open(Engine::Sqlite).await;
    let provider = Arc::new(Approver::default());
    shop.gateway.set_approval_provider(provider.clone());
    let stale = shop.send(DEPENDENT).await;
    for _ in 0..2 {
        let done = result(shop.call("agent", &[("requestId", revision_of(&stale))], Elicitation::Unavailable).await);
        assert_eq!(done["status"], "committed", "{done}");
    }
    assert_eq!(json!(*provider.0.lock()), json!([null, stale["requestId"]]));
    assert_eq!(shop.orders().await, DONE);
}

#[tokio::test]
async fn a_revision_names_the_rows_that_a_trigger_skips() {
    let shop = Shop::open(Engine::Sqlite).await;
    let keep = "CREATE TRIGGER keep BEFORE UPDATE ON orders WHEN old.id = 2 BEGIN SELECT RAISE(IGNORE); END";
    shop.db.execute(keep).await;
    let stale = shop.attempt("UPDATE orders SET qty = 0 WHERE id < 3").await;
    let id = revision_of(&stale);
    assert_shows(&shop.evidence(id).await.prompt(), &["UPDATE 1 row", "A trigger leaves 1 matching row alone: id = 2"]);
    assert_eq!(shop.approve(id).await.0, Status::Committed);
    assert_eq!(shop.orders().await, "1 new 0; 2 new 2; 3 paid 3");
}

#[tokio::test]
async fn a_revision_counts_towards_the_keys_quota() {
    let shop = Shop::open(Engine::Sqlite).await;
    let id = shop.request(DEPENDENT).await;
    fill_inbox(&shop, &id, 1000);
    let stale = shop.admin().approvals().approve(&id).await.unwrap();
    assert_eq!((stale.status, stale.revised_request_id), (Status::Stale, None));
    assert_shows(&stale.error.unwrap().hint.unwrap(), &["No revised request could be made", "1000 writes waiting"]);
}

#[tokio::test]
async fn a_revision_that_cannot_be_stored_is_not_announced() {
    let shop = Shop::open(Engine::Sqlite).await;
    let id = shop.request(DEPENDENT).await;
    let store = rusqlite::Connection::open(shop.folder.path().join("store.db")).unwrap();
    let full = "CREATE TRIGGER full BEFORE INSERT ON intents BEGIN SELECT RAISE(ABORT, 'disk is full'); END";
    store.execute_batch(full).unwrap();
    assert_eq!(shop.admin().approvals().approve(&id).await.unwrap().revised_request_id, None);
    assert_eq!(shop.admin().approvals().summary(&id).await.unwrap().revised_request_id, None);
    assert_eq!(store.query_row("SELECT count(*) FROM approvals", [], |row| row.get::<_, i64>(0)).unwrap(), 1);
    assert_eq!(shop.orders().await, UNTOUCHED);
}
