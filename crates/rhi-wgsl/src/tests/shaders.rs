use ::spirv::{Capability, Decoration};
use rhi_core::{
    Access, BindingLocation, Format, ResourceKind, Scalar, ShaderLayout, ShaderStage, Varying, ViewKind,
    ViewLayout,
};

use super::*;

const SCENE: &str = "
    enable wgpu_binding_array;
    @group(0) @binding(3) var<uniform> camera: mat4x4f;
    @group(2) @binding(0) var maps: binding_array<texture_2d<f32>, 3>;
    @group(1) @binding(1) var plain: sampler;
    @group(1) @binding(0) var comparing: sampler_comparison;
    @group(1) @binding(2) var shadow: texture_depth_cube;
    @group(3) @binding(0) var picture: texture_storage_3d<rg32sint, write>;
    var<immediate> tint: vec3f;
    struct Between { @location(4) @interpolate(flat) map: u32, @builtin(position) at: vec4f, @location(1) uv: vec2f }

    @vertex fn place(@location(2) at: vec4f, @builtin(instance_index) map: u32) -> Between {
        return Between(map, camera * at, at.xy);
    }
    fn look(map: texture_2d<f32>, through: sampler, uv: vec2f) -> vec4f { return textureSample(map, through, uv); }
    @fragment fn shade(in: Between) -> @location(1) vec4f {
        return look(maps[in.map], plain, in.uv) * textureSampleCompare(shadow, comparing, tint, 0.5);
    }
    @compute @workgroup_size(1) fn paint() { textureStore(picture, vec3(0), vec4(1)); }
    @compute @workgroup_size(1) fn rest() {}";

fn shader(entry: &str) -> ShaderLayout {
    match either(&CompileDesc::new(SCENE).entry(entry)).unwrap().layout {
        EntryLayout::Shader(layout) => layout,
        other => panic!("{other:?}"),
    }
}

fn either(desc: &CompileDesc<'_>) -> Result<Compiled> {
    translate(desc, Wanted::Either, Language::Spirv.into(), None)
}

/// A fragment shader that has `body`.
fn textured(body: &str, more: &str) -> String {
    format!(
        "enable f16; enable wgpu_binding_array; enable subgroups;
        @group(0) @binding(0) var flat: texture_2d<f32>; @group(0) @binding(1) var through: sampler;
        @fragment fn main(@builtin(position) at: vec4f) {{ {body} }} {more}"
    )
}

