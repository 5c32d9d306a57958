//! The planner: the cheapest open route, and why the others lost.

use std::fmt;
use std::time::Duration;

use rhi_core::backend::check_copy;
use rhi_core::{BufferSlice, Error, Result, error};

use crate::way::{Ends, Way};
use crate::{Route, calibration, cost};

/// The route that [`copy`](crate::copy) would take now, with the reasons. It prints as a small table.
#[derive(Clone, Debug)]
pub struct Plan {
    route: Route,
    estimate: Duration,
    candidates: Vec<Candidate>,
}

/// How one route fared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The route.
    pub route: Route,
    /// A rough guess of the copy's time, or `None` if the route is closed.
    pub estimate: Option<Duration>,
    /// How the route would go and whether another is quicker, or why it is closed.
    pub reason: String,
}

/// Plans the copy of `src` to `dst`, without making it.
///
/// The plan depends on the two buffers and the length, and may change once a copy has imported one.
pub fn plan<'a>(src: impl Into<BufferSlice<'a>>, dst: impl Into<BufferSlice<'a>>) -> Result<Plan> {
    let (src, dst) = (src.into(), dst.into());
    let [bytes, _] = check_copy(src, dst)?;
    Ok(Plan::new(Ends { src: src.buffer(), dst: dst.buffer() }, bytes.end - bytes.start))
}

/// The ways that are open to each of `pairs`, with their seconds, best first. `pairs` is as for
/// [`cost::seconds`].
pub(crate) fn rank(pairs: &[Ends<'_>], len: u64) -> Vec<(Way, f64)> {
    let measured = calibration::find(pairs[0]);
    let open = Way::ALL.into_iter().filter(|way| pairs.iter().all(|&ends| way.check(ends).is_ok()));
    let mut ways: Vec<(Way, f64)> =
        open.map(|way| (way, cost::seconds(way, pairs, len, measured.as_deref()))).collect();
    // Where the bytes need not leave the device or the card, they do not, whatever the estimates say.
    let (ends, on_card) = (pairs[0], ways.iter().any(|(way, _)| *way == Way::Card));
    let is_detour = |way: Way| match ends.src.device() == ends.dst.device() {
        true => way != Way::Push,
        false => on_card && way.stages_on_host() && measured.is_none(),
    };
    ways.sort_by(|a, b| is_detour(a.0).cmp(&is_detour(b.0)).then(a.1.total_cmp(&b.1)));
    ways
}

/// The ways that a copy may take, best first: at least one.
pub(crate) fn choose(pairs: &[Ends<'_>], len: u64, route: Option<Route>) -> Result<Vec<Way>> {
    let ways = rank(pairs, len).into_iter().map(|(way, _)| way);
    let ways: Vec<Way> = ways.filter(|way| route.is_none_or(|route| route == way.route())).collect();
    match route {
        Some(route) if ways.is_empty() => Err(closed(route, pairs[0], &obstacles(route, pairs))),
        _ => Ok(ways),
    }
}

pub(crate) fn closed(route: Route, ends: Ends<'_>, reason: &dyn fmt::Display) -> Error {
    let (from, to) = (ends.src.device().selector(), ends.dst.device().selector());
    error!(Unsupported, "no {route} route leads from {from} to {to}: {reason}")
}

/// Why each way of a closed route is closed.
fn obstacles(route: Route, pairs: &[Ends<'_>]) -> String {
    let ways = Way::ALL.into_iter().filter(|way| way.route() == route);
    let reasons = ways.filter_map(|way| pairs.iter().find_map(|&ends| way.check(ends).err()));
    reasons.map(|error| error.to_string()).collect::<Vec<_>>().join("; ")
}

impl Plan {
    pub(crate) fn new(ends: Ends<'_>, len: u64) -> Self {
        let ways = rank(&[ends], len);
        let duration = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        // A host bounce is always open.
        let (best, seconds) = ways[0];
        let candidate = |&route: &Route| match ways.iter().find(|(way, _)| way.route() == route) {
            None => Candidate { route, estimate: None, reason: obstacles(route, &[ends]) },
            Some(&(way, own)) => {
                let lost = match () {
                    () if way == best => String::new(),
                    () if own < seconds => format!(", which is a detour beside {}", best.route()),
                    () => format!(", which is slower than {}", best.route()),
                };
                Candidate { route, estimate: Some(duration(own)), reason: way.describe(ends) + &lost }
            }
        };
        Self {
            route: best.route(),
            estimate: duration(seconds),
            candidates: Route::ALL.iter().map(candidate).collect(),
        }
    }

    /// The route that won.
    pub fn route(&self) -> Route {
        self.route
    }

    /// A rough guess of the copy's time, from the devices' own descriptions or from [`calibrate`](crate::calibrate).
    pub fn estimate(&self) -> Duration {
        self.estimate
    }

    /// Every route, in the order of [`Route::ALL`].
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Candidate { route, estimate, reason }) in self.candidates.iter().enumerate() {
            let (newline, mark) =
                (if index == 0 { "" } else { "\n" }, if *route == self.route { '*' } else { ' ' });
            let estimate = estimate.map_or("closed".into(), |time| format!("{time:.1?}"));
            write!(f, "{newline}{mark} {route:<11} {estimate:>8}  {reason}")?;
        }
        Ok(())
    }
}
