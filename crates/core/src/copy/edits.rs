//! How edits to an origin reach its copy.
//!
//! A worker's webhooks may rewrite a copy, so a copy is never compared with its origin. The origin
//! is compared with digests of what was last sent, and only what has changed since is sent again.

use std::{cell::OnceCell, collections::BTreeSet};

use jobferry_api::keys;
use json_patch::PatchOperation;
use serde_json::{Map, Value};

use super::applied::{Applied, AppliedSpec, TEMPLATES};
use super::field_patch::Field;
use super::{Destination, build, defaults, pod};
use crate::action::Confirm;
use crate::model::{Copy, Origin, Record, deadline, tolerations};
use crate::util::{Patch, json};

/// What a person has changed in an origin since it was last sent to a copy.
pub(crate) struct Edits<'a> {
    origin: &'a Origin,
    copy: &'a Copy,
    /// Most decisions find no edit, and do without it.
    portable: OnceCell<Value>,
    /// The paths in `portable` that are new defaults.
    defaults: Vec<String>,
    /// What it takes to know that the edits are not new defaults.
    pub confirm: Confirm,
    changed: BTreeSet<String>,
    /// Whether the copy's digests are the origin's.
    is_recorded: bool,
}

impl<'a> Edits<'a> {
    pub(crate) fn between(origin: &'a Origin, copy: &'a Copy) -> Self {
        let unedited = Self::none(origin, copy);
        match Applied::is_current(origin, copy, || unedited.portable()) {
            true => unedited,
            false => Self::of(origin, copy, unedited.portable().clone()),
        }
    }

    fn none(origin: &'a Origin, copy: &'a Copy) -> Self {
        let (portable, defaults, changed) = Default::default();
        Self { origin, copy, portable, defaults, confirm: Confirm::No, changed, is_recorded: true }
    }

    fn portable(&self) -> &Value {
        self.portable.get_or_init(|| build::portable(self.origin))
    }

    fn of(origin: &'a Origin, copy: &'a Copy, portable: Value) -> Self {
        let (sent, current) = (Applied::on(copy), Applied::of(&origin.kind, &portable));
        let is_recorded = sent.as_ref() == Some(&current);
        let mut edits = Self { portable: portable.into(), is_recorded, ..Self::none(origin, copy) };
        // If the digests were removed there is no telling. Assume no edit rather than restart.
        if let Some(sent) = sent.filter(|_| !edits.is_recorded) {
            edits.changed = sent.differences(&current);
            edits.overlook_defaults(&sent);
        }
        edits
    }

    fn overlook_defaults(&mut self, sent: &Applied) {
        let Self { origin, copy, .. } = *self;
        if !copy.was_released() {
            return;
        }
        let spec = AppliedSpec::on(copy);
        // A default raises no generation. An earlier release recorded none.
        let generation = spec.as_ref().and_then(|spec| spec.generation).unwrap_or(1);
        if origin.object.metadata.generation == Some(generation) {
            self.changed.retain(|path| !is_in_spec(path));
        } else if origin.kind.is_job() && origin.status.start_time.is_some() {
            // No one can edit the template of a Job that has a startTime.
            self.changed.retain(|path| path != TEMPLATES && path != "/spec/template");
        } else if let Some(spec) = spec {
            self.defaults = defaults::additions(&spec.digests, &self.portable()["spec"]);
            self.confirm = if self.defaults.is_empty() { Confirm::No } else { Confirm::Manager };
            let job = &origin.object.data;
            self.defaults.retain(|path| defaults::is_default(&origin.written_fields, job, path));
            self.changed = sent.differences(&Applied::of(&origin.kind, &self.as_written()));
        }
    }

