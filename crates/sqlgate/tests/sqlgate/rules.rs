//! Column, mask and row rules as an agent and an administrator meet them.

use serde_json::{Value, json};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::admin::{Api, administered};
use crate::shop::shop;
use crate::support::{Site, code, eventually};

on_engines!(all: rules_hold_from_the_file_and_from_the_api);

async fn rules_hold_from_the_file_and_from_the_api(engine: Engine) {
    let database = TestDatabase::create(engine).await;
    for statement in [
        "CREATE TABLE staff (id INTEGER NOT NULL PRIMARY KEY, email VARCHAR(40), salary INTEGER, region VARCHAR(2))",
        "CREATE VIEW everyone AS SELECT id, salary FROM staff",
        "INSERT INTO staff VALUES (1, 'ada@example.com', 100, 'EU')",
        "INSERT INTO staff VALUES (2, 'bo@example.com', 200, 'US')",
    ] {
        database.execute(statement).await;
    }
    let site = Site::new(&format!(
        r#"databases.main.url = "{}"
        admin.token = "{{secret:admin}}"
        [keys.agent]
        secret = "{{secret:agent}}"
        database = "main"
        tables = ["*"]
        deny_columns = ["staff.salary"]
        mask_columns = {{ "staff.email" = "email" }}
        row_filters.staff = "region = 'EU'""#,
        database.url()
    ));
    let server = site.serve().await;
    let api = Api::of(&server);
    let mut copy = api.get("/keys/agent").await["settings"].take();
    copy["name"] = "copy".into();
    let lower = |value: &Value| value.to_string().to_lowercase();

    for client in [server.client("agent"), api.client(&api.ok("POST /keys", copy).await)] {
        assert_eq!(
            lower(&client.call("get_tables", json!({})).await["tables"]),
            r#"[{"name":"staff","kind":"table"}]"#
        );
        assert_eq!(client.call("get_tables", json!({ "search": "salary" })).await["tables"], json!([]));
        let staff = client.call("get_columns", json!({ "tableName": "staff" })).await;
        assert!(staff["columns"][1]["mask"] == "email" && !lower(&staff).contains("salary"), "{staff}");
        assert_eq!(
            code(&client.call("get_columns", json!({ "tableName": "everyone" })).await),
            "binding.unknown_table"
        );

        assert_eq!(client.query("SELECT * FROM staff").await["rows"], json!([[1, "a***@example.com", "EU"]]));
        for condition in ["id = 2", "email LIKE 'ada%'", "1 / (id - 2) = 5"] {
            assert_eq!(client.query(&format!("SELECT id FROM staff WHERE {condition}")).await["rows"], json!([]));
        }
        assert_eq!(code(&client.query("SELECT id FROM staff WHERE salary > 0").await), "binding.unknown_column");
        assert_eq!(code(&client.query("SELECT * FROM everyone").await), "binding.unknown_table");
    }
}

#[tokio::test]
async fn a_rule_broken_by_a_rename_closes_the_key() {
    let site = shop("", "deny_columns = ['staff.vault_id']");
    let server = site.serve().await;
    let agent = server.client("agent");
    let rows = json!([[1, "Ada"], [2, "Bo"]]);
    assert_eq!(agent.query("SELECT * FROM staff").await["rows"], rows);

    site.sqlite("shop.db").execute_batch("ALTER TABLE staff RENAME vault_id TO safe_id").unwrap();
    let closed = async || {
        let answer = agent.query("SELECT * FROM staff").await;
        assert!(answer["rows"] == rows || answer["rows"].is_null(), "{answer}");
        (code(&answer) == "policy.broken_rule").then_some(answer)
    };
    assert!(!eventually("the key to close", closed).await.to_string().contains("vault_id"));
    assert_eq!(code(&agent.query("SELECT id FROM item").await), "policy.broken_rule");
    assert_eq!(code(&agent.call("get_columns", json!({ "tableName": "staff" })).await), "policy.broken_rule");
    assert_eq!(code(&agent.call("get_tables", json!({ "search": "safe" })).await), "policy.broken_rule");
    let doctor = site.run(&["doctor"], "").await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("staff.vault_id"), "{doctor:?}");

    site.sqlite("shop.db").execute_batch("ALTER TABLE staff RENAME safe_id TO vault_id").unwrap();
    eventually("the key to open", async || (agent.query("SELECT * FROM staff").await["rows"] == rows).then_some(()))
        .await;
}

#[tokio::test]
async fn the_doctor_reports_a_view_that_is_granted_by_name() {
    let doctor = shop("", "row_filters.item = 'owner_id = 1'").run(&["doctor"], "").await;
    assert!(doctor.code == Some(0) && doctor.stdout.contains("item_names is granted by name"), "{doctor:?}");
}

#[tokio::test]
async fn a_broken_rule_is_refused_when_a_key_is_saved() {
    let site = administered("");
    let server = site.serve().await;
    let api = Api::of(&server);
    api.key("k").await;
    for (rule, named) in [
        (json!({ "deny_columns": ["item.nmae"] }), "nmae"),
        (json!({ "mask_columns": { "itme.name": "redact" } }), "itme"),
        (json!({ "row_filters": { "item": "onwer_id = 1" } }), "onwer_id"),
    ] {
        let refusal = api.refusal("PATCH /keys/k", rule).await;
        assert!(refusal.starts_with("422 rules: ") && refusal.contains(named), "{refusal}");
    }
}
