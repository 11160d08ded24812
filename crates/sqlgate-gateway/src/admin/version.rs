//! Keeps one administrator's save from undoing another's.
//!
//! Whatever can be edited has a version: a digest of its settings. An editor says which version they saw with
//! [`Admin::expecting`], and the service compares that with the stored one inside the change's transaction.

use serde::Serialize;
use serde_json::json;

use super::{Admin, AdminError, CustomToolView, DatabaseView, KeyView, LayerView, PolicyView, Result};
use crate::members::{MemberView, RoleView};
use crate::settings::SecretHash;

/// Something that administrators edit.
pub trait Versioned {
    /// Changes whenever its settings do.
    fn version(&self) -> String;
}

/// The version of any settings that hold no secret.
pub fn version_of(settings: &impl Serialize) -> String {
    hex::encode(&SecretHash::of(json!(settings).to_string().as_bytes()).0[..16])
}

impl Admin {
    /// The same services, but a change to something whose version is not one of `versions` is refused.
    #[must_use]
    pub fn expecting(self, versions: Vec<String>) -> Admin {
        Admin { expected_versions: Some(versions), ..self }
    }

    /// Fails if the actor expects another version than `present`. `what` names the thing, such as `key`.
    pub fn require_version(&self, what: &'static str, present: &str) -> Result<()> {
        match &self.expected_versions {
            Some(expected) if !expected.iter().any(|version| version == present) => Err(AdminError::Changed(what)),
            _ => Ok(()),
        }
    }
}

macro_rules! versioned_by {
    ($($view:ty => $field:ident,)+) => {
        $(impl Versioned for $view {
            fn version(&self) -> String {
                version_of(&self.$field)
            }
        })+
    };
}

versioned_by! {
    KeyView => settings,
    LayerView => layer,
    MemberView => settings,
    PolicyView => settings,
    RoleView => settings,
}

impl Versioned for DatabaseView {
    fn version(&self) -> String {
        self.keyed_version.clone()
    }
}

impl Versioned for CustomToolView {
    fn version(&self) -> String {
        version_of(&(self.status, self.revision, self.latest()))
    }
}
