//! Each reason in plain words, and what to do about it.
//! docs/troubleshooting.md says the same for the command line.

use jobferry_api::Reason;

/// For the reasons whose message is a list of verdicts or another's words, and no plain sentence.
pub(super) fn in_plain_words(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::NoCapacity => "It waits for room. A worker could run it, but is busy.",
        Reason::NeverFits => "It would fit on no worker, even if that ran nothing else.",
        Reason::NoWorkerAvailable => "No worker is open to it.",
        Reason::MissingDependency => "Its pods need an object that the workers do not have.",
        Reason::CopyRefused => "A worker refuses it.",
        Reason::PodRefused => "Its worker refuses to create its pods.",
        Reason::PodStuck => "One of its pods cannot start, or does not stay up.",
        _ => return None,
    })
}

pub(super) fn about(reason: Reason) -> Option<&'static str> {
    use Reason::*;
    Some(match reason {
        Failed => {
            "Choose a slot that has failed, and read its log. Run the job again once the cause is gone."
        }
        Suspended => "Resume it when it is to go on.",
        SuspendedOnWorker => "Ask whoever suspended it on the worker to resume it there.",
        Starting => "Wait a moment.",
        NoController => "Ask an administrator to look at the controller.",
        PoolNotFound | InvalidPool | NamespaceForbidden => {
            "Name a pool that exists and admits your namespace, in the label jobferry.dev/pool, or have an administrator correct the pool."
        }
        InvalidSelector | InvalidAnnotation | Unsupported | TooLarge => {
            "Correct what is named above. A field that cannot be changed needs a new job."
        }
        NoWorkerAvailable => {
            "Read each worker's verdict. Loosen the job's cluster selector, or ask an administrator to uncordon or repair a worker."
        }
        NoCapacity => {
            "Wait, and it starts when there is room. To start sooner, ask for less or raise its pods' priority."
        }
        OverLimit => {
            "Wait for your team's other jobs, ask for less, or have the limit or quota raised. The page Teams shows the usage."
        }
        NeverFits => {
            "Ask for less, or tolerate the nodes' taint. If an autoscaler could add a larger node, ask an administrator to declare its shape."
        }
        MissingDependency => {
            "Create the object that is named: in the manager if the pool sends such objects, and otherwise on a worker."
        }
        CopyRefused | PodRefused => {
            "Change the job, or the worker's policy or quota that refuses it. It is tried again within a minute."
        }
        PodStuck => {
            "Choose a slot that is stuck, to see why. A wrong image or too large a request needs a new job."
        }
        QueuedOnWorker | AwaitingKueue => {
            "Wait, or look at its Workload and its queue's quota in Kueue."
        }
        ClaimedByMultiKueue => "Submit it to a queue that has no MultiKueue check.",
        StartedLocally => {
            "Have the kind's operator removed from the manager, and create the job again."
        }
        Withdrawing | AwaitingCleanup => {
            "Wait for its pods' grace period. If it takes longer, a pod is on a dead node, which an administrator must delete."
        }
        AwaitingMove => "Let it run on. It moves once another worker has room.",
        AwaitingFinish => "Let it finish, or delete it.",
        AwaitingGroup => "Create the rest of its group, or see why those jobs are not ready.",
        PinnedByData => {
            "Have its worker reopened, or annotate it jobferry.dev/portable=true if it can do without its volumes."
        }
        WorkerUnavailable | WorkerError => {
            "Look at its worker on the page Fleet. If that cluster is gone for good, an administrator can abandon it."
        }
        PredecessorFound => {
            "Ask an administrator to run `jobferry adopt`. As after a restore, a worker has the same job already."
        }
        AdoptedElsewhere => "Look for the job in the manager that has replaced this one.",
        StatusRefused => {
            "Ask an administrator to exempt the controller from the admission policy that is quoted above."
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_job_that_is_well_gets_no_advice() {
        let without =
            Reason::ALL.iter().map(|(reason, _)| *reason).filter(|it| about(*it).is_none());
        assert_eq!(Vec::from_iter(without), [Reason::Running, Reason::Succeeded]);
    }
}
