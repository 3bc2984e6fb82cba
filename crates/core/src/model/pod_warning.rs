//! A kubelet's Warning Events, which tell what a pod's status leaves out.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;

use super::pod::{LONGEST_MESSAGE, Pod};
use crate::action::Notice;
use crate::util::{Object, json};

const MOST_WARNINGS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct PodWarning {
    first_at: Option<Timestamp>,
    reason: Box<str>,
    message: Box<str>,
}

impl PodWarning {
    /// `None` for one that only repeats the pod's status.
    pub fn of(event: &Object) -> Option<Self> {
        let (reason, message) = (event.data["reason"].as_str()?, event.data["message"].as_str()?);
        let is_repeat = ["BackOff", "FailedScheduling"].contains(&reason)
            || ["Error: ImagePullBackOff", "Error: ErrImagePull"].contains(&message);
        (!is_repeat).then(|| Self {
            first_at: event.creation_timestamp().map(|time| time.0),
            reason: reason.into(),
            message: json::shorten(message.trim().into(), LONGEST_MESSAGE).into(),
        })
    }
}

/// A Warning Event as a mirror repeats it.
#[derive(Clone, Debug, PartialEq)]
pub struct PodEvent {
    /// It changes twice an hour while the Event recurs, since Events expire after one.
    pub(crate) id: String,
    pub(crate) notice: Notice<Box<str>>,
}

impl PodEvent {
    pub fn of(event: &Object) -> Option<Self> {
        let (reason, message) = (event.data["reason"].as_str()?, event.data["message"].as_str()?);
        let times = [&event.data["series"]["lastObservedTime"], &event.data["lastTimestamp"]];
        let last_at = times.into_iter().find_map(json::parse::<Option<Timestamp>>);
        let age = last_at
            .zip(event.creation_timestamp())
            .map(|(last, first)| last.duration_since(first.0));
        let message = json::shorten(message.trim().into(), LONGEST_MESSAGE);
        Some(Self {
            id: format!("{}/{}", json::uid(event), age.map_or(0, |age| age.as_mins() / 30)),
            notice: Notice { warning: true, reason: reason.into(), message },
        })
    }
}

impl Pod {
    /// Adds the kubelet's Warning Events, which `find` gives by the pod's UID, to a pod in trouble.
    pub fn with_warnings(self: Arc<Self>, find: impl FnOnce(&str) -> Vec<PodWarning>) -> Arc<Self> {
        let is_well = self.entry.ready == Some(true) && !self.has_restarted;
        if is_well || self.has_succeeded() || (self.is_deleting && self.may_run()) {
            return self;
        }
        let mut warnings = find(self.uid());
        let is_over = |warning: &PodWarning| {
            let is_about_setup =
                ["Mount", "Volume", "SandBox"].iter().any(|word| warning.reason.contains(word));
            is_about_setup && (self.has_sandbox || self.has_begun)
        };
        let known = self.entry.message.as_deref().unwrap_or_default();
        warnings.retain(|warning| !is_over(warning) && !known.contains(&*warning.message));
        warnings.sort_by(|a, b| (b.first_at, &a.message).cmp(&(a.first_at, &b.message)));
        warnings.dedup_by(|a, b| a.message == b.message);
        let Some(latest) = warnings.first() else { return self };

        let mut pod = Self::clone(&self);
        let blocks_start = !pod.has_begun && latest.reason.starts_with("Failed");
        pod.is_stuck |= blocks_start;
        pod.entry.reason.get_or_insert_with(|| latest.reason.to_string());
        let quoted = warnings.iter().take(MOST_WARNINGS).map(|warning| &*warning.message);
        let words: Vec<_> = self.entry.message.as_deref().into_iter().chain(quoted).collect();
        pod.entry.message = Some(words.join("; "));
        Arc::new(pod)
    }
}
