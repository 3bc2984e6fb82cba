//! The group that an origin names.

use jobferry_api::keys;

use crate::model::{Cause, Origin};
use crate::util::json;

/// All of them are fitted at once, while no other job is placed.
const LARGEST_SIZE: usize = 5000;

pub(crate) fn name(origin: &Origin) -> Option<&str> {
    json::label(&origin.object, keys::GROUP).filter(|name| !name.is_empty())
}

/// How many origins of its group must start together.
pub(crate) fn size(origin: &Origin) -> Result<usize, Cause> {
    let Some(text) = origin.annotation(keys::GROUP_SIZE) else { return Ok(1) };
    name(origin).ok_or(Cause::GroupNotNamed)?;
    let size = text.trim().parse().ok().filter(|size| (1..=LARGEST_SIZE).contains(size));
    size.ok_or_else(|| Cause::InvalidGroupSize { value: text.into(), most: LARGEST_SIZE })
}
