//! etcd and the Kubernetes control plane, on 127.0.0.1.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Api, Chart, Process, Prometheus, credentials, free_port, scrape, wait_until};
use crate::experiment::pod_metrics;
use crate::{Background, Run, Server, spotwright, temporary_file, tool};

/// What workloads and Karpenter rely on. Node health is left out: a busy machine would fail it.
const CONTROLLERS: &str = "deployment,replicaset,daemonset,statefulset,job,cronjob,disruption,\
    garbagecollector,podgc,namespace,serviceaccount,clusterrole-aggregation";

/// A running API server with RBAC, and whichever other components have been started.
pub struct ControlPlane {
    // Fields drop in this order: clients, their server, its store, the folder.
    components: Vec<Process>,
    api_server: Option<Process>,
    _etcd: Process,
    api: Api,
    port: u16,
    etcd_url: String,
    directory: TempDir,
}

impl ControlPlane {
    /// Starts etcd and kube-apiserver alone.
    ///
    /// Pods need no ServiceAccount, and nodes made by hand get no `not-ready` taint.
    pub fn start() -> Self {
        let directory = tempfile::Builder::new().prefix("spotwright-cluster-").tempdir();
        let directory = directory.expect("a temporary folder is made");
        let root = directory.path();
        let port = free_port();
        let token = credentials::generate(root);
        let kubeconfig = root.join("kubeconfig");
        fs::write(&kubeconfig, credentials::kubeconfig(root, port, &token, "default"))
            .expect("the folder is writable");

        let [etcd_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = Command::new(tool("etcd"));
        etcd.env_clear().current_dir(root).args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--logger=zap",
            "--log-level=warn",
            &format!("--listen-client-urls={etcd_url}"),
            &format!("--advertise-client-urls={etcd_url}"),
            &format!("--listen-peer-urls={peer_url}"),
            &format!("--initial-advertise-peer-urls={peer_url}"),
            &format!("--initial-cluster=default={peer_url}"),
        ]);
        let mut etcd = Process::spawn(&mut etcd, &root.join("etcd.log"));
        let address = etcd_url.trim_start_matches("http://");
        etcd.wait_until_ready(|_| std::net::TcpStream::connect(address).is_ok());

