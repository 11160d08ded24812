//! The names that administrators give, and where a named thing is defined.

use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{AdminError, Result};

const MAX_NAME_CHARS: usize = 100;

/// Where something is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// In the configuration file, and so read-only here.
    File,
    /// In the admin store.
    Store,
}

/// Checks a name that an administrator gives to something new.
pub fn check_name(name: &str) -> Result<()> {
    let plain = |c: char| c.is_alphanumeric() || " -_.@()".contains(c);
    let fits =
        name.chars().count() <= MAX_NAME_CHARS && name.starts_with(char::is_alphanumeric) && !name.ends_with(' ');
    if fits && name.chars().all(plain) {
        return Ok(());
    }
    let rule =
        format!("must be up to {MAX_NAME_CHARS} letters, digits, spaces or - _ . @ ( ), led by a letter or digit");
    Err(AdminError::invalid("name", rule))
}
