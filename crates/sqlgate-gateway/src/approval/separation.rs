//! `separate_approver`: the person who asks for a write cannot be the one who approves it.

use super::request::Request;
use crate::Gateway;
use crate::admin::Result;
use crate::members::{self, normal_email};

impl Gateway {
    /// Why `approver` may not approve `request`, if there is a reason. People are told apart by e-mail address, so an
    /// approver without one, such as a management token that the requester may hold, cannot be shown to be another.
    pub(super) async fn objection(&self, request: &Request, approver: &str) -> Result<Option<&'static str>> {
        let Some(person) = request.state.person.as_ref().filter(|_| request.state.separate_approver) else {
            return Ok(None);
        };
        let Some(email) = normal_email(approver.strip_prefix("member:").unwrap_or(approver)) else {
            return Ok(Some("this write needs a second person, and only an approver with an e-mail address counts"));
        };
        let same = person.email.as_ref().is_none_or(|asker| *asker == email)
            || members::is_person(&mut self.approval_store()?.read().await?, &email, person).await?;
        Ok(same.then_some("you asked for this write, so someone else must approve it"))
    }
}
