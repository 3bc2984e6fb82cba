//! Sets of completion indexes.

use rangemap::RangeSet;

/// Written as in a Job's status: `0,2-5`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Indexes(RangeSet<u64>);

impl Indexes {
    /// What does not parse is left out, since missing data never counts as done.
    pub fn parse(text: &str) -> Self {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (first.parse::<u32>().ok()?, last.parse::<u32>().ok()?);
            (first <= last).then(|| first.into()..u64::from(last) + 1)
        };
        Self(text.split(',').filter_map(range).collect())
    }

    pub(crate) fn union(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(crate) fn without(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|range| self.0.remove(range.clone()));
        self
    }

    pub(crate) fn below(mut self, limit: u32) -> Self {
        self.0.remove(limit.into()..u64::MAX);
        self
    }

    pub fn contains(&self, index: u32) -> bool {
        self.0.contains(&index.into())
    }

    pub(crate) fn count(&self) -> i32 {
        let count: u64 = self.0.iter().map(|range| range.end - range.start).sum();
        count.try_into().unwrap_or(i32::MAX)
    }
}

impl std::fmt::Display for Indexes {
    /// Spelled as the Job controller spells it, where two neighbours are a list and not a range.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = self.0.iter().map(|range| match (range.start, range.end - 1) {
            (first, last) if first == last => first.to_string(),
            (first, last) if first + 1 == last => format!("{first},{last}"),
            (first, last) => format!("{first}-{last}"),
        });
        f.write_str(&parts.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_merged_clipped_and_spelled_canonically() {
        for (a, b, limit, expected, count) in [
            ("", "", 9, "", 0),
            ("0", "1", 9, "0,1", 2),
            ("0,2", "1,5-7", 9, "0-2,5-7", 6),
            ("0-8", "", 3, "0-2", 3),
            ("7,x,5-3,-1,99999999999", "2", 9, "2,7", 2),
        ] {
            let set = Indexes::parse(a).union(Indexes::parse(b)).below(limit);
            assert_eq!((set.to_string().as_str(), set.count()), (expected, count));
        }
    }
}