        let mut cluster = Self {
            components: Vec::new(),
            api_server: None,
            _etcd: etcd,
            api: Api::new(&kubeconfig),
            port,
            etcd_url,
            directory,
        };
        cluster.start_api_server();
        cluster
    }

    /// Starts all that it takes for a Deployment's pods to be scheduled and to run on simulated nodes.
    pub fn start_with_nodes() -> Self {
        let mut cluster = Self::start();
        cluster.start_scheduler(None);
        cluster.start_controller_manager_with(&[]);
        cluster.start_kwok();
        cluster
    }

    /// Likewise, with the HPA controller, which looks this often and waits twice as long before it scales down.
    ///
    /// It has its own ServiceAccount, as on EKS. The second result serves it pods' use from the ConfigMap `usage`.
    pub fn start_with_hpa(period: Duration) -> (Self, Background) {
        let mut cluster = Self::start();
        let pod_metrics = pod_metrics::serve(cluster.api());
        cluster.start_scheduler(None);
        let millis = period.as_millis();
        cluster.start_controller_manager_with(&[
            "--controllers=horizontalpodautoscaling",
            "--use-service-account-credentials",
            &format!("--horizontal-pod-autoscaler-sync-period={millis}ms"),
            &format!("--horizontal-pod-autoscaler-downscale-stabilization={}ms", 2 * millis),
        ]);
        cluster.start_kwok();
        (cluster, pod_metrics)
    }

    /// Starts kube-scheduler. `profiles` holds fields of a `KubeSchedulerConfiguration`, such as `profiles` or `extenders`.
    pub fn start_scheduler(&mut self, profiles: Option<Value>) {
        let mut config = profiles.unwrap_or_else(|| json!({}));
        config["apiVersion"] = json!("kubescheduler.config.k8s.io/v1");
        config["kind"] = json!("KubeSchedulerConfiguration");
        config["leaderElection"] = json!({"leaderElect": false});
        config["clientConnection"] =
            json!({"kubeconfig": self.kubeconfig(), "qps": 500, "burst": 1000});
        let path = self.directory().join(format!("scheduler-{}.json", self.components.len()));
        fs::write(&path, config.to_string()).expect("the folder is writable");
        let config = format!("--config={}", path.display());
        let arguments = [&*config, "--secure-port=0"];
        self.start_component("kube-scheduler", &arguments, "Starting Kubernetes");
    }

    /// Starts kube-controller-manager with further flags. Any `--controllers` add to the usual ones.
    pub(crate) fn start_controller_manager_with(&mut self, flags: &[&str]) {
        let arguments = [
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            &format!("--controllers={CONTROLLERS}"),
        ];
        let arguments = [&arguments, flags].concat();
        self.start_component("kube-controller-manager", &arguments, "Caches are synced");
    }

    /// Starts kwok, which plays the kubelet of every node: nodes turn ready, pods run, and Jobs' pods finish at once.
    pub(crate) fn start_kwok(&mut self) {
        let arguments = [
            "--kubeconfig=kubeconfig",
            "--manage-all-nodes",
            "--cidr=10.0.0.1/8",
            "--node-lease-duration-seconds=600",
        ];
        self.start_component("kwok", &arguments, "Watch all nodes");
    }

    /// Kills kube-apiserver. Its data stays in etcd.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts kube-apiserver on its old port, killing one that runs, and waits until it serves.
    pub fn start_api_server(&mut self) {
        self.stop_api_server();
        let mut command = self.command("kube-apiserver");
        command.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--enable-priority-and-fairness=false",
            "--allow-privileged",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            &format!("--secure-port={}", self.port),
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--tls-cert-file={}", credentials::SERVING_CERTIFICATE),
            &format!("--tls-private-key-file={}", credentials::SERVING_KEY),
            &format!("--service-account-signing-key-file={}", credentials::SIGNING_KEY),
            &format!("--service-account-key-file={}", credentials::VERIFYING_KEY),
            &format!("--token-auth-file={}", credentials::TOKENS),
        ]);
        let mut server = Process::spawn(&mut command, &self.directory().join("kube-apiserver.log"));
        server.wait_until_ready(|_| {
            self.api.try_get("/api/v1/namespaces", "default").is_ok()
                && self.kubectl("get --raw=/readyz").run().succeeded()
        });
        self.api_server = Some(server);
    }

    /// The folder of logs and credentials.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.directory().join("kubeconfig")
    }

    /// A kubeconfig with a token of an existing ServiceAccount, which can do only what RBAC grants it.
    pub fn kubeconfig_of(&self, namespace: &str, service_account: &str) -> PathBuf {
        let tokens =
            format!("/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token");
        let reply = self.api.create(&tokens, json!({"spec": {"expirationSeconds": 86400}}));
        let token = reply["status"]["token"].as_str().expect("a token is issued");
        let path = self.kubeconfig_path(namespace, service_account);
        fs::write(&path, credentials::kubeconfig(self.directory(), self.port, token, namespace))
            .expect("the folder is writable");
        path
    }

    fn kubeconfig_path(&self, namespace: &str, service_account: &str) -> PathBuf {
        self.directory().join(format!("kubeconfig-{namespace}-{service_account}"))
    }

    /// The administrator's client.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// An installed tool, such as `helm`, that sees this cluster and nothing of the user's settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(tool(program));
        command
            .current_dir(self.directory())
            .env_clear()
            .env("HOME", self.directory())
            .env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// `kubectl` as the administrator, with arguments that are split at spaces.
    pub fn kubectl(&self, words: &str) -> Command {
        let mut kubectl = self.command("kubectl");
        kubectl.words(words);
        kubectl
    }

    /// `helm`, in the chart's namespace.
    pub fn helm(&self) -> Command {
        let mut helm = self.command("helm");
        helm.args(["--namespace", Chart::NAMESPACE]);
        helm
    }

    /// The API server's own metrics, as a function that sums the series of a name with some labels.
    pub fn metrics(&self) -> impl Fn(&str, &[&str]) -> f64 + use<> {
        let page = self.kubectl("get --raw /metrics").succeeds();
        move |name, labels| scrape::sum(&page, name, labels)
    }

    /// Starts `serve --cluster` as the pod `name`, with no more rights than the installed [`Chart`] gives it.
    ///
    /// It waits until the replica answers on its HTTP port. Replicas of one name share a log.
    pub fn serve(&self, name: &str, flags: &[&str]) -> Server {
        self.serve_with(name, |serve| serve.args(flags))
    }

    /// Likewise, with flags and variables that `configure` adds.
    pub fn serve_with(
        &self,
        name: &str,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Server {
        let mut serve = spotwright();
        serve
            .args(["serve", "--cluster"])
            .envs([("POD_NAMESPACE", Chart::NAMESPACE), ("POD_NAME", name)]);
        serve.env("KUBECONFIG", self.kubeconfig_path(Chart::NAMESPACE, "spotwright"));
        Server::on_free_ports(configure(&mut serve), &self.directory().join(format!("{name}.log")))
    }

    /// A replica with these further flags, whose agents all act, each with a round every 10 s.
    pub fn serve_every_agent(&self, prometheus: &Prometheus, flags: &[&str]) -> Server {
        self.serve_with("spotwright-0", |serve| {
            serve.words("--scaling --placement=act --resize=act --risk=act").args(flags);
            serve.words("--placement-interval=10s --risk-interval=10s").arg(prometheus.flag());
            serve.arg(format!("--extender=127.0.0.1:{}", free_port()))
        })
    }

    /// Creates or updates the objects in YAML or JSON `manifests`, and waits until any CRDs among them serve.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        let file = temporary_file(manifests);
        let mut apply = self.kubectl("apply --server-side --force-conflicts --filename");
        if apply.arg(file.path()).succeeds().contains("customresourcedefinition") {
            wait_until("the CRDs to be established", || {
                self.api.all_hold(Api::CRDS, "Established")
            });
        }
    }

    fn start_component(&mut self, program: &str, arguments: &[&str], started: &str) {
        let log = self.directory().join(format!("{program}.log"));
        let mut process = Process::spawn(self.command(program).args(arguments), &log);
        process.wait_until_ready(|process| process.log().contains(started));
        self.components.push(process);
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.directory.disable_cleanup(true);
            eprintln!("the cluster's logs are kept in {}", self.directory().display());
        }
    }
}
