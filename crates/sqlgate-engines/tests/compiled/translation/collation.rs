//! Columns whose collation ignores case or trailing spaces, read in a dialect that does not, and the reverse.

use sqlgate_compiler::{Argument, Dialect, Family, Grant, Options, Parameter, Type, Value, compile, dialect};
use sqlgate_engines::Caps;
use sqlgate_testkit::{Engine, PATIENCE, TestDatabase, on_engines};

use crate::gate::{Gate, sorted};

on_engines!([sqlite, postgres, mysql, mariadb]: an_exact_source_stays_exact, arguments_are_compared_exactly);
on_engines!([sqlite, postgres, mysql, mariadb, firebird]: firebirds_groups_ignore_trailing_spaces);
on_engines!([mysql, mariadb]: the_index_is_still_used);
on_engines!([sqlite, postgres, firebird]: labels_keep_a_case_blind_sources_order);

/// Each with the rows that PostgreSQL gives, in sorted order.
const EXACT: &[(&str, &str)] = &[
    ("SELECT id FROM person WHERE login = 'bob'", "1; 4"),
    ("SELECT id FROM person WHERE 'bob' = login", "1; 4"),
    ("SELECT id FROM person WHERE login <> 'bob'", "2; 3; 5"),
    ("SELECT id FROM person WHERE login IN ('Bob', 'ANN')", "2"),
    ("SELECT id FROM person WHERE login NOT IN ('bob', 'ann')", "2; 3"),
    ("SELECT id FROM person WHERE login BETWEEN 'bob' AND 'bob'", "1; 4"),
    ("SELECT id FROM person WHERE login IS DISTINCT FROM 'bob'", "2; 3; 5; 6"),
    ("SELECT id FROM person WHERE login LIKE 'bo%'", "1; 3; 4"),
    ("SELECT id FROM person WHERE login NOT LIKE 'bob'", "2; 3; 5"),
    ("SELECT id FROM person WHERE coalesce(login, 'BOB') = 'Bob'", "2"),
    ("SELECT id FROM person WHERE upper(login) = 'bob'", ""),
    ("SELECT id FROM person WHERE strpos(login, 'B') = 1", "2"),
    ("SELECT sum(CASE login WHEN 'Bob' THEN id END), count(nullif(login, 'bob')) FROM person", "2, 3"),
    ("SELECT a.id, b.id FROM person a JOIN person b ON a.login = b.login AND a.id < b.id", "1, 4"),
    ("SELECT b.id FROM person a JOIN person b USING (login) WHERE a.id = 2", "2"),
    ("SELECT id FROM person WHERE login IN (SELECT login FROM person WHERE id = 2)", "2"),
    ("SELECT id FROM person WHERE login NOT IN (SELECT login FROM person WHERE id = 1)", "2; 3; 5"),
    ("SELECT id FROM person WHERE rtrim(login) IN (SELECT DISTINCT login FROM person WHERE id < 2)", "1; 3; 4"),
    ("SELECT id FROM (SELECT id, login AS name FROM person) m WHERE name = 'Bob'", "2"),
    ("SELECT DISTINCT login FROM person WHERE id < 5 ORDER BY login", "Bob; bob; bob "),
    ("SELECT DISTINCT substr(login, 1, 1), 7 FROM person WHERE id < 5", "B, 7; b, 7"),
    ("SELECT DISTINCT login, count(*) FROM person WHERE id < 5 GROUP BY login", "Bob, 1; bob, 2; bob , 1"),
    (
        "SELECT min(id) FROM (SELECT DISTINCT ON (login) id FROM person ORDER BY login, id) m GROUP BY id",
        "1; 2; 3; 5; 6",
    ),
    ("SELECT count(DISTINCT login) FROM person", "4"),
    ("SELECT login, count(*) FROM person GROUP BY login HAVING login <> 'bob ' ORDER BY 1", "Bob, 1; ann, 1; bob, 2"),
    ("SELECT substr(login, 1, 1), count(*) FROM person WHERE id < 5 GROUP BY 1 ORDER BY 1", "B, 1; b, 3"),
    ("SELECT count(*) FROM person WHERE id < 5 GROUP BY ROLLUP (login)", "1; 1; 2; 4"),
    ("SELECT id, count(*) OVER (PARTITION BY login) FROM person WHERE id < 5", "1, 2; 2, 1; 3, 1; 4, 2"),
    ("SELECT max(r) FROM (SELECT dense_rank() OVER (ORDER BY login) r FROM person WHERE id < 5) m", "3"),
    ("SELECT login FROM person WHERE id < 3 UNION SELECT 'BOB' UNION SELECT 'bob' ORDER BY 1", "BOB; Bob; bob"),
    ("SELECT login FROM person WHERE id < 5 EXCEPT SELECT login FROM person WHERE id = 1", "Bob; bob "),
    ("SELECT login FROM person INTERSECT SELECT login FROM person WHERE id = 2", "Bob"),
];