    fn as_written(&self) -> Value {
        let mut portable = self.portable().clone();
        self.defaults.iter().for_each(|path| json::unset(&mut portable, path));
        portable
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    pub(crate) fn change_spec(&self) -> bool {
        self.changed.iter().any(|path| is_in_spec(path))
    }

    /// Whether a pod template has changed, and the copy's operator would not roll that out.
    pub(crate) fn need_restart(&self) -> bool {
        self.changed.contains(TEMPLATES) && !self.origin.kind.spec.follows_template_edits
    }

    /// The counts of pods that are lower in the origin than in the copy: the path, and both numbers.
    fn lowered(&self) -> Vec<(String, u64, u64)> {
        let paths = self.origin.kind.count_paths(self.portable()).into_iter();
        let counts = paths.filter_map(|path| {
            let [new, old] =
                [self.portable(), &self.copy.object.data].map(|job| job.pointer(&path)?.as_u64());
            Some((path, new?, old?))
        });
        counts.filter(|(_, new, old)| new < old).collect()
    }

    /// Whether the edits do anything but make the job smaller.
    pub(crate) fn ask_for_more(&self) -> bool {
        if self.is_empty() {
            return false;
        }
        let mut unshrunk = self.portable().clone();
        for (path, _, old) in self.lowered() {
            json::set(&mut unshrunk, &path, old.into());
        }
        !Self::of(self.origin, self.copy, unshrunk).is_empty()
    }

    /// The patch that makes the job smaller and leaves the other edits to be sent later.
    pub(crate) fn shrinking_patch(&self) -> Patch {
        let (mut sent, mut spec) = (Applied::on(self.copy), AppliedSpec::on(self.copy));
        let mut patch = Vec::new();
        for (path, new, _) in self.lowered() {
            patch.push(json::add(&path, new));
            let digest = json::digest(&new);
            let below_spec = path.strip_prefix("/spec").unwrap_or_default();
            if let Some(known) =
                spec.as_mut().and_then(|spec| json::at_mut(&mut spec.digests, below_spec))
            {
                *known = digest.as_str().into();
            }
            // Of a field that holds more than the count, the digest is not known any more.
            let field = path.split('/').take(3).collect::<Vec<_>>().join("/");
            let digest = if field == path { digest } else { String::new() };
            sent.iter_mut().for_each(|sent| _ = sent.0.insert(field.clone(), digest.clone()));
        }
        if !patch.is_empty() {
            patch.extend(recording(sent, spec));
        }
        patch
    }

    /// The patch that brings the copy up to date, and restores any of our marks that it has lost.
    /// A Job gets the deadline that `record` leaves it, unless that field is its lease.
    pub(crate) fn patch(&self, to: Destination, record: Record, is_leased: bool) -> Patch {
        let Self { origin, copy, .. } = *self;
        let mut patch = Vec::new();
        if copy.object.metadata.labels.is_none() {
            patch.push(json::add("/metadata/labels", Map::new()));
        }
        for (key, value) in build::our_labels(origin, to) {
            if json::label(&copy.object, key) != Some(&value) {
                patch.push(json::add(&json::label_path(key), value));
            }
        }
        if !copy.is_genuine() {
            patch
                .push(json::add(&json::annotation_path(keys::ORIGIN), json::address(&copy.object)));
        }
        if copy.is_ahead_of(origin) {
            patch.push(noting_generation(origin));
        }
        if self.is_recorded {
            return patch;
        }
        let written = self.as_written();
        let mut wanted = written.clone();
        build::adapt(&mut wanted, origin, to);
        // The field that suspends the copy may lie inside one that has changed.
        if let Some(suspend) = &origin.kind.spec.suspend {
            json::set(&mut wanted, suspend, copy.spec.is_suspended.into());
        }

        let follows =
            |path: &&String| *path != TEMPLATES && !(is_leased && *path == deadline::PATH);
        let sent = AppliedSpec::on(copy).map(|spec| spec.digests).unwrap_or_default();
        for path in self.changed.iter().filter(follows) {
            match wanted.pointer(path) {
                Some(_) if path == deadline::PATH && origin.kind.is_job() => {
                    patch.extend(deadline::left(origin, record).map(|left| json::add(path, left)));
                }
                Some(wanted) if path == tolerations::PATH && origin.kind.is_pod() => {
                    patch.push(json::add(path, pod::merged_tolerations(copy, wanted)));
                }
                Some(wanted) => {
                    let sent = path.strip_prefix("/spec").and_then(|below| sent.pointer(below));
                    let (written, held) = (written.pointer(path), copy.object.data.pointer(path));
                    Field { sent, written, wanted, held }.patch(path, &mut patch);
                }
                None => patch.extend(removal(path)),
            }
        }
        let applied = Applied::of(&origin.kind, self.portable());
        patch.extend(recording(Some(applied), AppliedSpec::of(origin, self.portable())));
        patch
    }

    /// Gives a copy that an earlier release made the digests that its next edit will need.
    pub(crate) fn catching_up(&self) -> Patch {
        let is_due = self.is_recorded && AppliedSpec::on(self.copy).is_none();
        let spec = is_due.then(|| AppliedSpec::of(self.origin, self.portable()));
        recording(None, spec.flatten())
    }
}

pub(crate) fn noting_generation(origin: &Origin) -> PatchOperation {
    let generation = origin.object.metadata.generation.unwrap_or_default();
    json::add(&json::annotation_path(keys::GENERATION), generation.to_string())
}

/// For a copy that passes to another origin, whose generations count from the start again.
pub(crate) fn forgetting_generations(origin: &Origin, copy: &Copy) -> Patch {
    let spec = AppliedSpec::on(copy).map(|spec| AppliedSpec { generation: Some(0), ..spec });
    recording(None, spec).into_iter().chain([noting_generation(origin)]).collect()
}

/// Whether `copy`, which may be another origin's, was made from the same pod templates.
pub(crate) fn has_same_templates(origin: &Origin, copy: &Copy) -> bool {
    let current = Applied::of(&origin.kind, &build::portable(origin));
    Applied::on(copy).is_some_and(|sent| !sent.differences(&current).contains(TEMPLATES))
}

/// Whether `copy` can serve the origin's next attempt. It may be one whose creation was never
/// acknowledged.
pub(crate) fn is_usable(origin: &Origin, record: Record, copy: &Copy) -> bool {
    !copy.was_released()
        && copy.kind.resource == origin.kind.resource
        && copy.is_at(&origin.target)
        && !copy.is_deleting()
        && copy.attempt_number == Some(record.next_number())
        && !Edits::between(origin, copy).need_restart()
}

fn is_in_spec(path: &str) -> bool {
    path == TEMPLATES || path.starts_with("/spec/")
}

fn recording(applied: Option<Applied>, spec: Option<AppliedSpec>) -> Patch {
    let applied = applied.map(|applied| (keys::APPLIED, applied.encode()));
    let spec = spec.map(|spec| (keys::APPLIED_SPEC, spec.encode()));
    let annotations = applied.into_iter().chain(spec);
    annotations.map(|(key, value)| json::add(&json::annotation_path(key), value)).collect()
}

/// Removing a field that is not there is an error, and a webhook may have dropped it.
fn removal(path: &str) -> [PatchOperation; 2] {
    [json::add(path, ""), json::remove(path)]
}
