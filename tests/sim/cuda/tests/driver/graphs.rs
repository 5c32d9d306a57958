//! Graphs.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use crate::kernels::module;
use crate::rig::*;

fn fill(graph: CUgraph, after: &[CUgraphNode], dst: u64, value: u32, width: usize) -> CUgraphNode {
    let fill = CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value, elementSize: 1, width, height: 1 };
    get!(cuGraphAddMemsetNode(graph, after.as_ptr(), after.len(), &fill, get!(cuCtxGetCurrent())))
}

fn copy(graph: CUgraph, after: &[CUgraphNode], dst: u64, src: u64, size: usize) -> CUgraphNode {
    let copy = CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcHost: null(),
        srcDevice: src,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: 0,
        srcHeight: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: null_mut(),
        dstDevice: dst,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: 0,
        dstHeight: 0,
        WidthInBytes: size,
        Height: 1,
        Depth: 1,
    };
    get!(cuGraphAddMemcpyNode(graph, after.as_ptr(), after.len(), &copy, get!(cuCtxGetCurrent())))
}

/// Adds 1 to a word.
fn kernel(graph: CUgraph, after: &[CUgraphNode], func: CUfunction, mut word: u64) -> CUgraphNode {
    let mut amount = 1u32;
    let mut params: [*mut c_void; 2] = [(&raw mut amount).cast(), (&raw mut word).cast()];
    let mut launch: CUDA_KERNEL_NODE_PARAMS = cu!(std::mem::zeroed());
    (launch.func, launch.kernelParams) = (func, params.as_mut_ptr());
    [launch.gridDimX, launch.gridDimY, launch.gridDimZ] = [1; 3];
    [launch.blockDimX, launch.blockDimY, launch.blockDimZ] = [1; 3];
    get!(cuGraphAddKernelNode_v2(graph, after.as_ptr(), after.len(), &launch))
}

fn instantiate(graph: CUgraph) -> CUgraphExec {
    let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
    ok!(cuGraphDestroy(graph));
    executable
}

#[test]
fn nodes_follow_their_paths_and_launches_follow_each_other() {
    simulate(|| {
        let (graph, buffer, host) = (get!(cuGraphCreate(0)), filled(&[0; 12]), pinned(12));
        let roots = [fill(graph, &[], buffer + 4, 7, 4), kernel(graph, &[], module().1, buffer)];
        let join = get!(cuGraphAddEmptyNode(graph, roots.as_ptr(), 2));
        copy(graph, &[join], host as u64, buffer, 12);
        let (executable, last) = (instantiate(graph), stream());
        (0..19).for_each(|_| ok!(cuGraphLaunch(executable, stream())));
        ok!(cuGraphLaunch(executable, last));
        ok!(cuGraphExecDestroy(executable));
        assert_eq!(peek(host, 12), [POISON; 12]);
        ok!(cuStreamSynchronize(last));
        assert_eq!(peek(host, 12), [20, 0, 0, 0, 7, 7, 7, 7, 0, 0, 0, 0]);
    });
}

#[test]
fn a_missing_edge_is_a_race_that_goes_either_way() {
    simulate(|| {
        let (graph, buffer, stream) = (get!(cuGraphCreate(0)), device(4), stream());
        fill(graph, &[], buffer, 1, 4);
        fill(graph, &[], buffer + 3, 2, 1);
        let executable = instantiate(graph);
        let winner = |_| {
            ok!(cuGraphLaunch(executable, stream));
            let winner = read(buffer + 3, 1)[0];
            caught(&["race"]);
            winner
        };
        assert_eq!((0..32).map(winner).collect::<BTreeSet<_>>(), BTreeSet::from([1, 2]));
    });
}

#[test]
fn a_graph_does_not_keep_memory_or_modules_alive() {
    simulate(|| {
        let ((module, add), buffer, stream) = (module(), device(4), stream());
        let graphs = [get!(cuGraphCreate(0)), get!(cuGraphCreate(0))];
        let foreign = fill(graphs[0], &[], buffer, 1, 4);
        refused!(
            cuGraphAddEmptyNode(&mut null_mut(), graphs[1], &foreign, 1),
            CUDA_ERROR_INVALID_VALUE,
            "argument"
        );
        kernel(graphs[1], &[], add, device(4));
        let executables = graphs.map(instantiate);
        ok!(cuMemFree_v2(buffer));
        ok!(cuModuleUnload(module));
        for executable in executables {
            refused!(cuGraphLaunch(executable, stream), CUDA_ERROR_INVALID_VALUE, "use-after-free");
        }
    });
}
