//! SQL of one dialect, run on another engine: the answer is that of the dialect's own engine, or a refusal.
//! `SQLGATE_TEST_SEEDS` runs more than the usual seeds.

mod collation;
mod edge;
mod stored;

use sqlgate_compiler::schema::{Server, Table, TableName};
use sqlgate_compiler::{Dialect, Grant, GrantRules, Mask, Options, Snapshot, compile, dialect};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::{Gate, Rows};
use edge::Generator;

const SOURCES: [Engine; 4] = [Engine::Postgres, Engine::MySql, Engine::Sqlite, Engine::Firebird];

on_engines!([sqlite, postgres, mysql, mariadb, firebird]: manuals_of_the_other_engines_hold);
on_engines!([postgres, mysql, sqlite, firebird]: division_by_zero_is_the_sources);

struct Site {
    engine: Engine,
    gate: Gate,
    grant: Grant,
    _database: TestDatabase,
}

impl Site {
    async fn open(engine: Engine) -> Self {
        let database = edge::create(engine).await;
        Self { engine, gate: Gate::open(&database).await, grant: Grant::read_all(), _database: database }
    }

    async fn all() -> Vec<Self> {
        let mut sites = Vec::new();
        for engine in SOURCES.into_iter().chain([Engine::MariaDb]) {
            sites.push(Self::open(engine).await);
        }
        sites
    }

    /// The ids of the rows on which none of `items` fails. Any engine may skip an operand that would have.
    async fn sound_rows(&self, items: &str) -> String {
        let holds = async |ids: &str| {
            let sql = format!("SELECT {items} FROM edge WHERE id IN ({ids})");
            matches!(self.run(&sql, self.engine.dialect()).await, Some(Ok(_)))
        };
        let mut ids: Vec<_> = (1..=edge::ROW_COUNT).map(|id| id.to_string()).collect();
        if !holds(&ids.join(", ")).await {
            for id in std::mem::take(&mut ids) {
                ids.extend(holds(&id).await.then_some(id));
            }
        }
        ids.join(", ")
    }

    /// `None` is a refusal.
    async fn run(&self, sql: &str, source: &'static Dialect) -> Option<Result<Rows, String>> {
        match self.gate.query_in(source, sql, &self.grant).await {
            Err(refusal) if refusal.starts_with("capability.") => None,
            answer => Some(answer.flatten()),
        }
    }
}

/// Engines spell booleans and the end of a timestamp differently, and keep different digits past the seventh.
fn same_cell(a: &str, b: &str, exact: bool) -> bool {
    let plain = |cell: &str| match cell.trim_end_matches("+00") {
        "true" => "1".to_owned(),
        "false" => "0".to_owned(),
        time if time.len() > 19 && time.as_bytes()[19] == b'.' => {
            time.trim_end_matches('0').trim_end_matches('.').into()
        }
        cell => cell.into(),
    };
    match (plain(a).parse::<f64>(), plain(b).parse::<f64>()) {
        (Ok(a), Ok(b)) if !exact => (a - b).abs() <= 1e-7 * a.abs().max(b.abs()) + 1e-12,
        _ => plain(a) == plain(b),
    }
}

/// Counts the comparisons of a source with its targets, and keeps those that went wrong.
#[derive(Default)]
struct Tally {
    equal: usize,
    refused: usize,
    wrong: Vec<String>,
}

impl Tally {
    async fn compare(&mut self, source: &Site, sites: &[Site], sql: &str, expected: &Rows, exact: bool) {
        let dialect = source.engine.dialect();
        // A CHAR column is shown as its own engine stores it.
        let unpadded = sql.split(|c: char| !c.is_alphanumeric()).any(|word| word == "c");
        let same = |a: &String, b: &String| same_cell(a, b, exact) || unpadded && a.trim_end() == b.trim_end();
        for target in sites.iter().filter(|target| target.engine.dialect() != dialect) {
            let difference = match target.run(sql, dialect).await {
                None => {
                    self.refused += 1;
                    continue;
                }
                Some(Err(error)) => Some(error),
                Some(Ok(rows)) if rows.len() != expected.len() => Some(format!("{rows:?}, not {expected:?}")),
                Some(Ok(rows)) => {
                    let differs =
                        |(a, b): &(&Vec<_>, &Vec<_>)| a.len() != b.len() || !a.iter().zip(*b).all(|(a, b)| same(a, b));
                    rows.iter().zip(expected).find(differs).map(|(ours, theirs)| format!("{ours:?}, not {theirs:?}"))
                }
            };
            self.equal += usize::from(difference.is_none());
            self.wrong
                .extend(difference.map(|why| format!("{:?} on {:?}: {sql}\n  {why}", source.engine, target.engine)));
        }
    }

