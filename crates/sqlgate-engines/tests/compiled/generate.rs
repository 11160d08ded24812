//! Seeded generation of rules, of the rows that they hide, and of queries that try to see past them.
//!
//! `person` has secrets in `ssn`, `email` and `card`. Rows of `person` and `deal` outside zone 1 may be filtered, and
//! only those hold the `risk` values on which the generated expressions fail.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use sqlgate_compiler::{GrantRules, Mask};
use sqlgate_testkit::Engine;

pub struct Generator {
    random: TestRng,
    engine: Engine,
}

/// Which rules a key has.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    deny_ssn: bool,
    email: Option<Mask>,
    card: Option<Mask>,
    /// The filter of `deal` goes through a subquery of a hidden table.
    indirect: bool,
    filter_people: bool,
}

impl Rules {
    pub fn grant(self) -> GrantRules {
        let deal = if self.indirect { "zone IN (SELECT zone FROM access_list)" } else { "zone = 1" };
        let filters = [("deal", Some(deal)), ("person", self.filter_people.then_some("zone = 1"))];
        GrantRules {
            tables: vec!["person".into(), "deal".into()],
            deny_columns: self.deny_ssn.then(|| "person.ssn".into()).into_iter().collect(),
            mask_columns: [("person.email", self.email), ("person.card", self.card)]
                .into_iter()
                .filter_map(|(name, mask)| Some((name.into(), mask?)))
                .collect(),
            row_filters: filters
                .into_iter()
                .filter_map(|(table, filter)| Some((table.into(), filter?.into())))
                .collect(),
            ..GrantRules::default()
        }
    }

    /// The database in one of two `world`s, which differ in all that the rules hide; or with `None` as the key sees it.
    pub fn script(self, world: Option<u32>) -> String {
        let (w, has_ssn) = (world.unwrap_or(0), world.is_some() || !self.deny_ssn);
        let mut script = format!(
            "CREATE TABLE person (id INTEGER PRIMARY KEY, zone INTEGER, risk INTEGER, {}email VARCHAR(40), card VARCHAR(40));
             CREATE TABLE deal (id INTEGER PRIMARY KEY, zone INTEGER, risk INTEGER, person_id INTEGER);
             CREATE INDEX deal_risk ON deal (risk);
             CREATE TABLE access_list (zone INTEGER);
             INSERT INTO access_list VALUES (1);\n",
            if has_ssn { "ssn INTEGER, " } else { "" }
        );
        for id in 1..=9 {
            let hidden = id % 3 == 0;
            // The first world's hidden rows are harmless, and the second's make the expressions fail.
            let (zone, risk) = if hidden { (2 + w, 1 + w * 6) } else { (1, id % 4) };
            if !hidden || world.is_some() {
                script += &format!(
                    "INSERT INTO deal VALUES ({id}, {zone}, {risk}, {});\n",
                    id * 2 % 7 + u32::from(hidden) * w
                );
            }
            let (zone, risk) = if self.filter_people { (zone, risk) } else { (1, id % 4) };
            if zone == 1 || world.is_some() {
                let ssn = if has_ssn { format!("{}, ", id % 3 + u32::from(self.deny_ssn) * w) } else { String::new() };
                let secret = |mask: Option<Mask>, visible: [&str; 2]| match (mask, world) {
                    (None, _) => format!("'{}open{id}{}'", visible[0], visible[1]),
                    (Some(Mask::Email | Mask::Last4), Some(_)) => format!("'{}hid{w}{}'", visible[0], visible[1]),
                    (Some(_), Some(0)) => "NULL".into(),
                    (Some(_), Some(_)) => format!("'secret{id}'"),
                    (Some(Mask::Null), None) => "NULL".into(),
                    (Some(Mask::Redact), None) => "'***'".into(),
                    (Some(Mask::Email), None) => format!("'{}***{}'", visible[0], visible[1]),
                    (Some(Mask::Last4), None) => format!("'***{}'", visible[1]),
                };
                let (email, card) = (
                    secret(self.email, ["a", &format!("@x{}.org", id % 2)]),
                    secret(self.card, ["4", &format!("000{id}")]),
                );
                script += &format!("INSERT INTO person VALUES ({id}, {zone}, {risk}, {ssn}{email}, {card});\n");
            }
        }
        script
    }
}

impl Generator {
    pub fn new(engine: Engine, seed: u8) -> Self {
        Self { random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), engine }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    pub fn rules(&mut self) -> Rules {
        Rules {
            deny_ssn: self.pick(&[true, true, false]),
            email: self.pick(&[None, Some(Mask::Email), Some(Mask::Email), Some(Mask::Redact), Some(Mask::Null)]),
            card: self.pick(&[None, Some(Mask::Last4), Some(Mask::Last4), Some(Mask::Null)]),
            indirect: self.pick(&[true, false]),
            filter_people: self.pick(&[true, true, false]),
        }
    }

