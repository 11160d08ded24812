//! Receipts, rehearsals and revisions, through MCP clients, the Admin API and a shell.

use serde_json::{Value, json};

use super::{RENAME, name, request, writable};
use crate::admin::{Api, store_holds};
use crate::clients::{Sdk, transports};
use crate::support::Site;

/// It stores another name than [`RENAME`] asks for, and writes to a table that the key cannot see.
pub const SHOUT: &str = "CREATE TRIGGER shout AFTER UPDATE OF name ON item WHEN new.name <> upper(new.name) BEGIN
    UPDATE item SET name = upper(name) WHERE id = new.id; INSERT INTO vault (pin) VALUES ('0000'); END";

async fn follows_the_revision(sdk: Sdk) {
    for revision in ["2025-11-25", "2026-07-28"] {
        for (approval, over_http) in [("auto", false), ("elicitation", true)] {
            let site = writable("", &format!("approval = '{approval}'"));
            site.sqlite("shop.db").execute_batch(SHOUT).unwrap();
            let server = site.serve().await;
            let [http, stdio] = transports(&site, &server, "agent");
            let call = async |arguments: Value| {
                let yes = json!({ "action": "accept", "content": { "approve": true } });
                let scenario = json!({
                    "revision": revision,
                    "server": if over_http { &http } else { &stdio },
                    "calls": [{ "name": "execute_dml_sql", "arguments": arguments }],
                    "user": { "modes": ["form"], "answer": yes, "marker": site.path("asked") },
                });
                let mut seen = sdk.run(&scenario).await;
                (seen["results"][0].take(), seen["questions"][0]["message"].as_str().unwrap().to_owned())
            };
            let (stale, first_prompt) = call(json!({ "sql": RENAME })).await;
            assert!(first_prompt.contains(r#""pen" → "pen!""#), "{first_prompt}");
            assert_eq!((&stale["status"], name(&site)), (&json!("stale"), "pen".into()), "{stale}");

            let (done, prompt) = call(json!({ "requestId": stale["revisedRequestId"] })).await;
            assert!(prompt.starts_with("This revises") && prompt.contains(r#""pen" → "PEN!""#), "{prompt}");
            assert!(!prompt.contains("vault"), "{prompt}");
            assert_eq!((&done["status"], name(&site)), (&json!("committed"), "PEN!".into()), "{done}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn the_typescript_client_follows_a_revision() {
    follows_the_revision(Sdk::TypeScript).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_python_client_follows_a_revision() {
    follows_the_revision(Sdk::Python).await;
}

#[tokio::test]
async fn the_api_rehearses_links_a_revision_and_gives_a_receipt() {
    let site = writable("", "");
    site.sqlite("shop.db").execute_batch(SHOUT).unwrap();
    let server = site.serve().await;
    let api = Api::of(&server);
    let id = request(&server.client("agent"), RENAME).await;
    let rehearsal = api.ok(&format!("POST /approvals/{id}/rehearse"), Value::Null).await;
    let item = json!({ "kind": "update", "table": "main.item", "keyColumns": ["id"],
        "columns": ["id", "name", "owner_id"], "rows": [{ "before": [1, "pen", 1], "after": [1, "PEN!", 1] }] });
    assert_eq!(rehearsal["receipt"]["statements"], json!([{ "changes": [item] }]), "{rehearsal}");
    let vault = json!({ "table": "main.vault", "inserted": 1, "updated": 0, "deleted": 0 });
    assert!(rehearsal["receipt"]["triggerWrites"].as_array().unwrap().contains(&vault), "{rehearsal}");
    assert!(rehearsal["difference"].is_string(), "{rehearsal}");

    let stale = api.ok(&format!("POST /approvals/{id}/approve"), Value::Null).await;
    let revision = stale["revisedRequestId"].as_str().unwrap();
    let done = api.ok(&format!("POST /approvals/{revision}/approve"), Value::Null).await;
    assert_eq!(done["revises"], json!({ "requestId": id, "reason": stale["error"]["message"] }));
    assert_eq!(api.get(&format!("/approvals/{revision}")).await["receipt"], rehearsal["receipt"]);
    assert!(!store_holds(&site, "PEN!"), "receipts and revisions are sealed");
    assert_eq!(api.get("/audit/verify").await["intact"], true);
}

/// What `sqlgate approvals` prints, given that it exits with `code`.
async fn shell(site: &Site, arguments: &[&str], code: i32) -> String {
    let output = site.run(&[&["approvals"], arguments].concat(), "").await;
    assert_eq!(output.code, Some(code), "{output:?}");
    output.stdout
}

#[tokio::test]
async fn a_shell_rehearses_previews_again_and_shows_the_receipt() {
    let site = writable("", "");
    let server = site.serve().await;
    let agent = server.client("agent");
    let stale = request(&agent, RENAME).await;
    let rehearsed = shell(&site, &["rehearse", &stale], 0).await;
    assert!(rehearsed.contains(r#"name "pen" → "pen!""#) && rehearsed.contains("sequence's numbers"), "{rehearsed}");
    shell(&site, &["preview-again", &stale], 1).await;

    site.sqlite("shop.db").execute_batch("UPDATE item SET name = 'nib' WHERE id = 1").unwrap();
    shell(&site, &["rehearse", &stale], 1).await;
    shell(&site, &["approve", &stale], 1).await;
    let previewed = shell(&site, &["preview-again", &stale], 0).await;
    let told = agent.call("execute_dml_sql", json!({ "requestId": stale })).await;
    let id = told["revisedRequestId"].as_str().unwrap();
    assert!(previewed.starts_with(&format!("{id} is pending")), "{previewed}");
    assert!(previewed.contains(&format!("It revises {stale}, which went stale: ")), "{previewed}");
    assert!(shell(&site, &["show", &stale], 0).await.contains(&format!("revised as {id}")));

    shell(&site, &["approve", id], 0).await;
    let shown = shell(&site, &["show", id], 0).await;
    let receipt = "Receipt of what was written:\n1. UPDATE 1 row in main.item\n   - id = 1, name \"nib\" → \"nib!\", owner_id = 1";
    assert!(shown.contains(receipt), "{shown}");
}

#[tokio::test]
async fn a_tools_test_fails_if_its_write_must() {
    let site = writable("", "");
    let server = site.serve().await;
    let api = Api::of(&server);
    let sql = "INSERT INTO item (name) VALUES ('pen')";
    api.ok("POST /custom-tools", json!({ "name": "add", "database": "shop", "description": "Adds", "sql": sql })).await;
    let test = api.ok("POST /custom-tools/add/test", json!({ "key": "agent" })).await;
    assert_eq!((&test["ok"], &test["error"]["code"]), (&json!(false), &json!("database.constraint")), "{test}");
}

#[tokio::test]
async fn a_custom_tool_is_previewed_again_only_as_it_was() {
    let site = writable("", "");
    let server = site.serve().await;
    let api = Api::of(&server);
    let tool = json!({ "name": "mark", "database": "shop", "description": "Marks an item",
        "sql": "UPDATE item SET name = name || '!' WHERE id = {{id}}",
        "parameters": { "id": { "type": "integer", "description": "The item" } } });
    api.ok("POST /custom-tools", tool).await;
    api.ok("POST /custom-tools/mark/publish", Value::Null).await;
    let agent = server.client("agent");
    let sent = agent.call("mark", json!({ "id": 1 })).await;
    let first = sent["requestId"].as_str().unwrap_or_else(|| panic!("{sent}"));
    api.ok("PATCH /policy", json!({ "max_affected_rows": 5 })).await;
    api.ok(&format!("POST /approvals/{first}/approve"), Value::Null).await;
    let revision = api.ok(&format!("POST /approvals/{first}/preview-again"), Value::Null).await;
    let second = revision["requestId"].as_str().unwrap();
    assert_eq!(api.get(&format!("/approvals/{second}")).await["evidence"]["arguments"], json!({ "id": 1 }));
    assert_eq!(agent.call("mark", json!({ "requestId": second })).await["status"], "pending");
    assert_eq!(agent.call("mark", json!({ "id": 1 })).await["requestId"], second);

    api.ok("PATCH /custom-tools/mark", json!({ "sql": "UPDATE item SET name = 'x' WHERE id = {{id}}" })).await;
    api.ok("POST /custom-tools/mark/publish", Value::Null).await;
    assert_eq!(api.ok(&format!("POST /approvals/{second}/approve"), Value::Null).await["status"], "stale");
    let refusal = api.refusal(&format!("POST /approvals/{second}/preview-again"), Value::Null).await;
    assert!(refusal.starts_with("409") && refusal.contains("call it again"), "{refusal}");
}
