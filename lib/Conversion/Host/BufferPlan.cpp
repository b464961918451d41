//===- BufferPlan.cpp - Where each allocation of an entry point lies ------===//

#include "BufferPlan.h"

#include "Buffers.h"
#include "HostOps.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

using namespace mlir;
using namespace mlir::fuse;

Value fuse::getResultBuffer(Value result) {
  if (isa<MemRefType>(result.getType()))
    return result;
  auto load = result.getDefiningOp<memref::LoadOp>();
  return load && isHostOp(load) ? load.getMemRef() : nullptr;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static Operation *getYield(Operation *loop) {
  return loop->getRegions().back().front().getTerminator();
}

static bool carriesAllocation(Operation *loop) {
  return loop
      ->walk([&](memref::AllocOp alloc) {
        SetVector<Value> aliases = getAliases(alloc);
        for (Value yielded : getYield(loop)->getOperands())
          if (aliases.contains(yielded))
            return WalkResult::interrupt();
        return WalkResult::advance();
      })
      .wasInterrupted();
}

/// Replaces `loop` with one that says, in its body, if the iteration is odd.
static Value addParity(Operation *loop) {
  Operation *yield = getYield(loop);
  ImplicitLocOpBuilder builder(loop->getLoc(), loop);
  Value no = arith::ConstantOp::create(builder, builder.getBoolAttr(false));
  Value yes = arith::ConstantOp::create(builder, builder.getBoolAttr(true));
  addCarriedValue(loop, no);
  OpOperand &next = yield->getOpOperands().back();
  Value isOdd = next.get();
  builder.setInsertionPoint(yield);
  next.set(arith::XOrIOp::create(builder, isOdd, yes));
  return isOdd;
}

/// Two buffers suffice only if none is carried for more than one iteration. So
/// all that changes is yielded in an allocation of its own, by a copy if need
/// be.
static void alternateBuffersOf(Operation *loop) {
  BufferRoots roots;
  SetVector<Operation *> carried;
  Operation *yield = getYield(loop);
  OpBuilder builder(yield);
  for (OpOperand &yielded : yield->getOpOperands()) {
    Value init = getChannel(yielded).senders.front()->get();
    auto type = dyn_cast<MemRefType>(init.getType());
    if (!type || yielded.get() == init || !type.getLayout().isIdentity())
      continue;
    auto alloc = roots.get(yielded.get()).getDefiningOp<memref::AllocOp>();
    if (alloc && alloc->getBlock() == yield->getBlock() &&
        carried.insert(alloc))
      continue;
    yielded.set(createCopy(builder, yield->getLoc(), yielded.get()));
    carried.insert(yielded.get().getDefiningOp());
  }

  Value isOdd = addParity(loop);
  for (Operation *alloc : carried) {
    builder.setInsertionPoint(alloc);
    Value odd = builder.clone(*alloc)->getResult(0);
    Value even = builder.clone(*alloc)->getResult(0);
    alloc->replaceAllUsesWith(
        arith::SelectOp::create(builder, alloc->getLoc(), isOdd, odd, even));
    alloc->erase();
  }
}

void fuse::alternateLoopBuffers(func::FuncOp function) {
  SmallVector<Operation *> loops;
  walkHostCode(function, [&](Operation *op) {
    if (isa<scf::ForOp, scf::WhileOp>(op) && isHostOp(op))
      loops.push_back(op);
  });
  for (Operation *loop : llvm::reverse(loops))
    if (carriesAllocation(loop))
      alternateBuffersOf(loop);
}

//===----------------------------------------------------------------------===//
// Slots
//===----------------------------------------------------------------------===//

namespace {
struct Tenant {
  memref::AllocOp alloc;
  Interval life;
  /// With every dynamic size taken as 1.
  int64_t bytes;
  int64_t slot = 0;
};
} // namespace

/// Sweeps through the function, and gives each tenant the free slot that fits
/// it best. Returns the size of each slot.
static SmallVector<int64_t> assignSlots(MutableArrayRef<Tenant> tenants) {
  llvm::stable_sort(tenants, [](const Tenant &a, const Tenant &b) {
    return a.life.begin < b.life.begin;
  });
  SmallVector<int64_t> sizes;
  std::multimap<int64_t, int64_t> freeBySize, busyByEnd;
  for (Tenant &tenant : tenants) {
    while (!busyByEnd.empty() && busyByEnd.begin()->first < tenant.life.begin) {
      int64_t slot = busyByEnd.extract(busyByEnd.begin()).mapped();
      freeBySize.emplace(sizes[slot], slot);
    }
    if (freeBySize.empty()) {
      tenant.slot = sizes.size();
      sizes.push_back(0);
    } else {
      auto fit = freeBySize.lower_bound(tenant.bytes);
      tenant.slot =
          freeBySize.extract(fit == freeBySize.end() ? --fit : fit).mapped();
    }
    sizes[tenant.slot] = std::max(sizes[tenant.slot], tenant.bytes);
    busyByEnd.emplace(tenant.life.end, tenant.slot);
  }
  return sizes;
}

static FailureOr<int64_t> getStaticBytes(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  uint64_t bytes = getStorageBytes(type.getElementType());
  for (int64_t size : type.getShape())
    if (ShapedType::isStatic(size))
      bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  if (bytes >= uint64_t(maxTensorBytes))
    return emitError(alloc.getLoc()) << type << " is too large for any device";
  return bytes;
}

static void placeResults(func::FuncOp function, ArrayRef<int64_t> donors,
                         BufferPlan &plan) {
  BufferRoots roots;
  for (auto [i, result] :
       llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Value buffer = getResultBuffer(result);
    SmallVector<memref::AllocOp> allocs;
    bool isInPlace = buffer && donors[i] < 0 &&
                     roots.findReturnedAllocations(buffer, allocs);
    BufferPlacement placement = {BufferPlacement::Kind::Result, int64_t(i)};
    for (memref::AllocOp alloc : allocs)
      isInPlace &= isHostOp(alloc) &&
                   plan.placements.try_emplace(alloc, placement).second;
    plan.isInPlace.push_back(isInPlace);
  }
}

FailureOr<BufferPlan> fuse::planBuffers(func::FuncOp function,
                                        ArrayRef<int64_t> donors,
                                        int64_t numAssertionFlags) {
  BufferPlan plan;
  placeResults(function, donors, plan);

  SmallVector<memref::AllocOp> allocs;
  walkHostCode(function, [&](Operation *op) {
    if (isa<memref::AllocOp>(op) && isHostOp(op))
      allocs.push_back(cast<memref::AllocOp>(op));
  });
  BufferLifetimes lifetimes(function);
  SmallVector<Tenant> fixed, variable;
  for (memref::AllocOp alloc : allocs) {
    FailureOr<int64_t> bytes = getStaticBytes(alloc);
    if (failed(bytes))
      return failure();
    if (plan.placements.contains(alloc))
      continue;
    Interval life = lifetimes.getLiveRange(alloc);
    if (life.begin > life.end) // Only its sizes are used.
      plan.placements[alloc] = {BufferPlacement::Kind::StaticOffset, 0};
    else
      (alloc.getType().hasStaticShape() ? fixed : variable)
          .push_back({alloc, life, *bytes});
  }

  SmallVector<int64_t> offsets;
  plan.staticBytes = llvm::alignTo(numAssertionFlags, slotAlignment);
  for (int64_t bytes : assignSlots(fixed)) {
    offsets.push_back(plan.staticBytes);
    plan.staticBytes += llvm::alignTo(bytes, slotAlignment);
  }
  for (const Tenant &tenant : fixed)
    plan.placements[tenant.alloc] = {BufferPlacement::Kind::StaticOffset,
                                     offsets[tenant.slot]};
  plan.numDynamicSlots = assignSlots(variable).size();
  for (const Tenant &tenant : variable)
    plan.placements[tenant.alloc] = {BufferPlacement::Kind::DynamicSlot,
                                     tenant.slot};
  return plan;
}
