//! Gives each test a process of its own, and shortens the common calls. Handles and addresses are all `u64`.

use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, slice, thread};

use libloading::Library;
use sim_hsa_control::Emulator;

pub(crate) const POISON: u8 = 0xDB;
// Flags of a pool.
pub(crate) const KERNARG: u32 = 3;
pub(crate) const FINE: u32 = 2;
pub(crate) const COARSE: u32 = 4;

/// Calls a function of ROCr or of the stand-in, and gives its status.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {
        $crate::rig::call(stringify!($function), &[$($argument as u64),*])
    };
}

/// Calls a function, and requires success.
macro_rules! ok {
    ($function:ident $arguments:tt) => {
        assert_eq!(status!($function $arguments), 0, stringify!($function))
    };
}

/// Calls a function whose last parameter takes its result, and gives that result.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = 0u64;
        ok!($function($($argument,)* &raw mut out));
        out
    }};
}

/// Defines tests, which only run when asked for.
macro_rules! tests {
    ($(fn $name:ident() $body:block)+) => {$(
        #[test]
        #[ignore = "needs ROCr and the stand-in: `cargo xtask test` runs it"]
        fn $name() {
            $crate::rig::alone(|| $body);
        }
    )+};
}

/// Runs the calling test in a child process, where it must leave no misuse that it has not [`caught`]. One
/// process will not do for all: ROCr 6.1 uses freed memory when it shuts down after a queue has existed.
pub(crate) fn alone(body: fn()) {
    const CHILD: &str = "SIM_HSA_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        body();
        caught(&[]);
        return;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--ignored", "--exact", "--nocapture", thread::current().name().unwrap()]).env(CHILD, "1");
    let settings = ["DEVICES", "PEER", "QUEUES", "PCIE_ATOMICS", "SVM", "EXECUTABLE_ARGUMENTS"];
    for name in settings {
        child.env_remove(format!("SIM_HSA_{name}"));
    }
    // ROCr 6.1.0 corrupts the heap if one of its threads ends before it has been given an affinity.
    child.env_remove("HSA_FORCE_SDMA_SIZE").env("HSA_OVERRIDE_CPU_AFFINITY_DEBUG", "0");
    let output = child.output().unwrap();
    let [out, error] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && out.contains(" 1 passed"), "{}\n{out}\n{error}", output.status);
}

/// The address of a value, as an argument.
pub(crate) fn at<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).cast::<u8>() as u64
}

// SAFETY: loading ROCr has no preconditions.
static ROCR: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libhsa-runtime64.so.1") }.unwrap());

pub(crate) fn has(name: &str) -> bool {
    // SAFETY: the symbol is not used.
    unsafe { ROCR.get::<*const ()>(name) }.is_ok()
}

/// Calls a function whose parameters are all integers or pointers.
pub(crate) fn call(name: &str, arguments: &[u64]) -> u32 {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u32;
    let [a, b, c, d, e, f, g, h, i, j] =
        std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: on x86-64 a callee ignores arguments that it lacks. The tests pass pointers to their own live
    // values, or addresses that the emulator refuses.
    unsafe { ROCR.get::<Function>(name).unwrap()(a, b, c, d, e, f, g, h, i, j) }
}

pub(crate) fn emulator() -> &'static Emulator {
    Emulator::find().expect("libhsakmt.so.1 is not the stand-in")
}

/// Requires that exactly these kinds of misuse have been seen, and returns their messages.
#[track_caller]
pub(crate) fn caught(kinds: &[&str]) -> String {
    let misuse = emulator().take_misuse();
    assert_eq!(misuse.iter().map(|entry| &entry.kind).collect::<Vec<_>>(), kinds, "{misuse:#?}");
    misuse.into_iter().map(|entry| entry.message).collect()
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_micros(100));
    }
}

/// Long enough for the GPUs to run what they can, on a machine that is not busy.
pub(crate) fn pause() {
    thread::sleep(Duration::from_millis(20));
}

pub(crate) fn signal(value: i64) -> u64 {
    get!(hsa_signal_create(value, 0, 0))
}

pub(crate) fn load(signal: u64) -> i32 {
    status!(hsa_signal_load_scacquire(signal)) as i32
}

pub(crate) fn store(signal: u64, value: i64) {
    status!(hsa_signal_store_screlease(signal, value));
}

