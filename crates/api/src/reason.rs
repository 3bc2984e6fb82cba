//! The CamelCase words for states and outcomes, each with its meaning.

/// Declares an enum of CamelCase words whose doc comments are also the reference manual's text.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident { $($(#[doc = $doc:literal])+ $word:ident,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        #[non_exhaustive]
        pub enum $name { $($(#[doc = $doc])+ $word,)+ }

        impl $name {
            /// Every word, with its meaning.
            pub const ALL: &[(Self, &str)] = &[$((Self::$word, concat!($($doc),+)),)+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$word => stringify!($word),)+ }
            }

            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().map(|(known, _)| *known).find(|known| known.as_str() == word)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

vocabulary! {
    /// A Dispatch's `status.reason`.
    Reason {
        /// The job's copy has been released on a worker, and nothing is known to be in its way.
        Running,
        /// The job has succeeded.
        Succeeded,
        /// The job has failed.
        Failed,
        /// The origin is suspended, and none of its pods run.
        Suspended,
        /// The copy has been told to stop, and its pods have not all ended.
        Withdrawing,
        /// An earlier copy or its pods are still on a worker. The next attempt starts when they are
        /// gone.
        AwaitingCleanup,
        /// The origin's pool does not exist. Create it, or change the `jobferry.dev/pool` label.
        PoolNotFound,
        /// The origin's pool cannot be read. Correct the field that the message names.
        InvalidPool,
        /// The `jobferry.dev/cluster-selector` annotation is not a label selector. Correct it.
        InvalidSelector,
        /// The origin's namespace is reserved, or its pool's `namespaceSelector` leaves it out, or
        /// its pool no longer has the job's worker.
        NamespaceForbidden,
        /// No worker is open to the job. The message gives each worker's verdict, as it does for the
        /// next three reasons.
        NoWorkerAvailable,
        /// A worker could run the job, but is busy. The job is placed when there is room.
        NoCapacity,
        /// The job would not fit on any open worker even if that ran nothing else. Ask for less, or
        /// add nodes or `nodeShapes`.
        NeverFits,
        /// The job's pods name an object that the workers lack, and that is not sent. Create it.
        MissingDependency,
        /// The copy waits in the worker's Kueue. The message quotes Kueue.
        QueuedOnWorker,
        /// A worker's API server refused the copy, a change to it, or an object that it needs. The message quotes the
        /// refusal.
        CopyRefused,
        /// A pod cannot be scheduled, pull its image or start. The message quotes the worker.
        PodStuck,
        /// The worker refuses to create the job's pods, for instance over a quota. The message
        /// quotes the refusal.
        PodRefused,
        /// The origin sets a field in a way that jobferry cannot run. The message names it.
        Unsupported,
        /// An operator in the manager runs the origin itself. Remove that operator, and create the
        /// origin again.
        StartedLocally,
        /// Kueue in the manager has not admitted the origin, or all of its groups.
        AwaitingKueue,
        /// MultiKueue has claimed the origin, so jobferry leaves it alone.
        ClaimedByMultiKueue,
        /// Someone on the worker has suspended the copy. It continues when they resume it.
        SuspendedOnWorker,
        /// The worker that may hold the copy is not Ready, or does not show it. The job may still be
        /// running there.
        WorkerUnavailable,
        /// The job's worker is draining, and the job runs on until another can take it and, for a
        /// Pod, its disruption budget allows.
        AwaitingMove,
        /// The job has started with a PersistentVolumeClaim, so it stays with that worker.
        PinnedByData,
        /// A worker has the same job from before a restore. `jobferry adopt` gives it to this origin.
        PredecessorFound,
        /// Another manager has adopted the job's copy. This one leaves it alone, and starts no other.
        AdoptedElsewhere,
        /// The origin is past one of jobferry's limits. The message names it.
        TooLarge,
        /// The annotation `jobferry.dev/failover` or `jobferry.dev/group-size` is not valid. Correct it.
        InvalidAnnotation,
        /// Calls to the worker keep failing. They are retried.
        WorkerError,
        /// The manager's API server does not accept the origin's status, or a Pod's binding. The
        /// message quotes it.
        StatusRefused,
        /// The job has a worker, and its copy is about to be released.
        Starting,
        /// No controller runs, so the job has no Dispatch. Only the command line gives this reason.
        NoController,
        /// Too few origins of the job's group are ready to start. The message counts them.
        AwaitingGroup,
        /// The Pod's worker is draining. No controller would replace the Pod, so it is left to finish.
        AwaitingFinish,
        /// The job would take its team past its `limit`, or its namespace past a ResourceQuota.
        OverLimit,
    }
}

vocabulary! {
    /// How an attempt ended.
    Outcome {
        /// The copy succeeded.
        Succeeded,
        /// The copy failed.
        Failed,
        /// The copy was withdrawn because the origin was suspended.
        Suspended,
        /// The copy was withdrawn because the origin was edited in a way that it cannot follow.
        Edited,
        /// The copy was withdrawn because something else in the manager runs the origin.
        Contested,
        /// The copy was withdrawn because it had not started in time, and another worker had room.
        StartTimeout,
        /// The copy was withdrawn because its worker was draining.
        Drained,
        /// The worker was abandoned, or failed over.
        WorkerLost,
        /// The copy's lease was not renewed in time, so its pods were stopped.
        LeaseLapsed,
        /// Someone else deleted the copy.
        CopyDeleted,
        /// The origin got its result from elsewhere, or is a Pod that was bound for another copy. Or a
        /// restore has lost how the attempt ended.
        Superseded,
        /// The copy was withdrawn, or the Pod evicted, to make room for another job.
        Preempted,
    }
}

vocabulary! {
    /// Why an attempt was preempted.
    Ground {
        /// A job of its own team had a higher priority.
        Priority,
        /// Its team had more than its share, and another team's job waited.
        Share,
    }
}

vocabulary! {
    /// The reason of a WorkerCluster's `Ready` condition.
    Readiness {
        /// The worker answers its probe, and its Jobs and pods are being watched.
        Connected,
        /// The first connection is being made.
        Connecting,
        /// The Secret, the key in it, or the ClusterProfile does not exist, or that has no known provider.
        KubeconfigMissing,
        /// The Secret's key does not hold a usable kubeconfig.
        KubeconfigInvalid,
        /// The kubeconfig uses a feature that needs the controller's `--allow-kubeconfig` flag.
        KubeconfigNotAllowed,
        /// The worker's API server cannot be reached, or is not ready.
        Unreachable,
        /// The worker does not accept the credentials.
        Unauthorized,
        /// The credentials lack a permission. Apply `config/rbac/worker.yaml` on the worker.
        Forbidden,
        /// The worker answers its probe, but a watch on it does not work.
        WatchFailing,
        /// The kubeconfig now leads to another cluster than `status.clusterUID`.
        ClusterChanged,
        /// The kubeconfig leads to the manager, or to the cluster of another WorkerCluster.
        DuplicateCluster,
    }
}

vocabulary! {
    /// The reason of a JobKind's `Ready` condition.
    KindState {
        /// Jobs of the kind are run.
        Accepted,
        /// The description does not fit the kind's schema. The message names the field.
        Invalid,
        /// The manager does not serve the kind in this version. Install its CRD.
        NotServed,
        /// The controller cannot watch the kind. Add the kind to its role.
        NotWatchable,
    }
}
