//! Logins other than the administrator's.

use sqlgate_testkit::{Engine, TestDatabase};
use url::Url;

const PASSWORD: &str = "p";

/// A login on a shared server, which its test must [remove](Login::remove).
pub struct Login {
    pub name: String,
    pub url: String,
}

impl Login {
    /// A login that has no privilege on any table yet.
    pub async fn create(db: &TestDatabase) -> Login {
        Login::named(db, db.name().into()).await
    }

    /// On MySQL and MariaDB, a login that may write every table, and whose sessions are in New York's time zone.
    /// `scripts/servers` gives that zone to each login whose name starts with `dst`.
    pub async fn with_daylight_saving(db: &TestDatabase) -> Login {
        let login = Login::named(db, format!("dst{}", db.name())).await;
        db.execute(&format!("GRANT ALL ON {}.* TO {}", db.name(), login.name)).await;
        login
    }

    async fn named(db: &TestDatabase, name: String) -> Login {
        let creation = match db.engine {
            // Without REFERENCES, a cascade into another database could be hidden from it.
            Engine::MySql | Engine::MariaDb => {
                format!("CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT REFERENCES ON *.* TO {name}")
            }
            _ => format!("CREATE USER {name} PASSWORD '{PASSWORD}'"),
        };
        db.execute(&creation).await;
        let mut url = Url::parse(&db.url()).unwrap();
        url.set_username(&name).unwrap();
        url.set_password(Some(PASSWORD)).unwrap();
        Login { name, url: url.into() }
    }

    pub async fn remove(self, db: &TestDatabase) {
        if db.engine == Engine::Postgres {
            db.execute(&format!("DROP OWNED BY {}", self.name)).await;
        }
        db.execute(&format!("DROP USER {}", self.name)).await;
    }
}
