//! A name in a key's settings must match something when it is saved.

use serde_json::{Value, json};
use sqlgate_testkit::{Engine, Proxy, TestDatabase, on_engines};

use super::{Api, administered, is_let_in, rewrite_records};
use crate::shop::shop;
use crate::support::{Client, Site, code};

on_engines!(all: a_name_that_matches_nothing_is_refused);

fn site(url: &str) -> Site {
    Site::new(&format!("admin.token = '{{secret:admin}}'\ndatabases.shop.url = '{url}'"))
}

fn key_with(setting: &str, value: Value) -> Value {
    let mut key = json!({ "name": "new", "database": "shop", "tables": ["*"] });
    key[setting] = value;
    key
}

async fn a_name_that_matches_nothing_is_refused(engine: Engine) {
    let database = TestDatabase::with(engine, "CREATE TABLE orders (id INTEGER, total INTEGER)").await;
    let site = site(&database.url());
    let server = site.serve().await;
    let api = Api::of(&server);
    for (setting, value, expected) in [
        ("tables", json!(["*", "!orders"]), "excludes nothing"),
        ("tables", json!(["*", "!billing.*"]), "excludes nothing"),
        ("tables", json!(["*", "-billing.*"]), "excludes nothing"),
        ("tables", json!(["*", "not orders"]), "can only add tables"),
        ("tables", json!(["ordrs"]), "matches no table. did you mean orders?"),
        ("tables", json!(["elsewhere.orders"]), "matches no table. did you mean orders?"),
        ("write_tables", json!(["ordrs"]), "matches no table. did you mean orders?"),
        ("deny_columns", json!(["orders.totl"]), "matches no column. did you mean total?"),
        ("mask_columns", json!({ "ordrs.total": "null" }), "matches no table. did you mean orders?"),
        ("row_filters", json!({ "ordrs": "id = 1" }), "matches no table. did you mean orders?"),
        ("row_filters", json!({ "orders": "totl = 1" }), "did you mean total?"),
        ("tools", json!(["get_tabels"]), "did you mean get_tables?"),
        ("allow_functions", json!(["no_such_thing"]), "matches no function or type"),
        ("allow_functions", json!(["elsewhere.no_such_thing"]), "matches no function or type"),
    ] {
        let refusal = api.refusal("POST /keys", key_with(setting, value)).await.to_lowercase();
        assert!(refusal.starts_with("422") && refusal.contains(expected), "{setting}: {refusal}");
    }

    // A table that was made a moment ago, a wildcard with no table yet, and a built-in outside the reviewed ones.
    database.execute("CREATE TABLE later (id INTEGER)").await;
    let builtin = match engine {
        Engine::Sqlite => "sqlite_compileoption_get",
        Engine::Postgres | Engine::PgBouncer => "pg_catalog.pg_backend_pid",
        Engine::MySql | Engine::MariaDb => "is_free_lock",
        Engine::Firebird => "rdb$get_context",
        Engine::SqlServer => "suser_sname",
        Engine::Oracle => "sys_context",
    };
    let mut key = key_with("tables", json!(["ORDERS", "later", "billing.*"]));
    key["allow_functions"] = json!([builtin]);
    api.ok("POST /keys", key).await;
}

on_engines!([postgres, mysql, mariadb, firebird]: a_function_of_the_database_is_found_and_suggested);

async fn a_function_of_the_database_is_found_and_suggested(engine: Engine) {
    let body = match engine {
        Engine::Postgres => "LANGUAGE sql AS 'SELECT n * 2'",
        Engine::Firebird => "AS BEGIN RETURN n * 2; END",
        _ => "DETERMINISTIC RETURN n * 2",
    };
    let database = TestDatabase::create(engine).await;
    database.execute(&format!("CREATE FUNCTION doubled_up (n INTEGER) RETURNS INTEGER {body}")).await;
    let site = site(&database.url());
    let server = site.serve().await;
    let api = Api::of(&server);
    let refusal = api.refusal("POST /keys", key_with("allow_functions", json!(["dubled_up"]))).await;
    let suggested = refusal.split_once("Did you mean ").unwrap().1.trim_end_matches('?');
    assert!(suggested.to_lowercase().ends_with("doubled_up"), "{refusal}");
    api.ok("POST /keys", key_with("allow_functions", json!([suggested, "doubled_up"]))).await;
}

