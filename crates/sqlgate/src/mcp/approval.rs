//! The two kinds of elicitation, a form and a URL, and how they reach a client's user in each protocol era.

use async_trait::async_trait;
use rmcp::model::{
    CancelledNotificationParam, ClientResult, CustomNotification, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationCapability, ElicitationSchema, InputRequest, InputRequiredResult, InputResponses,
    RequestId, ServerNotification, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlgate_gateway::elicitation::{Answer, Modes, Prompter, Question};

/// The name of our one question among a result's `inputRequests`.
const QUESTION: &str = "approval";
const FIELD: &str = "approve";

/// The modes in a client's `elicitation` capability.
pub(super) fn modes(declared: &ElicitationCapability) -> Modes {
    Modes { form: declared.supports_form(), url: declared.supports_url() }
}

fn request(question: Question) -> ElicitRequest {
    ElicitRequest::new(match question {
        Question::Form { message } => {
            let requested_schema = ElicitationSchema::builder()
                .required_bool_with(FIELD, |field| {
                    field.title("Approve").description("Commit exactly the changes shown")
                })
                .build_unchecked();
            ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }
        }
        // Revision 2026-07-28 has no `elicitationId`. `rmcp` always sends one, and clients ignore it.
        Question::Url { message, url, id } => {
            ElicitRequestParams::UrlElicitationParams { meta: None, message, url, elicitation_id: id }
        }
    })
}

fn read(result: &ElicitResult) -> Answer {
    let approve = result.content.as_ref().and_then(|content| content.get(FIELD)) == Some(&Value::Bool(true));
    match result.action {
        ElicitationAction::Accept => Answer::Accepted { approve },
        ElicitationAction::Decline => Answer::Declined,
        _ => Answer::Cancelled,
    }
}

fn no_answer() -> Answer {
    Answer::Failed("its reply holds no answer to the question".into())
}

/// From 2026-07-28 on, the question is the call's result.
pub(super) fn question(question: Question, state: String) -> InputRequiredResult {
    let requests = [(QUESTION.into(), InputRequest::Elicitation(request(question)))];
    InputRequiredResult::new(Some(requests.into()), Some(state))
}

/// The answer in the call that the client then repeats.
pub(super) fn answer(responses: Option<&InputResponses>) -> Answer {
    let result = responses.and_then(|responses| ElicitResult::deserialize(responses.get(QUESTION)?).ok());
    result.as_ref().map_or_else(no_answer, read)
}

/// Before 2026-07-28, the question is a request from the server.
pub(super) struct SessionPrompter<'p>(pub &'p Peer<RoleServer>);

#[async_trait]
impl Prompter for SessionPrompter<'_> {
    async fn ask(&self, question: Question) -> Answer {
        let request = ServerRequest::ElicitRequest(request(question));
        let sent = match self.0.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
            Ok(sent) => sent,
            Err(error) => return Answer::Failed(error.to_string()),
        };
        let mut open = OpenQuestion { peer: self.0, id: Some(sent.id.clone()) };
        let response = sent.await_response().await;
        open.id = None;
        match response {
            Ok(ClientResult::ElicitResult(result)) => read(&result),
            Ok(_) => no_answer(),
            Err(error) => Answer::Failed(error.to_string()),
        }
    }

    async fn complete(&self, id: &str) {
        let notice =
            CustomNotification::new("notifications/elicitation/complete", Some(json!({ "elicitationId": id })));
        if let Err(error) = self.0.send_notification(ServerNotification::CustomNotification(notice)).await {
            tracing::debug!(%error, "a client was not told that its elicitation is complete");
        }
    }
}

/// Takes an unanswered question off the user's screen when nothing waits for it any more.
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
    use super::*;

    #[test]
    fn only_an_explicit_true_approves() {
        let answer = |result| answer(Some(&[(QUESTION.into(), result)].into()));
        let approved = Answer::Accepted { approve: true };
        assert_eq!(answer(json!({"action": "accept", "content": {"approve": true}})), approved);
        for other in [
            json!({"action": "accept", "content": {"approve": "true"}}),
            json!({"action": "accept", "content": {"approve": false}}),
            json!({"action": "accept", "content": {}}),
            json!({"action": "accept"}),
            json!({"action": "decline", "content": {"approve": true}}),
            json!({"action": "cancel"}),
            json!(true),
        ] {
            assert_ne!(answer(other), approved);
        }
    }
}
