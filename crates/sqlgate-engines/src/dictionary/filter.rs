//! Narrows a dictionary statement to some tables. Names travel as parameters, never as text.

/// Replaces each marker of `statement` by a condition, and returns the statement with its parameters.
///
/// | Marker | With `names` | With `None` |
/// |---|---|---|
/// | `{name}` | `name IN (?, ?)` | `1 = 1` |
/// | `{~name}` | `UPPER(name) IN (UPPER(?), UPPER(?))` | `1 = 1` |
/// | `{^name}` | As `{name}` for one name, and as `{~name}` for several | `1 = 1` |
/// | `{name; system = 0}` | As `{name}` | `system = 0` |
pub(crate) fn expand<'n>(
    statement: &str,
    names: Option<&[&'n str]>,
    placeholder: fn(usize) -> String,
) -> (String, Vec<&'n str>) {
    let mut sql = String::new();
    let mut parameters = Vec::new();
    let mut rest = statement;
    while let Some((before, (marker, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let (column, otherwise) = marker.split_once("; ").unwrap_or((marker, "1 = 1"));
        let folds = column.starts_with('~') || column.starts_with('^') && names.is_some_and(|names| names.len() > 1);
        let fold = |text: &str| if folds { format!("UPPER({text})") } else { text.to_owned() };
        sql += before;
        match names {
            None => sql += otherwise,
            Some(names) => {
                let list: Vec<_> = (1..=names.len()).map(|n| fold(&placeholder(parameters.len() + n))).collect();
                sql += &format!("{} IN ({})", fold(column.trim_start_matches(['~', '^'])), list.join(", "));
                parameters.extend(names);
            }
        }
        rest = after;
    }
    (sql + rest, parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_marker_takes_its_own_parameters() {
        let statement = "WHERE {~a; s = 0} OR {b} ORDER BY 1";
        let (sql, parameters) = expand(statement, Some(&["x", "y'"]), |n| format!(":{n}"));
        assert_eq!(sql, "WHERE UPPER(a) IN (UPPER(:1), UPPER(:2)) OR b IN (:3, :4) ORDER BY 1");
        assert_eq!(parameters, ["x", "y'", "x", "y'"]);
        assert_eq!(expand(statement, None, |_| "?".into()).0, "WHERE s = 0 OR 1 = 1 ORDER BY 1");
        assert_eq!(expand("{^a}", Some(&["x"]), |_| "?".into()).0, "a IN (?)");
        assert_eq!(expand("{^a}", Some(&["x", "X"]), |_| "?".into()).0, "UPPER(a) IN (UPPER(?), UPPER(?))");
    }
}
