//! When a trigger fires, and whether a rollback undoes all that it does.

use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::mysql::log_in_with;
use crate::support::Fixture;

on_engines!([postgres, pgbouncer]: postgres_triggers_are_followed);
on_engines!([postgres]: statement_and_replica_triggers_are_told_apart);
on_engines!([mysql, mariadb]: mysql_triggers_are_followed, what_a_login_cannot_see_is_irreversible);
on_engines!([firebird]: firebird_triggers_are_followed);
on_engines!([sqlite]: sqlite_triggers_are_reversible);

/// Makes a table for each body, with a trigger that runs it.
async fn create_triggers(fixture: &Fixture, cases: &[(&str, bool)]) {
    for (n, (body, _)) in cases.iter().enumerate() {
        let trigger = match fixture.raw.engine {
            Engine::Postgres | Engine::PgBouncer => format!(
                "CREATE FUNCTION f{n}() RETURNS trigger LANGUAGE plpgsql AS $f$ BEGIN {body}; RETURN NEW; END $f$;
                CREATE TRIGGER g{n} BEFORE INSERT ON t{n} FOR EACH ROW EXECUTE FUNCTION f{n}()"
            ),
            Engine::Firebird => format!("CREATE TRIGGER g{n} BEFORE INSERT ON t{n} AS BEGIN {body}; END"),
            _ => format!("CREATE TRIGGER g{n} BEFORE INSERT ON t{n} FOR EACH ROW BEGIN {body}; END"),
        };
        fixture.raw.execute(&format!("CREATE TABLE t{n} (n INTEGER, s VARCHAR(40), d DATE);\n{trigger}")).await;
    }
}

