//! Origins, copies and Dispatches are cached as what was parsed from them and their JSON text. The
//! whole of one as a tree would take ten times the memory.

use std::sync::{Arc, LazyLock};

use jobferry_api::Dispatch;
use jobferry_core::{Copy, Object, Origin, Summary};
use serde::Serialize;
use serde_json::Value;

use crate::client::SlimObject;

static PLACEHOLDER: LazyLock<Arc<Object>> = LazyLock::new(|| {
    Arc::new(Object { types: None, metadata: Default::default(), data: Value::Null })
});

pub(crate) struct Stored<Header> {
    pub header: Header,
    json: Box<[u8]>,
}

/// With its pool.
pub(crate) type StoredOrigin = Arc<Stored<(Origin, Box<str>)>>;
/// With its kind, namespace and name.
pub(crate) type StoredCopy = Arc<Stored<(Copy, Arc<str>)>>;
pub(crate) type StoredDispatch = Arc<Stored<Summary>>;

fn store<Header>(header: Header, whole: &impl Serialize) -> Option<Arc<Stored<Header>>> {
    // Copies the text, since shrinking a buffer in place would leave holes in the heap.
    Some(Arc::new(Stored { header, json: serde_json::to_vec(whole).ok()?.as_slice().into() }))
}

pub(crate) fn origin(mut origin: Origin) -> Option<StoredOrigin> {
    let pool = origin.pool().into();
    let object = std::mem::replace(&mut origin.object, PLACEHOLDER.clone());
    store((origin, pool), &object)
}

pub(crate) fn copy(mut copy: Copy, address: Arc<str>) -> Option<StoredCopy> {
    let object = std::mem::replace(&mut copy.object, PLACEHOLDER.clone());
    store((copy, address), &object)
}

pub(crate) fn dispatch(dispatch: &Dispatch) -> Option<StoredDispatch> {
    store(Summary::of(dispatch), dispatch)
}

impl Stored<(Origin, Box<str>)> {
    pub(crate) fn load(&self) -> Option<Origin> {
        let mut origin = self.header.0.clone();
        origin.object = serde_json::from_slice::<SlimObject>(&self.json).ok()?.0.into();
        Some(origin)
    }
}

impl Stored<(Copy, Arc<str>)> {
    pub(crate) fn load(&self) -> Option<Copy> {
        let mut copy = self.header.0.clone();
        copy.object = serde_json::from_slice::<SlimObject>(&self.json).ok()?.0.into();
        Some(copy)
    }
}

impl Stored<Summary> {
    pub(crate) fn load(&self) -> Option<Arc<Dispatch>> {
        serde_json::from_slice(&self.json).ok()
    }
}
