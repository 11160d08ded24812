//! A database's settings form.

use serde_json::json;

use super::claimed;
use crate::admin::{Api, administered};

const FORM: &str = "databases/far/settings";

#[tokio::test]
async fn an_empty_password_field_keeps_the_password() {
    let site = administered("");
    let (server, mut admin) = claimed(&site).await;
    let api = Api::of(&server);
    let url = "postgres://app@127.0.0.1:1/far";
    api.ok("POST /databases", json!({ "name": "far", "url": url, "password": "hunter2" })).await;
    let opened = admin.get(FORM).await;
    assert!(!opened.says(200, "Test connection").html.contains("***"));

    admin.submit(FORM, &[("do", "save"), ("url", url), ("password", ""), ("pool_size", "3")]).await.leads_to("/");
    assert_eq!(api.get("/databases/far").await["settings"], json!({ "url": url, "password": "***", "pool_size": 3 }));
    assert!(api.get("/audit?kind=admin").await["items"][0]["detail"]["passwordChanged"].is_null());

    // It must not be sent to a server of the editor's choosing.
    for action in ["test", "save"] {
        let moved = [("do", action), ("url", "postgres://app@127.0.0.1:2/far")];
        admin.submit(FORM, &moved).await.says(422, "its password again");
    }
    admin.submit(FORM, &[("do", "save"), ("url", url), ("remove_passwords", "password")]).await.leads_to("/");
    assert!(api.get("/databases/far").await["settings"]["password"].is_null());
}

#[tokio::test]
async fn the_mask_of_a_url_is_never_saved_as_part_of_a_password() {
    let site = administered("");
    let (server, mut admin) = claimed(&site).await;
    Api::of(&server).ok("POST /databases", json!({ "name": "far", "url": "postgres://app:a@127.0.0.1:1/far" })).await;
    let typed_beside = [("do", "save"), ("url", "postgres://app:***new@127.0.0.1:1/far")];
    admin.submit(FORM, &typed_beside).await.says(422, "its password again");
    admin.submit(FORM, &[("do", "save"), ("url", "postgres://app:***@127.0.0.1:1/far")]).await.leads_to("/");
}

#[tokio::test]
async fn a_test_tries_what_is_typed_and_saves_nothing() {
    let site = administered("");
    let (server, mut admin) = claimed(&site).await;
    let api = Api::of(&server);
    api.ok("POST /databases", json!({ "name": "far", "url": "sqlite:absent.db" })).await;
    let tested = admin.submit(FORM, &[("do", "test"), ("url", "sqlite:shop.db")]).await;
    assert!(tested.says(200, "Connected in").html.contains(r#"value="sqlite:shop.db""#));
    assert_eq!(api.get("/databases/far").await["settings"]["url"], "sqlite:absent.db");
}

#[tokio::test]
async fn removing_a_database_warns_of_its_semantic_layer() {
    let site = administered("");
    let (server, mut admin) = claimed(&site).await;
    Api::of(&server).ok("POST /databases", json!({ "name": "far", "url": "sqlite:shop.db" })).await;
    assert!(admin.get(FORM).await.between(r#"data-confirm=""#, "\"").contains("deletes its semantic layer"));
}
