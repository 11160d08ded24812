//! An approved UPDATE of 1, 100 and 10,000 rows, against the same SQL sent directly. The whole path is timed: the
//! preview, the request and its audit in the admin store, and the commit. A provider approves at once.

#![expect(clippy::unwrap_used, reason = "a benchmark stops at its first failure")]

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use sqlgate_gateway::approval::{ApprovalProvider, Decision, Review};
use sqlgate_gateway::settings::{DatabaseSettings, KeyRecord, KeySettings, Policy, Settings};
use sqlgate_gateway::{Call, Channel, Credential, Gateway, Reply, Setup};
use sqlgate_store::{Store, StoreOptions};
use sqlgate_testkit::{Engine, TestDatabase};

struct Yes;

#[async_trait]
impl ApprovalProvider for Yes {
    async fn review(&self, _: &Review) -> Decision {
        Decision::Approved { approver: "benchmark".into() }
    }
}

/// The time that this thread has run for. The gateway runs on it; the store and SQLite have threads of their own.
fn thread_time() -> Duration {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    Duration::from_nanos(statistics.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(0))
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

async fn gateway(url: String, folder: &tempfile::TempDir) -> Arc<Gateway> {
    let key = KeySettings { write_tables: vec!["*".into()], ..KeySettings::read_all("d") };
    let settings = Settings {
        policy: Policy { requests_per_minute: 0, max_affected_rows: 10_000, ..Policy::default() },
        databases: [("d".into(), DatabaseSettings::new(url))].into(),
        keys: vec![KeyRecord::new("k", None, key)],
    };
    let store = Store::open(&StoreOptions::in_dir(folder.path())).await.unwrap();
    let gateway = Gateway::start(Setup { settings, store: Some(store), ..Setup::default() }).await.unwrap();
    gateway.set_approval_provider(Arc::new(Yes));
    gateway
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let rows: Vec<_> = (0..10_000).map(|id| format!("({id}, {id}, 'Some Holder')")).collect();
    let script = format!(
        "CREATE TABLE account (id INTEGER PRIMARY KEY, balance INTEGER, holder VARCHAR(20));\nINSERT INTO account VALUES {}",
        rows.join(", ")
    );
    println!(
        "{:10}{:>7}{:>12}{:>12}{:>7}{:>13}{:>7}",
        "engine", "rows", "direct, ms", "whole, ms", "ratio", "gateway, ms", "ratio"
    );
    for engine in [Engine::Sqlite, Engine::Postgres, Engine::MySql] {
        let (test, folder) = (TestDatabase::with(engine, &script).await, tempfile::tempdir().unwrap());
        let gateway = gateway(test.url(), &folder).await;
        let caller = gateway.authenticate(&Credential::Named("k".into())).unwrap();
        for (count, turns) in [(1, 101), (100, 51), (10_000, 9)] {
            let sql = format!("UPDATE account SET balance = balance + 1 WHERE id < {count}");
            let (mut direct, mut whole, before) = (Vec::new(), Vec::new(), thread_time());
            for _ in 0..turns {
                let start = Instant::now();
                test.execute(&sql).await;
                direct.push(start.elapsed());
                let (call, start) = (Call::new("execute_dml_sql", &[("sql", &sql)], Channel::Cli), Instant::now());
                let reply = gateway.call(&caller, &call).await.unwrap();
                whole.push(start.elapsed());
                assert!(matches!(&reply, Reply::Done(text) if text.contains("committed")), "{reply:?}");
            }
            let own = ((thread_time() - before) / turns).as_secs_f64() * 1000.0;
            let (name, direct, whole) = (format!("{engine:?}"), median(direct), median(whole));
            println!(
                "{name:10}{count:>7}{direct:>12.2}{whole:>12.2}{:>7.1}{own:>13.2}{:>7.1}",
                whole / direct,
                own / direct
            );
        }
        gateway.close().await;
    }
}
