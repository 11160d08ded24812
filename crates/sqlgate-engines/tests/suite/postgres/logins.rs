//! Each way to log in.

use sqlgate_engines::{Database, Settings};
use sqlgate_testkit::{Engine, on_engines};

use super::log_in_as;
use crate::support::Fixture;

on_engines!([postgres]: scram_takes_any_password, scram_is_bound_to_the_certificate, a_plain_password_works);

async fn scram_takes_any_password(engine: Engine) {
    let mut fixture = Fixture::new(engine, "SET password_encryption = 'scram-sha-256'").await;
    let role = log_in_as(&mut fixture, "", "k@y#1/:%? é").await;
    fixture.database.server().await.unwrap();

    let place = fixture.raw.url().split_once('@').unwrap().1.to_owned();
    let open = |login: String| Database::new(&Settings::new(format!("postgres://{login}@{place}"))).unwrap();
    open(format!("{role}:k%40y%231%2F%3A%25%3F%20%C3%A9")).server().await.unwrap();
    assert_eq!(open(format!("{role}:wrong")).server().await.unwrap_err().code.as_deref(), Some("28P01"));
    assert!(open(role).server().await.unwrap_err().message.contains("none is set"));
}

async fn scram_is_bound_to_the_certificate(engine: Engine) {
    let mut fixture = Fixture::new(engine, "SET password_encryption = 'scram-sha-256'").await;
    let role = log_in_as(&mut fixture, "", "secret").await;
    let connect = async |user: &str, mode: &str| {
        let url = fixture.raw.url().replace("//postgres:", &format!("//{user}:"));
        let url = url.replace("sslmode=disable", &format!("sslmode={mode}&channel_binding=require"));
        Database::new(&Settings { password: Some("secret".into()), ..Settings::new(url) }).unwrap().server().await
    };
    connect(&role, "require").await.unwrap();
    // With no TLS, and then with a login by md5.
    assert!(connect(&role, "disable").await.unwrap_err().message.contains("channel binding"));
    assert!(connect("postgres", "require").await.unwrap_err().message.contains("channel binding"));
}

async fn a_plain_password_works(engine: Engine) {
    let mut fixture = Fixture::new(engine, "").await;
    log_in_as(&mut fixture, "IN ROLE cleartext_logins", "secret").await;
    assert_eq!(fixture.database.server().await.unwrap().database, fixture.raw.name());
}
