//! What the controller's parts have in common.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jobferry_core::{Installation, Kind, Scheduler};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

use crate::{
    KubeconfigFeature, election::Leadership, interests::Interests, metrics::Metrics, queue::Queue,
    server::Server,
};

pub(crate) struct Shared {
    pub installation: Arc<Installation>,
    pub kubeconfig_features: Vec<KubeconfigFeature>,
    /// The kinds that are watched in the manager.
    pub kinds: watch::Sender<Vec<Arc<Kind>>>,
    pub manager: Server,
    pub leadership: Leadership,
    /// By worker.
    pub token_renewed_at: Mutex<HashMap<String, Instant>>,
    pub queue: Arc<Queue>,
    pub interests: Interests,
    pub scheduler: Mutex<Scheduler>,
    pub fleet_changed: Notify,
    pub room_changed: Notify,
    pub metrics: Arc<Metrics>,
}

impl Shared {
    /// Uses the scheduler, and passes on what came of it.
    pub(crate) fn schedule<T>(&self, action: impl FnOnce(&mut Scheduler) -> T) -> T {
        let mut scheduler = self.scheduler.lock();
        let result = action(&mut scheduler);
        scheduler.take_woken().iter().for_each(|uid| self.queue.wake(uid));
        if scheduler.has_waiting() {
            self.room_changed.notify_one();
        }
        result
    }

    /// Offers room to waiting jobs as it appears. However busy the workers are, that takes at most
    /// a tenth of the time.
    pub(crate) async fn offer_room(&self) {
        loop {
            self.room_changed.notified().await;
            let began = Instant::now();
            let woken = {
                let mut scheduler = self.scheduler.lock();
                scheduler.pass();
                scheduler.take_woken()
            };
            woken.iter().for_each(|uid| self.queue.wake(uid));
            tokio::time::sleep((began.elapsed() * 9).max(Duration::from_millis(10))).await;
        }
    }

    /// Allows one renewal a minute, across the sessions that each renewal begins.
    pub(crate) fn may_renew_token(&self, worker: &str) -> bool {
        let mut renewed_at = self.token_renewed_at.lock();
        renewed_at.retain(|_, at| at.elapsed() < Duration::from_secs(60));
        let may = self.leadership.holds() && !renewed_at.contains_key(worker);
        renewed_at.extend(may.then(|| (worker.into(), Instant::now())));
        may
    }

    pub(crate) fn wake_unplaced(&self) {
        self.scheduler.lock().unplaced().for_each(|uid| self.queue.wake(uid));
    }

    pub(crate) fn wake_interested(&self, topic: &str) {
        self.interests.origins(topic).iter().for_each(|uid| self.queue.wake(uid));
    }
}
