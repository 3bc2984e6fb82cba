//! The page Try a job.

use crate::visit::*;

#[tokio::test]
async fn a_pasted_job_is_checked_and_then_submitted_whole_or_not_at_all() -> Result<()> {
    let t = Turn::take("trial").await;
    t.join(t.east);
    let v = Visit::start(&t, &t.tenant_kubeconfig).await?;
    v.go("/try").await?;
    v.click("#check").await?;
    v.until("#answer", "Would run on east").await?;
    assert!(t.api.list(JOBS, "").await?.is_empty());
    v.click("#submit").await?;
    v.click("#answer a").await?;
    v.until("#heading", "hello-").await?;
    v.until("#attempts", "east").await?;

    v.go("/try").await?;
    let check = async |text: &str, answer| {
        v.fill("textarea", text).await?;
        v.until_all("#submit", &[]).await?;
        v.click("#check").await?;
        v.until("#answer", answer).await
    };
    check("kind: Job\nspec: [", "line 2").await?;
    check(&config_map("alone", "1").to_string(), "no job that jobferry could run").await?;
    check(&job("local").to_string(), "managedBy").await?;
    assert!(v.texts("#submit").await?.is_empty());
    check(
        &opted_in(job("huge").asking(64)).to_string(),
        "Would not run: NeverFits east 0/1 nodes fit",
    )
    .await?;

    let (settings, job) =
        (config_map("settings", "1"), mounting(opted_in(job("both")), "settings"));
    check(
        &format!("{settings}\n{}", job.clone().with_spec(json!({ "paralellism": 2 }))),
        "Would run on east",
    )
    .await?;
    v.click("#submit").await?;
    v.until("#answer", r#"unknown field "spec.paralellism""#).await?;
    assert_eq!(t.api.get(CONFIG_MAPS, "settings").await?, None);
    check(&format!("{settings}\n{job}"), "Would run on east").await?;
    v.click("#submit").await?;
    v.until("#answer", "Created ConfigMap settings, Job both.").await?;
    t.until_reason("both", "Running").await;
    v.check_console().await
}
