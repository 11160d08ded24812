//! Two masked values are never compared, since different values have the same mask.

use serde_json::json;
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::Gate;
use crate::indirect::grant;

on_engines!([sqlite, postgres, mysql, mariadb]: two_masked_values_are_not_compared);

async fn two_masked_values_are_not_compared(engine: Engine) {
    let script = "CREATE TABLE buyer (id INTEGER PRIMARY KEY, email VARCHAR(40) NOT NULL UNIQUE);
        CREATE TABLE sale (id INTEGER PRIMARY KEY, email VARCHAR(40), FOREIGN KEY (email) REFERENCES buyer (email));
        INSERT INTO buyer VALUES (1, 'pat@x.test'), (2, 'paul@x.test');
        INSERT INTO sale SELECT id, email FROM buyer";
    let database = TestDatabase::with(engine, script).await;
    let gate = Gate::open(&database).await;
    let key = grant(json!({ "mask_columns": { "buyer.email": "email" } }));
    for sql in [
        "SELECT count(*) FROM sale s JOIN buyer b ON b.email = s.email",
        "SELECT count(*) FROM sale JOIN buyer USING (email)",
        "SELECT count(*) FROM sale NATURAL JOIN buyer",
        "SELECT count(*) FROM sale s, buyer b WHERE lower(b.email) <> lower(s.email)",
        "SELECT CASE b.email WHEN s.email THEN 1 END FROM sale s, buyer b",
        "SELECT nullif(b.email, s.email) FROM sale s, buyer b",
        "SELECT id FROM sale WHERE email IN (SELECT email FROM buyer WHERE id = 1)",
        "SELECT id FROM sale WHERE (id, email) NOT IN (SELECT id, email FROM buyer)",
        "SELECT id FROM sale WHERE email = (SELECT max(email) FROM buyer)",
        "SELECT id FROM sale s WHERE EXISTS (SELECT 1 FROM buyer b WHERE b.email = s.email)",
        "SELECT email FROM buyer EXCEPT SELECT email FROM sale",
        "SELECT email FROM buyer INTERSECT SELECT email FROM sale",
        "WITH c (e) AS (SELECT 'a' UNION SELECT email FROM buyer) SELECT 1 FROM (SELECT e FROM c) d, sale WHERE e = email",
        "WITH RECURSIVE c (e) AS (SELECT email FROM buyer UNION SELECT email FROM sale, c WHERE e = email) SELECT e FROM c",
    ] {
        let Err(refusal) = gate.query(sql, &key).await else { panic!("not refused: {sql}") };
        assert!(refusal.contains("are masked"), "{sql}: {refusal}");
    }
    for (sql, expected) in [
        ("SELECT count(*) FROM sale s JOIN buyer b ON b.id = s.id WHERE b.email = 'p***@x.test'", "2"),
        ("SELECT count(*) FROM sale GROUP BY email HAVING count(email) = (SELECT count(email) FROM buyer)", "2"),
        ("SELECT email FROM buyer UNION SELECT email FROM sale ORDER BY email", "p***@x.test"),
        ("SELECT count(*) FROM (SELECT id, email FROM buyer) b JOIN (SELECT email, id FROM sale) s USING (id)", "2"),
    ] {
        assert_eq!(gate.query(sql, &key).await.unwrap().unwrap(), [[expected]], "{sql}");
    }
}
