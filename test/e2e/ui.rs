//! The web page's logs, in Chromium, from real containers. test/ui has the other pages.

use anyhow::{Result, ensure};
use jobferry_testbed::{Browser, Ui};
use serde_json::json;

use crate::Suite;
use crate::jobs::{TEAM, UNTIL_RELEASED, name};

const LINES: &str = "#log p:not(.from)";

async fn open_logs(suite: &Suite, user: &str, job: &str) -> Result<(Ui, Browser)> {
    let ui =
        Ui::start(suite.manager.command(&format!("jobferry ui --no-browser -n {TEAM} {user}")))
            .await?;
    let browser = Browser::start().await?;
    browser.open(&format!("{}&search={job}", ui.url)).await?;
    browser.click("td.name a").await?;
    browser.click("#tabs a[href$=logs]").await?;
    Ok((ui, browser))
}

pub(crate) async fn a_viewers_log_follows_a_replacement_and_a_move_and_stays_text(
    suite: &Suite,
) -> Result<()> {
    let Suite { manager, east, west, .. } = suite;
    let script = format!(
        r"printf '\033[31mshard %s\033[0m <b>\n' $JOB_COMPLETION_INDEX; [ $JOB_COMPLETION_INDEX = 0 ] && exit; {UNTIL_RELEASED}; echo done"
    );
    let mut job = suite.indexed_job("painted", 2, &script);
    let setup = suite.container("setup", "seq -s ' ' 200");
    json_patch::merge(
        &mut job["spec"],
        &json!({ "template": { "spec": { "initContainers": [setup] } } }),
    );
    manager.create(&job).await?;
    manager
        .wait("jsonpath={.status.completedIndexes}=0", &format!("-n {TEAM} job/painted"))
        .await?;

    let (_ui, b) = open_logs(suite, "--as viewer", "painted").await?;
    b.until_all(LINES, &["shard 0 <b>"]).await?;
    b.until_all("#log .fg1", &["shard 0"]).await?;
    b.until("#activity", "The log has ended").await?;
    b.choose("[name=container]", "setup").await?;
    b.until(LINES, "199 200").await?;
    b.until_true("log.scrollWidth > log.clientWidth").await?;
    b.click("[name=wrap]").await?;
    b.until_true("log.scrollWidth == log.clientWidth").await?;
    b.choose("[name=container]", "main").await?;
    b.choose("[name=slot]", "1").await?;
    b.until_all(LINES, &["shard 1 <b>"]).await?;

    let first = east.running_pod("painted").await?;
    east.run(&format!("kubectl delete -n {TEAM} pod/{} --wait=false", name(&first))).await?;
    b.until_all(LINES, &["shard 1 <b>"; 2]).await?;
    manager.run("jobferry drain east --timeout 90s").await?;
    b.until_all(LINES, &["shard 1 <b>"; 3]).await?;
    let last = west.running_pod("painted").await?;
    b.until("#log .from", &format!("{} on west, attempt 2", name(&last))).await?;
    west.release(&last).await?;
    b.until("#activity", "The log has ended").await?;
    for width in [400, 1280] {
        b.resize(width, 800).await?;
        b.screenshot(&format!("logs-{width}")).await?;
        b.until_true("document.documentElement.scrollWidth <= innerWidth").await?;
    }
    b.fill("#search", "DONE").await?;
    b.until_all("#log mark", &["done"]).await?;

    b.click("#download").await?;
    let file = std::fs::read_to_string(b.downloaded("painted-1.log").await?)?;
    ensure!(file.ends_with("\x1b[31mshard 1\x1b[0m <b>\ndone\n"), "{file}");
    manager.run("jobferry uncordon east").await?;
    b.check_console().await
}

pub(crate) async fn a_log_of_100_mb_is_paged_searched_and_downloaded_without_a_freeze(
    suite: &Suite,
) -> Result<()> {
    let script =
        "awk 'BEGIN { for (n = 1; n <= 400000; n++) printf \"step %06d %0237d\\n\", n, n }'";
    suite
        .manager
        .create(&suite.job("verbose", &format!("{script}; {UNTIL_RELEASED}; echo done")))
        .await?;
    let (_ui, b) = open_logs(suite, "", "verbose").await?;
    // A frozen tab is one task that does not end.
    let watch = "new PerformanceObserver((it) => (window.longest = Math.max(longest, ...it.getEntries().map((task) => task.duration))))";
    b.eval(&format!(
        "(window.longest = 0, {watch}.observe({{ type: 'longtask', buffered: true }}))"
    ))
    .await?;
    b.until("#log p:last-child", "step 400000").await?;
    b.until_true("log.scrollTop + log.clientHeight >= log.scrollHeight - 1").await?;

    ensure!(b.eval("log.children.length").await? == 500);

    // While the user reads further up, new lines move nothing.
    b.eval("log.focus()").await?;
    b.press(Browser::PAGE_UP).await?;
    b.until("#follow", "Follow").await?;
    suite.east.release(&suite.east.running_pod("verbose").await?).await?;
    b.until("#count", "400,002 lines").await?;
    b.until("#log p:first-child", "step 399501").await?;
    b.click("#follow").await?;
    b.until("#log p:last-child", "done").await?;

    b.click("#start").await?;
    b.until("#log p:nth-child(2)", "step 000001").await?;
    b.click("#later").await?;
    b.until("#log p:first-child", "step 000500").await?;
    b.fill("#search", "step 12345").await?;
    b.until_all("#count", &["10 lines found"]).await?;
    let longest = b.eval("Math.round(longest)").await?;
    b.click("#log a").await?;
    b.until("#log p:first-child", "step 123445").await?;

    println!("The longest task in the tab took {longest} ms.");
    ensure!(longest.as_u64().is_some_and(|millis| millis < 5000), "the tab froze");
    b.click("#download").await?;
    ensure!(std::fs::metadata(b.downloaded("verbose-all-pods.log").await?)?.len() == 100_000_005);
    suite.manager.run(&format!("kubectl delete -n {TEAM} job/verbose")).await?;
    b.check_console().await
}

pub(crate) async fn a_plain_jobs_log_goes_on_into_its_next_pod(suite: &Suite) -> Result<()> {
    suite.manager.create(&suite.job("unindexed", &format!("echo begun; {UNTIL_RELEASED}"))).await?;
    let (_ui, b) = open_logs(suite, "", "unindexed").await?;
    b.until_all(LINES, &["begun"]).await?;
    suite.manager.run("jobferry drain east --timeout 90s").await?;
    b.until_all(LINES, &["begun"; 2]).await?;
    suite.west.release(&suite.west.running_pod("unindexed").await?).await?;
    b.until("#activity", "The log has ended").await?;
    suite.manager.run("jobferry uncordon east").await?;
    b.check_console().await
}
