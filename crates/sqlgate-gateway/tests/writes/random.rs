//! Random batches against concurrent writers. `SQLGATE_TEST_BATCHES` sets how many, and `SQLGATE_TEST_SEED` which.
//!
//! Only the gateway deletes rows and assigns `shown` and `stamp`, so whatever it did can be read off the tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sqlgate_compiler::write::WriteKind;
use sqlgate_gateway::approval::{Evidence, Shown, StatementEvidence, Status};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};
use tokio::sync::watch;

use crate::shop::{Shop, code, writer};

on_engines!(all: only_what_was_approved_is_written);

const SCHEMA: &str = "
CREATE TABLE cell (id INTEGER NOT NULL PRIMARY KEY, grp INTEGER, v INTEGER, shown INTEGER, stamp INTEGER);
CREATE TABLE part (id INTEGER NOT NULL PRIMARY KEY, cell_id INTEGER, FOREIGN KEY (cell_id) REFERENCES cell (id) ON DELETE CASCADE);
";

const GROUPS: u32 = 6;

/// Whether a batch races is a matter of timing, so a run may need this many more to see races of each kind.
const EXTRA_BATCHES: u64 = 2000;

struct World {
    shop: Shop,
    /// Ids are unique across both tables.
    next_id: AtomicI64,
    /// The rows known to have been committed, and not seen to be gone.
    alive: Mutex<BTreeSet<i64>>,
    /// Says how long the last batch took, as each begins. It keeps the writers in step on a machine of any speed.
    pace: watch::Sender<Option<Duration>>,
    /// The group of the latest statement, which the concurrent writers aim at most often.
    contested_group: AtomicU32,
    /// How many statements the concurrent writers have committed.
    interferences: AtomicU64,
}

/// How often another writer committed between a batch's preview and its end, by what came of the batch.
#[derive(Debug, Default)]
struct Races {
    committed: u64,
    /// Only batches of one statement count, since a longer one can go stale by its own doing.
    stale: u64,
}

impl Races {
    fn are_enough(&self) -> bool {
        self.committed >= 2 && self.stale >= 2
    }
}

/// What a batch did or would do: the rows that went, and the value of `shown` in each row that it stamped.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    deleted: BTreeSet<i64>,
    stamped: BTreeMap<i64, i64>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

impl World {
    async fn interfere(&self, seed: u64) {
        let (client, mut random) = (self.shop.db.connect(), StdRng::seed_from_u64(seed));
        let mut pace = self.pace.subscribe();
        while let Some(batch) = pace.changed().await.ok().and_then(|()| *pace.borrow_and_update()) {
            tokio::time::sleep(batch.mul_f64(random.random())).await;
            let id = self.next_id.fetch_add(1, Relaxed);
            let other = random.random_range(0..GROUPS);
            let group = if random.random_bool(0.7) { self.contested_group.load(Relaxed) } else { other };
            let some = self.alive.lock().iter().rev().nth(random.random_range(0..20)).copied().unwrap_or(0);
            let (sql, inserts) = match random.random_range(0..4) {
                0 => (format!("INSERT INTO cell VALUES ({id}, {group}, {other}, 0, 0)"), true),
                1 => (format!("INSERT INTO part VALUES ({id}, {some})"), true),
                2 => (format!("UPDATE cell SET grp = {other} WHERE id = {some}"), false),
                _ => (format!("UPDATE cell SET v = v + 1 WHERE grp = {group}"), false),
            };
            if client.try_query(&sql).await.is_ok() {
                self.interferences.fetch_add(1, Relaxed);
                self.alive.lock().extend(inserts.then_some(id));
            }
        }
    }

    fn statement(&self, random: &mut StdRng, stamp: u64) -> String {
        let (group, n) = (random.random_range(0..GROUPS), random.random_range(0..9));
        let id = self.next_id.fetch_add(1, Relaxed);
        self.contested_group.store(group, Relaxed);
        match random.random_range(0..20) {
            0..7 => format!("UPDATE cell SET shown = v + {n}, stamp = {stamp} WHERE grp = {group}"),
            7..10 => format!(
                "UPDATE cell SET shown = v, stamp = {stamp} WHERE grp = {group} AND id IN (SELECT cell_id FROM part)"
            ),
            10..14 => format!("DELETE FROM cell WHERE grp = {group}"),
            14..19 => format!("INSERT INTO cell VALUES ({id}, {group}, {n}, {n}, {stamp})"),
            _ => format!("INSERT INTO part VALUES ({id}, -1)"),
        }
    }