/// `login` is indexed, and has the engine's usual collation that ignores case, unless `exact`.
async fn people(engine: Engine, exact: bool) -> TestDatabase {
    let (prelude, login) = match engine {
        _ if exact => ("", "VARCHAR(20)"),
        Engine::Sqlite => ("", "VARCHAR(20) COLLATE NOCASE"),
        Engine::Postgres => (
            "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);\n",
            "VARCHAR(20) COLLATE blind",
        ),
        Engine::Firebird => ("", "VARCHAR(20) CHARACTER SET UTF8 COLLATE UNICODE_CI"),
        _ => ("", "VARCHAR(20) COLLATE utf8mb4_general_ci"),
    };
    let mut script = format!(
        "{prelude}CREATE TABLE person (id INTEGER PRIMARY KEY, login {login});\nCREATE INDEX by_login ON person (login)"
    );
    for (id, login) in (1..).zip(["'bob'", "'Bob'", "'bob '", "'bob'", "'ann'", "NULL"]) {
        script += &format!(";\nINSERT INTO person VALUES ({id}, {login})");
    }
    TestDatabase::with(engine, &script).await
}

/// The rows in sorted order, or the refusal or the error.
async fn answer(gate: &Gate, source: &'static Dialect, sql: &str) -> String {
    match gate.query_in(source, sql, &Grant::read_all()).await.flatten() {
        Ok(rows) => sorted(rows).iter().map(|row| row.join(", ")).collect::<Vec<_>>().join("; "),
        Err(error) => error,
    }
}

