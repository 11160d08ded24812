//! The approval form and the offer to open the console, in both protocol eras.

use serde_json::{Value, json};

use super::{RENAME, name, writable};
use crate::admin::Api;
use crate::clients::{Sdk, transports};
use crate::support::{Client, Site, code, eventually, tool_json};

#[tokio::test]
async fn only_an_accepted_form_with_a_true_commits() {
    let site = writable("", "approval = 'elicitation'");
    let server = site.serve().await;
    let client = Client { capabilities: json!({ "elicitation": { "form": {} } }), ..server.client("agent") };
    let call = json!({ "name": "execute_dml_sql", "arguments": { "sql": RENAME } });
    let answered = async |answer: Value| {
        let asked = client.rpc("tools/call", call.clone()).await["result"].take();
        let (key, form) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert!(form["params"]["message"].as_str().unwrap().contains(r#"id = 1: name "pen" → "pen!""#), "{form}");
        assert_eq!(form["params"]["requestedSchema"]["required"], json!(["approve"]));
        let mut again = call.clone();
        (again["requestState"], again["inputResponses"]) = (asked["requestState"].clone(), json!({ key: answer }));
        (tool_json(&client.rpc("tools/call", again.clone()).await), again)
    };
    for answer in [
        json!({ "action": "decline" }),
        json!({ "action": "cancel", "content": { "approve": true } }),
        json!({ "action": "accept" }),
        json!({ "action": "accept", "content": {} }),
        json!({ "action": "accept", "content": { "approve": false } }),
        json!({ "action": "accept", "content": { "approve": "true" } }),
    ] {
        assert_eq!(answered(answer.clone()).await.0["status"], "rejected", "{answer}");
    }
    let (done, replay) = answered(json!({ "action": "accept", "content": { "approve": true } })).await;
    assert_eq!(done["statements"], json!([{ "kind": "update", "table": "main.item", "affectedRows": 1 }]));
    assert_eq!(code(&tool_json(&client.rpc("tools/call", replay).await)), "approval.challenge_used");
    assert_eq!(name(&site), "pen!");
}

#[tokio::test]
async fn a_key_alone_approves_nothing_over_http() {
    let site = writable("", "");
    let server = site.serve().await;
    let script = async |modes: Value, id: u32| {
        let client = Client { capabilities: json!({ "elicitation": modes }), ..server.client("agent") };
        let sql = format!("DELETE FROM item WHERE id = {id}");
        let mut call = json!({ "name": "execute_dml_sql", "arguments": { "sql": sql } });
        let mut response = client.rpc("tools/call", call.clone()).await;
        if let Some(state) = response["result"].get("requestState") {
            call["requestState"] = state.clone();
            call["inputResponses"] = json!({ "approval": accept(true) });
            response = client.rpc("tools/call", call).await;
        }
        let result = tool_json(&response);
        assert_eq!(result["status"], "pending", "{result}");
        assert_eq!(
            result["approvalUrl"],
            format!("{}/approvals/{}", server.url, result["requestId"].as_str().unwrap())
        );
    };
    tokio::join!(script(json!({}), 1), script(json!({ "form": {} }), 2), script(json!({ "form": {}, "url": {} }), 3));
    assert_eq!(server.client("agent").query("SELECT count(*) FROM item").await["rows"], json!([[3]]));
}

const ERAS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// Where a test client notes that its user has been asked.
const MARKER: &str = "asked";

fn accept(approve: bool) -> Value {
    json!({ "action": "accept", "content": { "approve": approve } })
}

/// An official client with a transport and a revision.
struct Connection<'c> {
    sdk: Sdk,
    site: &'c Site,
    transport: &'c Value,
    revision: &'c str,
}

impl Connection<'_> {
    /// Sends [`RENAME`], declaring `modes`. Gives the result and the questions that were put.
    async fn rename(&self, modes: &[&str], answer: Value) -> (Value, Vec<Value>) {
        let scenario = json!({
            "revision": self.revision,
            "server": self.transport,
            "calls": [{ "name": "execute_dml_sql", "arguments": { "sql": RENAME } }],
            "user": { "modes": modes, "answer": answer, "marker": self.site.path(MARKER) },
        });
        let mut seen = self.sdk.run(&scenario).await;
        (seen["results"][0].take(), seen["questions"].as_array().unwrap().clone())
    }
}

async fn shows_the_form(sdk: Sdk) {
    for (approval, over_http, on_cancel) in [("auto", false, "pending"), ("elicitation", true, "rejected")] {
        let site = writable("", &format!("approval = '{approval}'"));
        let server = site.serve().await;
        let [http, stdio] = transports(&site, &server, "agent");
        for revision in ERAS {
            let client = Connection { sdk, site: &site, transport: if over_http { &http } else { &stdio }, revision };
            let cancel = json!({ "action": "cancel" });
            for (answer, status) in [(cancel, on_cancel), (accept(false), "rejected"), (accept(true), "committed")] {
                let (result, questions) = client.rename(&["form", "url"], answer).await;
                assert_eq!(result["status"], status, "{approval} in {revision}: {result}");
                assert_eq!(questions.len(), 1);
                assert_eq!(questions[0]["requestedSchema"]["required"], json!(["approve"]));
            }
        }
        assert_eq!(name(&site), "pen!!");
    }
}

async fn offers_the_console(sdk: Sdk) {
    for revision in ERAS {
        let site = writable("", "");
        let server = site.serve().await;
        let [http, _] = transports(&site, &server, "agent");
        let client = Connection { sdk, site: &site, transport: &http, revision };

        let (waiting, questions) = client.rename(&["form"], accept(true)).await;
        assert_eq!((&waiting["status"], questions.len()), (&json!("pending"), 0));
        let (cancelled, questions) = client.rename(&["form", "url"], json!({ "action": "cancel" })).await;
        assert_eq!(cancelled, waiting);
        assert_eq!((&questions[0]["mode"], &questions[0]["url"]), (&json!("url"), &waiting["approvalUrl"]));

        std::fs::remove_file(site.path(MARKER)).unwrap();
        let route = format!("/approvals/{}", waiting["requestId"].as_str().unwrap());
        let approver = async {
            eventually("the user to be asked", async || site.path(MARKER).exists().then_some(())).await;
            Api::of(&server).ok(&format!("POST {route}/approve"), Value::Null).await
        };
        let ((done, _), decided) = tokio::join!(client.rename(&["url"], json!({ "action": "accept" })), approver);
        assert_eq!(done["status"], "committed", "{revision}: {done}");
        assert_eq!(decided["approver"], "admin-token");

        let (declined, _) = client.rename(&["url"], json!({ "action": "decline" })).await;
        assert!(declined["error"]["hint"].as_str().unwrap().contains("approval = \"inbox\""), "{declined}");
        assert_eq!(name(&site), "pen!");
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn the_typescript_client_shows_the_form() {
    shows_the_form(Sdk::TypeScript).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_python_client_shows_the_form() {
    shows_the_form(Sdk::Python).await;
}

#[tokio::test]
#[ignore = "needs Node"]
async fn the_typescript_client_offers_the_console() {
    offers_the_console(Sdk::TypeScript).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_python_client_offers_the_console() {
    offers_the_console(Sdk::Python).await;
}
