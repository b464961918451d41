//===- ProxyFences.cpp - Making writes visible to TMA and wgmma -----------===//

#include "ProxyFences.h"

#include "Accesses.h"

using namespace mlir;
using namespace mlir::fuse;

/// The last of a run of `mbarrier_init` ops, which one fence can serve.
static Operation *skipFurtherInits(Operation *op) {
  for (Operation *next = op->getNextNode(); next && isa<MBarrierInitOp>(op);
       next = next->getNextNode()) {
    if (isa<MBarrierInitOp>(next))
      op = next;
    else if (!isa<SharedAllocOp>(next) && !isPure(next))
      break;
  }
  return op;
}

void fuse::placeProxyFences(TileKernelOp kernel) {
  auto usesProxy = llvm::IsaPred<TmaLoadOp, TmaStoreOp, WgmmaOp>;
  SmallVector<Access> accesses;
  kernel.walk([&](Operation *op) { accesses.append(getAccesses(op)); });
  DenseSet<Value> watched;
  for (const Access &access : accesses)
    if (usesProxy(access.op) && access.buffer.getDefiningOp<SharedAllocOp>())
      watched.insert(access.buffer);
  auto fence = [](Operation *op) {
    if (isa_and_present<ProxyFenceOp>(op->getNextNode()))
      return;
    OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
    ProxyFenceOp::create(builder, op->getLoc());
  };
  bool hasCopies = false;
  for (const Access &access : accesses) {
    if (!access.writes || usesProxy(access.op) ||
        !watched.contains(access.buffer))
      continue;
    if (getQueue(access.op) == Queue::Copies)
      hasCopies = true;
    else
      fence(skipFurtherInits(access.op));
  }
  if (hasCopies)
    kernel.walk([&](AsyncWaitOp wait) { fence(wait); });
}
