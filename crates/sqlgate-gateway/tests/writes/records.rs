//! What the store and the audit keep of requests.

use sqlgate_admin::Paging;
use sqlgate_gateway::approval::Status;
use sqlgate_gateway::audit::Filter;
use sqlgate_gateway::elicitation::Elicitation;
use sqlgate_testkit::Engine;

use crate::shop::{Shop, result, writer};

#[tokio::test]
async fn the_audit_has_a_cascades_tables_and_a_rejections_reason() {
    let shop = Shop::open(Engine::Sqlite).await;
    let id = shop.request("DELETE FROM orders WHERE id = 1").await;
    shop.admin().approvals().reject(&id, Some(" Ask first ")).await.unwrap();
    let filter = Filter { table: Some("line".into()), ..Filter::default() };
    let events = shop.admin().audit().list(&filter, &Paging::default()).await.unwrap().items;
    assert_eq!(events[0].event.tables, ["main.line", "main.orders"]);
    assert_eq!(events[0].event.detail.as_ref().unwrap()["reason"], "Ask first");
}

#[tokio::test]
async fn a_revoked_keys_requests_leave_the_inbox() {
    let (shop, sql) = (Shop::open(Engine::Sqlite).await, "DELETE FROM orders WHERE id = 1");
    shop.admin().keys().create("brief", writer()).await.unwrap();
    let revoked = result(shop.call("brief", &[("sql", sql)], Elicitation::Unavailable).await);
    let other = shop.request(sql).await;
    shop.admin().keys().revoke("brief").await.unwrap();
    for (id, status) in [(revoked["requestId"].as_str().unwrap(), Status::Stale), (other.as_str(), Status::Pending)] {
        assert_eq!(shop.admin().approvals().summary(id).await.unwrap().status, status);
    }
}

#[tokio::test]
async fn large_rows_are_written_in_turn_up_to_a_limit() {
    let shop = Shop::open(Engine::Sqlite).await;
    let rows = "(1, zeroblob(1100000)), (2, zeroblob(1100000)), (3, zeroblob(26000000))";
    let script = format!("CREATE TABLE scan (id INTEGER PRIMARY KEY, image BLOB); INSERT INTO scan VALUES {rows}");
    shop.db.execute(&script).await;
    let (one, two) =
        tokio::join!(shop.attempt("DELETE FROM scan WHERE id = 1"), shop.attempt("DELETE FROM scan WHERE id = 2"));
    assert_eq!([&one["status"], &two["status"]], ["committed"; 2]);
    assert_eq!(shop.refusal("DELETE FROM scan WHERE id = 3").await, "limit.evidence");
    assert_eq!(shop.rows("SELECT id FROM scan").await, "3");
}
