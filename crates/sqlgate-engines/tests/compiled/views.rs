//! Which views a wildcard grants to a key with rules. Of the views here, only those named `clear_*`.

use serde_json::json;
use sqlgate_compiler::schema::TableLookup;
use sqlgate_compiler::{Grant, GrantRules, Snapshot};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::Gate;
use crate::indirect::grant;

on_engines!([sqlite, postgres, mysql, mariadb, firebird]: a_view_is_granted_only_if_all_that_it_uses_is_known);
on_engines!([postgres]: a_schema_of_views_is_granted_with_what_they_show);
on_engines!([mysql, mariadb]: a_view_of_what_the_login_cannot_see_may_show_anything);
on_engines!([postgres]: a_column_whose_function_may_read_a_restricted_table_is_denied);

const COMMON: &str = "CREATE TABLE staff (id INTEGER NOT NULL PRIMARY KEY, salary INTEGER);
    CREATE TABLE item (id INTEGER NOT NULL PRIMARY KEY, name VARCHAR(20), price DECIMAL(9,2), added DATE);
    CREATE VIEW direct AS SELECT salary FROM staff;
    CREATE VIEW clear_plain AS SELECT upper(name) AS a, round(price * 2, 1) AS b, coalesce(added, current_date) AS c,
        CAST(price AS VARCHAR_TYPE(9)) AS d, CASE WHEN name LIKE 'a%' AND id IN (1, 2) THEN 1 END AS e,
        row_number() OVER (ORDER BY id) AS f FROM item WHERE EXISTS (SELECT 1 FROM item i WHERE i.id > item.id);
    CREATE VIEW clear_nested AS WITH c (n, m) AS (SELECT count(*), max(b) FROM clear_plain) SELECT n, m FROM c;
";

