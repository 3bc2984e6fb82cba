//! A restored manager has lost writes, or has given every origin a new UID. The work that its workers
//! hold must be neither deleted as stray nor started a second time.

pub(crate) mod adoption;
pub(crate) mod lost_origin;
pub(crate) mod predecessor;
#[cfg(test)]
mod tests;
