//! An approver has a stale request previewed again.

use serde_json::json;
use sqlgate_admin::{AdminError, ApprovalQuery, Paging};
use sqlgate_gateway::approval::Status;
use sqlgate_gateway::audit::Filter;
use sqlgate_gateway::elicitation::Elicitation;
use sqlgate_gateway::settings::{Approval, KeySettings};
use sqlgate_testkit::{Engine, on_engines};

use crate::decisions::{ADD, User, YES};
use crate::shop::{BOTH_MODES, Shop, assert_shows, result, settings, writer};

on_engines!(all: a_new_preview_shows_todays_rows);

/// A request for [`ADD`] whose row changed before it was approved.
async fn stale_request(shop: &Shop) -> String {
    let id = shop.request(ADD).await;
    shop.db.execute("UPDATE orders SET qty = qty + 1 WHERE id = 1").await;
    let view = shop.admin().approvals().approve(&id).await.unwrap();
    assert_eq!((view.status, view.revised_request_id), (Status::Stale, None));
    id
}

async fn a_new_preview_shows_todays_rows(engine: Engine) {
    let shop = Shop::open(engine).await;
    let stale = stale_request(&shop).await;
    let admin = shop.admin();
    let (first, second) =
        tokio::join!(admin.approvals().preview_again(&stale), admin.approvals().preview_again(&stale));
    let revision = first.unwrap();
    let id = revision.request_id.as_str();
    assert_eq!((revision.status, second.unwrap().request_id.as_str()), (Status::Pending, id));
    assert_eq!(admin.approvals().list(&ApprovalQuery::default(), &Paging::default()).await.unwrap().items.len(), 2);
    let revises = revision.revises.unwrap();
    assert_eq!((&revises.request_id, revises.previewed_again_by.as_deref()), (&stale, Some("carol")));
    assert_shows(&shop.evidence(id).await.prompt().to_lowercase(), &["qty 2 → 12"]);
    assert!(matches!(admin.approvals().preview_again(id).await, Err(AdminError::Conflict(_))));

    let told = shop.ask_about(ADD, &stale).await;
    assert_eq!((&told["status"], &told["revisedRequestId"]), (&json!("stale"), &json!(id)));
    assert_eq!(shop.request(ADD).await, id);
    assert_eq!(shop.approve(id).await.0, Status::Committed);
    assert_eq!(shop.orders().await, "1 new 12; 2 new 2; 3 paid 3");
    let filter = Filter { request_id: Some(stale), ..Filter::default() };
    let events = admin.audit().list(&filter, &Paging::default()).await.unwrap().items;
    let previews = events.iter().filter(|entry| entry.event.action == "approval.preview_again");
    assert_eq!(
        json!(previews.map(|entry| &entry.event.detail).collect::<Vec<_>>()),
        json!([{ "revisedRequestId": id }])
    );
}

#[tokio::test]
async fn a_new_preview_obeys_the_keys_present_rules() {
    let mut shop = Shop::open(Engine::Sqlite).await;
    let stale = shop.request("UPDATE orders SET qty = 0 WHERE qty > 0").await;
    for refusing in [
        KeySettings { write_tables: vec!["rate".into()], ..writer() },
        KeySettings { write_tables: Vec::new(), ..writer() },
        KeySettings { tools: Some(vec!["get_tables".into()]), ..writer() },
        KeySettings { deny_columns: vec!["orders.qty".into()], ..writer() },
    ] {
        shop.restart(settings(&shop.db.url(), refusing)).await;
        assert_eq!(shop.approve(&stale).await.0, Status::Stale);
        assert!(matches!(shop.admin().approvals().preview_again(&stale).await, Err(AdminError::Conflict(_))));
    }
    let row_filters = [("orders".into(), "customer_id = 2".into())].into();
    let key = KeySettings { row_filters, approval: Approval::Elicitation, ..writer() };
    shop.restart(settings(&shop.db.url(), key)).await;
    let revision = shop.admin().approvals().preview_again(&stale).await.unwrap();
    assert_eq!(revision.status, Status::Asking);
    let arguments = [("requestId", revision.request_id.as_str())];
    let done = result(shop.call("agent", &arguments, Elicitation::Live(BOTH_MODES, &User(Some(YES)))).await);
    assert_eq!(done["status"], "committed", "{done}");
    assert_eq!(shop.orders().await, "1 new 1; 2 new 2; 3 paid 0");
}

#[tokio::test]
async fn a_write_that_the_agent_sent_again_is_not_asked_for_twice_unawares() {
    let shop = Shop::open(Engine::Sqlite).await;
    let older = stale_request(&shop).await;
    let newer = stale_request(&shop).await;
    let resent = shop.request(ADD).await;
    assert_eq!(shop.admin().approvals().preview_again(&newer).await.unwrap().request_id, resent);
    assert_eq!(shop.approve(&resent).await.0, Status::Committed);

    let revision = shop.admin().approvals().preview_again(&older).await.unwrap();
    let warnings = shop.admin().approvals().get(&revision.request_id).await.unwrap().warnings;
    assert_shows(&warnings.concat(), &[&format!("committed as {resent}")]);
}

#[tokio::test]
async fn a_new_preview_that_matches_no_row_asks_nobody() {
    let shop = Shop::open(Engine::Sqlite).await;
    let stale = stale_request(&shop).await;
    shop.db.execute("DELETE FROM line; DELETE FROM orders WHERE id = 1").await;
    let revision = shop.admin().approvals().preview_again(&stale).await.unwrap();
    assert_eq!((revision.status, revision.statements[0].affected_rows), (Status::Committed, 0));
}
