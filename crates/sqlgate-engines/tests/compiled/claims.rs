//! A text claim in a row filter matches only that very text.

use serde_json::json;
use sqlgate_compiler::{Argument, Family, Grant, Parameter, Type, Value};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::{Gate, sorted};
use crate::indirect::grant;

on_engines!([sqlite, postgres, mysql, mariadb, firebird]: a_text_claim_is_compared_exactly);

fn key(filter: &str, tenants: &[&str]) -> Grant {
    let text = |tenant: &&str| Parameter { value: Value::Text((*tenant).into()), ty: Type::of(Family::Text) };
    let values = tenants.iter().map(text).collect();
    let claim = Argument { name: "claims.tenant".into(), values, list: tenants.len() > 1 };
    grant(json!({ "row_filters": { "deal": filter } })).with_claims(vec![claim])
}

async fn a_text_claim_is_compared_exactly(engine: Engine) {
    let (setup, case_blind) = match engine {
        Engine::Sqlite => ("", "TEXT COLLATE NOCASE"),
        Engine::Postgres => ("CREATE EXTENSION citext;", "CITEXT"),
        Engine::Firebird => ("", "VARCHAR(9) CHARACTER SET UTF8 COLLATE UNICODE_CI"),
        _ => ("", "VARCHAR(9) CHARACTER SET latin1"),
    };
    let table = format!("{setup} CREATE TABLE deal (id INTEGER NOT NULL PRIMARY KEY, tenant {case_blind})");
    let database = TestDatabase::with(engine, &table).await;
    for (id, tenant) in ["acme", "ACME", "acme ", "bolt", "Bolt"].iter().enumerate() {
        database.execute(&format!("INSERT INTO deal VALUES ({id}, '{tenant}')")).await;
    }
    let gate = Gate::open(&database).await;
    for (filter, tenants, expected) in [
        ("tenant = {{claims.tenant}}", &["acme"][..], "0"),
        ("{{claims.tenant}} = tenant", &["ACME"], "1"),
        ("tenant IN ({{claims.tenant}})", &["acme", "Bolt"], "0 4"),
        ("tenant IN ({{claims.tenant}}, 'bolt')", &["acme"], "0 3 4"),
        ("id IN (SELECT d.id FROM deal d WHERE d.tenant = {{claims.tenant}})", &["acme"], "0"),
        ("lower(tenant) = lower({{claims.tenant}})", &["BOLT"], "3 4"),
        ("NOT (tenant = {{claims.tenant}})", &["bolt"], "0 1 2"),
    ] {
        let rows = gate.query("SELECT id FROM deal", &key(filter, tenants)).await.unwrap().unwrap();
        assert_eq!(sorted(rows).concat().join(" "), expected, "{filter}");
    }
    // Where the engine cannot tell it from `bolt`, the claim is refused.
    let padded = gate.query("SELECT id FROM deal", &key("tenant = {{claims.tenant}}", &["bolt "])).await;
    match padded {
        Ok(rows) => assert_eq!(rows, Ok(vec![])),
        Err(refusal) => assert!(engine == Engine::Firebird && refusal.contains("no usable one"), "{refusal}"),
    }
}
