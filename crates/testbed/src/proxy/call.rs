//! A request that passed through a proxy, and how a proxy narrows it to one test's objects.

use http::{Method, Uri};

/// Marks the cluster-scoped objects that belong to one test.
pub const SCOPE_LABEL: &str = "testbed.jobferry.dev/scope";

const NARROWED_BY_LABEL: &[&str] =
    &["clusterpools", "deviceclasses", "jobkinds", "nodes", "resourceslices", "workerclusters"];
const NOT_NARROWED: &[&str] =
    &["clustertrainingruntimes", "namespaces", "priorityclasses", "runtimeclasses"];

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub body: String,
    /// Whether its token is a ServiceAccount's, and not a person's.
    pub is_of_account: bool,
    /// The answer's status code, once there is one.
    pub code: Option<u16>,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.is_dry_run()
    }

    pub fn is_dry_run(&self) -> bool {
        self.uri.query().is_some_and(|query| query.contains("dryRun"))
    }

    pub fn is_watch(&self) -> bool {
        self.uri.query().is_some_and(|query| query.contains("watch=true"))
    }

    /// A get or list of objects, as opposed to a watch, a probe or discovery.
    pub fn is_read(&self) -> bool {
        self.method == Method::GET && !self.is_watch() && !self.resource().is_empty()
    }

    /// Such as `jobs`, or `jobs/status`.
    pub fn resource(&self) -> String {
        match self.split().1[..] {
            ["namespaces", _, plural, _, sub] | [plural, _, sub @ "status"] => {
                format!("{plural}/{sub}")
            }
            ["namespaces", _, plural, ..] | [plural, ..] => plural.into(),
            [] => String::new(),
        }
    }

    /// The path up to the API version, and the segments after it.
    fn split(&self) -> (String, Vec<&str>) {
        let mut segments: Vec<_> = self.uri.path().split('/').collect();
        let root = if segments.get(1) == Some(&"api") { 3 } else { 4 };
        let rest = segments.split_off(root.min(segments.len()));
        (segments.join("/"), rest)
    }

    /// Turns a list or watch of a whole cluster into one of the namespace, or label, `scope`.
    pub(super) fn narrowed(&self, scope: &str) -> String {
        let (root, rest) = self.split();
        let query = self.uri.query().unwrap_or_default();
        match rest[..] {
            [plural]
                if scope.is_empty()
                    || self.method != Method::GET
                    || NOT_NARROWED.contains(&plural) =>
            {
                self.uri.to_string()
            }
            [plural] if NARROWED_BY_LABEL.contains(&plural) => {
                format!("{root}/{plural}?{query}&labelSelector={SCOPE_LABEL}%3D{scope}")
            }
            [plural] => format!("{root}/namespaces/{scope}/{plural}?{query}"),
            _ => self.uri.to_string(),
        }
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let code = self.code.map_or("no answer".into(), |code| code.to_string());
        write!(f, "{} {} -> {code}", self.method, self.uri.path())
    }
}