async fn expect_irreversible(fixture: &Fixture, cases: &[(&str, bool)]) {
    let mut wrong: Vec<&&str> = Vec::new();
    for (n, (body, irreversible)) in cases.iter().enumerate() {
        let [trigger] = fixture.table(&format!("t{n}")).await.triggers.try_into().unwrap();
        assert!(!trigger.per_statement);
        wrong.extend((trigger.irreversible != *irreversible).then_some(body));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

async fn postgres_triggers_are_followed(engine: Engine) {
    let script =
        "CREATE EXTENSION dblink; CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
        CREATE FOREIGN TABLE remote (n int) SERVER far;
        CREATE VIEW facade AS SELECT * FROM remote;
        CREATE TABLE mixed (n int) PARTITION BY LIST (n);
        CREATE FOREIGN TABLE mixed_part PARTITION OF mixed DEFAULT SERVER far;
        CREATE TABLE trail (id serial PRIMARY KEY, s text UNIQUE, at timestamptz DEFAULT now());
        CREATE FUNCTION note(s text) RETURNS void LANGUAGE sql AS 'INSERT INTO trail (s) VALUES (s)';
        CREATE FUNCTION send() RETURNS text LANGUAGE sql AS $$ SELECT dblink_exec('x') $$;
        CREATE FUNCTION relay() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM Public.Send(); RETURN NULL; END';
        CREATE TABLE stamped (s text DEFAULT send());
        CREATE TABLE parent (id int PRIMARY KEY);
        CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE);
        CREATE TRIGGER relayed AFTER DELETE ON child FOR EACH ROW EXECUTE FUNCTION relay()";
    let cases = [
        ("NEW.d := now(); NEW.n := nextval('trail_id_seq'); NEW.s := format('%s', gen_salt.n) FROM t0 gen_salt", false),
        (
            "INSERT INTO trail (s) VALUES (to_jsonb(NEW)::text) ON CONFLICT (s) DO UPDATE SET at = clock_timestamp()",
            false,
        ),
        ("PERFORM note(lower(NEW.s)), pg_notify('c', NEW.s), count(*), random() FROM t2", false),
        ("RAISE NOTICE 'execute send()'; /* /* */ send() */ NEW.s := $$ remote $$ || E'\\' remote' -- remote\n", false),
        ("INSERT INTO remote VALUES (1)", true),
        ("INSERT INTO public.facade (n) VALUES (1)", true),
        ("INSERT INTO mixed VALUES (1)", true),
        ("NEW.s := $$'$$ || E'\\'' || send()", true),
        ("INSERT INTO stamped DEFAULT VALUES", true),
        ("DELETE FROM parent", true),
        ("EXECUTE NEW.s", true),
        ("PERFORM setval('trail_id_seq', 1)", true),
        ("COPY trail TO STDOUT", true),
    ];
    let fixture = Fixture::new(engine, script).await;
    create_triggers(&fixture, &cases).await;
    expect_irreversible(&fixture, &cases).await;
}

async fn statement_and_replica_triggers_are_told_apart(engine: Engine) {
    let script = "CREATE TABLE t (n int);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER once AFTER DELETE ON t EXECUTE FUNCTION f();
        CREATE TRIGGER per_row BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
        CREATE TRIGGER replicated AFTER DELETE ON t EXECUTE FUNCTION f();
        ALTER TABLE t ENABLE REPLICA TRIGGER replicated";
    let triggers = Fixture::new(engine, script).await.table("t").await.triggers;
    let facts: Vec<_> = triggers.iter().map(|it| (it.name.as_str(), it.per_statement, it.irreversible)).collect();
    assert_eq!(facts, [("once", true, false), ("per_row", false, false)]);
}

async fn mysql_triggers_are_followed(engine: Engine) {
    let script = "SET sql_mode = '';
        CREATE TABLE trail (n INT PRIMARY KEY, s TEXT);
        CREATE TABLE old_log (n INT) ENGINE = MyISAM;
        CREATE VIEW facade AS SELECT n FROM old_log;
        CREATE VIEW totals AS SELECT count(*) AS n FROM trail;
        CREATE TABLE relay (n INT);
        CREATE TRIGGER relayed AFTER INSERT ON relay FOR EACH ROW INSERT INTO old_log VALUES (1);
        CREATE PROCEDURE note(x DECIMAL(9, 2)) INSERT INTO trail (n) VALUES (x);
        CREATE PROCEDURE log_it() INSERT INTO old_log VALUES (1);
        CREATE FUNCTION logged() RETURNS INT DETERMINISTIC BEGIN CALL log_it; RETURN 1; END";
    let cases = [
        ("SET NEW.s = CONCAT(UUID(), IFNULL(USER(), CAST(NOW() AS CHAR(9))), EXTRACT(DAY FROM NEW.d), 1.5)", false),
        (
            "INSERT INTO trail (n, s) VALUES (NEW.n, JSON_OBJECT('a', 1)) ON DUPLICATE KEY UPDATE trail.s = VALUES(s)",
            false,
        ),
        ("DECLARE x DATETIME(6); IF (NEW.n IN (SELECT max(t.n) FROM totals t)) THEN CALL note(@a.b); END IF", false),
        (
            r#"SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'It''s old_log, isn\'t (it)'; SET @a = "old_log" # old_log
        "#,
            false,
        ),
        ("INSERT INTO `old_log` VALUES (1)", true),
        (r"SET @a = 'it\'s'; INSERT facade (n) VALUES (1); SET @a = 'it\'s'", true),
        ("INSERT INTO relay VALUES (1)", true),
        ("SET NEW.n = 1--logged()", true),
        ("SET NEW.n = http_post(1)", true),
        ("DO GET_LOCK('a', 0)", true),
    ];
    let mut fixture = Fixture::new(engine, script).await;
    create_triggers(&fixture, &cases).await;
    expect_irreversible(&fixture, &cases).await;

    // Only a routine's definer may read its body with privileges on one database.
    log_in_with(&mut fixture, "p", "GRANT ALL ON $db.* TO $user").await;
    let cases = cases.map(|(body, irreversible)| (body, irreversible || body.contains("CALL")));
    expect_irreversible(&fixture, &cases).await;
}

async fn what_a_login_cannot_see_is_irreversible(engine: Engine) {
    let other = TestDatabase::with(engine, "CREATE TABLE trail (n INT)").await;
    let mut fixture = Fixture::new(engine, "CREATE TABLE trail (n INT)").await;
    let insert = format!("INSERT INTO {}.trail (n) VALUES (1)", other.name());
    let update = format!("UPDATE trail a, {}.trail b SET b.n = a.n", other.name());
    let cases = |outside, own| [(&*insert, outside), (&*update, outside), ("DELETE FROM trail", own)];
    create_triggers(&fixture, &cases(false, false)).await;
    expect_irreversible(&fixture, &cases(false, false)).await;
    log_in_with(&mut fixture, "p", "GRANT ALL ON $db.* TO $user").await;
    expect_irreversible(&fixture, &cases(true, false)).await;
    log_in_with(&mut fixture, "p", "GRANT SELECT, INSERT ON $db.* TO $user").await;
    expect_irreversible(&fixture, &cases(true, true)).await;
}

async fn firebird_triggers_are_followed(engine: Engine) {
    let script = "CREATE TABLE trail (n INTEGER CHECK (n > 0));
        CREATE SEQUENCE numbers;
        CREATE PROCEDURE note AS BEGIN INSERT INTO trail VALUES (1); END;
        CREATE PROCEDURE keep AS BEGIN IN AUTONOMOUS TRANSACTION DO INSERT INTO trail VALUES (1); END;
        CREATE PACKAGE tools AS BEGIN FUNCTION kept RETURNS INTEGER; END;
        CREATE PACKAGE BODY tools AS BEGIN FUNCTION kept RETURNS INTEGER AS BEGIN EXECUTE PROCEDURE keep; RETURN 1; END END;
        CREATE TABLE parent (id INTEGER NOT NULL PRIMARY KEY);
        CREATE TABLE child (id INTEGER REFERENCES parent ON DELETE CASCADE);
        CREATE TRIGGER relayed AFTER DELETE ON child AS BEGIN EXECUTE PROCEDURE keep; END";
    let cases = [
        ("NEW.n = GEN_ID(numbers, 1); INSERT INTO trail VALUES (NEXT VALUE FOR numbers)", false),
        ("EXECUTE PROCEDURE note; NEW.s = q'{it's keep}' /* keep */", false),
        ("IN AUTONOMOUS TRANSACTION DO INSERT INTO trail VALUES (1)", true),
        ("NEW.s = q'{it's}'; NEW.n = tools.kept()", true),
        ("DELETE FROM parent", true),
        ("EXECUTE STATEMENT NEW.s", true),
    ];
    let fixture = Fixture::new(engine, script).await;
    create_triggers(&fixture, &cases).await;
    expect_irreversible(&fixture, &cases).await;
}

async fn sqlite_triggers_are_reversible(engine: Engine) {
    let cases = [("INSERT INTO trail VALUES (NEW.n)", false)];
    let fixture = Fixture::new(engine, "CREATE TABLE trail (n)").await;
    create_triggers(&fixture, &cases).await;
    expect_irreversible(&fixture, &cases).await;
}
