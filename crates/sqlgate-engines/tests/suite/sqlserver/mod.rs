//! SQL Server's driver at the wire, against a mock. What a real server makes of the statements is not tested here.

mod catalog;
mod mock;
mod sessions;
mod tokens;
mod values;

use std::time::Duration;

use sqlgate_compiler::dialect::SQLSERVER;
use sqlgate_compiler::{Argument, Command, Grant, GrantRules, Options, Parameter};
use sqlgate_engines::WriteOptions;
use sqlgate_testkit::PATIENCE;

use self::mock::{Mock, Reply};

/// In the statement of every [`command`], and in none of the driver's own.
const MARKER: &str = "424242";

/// A query with a placeholder for each parameter. The mock's answer need not fit it.
fn command(parameters: &[Parameter]) -> Command {
    let argument =
        |(n, value): (usize, &Parameter)| Argument { name: format!("p{n}"), values: vec![value.clone()], list: false };
    let arguments: Vec<_> = parameters.iter().enumerate().map(argument).collect();
    let items: String = arguments.iter().map(|argument| format!(", {{{{{0}}}}} AS {0}", argument.name)).collect();
    let grant = Grant::new(GrantRules { tables: vec!["*".into()], ..GrantRules::default() }).unwrap();
    let options = Options { arguments: &arguments, ..Options::new(&SQLSERVER, &grant) };
    sqlgate_compiler::compile(&format!("SELECT {MARKER} AS n{items}"), &options).unwrap().command
}

/// A server that gives `reply` to every [`command`].
fn answering(reply: impl Fn() -> Reply + Send + Sync + 'static) -> Mock {
    Mock::start(move |sql| sql.contains(MARKER).then(&reply))
}

fn write_options() -> WriteOptions {
    WriteOptions { timeout: PATIENCE, lock_timeout: Duration::from_millis(1500), tables: Vec::new() }
}
