//! The tenants' commands.

use std::io::{BufRead, BufReader};

use kube::config::{AuthInfo, Config};

use crate::harness::*;

#[tokio::test]
async fn a_tenant_sees_its_jobs_and_its_workers_and_no_others() {
    let t = Turn::take("get").await;
    t.join(t.east);
    t.join(t.west);
    t.api
        .patch(
            POOLS,
            "default",
            json!({ "spec": { "clusterSelector": { "matchLabels": { "region": "east" } } } }),
        )
        .await
        .unwrap();
    t.submit(job("busy").asking(6).with_label("team", "a"), "Running").await;
    t.submit(job("next").asking(6), "NoCapacity").await;

    let table = t.tenant("get jobs").ok();
    assert!(
        has_row(&table, "Job busy east Running")
            && has_row(&table, "Job next - Waiting NoCapacity"),
        "{table}"
    );
    for (flags, expected) in
        [("-l team=a", "busy"), ("-l team!=a", "next"), ("jobs.batch/next", "next")]
    {
        let list = t.tenant(&format!("get jobs {flags} -o json")).json();
        assert_eq!(
            items(&list["items"])
                .iter()
                .map(|d| text(&d["spec"]["origin"]["name"]))
                .collect::<Vec<_>>(),
            [expected]
        );
    }
    assert!(has_row(&t.admin("get jobs -A").ok(), "get Job busy"));
    t.tenant("get jobs -A").fails(4, "forbidden");
    t.tenant("get jobs jobset/busy").fails(3, "no jobset busy");
    t.tenant("explain job/busy -n default").fails(4, "forbidden");

    eventually(async || {
        has_row(&t.tenant("get clusters").ok(), "east Ready 1 ███████░░░ 6/8 0/32Gi").then_some(())
    })
    .await;
    assert!(!t.tenant("get clusters -o yaml").ok().contains("west"));
    assert!(has_row(&t.admin("get clusters -A -l region=west").ok(), "west Ready"));
    t.tenant("get clusters -A").fails(4, "forbidden");
    let page = t.tenant("explain job/next").ok();
    assert!(has_row(&page, "east 0/1 insufficient cpu (busy)"), "{page}");
    let explained = t.tenant("explain job/next -o json").json();
    let east = &explained["review"]["verdictValues"]["east"];
    assert_eq!([&east["type"], &east["insufficient"]], [&json!("Busy"), &json!({ "cpu": 1 })]);

    let mut watch = t.command(&t.tenant_kubeconfig, "get jobs -w -l team!=a").spawn().unwrap();
    let mut rows = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(has_row(&rows.nth(1).unwrap(), "next Waiting"));
    t.api.delete(JOBS, "busy").await.unwrap();
    assert!(rows.any(|row| has_row(&row, "next east Running")));
    t.api.delete(JOBS, "next").await.unwrap();
    assert!(rows.any(|row| has_row(&row, "next Deleted")));
    watch.kill().unwrap();
    watch.wait().unwrap();

    t.east.admin().unwrap().within("get").create(job("taken")).await.unwrap();
    t.submit(job("taken"), "NoWorkerAvailable").await;
    assert!(has_row(&t.tenant("explain taken").ok(), "east has refused the copy"));
}

#[tokio::test]
async fn a_file_is_explained_before_it_is_submitted() {
    let t = Turn::take("explain").await;
    t.join(t.east);
    let explain = |objects: &[&Value]| {
        let documents = objects.iter().map(|object| serde_saphyr::to_string(object).unwrap());
        let text = format!(
            "\u{feff}{}",
            documents.collect::<Vec<_>>().join("---\n").replace('\n', "\r\n")
        );
        answer(t.command(&t.tenant_kubeconfig, "explain -f -"), &text)
    };
    let settings =
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "settings" } });
    let needy = opted_in(job("needy")).with_pod_spec(
        json!({ "volumes": [{ "name": "s", "configMap": { "name": "settings" } }] }),
    );
    let nightly =
        json!({ "apiVersion": "batch/v1", "kind": "CronJob", "metadata": { "name": "nightly" } })
            .with_spec(json!({ "jobTemplate": { "spec": needy["spec"] } }));
    let pages = explain(&[&needy, &settings, &nightly]).ok();
    assert!(
        has_row(&pages, "Job explain/needy would run on east")
            && has_row(&pages, "CronJob run on east"),
        "{pages}"
    );

    for (job, cause) in [
        (needy.clone(), "no ConfigMap settings"),
        (opted_in(job("huge").asking(9)), "can never fit"),
        (needy.clone().with_spec(json!({ "parallelism": -1 })), "spec.parallelism"),
        (job("local"), "Set spec.managedBy"),
        (opted_in(job("lost")).with_label("jobferry.dev/pool", "typo"), "no ClusterPool"),
    ] {
        let page = explain(&[&job]).fails(1, "1 job would not run");
        assert!(page.contains(cause), "{page}");
    }
    let elsewhere = opted_in(job("new")).with(json!({ "metadata": { "namespace": "new" } }));
    let namespace =
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "new" } });
    let mut unscoped = std::process::Command::new(JOBFERRY);
    let file = t.manager.write_file("new.json", &format!("{namespace}{elsewhere}")).unwrap();
    unscoped
        .args(["explain", "-f"])
        .arg(file)
        .env("KUBECONFIG", format!("/absent:{}", t.manager.kubeconfig.display()));
    assert!(unscoped.output().unwrap().stdout.starts_with(b"Job new/new would run on east"));
    explain(&[&settings]).fails(1, "has no job");
    t.tenant("explain -f absent.yaml").fails(1, "absent.yaml");
    assert!(t.api.list(JOBS, "").await.unwrap().is_empty());

    t.submit(quick_job("again"), "Succeeded").await;
    assert!(has_row(
        &explain(&[&t.api.get(JOBS, "again").await.unwrap().unwrap()]).ok(),
        "would run on east"
    ));
}

