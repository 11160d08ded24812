//! Values that the target holds, and the source could not, or not in that form.

use sqlgate_compiler::{Grant, dialect};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use super::Site;
use crate::gate::Gate;

on_engines!([sqlite, mysql, mariadb, firebird]: a_date_that_the_target_lacks_is_an_error_and_not_null);

async fn a_date_that_the_target_lacks_is_an_error_and_not_null(engine: Engine) {
    let site = Site::open(engine).await;
    for date in ["dt + 3000000", "ts - INTERVAL '3000 years'", "DATE '9999-12-31' + 1", "make_date(id * 4000, 1, 1)"] {
        let answer = site.run(&format!("SELECT {date} FROM edge WHERE id = 3"), &dialect::POSTGRES).await;
        assert!(matches!(answer, Some(Err(_))), "{date}: {answer:?}");
    }
}

#[tokio::test]
async fn sqlite_timestamps_in_mixed_forms_sort_and_group_by_time() {
    let script = "CREATE TABLE visit (id INTEGER PRIMARY KEY, at TIMESTAMP);
        INSERT INTO visit VALUES (1, '2024-01-01T08:00:00'), (2, '2024-01-01 09:00:00'), (3, '2024-01-01 08:00:00.000')";
    let database = TestDatabase::with(Engine::Sqlite, script).await;
    let cases = [
        ("SELECT id FROM visit ORDER BY at, id", "1; 3; 2"),
        ("SELECT id, at FROM visit ORDER BY 2 DESC LIMIT 1", "2, 2024-01-01 09:00:00"),
        ("SELECT count(*) FROM visit GROUP BY at ORDER BY at", "2; 1"),
        ("SELECT count(DISTINCT at), max(at) FROM visit", "2, 2024-01-01 09:00:00"),
        ("SELECT DISTINCT at FROM visit ORDER BY 1", "2024-01-01 08:00:00; 2024-01-01 09:00:00"),
        ("SELECT DISTINCT ON (at) id FROM visit ORDER BY at, id", "1; 2"),
        (
            "SELECT rank() OVER (ORDER BY at), count(*) OVER (PARTITION BY at) FROM visit ORDER BY id",
            "1, 2; 3, 1; 1, 2",
        ),
        ("SELECT at FROM visit EXCEPT SELECT at FROM visit WHERE id = 1", "2024-01-01 09:00:00"),
        (
            "SELECT id, at FROM visit UNION ALL SELECT 4, NULL ORDER BY 2 DESC OFFSET 1 LIMIT 1",
            "2, 2024-01-01 09:00:00",
        ),
    ];
    assert_answers(&database, &cases).await;
}

#[tokio::test]
#[ignore = "needs Firebird"]
async fn firebird_blobs_sort_and_group_by_their_text() {
    let script = "CREATE TABLE note (id INTEGER PRIMARY KEY, body BLOB SUB_TYPE TEXT);
        INSERT INTO note VALUES (1, 'b');\nINSERT INTO note VALUES (2, 'a');\nINSERT INTO note VALUES (3, 'b')";
    let cases = [
        ("SELECT id FROM note ORDER BY upper(body), id", "2; 1; 3"),
        ("SELECT body, count(*) FROM note GROUP BY body ORDER BY 1", "a, 1; b, 2"),
        ("SELECT body FROM note UNION SELECT 'a' ORDER BY 1", "a; b"),
    ];
    assert_answers(&TestDatabase::with(Engine::Firebird, script).await, &cases).await;
}

async fn assert_answers(database: &TestDatabase, cases: &[(&str, &str)]) {
    let gate = Gate::open(database).await;
    for (sql, expected) in cases {
        let rows = gate.query_in(&dialect::POSTGRES, sql, &Grant::read_all()).await.unwrap().unwrap();
        assert_eq!(rows.iter().map(|row| row.join(", ")).collect::<Vec<_>>().join("; "), *expected, "{sql}");
    }
}
