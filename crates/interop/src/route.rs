//! The three routes.

use std::fmt;

/// How many buffers the bytes pass through between source and destination: none, one or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Route {
    /// From source to destination, once. One device, or the host, must reach both.
    Direct,
    /// Through one buffer that both sides reach.
    Staging,
    /// Into the source's staging memory, across the host, and out of the destination's. Always open.
    HostBounce,
}

impl Route {
    /// Every route, shortest first.
    pub const ALL: &[Self] = &[Self::Direct, Self::Staging, Self::HostBounce];

    /// `direct`, `staging` or `host-bounce`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Staging => "staging",
            Self::HostBounce => "host-bounce",
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
