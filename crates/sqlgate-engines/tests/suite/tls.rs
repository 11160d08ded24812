//! `sslmode` against servers whose certificate is from a private CA, and is for the name `localhost` only.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sqlgate_engines::{Class, Database, Error, Settings, Severity};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::support::Fixture;

/// 127.0.0.1, spelled so that sqlgate takes it for the name of another machine. Resolving it asks no name server.
pub const SEEMINGLY_REMOTE: &str = "0x7f000001";

on_engines!([postgres, mysql, mariadb]: each_mode_checks_what_it_promises);
on_engines!([pgbouncer]: a_server_without_tls_is_refused_unless_it_is_optional);
on_engines!([postgres, pgbouncer, mysql, mariadb]: a_remote_server_is_verified_by_default);
on_engines!([firebird]: a_remote_firebird_must_encrypt_by_default);
on_engines!([postgres, mysql, mariadb]: a_query_is_cancelled_over_tls);

fn settings(raw: &TestDatabase, host: &str, mode: &str, ca_file: Option<PathBuf>) -> Settings {
    let url = raw.url().replace("127.0.0.1", host).replace("sslmode=disable", mode);
    Settings { ca_file, ..Settings::new(url) }
}

async fn connect(settings: Settings) -> Result<(), Error> {
    Database::new(&settings)?.server().await.map(drop)
}

async fn each_mode_checks_what_it_promises(engine: Engine) {
    let raw = TestDatabase::create(engine).await;
    let other = if engine == Engine::Postgres { Engine::MySql } else { Engine::Postgres };
    let (right, wrong) = (Some(PathBuf::from(engine.variable("CA"))), Some(PathBuf::from(other.variable("CA"))));
    let cases = [
        ("127.0.0.1", "", None, true),
        ("127.0.0.1", "sslmode=require", None, true),
        ("127.0.0.1", "sslmode=require", wrong.clone(), false),
        ("127.0.0.1", "sslmode=prefer", wrong.clone(), false),
        ("127.0.0.1", "sslmode=verify-ca", right.clone(), true),
        ("127.0.0.1", "sslmode=verify-ca", None, false),
        ("127.0.0.1", "sslmode=verify-full", right.clone(), false),
        ("127.0.0.1", "", right.clone(), false),
        ("localhost", "sslmode=verify-full", right, true),
        ("localhost", "sslmode=verify-full", wrong, false),
        ("localhost", "sslmode=verify-full", None, false),
    ];
    for (host, mode, ca_file, connects) in cases {
        let case = format!("{host} {mode} {ca_file:?}");
        match connect(settings(&raw, host, mode, ca_file)).await {
            Ok(()) => assert!(connects, "{case}"),
            Err(error) => assert!(!connects && error.message.contains("certificate"), "{case}: {error:?}"),
        }
    }
}

async fn a_server_without_tls_is_refused_unless_it_is_optional(engine: Engine) {
    let raw = TestDatabase::create(engine).await;
    connect(settings(&raw, "127.0.0.1", "sslmode=prefer", None)).await.unwrap();
    let error = connect(settings(&raw, "127.0.0.1", "sslmode=require", None)).await.unwrap_err();
    assert!(error.class == Class::Unavailable && error.message.contains("TLS"), "{error:?}");
}

async fn a_query_is_cancelled_over_tls(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    let secure = settings(&fixture.raw, "localhost", "sslmode=verify-full", Some(engine.variable("CA").into()));
    fixture.reopen(|settings| *settings = secure);
    crate::stopping::start_slow(&fixture).await.abort();
    sqlgate_testkit::eventually("the query is gone", async || !crate::stopping::is_running(&fixture).await).await;
}

/// The warnings about the connection itself.
async fn transport_warnings(settings: Settings) -> Vec<String> {
    let findings = Database::new(&settings).unwrap().findings().await.unwrap();
    let warnings = findings.into_iter().filter(|finding| finding.severity == Severity::Warning);
    warnings.filter(|finding| finding.advice.contains("sslmode=")).map(|finding| finding.message).collect()
}

async fn a_remote_server_is_verified_by_default(engine: Engine) {
    let raw = TestDatabase::create(engine).await;
    let remote = |mode| settings(&raw, SEEMINGLY_REMOTE, mode, None);
    // PgBouncer has no TLS, and the others have a private CA.
    let way_out = if engine == Engine::PgBouncer { "sslmode=disable" } else { "sslmode=require" };
    let error = connect(remote("")).await.unwrap_err();
    assert!(error.message.contains("TLS") && error.hint.as_ref().unwrap().contains(way_out), "{error:?}");
    assert_eq!(transport_warnings(remote(way_out)).await.len(), 1);
    assert_eq!(transport_warnings(settings(&raw, "127.0.0.1", "", None)).await, [""; 0]);

    let writer = Settings { write_url: Some(remote("").url), ..raw.settings() };
    let error = Database::new(&writer).unwrap().findings().await.unwrap_err();
    assert!(error.message.starts_with("write_url: ") && error.message.contains("TLS"), "{error:?}");
}

async fn a_remote_firebird_must_encrypt_by_default(engine: Engine) {
    let raw = TestDatabase::create(engine).await;
    let remote = |options| Settings::new(raw.url().replace("127.0.0.1", SEEMINGLY_REMOTE) + options);
    assert_eq!(transport_warnings(remote("")).await, [""; 0]);
    assert_eq!(transport_warnings(remote("?sslmode=prefer")).await.len(), 1);
}

#[tokio::test]
async fn a_dropped_handshake_is_not_followed_by_plain_text() {
    let mysql_greeting = [
        b"\x4a\0\0\0\x0a8.0.40\0\x01\0\0\0abcdefgh\0\xff\xff\x2d\x02\0\xff\xdf\x15".as_slice(),
        &[0; 10],
        b"ijklmnopqrst\0caching_sha2_password\0",
    ];
    let sqlserver_offer = vec![4, 1, 0, 15, 0, 0, 1, 0, 1, 0, 6, 0, 1, 0xff, 1];
    for (scheme, offer) in
        [("postgres", b"S".to_vec()), ("mysql", mysql_greeting.concat()), ("sqlserver", sqlserver_offer)]
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{scheme}://app:secret@{}/shop?sslmode=prefer", listener.local_addr().unwrap());
        let connections = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&connections);
        // It offers TLS, and hangs up instead of shaking hands.
        let server = tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                counted.fetch_add(1, Relaxed);
                socket.write_all(&offer).await.unwrap();
                socket.shutdown().await.unwrap();
                socket.read_to_end(&mut Vec::new()).await.ok();
            }
        });
        let error = connect(Settings::new(url)).await.unwrap_err();
        assert!(error.message.starts_with("TLS failed"), "{scheme}: {error:?}");
        assert_eq!(connections.load(Relaxed), 1, "{scheme}");
        server.abort();
    }
}
