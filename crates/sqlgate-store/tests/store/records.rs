//! Records, transactions and the change counter.

use serde::{Deserialize, Serialize};
use sqlgate_store::{Error, Record};

use crate::place::{Login, Place, login, logins, put};

on_backends!(
    records_are_found_by_id_name_and_prefix,
    a_dropped_transaction_changes_nothing,
    only_watched_changes_move_the_revision,
    writers_in_several_processes_take_turns,
    a_sealed_value_cannot_be_moved_to_another_record,
);

#[derive(Serialize, Deserialize)]
struct Counter(u32);

impl Record for Counter {
    const KIND: &'static str = "counter";
    const WATCHED: bool = false;

    fn id(&self) -> &str {
        "only"
    }
}

async fn records_are_found_by_id_name_and_prefix(place: Place) {
    let store = place.open().await;
    let all = [login("3", "B"), login("1", "a/é%"), login("2", "ab")];
    for record in &all {
        put(&store, record).await;
    }
    assert_eq!(logins(&store).await, all);
    let mut tx = store.write().await.unwrap();
    assert_eq!(tx.get("1").await.unwrap(), Some(all[1].clone()));
    assert_eq!(tx.named("ab").await.unwrap(), Some(all[2].clone()));
    assert_eq!(tx.all_under::<Login>("a/é").await.unwrap(), all[1..2]);
    assert_eq!(tx.get::<Login>("1\0").await.unwrap(), None);
    assert_eq!(tx.put(&login("4", "ab")).await, Err(Error::NameTaken("ab".into())));
    tx.put(&login("2", "renamed")).await.unwrap();
    assert_eq!((tx.delete::<Login>("1").await, tx.delete::<Login>("1").await), (Ok(true), Ok(false)));
    tx.commit().await.unwrap();
    assert_eq!(logins(&store).await, [login("3", "B"), login("2", "renamed")]);
}

async fn a_dropped_transaction_changes_nothing(place: Place) {
    let store = place.open().await;
    store.write().await.unwrap().put(&login("1", "lost")).await.unwrap();
    put(&store, &login("2", "kept")).await;
    assert_eq!(logins(&store).await, [login("2", "kept")]);
}

async fn only_watched_changes_move_the_revision(place: Place) {
    let (store, other) = (place.open().await, place.open().await);
    let before = other.revision().await.unwrap();
    put(&store, &Counter(1)).await;
    assert_eq!(other.revision().await, Ok(before));
    put(&store, &login("1", "a")).await;
    assert_eq!(other.revision().await, Ok(before + 1));
}

async fn writers_in_several_processes_take_turns(place: Place) {
    let add = || async {
        let store = place.open().await;
        for _ in 0..10 {
            let mut tx = store.write().await.unwrap();
            let count = tx.get("only").await.unwrap().map_or(0, |Counter(count)| count);
            tx.put(&Counter(count + 1)).await.unwrap();
            tx.commit().await.unwrap();
        }
    };
    tokio::join!(add(), add(), add(), add());
    let Counter(count) = place.open().await.read().await.unwrap().get("only").await.unwrap().unwrap();
    assert_eq!(count, 40);
}

async fn a_sealed_value_cannot_be_moved_to_another_record(place: Place) {
    let store = place.open().await;
    put(&store, &login("1", "a")).await;
    place.execute("UPDATE records SET id = '2'").await;
    let error = store.read().await.unwrap().get::<Login>("2").await.unwrap_err();
    assert_eq!(error.to_string(), "the admin store is damaged: login \"2\" does not match its seal");
}
