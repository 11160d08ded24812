//! A timeout, a dropped future or a full pool gives a prompt answer, and leaves nothing running in the engine.

use std::time::Duration;

use serde_json::json;
use sqlgate_engines::{Caps, Class, Error, JsonRows};
use sqlgate_testkit::{Engine, PATIENCE, eventually, on_engines};
use tokio::task::JoinHandle;

use crate::support::{Fixture, SLOW, SLOW_MARKER};

on_engines!(all: a_timeout_stops_the_query, dropping_the_call_stops_the_query, a_full_pool_makes_calls_wait, closing_ends_it_all);

/// Whether the engine itself says that the slow query is running.
pub async fn is_running(fixture: &Fixture) -> bool {
    if fixture.raw.engine != Engine::Sqlite {
        return fixture.raw.running(SLOW_MARKER).await > 0;
    }
    // A reader holds a shared lock on the file.
    fixture.raw.try_query("PRAGMA busy_timeout = 0; BEGIN EXCLUSIVE; COMMIT").await.is_err()
}

/// Starts the slow query with a timeout that will not come into play, and returns once it is running.
pub async fn start_slow(fixture: &Fixture) -> JoinHandle<Result<JsonRows, Error>> {
    let (database, command) = (fixture.database.clone(), fixture.compile(SLOW).await);
    let call = tokio::spawn(async move { database.query(&command, Caps::NONE, PATIENCE * 3).await });
    eventually("the query runs", async || is_running(fixture).await).await;
    call
}

async fn expect_stopped(fixture: &Fixture) {
    eventually("the query is gone", async || !is_running(fixture).await).await;
    eventually("its place is free", async || fixture.database.statistics().in_use == 0).await;
    assert_eq!(fixture.rows("SELECT name FROM item WHERE id = 1").await, json!([["one"]]));
}

async fn a_timeout_stops_the_query(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let command = fixture.compile(SLOW).await;
    let error = fixture.database.query(&command, Caps::NONE, Duration::from_millis(500)).await.unwrap_err();
    assert_eq!((error.class, error.message.as_str()), (Class::Timeout, "The statement was stopped after 0.5 s"));
    expect_stopped(&fixture).await;
}

async fn dropping_the_call_stops_the_query(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    start_slow(&fixture).await.abort();
    expect_stopped(&fixture).await;

    // Dropped as soon as it is sent, so that the cancellation can overtake it.
    let command = fixture.compile(SLOW).await;
    let call = fixture.database.query(&command, Caps::NONE, PATIENCE * 3);
    assert!(futures_util::FutureExt::now_or_never(call).is_none());
    eventually("it has been cleaned up", async || fixture.database.statistics().in_use == 0).await;
    expect_stopped(&fixture).await;
}

async fn a_full_pool_makes_calls_wait(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    fixture.reopen(|settings| settings.pool_size = 1);
    let command = fixture.compile("SELECT id FROM item").await;
    let slow = start_slow(&fixture).await;
    let error = fixture.database.query(&command, Caps::NONE, Duration::from_millis(50)).await.unwrap_err();
    assert_eq!(error.class, Class::Busy);

    let database = fixture.database.clone();
    let waiting = tokio::spawn(async move { database.query(&command, Caps::NONE, PATIENCE).await });
    eventually("the call waits", async || fixture.database.statistics().waiting == 1).await;
    let statistics = fixture.database.statistics();
    assert_eq!((statistics.size, statistics.in_use, statistics.idle, statistics.opened), (1, 1, 0, 1));
    slow.abort();
    assert_eq!(waiting.await.unwrap().unwrap().row_count, 3);
}

async fn closing_ends_it_all(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    start_slow(&fixture).await.abort();
    fixture.database.close().await;
    let statistics = fixture.database.statistics();
    assert_eq!((statistics.in_use, statistics.idle), (0, 0));
    assert_eq!(fixture.database.server().await.unwrap_err().class, Class::Unavailable);
    eventually("the query is gone", async || !is_running(&fixture).await).await;
}
