//! A workload that uses every feature, run again with each of its driver calls failing in turn.
//!
//! The workload comes in parts, each swept on a new device, since the time grows with the square of a part's
//! length. A run must end in an error or in the right bytes, and leave nothing behind. The part then runs again
//! on the same device, unless that is lost. With `RHI_LOG=1`, each case tells how many calls it has swept.

mod driver;
mod parts;

use std::time::Duration;
use std::{fs, thread};

use crossrhi::{Device, DeviceDesc, Error, ErrorKind, Memory, Result};
use sim_hsa_control::{INTERPOSED, JOB};
use sim_model::control::Counts;

use self::driver::{Driver, Fault};
use self::parts::Bench;
use crate::check::{MIB, eventually};
use crate::{Case, Stop, Target, Verdict, require};

/// Freed memory that waits in the cache when the driver runs out. No part frees as much.
const RESERVE: u64 = 12 * MIB;

type Part = fn(&Bench<'_>) -> Result<()>;

/// When the calls start to fail, and which devices there are.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    /// Before the device is opened.
    Closed,
    /// Once it is open.
    Open,
    /// The same, on a device that can render.
    Drawing,
    /// Once it is open, and a second device of its backend beside it.
    Twinned,
    /// The same, and then with a device of each other backend.
    Paired,
}

pub(super) fn cases() -> Vec<Case> {
    macro_rules! sweeps {
        ($($part:ident: $setting:ident,)+) => {
            [$(Case::device("sweep", stringify!($part), |target| sweep(target, parts::$part, Setting::$setting))),+]
        };
    }
    let cases = sweeps! {
        opening: Closed,
        transfers: Open,
        mappings: Open,
        lists: Open,
        kernels: Open,
        images: Open,
        rendering: Drawing,
        lending: Open,
        sharing: Paired,
        mirrors: Twinned,
        direct_copies: Paired,
        staged_copies: Paired,
        bounced_copies: Twinned,
    };
    // What a failed call was to give back stays in the driver. Each run is audited by itself.
    let cases = cases.map(|case| case.per_model().leaks().timeout(Duration::from_secs(900)));
    cases.map(|case| case.environment(INTERPOSED)).into()
}

struct Sweep {
    target: Target,
    driver: Driver,
    part: Part,
    setting: Setting,
    /// The selector of the second device, if the part has one.
    peer: Option<String>,
}

fn sweep(target: &Target, part: Part, setting: Setting) -> Verdict {
    let adapters = target.registry().discover().adapters;
    let own = target.selector().split('+').next().unwrap_or_default();
    let renders = || adapters.iter().any(|at| at.selector() == own && at.info().features.rendering);
    require(setting != Setting::Drawing || renders(), "the device cannot render")?;
    let mut peers = vec![None];
    if matches!(setting, Setting::Twinned | Setting::Paired) {
        // Of its own backend, another card if there is one.
        let mut others: Vec<_> = adapters.iter().collect();
        others.retain(|adapter| setting == Setting::Paired || adapter.info().backend == target.backend());
        others.sort_by_key(|adapter| (adapter.info().backend, adapter.selector() == own));
        others.dedup_by_key(|adapter| adapter.info().backend);
        peers = others.iter().rev().map(|adapter| Some(adapter.selector().to_owned())).collect();
    }
    // The validation layer is left out: it loses track of work when a call fails.
    let staged = adapters.iter().any(|at| at.selector() == own && at.info().options.contains(&"staged"));
    let target =
        Target { selector: format!("{own}{}", if staged { "+staged" } else { "" }), ..target.clone() };
    // Adapters keep a Vulkan instance alive, which only the opening has to make anew.
    let _adapters = (setting != Setting::Closed).then_some(adapters);
    // Pages that a failed call has left registered may be the driver's next, and it then takes them for the old ones.
    // So those faults come after all others.
    for stranding in [false, true] {
        for peer in peers.iter().cloned() {
            Sweep { driver: Driver::of(&target)?, target: target.clone(), part, setting, peer }
                .all(stranding)?;
        }
    }
    Ok(())
}

impl Sweep {
    /// Every fault that [strands](Driver::strands) an object, or every other.
    fn all(&self, stranding: bool) -> Verdict {
        // The first run also makes what lasts for the process.
        let (_, calls) =
            (on_thread("the first run", || self.count())?, on_thread("counting", || self.count())?);
        let (mut runs, mut errors) = (0, 0);
        for fault in Fault::ALL {
            let places = self.driver.places(&calls, fault).into_iter();
            for (name, count) in places.filter(|(name, _)| self.driver.strands(name, fault) == stranding) {
                for nth in 1..=count {
                    let what = format!("{fault:?} at call {nth} of {name}, beside {:?}", self.peer);
                    tracing::debug!("{what}");
                    let descriptors = open_descriptors();
                    let run = || on_thread(&what, || self.run(name, nth, fault, runs));
                    let ending = self.driver.audit(name, fault, run).map_err(|stop| match stop {
                        Stop::Failed(reason) => Stop::Failed(format!("{what}: {reason}")),
                        excuse => excuse,
                    })?;
                    eventually(format_args!("no descriptor is left after {what}"), || {
                        open_descriptors() <= descriptors || self.driver.strands(name, fault)
                    });
                    // How often a wait polls differs from run to run.
                    let Some(outcome) = ending else { break };
                    (runs, errors) = (runs + 1, errors + usize::from(outcome.is_err()));
                }
            }
        }
        let (peer, calls) = (self.peer.as_deref(), calls.total());
        tracing::info!(peer, calls, runs, errors, "swept");
        assert!(errors > 0 || stranding, "none of {runs} faults has come to light");
        Ok(())
    }

