//! One control plane.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddrV4},
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use kube::{Client, config::Kubeconfig};
use parking_lot::Mutex;
use rcgen::KeyPair;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    Api, etcd, eventually,
    fleet::Ground,
    operators,
    pki::{AGGREGATOR, KUBELET_CLIENT},
    processes::{free_ports, tail},
};

const CONTROLLERS: &str = "clusterrole-aggregation,cronjob,csrsigning,deployment,disruption,\
                           garbagecollector,job,namespace,replicaset,resource-claim-controller,\
                           resourcequota,serviceaccount,serviceaccount-token,statefulset,ttl-after-finished";
/// For pods that really run, and serve.
const SERVING_CONTROLLERS: &str =
    "endpoint,endpointslice,nodelifecycle,podgc,root-ca-cert-publisher,taint-eviction-controller";

pub struct Cluster {
    pub name: String,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    pub port: u16,
    pub(crate) host: Ipv4Addr,
    pub(crate) ground: Arc<Ground>,
    directory: PathBuf,
    admin_token: String,
    api_server: Mutex<Option<Child>>,
    etcd_url: Mutex<String>,
    /// The scheduler and the controller manager.
    controllers: Mutex<Vec<Child>>,
}

impl Cluster {
    pub(crate) async fn start_api_server(
        ground: &Arc<Ground>,
        name: &str,
        address: SocketAddrV4,
    ) -> Result<Self> {
        let (host, port) = (*address.ip(), address.port());
        let directory = ground.processes.directory.join(name);
        fs::create_dir(&directory)?;
        let signing = KeyPair::generate()?;
        fs::write(directory.join("accounts.key"), signing.serialize_pem())?;
        fs::write(directory.join("accounts.pub"), signing.public_key_pem())?;
        // Other users of the machine can reach loopback, so the token must not be guessable.
        let admin_token = format!("{:x}", Sha256::digest(signing.serialize_der()));
        fs::write(
            directory.join("tokens.csv"),
            format!("{admin_token},admin,admin,system:masters\n"),
        )?;

        let kubeconfig = directory.join("kubeconfig");
        let cluster = Self {
            name: name.into(),
            kubeconfig,
            port,
            host,
            ground: ground.clone(),
            directory,
            admin_token,
            api_server: Mutex::default(),
            etcd_url: ground.etcd_url.clone().into(),
            controllers: Mutex::default(),
        };
        fs::write(&cluster.kubeconfig, cluster.kubeconfig_for(port, &cluster.admin_token))?;
        cluster.restart_api_server().await?;
        Ok(cluster)
    }

