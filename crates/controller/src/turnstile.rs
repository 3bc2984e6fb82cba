//! Decides whose writes go to a busy server next. Namespaces take turns, so that one's burst does
//! not delay another. Within a namespace, the most urgent step of the oldest job goes first.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use jobferry_core::Urgency;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Enough to keep a distant server busy, and few enough not to lengthen its queues.
const TURNS: usize = 8;

/// With the number of the origin's mailbox.
pub(crate) type Rank = (Urgency, u64);

#[derive(Default)]
pub(crate) struct Turnstile(Mutex<State>);

#[derive(Default)]
struct State {
    taken: usize,
    lines: HashMap<String, BTreeMap<Rank, oneshot::Sender<Turn>>>,
    /// The namespaces that have a line.
    rotation: VecDeque<String>,
}

/// It passes to the next in line when it is dropped.
pub(crate) struct Turn(Option<Arc<Turnstile>>);

impl Turnstile {
    /// A turn, or else a place in line, which is given up by dropping it.
    pub(crate) fn enter(
        self: &Arc<Self>,
        namespace: &str,
        rank: Rank,
    ) -> Result<Turn, oneshot::Receiver<Turn>> {
        let mut state = self.0.lock();
        if state.taken < TURNS {
            state.taken += 1;
            return Ok(Turn(Some(self.clone())));
        }
        if !state.lines.contains_key(namespace) {
            state.rotation.push_back(namespace.into());
        }
        let (grant, place) = oneshot::channel();
        state.lines.entry(namespace.into()).or_default().insert(rank, grant);
        Err(place)
    }
}

impl State {
    /// With no one in line, the turn is free again.
    fn next(&mut self) -> Option<oneshot::Sender<Turn>> {
        while let Some(namespace) = self.rotation.pop_front() {
            let Some(line) = self.lines.get_mut(&namespace) else { continue };
            let mut grants = std::iter::from_fn(|| line.pop_first()).map(|(_, grant)| grant);
            let grant = grants.find(|grant| !grant.is_closed());
            if line.is_empty() {
                self.lines.remove(&namespace);
            } else {
                self.rotation.push_back(namespace);
            }
            if grant.is_some() {
                return grant;
            }
        }
        self.taken -= 1;
        None
    }
}

impl Turn {
    pub(crate) fn is_at(&self, turnstile: &Arc<Turnstile>) -> bool {
        self.0.as_ref().is_some_and(|own| Arc::ptr_eq(own, turnstile))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        while let Some(turnstile) = self.0.take() {
            let grant = turnstile.0.lock().next();
            if let Some(Err(mut declined)) = grant.map(|grant| grant.send(Self(Some(turnstile)))) {
                self.0 = declined.0.take();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use Urgency::*;

    use super::*;

    #[test]
    fn namespaces_take_turns_and_results_pass_new_jobs() {
        let turnstile = Arc::new(Turnstile::default());
        let mut turns: Vec<_> =
            (0..TURNS).map(|_| turnstile.enter("burst", (New, 0)).ok().unwrap()).collect();
        let waiting = [
            ("burst", New, 2),
            ("burst", New, 1),
            ("burst", Status, 3),
            ("other", New, 4),
            ("gone", New, 5),
        ];
        let mut places: Vec<_> = waiting
            .map(|(namespace, urgency, job)| {
                (job, turnstile.enter(namespace, (urgency, job)).err().unwrap())
            })
            .into();
        places.pop();

        for expected in [3, 4, 1, 2] {
            turns.pop();
            let granted =
                places.iter_mut().filter_map(|(job, place)| Some((*job, place.try_recv().ok()?)));
            let (jobs, granted): (Vec<_>, Vec<_>) = granted.unzip();
            assert_eq!(jobs, [expected]);
            turns.extend(granted);
        }
        drop(turns);
        assert_eq!(turnstile.0.lock().taken, 0);
    }
}
