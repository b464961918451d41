//===- ProductPlan.cpp - Tiles for matmul and attention -------------------===//

#include "ProductPlan.h"

#include "fuse-mlir/Dialect/KernelOps.h"

using namespace mlir;
using namespace mlir::fuse;

/// The rows of one `mma.sync`, and two of its columns for one `ldmatrix`.
static constexpr int64_t minSide = 16;
/// The depth of one `mma.sync`.
static constexpr int64_t minDepthBytes = 32;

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

/// Whether `mask` can be true only where `condition` is.
static bool implies(const TraceNode *mask, const TraceNode *condition) {
  if (!mask || mask == condition)
    return mask != nullptr;
  return mask->is<arith::SelectOp>() && mask->operands[2]->isZero() &&
         (implies(mask->operands[0], condition) ||
          implies(mask->operands[1], condition));
}

TraceNode *Plane::getCopiedLoad() const {
  // A copy gives zeros where its mask is off, so padding with zeros is free.
  TraceNode *value = trace->getFactor();
  SmallVector<TraceNode *> conditions;
  while (value->is<arith::SelectOp>() && value->operands[2]->isZero()) {
    conditions.push_back(value->operands[0]);
    value = value->operands[1];
  }
  const TraceAxis &inner = trace->getInnerAxis();
  const auto *access = value->as<traced::Access>();
  constexpr int64_t minCopyBytes = 4;
  bool isCopy =
      access && (inner.width == 1 || access->run == &inner) &&
      access->alignment * getStorageBytes(access->element) >= minCopyBytes &&
      value->mask && !value->mask->variables.hasLane(inner) &&
      llvm::all_of(conditions, [&](TraceNode *condition) {
        return implies(value->mask, condition);
      });
  return isCopy ? value : nullptr;
}

namespace {
class ProductPlanner {
public:
  ProductPlanner(KernelModel &model, ProductPlan &plan, const Chip &chip,
                 std::optional<int64_t> maxRows)
      : model(model), plan(plan), chip(chip), result(plan.kernel.result),
        bytes(getStorageBytes(result.lhs.type)),
        rows(maxRows ? double(*maxRows) : model.estimate(result.getRows())),
        batch(model.estimate(plan.kernel.epilogue.batchExtent)) {}

  void planMatmul(ArrayRef<int64_t> forced);
  void planAttention();

private:
  /// The registers that a thread needs to have the next tile of a factor on its
  /// way, if that is not copied asynchronously.
  double countPrefetchRegisters(const Plane &plane, int64_t elements) const;
  double price(const ProductTile &tile) const;
  int64_t chooseDepth(int64_t sides) const;
  void chooseStages(int64_t stageBytes, int64_t wanted);

  KernelModel &model;
  ProductPlan &plan;
  const Chip &chip;
  const Contraction &result;
  int64_t bytes;
  double rows, batch;
};
} // namespace

/// `looped` is 0 for the rows, 1 for the columns, and nothing for neither.
static void setTile(Plane &plane, int64_t rows, int64_t columns, int64_t warps,
                    std::optional<int> looped) {
  plane.tiling.warps = warps;
  plane.tiling.tiles[&plane.getRows()] = {rows / plane.getRows().width,
                                          looped == 0};
  plane.tiling.tiles[&plane.getColumns()] = {columns / plane.getColumns().width,
                                             looped == 1};
}

double ProductPlanner::countPrefetchRegisters(const Plane &plane,
                                              int64_t elements) const {
  if (plane.getCopiedLoad())
    return 0;
  const Trace &trace = *plane.trace;
  double words = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (!node->isLoad())
      continue;
    const auto &access = *node->as<traced::Access>();
    // A piece that is not aligned to a word takes a register of its own.
    words += countPoints(trace, *node) *
             std::max(double(getStorageBytes(access.element)) / 4,
                      1 / double(access.alignment));
  }
  return words * double(elements) /
         model.estimate(trace.getOuterAxis().extent *
                        trace.getInnerAxis().extent);
}

/// In the time of one term of one sum, on a chip where all blocks are alike.
double ProductPlanner::price(const ProductTile &tile) const {
  double threads = double(tile.warps * Chip::warpSize);
  auto area = double(tile.rows * tile.columns);
  double sums = area * double(getStorageBytes(result.accumulator)) / 4;
  double ahead =
      countPrefetchRegisters(plan.factors[Lhs], tile.rows * tile.depth) +
      countPrefetchRegisters(plan.factors[Rhs], tile.columns * tile.depth);
  // The rest of a thread's registers go to operands and addresses.
  constexpr double registerBudget = 144;
  double overrun = std::max((sums + 3 * ahead) / threads / registerBudget, 1.0);

  double blocks =
      batch * std::ceil(rows / double(tile.rows)) *
      std::ceil(model.estimate(result.getColumns()) / double(tile.columns));
  double termsPerLoad = plan.usesTensorCores() ? 64 : 16;
  return std::ceil(blocks / double(chip.multiprocessors)) *
         (area + termsPerLoad * double(tile.rows + tile.columns)) *
         std::pow(overrun, 4);
}

