//! The Jobs that are submitted, and what a worker's controllers make of them.

use fastrand::Rng;
use jobferry_testbed::text;
use serde_json::{Value, json};

pub(crate) const NAMESPACES: usize = 20;

const WORDS: [&str; 32] = [
    "batch",
    "cache",
    "checkpoint",
    "config",
    "data",
    "decay",
    "dropout",
    "embed",
    "epoch",
    "eval",
    "export",
    "feature",
    "gradient",
    "hidden",
    "input",
    "label",
    "layer",
    "learning",
    "limit",
    "model",
    "output",
    "rate",
    "region",
    "report",
    "sample",
    "seed",
    "shard",
    "source",
    "split",
    "token",
    "warmup",
    "weight",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Load {
    /// Unlike Jobs of 2 to 8 KB from many namespaces, whose pods are created, bound and run.
    Mixed,
    /// Like Jobs of one bare container from one namespace, with no pods.
    Small,
}

pub(crate) struct Work {
    pub namespace: String,
    pub job: Value,
    pub config_map: Option<Value>,
}

pub(crate) fn namespace(number: usize) -> String {
    format!("team-{number}")
}

impl Load {
    /// The same for the same `number`.
    pub(crate) fn work(self, number: usize) -> Work {
        self.work_named(number, &format!("job-{number}"))
    }

    pub(crate) fn work_named(self, seed: usize, name: &str) -> Work {
        let mut job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": name }, "spec": { "template": { "spec": small_pod() } } });
        if self == Self::Small {
            return Work { namespace: namespace(0), job, config_map: None };
        }
        let mut random = Words(Rng::with_seed(seed as u64));
        let config_map = (random.0.u32(..5) == 0).then(|| {
            let lines = Vec::from_iter((0..30).map(|_| format!("{}: {}", random.name("_"), random.value())));
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "config.yaml": lines.join("\n") } })
        });
        let labels = json!({ "app": random.name("-"), "run": random.hex(12) });
        job["metadata"]["labels"] = labels.clone();
        job["spec"]["template"] = json!({ "metadata": { "labels": labels }, "spec": random.pod(config_map.is_some(), name) });
        let size = random.0.usize(2000..8000);
        let mut length = job.to_string().len();
        while length < size {
            length += random.grow(&mut job);
        }
        Work { namespace: namespace(random.0.usize(..NAMESPACES)), job, config_map }
    }
}

struct Words(Rng);

impl Words {
    fn name(&mut self, between: &str) -> String {
        [(); 3].map(|()| WORDS[self.0.usize(..WORDS.len())]).join(between)
    }

    fn hex(&mut self, digits: usize) -> String {
        (0..digits).map(|_| self.0.digit(16)).collect()
    }

    fn value(&mut self) -> String {
        match self.0.u32(..4) {
            0 => format!("{:.5}", self.0.f64()),
            1 => self.hex(16),
            2 => self.name("-"),
            _ => format!("s3://{}/{}/{}", self.name("-"), self.name("/"), self.hex(8)),
        }
    }

    fn pod(&mut self, mounts: bool, config_map: &str) -> Value {
        let requests = json!({ "cpu": format!("{}m", 50 * self.0.u32(2..80)), "memory": format!("{}Mi", 64 * self.0.u32(1..128)) });
        let image = format!("registry.example.com/{}@sha256:{}", self.name("/"), self.hex(64));
        let container = json!({ "name": "main", "image": image, "command": ["python", "train.py"], "args": [], "env": [], "resources": { "requests": requests } });
        let mut pod = json!({ "restartPolicy": "Never", "containers": [container] });
        if mounts {
            pod["volumes"] = json!([{ "name": "config", "configMap": { "name": config_map } }]);
            pod["containers"][0]["volumeMounts"] =
                json!([{ "name": "config", "mountPath": "/etc/job" }]);
        }
        pod
    }

    /// Adds an annotation, an argument or a variable, and tells about how many bytes that is.
    fn grow(&mut self, job: &mut Value) -> usize {
        let (key, value) = (format!("{}-{}", self.name("-"), self.hex(3)), self.value());
        let length = key.len() + value.len();
        let (list, item, syntax) = match self.0.u32(..6) {
            0 => {
                job["metadata"]["annotations"][format!("example.com/{key}")] = value.into();
                return length + 18;
            }
            1 | 2 => ("args", json!(format!("--{key}={value}")), 6),
            _ => {
                ("env", json!({ "name": key.replace('-', "_").to_uppercase(), "value": value }), 23)
            }
        };
        job["spec"]["template"]["spec"]["containers"][0][list].as_array_mut().unwrap().push(item);
        length + syntax
    }
}

pub(crate) fn small_pod() -> Value {
    let resources = json!({ "requests": { "cpu": "100m", "memory": "64Mi" } });
    let container = json!({ "name": "main", "image": "busybox:1.37", "command": ["true"], "resources": resources });
    json!({ "restartPolicy": "Never", "containers": [container] })
}

/// The pod that the Job controller would make, under the Job's own name.
pub(crate) fn pod_of(job: &Value) -> Value {
    let (metadata, template) = (&job["metadata"], &job["spec"]["template"]);
    let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": metadata["name"], "uid": metadata["uid"], "controller": true });
    let metadata = json!({ "name": text(&metadata["name"]), "namespace": metadata["namespace"], "labels": template["metadata"]["labels"], "ownerReferences": [owner] });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"] })
}

/// As a kubelet reports it, in the phase `Running` or `Succeeded`.
pub(crate) fn pod_status(phase: &str) -> Value {
    let runs = phase == "Running";
    let state = match runs {
        true => json!({ "running": { "startedAt": now() } }),
        false => {
            json!({ "terminated": { "exitCode": 0, "reason": "Completed", "startedAt": now(), "finishedAt": now() } })
        }
    };
    let container = json!({ "name": "main", "image": "main", "imageID": "", "restartCount": 0, "ready": runs, "state": state });
    let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", runs), ("Ready", runs)].map(|(kind, holds)| {
        json!({ "type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now() })
    });
    json!({ "phase": phase, "startTime": now(), "conditions": conditions, "containerStatuses": [container] })
}

pub(crate) fn started() -> Value {
    json!({ "startTime": now(), "active": 1, "ready": 1 })
}

pub(crate) fn finished() -> Value {
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|kind| json!({ "type": kind, "status": "True", "reason": "CompletionsReached", "lastTransitionTime": now() }));
    json!({ "active": null, "ready": 0, "succeeded": 1, "completionTime": now(), "conditions": conditions })
}

pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
