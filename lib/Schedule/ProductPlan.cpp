//===- ProductPlan.cpp - Tiles for matmul and attention -------------------===//

#include "ProductPlan.h"

#include "fuse-mlir/Dialect/TileOps.h"

using namespace mlir;
using namespace mlir::fuse;

/// The rows of one `mma.sync`, and two of its columns for one `ldmatrix`.
static constexpr int64_t minSide = 16;
/// The depth of one `mma.sync`.
static constexpr int64_t minDepthBytes = 32;
/// Beside rings that live throughout a kernel, for mbarriers and casts.
static constexpr int64_t spareBytes = 16 << 10;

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
  int64_t bytes =
      2 * (tile.rows + tile.columns) * tile.depth * getStorageBytes(lhs.type);
  if (kernel.scores || bytes <= chip.getMaxSharedBytesPerBlock())
    return success();
  return emitError(lhs.step->getLoc(), "two stages of this matmul-tile take ")
         << bytes << " bytes of shared memory, but " << chip.name << " has "
         << chip.getMaxSharedBytesPerBlock();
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
      access->repeat == 1 &&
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

  void planMatmul(ArrayRef<int64_t> forced, bool maySplit);
  void planAttention();
  /// Switches to `wgmma` if TMA can address the factors.
  void tryWarpgroups();

private:
  /// The registers that a thread needs to have the next tile of a factor on its
  /// way, if that is not copied asynchronously.
  double countPrefetchRegisters(const Plane &plane, int64_t elements) const;
  double price(const ProductTile &tile, int64_t chunks) const;
  double countBlocks(const ProductTile &tile) const;
  void chooseTile(ArrayRef<int64_t> forced, bool maySplit);
  ProductTile makeTile(int64_t height, int64_t width, int64_t depth) const;
  int64_t chooseDepth(int64_t height, int64_t width) const;
  /// `fixedBytes` of shared memory are taken already.
  void chooseStages(int64_t stageBytes, int64_t fixedBytes, int64_t wanted);
  /// Returns the shared memory that they need.
  int64_t chooseTmaStores(int64_t freeBytes);
  void setTiles();
  void chooseDepthRun();

  KernelModel &model;
  ProductPlan &plan;
  const Chip &chip;
  const Contraction &result;
  int64_t bytes;
  double rows, batch;
};
} // namespace

/// `looped` is 0 for the rows, 1 for the columns, and nothing for neither.
static void setTile(Plane &plane, int64_t rows, int64_t columns,
                    std::optional<int> looped) {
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
    words += countPoints(trace, *node) / double(access.repeat) *
             std::max(double(getStorageBytes(access.element)) / 4,
                      1 / double(access.alignment));
  }
  return words * double(elements) /
         model.estimate(trace.getOuterAxis().extent *
                        trace.getInnerAxis().extent);
}

double ProductPlanner::countBlocks(const ProductTile &tile) const {
  return batch * std::ceil(rows / double(tile.rows)) *
         std::ceil(model.estimate(result.getColumns()) / double(tile.columns));
}

/// In units of what a multiprocessor takes for one term of one sum.
double ProductPlanner::price(const ProductTile &tile, int64_t chunks) const {
  double threads = double(tile.warps * Chip::warpSize);
  auto area = double(tile.rows * tile.columns);
  double sums = area * double(getStorageBytes(result.accumulator)) / 4;
  double ahead =
      countPrefetchRegisters(plan.factors[Lhs], tile.rows * tile.depth) +
      countPrefetchRegisters(plan.factors[Rhs], tile.columns * tile.depth);
  // The rest of a thread's registers go to operands and addresses.
  double registerBudget = plan.usesTensorCores() ? 144 : 80;
  double overrun = std::max((sums + 3 * ahead) / threads / registerBudget, 1.0);

  double termsPerLoad = plan.usesTensorCores() ? 64 : 16;
  double block = (area + termsPerLoad * double(tile.rows + tile.columns)) *
                 model.estimate(result.getDepth()) / double(chunks) *
                 std::pow(overrun, 4);
  double waves = std::ceil(countBlocks(tile) * double(chunks) /
                           double(chip.multiprocessors));
  if (chunks == 1)
    return waves * block;
  // Partial sums go out and come back, and a launch idles the chip.
  double termsPerLaunch = plan.usesTensorCores() ? 16 << 20 : 1 << 20;
  return waves * (block + 8 * termsPerLoad * area) + termsPerLaunch;
}

