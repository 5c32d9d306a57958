//! Image tables, which bindless code indexes.

use std::thread;

use crossrhi::{
    Buffer, CommandList, CompileDesc, Device, Dispatch, ErrorKind, Filter, Format, Image, ImageDesc,
    ImageTable, ImageTableDesc, Kernel, Memory, ResourceSet, ResourceSetDesc, SamplerDesc, Scalar,
    reflect::ViewKind,
};
use sim_vulkan_control::{Card, Scope};

use super::probe::RGBA;
use super::{compile, open_textured, set};
use crate::cases::gate::{hold, submit};
use crate::cases::wgsl::try_compile;
use crate::check::{eventually, fails, refused};
use crate::{Case, Stop, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(empty_slots_and_indices_past_the_last_read_as_zeros),
        device(a_submission_sees_the_slots_and_the_texels_of_its_time),
        device(a_write_and_a_read_through_a_table_are_ordered_in_one_list),
        device(poison_passes_through_a_table_until_its_slot_changes),
        device(slots_change_while_other_threads_submit),
        device(only_the_slots_that_change_are_written_to_the_driver),
        device(what_does_not_suit_a_table_is_refused),
        device(a_device_without_tables_says_so),
    ]
}

const READ: &str = "
    enable wgpu_binding_array;
    @group(0) @binding(0) var<storage> slots: array<u32>;
    @group(0) @binding(1) var<storage, read_write> reds: array<u32>;
    @group(1) @binding(0) var nearest: sampler;
    @group(1) @binding(1) var table: binding_array<texture_2d<f32>>;
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
        reds[i] = u32(round(255 * textureSampleLevel(table[slots[i]], nearest, vec2(0.5), 0).r));
    }";

/// A table, and a kernel that reads the red of eight of its slots.
struct Reader {
    device: Device,
    table: ImageTable,
    set: ResourceSet,
    kernel: Kernel,
}

impl Reader {
    fn open(target: &Target, slots: u32) -> Verdict<Self> {
        let device = open_textured(target)?;
        require(device.info().features.image_tables, "the device lacks the feature image_tables")?;
        require(device.info().limits.max_table_slots >= slots, "the device's tables are too short")?;
        let table = device.new_image_table(&ImageTableDesc::new(slots).label("materials"))?;
        let sampler = device.new_sampler(&SamplerDesc::new(Filter::Nearest))?;
        let set = set(&device, ResourceSetDesc::new().sampler(0, &sampler).table(1, &table))?;
        Ok(Self { kernel: compile(&device, READ)?, device, table, set })
    }

    fn image(&self, red: u8) -> Verdict<Image> {
        let image = self.device.new_image(&ImageDesc::d2(RGBA, [1, 1]).storage().label("bricks"))?;
        image.upload(&[red, 0, 0, 0])?;
        Ok(image)
    }

    /// Returns the buffer that the reds go to.
    fn record(&self, list: &mut CommandList, slots: [u32; 8]) -> crossrhi::Result<Buffer> {
        let (slots, reds) =
            (self.device.buffer_from(&slots, Memory::Device)?, self.device.allocate(32, Memory::Device)?);
        let own = self.device.new_resource_set(&ResourceSetDesc::new().buffer(0, &slots).buffer(1, &reds))?;
        list.dispatch_with(&Dispatch::new(&self.kernel, [1; 3]).resources(0, &own).resources(1, &self.set))?;
        Ok(reds)
    }

    fn read(&self, slots: [u32; 8]) -> crossrhi::Result<Vec<u32>> {
        let mut list = self.device.command_list();
        let reds = self.record(&mut list, slots)?;
        self.device.stream()?.submit(&list)?;
        reds.to_vec()
    }
}

const FIRST: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

