//! Keeps text beyond ASCII away from *unlabelled* columns, which are those of Firebird's character set NONE, until the
//! URL says what their bytes mean.
//! Otherwise `name = 'Malmö'` would silently match no row, and an insert would store what the application misreads.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use sqlgate_compiler::{Command, Value};

use super::{Session, charset, read};
use crate::error::{Error, Result};

/// Gives the table or view, and the name, of each such column. A routine with such a parameter gives its name twice.
const UNLABELLED_COLUMNS: &str = "SELECT TRIM(TRAILING FROM u.owner), TRIM(TRAILING FROM u.name)
     FROM (SELECT rdb$relation_name owner, rdb$field_name name, rdb$field_source domain_name
         FROM rdb$relation_fields WHERE COALESCE(rdb$system_flag, 0) = 0
       UNION ALL SELECT rdb$procedure_name, rdb$procedure_name, rdb$field_source FROM rdb$procedure_parameters
       UNION ALL SELECT rdb$function_name, rdb$function_name, rdb$field_source FROM rdb$function_arguments) u
       JOIN rdb$fields f ON f.rdb$field_name = u.domain_name
     WHERE COALESCE(f.rdb$character_set_id, 0) = 0
       AND (f.rdb$field_type IN (14, 37) OR f.rdb$field_type = 261 AND f.rdb$field_sub_type = 1)";

/// As old as the gateway lets the rest of the schema get.
const MAX_AGE: Duration = Duration::from_secs(1);

/// The rows of [`UNLABELLED_COLUMNS`].
pub(super) struct UnlabelledColumns {
    /// A statement uses one of them if it holds both names.
    names: Vec<[String; 2]>,
    read_at: Instant,
}

/// Reads the catalog only for a command that has text beyond ASCII.
pub(super) async fn check(session: &mut Session, command: &Command) -> Result<()> {
    if session.wire.charset().is_stated || !has_text_beyond_ascii(command) {
        return Ok(());
    }
    let columns = match session.unlabelled.take().filter(|columns| columns.read_at.elapsed() < MAX_AGE) {
        Some(columns) => columns,
        None => {
            let records = Box::pin(read::records(session, UNLABELLED_COLUMNS, &[])).await?;
            let names = records.iter().map(|record| [record.text(0), record.text(1)]).collect();
            UnlabelledColumns { names, read_at: Instant::now() }
        }
    };
    let named = names(command.sql());
    if session.unlabelled.insert(columns).names.iter().any(|pair| pair.iter().all(|name| named.contains(name))) {
        // The column goes unnamed, since it may be one that only a row filter reads.
        return Err(Error::other("The statement has text beyond ASCII, and uses a column that has no character set")
            .hint(charset::ADVICE));
    }
    Ok(())
}

fn has_text_beyond_ascii(command: &Command) -> bool {
    let in_literal = || pieces(command.sql()).any(|piece| piece.starts_with('\'') && !piece.is_ascii());
    !command.sql().is_ascii() && in_literal()
        || command
            .parameters()
            .iter()
            .any(|parameter| matches!(&parameter.value, Value::Text(text) if !text.is_ascii()))
}

/// Every name in rendered SQL, which spells out each column that it uses.
fn names(sql: &str) -> HashSet<String> {
    let name = |piece: &str| match piece.strip_prefix('"') {
        Some(quoted) => quoted.strip_suffix('"').unwrap_or(quoted).replace("\"\"", "\""),
        None => piece.to_ascii_uppercase(),
    };
    pieces(sql).filter(|piece| !piece.starts_with('\'')).map(name).collect()
}

/// The words, quoted names and strings of rendered SQL, which has no comments and no other kind of quote.
fn pieces(mut sql: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$');
    std::iter::from_fn(move || {
        sql = &sql[sql.find(|c| is_word(c) || matches!(c, '\'' | '"'))?..];
        let mut end = 0;
        if let Some(quote) = sql.chars().next().filter(|first| !is_word(*first)) {
            // A doubled quote closes the text and opens it again.
            while sql[end..].starts_with(quote) {
                end += sql[end + 1..].find(quote)? + 2;
            }
        } else {
            end = sql.find(|c| !is_word(c)).unwrap_or(sql.len());
        }
        let piece;
        (piece, sql) = sql.split_at(end);
        Some(piece)
    })
}

/// Whether the URL must name a character set before all of this database's text can be used.
pub(super) async fn needs_charset(session: &mut Session) -> Result<bool> {
    Ok(!session.wire.charset().is_stated && !read::records(session, UNLABELLED_COLUMNS, &[]).await?.is_empty())
}