int64_t ProductPlanner::chooseDepth(int64_t height, int64_t width) const {
  int64_t least = minDepthBytes / bytes;
  // One panel of the widest swizzle.
  if (plan.usesWarpgroups)
    return 4 * least;
  if (!plan.usesTensorCores())
    return least;
  // A small tile does little between barriers unless it is deep.
  constexpr int64_t stageBytes = 16 << 10;
  auto getBytes = [&](FactorRole role, int64_t side) {
    return plan.factors[role].getCopiedLoad()
               ? double(side * bytes)
               : 4 * countPrefetchRegisters(plan.factors[role], side);
  };
  double sliceBytes =
      std::max(getBytes(Lhs, height) + getBytes(Rhs, width), 1.0);
  auto depth =
      std::clamp<int64_t>(llvm::bit_floor(uint64_t(stageBytes / sliceBytes)),
                          2 * least, (height == minSide ? 16 : 8) * least);
  while (depth > least &&
         double(depth) >= 2 * model.estimate(result.getDepth()))
    depth /= 2;
  return depth;
}

void ProductPlanner::chooseStages(int64_t stageBytes, int64_t fixedBytes,
                                  int64_t wanted) {
  double steps =
      std::ceil(model.estimate(result.getDepth()) / double(plan.tile.depth));
  plan.stages = std::max<int64_t>(
      2, std::min({wanted,
                   (chip.getMaxSharedBytesPerBlock() - fixedBytes) / stageBytes,
                   int64_t(steps) + 1}));
}

void ProductPlanner::tryWarpgroups() {
  constexpr double minRows = 64;
  if (!chip.has(ChipFeature::Wgmma) || !result.isNarrow() || rows < minRows)
    return;
  if (result.lhs.isUnsigned != result.rhs.isUnsigned) {
    plan.whyNoWarpgroups = "only one factor is signed";
    return;
  }
  plan.whyNoWarpgroups = "TMA cannot deliver a factor as it is needed";
  auto addWindow = [&](FactorRole role) {
    Plane &plane = plan.factors[role];
    std::optional<TmaWindow> window =
        findTmaWindow(*plane.trace, plane.trace->getFactor());
    // Only 16-bit factors can be transposed on the way in.
    bool isAlongDepth = plane.isTransposed == (role == Rhs || role == Keys);
    if (window && (isAlongDepth || bytes == 2))
      plane.windows.push_back(*window);
    return !plane.windows.empty();
  };
  plan.usesWarpgroups =
      addWindow(Rhs) && addWindow(plan.kernel.scores ? Keys : Lhs);
  if (plan.kernel.scores)
    addWindow(Queries);
  if (plan.usesWarpgroups)
    plan.whyNoWarpgroups = {};
}

int64_t ProductPlanner::chooseTmaStores(int64_t freeBytes) {
  const Trace &trace = *plan.epilogue.trace;
  int64_t taken = 0;
  for (TraceNode *store : trace.getEffects()) {
    std::optional<TmaWindow> window = findTmaWindow(trace, store);
    if (!window)
      continue;
    const auto &access = *store->as<traced::Access>();
    int64_t rowBytes = plan.tile.columns * getStorageBytes(access.element);
    bool isAlone = llvm::none_of(trace.getLiveNodes(), [&](TraceNode *other) {
      const auto *same = other->as<traced::Access>();
      return other != store && same && same->buffer == access.buffer;
    });
    if (isAlone && rowBytes % minDepthBytes == 0 &&
        taken + plan.tile.rows * rowBytes <= freeBytes) {
      plan.epilogue.windows.push_back(*window);
      taken += plan.tile.rows * rowBytes;
    }
  }
  return taken;
}

/// Lets a decoded factor go from wide loads to the tensor cores in registers.
void ProductPlanner::chooseDepthRun() {
  Plane &lhs = plan.factors[Lhs];
  Plane &rhs = plan.factors[Rhs];
  int64_t run = minDepthBytes / bytes;
  auto isDecoded = [&](const Plane &plane) {
    return !plane.getCopiedLoad() && plane.trace->getInnerAxis().width == run;
  };
  if (result.isNarrow() && !lhs.isTransposed && rhs.isTransposed &&
      (isDecoded(lhs) || isDecoded(rhs)) && plan.tile.depth % (4 * run) == 0)
    lhs.depthRun = rhs.depthRun = run;
}

void ProductPlanner::setTiles() {
  const ProductTile &tile = plan.tile;
  setTile(plan.epilogue, tile.rows, tile.columns, std::nullopt);
  setTile(plan.factors[Lhs], tile.rows, tile.depth, 1);
  setTile(plan.factors[Rhs], tile.depth, tile.columns, 0);
  plan.epilogue.tiling.warps =
      tile.warps + (plan.usesWarpgroups ? warpsPerWarpgroup : 0);
}

ProductTile ProductPlanner::makeTile(int64_t height, int64_t width,
                                     int64_t depth) const {
  if (plan.usesWarpgroups)
    return {height, width, depth, height / minSide};
  // A warp takes up to 64x64 on tensor cores, and 32x64 otherwise.
  int64_t perWarp = plan.usesTensorCores() ? 64 * 64 : 32 * 64;
  int64_t fragments = height * width / (16 * 8);
  return {
      height, width, depth,
      std::min(fragments, std::clamp<int64_t>(height * width / perWarp, 4, 8))};
}

