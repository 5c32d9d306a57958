//! Which cases run on which devices.

use std::fmt;

use crossrhi::{AdapterKind, Discovery, Registry, Route};
use serde::{Deserialize, Serialize};

use crate::case::Body;
use crate::run::{Driver, Job, NoOpKernel, Standin};
use crate::target::backend_of;
use crate::{Case, KernelLoader, Target, cases, kernels};

/// Set to `1`, this turns each backend's validation on, and a device that cannot validate fails.
const VALIDATE: &str = "RHI_VALIDATE";
/// The options that change how a device works, each of which makes a device of its own in the matrix.
const VARIANTS: [&str; 3] = ["staged", "jitter", "noncoherent"];
/// The variant that is left out of pairs, unless it is asked for: their number grows with the square.
const UNPAIRED: &str = "+noncoherent";
/// The variant that pairs only with its own backend, unless it is asked for. Other drivers run late by themselves.
const ALOOF: &str = "+jitter";
/// Where a case that needs no device is reported.
const HOST: &str = "cpu:0";

/// The cases, and the backends to hold to them.
///
/// Cases run in child processes, so that a crash or a hang fails one case only. Each child is the
/// same program started again: build the suite the same way every time, and call
/// [`run_tests`](Self::run_tests) or [`run_program`](Self::run_program) first thing in `main`.
#[derive(Clone, Debug)]
pub struct Suite {
    pub(crate) registry: Registry,
    pub(crate) cases: Vec<Case>,
    selectors: Option<Vec<String>>,
    kernels: Vec<(&'static str, KernelLoader)>,
}

/// What tells one row of the matrix from the others. It prints as the row's title.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RowName {
    pub(crate) suite: String,
    pub(crate) case: String,
    pub(crate) devices: Vec<String>,
}

impl fmt::Display for RowName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{} [{}]", self.suite, self.case, self.devices.join(" -> "))
    }
}

/// One row of the matrix, before it has an outcome.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) name: RowName,
    pub(crate) driver: Driver,
    /// What to run, or why it cannot run on this machine.
    pub(crate) job: Result<Job, String>,
}

/// A selector of the matrix.
struct Column {
    name: String,
    selector: String,
    driver: Driver,
    /// The adapter's backend, name and driver.
    model: Option<(&'static str, String, String)>,
}

impl Suite {
    /// The built-in cases, on every adapter of `registry`: plain, and with each of `+staged`,
    /// `+jitter` and `+noncoherent` that it offers. The last takes no part in pairs, and
    /// `+jitter` none in those of two backends.
    pub fn new(registry: Registry) -> Self {
        Self { registry, cases: cases::all(), selectors: None, kernels: Vec::new() }
            .kernels("cpu", kernels::cpu::load)
            .kernels("cuda", kernels::cuda::load)
            .kernels("hsa", kernels::hsa::load)
            .kernels("vulkan", kernels::vulkan::load)
    }

    /// Runs on these selectors, each `BACKEND[:INDEX][+OPTION...]`, and no others.
    #[must_use]
    pub fn selectors(self, selectors: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let selectors = selectors.into_iter().map(|selector| with_index(selector.as_ref())).collect();
        Self { selectors: Some(selectors), ..self }
    }

    /// Supplies a backend's test kernels. Without them, the cases that dispatch are unsupported.
    #[must_use]
    pub fn kernels(mut self, backend: &'static str, loader: KernelLoader) -> Self {
        self.kernels.retain(|(name, _)| *name != backend);
        self.kernels.push((backend, loader));
        self
    }

    /// Adds cases of the caller's own.
    #[must_use]
    pub fn cases(mut self, cases: impl IntoIterator<Item = Case>) -> Self {
        self.cases.extend(cases);
        self
    }

    pub(crate) fn target(&self, selector: &str) -> Target {
        let kernels =
            self.kernels.iter().find(|(name, _)| *name == backend_of(selector)).map(|(_, load)| *load);
        Target { registry: self.registry.clone(), selector: selector.to_owned(), kernels }
    }

    /// Each device of the matrix on this machine.
    pub(crate) fn targets(&self) -> Vec<Target> {
        self.columns(&self.registry.discover()).iter().map(|column| self.target(&column.selector)).collect()
    }

    fn columns(&self, found: &Discovery) -> Vec<Column> {
        let absent = self.absent(found);
        (self.selectors.clone().unwrap_or_else(|| every_variant(found)).into_iter())
            .filter(|name| absent.iter().all(|(backend, _)| *backend != backend_of(name)))
            .map(|name| Column::new(name, found))
            .collect()
    }

