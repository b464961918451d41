//===- WalkChoice.cpp - The cheapest schedule and vector width ------------===//

#include "WalkChoice.h"

#include "OddRows.h"
#include "WalkPrice.h"
#include "fuse-mlir/Analysis/TracePressure.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
class Chooser {
public:
  Chooser(KernelModel &model, const Walk &base, const Chip &chip,
          int64_t mostAssumed = 1);

  void considerElementwise(bool keepsOuter);
  void considerReductions();
  /// The best so far, with no assumption that it can do without.
  WalkChoice finish();
  /// The same for the squares of `base`, with vectors along one axis only.
  WalkChoice narrowSquares(int64_t Walk::*width);
  std::optional<WalkChoice> improveByShifts(const WalkChoice &plain);
  std::optional<WalkChoice> improveByStacks();

private:
  std::optional<WalkChoice> improveByStrips(const WalkChoice &plain);
  void consider(Schedule schedule, Walk walk, int64_t outerWidth,
                int64_t innerWidth);
  void considerAlongInner(Schedule schedule, const Walk &walk);
  double price(Schedule schedule, const Walk &walk) const {
    return priceWalk(schedule, Trace(model, walk), chip, widths.front());
  }
  Condition hasRowsToShare(IndexExpr count, int64_t width) const;
  SmallVector<Condition> getWhenShared(int64_t width) const;

  KernelModel &model;
  const Walk &base;
  const Chip &chip;
  int64_t mostAssumed;
  /// The longest extent that a tile could reduce, or 0.
  IndexExpr rows;
  /// The elements that a thread has the registers for.
  int64_t elementBudget;
  /// If so, vectors cannot be shifted, which takes a row's ends out of order.
  bool keepsOrder;
  /// Whether a thread that loops on its own takes a row of a window at once.
  bool unrolls;
  /// The widest first.
  SmallVector<int64_t> widths;
  /// The dynamic sizes that may be assumed to be multiples.
  SmallVector<const IndexAtom *> sizes;
  /// The dynamic strides that may be assumed to be 1.
  SmallVector<const IndexAtom *> strides;
  std::optional<WalkChoice> best;
};
} // namespace

SmallVector<const IndexAtom *> fuse::getSizeSymbols(const Trace &trace) {
  KernelModel &model = trace.getModel();
  SetVector<const IndexAtom *> symbols;
  auto addSizes = [&](IndexExpr expr) {
    expr.anySymbol([&](const IndexAtom *symbol) {
      if (model.getSource(symbol))
        symbols.insert(symbol);
      return false;
    });
  };
  for (const TraceAxis &axis : trace.getAxes())
    addSizes(axis.extent);
  for (TraceNode *node : trace.getLiveNodes()) {
    if (const auto *size = node->as<traced::Size>())
      addSizes(model.getAlgebra().atom(size->symbol));
    if (const auto *access = node->as<traced::Access>())
      addSizes(model.getBuffers()[access->buffer].offset);
  }
  SmallVector<const IndexAtom *> sorted(symbols.getArrayRef());
  std::ranges::sort(sorted, {}, &IndexAtom::id);
  return sorted;
}

