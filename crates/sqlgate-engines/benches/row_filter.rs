//! What a row filter adds to a primary-key lookup in a million rows: compiling and running, on each live engine.

#![expect(clippy::unwrap_used, reason = "a benchmark stops at its first failure")]

use std::time::{Duration, Instant};

use sqlgate_compiler::schema::TableLookup;
use sqlgate_compiler::{Grant, GrantRules, Options, Snapshot, compile};
use sqlgate_engines::Caps;
use sqlgate_testkit::{Engine, PATIENCE, TestDatabase};

const LOOKUPS: [(&str, &str); 2] = [
    ("plain", "SELECT * FROM account WHERE id = @"),
    ("fenced", "SELECT * FROM account WHERE id = @ AND 100 / (balance + 1) >= 0"),
];

fn script() -> String {
    let digits = (0..10).map(|digit| format!("INSERT INTO digit VALUES ({digit});\n")).collect::<String>();
    format!(
        "CREATE TABLE digit (n INTEGER);\n{digits}\
         CREATE TABLE account (id INTEGER PRIMARY KEY, region VARCHAR(2), balance INTEGER, holder VARCHAR(20));
         INSERT INTO account SELECT a.n * 100000 + b.n * 10000 + c.n * 1000 + d.n * 100 + e.n * 10 + f.n,
           CASE WHEN f.n < 5 THEN 'EU' ELSE 'US' END, d.n, 'Some Holder'
         FROM digit a, digit b, digit c, digit d, digit e, digit f ORDER BY 1;\n"
    )
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let rules = GrantRules { tables: vec!["account".into()], ..GrantRules::default() };
    let filtered = GrantRules { row_filters: [("account".into(), "region = 'EU'".into())].into(), ..rules.clone() };
    let grants = [rules, filtered].map(|rules| Grant::new(rules).unwrap());
    println!("{:10}{:8}{:>16}{:>14}{:>8}", "engine", "lookup", "unfiltered, µs", "filtered, µs", "ratio");
    for engine in [Engine::Sqlite, Engine::Postgres, Engine::MySql, Engine::MariaDb, Engine::Firebird] {
        let test = TestDatabase::with(engine, &script()).await;
        let database = test.open();
        let tables = database.describe(&[TableLookup { schema: None, name: "account".into() }]).await.unwrap();
        let snapshot = Snapshot::new(database.server().await.unwrap(), tables);
        for (name, sql) in LOOKUPS {
            let mut times: [Vec<Duration>; 2] = Default::default();
            for turn in 0..4000 {
                // Ids that end in 0 pass the filter. The two keys take turns, and never ask for the same row.
                let (sql, start) = (sql.replace('@', &(turn * 7919 % 100_000 * 10).to_string()), Instant::now());
                let options = Options {
                    snapshot: Some(&snapshot),
                    row_cap: Some(1000),
                    ..Options::new(engine.dialect(), &grants[turn % 2])
                };
                let rows =
                    database.query(&compile(&sql, &options).unwrap().command, Caps::NONE, PATIENCE).await.unwrap();
                times[turn % 2].push(start.elapsed());
                assert_eq!(rows.row_count, 1);
            }
            let [open, filtered] = times.map(|mut times| {
                times.sort();
                times[times.len() / 2].as_secs_f64() * 1e6
            });
            println!("{:10}{name:8}{open:>16.1}{filtered:>14.1}{:>8.2}", format!("{engine:?}"), filtered / open);
        }
    }
}
