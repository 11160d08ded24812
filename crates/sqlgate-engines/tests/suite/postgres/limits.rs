//! The limit on temporary files: ours where the login may set one, and otherwise the line that sets it.

use serde_json::json;
use sqlgate_compiler::dialect::Version;
use sqlgate_engines::Caps;
use sqlgate_testkit::{Engine, PATIENCE, on_engines};

use super::log_in_as;
use crate::support::Fixture;

on_engines!([postgres, pgbouncer]: a_superuser_s_temporary_files_are_limited);
on_engines!([postgres]: the_advice_for_another_login_works, a_login_that_was_granted_the_setting_uses_it);

const PROBE: &str =
    "CREATE FUNCTION probe() RETURNS text LANGUAGE sql AS 'SELECT current_setting(''temp_file_limit'')'";

async fn advice(fixture: &Fixture) -> Option<String> {
    let findings = fixture.database.findings().await.unwrap();
    findings.into_iter().map(|finding| finding.advice).find(|advice| advice.contains("temp_file_limit"))
}

async fn a_superuser_s_temporary_files_are_limited(engine: Engine) {
    let fixture = Fixture::new(engine, PROBE).await;
    assert_eq!(fixture.rows("SELECT probe()").await, json!([["1GB"]]));
    let command = fixture.compile("SELECT probe()").await;
    let previewed = fixture.database.preview(PATIENCE).await.unwrap().query(&command, Caps::NONE).await.unwrap();
    assert_eq!(previewed.rows, [[sqlgate_compiler::Value::Text("1GB".into())]]);
    assert_eq!(advice(&fixture).await, None);
}

async fn the_advice_for_another_login_works(engine: Engine) {
    let mut fixture = Fixture::new(engine, PROBE).await;
    let role = log_in_as(&mut fixture, "", "secret").await;
    let line = advice(&fixture).await.unwrap().split_once(": ").unwrap().1.replace("1GB", "1MB");
    fixture.raw.execute(&format!("{line} ALTER ROLE {role} SUPERUSER")).await;
    fixture.reopen(|settings| {
        settings.url = settings.url.replace("//postgres:", &format!("//{role}:"));
        settings.password = Some("secret".into());
    });
    assert_eq!(advice(&fixture).await, None);
    let error = fixture.error("SELECT count(*) FROM generate_series(1, 1000000)").await;
    assert!(error.hint.as_ref().is_some_and(|hint| hint.contains("temp_file_limit")), "{error:?}");
}

async fn a_login_that_was_granted_the_setting_uses_it(engine: Engine) {
    let mut fixture = Fixture::new(engine, PROBE).await;
    let can_be_granted = fixture.database.server().await.unwrap().version >= Some(Version(15, 0, 0));
    let role = log_in_as(&mut fixture, "", "secret").await;
    let granted = fixture.raw.try_query(&format!("GRANT SET ON PARAMETER temp_file_limit TO {role}")).await;
    assert_eq!(granted.is_ok(), can_be_granted);
    assert_eq!(fixture.rows("SELECT probe()").await, json!([[if can_be_granted { "1GB" } else { "-1" }]]));
}