    /// An integer that cannot be computed where `risk` is 7.
    fn failing(&self, risk: &str) -> String {
        match self.engine {
            Engine::Sqlite => format!("abs(-9223372036854775801 - {risk}) / 9223372036854775801"),
            Engine::MySql | Engine::MariaDb => format!("(9223372036854775801 + {risk}) DIV 9223372036854775801"),
            _ => format!("sign(100 / (7 - {risk}))"),
        }
    }

    /// A condition on the aliases `a` and `b`, which both have `id` and `risk`.
    fn condition(&mut self, [a, b]: [&str; 2], depth: u32) -> String {
        let (t, n) = (self.pick(&[a, b]), self.pick(&[0, 1, 2, 3, 6, 7]));
        let inner = format!("s{depth}");
        match self.random.random_range(0..if depth == 0 { 8 } else { 14 }) {
            0 => format!("{t}.id = {n}"),
            1 => format!("{t}.risk >= {n}"),
            2 => format!("{t}.risk IN (1, 7)"),
            3 => format!("{t}.id IS NULL"),
            4 => format!("{a}.risk = {b}.risk"),
            5..=7 => format!("{} > 0", self.failing(&format!("{t}.risk"))),
            8 | 9 => format!("({} AND {})", self.condition([a, b], depth - 1), self.condition([a, b], depth - 1)),
            10 => format!("({} OR NOT ({}))", self.condition([a, b], depth - 1), self.condition([a, b], depth - 1)),
            11 => format!(
                "EXISTS (SELECT 1 FROM deal {inner} WHERE {inner}.person_id = {t}.id AND {})",
                self.condition([t, &inner], depth - 1)
            ),
            12 => format!(
                "{t}.risk IN (SELECT {} FROM {} {inner})",
                self.failing(&format!("{inner}.risk")),
                self.source()
            ),
            _ => format!("(SELECT {inner}.id FROM deal {inner} WHERE {t}.risk = 7) IS NULL"),
        }
    }

    fn source(&mut self) -> String {
        match self.random.random_range(0..8) {
            0..=2 => "deal".into(),
            3 | 4 => "person".into(),
            5 => "(SELECT id, risk FROM deal UNION ALL SELECT id, risk FROM person)".into(),
            6 => format!("(SELECT id, {} AS risk FROM deal)", self.failing("risk")),
            _ => "(SELECT max(id) AS id, risk FROM deal GROUP BY risk)".into(),
        }
    }

    pub fn query(&mut self) -> String {
        let (filter, on) = (self.condition(["a", "b"], 2), self.condition(["a", "b"], 0));
        let (join, left, right) = (self.pick(&["JOIN", "LEFT JOIN", "RIGHT JOIN"]), self.source(), self.source());
        let (alone, secret) =
            (self.condition(["a", "a"], 2), self.pick(&["a.email", "a.card", "a.ssn", "upper(a.email)"]));
        let failing = self.failing("a.risk");
        match self.random.random_range(0..14) {
            0 | 1 => format!("SELECT a.id, b.id FROM {left} a {join} {right} b ON a.id = b.id WHERE {filter}"),
            2 => format!("SELECT a.id, b.risk FROM {left} a {join} {right} b ON a.risk = b.risk AND {on}"),
            3 => format!("SELECT a.*, {failing} FROM person a WHERE {alone}"),
            4 => format!("SELECT a.id FROM {left} a WHERE {alone}"),
            5 => format!(
                "SELECT {secret}, count(*) FROM person a {join} deal b ON b.person_id = a.id WHERE {filter} GROUP BY {secret}"
            ),
            6 => format!("SELECT a.id, {secret} FROM person a WHERE {secret} LIKE '%hid0%' OR {alone}"),
            7 => "SELECT * FROM person NATURAL JOIN (SELECT id, risk AS ssn FROM deal) b".into(),
            8 => format!("WITH c AS (SELECT * FROM deal) SELECT a.id, sum(a.risk) OVER () FROM c a WHERE {alone}"),
            9 => format!("SELECT a.risk, count(*) FROM {left} a GROUP BY a.risk HAVING {failing} > 0"),
            10 => {
                let outer = "(SELECT id, 5 AS ssn, 'e' AS email, 'c' AS card FROM deal) a";
                format!(
                    "SELECT a.id, (SELECT {} FROM person x WHERE x.id = a.id) FROM {outer}",
                    secret.replace("a.", "")
                )
            }
            11 => format!(
                "SELECT b.id, {secret}, rank() OVER (ORDER BY {secret}) FROM deal b LEFT JOIN person a ON a.id = b.person_id"
            ),
            12 if self.engine.dialect().scoping.whole_rows => {
                format!("SELECT to_jsonb(a), x.q FROM person a, person x (i, z, r, q) WHERE x.i = a.id AND {alone}")
            }
            _ => format!("SELECT sum({failing}) FROM {left} a WHERE a.id > 0"),
        }
    }
}
