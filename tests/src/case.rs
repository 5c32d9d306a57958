//! What a case is, and how it can end.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use crossrhi::{Error, ErrorKind, Refused, Registry, Route};

use crate::{Pair, Target};

/// How long a case may run, unless it asks for more, before it counts as hung.
const TIMEOUT: Duration = Duration::from_secs(180);

/// What a case returns. A panic, and so a failed assertion, is a failure too.
pub type Verdict<T = ()> = Result<T, Stop>;

/// Why a case ended without passing.
///
/// `?` turns every [`Error`] into a failure, `Unsupported` included: only [`require`] and
/// [`Stop::unsupported`] excuse a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The behaviour does not hold.
    Failed(String),
    /// The device has declared that it lacks something that the case needs.
    Unsupported(String),
    /// The backend has the feature, but this machine's driver cannot exercise it.
    NotRun(String),
}

impl Stop {
    /// A failure, placed at the caller's line.
    #[track_caller]
    pub fn failed(reason: impl fmt::Display) -> Self {
        Self::Failed(format!("{}: {reason}", Location::caller()))
    }

    /// Excuses the device from the case.
    pub fn unsupported(reason: impl fmt::Display) -> Self {
        Self::Unsupported(reason.to_string())
    }

    /// Leaves the case to a machine whose driver can run it.
    pub fn not_run(reason: impl fmt::Display) -> Self {
        Self::NotRun(reason.to_string())
    }
}

impl From<Error> for Stop {
    #[track_caller]
    fn from(error: Error) -> Self {
        // A portability subset has no flags for what it lacks, and names that when it refuses.
        if error.kind() == ErrorKind::Unsupported
            && [" is off on the driver ", "StrideAlignment"]
                .iter()
                .any(|words| error.to_string().contains(words))
        {
            return Self::unsupported(error);
        }
        Self::failed(format_args!("{:?}: {error}", error.kind()))
    }
}

impl<T> From<Refused<T>> for Stop {
    #[track_caller]
    fn from(refused: Refused<T>) -> Self {
        Self::from(Error::from(refused))
    }
}

/// Ends the case as unsupported, for `reason`, unless the device has what it needs.
pub fn require(supported: bool, reason: impl fmt::Display) -> Verdict {
    if supported { Ok(()) } else { Err(Stop::unsupported(reason)) }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Body {
    Once(fn(&Registry) -> Verdict),
    Device(fn(&Target) -> Verdict),
    Pair(fn(&Pair) -> Verdict),
    Route(fn(&Pair, Route) -> Verdict),
}

/// One behaviour, and what to try it on. A process runs one case at a time.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub(crate) suite: &'static str,
    pub(crate) name: &'static str,
    pub(crate) body: Body,
    pub(crate) backend: Option<&'static str>,
    pub(crate) per_model: bool,
    pub(crate) alone: bool,
    pub(crate) environment: &'static [(&'static str, &'static str)],
    pub(crate) leaks: bool,
    pub(crate) timeout: Duration,
}

impl Case {
    fn new(suite: &'static str, name: &'static str, body: Body) -> Self {
        Self {
            suite,
            name,
            body,
            backend: None,
            per_model: false,
            alone: false,
            environment: &[],
            leaks: false,
            timeout: TIMEOUT,
        }
    }

    /// Runs once, on no particular device. It is reported under `cpu:0`, the host.
    pub fn once(suite: &'static str, name: &'static str, body: fn(&Registry) -> Verdict) -> Self {
        Self::new(suite, name, Body::Once(body))
    }

    /// Runs on each selector.
    pub fn device(suite: &'static str, name: &'static str, body: fn(&Target) -> Verdict) -> Self {
        Self::new(suite, name, Body::Device(body))
    }

    /// Runs on each ordered pair of selectors, a selector with itself included.
    pub fn pair(suite: &'static str, name: &'static str, body: fn(&Pair) -> Verdict) -> Self {
        Self::new(suite, name, Body::Pair(body))
    }

    /// Runs on each ordered pair of selectors, once for each route.
    pub fn route(suite: &'static str, name: &'static str, body: fn(&Pair, Route) -> Verdict) -> Self {
        Self::new(suite, name, Body::Route(body))
    }

    /// Runs in a fresh process, so that the case can count threads, descriptors and memory.
    #[must_use]
    pub fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// Runs in a fresh process that has these environment variables too.
    #[must_use]
    pub fn environment(self, environment: &'static [(&'static str, &'static str)]) -> Self {
        Self { environment, ..self.alone() }
    }

    /// Marks a case that leaves driver objects behind on purpose. It runs in a fresh process.
    #[must_use]
    pub fn leaks(self) -> Self {
        Self { leaks: true, ..self.alone() }
    }

    /// Marks the case as one about `backend`'s own API. It does not exist for other backends.
    #[must_use]
    pub fn only(self, backend: &'static str) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Marks a case that no option of a device bears on. It runs on the first selector of each model of adapter.
    #[must_use]
    pub fn per_model(self) -> Self {
        Self { per_model: true, ..self }
    }

    /// Sets how long the case may run before it counts as hung.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

/// Makes a `Vec` of [`Case`]s that are named after their functions.
///
/// ```
/// use rhi_conformance::{Target, Verdict, cases};
///
/// fn a_new_device_is_idle(target: &Target) -> Verdict {
///     Ok(target.open()?.wait_idle()?)
/// }
///
/// let cases = cases!["order":
///     device(a_new_device_is_idle),
///     device(a_new_device_is_idle).only("cpu").alone(),
/// ];
/// assert_eq!(cases.len(), 2);
/// ```
#[macro_export]
macro_rules! cases {
    ($suite:literal: $($kind:ident($body:ident) $(.$option:ident($($value:expr)?))*),+ $(,)?) => {
        vec![$($crate::Case::$kind($suite, stringify!($body), $body)$(.$option($($value)?))*),+]
    };
}
