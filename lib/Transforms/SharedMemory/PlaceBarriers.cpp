//===- PlaceBarriers.cpp - Order conflicting accesses ---------------------===//
//
// One walk carries along the accesses that no barrier has followed yet. It
// serves twice: to put a barrier wherever an access conflicts with one of them,
// and then, since a barrier for a loop's back edge can make an earlier one
// needless, to check for each new barrier whether the kernel is safe without.
//
// A barrier does nothing for an access in flight. So that is checked against
// earlier accesses where it starts, and later ones against it from each wait.
//
//===----------------------------------------------------------------------===//

#include "Accesses.h"
#include "Conflicts.h"
#include "ProxyFences.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Transforms/SharedMemory/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace mlir::fuse {
#define GEN_PASS_DEF_PLACEBARRIERSPASS
#include "fuse-mlir/Transforms/SharedMemory/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// Whether all threads go through the regions of `op` together, so that a
/// barrier may stand there. Control flow in an inline region may diverge,
/// unless it works on tiles.
static bool isConvergent(Operation *op) {
  if (isa<InlineOp, WarpSpecializeOp>(op))
    return true;
  if (!isa<scf::SCFDialect>(op->getDialect()))
    return false;
  if (!op->getParentOfType<InlineOp>())
    return true;
  return op
      ->walk([](Operation *nested) {
        return accessesTile(nested) || getWait(nested).queue != Queue::None ||
                       isa<BarrierOp, gpu::BarrierOp>(nested)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
using Accesses = SmallVector<Access, 8>;

class HazardWalk {
public:
  /// With `inserted`, the walk repairs each hazard and records the barrier.
  /// It pretends that the barrier `ignored` is not there.
  HazardWalk(Footprints &footprints, SmallVectorImpl<BarrierOp> *inserted,
             Operation *ignored)
      : footprints(footprints), inserted(inserted), ignored(ignored) {}

  /// Returns whether there was no hazard.
  bool run(TileKernelOp kernel) {
    Accesses pending;
    visit(kernel.getRegion(), pending);
    return safe;
  }

private:
  void visit(Region &region, Accesses &pending);
  void visit(Operation *op, Accesses &pending);
  void visitLoop(Operation *loop, Accesses &pending);
  void visitBranches(Operation *op, Accesses &pending);
  void guard(Operation *op, ArrayRef<Access> accesses, Accesses &pending);

  Footprints &footprints;
  SmallVectorImpl<BarrierOp> *inserted;
  Operation *ignored;
  bool safe = true;
};
} // namespace

/// Returns whether `into` grew.
static bool merge(Accesses &into, ArrayRef<Access> accesses) {
  size_t before = into.size();
  for (const Access &access : accesses)
    if (!llvm::is_contained(into, access))
      into.push_back(access);
  return into.size() != before;
}

static Accesses getNestedAccesses(Operation *op) {
  Accesses accesses;
  op->walk([&](Operation *nested) { merge(accesses, getAccesses(nested)); });
  return accesses;
}

static void passBarrier(Accesses &pending) {
  llvm::erase_if(pending, [](const Access &access) {
    return access.queue == Queue::None;
  });
}

/// Any access in the queue may be among those that end.
static void passWait(Wait wait, Accesses &pending) {
  Accesses ended = pending;
  for (Access &access : ended)
    if (access.queue == wait.queue)
      access.queue = Queue::None;
  if (wait.keepsNothing)
    pending.clear();
  merge(pending, ended);
}

/// Sees to it that nothing pending before `op` conflicts with `accesses`.
void HazardWalk::guard(Operation *op, ArrayRef<Access> accesses,
                       Accesses &pending) {
  if (llvm::none_of(accesses, [&](const Access &access) {
        return llvm::any_of(pending, [&](const Access &earlier) {
          return earlier.queue == Queue::None &&
                 conflict(earlier, access, footprints);
        });
      }))
    return;
  safe = false;
  passBarrier(pending);
  if (inserted) {
    OpBuilder builder(op);
    inserted->push_back(BarrierOp::create(builder, op->getLoc()));
  }
}

void HazardWalk::visit(Region &region, Accesses &pending) {
  for (Operation &op : region.getOps())
    visit(&op, pending);
}

void HazardWalk::visit(Operation *op, Accesses &pending) {
  if (isa<BarrierOp, gpu::BarrierOp>(op)) {
    if (op != ignored)
      passBarrier(pending);
    return;
  }
  if (Wait wait = getWait(op); wait.queue != Queue::None) {
    passWait(wait, pending);
  } else if (op->getNumRegions() == 0 || !isConvergent(op)) {
    Accesses accesses = getNestedAccesses(op);
    guard(op, accesses, pending);
    for (Access &access : accesses)
      access.queue = getQueue(op);
    merge(pending, accesses);
  } else if (auto region = dyn_cast<InlineOp>(op)) {
    // Accesses through a raw address may happen anywhere in the body.
    guard(op, getAccesses(op), pending);
    visit(region.getBody(), pending);
    merge(pending, getAccesses(op));
  } else if (auto specialized = dyn_cast<WarpSpecializeOp>(op)) {
    // A scope's barriers do not reach the other warps.
    guard(op, getNestedAccesses(op), pending);
    for (auto scope : specialized.getOps<WarpScopeOp>()) {
      Accesses inside = pending;
      visit(scope.getRegion(), inside);
    }
  } else if (isa<LoopLikeOpInterface>(op)) {
    visitLoop(op, pending);
  } else {
    visitBranches(op, pending);
  }
}

/// An `scf.if` without an else has an empty region for it.
void HazardWalk::visitBranches(Operation *op, Accesses &pending) {
  Accesses after;
  for (Region &region : op->getRegions()) {
    Accesses inside = pending;
    visit(region, inside);
    merge(after, inside);
  }
  pending = after;
}

void HazardWalk::visitLoop(Operation *loop, Accesses &pending) {
  // One barrier before the loop is better than one in every iteration.
  if (inserted)
    guard(loop, getNestedAccesses(loop), pending);
  // An scf.while leaves after its first region, an scf.for at its head.
  Accesses head = pending;
  Accesses inside;
  do {
    inside = pending = head;
    for (Region &region : loop->getRegions()) {
      visit(region, inside);
      if (isa<scf::WhileOp>(loop) && region.getRegionNumber() == 0)
        pending = inside;
    }
  } while (merge(head, inside));
}

static int64_t getLoopDepth(Operation *op) {
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  return loop ? 1 + getLoopDepth(loop) : 0;
}

static void placeBarriers(TileKernelOp kernel) {
  SmallVector<BarrierOp> barriers;
  Footprints footprints;
  HazardWalk(footprints, &barriers, /*ignored=*/nullptr).run(kernel);
  // Straight-line code gets each barrier as late as can be, so needs them all.
  if (llvm::none_of(kernel.getBody()->getOperations(), [](Operation &op) {
        return isa<scf::SCFDialect>(op.getDialect()) ||
               isa<InlineOp, WarpSpecializeOp>(op);
      }))
    return;
  // Those that run most often get the first chance to go.
  std::multimap<int64_t, BarrierOp, std::greater<>> byDepth;
  for (BarrierOp barrier : barriers)
    byDepth.emplace(getLoopDepth(barrier), barrier);
  for (BarrierOp barrier : llvm::make_second_range(byDepth))
    if (HazardWalk(footprints, /*inserted=*/nullptr, barrier).run(kernel))
      barrier.erase();
}

static LogicalResult requireOffsets(TileKernelOp kernel) {
  WalkResult walk = kernel.walk([](SharedAllocOp op) -> WalkResult {
    if (op.getOffset())
      return success();
    return op.emitOpError(
        "has no offset; run fuse-allocate-shared-memory first");
  });
  return failure(walk.wasInterrupted());
}

namespace {
struct PlaceBarriers final : fuse::impl::PlaceBarriersPassBase<PlaceBarriers> {
  void runOnOperation() override {
    TileKernelOp kernel = getOperation();
    if (failed(requireLayouts(kernel)) || failed(requireKnownBuffers(kernel)) ||
        failed(requireOffsets(kernel)))
      return signalPassFailure();
    placeProxyFences(kernel);
    placeBarriers(kernel);
  }
};
} // namespace
