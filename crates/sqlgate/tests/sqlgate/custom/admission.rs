//! Listing, testing and simulating reach the database, so they are admitted as calls are.

use serde_json::{Value, json};
use sqlgate_testkit::TestIssuer;

use super::{TOOLS, names};
use crate::admin::Api;
use crate::shop::shop;
use crate::support::{Client, code};

#[tokio::test]
async fn a_list_a_test_and_a_simulation_count_against_the_key_s_rate() {
    let site = shop("", &format!("policy.requests_per_minute = 1\n{TOOLS}"));
    let server = site.serve().await;
    let agent = server.client("agent");
    let api = Api::of(&server);
    assert_eq!(names(&agent).await, json!(["items_of", "rename"]));
    let refused = agent.rpc("tools/list", json!({})).await["error"]["data"].take();
    assert_eq!((&refused["code"], &refused["retryable"]), (&json!("limit.rate"), &json!(true)));

    for (route, mut body) in [
        ("POST /custom-tools/items_of/test", json!({ "arguments": { "owner": 1 } })),
        ("POST /custom-tools/rename/test", json!({ "arguments": { "id": 1, "name": "nib" } })),
        ("POST /simulate", json!({ "sql": "DELETE FROM item WHERE id = 1" })),
    ] {
        let policy = json!({ "requests_per_minute": 1 });
        let key = json!({ "name": "k", "database": "shop", "tables": ["*"], "write_tables": ["*"], "policy": policy });
        api.ok("POST /keys", key).await;
        body["key"] = "k".into();
        assert_eq!(code(&api.ok(route, body.clone()).await), "", "{route}");
        assert_eq!(code(&api.ok(route, body).await), "limit.rate", "{route}");
        api.ok("DELETE /keys/k", Value::Null).await;
    }
}

#[tokio::test]
async fn a_list_opens_no_preview() {
    // Previews go where writes do, and here that cannot be opened.
    let site = shop("", TOOLS);
    let file = std::fs::read_to_string(site.path("sqlgate.toml")).unwrap();
    let file = file.replace("[databases.shop]", "[databases.shop]\nwrite_url = 'sqlite:absent.db'");
    std::fs::write(site.path("sqlgate.toml"), file).unwrap();
    let server = site.serve().await;
    let agent = server.client("agent");
    assert_eq!(names(&agent).await, json!(["items_of", "rename"]));
    assert!(code(&agent.call("rename", json!({ "id": 1, "name": "nib" })).await).starts_with("database."));
}

#[tokio::test]
async fn people_with_different_claims_do_not_share_a_list() {
    let issuer = TestIssuer::start().await;
    let oauth = format!(
        "[oauth]\nissuer = '{}'\naudience = '{}'\ngrants = [{{ when = {{ email_verified = true }}, key = 'agent' }}]",
        issuer.url(),
        TestIssuer::AUDIENCE
    );
    let site = shop(&oauth, &format!("row_filters.item = 'id = {{{{claims.item}}}}'\n{TOOLS}"));
    let server = site.serve().await;
    let with_claim = Client::new(&server.url, &issuer.token("ann", json!({ "item": "1" })));
    let unusable = Client::new(&server.url, &issuer.token("cy", json!({ "item": "pen" })));
    let without = Client::new(&server.url, &issuer.token("bo", json!({})));
    assert_eq!(names(&unusable).await, json!([]));
    assert_eq!(names(&with_claim).await, json!(["items_of", "rename"]));
    assert_eq!(names(&without).await, json!([]));
}

#[tokio::test]
async fn a_list_of_only_built_in_tools_is_not_counted() {
    let site = shop("", "policy.requests_per_minute = 1");
    let server = site.serve().await;
    let agent = server.client("agent");
    assert!(agent.rpc("tools/list", json!({})).await["result"]["tools"].is_array());
    assert_eq!(agent.query("SELECT 1").await["rows"], json!([[1]]));
}
