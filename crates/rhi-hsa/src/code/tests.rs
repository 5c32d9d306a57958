use rhi_core::ErrorKind;

use super::*;

// The files are links to the suite's, so that the crate's package has them.
macro_rules! image {
    ($name:literal) => {
        &include_bytes!(concat!("../../tests/kernels/", $name))[..]
    };
}

fn choose<'a>(image: &'a [u8], target: &str) -> Result<CodeObject<'a>> {
    CodeObject::choose(image, &[target.to_owned()])
}

#[track_caller]
fn refused(image: &[u8], target: &str, words: &[&str]) {
    let error = choose(image, target).err().expect("the image is refused");
    assert!(
        error.kind() == ErrorKind::Kernel && words.iter().all(|word| error.to_string().contains(word)),
        "{error}"
    );
}

#[test]
fn the_metadata_gives_offsets_hidden_arguments_and_segment_sizes() {
    for (image, version) in [(image!("native-v4.hsaco"), 4), (image!("native-v5.hsaco"), 5)] {
        let code = choose(image, "gfx90a").unwrap();
        let kernel = |name| code.kernels.iter().find(|kernel| kernel.name == name).unwrap();
        assert_eq!(code.version, version);
        let offsets: Vec<_> =
            kernel("mixed").arguments.iter().take(7).map(|argument| argument.offset).collect();
        assert_eq!(offsets, [0, 8, 16, 24, 32, 40, 48]);
        assert_eq!((kernel("matmul").group_memory, &kernel("matmul").symbol[..]), (2048, "matmul.kd"));
        assert!(kernel("sort_rows").private_memory >= 512);
        let size_y = ArgumentKind::Hidden(Hidden::WorkgroupSize(1));
        let hidden = kernel("coordinates").arguments.iter().find(|argument| argument.kind == size_y);
        assert_eq!(hidden.map(|argument| argument.offset), (version == 5).then_some(8 + 14));
    }
}

#[test]
fn a_bundle_gives_the_code_for_the_gpus_processor_and_features() {
    let target_in =
        |image, gpu| metadata::read(check_elf(choose(image, gpu).unwrap().bytes).unwrap().1).unwrap().0;
    assert_eq!(target_in(image!("saxpy_image.hipfb"), "gfx1100"), "gfx1100");
    assert_eq!(target_in(image!("saxpy_image.hipfb"), "gfx90a:sramecc+:xnack-"), "gfx90a");
    for mode in ["xnack+", "xnack-"] {
        let gpu = format!("gfx90a:sramecc+:{mode}");
        let chosen = choose(image!("saxpy_image-xnack.hipfb"), &gpu).unwrap();
        assert_eq!(metadata::read(check_elf(chosen.bytes).unwrap().1).unwrap().0, format!("gfx90a:{mode}"));
    }
    refused(image!("saxpy_image.hipfb"), "gfx90", &["gfx1100, gfx90a, gfx942", "runs gfx90"]);
    refused(image!("saxpy_image-gfx1100.hsaco"), "gfx90a", &["gfx1100", "gfx90a"]);
}

#[test]
fn exact_code_is_preferred_to_general_code() {
    let gpu = ["gfx942:xnack-".to_owned(), "gfx9-4-generic:xnack-".to_owned()];
    let ranks = ["gfx942:xnack-", "gfx942", "gfx9-4-generic"].map(|code| target::rank(code, &gpu).unwrap());
    assert!(ranks.is_sorted_by(|a, b| a < b));
    assert_eq!(target::rank("gfx942:xnack+", &gpu), None);
}

#[test]
fn other_versions_and_unlinked_files_are_refused() {
    for (at, byte, word) in
        [(8, 1, "version 3"), (8, 5, "version 7"), (16, 1, "not linked"), (18, 62, "amdgcn")]
    {
        let mut image = image!("saxpy_image.hsaco").to_vec();
        image[at] = byte;
        refused(&image, "gfx90a", &[word]);
    }
}

#[test]
fn every_truncation_is_refused() {
    for image in [image!("saxpy_image.hsaco"), image!("saxpy_image.hipfb")] {
        for len in 0..image.len() {
            refused(&image[..len], "gfx90a", &[if len < 24 { "" } else { "cut short" }]);
        }
    }
}

#[test]
fn no_damage_causes_a_panic_or_an_argument_out_of_bounds() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for original in [image!("saxpy_image.hsaco"), image!("local_pointer.hsaco"), image!("saxpy_image.hipfb")]
    {
        for _ in 0..5000 {
            let mut image = original.to_vec();
            for _ in 0..random.usize(1..6) {
                // The tables and the metadata are near the two ends.
                let near = random.usize(..image.len()) >> random.u32(..6);
                let at = if random.bool() { near } else { image.len() - 1 - near };
                image[at] = [0, 0xff, 0xdd, random.u8(..)][random.usize(..4)];
            }
            for kernel in choose(&image, "gfx90a").iter().flat_map(|code| &code.kernels) {
                accepted += 1;
                assert!(
                    kernel
                        .arguments
                        .iter()
                        .all(|argument| argument.offset + argument.size <= kernel.arguments_size)
                );
            }
        }
    }
    assert!((1..15_000).contains(&accepted), "{accepted}");
}

#[test]
fn deep_or_huge_metadata_is_refused() {
    for note in [vec![0x91; 1 << 20], vec![0xdd, 0xff, 0xff, 0xff, 0xff], vec![0xc6, 0xff, 0xff, 0xff, 0xff]]
    {
        assert_eq!(metadata::read(&note).err().map(|error| error.kind()), Some(ErrorKind::Kernel));
    }
}
