//===- TraceCost.cpp - What a trace costs ---------------------------------===//
//
// Coalescing is measured, not matched: the addresses of one warp are evaluated
// and their sectors counted, which covers every view and gather alike.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/TraceCost.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/SmallSet.h"

using namespace mlir;
using namespace mlir::fuse;

// From the data sheets of A100 and H100: both issue about eight thread
// instructions, and deliver about four bytes from L2, per byte of memory.
static constexpr double bytesPerInstruction = 0.125;
static constexpr double bytesPerCachedByte = 0.25;
/// A launch idles the chip for a few microseconds.
static constexpr double bytesPerLaunch = 8 << 20;
/// Elements in flight that keep memory busy.
static constexpr double saturatingParallelism = 1 << 20;
static constexpr int64_t sectorBytes = 32;
static constexpr int64_t warpSize = 32;

/// The address with some variables set, and the others at zero.
static double
evaluateAddress(const Trace &trace, IndexExpr address,
                ArrayRef<std::pair<IndexExpr, int64_t>> variables) {
  return address.evaluate([&](const IndexAtom *symbol) -> double {
    const TraceNode *data = trace.getDataNode(symbol);
    double value = trace.getModel().getNominalValue(symbol);
    for (auto [variable, setting] : variables) {
      if (variable.getAtom() == symbol)
        return setting;
      // Indices that were loaded from different places point far apart.
      constexpr double scatter = 1009;
      for (const TraceAxis &axis : trace.getAxes())
        if (data && !variable.is(0) &&
            ((variable == axis.vector && data->variables.hasVector(axis)) ||
             (variable == axis.lane && data->variables.hasLane(axis))))
          value += scatter * setting;
    }
    return value;
  });
}

double mlir::fuse::measureStride(const Trace &trace, const TraceNode &access,
                                 const TraceAxis &axis) {
  IndexExpr address = access.as<traced::Access>()->address;
  IndexExpr step = axis.width == 1 ? axis.vector : axis.lane;
  return std::abs(evaluateAddress(trace, address, {{step, 1}}) -
                  evaluateAddress(trace, address, {}));
}

static double countVectors(const Trace &trace, const TraceAxis &axis) {
  return std::max(trace.getModel().estimate(axis.vectors), 1.0);
}

/// The points that one instruction of an access serves.
static int64_t getPieceLength(const traced::Access &access) {
  return access.repeat *
         std::min(access.alignment,
                  bufferAlignment / getStorageBytes(access.element));
}

/// Lanes fill `first`, and go on to `second` if that is too short for a warp.
static double measureGrain(const Trace &trace, const TraceNode &node,
                           const TraceAxis &first, const TraceAxis *second) {
  const traced::Access &access = *node.as<traced::Access>();
  // The first warp starts at a sector, which flatters a scattered store.
  int64_t start = !node.isLoad() && countVectors(trace, first) >= 2 * warpSize
                      ? warpSize
                      : 0;
  int64_t bytes = getStorageBytes(access.element);
  int64_t along = std::min<double>(warpSize, countVectors(trace, first));
  int64_t rows = second ? warpSize / along : 1;
  int64_t across =
      second ? std::min<double>(rows, countVectors(trace, *second)) : 1;
  llvm::SmallSet<double, warpSize> sectors;
  for (int64_t lane = 0; lane < along * across; ++lane) {
    SmallVector<std::pair<IndexExpr, int64_t>, 2> variables = {
        {first.vector, start + lane % along}};
    if (second)
      variables.push_back({second->vector, lane / along});
    sectors.insert(
        std::floor(evaluateAddress(trace, access.address, variables) * bytes /
                   sectorBytes));
  }
  // An operand that does not share a row's misalignment, such as a bias, is
  // read in pieces, of which all but the first find their sectors in L1.
  bool isInPieces = trace.getWalk().isShifted() && access.run &&
                    access.alignment * access.repeat < access.run->width;
  return double(sectors.size() * sectorBytes) /
         double(along * across *
                (isInPieces ? access.run->width : getPieceLength(access)));
}

Grain mlir::fuse::measureGrain(const Trace &trace, const TraceNode &node) {
  const TraceAxis &outer = trace.getOuterAxis();
  const TraceAxis *inner = trace.getTiledAxis(node);
  double alongOuter = ::measureGrain(trace, node, outer, inner);
  return {alongOuter,
          inner ? ::measureGrain(trace, node, *inner, &outer) : alongOuter};
}

double mlir::fuse::countPoints(const Trace &trace, const TraceNode &node) {
  double points = 1;
  for (const TraceAxis &axis : trace.getAxes()) {
    // Each thread block works on its own, so nothing is shared along the grid.
    bool repeats = axis.role == TraceAxis::Role::Outer &&
                   node.variables.size() &&
                   !(axis.edges && node.variables.hasAny(*axis.edges));
    if (repeats || node.variables.hasVector(axis))
      points *= countVectors(trace, axis);
    if (node.variables.hasLane(axis))
      points *= axis.width;
  }
  return points;
}

