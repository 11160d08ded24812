//! Recording what became of a write whose commit got no answer.

use serde_json::json;
use sqlgate_testkit::{Cut, Engine, Proxy, TestDatabase, on_engines};

use super::{claimed, invited};
use crate::support::Site;

// PostgreSQL can be asked afterwards, so there sqlgate settles it by itself.
on_engines!([mariadb, mysql]: an_approver_records_an_unknown_outcome);

async fn an_approver_records_an_unknown_outcome(engine: Engine) {
    let tally = "CREATE TABLE tally (id INT PRIMARY KEY, n INT);\nINSERT INTO tally VALUES (1, 0)";
    let db = TestDatabase::with(engine, tally).await;
    let proxy = Proxy::start(&db.url());
    let site = Site::new(&format!(
        "databases.d.url = '{}'
         keys.agent = {{ secret = '{{secret:agent}}', database = 'd', tables = ['*'], write_tables = ['*'] }}",
        proxy.url()
    ));
    let (server, mut admin) = claimed(&site).await;
    let mut approver = invited(&mut admin, "approver", "approver", &[]).await;
    let (agent, sql) = (server.client("agent"), "UPDATE tally SET n = n + 1 WHERE id = 1");

    // The second round also shows that a write which was recorded as not committed can be sent again.
    for (cut, found, contrary, shown, told, n) in [
        (Cut::Before, "was-not-committed", "was-committed", "Nothing was written.", "failed", "0"),
        (Cut::After, "was-committed", "was-not-committed", "Committed.", "committed", "1"),
    ] {
        let sent = agent.call("execute_dml_sql", json!({ "sql": sql })).await;
        let (address, id) = (sent["approvalUrl"].as_str().unwrap(), sent["requestId"].as_str().unwrap());
        approver.submit(address, &[("do", found)]).await.says(409, "outcome is not unknown");
        proxy.cut_at("COMMIT", cut);
        admin.submit(address, &[("do", "approve")]).await.leads_to("/approvals/");
        approver.get("approvals").await.says(200, "The outcome of a write is unknown");
        assert!(approver.get("approvals?status=outcome_unknown").await.html.contains(id));
        let page = approver.get(address).await;
        assert!(page.says(200, "not known whether").html.contains(&format!(r#"name="do" value="{found}""#)));

        approver.submit(address, &[("do", found)]).await.leads_to("/approvals/");
        approver.get(address).await.says(200, shown).says(200, "recorded by approver@example.com");
        admin.submit(address, &[("do", contrary)]).await.says(409, "outcome is not unknown");
        assert!(!approver.get("approvals").await.text().contains("is unknown"));
        assert_eq!(agent.call("execute_dml_sql", json!({ "sql": sql, "requestId": id })).await["status"], told);
        assert_eq!(db.value("SELECT n FROM tally").await, n);
        let audit = admin.get(&format!("audit/export?format=jsonl&requestId={id}")).await.html;
        assert!(audit.contains("member:approver@example.com"), "{audit}");
    }
}
