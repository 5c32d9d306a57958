//! The global variables of a native module.

use std::collections::HashMap;
use std::fmt;

use crate::api::{Buffer, Device, wrap};
use crate::base::sync::{Mutex, rank};
use crate::base::{Result, driver_call};
use crate::contract::NativeAllocation;

/// What a bound address is a multiple of: the widest type that a compiler may assume.
pub(super) const BINDING_ALIGNMENT: u64 = 16;

/// A module's variables as buffers. Each is one buffer, so that its uses are ordered.
pub struct Variables(Mutex<HashMap<String, Buffer>, rank::Registry>);

impl Variables {
    /// Starts with the buffers that the application has given for the module's `external` variables. Each of those must
    /// be defined once, by a buffer of `device`. Returns their addresses too.
    pub fn define<'a>(
        device: &Device,
        external: &[impl AsRef<str>],
        definitions: &[(&'a str, &Buffer)],
    ) -> Result<(Self, Vec<(&'a str, u64)>)> {
        let (external, mut known) = (Vec::from_iter(external.iter().map(AsRef::as_ref)), HashMap::new());
        for &(name, buffer) in definitions {
            ensure!(
                external.contains(&name),
                InvalidUsage,
                "{name:?} is none of the module's external variables, which are [{}]",
                external.join(", ")
            );
            ensure!(buffer.device() == device, InvalidUsage, "the buffer for {name:?} is another device's");
            ensure!(
                known.insert(name.to_owned(), buffer.clone()).is_none(),
                InvalidUsage,
                "{name:?} is defined twice"
            );
        }
        if let Some(name) = external.iter().find(|&&name| !known.contains_key(name)) {
            return Err(error!(
                Kernel,
                "the external variable {name:?} is not defined; give load_with a buffer for it"
            ));
        }
        let addresses = definitions.iter().map(|&(name, buffer)| Ok((name, buffer.address()?)));
        Ok((Self(Mutex::new(known)), addresses.collect::<Result<_>>()?))
    }

    /// The buffer of the variable `name`. The first time, `find` gives its memory and its size.
    ///
    /// # Safety
    /// That memory is of `device`, initialised, out of the host's reach, and part of no other buffer. The backend packs
    /// its arguments with an [`ArgumentLayout`](super::ArgumentLayout), which refuses a variable that is not aligned.
    pub unsafe fn get<A: NativeAllocation>(
        &self,
        device: &Device,
        name: &str,
        find: impl FnOnce() -> Result<(A, u64)>,
    ) -> Result<Buffer> {
        // In a child of `fork`, the lock may be held by a thread that is not there.
        drop(driver_call()?);
        if let Some(buffer) = self.0.lock().get(name) {
            return Ok(buffer.clone());
        }
        let make = || {
            let (memory, size) = super::observe(device, find())?;
            let start = memory.device_address()? & !(BINDING_ALIGNMENT - 1);
            // SAFETY: the caller vouches for the memory, and for the check of bindings that the start would get.
            unsafe { wrap(device, Box::new(memory), size, start, Some(name)) }
        };
        let buffer = make().map_err(|error| error.context(format_args!("variable {name:?}")))?;
        // Of two threads that race, both get the first one's buffer.
        let first = self.0.lock().entry(name.to_owned()).or_insert_with(|| buffer.clone()).clone();
        Ok(first)
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}
