//! A manager that is restored from an etcd snapshot, or from a backup of its objects.

use std::path::Path;

use jobferry_testbed::{WITH_NODE, exit_pod, resource_of};

use crate::{harness::*, kinds::*};

impl Turn {
    fn on_worker(&self) -> Vec<jobferry_testbed::Api> {
        Vec::from([self.east, self.west].map(|it| it.admin().unwrap().within(self.namespace)))
    }

    /// Every worker's, with none being deleted.
    async fn running_pods(&self, count: usize) -> Vec<Value> {
        eventually(async || {
            let mut pods = Vec::new();
            for worker in self.on_worker() {
                pods.extend(worker.list(PODS, "").await.unwrap());
            }
            pods.retain(|it| it["status"]["phase"] != "Succeeded");
            let runs = |it: &Value| {
                it["status"]["phase"] == "Running" && it["metadata"]["deletionTimestamp"].is_null()
            };
            (pods.len() == count && pods.iter().all(runs)).then_some(pods)
        })
        .await
    }

    async fn until(&self, resource: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(async || self.api.get(resource, name).await.unwrap().filter(&holds)).await
    }

    async fn until_listed(&self, rows: &[&str]) {
        let has_rows = |table: String| {
            table.lines().count() == rows.len() + 1 && rows.iter().all(|row| has_row(&table, row))
        };
        eventually(async || has_rows(self.admin("adopt --dry-run").ok()).then_some(())).await;
    }

    /// Without the leader's Lease, for which the next controller would wait.
    async fn restore(&self, snapshot: &Path) {
        self.manager.restore(snapshot).await.unwrap();
        self.manager
            .kubectl(&["delete", "lease", "-n", "jobferry-system", "jobferry"])
            .await
            .unwrap();
    }

    async fn kubectl(&self, line: &str) {
        let args = Vec::from_iter(["-n", self.namespace].into_iter().chain(line.split(' ')));
        self.manager.kubectl(&args).await.unwrap();
    }
}

fn uids(pods: &[Value]) -> Vec<&str> {
    pods.iter().map(uid).collect()
}

fn pod_of<'a>(pods: &'a [Value], job: &str) -> &'a Value {
    pods.iter().find(|pod| name(pod).starts_with(job)).unwrap()
}

#[tokio::test]
async fn after_an_etcd_restore_nothing_is_stopped_or_run_again_and_lost_jobs_are_reported() {
    let t = Turn::take("etcd-restore").await;
    t.join(t.east);
    for name in ["steady", "moved", "finishes", "deleted"] {
        t.submit(job(name), "Running").await;
    }
    t.submit(job("resumed").with_spec(json!({ "suspend": true })), "Suspended").await;
    t.submit(job("waited").with_label("jobferry.dev/pool", "later"), "PoolNotFound").await;
    let snapshot = t.manager.snapshot("etcd-restore.db").unwrap();

    let suspend = async |name, is_suspended: bool, reason| {
        t.api.patch(JOBS, name, json!({ "spec": { "suspend": is_suspended } })).await.unwrap();
        t.until_reason(name, reason).await;
    };
    suspend("moved", true, "Suspended").await;
    suspend("moved", false, "Running").await;
    suspend("resumed", false, "Running").await;
    t.kubectl("label job waited jobferry.dev/pool-").await;
    t.submit(job("lost"), "Running").await;
    t.submit(quick_job("done"), "Succeeded").await;
    let east = &t.on_worker()[0];
    exit_pod(east, pod_of(&t.running_pods(7).await, "finishes"), 0).await.unwrap();
    t.until_reason("finishes", "Succeeded").await;
    let (pods, copies) = (t.running_pods(6).await, east.list(JOBS, "").await.unwrap());

    t.restart(&[], async || t.restore(&snapshot).await).await;
    t.until_reason("finishes", "Succeeded").await;
    t.until_reason("resumed", "PredecessorFound").await;
    suspend("resumed", false, "Running").await;
    for name in ["moved", "waited", "resumed"] {
        t.until(JOBS, name, |job| job["status"]["ready"] == 1).await;
    }
    t.until_listed(&["Job lost east false Kept", "Job done east true Kept"]).await;
    assert!(t.admin("check").out.contains("as after a restore: 2, such as Job etcd-restore/done"));

    // A workflow engine submits them again.
    t.submit(job("lost"), "PredecessorFound").await;
    t.submit(quick_job("done"), "PredecessorFound").await;
    t.tenant("adopt").fails(4, "forbidden");
    assert!(has_row(&t.admin("adopt").ok(), "lost Adopted"));
    t.until_reason("done", "Succeeded").await;
    t.until(JOBS, "lost", |job| job["status"]["ready"] == 1).await;
    assert_eq!(uids(&t.running_pods(6).await), uids(&pods));
    assert_eq!(uids(&east.list(JOBS, "").await.unwrap()), uids(&copies));

    // What is deleted after the restore is still cleaned up, also with no controller watching.
    t.without_controller(async || t.kubectl("delete job deleted finishes lost").await).await;
    t.running_pods(4).await;
    eventually(async || east.get(JOBS, "finishes").await.unwrap().is_none().then_some(())).await;
}

