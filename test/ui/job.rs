//! One job's page.

use jobferry_testbed::{Fault, Proxy};

use crate::visit::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

#[tokio::test]
async fn a_tenant_sees_why_a_job_waits_and_where_it_has_been_and_acts_on_it() -> Result<()> {
    let t = Turn::take("one").await;
    t.join(t.east);
    t.join(t.west);
    t.admin("cordon west").ok();
    t.submit(job("blocker").asking(8), "Running").await;
    t.submit(
        job("train").asking(8).with_annotation("note", MARKUP).with_label("app", "train"),
        "NoCapacity",
    )
    .await;
    let v = Visit::start(&t, &t.tenant_kubeconfig).await?;
    v.click("td.name a[href*=train]").await?;
    v.until("#why", "It is first in the queue. What to do: Wait").await?;
    v.until("#verdicts", "east 0/1 nodes fit: 1 insufficient cpu (busy) west cordoned").await?;
    v.until("#attempts", "It has not been on a worker yet").await?;
    v.click("#manifest summary").await?;

    t.api.delete(JOBS, "blocker").await?;
    v.until("#attempts", "east Running").await?;
    t.admin("uncordon west").ok();
    t.admin("drain east").ok();
    v.until_all("#attempts li p", &["east Drained", "west Running"]).await?;
    v.until("#attempts", "its worker was draining").await?;
    let job = t.api.get(JOBS, "train").await?.unwrap();
    let about =
        json!({ "kind": "Job", "namespace": t.namespace, "name": "train", "uid": uid(&job) });
    t.api.create(json!({ "apiVersion": "v1", "kind": "Event", "metadata": { "name": "hostile" }, "involvedObject": about, "reason": "Odd", "message": MARKUP })).await?;
    v.until("#events", "west").await?;
    for place in ["#events", "#manifest"] {
        v.until(place, MARKUP).await?;
    }
    assert_eq!(v.eval("document.querySelectorAll('main img, main script').length").await?, 0);

    v.confirm("#Suspend", "Job one/train").await?;
    v.until("#why", "Resume it").await?;
    v.confirm("#Rerun", "Run again?").await?;
    v.until("#notices", "Created train-").await?;
    let first = v.url().await?;
    v.click("#notices a").await?;
    v.until("#heading", "Running on west").await?;
    assert_eq!(t.api.list(JOBS, "app=train").await?.len(), 2);
    v.confirm("#Delete", "cannot be undone").await?;
    v.until(".empty", "This job is gone").await?;

    v.open(&first).await?;
    v.until_true("document.querySelector('nav a').search == '?namespace=one'").await?;
    v.click("#Resume").await?;
    v.until("#heading", "Running on west").await?;
    v.check_console().await
}

#[tokio::test]
async fn the_grid_shows_each_of_ten_thousand_indexes_with_its_trouble_and_replacements()
-> Result<()> {
    let t = Turn::take("grid").await;
    t.join(t.east);
    let retries = json!({ "backoffLimitPerIndex": 1 });
    t.submit(indexed_job("sweep", 10_000, 3).with_spec(retries), "Running").await;
    let v = Visit::start(&t, &t.manager.kubeconfig).await?;
    v.go_to_job(&t, JOBS, "sweep").await?;
    v.until("#legend", "Running 3 No pod 9,997").await?;
    assert_eq!(v.eval("document.querySelectorAll('#grid > *').length").await?, 10_000);

    exit_index(&t, "sweep", 0, 0).await?;
    exit_index(&t, "sweep", 1, 137).await?;
    v.until("#slot-list", "OOMKilled: exit code 137").await?;
    // The Job controller gives a freed place to the lowest index whose back-off is over.
    let mut next = 2;
    while !v.texts("#legend").await?.concat().contains("Replaced 1") {
        exit_index(&t, "sweep", next, 0).await?;
        next += 1;
    }
    v.click("#grid > :first-child").await?;
    v.until("#chosen", "Index 0 Succeeded sweep-0-").await?;
    v.press(Browser::RIGHT).await?;
    v.until("#chosen", "on node 1 replacement").await?;
    v.until_true("document.querySelector('#grid [aria-selected]').matches('.running.replaced')")
        .await?;
    v.screenshot("grid").await?;
    v.press(Browser::END).await?;
    v.until("#chosen", "Index 9999 No pod").await?;
    v.check_console().await
}

#[tokio::test]
async fn an_action_never_hits_a_job_that_has_been_created_again() -> Result<()> {
    let t = Turn::take("namesake").await;
    t.join(t.east);
    let proxy = Proxy::start(t.manager, "").await?;
    let kubeconfig =
        t.manager.kubeconfig_for(proxy.port, &t.manager.token(t.namespace, "default").await?);
    let v = Visit::start(&t, &t.manager.write_file("through-proxy", &kubeconfig)?).await?;
    let recreate = async || {
        t.api.delete(JOBS, "train").await?;
        anyhow::Ok(t.api.create(opted_in(job("train"))).await?)
    };
    t.submit(job("train"), "Running").await;

    v.go_to_job(&t, JOBS, "train").await?;
    v.click("#Delete").await?;
    recreate().await?;
    v.click("#proceed").await?;
    v.until("#notices", "the new one of that name was left alone").await?;

    // It is created again while the write is on its way.
    for button in ["#Delete", "#Suspend"] {
        v.go_to_job(&t, JOBS, "train").await?;
        let delay = proxy.inject(Fault::Delay, |call| call.is_write() && call.resource() == "jobs");
        v.confirm(button, "train").await?;
        delay.struck(1).await?;
        let new = recreate().await?;
        drop(delay);
        v.until("#notices", "Nothing was changed").await?;
        let now = t.api.get(JOBS, "train").await?.unwrap();
        assert_eq!((uid(&now), &now["spec"]["suspend"]), (uid(&new), &json!(false)), "{button}");
    }
    v.check_console().await
}

#[tokio::test]
async fn a_pod_and_a_jobset_have_the_buttons_that_suit_them_and_run_again() -> Result<()> {
    let t = Turn::take("kinds").await;
    t.join(t.east);
    let visit = async || {
        let pod = bare(job("single")).with_spec(json!({ "schedulerName": "jobferry" }));
        let jobs =
            json!([{ "name": "workers", "template": { "spec": indexed_job("", 2, 2)["spec"] } }]);
        let set = json!({ "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": { "name": "set" }, "spec": { "replicatedJobs": jobs } });
        let v = Visit::start(&t, &t.manager.kubeconfig).await?;
        for (object, buttons) in [
            (pod, &["Run again", "Delete"][..]),
            (opted_in(set), &["Suspend", "Run again", "Delete"]),
        ] {
            t.api.create(object.clone()).await?;
            v.go_to_job(&t, &jobferry_testbed::resource_of(&object), name(&object)).await?;
            v.until("#legend", "Running").await?;
            v.until_all("#heading button", buttons).await?;
            v.confirm("#Rerun", name(&object)).await?;
            v.click("#notices a").await?;
            v.until("h1", &format!("{}-", name(&object))).await?;
            v.until("#legend", "Running").await?;
        }
        v.confirm("#Suspend", "JobSet").await?;
        v.until("#heading", "Resume").await?;
        v.go("/?namespace=kinds").await?;
        v.until("#state-all", "4").await?;
        v.click("#select-all").await?;
        v.confirm("#Delete", "Delete 4 jobs?").await?;
        v.until(".empty", "No jobs yet").await?;
        v.check_console().await
    };
    t.with_node(&[], async || visit().await.unwrap()).await;
    Ok(())
}
