//! The kernels that the HSA backend's cases run. An access past a buffer would fault.

use sim_gcn::Dispatch;

use crate::gpu::{Gpu, both, random};

fn each_version(test: impl Fn(&mut Gpu)) {
    ["native-v4", "native-v5"].into_iter().for_each(|name| test(&mut Gpu::with(name)));
}

#[test]
fn the_suites_kernels_compose() {
    let (mut gpu, values) = (Gpu::with("suite"), random::<u32>(150));
    let [source, data, bins] = [&values[..], &[0; 150], &[0; 13]].map(|words| gpu.allocate(words));
    gpu.run("add", 256, 64, &[source, 600, data, 600, 0xf000_0000]).unwrap();
    gpu.run("affine", 256, 64, &[data, 600, both(77_777, 5)]).unwrap();
    gpu.run("churn", 256, 64, &[data, 600, 1001]).unwrap();
    gpu.run("histogram", 256, 64, &[data, 600, bins, 52]).unwrap();

    let (mut expected, mut counts) = (values, [0_u32; 13]);
    for x in &mut expected {
        *x = x.wrapping_add(0xf000_0000).wrapping_mul(77_777).wrapping_add(5);
        (0..1001).for_each(|_| *x = (*x ^ *x >> 15).wrapping_mul(2_654_435_761).wrapping_add(1));
        counts[*x as usize % 13] += 1;
    }
    assert_eq!((gpu.contents(data), gpu.contents(bins)), (expected, counts.to_vec()));

    let (table, seen) = (gpu.allocate(&[bins + 8, bins]), gpu.allocate(&[0_u32; 2]));
    gpu.run("follow", 64, 64, &[table, 16, seen, 8, 10]).unwrap();
    assert_eq!(gpu.contents::<u32>(seen), [counts[2], counts[0]]);
    assert_eq!(gpu.contents::<u32>(bins)[..3], [counts[0] + 10, counts[1], counts[2] + 10]);
}

fn packed_places([nx, ny, nz]: [u32; 3]) -> impl Iterator<Item = u32> {
    (0..nx * ny * nz).map(move |i| i % nx + ((i / nx % ny) << 10) + ((i / nx / ny) << 20))
}

#[test]
fn each_workgroup_of_a_large_grid_runs_once() {
    let (mut gpu, grid) = (Gpu::with("suite"), [21, 20, 19]);
    let expected: Vec<_> = packed_places(grid).map(|place| place + 1).collect();
    let cells = gpu.allocate(&vec![0_u32; expected.len()]);
    gpu.dispatch("grid", grid, [1; 3], &[cells, 4 * expected.len() as u64]).run(&mut gpu).unwrap();
    assert_eq!(gpu.contents::<u32>(cells), expected);
}

#[test]
fn work_items_know_their_place_in_whole_and_partial_workgroups() {
    each_version(|gpu| {
        for (grid, workgroup) in
            [([2048, 1, 1], [1024, 1, 1]), ([19, 11, 7], [8, 5, 3]), ([1, 2, 70], [4, 1, 64])]
        {
            let expected: Vec<_> = packed_places(grid).collect();
            let out = gpu.allocate(&vec![u32::MAX; expected.len()]);
            gpu.dispatch("coordinates", grid, workgroup, &[out]).run(gpu).unwrap();
            assert_eq!(gpu.contents::<u32>(out), expected);
        }
    });
}

#[test]
fn parameters_of_every_size_arrive() {
    each_version(|gpu| {
        let (out, input) = (gpu.allocate(&[0_i64; 6]), gpu.allocate(&[-5_i32]));
        let arguments =
            [0xfd, out, 0x8000, (-1e15_f64).to_bits(), u32::MAX.into(), input, 7.9_f32.to_bits().into()];
        gpu.run("mixed", 1, 1, &arguments).unwrap();
        assert_eq!(gpu.contents::<i64>(out), [-3, -32768, -1_000_000_000_000_000, u32::MAX.into(), -5, 7]);

        let out = gpu.allocate(&[0_f64; 3]);
        gpu.run("by_value", 64, 32, &[out, both(1.5_f32.to_bits(), 3), 0.25_f64.to_bits()]).unwrap();
        assert_eq!(gpu.contents::<f64>(out), [1.5, 1.75, 2.0]);
    });
}

#[test]
fn hips_saxpy_runs() {
    let (mut gpu, x) = (Gpu::with("saxpy_image"), (0..100).map(|i| i as f32).collect::<Vec<_>>());
    let (xs, ys) = (gpu.allocate(&x), gpu.allocate(&[0.5_f32; 100]));
    gpu.run("saxpy", 128, 32, &[both(100, 3_f32.to_bits()), xs, ys]).unwrap();
    assert_eq!(gpu.contents::<f32>(ys), x.iter().map(|x| 3.0 * x + 0.5).collect::<Vec<_>>());
}

