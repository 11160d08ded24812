//! Approval requests and the outbox.

use std::time::Duration;

use jiff::Timestamp;
use sqlgate_store::{ApprovalFilter, ApprovalRow};

use crate::place::Place;

on_backends!(
    one_of_two_transitions_wins,
    requests_are_filtered_and_paged,
    an_edited_status_breaks_the_seal,
    a_message_is_leased_retried_and_completed,
);

pub fn request(id: &str, database: &str, second: i64) -> ApprovalRow<u32> {
    let created_at = Timestamp::from_second(second).unwrap();
    ApprovalRow {
        id: id.into(),
        key_id: "key".into(),
        database: database.into(),
        digest: format!("digest of {id}"),
        status: "pending".into(),
        version: 0,
        created_at,
        deadline: created_at + Duration::from_secs(10),
        state: 0,
    }
}

async fn one_of_two_transitions_wins(place: Place) {
    let store = place.open().await;
    let mut tx = store.write().await.unwrap();
    tx.insert_approval(&request("r1", "shop", 0), r#""intent""#).await.unwrap();
    let mut approved = ApprovalRow { status: "approved".into(), state: 7, ..request("r1", "shop", 0) };
    let mut rejected = ApprovalRow { status: "rejected".into(), ..request("r1", "shop", 0) };
    assert!(tx.transition_approval(&mut approved).await.unwrap());
    assert!(!tx.transition_approval(&mut rejected).await.unwrap());
    assert_eq!((approved.version, rejected.version), (1, 0));
    assert_eq!(tx.approval("r1").await.unwrap(), Some(approved));
    assert_eq!(tx.approval_intent::<String>("r1").await.unwrap().unwrap(), "intent");
    tx.insert_approval(&request("r2", "shop", 0), &"1".repeat(5000)).await.unwrap();
    assert_eq!(tx.large_intent_bytes(ApprovalFilter::default(), 1000).await.unwrap() / 100, 50);
    assert_eq!(tx.large_intent_bytes(ApprovalFilter::default(), 9000).await, Ok(0));
}

async fn requests_are_filtered_and_paged(place: Place) {
    let store = place.open().await;
    let mut tx = store.write().await.unwrap();
    for (id, database, second) in [("a", "shop", 1), ("b", "shop", 2), ("c", "hr", 2), ("d", "shop", 3)] {
        tx.insert_approval(&request(id, database, second), "null").await.unwrap();
        tx.insert_receipt(id, "null").await.unwrap();
    }
    let (all, shop, at) = (ApprovalFilter::default(), ["shop".to_owned()], |s| Timestamp::from_second(s).unwrap());
    for (filter, expected) in [
        (all, "dcb"),
        (ApprovalFilter { after: Some((at(2), "c")), ..all }, "ba"),
        (ApprovalFilter { databases: Some(&shop), statuses: Some(&["pending", "other"]), ..all }, "dba"),
        (ApprovalFilter { databases: Some(&[]), ..all }, ""),
        (ApprovalFilter { key_id: Some("key"), digest: Some("digest of c"), ..all }, "c"),
        (ApprovalFilter { due_by: Some(at(11)), ..all }, "a"),
    ] {
        let rows = tx.approvals::<u32>(filter, 3).await.unwrap();
        assert_eq!(rows.into_iter().map(|row| row.id).collect::<String>(), expected);
    }
    assert_eq!(tx.delete_approvals(ApprovalFilter { databases: Some(&shop), ..all }).await, Ok(3));
    assert_eq!(tx.count_approvals(all).await, Ok(1));
    assert_eq!((tx.approval_intent::<()>("a").await, tx.approval_intent("c").await), (Ok(None), Ok(Some(()))));
    assert_eq!((tx.approval_receipt::<()>("a").await, tx.approval_receipt("c").await), (Ok(None), Ok(Some(()))));
}

async fn an_edited_status_breaks_the_seal(place: Place) {
    let store = place.open().await;
    let mut tx = store.write().await.unwrap();
    tx.insert_approval(&request("r1", "shop", 0), "null").await.unwrap();
    tx.commit().await.unwrap();
    place.execute("UPDATE approvals SET status = 'approved'").await;
    assert!(store.read().await.unwrap().approval::<u32>("r1").await.is_err());
}

async fn a_message_is_leased_retried_and_completed(place: Place) {
    let store = place.open().await;
    let (earlier, later) = (Timestamp::UNIX_EPOCH, Timestamp::now() + Duration::from_secs(3600));
    let mut tx = store.write().await.unwrap();
    let id = tx.enqueue("siem", b"one", None).await.unwrap();
    tx.enqueue("siem", b"too late", Some(earlier)).await.unwrap();
    tx.enqueue("other", b"elsewhere", None).await.unwrap();
    let claimed = tx.claim_messages("siem", 10, later).await.unwrap();
    assert_eq!(claimed, [sqlgate_store::Message { id: id.clone(), attempts: 1, body: b"one".to_vec() }]);
    assert_eq!(tx.claim_messages("siem", 10, later).await.unwrap(), []);
    tx.postpone_message(&id, "HTTP 503", earlier).await.unwrap();
    assert_eq!(tx.outbox_state("siem").await.unwrap().last_error.as_deref(), Some("HTTP 503"));
    assert_eq!(tx.claim_messages("siem", 10, later).await.unwrap()[0].attempts, 2);
    tx.complete_message(&id).await.unwrap();
    assert_eq!(tx.outbox_state("siem").await.unwrap().waiting, 0);
    assert_eq!(tx.outbox_state("other").await.unwrap().waiting, 1);
}
