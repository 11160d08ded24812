//! What the store and the audit keep of requests.

use sqlgate_gateway::admin::Paging;
use sqlgate_gateway::audit::Filter;
use sqlgate_testkit::Engine;

use crate::shop::Shop;

#[tokio::test]
async fn the_audit_has_a_cascades_tables_and_a_rejections_reason() {
    let shop = Shop::open(Engine::Sqlite).await;
    let id = shop.request("DELETE FROM orders WHERE id = 1").await;
    shop.admin().reject(&id, Some(" Ask first ")).await.unwrap();
    let filter = Filter { table: Some("line".into()), ..Filter::default() };
    let events = shop.admin().audit(&filter, &Paging::default()).await.unwrap().items;
    assert_eq!(events[0].event.tables, ["main.line", "main.orders"]);
    assert_eq!(events[0].event.detail.as_ref().unwrap()["reason"], "Ask first");
}