#[tokio::test]
async fn the_shell_and_the_file_refuse_an_exclusion() {
    let site = shop("", "");
    for (tables, expected) in [("*,!vault", "excludes nothing"), ("itme", "Did you mean item?")] {
        let output = site.run(&["key", "create", "t", "--database", "shop", "--tables", tables], "").await;
        assert!(output.code == Some(1) && output.stderr.contains(expected), "{output:?}");
    }
    let declared = shop("", "write_tables = ['*', '!vault']");
    let output = declared.run(&["query", "--key", "agent", "SELECT 1"], "").await;
    assert!(output.code == Some(2) && output.stderr.contains("keys.agent.write_tables"), "{output:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_its_database_is_down_a_key_can_be_narrowed_and_not_given_new_names() {
    let database = TestDatabase::with(Engine::Postgres, "CREATE TABLE orders (id INTEGER, total INTEGER)").await;
    let proxy = Proxy::start(&database.url());
    proxy.set_down(true);
    let site = site(&proxy.url());
    let server = site.serve().await;
    let api = Api::of(&server);
    let refusal = api.refusal("POST /keys", key_with("tables", json!(["orders"]))).await;
    assert!(refusal.starts_with("503 the key was not saved"), "{refusal}");
    let client = api.client(&api.ok("POST /keys", key_with("write_tables", json!(["*"]))).await);
    assert_eq!(api.send("PATCH /keys/new", json!({ "tables": ["*", "-orders"] })).await.0, 503);

    api.ok("PATCH /keys/new", json!({ "tables": ["orders"], "write_tables": [] })).await;
    for wider in [json!({ "tables": ["orders", "staff"] }), json!({ "allow_functions": ["f"] })] {
        assert_eq!(api.send("PATCH /keys/new", wider).await.0, 503);
    }
    api.ok("PATCH /keys/new", json!({ "deny_columns": ["orders.totl"] })).await;
    proxy.set_down(false);
    assert_eq!(code(&client.query("SELECT * FROM orders").await), "policy.broken_rule");
    proxy.set_down(true);
    api.ok("POST /keys/new/revoke", Value::Null).await;
}

#[tokio::test]
async fn a_stored_key_with_a_name_that_matches_nothing_loads_and_can_be_narrowed() {
    let site = administered("");
    let first = site.serve().await;
    let stale = Api::of(&first).key("stale").await;
    let excluding = Api::of(&first).key("excluding").await;
    drop(first);
    rewrite_records!(site, "key", name: "name", |key| {
        let is_stale = key["name"] == "stale";
        key["settings"]["tables"] = if is_stale { json!(["item", "staff", "gone"]) } else { json!(["*", "!vault"]) };
    });

    let server = site.serve().await;
    let api = Api::of(&server);
    api.ok("PATCH /keys/stale", json!({ "tables": ["item", "gone"] })).await;
    assert_eq!(Client::new(&server.url, &stale.secret).query("SELECT count(*) FROM item").await["rows"], json!([[3]]));

    // It would read the table that it was meant to hide, so it is closed until it is corrected.
    let excluding = Client::new(&server.url, &excluding.secret);
    assert!(api.get("/keys/excluding").await["fault"].as_str().unwrap().contains("excludes nothing"));
    assert!(!is_let_in(&excluding).await);
    api.ok("PATCH /keys/excluding", json!({ "tables": ["item"] })).await;
    assert!(is_let_in(&excluding).await);
}
