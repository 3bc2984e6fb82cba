//! Several teams in one pool, and what each can see of that.

use crate::harness::*;

#[tokio::test]
async fn teams_share_by_weight_and_see_only_each_others_totals() {
    let t = Turn::take("vision").await;
    t.join(t.east);
    t.manager.kubectl(&["create", "namespace", "speech"]).await.unwrap();
    t.manager
        .kubectl(&["create", "quota", "cpus", "-n", "speech", "--hard=requests.cpu=100"])
        .await
        .unwrap();
    assert!(t.admin("check").out.contains("escape each ResourceQuota in the manager: speech/cpus"));
    let share = async |sharing| {
        t.api.patch(POOLS, "default", json!({ "spec": { "sharing": sharing } })).await.unwrap()
    };
    share(json!({ "teams": [{ "name": "vision", "weight": 3, "limit": { "cpu": 7 } }] })).await;
    assert!(!t.admin("check").out.contains("ResourceQuota"));
    let until_teams = async |rows: [&str; 2]| {
        eventually(async || {
            let table = t.tenant("get teams").ok();
            rows.iter().all(|row| has_row(&table, row)).then_some(())
        })
        .await;
    };

    // Idle capacity is lent.
    let speech = t.api.within("speech");
    for number in 0..6 {
        speech.create(opted_in(job(&format!("secret-{number}")).asking(2))).await.unwrap();
    }
    until_teams([
        "speech 1 100% 100% of cpu 100% cpu=8,pods=4 - 4 2",
        "vision 3 0% - 75% - cpu=7 0 0",
    ])
    .await;
    for name in ["a", "b", "c"] {
        t.submit(job(name).asking(2), "NoCapacity").await;
    }
    let table = t.tenant("get jobs").ok();
    assert!(
        has_row(&table, "a NoCapacity 0 cpu=2,pods=1 1 -") && has_row(&table, "c 3 2 own, 0 other"),
        "{table}"
    );
    let theirs = t.admin("get jobs -A").ok();
    assert!(has_row(&theirs, "speech NoCapacity 5 1 own, 3 other"), "{theirs}");
    let page = t.tenant("explain job/b").ok();
    assert!(
        page.contains("in the team vision")
            && page.contains("number 2 in the queue, behind 1 job of its own team"),
        "{page}"
    );

    // The team below its share gets the room that comes free, though the other's jobs are older.
    let running = speech
        .list(DISPATCHES, "")
        .await
        .unwrap()
        .into_iter()
        .find(|it| it["status"]["attempts"].is_array())
        .unwrap();
    t.manager
        .kubectl(&["delete", "job", "-n", "speech", text(&running["spec"]["origin"]["name"])])
        .await
        .unwrap();
    t.until_reason("a", "Running").await;

    share(json!({ "preempt": true, "minRuntime": "0" })).await;
    until_teams(["speech 1 25% 25% cpu=2,pods=1 1 4", "vision 3 25% 75% cpu=6,pods=3 3 0"]).await;
    t.submit(job("d").asking(2), "OverLimit").await;
    let events = speech.list("v1/events", "").await.unwrap();
    let preempted = Vec::from_iter(events.iter().filter(|it| it["reason"] == "Preempted"));
    assert!(
        preempted.len() == 2 && text(&preempted[0]["message"]).contains("more than its share"),
        "{preempted:?}"
    );
    for command in ["get teams -o json", "get jobs -o json", "explain job/d -o json"] {
        assert!(!t.tenant(command).ok().contains("secret"), "{command}");
    }
    t.tenant("get teams -A").fails(4, "forbidden");
    t.tenant("get teams nobody").fails(3, "no team nobody");
    t.manager.kubectl(&["delete", "jobs,quota", "--all", "-n", "speech"]).await.unwrap();
}
