//===- Variants.cpp - The tile kernels that serve all sizes ---------------===//
//
// Variants are proposed from the most special to the most general. Conditions
// on static sizes are settled here, so a static kernel gets exactly one.
//
//===----------------------------------------------------------------------===//

#include "Variants.h"

#include "OddRows.h"
#include "WalkChoice.h"
#include "fuse-mlir/Analysis/TraceCost.h"
#include "fuse-mlir/Dialect/BufferReuse.h"

using namespace mlir;
using namespace mlir::fuse;
using Kind = Condition::Kind;

ArrayRef<Type> Step::getScratchTypes() const {
  return product && product->kernel.scores && product->chunks > 1
             ? ArrayRef(product->kernel.result.accumulator)
             : getTrace().getScratchTypes();
}

std::optional<int64_t> fuse::getStaticChunks(const Step &step) {
  if (step.getTrace().getWalk().phase == Phase::Partial)
    return step.chunks;
  int64_t chunks = 1;
  for (auto [axis, tile] : step.getTiling().tiles) {
    if (axis->role != TraceAxis::Role::Grid)
      continue;
    std::optional<int64_t> vectors = axis->vectors.getConstant();
    if (!vectors)
      return std::nullopt;
    chunks = std::max(chunks, llvm::divideCeilSigned(*vectors, tile.vectors));
  }
  return chunks;
}

namespace {
class Planner {
public:
  Planner(KernelModel &model, const Walk &base, const ScheduleOptions &options)
      : model(model), base(base), options(options), chip(options.chip),
        indexBits(model.getKernel().getIndexBits().value_or(32)) {}

  Variants plan();
  Variants plan(const ProductKernel &product);

private:
  bool isComplete() const {
    return !variants.empty() && variants.back().conditions.empty();
  }
  bool isShorter(const WalkChoice &choice) const {
    return choice.walk.outerExtent != base.outerExtent;
  }
  void addChoice(const WalkChoice &choice, bool hasFallback);
  void addFamily(const WalkChoice &choice, bool hasFallback);
  void addFewLongRows(WalkChoice choice);
  void addEvenSizes(const WalkChoice &general);
  void addCapacities(const WalkChoice &choice, const Trace &trace);
  void addSplit(const WalkChoice &choice, const Trace &trace);
  Variant makeVariant(const WalkChoice &choice, ArrayRef<Phase> phases,
                      std::optional<int64_t> capacity = std::nullopt);
  void addProduct(const ProductKernel &product, const ProductChoice &choice,
                  std::optional<int64_t> maxRows = std::nullopt);
  void addStep(Variant &variant, ProductPlan plan);
  void addConditions(Variant &variant, const Trace &trace);
  void add(Variant variant);
  /// Goes on to 64-bit indices, and says whether a variant for them is wanted.
  bool widenIndices();

  KernelModel &model;
  const Walk &base;
  const ScheduleOptions &options;
  const Chip &chip;
  unsigned indexBits;
  Variants variants;
};
} // namespace

Variant Planner::makeVariant(const WalkChoice &choice, ArrayRef<Phase> phases,
                             std::optional<int64_t> capacity) {
  Variant variant{choice.schedule, {}, {}};
  for (Phase phase : phases) {
    Walk walk = choice.walk;
    walk.phase = phase;
    walk.indexBits = indexBits;
    // Partial results are too few to be worth strips.
    if (phase == Phase::Combine && std::exchange(walk.strips, std::nullopt))
      walk.outerWidth = 1;
    auto trace = std::make_shared<Trace>(model, walk);
    TilePlan tiling = tile(choice.schedule, *trace, chip, capacity);
    // A variant that hardly ever runs is not worth a second copy of its code.
    if (indexBits == 64 && !variants.empty())
      for (AxisTile &tile : llvm::make_second_range(tiling.tiles))
        tile.isPeeled = false;
    variant.steps.push_back({Plane{std::move(trace), std::move(tiling)}});
  }
  for (const Step &step : variant.steps)
    addConditions(variant, step.getTrace());
  return variant;
}

static void require(Variant &variant, Condition condition) {
  if (!llvm::is_contained(variant.conditions, condition))
    variant.conditions.push_back(condition);
}

/// What the trace takes for granted.
void Planner::addConditions(Variant &variant, const Trace &trace) {
  for (auto [size, factor] : trace.getWalk().multiples)
    require(variant, {model.getAlgebra().atom(size), Kind::MultipleOf, factor});
  for (const IndexAtom *stride : trace.getWalk().unitStrides)
    require(variant, {model.getAlgebra().atom(stride), Kind::Equal, 1});
  for (Condition condition : getLengthConditions(trace))
    require(variant, condition);
  if (indexBits == 32)
    for (IndexExpr bound : trace.getIndexBounds())
      require(variant, {bound, Kind::FitsIndex, max32BitIndex});
}

