//! When the database says no, or says nothing.

use sqlgate_gateway::approval::Status;
use sqlgate_testkit::{Cut, Engine, Proxy, eventually, on_engines};

use crate::shop::{Shop, UNTOUCHED, code, settings, writer};

on_engines!(all: a_broken_constraint_undoes_the_batch);
on_engines!([sqlite, postgres, oracle]: a_deferred_constraint_fails_at_commit);
on_engines!([postgres, mysql, mariadb]: a_connection_lost_before_commit_writes_nothing, a_lost_commit_is_never_repeated);
on_engines!([postgres]: an_unknown_outcome_is_settled_when_the_engine_is_back);
on_engines!([sqlite, postgres]: a_trigger_that_skips_a_row_undoes_the_batch);

const TWO: &str = "UPDATE orders SET qty = qty + 10 WHERE id = 1; DELETE FROM orders WHERE id = 3";
const DONE: &str = "1 new 11; 2 new 2";

async fn a_broken_constraint_undoes_the_batch(engine: Engine) {
    let shop = Shop::open(engine).await;
    for last in [
        "UPDATE orders SET qty = 1000 WHERE id = 2",
        "INSERT INTO rate VALUES ('a', 1), ('vat', 1)",
        "INSERT INTO note VALUES (2, 99)",
        "UPDATE customer SET name = NULL WHERE id = 1",
    ] {
        let failed = shop.attempt(&format!("{TWO}; {last}")).await;
        assert_eq!((failed["status"].as_str(), code(&failed)), (Some("failed"), "database.constraint"), "{failed}");
    }
    if engine != Engine::Sqlite {
        let failed =
            shop.attempt(&format!("{TWO}; UPDATE orders SET status = 'far too long to fit' WHERE id = 2")).await;
        assert_eq!(failed["status"], "failed", "a string is never cut to fit");
    }
    assert_eq!((shop.orders().await, shop.rows("SELECT name FROM rate").await), (UNTOUCHED.into(), "vat".into()));
}

async fn a_deferred_constraint_fails_at_commit(engine: Engine) {
    let shop = Shop::open(engine).await;
    let deferred = "of_order INTEGER REFERENCES orders (id) DEFERRABLE INITIALLY DEFERRED";
    shop.db.execute(&format!("CREATE TABLE tag (id INTEGER PRIMARY KEY, {deferred})")).await;
    let returning = if engine == Engine::Oracle { "" } else { "RETURNING id" };
    let failed = shop.attempt(&format!("INSERT INTO tag VALUES (1, 9) {returning}; {TWO}")).await;
    assert_eq!((failed["status"].as_str(), code(&failed)), (Some("failed"), "database.constraint"), "{failed}");
    assert!(failed["statements"][0].get("returning").is_none(), "rows come back only after a commit");
    assert_eq!(shop.orders().await, UNTOUCHED);
    shop.commit("INSERT INTO tag VALUES (1, 9); INSERT INTO orders (id) VALUES (9)").await;
}

async fn a_trigger_that_skips_a_row_undoes_the_batch(engine: Engine) {
    let shop = Shop::open(engine).await;
    let trigger = match engine {
        Engine::Sqlite => "CREATE TRIGGER keep BEFORE DELETE ON orders BEGIN SELECT RAISE(IGNORE); END",
        _ => {
            "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER keep BEFORE DELETE ON orders FOR EACH ROW EXECUTE FUNCTION skip()"
        }
    };
    shop.db.execute(trigger).await;
    assert_eq!((&shop.attempt(TWO).await["status"], shop.orders().await), (&"stale".into(), UNTOUCHED.into()));
}

async fn behind_proxy(engine: Engine) -> (Shop, Proxy) {
    let mut shop = Shop::open(engine).await;
    let proxy = Proxy::start(&shop.db.url());
    let url = format!("{}?sslmode=disable", proxy.url().split('?').next().unwrap());
    shop.restart(settings(&url, writer())).await;
    (shop, proxy)
}