#[test]
fn a_shader_has_what_its_entry_point_uses() {
    let (vertex, fragment) = (shader("place"), shader("shade"));
    let mut between = [Varying::new(1, "uv", Scalar::Float, 2), Varying::new(4, "map", Scalar::Uint, 1)];
    between[1].is_flat = true;
    assert_eq!((vertex.stage, vertex.constants_size, vertex.point_size), (ShaderStage::Vertex, 0, true));
    assert_eq!(vertex.inputs, [Varying::new(2, "at", Scalar::Float, 4)]);
    assert_eq!((&vertex.outputs[..], &fragment.inputs[..]), (&between[..], &between[..]));
    let [camera] = &vertex.resources[..] else { panic!("{:?}", vertex.resources) };
    assert_eq!(camera.to_string(), r#""camera" (set 0, binding 3)"#);
    assert!(matches!(camera.kind, ResourceKind::Uniform(buffer) if buffer.min_size == 64));

    assert_eq!((fragment.stage, fragment.constants_size), (ShaderStage::Fragment, 12));
    assert_eq!(fragment.outputs, [Varying::new(1, "", Scalar::Float, 4)]);
    let (at, mut cube) =
        (|set, binding| BindingLocation { set, binding }, ViewLayout::new(ViewKind::Cube, Scalar::Float));
    cube.depth = true;
    assert_eq!(
        fragment
            .resources
            .into_iter()
            .map(|it| (it.location, it.kind, it.count, it.samplers))
            .collect::<Vec<_>>(),
        [
            (at(1, 0), ResourceKind::Sampler { compares: Some(true) }, 1, vec![]),
            (at(1, 1), ResourceKind::Sampler { compares: Some(false) }, 1, vec![]),
            (at(1, 2), ResourceKind::Image(cube), 1, vec![at(1, 0)]),
            (at(2, 0), ResourceKind::Image(ViewLayout::new(ViewKind::D2, Scalar::Float)), 3, vec![at(1, 1)]),
        ]
    );
}

#[test]
fn a_kernel_takes_a_list_of_all_buffers_unless_it_uses_a_texture() {
    let flat = layout(&CompileDesc::new(SCENE).entry("rest"), Language::HostC);
    assert_eq!(
        (flat.bindings.len(), flat.resources[0].name.as_str(), flat.constants_size),
        (1, "camera", 12)
    );

    let desc = CompileDesc::new(SCENE).entry("paint");
    let textured = layout(&desc, Language::Spirv);
    let view = ViewLayout::new(ViewKind::D3, Scalar::Sint);
    let kinds: Vec<_> = textured.resources.iter().map(|resource| resource.kind).collect();
    assert_eq!(
        kinds,
        [ResourceKind::StorageImage { view, format: Format::Rg32Sint, access: Access::ReadWrite }]
    );
    assert_eq!((textured.bindings.len(), textured.constants_size), (0, 12));
    assert_eq!(layout(&desc, Language::CudaC), textured);
}

#[test]
fn an_entry_point_of_the_other_kind_is_not_found() {
    for (entry, wanted, words) in [
        ("shade", Wanted::Kernel, "no compute entry point is called \"shade\" (there are: paint, rest)"),
        (
            "rest",
            Wanted::Shader,
            "no vertex or fragment entry point is called \"rest\" (there are: place, shade)",
        ),
    ] {
        let error = translate(&CompileDesc::new(SCENE).entry(entry), wanted, Language::Spirv.into(), None)
            .unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidUsage && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn only_an_index_that_may_differ_is_marked_so() {
    for (index, differs) in [
        ("n", false),
        ("group.x", false),
        ("lane", true),
        ("near", true),
        ("pick(lane)", true),
        ("pick(n)", false),
    ] {
        let wgsl = format!(
            "enable wgpu_binding_array; var<immediate> n: u32; var<workgroup> near: u32;
            @group(0) @binding(0) var maps: binding_array<texture_2d<f32>, 4>;
            @group(0) @binding(1) var through: sampler;
            @group(0) @binding(2) var<storage, read_write> out: vec4f;
            fn pick(x: u32) -> u32 {{ if x > 1 {{ return 2; }} return 0; }}
            @compute @workgroup_size(8)
            fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{
                out = textureSampleLevel(maps[{index}], through, vec2(0.5), 0);
            }}"
        );
        let instructions = instructions(&code(&wgsl, Language::Spirv).unwrap());
        let has = |op, operands: &[u32]| instructions.contains(&(op, operands.to_vec()));
        let (_, sampled) = instructions.iter().find(|(op, _)| *op == Op::SampledImage).unwrap();
        assert!(has(Op::Capability, &[Capability::SampledImageArrayDynamicIndexing as u32]));
        let marks = [
            has(Op::Capability, &[Capability::SampledImageArrayNonUniformIndexing as u32]),
            has(Op::Capability, &[Capability::ShaderNonUniform as u32]),
            has(Op::Decorate, &[sampled[1], Decoration::NonUniform as u32]),
        ];
        assert_eq!(marks, [differs; 3], "{index}");
    }
}

#[test]
fn what_vulkan_could_not_take_is_refused() {
    use ErrorKind::{Kernel, Unsupported};
    let declared = |ty: &str| format!("@group(1) @binding(0) var other: {ty};");
    let query = "_ = textureDimensions(other);";
    for (body, more, kind, words) in [
        ("_ = textureSample(flat, through, at.xy, vec2(8, 0));", String::new(), Kernel, "from -8 to 7"),
        ("_ = textureGather(0, flat, through, at.xy, vec2(0, -9));", String::new(), Kernel, "from -8 to 7"),
        ("_ = textureLoad(flat, vec2<i64>(at.xy), 0);", String::new(), Kernel, "vec2<i64>"),
        (
            "_ = textureSample(other, through, at.xyz, vec3(1));",
            declared("texture_cube<f32>"),
            Kernel,
            "cube",
        ),
        (query, declared("texture_storage_2d<bgra8unorm, read>"), Unsupported, "bgra8unorm"),
        (
            "_ = other[0].x;",
            "struct S { x: u32 } @group(1) @binding(0) var<storage> other: binding_array<S, 2>;".into(),
            Unsupported,
            "not buffers",
        ),
        ("near = 1;", "var<workgroup> near: u32;".into(), Kernel, "workgroup"),
        ("_ = subgroupAdd(at.x);", String::new(), Unsupported, "only in kernels"),
        ("var big: array<f32, 9000>; big[u32(at.x)] = 1;", String::new(), Kernel, "exceeds the limit"),
    ] {
        let error = either(&CompileDesc::new(&textured(body, &more))).map(drop).expect_err(body);
        assert!(error.kind() == kind && error.to_string().contains(words), "{body}: {error:?}");
    }
    either(&CompileDesc::new(&textured("_ = textureSample(flat, through, at.xy, vec2(7, -8));", "")))
        .unwrap();
}

#[test]
fn a_derivative_needs_uniform_control_flow_unless_that_rule_is_relaxed() {
    const MORE: &str = "var<immediate> n: u32; fn slope(x: f32) -> f32 { return fwidth(x); }";
    let compile = |before: &str, body: &str, attribute: &str| {
        either(&CompileDesc::new(&format!("{before} {}", textured(body, &format!("{MORE} {attribute}")))))
            .map(drop)
    };
    for body in [
        "if at.x > 1 { _ = dpdx(1.0); }",
        "if at.x > 1 { return; } _ = textureSample(flat, through, at.xy);",
        "for (var i = 0.0; i < at.x; i += 1) { _ = textureSampleBias(flat, through, at.xy, 1); }",
        "_ = at.x > 1 && slope(at.y) > 1;",
    ] {
        for directive in ["", "diagnostic(error, derivative_uniformity);", "diagnostic(off, other.rule);"] {
            let error = compile(directive, body, "").expect_err(body);
            let words = ["uniform control flow", "textureSampleLevel", "this may differ"];
            assert!(
                error.kind() == ErrorKind::Kernel && words.iter().all(|it| error.to_string().contains(it)),
                "{error}"
            );
        }
        for severity in ["off", "info", "warning"] {
            compile(&format!("diagnostic({severity}, derivative_uniformity);"), body, "").expect(body);
        }
    }
    for body in [
        "if n > 1 { _ = slope(at.x); }",
        "if at.x > 1 { discard; } _ = slope(at.x);",
        "for (var i = 0.0; i < at.x; i += 1) { if i == 3 { break; } } _ = slope(at.x);",
        "if at.x > 1 { _ = textureSampleLevel(flat, through, at.xy, 0) + textureGather(0, flat, through, at.xy); }",
        "if at.x > 1 { _ = textureSampleGrad(flat, through, at.xy, at.xy, at.xy); }",
    ] {
        compile("", body, "").expect(body);
    }
    compile("", "@diagnostic(off, derivative_uniformity) if at.x > 1 { _ = dpdx(1.0); }", "").unwrap();
    compile("", "if at.x > 1 @diagnostic(off, derivative_uniformity) {} else { _ = dpdx(1.0); }", "")
        .unwrap_err();
    let own =
        |severity| format!("@diagnostic({severity}, derivative_uniformity) fn own() {{ _ = dpdy(1.0); }}");
    compile("", "if at.x > 1 { own(); }", &own("off")).unwrap();
    compile("diagnostic(off, derivative_uniformity);", "if at.x > 1 { own(); }", &own("error")).unwrap_err();
}

#[test]
fn a_discard_is_deferred_only_if_a_derivative_may_follow() {
    for (body, is_deferred) in [
        ("_ = dpdx(at.x); if at.x > 1 { discard; }", false),
        ("_ = dpdx(at.x); loop { if at.x > 1 { discard; } break; }", false),
        ("loop { continuing { if at.x > 1 { discard; } break if true; } }", false),
        ("if at.x > 1 { discard; } _ = dpdx(at.x);", true),
        ("for (var i = 0; i < 2; i++) { _ = dpdx(at.x); if at.x > 1 { discard; } }", true),
    ] {
        let body = body.replace("_ =", "out =");
        let more = "@group(1) @binding(0) var<storage, read_write> out: f32;";
        let code = either(&CompileDesc::new(&textured(&body, more))).unwrap().code;
        // A deferred one ends the fragment only if a count of them is above something.
        let counts_skips = instructions(&code).iter().any(|it| it.0 == Op::UGreaterThan);
        assert_eq!(counts_skips, is_deferred, "{body}");
    }
}
