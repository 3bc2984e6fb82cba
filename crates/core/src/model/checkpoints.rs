//! How a deleted origin is told from one that a restore has lost. Each copy is stamped as it is made,
//! and the manager stores the latest stamp a moment later. A restore loses that write with the origin.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jobferry_api::keys;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::Request;
use crate::util::{Object, json};

/// The copies of a process that has been dropped are kept when in doubt.
const KEPT_PROCESSES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Names a controller process. It takes a new name if its manager is restored under it.
    pub process: String,
    pub at: Timestamp,
}

impl Stamp {
    /// Puts it on the copy that `request` creates or adopts.
    pub fn apply(&self, request: &mut Request) {
        let path = json::annotation_path(keys::STAMP);
        let value = Value::from(format!("{}/{}", self.process, self.at));
        match request {
            Request::Create(copy) => json::set(copy, &path, value),
            Request::Patch(patch) => patch.push(json::add(&path, value)),
            _ => {}
        }
    }

    pub(super) fn on(copy: &Object) -> Option<Self> {
        let (process, at) = json::annotation(copy, keys::STAMP)?.split_once('/')?;
        Some(Self { process: process.into(), at: at.parse().ok()? })
    }
}

/// The latest stamp of each process, as far as the manager has stored them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints {
    /// Of the Lease that holds them. One that has come from a backup has another.
    #[serde(rename = "leaseUID")]
    lease_uid: Option<String>,
    processes: BTreeMap<String, Timestamp>,
}

impl Checkpoints {
    pub fn of(lease: &Object) -> Self {
        let stored = json::annotation(lease, keys::CHECKPOINTS)
            .and_then(|text| serde_json::from_str::<Self>(text).ok())
            .filter(|it| it.lease_uid.is_none() || it.lease_uid == lease.metadata.uid);
        Self { lease_uid: lease.metadata.uid.clone(), ..stored.unwrap_or_default() }
    }

    /// Whether the manager, as it is now, has known the origin of a copy with this stamp.
    pub fn cover(&self, stamp: &Stamp) -> bool {
        self.processes.get(&stamp.process).is_some_and(|latest| stamp.at <= *latest)
    }

    pub fn advance(&mut self, stamp: &Stamp) {
        let latest = self.processes.entry(stamp.process.clone()).or_insert(stamp.at);
        *latest = stamp.at.max(*latest);
        let others = self.processes.iter().filter(|(process, _)| **process != stamp.process);
        if let Some((oldest, _)) = others.min_by_key(|(_, at)| **at)
            && self.processes.len() > KEPT_PROCESSES
        {
            self.processes.remove(&oldest.clone());
        }
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{at, parse};

    fn stamp(process: impl ToString, seconds: i64) -> Stamp {
        Stamp { process: process.to_string(), at: at(seconds) }
    }

    fn stored(uid: &str, checkpoints: &Checkpoints) -> Checkpoints {
        let annotations = json!({ keys::CHECKPOINTS: checkpoints.encode() });
        Checkpoints::of(&parse(json!({ "metadata": { "uid": uid, "annotations": annotations } })))
    }

    #[test]
    fn a_stamp_is_covered_up_to_its_own_process_s_latest_and_not_by_a_lease_from_a_backup() {
        let mut checkpoints = stored("lease", &Checkpoints::default());
        [stamp("a", 5), stamp("b", 9)].iter().for_each(|it| checkpoints.advance(it));
        let covered =
            [stamp("a", 5), stamp("a", 6), stamp("c", 1)].map(|it| checkpoints.cover(&it));
        assert_eq!(covered, [true, false, false]);
        assert!(stored("lease", &checkpoints).cover(&stamp("a", 5)));
        assert!(!stored("restored", &checkpoints).cover(&stamp("a", 5)));
    }

    #[test]
    fn the_oldest_process_makes_room_for_a_new_one_whatever_its_clock_says() {
        let mut checkpoints = Checkpoints::default();
        (1..=64).for_each(|n| checkpoints.advance(&stamp(n, n)));
        checkpoints.advance(&stamp("slow", 0));
        let covered = [stamp(1, 1), stamp(2, 2), stamp("slow", 0)].map(|it| checkpoints.cover(&it));
        assert_eq!(covered, [false, true, true]);
    }
}
