//! The scheduler behind its lock. It wakes the origins that it has something new for.

use std::{sync::Arc, time::Duration};

use jobferry_core::Scheduler;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::queue::WorkQueue;

pub(crate) struct SchedulerLock {
    scheduler: Mutex<Scheduler>,
    queue: Arc<WorkQueue>,
    pub capacity_changed: Notify,
}

impl SchedulerLock {
    pub(crate) fn new(queue: Arc<WorkQueue>) -> Self {
        Self { scheduler: Mutex::default(), queue, capacity_changed: Notify::new() }
    }

    /// No decision is under way meanwhile.
    pub(crate) fn read<T>(&self, action: impl FnOnce(&Scheduler) -> T) -> T {
        action(&self.scheduler.lock())
    }

    pub(crate) fn update<T>(&self, action: impl FnOnce(&mut Scheduler) -> T) -> T {
        self.waking(|scheduler| {
            let result = action(scheduler);
            if scheduler.has_waiting() {
                self.capacity_changed.notify_one();
            }
            result
        })
    }

    /// Offers room to waiting jobs as it appears. However busy the workers are, that takes at most
    /// a tenth of the time.
    pub(crate) async fn offer_room(&self) {
        loop {
            self.capacity_changed.notified().await;
            let began = Instant::now();
            self.waking(|scheduler| {
                scheduler.pass();
                if scheduler.has_more_to_try() {
                    self.capacity_changed.notify_one();
                }
            });
            tokio::time::sleep((began.elapsed() * 9).max(Duration::from_millis(10))).await;
        }
    }

    pub(crate) fn wake_unplaced(&self) {
        self.read(|scheduler| scheduler.unplaced().for_each(|uid| self.queue.wake(uid)));
    }

    fn waking<T>(&self, action: impl FnOnce(&mut Scheduler) -> T) -> T {
        let mut scheduler = self.scheduler.lock();
        let result = action(&mut scheduler);
        scheduler.take_woken().iter().for_each(|uid| self.queue.wake(uid));
        result
    }
}
