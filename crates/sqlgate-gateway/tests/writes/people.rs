//! Reads and writes of people who came with a token: filters on their claims, and who may approve.

use std::sync::Arc;

use serde_json::{Value, json};
use sqlgate_admin::doctor::Verdict;
use sqlgate_admin::{Actor, AdminError};
use sqlgate_gateway::approval::{ApprovalProvider, Decision, Review, Status};
use sqlgate_gateway::elicitation::Elicitation;
use sqlgate_gateway::settings::{KeySettings, PolicyOverrides};
use sqlgate_gateway::{Call, Channel, Gateway, Setup};
use sqlgate_store::{Store, StoreOptions};
use sqlgate_testkit::{Engine, TestIssuer, on_engines};

use crate::shop::{BOTH_MODES, Shop, UNTOUCHED, administration, code, result, settings, writer};

on_engines!(all: claims_confine_reads_and_writes);

const ZERO: &str = "UPDATE orders SET qty = 0 WHERE qty > 0";

/// Restarts the shop with `key` for everyone in `group`.
async fn serve(shop: &mut Shop, issuer: &TestIssuer, key: KeySettings, group: &str) {
    let oauth = json!({
        "issuer": issuer.url(),
        "audience": TestIssuer::AUDIENCE,
        "claims": { "customer": { "type": "integer" }, "regions": { "from": "org.regions", "list": true } },
        "grants": [{ "when": { "groups": group }, "key": "agent" }],
    });
    shop.gateway.close().await;
    let store = Store::open(&StoreOptions::in_dir(shop.folder.path())).await.ok();
    let (settings, oauth) = (settings(&shop.db.url(), key), Some(serde_json::from_value(oauth).unwrap()));
    shop.gateway = Gateway::start(Setup { settings, store, oauth, ..Setup::default() }).await.unwrap();
}

/// A call from a client that could be asked.
async fn call(shop: &Shop, token: &str, arguments: &[(&str, &str)]) -> Value {
    let caller =
        shop.gateway.authenticate(&shop.gateway.admission().verify_token(token.as_bytes()).await.unwrap()).unwrap();
    let tool = if arguments[0].1.starts_with("SELECT") { "execute_query_sql" } else { "execute_dml_sql" };
    let call = Call { elicitation: Elicitation::RoundTrip(BOTH_MODES), ..Call::new(tool, arguments, Channel::Http) };
    result(shop.gateway.call(&caller, &call).await)
}

async fn request(shop: &Shop, token: &str, sql: &str) -> String {
    let sent = call(shop, token, &[("sql", sql)]).await;
    assert_eq!(sent["status"], "pending", "{sent}");
    sent["requestId"].as_str().unwrap().into()
}

async fn claims_confine_reads_and_writes(engine: Engine) {
    let (mut shop, issuer) = (Shop::open(engine).await, TestIssuer::start().await);
    let filters = [
        ("orders", "customer_id = {{claims.customer}}"),
        ("customer", "region IN ({{ claims.regions }}) AND name <> {{claims.sub}}"),
    ];
    let row_filters = filters.map(|(table, filter)| (table.into(), filter.into())).into();
    let key = KeySettings { row_filters, approval: sqlgate_gateway::settings::Approval::Inbox, ..writer() };
    serve(&mut shop, &issuer, key.clone(), "staff").await;
    assert_eq!(
        administration(&shop.gateway).examine().await.iter().find(|finding| finding.verdict == Verdict::Error),
        None
    );
    let token = |name, customer: Value, regions: Value| {
        issuer.token(name, json!({ "groups": ["staff"], "customer": customer, "org": { "regions": regions } }))
    };
    let (ann, bob) = (token("ann", json!(1), json!(["EU", "US"])), token("bob", json!("2"), json!("' OR ''='")));

    let both = "SELECT o.id FROM orders o JOIN customer c ON c.id = o.customer_id WHERE o.id IN (SELECT id FROM orders) \
                ORDER BY 1";
    assert_eq!(call(&shop, &ann, &[("sql", both)]).await["rows"], json!([[1], [2]]));
    assert_eq!(call(&shop, &bob, &[("sql", "SELECT id FROM orders")]).await["rows"], json!([[3]]));
    assert_eq!(call(&shop, &bob, &[("sql", "SELECT id FROM customer")]).await["rows"], json!([]));
    assert_eq!(code(&call(&shop, &ann, &[("sql", "SELECT {{claims.sub}} FROM rate")]).await), "syntax.placeholder");
    for lacking in [token("cy", Value::Null, json!([])), token("cy", json!("1 OR 1 = 1"), json!([]))] {
        for sql in ["SELECT id FROM orders", "SELECT id FROM customer", ZERO, "INSERT INTO orders (id) VALUES (9)"] {
            assert_eq!(code(&call(&shop, &lacking, &[("sql", sql)]).await), "policy.missing_claim", "{sql}");
        }
    }
    assert_eq!(shop.refusal(ZERO).await, "policy.missing_claim");

    let (hers, his) = (request(&shop, &ann, ZERO).await, request(&shop, &bob, ZERO).await);
    let moved = request(&shop, &ann, "UPDATE orders SET customer_id = 2 WHERE id = 1").await;
    assert_eq!(code(&call(&shop, &bob, &[("sql", ZERO), ("requestId", &hers)]).await), "request.unknown_request");
    for stranger in [&bob, &token("ann", json!(2), json!(["EU", "US"]))] {
        assert_eq!(code(&call(&shop, stranger, &[("requestId", &hers)]).await), "request.unknown_request");
    }
    assert_eq!(call(&shop, &ann, &[("requestId", &hers)]).await["status"], "pending");
    assert!(shop.evidence(&hers).await.prompt().contains("On behalf of «ann@example.com»"));
    // No token is at hand when a request is approved, in what may be another process.
    serve(&mut shop, &issuer, key.clone(), "staff").await;
    assert_eq!(shop.approve(&moved).await, (Status::Failed, "policy.row_filter".into()));
    assert_eq!(shop.approve(&hers).await.0, Status::Committed);
    assert_eq!(call(&shop, &ann, &[("sql", ZERO), ("requestId", &hers)]).await["status"], "committed");
    serve(&mut shop, &issuer, key, "others").await;
    assert_eq!(shop.approve(&his).await.0, Status::Stale);
    assert!(
        matches!(shop.admin().approvals().preview_again(&his).await, Err(AdminError::Conflict(_))),
        "he has lost the key"
    );
    assert_eq!(shop.orders().await, "1 new 0; 2 new 0; 3 paid 3");
}