    fn check(&self) {
        let Tally { equal, refused, wrong } = self;
        println!("{equal} equal, {refused} refused");
        assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
        assert!(*equal > refused * 9, "{equal} equal, {refused} refused");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, MySQL, MariaDB and Firebird"]
async fn generated_expressions_are_equal_or_refused() {
    let seeds = std::env::var("SQLGATE_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let (sites, mut tally) = (Site::all().await, Tally::default());
    for (source, seed) in sites[..SOURCES.len()].iter().flat_map(|site| (0..seeds).map(move |seed| (site, seed))) {
        let dialect = source.engine.dialect();
        let mut generator = Generator::new(dialect, seed);
        for (kind, form) in generator.forms.clone().into_iter().filter(|(_, form)| form.contains('{')) {
            let expression = generator.fill(form, u32::from(seed % 3));
            let parts: Vec<_> = generator.operands.drain(..).chain([expression.clone()]).collect();
            let ids = source.sound_rows(&parts.join(", ")).await;
            let sql = format!("SELECT id, {expression} FROM edge WHERE id IN ({ids}) ORDER BY id");
            if let Some(Ok(expected)) = source.run(&sql, dialect).await {
                tally.compare(source, &sites, &sql, &expected, kind == "text").await;
            }
        }
    }
    tally.check();
}

#[tokio::test]
#[ignore = "needs PostgreSQL, MySQL, MariaDB and Firebird"]
async fn queries_are_equal_or_refused() {
    compare_queries(&Site::all().await).await;
}

/// A rewritten join or grouping reads its tables more than once, and the rules must hold each time.
#[tokio::test]
#[ignore = "needs PostgreSQL, MySQL, MariaDB and Firebird"]
async fn rules_hold_in_translated_queries() {
    let mut sites = Site::all().await;
    for site in &mut sites {
        let (mask_columns, row_filters) =
            ([("edge.f".into(), Mask::Null)].into(), [("edge".into(), "id <> 3".into())].into());
        site.grant =
            Grant::new(GrantRules { tables: vec!["edge".into()], mask_columns, row_filters, ..GrantRules::default() })
                .unwrap();
    }
    compare_queries(&sites).await;
}

async fn compare_queries(sites: &[Site]) {
    let mut tally = Tally::default();
    for source in &sites[..SOURCES.len()] {
        let dialect = source.engine.dialect();
        for (_, sql) in edge::lines(include_str!("queries.txt")).filter(|(initials, _)| edge::names(initials, dialect))
        {
            match source.run(sql, dialect).await {
                Some(Ok(expected)) => tally.compare(source, sites, sql, &expected, false).await,
                answer => tally.wrong.push(format!("{:?} itself: {sql}\n  {answer:?}", source.engine)),
            }
        }
    }
    tally.check();
}

async fn division_by_zero_is_the_sources(engine: Engine) {
    let site = Site::open(engine).await;
    for (source, fails) in
        [(&dialect::POSTGRES, true), (&dialect::SQLSERVER, true), (&dialect::MYSQL, false), (&dialect::SQLITE, false)]
    {
        for expression in ["i / j", "i % j", "d * 1.0 / e", "f / j"] {
            let answer = site.run(&format!("SELECT {expression} FROM edge WHERE id = 7"), source).await.unwrap();
            match answer {
                Ok(rows) => assert!(!fails && rows == [["NULL"]], "{source:?}: {expression} gave {rows:?}"),
                Err(error) => assert!(fails && error.contains("zero"), "{source:?}: {expression}: {error}"),
            }
        }
    }
}

async fn manuals_of_the_other_engines_hold(engine: Engine) {
    let (site, mut wrong) = (Site::open(engine).await, Vec::new());
    for (source, case) in edge::lines(include_str!("documented.txt")) {
        let (expression, expected) = case.split_once(" => ").unwrap();
        let answer =
            site.run(&format!("SELECT {expression} FROM edge WHERE id = 1"), Dialect::named(source).unwrap()).await;
        if !matches!(&answer, Some(Ok(rows)) if same_cell(&rows[0][0], expected, false)) {
            wrong.push(format!("{source} {case}: {answer:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Every case and many generated expressions in the terms of `target`, with the snapshot that they are bound to.
async fn translations(target: &'static Dialect) -> (Vec<String>, Snapshot) {
    let site = Site::open(Engine::Sqlite).await;
    let tables = site
        .gate
        .snapshot
        .tables()
        .map(|table| Table { id: TableName::new("s", &table.id.name), ..Table::clone(table) });
    let snapshot = Snapshot::new(Server { default_schema: "s".into(), ..Server::default() }, tables);
    let select = |expression| format!("SELECT {expression} FROM edge");
    let documented = edge::lines(include_str!("documented.txt"));
    let mut texts: Vec<_> = documented
        .map(|(name, case)| (Dialect::named(name).unwrap(), select(case.split(" => ").next().unwrap().to_owned())))
        .collect();
    for source in SOURCES.map(Engine::dialect) {
        let queries = edge::lines(include_str!("queries.txt")).filter(|(initials, _)| edge::names(initials, source));
        texts.extend(queries.map(|(_, sql)| (source, sql.to_owned())));
        let mut generator = Generator::new(source, 0);
        for ((_, form), depth) in generator.forms.clone().into_iter().flat_map(|form| [(form, 0), (form, 2)]) {
            texts.push((source, select(generator.fill(form, depth))));
        }
    }
    let grant = Grant::read_all();
    let options = Options { snapshot: Some(&snapshot), row_cap: Some(100), ..Options::new(target, &grant) };
    let plans = texts
        .iter()
        .filter(|(source, _)| *source != target)
        .filter_map(|(source, sql)| compile(sql, &Options { source, ..options }).ok());
    let translated: Vec<_> = plans.map(|plan| plan.command.sql().to_owned()).collect();
    assert!(translated.len() > texts.len() * 2 / 3, "{} of {}", translated.len(), texts.len());
    (translated, snapshot)
}

#[tokio::test]
#[ignore = "needs .NET"]
async fn scriptdom_accepts_every_translation_into_t_sql() {
    let (translated, _) = translations(&dialect::SQLSERVER).await;
    let cases: Vec<_> = translated.iter().map(|sql| (sql.as_str(), &["SelectStatement"][..])).collect();
    sqlgate_scriptdom::assert_statements(&cases);
}

#[tokio::test]
async fn every_translation_into_oracle_is_read_back() {
    let ((translated, snapshot), grant) = (translations(&dialect::ORACLE).await, Grant::read_all());
    for sql in translated {
        let read = compile(&sql, &Options { snapshot: Some(&snapshot), ..Options::new(&dialect::ORACLE, &grant) });
        assert!(read.is_ok(), "{sql}\n{read:?}");
    }
}