void ProductPlanner::chooseTile(ArrayRef<int64_t> forced, bool maySplit) {
  if (!forced.empty()) {
    plan.usesWarpgroups &= forced[0] == 64 || forced[0] == 128;
    plan.tile = makeTile(forced[0], forced[1],
                         std::max(forced[2], minDepthBytes / bytes));
    return;
  }
  int64_t minHeight =
      plan.usesWarpgroups ? warpsPerWarpgroup * minSide : minSide;
  double mostChunks =
      maySplit ? model.estimate(result.getDepth()) / minChunkDepth : 1;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t height = 128; height >= minHeight; height /= 2) {
    for (int64_t width = 256; width >= minSide; width /= 2) {
      ProductTile tile = makeTile(height, width, chooseDepth(height, width));
      double filling = double(chip.multiprocessors) / countBlocks(tile);
      for (int64_t chunks :
           {1L, std::max(int64_t(std::min(filling, mostChunks)), 1L)}) {
        if (double cost = price(tile, chunks); cost < least) {
          least = cost;
          plan.tile = tile;
          plan.chunks = chunks;
        }
      }
    }
  }
}

void ProductPlanner::planMatmul(ArrayRef<int64_t> forced, bool maySplit) {
  chooseTile(forced, maySplit);
  if (plan.chunks > 1 && std::exchange(plan.usesWarpgroups, false))
    chooseTile(forced, maySplit);
  if (plan.chunks > 1) {
    Walk walk = plan.epilogue.trace->getWalk();
    walk.phase = Phase::Partial;
    walk.productChunks = plan.chunks;
    plan.epilogue.trace = std::make_shared<Trace>(model, walk);
  }

  const ProductTile &tile = plan.tile;
  int64_t stageBytes = (tile.rows + tile.columns) * tile.depth * bytes;
  if (plan.usesWarpgroups) {
    constexpr int64_t minStages = 3;
    int64_t staging = chooseTmaStores(chip.getMaxSharedBytesPerBlock() -
                                      spareBytes - minStages * stageBytes);
    chooseStages(stageBytes, staging + spareBytes, 6);
  } else {
    chooseStages(stageBytes, 0, 4);
    chooseDepthRun();
  }
  setTiles();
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
  tile.depth = (isWide || !isCopied ? 32 : 64) * (plan.usesWarpgroups ? 2 : 1);
  bool fillsChip =
      batch * std::ceil(rows / 128) >= double(chip.multiprocessors);
  tile.rows = fillsChip && rows > 64 ? 128 : 64;
  while (isCopied && tile.rows > minSide && double(tile.rows) >= 2 * rows)
    tile.rows /= 2;
  tile.warps = tile.rows / minSide;

  if (plan.usesWarpgroups)
    chooseTmaStores(
        chip.getMaxSharedBytesPerBlock() - spareBytes -
        (tile.rows * head + plan.stages * tile.depth * (head + tile.columns)) *
            bytes);
  setTiles();
  setTile(plan.factors[Queries], tile.rows, head, 1);
  setTile(plan.factors[Keys], head, tile.depth, 1);
}

ProductPlan fuse::planProduct(KernelModel &model, const ProductKernel &kernel,
                              const ProductChoice &choice,
                              const ScheduleOptions &options,
                              ProductLimits limits) {
  ProductPlan plan{kernel};
  plan.isFastMath = options.fastMath;
  plan.isTf32 = options.allowTf32 && kernel.result.lhs.type.isF32();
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

  ProductPlanner planner(model, plan, options.chip, limits.maxRows);
  // The coordinates of TMA have 32 bits, and an empty depth is left to the
  // variant with 64.
  if (limits.indexBits == 32 && (kernel.result.getDepth().getConstant() ||
                                 !model.getKernel().getIndexBits()))
    planner.tryWarpgroups();
  if (kernel.scores)
    planner.planAttention();
  else
    planner.planMatmul(options.productTile,
                       limits.maySplit &&
                           plan.epilogue.trace->getSites().size() == 1);
  return plan;
}

ProductPlan fuse::planCombine(const ProductPlan &split) {
  ProductPlan plan{split.kernel};
  Walk walk = split.epilogue.trace->getWalk();
  walk.phase = Phase::Combine;
  plan.epilogue.trace =
      std::make_shared<Trace>(split.epilogue.trace->getModel(), walk);
  int64_t warps = plan.epilogue.tiling.warps;
  setTile(plan.epilogue, warps, Chip::warpSize * walk.innerWidth, std::nullopt);
  return plan;
}