#[tokio::test]
async fn a_new_manager_adopts_each_kind_in_place_and_the_old_one_cannot_take_it_back() {
    let t = Turn::take("object-restore").await;
    t.join(t.east);
    t.restart(&WITH_NODE, async || ()).await;
    t.api.create(config_map("settings", "old")).await.unwrap();
    let backup = [
        opted_in(mounting(indexed_job("sweep", 2, 1), "settings")),
        opted_in(quick_job("done")),
        opted_in(jobset("set", &[replicated_job("main", 1, 1)])),
        leader_worker_set("serve", 1, 2, "None").with_label("jobferry.dev/pool", "default"),
        bare(job("single")).with_spec(json!({ "schedulerName": "jobferry" })),
    ];
    for object in &backup {
        t.api.create(object.clone()).await.unwrap();
    }
    t.submit(job("unsaved"), "Running").await;
    t.until_reason("done", "Succeeded").await;
    for name in ["sweep", "set", "serve", "single"] {
        t.until_reason(name, "Running").await;
    }
    let (pods, old_manager) =
        (t.running_pods(6).await, t.manager.snapshot("old-manager.db").unwrap());

    let restore = async || {
        for dispatch in t.api.list(DISPATCHES, "").await.unwrap() {
            let released = json!({ "metadata": { "finalizers": null } });
            t.api.patch(DISPATCHES, name(&dispatch), released).await.unwrap();
        }
        t.kubectl("delete jobs,jobsets,leaderworkersets,pods,dispatches --all --force").await;
        for object in &backup {
            t.api.create(object.clone()).await.unwrap();
        }
    };
    t.restart(&[&WITH_NODE[..], &["--manager-id=new"]].concat(), restore).await;
    for object in &backup {
        t.until_reason(name(object), "PredecessorFound").await;
        let status =
            t.api.get(&resource_of(object), name(object)).await.unwrap().unwrap()["status"].take();
        assert!(status["startTime"].is_null() && status["succeeded"].is_null(), "{status}");
    }
    let rows = ["sweep", "done", "set", "serve", "single"].map(|name| format!("{name} Adoptable"));
    t.until_listed(&Vec::from_iter(rows.iter().map(String::as_str).chain(["unsaved Kept"]))).await;
    assert!(t.admin("adopt").err.contains("Adopted 5 jobs"));

    t.until_reason("done", "Succeeded").await;
    t.until(PODS, "single", |pod| pod["status"]["phase"] == "Running").await;
    for (job, ready) in [("sweep", 1), ("set", 1), ("serve", 2)] {
        let lists_pods = |it: &Value| {
            it["spec"]["origin"]["name"] == job && it["status"]["podTotals"]["ready"] == ready
        };
        eventually(async || t.api.list(DISPATCHES, "").await.unwrap().into_iter().find(lists_pods))
            .await;
    }
    t.until_listed(&["unsaved Kept"]).await;
    assert_eq!(uids(&t.running_pods(6).await), uids(&pods));

    // Later pods have the old labels too, and what travelled with the job is kept current.
    let east = &t.on_worker()[0];
    exit_pod(east, pod_of(&pods, "sweep"), 0).await.unwrap();
    let is_second =
        |pod: &Value| name(pod).starts_with("sweep-1") && pod["status"]["phase"] == "Running";
    eventually(async || t.api.list(PODS, "").await.unwrap().into_iter().find(is_second)).await;
    t.api.patch(CONFIG_MAPS, "settings", json!({ "data": { "key": "new" } })).await.unwrap();
    let is_current = |it: &Value| it["data"]["key"] == "new";
    eventually(async || east.get(CONFIG_MAPS, "settings").await.unwrap().filter(is_current)).await;

    let pods = t.running_pods(6).await;
    t.restart(&WITH_NODE, async || t.restore(&old_manager).await).await;
    for name in ["sweep", "set", "serve", "single"] {
        t.until_reason(name, "AdoptedElsewhere").await;
    }
    assert!(t.admin("adopt").err.contains("Nothing to adopt"));
    t.kubectl("delete jobs,jobsets,leaderworkersets,pods --all --force").await;
    eventually(async || t.api.list(DISPATCHES, "").await.unwrap().is_empty().then_some(())).await;
    assert_eq!(
        uids(&t.running_pods(5).await),
        uids(&Vec::from_iter(pods.into_iter().filter(|it| !name(it).starts_with("unsaved"))))
    );

    t.east
        .kubectl(&["delete", "jobs,jobsets,leaderworkersets,pods", "--all", "-n", t.namespace])
        .await
        .unwrap();
    t.restart(&[], async || _ = t.admin("remove-node").ok()).await;
}
