//! Doorbells, and the sleep that they end.
//!
//! ROCr rings with a plain store. Polling for it would burn a core or answer late, and would miss all but the
//! last of several. So the doorbells' page is unmapped as far as the program can tell: the store faults, and
//! the handler takes the value from the register, wakes the engine and steps over the instruction.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;
use std::{mem, slice};

const COUNT: usize = 512;

struct Slot {
    taken: AtomicBool,
    /// One more than the highest value stored, or 0.
    beyond: AtomicU64,
    rings: AtomicU64,
}

static SLOTS: [Slot; COUNT] =
    [const { Slot { taken: AtomicBool::new(false), beyond: AtomicU64::new(0), rings: AtomicU64::new(0) } };
        COUNT];

/// Changes whenever the engine has something new to look at.
static NEWS: AtomicU32 = AtomicU32::new(0);
static ASLEEP: AtomicBool = AtomicBool::new(false);

struct Trap {
    page: usize,
    /// Gets the faults that are no doorbell.
    previous: libc::sigaction,
}

static TRAP: OnceLock<Trap> = OnceLock::new();

/// One queue's doorbell.
pub(crate) struct Doorbell(usize);

impl Doorbell {
    /// `None` if all are taken.
    pub(crate) fn new() -> Option<Self> {
        let index = SLOTS.iter().position(|slot| !slot.taken.swap(true, SeqCst))?;
        SLOTS[index].beyond.store(0, SeqCst);
        SLOTS[index].rings.store(0, SeqCst);
        Some(Self(index))
    }

    /// Where the program stores.
    pub(crate) fn address(&self) -> u64 {
        (TRAP.get_or_init(install).page + 8 * self.0) as u64
    }

    /// How often it was rung since this was last called, and the highest value ever. `None` for not at all.
    pub(crate) fn take(&self) -> Option<(u64, u64)> {
        let slot = &SLOTS[self.0];
        let rings = slot.rings.swap(0, SeqCst);
        (rings > 0).then(|| (rings, slot.beyond.load(SeqCst).saturating_sub(1)))
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        SLOTS[self.0].taken.store(false, SeqCst);
    }
}

/// A number that changes with each ring and each [`wake`].
pub(crate) fn news() -> u32 {
    NEWS.load(SeqCst)
}

/// Ends the engine's [`sleep`]. It is safe in a signal handler.
pub(crate) fn wake() {
    NEWS.fetch_add(1, SeqCst);
    if ASLEEP.swap(false, SeqCst) {
        // SAFETY: the word is a static. Waking cannot fail, so it leaves `errno` alone.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                NEWS.as_ptr(),
                libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG,
                i32::MAX,
            )
        };
    }
}

/// Sleeps while [`news`] is `seen`, for `limit` at the most.
pub(crate) fn sleep(seen: u32, limit: Option<Duration>) {
    let limit = limit
        .map(|time| libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() });
    let limit = limit.as_ref().map_or(null(), std::ptr::from_ref);
    ASLEEP.store(true, SeqCst);
    // SAFETY: the word is a static, and the limit is null or live.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            NEWS.as_ptr(),
            libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
            seen,
            limit,
        )
    };
    ASLEEP.store(false, SeqCst);
}

fn install() -> Trap {
    // SAFETY: maps a new page, and sets a handler of the type that `SA_SIGINFO` asks for.
    unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let page = libc::mmap(null_mut(), 8 * COUNT, libc::PROT_NONE, flags, -1, 0);
        assert!(page != libc::MAP_FAILED, "cannot map the doorbells: {}", std::io::Error::last_os_error());
        let (mut action, mut previous): (libc::sigaction, _) = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        // Not on the alternate stack: Rust unmaps the main thread's as soon as any thread calls `exit`. So a stack
        // overflow is a plain SIGSEGV here, without Rust's message.
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGSEGV, &action, &mut previous);
        Trap { page: page as usize, previous }
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // Until `install` returns, the instruction just faults again.
    let Some(trap) = TRAP.get() else { return };
    // SAFETY: the kernel passes this thread's fault and registers.
    let (address, registers) =
        unsafe { ((*info).si_addr() as usize, &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
    if let Some(slot) = SLOTS.get(address.wrapping_sub(trap.page) / 8)
        // SAFETY: the instruction has just run, and more code follows it.
        && let Some((register, length)) = decode(unsafe { slice::from_raw_parts(registers[libc::REG_RIP as usize] as *const u8, 4) })
    {
        slot.beyond.fetch_max((registers[register as usize] as u64).saturating_add(1), SeqCst);
        slot.rings.fetch_add(1, SeqCst);
        registers[libc::REG_RIP as usize] += length;
        return wake();
    }
    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: a handler is only called with the type that its flags name. Any other action is put back, and
    // meets the fault when the instruction runs again.
    unsafe {
        if trap.previous.sa_flags & libc::SA_SIGINFO != 0 && trap.previous.sa_sigaction > libc::SIG_IGN {
            mem::transmute::<usize, Handler>(trap.previous.sa_sigaction)(signal, info, context);
        } else {
            libc::sigaction(signal, &trap.previous, null_mut());
        }
    }
}

/// The source register and the length of a 64-bit `mov` to memory. `None` for any other instruction.
fn decode(code: &[u8]) -> Option<(c_int, i64)> {
    use libc::*;
    const REGISTERS: [c_int; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10,
        REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    let &[rex @ 0x48..=0x4f, 0x89, operands, index] = code else { return None };
    let indexed = operands & 7 == 4;
    let base = if indexed { index & 7 } else { operands & 7 };
    let displacement = match (operands >> 6, base) {
        (0, 5) | (2, _) => 4,
        (0, _) => 0,
        (1, _) => 1,
        _ => return None,
    };
    Some((REGISTERS[usize::from((rex & 4) << 1 | operands >> 3 & 7)], 3 + i64::from(indexed) + displacement))
}

#[cfg(test)]
mod tests {
    use std::arch::asm;

    use super::*;

    #[test]
    fn every_form_of_store_rings_once_with_its_value() {
        let doorbell = Doorbell::new().unwrap();
        let address = doorbell.address();
        assert_eq!(doorbell.take(), None);
        macro_rules! ring {
            ($($code:literal, $base:tt, $source:tt, $value:literal;)+) => {$(
                // SAFETY: the store is to a doorbell.
                unsafe { asm!($code, in($base) address, in($source) $value as u64, in("rcx") 1u64) };
                assert_eq!(doorbell.take(), Some((1, $value)), $code);
            )+};
        }
        ring! {
            "mov [rax], rsi", "rax", "rsi", 0;
            "mov [r12], r9", "r12", "r9", 1;
            "mov [r13], rdx", "r13", "rdx", 2;
            "mov [rdi + 8 * rcx - 8], r15", "rdi", "r15", 3;
            "mov [r8 + rcx - 1], rax", "r8", "rax", 0x1_0000_0000;
        }
    }

    #[test]
    fn other_instructions_are_not_taken_for_a_ring() {
        let (load, narrow_store, between_registers) =
            ([0x48, 0x8b, 0, 0], [0x41, 0x89, 0, 0], [0x48, 0x89, 0xc0, 0]);
        assert_eq!([load, narrow_store, between_registers].map(|code| decode(&code)), [None; 3]);
        assert_eq!(decode(&[0x48, 0x89, 0xb0, 0]), Some((libc::REG_RSI, 7)));
    }
}
