//===- WarpScopeOps.cpp - Warps with different jobs -----------------------===//

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::fuse;

/// The hardware has 16 barriers, and the kernel keeps one.
static constexpr int64_t maxScopes = 15;
static constexpr int64_t registersPerBlock = 65536;
static constexpr int64_t registerStep = 8;

int64_t WarpSpecializeOp::getInitialRegisters() {
  constexpr int64_t maxRegisters = 255;
  int64_t warps = llvm::alignTo(getLayoutWarps(*this), warpsPerWarpgroup);
  return llvm::alignDown(
      std::min(registersPerBlock / warps / kLanesPerWarp, maxRegisters),
      registerStep);
}

LogicalResult WarpSpecializeOp::verifyRegions() {
  auto kernel = dyn_cast_if_present<TileKernelOp>((*this)->getParentOp());
  if (!kernel || !isa_and_present<YieldOp>((*this)->getNextNode()))
    return emitOpError("must be the last op of a kernel");
  int64_t warps = 0, registers = 0;
  for (Operation &op : *getBody()) {
    auto scope = dyn_cast<WarpScopeOp>(op);
    if (!scope)
      return op.emitOpError("is in fuse.warp_specialize, but not in a scope");
    if (scope.getIndex() == maxScopes)
      return scope.emitOpError("is past the limit of ")
             << maxScopes << " scopes";
    warps += scope.getWarps();
    registers += scope.getWarps() * kLanesPerWarp *
                 scope.getRegisters().value_or(getInitialRegisters());
  }
  if (warps != kernel.getWarps())
    return emitOpError("has scopes of ")
           << warps << " warps in all, but the kernel has "
           << kernel.getWarps();
  int64_t threads = warps * kLanesPerWarp;
  if (registers > threads * getInitialRegisters())
    return emitOpError("has scopes that take ")
           << registers << " registers, but the kernel has " << threads
           << " threads * " << getInitialRegisters() << " = "
           << threads * getInitialRegisters();
  return success();
}

int64_t WarpScopeOp::getIndex() {
  return std::distance((*this)->getBlock()->begin(), (*this)->getIterator());
}

int64_t WarpScopeOp::getFirstWarp() {
  int64_t first = 0;
  for (Operation *op = (*this)->getPrevNode(); op; op = op->getPrevNode())
    if (auto scope = dyn_cast<WarpScopeOp>(op))
      first += scope.getWarps();
  return first;
}

static LogicalResult verifyNested(WarpScopeOp scope, Operation *op) {
  if (isa<gpu::BarrierOp>(op))
    return op->emitOpError("would wait for the warps of other scopes; use "
                           "fuse.barrier");
  for (Value operand : op->getOperands()) {
    if (!isa<TensorType, AccumulatorType>(operand.getType()) ||
        scope.getRegion().isAncestor(operand.getParentRegion()))
      continue;
    InFlightDiagnostic error =
        op->emitOpError("uses a tile that other warps hold");
    error.attachNote(operand.getLoc())
        << "make it in the scope, or pass it through a shared buffer";
    return error;
  }
  return success();
}

LogicalResult WarpScopeOp::verify() {
  if (getRegisters().value_or(0) % registerStep != 0)
    return emitOpError("needs a multiple of ") << registerStep << " registers";
  if (getRegisters() && (getFirstWarp() % warpsPerWarpgroup != 0 ||
                         getWarps() % warpsPerWarpgroup != 0))
    return emitOpError("can set the registers only of whole warpgroups, but "
                       "has ")
           << getWarps() << " warps from warp " << getFirstWarp();
  WalkResult walk = getBody()->walk(
      [&](Operation *op) -> WalkResult { return verifyNested(*this, op); });
  if (walk.wasInterrupted())
    return failure();
  return verifyLayoutsInScope(*this, getWarps());
}
