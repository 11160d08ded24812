//! Non-interference: changing what the rules hide changes neither a result nor an error, and the result is that of
//! the same text on a copy that holds only what the key may see. `SQLGATE_TEST_SEEDS` runs more than the usual seeds.

use sqlgate_compiler::{Grant, GrantRules};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::{Gate, normal, sorted};
use crate::generate::Generator;

on_engines!([sqlite, postgres, mysql, mariadb, firebird, sqlserver, oracle]: hidden_things_change_nothing);
on_engines!([mysql, mariadb]: a_fence_under_a_window_loses_no_rows);

async fn a_fence_under_a_window_loses_no_rows(engine: Engine) {
    let script = "CREATE TABLE deal (id INTEGER PRIMARY KEY, zone INTEGER, risk INTEGER, INDEX (risk));
        INSERT INTO deal VALUES (1, 1, 1), (2, 1, 2), (3, 2, 1), (5, 1, 1)";
    let database = TestDatabase::with(engine, script).await;
    let rules = GrantRules {
        tables: vec!["deal".into()],
        row_filters: [("deal".into(), "zone = 1".into())].into(),
        ..GrantRules::default()
    };
    let sql = "WITH c AS (SELECT * FROM deal) SELECT id, sum(risk) OVER () FROM c \
        WHERE risk IN (SELECT (9 + risk) DIV 9 FROM (SELECT max(id), risk FROM deal GROUP BY risk) s)";
    let rows = Gate::open(&database).await.query(sql, &Grant::new(rules).unwrap()).await.unwrap().unwrap();
    assert_eq!(sorted(rows), [["1", "2"], ["5", "2"]]);
}

async fn hidden_things_change_nothing(engine: Engine) {
    let seeds = std::env::var("SQLGATE_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    let (mut answered, mut dangerous) = (0, 0);
    for seed in 0..seeds {
        let mut generator = Generator::new(engine, seed);
        let rules = generator.rules();
        let (grant, unrestricted) = (Grant::new(rules.grant()).unwrap(), Grant::read_all());
        let calm = TestDatabase::with(engine, &rules.script(Some(0))).await;
        let wild = TestDatabase::with(engine, &rules.script(Some(1))).await;
        let copy = TestDatabase::with(engine, &rules.script(None)).await;
        if engine == Engine::MariaDb {
            // Or the reference has the fault that the test above is about.
            copy.execute("SET optimizer_switch = 'derived_merge=off'").await;
        }
        let (calm_gate, wild_gate) = (Gate::open(&calm).await, Gate::open(&wild).await);
        for _ in 0..100 {
            let sql = generator.query();
            let answer = async |gate: &Gate| gate.query(&sql, &grant).await.map(|rows| rows.map(sorted));
            let ours = answer(&wild_gate).await;
            assert_eq!(ours, answer(&calm_gate).await, "{rules:?}\n{sql}");
            match (ours, copy.try_query(&sql).await) {
                (Ok(Ok(ours)), Ok(theirs)) => assert_eq!(ours, sorted(normal(theirs)), "{rules:?}\n{sql}"),
                (Err(_) | Ok(Err(_)), Err(_)) => continue,
                (ours, theirs) => panic!("{rules:?}\n{sql}\n  ours:   {ours:?}\n  theirs: {theirs:?}"),
            }
            answered += 1;
            dangerous += u32::from(matches!(wild_gate.query(&sql, &unrestricted).await, Ok(Err(_))));
        }
    }
    // Without the rules, many of these queries do fail on the hidden rows.
    assert!(
        answered > u32::from(seeds) * 70 && dangerous > answered / 10,
        "{answered} answered, {dangerous} dangerous"
    );
}
