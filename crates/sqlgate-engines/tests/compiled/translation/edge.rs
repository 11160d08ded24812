//! A table of edge values that is the same on every engine, and expressions over it.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use sqlgate_compiler::Dialect;
use sqlgate_testkit::{Engine, TestDatabase};

const ROWS: [&str; 12] = [
    "NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL",
    "0, 0, 0, 0, 0, '', '', '', '2024-02-29', '2024-02-29 00:00:00', FALSE",
    "7, 2, 2.50, 0.125, 2.5, 'a', 'a ', 'a', '2024-01-31', '2024-01-31 23:59:59.5', TRUE",
    "-7, 2, -2.50, 1.005, -2.5, 'a ', 'a', 'ab', '2023-01-31', '2023-02-28 12:00:00', TRUE",
    "7, -2, 0.10, -0.200, 3.5, 'Ab', 'ab', 'Ab', '2023-12-31', '2024-01-01 00:00:00.25', FALSE",
    "-1, -3, 0.30, 0.100, 0.125, ' ab ', 'b', 'abcde', '2021-01-03', '2020-12-31 10:30:15', NULL",
    "3, 0, 19.99, 0, -0.5, 'ab%', '%', ' a', '2023-02-28', '2023-03-31 08:00:00', TRUE",
    "NULL, 1, 15.00, NULL, 1.115, 'Été', 'é', 'é_', '2024-12-30', '1969-12-31 23:59:59', FALSE",
    "1, NULL, NULL, 2.675, NULL, 'a_b', NULL, NULL, '2000-02-29', NULL, TRUE",
    "25, 3, -0.05, 33.333, 1024, NULL, 'a_b', 'b', NULL, '2024-03-31 23:59:59', NULL",
    "2, 7, 1.15, -7.500, -1.5, '[*]!', '[', '!', '2024-03-31', '2024-04-30 01:02:03', FALSE",
    "0, 1, 99.95, 0.001, 0.5, 'abab', 'ab', 'a', '1999-12-31', '2023-01-31 00:00:00', TRUE",
];

/// Text is ordered by code point everywhere, since a column's collation is not translated.
pub async fn create(engine: Engine) -> TestDatabase {
    let (collation, timestamp) = match engine {
        Engine::MySql => (" CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin", "DATETIME(6)"),
        Engine::MariaDb => (" CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin", "DATETIME(6)"),
        Engine::Firebird => (" CHARACTER SET UTF8", "TIMESTAMP"),
        _ => ("", "TIMESTAMP"),
    };
    let mut script = format!(
        "CREATE TABLE edge (id INTEGER NOT NULL PRIMARY KEY, i INTEGER, j INTEGER, d DECIMAL(8, 2), e DECIMAL(8, 3), \
         f DOUBLE PRECISION, s VARCHAR(20){collation}, t VARCHAR(20){collation}, c CHAR(5){collation}, dt DATE, \
         ts {timestamp}, b BOOLEAN);\n"
    );
    for (id, row) in (1..).zip(ROWS) {
        script += &format!("INSERT INTO edge VALUES ({id}, {row});\n");
    }
    TestDatabase::with(engine, &script).await
}

pub const ROW_COUNT: usize = ROWS.len();

/// The lines of a case file, each as its first word and the rest.
pub fn lines(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

/// Whether `initials` name `dialect`.
pub fn names(initials: &str, dialect: &Dialect) -> bool {
    initials == "*" || initials.contains(&dialect.name[..1])
}

pub struct Generator {
    random: TestRng,
    /// Each form, with its kind.
    pub forms: Vec<(&'static str, &'static str)>,
    /// The operands drawn so far, other than leaves.
    pub operands: Vec<String>,
}

impl Generator {
    pub fn new(dialect: &Dialect, seed: u8) -> Self {
        let rules = lines(include_str!("grammar.txt")).filter_map(|(kind, rest)| {
            let (_, forms) = rest.split_once(' ').filter(|(initials, _)| names(initials, dialect))?;
            Some(forms.split(" ; ").map(move |form| (kind, form)))
        });
        Self {
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
            forms: rules.flatten().collect(),
            operands: Vec::new(),
        }
    }

    /// `form` over operands that nest at most `depth` deep. Half of the leaves are columns.
    pub fn fill(&mut self, form: &str, depth: u32) -> String {
        let Some((before, (kind, after))) = form.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)))
        else {
            return form.into();
        };
        let (nests, column) = (depth > 0 && self.random.random_bool(0.6), self.random.random_bool(0.5));
        let fits = |form: &str| match nests {
            true => form.contains('{'),
            false if column => form.len() <= 2 && form.starts_with(char::is_lowercase),
            false => !form.contains('{'),
        };
        let choices: Vec<_> = self.forms.iter().filter(|(own, form)| *own == kind && fits(form)).collect();
        let operand = choices[self.random.random_range(0..choices.len())].1;
        let operand = self.fill(operand, depth.saturating_sub(1));
        self.operands.extend(nests.then(|| operand.clone()));
        format!("{before}{operand}{}", self.fill(after, depth))
    }
}
