//! Someone asks to be forgotten: one request's SQL and values go, and the audit still verifies.

use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{RENAME, name, request, writable};
use crate::admin::{Api, column, store_holds};
use crate::support::{Site, code};

const NAMING: &str = "UPDATE item SET name = 'Zoe Quist' WHERE id = 1 RETURNING name";

async fn audit(site: &Site) -> String {
    assert_eq!(site.run(&["audit", "verify"], "").await.code, Some(0));
    site.run(&["audit", "export"], "").await.stdout
}

fn count(site: &Site, table: &str) -> i64 {
    site.sqlite("data/store.db").query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_committed_request_is_erased_everywhere_and_no_other_is() {
    let site = writable("", "");
    let server = site.serve().await;
    let api = Api::of(&server);
    let agent = server.client("agent");
    let id = request(&agent, NAMING).await;
    let other = request(&agent, "DELETE FROM item WHERE name = 'ink'").await;
    api.ok(&format!("POST /approvals/{id}/approve"), Value::Null).await;
    let poll = json!({ "sql": NAMING, "requestId": id });
    assert!(agent.call("execute_dml_sql", poll.clone()).await.to_string().contains("Zoe"));
    assert_eq!(column(&api.get("/audit?search=zoe").await, "requestId"), json!([id, id, id, id]));

    assert_eq!(count(&site, "receipts"), 1);
    let purged = site.run(&["approvals", "purge", &id], "").await;
    assert_eq!((purged.code, purged.stdout), (Some(0), format!("Purged: {id}.\n")));
    let told = agent.call("execute_dml_sql", poll).await;
    let shown = api.get(&format!("/approvals/{id}")).await;
    assert_eq!((&told["status"], &shown["purged"]), (&json!("committed"), &json!(true)));
    let events = api.get(&format!("/audit?requestId={id}&kind=admin")).await;
    assert_eq!(column(&events, "action"), json!(["approval.purge"]));
    let trail = audit(&site).await;
    let printed = site.run(&["approvals", "show", &id], "").await.stdout;
    let all = format!("{told} {shown} {trail} {printed}");
    assert!(!all.contains("Zoe") && !store_holds(&site, "Zoe"), "{all}");

    assert!(printed.contains("erased") && trail.contains("'ink'"));
    assert_eq!((count(&site, "intents"), count(&site, "receipts")), (1, 0));
    assert_eq!(api.ok(&format!("POST /approvals/{other}/approve"), Value::Null).await["status"], "committed");
    assert_eq!(name(&site), "Zoe Quist");
}

#[tokio::test]
async fn a_waiting_request_is_ended_and_its_undelivered_message_dropped() {
    // It never answers, so the message stays in the outbox.
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let secret = "whsec_YSBrZXkgZm9yIHRlc3RzLCBub3QgZm9yIHVzZS4uLi4=";
    let hook = format!("[webhooks.approvals]\nurl = 'http://{}/'\nsecret = '{secret}'", silent.local_addr().unwrap());
    let site = writable(&hook, "approval = 'webhook'\n[databases.hr]\nurl = 'sqlite:shop.db'");
    let server = site.serve().await;
    let api = Api::of(&server);
    let agent = server.client("agent");
    let id = request(&agent, NAMING).await;
    request(&agent, RENAME).await;
    assert_eq!(count(&site, "outbox"), 2);

    let purge = format!("POST /approvals/{id}/purge");
    let approver = api.token("approver", json!(["approvals:read", "approvals:decide"])).await;
    assert_eq!(approver.send(&purge, Value::Null).await.0, 403);
    let elsewhere = json!({ "name": "elsewhere", "permissions": ["approvals:purge"], "databases": ["hr"] });
    let token = api.ok("POST /tokens", elsewhere).await["secret"].as_str().unwrap().into();
    assert_eq!(Api { url: api.url.clone(), token }.send(&purge, Value::Null).await.0, 404);

    let officer = api.token("officer", json!(["approvals:purge"])).await;
    assert_eq!(officer.ok(&purge, Value::Null).await, json!({ "requestIds": [id] }));
    assert_eq!(count(&site, "outbox"), 1);
    assert_eq!(api.ok(&format!("POST /approvals/{id}/approve"), Value::Null).await["status"], "rejected");
    assert_eq!(code(&agent.call("execute_dml_sql", json!({ "requestId": id })).await), "approval.rejected");
    assert!(!audit(&site).await.contains("Zoe"));
    assert_eq!(name(&site), "pen");
}

#[tokio::test]
async fn the_audit_of_a_request_that_is_no_longer_kept_can_be_purged() {
    let site = writable("", "");
    let server = site.serve().await;
    let api = Api::of(&server);
    let id = request(&server.client("agent"), NAMING).await;
    api.ok(&format!("POST /approvals/{id}/reject"), json!({ "reason": "Zoe said no" })).await;
    site.sqlite("data/store.db").execute_batch("DELETE FROM approvals; DELETE FROM intents").unwrap();
    assert!(audit(&site).await.contains("Zoe said no"));
    api.ok(&format!("POST /approvals/{id}/purge"), Value::Null).await;
    assert!(!audit(&site).await.contains("Zoe"));
}

#[tokio::test]
async fn a_revision_is_purged_with_the_stale_request() {
    let site = writable("", "");
    let server = site.serve().await;
    let api = Api::of(&server);
    let stale = request(&server.client("agent"), NAMING).await;
    site.sqlite("shop.db").execute_batch("UPDATE item SET name = 'nib' WHERE id = 1").unwrap();
    assert_eq!(api.ok(&format!("POST /approvals/{stale}/approve"), Value::Null).await["status"], "stale");
    let again = format!("POST /approvals/{stale}/preview-again");
    let revision = api.ok(&again, Value::Null).await["requestId"].take();

    let purged = api.ok(&format!("POST /approvals/{stale}/purge"), Value::Null).await;
    assert_eq!(purged["requestIds"], json!([stale, revision]));
    let shown = api.get(&format!("/approvals/{}", revision.as_str().unwrap())).await;
    assert_eq!((&shown["status"], &shown["purged"]), (&json!("rejected"), &json!(true)));
    assert!(api.refusal(&again, Value::Null).await.starts_with("409"));
    assert!(!audit(&site).await.contains("Zoe"));
    assert_eq!(count(&site, "intents"), 0);
}