struct AlwaysAnn;

#[async_trait::async_trait]
impl ApprovalProvider for AlwaysAnn {
    async fn review(&self, _: &Review) -> Decision {
        Decision::Approved { approver: "Ann@example.com".into() }
    }
}

#[tokio::test]
async fn nobody_approves_their_own_write() {
    let (mut shop, issuer) = (Shop::open(Engine::Sqlite).await, TestIssuer::start().await);
    let policy = PolicyOverrides { separate_approver: Some(true), ..PolicyOverrides::default() };
    serve(&mut shop, &issuer, KeySettings { policy, ..writer() }, "staff").await;
    let ann = issuer.token("ann", json!({ "groups": "staff" }));
    let nameless = issuer.token("ann", json!({ "groups": "staff", "email_verified": false }));
    assert_eq!(code(&call(&shop, &nameless, &[("sql", ZERO)]).await), "approval.unavailable");

    let id = request(&shop, &ann, ZERO).await;
    let admin = |name| administration(&shop.gateway).admin(Actor::unlimited(name));
    for name in ["member:ann@example.com", "ANN@example.com", "token:anns", "shell:bob@example.com"] {
        assert!(matches!(admin(name).approvals().approve(&id).await, Err(AdminError::Forbidden(_))), "{name}");
        assert!(matches!(admin(name).approvals().rehearse(&id).await, Err(AdminError::Forbidden(_))), "{name}");
    }
    shop.gateway.set_approval_provider(Arc::new(AlwaysAnn));
    request(&shop, &ann, "DELETE FROM orders WHERE id = 3").await;
    assert_eq!(shop.orders().await, UNTOUCHED);
    let view = admin("member:bob@example.com").approvals().approve(&id).await.unwrap();
    assert_eq!((view.status, view.person.unwrap().as_str()), (Status::Committed, "ann@example.com"));
    let bob = issuer.token("bob", json!({ "groups": "staff" }));
    assert_eq!(call(&shop, &bob, &[("sql", "DELETE FROM note WHERE id = 1")]).await["status"], "committed");
}

#[tokio::test]
async fn a_new_preview_keeps_the_person_and_their_claims() {
    let (mut shop, issuer) = (Shop::open(Engine::Sqlite).await, TestIssuer::start().await);
    let row_filters = [("orders".into(), "customer_id = {{claims.customer}}".into())].into();
    serve(&mut shop, &issuer, KeySettings { row_filters, ..writer() }, "staff").await;
    let ann = issuer.token("ann", json!({ "groups": "staff", "customer": 1 }));
    let stale = request(&shop, &ann, ZERO).await;
    shop.db.execute("UPDATE orders SET qty = 9").await;
    assert_eq!(shop.approve(&stale).await.0, Status::Stale);
    let revision = shop.admin().approvals().preview_again(&stale).await.unwrap();
    assert_eq!(revision.person.unwrap(), "ann@example.com");
    assert_eq!(shop.approve(&revision.request_id).await.0, Status::Committed);
    assert_eq!(call(&shop, &ann, &[("requestId", &revision.request_id)]).await["status"], "committed");
    assert_eq!(shop.orders().await, "1 new 0; 2 new 0; 3 paid 9");
}