#[tokio::test]
async fn logs_waits_for_a_pod_that_is_starting_and_explain_remembers_failed_indexes() {
    let t = Turn::take("sweep").await;
    t.join(t.east);
    t.api
        .create(opted_in(
            indexed_job("sweep", 2, 2).with_spec(json!({ "backoffLimitPerIndex": 0 })),
        ))
        .await
        .unwrap();
    // The simulated kubelet has no log to give, but it is asked for one.
    let log = t.tenant("logs job/sweep");
    assert!(
        log.err.contains("cannot read the log of the pod sweep-0-")
            || log.err.contains("is starting"),
        "{log:#?}"
    );

    let east = t.east.admin().unwrap().within("sweep");
    let first = "batch.kubernetes.io/job-completion-index=0";
    let pod = eventually(async || {
        east.list(PODS, first).await.unwrap().pop().filter(|pod| is(pod, "Ready"))
    })
    .await;
    jobferry_testbed::exit_pod(&east, &pod, 137).await.unwrap();
    eventually(async || {
        t.api.get(JOBS, "sweep").await.unwrap().filter(|job| job["status"]["failedIndexes"] == "0")
    })
    .await;
    t.join(t.west);
    t.admin("drain east").ok();
    t.until_reason("sweep", "Running").await;
    let page = t.tenant("explain job/sweep").ok();
    assert!(page.contains("failed in earlier attempts: 0") && page.contains("OOMKilled"), "{page}");
}

#[tokio::test]
async fn a_caller_who_bypasses_the_api_server_is_refused() {
    let t = Turn::take("bypass").await;
    let call = async |certificate: Option<&str>| {
        let file = |extension| {
            Some(
                t.manager
                    .kubeconfig
                    .with_file_name(format!("../{}.{extension}", certificate?))
                    .display()
                    .to_string(),
            )
        };
        let mut config = Config::new(format!("https://127.0.0.1:{}", t.api_port).parse().unwrap());
        config.accept_invalid_certs = true;
        config.auth_info = AuthInfo {
            client_certificate: file("crt"),
            client_key: file("key"),
            ..AuthInfo::default()
        };
        let request = http::Request::get("/apis/view.jobferry.dev/v1alpha1/workerviews")
            .header("X-Remote-User", "admin")
            .header("X-Remote-Group", "system:masters");
        kube::Client::try_from(config)
            .unwrap()
            .request_text(request.body(Vec::new()).unwrap())
            .await
    };
    call(Some("aggregator")).await.unwrap();
    for certificate in [None, Some("bystander")] {
        let refusal = call(certificate).await.unwrap_err().to_string();
        assert!(refusal.contains("only the manager's API server"), "{refusal}");
    }
}

#[tokio::test]
async fn it_is_a_kubectl_plugin_with_completion() {
    let t = Turn::take("plugin").await;
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(JOBFERRY, directory.path().join("kubectl-jobferry")).unwrap();
    let kubectl = |line: &str| {
        let mut kubectl = t.manager.kubectl_command(&line.split(' ').collect::<Vec<_>>());
        String::from_utf8(kubectl.env("PATH", directory.path()).output().unwrap().stdout).unwrap()
    };
    assert!(kubectl("jobferry get jobs --help").contains("Usage: kubectl jobferry get jobs"));
    assert!(
        kubectl("jobferry get jobs --context manager -n plugin -o yaml").contains("kind: List")
    );
    assert!(t.admin("completion bash").ok().contains("--worker-kubeconfig"));
    t.admin("get jobs --context elsewhere").fails(1, "elsewhere");
    let closed = t.manager.write_file("closed", &t.manager.kubeconfig_for(1, "token")).unwrap();
    answer(t.command(&closed, "get jobs"), "").fails(5, "Check the kubeconfig's server");
}