/// Sleeps until a signal is 0. It fails if no event wakes it.
#[track_caller]
pub(crate) fn wait(signal: u64) {
    let (start, limit) = (Instant::now(), Duration::from_secs(30));
    assert_eq!(status!(hsa_signal_wait_scacquire(signal, 0, 0, limit.as_nanos(), 0)), 0);
    assert!(start.elapsed() < limit - Duration::from_secs(1), "nothing woke the waiter");
}

/// Host memory that no GPU is writing.
pub(crate) fn bytes(address: u64, size: usize) -> &'static mut [u8] {
    // SAFETY: the tests pass their own allocations, and keep the slice only while the GPUs leave them alone.
    unsafe { slice::from_raw_parts_mut(address as *mut u8, size) }
}

pub(crate) fn noise(size: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(size as u64);
    (0..size).map(|_| rng.u8(..)).collect()
}

extern "C" fn push(handle: u64, list: &mut Vec<u64>) -> u32 {
    list.push(handle);
    0
}

/// The agent and the address of the last memory fault.
static FAULT: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

extern "C" fn on_fault(&[_, agent, address]: &[u64; 3]) -> u32 {
    FAULT[1].store(address, SeqCst);
    FAULT[0].store(agent, SeqCst);
    0
}

/// ROCr, started, with a handler for memory faults.
pub(crate) struct Rig {
    pub(crate) cpu: u64,
    pub(crate) gpus: Vec<u64>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(&[])
    }

    pub(crate) fn with(settings: &[(&str, u64)]) -> Self {
        for (name, value) in settings {
            // SAFETY: the process has one test, and ROCr is not running yet.
            unsafe { env::set_var(name, value.to_string()) };
        }
        ok!(hsa_init());
        ok!(hsa_amd_register_system_event_handler(on_fault as *const (), 0));
        let mut agents = Vec::<u64>::new();
        ok!(hsa_iterate_agents(push as *const (), &raw mut agents));
        Self { cpu: agents.remove(0), gpus: agents }
    }

    /// Waits for a memory fault, and returns its agent and address.
    pub(crate) fn fault(&self) -> [u64; 2] {
        eventually(|| FAULT[0].load(SeqCst) != 0);
        FAULT.each_ref().map(|word| word.load(SeqCst))
    }

    pub(crate) fn pool(&self, agent: u64, flags: u32) -> u64 {
        let mut pools = Vec::<u64>::new();
        ok!(hsa_amd_agent_iterate_memory_pools(agent, push as *const (), &raw mut pools));
        pools.into_iter().find(|&pool| get!(hsa_amd_memory_pool_get_info(pool, 1)) == flags.into()).unwrap()
    }

    /// Memory that only its owner reaches.
    pub(crate) fn allocate(&self, agent: u64, flags: u32, size: usize) -> u64 {
        get!(hsa_amd_memory_pool_allocate(self.pool(agent, flags), size, 0))
    }

    pub(crate) fn allow(&self, gpus: &[u64], address: u64) {
        ok!(hsa_amd_agents_allow_access(gpus.len(), at(gpus), 0, address));
    }

    pub(crate) fn device(&self, gpu: usize, size: usize) -> u64 {
        self.allocate(self.gpus[gpu], COARSE, size)
    }

    /// Host memory with these contents, which every GPU reaches.
    pub(crate) fn host(&self, contents: &[u8]) -> u64 {
        let address = self.allocate(self.cpu, FINE, contents.len());
        self.allow(&self.gpus, address);
        bytes(address, contents.len()).copy_from_slice(contents);
        address
    }

    /// Starts a copy between an address of one agent and one of another, and returns its signal.
    pub(crate) fn copy(&self, from: (u64, u64), to: (u64, u64), size: usize, after: &[u64]) -> u64 {
        let (done, list) = (signal(1), if after.is_empty() { 0 } else { at(after) });
        ok!(hsa_amd_memory_async_copy(to.1, to.0, from.1, from.0, size, after.len(), list, done));
        done
    }

    /// Starts a copy from the host to GPU 0.
    pub(crate) fn upload(&self, host: u64, device: u64, size: usize, after: &[u64]) -> u64 {
        self.copy((self.cpu, host), (self.gpus[0], device), size, after)
    }

    /// Reads memory that a GPU reaches, once `after` is over.
    pub(crate) fn read(&self, gpu: usize, address: u64, size: usize, after: &[u64]) -> Vec<u8> {
        let host = self.host(&vec![0; size]);
        wait(self.copy((self.gpus[gpu], address), (self.cpu, host), size, after));
        bytes(host, size).to_vec()
    }
}
