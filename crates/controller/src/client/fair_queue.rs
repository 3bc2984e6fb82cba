//! Decides whose writes go to a busy server next. No namespace can hold every turn, and those that
//! wait take turns, so that neither one's burst nor its slow webhook delays another. Within a
//! namespace, the most urgent step of the oldest job goes first.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::{sync::Arc, time::Duration, time::Instant};

use jobferry_core::Urgency;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Enough to keep a near server busy, and few enough not to lengthen its queues.
const TURNS_PER_NAMESPACE: usize = 8;
/// Beyond this, only a namespace that holds no turn gets one.
const TURNS: usize = 32;
/// A server gets that many again for each of these in a round trip, up to eight times as many.
const NEAR: Duration = Duration::from_millis(20);
const MOST_TIMES: usize = 8;
/// The shortest of so many probes is the distance. A busy server answers some of them at once, and
/// until there are that many it counts as near.
const PROBES: usize = 4;
const BUSY_FOR: Duration = Duration::from_millis(500);

/// With a number that no other waiting origin has.
pub(crate) type Rank = (Urgency, u64);

#[derive(Default)]
pub(crate) struct FairQueue(Mutex<State>);

#[derive(Default)]
struct State {
    taken: usize,
    round_trips: VecDeque<Duration>,
    /// When an origin last came while many were writing.
    busy_at: Option<Instant>,
    /// Only those that hold a turn. So does every namespace that has a waiting.
    namespaces: HashMap<Arc<str>, Share>,
    /// The namespaces that have a waiting.
    rotation: VecDeque<Arc<str>>,
}

#[derive(Default)]
struct Share {
    taken: usize,
    waiting: BTreeMap<Rank, oneshot::Sender<Turn>>,
}

/// It passes to the next that waits when it is dropped.
pub(crate) struct Turn(Option<(Arc<FairQueue>, Arc<str>)>);

impl FairQueue {
    /// A turn, or else a place in the queue, which is given up by dropping it.
    pub(crate) fn enter(
        self: &Arc<Self>,
        namespace: &str,
        rank: Rank,
    ) -> Result<Turn, oneshot::Receiver<Turn>> {
        let (state, namespace) = (&mut *self.0.lock(), Arc::<str>::from(namespace));
        if state.taken >= TURNS_PER_NAMESPACE / 2 {
            state.busy_at = Some(Instant::now());
        }
        let times = state.times();
        let share = state.namespaces.entry(namespace.clone()).or_default();
        if share.may_grow(state.taken, times) {
            (share.taken, state.taken) = (share.taken + 1, state.taken + 1);
            return Ok(Turn(Some((self.clone(), namespace))));
        }
        if share.waiting.is_empty() {
            state.rotation.push_back(namespace);
        }
        let (grant, place) = oneshot::channel();
        share.waiting.insert(rank, grant);
        Err(place)
    }

    /// For an origin that may have waited for a `turn`, though perhaps at another server.
    pub(crate) fn keep_or_enter(
        self: &Arc<Self>,
        turn: Option<Turn>,
        namespace: &str,
        rank: Rank,
    ) -> Result<Turn, oneshot::Receiver<Turn>> {
        turn.filter(|turn| turn.is_at(self)).map_or_else(|| self.enter(namespace, rank), Ok)
    }

    pub(super) fn note_round_trip(&self, time: Duration) {
        let round_trips = &mut self.0.lock().round_trips;
        round_trips.push_front(time);
        round_trips.truncate(PROBES);
    }

    /// Whether many origins are writing, or were a moment ago.
    pub(crate) fn is_busy(&self) -> bool {
        self.0.lock().busy_at.is_some_and(|at| at.elapsed() < BUSY_FOR)
    }

    pub(crate) async fn wait(self: &Arc<Self>, namespace: &str, rank: Rank) -> Option<Turn> {
        match self.enter(namespace, rank) {
            Ok(turn) => Some(turn),
            Err(place) => place.await.ok(),
        }
    }
}

impl Share {
    fn may_grow(&self, taken_by_all: usize, times: usize) -> bool {
        self.taken == 0
            || (self.taken < TURNS_PER_NAMESPACE * times && taken_by_all < TURNS * times)
    }
}

