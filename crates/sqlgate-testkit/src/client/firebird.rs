//! A session through Firebird's own shell, `isql-fb`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;

use url::Url;

use super::{Fallible, Rows, Session, address, decoded, password, path};
use crate::PATIENCE;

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
    let (mut input, output) = shell.0.stdin.take().zip(shell.0.stdout.take()).ok_or("no pipe")?;
    // Either pipe can block for good, so each has a thread, which ends with the shell.
    let ((scripts, to_write), (read, lines)) = (mpsc::channel::<String>(), mpsc::channel());
    std::thread::spawn(move || to_write.iter().try_for_each(|script| input.write_all(script.as_bytes())));
    std::thread::spawn(move || BufReader::new(output).lines().try_for_each(|line| read.send(line)));
    let mut shell = Some(shell);
    Ok(Box::new(move |sql| {
        scripts.send(format!("SET LIST ON^^\n{}\n^^\nSHOW SQL DIALECT^^\n", sql.trim_end_matches(';')))?;
        let (mut printed, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        loop {
            let Ok(line) = lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                drop(shell.take());
                return Err(format!("isql-fb ended or hung on {sql}, after {printed:?}").into());
            };
            match line? {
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
