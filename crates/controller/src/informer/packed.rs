//! An object's JSON in little memory. It is compressed, and the containers, which are most of a large
//! job and the same in its origin and its copy, are held once.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use zstd::bulk::{Compressor, Decompressor};

const CONTAINERS: &str = r#""containers":"#;
/// Less is not worth an entry in [`SHARED`].
const SHORTEST_SHARED: usize = 512;
/// Text that most objects have, which a small one cannot learn from itself.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

static SHARED: Mutex<BTreeSet<Containers>> = Mutex::new(BTreeSet::new());

thread_local! {
    static ZSTD: RefCell<Option<(Compressor<'static>, Decompressor<'static>)>> = RefCell::new(
        Compressor::with_dictionary(1, DICTIONARY).ok().zip(Decompressor::with_dictionary(DICTIONARY).ok()),
    );
}

pub(super) struct Packed {
    own: Compressed,
    /// With its place in the rest.
    shared: Option<(usize, Containers)>,
}

/// They are found by the digest of their text, which is quicker to make than to compress it again.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Containers(Arc<([u8; 32], Compressed)>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Compressed {
    length: usize,
    bytes: Box<[u8]>,
}

impl Packed {
    pub(super) fn new(mut json: String) -> Option<Self> {
        let containers = json.find(CONTAINERS).and_then(|key| {
            let start = key + CONTAINERS.len();
            let mut values =
                serde_json::Deserializer::from_str(&json[start..]).into_iter::<IgnoredAny>();
            values.next()?.ok().map(|_| start..start + values.byte_offset())
        });
        let Some(range) = containers.filter(|range| range.len() >= SHORTEST_SHARED) else {
            return Some(Self { own: Compressed::new(&json)?, shared: None });
        };
        let containers: String = json.drain(range.clone()).as_str().into();
        let own = Compressed::new(&json)?;
        Some(Self { own, shared: Some((range.start, Containers::share(&containers)?)) })
    }

    pub(super) fn json(&self) -> Option<Vec<u8>> {
        let mut json = self.own.expand()?;
        if let Some((place, shared)) = &self.shared {
            json.splice(*place..*place, shared.0.1.expand()?);
        }
        Some(json)
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        let Some((_, shared)) = self.shared.take() else { return };
        let mut all = SHARED.lock();
        if Arc::strong_count(&shared.0) == 2 {
            all.remove(&shared);
        }
        // While the lock is held, so that the last of two knows that it is.
        drop(shared);
    }
}

impl Containers {
    fn share(text: &str) -> Option<Self> {
        let (digest, mut all) = (<[u8; 32]>::from(Sha256::digest(text)), SHARED.lock());
        if !all.contains(&digest) {
            all.insert(Self((digest, Compressed::new(text)?).into()));
        }
        all.get(&digest).cloned()
    }
}

impl Borrow<[u8; 32]> for Containers {
    fn borrow(&self) -> &[u8; 32] {
        &self.0.0
    }
}

impl Compressed {
    fn new(text: &str) -> Option<Self> {
        let bytes = ZSTD.with_borrow_mut(|it| it.as_mut()?.0.compress(text.as_bytes()).ok())?;
        // Copied, since shrinking a buffer in place would leave holes in the heap.
        Some(Self { length: text.len(), bytes: bytes.as_slice().into() })
    }

    fn expand(&self) -> Option<Vec<u8>> {
        ZSTD.with_borrow_mut(|it| it.as_mut()?.1.decompress(&self.bytes, self.length).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containers_are_held_once_until_their_last_object_goes_and_each_text_comes_back() {
        let containers = format!(r#"[{{"args":["é]{}"]}}]"#, "x".repeat(SHORTEST_SHARED));
        let texts =
            ["origin", "copy"].map(|it| format!(r#"{{"{it}":1,"containers":{containers},"z":2}}"#));
        let packed = texts.clone().map(|text| Packed::new(text).unwrap());
        assert_eq!(
            packed.each_ref().map(|it| String::from_utf8(it.json().unwrap()).unwrap()),
            texts
        );
        let shared = Arc::downgrade(&packed[0].shared.as_ref().unwrap().1.0);
        assert_eq!(shared.strong_count(), 3);
        drop(packed);
        assert_eq!(shared.strong_count(), 0);
    }
}
