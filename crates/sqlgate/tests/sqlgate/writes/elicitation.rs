//! The approval form in both protocol eras.

use serde_json::{Value, json};

use super::{RENAME, name, writable};
use crate::clients::{Sdk, transports};
use crate::support::{Client, code, tool_json};

#[tokio::test]
async fn only_an_accepted_form_with_a_true_commits() {
    let site = writable("", "");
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

async fn asks_its_user(sdk: Sdk) {
    let site = writable("", "");
    let server = site.serve().await;
    let mut commits = 0;
    for revision in ["2025-11-25", "2026-07-28"] {
        for transport in transports(&site, &server, "agent") {
            for (approve, status, prompts) in
                [(json!(true), "committed", 1), (json!(false), "rejected", 1), (json!(null), "pending", 0)]
            {
                let sql = if approve.is_null() { "DELETE FROM item WHERE id = 1" } else { RENAME };
                let calls = json!([{ "name": "execute_dml_sql", "arguments": { "sql": sql } }]);
                let mut scenario =
                    json!({ "revision": revision, "server": transport, "calls": calls, "approve": approve });
                scenario.as_object_mut().unwrap().retain(|_, value| !value.is_null());
                let seen = sdk.run(&scenario).await;
                assert_eq!(seen["results"][0]["status"], status, "{scenario}: {seen}");
                assert_eq!(seen["prompts"].as_array().unwrap().len(), prompts);
                commits += usize::from(approve == true);
                assert_eq!(name(&site), format!("pen{}", "!".repeat(commits)));
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs Node"]
async fn the_typescript_client_asks_its_user() {
    asks_its_user(Sdk::TypeScript).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_python_client_asks_its_user() {
    asks_its_user(Sdk::Python).await;
}
