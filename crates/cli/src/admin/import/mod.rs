//! `import multikueue`: reads MultiKueue's configuration, and changes nothing.

mod translate;

use anyhow::{Context, Result};
use jobferry_core::{Object, workload_resources};
use kube::{
    Api,
    api::ListParams,
    core::{ApiResource, GroupVersionKind},
};
use serde_json::{Value, json};

use super::Home;
use crate::{
    cluster::{Access, Cluster, object_name},
    failure::Exit,
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace that Kueue is installed in, which has the workers' Secrets and ClusterProfiles
    #[arg(long, value_name = "NAMESPACE", default_value = "kueue-system", value_parser = object_name)]
    kueue_namespace: String,
    /// Leave out the copies of those Secrets, so that the output can be committed
    #[arg(long)]
    without_secrets: bool,
    #[command(flatten)]
    home: Home,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let mut objects = read_kueue(&manager).await?;
    let secrets = manager.within::<k8s_openapi::api::core::v1::Secret>(&args.kueue_namespace);
    for name in translate::secret_names(&objects) {
        let secret = secrets
            .get_opt(&name)
            .await
            .with_context(|| format!("cannot read the Secret {name}"))?;
        objects.extend(secret.map(|secret| json!(secret)));
    }

    let mut translation =
        translate::all(&objects, &args.home.controller_namespace, &args.kueue_namespace);
    translation.objects.retain(|object| !args.without_secrets || object["kind"] != "Secret");
    output::print_raw(
        translation.objects.iter().map(output::yaml).collect::<Result<String>>()?.as_bytes(),
    )?;
    if translation.objects.iter().any(|object| object["kind"] == "Secret") {
        output::progress(
            "The output holds the workers' credentials. Apply it, and do not commit it.",
        );
    }
    translation.notes.iter().for_each(|note| output::progress(format!("- {note}")));
    Ok(())
}

async fn read_kueue(manager: &Cluster) -> Result<Vec<Value>> {
    let kinds =
        ["MultiKueueCluster", "MultiKueueConfig", "AdmissionCheck", "ClusterQueue", "LocalQueue"];
    let mut objects = Vec::new();
    for kind in kinds {
        for ApiResource { group, version, .. } in workload_resources() {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(&group, &version, kind));
            let api: Api<Object> = Api::all_with(manager.client.clone(), &resource);
            match api.list(&ListParams::default()).await {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                list => {
                    let list = list.with_context(|| format!("cannot list the {kind}s"))?;
                    objects.extend(list.into_iter().map(|object| json!(object)));
                    break;
                }
            }
        }
    }
    let has_clusters = objects.iter().any(|object| object["kind"] == kinds[0]);
    has_clusters.then_some(objects).ok_or_else(|| {
        Exit::NotFound.because(
            "this cluster has no MultiKueueClusters; check that --context is MultiKueue's manager",
        )
    })
}
