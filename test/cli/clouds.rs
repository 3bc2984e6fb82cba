//! Workers and managers as managed clouds and Rancher run them, each played as its documentation says.

use base64::prelude::*;
use jobferry_testbed::{Fault, Proxy};

use crate::admin::stored_kubeconfig;
use crate::harness::*;

/// EKS does this, with the same flag.
#[tokio::test]
async fn a_worker_that_caps_tokens_at_a_day_is_warned_of_and_can_have_one_that_never_expires() {
    let t = Turn::take("capped").await;
    t.west.restart_api_server_with(&["--service-account-max-token-expiration=24h"]).await.unwrap();
    let joined = t.join_as("west", t.west, "");
    assert!(
        joined.err.contains("valid until 20") && joined.err.contains("only 24 h"),
        "{joined:#?}"
    );
    joined.ok();
    let check = t.admin("check").out;
    assert!(has_row(&check, "west credentials warning 12 h --long-lived-token,"), "{check}");

    for flags in ["--long-lived-token", ""] {
        assert!(t.join_as("west", t.west, flags).err.contains("does not expire"), "{flags}");
    }
    eventually(async || {
        has_row(&t.admin("check").out, "west credentials ok no expiry.").then_some(())
    })
    .await;
    t.submit(quick_job("lasting"), "Succeeded").await;
    t.west.restart_api_server().await.unwrap();
    let joined = t.join_as("west", t.west, "--long-lived-token=false");
    assert!(
        joined.err.contains("valid until 20") && !joined.err.contains("warning"),
        "{joined:#?}"
    );
}

#[tokio::test]
async fn a_token_is_tried_before_it_is_stored_and_join_says_what_to_pass() {
    let t = Turn::take("rancher").await;
    let before = stored_kubeconfig(&t, "east").await;
    // Rancher's proxy takes only Rancher's own tokens.
    let proxy = Proxy::start(t.east, "").await.unwrap();
    let _refusal = proxy.inject(Fault::Refuse(401), |call| call.is_of_account);
    let own = std::fs::read_to_string(&t.east.kubeconfig).unwrap();
    let proxied = t
        .east
        .write_file(
            "proxied",
            &own.replace(&format!(":{}", t.east.port), &format!(":{}", proxy.port)),
        )
        .unwrap();
    let join = async |flags: &str| {
        let command = t.command(
            &t.manager.kubeconfig,
            format!("join east --worker-kubeconfig {} {flags}", proxied.display()).trim_end(),
        );
        // The proxy runs on this thread.
        tokio::task::spawn_blocking(|| answer(command, "")).await.unwrap()
    };
    join("").await.fails(1, "such as Rancher's, name the cluster's own API server with --server");

    let (server, key) = (
        format!("--server https://127.0.0.1:{}", t.east.port),
        rcgen::KeyPair::generate().unwrap(),
    );
    let other = rcgen::CertificateParams::default().self_signed(&key).unwrap().pem();
    let with_ca = |content: &str| {
        format!(
            "{server} --certificate-authority {}",
            t.east.write_file("ca.pem", content).unwrap().display()
        )
    };
    join(&with_ca(&other)).await.fails(1, "Give its CA with --certificate-authority");
    join(&with_ca(&key.serialize_pem())).await.fails(1, "no certificate in PEM");
    assert!(
        stored_kubeconfig(&t, "east").await == before
            && t.api.list(WORKERS, "").await.unwrap().is_empty()
    );

    let real = std::fs::read_to_string(t.east.kubeconfig.with_file_name("../ca.crt")).unwrap();
    join(&with_ca(&format!("\u{feff}{real}{}", key.serialize_pem()).replace('\n', "\r\n")))
        .await
        .ok();
    join("").await.ok();
    let cluster = &stored_kubeconfig(&t, "east").await.unwrap()["clusters"][0]["cluster"];
    let authorities = String::from_utf8(
        BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"])).unwrap(),
    )
    .unwrap();
    assert!(
        server.ends_with(text(&cluster["server"])) && authorities.matches("BEGIN").count() == 1,
        "{cluster}"
    );
}

/// To the API server, a port that a firewall closes is one where nothing listens.
#[tokio::test]
async fn check_names_the_port_when_the_manager_cannot_reach_the_controllers_api() {
    let t = Turn::take("firewall").await;
    let set_port = async |port: u16| {
        let patch = json!({ "spec": { "service": { "port": port } } }).to_string();
        t.manager
            .kubectl(&[
                "patch",
                "apiservice",
                "v1alpha1.view.jobferry.dev",
                "--type=merge",
                "-p",
                &patch,
            ])
            .await
            .unwrap();
    };
    set_port(1).await;
    eventually(async || {
        has_row(&t.admin("check").out, "controller FAILED namespace private GKE, api.port.")
            .then_some(())
    })
    .await;
    set_port(t.api_port).await;
    eventually(async || has_row(&t.admin("check").out, "controller ok").then_some(())).await;
}
