//===- MatmulPlan.cpp - The tile of a matmul, by a cost model -------------===//

#include "ProductPlanner.h"

#include "Taps.h"
#include "fuse-mlir/Analysis/TracePressure.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Layout/CastPlan.h"

using namespace mlir;
using namespace mlir::fuse;

/// The epilogue's accesses that are no broadcasts.
static size_t countWholeTiles(const ProductPlan &plan) {
  const Plane &plane = plan.epilogue;
  return llvm::count_if(plane.trace->getLiveNodes(), [&](TraceNode *node) {
    return node->as<traced::Access>() &&
           node->variables.hasAny(plane.getRows()) &&
           node->variables.hasAny(plane.getColumns());
  });
}

/// Whether a thread has room for its epilogue beside 128 sums.
static bool hasLightEpilogue(const ProductPlan &plan) {
  // Where the code branches, all of a loaded tile has to wait in registers.
  bool fitsTwo = plan.kernel.result.isNarrow() &&
                 measurePressure(*plan.epilogue.trace).acrossBranches == 0;
  return countWholeTiles(plan) <= (fitsTwo ? 2 : 1);
}

/// Whether `cp.async` can copy the runs of `load`, or the words that they are
/// in.
static bool isCopyable(const Trace &trace, const TraceNode &load) {
  const auto &access = *load.as<traced::Access>();
  const TraceAxis &inner = trace.getInnerAxis();
  int64_t bytes = getStorageBytes(access.element);
  if (inner.width == 1 || trace.hasData(access.address) ||
      access.element.isInteger(1) ||
      (load.mask && load.mask->variables.hasLane(inner)))
    return false;
  if (load.variables.hasLane(inner))
    return access.run && access.alignment * bytes >= minCopyBytes;
  // The last word must not reach past the buffer.
  KernelModel &model = trace.getModel();
  SmallVector<Type> inputs = model.getKernel().getInputTypes();
  return bytes >= minCopyBytes ||
         (access.buffer < inputs.size() &&
          cast<MemRefType>(inputs[access.buffer]).getLayout().isIdentity() &&
          trace
              .assume(model.getAlgebra().product(
                  model.getBuffers()[access.buffer].shape))
              .isMultipleOf(minCopyBytes / bytes));
}

namespace {
class MatmulPlanner : ProductPlanner {
public:
  using ProductPlanner::ProductPlanner;
  void run(ArrayRef<int64_t> forced);

private:
  /// The words that are loaded for `elements` of a factor that is computed:
  /// all of them, or only those that wait in registers.
  double countWords(const Plane &plane, int64_t elements, bool onlyHeld) const;
  double price(const ProductTile &tile, int64_t chunks) const;
  double countBlocks(const ProductTile &tile) const;
  void tryTaps(FactorRole role);
  bool fitsWithTaps(const ProductTile &tile) const;
  void chooseTile(ArrayRef<int64_t> forced);
  ProductTile makeTile(int64_t height, int64_t width, int64_t depth) const;
  int64_t chooseDepth(int64_t height, int64_t width) const;
  /// Returns the shared memory that a stage of the plane then takes.
  int64_t chooseRingedLoads(Plane &plane, const TraceAxis &depth) const;
  void planStreams();
  void split();
  void chooseOrders();
  void choosePreloads();

  /// Whether a thread can have 128 sums, as tensor cores need.
  bool hasManySums = plan.usesTensorCores() && hasLightEpilogue(plan);
  /// If a factor has taps, a tile's depth is a multiple of this.
  std::optional<int64_t> depthOfTaps = std::nullopt;
};
} // namespace

