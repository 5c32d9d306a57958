//! Packing a dispatch's buffers and constants into the argument block of a kernel in a dialect of C.

use super::signature::Parameter;
use super::variables::BINDING_ALIGNMENT;
use crate::base::Result;

/// A kernel's parameters in order, each with its offset in the argument block.
#[derive(Clone, Debug)]
pub struct ArgumentLayout(pub Vec<(usize, Parameter)>);

impl ArgumentLayout {
    /// Places `parameters` as the fields of a C struct.
    pub fn of_struct(parameters: &[Parameter]) -> Self {
        let mut layout = Self(Vec::with_capacity(parameters.len()));
        for &parameter in parameters {
            layout.0.push((layout.size().next_multiple_of(parameter.alignment() as usize), parameter));
        }
        layout
    }

    /// Where the last parameter ends.
    pub fn size(&self) -> usize {
        self.0.last().map_or(0, |(offset, parameter)| offset + parameter.size() as usize)
    }

    /// Writes the parameters into `block`, which has room for them, and leaves its other bytes alone. `bindings`
    /// gives each buffer's address and length. They and `constants` are those of a dispatch of this kernel. Core has
    /// checked that the addresses are multiples of 16, except those of [variables](super::Variables).
    #[inline]
    pub fn pack(
        &self,
        mut bindings: impl Iterator<Item = Result<(u64, u64)>>,
        mut constants: &[u8],
        block: &mut [u8],
    ) -> Result<()> {
        let mut binding = (0, 0);
        for &(offset, parameter) in &self.0 {
            let mut put = |bytes: &[u8]| block[offset..][..bytes.len()].copy_from_slice(bytes);
            match parameter {
                Parameter::Address => {
                    binding = bindings.next().transpose()?.unwrap_or_default();
                    ensure!(
                        binding.0.is_multiple_of(BINDING_ALIGNMENT),
                        InvalidUsage,
                        "a variable that is not aligned to {BINDING_ALIGNMENT} bytes cannot be bound"
                    );
                    put(&binding.0.to_ne_bytes());
                }
                Parameter::Length => put(&binding.1.to_ne_bytes()),
                Parameter::Value { size, .. } => {
                    put(constants.split_off(..size as usize).unwrap_or_default())
                }
            }
        }
        Ok(())
    }
}
