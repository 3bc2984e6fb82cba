//! A worker's devices of dynamic resource allocation. Each class counts as a resource of the nodes
//! that have its devices. Where that would not be exact, it errs towards "fits".

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::device_class::{self, Attributes, DeviceClass};
use super::{node::Node, resources::Resources};
use crate::util::{Object, json};

/// What each node is taken to have of devices that cannot be counted.
const PLENTY: i64 = 1 << 30;
const FOR_EXTENDED_RESOURCE: &str = "resource.kubernetes.io/extended-resource-claim";

/// What is kept of a DeviceClass, a ResourceSlice or an allocated ResourceClaim.
#[derive(Debug, PartialEq)]
pub struct DeviceRecord {
    uid: Box<str>,
    content: Content,
}

#[derive(Debug, PartialEq)]
enum Content {
    Class(DeviceClass),
    /// Only the slices of a pool's latest generation count.
    Slice {
        pool: String,
        generation: i64,
        devices: Vec<Device>,
    },
    /// A pod's own request counts already for a claim that was made for its extended resource.
    Claim {
        devices: Vec<String>,
        is_for_extended_resource: bool,
    },
}

#[derive(Debug, PartialEq)]
struct Device {
    /// As `driver/pool/name`.
    id: String,
    /// `None` if several nodes or claims can have it.
    node: Option<Box<str>>,
    attributes: Attributes,
}

impl DeviceRecord {
    pub fn trim(kind: &str, object: &Object) -> Option<Self> {
        let text =
            |holder: &Value, field: &str| holder[field].as_str().unwrap_or_default().to_owned();
        let spec = &object.data["spec"];
        let content = match kind {
            "DeviceClass" => Content::Class(DeviceClass::trim(object)),
            "ResourceSlice" => {
                let driver = text(spec, "driver");
                let pool = format!("{driver}/{}", text(&spec["pool"], "name"));
                let devices = json::items(&spec["devices"]).iter().map(|device| Device {
                    id: format!("{pool}/{}", text(device, "name")),
                    node: (spec["nodeName"].as_str().or(device["nodeName"].as_str()))
                        .filter(|_| device["allowMultipleAllocations"] != true)
                        .map(Into::into),
                    attributes: device_class::attributes(&driver, device),
                });
                Content::Slice {
                    devices: devices.collect(),
                    generation: json::parse(&spec["pool"]["generation"]),
                    pool,
                }
            }
            _ => {
                let results =
                    object.data["status"]["allocation"]["devices"]["results"].as_array()?;
                let taken = results.iter().filter(|it| it["adminAccess"] != true);
                Content::Claim {
                    devices: taken
                        .map(|it| {
                            ["driver", "pool", "device"].map(|field| text(it, field)).join("/")
                        })
                        .collect(),
                    is_for_extended_resource: json::annotation(object, FOR_EXTENDED_RESOURCE)
                        .is_some(),
                }
            }
        };
        Some(Self { uid: json::uid(object).into(), content })
    }

    pub(super) fn is_claim(&self) -> bool {
        matches!(self.content, Content::Claim { .. })
    }
}

/// The least that a claim from this ResourceClaimTemplate takes. Its own selectors may want more of a device.
pub(crate) fn claimed_by(template: &Object) -> Resources {
    let mut total = Resources::default();
    for request in json::items(&template.data["spec"]["spec"]["devices"]["requests"]) {
        let request = &request["exactly"];
        if let Some(class) =
            request["deviceClassName"].as_str().filter(|_| request["adminAccess"] != true)
        {
            total.add(&one(device_class::resource(class)), request["count"].as_i64().unwrap_or(1));
        }
    }
    total
}

#[derive(Debug, Default)]
pub(super) struct Devices {
    records: BTreeMap<Box<str>, Arc<DeviceRecord>>,
    /// Derived from the classes and slices, when it is needed.
    supply: OnceLock<Supply>,
}

#[derive(Debug, Default)]
struct Supply {
    by_node: HashMap<Box<str>, Resources>,
    /// By its id: the device's node, and what it counts as, with and without the names that pods ask by.
    devices: HashMap<String, (Box<str>, [Resources; 2])>,
    /// The names of each class, and of all those whose devices cannot be counted.
    classes: Vec<Resources>,
    uncounted: Resources,
}