    /// Every row of the matrix on this machine.
    pub(crate) fn entries(&self) -> Vec<Entry> {
        let found = self.registry.discover();
        let absent = self.absent(&found);
        let columns = self.columns(&found);

        let mut entries = Vec::new();
        for (index, case) in self.cases.iter().enumerate() {
            let applies = |backend: &str| case.backend.is_none_or(|only| only == backend);
            let mut columns: Vec<_> =
                columns.iter().filter(|column| applies(backend_of(&column.name))).collect();
            if case.per_model {
                columns.dedup_by(|next, first| next.model.is_some() && next.model == first.model);
            }
            let paired = || {
                columns.iter().filter(|column| self.selectors.is_some() || !column.name.ends_with(UNPAIRED))
            };
            let pairs = paired().flat_map(|&src| paired().map(move |&dst| [src, dst]));
            let pairs = pairs.filter(|[src, dst]| {
                let aloof =
                    self.selectors.is_none() && (src.name.ends_with(ALOOF) || dst.name.ends_with(ALOOF));
                !aloof || backend_of(&src.name) == backend_of(&dst.name)
            });
            let entry = |on: &[&Column], route| Entry::runnable(index, case, on, route);
            match case.body {
                Body::Once(_) => {
                    entries.push(entry(&[], None).under(HOST.into()));
                    continue;
                }
                Body::Device(_) => entries.extend(columns.iter().map(|&column| entry(&[column], None))),
                Body::Pair(_) => entries.extend(pairs.map(|pair| entry(&pair, None))),
                Body::Route(_) => {
                    for pair in pairs {
                        entries.extend((0..Route::ALL.len()).map(|route| entry(&pair, Some(route))));
                    }
                }
            }
            entries.extend(absent.iter().filter(|(backend, _)| applies(backend)).map(|(backend, reason)| {
                Entry { driver: Driver::Hardware, job: Err(reason.clone()), ..entry(&[], None) }
                    .under(format!("{backend}:0"))
            }));
        }
        entries
    }

    /// The backends that were asked for and have no adapter, each with the reason.
    fn absent(&self, found: &Discovery) -> Vec<(&'static str, String)> {
        let mut absent: Vec<(&'static str, String)> = Vec::new();
        for missing in &found.missing {
            let backend = missing.backend;
            let wanted =
                self.selectors.as_ref().is_none_or(|all| all.iter().any(|one| backend_of(one) == backend));
            if !wanted || found.adapters.iter().any(|adapter| backend_of(adapter.selector()) == backend) {
                continue;
            }
            match absent.iter_mut().find(|(name, _)| *name == backend) {
                Some((_, reason)) => *reason = format!("{reason}; {}", missing.reason),
                None => absent.push((backend, missing.reason.to_string())),
            }
        }
        absent
    }
}

impl Entry {
    fn runnable(index: usize, case: &Case, on: &[&Column], route: Option<usize>) -> Self {
        let selectors = on.iter().map(|column| column.selector.clone()).collect();
        Self {
            name: RowName {
                suite: case.suite.into(),
                case: route.map_or(case.name.into(), |route| format!("{}/{}", case.name, Route::ALL[route])),
                devices: on.iter().map(|column| column.name.clone()).collect(),
            },
            driver: on.iter().map(|column| column.driver).max().unwrap_or(Driver::Software),
            job: Ok(Job { case: index, selectors, route }),
        }
    }

    /// Has a row that opens no device reported under `device`.
    fn under(mut self, device: String) -> Self {
        self.name.devices = vec![device];
        self
    }
}

impl Column {
    fn new(name: String, found: &Discovery) -> Self {
        let adapter =
            found.adapters.iter().find(|adapter| name.split('+').next() == Some(adapter.selector()));
        let info = adapter.map(|adapter| adapter.info());
        let software = info.is_some_and(|info| matches!(info.kind, AdapterKind::Cpu | AdapterKind::Software));
        let validate = info.is_some_and(|info| info.options.contains(&"validate"))
            && std::env::var_os(VALIDATE).is_some_and(|value| value == "1");
        Self {
            selector: if validate { format!("{name}+validate") } else { name.clone() },
            driver: match Standin::of(backend_of(&name)) {
                _ if backend_of(&name) == "vulkan" && NoOpKernel::find().is_some() => Driver::NoOp,
                Some(standin) if standin.is_in_place() => Driver::Emulated,
                _ if software => Driver::Software,
                _ => Driver::Hardware,
            },
            model: info.map(|info| (info.backend, info.name.clone(), info.driver.clone())),
            name,
        }
    }
}

fn every_variant(found: &Discovery) -> Vec<String> {
    let mut selectors = Vec::new();
    for adapter in &found.adapters {
        selectors.push(adapter.selector().to_owned());
        let offered = VARIANTS.iter().filter(|option| adapter.info().options.contains(option));
        selectors.extend(offered.map(|option| format!("{}+{option}", adapter.selector())));
    }
    selectors.sort();
    selectors
}

fn with_index(selector: &str) -> String {
    let selector = selector.trim().to_ascii_lowercase();
    let (backend, rest) = selector.split_at(backend_of(&selector).len());
    if rest.starts_with(':') { selector.clone() } else { format!("{backend}:0{rest}") }
}
