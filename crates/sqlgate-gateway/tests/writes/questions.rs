//! What a client is asked under `approval = "auto"`, and what becomes of a request that it does not decide.

use serde_json::Value;
use sqlgate_admin::{ApprovalQuery, Paging};
use sqlgate_gateway::approval::Status;
use sqlgate_gateway::elicitation::{Answer, Elicitation, Modes, Question};
use sqlgate_gateway::settings::{Approval, KeySettings};
use sqlgate_gateway::{Channel, Reply};
use sqlgate_testkit::{Engine, eventually};

use crate::decisions::{ADD, ADDED, User, YES};
use crate::shop::{BOTH_MODES, Shop, UNTOUCHED, assert_shows, code, result, writer};

const CHANNELS: [Channel; 2] = [Channel::Http, Channel::Stdio];

async fn served(key: KeySettings) -> Shop {
    let shop = Shop::with_key(Engine::Sqlite, key).await;
    shop.gateway.set_base_url("https://gate.example.com");
    shop
}

async fn inbox(shop: &Shop) -> Vec<String> {
    let pending = ApprovalQuery { status: Some(Status::Pending), ..ApprovalQuery::default() };
    let page = shop.admin().approvals().list(&pending, &Paging::default()).await.unwrap();
    page.items.into_iter().map(|request| request.request_id).collect()
}

async fn asked(shop: &Shop, channel: Channel, arguments: &[(&str, &str)]) -> (Question, String) {
    match shop.call_over(channel, "agent", arguments, Elicitation::RoundTrip(BOTH_MODES)).await {
        Ok(Reply::Ask { question, state }) => (question, state),
        other => panic!("not asked: {other:?}"),
    }
}

async fn unasked(shop: &Shop, channel: Channel, arguments: &[(&str, &str)]) -> Value {
    result(shop.call_over(channel, "agent", arguments, Elicitation::RoundTrip(BOTH_MODES)).await)
}

async fn answer(shop: &Shop, channel: Channel, arguments: &[(&str, &str)], state: &str, answer: Answer) -> Value {
    result(
        shop.call_over(channel, "agent", arguments, Elicitation::Answered { modes: BOTH_MODES, state, answer }).await,
    )
}

#[tokio::test]
async fn no_answer_over_http_approves() {
    let mut key = writer();
    key.policy.approval_ttl_seconds = Some(2);
    let shop = served(key).await;
    let form_only = Modes { form: true, url: false };
    // The second is a form's state, which only a client over stdio is given.
    for (asked_over, modes) in [(Channel::Http, BOTH_MODES), (Channel::Stdio, BOTH_MODES), (Channel::Http, form_only)] {
        let (_, state) = asked(&shop, asked_over, &[("sql", ADD)]).await;
        let yes = Elicitation::Answered { modes, state: &state, answer: YES };
        assert_eq!(result(shop.call_over(Channel::Http, "agent", &[("sql", ADD)], yes).await)["status"], "expired");
    }
    let user = User(Some(YES));
    let live = shop.call_over(Channel::Http, "agent", &[("sql", ADD)], Elicitation::Live(BOTH_MODES, &user));
    assert_eq!(result(live.await)["status"], "expired");
    assert_eq!(shop.orders().await, UNTOUCHED);
}

#[tokio::test]
async fn only_auto_offers_a_url() {
    let shop = served(writer()).await;
    let (question, _) = asked(&shop, Channel::Http, &[("sql", ADD)]).await;
    let page = format!("https://gate.example.com/approvals/{}", inbox(&shop).await[0]);
    assert!(matches!(&question, Question::Url { url, .. } if *url == page), "{question:?}");

    let shop = served(KeySettings { approval: Approval::Elicitation, ..writer() }).await;
    let (question, state) = asked(&shop, Channel::Http, &[("sql", ADD)]).await;
    assert!(matches!(question, Question::Form { .. }));
    assert_eq!(answer(&shop, Channel::Http, &[("sql", ADD)], &state, YES).await["status"], "committed");

    let mut separate = writer();
    separate.policy.separate_approver = Some(true);
    for key in [separate, KeySettings { approval: Approval::Inbox, ..writer() }] {
        assert_eq!(unasked(&served(key).await, Channel::Http, &[("sql", ADD)]).await["status"], "pending");
    }
}

