//! The `Ready` condition of one of jobferry's own objects.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time};

pub struct Ready<'a> {
    /// `None` is `Unknown`.
    pub holds: Option<bool>,
    pub reason: &'a str,
    pub message: &'a str,
}

impl Ready<'_> {
    /// Changes nothing in `conditions` if they already say this.
    pub fn set_in(&self, conditions: &mut Vec<Condition>, object: &ObjectMeta, now: Timestamp) {
        let status = self.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let was = conditions.extract_if(.., |condition| condition.type_ == "Ready").last();
        let unchanged = was.filter(|was| was.status == status);
        let ready = Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: self.reason.into(),
            message: self.message.into(),
            observed_generation: object.generation,
            last_transition_time: unchanged.map_or(Time(now), |was| was.last_transition_time),
        };
        conditions.insert(0, ready);
    }
}
