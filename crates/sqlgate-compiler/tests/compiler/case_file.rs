//! The text files of `tests/cases`, which the engines' tests read too.
//!
//! Blank lines separate cases. A case is a statement, then the lines that start with `=>`: the rendered SQL and any
//! labels, or the refusal. A block without them is a comment. `SQLGATE_BLESS=1` rewrites those lines.

use std::path::PathBuf;

use sqlgate_compiler::{Grant, GrantRules};

pub fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("../sqlgate-compiler/tests/cases/{name}.txt"))
}

/// Each block's statement and what is expected of it; `None` for a comment.
pub fn read(name: &str) -> Vec<(String, Option<String>)> {
    let text = std::fs::read_to_string(path(name)).unwrap();
    let block = |block: &str| match block.split_once("\n=>") {
        Some((sql, expected)) => (sql.to_owned(), Some(format!("=>{expected}"))),
        None => (block.to_owned(), (!block.lines().all(|line| line.starts_with("--"))).then(String::new)),
    };
    text.trim_end().split("\n\n").map(block).collect()
}

/// The key of the cases: it sees neither `vault` nor `staff.salary`.
pub fn rules() -> GrantRules {
    GrantRules {
        tables: ["item", "staff", "sale"].map(String::from).into(),
        deny_columns: vec!["staff.salary".into()],
        ..GrantRules::default()
    }
}

pub fn grant() -> Grant {
    Grant::new(rules()).unwrap()
}