async fn a_connection_lost_before_commit_writes_nothing(engine: Engine) {
    let (shop, proxy) = behind_proxy(engine).await;
    for cut in [Cut::Before, Cut::After] {
        let id = shop.request(TWO).await;
        proxy.cut_at("DELETE FROM", cut);
        assert_eq!(shop.approve(&id).await, (Status::Failed, "database.unavailable".into()));
        assert_eq!(shop.orders().await, UNTOUCHED);
    }
}

async fn a_lost_commit_is_never_repeated(engine: Engine) {
    let (shop, proxy) = behind_proxy(engine).await;
    for (cut, settled, rows) in [(Cut::Before, Status::Failed, UNTOUCHED), (Cut::After, Status::Committed, DONE)] {
        let id = shop.request(TWO).await;
        proxy.cut_at("COMMIT", cut);
        shop.approve(&id).await;
        if engine != Engine::Postgres {
            assert_eq!(shop.approve(&id).await, (Status::OutcomeUnknown, "approval.outcome_unknown".into()));
            assert_eq!(shop.send(TWO).await["requestId"], id, "sending it again makes no second request");
            shop.admin().approvals().record_outcome(&id, settled == Status::Committed).await.unwrap();
        }
        eventually("it is settled", async || shop.approve(&id).await.0 == settled).await;
        assert!(shop.admin().approvals().record_outcome(&id, true).await.is_err());
        assert_eq!(shop.orders().await, rows);
    }
}

async fn an_unknown_outcome_is_settled_when_the_engine_is_back(engine: Engine) {
    let (shop, proxy) = behind_proxy(engine).await;
    // A held cursor's query runs during COMMIT.
    let slow = "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
            EXECUTE 'DECLARE held CURSOR WITH HOLD FOR SELECT pg_advisory_xact_lock(1)'; RETURN NULL; END$$;
        CREATE TRIGGER hold AFTER DELETE ON orders FOR EACH ROW EXECUTE FUNCTION hold();
        SELECT pg_advisory_lock(1)";
    shop.db.execute(slow).await;
    let id = shop.request(TWO).await;
    let meanwhile = async {
        eventually("COMMIT waits", async || shop.db.running("COMMIT").await > 0).await;
        proxy.set_down(true);
    };
    assert_eq!(tokio::join!(shop.approve(&id), meanwhile).0.0, Status::OutcomeUnknown);
    shop.db.execute("SELECT pg_advisory_unlock(1)").await;
    proxy.set_down(false);
    eventually("it is settled", async || shop.ask_about(TWO, &id).await["status"] == "committed").await;
    assert_eq!(shop.orders().await, DONE);
}

#[tokio::test]
async fn a_store_that_cannot_be_written_stops_the_commit() {
    let shop = Shop::open(Engine::Sqlite).await;
    let store = rusqlite::Connection::open(shop.folder.path().join("store.db")).unwrap();
    let fail_on = |event: &str| {
        let trigger = format!("CREATE TRIGGER full BEFORE {event} BEGIN SELECT RAISE(ABORT, 'disk is full'); END");
        store.execute_batch(&format!("DROP TRIGGER IF EXISTS full; {trigger}")).unwrap();
    };
    let id = shop.request(TWO).await;
    fail_on("INSERT ON approvals");
    let refused = shop.send("DELETE FROM orders WHERE id = 1").await;
    assert_eq!(code(&refused), "approval.store_unavailable");
    fail_on("UPDATE ON approvals");
    assert!(shop.admin().approvals().approve(&id).await.unwrap_err().to_string().contains("disk is full"));
    fail_on("UPDATE ON approvals WHEN NEW.status <> 'approved'");
    let view = shop.admin().approvals().approve(&id).await.unwrap();
    assert!(view.status == Status::Failed && view.error.unwrap().message.contains("disk is full"));
    assert_eq!(shop.orders().await, UNTOUCHED);
}