async fn assert_exact(gate: &Gate, source: &'static Dialect) {
    let mut wrong = Vec::new();
    for (sql, expected) in EXACT {
        // These are PostgreSQL's alone, and SQLite's LIKE ignores case.
        if source != &dialect::POSTGRES && ["LIKE", "strpos", "DISTINCT ON", "ROLLUP"].iter().any(|it| sql.contains(it))
        {
            continue;
        }
        let got = answer(gate, source, sql).await;
        wrong.extend((got != *expected).then(|| format!("{sql}\n  {got:?}, not {expected:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn exact_source(engine: Engine) -> &'static Dialect {
    if engine == Engine::Postgres { &dialect::SQLITE } else { &dialect::POSTGRES }
}

async fn an_exact_source_stays_exact(engine: Engine) {
    let database = people(engine, false).await;
    assert_exact(&Gate::open(&database).await, exact_source(engine)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_expected_rows_are_postgresqls_own() {
    let database = people(Engine::Postgres, true).await;
    assert_exact(&Gate::open(&database).await, &dialect::POSTGRES).await;
}

#[tokio::test]
#[ignore = "needs Firebird"]
async fn firebird_keeps_trailing_spaces_apart_and_refuses_a_column_that_ignores_case() {
    let database = people(Engine::Firebird, true).await;
    assert_exact(&Gate::open(&database).await, &dialect::POSTGRES).await;
    let database = people(Engine::Firebird, false).await;
    let refusal = answer(&Gate::open(&database).await, &dialect::POSTGRES, EXACT[0].0).await;
    assert!(refusal.starts_with("capability.translation") && refusal.contains("collation"), "{refusal}");
}

async fn arguments_are_compared_exactly(engine: Engine) {
    let database = people(engine, false).await;
    let gate = Gate::open(&database).await;
    let text = |text: &str| Parameter { value: Value::Text(text.into()), ty: Type::of(Family::Text) };
    let arguments = [
        Argument { name: "one".into(), values: vec![text("Bob")], list: false },
        Argument { name: "many".into(), values: vec![text("Bob"), text("ANN")], list: true },
    ];
    let grant = Grant::read_all();
    let target =
        Options { snapshot: Some(&gate.snapshot), arguments: &arguments, ..Options::new(engine.dialect(), &grant) };
    for condition in ["login = {{one}}", "login IN ({{many}})", "NOT login <> {{one}}"] {
        let sql = format!("SELECT id FROM person WHERE {condition}");
        let plan = compile(&sql, &Options { source: exact_source(engine), ..target }).unwrap();
        let found = database.open().query_values(&plan.command, Caps::NONE, PATIENCE).await.unwrap();
        assert_eq!(found.rows, [[Value::Integer(2)]], "{condition}");
    }
}

async fn the_index_is_still_used(engine: Engine) {
    let database = people(engine, false).await;
    let rows: Vec<_> = (10..2000).map(|id| format!("({id}, 'user{id}')")).collect();
    database.execute(&format!("INSERT INTO person VALUES {}", rows.join(", "))).await;
    let gate = Gate::open(&database).await;
    let grant = Grant::read_all();
    let options = Options {
        source: &dialect::POSTGRES,
        snapshot: Some(&gate.snapshot),
        ..Options::new(engine.dialect(), &grant)
    };
    for condition in ["login = 'bob'", "login IN ('bob', 'ann')", "login LIKE 'bo%'", "login < 'c'"] {
        let plan = compile(&format!("SELECT id FROM person WHERE {condition}"), &options).unwrap();
        let steps = database.query(&format!("EXPLAIN FORMAT=TRADITIONAL {}", plan.command.sql())).await;
        assert!(steps[0].iter().any(|cell| cell == "ref" || cell == "range"), "{condition}: {steps:?}");
    }
}

async fn labels_keep_a_case_blind_sources_order(engine: Engine) {
    let database = people(engine, true).await;
    let gate = Gate::open(&database).await;
    let first = "SELECT CASE WHEN id = 1 THEN 'Zed' ELSE 'abe' END AS label FROM person GROUP BY 1 ORDER BY 1 LIMIT 1";
    assert_eq!(answer(&gate, &dialect::MYSQL, first).await, "abe");
    for refused in [
        "SELECT 'a' UNION SELECT 'A'",
        "SELECT count(*) FROM person GROUP BY if(id = 1, 'high', 'High')",
        "SELECT max(CASE WHEN id = 1 THEN 'Zed' ELSE 'abe' END) FROM person",
    ] {
        assert!(answer(&gate, &dialect::MYSQL, refused).await.contains("letter case"), "{refused}");
    }
}

async fn firebirds_groups_ignore_trailing_spaces(engine: Engine) {
    let database = people(engine, true).await;
    let gate = Gate::open(&database).await;
    for (sql, expected) in [
        ("SELECT trim(login), count(*) FROM person WHERE id < 5 GROUP BY login ORDER BY login", "Bob, 1; bob, 3"),
        ("SELECT count(*) FROM (SELECT DISTINCT login FROM person) p", "4"),
        ("SELECT count(DISTINCT login) FROM person", "3"),
        ("SELECT count(*) OVER (PARTITION BY login) FROM person WHERE id < 4", "1; 2; 2"),
        (
            "SELECT count(*) FROM (SELECT login FROM person WHERE id = 1 UNION SELECT login FROM person WHERE id = 3) p",
            "1",
        ),
        ("SELECT login FROM person WHERE id = 3 GROUP BY login", "bob "),
    ] {
        assert_eq!(answer(&gate, &dialect::FIREBIRD, sql).await, expected, "{sql}");
    }
}