bool mlir::fuse::isSplittable(const Trace &trace) {
  auto isTiled = [](const TraceAxis &axis) {
    return axis.role == TraceAxis::Role::Tile && !axis.isEdges;
  };
  if (llvm::count_if(trace.getAxes(), isTiled) != 1)
    return false;
  // The first launch has no totals, so nothing that it computes may need one.
  auto needsTotal = [](TraceNode *node) { return node->stage > 0; };
  return llvm::none_of(trace.getLiveNodes(), [&](TraceNode *node) {
    if (const TraceAxis *axis = node->getReducedAxis(); axis && isTiled(*axis))
      return llvm::any_of(
          ArrayRef(node->operands).take_front(node->types.size()), needsTotal);
    return trace.getTiledAxis(*node) && needsTotal(node);
  });
}

static double countInstructions(const TraceNode &node) {
  if (const auto *access = node.as<traced::Access>())
    return 2.0 / getPieceLength(*access);
  if (node.as<traced::Guarded>())
    return 30;
  const auto *apply = node.as<traced::Apply>();
  if (!apply)
    return 0;
  if (isa<math::MathDialect>(apply->name.getDialect()))
    return 20;
  StringRef name = apply->name.stripDialect();
  if (!name.contains("div") && !name.contains("rem"))
    return 1;
  return node.operands[1]->getConstant() ? 4 : 20;
}

/// The elements that `node` takes in, if it is a reduction.
static double countTerms(const Trace &trace, const TraceNode &node) {
  const TraceAxis *axis = node.getReducedAxis();
  return axis ? countPoints(trace, node) *
                    trace.getModel().estimate(axis->extent)
              : 0;
}

double mlir::fuse::countElements(const Trace &trace) {
  double most = 1;
  for (TraceNode *node : trace.getLiveNodes())
    if (node->as<traced::Access>())
      most = std::max(most, countPoints(trace, *node));
  return most;
}

double mlir::fuse::countInstructions(const Trace &trace) {
  double instructions = 0;
  for (TraceNode *node : trace.getLiveNodes())
    instructions += countPoints(trace, *node) * ::countInstructions(*node) +
                    countTerms(trace, *node);
  return instructions;
}

/// `address` without the terms that are the same at all points.
static IndexExpr getMovingPart(KernelModel &model, IndexExpr address) {
  return address - address.substitute([&](const IndexAtom *symbol) {
    return model.getSource(symbol) ? IndexExpr()
                                   : model.getAlgebra().constant(0);
  });
}

TraceCost mlir::fuse::estimateCost(const Trace &trace, Lanes lanes) {
  KernelModel &model = trace.getModel();
  TraceCost cost;
  cost.instructions = countInstructions(trace);
  // Accesses that move together share the cache. These are their elements so
  // far, by buffer, by whether they load, and by how they move.
  std::map<std::tuple<unsigned, bool, IndexExpr>, double> touched;
  for (TraceNode *node : trace.getLiveNodes()) {
    double points = countPoints(trace, *node);
    cost.reducedElements += countTerms(trace, *node);
    if (const TraceAxis *axis = node->getReducedAxis(); axis && axis->depth > 1)
      cost.longestNested =
          std::max(cost.longestNested, model.estimate(axis->extent));
    if (const auto *access = node->as<traced::Access>()) {
      cost.sectorBytes += points * measureGrain(trace, *node).get(lanes);
      // A line's vectors are rounded up, and so include the bytes of its tail.
      if (trace.getOuterAxis().edges && trace.isOnEdges(*node))
        continue;
      if (access->buffer < model.getBuffers().size()) {
        double &before = touched[{access->buffer, node->isLoad(),
                                  getMovingPart(model, access->address)}];
        double whole = model.estimate(model.getAlgebra().product(
            model.getBuffers()[access->buffer].shape));
        points = std::min(points, whole - before);
        before += points;
      }
      cost.memoryBytes += points * getStorageBytes(access->element);
    }
  }

  double widestInner = 1;
  bool staysInBlock =
      trace.getWalk().sweep == Sweep::Tile && !isSplittable(trace);
  for (const TraceAxis &axis : llvm::drop_begin(trace.getAxes()))
    if (axis.role != TraceAxis::Role::Serial && !axis.isEdges)
      widestInner = std::max(widestInner, model.estimate(axis.extent));
  cost.parallelism =
      std::max(model.estimate(trace.getOuterAxis().extent), 1.0) *
      (staysInBlock ? std::min<double>(widestInner, splitThreshold)
                    : widestInner);
  return cost;
}

void TraceCost::add(const TraceCost &part, double batch, double repeats) {
  memoryBytes += part.memoryBytes * batch;
  sectorBytes += part.sectorBytes * batch * repeats;
  instructions += part.instructions * batch * repeats;
  parallelism = std::max(parallelism, part.parallelism * batch);
}

double TraceCost::getWork() const {
  return memoryBytes + sectorBytes * bytesPerCachedByte +
         instructions * bytesPerInstruction;
}

double TraceCost::getTotal() const {
  return bytesPerLaunch +
         getWork() * std::max(1.0, saturatingParallelism / parallelism);
}