    /// Opens the devices, calls `start` where the setting says, and runs the part.
    fn play(&self, devices: &mut Vec<Device>, mut start: impl FnMut(&[Device]) -> Result<()>) -> Result<()> {
        if self.setting == Setting::Closed {
            start(devices)?;
        }
        devices.push(self.driver.open(&self.target)?);
        if let Some(peer) = &self.peer {
            devices.push(self.target.registry().open(peer, &DeviceDesc::new().staging_limit(MIB))?);
        }
        if self.setting != Setting::Closed {
            start(devices)?;
        }
        (self.part)(&self.bench(&devices[0], &devices[devices.len() - 1], 1))
    }

    fn bench<'a>(&'a self, device: &'a Device, peer: &'a Device, seed: u64) -> Bench<'a> {
        Bench { target: &self.target, device, peer, seed }
    }

    /// The calls of a run in which nothing fails.
    fn count(&self) -> Verdict<Counts> {
        let mut before = Counts::default();
        self.play(&mut Vec::new(), |_| {
            before = self.driver.calls();
            Ok(())
        })?;
        Ok(self.driver.calls().since(&before))
    }

    /// Runs the part with one fault. Returns how it ended, or `None` if it never came to that call.
    fn run(&self, name: &str, nth: u64, fault: Fault, number: usize) -> Verdict<Option<Result<()>>> {
        let (mut devices, mut before) = (Vec::new(), Counts::default());
        let outcome = self.play(&mut devices, |devices| {
            if fault == Fault::Exhausted {
                devices.iter().try_for_each(|device| device.allocate(RESERVE, Memory::Device).map(drop))?;
            }
            before = self.driver.calls();
            self.driver.arm(name, nth, fault, number);
            Ok(())
        });
        let trimmed =
            devices.is_empty() || devices.iter().any(|device| device.memory_usage().cached < RESERVE);
        if outcome.is_ok() && self.driver.calls().since(&before).get(name) < nth && name != JOB {
            // The call may be among those that the devices make as they go.
            drop(devices);
            return Ok(self.driver.disarm(fault).then_some(outcome));
        }
        let struck = self.driver.disarm(fault);
        if let Err(error) = &outcome {
            assert!(struck, "nothing has failed, and yet: {error}");
            judge(error, fault, trimmed);
        }
        // Pages that have stayed registered may be the allocator's next.
        if !self.driver.strands(name, fault) {
            self.recover(&devices, fault)?;
        }
        Ok(struck.then_some(outcome))
    }

    /// Sees that the devices still work, but for one that was to be lost.
    fn recover(&self, devices: &[Device], fault: Fault) -> Verdict {
        let mut alive = Vec::new();
        for device in devices {
            match parts::opening(&self.bench(device, device, 2)).and_then(|()| device.wait_idle()) {
                Err(error) if fault == Fault::Loss && error.kind() == ErrorKind::DeviceLost => {}
                outcome => alive.push(outcome.map(|()| device)?),
            }
        }
        assert!(alive.len() + 1 >= devices.len(), "one loss has ended both devices");
        match devices {
            [device, ..] if alive.len() == devices.len() => {
                match (self.part)(&self.bench(device, &devices[devices.len() - 1], 3)) {
                    // A queue's error takes a moment to arrive.
                    Err(error) if fault == Fault::Loss && error.kind() == ErrorKind::DeviceLost => Ok(()),
                    outcome => Ok(outcome?),
                }
            }
            _ => Ok(()),
        }
    }
}

/// Holds the error that a part has ended in to its cause.
fn judge(error: &Error, fault: Fault, trimmed: bool) {
    // CUDA answers a bad descriptor with an unknown error, so the two cannot be told apart.
    let blames = error.kind() == ErrorKind::InvalidUsage && !error.to_string().starts_with("import on cuda");
    assert!(!blames, "the caller is blamed: {error}");
    match fault {
        Fault::Short => panic!("there was memory at the second try, and yet: {error}"),
        Fault::Exhausted => assert!(trimmed, "the cache is still full, and yet: {error}"),
        Fault::Broken | Fault::Loss => {}
    }
}

/// Runs `body` on a thread of its own, whose streams end with it and whose name a panic shows.
fn on_thread<T: Send>(name: &str, body: impl FnOnce() -> Verdict<T> + Send) -> Verdict<T> {
    thread::scope(|scope| {
        let thread =
            thread::Builder::new().name(name.into()).spawn_scoped(scope, body).map_err(Stop::failed)?;
        thread.join().unwrap_or_else(|_| Err(Stop::failed("the run panicked")))
    })
}

/// 0 where the system does not list them.
fn open_descriptors() -> usize {
    fs::read_dir("/proc/self/fd").map_or(0, Iterator::count)
}
