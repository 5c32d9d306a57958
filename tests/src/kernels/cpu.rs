//! The test kernels as Rust closures.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use crossrhi::cpu::{Group, atomics, chunks, kernel, read};
use crossrhi::{Device, Kernel, Result};

use super::{GROUP_SIZE, TestKernel, churn};

const CHUNK: usize = GROUP_SIZE as usize;

/// The elements of a whole binding that `group` handles.
fn part<T>(whole: &[T], group: Group) -> impl Iterator<Item = &T> {
    whole.iter().skip(group.index() * CHUNK).take(CHUNK)
}

pub(crate) fn load(device: &Device, which: TestKernel) -> Option<Result<Kernel>> {
    let words = || chunks::<u32>(CHUNK as _);
    Some(match which {
        TestKernel::Add => kernel(device, "add", (read::<u32>(), words()), |group, (src, dst), c: &u32| {
            dst.iter_mut().zip(part(src, group)).for_each(|(to, from)| *to = from.wrapping_add(*c));
        }),
        TestKernel::Affine => kernel(device, "affine", (words(),), |_, (data,), &[m, c]: &[u32; 2]| {
            data.iter_mut().for_each(|x| *x = x.wrapping_mul(m).wrapping_add(c));
        }),
        TestKernel::Churn => kernel(device, "churn", (words(),), |_, (data,), &n: &u32| {
            data.iter_mut().for_each(|x| *x = (0..n).fold(*x, |x, _| churn(x)));
        }),
        TestKernel::Grid => kernel(device, "grid", (chunks::<u32>(1),), |group: Group, (out,), _: &()| {
            let [x, y, z] = group.id;
            out.iter_mut().for_each(|cell| *cell = cell.wrapping_add(1 + x + (y << 10) + (z << 20)));
        }),
        TestKernel::Histogram => {
            let bindings = (read::<u32>(), atomics::<AtomicU32>());
            kernel(device, "histogram", bindings, |group, (values, bins), _: &()| {
                for &value in part(values, group) {
                    bins[value as usize % bins.len()].fetch_add(1, Ordering::Relaxed);
                }
            })
        }
        TestKernel::Follow => {
            kernel(device, "follow", (read::<u64>(), words()), |group, (table, out), c: &u32| {
                for (to, &address) in out.iter_mut().zip(part(table, group)) {
                    // SAFETY: cases pass distinct, aligned addresses in buffers that the dispatch declares as writable.
                    let word = unsafe { &mut *ptr::with_exposed_provenance_mut::<u32>(address as usize) };
                    *to = *word;
                    *word = word.wrapping_add(*c);
                }
            })
        }
    })
}
