//! Counts by name.

use std::collections::BTreeMap;

/// Counts by name. Names whose count is 0 are left out, so equal counts compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    /// The count of `name`.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// The sum of all counts.
    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// The counts that have grown since `earlier`, and by how much.
    pub fn since(&self, earlier: &Self) -> Self {
        self.iter().map(|(name, count)| (name.to_owned(), count.saturating_sub(earlier.get(name)))).collect()
    }

    /// The names and their counts, in alphabetical order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &count)| (name.as_str(), count))
    }
}

impl FromIterator<(String, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (String, u64)>>(pairs: I) -> Self {
        Self(pairs.into_iter().filter(|&(_, count)| count > 0).collect())
    }
}
