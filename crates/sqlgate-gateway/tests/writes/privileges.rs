//! Logins with few privileges.

use serde_json::Value;
use sqlgate_gateway::{Call, Channel, Credential};
use sqlgate_testkit::{Engine, on_engines};

use crate::shop::{Shop, result, settings, writer};

on_engines!([mysql, mariadb]: a_login_on_one_database_writes_what_it_may);

async fn writable(shop: &Shop, table: &str) -> Value {
    let caller = shop.gateway.authenticate(&Credential::Named("agent".into())).unwrap();
    let arguments = [("tableName", table)];
    result(shop.gateway.call(&caller, &Call::new("get_columns", &arguments, Channel::Stdio)).await)["writable"].take()
}

async fn a_login_on_one_database_writes_what_it_may(engine: Engine) {
    let mut shop = Shop::open(engine).await;
    let name = shop.db.name().to_owned();
    let grants = format!(
        "CREATE USER {name} IDENTIFIED BY 'p'; GRANT SELECT, REFERENCES ON {name}.* TO {name};
        GRANT DELETE ON {name}.rate TO {name}"
    );
    shop.db.execute(&grants).await;
    if engine == Engine::MariaDb {
        shop.db.execute(&format!("GRANT PROCESS ON *.* TO {name}")).await;
    }
    let url = format!("mysql://{name}:p@{}", shop.db.url().split_once('@').unwrap().1);
    shop.restart(settings(&url, writer())).await;

    assert_eq!(writable(&shop, "rate").await, true);
    assert_eq!(writable(&shop, "orders").await, false);
    shop.commit("DELETE FROM rate WHERE name = 'vat'").await;
    assert_eq!(shop.db.value("SELECT count(*) FROM rate WHERE name = 'vat'").await, "0");
    shop.db.execute(&format!("DROP USER {name}")).await;
}
