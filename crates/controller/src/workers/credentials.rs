//! Reads a worker's kubeconfig. Whoever can write the Secret must not thereby be able to run
//! programs in the controller or read its files. No message here quotes the Secret.

use jobferry_api::Readiness;
use jobferry_core::Link;
use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};

use crate::client::kubeconfig;

/// What a kubeconfig may use only with an administrator's consent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Feature {
    /// Run a credential plugin.
    Exec,
    /// Use a legacy auth provider.
    AuthProvider,
    /// Read certificates, keys and tokens from the controller's file system.
    FilePaths,
    /// Connect through the kubeconfig's `proxy-url`.
    Proxy,
    /// Trust any server certificate.
    SkipVerify,
}

pub(super) fn load(bytes: &[u8], allowed: &[Feature]) -> Result<Config, Link> {
    let kubeconfig = kubeconfig::read_kubeconfig(bytes).map_err(|fault| invalid(&fault))?;
    if let Some(feature) = features(&kubeconfig).find(|feature| !allowed.contains(feature)) {
        let flag = clap::ValueEnum::to_possible_value(&feature).unwrap_or_default();
        let message = format!(
            "The kubeconfig uses {0}. Give it an inline CA and token instead, or start the \
             controller with --allow-kubeconfig={0}.",
            flag.get_name()
        );
        return Err(Link::new(Readiness::KubeconfigNotAllowed, message));
    }

    let mut config = Config::try_from(kubeconfig).map_err(|error| {
        invalid(match error {
            KubeconfigError::ParseProxyUrl(_) => "its proxy-url is not a URL",
            _ => "its certificates cannot be read",
        })
    })?;
    if config.cluster_url.scheme_str() != Some("https") {
        return Err(invalid("its server does not start with https://"));
    }
    let given = std::mem::take(&mut config.auth_info);
    let user = &mut config.auth_info;
    (user.token, user.token_file) = (given.token, given.token_file);
    (user.client_certificate, user.client_key) = (given.client_certificate, given.client_key);
    user.client_certificate_data = given.client_certificate_data;
    user.client_key_data = given.client_key_data;
    (user.exec, user.auth_provider) = (given.exec, given.auth_provider);
    kubeconfig::trim_token_file(&mut config);
    Ok(config)
}

fn features(kubeconfig: &Kubeconfig) -> impl Iterator<Item = Feature> {
    let clusters =
        kubeconfig.clusters.iter().flat_map(|named| &named.cluster).flat_map(|cluster| {
            [
                (Feature::FilePaths, cluster.certificate_authority.is_some()),
                (Feature::Proxy, cluster.proxy_url.is_some()),
                (Feature::SkipVerify, cluster.insecure_skip_tls_verify == Some(true)),
            ]
        });
    let users = kubeconfig.auth_infos.iter().flat_map(|named| &named.auth_info).flat_map(|user| {
        let paths = [&user.token_file, &user.client_certificate, &user.client_key];
        [
            (Feature::FilePaths, paths.iter().any(|path| path.is_some())),
            (Feature::Exec, user.exec.is_some()),
            (Feature::AuthProvider, user.auth_provider.is_some()),
        ]
    });
    clusters.chain(users).filter_map(|(feature, used)| used.then_some(feature))
}

pub(super) fn invalid(cause: &str) -> Link {
    let message = format!(
        "The kubeconfig cannot be used: {cause}. Correct the worker's Secret, or its ClusterProfile."
    );
    Link::new(Readiness::KubeconfigInvalid, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\n\
             contexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{server: 'https://127.0.0.1:1', {cluster}}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}, {{name: unused, user: {{exec: {{command: x}}}}}}]\n"
        )
    }

    #[test]
    fn each_risky_feature_needs_its_own_consent() {
        for (cluster, user, feature, flag) in [
            ("", "exec: {command: x}", Feature::Exec, "=exec"),
            ("", "auth-provider: {name: gcp}", Feature::AuthProvider, "=auth-provider"),
            ("", "tokenFile: /x", Feature::FilePaths, "=file-paths"),
            ("", "client-key: /x", Feature::FilePaths, "=file-paths"),
            ("proxy-url: 'http://127.0.0.1:2'", "", Feature::Proxy, "=proxy"),
            ("insecure-skip-tls-verify: true", "", Feature::SkipVerify, "=skip-verify"),
        ] {
            let text = kubeconfig(cluster, user);
            let refusal = load(text.as_bytes(), &[]).unwrap_err();
            assert_eq!(refusal.readiness, Readiness::KubeconfigNotAllowed);
            assert!(refusal.message.contains(flag), "{}", refusal.message);
            load(text.as_bytes(), &[feature]).unwrap();
        }
    }

    #[test]
    fn a_kubeconfig_saved_on_windows_is_the_same_kubeconfig() {
        let text =
            format!("\u{feff}{}", kubeconfig("", "token: t, as: admin").replace('\n', "\r\n"));
        let config = load(text.as_bytes(), &[]).unwrap();
        assert_eq!(config.cluster_url, "https://127.0.0.1:1/");
        assert!(config.auth_info.token.is_some() && config.auth_info.impersonate.is_none());
    }

    #[test]
    fn a_malformed_kubeconfig_is_explained_without_being_quoted() {
        let good = kubeconfig("", "token: hunter2");
        for (text, cause) in [
            ("users: [hunter2".into(), "not YAML"),
            ("current-context: c\ncontexts: hunter2".into(), "contexts is not a list"),
            (String::new(), "current-context"),
            (good.replace("current-context: c", "current-context: hunter2"), "current-context"),
            (good.replace("cluster: k", "cluster: hunter2"), "no known cluster"),
            (good.replace("https://", "http://"), "https://"),
            (kubeconfig("certificate-authority-data: hunter2", ""), "certificate-authority-data"),
        ] {
            let Link { readiness, message } = load(text.as_bytes(), &[]).unwrap_err();
            assert_eq!(readiness, Readiness::KubeconfigInvalid);
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
