//! The approval form, and how it reaches a client's user in each protocol era.

use async_trait::async_trait;
use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, InputResponses, RequestId, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use sqlgate_gateway::elicitation::{Answer, Prompter};

/// The name of our one question among a result's `inputRequests`.
const QUESTION: &str = "approval";
const FIELD: &str = "approve";

fn form(message: String) -> ElicitRequest {
    let requested_schema = ElicitationSchema::builder()
        .required_bool_with(FIELD, |field| field.title("Approve").description("Commit exactly the changes shown"))
        .build_unchecked();
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
}

fn read(result: &ElicitResult) -> Answer {
    let approved = result.content.as_ref().and_then(|content| content.get(FIELD)) == Some(&Value::Bool(true));
    if approved && result.action == ElicitationAction::Accept { Answer::Approved } else { Answer::Rejected }
}

/// From 2026-07-28 on, the question is the call's result.
pub(super) fn question(message: String, state: String) -> InputRequiredResult {
    InputRequiredResult::new(Some([(QUESTION.into(), InputRequest::Elicitation(form(message)))].into()), Some(state))
}

/// The answer in the call that the client then repeats.
pub(super) fn answer(responses: Option<&InputResponses>) -> Answer {
    let result = responses.and_then(|responses| ElicitResult::deserialize(responses.get(QUESTION)?).ok());
    result.as_ref().map_or(Answer::Rejected, read)
}

/// Before 2026-07-28, the question is a request from the server.
pub(super) struct SessionPrompter<'p>(pub &'p Peer<RoleServer>);

#[async_trait]
impl Prompter for SessionPrompter<'_> {
    async fn ask(&self, message: String) -> Answer {
        let request = ServerRequest::ElicitRequest(form(message));
        let sent = match self.0.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
            Ok(sent) => sent,
            Err(error) => return Answer::Failed(error.to_string()),
        };
        let mut open = OpenQuestion { peer: self.0, id: Some(sent.id.clone()) };
        let response = sent.await_response().await;
        open.id = None;
        match response {
            Ok(ClientResult::ElicitResult(result)) => read(&result),
            Ok(_) => Answer::Rejected,
            Err(error) => Answer::Failed(error.to_string()),
        }
    }
}

/// Takes an unanswered form off the user's screen when nothing waits for it any more.
struct OpenQuestion<'p> {
    peer: &'p Peer<RoleServer>,
    id: Option<RequestId>,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let peer = self.peer.clone();
            let notice = CancelledNotificationParam::new(Some(id), Some("The request is no longer open".into()));
            tokio::spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_explicit_true_approves() {
        let answer = |result| answer(Some(&[(QUESTION.into(), result)].into()));
        assert_eq!(answer(json!({"action": "accept", "content": {"approve": true}})), Answer::Approved);
        for other in [
            json!({"action": "accept", "content": {"approve": "true"}}),
            json!({"action": "accept", "content": {"approve": false}}),
            json!({"action": "accept", "content": {}}),
            json!({"action": "accept"}),
            json!({"action": "decline", "content": {"approve": true}}),
            json!({"action": "cancel"}),
            json!(true),
        ] {
            assert_eq!(answer(other), Answer::Rejected);
        }
    }
}
