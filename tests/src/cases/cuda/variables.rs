//! A module's kernels and variables.

use crossrhi::Access::{Read, ReadWrite};
use crossrhi::cuda::{KernelDesc, Module};
use crossrhi::{Buffer, Device, Dispatch, ErrorKind, Memory};

use crate::cases::gate::submit;
use crate::check::{fails, refused};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    let cases = cases!["cuda":
        device(every_kind_of_image_lists_its_kernels_and_variables),
        device(variables_are_buffers_in_the_order),
        device(modules_share_a_variable_that_a_buffer_defines),
    ];
    cases.into_iter().map(Case::per_model).collect()
}

const VARIABLES: &[u8] = include_bytes!("../../../kernels/variables.ptx");
/// For `sm_90`, which other cards refuse.
const CUBIN: &[u8] = include_bytes!("../../../kernels/variables.cubin");
const FATBIN: &[u8] = include_bytes!("../../../kernels/saxpy_image.fatbin");
const EXTERNAL: &[u8] = include_bytes!("../../../kernels/external.ptx");

fn load(device: &Device, image: &[u8], definitions: &[(&str, &Buffer)]) -> crossrhi::Result<Module> {
    // SAFETY: NVIDIA's tools wrote each image, and the cases give `totals` as many elements as they use.
    unsafe { Module::load_with(device, image, definitions) }
}

fn every_kind_of_image_lists_its_kernels_and_variables(target: &Target) -> Verdict {
    let device = target.open()?;
    let images = if super::simulator().is_ok() { &[VARIABLES, CUBIN][..] } else { &[VARIABLES] };
    for image in images {
        let module = load(&device, image, &[])?;
        assert_eq!(module.kernels()?, ["empty", "use_globals"]);
        assert_eq!(module.variables()?, ["counter", "scale", "table"]);
    }
    let module = load(&device, FATBIN, &[])?;
    assert_eq!((module.kernels()?, module.variables()?), (vec!["saxpy"], vec![]));
    Ok(())
}

fn variables_are_buffers_in_the_order(target: &Target) -> Verdict {
    let device = target.open()?;
    let module = load(&device, VARIABLES, &[])?;
    let (counter, table, scale) =
        (module.variable("counter")?, module.variable("table")?, module.variable("scale")?);
    assert_eq!((counter.to_vec::<u32>()?, table.to_vec::<u32>()?), (vec![0], vec![10, 20, 30, 40]));
    fails(module.variable("empty"), ErrorKind::Kernel, &["empty", "no such variable"]);

    // SAFETY: it touches `out` and the three variables.
    let kernel = unsafe { module.kernel(&KernelDesc::new("use_globals", [4, 1, 1]).pointer(ReadWrite)) }?;
    let variables = device.new_buffer_set([(&counter, ReadWrite), (&table, Read), (&scale, Read)])?;
    module.clone().variable("table")?.upload(4, &[21u32])?;
    counter.upload(0, &[100u32])?;
    scale.upload(0, &[2u32])?;
    let out = device.allocate(32, Memory::Device)?;
    submit(&device, |list| {
        list.dispatch_with(&Dispatch::new(&kernel, [2, 1, 1]).buffer(&out).reaching(&variables))
    })?;
    assert_eq!(out.to_vec::<u32>()?, [20, 42, 60, 80].repeat(2));
    assert_eq!(
        load(&device, VARIABLES, &[])?.variable("counter")?.to_vec::<u32>()?,
        [0],
        "another module has its own"
    );
    drop((module, kernel, variables, table, scale));
    assert_eq!(counter.to_vec::<u32>()?, [108]);
    Ok(())
}

fn modules_share_a_variable_that_a_buffer_defines(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (totals, foreign) = (device.allocate(16, Memory::Device)?, other.allocate(16, Memory::Device)?);
    let set = device.new_buffer_set([(&totals, ReadWrite)])?;
    for amount in [10u32, 5] {
        let module = load(&device, EXTERNAL, &[("totals", &totals)])?;
        assert_eq!(
            (module.variables()?, module.variable("totals")?.address()?),
            (vec!["totals"], totals.address()?)
        );
        // SAFETY: three threads touch the four elements of `totals`.
        let kernel = unsafe { module.kernel(&KernelDesc::new("accumulate", [3, 1, 1]).value::<u32>()) }?;
        submit(&device, |list| {
            list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).constants(&amount).reaching(&set))
        })?;
    }
    assert_eq!(totals.to_vec::<u32>()?, [6, 15, 15, 15]);

    fails(load(&device, EXTERNAL, &[]), ErrorKind::Kernel, &["totals", "not defined"]);
    refused(load(&device, EXTERNAL, &[("total", &totals)]), &["\"total\"", "[totals]"]);
    refused(load(&device, EXTERNAL, &[("totals", &totals); 2]), &["twice"]);
    refused(load(&device, EXTERNAL, &[("totals", &foreign)]), &["another device"]);
    fails(load(&device, FATBIN, &[("totals", &totals)]), ErrorKind::Unsupported, &["PTX"]);
    Ok(())
}
