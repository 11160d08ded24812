//! What the catalog tells a write: checks, conflict clauses, columns that cannot be read back, and who may write.

mod foreign_keys;
mod triggers;

use sqlgate_testkit::{Engine, on_engines};

use crate::mysql::log_in_with;
use crate::support::Fixture;

on_engines!(all: enforced_checks_are_listed);
on_engines!([sqlite]: conflict_clauses_are_found);
on_engines!([postgres, mysql, mariadb]: a_column_without_select_is_unreadable);
on_engines!([firebird]: an_array_is_unreadable);
on_engines!([mysql, mariadb]: character_sets_that_lose_text_are_flagged);
on_engines!([postgres, mysql, mariadb, firebird]: only_a_login_with_a_privilege_may_write);

/// Reopens the fixture with a new login that has no privilege, and returns its name.
async fn log_in_anew(fixture: &mut Fixture) -> String {
    let user = fixture.raw.name().to_owned();
    let (creation, administrator) = match fixture.raw.engine {
        Engine::Postgres => (format!("CREATE ROLE {user} LOGIN PASSWORD 'p'"), "//postgres"),
        Engine::Firebird => (format!("CREATE USER {user} PASSWORD 'p'"), "//SYSDBA"),
        _ => {
            log_in_with(fixture, "p", "GRANT SHOW VIEW ON $db.* TO $user").await;
            return user;
        }
    };
    fixture.raw.execute(&creation).await;
    fixture.reopen(|settings| {
        settings.url = settings.url.replacen(administrator, &format!("//{user}"), 1);
        settings.password = Some("p".into());
    });
    user
}

async fn enforced_checks_are_listed(engine: Engine) {
    let script = "CREATE TABLE t (n INTEGER, s VARCHAR(20) DEFAULT 'CHECK (0)', /* CHECK (1) */
        CONSTRAINT a_sign CHECK (n > (0)), CONSTRAINT b_text CHECK (s <> 'it''s é)'))";
    let fixture = Fixture::new(engine, script).await;
    match engine {
        Engine::MySql => fixture.raw.execute("ALTER TABLE t ADD CHECK (n > 5) NOT ENFORCED").await,
        Engine::Postgres if is_postgres_18(&fixture).await => {
            fixture.raw.execute("ALTER TABLE t ADD CHECK (n > 5) NOT ENFORCED").await;
        }
        _ => {}
    }
    let checks = fixture.table("t").await.checks;
    assert_eq!(checks.iter().map(|check| check.name.to_lowercase()).collect::<Vec<_>>(), ["a_sign", "b_text"]);

    // Each condition is SQL that the engine reads as it meant it.
    fixture.raw.execute("CREATE TABLE u (n INTEGER, s VARCHAR(20));\nINSERT INTO u VALUES (1, 'it''s é)')").await;
    if matches!(engine, Engine::MySql | Engine::MariaDb) {
        fixture.raw.execute("SET sql_mode = ''").await;
    }
    for (check, count) in checks.iter().zip(["1", "0"]) {
        assert_eq!(fixture.raw.value(&format!("SELECT count(*) FROM u WHERE {}", check.condition)).await, count);
    }
}

async fn is_postgres_18(fixture: &Fixture) -> bool {
    fixture.database.server().await.unwrap().version.is_some_and(|version| version.0 >= 18)
}

async fn conflict_clauses_are_found(engine: Engine) {
    let script = "CREATE TABLE plain (a UNIQUE ON CONFLICT ABORT, b DEFAULT 'ON CONFLICT FAIL' /* ON CONFLICT FAIL */);
        CREATE TABLE replacing (a, UNIQUE (a) on/**/conflict REPLACE);
        CREATE TABLE ignoring (a NOT NULL ON CONFLICT IGNORE)";
    let fixture = Fixture::new(engine, script).await;
    for (name, resolves) in [("plain", false), ("replacing", true), ("ignoring", true)] {
        assert_eq!(fixture.table(name).await.resolves_conflicts, resolves, "{name}");
    }
    assert!(fixture.database.may_write(&fixture.table("plain").await.id).await.unwrap());
}

async fn a_column_without_select_is_unreadable(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    let user = log_in_anew(&mut fixture).await;
    fixture.raw.execute(&format!("GRANT SELECT (id), UPDATE (name) ON item TO {user}")).await;
    assert_eq!(fixture.table("item").await.columns.iter().map(|it| it.unreadable).collect::<Vec<_>>(), [false, true]);
}

async fn an_array_is_unreadable(engine: Engine) {
    let fixture = Fixture::new(engine, "CREATE TABLE t (n INTEGER, list INTEGER[3])").await;
    assert_eq!(fixture.table("t").await.columns.iter().map(|it| it.unreadable).collect::<Vec<_>>(), [false, true]);
}

async fn character_sets_that_lose_text_are_flagged(engine: Engine) {
    let script = "CREATE TABLE t (n INT, u TEXT, l TEXT CHARSET latin1, b BLOB,
        j TEXT CHARSET cp932, e CHAR(2) CHARSET eucjpms, c ENUM('x') CHARSET big5, w TEXT CHARSET cp1250)";
    let table = Fixture::new(engine, script).await.table("t").await;
    let lossy: Vec<_> = table.columns.iter().filter(|it| it.lossy_character_set).map(|it| &it.name).collect();
    assert_eq!(lossy, ["j", "e", "c", "w"]);
}

async fn only_a_login_with_a_privilege_may_write(engine: Engine) {
    let privileges = [("SELECT", false), ("INSERT", true), ("UPDATE (name)", true), ("DELETE", true)];
    let script: String = (0..4).map(|n| format!("CREATE TABLE t{n} (id INTEGER, name VARCHAR(9));\n")).collect();
    let mut fixture = Fixture::new(engine, &script).await;
    let user = log_in_anew(&mut fixture).await;
    for (n, (privilege, _)) in privileges.iter().enumerate() {
        fixture.raw.execute(&format!("GRANT SELECT ON t{n} TO {user};\nGRANT {privilege} ON t{n} TO {user}")).await;
    }
    for (n, (privilege, allowed)) in privileges.into_iter().enumerate() {
        let table = fixture.table(&format!("t{n}")).await;
        assert_eq!(fixture.database.may_write(&table.id).await, Ok(allowed), "{privilege}");
    }
}