    /// Kills it if it runs. Its data stays in etcd.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.restart_api_server_with(&[]).await
    }

    pub async fn restart_api_server_with(&self, flags: &[&str]) -> Result<()> {
        if let Some(mut running) = self.api_server.lock().take() {
            running.kill()?;
            running.wait()?;
        }
        let (Self { name, host, port, .. }, etcd_url) = (self, self.etcd_url.lock().clone());
        let for_nodes: &[&str] = if self.has_real_nodes() {
            &[
                // With no kube-proxy, a Service is reached only by its endpoints, or if it is the
                // first of the range, which is the API server's own address.
                "--enable-aggregator-routing",
                &format!("--service-cluster-ip-range={}/24", Ipv4Addr::from(host.to_bits() - 1)),
                "--feature-gates=MutatingAdmissionPolicy=true",
                "--runtime-config=api/beta=true,api/alpha=true",
            ]
        } else {
            &["--service-cluster-ip-range=10.96.0.0/16"]
        };
        let common: &[&str] = &[
            &format!("--secure-port={port}"),
            &format!("--etcd-servers={etcd_url}"),
            &format!("--etcd-prefix=/{name}"),
            &format!("--bind-address={host}"),
            &format!("--advertise-address={host}"),
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=../serving.crt",
            "--tls-private-key-file=../serving.key",
            "--requestheader-client-ca-file=../ca.crt",
            &format!("--requestheader-allowed-names={AGGREGATOR}"),
            "--requestheader-username-headers=X-Remote-User",
            &format!("--proxy-client-cert-file=../{AGGREGATOR}.crt"),
            &format!("--proxy-client-key-file=../{AGGREGATOR}.key"),
            // These four are as kubeadm has them.
            "--client-ca-file=../ca.crt",
            &format!("--kubelet-client-certificate=../{KUBELET_CLIENT}.crt"),
            &format!("--kubelet-client-key=../{KUBELET_CLIENT}.key"),
            "--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            // Streamed lists need a newer etcd than conda-forge has.
            "--feature-gates=WatchList=false",
            // No node controller runs to lift the not-ready taint.
            "--disable-admission-plugins=TaintNodesByCondition",
            // The first lets a test keep its namespace's pods on its own nodes. GKE and EKS have the second.
            "--enable-admission-plugins=PodNodeSelector,ExtendedResourceToleration",
        ];
        let mut server = self.spawn("kube-apiserver", &[common, for_nodes, flags].concat())?;
        self.await_api_server(&mut server).await?;
        *self.api_server.lock() = Some(server);
        Ok(())
    }

    /// Gives the file of an etcd snapshot.
    pub fn snapshot(&self, name: &str) -> Result<PathBuf> {
        let file = self.directory.join(name);
        etcd::save(&self.ground.assets, &self.etcd_url.lock(), &file).map(|()| file)
    }

    /// Restarts the control plane on an etcd of its own, so that no other cluster goes back with it.
    pub async fn restore(&self, snapshot: &Path) -> Result<()> {
        for mut controller in std::mem::take(&mut *self.controllers.lock()) {
            controller.kill()?;
            controller.wait()?;
        }
        let (Ground { assets, processes, .. }, ports) = (&*self.ground, free_ports(2)?);
        *self.etcd_url.lock() =
            etcd::start(assets, processes, [ports[0], ports[1]], Some(snapshot))?;
        self.restart_api_server().await?;
        self.start_controllers().await
    }

    async fn await_api_server(&self, server: &mut Child) -> Result<()> {
        let api = self.admin()?;
        let is_up = eventually("an API server", async || {
            if !matches!(server.try_wait(), Ok(None)) {
                return Some(false);
            }
            api.text("/readyz").await.ok().map(|_| true)
        });
        if !is_up.await.unwrap_or(false) {
            let etcd = tail(&self.ground.processes.directory.join("etcd.log"), 5);
            bail!(
                "{}'s API server did not start:\n{}\n{etcd}",
                self.name,
                self.log_tail("kube-apiserver")
            );
        }
        Ok(())
    }

    pub(crate) async fn start_controllers(&self) -> Result<()> {
        let common = [
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
        ];
        let scheduler = self.spawn("kube-scheduler", &common)?;
        let mut controllers = format!("--controllers={CONTROLLERS}");
        controllers.extend(self.has_real_nodes().then(|| format!(",{SERVING_CONTROLLERS}")));
        let own = [
            &controllers,
            "--root-ca-file=../ca.crt",
            "--service-account-private-key-file=accounts.key",
            "--cluster-signing-cert-file=../ca.crt",
            "--cluster-signing-key-file=../ca.key",
        ];
        let manager = self.spawn("kube-controller-manager", &[&common[..], &own].concat())?;
        *self.controllers.lock() = vec![scheduler, manager];

        let api = self.admin()?;
        let first_sign = async || api.get("v1/serviceaccounts", "default").await.ok()?.map(drop);
        let started = eventually("kube-controller-manager", first_sign).await;
        started.with_context(|| self.log_tail("kube-controller-manager"))
    }

    /// Gives it the other kinds' CRDs, and their operators if it `is_worker`.
    pub async fn add_other_kinds(&self, is_worker: bool) -> Result<()> {
        operators::install_schemas(self).await?;
        self.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await?;
        if is_worker { operators::start(self).await } else { Ok(()) }
    }

    fn has_real_nodes(&self) -> bool {
        !self.host.is_loopback()
    }

    fn spawn(&self, program: &str, args: &[&str]) -> Result<Child> {
        let mut command = Command::new(self.ground.assets.join(program));
        command.args(args).current_dir(&self.directory);
        self.ground.processes.spawn(&mut command, &self.directory.join(format!("{program}.log")))
    }

    pub fn log_tail(&self, program: &str) -> String {
        tail(&self.directory.join(format!("{program}.log")), 15)
    }

    /// A client that belongs to the caller's runtime.
    pub fn admin(&self) -> Result<Api> {
        self.client(&self.admin_token).map(Api::new)
    }

    pub async fn service_account(&self, namespace: &str, name: &str) -> Result<Api> {
        Ok(Api::new(self.client(&self.token(namespace, name).await?)?).within(namespace))
    }

    pub(crate) fn client(&self, token: &str) -> Result<Client> {
        let mut config =
            kube::Config::try_from(Kubeconfig::from_yaml(&self.kubeconfig_for(self.port, token))?)?;
        config.default_retry = false;
        config.proxy_url = None;
        config.auth_info.token.take_if(|_| token.is_empty());
        Ok(config.try_into()?)
    }

    /// A kubeconfig for `token`, which reaches this cluster on `port`: its own, or a proxy's.
    pub fn kubeconfig_for(&self, port: u16, token: &str) -> String {
        let name = &self.name;
        let cluster = json!({
            "server": format!("https://{}:{port}", self.host),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.ground.pki.ca_pem),
        });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
            "clusters": [{ "name": name, "cluster": cluster }],
            "users": [{ "name": name, "user": { "token": token } }],
        });
        format!("{kubeconfig:#}")
    }

    pub async fn token(&self, namespace: &str, service_account: &str) -> Result<String> {
        let request = json!({ "spec": { "expirationSeconds": 30 * 24 * 3600 } });
        let api = self.admin()?.within(namespace);
        let answer =
            api.post("v1/serviceaccounts", &format!("{service_account}/token"), &request).await?;
        Ok(answer["status"]["token"].as_str().context("no token was issued")?.into())
    }

    /// An administrator's kubectl, at the top of the repository.
    pub fn kubectl_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.kubectl_path());
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.directory.join("cache"));
        command.args(args).current_dir(crate::repository());
        command
    }

    pub fn kubectl_path(&self) -> PathBuf {
        self.ground.assets.join("kubectl")
    }

    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        let output = tokio::process::Command::from(self.kubectl_command(args)).output().await?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "kubectl {}: {errors}", args.join(" "));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// A file that goes when the fleet does.
    pub fn write_file(&self, name: impl AsRef<Path>, content: &str) -> Result<PathBuf> {
        let path = self.directory.join(name);
        fs::write(&path, content)?;
        Ok(path)
    }
}
