//! Makes a worker's kubeconfig from its ClusterProfile, which has the address, and from one of the
//! controller's providers, which has the plugin. So whoever writes a ClusterProfile chooses no program.

use jobferry_api::{ClusterProfileRef, Readiness};
use jobferry_core::Link;
use kube::config::ExecConfig;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connector::Connector;
use crate::informer::Health;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Provider {
    name: String,
    exec_config: ExecConfig,
}

impl Provider {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let provider: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        provider
            .exec_config
            .command
            .is_some()
            .then_some(provider)
            .ok_or("it has no execConfig.command".into())
    }
}

pub(super) fn kubeconfig(
    connector: &Connector,
    wanted: &ClusterProfileRef,
) -> Result<Vec<u8>, Link> {
    let Connector { manager, profile_providers, .. } = connector;
    let address = format!(
        "{}/{}",
        wanted.namespace.as_ref().unwrap_or(&manager.installation.namespace),
        wanted.name
    );
    let missing = |message: String| Link::new(Readiness::KubeconfigMissing, message);
    if profile_providers.is_empty() {
        return Err(missing("The controller has no provider for ClusterProfiles. Set the chart's clusterProfileProviders.".into()));
    }
    let status = manager.cluster_profiles.get_all(&address).pop().ok_or_else(|| {
        match manager.cluster_profiles.healths().pop().map(|(_, health)| health) {
            None => missing("The manager serves no ClusterProfiles. Install their CRD.".into()),
            Some(Health::Starting) => Link::connecting(),
            Some(Health::Failing { message, .. }) => missing(format!("The controller {message}.")),
            Some(Health::Live) => missing(format!("There is no ClusterProfile {address}.")),
        }
    })?;
    from_status(&status, profile_providers).map(|it| it.to_string().into()).map_err(|offered| {
        let known = Vec::from_iter(profile_providers.iter().map(|it| &*it.name)).join(", ");
        let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        missing(format!("The controller has the providers {known}, and the ClusterProfile {address} offers {offered}."))
    })
}

/// With the first of `providers` that the profile offers. Otherwise gives those that it does.
fn from_status<'a>(status: &'a Value, providers: &[Provider]) -> Result<Value, Vec<&'a str>> {
    // The second is the field's earlier name.
    let offers = ["accessProviders", "credentialProviders"].map(|field| status[field].as_array());
    let offers = || offers.into_iter().flatten().flatten();
    let chosen = providers
        .iter()
        .find_map(|it| Some((it, offers().find(|offer| offer["name"] == *it.name)?)));
    let (provider, offer) =
        chosen.ok_or_else(|| Vec::from_iter(offers().filter_map(|it| it["name"].as_str())))?;
    Ok(json!({
        "current-context": "profile",
        "contexts": [{ "name": "profile", "context": { "cluster": "profile", "user": "profile" } }],
        "clusters": [{ "name": "profile", "cluster": offer["cluster"] }],
        "users": [{ "name": "profile", "user": { "exec": provider.exec_config } }],
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_controllers_order_of_providers_counts_and_the_newer_field_wins() {
        let provider = |name| {
            Provider::parse(&json!({ "name": name, "execConfig": { "command": name } }).to_string())
                .unwrap()
        };
        let offer = |name, server| json!({ "name": name, "cluster": { "server": server } });
        let status = json!({ "accessProviders": [offer("b", "b"), offer("a", "new")], "credentialProviders": [offer("a", "old"), offer("c", "c")] });
        for (names, server) in [(["a", "b"], "new"), (["x", "c"], "c")] {
            let kubeconfig = from_status(&status, &names.map(provider)).unwrap();
            assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], server);
        }
        assert_eq!(from_status(&status, &[provider("x")]).unwrap_err(), ["b", "a", "a", "c"]);
        assert!(
            Provider::parse(r#"{"name": "a", "execConfig": {}}"#).unwrap_err().contains("command")
        );
    }
}
