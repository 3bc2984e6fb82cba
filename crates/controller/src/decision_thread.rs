//! The one thread that parses origins, copies and Dispatches, decides about them and frees them.
//! Passing such a tree of JSON to another core costs as much as all that, so only text leaves it.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

static RUNTIME: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    std::thread::available_parallelism().ok().filter(|cores| cores.get() > 1)?;
    let mut one_thread = Builder::new_multi_thread();
    one_thread.worker_threads(1).thread_name("decisions").enable_time().build().ok()
});

/// Its tasks can open no socket. With one core, they share the caller's threads.
pub(crate) fn runtime() -> Handle {
    RUNTIME.as_ref().map_or_else(Handle::current, |it| it.handle().clone())
}
