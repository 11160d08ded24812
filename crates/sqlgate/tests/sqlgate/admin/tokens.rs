//! Management tokens.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{Api, administered, column, is_let_in, store_holds};
use crate::support::{Client, eventually};

#[tokio::test]
async fn a_token_works_only_on_the_api_and_only_until_its_end() {
    let site = administered("");
    let server = site.serve().await;
    let api = Api::of(&server);
    let reader = api.token("reader", json!(["keys:read"])).await;
    assert_eq!(reader.get("/me").await["name"], "token:reader");
    assert!(!store_holds(&site, &reader.token));
    for token in [&reader.token, &api.token] {
        assert!(!is_let_in(&Client::new(&server.url, token)).await);
    }
    let guess = Api { token: format!("{}_0", reader.token.rsplit_once('_').unwrap().0), ..Api::of(&server) };
    assert_eq!(guess.send("GET /me", json!(null)).await.0, 401);
    api.ok("POST /tokens/reader/revoke", json!(null)).await;
    assert_eq!(reader.send("GET /me", json!(null)).await.0, 401);

    let token = eventually("a token that is about to end", async || {
        let end = Timestamp::now() + Duration::from_secs(1);
        let request = json!({ "name": "brief", "permissions": ["keys:read"], "expiresAt": end });
        api.send("POST /tokens", request).await.1["secret"].as_str().map(String::from)
    });
    let brief = Api { token: token.await, ..Api::of(&server) };
    let ended =
        async || (brief.send("GET /me", json!(null)).await.1["detail"] == "the token has expired").then_some(());
    eventually("the token to end", ended).await;
}

#[tokio::test]
async fn a_token_cannot_make_or_revoke_a_stronger_one() {
    let site = administered("");
    let server = site.serve().await;
    let api = Api::of(&server);
    api.ok("POST /databases", json!({ "name": "hr", "url": "sqlite:shop.db" })).await;
    api.token("strong", json!(["keys:write"])).await;
    let request =
        json!({ "name": "issuer", "permissions": ["tokens:write", "approvals:decide"], "databases": ["shop"] });
    let issued = api.ok("POST /tokens", request).await;
    let issuer = Api { token: issued["secret"].as_str().unwrap().into(), ..Api::of(&server) };
    let later = Timestamp::now() + Duration::from_hours(24 * 100);
    for (request, status) in [
        (json!({ "name": "a", "permissions": ["keys:write"] }), 403),
        (json!({ "name": "a", "permissions": ["approvals:decide"], "databases": ["hr"] }), 403),
        (json!({ "name": "a", "permissions": ["approvals:decide"], "expiresAt": later }), 422),
    ] {
        assert_eq!(issuer.send("POST /tokens", request).await.0, status);
    }
    assert_eq!(issuer.send("POST /tokens/strong/revoke", json!(null)).await.0, 403);
    let child = issuer.ok("POST /tokens", json!({ "name": "a", "permissions": ["approvals:decide"] })).await;
    assert_eq!((&child["databases"], &child["expiresAt"]), (&json!(["shop"]), &issued["expiresAt"]));
    let refused = api.get("/audit?actor=token:issuer&code=admin.forbidden").await;
    assert_eq!(column(&refused, "action"), json!(["token.revoke", "token.create", "token.create"]));
}

#[tokio::test]
async fn revoking_a_token_revokes_those_that_were_issued_with_it() {
    let site = administered("");
    let server = site.serve().await;
    let api = Api::of(&server);
    let leaked = api.token("leaked", json!(["tokens:write"])).await;
    let child = leaked.token("child", json!(["tokens:write"])).await;
    let grandchild = child.token("grandchild", json!(["tokens:write"])).await;
    api.token("unrelated", json!(["tokens:write"])).await;
    api.ok("POST /tokens/leaked/revoke", json!(null)).await;
    assert_eq!(
        api.get("/audit?kind=admin").await["items"][0]["detail"]["revokedTokens"],
        json!(["child", "grandchild"])
    );
    assert_eq!(grandchild.send("GET /me", json!(null)).await.0, 401);
    assert_eq!(column(&api.get("/tokens").await, "name"), json!(["unrelated"]));
}
