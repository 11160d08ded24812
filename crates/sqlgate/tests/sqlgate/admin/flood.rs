//! One key cannot fill the store, and a disk that something else has filled can be recovered by pruning.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Api, administered};
use crate::shop::shop;
use crate::support::{Client, Server, Site, code, eventually};

/// A query of about 64 KB.
fn long_query() -> String {
    format!("SELECT 1 /* {} */", "x".repeat(64_000))
}

/// Sends `calls` queries, eight at a time, and gives each answer's code.
async fn flood(client: &Client, sql: &str, calls: usize) -> Vec<String> {
    let send = async |_| {
        let mut codes = Vec::new();
        for _ in 0..calls / 8 {
            codes.push(code(&client.query(sql).await).to_owned());
        }
        codes
    };
    join_all((0..8).map(send)).await.concat()
}

async fn events(server: &Server, filter: &str) -> Vec<Value> {
    Api::of(server).get(&format!("/audit?limit=1000&{filter}")).await["items"].as_array().unwrap().clone()
}

#[tokio::test]
async fn past_its_budget_only_that_keys_statements_are_cut_and_hashed() {
    let site = administered("");
    let server = site.serve().await;
    let sql = long_query();
    assert!(flood(&server.client("agent"), &sql, 48).await.iter().all(String::is_empty));
    server.client("other").query(&sql).await;

    let recorded = events(&server, "key=agent").await;
    let (whole, cut): (Vec<_>, Vec<_>) = recorded.iter().partition(|event| event["sql"] == sql);
    assert!((30..=33).contains(&whole.len()) && recorded.len() == 48, "{} of {}", whole.len(), recorded.len());
    assert!(cut.iter().all(|event| event["sql"] == sql[..1024] && event["sqlSha256"].is_string()));
    assert_eq!(events(&server, "key=other").await[0]["sql"], sql);
}

#[tokio::test]
async fn calls_over_the_rate_are_counted_once_the_budget_is_spent() {
    let site = administered("[policy]\nrequests_per_minute = 1\naudit_bytes_per_hour = 10000");
    let server = site.serve().await;
    // As JSON, each of these characters takes six bytes.
    let codes = flood(&server.client("agent"), &"\u{1}".repeat(1000), 200).await;
    let refused = codes.iter().filter(|code| *code == "limit.rate").count();

    let recorded = events(&server, "key=agent&code=limit.rate").await;
    let counts = recorded.iter().map(|event| event["detail"]["refusals"].as_u64().unwrap_or(1));
    assert_eq!(counts.sum::<u64>(), refused as u64);
    assert!(refused > 190 && json!(recorded).to_string().len() < 15_000, "{refused}: {recorded:?}");
}

#[tokio::test]
async fn long_writes_that_nobody_approves_have_a_budget() {
    let top = "[admin]\ntoken = \"{secret:admin}\"\n[policy]\nunapproved_bytes_per_hour = 50000";
    let site = shop(top, "write_tables = [\"item\"]");
    let server = site.serve().await;
    let agent = server.client("agent");
    let long_write = |id: u8| format!("UPDATE item SET name = '{}' WHERE id = {id}", "x".repeat(60_000));
    let first = agent.write(&long_write(1)).await;
    assert_eq!(first["status"], "pending", "{first}");
    assert_eq!(code(&agent.write(&long_write(2)).await), "limit.evidence");
    assert_eq!(agent.write("UPDATE item SET name = 'short' WHERE id = 3").await["status"], "pending");

    let approve = format!("POST /approvals/{}/approve", first["requestId"].as_str().unwrap());
    assert_eq!(Api::of(&server).ok(&approve, Value::Null).await["status"], "committed");
    assert_eq!(agent.write(&long_write(2).replace('x', "y")).await["status"], "pending");
}

/// A file system of 40 MiB as a site's data folder, until it is dropped.
struct SmallDisk(PathBuf);

impl SmallDisk {
    /// `None` where this user may not mount one.
    fn mount(site: &Site) -> Option<Self> {
        let folder = site.path("data");
        std::fs::create_dir(&folder).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=40m", "tmpfs"]).arg(&folder).output();
        if !mount.as_ref().is_ok_and(|mount| mount.status.success()) {
            eprintln!("skipped, since no file system can be mounted here: {mount:?}");
            return None;
        }
        Some(Self(folder))
    }

    /// Takes all the room that is left, as another program might.
    fn fill(&self) {
        let mut file = std::fs::File::options().create(true).append(true).open(self.0.join("filler")).unwrap();
        let error = std::iter::repeat_with(|| file.write_all(&[1; 4096])).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // Lazily, since a server that was killed may still hold its files.
        let _ = Command::new("umount").arg("-l").arg(&self.0).status();
    }
}

/// Sends long statements until the store has no room for their events.
async fn until_refused(client: &Client) {
    let sql = long_query();
    eventually("the store to be full", async || (code(&client.query(&sql).await) == "limit.store").then_some(())).await;
}

async fn prune(site: &Site) {
    let pruned = site.run(&["audit", "prune", "--before", "0"], "").await;
    assert_eq!(pruned.code, Some(0), "{pruned:?}");
}

/// Waits until calls run again, and checks that this lasts and that they are recorded.
async fn assert_recovers(server: &Server) {
    let other = server.client("other");
    eventually("calls to run again", async || other.query("SELECT 1").await["rows"].as_array().map(drop)).await;
    for _ in 0..5 {
        assert_eq!(flood(&other, "SELECT 2", 8).await, [""; 8]);
        assert_eq!(events(server, "key=other&kind=call").await[0]["sql"], "SELECT 2");
    }
    assert_eq!(Api::of(server).get("/audit/verify").await["intact"], true);
}

#[tokio::test]
async fn on_a_small_disk_a_flood_stops_no_other_key_and_pruning_restores_service() {
    let site = administered("");
    let Some(disk) = SmallDisk::mount(&site) else { return };
    let server = site.serve().await;
    // Uncut, the 600 that the rate lets in at once would take all of the disk.
    let codes = flood(&server.client("agent"), &long_query(), 1200).await;
    assert!(codes.iter().all(|code| ["", "limit.rate"].contains(&code.as_str())), "{codes:?}");
    assert_eq!(flood(&server.client("other"), "SELECT 1", 8).await, [""; 8]);

    // The store may have room left in its own files, which a key without limits soon uses up.
    let unlimited = json!({ "audit_bytes_per_hour": 0, "requests_per_minute": 0 });
    let bulk = json!({ "name": "bulk", "database": "shop", "tables": ["item"], "policy": unlimited });
    let api = Api::of(&server);
    let bulk = api.client(&api.ok("POST /keys", bulk).await);
    disk.fill();
    until_refused(&bulk).await;
    prune(&site).await;
    assert_recovers(&server).await;
}

#[tokio::test]
async fn on_a_small_disk_pruning_works_each_time_that_the_store_fills_it_and_with_no_server() {
    let site = administered("[policy]\naudit_bytes_per_hour = 0\nrequests_per_minute = 0");
    let Some(disk) = SmallDisk::mount(&site) else { return };
    let mut server = site.serve().await;
    for _ in 0..3 {
        until_refused(&server.client("agent")).await;
        prune(&site).await;
        assert_recovers(&server).await;
    }
    assert!(server.terminate().await.success());
    disk.fill();
    prune(&site).await;
    assert_recovers(&site.serve().await).await;
}
