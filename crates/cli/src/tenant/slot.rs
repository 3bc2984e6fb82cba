//! Which pods the flags mean.

use jobferry_api::view::{JobRun, RunPod};
use jobferry_api::{PodSlot, Reason};

use crate::output;

/// Stands for the pods that have no slot, one after another. No pod can have this name.
pub(crate) const ALL_PODS: &str = "all pods";

#[derive(clap::Args, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    /// The slot's group, as `explain` lists it: 0, workers or workers/1 [default: the first]
    #[arg(long)]
    group: Option<String>,
    /// The slot's index [default: the lowest]
    #[arg(long)]
    index: Option<u32>,
    /// One pod, for a job whose pods have no slots
    #[arg(long, value_name = "NAME", conflicts_with_all = ["group", "index"])]
    pod: Option<String>,
    #[arg(skip)]
    chosen: Option<(Option<String>, Option<u32>)>,
}

impl Slot {
    /// The slot of `pod`, or if it has none, that one pod.
    pub(crate) fn of(RunPod { slot, .. }: &RunPod) -> Self {
        Self::listed_as(slot)
    }

    pub(crate) fn listed_as(slot: &PodSlot) -> Self {
        let (group, index) = (slot.group.clone(), slot.index);
        let pod = slot.name.clone().filter(|_| index.is_none());
        Self { chosen: Some((group.clone(), index)), group, index, pod }
    }

    /// Whether the first slot that matches has no log yet, and nothing is known to be in its way.
    /// A later slot is not to be taken for it because its pod was quicker.
    pub(crate) fn is_starting(&self, run: &JobRun) -> bool {
        let admitted = || run.pods.iter().filter(|pod| self.admits(pod));
        if !admitted().any(|pod| pod.begun) {
            return run.starting;
        }
        let is_unhindered =
            matches!(Reason::parse(&run.reason), Some(Reason::Starting | Reason::Running));
        let first = admitted()
            .filter(|pod| pod.begun || !has_ended(pod))
            .min_by_key(|pod| (order(&pod.slot), !pod.begun));
        self.chosen.is_none() && is_unhindered && first.is_some_and(|pod| !pod.begun)
    }

    /// The slot's pods that have a log, oldest first. The first slot that matches is then kept to.
    pub(crate) fn pods<'a>(&mut self, run: &'a JobRun) -> Vec<&'a RunPod> {
        let place = |pod: &RunPod| (pod.slot.group.clone(), pod.slot.index);
        let mut pods: Vec<_> =
            run.pods.iter().filter(|pod| pod.begun && self.admits(pod)).collect();
        if self.chosen.is_none() {
            let first = pods.iter().min_by_key(|pod| order(&pod.slot));
            self.chosen = first.map(|pod| place(pod));
            if run.pods.iter().any(|pod| self.admits(pod) && Some(place(pod)) != self.chosen)
                && first.is_some()
            {
                output::progress(format!(
                    "This is {}. --group and --index choose another slot.",
                    self.words()
                ));
            }
        }
        pods.retain(|pod| Some(place(pod)) == self.chosen);
        pods
    }

    pub(crate) fn admits(&self, RunPod { slot, .. }: &RunPod) -> bool {
        let is_in = |wanted: &String| {
            slot.group
                .as_ref()
                .is_some_and(|own| own == wanted || own.starts_with(&format!("{wanted}/")))
        };
        self.group.as_ref().is_none_or(is_in)
            && (self.index.is_none() || self.index == slot.index)
            && (self.pod.is_none() || self.pod == slot.name)
    }

    /// Whether another pod may take the place of this one, which has ended.
    pub(crate) fn may_go_on_after(&self, pod: &RunPod) -> bool {
        self.pod.is_none()
            && (pod.slot.index.is_none() || pod.slot.phase.as_deref() != Some("Succeeded"))
    }

    pub(crate) fn why_no_pod(&self, run: &JobRun) -> String {
        let words = Some(self.words()).filter(|words| !words.is_empty());
        let place = words.map(|words| format!(" for {words}")).unwrap_or_default();
        match run.pods.iter().rfind(|pod| self.admits(pod) && !pod.begun) {
            Some(pod) => format!(
                "{} has not started: {}",
                name(pod),
                pod.slot.reason.as_deref().unwrap_or("Pending")
            ),
            None if run.finished => format!(
                "the job has no pod{place}: a log lasts only as long as its pod, which a move or the pool's keepFinished removes"
            ),
            None if run.starting => {
                format!("the job's pod{place} is starting. `logs --follow` waits for it")
            }
            None => format!("the job has no pod{place} now. {}", run.message),
        }
    }

    fn words(&self) -> String {
        let (group, index) = self.chosen.clone().unwrap_or((self.group.clone(), self.index));
        let parts = [
            group.map(|group| format!("group {group}")),
            index.map(|index| format!("index {index}")),
            self.pod.clone(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// `3`, `workers/1/3`, or the name of a pod that has no slot.
impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.group, self.index) {
            (Some(group), Some(index)) => write!(f, "{group}/{index}"),
            (None, Some(index)) => write!(f, "{index}"),
            (_, None) => f.write_str(self.pod.as_deref().unwrap_or(ALL_PODS)),
        }
    }
}

