//===- Accesses.cpp - Which buffers an op reads and writes ----------------===//

#include "Accesses.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fuse;

Queue fuse::getQueue(Operation *op) {
  if (isa<AsyncCopyOp, AsyncGatherOp>(op))
    return Queue::Copies;
  if (isa<WgmmaOp>(op))
    return Queue::Products;
  return isa<TmaStoreOp>(op) ? Queue::BulkStores : Queue::None;
}

Wait fuse::getWait(Operation *op) {
  if (auto wait = dyn_cast<AsyncWaitOp>(op))
    return {Queue::Copies, wait.getKeep() == 0};
  if (auto wait = dyn_cast<WgmmaWaitOp>(op))
    return {Queue::Products, wait.getKeep() == 0};
  if (auto wait = dyn_cast<TmaWaitOp>(op))
    return {Queue::BulkStores, wait.getKeep() == 0};
  return isa<WgmmaResultOp>(op) ? Wait{Queue::Products, true} : Wait{};
}

SmallVector<Access, 2> fuse::getAccesses(Operation *op) {
  SmallVector<Access, 2> accesses;
  if (isa<InlineOp>(op)) {
    op->walk([&](memref::ExtractAlignedPointerAsIndexOp address) {
      accesses.push_back({op, getOriginalBuffer(address.getSource()), false});
      accesses.push_back({op, getOriginalBuffer(address.getSource()), true});
    });
    return accesses;
  }
  auto declaration = dyn_cast<MemoryEffectOpInterface>(op);
  if (!declaration)
    return accesses;
  SmallVector<MemoryEffects::EffectInstance> effects;
  declaration.getEffects(effects);
  for (const MemoryEffects::EffectInstance &effect : effects) {
    Value buffer = effect.getValue();
    if (buffer && isa<MemRefType>(buffer.getType()) &&
        isa<MemoryEffects::Read, MemoryEffects::Write>(effect.getEffect()))
      accesses.push_back({op, getOriginalBuffer(buffer),
                          isa<MemoryEffects::Write>(effect.getEffect())});
  }
  return accesses;
}

bool fuse::accessesTile(Operation *op) {
  return !getAccesses(op).empty() &&
         (getQueue(op) != Queue::None ||
          llvm::any_of(op->getOperandTypes(), isTile) ||
          llvm::any_of(op->getResultTypes(), isTile));
}

LogicalResult fuse::requireKnownBuffers(Operation *kernel) {
  auto isKnown = [&](Value value) {
    if (!isa<BaseMemRefType>(value.getType()))
      return true;
    Value origin = getOriginalBuffer(value);
    return origin.getDefiningOp<SharedAllocOp>() ||
           (isa<BlockArgument>(origin) &&
            origin.getParentBlock()->getParentOp() == kernel);
  };
  WalkResult walk = kernel->walk([&](Operation *op) {
    auto unknown = llvm::find_if_not(op->getOperands(), isKnown);
    if (unknown == op->operand_end())
      return WalkResult::advance();
    InFlightDiagnostic error =
        op->emitOpError("uses a buffer that is neither an argument of the "
                        "kernel nor a fuse.shared_alloc");
    error.attachNote((*unknown).getLoc())
        << "it comes from here; views and choices between buffers are not "
           "supported, so use offsets into one buffer";
    return WalkResult::interrupt();
  });
  return failure(walk.wasInterrupted());
}
