//! Foreign keys that are not enforced, and those that a login cannot see.

use sqlgate_compiler::schema::ReferentialAction::{Cascade, None as NoAction};
use sqlgate_testkit::{Engine, TestDatabase, eventually, on_engines};

use super::is_postgres_18;
use crate::mysql::log_in_with;
use crate::support::Fixture;

on_engines!([postgres]: each_end_of_a_key_can_be_disabled, a_key_disabled_on_one_partition_stops_writes);
on_engines!([mysql, mariadb]: keys_from_other_databases_are_proved_absent_or_found, the_refusal_s_grant_mends_it);

const FAMILY: &str = "CREATE TABLE parent (id INT PRIMARY KEY);
    CREATE TABLE child (id INT REFERENCES parent ON DELETE CASCADE)";

async fn each_end_of_a_key_can_be_disabled(engine: Engine) {
    let mut fixture = Fixture::new(engine, FAMILY).await;
    let mut steps = vec![
        ("SELECT 1", false, false),
        ("ALTER TABLE child DISABLE TRIGGER ALL", true, false),
        ("ALTER TABLE parent DISABLE TRIGGER ALL", true, true),
        ("ALTER TABLE child ENABLE TRIGGER ALL", false, true),
        ("ALTER TABLE parent ENABLE TRIGGER ALL", false, false),
    ];
    if is_postgres_18(&fixture).await {
        steps.push(("ALTER TABLE child ALTER CONSTRAINT child_id_fkey NOT ENFORCED", true, true));
        steps.push(("ALTER TABLE child ALTER CONSTRAINT child_id_fkey ENFORCED", false, false));
    }
    for (change, unchecked, inactive) in steps {
        fixture.raw.execute(change).await;
        assert_eq!(fixture.table("child").await.foreign_keys[0].unenforced, unchecked, "{change}");
        let key = fixture.table("parent").await.referenced_by.remove(0);
        assert_eq!((key.unenforced, key.on_delete), (inactive, if inactive { NoAction } else { Cascade }), "{change}");

        fixture.raw.execute("INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1); DELETE FROM parent").await;
        assert_eq!(fixture.raw.value("SELECT count(*) FROM child").await == "1", inactive, "{change}");
        assert_eq!(fixture.raw.try_query("INSERT INTO child VALUES (2)").await.is_ok(), unchecked, "{change}");
        fixture.raw.execute("DELETE FROM child").await;
    }
    fixture.reopen(|settings| settings.url += "&options=-c%20session_replication_role%3Dreplica");
    assert!(fixture.table("child").await.foreign_keys[0].unenforced);
    assert!(fixture.table("parent").await.referenced_by[0].unenforced);
}

async fn a_key_disabled_on_one_partition_stops_writes(engine: Engine) {
    let script = "CREATE TABLE parent (id INT PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF parent FOR VALUES IN (1);
        CREATE TABLE rest PARTITION OF parent DEFAULT;
        CREATE TABLE child (id INT REFERENCES parent ON DELETE CASCADE) PARTITION BY LIST (id);
        CREATE TABLE children PARTITION OF child DEFAULT";
    let fixture = Fixture::new(engine, script).await;
    for name in ["parent", "one", "child", "children"] {
        let table = fixture.table(name).await;
        let keys: Vec<_> = table.foreign_keys.iter().chain(&table.referenced_by).collect();
        assert!(matches!(keys[..], [key] if !key.unenforced && key.on_delete == Cascade), "{table:?}");
    }
    fixture.raw.execute("ALTER TABLE one DISABLE TRIGGER ALL").await;
    assert!(fixture.table("parent").await.unwritable.is_some_and(|why| why.contains("some of its partitions")));
    assert!(fixture.table("one").await.referenced_by[0].unenforced);
}

/// A database whose tables another one refers to.
async fn referred_to(engine: Engine) -> (Fixture, TestDatabase) {
    let script = "CREATE TABLE alone (id INT PRIMARY KEY, code INT, KEY (code));
        CREATE TABLE near (id INT, FOREIGN KEY (id) REFERENCES alone (id) ON DELETE CASCADE);
        CREATE TABLE guarded (id INT PRIMARY KEY);
        CREATE TABLE `dé-leted` (id INT PRIMARY KEY, code INT, KEY (code));
        CREATE TABLE updated (id INT PRIMARY KEY, code INT, note INT, KEY (code))";
    let fixture = Fixture::new(engine, script).await;
    let name = fixture.raw.name();
    let far = format!(
        "SET @unused = 0 /*!80400 , restrict_fk_on_non_standard_key = OFF */;
        CREATE TABLE far (a INT, b INT, c INT, FOREIGN KEY (a) REFERENCES {name}.guarded (id) ON DELETE NO ACTION,
            FOREIGN KEY (b) REFERENCES {name}.`dé-leted` (id) ON DELETE SET NULL,
            FOREIGN KEY (c) REFERENCES {name}.updated (code) ON UPDATE CASCADE)"
    );
    let other = TestDatabase::with(engine, &far).await;
    (fixture, other)
}

async fn keys_from_other_databases_are_proved_absent_or_found(engine: Engine) {
    let (mut fixture, other) = referred_to(engine).await;
    log_in_with(&mut fixture, "p", "GRANT ALL ON $db.* TO $user; GRANT PROCESS ON *.* TO $user").await;
    let expected: [(_, _, &[&str]); 4] =
        [("alone", false, &[]), ("guarded", false, &[]), ("dé-leted", true, &[]), ("updated", true, &["code"])];
    for (name, unknown, columns) in expected {
        let table = fixture.table(name).await;
        assert_eq!(table.referrers_unknown.is_some(), unknown, "{table:?}");
        assert_eq!(table.referable_columns, columns);
        assert!(!format!("{table:?}").contains(&format!("{}\"", other.name())), "the other database stays unnamed");
    }
    let findings = fixture.database.findings().await.unwrap();
    assert!(findings.iter().all(|finding| !finding.message.contains("foreign keys")), "{findings:?}");
}

async fn the_refusal_s_grant_mends_it(engine: Engine) {
    let (mut fixture, _other) = referred_to(engine).await;
    log_in_with(&mut fixture, "p", "GRANT ALL ON $db.* TO $user").await;
    if engine == Engine::MariaDb {
        let alone = fixture.table("alone").await;
        assert!(alone.referrers_unknown.is_some() && alone.referable_columns == ["code"], "{alone:?}");
    }
    let refusal = fixture.table("updated").await.referrers_unknown.unwrap();
    let grant = &refusal[refusal.find("GRANT").unwrap()..];
    assert_eq!(grant, format!("GRANT REFERENCES ON *.* TO `{}`@`%`", fixture.raw.name()));

    // The open session does not get the privilege, and must not take the key for absent.
    fixture.raw.execute(grant).await;
    eventually("the key is seen", async || {
        let table = fixture.table("updated").await;
        assert_ne!(table.referrers_unknown.is_none(), table.referenced_by.is_empty(), "{table:?}");
        table.referenced_by.iter().any(|key| key.on_update == Cascade)
    })
    .await;
}
