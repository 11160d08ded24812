//! A scratch database with sqlgate's view of it, and commands compiled against its real catalog.

use serde_json::Value as Json;
use sqlgate_compiler::schema::{Table, TableLookup};
use sqlgate_compiler::{Argument, Command, Grant, GrantRules, Options, Parameter, Snapshot, referenced_tables};
use sqlgate_engines::{Caps, Database, Error, JsonRows, Settings, ValueRows};
use sqlgate_testkit::{Engine, PATIENCE, TestDatabase};

/// Runs for hours, and has a number in it that no other statement has.
pub const SLOW: &str = "SELECT count(*) FROM digit a, digit b, digit c, digit d, digit e, digit f, digit g, digit h, \
    digit i, digit j, digit k, digit l WHERE a.n + b.n + c.n + d.n + e.n + f.n + g.n + h.n + i.n + j.n + k.n + l.n = 424242";
pub const SLOW_MARKER: &str = "424242";

pub struct Fixture {
    pub database: Database,
    /// The reference client.
    pub raw: TestDatabase,
}

impl Fixture {
    pub async fn new(engine: Engine, script: &str) -> Self {
        let raw = TestDatabase::with(engine, script).await;
        Self { database: raw.open(), raw }
    }

    /// `digit(n)` holds 0 to 9, and `item(id, name)` holds 1 `one`, 2 `two` and 3 `three`.
    pub async fn sample(engine: Engine) -> Self {
        let mut script = "CREATE TABLE digit (n INTEGER NOT NULL PRIMARY KEY);
            CREATE TABLE item (id INTEGER NOT NULL PRIMARY KEY, name VARCHAR(20) NOT NULL);\n"
            .to_owned();
        script.extend((0..10).map(|n| format!("INSERT INTO digit VALUES ({n});\n")));
        script.extend(
            (1..).zip(["one", "two", "three"]).map(|(n, name)| format!("INSERT INTO item VALUES ({n}, '{name}');\n")),
        );
        Self::new(engine, &script).await
    }

    /// Opens the database anew with other settings.
    pub fn reopen(&mut self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.raw.settings();
        change(&mut settings);
        self.database = Database::new(&settings).unwrap();
    }

    pub async fn compile(&self, sql: &str) -> Command {
        self.compile_with(sql, &[]).await
    }

    /// Compiles with `{{p0}}`, `{{p1}}` and so on, for a key that may do anything and call any `probe` function.
    pub async fn compile_with(&self, sql: &str, parameters: &[Parameter]) -> Command {
        let argument = |(index, value): (usize, &Parameter)| Argument {
            name: format!("p{index}"),
            values: vec![value.clone()],
            list: false,
        };
        let arguments: Vec<_> = parameters.iter().enumerate().map(argument).collect();
        let (snapshot, grant) = self.context(sql).await;
        let options = Options {
            snapshot: Some(&snapshot),
            arguments: &arguments,
            ..Options::new(self.database.dialect(), &grant)
        };
        sqlgate_compiler::compile(sql, &options).unwrap_or_else(|error| panic!("{sql}: {error:?}")).command
    }

    /// The snapshot that `sql` needs, and a grant of everything.
    pub async fn context(&self, sql: &str) -> (Snapshot, Grant) {
        let lookups =
            referenced_tables(sql, self.database.dialect()).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        let server = self.database.server().await.unwrap();
        let probe = [server.default_schema.as_str(), "probe"].join(".").trim_start_matches('.').to_owned();
        let all = vec!["*".to_owned()];
        let rules = GrantRules {
            tables: all.clone(),
            write_tables: all,
            allow_functions: vec![probe],
            ..GrantRules::default()
        };
        (Snapshot::new(server, self.database.describe(&lookups).await.unwrap()), Grant::new(rules).unwrap())
    }

    pub async fn capped(&self, sql: &str, caps: Caps) -> Result<JsonRows, Error> {
        self.database.query(&self.compile(sql).await, caps, PATIENCE).await
    }

    /// The whole result, parsed.
    pub async fn result(&self, sql: &str) -> Json {
        parsed(&self.capped(sql, Caps::NONE).await.unwrap_or_else(|error| panic!("{sql}: {error:?}")))
    }

    pub async fn rows(&self, sql: &str) -> Json {
        self.result(sql).await["rows"].take()
    }

    pub async fn error(&self, sql: &str) -> Error {
        self.capped(sql, Caps::NONE).await.unwrap_err()
    }

    pub async fn values(&self, sql: &str, parameters: &[Parameter]) -> ValueRows {
        let command = self.compile_with(sql, parameters).await;
        let values = self.database.query_values(&command, Caps::NONE, PATIENCE).await;
        values.unwrap_or_else(|error| panic!("{sql} with {parameters:?}: {error:?}"))
    }

    /// The one table of this name.
    pub async fn table(&self, name: &str) -> Table {
        let [table] = self.database.describe(&[lookup(name)]).await.unwrap().try_into().unwrap();
        table
    }
}

pub fn parsed(rows: &JsonRows) -> Json {
    serde_json::from_str(&rows.json).unwrap_or_else(|error| panic!("{error}: {}", rows.json))
}

/// `name` or `schema.name`.
pub fn lookup(name: &str) -> TableLookup {
    let (schema, name) = name.split_once('.').map_or((None, name), |(schema, name)| (Some(schema.to_owned()), name));
    TableLookup { schema, name: name.to_owned() }
}

/// Names in lower case, whichever way the engine folds them.
pub fn lower<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    names.into_iter().map(|name| name.to_lowercase()).collect()
}

pub fn exposed(table: &Table) -> Vec<String> {
    let mut names = lower(table.exposes.iter().map(|id| &id.name));
    names.sort();
    names
}
