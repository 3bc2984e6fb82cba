//! The pages Fleet and Teams.

use crate::visit::*;

#[tokio::test]
async fn an_administrator_cordons_and_drains_and_a_tenant_only_looks() -> Result<()> {
    let t = Turn::take("fleet").await;
    let (v, tenant) = (
        Visit::start(&t, &t.manager.kubeconfig).await?,
        Visit::start(&t, &t.tenant_kubeconfig).await?,
    );
    v.click("nav a[href^='/fleet']").await?;
    v.until(".empty", "jobferry join").await?;
    t.join(t.east);
    t.submit(job("train").asking(6), "Running").await;
    t.join(t.west);
    v.until("#worker-east", "cpu 6 of 8").await?;
    assert_eq!(
        v.eval("document.querySelector('#worker-east .fill').getAttribute('width')").await?,
        "75%"
    );

    v.confirm("[aria-label='Cordon west']", "It takes no new jobs").await?;
    v.until("#worker-west", "Ready cordoned").await?;
    v.confirm("[aria-label='Drain east']", "Drain?").await?;
    v.until("#worker-east", "1 job left: 1 running on until another worker has room").await?;
    tenant.go("/fleet").await?;
    tenant.until("#worker-east", "Ready draining 1 job").await?;
    assert!(tenant.texts("main button").await?.is_empty());

    v.click("[aria-label='Uncordon west']").await?;
    v.until("#worker-east", "Drained. No job is left").await?;
    v.until("#worker-west", "cpu 6 of 8").await?;
    tenant.click("#worker-west a").await?;
    tenant.until_all(NAMES, &["train"]).await?;
    tenant.check_console().await?;
    v.check_console().await
}

#[tokio::test]
async fn teams_show_their_shares_and_the_queue_and_a_tenant_sees_no_other_job() -> Result<()> {
    let t = Turn::take("vision").await;
    t.join(t.east);
    let (v, tenant) = (
        Visit::start(&t, &t.manager.kubeconfig).await?,
        Visit::start(&t, &t.tenant_kubeconfig).await?,
    );
    v.go("/teams").await?;
    v.until(".empty", "spec.sharing").await?;

    let sharing = json!({ "teams": [{ "name": "vision", "weight": 3, "limit": { "cpu": 16 } }] });
    t.api.patch(POOLS, "default", json!({ "spec": { "sharing": sharing } })).await?;
    t.manager.kubectl(&["create", "namespace", "speech"]).await?;
    t.submit(job("mine").asking(8), "Running").await;
    t.submit(job("more").asking(4), "NoCapacity").await;
    t.api.within("speech").create(opted_in(job("secret").asking(4))).await?;
    v.until_all(NAMES, &["speech/secret", "vision/more"]).await?;

    tenant.go("/teams").await?;
    for visit in [&v, &tenant] {
        visit
            .until(
                ".teams li",
                "vision weight 3 · 1 running · 1 waiting Holds 100% of cpu, entitled to 75%",
            )
            .await?;
        visit.until(".teams li", "Limit on cpu 8 of 16").await?;
        visit
            .until(".teams li", "speech weight 1 · 0 running · 1 waiting Holds 0%, entitled to 25%")
            .await?;
    }
    tenant.until("table.queue", "1 other job 2 vision/more vision 0 4 cpu").await?;
    assert_eq!(tenant.eval("document.body.innerHTML.includes('secret')").await?, false);
    t.api.within("speech").delete(JOBS, "secret").await?;
    tenant.check_console().await?;
    v.check_console().await
}