void Planner::add(Variant variant) {
  if (isComplete() ||
      llvm::any_of(variant.conditions, std::mem_fn(&Condition::neverHolds)))
    return;
  llvm::erase_if(variant.conditions, std::mem_fn(&Condition::alwaysHolds));
  variants.push_back(std::move(variant));
}

/// The longest dynamic row that stays in registers if it may start anywhere.
static constexpr int64_t mostOddCapacity = 4096;

/// Leaves dynamic rows of up to `tooShort` elements to variants without pieces,
/// and those whose vectors or edges a tile cannot hold.
static void addPieceConditions(Variant &variant, int64_t tooShort) {
  const Step &step = variant.steps.front();
  for (const TraceAxis &axis : step.getTrace().getAxes()) {
    if (!step.getTiling().tiles.contains(&axis) || axis.depth == 0 ||
        axis.extent.getConstant())
      continue;
    if (!axis.isEdges)
      variant.conditions.push_back({axis.extent, Kind::AtLeast, tooShort + 1});
    if (AxisTile tile = step.getTiling()[axis]; !tile.isLooped)
      variant.conditions.push_back({axis.vectors, Kind::AtMost, tile.vectors});
  }
}

void Planner::addCapacities(const WalkChoice &choice, const Trace &trace) {
  auto dynamic =
      llvm::filter_to_vector(getTiledAxes(trace), [](const TraceAxis *axis) {
        return !axis->extent.getConstant();
      });
  if (dynamic.empty())
    return;
  // Unused capacity costs instructions, and each capacity costs compile time.
  // The fine steps go to aligned rows that a loop would have to read again.
  bool rereads = readsAgain(trace);
  SmallVector<int64_t> capacities = {32, 256, 1024};
  if (choice.walk.pieces)
    capacities = {mostOddCapacity};
  else if (rereads && choice.walk.multiples.empty())
    capacities = {32, 256, 1024, mostOddCapacity};
  else if (rereads)
    capacities = {32, 256, 512, 1024, 2048, 4096, 8192};

  for (int64_t capacity : capacities) {
    if (capacity > getMaxCapacity(trace))
      break;
    Variant variant = makeVariant(choice, Phase::Whole, capacity);
    for (const TraceAxis *axis : dynamic)
      variant.conditions.push_back({axis->extent, Kind::AtMost, capacity});
    if (choice.walk.pieces)
      addPieceConditions(variant, capacity / 4);
    add(std::move(variant));
  }
}

/// Splits a long reduction whose results are too few to fill the chip.
void Planner::addSplit(const WalkChoice &choice, const Trace &trace) {
  if (!isSplittable(trace))
    return;
  Variant variant = makeVariant(choice, {Phase::Partial, Phase::Combine});
  const Step &partial = variant.steps.front();
  const TraceAxis &outer = partial.getTrace().getOuterAxis();
  SmallVector<const TraceAxis *> inner = getTiledAxes(partial.getTrace());
  if (partial.getTrace().getScratchTypes().empty() || inner.size() != 1 ||
      !partial.getTiling()[*inner.front()].isLooped)
    return;
  int64_t vectors = partial.getTiling()[outer].vectors;
  // Keeping elements in order takes several times as long.
  int64_t enough = splitThreshold / (trace.reducesInOrder() ? 4 : 1);
  variant.conditions.push_back(
      {inner.front()->extent, Kind::AtLeast,
       enough / std::min(vectors * outer.width, Chip::warpSize)});
  variant.conditions.push_back(
      {outer.vectors, Kind::AtMost, vectors * chip.multiprocessors});
  auto countTiles = [&](const TraceAxis &axis) {
    return axis.vectors.ceilDiv(partial.getTiling()[axis].vectors)
        .getConstant();
  };
  if (std::optional blocks = countTiles(outer), tiles = countTiles(*inner[0]);
      blocks && tiles)
    for (Step &step : variant.steps)
      step.chunks = std::min(
          *tiles, llvm::divideCeilSigned(getSplitBlocks(chip), *blocks));
  add(std::move(variant));
}