fn empty_slots_and_indices_past_the_last_read_as_zeros(target: &Target) -> Verdict {
    let (reader, slots) = (Reader::open(target, 1024)?, [0, 1, 31, 32, 1023, 1024, 5000, u32::MAX]);
    assert_computed_eq!(reader.read(slots)?, [0; 8]);
    [(0, 10), (31, 20), (32, 30), (1023, 40)]
        .into_iter()
        .try_for_each(|(slot, red)| Verdict::Ok(reader.table.set(slot, &reader.image(red)?)?))?;
    assert_computed_eq!(reader.read(slots)?, [10, 0, 20, 30, 40, 0, 0, 0]);
    reader.table.clear(31)?;
    // A new image has zeros, as anywhere else.
    reader.table.set(32, &reader.device.new_image(&ImageDesc::d2(RGBA, [8, 8]).mips(2))?)?;
    assert_computed_eq!(reader.read(slots)?, [10, 0, 0, 0, 40, 0, 0, 0]);
    Ok(())
}

fn a_submission_sees_the_slots_and_the_texels_of_its_time(target: &Target) -> Verdict {
    let reader = Reader::open(target, 8)?;
    let (Reader { device, table, .. }, kept) = (&reader, reader.image(1)?);
    table.set(0, &kept)?;
    table.set(1, &reader.image(2)?)?;
    // After this the table knows that both images are idle.
    (0..2).try_for_each(|_| reader.read(FIRST).map(drop))?;
    let (mut held, mut gates) = (Vec::new(), Vec::new());
    for round in 1..7 {
        gates.push(hold(device, |list| reader.record(list, FIRST).map(|reds| held.push(reds)))?.0);
        kept.upload(&[round * 10 + 1, 0, 0, 0])?;
        table.set(1, &reader.image(round * 10 + 2)?)?;
    }
    // An image that has left the table is still written after the work that saw it there.
    table.clear(0)?;
    kept.upload(&[99u8; 4])?;
    gates.into_iter().rev().for_each(|gate| gate.signal());
    for (round, reds) in (0..).zip(held) {
        assert_computed_eq!(reds.to_vec::<u32>()?[..3], [round * 10 + 1, round * 10 + 2, 0]);
    }
    assert_computed_eq!(reader.read(FIRST)?[..2], [0, 62]);

    let device = device.clone();
    drop((reader, kept));
    eventually("the table's images are freed", || device.memory_report().unwrap().now.buffers == 0);
    Ok(())
}

fn a_write_and_a_read_through_a_table_are_ordered_in_one_list(target: &Target) -> Verdict {
    let reader = Reader::open(target, 8)?;
    let image = reader.device.new_image(&ImageDesc::d2(RGBA, [4, 4]))?;
    reader.table.set(2, &image)?;
    let (mut list, mut all) = (reader.device.command_list(), Vec::new());
    for red in [0.2, 0.4] {
        list.clear_image(&image, [red; 4])?;
        all.push(reader.record(&mut list, FIRST)?);
    }
    list.clear_image(&image, [1.0; 4])?;
    for _ in 0..2 {
        reader.device.new_stream()?.submit(&list)?;
        assert_computed_eq!(
            [all[0].to_vec::<u32>()?[2], all[1].to_vec::<u32>()?[2], reader.read(FIRST)?[2]],
            [51, 102, 255]
        );
    }
    Ok(())
}

fn poison_passes_through_a_table_until_its_slot_changes(target: &Target) -> Verdict {
    let reader = Reader::open(target, 8)?;
    let image = reader.image(1)?;
    reader.table.set(5, &image)?;
    (0..2).try_for_each(|_| reader.read(FIRST).map(drop))?;
    drop(hold(&reader.device, |list| list.clear_image(&image, [1.0; 4]))?);
    (0..2).for_each(|_| drop(fails(reader.read(FIRST), ErrorKind::Cancelled, &[])));
    reader.table.set(5, &reader.image(7)?)?;
    assert_computed_eq!(reader.read(FIRST)?[5], 7);
    Ok(())
}

