//! Bounds a session's memory and temporary tables, as far as the server can. A limit that an administrator has
//! chosen stands.

use sqlgate_compiler::dialect::Profile;
use sqlgate_compiler::schema::Server;

use super::Session;
use super::wire::Wire;
use crate::dictionary;
use crate::driver::Finding;
use crate::error::{Error, Result};

const MEMORY_BYTES: u64 = 512 << 20;
const TEMPORARY_TABLE_BYTES: u64 = 1 << 30;
/// A setting from this value on means no limit, which MySQL and MariaDB write as the largest signed or unsigned number.
const UNLIMITED: u64 = 1 << 62;

const ACCESS_DENIED: &str = "1227";
const UNKNOWN_VARIABLE: &str = "1193";
/// The warnings that a `GROUP_CONCAT` was cut, and that another function gave NULL for a result that was too long.
const TOO_LONG: [&str; 2] = ["1260", "1301"];

pub(super) async fn apply(wire: &mut Wire, server: &Server) -> Result<()> {
    let bounded =
        |name: &str, bytes: u64| format!("{name} = CAST(IF(@@{name} < {UNLIMITED}, @@{name}, {bytes}) AS UNSIGNED)");
    if server.profile == Profile::MariaDb {
        let memory = bounded("max_session_mem_used", MEMORY_BYTES);
        return wire
            .run(&format!("SET SESSION {memory}, {}", bounded("tmp_disk_table_size", TEMPORARY_TABLE_BYTES)))
            .await;
    }
    // MySQL has this setting from 8.0.28 on, and only a login with SESSION_VARIABLES_ADMIN may set it.
    match wire.run(&format!("SET SESSION {}", bounded("connection_memory_limit", MEMORY_BYTES))).await {
        Err(error) if matches!(error.code.as_deref(), Some(ACCESS_DENIED | UNKNOWN_VARIABLE)) => Ok(()),
        result => result,
    }
}

/// Fails the result that was just read if a value in it was too long, of which the server only warns. It asks the
/// server only if that result had warnings.
pub(super) async fn check_not_cut(wire: &mut Wire) -> Result<()> {
    if wire.warnings().await?.iter().any(|(code, _)| TOO_LONG.contains(&code.as_str())) {
        return Err(Error::other("A value that the query builds is longer than the server's max_allowed_packet")
            .hint("Concatenate fewer values, or shorter ones."));
    }
    Ok(())
}

pub(super) async fn findings(session: &mut Session) -> Result<Vec<Finding>> {
    if session.is_mariadb() {
        return Ok(Vec::new());
    }
    let mut findings = vec![Finding::note(
        "MySQL has no limit on temporary files, so one query can fill the disk that holds them",
        "In my.cnf, point tmpdir and innodb_temp_tablespaces_dir at a volume that holds no data.",
    )];
    match dictionary::single(session, &format!("SELECT @@connection_memory_limit < {UNLIMITED}")).await {
        Ok(is_limited) if !is_limited.flag(0) => findings.push(Finding::note(
            "The login has no limit on a query's memory, and may not set one",
            format!("As an administrator: SET PERSIST connection_memory_limit = {MEMORY_BYTES};"),
        )),
        Err(error) if error.code.as_deref() != Some(UNKNOWN_VARIABLE) => return Err(error),
        _ => {}
    }
    Ok(findings)
}