int64_t ProductPlanner::chooseDepth(int64_t sides) const {
  int64_t least = minDepthBytes / bytes;
  if (!plan.usesTensorCores())
    return least;
  // A small tile does little between barriers unless it is deep.
  constexpr int64_t stageBytes = 16 << 10;
  auto depth = std::clamp<int64_t>(
      llvm::bit_floor<uint64_t>(stageBytes / (sides * bytes)), 2 * least,
      8 * least);
  while (depth > least &&
         double(depth) >= 2 * model.estimate(result.getDepth()))
    depth /= 2;
  return depth;
}

void ProductPlanner::chooseStages(int64_t stageBytes, int64_t wanted) {
  double steps =
      std::ceil(model.estimate(result.getDepth()) / double(plan.tile.depth));
  plan.stages = std::max<int64_t>(
      2, std::min({wanted, chip.getMaxSharedBytesPerBlock() / stageBytes,
                   int64_t(steps) + 1}));
}

void ProductPlanner::planMatmul(ArrayRef<int64_t> forced) {
  auto makeTile = [&](int64_t height, int64_t width, int64_t depth) {
    // A warp takes up to 64x64 on tensor cores, and 32x64 otherwise.
    int64_t perWarp = plan.usesTensorCores() ? 64 * 64 : 32 * 64;
    int64_t fragments = height * width / (16 * 8);
    return ProductTile{
        height, width, depth,
        std::min(fragments,
                 std::clamp<int64_t>(height * width / perWarp, 4, 8))};
  };
  ProductTile &tile = plan.tile;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t height = 128; height >= minSide; height /= 2) {
    for (int64_t width = 256; width >= minSide; width /= 2) {
      ProductTile other = makeTile(height, width, chooseDepth(height + width));
      if (double cost = price(other); cost < least) {
        least = cost;
        tile = other;
      }
    }
  }
  if (!forced.empty())
    tile = makeTile(forced[0], forced[1],
                    std::max(forced[2], minDepthBytes / bytes));

  chooseStages((tile.rows + tile.columns) * tile.depth * bytes, 4);
  setTile(plan.epilogue, tile.rows, tile.columns, tile.warps, std::nullopt);
  setTile(plan.factors[Lhs], tile.rows, tile.depth, tile.warps, 1);
  setTile(plan.factors[Rhs], tile.depth, tile.columns, tile.warps, 0);
}

/// Each warp has sixteen rows to itself, so the softmax needs no barrier and
/// its weights are already where the second product wants them.
void ProductPlanner::planAttention() {
  auto head = int64_t(
      llvm::alignTo(*plan.kernel.scores->getDepth().getConstant(), minSide));
  ProductTile &tile = plan.tile;
  tile.columns = int64_t(llvm::alignTo(
      std::min<int64_t>(result.getColumns().getConstant().value_or(128), 256),
      minSide));
  bool isWide = head + tile.columns > 256;
  bool isCopied =
      plan.factors[Keys].getCopiedLoad() && plan.factors[Rhs].getCopiedLoad();
  tile.depth = isWide || !isCopied ? 32 : 64;
  bool fillsChip =
      batch * std::ceil(rows / 128) >= double(chip.multiprocessors);
  tile.rows = fillsChip && rows > 64 ? 128 : 64;
  while (isCopied && tile.rows > minSide && double(tile.rows) >= 2 * rows)
    tile.rows /= 2;
  tile.warps = tile.rows / minSide;

  setTile(plan.epilogue, tile.rows, tile.columns, tile.warps, std::nullopt);
  setTile(plan.factors[Lhs], tile.rows, tile.depth, tile.warps, 1);
  setTile(plan.factors[Rhs], tile.depth, tile.columns, tile.warps, 0);
  setTile(plan.factors[Queries], tile.rows, head, tile.warps, 1);
  setTile(plan.factors[Keys], head, tile.depth, tile.warps, 1);
}

ProductPlan fuse::planProduct(KernelModel &model, const ProductKernel &kernel,
                              const ProductChoice &choice,
                              const ScheduleOptions &options,
                              unsigned indexBits,
                              std::optional<int64_t> maxRows) {
  ProductPlan plan{kernel};
  plan.isTf32 = options.allowTf32 && kernel.result.lhs.type.isF32();
  auto makePlane = [&](Walk walk, const Factor *natural) {
    walk.indexBits = indexBits;
    Plane plane;
    plane.trace = std::make_unique<Trace>(model, walk);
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

  ProductPlanner planner(model, plan, options.chip, maxRows);
  if (kernel.scores)
    planner.planAttention();
  else
    planner.planMatmul(options.productTile);
  return plan;
}
