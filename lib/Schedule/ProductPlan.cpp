//===- ProductPlan.cpp - Tiles for matmul and attention -------------------===//

#include "ProductPlanner.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace mlir::fuse;

LogicalResult fuse::verifyProductTile(ArrayRef<int64_t> tile, Location loc) {
  constexpr int64_t maxSide = 256;
  constexpr int64_t maxArea = 128 * maxSide;
  auto isSide = [](int64_t size) {
    return size >= minSide && size <= maxSide && llvm::isPowerOf2_64(size);
  };
  if (tile.empty() || (tile.size() == 3 && llvm::all_of(tile, isSide) &&
                       tile[0] * tile[1] <= maxArea))
    return success();
  InFlightDiagnostic error = emitError(loc)
                             << "cannot use matmul-tile=" << tile;
  error.attachNote() << "give rows, columns and depth as powers of two from "
                     << minSide << " to " << maxSide
                     << "; registers hold at most " << maxArea << " sums";
  return error;
}

LogicalResult ProductPlan::verifyFits(const Chip &chip) const {
  const Factor &lhs = kernel.result.lhs;
  int64_t bytes = 2 * getStageBytes();
  if (kernel.scores || bytes <= chip.getMaxSharedBytesPerBlock())
    return success();
  return emitError(lhs.step->getLoc(), "two stages of this matmul-tile take ")
         << bytes << " bytes of shared memory, but " << chip.name << " has "
         << chip.getMaxSharedBytesPerBlock();
}

TraceNode *Plane::getPaddedLoad() const {
  TraceNode *value = trace->getFactor();
  SetVector<TraceNode *> conditions;
  while (value->is<arith::SelectOp>() && value->operands[2]->isZero()) {
    conditions.insert_range(getConjuncts(value->operands[0]));
    value = value->operands[1];
  }
  bool isPadded = value->isLoad() && value->mask &&
                  llvm::set_is_subset(conditions, getConjuncts(value->mask));
  return isPadded ? value : nullptr;
}

TraceNode *Plane::getCopiedLoad() const {
  // A copy gives zeros where its mask is off, so padding with zeros is free.
  TraceNode *load = getPaddedLoad();
  if (!load || hasTaps())
    return nullptr;
  const TraceAxis &inner = trace->getInnerAxis();
  const auto &access = *load->as<traced::Access>();
  bool isCopy =
      (inner.width == 1 || access.run == &inner) && access.repeat == 1 &&
      access.alignment * getStorageBytes(access.element) >= minCopyBytes &&
      !load->mask->variables.hasLane(inner);
  return isCopy ? load : nullptr;
}

int64_t Plane::getTileBytes() const {
  return llvm::product_of(getTileShape()) *
         getStorageBytes(trace->getWalk().factor->type);
}

int64_t ProductPlan::getStageBytes() const {
  return factors[kernel.scores ? Keys : Lhs].getTileBytes() +
         factors[Rhs].getTileBytes();
}

bool ProductPlan::chainsProducts() const {
  return kernel.result.isNarrow() && kernel.scores->isNarrow() &&
         kernel.scores->accumulator.isF32() && !hasOneRow();
}

int64_t ProductPlan::getStateSize() const {
  // The sums, and each row's statistics, up to a whole vector.
  return int64_t(llvm::alignTo(tile.rows * (tile.columns + statistics), 4));
}

ProductPlan fuse::planProduct(KernelModel &model, const ProductKernel &kernel,
                              const ProductChoice &choice,
                              const ScheduleOptions &options,
                              ProductLimits limits) {
  ProductPlan plan{kernel};
  plan.isFastMath = options.fastMath;
  plan.allowsTf32 = options.allowTf32;
  auto makePlane = [&](Walk walk, const Factor *natural) {
    walk.indexBits = limits.indexBits;
    Plane plane;
    plane.trace = std::make_shared<Trace>(model, walk);
    plane.isTransposed = natural && walk.factor->outer != natural->outer;
    return plane;
  };
  SmallVector<const Factor *> naturals = {&kernel.result.lhs,
                                          &kernel.result.rhs};
  if (kernel.scores)
    naturals.append({&kernel.scores->lhs, &kernel.scores->rhs});
  plan.epilogue = makePlane(choice.epilogue, nullptr);
  for (auto [walk, natural] : llvm::zip_equal(choice.factors, naturals))
    plan.factors.push_back(makePlane(walk, natural));

  if (kernel.scores)
    planAttention(plan, options.chip, limits);
  else
    planMatmul(plan, options, limits);
  return plan;
}

ProductPlan fuse::planCombine(const ProductPlan &split) {
  ProductPlan plan = split;
  plan.phase = Phase::Combine;
  plan.usesWarpgroups = false;
  if (plan.kernel.scores) {
    plan.epilogue.tiling.warps = TilePlan().warps;
    return plan;
  }
  Walk walk = split.epilogue.trace->getWalk();
  walk.phase = Phase::Combine;
  plan.epilogue = {
      std::make_shared<Trace>(split.epilogue.trace->getModel(), walk), {}};
  int64_t warps = plan.epilogue.tiling.warps;
  setTile(plan.epilogue, warps, Chip::warpSize * walk.innerWidth, std::nullopt);
  return plan;
}
