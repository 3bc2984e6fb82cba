//! How whole objects, such as origins, are cached. The few that have been used lately stay parsed, so
//! a job that is starting or ending is parsed once for each change. The rest are compressed JSON, in
//! a twentieth of the memory.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::packed::Packed;

const MOST_PARSED_BYTES: usize = 8 << 20;
/// Also bounds those that have been replaced since, whose places are still taken.
const MOST_PARSED: usize = 4096;

/// Oldest first.
static PARSED: Mutex<VecDeque<Weak<dyn Pack>>> = Mutex::new(VecDeque::new());
static PARSED_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(crate) trait Storable: Clone + Send + 'static {
    /// What is known of it without parsing.
    type Header: Send + Sync;

    fn to_json(&self) -> serde_json::Result<String>;

    fn from_json(header: &Self::Header, json: &[u8]) -> Option<Self>;

    /// About how much memory it takes.
    fn bytes(&self) -> usize;
}

pub(crate) struct Stored<T: Storable> {
    pub header: T::Header,
    forms: Mutex<Forms<T>>,
}

/// It has at least one of them.
struct Forms<T> {
    parsed: Option<Box<Parsed<T>>>,
    packed: Option<Packed>,
}

struct Parsed<T> {
    value: T,
    bytes: usize,
}

impl<T: Storable> Stored<T> {
    pub(crate) fn new(header: T::Header, value: T) -> Arc<Self> {
        let stored = Arc::new(Self {
            header,
            forms: Forms { parsed: Some(Parsed::new(value)), packed: None }.into(),
        });
        stored.take_place(MOST_PARSED_BYTES);
        stored
    }

    pub(crate) fn if_parsed(&self) -> Option<T> {
        Some(self.forms.lock().parsed.as_ref()?.value.clone())
    }

    pub(crate) fn load(self: &Arc<Self>) -> Option<T> {
        let mut forms = self.forms.lock();
        if let Some(parsed) = &forms.parsed {
            return Some(parsed.value.clone());
        }
        let value = T::from_json(&self.header, &forms.packed.as_ref()?.json()?)?;
        forms.parsed = Some(Parsed::new(value.clone()));
        drop(forms);
        // A decision holds the scheduler's lock, so it leaves most packing to the watches.
        self.take_place(MOST_PARSED_BYTES + MOST_PARSED_BYTES / 8);
        Some(value)
    }

    /// Among the parsed, from which the oldest then have to go.
    fn take_place(self: &Arc<Self>, most_bytes: usize) {
        PARSED.lock().push_back(Arc::downgrade(self) as _);
        let surplus = || {
            let mut parsed = PARSED.lock();
            let is_full =
                parsed.len() > MOST_PARSED || PARSED_BYTES.load(Ordering::Relaxed) > most_bytes;
            parsed.pop_front_if(|_| is_full)
        };
        std::iter::from_fn(surplus).filter_map(|oldest| oldest.upgrade()).for_each(|it| it.pack());
    }
}

pub(crate) trait Pack: Send + Sync {
    fn pack(&self);
}

impl<T: Storable> Pack for Stored<T> {
    fn pack(&self) {
        let Forms { parsed, packed } = &mut *self.forms.lock();
        *packed = packed.take().or_else(|| Packed::new(parsed.as_ref()?.value.to_json().ok()?));
        parsed.take_if(|_| packed.is_some());
    }
}

impl<T: Storable> Parsed<T> {
    fn new(value: T) -> Box<Self> {
        let bytes = value.bytes();
        PARSED_BYTES.fetch_add(bytes, Ordering::Relaxed);
        Box::new(Self { value, bytes })
    }
}

impl<T> Drop for Parsed<T> {
    fn drop(&mut self) {
        PARSED_BYTES.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Storable for String {
        type Header = ();

        fn to_json(&self) -> serde_json::Result<String> {
            serde_json::to_string(self)
        }

        fn from_json((): &(), json: &[u8]) -> Option<Self> {
            serde_json::from_slice(json).ok()
        }

        fn bytes(&self) -> usize {
            self.len()
        }
    }

    #[test]
    fn only_the_latest_stay_parsed_and_the_others_load_as_they_were() {
        let value = |number: usize| number.to_string().repeat(MOST_PARSED_BYTES * 2 / 5);
        let all = Vec::from_iter((0..4).map(|number| Stored::new((), value(number))));
        let parsed = || Vec::from_iter(all.iter().map(|it| it.forms.lock().parsed.is_some()));
        assert_eq!(parsed(), [false, false, true, true]);
        assert_eq!(all[0].load(), Some(value(0)));
        assert_eq!(parsed(), [true, false, false, true]);
    }
}