#[tokio::test]
async fn a_question_that_is_cancelled_or_fails_leaves_the_request_in_the_inbox() {
    for channel in CHANNELS {
        let shop = served(writer()).await;
        for dismissal in [Answer::Cancelled, Answer::Failed("no window".into())] {
            let user = User(Some(dismissal.clone()));
            let live = shop.call_over(channel, "agent", &[("sql", ADD)], Elicitation::Live(BOTH_MODES, &user));
            let left = result(live.await);
            assert_eq!(left["status"], "pending", "{left}");
            // The same SQL asks again, about the same request.
            let (_, state) = asked(&shop, channel, &[("sql", ADD)]).await;
            assert_eq!(answer(&shop, channel, &[("sql", ADD)], &state, dismissal).await, left);
            assert_eq!(unasked(&shop, channel, &[("requestId", left["requestId"].as_str().unwrap())]).await, left);
            if channel == Channel::Stdio {
                let second_answer = answer(&shop, channel, &[("sql", ADD)], &state, YES).await;
                assert_eq!(code(&second_answer), "approval.challenge_used");
            }
        }
        let [id] = inbox(&shop).await.try_into().unwrap();
        assert_eq!(shop.orders().await, UNTOUCHED);
        assert_eq!(shop.approve(&id).await.0, Status::Committed);
    }
}

#[tokio::test]
async fn a_question_that_is_never_shown_can_be_decided_in_the_inbox() {
    for channel in CHANNELS {
        let shop = served(writer()).await;
        let silent = User(None);
        let call = shop.call_over(channel, "agent", &[("sql", ADD)], Elicitation::Live(BOTH_MODES, &silent));
        let approver = async {
            eventually("the request is in the inbox", async || !inbox(&shop).await.is_empty()).await;
            shop.approve(&inbox(&shop).await[0]).await
        };
        let (reply, _) = tokio::join!(call, approver);
        assert_eq!(result(reply)["status"], "committed");

        let (_, state) = asked(&shop, channel, &[("sql", ADD)]).await;
        let resent = unasked(&shop, channel, &[("sql", ADD)]).await;
        shop.admin().approvals().reject(resent["requestId"].as_str().unwrap(), None).await.unwrap();
        assert_eq!(answer(&shop, channel, &[("sql", ADD)], &state, YES).await["status"], "rejected");
        assert_eq!(shop.orders().await, ADDED);
    }
}

#[tokio::test]
async fn a_decline_rejects_and_names_the_inbox() {
    let shop = served(writer()).await;
    for channel in CHANNELS {
        let (_, state) = asked(&shop, channel, &[("sql", ADD)]).await;
        let declined = answer(&shop, channel, &[("sql", ADD)], &state, Answer::Declined).await;
        assert_eq!(declined["status"], "rejected");
        assert_shows(declined["error"]["hint"].as_str().unwrap(), &["approval = \"inbox\""]);
    }
}

#[tokio::test]
async fn an_id_alone_reports_a_request_or_asks_what_is_unanswered() {
    let shop = served(writer()).await;
    let (first_question, first_state) = asked(&shop, Channel::Stdio, &[("sql", ADD)]).await;
    let [id] = inbox(&shop).await.try_into().unwrap();
    let alone = [("requestId", id.as_str())];
    assert_eq!(result(shop.call("agent", &alone, Elicitation::Unavailable).await)["status"], "pending");
    assert_eq!(code(&result(shop.call("other", &alone, Elicitation::Unavailable).await)), "request.unknown_request");
    assert_eq!(code(&unasked(&shop, Channel::Stdio, &[("sql", "")]).await), "request.missing_argument");

    let (question, state) = asked(&shop, Channel::Stdio, &alone).await;
    assert_eq!(question, first_question);
    assert_eq!(code(&answer(&shop, Channel::Stdio, &alone, &first_state, YES).await), "approval.invalid_challenge");
    let done = answer(&shop, Channel::Stdio, &alone, &state, YES).await;
    assert_eq!(done["status"], "committed");
    assert_eq!(unasked(&shop, Channel::Http, &alone).await, done);

    // A request that was made for the inbox is not handed to a form later.
    let id = shop.request(ADD).await;
    for arguments in [("sql", ADD), ("requestId", &id)] {
        assert_eq!(unasked(&shop, Channel::Stdio, &[arguments]).await["status"], "pending");
    }
    assert_eq!(shop.orders().await, ADDED);
}
