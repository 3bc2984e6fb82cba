//! The names that an earlier release exported still name the same types.

use std::any::TypeId;

use jobferry_core::*;

#[test]
fn a_renamed_type_keeps_its_old_name() {
    assert_eq!(TypeId::of::<Room>(), TypeId::of::<Capacity>());
    assert_eq!(TypeId::of::<SharedRoom>(), TypeId::of::<SharedCapacity>());
    assert_eq!(TypeId::of::<Memory>(), TypeId::of::<OriginState>());
    assert_eq!(TypeId::of::<Tally>(), TypeId::of::<MetricsDelta>());
}
