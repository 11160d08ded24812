//! `sslmode` against servers whose certificate is from a private CA, and is for the name `localhost` only.

use std::path::PathBuf;

use sqlgate_engines::{Class, Database, Error, Settings};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::support::Fixture;

on_engines!([postgres, mysql, mariadb]: each_mode_checks_what_it_promises);
on_engines!([pgbouncer]: a_server_without_tls_is_refused_unless_it_is_optional);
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