    async fn observe(&self, stamp: u64, expected: &Outcome) -> Outcome {
        let known = self.alive.lock().clone();
        let rows = self.shop.db.query("SELECT id, shown, stamp FROM cell UNION ALL SELECT id, 0, 0 FROM part").await;
        let rows: Vec<Vec<i64>> =
            rows.iter().map(|row| row.iter().map(|cell| cell.parse().unwrap()).collect()).collect();
        let present: BTreeSet<_> = rows.iter().map(|row| row[0]).collect();
        // A writer may be slow to say that it inserted a row that has since been deleted.
        let deleted = known.union(&expected.deleted).filter(|id| !present.contains(id)).copied().collect();
        let stamped = rows.iter().filter(|row| row[2].cast_unsigned() == stamp).map(|row| (row[0], row[1])).collect();
        self.alive.lock().extend(present);
        Outcome { deleted, stamped }
    }

    /// Runs `batches` batches, and more until enough of them have raced.
    async fn run(&self, seed: u64, batches: u64) -> (BTreeMap<String, u64>, Races) {
        let mut races = Races::default();
        let (mut random, mut tally, mut gone) = (StdRng::seed_from_u64(seed), BTreeMap::new(), BTreeSet::new());
        let mut begun = Instant::now();
        for stamp in 1..=batches + EXTRA_BATCHES {
            if stamp > batches && races.are_enough() {
                break;
            }
            self.pace.send_replace(Some(std::mem::replace(&mut begun, Instant::now()).elapsed()));
            let statements: Vec<_> =
                (0..random.random_range(0..=3).max(1)).map(|_| self.statement(&mut random, stamp)).collect();
            let sql = statements.join("; ");
            let sent = self.shop.send(&sql).await;
            let interferences = self.interferences.load(Relaxed);
            let (ending, expected) = match sent["requestId"].as_str() {
                None => (code(&sent).to_owned(), Outcome::default()),
                Some(id) => match (self.shop.evidence(id).await, self.shop.approve(id).await) {
                    (evidence, (Status::Committed, _)) => ("committed".into(), promised(&evidence)),
                    (_, (_, code)) => (code, Outcome::default()),
                },
            };
            if sent["status"] == "pending" && self.interferences.load(Relaxed) > interferences {
                races.committed += u64::from(ending == "committed");
                races.stale += u64::from(ending == "approval.stale" && statements.len() == 1);
            }
            let mut observed = self.observe(stamp, &expected).await;
            self.alive.lock().retain(|id| !observed.deleted.contains(id));
            observed.deleted.retain(|id| gone.insert(*id));
            assert_eq!(observed, expected, "seed {seed}, batch {stamp}, {ending}: {sql}");
            *tally.entry(ending).or_default() += 1;
        }
        self.pace.send_replace(None);
        (tally, races)
    }
}

fn promised(evidence: &Evidence) -> Outcome {
    let mut outcome = Outcome::default();
    let number =
        |shown: &Shown| if let Shown::Value(value) = shown { value.as_i64().unwrap() } else { panic!("{shown:?}") };
    for change in evidence.statements.iter().flat_map(StatementEvidence::changes) {
        for row in &change.rows {
            let id = row.key.first().map_or_else(|| number(&row.new[0]), |key| key.as_i64().unwrap());
            match change.kind {
                WriteKind::Insert => _ = outcome.stamped.insert(id, number(&row.new[3])),
                WriteKind::Update => _ = outcome.stamped.insert(id, number(&row.new[0])),
                WriteKind::Delete => _ = (outcome.deleted.insert(id), outcome.stamped.remove(&id)),
            }
        }
    }
    outcome
}

async fn only_what_was_approved_is_written(engine: Engine) {
    let (seed, batches) = (setting("SQLGATE_TEST_SEED", 1), setting("SQLGATE_TEST_BATCHES", 60));
    let mut key = writer();
    (key.policy.max_affected_rows, key.policy.lock_timeout_seconds) = (Some(100_000), Some(2));
    let shop = Shop::over(TestDatabase::with(engine, SCHEMA).await, key).await;
    let world = World {
        shop,
        next_id: 1.into(),
        alive: Mutex::default(),
        pace: watch::Sender::default(),
        contested_group: 0.into(),
        interferences: 0.into(),
    };
    let ((tally, races), ..) =
        tokio::join!(world.run(seed, batches), world.interfere(seed + 1), world.interfere(seed + 2));
    println!("{engine:?}: {tally:?}, {races:?}");
    assert!(races.are_enough(), "{races:?} in {tally:?}");
}
