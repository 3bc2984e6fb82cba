//! Kinds that are only data. No operator runs for them, so the tests write the copies' statuses.

use crate::harness::*;

const MULTIKUEUE: &str = "kueue.x-k8s.io/multikueue";
const JOB_KINDS: &str = "jobferry.dev/v1alpha1/jobkinds";

struct Case {
    origin: Value,
    suspend: &'static str,
    /// Where the copy's pods get their labels.
    template: String,
    suspended: Value,
    succeeded: Option<Value>,
}

fn showing(condition: &str) -> Value {
    let condition = json!({ "type": condition, "status": "True", "reason": "Any", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" });
    json!({ "conditions": [condition], "jobDeploymentStatus": null, "phase": null })
}

fn kubeflow(version: &str, kind: &str, field: &str) -> Case {
    let spec = json!({ "runPolicy": { "managedBy": MULTIKUEUE }, field: { "Worker": { "replicas": 1, "template": pod_template() } } });
    Case {
        origin: object(&format!("kubeflow.org/{version}"), kind, "train", spec),
        suspend: "/spec/runPolicy/suspend",
        template: format!("/spec/{field}/Worker/template"),
        suspended: showing("Suspended"),
        succeeded: Some(showing("Succeeded")),
    }
}

fn ray_cluster() -> Value {
    let workers = json!([{ "groupName": "w", "replicas": 1, "template": pod_template() }]);
    json!({ "headGroupSpec": { "template": pod_template() }, "workerGroupSpecs": workers })
}

fn ray_job() -> Value {
    let spec = json!({ "managedBy": MULTIKUEUE, "shutdownAfterJobFinishes": true, "rayClusterSpec": ray_cluster() });
    object("ray.io/v1", "RayJob", "train", spec)
}

fn ray_service() -> Value {
    let spec = json!({ "managedBy": MULTIKUEUE, "rayClusterConfig": ray_cluster() });
    object("ray.io/v1", "RayService", "serve", spec)
}

fn app_wrapper() -> Value {
    let components =
        [config_map("settings", "one"), job("wrapped")].map(|it| json!({ "template": it }));
    let spec = json!({ "managedBy": "jobferry.dev/controller", "components": components });
    object("workload.codeflare.dev/v1beta2", "AppWrapper", "wrapper", spec)
}

fn cases() -> Vec<Case> {
    let ray_status = |status| json!({ "jobDeploymentStatus": status });
    vec![
        kubeflow("v1", "PyTorchJob", "pytorchReplicaSpecs"),
        kubeflow("v1", "TFJob", "tfReplicaSpecs"),
        kubeflow("v1", "XGBoostJob", "xgbReplicaSpecs"),
        kubeflow("v1", "PaddleJob", "paddleReplicaSpecs"),
        kubeflow("v1", "JAXJob", "jaxReplicaSpecs"),
        kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs"),
        Case {
            origin: object("trainer.kubeflow.org/v1alpha1", "TrainJob", "train", json!({ "managedBy": MULTIKUEUE, "runtimeRef": { "name": "torch" } })),
            suspend: "/spec/suspend",
            template: "/spec/runtimePatches/0/trainingRuntimeSpec/template/spec/replicatedJobs/0/template/spec/template".into(),
            suspended: showing("Suspended"),
            succeeded: Some(showing("Complete")),
        },
        Case {
            origin: ray_job(),
            suspend: "/spec/suspend",
            template: "/spec/rayClusterSpec/workerGroupSpecs/0/template".into(),
            suspended: ray_status("Suspended"),
            succeeded: Some(ray_status("Complete")),
        },
        Case {
            origin: object("ray.io/v1", "RayCluster", "ray", ray_cluster().with(json!({ "managedBy": MULTIKUEUE }))),
            suspend: "/spec/suspend",
            template: "/spec/headGroupSpec/template".into(),
            suspended: showing("RayClusterSuspended"),
            succeeded: None,
        },
        Case {
            origin: ray_service(),
            suspend: "/spec/suspend",
            template: "/spec/rayClusterConfig/workerGroupSpecs/0/template".into(),
            suspended: showing("Suspended"),
            succeeded: None,
        },
        Case {
            origin: app_wrapper(),
            suspend: "/spec/suspend",
            template: "/spec/components/1/template/spec/template".into(),
            suspended: json!({ "phase": "Suspended" }),
            succeeded: Some(json!({ "phase": "Succeeded" })),
        },
    ]
}

async fn lives_its_life(s: &Scenario, case: Case) {
    let origin = s.manager.add(case.origin.with_label("jobferry.dev/pool", &s.id)).await;
    let (resource, name) = (&resource_of(&origin), name(&origin));
    let copy_is = async |suspended| {
        s.east
            .until(resource, name, |copy| copy.pointer(case.suspend) == Some(&json!(suspended)))
            .await
    };
    let report = async |status: &Value| {
        s.east.edit(resource, &format!("{name}/status"), json!({ "status": status })).await
    };
    let suspend = async |on: bool| {
        let patch = case
            .suspend
            .rsplit('/')
            .filter(|key| !key.is_empty())
            .fold(json!(on), |inner, key| json!({ key: inner }));
        s.manager.edit(resource, name, patch).await
    };

    let copy = copy_is(false).await;
    assert!(!copy["spec"].to_string().contains(MULTIKUEUE), "{copy}");
    assert_eq!(
        copy.pointer(&case.template).unwrap()["metadata"]["labels"]["jobferry.dev/origin-uid"],
        uid(&origin)
    );
    report(&json!({ "startTime": "2026-01-01T00:00:00Z", "step": 1 })).await;
    s.until(&origin, |status| status["step"] == 1 && status["startTime"].is_string()).await;

    // Promise 3: news from a copy that has not acknowledged its suspension stays on the worker.
    suspend(true).await;
    copy_is(true).await;
    report(&json!({ "step": 2 })).await;
    s.until(&origin, |status| status["startTime"].is_null()).await;
    report(&case.suspended.clone().with(json!({ "step": 3 }))).await;
    assert!(s.until(&origin, |status| status["step"] == 3).await["startTime"].is_null());
    let plural = resource.rsplit('/').next().unwrap();
    assert!(
        !s.manager
            .writes(&format!("{plural}/status"))
            .iter()
            .any(|call| call.body.contains(r#""step":2"#))
    );

    suspend(false).await;
    assert_eq!(uid(&copy_is(false).await), uid(&copy));
    report(&showing("Running")).await;
    s.until(&origin, |status| status["startTime"].is_string()).await;
    if let Some(succeeded) = &case.succeeded {
        report(succeeded).await;
        assert_eq!(outcomes(&s.until_reason(&origin, "Succeeded").await), ["Succeeded"]);
    }
}

#[tokio::test]
async fn every_built_in_kind_runs_suspends_resumes_and_ends() {
    let s = Scenario::start().await;
    futures::future::join_all(cases().into_iter().map(|case| lives_its_life(&s, case))).await;
}

#[tokio::test]
async fn every_built_in_kind_has_mirrors_while_it_waits_and_shows_its_operators_pods() {
    let s = Scenario::with_mirrors().await;
    futures::join!(s.cordon(&s.east, true), s.cordon(&s.west, true));
    let mut origins = Vec::new();
    for (number, case) in cases().into_iter().enumerate() {
        let named = case.origin.with(json!({ "metadata": { "name": format!("job{number}") } }));
        let origin = s.manager.add(named.with_label("jobferry.dev/pool", &s.id)).await;
        let says_why = |it: &Value| condition(it, "PodScheduled")["reason"] == "NoWorkerAvailable";
        s.until_mirrors(&origin, |all| !all.is_empty() && all.iter().all(says_why)).await;
        origins.push((origin, case.template));
    }

    s.cordon(&s.east, false).await;
    for (origin, template) in origins {
        s.until_reason(&origin, "Running").await;
        let copy = s.east.read(&resource_of(&origin), name(&origin)).await;
        let owner = json!({ "apiVersion": copy["apiVersion"], "kind": copy["kind"], "name": name(&copy), "uid": uid(&copy), "controller": true });
        let metadata = copy.pointer(&template).unwrap()["metadata"].clone();
        let metadata = metadata
            .with(json!({ "name": format!("{}-pod", name(&copy)), "ownerReferences": [owner] }));
        let added =
            json!({ "initContainers": [{ "name": "by-the-operator", "image": "busybox:1.37" }] });
        let pod = object("v1", "Pod", "", pod_template()["spec"].clone().with(added));
        s.east.add(pod.with(json!({ "metadata": metadata })).with_label("operator", "own")).await;

        let runs = |it: &&Value| it["status"]["phase"] == "Running";
        let mirrors = s.until_mirrors(&origin, |all| all.iter().filter(runs).count() == 1).await;
        let mirror = mirrors.iter().find(runs).unwrap();
        assert_eq!(mirror["spec"]["initContainers"][0]["name"], "by-the-operator", "{mirror}");
        assert_eq!(mirror["metadata"]["labels"]["operator"], "own");
    }
}

#[tokio::test]
async fn a_ray_job_that_cannot_be_suspended_says_what_to_change_and_its_cluster_is_no_stray() {
    let s = Scenario::start().await;
    let origin = s.submit(ray_job().with_spec(json!({ "shutdownAfterJobFinishes": false }))).await;
    s.until_told(&origin, "Unsupported", &["Set spec.shutdownAfterJobFinishes to true"]).await;
    s.manager
        .edit_spec("ray.io/v1/rayjobs", "train", json!({ "shutdownAfterJobFinishes": true }))
        .await;
    let copy =
        s.east.until("ray.io/v1/rayjobs", "train", |copy| copy["spec"]["suspend"] == false).await;

    // KubeRay gives a RayJob's cluster the RayJob's labels.
    let owner = json!([{ "apiVersion": "ray.io/v1", "kind": "RayJob", "name": "train", "uid": uid(&copy), "controller": true }]);
    let metadata =
        json!({ "metadata": { "labels": copy["metadata"]["labels"], "ownerReferences": owner } });
    s.east
        .add(object("ray.io/v1", "RayCluster", "train-abcde", ray_cluster()).with(metadata))
        .await;
    s.east.two_probes().await;
    assert!(s.east.writes("rayclusters").is_empty());
}

#[tokio::test]
async fn any_kind_that_an_operator_in_the_manager_runs_despite_managed_by_is_withdrawn() {
    let s = Scenario::start().await;
    let contest = async |case: Case| {
        let origin = s.manager.add(case.origin.with_label("jobferry.dev/pool", &s.id)).await;
        let (resource, name) = (&resource_of(&origin), name(&origin));
        s.until_reason(&origin, "Running").await;
        let status = json!({ "status": showing("Created") });
        s.manager.edit(resource, &format!("{name}/status?fieldManager=operator"), status).await;
        let dispatch = s.until_told(&origin, "StartedLocally", &["operator writes"]).await;
        assert_eq!(outcomes(&dispatch), ["Contested"]);
        s.east.until_none(resource).await;
    };
    futures::future::join_all(cases().into_iter().map(contest)).await;
}

#[tokio::test]
async fn a_train_job_keeps_its_runtimes_tolerations_and_all_its_jobs_get_our_labels() {
    let s = Scenario::prepared().await;
    let tolerating = |key| json!([{ "key": key, "operator": "Exists" }]);
    let overrides = json!({ "overrides": { "tolerations": tolerating("site") } });
    s.manager.edit_spec(WORKERS, &s.east.name, overrides).await;
    let role = |name| json!({ "name": name, "template": job("").with_pod_spec(json!({ "tolerations": tolerating(name) })) });
    let runtime =
        json!({ "template": { "spec": { "replicatedJobs": [role("launcher"), role("node")] } } });
    s.east.add(object("trainer.kubeflow.org/v1alpha1", "TrainingRuntime", "mpi", runtime)).await;
    let s = s.launch().await;

    let spec = json!({ "managedBy": MULTIKUEUE, "runtimeRef": { "kind": "TrainingRuntime", "name": "mpi" } });
    let train = object("trainer.kubeflow.org/v1alpha1", "TrainJob", "train", spec);
    let origin = s.manager.add(train.with_label("jobferry.dev/pool", &s.id)).await;
    let copy = s.east.until(&resource_of(&origin), "train", |_| true).await;
    let patched = &copy["spec"]["runtimePatches"][0]["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"];
    for (number, role) in ["launcher", "node"].into_iter().enumerate() {
        let template = &patched[number]["template"]["spec"]["template"];
        assert_eq!(template["metadata"]["labels"]["jobferry.dev/origin-uid"], uid(&origin));
        let keys: Vec<_> =
            items(&template["spec"]["tolerations"]).iter().map(|t| &t["key"]).collect();
        assert_eq!(keys, [role, "site"]);
    }
}

#[tokio::test]
async fn an_mpi_jobs_ttl_is_left_to_its_operator() {
    let s = Scenario::start().await;
    let job = kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs").origin;
    let job = job.with_spec(json!({ "runPolicy": { "ttlSecondsAfterFinished": 0 } }));
    let origin = s.manager.add(job.with_label("jobferry.dev/pool", &s.id)).await;
    let resource = &resource_of(&origin);
    let copy =
        s.east.until(resource, "train", |copy| copy["spec"]["runPolicy"]["suspend"] == false).await;
    assert_eq!(copy["spec"]["runPolicy"]["ttlSecondsAfterFinished"], 0);
    s.east.edit(resource, "train/status", json!({ "status": showing("Succeeded") })).await;
    s.until_reason(&origin, "Succeeded").await;
    s.east.two_probes().await;
    assert!(s.manager.writes("mpijobs").is_empty());
}

#[tokio::test]
async fn ray_is_fitted_refused_and_resumed_as_kuberay_has_it() {
    let s = Scenario::with_nodes(&[4], &[]).await.launch().await;
    let interactive =
        s.submit(ray_job().with_spec(json!({ "submissionMode": "InteractiveMode" }))).await;
    s.until_told(&interactive, "Unsupported", &["spec.submissionMode", "InteractiveMode"]).await;

    let cluster = |name, mut group: Value| {
        group["template"] = job("").asking(1)["spec"]["template"].take();
        let spec =
            ray_cluster().with(json!({ "managedBy": MULTIKUEUE, "workerGroupSpecs": [group] }));
        s.submit(object("ray.io/v1", "RayCluster", name, spec))
    };
    for (name, group) in [
        ("none", json!({ "minReplicas": 5 })),
        ("fewer", json!({ "minReplicas": 5, "replicas": 1 })),
    ] {
        s.until_reason(&cluster(name, group).await, "NeverFits").await;
    }
    let origin = cluster("capped", json!({ "replicas": 9, "maxReplicas": 2 })).await;
    s.until_reason(&origin, "Running").await;
    // KubeRay leaves the state as it was until every pod is ready.
    let resumed = json!([{ "type": "RayClusterSuspended", "status": "False" }]);
    let status = json!({ "state": "suspended", "conditions": resumed, "desiredWorkerReplicas": 2 });
    s.east.edit(&resource_of(&origin), "capped/status", json!({ "status": status })).await;
    assert!(
        s.until(&origin, |status| status["desiredWorkerReplicas"] == 2).await["state"].is_null()
    );
}

#[tokio::test]
async fn a_job_that_names_multikueue_is_run_unless_multikueue_claims_it() {
    let s = Scenario::start().await;
    let admitted = showing("Admitted");
    for (name, status, reason) in [
        ("theirs", admitted.clone().with(json!({ "clusterName": "far" })), "ClaimedByMultiKueue"),
        ("ours", admitted, "Running"),
    ] {
        let origin = s
            .submit(
                job(name)
                    .with_label("kueue.x-k8s.io/queue-name", "q")
                    .with_spec(json!({ "managedBy": MULTIKUEUE })),
            )
            .await;
        s.until_reason(&origin, "AwaitingKueue").await;
        let workload = s.manager.add(workload_for(&origin)).await;
        s.manager
            .edit(&resource_of(&workload), &format!("{name}/status"), json!({ "status": status }))
            .await;
        s.until_reason(&origin, reason).await;
    }
    assert!(s.calls().iter().all(|call| !call.uri.path().contains("/jobs/theirs")));
}

#[tokio::test]
async fn a_described_kind_is_picked_up_as_its_crd_appears_on_either_side() {
    let s = Scenario::start().await;
    let kind =
        s.manager.add(simulation_kind(&s).with_spec(json!({ "suspend": "/spec/hlod" }))).await;
    let until_kind = async |reason| {
        let kind = s
            .manager
            .until(JOB_KINDS, name(&kind), |kind| condition(kind, "Ready")["reason"] == reason)
            .await;
        condition(&kind, "Ready")["message"].clone()
    };
    assert_mentions(&until_kind("NotServed").await, &["Install its CRD"]);
    install_simulations(&s, &s.manager, "jobferry").await;
    assert_mentions(&until_kind("Invalid").await, &["spec.suspend", "/spec/hlod"]);
    s.manager.edit_spec(JOB_KINDS, name(&kind), json!({ "suspend": "/spec/hold" })).await;
    until_kind("Accepted").await;

    s.manager
        .edit_spec(JOB_KINDS, name(&kind), json!({ "ttlSecondsAfterFinished": "/spec/ttl" }))
        .await;
    assert_mentions(&until_kind("Invalid").await, &["/spec/ttl"]);
    edit_simulations(&s, &s.manager, |versions| {
        spec_schema(versions)["ttl"] = json!({ "type": "integer" })
    })
    .await;
    until_kind("Accepted").await;

    let origin = s.manager.add(simulation(&s, "storm")).await;
    s.until_told(
        &origin,
        "NoWorkerAvailable",
        &[&format!("{}: serves no Simulation", s.east.name)],
    )
    .await;
    assert_eq!(
        s.until_reason(&s.submit(quick_job("plain")).await, "Succeeded").await["status"]["cluster"],
        s.east.name
    );

    install_simulations(&s, &s.west, "jobferry-worker").await;
    let copy =
        s.west.until(&resource_of(&origin), "storm", |copy| copy["spec"]["hold"] == false).await;
    assert_eq!(copy["spec"]["pod"]["spec"]["hostAliases"][0]["hostnames"][0]["any"]["depth"], 1);
    s.west
        .edit(&resource_of(&origin), "storm/status", json!({ "status": { "phase": "Done" } }))
        .await;
    s.until_reason(&origin, "Succeeded").await;
}

#[tokio::test]
async fn a_malformed_description_is_refused_with_its_field_named() {
    let s = Scenario::empty("").await;
    for (edit, field) in [
        (json!({ "suspend": "spec.hold" }), "spec.suspend"),
        (json!({ "replicas": "/spec/count" }), "suspend and replicas"),
        (json!({ "podSets": [] }), "spec.podSets"),
        (json!({ "failed": [{ "path": "/status/phase" }] }), "spec.failed[0]"),
        (json!({ "resource": "others" }), "metadata.name"),
    ] {
        let refusal = s.manager.create(simulation_kind(&s).with_spec(edit)).await.unwrap_err();
        assert_mentions(&refusal.to_string().into(), &[field]);
    }
}

#[tokio::test]
async fn a_worker_whose_ray_service_has_no_suspend_never_gets_a_copy() {
    let s = Scenario::start().await;
    let as_before_kuberay_1_7 = |service: Value| service.with_spec(json!({ "suspend": null }));
    let _pruning = s.east.mutate("ray.io/v1/rayservices", as_before_kuberay_1_7).await;
    s.cordon(&s.west, true).await;
    let origin = s.manager.add(ray_service().with_label("jobferry.dev/pool", &s.id)).await;
    s.until_told(&origin, "CopyRefused", &["could not keep spec.suspend"]).await;
    assert!(s.east.writes("rayservices").is_empty());
}
