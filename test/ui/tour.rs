//! Every page of a busy fleet: wide and narrow, light and dark.

use crate::visit::*;

const UNNAMED_CONTROLS: &str = "[...document.querySelectorAll('#page :is(a, button, input:not([type=hidden]), select, textarea)')]
    .filter((it) => !(it.ariaLabel || it.labels?.length || it.textContent.trim())).map((it) => it.outerHTML)";

#[tokio::test]
async fn every_page_fits_a_phone_has_both_themes_and_names_its_controls() -> Result<()> {
    let t = Turn::take("research").await;
    t.join(t.east);
    let sharing = json!({ "teams": [{ "name": "research", "weight": 2, "limit": { "cpu": 24 } }] });
    t.api.patch(POOLS, "default", json!({ "spec": { "sharing": sharing } })).await?;
    let sweep = indexed_job("lr-sweep", 120, 24).with_spec(json!({ "backoffLimitPerIndex": 0 }));
    t.submit(sweep, "Running").await;
    for index in 0..40 {
        exit_index(&t, "lr-sweep", index, if index == 7 { 137 } else { i32::from(index == 29) })
            .await?;
    }
    t.submit(job("pretrain").asking(6), "Running").await;
    t.join(t.west);
    t.submit(job("finetune").asking(8), "Running").await;
    t.submit(quick_job("tokenize"), "Succeeded").await;
    t.submit(job("evaluate").running("exit 3").with_spec(json!({ "backoffLimit": 0 })), "Failed")
        .await;
    t.submit(job("distill").asking(4), "NoCapacity").await;
    t.submit(
        job(&"a-name-that-is-as-long-as-a-job-can-have-".repeat(2)[..63]).asking(64),
        "NeverFits",
    )
    .await;
    t.manager.kubectl(&["create", "namespace", "audio"]).await?;
    t.api.within("audio").create(opted_in(job("transcribe").asking(1))).await?;

    let v = Visit::start(&t, &t.manager.kubeconfig).await?;
    let mut pages = Vec::new();
    for (name, job, ready) in
        [("job", "lr-sweep", "Failed 2"), ("waiting", "distill", "insufficient cpu")]
    {
        v.go_to_job(&t, JOBS, job).await?;
        pages.push((name, v.url().await?, ready));
    }
    for (name, path, ready) in [
        ("jobs", "/", "transcribe"),
        ("fleet", "/fleet", "Drain"),
        ("teams", "/teams", "distill"),
        ("try", "/try", "Check"),
    ] {
        pages.push((name, format!("{}{path}", v.ui.origin), ready));
    }
    for (width, theme, background) in
        [(1280, "light", "rgb(245, 246, 248)"), (400, "dark", "rgb(15, 19, 25)")]
    {
        v.resize(width, 900).await?;
        for (name, url, ready) in &pages {
            v.open(url).await?;
            v.until("main", ready).await?;
            assert_eq!(
                v.eval("getComputedStyle(document.body).backgroundColor").await?,
                background,
                "{name}"
            );
            v.screenshot(&format!("{name}-{theme}")).await?;
            assert_eq!(
                v.eval("document.documentElement.scrollWidth <= innerWidth").await?,
                true,
                "{name} at {width}"
            );
            assert_eq!(v.eval(UNNAMED_CONTROLS).await?, json!([]), "{name}");
        }
        v.click("#theme").await?;
    }
    t.api.within("audio").delete(JOBS, "transcribe").await?;
    v.check_console().await
}
