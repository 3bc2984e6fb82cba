//! Kubeconfigs as people really have them.

use crate::harness::*;

fn east_with(t: &Turn, edit: impl FnOnce(&mut Value)) -> Answer {
    let mut kubeconfig =
        serde_json::from_slice(&std::fs::read(&t.east.kubeconfig).unwrap()).unwrap();
    edit(&mut kubeconfig);
    let file = t.east.write_file("edited", &kubeconfig.to_string()).unwrap();
    t.admin(&format!("join east --worker-kubeconfig {}", file.display()))
}

#[tokio::test]
async fn join_takes_what_kubectl_takes_and_names_the_field_that_it_cannot() {
    let t = Turn::take("kubeconfigs").await;
    east_with(&t, |file| file["users"][0]["user"]["token"] = "hunter2\n".into())
        .fails(1, "users[0].user.token");
    east_with(&t, |file| file["clusters"][0]["cluster"]["server"] = "127.0.0.1:1".into())
        .fails(1, "clusters[0].cluster.server");
    t.join_as("east", t.east, "--server 127.0.0.1:1").fails(2, "--server");

    east_with(&t, |file| {
        let cluster = &mut file["clusters"][0]["cluster"];
        let (start, end) = text(&cluster["certificate-authority-data"]).split_at(64);
        cluster["certificate-authority-data"] = format!("{start}\n{end}\n").into();
        cluster["proxy-url"] = "".into();
        file["users"][0]["user"]["client-key"] = "".into();
        file["contexts"].as_array_mut().unwrap().push(json!({ "name": "old", "context": {} }));
        file["users"]
            .as_array_mut()
            .unwrap()
            .push(json!({ "name": "old", "user": { "exec": {} } }));
    })
    .ok();
    let edited = t.east.kubeconfig.with_file_name("edited");
    t.east.kubectl(&["--kubeconfig", edited.to_str().unwrap(), "get", "nodes"]).await.unwrap();
}
