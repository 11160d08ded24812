//! Values from a database, shown so that different values never look the same.

use serde_json::Value;

use super::html::{Html, html};

/// Whether a character draws nothing, draws like a space, or changes how its neighbours are drawn.
fn is_invisible(c: char) -> bool {
    let format = matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}'
        | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}');
    format || (c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\n' | '\t')
}

/// Text with each invisible character spelled out.
pub(super) fn visible(text: &str) -> Html {
    let part = |part: &str| match part.char_indices().next_back().filter(|(_, last)| is_invisible(*last)) {
        Some((at, last)) => {
            html!(r#"{}<span class="escape">U+{}</span>"#, part[..at], format!("{:04X}", u32::from(last)))
        }
        None => html!("{}", part),
    };
    text.split_inclusive(is_invisible).map(part).collect()
}

/// Words of ours in the place of a value.
pub(super) fn aside(words: &str) -> Html {
    html!(r#"<span class="aside">{}</span>"#, words)
}

/// One value.
pub(super) fn value(value: &Value) -> Html {
    match value {
        Value::Null => aside("NULL"),
        Value::String(text) => quoted_if_unclear(text, visible(text)),
        other => html!("{}", other.to_string()),
    }
}

/// Quotes show where text ends, if it is empty, has blanks at an end, or could be taken for NULL.
fn quoted_if_unclear(text: &str, shown: Html) -> Html {
    let unclear = text.is_empty() || text.trim() != text || text.eq_ignore_ascii_case("null");
    if unclear { html!("{}{}{}", aside("“"), shown, aside("”")) } else { shown }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_that_differ_look_different() {
        let values = [json!(null), json!("NULL"), json!(""), json!(" "), json!("a"), json!("a "), json!("a\u{200b}")];
        let shown: std::collections::BTreeSet<_> = values.iter().map(|it| value(it).to_string()).collect();
        assert_eq!(shown.len(), values.len());
        assert_eq!(visible("a\u{202e}<").to_string(), "a<span class=\"escape\">U+202E</span>&#60;");
    }
}
