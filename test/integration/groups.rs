//! Origins that stay on one worker, and start together.

use crate::harness::*;

fn member(origin: Value) -> Value {
    origin.with_label("jobferry.dev/group", "trio")
}

fn of_three(origin: Value) -> Value {
    member(origin).with_annotation("jobferry.dev/group-size", "3")
}

fn asking_one(name: &str) -> Value {
    job(name).asking(1)
}

#[tokio::test]
async fn a_group_stays_on_its_first_worker_when_that_is_full_and_after_a_restart() {
    let mut s = Scenario::with_nodes(&[2], &[8]).await.launch_with_node().await;
    let (first, second) = futures::join!(
        s.submit(member(asking_one("first"))),
        s.submit(member(bare(asking_one("second"))))
    );
    let pods = [s.east.running_pod(&first).await, s.east.running_pod(&second).await];
    s.start_controller().await;
    let third = s.submit(member(asking_one("third"))).await;
    s.until_told(&third, "NoCapacity", &[&format!("the job's group is on {}", s.east.name)]).await;
    s.west.running_pod(&s.submit(asking_one("stranger")).await).await;

    s.east.exit(&pods[0], 0).await;
    s.east.running_pod(&third).await;
}

#[tokio::test]
async fn three_kinds_count_who_is_missing_and_start_together_where_all_fit() {
    let s = Scenario::with_nodes(&[2], &[3]).await.launch_with_node().await;
    let first = s.submit(of_three(asking_one("first"))).await;
    s.until_told(&first, "AwaitingGroup", &["2 more of the group trio", "1 of 3"]).await;
    let second = s.submit(of_three(bare(asking_one("second")))).await;
    for origin in [&first, &second] {
        s.until_told(origin, "AwaitingGroup", &["1 more", "2 of 3"]).await;
    }
    // Those who wait hold no room.
    let stranger = s.submit(job("stranger").asking(3)).await;
    let strangers_pod = s.west.running_pod(&stranger).await;

    let part = json!({ "name": "main", "replicas": 1, "template": { "spec": indexed_job("", 1, 1).asking(1)["spec"] } });
    let third = s.submit(of_three(jobset("third", &[part]))).await;
    for origin in [&first, &second, &third] {
        assert_eq!(outcomes(&s.until_reason(origin, "NoCapacity").await), [""; 0]);
    }
    s.west.exit(&strangers_pod, 0).await;
    for origin in [&first, &second, &third] {
        s.west.running_pod(origin).await;
    }
}

#[tokio::test]
async fn none_starts_while_one_is_refused_and_all_move_on_at_the_start_timeout() {
    let s = Scenario::with_mirrors().await;
    let is_refused = async || s.east.dry_run(&job("third")).await.is_err();
    s.east.enforce("jobs", "object.metadata.name != 'third'", "not that one", is_refused).await;
    let mut origins = Vec::new();
    for origin in [job("first"), bare(job("second")), job("third")] {
        origins.push(s.submit(of_three(origin)).await);
    }
    s.until_told(&origins[2], "CopyRefused", &["not that one"]).await;
    for origin in &origins[..2] {
        s.until_dispatch(origin, |it| {
            outcomes(it) == [""] && text(&it["status"]["message"]).contains("2 of 3")
        })
        .await;
    }
    assert!(origins.iter().all(|origin| times_run(origin) == 0));

    s.manager.edit_spec(POOLS, &s.id, json!({ "startTimeout": "1s" })).await;
    for origin in &origins {
        s.west.running_pod(origin).await;
        assert_eq!(times_run(origin), 1);
    }
}

#[tokio::test]
async fn a_drain_moves_a_group_to_the_one_worker_that_takes_it_whole_and_a_replacement_joins_it() {
    let s = Scenario::with_nodes(&[3], &[2]).await.launch().await;
    let origins =
        ["first", "second", "third"].map(async |name| s.submit(of_three(asking_one(name))).await);
    let origins = futures::future::join_all(origins).await;
    for origin in &origins {
        s.east.running_pod(origin).await;
    }
    s.drain(&s.east).await;
    for origin in &origins {
        assert_eq!(outcomes(&s.until_reason(origin, "AwaitingMove").await), [""]);
    }
    s.west.add_node("more", json!({}), "1").await;
    for origin in &origins {
        s.west.running_pod(origin).await;
    }
    s.manager.edit_spec(WORKERS, &s.east.name, json!({ "draining": false })).await;
    s.manager.remove(JOBS, "first").await;
    s.west.running_pod(&s.submit(of_three(asking_one("again"))).await).await;
}

#[tokio::test]
async fn a_size_that_is_no_number_or_has_no_group_is_named() {
    let s = Scenario::start().await;
    let sized = |origin: Value, size| origin.with_annotation("jobferry.dev/group-size", size);
    let (wordy, alone) = (sized(member(job("wordy")), "three"), sized(job("alone"), "3"));
    s.until_told(&s.submit(wordy).await, "InvalidAnnotation", &["group-size", "three"]).await;
    s.until_told(&s.submit(alone).await, "InvalidAnnotation", &["label jobferry.dev/group"]).await;
}

#[tokio::test]
async fn a_drain_does_not_split_a_group_that_has_no_size() {
    let s = Scenario::with_nodes(&[2], &[1]).await.launch().await;
    let origins =
        [s.submit(member(asking_one("first"))).await, s.submit(member(asking_one("second"))).await];
    for origin in &origins {
        s.east.running_pod(origin).await;
    }
    s.drain(&s.east).await;
    for origin in &origins {
        assert_eq!(
            outcomes(&s.until_told(origin, "AwaitingMove", &["room for 1 of 2 pods"]).await),
            [""]
        );
    }
}
