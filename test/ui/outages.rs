//! What the page says when something is away, and that it catches up.

use jobferry_testbed::{Fault, Proxy};

use crate::visit::*;

#[tokio::test]
async fn it_says_when_the_manager_the_controller_or_the_command_is_away() -> Result<()> {
    let t = Turn::take("outages").await;
    t.join(t.east);
    t.submit(job("before"), "Running").await;
    let proxy = Proxy::start(t.manager, "").await?;
    let kubeconfig =
        t.manager.kubeconfig_for(proxy.port, &t.manager.token(t.namespace, "default").await?);
    let v = Visit::start(&t, &t.manager.write_file("outages-proxy", &kubeconfig)?).await?;
    v.go("/?sort=name").await?;
    v.until_all(NAMES, &["before"]).await?;

    let outage = proxy.inject(Fault::Refuse(503), |_| true);
    proxy.cut();
    v.until("#health", "Reconnecting").await?;
    t.submit(job("during"), "Running").await;
    assert_eq!(v.texts(NAMES).await?, ["before"]);
    drop(outage);
    v.until_all(NAMES, &["before", "during"]).await?;
    v.until_all(".banner, .warning", &[]).await?;

    for (fault, banner) in [(Fault::Mute, "Reconnecting"), (Fault::Refuse(401), "Logged out")] {
        let outage = proxy.inject(fault, |_| true);
        v.until("#health", banner).await?;
        drop(outage);
        v.until_all(".banner", &[]).await?;
    }

    let meanwhile = t.without_controller(async || {
        t.api.create(opted_in(job("later"))).await?;
        v.until("#health", "No controller is running").await?;
        v.until("#jobs tr", "later outages Job Waiting NoController").await?;
        v.click("td.name a[href*=later]").await?;
        v.until("#why", "Ask an administrator").await
    });
    meanwhile.await?;
    v.until("#heading", "Running on east").await?;

    let browser = v.stop_command();
    browser.until("#offline", "Reconnecting").await?;
    browser.check_console().await
}
