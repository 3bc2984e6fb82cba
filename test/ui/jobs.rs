//! The list of jobs.

use crate::visit::*;

fn suspended(name: &str) -> Value {
    opted_in(job(name)).with_spec(json!({ "suspend": true }))
}

#[tokio::test]
async fn an_administrator_searches_filters_and_sorts_and_the_url_keeps_it() -> Result<()> {
    let t = Turn::take("list").await;
    t.join(t.east);
    t.join(t.west);
    t.manager.kubectl(&["create", "namespace", "list-other"]).await?;
    let sharing = json!({ "teams": [{ "name": "vision", "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "list" } } }] });
    t.api.patch(POOLS, "default", json!({ "spec": { "sharing": sharing } })).await?;
    let v = Visit::start(&t, &t.manager.kubeconfig).await?;
    v.until(".empty", "No jobs yet").await?;

    let on = |job: Value, worker| {
        job.with_annotation("jobferry.dev/cluster-selector", &format!("region={worker}"))
    };
    t.submit(on(quick_job("done"), "west").with_label("app", "train"), "Succeeded").await;
    t.submit(on(job("big").asking(8), "east").with_label("app", "train"), "Running").await;
    t.submit(on(job("next").asking(8), "east"), "NoCapacity").await;
    t.submit(on(job("after").asking(8), "east"), "NoCapacity").await;
    t.api.within("list-other").create(suspended("theirs")).await?;
    t.manager.kubectl(&["create", "-n", "list", "-f", "config/samples/serving.yaml"]).await?;

    v.click("th.name a").await?;
    v.until_all(NAMES, &["after", "big", "done", "next", "serve"]).await?;
    v.until("#jobs tr", "serve list LeaderWorkerSet Running west 3/3").await?;
    v.until("#jobs tr", "after list Job Waiting NoCapacity #2").await?;
    v.click("th.name a").await?;
    v.fill("[name=namespace]", "").await?;
    v.fill("#search", "LIST").await?;
    v.until_all(NAMES, &["theirs", "serve", "next", "done", "big", "after"]).await?;
    v.choose("[name=team]", "vision").await?;
    v.until_all(NAMES, &["serve", "next", "done", "big", "after"]).await?;
    v.fill("[name=labels]", "app in (train").await?;
    v.until(".empty", "Those labels are no selector").await?;
    v.press(")").await?;
    v.until_all(NAMES, &["done", "big"]).await?;
    v.choose("[name=worker]", "west").await?;
    v.until_all(NAMES, &["done"]).await?;

    let url = v.url().await?;
    assert!(!url.contains("token") && url.contains("team=vision"), "{url}");
    v.open(&url).await?;
    v.until_all(NAMES, &["done"]).await?;
    v.fill("#search", "nothing").await?;
    v.until(".empty", "No job matches").await?;
    v.click(".empty a").await?;
    v.click("#state-Waiting").await?;
    v.until("#states [aria-current]", "Waiting 2").await?;
    v.click("th.queue a").await?;
    v.until_all(NAMES, &["next", "after"]).await?;
    v.fill("[name=namespace]", "No/such").await?;
    v.until(".empty", "That is no namespace").await?;

    v.go_to_job(&t, "leaderworkerset.x-k8s.io/v1/leaderworkersets", "serve").await?;
    v.until("#legend", "Running 3").await?;
    v.click("#grid > :last-child").await?;
    v.until("#chosen", "Slot 0/2 Running serve-0-2").await?;
    v.until_all("#heading button", &["Run again", "Delete"]).await?;

    t.manager.kubectl(&["delete", "-n", "list", "-f", "config/samples/serving.yaml"]).await?;
    t.api.within("list-other").delete(JOBS, "theirs").await?;
    v.check_console().await
}

#[tokio::test]
async fn a_tenant_suspends_resumes_and_deletes_several_and_a_viewer_has_no_buttons() -> Result<()> {
    let t = Turn::take("several").await;
    t.join(t.east);
    for name in ["a", "b", "c"] {
        t.submit(job(name), "Running").await;
    }
    let viewer = Visit::start(&t, &account(&t, "view").await?).await?;
    let v = Visit::start(&t, &t.tenant_kubeconfig).await?;
    v.go("/?sort=name").await?;
    v.select("a").await?;
    v.select("b").await?;
    v.confirm("#Suspend", "Suspend 2 jobs?").await?;
    v.until_all("td.state", &["Suspended", "Suspended", "Running"]).await?;
    v.click("#select-all").await?;
    v.click("#Resume").await?;
    v.until_all("td.state", &["Running"; 3]).await?;

    viewer.until_all("td.state", &["Running"; 3]).await?;
    assert!(viewer.texts("#jobs input, #selection").await?.is_empty());
    viewer.click("td.name a").await?;
    viewer.until("#slots", "Running").await?;
    assert!(viewer.texts("main button").await?.is_empty());
    viewer.go("/try").await?;
    viewer.until("#pasted", "You may not try jobs").await?;
    viewer.go("/?namespace=default").await?;
    viewer.until("#results", "You may not see the jobs here").await?;

    // By the keyboard alone. A question that is only dismissed changes nothing.
    v.press("/").await?;
    v.press("several/c").await?;
    v.until_all(NAMES, &["c"]).await?;
    for (target, key) in [("#select-all", " "), ("#Delete", Browser::ENTER)] {
        eventually(async || {
            v.press(Browser::TAB).await.ok()?;
            v.eval(&format!("document.activeElement.matches('{target}')"))
                .await
                .ok()
                .filter(|it| *it == true)
        })
        .await;
        v.press(key).await?;
    }
    v.until("#confirm", "Job several/c").await?;
    v.press(Browser::ENTER).await?;
    v.until_all("#confirm", &[]).await?;
    v.press(Browser::ENTER).await?;
    v.until("#confirm", "Delete?").await?;
    // A busy browser may report that one question has closed after the next has opened.
    v.eval(
        "new Promise((reported) => {
            const dialog = document.getElementById('confirm');
            dialog.addEventListener('close', () => reported(true));
            dialog.close();
            document.getElementById('Delete').click();
        })",
    )
    .await?;
    v.press(&[Browser::TAB, Browser::ENTER].concat()).await?;
    v.until("#notices", "Deleted c.").await?;
    v.fill("#search", "").await?;
    v.until_all(NAMES, &["a", "b"]).await?;
    viewer.check_console().await?;
    v.check_console().await
}

#[tokio::test]
async fn a_change_keeps_the_scroll_position_the_selection_and_the_focus() -> Result<()> {
    let t = Turn::take("long").await;
    t.join(t.east);
    for number in 100..230 {
        t.api.create(suspended(&format!("j{number}"))).await?;
    }
    let v = Visit::start(&t, &t.tenant_kubeconfig).await?;
    v.go("/?sort=name").await?;
    v.until(".pager", "1–100 of 130").await?;
    v.select("j160").await?;
    let place = "document.activeElement.checked && Math.round(document.activeElement.getBoundingClientRect().top)";
    let before = v.eval(place).await?;
    assert!(before.is_number() && v.eval("scrollY > 1000").await? == true, "{before}");

    for name in ["first", "j100-a", "j100-b"] {
        t.api.create(suspended(name)).await?;
    }
    t.api.patch(JOBS, "j160", json!({ "spec": { "suspend": false } })).await?;
    v.until("#jobs tr", "j160 long Job Running").await?;
    v.until(".pager", "of 133").await?;
    assert!(
        v.eval(&format!("Math.abs(({place}) - {before}) <= 1")).await? == true,
        "{before} {}",
        v.eval(place).await?
    );

    v.click("#next").await?;
    v.select("j229").await?;
    v.until("#selected", "2 selected").await?;
    v.click("#Delete").await?;
    v.until_all("#subjects li", &["Job long/j160", "Job long/j229"]).await?;
    v.check_console().await
}
