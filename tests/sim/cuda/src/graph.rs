//! Graphs built with the node API. Nodes with no path between them run in an order that the seed picks.

use std::sync::Arc;

use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUcontext, CUgraph, CUgraphExec,
    CUgraphNode, CUmemorytype, CUstream,
};
use sim_model::clock::Clock;
use sim_model::race::{self, Touch};

use crate::copy::{Transfer, ends};
use crate::dag::Dag;
use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::fill::Fill;
use crate::handles;
use crate::launch::{Dispatch, Request};
use crate::stream::Route;
use crate::work::Work;

#[derive(Clone, Default)]
pub(crate) struct Nodes {
    pub(crate) work: Vec<Work>,
    edges: Dag,
}

#[derive(Default)]
pub(crate) struct Graph {
    nodes: Nodes,
    /// The handle of each node. They ascend.
    handles: Vec<usize>,
    /// The card that its nodes work on.
    card: Option<usize>,
}

pub(crate) struct Executable {
    pub(crate) card: usize,
    nodes: Arc<Nodes>,
    /// Its last launch, which the next one follows.
    last: Clock,
}

impl Nodes {
    pub(crate) fn run(&self, driver: &mut Driver, route: Route, touches: &mut Vec<Touch>) -> Result {
        let mut touched = vec![Vec::new(); self.work.len()];
        let order = self.edges.shuffled(&mut driver.rng);
        let outcome = order
            .into_iter()
            .try_for_each(|node| driver.execute(route, &self.work[node], &mut touched[node]));
        if !self.edges.is_chain()
            && let Some([a, b]) = race::among(&touched, |a, b| self.edges.orders(a, b))
        {
            let message = format!("nodes {a} and {b} conflict, and no path leads from one to the other");
            driver.report("cuGraphLaunch", Misuse::Race, &message);
        }
        touches.extend(touched.into_iter().flatten());
        outcome
    }
}

/// Where a new node goes.
struct Position {
    out: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
}

impl Driver {
    /// Adds a node. The position's pointers must be null or valid, `after` for `count` nodes.
    unsafe fn add_node(&mut self, position: Position, card: Option<usize>, work: Work) -> Result {
        let Position { out, graph, after, count } = position;
        let graph = self.graphs.get(graph as usize)?;
        not_null(out)?;
        let mut parents = Vec::new();
        for index in 0..count {
            not_null(after)?;
            // SAFETY: the caller's promise, and the check above.
            let node = unsafe { after.add(index).read() };
            let parent = graph.handles.binary_search(&(node as usize));
            let parent =
                parent.map_err(|_| Misuse::Argument.because(format!("{node:?} is no node of this graph")))?;
            require!(!parents.contains(&parent), Argument, "node {parent} is among the dependencies twice");
            parents.push(parent);
        }
        let one_card = graph.card.zip(card).is_none_or(|(a, b)| a == b);
        require!(one_card, Unsupported, "a graph with nodes on two cards is not simulated");
        let handle = handles::fresh();
        graph.card = graph.card.or(card);
        graph.handles.push(handle);
        graph.nodes.edges.push(parents);
        graph.nodes.work.push(work);
        // SAFETY: the caller's promise.
        unsafe { put(out, handle as CUgraphNode) }
    }

    /// Looks up an executable graph whose context is usable.
    fn executable(&mut self, handle: CUgraphExec) -> Result<&mut Executable> {
        let card = self.executables.get(handle as usize)?.card;
        self.usable(card)?;
        self.executables.get(handle as usize)
    }
}