fn slots_change_while_other_threads_submit(target: &Target) -> Verdict {
    let reader = Reader::open(target, 8)?;
    let own_slot = |slot: u32| -> Verdict {
        for red in 1..30u8 {
            let image = reader.image(0)?;
            reader.table.set(slot, &image)?;
            image.upload(&[red; 4])?;
            assert_computed_eq!(reader.read(FIRST)?[slot as usize], u32::from(red));
        }
        Ok(())
    };
    thread::scope(|scope| {
        [0, 1, 2]
            .map(|slot| scope.spawn(move || own_slot(slot)))
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

fn only_the_slots_that_change_are_written_to_the_driver(target: &Target) -> Verdict {
    let card = Card::find().ok_or_else(|| Stop::unsupported("only the simulated card counts its calls"))?;
    let reader = Reader::open(target, 2000)?;
    let (image, mut list) = (reader.image(9)?, reader.device.command_list());
    let reds = reader.record(&mut list, [1500; 8])?;
    for (slots, writes) in [(0..0, 2005), (0..0, 0), (1498..1501, 3), (0..0, 0)] {
        let before = card.calls(Scope::Process);
        slots.into_iter().try_for_each(|slot| reader.table.set(slot, &image))?;
        reader.device.stream()?.submit(&list)?;
        reader.device.wait_idle()?;
        assert_eq!(card.calls(Scope::Process).since(&before).get("vkUpdateDescriptorSets"), writes);
    }
    assert_eq!(reds.to_vec::<u32>()?, [9; 8]);
    Ok(())
}

fn what_does_not_suit_a_table_is_refused(target: &Target) -> Verdict {
    let (reader, other) = (Reader::open(target, 8)?, Reader::open(target, 8)?);
    let (Reader { device, table, .. }, image) = (&reader, reader.image(1)?);
    refused(device.new_image_table(&ImageTableDesc::new(u32::MAX)), &["max_table_slots"]);
    refused(table.set(8, &image), &["slot 8", "\"materials\"", "8 slots"]);
    refused(table.set(0, &other.image(1)?), &["another device"]);
    refused(table.set(0, &device.new_image(&ImageDesc::d2(Format::R8Uint, [1, 1]))?), &["R8Uint"]);
    refused(table.set(0, &device.new_image(&ImageDesc::d3(RGBA, [2; 3]))?), &["D3"]);

    let sampler = device.new_sampler(&SamplerDesc::new(Filter::Nearest))?;
    let cubes = device.new_image_table(&ImageTableDesc::new(1).kind(ViewKind::Cube).scalar(Scalar::Uint))?;
    let with_sampler = || ResourceSetDesc::new().sampler(0, &sampler);
    for (desc, cause) in
        [(with_sampler().table(1, &cubes), "Cube"), (with_sampler().image(1, &image), "image table")]
    {
        let (device, table, kernel) = (device.clone(), table.clone(), reader.kernel.clone());
        let wrong = Reader { set: set(&device, desc)?, device, table, kernel };
        refused(wrong.read(FIRST), &["\"table\" (set 1, binding 1)", cause]);
    }
    refused(
        try_compile(
            device,
            &CompileDesc::new(&READ.replace("@binding(0) var nearest", "@binding(7) var nearest")),
        )?,
        &["last binding"],
    );

    let copy = "enable wgpu_binding_array;
        @group(0) @binding(0) var copy: texture_storage_2d<rgba8unorm, write>;
        @group(0) @binding(1) var table: binding_array<texture_2d<f32>>;
        @compute @workgroup_size(1) fn main() { textureStore(copy, vec2(0), textureLoad(table[0], vec2(0), 0)); }";
    let (copy, both) =
        (compile(device, copy)?, set(device, ResourceSetDesc::new().image(0, &image).table(1, table))?);
    let mut list = device.command_list();
    list.dispatch_with(&Dispatch::new(&copy, [1; 3]).resources(0, &both))?;
    table.set(3, &image)?;
    refused(device.stream()?.submit(&list), &["\"bricks\"", "\"materials\"", "cannot write it"]);
    table.clear(3)?;
    submit(device, |list| list.dispatch_with(&Dispatch::new(&copy, [1; 3]).resources(0, &both)))?;
    assert_computed_eq!(image.to_vec::<u8>()?, [0; 4]);
    Ok(())
}

fn a_device_without_tables_says_so(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    require(!device.info().features.image_tables, "the device has tables")?;
    fails(device.new_image_table(&ImageTableDesc::new(1)), ErrorKind::Unsupported, &["image_tables"]);
    fails(crossrhi::compile(&device, READ, "main"), ErrorKind::Unsupported, &["image_tables"]);
    Ok(())
}