impl Devices {
    pub(super) fn change(
        &mut self,
        old: Option<&Arc<DeviceRecord>>,
        new: Option<&Arc<DeviceRecord>>,
    ) {
        old.and_then(|old| self.records.remove(&old.uid));
        self.records.extend(new.map(|new| (new.uid.clone(), new.clone())));
        if old.or(new).is_some_and(|it| !it.is_claim()) {
            self.supply.take();
        }
    }

    /// Its own and its devices. A device plugin's number stands, as it does for the scheduler.
    pub(super) fn allocatable(&self, node: &Node) -> Resources {
        let mut all = node.allocatable.clone();
        if let Some(devices) = self.supply().by_node.get(&*node.name) {
            all.add(&devices.only(|name| node.allocatable.get(name) == 0), 1);
        }
        all
    }

    /// The node as the fit sees it. Of one that is yet to be added, only what its shape says is known.
    pub(super) fn for_fit(&self, node: Arc<Node>) -> Arc<Node> {
        let Supply { uncounted, classes, .. } = self.supply();
        if classes.is_empty() {
            return node;
        }
        let mut allocatable = self.allocatable(&node);
        let mut fill_in = |names: &Resources, amount| {
            allocatable.add(&names.only(|name| allocatable.get(name) == 0), amount)
        };
        let declared = |names: &Resources| {
            names.iter().map(|(name, _)| node.allocatable.get(name)).max().unwrap_or(0)
        };
        let declares_any = classes.iter().any(|names| declared(names) > 0);
        for names in classes.iter().filter(|_| node.name.is_empty()) {
            fill_in(names, if declares_any { declared(names) } else { PLENTY });
        }
        fill_in(uncounted, PLENTY);
        Arc::new(node.with_allocatable(allocatable))
    }

    /// What a claim has of each node.
    pub(super) fn taken_by<'a>(
        &'a self,
        claim: &'a DeviceRecord,
    ) -> impl Iterator<Item = (&'a str, &'a Resources)> {
        let (devices, names) = match &claim.content {
            Content::Claim { devices, is_for_extended_resource } => {
                (&devices[..], usize::from(*is_for_extended_resource))
            }
            _ => (&[][..], 0),
        };
        devices
            .iter()
            .filter_map(|id| self.supply().devices.get(id))
            .map(move |(node, counts)| (&**node, &counts[names]))
    }

    pub(super) fn taken(&self) -> impl Iterator<Item = (&str, &Resources)> {
        self.records.values().flat_map(|record| self.taken_by(record))
    }

    fn supply(&self) -> &Supply {
        self.supply.get_or_init(|| {
            let (mut classes, mut latest, mut slices) = (Vec::new(), HashMap::new(), Vec::new());
            for record in self.records.values() {
                match &record.content {
                    Content::Class(class) => classes.push(class),
                    Content::Slice { pool, generation, devices } => {
                        latest
                            .entry(pool)
                            .and_modify(|it| *it = generation.max(*it))
                            .or_insert(generation);
                        slices.push((pool, generation, devices));
                    }
                    Content::Claim { .. } => {}
                }
            }
            let current = slices
                .into_iter()
                .filter(|(pool, generation, _)| latest.get(pool) == Some(generation));
            let (devices, mut supply) =
                (Vec::from_iter(current.flat_map(|(.., devices)| devices)), Supply::default());
            classes.into_iter().for_each(|class| supply.add(class, &devices));
            supply
        })
    }
}

impl Supply {
    fn add(&mut self, class: &DeviceClass, all: &[&Device]) {
        let (own, mut names) = (one(class.resource.clone()), one(class.resource.clone()));
        class.extended_resource.iter().for_each(|name| names.raise_to(&one(name.clone())));
        self.classes.push(names.clone());
        let selected = all.iter().filter(|device| class.selects(&device.attributes));
        let on_nodes: Option<Vec<_>> =
            selected.map(|device| Some((&device.id, device.node.as_ref()?))).collect();
        let Some(on_nodes) = on_nodes.filter(|_| class.is_understood()) else {
            return self.uncounted.raise_to(&names);
        };
        for (id, node) in on_nodes {
            self.by_node.entry(node.clone()).or_default().add(&names, 1);
            let (_, [whole, unasked]) = self
                .devices
                .entry(id.clone())
                .or_insert_with(|| (node.clone(), Default::default()));
            whole.raise_to(&names);
            if class.extended_resource.is_some() {
                unasked.raise_to(&own);
            }
        }
    }
}

fn one(resource: Box<str>) -> Resources {
    Resources([(resource.into(), 1)].into())
}
