//! What only PostgreSQL has.

mod catalog;
mod limits;
mod logins;
mod sessions;

use crate::support::Fixture;

/// Makes a role with these attributes, and opens the database as it. Its password is `password`.
async fn log_in_as(fixture: &mut Fixture, attributes: &str, password: &str) -> String {
    let role = format!("{}_role", fixture.raw.name());
    fixture.raw.execute(&format!("CREATE ROLE {role} LOGIN PASSWORD '{password}' {attributes}")).await;
    fixture.reopen(|settings| {
        settings.url = settings.url.replace("//postgres:", &format!("//{role}:"));
        settings.password = Some(password.to_owned());
    });
    role
}
