//! The cap on open connections. A full server makes room instead of refusing, and takes it from whoever has the most:
//! so neither a greedy key nor a crowd without one can shut the other keys out.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::task::{AbortHandle, Id, JoinError, JoinSet};

const WARN_EVERY: Duration = Duration::from_secs(60);

/// What is known of one connection. Each of its requests carries it as an extension.
pub(crate) struct Seat {
    epoch: Instant,
    /// A hash of who last authenticated on it. 0 stands for all who have not.
    owner: AtomicU64,
    /// When its last request began, in microseconds since `epoch`.
    used: AtomicU64,
}

impl Seat {
    /// Notes that a request has begun.
    pub fn touch(&self) {
        self.used.store(self.epoch.elapsed().as_micros().try_into().unwrap_or(u64::MAX), Relaxed);
    }

    /// Counts the connection as this key's.
    pub fn claim(&self, key: &str) {
        self.owner.store(BuildHasherDefault::<DefaultHasher>::default().hash_one(key), Relaxed);
    }
}

/// The open connections.
pub(super) struct Seats {
    most: usize,
    epoch: Instant,
    warned: Option<Instant>,
    tasks: JoinSet<()>,
    open: HashMap<Id, (Arc<Seat>, AbortHandle)>,
}

impl Seats {
    pub fn new(most: usize) -> Self {
        Self { most, epoch: Instant::now(), warned: None, tasks: JoinSet::new(), open: HashMap::new() }
    }

    /// Serves a connection in a task of its own, after closing others if there is no room.
    pub async fn serve<F: Future<Output = ()> + Send + 'static>(&mut self, connection: impl FnOnce(Arc<Seat>) -> F) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        if self.open.len() >= self.most {
            self.make_room();
        }
        // A connection keeps its socket until its task has really ended.
        while self.tasks.len() >= self.most {
            self.vacated().await;
        }
        let seat = Arc::new(Seat { epoch: self.epoch, owner: AtomicU64::new(0), used: AtomicU64::new(0) });
        seat.touch();
        let task = self.tasks.spawn(connection(Arc::clone(&seat)));
        self.open.insert(task.id(), (seat, task));
    }

    /// Waits until a connection ends. `None` if there is none.
    pub async fn vacated(&mut self) -> Option<()> {
        self.tasks.join_next_with_id().await.map(|ended| self.forget(ended))
    }

    /// Closes every connection.
    pub async fn close(&mut self) {
        self.tasks.shutdown().await;
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    /// Closes a thirty-second part at once, so that a flood does not cost a sort for each connection.
    fn make_room(&mut self) {
        if self.warned.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
            tracing::warn!("max_connections ({}) is reached: closing some of whoever has the most", self.most);
            self.warned = Some(Instant::now());
        }
        let mut seats: Vec<_> =
            self.open.iter().map(|(id, (seat, _))| (seat.used.load(Relaxed), seat.owner.load(Relaxed), *id)).collect();
        seats.sort_by_key(|&(used, ..)| Reverse(used));
        // A connection's rank is how many of its owner's were used more lately.
        let (mut counts, mut ranked) = (HashMap::<u64, usize>::new(), Vec::new());
        for (used, owner, id) in seats {
            let rank = counts.entry(owner).or_default();
            ranked.push((Reverse(*rank), used, id));
            *rank += 1;
        }
        ranked.sort_by_key(|&(rank, used, _)| (rank, used));
        for (.., id) in ranked.iter().take(self.most.div_ceil(32)) {
            if let Some((_, task)) = self.open.remove(id) {
                task.abort();
            }
        }
    }
}
