//! Non-interference: changing what the rules hide changes neither a result nor an error, and the result is that of
//! the same text on a copy that holds only what the key may see. `SQLGATE_TEST_SEEDS` runs more than the usual seeds.

use sqlgate_compiler::Grant;
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::{Gate, normal, sorted};
use crate::generate::Generator;

on_engines!([sqlite, postgres, mysql, mariadb, firebird, sqlserver, oracle]: hidden_things_change_nothing);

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
