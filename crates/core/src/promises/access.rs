//! Promise 10.

use std::sync::Arc;

use super::*;
use crate::{Purpose::*, *};

fn closed() -> Value {
    json!({ "namespaceSelector": { "matchLabels": { "tier": "gold" } } })
}

#[test]
fn a_namespace_that_the_pool_leaves_out_gets_no_copy() {
    assert_eq!(World::job().pool(closed()).next_record()["reason"], "NamespaceForbidden");
}

#[test]
fn a_job_that_has_lost_its_pool_may_shrink_and_not_grow() {
    for (parallelism, is_sent) in [(1, true), (3, false)] {
        let world = World::sized(2, 1).running().pool(closed());
        let mut world = world.origin(json!({ "spec": { "parallelism": parallelism } }));
        assert_eq!(world.step(UpdateCopy).is_some(), is_sent);
    }
}

#[test]
fn a_secret_is_sent_only_where_the_pool_allows_it() {
    for secrets in [true, false] {
        let world = with_pod_spec(json!({ "volumes": [{ "secret": { "secretName": "key" } }] }));
        let mut world = world.pool(json!({ "propagate": { "secrets": secrets } }));
        world.snapshot.inventory = Holding::object(json!({}));
        let origin = world.snapshot.origin.as_ref().unwrap();
        let mut east = worker("east", json!({}));
        east.inventory = Some(Arc::new(Empty));
        let dependencies =
            propagate::Dependencies::on(&world.snapshot.manager(), origin, &east).unwrap();
        assert_eq!(dependencies.check(&east).is_ok(), secrets);
    }
}

#[derive(Debug)]
struct Empty;

impl Inventory for Empty {
    fn find(&self, _: &Target, _: &str) -> Presence {
        Presence::Absent
    }
}
