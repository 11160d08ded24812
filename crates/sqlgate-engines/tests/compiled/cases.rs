//! The compiler's text-file cases: each accepted one gives what its original text gives on a copy of the database
//! that holds only what the key may see.
//!
//! A test server may refuse a case both as it is written and as it is compiled, because it is too old for a construct
//! or lacks a full-text index. Such a case proves nothing here, and must be listed in `skipped/ENGINE.txt`.
//! `SQLGATE_BLESS=1` rewrites those lists.

use std::path::PathBuf;

use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::case_file;
use crate::gate::{Gate, normal, sorted};

on_engines!(all: accepted_cases_keep_their_answers);

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Everything,
    VisibleToKey,
}

fn script(contents: Contents) -> String {
    let mut script = String::from(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, name VARCHAR(40), price NUMERIC(10, 2), kind VARCHAR(10), added DATE);
         CREATE TABLE sale (id INTEGER PRIMARY KEY, item_id INTEGER, staff_id INTEGER, qty INTEGER);\n",
    );
    let hidden = |text: &'static str| if contents == Contents::Everything { text } else { "" };
    script += &format!(
        "CREATE TABLE staff (id INTEGER PRIMARY KEY, name VARCHAR(40), {}email VARCHAR(60), boss INTEGER);\n",
        hidden("salary INTEGER, ")
    );
    script += hidden(
        "CREATE TABLE vault (id INTEGER PRIMARY KEY, secret VARCHAR(40));\nINSERT INTO vault VALUES (1, 'hush');\n",
    );
    let items = [
        "1, 'bolt', 0.25, 'part', '2024-01-31'",
        "2, 'Nut', 1.75, 'part', '2024-02-29'",
        "3, 'top-spin', 12.50, 'toy', NULL",
        "5, 'glue', NULL, NULL, '2023-12-31'",
    ];
    let sales = ["1, 1, 1, 3", "2, 1, 2, 1", "3, 3, 2, 8", "4, 2, NULL, 1", "6, NULL, 3, 4"];
    let staff = [
        "1, 'Ada', {}'ada@example.com', NULL",
        "2, 'Bo', {}NULL, 1",
        "3, 'Cy', {}'cy@example.org', 2",
        "4, 'Di', {}'di', 2",
    ];
    for (table, rows) in [("item", &items[..]), ("sale", &sales), ("staff", &staff)] {
        rows.iter()
            .for_each(|row| script += &format!("INSERT INTO {table} VALUES ({});\n", row.replace("{}", hidden("2, "))));
    }
    script
}

async fn accepted_cases_keep_their_answers(engine: Engine) {
    let name = engine.dialect().name;
    let whole = TestDatabase::with(engine, &script(Contents::Everything)).await;
    let copy = TestDatabase::with(engine, &script(Contents::VisibleToKey)).await;
    let gate = Gate::open(&whole).await;
    let grant = case_file::grant();
    if engine == Engine::MariaDb {
        // The test server's defaults change how text is read, to prove that our sessions do not depend on them.
        copy.execute("SET sql_mode = 'STRICT_TRANS_TABLES'").await;
    }
    let mut compared = 0;
    let mut failures = Vec::new();
    let mut skipped = Vec::new();
    for (sql, expected) in case_file::read(name) {
        if expected.is_none_or(|expected| expected.starts_with("=> refused")) {
            continue;
        }
        let ours = gate.query(&sql, &grant).await;
        let theirs = copy.try_query(&sql).await.map(normal);
        let same = match (&ours, &theirs) {
            (Ok(Ok(ours)), Ok(theirs)) if sql.contains("ORDER BY") => ours == theirs,
            (Ok(Ok(ours)), Ok(theirs)) => sorted(ours.clone()) == sorted(theirs.clone()),
            (Err(_) | Ok(Err(_)), Err(error)) => {
                skipped.push(Skipped { sql, error: error.to_string() });
                continue;
            }
            _ => false,
        };
        compared += 1;
        if !same {
            failures.push(format!("{sql}\n  ours:   {ours:?}\n  theirs: {theirs:?}"));
        }
    }
    assert!(compared >= 20 && failures.is_empty(), "{} of {compared} differ:\n{}", failures.len(), failures.join("\n"));
    assert_listed(engine, &skipped);
}

/// A case that the server refuses as it is written, with the server's error.
struct Skipped {
    sql: String,
    error: String,
}

/// Fails if a case was skipped that the engine's list does not hold. A newer server may skip fewer.
fn assert_listed(engine: Engine, skipped: &[Skipped]) {
    let server = if engine == Engine::PgBouncer { Engine::Postgres } else { engine };
    let name = format!("{server:?}").to_lowercase();
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/compiled/skipped/{name}.txt"));
    if std::env::var_os("SQLGATE_BLESS").is_some() {
        let cases: Vec<_> = skipped.iter().map(|case| format!("{}\n", case.sql)).collect();
        for case in skipped {
            println!("{name} skips {}\n  {}", case.sql, case.error);
        }
        return std::fs::write(path, cases.join("\n")).unwrap();
    }
    let list = std::fs::read_to_string(&path).unwrap();
    let listed: Vec<_> = list.trim_end().split("\n\n").collect();
    let unlisted = skipped.iter().filter(|case| !listed.contains(&case.sql.as_str()));
    let report: Vec<_> = unlisted.map(|case| format!("{}\n  {}", case.sql, case.error)).collect();
    assert!(report.is_empty(), "refused, and not listed in {}:\n{}", path.display(), report.join("\n"));
}