void Planner::addFamily(const WalkChoice &choice, bool hasFallback) {
  if (isComplete() ||
      llvm::any_of(choice.whenShared, std::mem_fn(&Condition::neverHolds)))
    return;
  Variant whole = makeVariant(choice, Phase::Whole);
  llvm::append_range(whole.conditions, choice.whenShared);
  if (choice.walk.pieces)
    addPieceConditions(whole, mostOddCapacity);
  const Trace &trace = whole.steps.front().getTrace();
  const TilePlan &tiling = whole.steps.front().getTiling();
  if (choice.schedule == Schedule::Rows && indexBits == 32)
    addCapacities(choice, trace);
  if (choice.walk.sweep == Sweep::Tile && choice.schedule != Schedule::Serial &&
      (indexBits == 32 || variants.empty()))
    addSplit(choice, trace);

  // A dynamic axis may be far shorter than its tile.
  if (hasFallback)
    for (const TraceAxis &axis : trace.getAxes())
      if (int64_t least = tiling[axis].vectors * axis.width / 4;
          least > 0 && tiling.tiles.contains(&axis) &&
          !axis.extent.getConstant() &&
          (axis.depth > 0 || choice.schedule == Schedule::Squares ||
           choice.walk.batchExtent))
        whole.conditions.push_back({axis.extent, Kind::AtLeast, least});
  if (const Walk &walk = choice.walk;
      hasFallback && walk.outerStride > 1 && !walk.outerExtent.getConstant())
    whole.conditions.push_back({walk.outerExtent, Kind::AtLeast,
                                walk.outerStride * walk.outerWidth / 2});
  add(std::move(whole));
}

/// Leaves it to the launch's sizes whether threads share a column.
void Planner::addChoice(const WalkChoice &choice, bool hasFallback) {
  if (llvm::all_of(choice.whenShared, std::mem_fn(&Condition::alwaysHolds)))
    return addFamily(choice, hasFallback);
  Walk walk = choice.walk;
  walk.sweep = Sweep::Tile;
  addFamily({Schedule::Columns, walk, choice.cost, choice.whenShared},
            hasFallback);
  if (!walk.hasInnerDims())
    walk.sweep = Sweep::Grid;
  if (std::optional<WalkChoice> stacked =
          isComplete() ? std::nullopt : chooseStacks(model, walk, chip))
    return addFamily(*stacked, hasFallback);
  if (std::optional<Walk> batched =
          isComplete() ? std::nullopt : findBatches(model, walk, chip))
    addFamily({Schedule::Serial, *batched, choice.cost},
              /*hasFallback=*/!batched->batchExtent.is(1));
  addFamily({Schedule::Serial, walk, choice.cost}, hasFallback);
}

static Walk dropRowGroups(Walk walk) {
  if (walk.outerStride > 1)
    walk.outerStride = walk.outerWidth = 1;
  return walk;
}

/// Rows that are misaligned alike come in groups, and the last is partly empty.
void Planner::addFewLongRows(WalkChoice choice) {
  constexpr int64_t enoughGroups = 3;
  Walk &walk = choice.walk;
  if (walk.outerStride == 1 || walk.outerExtent.getConstant())
    return;
  int64_t group = walk.outerStride * walk.outerWidth;
  walk = dropRowGroups(walk);
  Variant variant = makeVariant(choice, Phase::Whole);
  variant.conditions.push_back(
      {walk.outerExtent, Kind::AtMost, enoughGroups * group - 1});
  const Step &step = variant.steps.front();
  for (const TraceAxis *axis : getTiledAxes(step.getTrace()))
    variant.conditions.push_back(
        {axis->extent, Kind::AtLeast,
         step.getTiling()[*axis].vectors * axis->width / 2});
  add(std::move(variant));
}

/// Even sizes let 16-bit elements move in pairs. A row reduction has too many
/// variants already, and only its small operands would gain.
void Planner::addEvenSizes(const WalkChoice &general) {
  if (isComplete() || general.schedule == Schedule::Rows ||
      !movesHalfWords(Trace(model, dropRowGroups(general.walk))))
    return;
  WalkChoice even = chooseWalk(model, base, chip, {.mostAssumed = 2});
  if (even.walk.multiples.empty() ||
      movesHalfWords(Trace(model, dropRowGroups(even.walk))))
    return;
  if (even.walk.outerStride > 1)
    addFewLongRows(even);
  else
    addChoice(even, isShorter(even));
}

bool Planner::widenIndices() {
  indexBits = 64;
  return !model.getKernel().getIndexBits() || variants.empty();
}