Chooser::Chooser(KernelModel &model, const Walk &base, const Chip &chip,
                 int64_t mostAssumed)
    : model(model), base(base), chip(chip), mostAssumed(mostAssumed),
      rows(model.getAlgebra().constant(0)) {
  Trace trace(model, base);
  elementBudget = getElementBudget(trace);
  keepsOrder = trace.reducesInOrder();
  unrolls = hasCheapWindow(trace);
  for (const TraceAxis *axis : getTiledAxes(trace))
    if (model.estimate(axis->extent) > model.estimate(rows))
      rows = axis->extent;
  if (mostAssumed > 1)
    for (const IndexAtom *symbol : getSizeSymbols(trace))
      (model.getNominalValue(symbol) == 1 ? strides : sizes).push_back(symbol);
  int64_t widest = 1;
  for (TraceNode *node : trace.getLiveNodes())
    if (const auto *access = node->as<traced::Access>())
      widest =
          std::max(widest, bufferAlignment / getStorageBytes(access->element));
  if (widest > narrowestByteVector && estimateRegisterUse(trace, widest) > 1)
    widest = narrowestByteVector;
  // A loop reads one element at a time, so neighbours go to different lanes.
  for (TraceNode *node : trace.getLiveNodes())
    if (const auto *guarded = node->as<traced::Guarded>();
        guarded && isa<LoopLikeOpInterface>(guarded->op) &&
        guarded->op->walk([](ReadOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      widest = 1;
  for (BlockOp block : model.getKernel().getOps<BlockOp>())
    widest = std::min<int64_t>(widest, block.getWidth().value_or(widest));
  for (int64_t width = llvm::bit_floor<uint64_t>(widest); width > 0; width /= 2)
    widths.push_back(width);
}

void Chooser::consider(Schedule schedule, Walk walk, int64_t outerWidth,
                       int64_t innerWidth) {
  walk.outerWidth = outerWidth;
  walk.innerWidth = innerWidth;
  if (int64_t width = std::max(outerWidth, innerWidth); width > 1) {
    for (const IndexAtom *size : sizes)
      walk.multiples.emplace_back(size, std::min(width, mostAssumed));
    walk.unitStrides = strides;
  }
  double cost = price(schedule, walk);
  if (!best || cost < best->cost)
    best = {schedule, std::move(walk), cost};
}

void Chooser::considerAlongInner(Schedule schedule, const Walk &walk) {
  for (int64_t width : widths)
    consider(schedule, walk, 1, width);
  if ((!sizes.empty() && mostAssumed >= widths.front()) || keepsOrder)
    return;
  Walk shifted = walk;
  shifted.rowStart = findRowStart(model, walk);
  if (!shifted.rowStart)
    return;
  for (int64_t width : widths)
    if (!shifted.rowStart.isMultipleOf(width))
      consider(schedule, shifted, 1, width);

  int64_t width = widths.front();
  if (schedule != Schedule::Lines || shifted.rowStart.isMultipleOf(width))
    return;
  shifted.outerStride = std::max<int64_t>(width, 4);
  for (int64_t rows : {2, 4, 8})
    consider(schedule, shifted, rows, width);
}

/// Whether all accesses are at the same aligned positions, so that it does not
/// matter where rows end.
static bool runsThroughRows(KernelModel &model, Walk flat, int64_t width) {
  flat.outerWidth = width;
  Trace trace(model, flat);
  return llvm::all_of(trace.getLiveNodes(), [&](TraceNode *node) {
    const auto *access = node->as<traced::Access>();
    return !access || node->variables.size() == 0 || trace.isOnEdges(*node) ||
           (access->address == trace.getOuterAxis().position &&
            access->alignment == width);
  });
}

void Chooser::considerElementwise(bool keepsOuter) {
  SmallVector<Walk, 1> grids;
  if (base.hasInnerDims()) {
    grids.push_back(base);
  } else {
    for (int64_t width : widths)
      consider(Schedule::Flat, base, width, 1);
    if (std::isfinite(best->cost) &&
        runsThroughRows(model, base, widths.front()))
      return;
  }
  if (!keepsOuter)
    grids.append(getShorterWalks(model, base));
  for (const Walk &walk : grids) {
    considerAlongInner(Schedule::Lines, walk);
    for (int64_t width : widths)
      for (auto [outer, inner] :
           {std::pair(width, width), std::pair(width, int64_t(1)),
            std::pair(int64_t(1), width)})
        consider(Schedule::Squares, walk, outer, inner);
  }
}

/// The columns that fill the chip if each has a thread of its own.
static int64_t getPlentyOfColumns(const Chip &chip, int64_t width) {
  return chip.multiprocessors * 256 * width;
}

/// Threads that share columns have to meet, which pays only if there are enough
/// rows for the number of columns.
Condition Chooser::hasRowsToShare(IndexExpr count, int64_t width) const {
  constexpr int64_t rowsForPlenty = 128;
  return {count * (getPlentyOfColumns(chip, width) / rowsForPlenty) -
              base.outerExtent,
          Condition::Kind::AtLeast, 0};
}

SmallVector<Condition> Chooser::getWhenShared(int64_t width) const {
  // Meeting costs far more if it has to keep the rows in order.
  int64_t fewRows = keepsOrder ? 64 : 16;
  // Threads share what one cannot hold, rather than read it twice.
  if (base.hasInnerDims() && rows.getConstant())
    return {{rows * width, Condition::Kind::AtLeast, elementBudget + 1}};
  SmallVector<Condition> conditions = {
      {rows, Condition::Kind::AtLeast, fewRows + 1},
      hasRowsToShare(rows, width)};
  // Long columns that are read twice stay in the cache only if few are open.
  if (!base.hasInnerDims())
    conditions.push_back({base.outerExtent, Condition::Kind::AtMost,
                          getPlentyOfColumns(chip, width) - 1});
  return conditions;
}

void Chooser::considerReductions() {
  Walk serial = base;
  serial.sweep = Sweep::Grid;
  serial.unrolls = unrolls;
  if (!rows.is(0))
    considerAlongInner(Schedule::Rows, base);
  auto isLikely = [&](const Condition &condition) {
    constexpr double most = 0x1p62;
    return condition.holdsAt(
        std::clamp(model.estimate(condition.value), -most, most));
  };
  for (int64_t width : widths)
    if (base.hasInnerDims() || llvm::all_of(getWhenShared(width), isLikely))
      consider(Schedule::Columns, base, width, 1);
    else
      consider(Schedule::Serial, serial, width, 1);
  if (best->schedule == Schedule::Rows)
    return;
  best->walk.unrolls = unrolls;
  best->whenShared = getWhenShared(best->walk.outerWidth);
}

std::optional<WalkChoice> Chooser::improveByStrips(const WalkChoice &plain) {
  // Merging the classes costs about as much as this many rows.
  constexpr int64_t rowsForMerge = 48;
  // Narrow loads of static rows need no addresses of their own.
  if (rows.getConstant().value_or(INT64_MAX) < 2 * rowsForMerge)
    return std::nullopt;
  int64_t width = widths.front();
  best = plain;
  for (const Strips &strips : findStrips(model, base, width)) {
    Walk walk = base;
    walk.strips = strips;
    consider(Schedule::Columns, walk, width, 1);
  }
  if (!best->walk.strips)
    return std::nullopt;
  if (!base.hasInnerDims())
    best->whenShared = {hasRowsToShare(rows - rowsForMerge, width)};
  return best;
}

std::optional<WalkChoice> Chooser::improveByShifts(const WalkChoice &plain) {
  if (keepsOrder)
    return std::nullopt;
  best = plain;
  if (std::optional<Walk> walk = findPieces(model, base, widths.front()))
    consider(Schedule::Rows, *walk, 1, widths.front());
  if (best->walk.pieces)
    return best;
  return plain.schedule == Schedule::Rows ? std::nullopt
                                          : improveByStrips(plain);
}

std::optional<WalkChoice> Chooser::improveByStacks() {
  Walk serial = base;
  serial.unrolls = true;
  best = {Schedule::Serial, serial, price(Schedule::Serial, serial)};
  for (int64_t width : widths) {
    // Any taller, and threads would be too few, or short of registers.
    auto tallest =
        int64_t(std::min({model.estimate(base.outerExtent) /
                              double(getPlentyOfColumns(chip, width)),
                          double(elementBudget) / double(width), 8.0}));
    for (const Walk &walk : getStackedWalks(model, serial, tallest))
      if (walk.outerExtent.isMultipleOf(width))
        consider(Schedule::Serial, walk, width, 1);
  }
  return best->walk.stack ? best : std::nullopt;
}

WalkChoice Chooser::finish() {
  // Slow dimensions come first, and are the likeliest to be free.
  auto dropNeedless = [&](auto Walk::*assumptions) {
    for (size_t i = 0; i < (best->walk.*assumptions).size();) {
      Walk fewer = best->walk;
      (fewer.*assumptions).erase((fewer.*assumptions).begin() + i);
      constexpr double noise = 1.001;
      if (price(best->schedule, fewer) <= best->cost * noise)
        best->walk = std::move(fewer);
      else
        ++i;
    }
  };
  dropNeedless(&Walk::multiples);
  dropNeedless(&Walk::unitStrides);
  return *best;
}

WalkChoice Chooser::narrowSquares(int64_t Walk::*width) {
  Walk walk = base;
  walk.*width = 1;
  best = {Schedule::Squares, walk, price(Schedule::Squares, walk)};
  return finish();
}

WalkChoice fuse::chooseWalk(KernelModel &model, const Walk &base,
                            const Chip &chip, WalkLimits limits) {
  Chooser chooser(model, base, chip, limits.mostAssumed);
  if (base.sweep == Sweep::Tile)
    chooser.considerReductions();
  else
    chooser.considerElementwise(limits.keepsOuter);
  return chooser.finish();
}

SmallVector<WalkChoice, 0> fuse::chooseOneSided(KernelModel &model,
                                                const Chip &chip,
                                                const WalkChoice &aligned) {
  const Walk &walk = aligned.walk;
  if (aligned.schedule != Schedule::Squares || walk.multiples.size() < 2 ||
      std::min(walk.outerWidth, walk.innerWidth) == 1)
    return {};
  Chooser chooser(model, walk, chip);
  SmallVector<WalkChoice, 0> choices;
  for (int64_t Walk::*width : {&Walk::innerWidth, &Walk::outerWidth})
    if (WalkChoice choice = chooser.narrowSquares(width);
        std::isfinite(choice.cost) && !choice.walk.multiples.empty() &&
        choice.walk.multiples.size() < walk.multiples.size() &&
        findNarrowWidth(Trace(model, choice.walk)))
      choices.push_back(std::move(choice));
  return choices;
}

std::optional<WalkChoice> fuse::chooseForLongRows(KernelModel &model,
                                                  const Walk &base,
                                                  const Chip &chip,
                                                  const WalkChoice &plain) {
  if (base.sweep != Sweep::Tile)
    return std::nullopt;
  return Chooser(model, base, chip).improveByShifts(plain);
}

std::optional<WalkChoice>
fuse::chooseStacks(KernelModel &model, const Walk &serial, const Chip &chip) {
  if (!serial.unrolls || !serial.isOneLine() ||
      !model.getMemory().updates.empty())
    return std::nullopt;
  // The copies of a load would count against the registers.
  Walk rolled = serial;
  rolled.unrolls = false;
  return Chooser(model, rolled, chip).improveByStacks();
}
