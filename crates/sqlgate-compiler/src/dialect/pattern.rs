//! The small language in which a dialect's table describes special syntax, such as `<field> FROM $` for `EXTRACT`.
//!
//! | Written | Matches |
//! |---|---|
//! | `ON OVERFLOW` | These words, all or none |
//! | `:=VALUE` | A colon, which is kept as `VALUE` |
//! | `,` | A comma |
//! | `$` | An expression |
//! | `$tight` | An expression that stops before a comparison or `IN` |
//! | `$string`, `$label` | A string literal; a name that refers to nothing |
//! | `$type`, `$column_type` | A type that a cast may name; any reviewed type |
//! | `$sizes` | Numbers in parentheses |
//! | `$order` | `ORDER BY` and its keys |
//! | `$columns` | `COLUMNS (...)` |
//! | `{a \| b}`, `[a \| b]`, `[a \| b]...` | One of them; at most one; any number |
//! | `<name>` | The dialect's rule of that name |
//!
//! The first branch whose start matches is taken, and never undone, so matching is linear.

/// One step of a pattern.
#[derive(Debug)]
pub(crate) enum Step {
    Words(String),
    /// The first is matched, and the second kept.
    Respelled(String, String),
    Comma,
    Value,
    TightValue,
    String,
    Label,
    Type,
    ColumnType,
    Sizes,
    Order,
    Columns,
    Choice {
        branches: Vec<Pattern>,
        optional: bool,
        repeats: bool,
    },
}

pub(crate) type Pattern = Vec<Step>;

/// Reads a pattern. `rules` are those that it may include.
pub(super) fn compile(text: &str, rules: &[(&str, &str)]) -> Pattern {
    let spaced =
        ["[", "]", "{", "}", "|"].iter().fold(text.to_owned(), |text, mark| text.replace(mark, &format!(" {mark} ")));
    let mut branches = branches(&mut spaced.split_whitespace(), rules);
    if branches.len() == 1 {
        branches.remove(0)
    } else {
        vec![Step::Choice { branches, optional: false, repeats: false }]
    }
}

fn branches(items: &mut std::str::SplitWhitespace<'_>, rules: &[(&str, &str)]) -> Vec<Pattern> {
    let mut done = Vec::new();
    let mut steps = Pattern::new();
    while let Some(item) = items.next() {
        match (item, steps.last_mut()) {
            ("]" | "}", _) => break,
            ("|", _) => done.push(std::mem::take(&mut steps)),
            ("[" | "{", _) => {
                steps.push(Step::Choice { branches: branches(items, rules), optional: item == "[", repeats: false });
            }
            ("...", Some(Step::Choice { repeats, .. })) => *repeats = true,
            (",", _) => steps.push(Step::Comma),
            ("$", _) => steps.push(Step::Value),
            ("$tight", _) => steps.push(Step::TightValue),
            ("$string", _) => steps.push(Step::String),
            ("$label", _) => steps.push(Step::Label),
            ("$type", _) => steps.push(Step::Type),
            ("$column_type", _) => steps.push(Step::ColumnType),
            ("$sizes", _) => steps.push(Step::Sizes),
            ("$order", _) => steps.push(Step::Order),
            ("$columns", _) => steps.push(Step::Columns),
            _ if let Some((_, rule)) = rules.iter().find(|(name, _)| *name == item) => {
                steps.extend(compile(rule, rules))
            }
            _ if let Some((written, kept)) = item.split_once('=') => {
                steps.push(Step::Respelled(written.into(), kept.into()))
            }
            (_, Some(Step::Words(words))) => words.extend([" ", item]),
            _ => steps.push(Step::Words(item.to_owned())),
        }
    }
    done.push(steps);
    done
}
