//! What only SQLite has: a file, functions that we supply, and a catalog kept as text.

use serde_json::json;
use sqlgate_compiler::schema::ReferentialAction;
use sqlgate_engines::{Caps, Class, Database, Settings};
use sqlgate_testkit::{Engine::Sqlite, PATIENCE, eventually};

use crate::support::{Fixture, exposed, lower};

#[tokio::test]
async fn a_missing_file_is_never_created() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("notes.txt"), "This is not a database, however long it may go on for.").unwrap();
    for name in ["missing.db", "notes.txt", "."] {
        let settings = Settings { base_dir: folder.path().into(), ..Settings::new(format!("sqlite:{name}")) };
        let database = Database::new(&settings).unwrap();
        assert_eq!(database.server().await.unwrap_err().class, Class::Unavailable, "{name}");
        assert_eq!(database.preview(PATIENCE).await.err().map(|error| error.class), Some(Class::Unavailable), "{name}");
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_replaced_file_is_reopened() {
    let fixture = Fixture::sample(Sqlite).await;
    let newer = Fixture::new(Sqlite, "CREATE TABLE item (id, name); INSERT INTO item VALUES (1, 'new')").await;
    assert_eq!(fixture.rows("SELECT name FROM item WHERE id = 1").await, json!([["one"]]));
    std::fs::rename(newer.database.address(), fixture.database.address()).unwrap();
    assert_eq!(fixture.rows("SELECT name FROM item WHERE id = 1").await, json!([["new"]]));
}

#[tokio::test]
async fn a_wait_for_a_lock_can_be_cancelled() {
    let fixture = Fixture::sample(Sqlite).await;
    let command = fixture.compile("SELECT id FROM item").await;
    fixture.raw.execute("BEGIN EXCLUSIVE").await;
    let error = fixture.database.query(&command, Caps::NONE, std::time::Duration::from_millis(100)).await.unwrap_err();
    assert_eq!(error.class, Class::Timeout);
    eventually("its place is free", async || fixture.database.statistics().in_use == 0).await;
    let (rows, ()) =
        tokio::join!(fixture.database.query(&command, Caps::NONE, PATIENCE), fixture.raw.execute("COMMIT"));
    assert_eq!(rows.unwrap().row_count, 3);
}

#[tokio::test]
async fn the_engine_is_a_second_wall() {
    let script = "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2);
        CREATE VIEW files AS SELECT * FROM pragma_database_list";
    let fixture = Fixture::new(Sqlite, script).await;
    assert!(fixture.error("SELECT * FROM files").await.message.contains("not authorized"));
    assert_eq!(
        fixture
            .capped("SELECT length(zeroblob(200000000) || 'x')", Caps { bytes: 65_536, ..Caps::NONE })
            .await
            .unwrap_err()
            .class,
        Class::RowTooLarge
    );

    let command = fixture.compile("SELECT b FROM t").await;
    fixture.raw.execute("DROP VIEW files; ALTER TABLE t DROP b").await;
    let error = fixture.database.query(&command, Caps::NONE, PATIENCE).await.unwrap_err();
    assert!(error.message.starts_with("no such column") && !error.message.contains("SELECT"), "{error:?}");
}

/// SQL for `count` times the letter a.
fn many(count: usize) -> String {
    format!("printf('%.{count}c', 'a')")
}

#[tokio::test]
async fn a_call_that_could_run_for_hours_is_refused() {
    let fixture = Fixture::sample(Sqlite).await;
    let (text, part) = ("v.text", format!("{} || 'b'", many(1_000_000)));
    for (call, said) in [
        (format!("instr({text}, {part})"), "too long"),
        (format!("replace({text}, {part}, '')"), "too long"),
        (format!("trim({text}, replace({part}, 'a', 'c') || 'a')"), "too long"),
        (format!("unhex({text}, {part})"), "too long"),
        (format!("json_patch(json_array({text}), json_array({part}))"), "too long"),
        (format!("{text} REGEXP '[ab]{{900}}c'"), "too long"),
        (format!("{text} LIKE '%' || {} || 'b'", many(40_000)), "no value over"),
        (format!("{text} GLOB '*' || {} || 'b'", many(40_000)), "no value over"),
        (format!("json_extract(json_array({text}){})", ", '$[#-1]'".repeat(900)), "no value over"),
        (vec![format!("max({text}) = min({text})"); 1500].join(", "), "no value over"),
    ] {
        let sql = format!("WITH v AS MATERIALIZED (SELECT hex(zeroblob(4500000)) AS text) SELECT {call} FROM v");
        let error = fixture.capped(&sql, Caps { bytes: 65_536, ..Caps::NONE }).await.unwrap_err();
        assert!(error.message.contains(said), "{call}: {error:?}");
    }
}

#[tokio::test]
async fn a_large_value_or_a_long_pattern_alone_is_answered() {
    let fixture = Fixture::sample(Sqlite).await;
    let (text, caps) = (format!("({} || 'b')", many(9_000_000)), Caps { bytes: 65_536, ..Caps::NONE });
    for (sql, expected) in [
        (
            format!("instr({text}, 'ab'), trim({text}, 'a'), {text} LIKE '%ab', {text} REGEXP 'b$'"),
            json!([[9_000_000, "b", 1, 1]]),
        ),
        // The long pattern is met after two rows have been taken.
        (
            format!("id, name LIKE iif(id < 3, '%', {}) FROM item ORDER BY id", many(5000)),
            json!([[1, 1], [2, 1], [3, 0]]),
        ),
        (format!("json_array_length(json_array(0{}))", ", 0".repeat(499)), json!([[500]])),
    ] {
        let rows = fixture.capped(&format!("SELECT {sql}"), caps).await.unwrap();
        assert_eq!(crate::support::parsed(&rows)["rows"], expected);
    }
}

/// SQLite copies a subquery's expression to each use, so the second statement has as many calls as the first.
#[tokio::test]
async fn a_row_of_thousands_of_slow_calls_is_refused() {
    let script = "CREATE TABLE t (s); INSERT INTO t VALUES (hex(zeroblob(1000000)))";
    let fixture = Fixture::new(Sqlite, script).await;
    let test = "s LIKE '%0000000000000000000001'";
    for sql in [
        format!("SELECT {} FROM t", vec![test; 1900].join(", ")),
        format!("SELECT {} FROM (SELECT {test} AS found FROM t)", vec!["found"; 1900].join(", ")),
        format!("SELECT {} FROM t", vec!["s + 1 + s"; 1900].join(", ")),
    ] {
        let command = fixture.compile(&sql).await;
        let answer = fixture.database.query(&command, Caps { bytes: 1 << 20, ..Caps::NONE }, PATIENCE).await;
        assert!(answer.unwrap_err().message.contains("no value over"), "{sql:.60}");
    }
}

#[tokio::test]
async fn a_long_list_or_a_few_patterns_leave_room_for_large_values() {
    let script = "CREATE TABLE t (id, s); INSERT INTO t VALUES (1, hex(zeroblob(4000000)))";
    let fixture = Fixture::new(Sqlite, script).await;
    let ids: Vec<_> = (0..10_000).map(|id| id.to_string()).collect();
    let patterns: Vec<_> = (0..20).map(|n| format!("s LIKE '%word{n}%'")).collect();
    let sql = format!("SELECT length(s) FROM t WHERE id IN ({}) AND NOT ({})", ids.join(", "), patterns.join(" OR "));
    let rows = fixture.capped(&sql, Caps { bytes: 65_536, ..Caps::NONE }).await.unwrap();
    assert_eq!(crate::support::parsed(&rows)["rows"], json!([[8_000_000]]));
}

#[tokio::test]
async fn temporary_files_are_bounded() {
    let fixture = Fixture::sample(Sqlite).await;
    let values = |count: u32| format!("SELECT value || zeroblob(20000) AS v FROM generate_series(1, {count})");
    let uses = |count| {
        [
            format!("SELECT count(*) FROM (SELECT DISTINCT v FROM ({}))", values(count)),
            format!("SELECT count(*) FROM (SELECT 1 FROM ({}) GROUP BY v)", values(count)),
            format!("WITH m AS MATERIALIZED ({}) SELECT count(v) FROM m", values(count)),
        ]
    };
    for (large, modest) in uses(20_000).into_iter().zip(uses(1500)) {
        let error = fixture.error(&large).await;
        assert_eq!(error.message, "The query needs more temporary disk space than SQLite is given", "{large}");
        // This too needs some of the shared space, so the last query gave all of it back.
        assert_eq!(fixture.rows(&modest).await, json!([[1500]]));
    }
}

#[tokio::test]
async fn a_timeout_stops_rows_of_slow_calls() {
    let script = "CREATE TABLE t (s); INSERT INTO t VALUES (hex(zeroblob(50000)))";
    let fixture = Fixture::new(Sqlite, script).await;
    let tests = ["s LIKE '%000000000000000000001' || value"; 10].join(" OR ");
    let command = fixture.compile(&format!("SELECT count(*) FROM t, generate_series(1, 1000000) WHERE {tests}")).await;
    let caps = Caps { bytes: 1 << 20, ..Caps::NONE };
    let error = fixture.database.query(&command, caps, std::time::Duration::from_millis(300)).await.unwrap_err();
    assert_eq!(error.class, Class::Timeout);
    // A query that still ran would hold its lock on the file.
    let writer = rusqlite::Connection::open(fixture.database.address()).unwrap();
    writer.busy_timeout(std::time::Duration::ZERO).unwrap();
    eventually("the query has stopped", async || writer.execute_batch("BEGIN EXCLUSIVE").is_ok()).await;
}

#[tokio::test]
async fn text_that_is_not_utf8_is_shown_but_never_previewed() {
    let fixture = Fixture::new(Sqlite, "CREATE TABLE t (s TEXT); INSERT INTO t VALUES (CAST(x'61e9' AS TEXT))").await;
    assert_eq!(fixture.rows("SELECT s FROM t").await, json!([["a\u{fffd}"]]));
    let exact = fixture.database.query_values(&fixture.compile("SELECT s FROM t").await, Caps::NONE, PATIENCE).await;
    assert!(exact.unwrap_err().message.contains("UTF-8"));
}

#[tokio::test]
async fn a_schema_that_is_not_utf8_can_be_read() {
    let script = "CREATE TABLE t (s DEFAULT 'x'); INSERT INTO t VALUES (1); PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = replace(sql, 'x', CAST(x'e9' AS TEXT))";
    let fixture = Fixture::new(Sqlite, script).await;
    assert_eq!(fixture.table("t").await.columns[0].default.as_deref(), Some("'\u{fffd}'"));
    assert_eq!(fixture.rows("SELECT s FROM t").await, json!([[1]]));
}

#[tokio::test]
async fn the_shells_functions_are_there() {
    let fixture = Fixture::sample(Sqlite).await;
    let cases = [
        (
            "floor(-1.5), ceil(2), ceiling('2.5'), trunc(' 7 '), floor('x'), floor(x'31')",
            json!([-2.0, 2, 3.0, 7, null, null]),
        ),
        (
            "sqrt(16), sqrt(-1), sqrt('inf'), ln(0), log(100), log(2, 8), log(1, 8)",
            json!([4.0, null, null, null, 2.0, 3.0, null]),
        ),
        (
            "pow(2, 10), mod(-7, 2), mod(1, 0), exp(1000), degrees(pi()), acos(2)",
            json!([1024.0, -1.0, null, "Infinity", 180.0, null]),
        ),
        ("'abc' REGEXP '^a.c$', 'abc' REGEXP 'B', 123 REGEXP '2', NULL REGEXP 'a'", json!([1, 0, 1, null])),
        (
            "median(n), percentile(n, 25), percentile_cont(n, 1), percentile_disc(n, 0.5), median(NULL) FROM digit",
            json!([4.5, 2.25, 9.0, 4.0, null]),
        ),
        ("median(n) OVER (ORDER BY n ROWS 3 PRECEDING) FROM digit ORDER BY n DESC LIMIT 1", json!([7.5])),
        ("group_concat(value) FROM generate_series(1, 10, 4)", json!(["1,5,9"])),
        ("group_concat(value) FROM generate_series(10, 1, -4)", json!(["10,6,2"])),
        ("count(*) FROM generate_series(9223372036854775806, 9223372036854775807)", json!([2])),
        ("count(*) FROM generate_series(1, NULL)", json!([0])),
        ("count(*) FROM item, generate_series(1, item.id)", json!([6])),
    ];
    for (sql, expected) in cases {
        assert_eq!(fixture.rows(&format!("SELECT {sql}")).await, json!([expected]), "{sql}");
    }
    for sql in ["SELECT 'a' REGEXP '('", "SELECT median(name) FROM item", "SELECT percentile(n, 101) FROM digit"] {
        assert_eq!(fixture.error(sql).await.class, Class::Other, "{sql}");
    }
}

#[tokio::test]
async fn virtual_tables_can_be_read() {
    let script = "CREATE TABLE doc (id INTEGER PRIMARY KEY, body); INSERT INTO doc VALUES (1, 'red fox'), (2, 'hen');
        CREATE TABLE body (id); CREATE VIRTUAL TABLE ft USING fts5(body, content = 'doc', content_rowid = id);
        INSERT INTO ft (ft) VALUES ('rebuild'); CREATE VIRTUAL TABLE words USING fts5vocab(ft, row);
        CREATE VIRTUAL TABLE old USING fts4(s); INSERT INTO old VALUES ('hen');
        CREATE VIRTUAL TABLE box USING rtree(id, low, high); INSERT INTO box VALUES (7, 1, 2)";
    let fixture = Fixture::new(Sqlite, script).await;
    // On a connection that has not met them while reading the catalog.
    for (sql, expected) in [
        ("SELECT rowid FROM ft WHERE ft MATCH 'fox'", 1),
        ("SELECT count(*) FROM words", 3),
        ("SELECT count(*) FROM old WHERE s MATCH 'hen'", 1),
        ("SELECT id FROM box WHERE low < 5", 7),
    ] {
        let rows = fixture.raw.open().query(&fixture.compile(sql).await, Caps::NONE, PATIENCE).await;
        assert_eq!(crate::support::parsed(&rows.unwrap())["rows"], json!([[expected]]), "{sql}");
    }
    let tables = fixture.database.tables().await.unwrap();
    let visible = tables.iter().filter(|table| !table.system).map(|table| &table.id.name);
    assert_eq!(lower(visible), ["body", "box", "doc", "ft", "old", "words"]);
    let words = fixture.table("words").await;
    assert!(exposed(&words) == ["doc", "ft"] && words.unwritable.is_some(), "{words:?}");
}

#[tokio::test]
async fn a_view_exposes_its_sources_however_it_names_them() {
    let script = r#"CREATE TABLE a (x); CREATE TABLE [b b] (x); CREATE TABLE "c""" (x); CREATE TABLE d (x); CREATE TABLE e (x);
        CREATE TABLE x (x); CREATE TABLE gone (x); CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone;
        CREATE VIEW v AS SELECT 1, x /* FROM x */ FROM (SELECT 1 AS y, 2 AS z) s, (main.A NATURAL JOIN `b b`) -- JOIN x
            JOIN 'c"' USING (x) WHERE x IN d AND coalesce(1, x) AND EXISTS (SELECT x FROM/**/e) ORDER BY 1, x"#;
    let fixture = Fixture::new(Sqlite, script).await;
    assert_eq!(exposed(&fixture.table("v").await), ["a", "b b", "c\"", "d", "e"]);
    assert_eq!(fixture.table("broken").await.columns, []);
    assert!(fixture.database.column_names().await.is_ok() && fixture.table("sqlite_master").await.system);
}

#[tokio::test]
async fn keys_and_row_ids_are_described() {
    let script = "CREATE TABLE Parent (Id INTEGER PRIMARY KEY, twice AS (Id * 2));
        CREATE TABLE child (code TEXT PRIMARY KEY, rowid, p REFERENCES PARENT ON UPDATE SET NULL, q REFERENCES gone);
        CREATE UNIQUE INDEX partly ON child (p) WHERE p > 0; CREATE UNIQUE INDEX computed ON child (q, -p);
        CREATE TABLE bare (id INTEGER PRIMARY KEY) WITHOUT ROWID";
    let fixture = Fixture::new(Sqlite, script).await;
    let (parent, child) = (fixture.table("parent").await, fixture.table("child").await);
    assert!(parent.columns[0].row_id && parent.columns[0].identity && parent.columns[1].generated);
    let [key] = &child.foreign_keys[..] else { panic!("{child:?}") };
    assert_eq!((&key.referenced_table, key.referenced_columns[0].as_str()), (&parent.id, "Id"));
    assert_eq!(key.on_update, ReferentialAction::SetNull);
    // A primary key that is not the row id may hold NULL.
    assert!(child.columns[0].nullable && child.unique_keys.is_empty());
    let hidden = child.columns.last().unwrap();
    assert!(hidden.name == "_rowid_" && hidden.row_id && hidden.implicit);
    let [id] = fixture.table("bare").await.columns.try_into().unwrap();
    assert!(!id.row_id && !id.nullable);
}

#[tokio::test]
async fn a_view_may_use_double_quoted_strings() {
    let script = r#"CREATE TABLE t (s); INSERT INTO t VALUES ('a'), ('b');
        CREATE VIEW v AS SELECT s, "x" AS x FROM t WHERE s <> "b""#;
    assert_eq!(Fixture::new(Sqlite, script).await.rows("SELECT * FROM v").await, json!([["a", "x"]]));
}