impl Slot {
    /// Reads what `Display` writes.
    pub(crate) fn named(text: &str) -> Self {
        let (group, last) =
            text.rsplit_once('/').map_or((None, text), |(it, last)| (Some(it.into()), last));
        let (index, name) = (last.parse().ok(), (text != ALL_PODS).then(|| text.into()));
        Self::listed_as(&PodSlot { group, index, name, ..PodSlot::default() })
    }
}

/// Shorter names first puts group 2 before group 10.
pub(crate) fn order(slot: &PodSlot) -> impl Ord {
    (slot.group.as_ref().map(String::len), &slot.group, slot.index)
}

/// Why the pod does not run, or how it has failed.
pub(crate) fn trouble(pod: &PodSlot) -> Option<String> {
    let exit = pod.exit_code.map(|code| format!("exit code {code}"));
    let parts = [&pod.reason, &exit, &pod.message].into_iter().flatten().map(String::as_str);
    Some(Vec::from_iter(parts).join(": "))
        .filter(|it| !it.is_empty() && pod.phase.as_deref() != Some("Succeeded"))
}

pub(crate) fn has_ended(pod: &RunPod) -> bool {
    matches!(pod.slot.phase.as_deref(), Some("Succeeded" | "Failed"))
}

pub(crate) fn name(pod: &RunPod) -> String {
    format!("the pod {} on {}", pod.slot.name.as_deref().unwrap_or_default(), pod.worker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_slot_is_waited_for_unless_something_is_in_its_way() {
        let pod = |&(index, phase, begun): &(Option<u32>, &str, bool)| RunPod {
            begun,
            slot: PodSlot { index, phase: Some(phase.into()), ..PodSlot::default() },
            ..RunPod::default()
        };
        let pending = |index| (index, "Pending", false);
        let running = |index| (index, "Running", true);
        let (zero, one) = (Some(0), Some(1));
        for (reason, index, pods, expected) in [
            ("Running", None, vec![pending(zero), running(one)], true),
            ("Starting", None, vec![running(one), pending(zero)], true),
            ("PodStuck", None, vec![pending(zero), running(one)], false),
            ("Running", one, vec![pending(zero), running(one)], false),
            ("Running", None, vec![running(zero), pending(one)], false),
            ("Running", None, vec![(zero, "Failed", false), running(one)], false),
            ("Running", None, vec![(zero, "Failed", true), pending(zero), running(one)], false),
            ("Running", None, vec![pending(None), running(None)], false),
        ] {
            let listed = pods.iter().map(pod).collect();
            let run = JobRun { reason: reason.into(), pods: listed, ..JobRun::default() };
            let slot = Slot { index, ..Slot::default() };
            assert_eq!(slot.is_starting(&run), expected, "{reason} {index:?} {pods:?}");
        }
    }

    #[test]
    fn the_flags_choose_one_slot_with_all_its_pods() {
        let pod = |(name, group, index): (&str, &str, u32)| RunPod {
            begun: true,
            slot: PodSlot {
                name: Some(name.into()),
                group: Some(group.into()),
                index: Some(index),
                ..PodSlot::default()
            },
            ..RunPod::default()
        };
        let pods = [
            ("a", "work/10", 0),
            ("b", "work/2", 1),
            ("c", "work/2", 0),
            ("d", "lead/0", 0),
            ("e", "work/2", 1),
        ];
        let run = JobRun { pods: pods.map(pod).into(), ..JobRun::default() };
        for (group, index, expected) in [
            (None, None, "d"),
            (Some("work"), None, "c"),
            (None, Some(1), "be"),
            (Some("work/10"), None, "a"),
            (Some("work/1"), None, ""),
        ] {
            let mut slot = Slot { group: group.map(Into::into), index, ..Slot::default() };
            let names: String =
                slot.pods(&run).iter().filter_map(|pod| pod.slot.name.as_deref()).collect();
            assert_eq!(names, expected, "{group:?} {index:?}");
        }
    }
}
