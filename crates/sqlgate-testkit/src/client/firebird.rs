//! A session through Firebird's own shell, `isql-fb`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use url::Url;

use super::{Fallible, Rows, Session, address, decoded, password, path};

/// What the shell prints when it has caught up.
const END: &str = "SQL dialect is set to";

/// Stops the shell when dropped, which rolls back.
struct Shell(Child);

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn location(url: &Url) -> String {
    let (host, port) = address(url);
    format!("{host}/{port}:{}", path(url))
}

/// The statement that makes the database of `url`.
pub(crate) fn creation(url: &Url) -> String {
    format!("CREATE DATABASE '{}' PAGE_SIZE 16384 DEFAULT CHARACTER SET UTF8", location(url))
}

pub(super) fn open(url: &Url) -> Fallible<Session> {
    let mut command = Command::new("isql-fb");
    command.args(["-quiet", "-merge", "-noautocommit", "-charset", "UTF8", "-term", "^^", &location(url)]);
    command.env("ISC_USER", decoded(url.username())).env("ISC_PASSWORD", password(url));
    let mut shell = Shell(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    let mut lines = BufReader::new(shell.0.stdout.take().ok_or("no pipe")?).lines();
    Ok(Box::new(move |sql| {
        let input = shell.0.stdin.as_mut().ok_or("no pipe")?;
        writeln!(input, "SET LIST ON^^\n{}\n^^\nSHOW SQL DIALECT^^", sql.trim_end_matches(';'))?;
        let mut printed = Vec::new();
        loop {
            match lines.next().ok_or_else(|| format!("isql-fb ended after {printed:?}"))?? {
                line if line.contains(END) => return parse(&printed),
                line => printed.push(line),
            }
        }
    }))
}

/// Reads list mode: a line for each value, after a name padded to a fixed width, and a blank line between rows.
fn parse(printed: &[String]) -> Fallible<Rows> {
    const NAME_WIDTH: usize = 32;
    if printed.iter().any(|line| line.starts_with("Statement failed")) {
        return Err(printed.join("\n").into());
    }
    let cell =
        |line: &String| Some(line.get(NAME_WIDTH..).unwrap_or_default().trim().to_owned()).filter(|v| v != "<null>");
    Ok(printed
        .split(String::is_empty)
        .filter(|row| !row.is_empty())
        .map(|row| row.iter().map(cell).collect())
        .collect())
}