#[test]
fn a_reduction_in_dynamic_group_memory_is_right_under_any_seed() {
    each_version(|gpu| {
        let values = random::<u32>(1500);
        for (seed, size) in (0..).zip([1_u16, 63, 64, 65, 200, 777, 1024]) {
            let sum = |chunk: &[u32]| chunk.iter().fold(0_u32, |sum, &x| sum.wrapping_add(x));
            let expected: Vec<_> = values.chunks(size.into()).map(sum).collect();
            let (input, sums) = (gpu.allocate(&values), gpu.allocate(&vec![0_u32; expected.len()]));
            let grid = [1500_u32.next_multiple_of(size.into()), 1, 1];
            let dispatch = gpu.dispatch("reduce", grid, [size, 1, 1], &[input, sums, 1500]);
            Dispatch { seed, group_segment_size: 4 * u32::from(size), ..dispatch }.run(gpu).unwrap();
            assert_eq!(gpu.contents::<u32>(sums), expected);
        }
    });
}

#[test]
fn dynamic_group_memory_follows_the_static() {
    for (file, kernel) in [("native-v5", "static_and_dynamic"), ("local_pointer", "local_pointer")] {
        let mut gpu = Gpu::with(file);
        let out = gpu.allocate(&[0_u32; 64]);
        let dispatch = gpu.dispatch(kernel, [64, 1, 1], [64, 1, 1], &[out, 256]);
        Dispatch { group_segment_size: 512, ..dispatch }.run(&mut gpu).unwrap();
        assert_eq!(gpu.contents::<u32>(out), (0..64).map(|t| 63 - t + 1000 * (t ^ 1)).collect::<Vec<_>>());
    }
}

#[test]
fn a_histogram_in_group_memory_counts_every_byte() {
    each_version(|gpu| {
        let (bytes, mut counts) = (random::<u8>(5001), [0_u32; 256]);
        let (input, bins) = (gpu.allocate(&bytes), gpu.allocate(&counts));
        gpu.run("histogram256", 300, 100, &[input, 5001, bins]).unwrap();
        bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        assert_eq!(gpu.contents::<u32>(bins), counts);
    });
}

#[test]
fn tiles_multiply_ragged_matrices() {
    each_version(|gpu| {
        let (m, n, k) = (21, 35, 40);
        let [a, b] =
            [m * k, k * n].map(|len| random::<i8>(len).into_iter().map(f32::from).collect::<Vec<_>>());
        let [left, right, product] = [&a, &b, &vec![0.0; m * n]].map(|matrix| gpu.allocate(matrix));
        let arguments = [left, right, product, both(m as u32, n as u32), k as u64];
        gpu.dispatch("matmul", [48, 32, 1], [16, 16, 1], &arguments).run(gpu).unwrap();
        let element = |i: usize| (0..k).map(|j| a[i / n * k + j] * b[j * n + i % n]).sum();
        assert_eq!(gpu.contents::<f32>(product), (0..m * n).map(element).collect::<Vec<f32>>());
    });
}

#[test]
fn global_variables_are_read_and_written() {
    each_version(|gpu| {
        let out = gpu.allocate(&[0_u32; 100]);
        gpu.run("use_globals", 100, 70, &[out]).unwrap();
        assert_eq!(gpu.contents::<u32>(out), [10, 20, 30, 40].repeat(25));
        assert_eq!(gpu.word(gpu.symbol("counter")), 100);
    });
}

#[test]
fn each_work_item_has_private_memory_of_its_own() {
    each_version(|gpu| {
        let mut values = random::<i32>(130 * 50);
        let rows = gpu.allocate(&values);
        gpu.run("sort_rows", 130, 128, &[rows, 50]).unwrap();
        values.chunks_mut(50).for_each(<[i32]>::sort);
        assert_eq!(gpu.contents::<i32>(rows), values);
    });
}

#[test]
fn lanes_recurse_to_different_depths() {
    each_version(|gpu| {
        let data = gpu.allocate(&[0_u32, 1, 2, 7, 12, 3].repeat(12));
        let dispatch = gpu.dispatch("fibonacci", [72, 1, 1], [72, 1, 1], &[data]);
        Dispatch { private_segment_size: dispatch.private_segment_size + 1024, ..dispatch }.run(gpu).unwrap();
        assert_eq!(gpu.contents::<u32>(data), [0, 1, 1, 13, 144, 2].repeat(12));
    });
}
