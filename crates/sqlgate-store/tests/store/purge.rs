//! The SQL and values of a request's events can be erased, and only by a purge.

use jiff::Timestamp;
use serde_json::json;
use sqlgate_store::Store;
use sqlgate_store::audit::{Event, Filter, Order};

use crate::audit::append;
use crate::place::Place;

on_backends!(a_purge_erases_one_requests_texts, a_text_that_is_removed_otherwise_is_found, texts_outlive_new_keys);

fn event(request_id: &str) -> Event {
    let detail = Some(json!({ "route": "inbox", "arguments": { "name": request_id } }));
    let sql = format!("DELETE FROM person WHERE name = '{request_id}'");
    Event { request_id: Some(request_id.into()), detail, ..Event::default() }.with_sql(&sql)
}

async fn found(store: &Store, search: Option<&str>) -> Vec<Event> {
    let filter = Filter { search: search.map(Into::into), ..Filter::default() };
    let page = store.audit_page(&filter, Order::OldestFirst, None, 100).await.unwrap();
    page.entries.into_iter().map(|entry| entry.event).collect()
}

async fn purge(store: &Store, request_id: &str) {
    let mut tx = store.write().await.unwrap();
    tx.purge_request(request_id).await.unwrap();
    store.commit_purge(tx).await.unwrap();
}

async fn problems(store: &Store) -> Vec<String> {
    store.verify_audit().await.unwrap().problems
}

async fn a_purge_erases_one_requests_texts(place: Place) {
    let store = place.open().await;
    append(&store, ["ann", "bob"].map(event).into_iter()).await;
    assert_eq!(found(&store, Some("'ANN'")).await, [event("ann")]);
    purge(&store, "ann").await;
    // As from a call that was still under way, or that waited in another process's memory.
    append(&store, [event("ann")].into_iter()).await;

    let events = found(&store, None).await;
    assert_eq!(events[1], event("bob"));
    for erased in [&events[0], &events[2]] {
        assert_eq!((&erased.sql, &erased.detail), (&None, &Some(json!({ "route": "inbox" }))));
    }
    assert_ne!(events[0].text_hash, events[2].text_hash, "the hash is salted");
    assert_eq!(found(&store, Some("'ann'")).await, []);
    assert!(problems(&store).await.is_empty());
}

async fn a_text_that_is_removed_otherwise_is_found(place: Place) {
    let store = place.open().await;
    append(&store, ["ann", "bob", "cy"].map(event).into_iter()).await;
    purge(&store, "cy").await;
    let tampering = "UPDATE audit_texts SET body = (SELECT body FROM audit_texts WHERE event = 2) WHERE event = 1;
        DELETE FROM audit_texts WHERE event = 2; INSERT INTO purges SELECT 'bob', proof FROM purges";
    place.execute(tampering).await;
    assert_eq!(
        problems(&store).await,
        [1, 2].map(|id| format!("the SQL and values of event {id} were altered or removed"))
    );

    let notice = Event { at: Timestamp::now(), ..Event::default() };
    assert_eq!(store.prune_audit(notice.at, &notice).await, Ok(3));
    assert!(problems(&store).await.is_empty());
}

async fn texts_outlive_new_keys(place: Place) {
    let store = place.open().await;
    append(&store, ["ann", "bob"].map(event).into_iter()).await;
    purge(&store, "ann").await;
    store.replace_keys(store.write().await.unwrap(), None).await.unwrap();
    let store = place.open().await;
    assert_eq!(found(&store, Some("person")).await, [event("bob")]);
    assert!(problems(&store).await.is_empty());
}