const POSTGRES: &str = "CREATE EXTENSION tablefunc; CREATE EXTENSION citext; CREATE EXTENSION pg_trgm;
    CREATE EXTENSION postgres_fdw; CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw;
    CREATE FOREIGN TABLE remote (salary int) SERVER loopback OPTIONS (table_name 'staff');
    CREATE VIEW of_remote AS TABLE remote;
    CREATE VIEW pivoted AS SELECT * FROM crosstab('SELECT id, 1, salary FROM staff') c (id int, salary int);
    CREATE VIEW as_xml AS SELECT query_to_xml('TABLE staff', true, true, '');
    CREATE MATERIALIZED VIEW kept_xml AS SELECT table_to_xml('item', true, true, '')::text;
    CREATE VIEW over_xml AS TABLE as_xml;
    CREATE VIEW words AS SELECT word FROM ts_stat('SELECT to_tsvector(salary::text) FROM staff');
    CREATE VIEW samples AS SELECT histogram_bounds::text FROM pg_stats;
    CREATE VIEW raw_samples AS SELECT stavalues1::text FROM pg_statistic;
    CREATE FUNCTION pay(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT salary FROM staff WHERE id = $1';
    CREATE VIEW lying AS SELECT pay(1);
    CREATE OPERATOR ### (RIGHTARG = int, FUNCTION = pay); CREATE VIEW by_operator AS SELECT ### 1 AS n;
    CREATE OPERATOR #!# (RIGHTARG = text, FUNCTION = ts_stat); CREATE VIEW by_built_in AS SELECT (#!# 'x')::text AS n;
    CREATE FUNCTION step(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT pay($2)';
    CREATE AGGREGATE paid(int) (SFUNC = step, STYPE = int); CREATE VIEW by_aggregate AS SELECT paid(id) FROM item;
    CREATE DOMAIN rich AS int CHECK (pay(VALUE) > 9); CREATE VIEW by_domain AS SELECT id::rich FROM item;
    CREATE FUNCTION wrapped() RETURNS xml RETURN query_to_xml('TABLE staff', true, true, '');
    CREATE VIEW by_body AS SELECT wrapped();
    CREATE FUNCTION twice(int) RETURNS int RETURN 2 * $1; CREATE TYPE span AS RANGE (subtype = float8);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE MATERIALIZED VIEW clear_kept AS SELECT twice(id), span(1, 2), id::positive FROM item;
    CREATE VIEW clear_varied AS SELECT to_char(now(), 'YYYY') a, now()::date b, extract(year FROM now()) c,
        now() AT TIME ZONE 'utc' d, name || id e, name::citext = 'a' f, name % 'a' g, current_user h, random() i,
        current_setting('app.tenant', true) j, (now(), now()) OVERLAPS (now(), now()) k, to_jsonb(item) l,
        name SIMILAR TO 'a' m, format('%s', id) n, (SELECT string_agg(g::text, ',') FROM generate_series(1, 2) g) o FROM item";

const MYSQL: &str = "CREATE FUNCTION pay() RETURNS INT DETERMINISTIC RETURN (SELECT max(salary) FROM staff);
    CREATE VIEW lying AS SELECT pay() AS n;
    CREATE VIEW running AS SELECT info FROM information_schema.processlist;
    CREATE VIEW counted AS SELECT n_rows FROM mysql.innodb_table_stats;
    CREATE VIEW over_counted AS SELECT * FROM counted;
    CREATE VIEW file AS SELECT load_file('staff.ibd') AS bytes;
    CREATE TABLE part (n INT) ENGINE = MyISAM; CREATE TABLE merged (n INT) ENGINE = MERGE UNION = (part);
    CREATE VIEW clear_varied AS SELECT date_add(added, INTERVAL (id + 1) DAY) a, name REGEXP 'a' b, current_user() c,
        trim(LEADING 'a' FROM name) d, id DIV (id + 1) e, datediff(added, now()) f, CAST(added AS DATETIME(3)) g,
        json_unquote(json_extract('{}', '$.a')) h, (SELECT group_concat(DISTINCT name) FROM item) i, if(id, 1, 2) j,
        extract(year FROM x.added) k, trim(LEADING '0' FROM x.name) l, substring(x.name FROM x.id FOR 2) m,
        extract(day FROM (x.added + INTERVAL 1 DAY)) n FROM item x;
    CREATE VIEW clear_rollup AS SELECT x.name, sum(x.price) total FROM item x GROUP BY x.name WITH ROLLUP;
    CREATE VIEW in_trim AS SELECT trim(LEADING '0' FROM (SELECT max(s.salary) FROM staff s)) n";

const SQLITE: &str = "CREATE INDEX by_salary ON staff (salary); ANALYZE;
    CREATE VIEW counted AS SELECT stat FROM sqlite_stat1;
    CREATE VIEW over_counted AS SELECT * FROM counted;
    CREATE VIEW defined AS SELECT sql FROM sqlite_master;
    CREATE VIEW named AS SELECT name FROM pragma_table_info('staff');
    CREATE VIRTUAL TABLE pages USING dbstat; CREATE VIEW paged AS SELECT * FROM dbstat;
    CREATE VIRTUAL TABLE note USING fts5 (body); CREATE VIEW shadow AS SELECT * FROM note_content;
    CREATE VIEW clear_varied AS SELECT value FROM item, json_each(name), note";

const FIREBIRD: &str = "CREATE FUNCTION pay RETURNS INTEGER AS DECLARE n INTEGER; BEGIN EXECUTE STATEMENT 'SELECT max(salary) FROM staff' INTO n; RETURN n; END;
    CREATE VIEW by_function AS SELECT pay() AS n FROM rdb$database;
    CREATE PROCEDURE pays RETURNS (n INTEGER) AS BEGIN EXECUTE STATEMENT 'SELECT max(salary) FROM staff' INTO n; SUSPEND; END;
    CREATE VIEW by_procedure AS SELECT n FROM pays;
    CREATE PACKAGE payroll AS BEGIN FUNCTION top RETURNS INTEGER; END;
    CREATE PACKAGE BODY payroll AS BEGIN FUNCTION top RETURNS INTEGER AS DECLARE n INTEGER; BEGIN EXECUTE STATEMENT 'SELECT max(salary) FROM staff' INTO n; RETURN n; END END;
    CREATE VIEW by_package AS SELECT payroll.top() AS n FROM rdb$database;
    CREATE VIEW running AS SELECT mon$sql_text FROM mon$statements;
    CREATE FUNCTION twice (n INTEGER) RETURNS INTEGER AS BEGIN RETURN 2 * n; END;
    CREATE VIEW clear_varied AS SELECT twice(1) AS n FROM rdb$database";

/// The lower-case names of the tables that `key` may read, which must be the same by a listing and by a description.
async fn granted(database: &TestDatabase, key: &Grant) -> Vec<String> {
    let described = Gate::open(database).await.snapshot;
    let listed = Snapshot::new(described.server.clone(), database.open().tables().await.unwrap());
    let [described, listed] = [described, listed].map(|snapshot| {
        let readable = snapshot.tables().filter(|table| key.may_read(table, &snapshot));
        let mut names: Vec<_> = readable.map(|table| table.id.name.to_lowercase()).collect();
        names.sort();
        names
    });
    assert_eq!(described, listed);
    listed
}

async fn a_view_is_granted_only_if_all_that_it_uses_is_known(engine: Engine) {
    let (script, text_type, also_granted): (_, _, &[&str]) = match engine {
        Engine::Postgres => (POSTGRES, "VARCHAR", &["clear_kept"]),
        Engine::Sqlite => (SQLITE, "VARCHAR", &["note"]),
        Engine::Firebird => (FIREBIRD, "VARCHAR", &[]),
        _ => (MYSQL, "CHAR", &["part", "clear_rollup"]),
    };
    let database = TestDatabase::with(engine, &(COMMON.replace("VARCHAR_TYPE", text_type) + script)).await;
    let mut expected = [&["clear_nested", "clear_plain", "clear_varied", "item", "staff"], also_granted].concat();
    expected.sort_unstable();
    for rules in [json!({ "deny_columns": ["staff.salary"] }), json!({ "row_filters": { "staff": "id = 1" } })] {
        assert_eq!(granted(&database, &grant(rules)).await, expected);
    }
    assert!(granted(&database, &Grant::read_all()).await.len() > expected.len() + 4);
}

async fn a_schema_of_views_is_granted_with_what_they_show(engine: Engine) {
    let script = "CREATE SCHEMA open; CREATE SCHEMA parts; CREATE TABLE staff (salary int);
        CREATE TABLE open.log (id int) PARTITION BY RANGE (id); CREATE TABLE parts.log_all PARTITION OF open.log DEFAULT;
        CREATE VIEW open.clear_log AS TABLE open.log;
        CREATE VIEW open.pay AS TABLE staff; CREATE MATERIALIZED VIEW open.kept AS TABLE staff;
        CREATE VIEW open.as_xml AS SELECT query_to_xml('TABLE staff', true, true, '')";
    let database = TestDatabase::with(engine, script).await;
    let key = |tables: &[&str]| {
        Grant::new(GrantRules { tables: tables.iter().map(|name| (*name).into()).collect(), ..GrantRules::default() })
            .unwrap()
    };
    let shown = granted(&database, &key(&["open.*"])).await;
    assert!(["kept", "log", "pay"].iter().all(|view| shown.contains(&view.to_string())), "{shown:?}");
    assert!(!shown.contains(&"staff".into()), "{shown:?}");
}

async fn a_view_of_what_the_login_cannot_see_may_show_anything(engine: Engine) {
    let script = "CREATE TABLE staff (salary INT); CREATE VIEW unseen AS SELECT salary FROM staff;
        CREATE VIEW pay AS SELECT salary FROM unseen";
    let database = TestDatabase::with(engine, script).await;
    let login = database.name();
    database
        .execute(&format!("CREATE USER {login} IDENTIFIED BY 'pw'; GRANT SELECT, SHOW VIEW ON pay TO {login}"))
        .await;
    let mut url = url::Url::parse(&database.url()).unwrap();
    url.set_username(login).unwrap();
    url.set_password(Some("pw")).unwrap();
    url.set_query(Some("sslmode=prefer"));
    let limited = sqlgate_engines::Database::new(&sqlgate_engines::Settings::new(url.to_string())).unwrap();
    let described = limited.describe(&[TableLookup { schema: None, name: "pay".into() }]).await;
    database.execute(&format!("DROP USER {login}")).await;
    assert!(described.unwrap()[0].exposes_unknown);
}

async fn a_column_whose_function_may_read_a_restricted_table_is_denied(engine: Engine) {
    let script = "CREATE TABLE staff (id int PRIMARY KEY, salary int); INSERT INTO staff VALUES (1, 77303);
        CREATE FUNCTION pay(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT salary FROM public.staff WHERE id = $1';
        CREATE FUNCTION traced_pay(int) RETURNS int IMMUTABLE RETURN (SELECT salary FROM staff WHERE id = $1);
        CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
        CREATE OPERATOR ### (RIGHTARG = int, FUNCTION = pay);
        CREATE TABLE copy (id int, a int GENERATED ALWAYS AS (pay(id)) STORED,
            b int GENERATED ALWAYS AS (traced_pay(id)) STORED, c int GENERATED ALWAYS AS (### id) STORED,
            d int GENERATED ALWAYS AS (twice(id)) STORED);
        INSERT INTO copy VALUES (1); CREATE VIEW of_copy AS SELECT b FROM copy;
        CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE size AS ENUM ('big'); CREATE TYPE moods AS (every mood[]);
        CREATE FUNCTION told(mood) RETURNS json LANGUAGE sql AS 'SELECT to_json(salary) FROM public.staff';
        CREATE CAST (mood AS json) WITH FUNCTION told;
        CREATE TABLE diary (s size, m mood, nested moods); INSERT INTO diary VALUES ('big', 'ok', ROW('{ok}'));
        CREATE VIEW of_cast AS SELECT to_json('ok'::mood); CREATE VIEW of_diary AS SELECT to_json(m) FROM diary";
    let database = TestDatabase::with(engine, script).await;
    let gate = Gate::open(&database).await;
    let key = grant(json!({ "deny_columns": ["staff.salary"] }));
    assert_eq!(granted(&database, &key).await, ["copy", "diary", "staff"]);
    for (sql, expected) in [
        ("SELECT to_json(copy)::text FROM copy", r#"{"id":1,"d":2}"#),
        ("SELECT to_json(diary)::text FROM diary", r#"{"s":"big"}"#),
    ] {
        assert_eq!(gate.query(sql, &key).await.unwrap().unwrap(), [[expected]]);
    }
    assert_eq!(gate.query("SELECT a FROM copy", &Grant::read_all()).await.unwrap().unwrap(), [["77303"]]);
}