export! {
    fn cuGraphCreate(driver, out: *mut CUgraph, flags: u32) {
        not_null(out)?;
        require!(flags == 0, Argument, "the flags are {flags:#x}, not 0");
        put(out, driver.graphs.insert(Graph::default()) as CUgraph)
    }

    fn cuGraphDestroy(driver, graph: CUgraph) {
        driver.graphs.remove(graph as usize).map(drop)
    }

    fn cuGraphAddEmptyNode(
        driver,
        out: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
    ) {
        driver.add_node(Position { out, graph, after, count }, None, Work::Nothing)
    }

    fn cuGraphAddMemcpyNode(
        driver,
        out: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
        copy: *const CUDA_MEMCPY3D,
        context: CUcontext,
    ) {
        let card = driver.named(context)?;
        not_null(copy)?;
        let CUDA_MEMCPY3D {
            WidthInBytes: width,
            Height: height,
            Depth: depth,
            srcZ,
            dstZ,
            srcLOD,
            dstLOD,
            ..
        } = *copy;
        require!(depth > 0, Argument, "the depth is 0");
        require!(
            depth == 1 && srcZ == 0 && dstZ == 0,
            Unsupported,
            "copies of several slices are not simulated"
        );
        let reserved = (*copy).reserved0.is_null() && (*copy).reserved1.is_null();
        require!(
            reserved && srcLOD == 0 && dstLOD == 0,
            Argument,
            "a reserved field or a level of detail is set"
        );
        let ([dst, src], slices) = (ends!(copy), [(*copy).dstHeight, (*copy).srcHeight]);
        let [dst, src] = [(dst, slices[0]), (src, slices[1])].map(|(end, rows)| {
            let fits = rows == 0 || rows >= height.saturating_add(end.y);
            require!(fits, Range, "y ({}) and the height ({height}) pass the slice's {rows} rows", end.y);
            let region = end.region(driver, card, width, height)?;
            let managed = region.allocation.is_some_and(|id| driver.memory.live[&id].is_managed());
            let vague = managed && end.kind == CUmemorytype::CU_MEMORYTYPE_UNIFIED as u32;
            require!(
                driver.config.concurrent_managed || !vague,
                Managed,
                "managed memory may not be unified here"
            );
            Ok(region)
        });
        driver.add_node(
            Position { out, graph, after, count },
            Some(card),
            Work::Copy(Transfer::new(dst?, src?)?),
        )
    }

    fn cuGraphAddMemsetNode(
        driver,
        out: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
        fill: *const CUDA_MEMSET_NODE_PARAMS,
        context: CUcontext,
    ) {
        let card = driver.named(context)?;
        not_null(fill)?;
        let CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize: size, width, height } = *fill;
        require!([1, 2, 4].contains(&size), Argument, "the element size is {size}, not 1, 2 or 4");
        let rows = (height != 1).then_some((height, pitch));
        let fill = Fill::new(driver, card, dst, &value.to_le_bytes()[..size as usize], width, rows)?;
        driver.add_node(Position { out, graph, after, count }, Some(card), Work::Fill(fill))
    }

    fn cuGraphAddKernelNode_v2(
        driver,
        out: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
        launch: *const CUDA_KERNEL_NODE_PARAMS,
    ) {
        not_null(launch)?;
        let launch = &*launch;
        let function = driver.own_function(launch.func)?.clone();
        let request = Request {
            grid: [launch.gridDimX, launch.gridDimY, launch.gridDimZ],
            block: [launch.blockDimX, launch.blockDimY, launch.blockDimZ],
            shared: launch.sharedMemBytes,
            params: launch.kernelParams,
            extra: launch.extra,
        };
        let card = Some(function.card);
        let work = Work::Kernel(Dispatch::new(driver, function, &request)?);
        driver.add_node(Position { out, graph, after, count }, card, work)
    }

    fn cuGraphInstantiateWithFlags(driver, out: *mut CUgraphExec, graph: CUgraph, flags: u64) {
        let card = driver.current()?;
        not_null(out)?;
        require!(flags == 0, Unsupported, "the flags {flags:#x} are not simulated");
        let graph = driver.graphs.get(graph as usize)?;
        let (owner, nodes) = (graph.card.unwrap_or(card), Arc::new(graph.nodes.clone()));
        driver.require_current(owner, "the graph's work")?;
        put(out, driver.executables.insert(Executable { card, nodes, last: Clock::default() }) as CUgraphExec)
    }

    fn cuGraphUpload(driver, graph: CUgraphExec, stream: CUstream) {
        let route = driver.own_route(stream)?;
        let owner = driver.executable(graph)?.card;
        driver.require_current(owner, "the graph")?;
        driver.submit(route, Work::Nothing)
    }

    fn cuGraphLaunch(driver, graph: CUgraphExec, stream: CUstream) {
        let route = driver.own_route(stream)?;
        let Executable { card, nodes, last } = driver.executable(graph)?;
        let (owner, nodes, last) = (*card, nodes.clone(), last.clone());
        driver.require_current(owner, "the graph")?;
        driver.scheduler.wait(route.queue, &last);
        driver.submit(route, Work::Graph(nodes))?;
        driver.executables.get(graph as usize)?.last.clone_from(driver.scheduler.tail(route.queue));
        Ok(())
    }

    fn cuGraphExecDestroy(driver, graph: CUgraphExec) {
        driver.executable(graph)?;
        driver.executables.remove(graph as usize).map(drop)
    }
}
