//===- Passes.td - Making exchanges between warps explicit -*- tablegen -*-===//
//
// These passes run in this order, on tile kernels whose tiles all have layouts.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_TRANSFORMS_SHAREDMEMORY_PASSES_TD
#define FUSE_TRANSFORMS_SHAREDMEMORY_PASSES_TD

include "mlir/Pass/PassBase.td"

class Fuse_TileKernelPass<string name>
    : Pass<name, "::mlir::fuse::TileKernelOp">;

def ExpandReductionsPass : Fuse_TileKernelPass<"fuse-expand-reductions"> {
  let summary = "Split reductions that span warps in two, around a cast";
  let description = [{
    Each warp first reduces what it holds. A layout cast then gives every warp
    all the partial results that it needs, and a second reduction combines them
    and the accumulator. No reduction that is left spans warps.

    A combiner's order must be kept, so its first stage takes only the part of
    the dimension that lies below the lowest warp digit.

    The second stage stands just before the first use of a result. Independent
    reductions thus come to share a barrier.
  }];
}

def ExpandCastsPass : Fuse_TileKernelPass<"fuse-expand-casts"> {
  let summary = "Send casts that cross warps through shared buffers";
  let description = [{
    Replaces each `fuse.layout_cast` whose cheapest route is shared memory by a
    `fuse.shared_alloc`, and a `fuse.exchange_store` and `fuse.exchange_load`
    for each round. It inserts no barriers. The budget shrinks to what the
    kernel's own buffers leave.

    With `general`, every cast between threads instead stores its whole tile
    row-major and loads it again. That is slow and plainly right, and is what
    the other routes are tested against.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "defaultChipName.str()",
           "The GPU to compile for">,
    Option<"budget", "budget", "unsigned", "32768",
           "The most bytes for one cast; a larger tile goes in rounds">,
    Option<"general", "general", "bool", "false", "Take the general route">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def AllocateSharedMemoryPass
    : Fuse_TileKernelPass<"fuse-allocate-shared-memory"> {
  let summary = "Give each shared buffer an offset";
  let description = [{
    A buffer lives from its first use to its last, and throughout any loop that
    uses it but does not allocate it. Buffers with disjoint lives share bytes:
    the largest is placed first, each at the lowest offset that is free.

    Reusing bytes at once would cost a barrier. So while memory allows, a small
    buffer keeps its bytes until after the next barrier that is needed anyway.

    More memory than the chip has is an error that lists the buffers.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "defaultChipName.str()",
           "The GPU to compile for">
  ];
}

def PlaceBarriersPass : Fuse_TileKernelPass<"fuse-place-barriers"> {
  let summary = "Put barriers between conflicting memory accesses";
  let description = [{
    Reads the declared effects of ops, and follows branches and loops. Two
    accesses conflict if they may touch the same bytes from different threads
    and one of them writes. Afterwards a `fuse.barrier` stands on every path
    between two that conflict, and none that the pass added can be removed.

    Runs after allocation, because distinct buffers may then share bytes.
  }];
}

#endif // FUSE_TRANSFORMS_SHAREDMEMORY_PASSES_TD
