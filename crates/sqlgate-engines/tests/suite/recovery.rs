//! Connections die and servers go away. Only the call in flight may notice.

use futures_util::future::join_all;
use serde_json::json;
use sqlgate_engines::{Caps, Class};
use sqlgate_testkit::{Engine, PATIENCE, Proxy, on_engines};

use crate::support::{Fixture, parsed};

on_engines!(all: an_error_leaves_the_connection_usable, concurrent_calls_get_their_own_answers);
on_engines!(servers: dead_connections_are_replaced, a_wrong_password_is_not_echoed);

async fn an_error_leaves_the_connection_usable(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    fixture.raw.execute("CREATE TABLE brief (id INTEGER)").await;
    let command = fixture.compile("SELECT id FROM brief").await;
    fixture.raw.execute("DROP TABLE brief").await;
    let error = fixture.database.query(&command, Caps::NONE, PATIENCE).await.unwrap_err();
    assert!(error.class == Class::Other && error.code.is_some(), "{error:?}");
    assert_eq!(fixture.rows("SELECT name FROM item WHERE id = 3").await, json!([["three"]]));
    assert_eq!(fixture.database.statistics().opened, 1);
}

async fn concurrent_calls_get_their_own_answers(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    fixture.reopen(|settings| settings.pool_size = 3);
    let mut commands = Vec::new();
    for n in 0..10 {
        commands.push(fixture.compile(&format!("SELECT n FROM digit WHERE n = {n}")).await);
    }
    let calls = commands.iter().cycle().take(100).map(|command| fixture.database.query(command, Caps::NONE, PATIENCE));
    for (index, answer) in join_all(calls).await.into_iter().enumerate() {
        assert_eq!(parsed(&answer.unwrap())["rows"], json!([[index % 10]]));
    }
    assert!(fixture.database.statistics().opened <= 3);
}

async fn dead_connections_are_replaced(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    let (command, proxy) = (fixture.compile("SELECT id FROM item").await, Proxy::start(&fixture.raw.url()));
    proxy.set_down(true);
    fixture.reopen(|settings| settings.url = proxy.url());
    let count = async || fixture.database.query(&command, Caps::NONE, PATIENCE).await.map(|rows| rows.row_count);
    let counts = async || join_all([count(), count(), count()]).await;
    for _ in 0..2 {
        assert_eq!(count().await.unwrap_err().class, Class::Unavailable);
        proxy.set_down(false);
        assert_eq!(counts().await, [Ok(3), Ok(3), Ok(3)]);
        proxy.cut();
        assert_eq!(counts().await, [Ok(3), Ok(3), Ok(3)]);
        proxy.set_down(true);
    }
}

async fn a_wrong_password_is_not_echoed(engine: Engine) {
    let mut fixture = Fixture::new(engine, "CREATE TABLE t (id INTEGER)").await;
    fixture.reopen(|settings| settings.password = Some("hunter2".into()));
    let error = fixture.database.server().await.unwrap_err();
    assert_eq!(error.class, Class::Unavailable);
    assert!(!format!("{error:?} {:?}", fixture.database).contains("hunter2"), "{error:?}");
}
