//! What a job needs on a worker besides its copy: what is sent, and what must be there already.

mod dependencies;
pub(crate) mod namespace;
mod replica;
#[cfg(test)]
mod tests;

pub(crate) use self::dependencies::Dependencies;
