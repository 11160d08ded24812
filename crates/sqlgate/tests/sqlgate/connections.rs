//! Connections to databases, the store and Redis are verified unless the configuration says otherwise.

use serde_json::Value;
use sqlgate_testkit::{Engine, TestDatabase};

use crate::support::Site;

/// 127.0.0.1, spelled so that sqlgate takes it for the name of another machine. Resolving it asks no name server.
pub const SEEMINGLY_REMOTE: &str = "0x7f000001";

/// What `doctor` finds, as `verdict subject: message advice` on each line.
pub async fn doctor(site: &Site, variables: &[(&str, &str)]) -> String {
    let mut command = site.command(&["doctor", "--json"]);
    let output = command.env_remove("PGSSLMODE").envs(variables.iter().copied()).output().await.unwrap();
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let line = |finding: &Value| {
        let field = |name: &str| finding[name].as_str().unwrap_or_default();
        format!("{} {}: {} {}\n", field("verdict"), field("subject"), field("message"), field("advice"))
    };
    findings.iter().map(line).collect()
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn pgsslmode_is_the_mode_of_a_url_that_has_none() {
    // PgBouncer has no TLS.
    let database = TestDatabase::create(Engine::PgBouncer).await;
    let explicit = database.url();
    let bare = explicit.replace("?sslmode=disable", "");
    let site = Site::new(&format!("[databases.bare]\nurl = '{bare}'\n[databases.explicit]\nurl = '{explicit}'"));
    assert!(doctor(&site, &[]).await.contains("ok databases.bare"));
    let report = doctor(&site, &[("PGSSLMODE", "require")]).await;
    assert!(report.contains("error databases.bare: The server does not offer TLS"), "{report}");
    assert!(report.contains("ok databases.explicit"), "{report}");
    assert!(doctor(&site, &[("PGSSLMODE", "yes")]).await.contains("PGSSLMODE has an unknown value"));

    let report = doctor(&Site::new(&format!("store = '{bare}'")), &[("PGSSLMODE", "require")]).await;
    assert!(report.contains("does not offer TLS"), "{report}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_remote_store_is_verified_by_default() {
    let database = TestDatabase::create(Engine::Postgres).await;
    let url = database.url().replace("127.0.0.1", SEEMINGLY_REMOTE);
    let site = |options: &str| {
        let url = url.replace("sslmode=disable", options);
        Site::new(&format!("store = '{url}'\nmaster_key = '{{secret:master}}'"))
    };
    let report = doctor(&site(""), &[]).await;
    assert!(report.contains("TLS failed") && report.contains("sslrootcert="), "{report}");
    let report = doctor(&site("sslmode=require"), &[]).await;
    assert!(report.contains("warning store: The connection is not verified"), "{report}");
    let trusted = format!("sslmode=verify-ca&sslrootcert={}", Engine::Postgres.variable("CA"));
    let report = doctor(&site(&trusted), &[]).await;
    assert!(!report.contains("store:") && !report.contains("error"), "{report}");
}

#[tokio::test]
async fn a_remote_redis_needs_tls_or_an_explicit_word() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{SEEMINGLY_REMOTE}:{}", silent.local_addr().unwrap().port());
    let report = doctor(&Site::new(&format!("redis = '{url}'")), &[]).await;
    assert!(report.contains("error configuration") && report.contains("add ?sslmode=disable"), "{report}");
    let report = doctor(&Site::new(&format!("redis = '{url}?sslmode=disable'")), &[]).await;
    assert!(report.contains("warning redis: The connection is not encrypted"), "{report}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL"]
async fn a_ca_file_replaces_the_systems_cas() {
    let database = TestDatabase::create(Engine::Postgres).await;
    let url = database.url().replace("127.0.0.1", "localhost").replace("disable", "verify-full");
    let other = Engine::MySql.variable("CA");
    let site =
        Site::new(&format!("[databases.system]\nurl = '{url}'\n[databases.own]\nurl = '{url}'\nca_file = '{other}'"));
    let report = doctor(&site, &[("SSL_CERT_FILE", &Engine::Postgres.variable("CA"))]).await;
    assert!(report.contains("ok databases.system") && report.contains("error databases.own: TLS failed"), "{report}");
}
