//! Markup that is made in Rust rather than in a template. Text gets into it only by being escaped.

use std::fmt;

use askama::DynTemplate;
use askama::filters::{self, HtmlSafe};

/// Markup. Templates write it as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Html(String);

/// Like `format!`, with each argument escaped unless it is [`Html`]. `concat!` rules out `{name}`, which would not be.
macro_rules! html {
    ($markup:literal $(, $argument:expr)* $(,)?) => {{
        #[allow(unused_imports, reason = "it is needed only with arguments")]
        use $crate::console::html::ToHtml as _;
        $crate::console::html::Html::formatted(format!(concat!($markup) $(, $argument.to_html())*))
    }};
}
pub(super) use html;

impl Html {
    /// For text that [`html!`] made.
    pub fn formatted(markup: String) -> Html {
        Html(markup)
    }

    /// Renders a template.
    pub fn of(template: &dyn DynTemplate) -> Html {
        Html(template.dyn_render().unwrap_or_else(|error| {
            tracing::error!("a page could not be rendered: {error}");
            "<p>This page could not be shown.</p>".into()
        }))
    }

    /// This if `wanted`, and otherwise nothing.
    pub fn when(self, wanted: bool) -> Html {
        if wanted { self } else { Html::default() }
    }
}

impl HtmlSafe for Html {}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::ops::AddAssign for Html {
    fn add_assign(&mut self, more: Html) {
        self.0 += &more.0;
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Html {
        Html(parts.into_iter().map(|part| part.0).collect())
    }
}

/// What [`html!`] takes.
pub(super) trait ToHtml {
    fn to_html(&self) -> Html;
}

impl ToHtml for Html {
    fn to_html(&self) -> Html {
        self.clone()
    }
}

impl ToHtml for str {
    fn to_html(&self) -> Html {
        let Ok(escaped) = filters::escape(self, filters::Html);
        Html(escaped.to_string())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_escaped_once() {
        let inner = html!("<b title=\"{}\">", String::from("\"'<&"));
        assert_eq!(html!("{}{}", inner, "</b>").to_string(), "<b title=\"&#34;&#39;&#60;&#38;\">&#60;/b&#62;");
    }
}
