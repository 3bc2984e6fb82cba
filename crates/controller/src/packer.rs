//! Stores values as JSON. Jobs resemble each other, so most are compressed against an earlier one.

use std::sync::Arc;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

/// A value that does not shrink by this factor is kept whole, as the base of those that follow.
const LEAST_GAIN: usize = 3;

#[derive(Default)]
pub(crate) struct Packer {
    base: Mutex<Arc<[u8]>>,
}

pub(crate) struct Json {
    base: Arc<[u8]>,
    /// `None` if the value is the base itself.
    compressed: Option<Box<[u8]>>,
}

impl Packer {
    pub(crate) fn pack(&self, value: &impl Serialize) -> Option<Json> {
        let (text, mut base) = (serde_json::to_vec(value).ok()?, self.base.lock());
        let compressed = compress_prepend_size_with_dict(&text, &base);
        // Copies, since shrinking a buffer in place would leave holes in the heap.
        let compressed =
            (compressed.len() * LEAST_GAIN <= text.len()).then(|| compressed.as_slice().into());
        if compressed.is_none() {
            *base = text.as_slice().into();
        }
        Some(Json { base: base.clone(), compressed })
    }
}

impl Json {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let Some(compressed) = &self.compressed else {
            return serde_json::from_slice(&self.base).ok();
        };
        let text = decompress_size_prepended_with_dict(compressed, &self.base).ok()?;
        serde_json::from_slice(&text).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{DefaultHasher, Hash, Hasher};

    use serde_json::{Value, json};

    use super::*;

    /// Jobs of one `family` differ only by name. The rest does not compress on its own.
    fn job(family: usize, words: usize, name: usize) -> Value {
        let word = |number| {
            let mut hasher = DefaultHasher::new();
            (family, number).hash(&mut hasher);
            format!("{:x}é", hasher.finish())
        };
        json!({ "name": name, "args": Vec::from_iter((0..words).map(word)) })
    }

    #[test]
    fn every_value_reads_back_whatever_was_packed_before_or_after_it() {
        // The largest are past the 64 KiB that LZ4 can look back.
        let sizes = [0, 1, 100, 3000, 8000];
        let shapes = sizes.iter().flat_map(|before| sizes.map(|after| [*before, after])).flatten();
        let values: Vec<_> = shapes.zip(0..).map(|(words, n)| job(n / 7, words, n)).collect();
        let packer = Packer::default();
        let packed: Vec<_> = values.iter().map(|value| packer.pack(value).unwrap()).collect();
        for (json, value) in packed.iter().zip(&values) {
            assert_eq!(&json.read::<Value>().unwrap(), value);
        }
    }

    #[test]
    fn only_the_first_of_a_family_is_kept_whole() {
        let packer = Packer::default();
        for family in 0..2 {
            let [first, second] = [0, 1].map(|name| packer.pack(&job(family, 100, name)).unwrap());
            assert!(first.compressed.is_none() && Arc::ptr_eq(&first.base, &second.base));
            assert!(second.compressed.unwrap().len() < first.base.len() / 20);
        }
    }
}