impl State {
    fn times(&self) -> usize {
        let shortest = self.round_trips.iter().min().filter(|_| self.round_trips.len() == PROBES);
        let shortest = shortest.copied().unwrap_or_default();
        (1 + shortest.div_duration_f32(NEAR) as usize).min(MOST_TIMES)
    }

    /// Takes back one of `namespace`'s turns, and tells who gets one for it.
    fn pass_on(&mut self, namespace: &Arc<str>) -> Option<(Arc<str>, oneshot::Sender<Turn>)> {
        let share = self.namespaces.get_mut(namespace)?;
        (share.taken, self.taken) = (share.taken - 1, self.taken - 1);
        let is_left_without = share.taken == 0 && !share.waiting.is_empty();
        if share.taken == 0 && share.waiting.is_empty() {
            self.namespaces.remove(namespace);
        }
        let times = self.times();
        let position = self.rotation.iter().position(|it| match is_left_without {
            true => it == namespace,
            false => self.namespaces.get(it).is_some_and(|share| share.may_grow(self.taken, times)),
        });
        let next = self.rotation.remove(position?)?;
        let share = self.namespaces.get_mut(&next)?;
        let (_, grant) = share.waiting.pop_first()?;
        (share.taken, self.taken) = (share.taken + 1, self.taken + 1);
        self.rotation.extend((!share.waiting.is_empty()).then(|| next.clone()));
        Some((next, grant))
    }
}

impl Turn {
    fn is_at(&self, fair_queue: &Arc<FairQueue>) -> bool {
        self.0.as_ref().is_some_and(|(own, _)| Arc::ptr_eq(own, fair_queue))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        while let Some((fair_queue, namespace)) = self.0.take() {
            let Some((next, grant)) = fair_queue.0.lock().pass_on(&namespace) else { return };
            if let Err(mut declined) = grant.send(Self(Some((fair_queue, next)))) {
                self.0 = declined.0.take();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use Urgency::*;

    use super::*;

    fn fill(fair_queue: &Arc<FairQueue>, namespace: &str) -> Vec<Turn> {
        std::iter::from_fn(|| fair_queue.enter(namespace, (New, u64::MAX)).ok()).collect()
    }

    #[test]
    fn results_pass_new_jobs_and_older_jobs_pass_younger() {
        let fair_queue = Arc::new(FairQueue::default());
        let mut turns = fill(&fair_queue, "burst");
        let mut places: Vec<_> = [(New, 2), (New, 1), (Status, 3), (Status, 0)]
            .map(|rank| (rank.1, fair_queue.enter("burst", rank).err().unwrap()))
            .into();
        places.pop();

        for expected in [3, 1, 2] {
            turns.pop();
            let granted =
                places.iter_mut().filter_map(|(job, place)| Some((*job, place.try_recv().ok()?)));
            let (jobs, granted): (Vec<_>, Vec<_>) = granted.unzip();
            assert_eq!(jobs, [expected]);
            turns.extend(granted);
        }
        drop(turns);
        let state = fair_queue.0.lock();
        assert!(state.taken == 0 && state.namespaces.is_empty() && state.rotation.is_empty());
    }

    #[test]
    fn a_distant_server_has_more_turns_and_one_that_is_only_sometimes_slow_does_not() {
        let turns = |probes: &[u64]| {
            let fair_queue = Arc::new(FairQueue::default());
            probes.iter().for_each(|it| fair_queue.note_round_trip(Duration::from_millis(*it)));
            fill(&fair_queue, "burst").len()
        };
        let probes: [&[_]; 5] =
            [&[110; 4], &[5000; 4], &[5000], &[900, 2, 900, 900], &[2, 50, 50, 50, 50]];
        assert_eq!(probes.map(turns), [48, 64, 8, 8, 24]);
    }

    #[test]
    fn namespaces_whose_writes_hang_never_keep_another_from_its_turn() {
        let fair_queue = Arc::new(FairQueue::default());
        let hung: Vec<_> = (0..6).map(|n| fill(&fair_queue, &format!("slow-{n}"))).collect();
        assert_eq!(hung.iter().map(Vec::len).collect::<Vec<_>>(), [8, 8, 8, 8, 1, 1]);

        let first = fair_queue.enter("other", (New, 1)).ok().unwrap();
        let mut second = fair_queue.enter("other", (New, 2)).err().unwrap();
        drop(first);
        assert!(second.try_recv().is_ok());
    }
}