Variants Planner::plan() {
  WalkChoice general = chooseWalk(model, base, chip, {});
  WalkChoice aligned =
      chooseWalk(model, base, chip, {.mostAssumed = bufferAlignment});
  if ((!aligned.walk.multiples.empty() || !aligned.walk.unitStrides.empty()) &&
      (aligned.cost < general.cost || general.walk.rowStart))
    addChoice(aligned, isShorter(aligned));
  for (const WalkChoice &choice : chooseOneSided(model, chip, aligned))
    addFamily(choice, isShorter(choice));
  if (std::optional<WalkChoice> shifted =
          chooseForLongRows(model, base, chip, general))
    addFamily(*shifted, false);
  addEvenSizes(general);
  addFewLongRows(general);
  addChoice(general, isShorter(general));

  auto hasLengthCondition = [](const Condition &condition) {
    return condition.kind != Kind::FitsIndex;
  };
  if (isShorter(general) && !variants.empty() &&
      llvm::any_of(variants.back().conditions, hasLengthCondition))
    addFamily(chooseWalk(model, base, chip, {.keepsOuter = true}), false);

  if (widenIndices())
    addFamily({general.schedule, general.walk, general.cost}, false);
  return std::move(variants);
}

void Planner::addProduct(const ProductKernel &product,
                         const ProductChoice &choice,
                         std::optional<int64_t> maxRows) {
  if (isComplete())
    return;
  // Splitting needs to know that there are few tiles.
  const Contraction &result = product.result;
  bool maySplit = (maxRows || result.getRows().getConstant()) &&
                  result.getColumns().getConstant() &&
                  product.epilogue.batchExtent.getConstant();
  for (bool splits : {true, false}) {
    ProductPlan plan = planProduct(model, product, choice, options,
                                   {indexBits, maxRows, splits && maySplit});
    Variant variant{
        product.scores ? Schedule::Attention : Schedule::Product, {}, {}};
    int64_t chunks = plan.chunks;
    if (maxRows)
      variant.conditions.push_back({result.getRows(), Kind::AtMost, *maxRows});
    if (plan.minDepth > 0)
      variant.conditions.push_back(
          {result.getDepth(), Kind::AtLeast, plan.minDepth});
    addStep(variant, std::move(plan));
    if (chunks > 1)
      addStep(variant, planCombine(*variant.steps.front().product));
    add(std::move(variant));
    if (chunks == 1 || result.getDepth().getConstant())
      return;
  }
}

/// Where a window starts is a parameter of 32 bits. Unlike a trace's indices,
/// it includes the buffer's own offset.
static void addWindowConditions(Variant &variant, const ProductPlan &plan) {
  auto add = [&](const TmaWindow &window) {
    if (!window.offset.getConstant())
      require(variant, {window.offset, Kind::FitsIndex, max32BitIndex});
    for (IndexExpr stride : window.getBroadcastStrides())
      require(variant, {stride, Kind::AtLeast, 1});
  };
  for (const Plane &plane : plan.factors)
    llvm::for_each(plane.windows, add);
  llvm::for_each(plan.epilogue.windows, add);
  llvm::for_each(llvm::make_first_range(plan.preloads), add);
}

void Planner::addStep(Variant &variant, ProductPlan plan) {
  addConditions(variant, *plan.epilogue.trace);
  for (const Plane &plane : plan.factors)
    addConditions(variant, *plane.trace);
  if (plan.usesWarpgroups)
    addWindowConditions(variant, plan);
  variant.steps.push_back(
      {Plane(), std::make_unique<ProductPlan>(std::move(plan))});
}

Variants Planner::plan(const ProductKernel &product) {
  ProductChoice general = chooseWidths(model, product, /*mayAssume=*/false);
  ProductChoice aligned = chooseWidths(model, product, /*mayAssume=*/true);
  // Decoding has a few rows, and needs narrow tiles to fill the chip.
  constexpr int64_t fewRows = 32;
  if (!product.result.getRows().getConstant() && options.productTile.empty())
    addProduct(product, aligned, fewRows);
  if (!aligned.epilogue.multiples.empty())
    addProduct(product, aligned);
  addProduct(product, general);
  if (widenIndices())
    addProduct(product, general);
  return std::move(variants);
}

/// A product divides its result in its own way, and has no place for a barrier
/// between the epilogue's loads and its stores.
static bool allowsProduct(KernelModel &model, const Walk &walk) {
  DenseSet<const RowGroup *> groups;
  for (const Root &root : walk.roots)
    if (const RowGroup *group = model.getRowGroup(root.block);
        group && !(group->dims.empty() && groups.insert(group).second))
      return false;
  return groups.empty() || Trace(model, walk).updatesDirectly();
}

Variants fuse::planVariants(KernelModel &model, const Walk &base,
                            const ScheduleOptions &options) {
  Planner planner(model, base, options);
  std::optional<ProductKernel> product =
      allowsProduct(model, base) ? findProduct(model, base) : std::nullopt;
  return product ? planner.plan(*product) : planner.plan();
}