double MatmulPlanner::countWords(const Plane &plane, int64_t elements,
                                 bool onlyHeld) const {
  if (plane.getCopiedLoad())
    return 0;
  const Trace &trace = *plane.trace;
  double words = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (!node->isLoad() || (onlyHeld && isCopyable(trace, *node)))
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

double MatmulPlanner::countBlocks(const ProductTile &tile) const {
  return batch * std::ceil(rows / double(tile.rows)) *
         std::ceil(model.estimate(result.getColumns()) / double(tile.columns));
}

/// In units of what a multiprocessor takes for one term of one sum.
double MatmulPlanner::price(const ProductTile &tile, int64_t chunks) const {
  double threads = double(tile.warps * Chip::warpSize);
  auto area = double(tile.rows * tile.columns);
  double sums = area * double(getStorageBytes(result.accumulator)) / 4;
  double taps = 0, ahead = 0;
  for (auto [plane, side] :
       llvm::zip_equal(plan.factors, std::array{tile.rows, tile.columns})) {
    double words = countWords(plane, side * tile.depth, /*onlyHeld=*/true);
    if (plane.hasTaps())
      taps += words * countRegistersPerTap(*plane.trace);
    else
      ahead += words;
  }
  // The rest of a thread's registers go to operands and addresses. Taps need
  // few of those, and are gone by the epilogue.
  constexpr double mostRegisters = 144;
  double held = (sums + 3 * ahead) / threads;
  double overrun = std::max({held / (hasManySums ? mostRegisters : 80),
                             (held + taps / threads) / mostRegisters, 1.0});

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

int64_t MatmulPlanner::chooseDepth(int64_t height, int64_t width) const {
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
               : 4 * countWords(plan.factors[role], side, /*onlyHeld=*/false);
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

ProductTile MatmulPlanner::makeTile(int64_t height, int64_t width,
                                    int64_t depth) const {
  if (plan.usesWarpgroups)
    return {height, width, depth, height / minSide};
  int64_t perWarp = hasManySums ? 64 * 64 : 32 * 64;
  int64_t fragments = height * width / (16 * 8);
  return {
      height, width, depth,
      std::min(fragments, std::clamp<int64_t>(height * width / perWarp, 4, 8))};
}

void MatmulPlanner::tryTaps(FactorRole role) {
  Plane &plane = plan.factors[role];
  // Deeper tiles of 64-bit factors would spill.
  if (depthOfTaps || bytes == 8 ||
      (plane.getCopiedLoad() && plane.trace->getInnerAxis().width > 1))
    return;
  Walk walk = plan.kernel.getWalk(role == Lhs ? result.lhs : result.rhs,
                                  /*isTransposed=*/role == Lhs);
  walk.multiples = plane.trace->getWalk().multiples;
  walk.indexBits = limits.indexBits;
  const Plane &other = plan.factors[role == Lhs ? Rhs : Lhs];
  int64_t leastBytes = plan.usesTensorCores() ? minDepthBytes : bufferAlignment;
  // Registers hold the depth of operands off the tensor cores, and that of a
  // factor that is not copied.
  constexpr int64_t besideCopies = 144, besideLoads = 48, withoutCores = 12;
  int64_t mostDepth = !plan.usesTensorCores() ? withoutCores
                      : other.getCopiedLoad() ? besideCopies
                                              : besideLoads;
  int64_t unit =
      std::lcm(leastBytes / bytes, other.trace->getInnerAxis().width);
  walk.outerWidth = chooseTaps(Trace(model, walk), unit, mostDepth);
  if (walk.outerWidth == 1)
    return;
  plane.trace = std::make_shared<Trace>(model, walk);
  plane.isTransposed = role == Lhs;
  depthOfTaps = std::lcm(unit, walk.outerWidth);
}

/// Shared memory needs room for the taps, and for two stages of the other
/// factor.
bool MatmulPlanner::fitsWithTaps(const ProductTile &tile) const {
  int64_t otherSide = plan.factors[Lhs].hasTaps() ? tile.columns : tile.rows;
  return (tile.rows + tile.columns + otherSide) * tile.depth * bytes <=
         chip.getMaxSharedBytesPerBlock();
}

void MatmulPlanner::chooseTile(ArrayRef<int64_t> forced) {
  if (!forced.empty()) {
    plan.usesWarpgroups &= forced[0] == 64 || forced[0] == 128;
    plan.tile = makeTile(forced[0], forced[1],
                         std::max(forced[2], minDepthBytes / bytes));
    return;
  }
  if (!plan.usesWarpgroups)
    for (FactorRole role : {Rhs, Lhs})
      tryTaps(role);
  int64_t minHeight =
      plan.usesWarpgroups ? warpsPerWarpgroup * minSide : minSide;
  double mostChunks =
      limits.maySplit ? model.estimate(result.getDepth()) / minChunkDepth : 1;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t height = 128; height >= minHeight; height /= 2) {
    for (int64_t width = 256; width >= minSide; width /= 2) {
      int64_t depth = chooseDepth(height, width);
      if (depthOfTaps)
        depth = std::max(depth - depth % *depthOfTaps, *depthOfTaps);
      ProductTile tile = makeTile(height, width, depth);
      if (depthOfTaps && !fitsWithTaps(tile))
        continue;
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

int64_t MatmulPlanner::chooseRingedLoads(Plane &plane,
                                         const TraceAxis &depth) const {
  const Trace &trace = *plane.trace;
  const TraceAxis &inner = trace.getInnerAxis();
  int64_t runs = plane.tiling[inner].vectors + (plane.depthRun ? 4 : 0);
  int64_t taken = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (!node->isLoad() || !node->variables.hasVector(depth) ||
        !isCopyable(trace, *node))
      continue;
    const auto &access = *node->as<traced::Access>();
    int64_t length = access.run ? inner.width / access.repeat : 1;
    taken += plane.getTileShape().front() * runs *
             std::max(length * getStorageBytes(access.element), minCopyBytes);
    plane.ringedLoads.push_back(node);
  }
  return taken;
}

/// The rings of `cp.async`.
void MatmulPlanner::planStreams() {
  int64_t stageBytes = 0;
  int64_t ringedBytes = 0;
  int64_t freeBytes = chip.getMaxSharedBytesPerBlock();
  for (auto [role, plane] : llvm::enumerate(plan.factors)) {
    if (plane.getCopiedLoad()) {
      stageBytes += plane.getTileBytes();
      continue;
    }
    // What is computed may need a cast.
    freeBytes -= plane.hasTaps() ? plane.getTileBytes()
                                 : std::min(plane.getTileBytes(),
                                            SharedOptions().budgetBytes);
    ringedBytes += chooseRingedLoads(plane, role == Lhs ? plane.getColumns()
                                                        : plane.getRows());
  }
  if (2 * (stageBytes + ringedBytes) <= freeBytes)
    stageBytes += ringedBytes;
  else
    for (Plane &plane : plan.factors)
      plane.ringedLoads.clear();
  // A deep step of taps lasts long enough for the next one's copies.
  bool isDeep = depthOfTaps && plan.tile.depth * bytes > 4 * minDepthBytes;
  chooseStages(std::max<int64_t>(stageBytes, 1), freeBytes, isDeep ? 2 : 4);
}

void MatmulPlanner::split() {
  Walk walk = plan.epilogue.trace->getWalk();
  walk.phase = plan.phase = Phase::Partial;
  walk.productChunks = plan.chunks;
  plan.epilogue.trace = std::make_shared<Trace>(model, walk);
  plan.minDepth = plan.chunks * minChunkDepth;
}

/// Reorders the factors where that spares `mma.sync` narrow loads or a trip
/// through shared memory.
void MatmulPlanner::chooseOrders() {
  Plane &lhs = plan.factors[Lhs];
  Plane &rhs = plan.factors[Rhs];
  for (auto [role, plane] : llvm::enumerate(plan.factors)) {
    if (plan.usesTensorCores() && plane.getCopiedLoad() &&
        plane.isTransposed == (role == Lhs)) {
      plane.pairsBytes = bytes == 1;
      plane.spreadsRows = bytes == 4;
    }
  }
  int64_t run = minDepthBytes / bytes;
  auto isDecoded = [&](const Plane &plane) {
    return !plane.getCopiedLoad() && plane.trace->getInnerAxis().width == run;
  };
  if (result.isNarrow() && !lhs.isTransposed && rhs.isTransposed &&
      (isDecoded(lhs) || isDecoded(rhs)) && plan.tile.depth % (4 * run) == 0)
    lhs.depthRun = rhs.depthRun = run;
}

void MatmulPlanner::choosePreloads() {
  const Trace &trace = *plan.epilogue.trace;
  auto getElement = [](TraceNode *node) {
    return node->as<traced::Access>()->element;
  };
  SmallVector<TmaWindow, 0> operands;
  for (TraceNode *node : trace.getLiveNodes())
    if (node->isLoad())
      if (std::optional<TmaWindow> window = findTmaWindow(trace, node))
        operands.push_back(*window);
  for (auto [place, staged] : llvm::enumerate(plan.epilogue.windows)) {
    auto *operand = llvm::find_if(operands, [&](const TmaWindow &window) {
      return getElement(window.access) == getElement(staged.access);
    });
    if (operand == operands.end())
      continue;
    plan.preloads.emplace_back(*operand, place);
    operands.erase(operand);
  }
}

void MatmulPlanner::run(ArrayRef<int64_t> forced) {
  if (result.isNarrow())
    tryWarpgroups();
  else if (plan.usesTensorCores())
    plan.whyNoWarpgroups = "that would cut f32 off to tf32, and not round it";
  chooseTile(forced);
  // The loop of a warpgroup starts one product before it looks at the depth.
  plan.minDepth = plan.usesWarpgroups ? 1 : 0;
  if (plan.chunks > 1)
    split();
  setTiles();

  if (!plan.usesWarpgroups) {
    chooseOrders();
    return planStreams();
  }
  int64_t stageBytes = plan.getStageBytes();
  int64_t freeBytes = chip.getMaxSharedBytesPerBlock() - spareBytes;
  constexpr int64_t minStages = 3;
  if (plan.phase == Phase::Whole)
    freeBytes -= chooseTmaStores(freeBytes - minStages * stageBytes);
  chooseStages(stageBytes, freeBytes, 6);
  choosePreloads();
}

void fuse::planMatmul(ProductPlan &plan, const ScheduleOptions &options,
                      ProductLimits limits) {
  limits.maySplit &= plan.epilogue.trace->getSites().size() == 1;
  MatmulPlanner(plan, options.chip, limits).run(options.productTile);
}
