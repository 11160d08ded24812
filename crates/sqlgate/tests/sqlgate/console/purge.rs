//! The button that erases a request's SQL and values.

use super::{claimed, invited};
use crate::shop::shop;

#[tokio::test]
async fn only_a_member_with_the_permission_can_purge() {
    let site = shop("", "write_tables = ['item']");
    let (server, mut admin) = claimed(&site).await;
    let mut approver = invited(&mut admin, "approver", "approver", &[]).await;
    let sent = server.client("agent").write("UPDATE item SET name = 'Zoe Quist' WHERE id = 1").await;
    let address = sent["approvalUrl"].as_str().unwrap();
    let button = r#"name="do" value="purge""#;

    assert!(!approver.get(address).await.html.contains(button));
    approver.submit(address, &[("do", "purge")]).await.says(403, "approvals:purge");
    assert!(admin.get(address).await.says(200, "Zoe Quist").html.contains(button));
    admin.submit(address, &[("do", "purge")]).await.leads_to("/approvals/");
    let page = approver.get(address).await;
    assert!(!page.says(200, "Purged.").html.contains("Zoe"));
}
