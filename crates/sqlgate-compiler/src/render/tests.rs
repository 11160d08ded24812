//! A property: whatever tree the parser builds, rendering it and parsing again builds the same one.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::dialect::{self, Dialect, Fixity, Op};
use crate::{Grant, Options, compile, shape};

/// Expressions over all of a dialect's operators, with or without parentheses around each operand.
fn expressions(dialect: &'static Dialect) -> BoxedStrategy<String> {
    let string = r#"['"\\\n\r a%é`\]*/-]{0,5}"#.prop_map(move |text| {
        let text = if dialect.name == "mysql" { text.replace('\\', "\\\\") } else { text };
        format!("'{}'", text.replace('\'', "''"))
    });
    // No NULL: SQLite's `a IS (NULL)` rightly comes back as `a IS NULL`.
    let leaf = prop_oneof![select(vec!["a", "b", "1", "2.50", "3e0"]).prop_map(String::from), string];
    let usable: Vec<_> = dialect.operators.iter().filter(|op| op.text != "COLLATE" && op.op != Op::OuterJoin).collect();
    let common: Vec<_> = usable.iter().copied().filter(|op| !matches!(op.op, Op::Other | Op::OtherTest)).collect();
    leaf.prop_recursive(4, 16, 3, move |inner| {
        let operand = (inner, prop::bool::weighted(0.8))
            .prop_map(|(text, grouped)| if grouped { format!("({text})") } else { text });
        let operator = prop_oneof![1 => select(usable.clone()), 3 => select(common.clone())];
        (operator, [operand.clone(), operand.clone(), operand], 0..12).prop_map(|(op, [a, b, c], form)| {
            match (form, op.fixity) {
                (0, _) => format!("CASE WHEN {a} THEN {b} ELSE {c} END"),
                (1, _) => format!("coalesce({a}, {b})"),
                (2, _) => format!("{a} LIKE {b} ESCAPE {c}"),
                (_, Fixity::Prefix) => format!("{} {a}", op.text),
                (_, Fixity::Postfix) => format!("{a} {}", op.text),
                _ if op.text.contains("BETWEEN") => format!("{a} {} {b} AND {c}", op.text),
                _ if matches!(op.op, Op::In | Op::NotIn) => format!("{a} {} ({b}, {c})", op.text),
                _ => format!("{a} {} {b}", op.text),
            }
        })
    })
    .boxed()
}

fn queries(dialect: &'static Dialect) -> BoxedStrategy<String> {
    let from = select(vec!["t", "u", "v"]).prop_map(String::from).prop_recursive(3, 6, 2, |inner| {
        (inner.clone(), inner, 0..5).prop_map(|(left, right, form)| match form {
            0 => format!("{left}, {right}"),
            1 => format!("{left} CROSS JOIN {right}"),
            2 if right.len() > 1 && !right.contains(',') => format!("{left} JOIN ({right}) ON a = 1"),
            _ => format!("{left} LEFT JOIN t ON b = 2"),
        })
    });
    let single = (expressions(dialect), from).prop_map(|(value, from)| format!("SELECT {value} FROM {from}"));
    let grouped = dialect.spelling.parenthesized_operands;
    single
        .prop_recursive(2, 3, 2, move |inner| {
            let operator = select(vec!["UNION", "UNION ALL", "INTERSECT", dialect.spelling.except]);
            (inner.clone(), operator, inner, any::<bool>()).prop_map(move |(left, operator, right, group)| {
                match group && grouped {
                    true => format!("({left}) {operator} ({right})"),
                    false => format!("{left} {operator} {right}"),
                }
            })
        })
        .boxed()
}

#[test]
fn rendering_and_parsing_again_keeps_the_tree() {
    let grant = Grant::read_all();
    for dialect in dialect::ALL {
        let options = Options::new(dialect, &grant);
        let accepted = std::cell::Cell::new(0);
        let config = Config { cases: 600, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&queries(dialect), |sql| {
            let Ok(plan) = compile(&sql, &options) else { return Ok(()) };
            accepted.set(accepted.get() + 1);
            let rendered = plan.command.sql();
            prop_assert_eq!(
                shape(&sql, &options).unwrap().map(Some),
                shape(rendered, &options).ok(),
                "rendered as {}",
                rendered
            );
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{dialect:?}: {failure}"));
        assert!(accepted.get() > 120, "{dialect:?} took only {}", accepted.get());
    }
}
