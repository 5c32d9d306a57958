//! The planner: the cheapest open route, and why the others lost.

use std::fmt;
use std::time::Duration;

use rhi_core::interop::{Way, check_copy, check_process};
use rhi_core::{BufferSlice, Error, Result, error};

use crate::import::Imports;
use crate::way::{Ends, WAYS, check, describe, route_of, stages_on_host};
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
/// The plan depends on the two buffers and the length, and on the copies so far: a buffer is imported once it
/// has been copied often enough to pay for that.
pub fn plan<'a>(src: impl Into<BufferSlice<'a>>, dst: impl Into<BufferSlice<'a>>) -> Result<Plan> {
    let (src, dst) = (src.into(), dst.into());
    check_process()?;
    let [bytes, _] = check_copy(src, dst)?;
    Ok(Plan::new(Ends { src: src.buffer(), dst: dst.buffer() }, bytes.end - bytes.start))
}

/// An open way.
pub(crate) struct Ranked<'a> {
    pub(crate) way: Way,
    /// With the unpaid part of its imports.
    pub(crate) seconds: f64,
    imports: Option<Imports<'a>>,
    /// The device keeps as many imports as it may.
    lacks_room: bool,
}

/// The ways that are open to each of `pairs`, for `len` bytes in all, best first. There is one pair or more, all of the
/// same two devices.
pub(crate) fn rank<'a>(pairs: &[Ends<'a>], len: u64) -> Vec<Ranked<'a>> {
    let (ends, measured) = (pairs[0], calibration::find(pairs[0]));
    let price = |way: Way| {
        let imports = Imports::of(way, pairs);
        let (unpaid, lacks_room) = imports.as_ref().map_or((0.0, false), |it| (it.unpaid, !it.fit()));
        Ranked {
            way,
            seconds: cost::seconds(way, ends, len, measured.as_deref()) + unpaid,
            imports,
            lacks_room,
        }
    };
    let open = WAYS.into_iter().filter(|&way| pairs.iter().all(|&ends| check(way, ends).is_ok()));
    let mut ways: Vec<Ranked<'a>> = open.map(price).collect();
    // Where the bytes need not leave the device or the card, they do not, whatever the estimates say.
    let on_card = ways.iter().any(|it| it.way == Way::Card);
    let is_detour = |way: Way| match ends.src.device() == ends.dst.device() {
        true => way != Way::Push,
        false => on_card && stages_on_host(way) && measured.is_none(),
    };
    let class = |it: &Ranked<'_>| (it.lacks_room, is_detour(it.way));
    ways.sort_by(|a, b| class(a).cmp(&class(b)).then(a.seconds.total_cmp(&b.seconds)));
    ways
}

/// The ways that a copy may take, best first: at least one. The copy counts towards the imports that it goes without.
pub(crate) fn choose(pairs: &[Ends<'_>], len: u64, route: Option<Route>) -> Result<Vec<Way>> {
    let mut ways = rank(pairs, len);
    ways.retain(|it| route.is_none_or(|route| route == route_of(it.way)));
    match (route, &ways[..]) {
        (Some(route), []) => return Err(closed(route, pairs[0], &obstacles(route, pairs))),
        (_, [best, others @ ..]) if best.imports.is_none() => {
            for (other, imports) in others.iter().filter_map(|it| Some((it, it.imports.as_ref()?))) {
                let savings = best.seconds - (other.seconds - imports.unpaid);
                if savings > 0.0 {
                    imports.add_savings(savings);
                }
            }
        }
        _ => {}
    }
    Ok(ways.iter().map(|it| it.way).collect())
}

pub(crate) fn closed(route: Route, ends: Ends<'_>, reason: &dyn fmt::Display) -> Error {
    let (from, to) = (ends.src.device().selector(), ends.dst.device().selector());
    error!(Unsupported, "no {route} route leads from {from} to {to}: {reason}")
}

/// Why each way of a closed route is closed.
fn obstacles(route: Route, pairs: &[Ends<'_>]) -> String {
    let ways = WAYS.into_iter().filter(|&way| route_of(way) == route);
    let reasons = ways.filter_map(|way| pairs.iter().find_map(|&ends| check(way, ends).err()));
    reasons.map(|error| error.to_string()).collect::<Vec<_>>().join("; ")
}

impl Plan {
    pub(crate) fn new(ends: Ends<'_>, len: u64) -> Self {
        let ways = rank(&[ends], len);
        let duration = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        // A host bounce is always open.
        let Ranked { way: best, seconds, .. } = ways[0];
        let candidate = |&route: &Route| match ways.iter().find(|it| route_of(it.way) == route) {
            None => Candidate { route, estimate: None, reason: obstacles(route, &[ends]) },
            Some(&Ranked { way, seconds: own, ref imports, lacks_room }) => {
                let unpaid = imports.as_ref().map_or(0.0, |imports| imports.unpaid);
                let lost = match () {
                    () if way == best => String::new(),
                    () if lacks_room => ", but keeps as many imports as it may, all in use".into(),
                    () if own >= seconds && own - unpaid < seconds => {
                        ", once more copies have paid for the import".into()
                    }
                    () if own < seconds => format!(", which is a detour beside {}", route_of(best)),
                    () => format!(", which is slower than {}", route_of(best)),
                };
                Candidate { route, estimate: Some(duration(own)), reason: describe(way, ends) + &lost }
            }
        };
        Self {
            route: route_of(best),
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
