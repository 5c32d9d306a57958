//! Target names such as `gfx90a:sramecc+:xnack-`: a processor, and the features that are on or off.

use std::cmp::Reverse;

/// The target in a name such as `amdgcn-amd-amdhsa--gfx90a`.
pub(crate) fn without_triple(name: &str) -> &str {
    name.find("-gfx").map_or(name, |dash| &name[dash + 1..])
}

/// How well code for `target` suits a GPU that runs `offered`: the less, the better. `None` if it cannot
/// run there. Code that does not name a feature runs with it on or off.
pub(crate) fn rank(target: &str, offered: &[String]) -> Option<(usize, Reverse<usize>)> {
    let fits = |offer: &String| {
        let (mut wanted, mut present) = (target.split(':'), offer.split(':'));
        wanted.next() == present.next() && wanted.all(|feature| present.clone().any(|other| other == feature))
    };
    Some((offered.iter().position(fits)?, Reverse(target.matches(':').count())))
}
