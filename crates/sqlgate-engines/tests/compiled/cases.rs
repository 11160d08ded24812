//! The compiler's text-file cases: each accepted one gives what its original text gives on a copy of the database
//! that holds only what the key may see.

use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::case_file;
use crate::gate::{Gate, normal, sorted};

on_engines!(all: accepted_cases_keep_their_answers);

fn script(whole: bool) -> String {
    let mut script = String::from(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, name VARCHAR(40), price NUMERIC(10, 2), kind VARCHAR(10), added DATE);
         CREATE TABLE sale (id INTEGER PRIMARY KEY, item_id INTEGER, staff_id INTEGER, qty INTEGER);\n",
    );
    let salary = |text: &'static str| if whole { text } else { "" };
    script += &format!(
        "CREATE TABLE staff (id INTEGER PRIMARY KEY, name VARCHAR(40), {}email VARCHAR(60), boss INTEGER);\n",
        salary("salary INTEGER, ")
    );
    script += salary(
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
            .for_each(|row| script += &format!("INSERT INTO {table} VALUES ({});\n", row.replace("{}", salary("2, "))));
    }
    script
}

async fn accepted_cases_keep_their_answers(engine: Engine) {
    let name = engine.dialect().name;
    let (whole, copy) =
        (TestDatabase::with(engine, &script(true)).await, TestDatabase::with(engine, &script(false)).await);
    let (gate, grant) = (Gate::open(&whole).await, case_file::grant());
    if engine == Engine::MariaDb {
        // The test server's defaults change how text is read, to prove that our sessions do not depend on them.
        copy.execute("SET sql_mode = 'STRICT_TRANS_TABLES'").await;
    }
    let (mut compared, mut failures) = (0, Vec::new());
    for (sql, expected) in case_file::read(name) {
        if expected.is_none_or(|expected| expected.starts_with("=> refused")) {
            continue;
        }
        let (ours, theirs) = (gate.query(&sql, &grant).await, copy.try_query(&sql).await.map(normal));
        let same = match (&ours, &theirs) {
            (Ok(Ok(ours)), Ok(theirs)) if sql.contains("ORDER BY") => ours == theirs,
            (Ok(Ok(ours)), Ok(theirs)) => sorted(ours.clone()) == sorted(theirs.clone()),
            // The files are for the newest servers, so this one may lack a construct. Then both must say so.
            (Err(_) | Ok(Err(_)), Err(_)) => continue,
            _ => false,
        };
        compared += 1;
        if !same {
            failures.push(format!("{sql}\n  ours:   {ours:?}\n  theirs: {theirs:?}"));
        }
    }
    assert!(compared >= 20 && failures.is_empty(), "{} of {compared} differ:\n{}", failures.len(), failures.join("\n"));
}
