//! The largest statements of each shape that the default budgets admit. The benchmark times them too.

fn nest(open: &str, core: &str, close: &str, levels: usize) -> String {
    format!("{}{core}{}", open.repeat(levels), close.repeat(levels))
}

fn join(count: usize, separator: &str, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(separator)
}

/// Statements over `item`, `staff` and `sale` that PostgreSQL's and SQLite's grammars both take.
pub fn statements() -> Vec<(&'static str, String)> {
    let ctes = |count, body: &dyn Fn(usize) -> String| {
        format!(
            "WITH c0 AS (SELECT * FROM sale), {} SELECT 1 FROM c{count}",
            join(count, ", ", |n| format!("c{} AS ({})", n + 1, body(n)))
        )
    };
    vec![
        ("parentheses", format!("SELECT {}", nest("(", "1", ")", 8192))),
        ("parentheses in FROM", format!("SELECT 1 FROM {}", nest("(", "item CROSS JOIN sale", ")", 8192))),
        ("nested calls", format!("SELECT {} FROM sale", nest("abs(", "qty", ")", 8192))),
        ("nested CASE", format!("SELECT {} FROM sale", nest("CASE WHEN qty = 1 THEN ", "1", " END", 8192))),
        ("nested subqueries", format!("SELECT {} FROM sale", nest("(SELECT qty + ", "qty", ")", 8192))),
        ("nested EXISTS", nest("SELECT 1 FROM sale WHERE EXISTS (", "SELECT 1", ")", 8192)),
        ("nested derived tables", nest("SELECT * FROM (", "SELECT * FROM sale", ") t", 8192)),
        ("nested WITH", nest("WITH c AS (", "SELECT * FROM sale", ") SELECT * FROM c", 8192)),
        ("a chain of OR", format!("SELECT 1 FROM sale WHERE {}", join(16_000, " OR ", |n| format!("id = {n}")))),
        ("a chain of +", format!("SELECT {} FROM sale", join(32_000, "+", |_| "qty".into()))),
        ("a chain of NOT", format!("SELECT {}TRUE", "NOT ".repeat(65_000))),
        ("a chain of UNION", join(16_000, " UNION ", |_| "SELECT * FROM sale".into())),
        (
            "a chain of joins",
            format!("SELECT * FROM sale t0 {}", join(9000, " ", |n| format!("JOIN sale t{} ON t{n}.id = 1", n + 1))),
        ),
        ("a chain of NATURAL", format!("SELECT * FROM {}", join(30_000, " NATURAL JOIN ", |_| "sale".into()))),
        ("a chain of FULL USING", format!("SELECT * FROM sale {}", "FULL JOIN sale USING (id) ".repeat(15_000))),
        ("a chain of CTEs", ctes(12_000, &|n| format!("SELECT * FROM c{n}"))),
        ("CTEs that double their columns", ctes(64, &|n| format!("SELECT * FROM c{n} a, c{n} b"))),
        ("many tables", format!("SELECT * FROM {}", join(60_000, ",", |_| "sale".into()))),
        (
            "many stars",
            format!("SELECT {} FROM {}", join(30_000, ",", |_| "*".into()), join(30_000, ",", |_| "sale".into())),
        ),
        (
            "many columns of one name",
            format!("SELECT * FROM (SELECT {} FROM sale) t", join(60_000, ",", |_| "id".into())),
        ),
        (
            "many sort keys",
            format!(
                "SELECT {} FROM sale ORDER BY {}",
                join(20_000, ",", |n| format!("1 a{n}")),
                join(20_000, ",", |n| format!("a{n}"))
            ),
        ),
        ("a long IN list", format!("SELECT 1 FROM sale WHERE id IN ({})", join(65_000, ",", |n| n.to_string()))),
        ("a long string", format!("SELECT '{}'", "''\\".repeat(1_390_000))),
        (
            "a long name, often starred",
            format!("SELECT {} FROM (SELECT 1 AS \"{}\") t", join(60_000, ",", |_| "*".into()), "Né".repeat(340)),
        ),
        (
            "long names, compared",
            format!(
                "SELECT {} FROM (SELECT {}) t",
                join(2000, ",", |n| format!("{}{n:04}", "É".repeat(510))),
                join(2000, ",", |n| format!("1 {}{n:04}", "É".repeat(510)))
            ),
        ),
        (
            "a long alias, often named",
            format!(
                "SELECT '{}' AS a FROM sale WHERE {}",
                "x".repeat(4_000_000),
                join(16_000, " OR ", |_| "a = a".into())
            ),
        ),
        ("aliases that double", nest("SELECT (", "SELECT 1", ") AS a FROM sale WHERE a = a", 200)),
        (
            "an unknown name among many",
            format!(
                "SELECT {} FROM (SELECT {}) t",
                "y".repeat(60),
                join(30_000, ",", |n| format!("1 {}{n:05}", "x".repeat(55)))
            ),
        ),
    ]
}
