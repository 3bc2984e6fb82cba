//! Devices of dynamic resource allocation, which the worker's real scheduler allocates.

use jobferry_testbed::SCOPE_LABEL;

use crate::harness::*;

const VERSION: &str = "resource.k8s.io/v1";

/// East has a class with this selector, and two devices on each of its two nodes. West has neither.
async fn with_devices(selector: &str) -> Option<Scenario> {
    let s = Scenario::with_nodes(&[8, 8], &[8]).await;
    if !s.manager.serves(VERSION).await {
        eprintln!("SKIPPED: Kubernetes has {VERSION} from 1.34 on");
        return None;
    }
    let driver = format!("{}.example.com", s.id);
    s.east.add(s.east.device_class(&s.id, &selector.replace("DRIVER", &driver))).await;
    for node in [0, 1].map(|number| format!("{}-{number}", s.id)) {
        let devices = ["gpu", "gpu", "nic"].iter().zip(0..).map(|(sort, number)| {
            json!({ "name": format!("device-{number}"), "attributes": { "type": { "string": sort } } })
        });
        let pool = json!({ "name": node, "generation": 1, "resourceSliceCount": 1 });
        let spec = json!({ "driver": driver, "nodeName": node, "pool": pool, "devices": Value::from_iter(devices) });
        s.east
            .add(object(VERSION, "ResourceSlice", &node, spec).with_label(SCOPE_LABEL, &s.id))
            .await;
    }
    Some(s.launch().await)
}

async fn claiming(s: &Scenario, name: &str, count: u32) -> Value {
    let requests =
        json!([{ "name": "gpu", "exactly": { "deviceClassName": s.id, "count": count } }]);
    s.manager
        .add(object(
            VERSION,
            "ResourceClaimTemplate",
            name,
            json!({ "spec": { "devices": { "requests": requests } } }),
        ))
        .await;
    s.submit(job(name).with_pod_spec(
        json!({ "resourceClaims": [{ "name": "gpu", "resourceClaimTemplateName": name }] }),
    ))
    .await
}

#[tokio::test]
async fn claims_are_counted_by_class_and_node_and_a_job_waits_for_its_devices() {
    let Some(s) =
        with_devices("device.driver == 'DRIVER' && device.attributes['DRIVER'].type == 'gpu'")
            .await
    else {
        return;
    };
    let lack = format!("insufficient deviceclass.resource.kubernetes.io/{}", s.id);
    s.until_told(
        &claiming(&s, "three", 3).await,
        "NeverFits",
        &[&format!("2 {lack} (can never fit)")],
    )
    .await;

    let first = s.east.running_pod(&claiming(&s, "first", 2).await).await;
    s.east.running_pod(&claiming(&s, "second", 1).await).await;
    let third = claiming(&s, "third", 2).await;
    s.until_told(&third, "NoCapacity", &[&format!("2 {lack} (busy)")]).await;
    s.east.exit(&first, 0).await;
    s.east.running_pod(&third).await;
    assert!(s.west.writes("jobs").is_empty());
}

#[tokio::test]
async fn a_job_whose_class_is_beyond_us_is_placed_and_left_to_the_worker() {
    let Some(s) = with_devices("device.driver in ['DRIVER']").await else { return };
    s.east.running_pod(&claiming(&s, "three", 3).await).await;
    s.until_reason(&claiming(&s, "four", 4).await, "PodStuck").await;
}
