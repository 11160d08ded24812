//! Checks T-SQL with ScriptDom, Microsoft's own parser, where no SQL Server can run. It knows the grammar of SQL
//! Server 2019, and nothing of names or types. `scripts/setup.d/scriptdom.sh` installs it.

use std::io::{Error, Result};
use std::process::{Command, Stdio};

use serde_json::Value;

/// The kinds of a text's statements, such as `SelectStatement`, or its first error.
pub type Parsed = std::result::Result<Vec<String>, String>;

/// Parses each text. Starting .NET takes about a second, so pass them all at once.
pub fn parse(texts: &[impl AsRef<str>]) -> Result<Vec<Parsed>> {
    let folder = std::env::var("SQLGATE_TEST_SCRIPTDOM")
        .map_err(|_| Error::other("SQLGATE_TEST_SCRIPTDOM is not set; run this test through scripts/test"))?;
    let mut child = Command::new(format!("{folder}/bin/python"))
        .args(["-c", include_str!("parse.py"), &format!("{folder}/Microsoft.SqlServer.TransactSql.ScriptDom.dll")])
        .env("DOTNET_ROOT", format!("{folder}/../dotnet/lib/dotnet"))
        .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    if let Some(input) = child.stdin.take() {
        serde_json::to_writer(std::io::BufWriter::new(input), &texts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    }
    let answers: Vec<Value> = serde_json::from_slice(&child.wait_with_output()?.stdout)?;
    let read = |answer| match answer {
        Value::String(error) => Ok(Err(error)),
        kinds => Ok(Ok(serde_json::from_value(kinds)?)),
    };
    answers.into_iter().map(read).collect()
}

/// Asserts that each text is exactly the statements of the kinds given with it, in that order.
///
/// # Panics
/// With every text that is not, or if ScriptDom cannot be run.
#[track_caller]
pub fn assert_statements(cases: &[(impl AsRef<str>, &[&str])]) {
    let parsed = parse(&cases.iter().map(|(text, _)| text.as_ref()).collect::<Vec<_>>());
    let faults: Vec<String> = match parsed {
        Err(error) => vec![format!("ScriptDom did not run: {error}")],
        Ok(parsed) => std::iter::zip(cases, parsed)
            .filter(|((_, kinds), found)| !found.as_ref().is_ok_and(|found| found == kinds))
            .map(|((text, kinds), found)| format!("{}\n  wanted {kinds:?}, found {found:?}", text.as_ref()))
            .collect(),
    };
    assert!(
        !cases.is_empty() && faults.is_empty(),
        "{} of {} texts:\n{}",
        faults.len(),
        cases.len(),
        faults.join("\n")
    );
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs .NET"]
    fn it_tells_statements_apart_and_reports_errors() {
        let parsed = super::parse(&["SELECT 1 AS [it's é] DELETE FROM item", "SELECT a FROM t LIMIT 1"]).unwrap();
        assert_eq!(parsed[0].as_ref().unwrap(), &["SelectStatement", "DeleteStatement"]);
        assert!(parsed[1].as_ref().unwrap_err().contains("Incorrect syntax near LIMIT"), "{parsed:?}");
    }
}
