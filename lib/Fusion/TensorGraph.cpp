//===- TensorGraph.cpp - Which values a kernel might store ----------------===//

#include "TensorGraph.h"

#include "Coverage.h"
#include "TensorOps.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fuse;

/// Past these, an expression is cut in two so that kernels stay in bounds.
static constexpr size_t maxRecipeOps = 200;
static constexpr size_t maxRecipeReads = 32;

//===----------------------------------------------------------------------===//
// Segments
//===----------------------------------------------------------------------===//

bool TensorGraph::isDeviceOp(Operation *op) const {
  if (isTensorWork(op))
    return true;
  // Scalars that were read from tensors stay on the device.
  return isScalarWork(op) && llvm::any_of(getUsedValues(op), [&](Value used) {
           return isComputed(used) || isa<TensorType>(used.getType());
         });
}

LogicalResult TensorGraph::addDeviceOp(Operation *op, Segment &segment) {
  if (failed(verifyBody(op)))
    return failure();
  sizes.visitTensorOp(op, segment.known);
  segment.ops.push_back(op);
  segmentOf[op] = &segment;
  return success();
}

static LogicalResult refuseShape(Operation *op, Value size) {
  InFlightDiagnostic error = emitError(op->getLoc())
                             << "cannot compile '" << op->getName()
                             << "': its shape depends on data";
  error.attachNote(size.getLoc())
      << "this value is on the device, but all memory is planned before the "
         "first launch; pass the size as a scalar argument";
  return error;
}

static bool hasSideEffects(Operation *op) {
  return !isa<cf::AssertOp>(op) && !isMemoryEffectFree(op);
}

LogicalResult TensorGraph::scan(Block &block, IndexEquations known) {
  Segment *open = nullptr;
  auto getKnown = [&]() -> IndexEquations & {
    return open ? open->known : known;
  };
  auto closeBefore = [&](Operation &op) {
    open->end = &op;
    known = std::exchange(open, nullptr)->known;
  };
  for (Operation &op : llvm::make_early_inc_range(block)) {
    for (Value size : getShapeOperands(&op))
      if (isComputed(size) || isa<TensorType>(size.getType()))
        return refuseShape(&op, size);
    if (isDeviceOp(&op)) {
      // A scatter writes into its destination, so that has to be in memory.
      if (isa<tensor::ScatterOp>(op) && isComputed(getUpdated(&op))) {
        usage[getUpdated(&op)].isStored = true;
        if (segmentOf[getUpdated(&op).getDefiningOp()] == open)
          closeBefore(op);
      }
      if (!open)
        open = &segments.emplace_back(Segment{nullptr, known, {}, {}});
      if (failed(addDeviceOp(&op, *open)))
        return failure();
      continue;
    }

    sizes.visitHostOp(&op, getKnown());
    auto dim = dyn_cast<tensor::DimOp>(op);
    if (dim && sizes.getIndex(dim) && isComputed(dim.getSource())) {
      ImplicitLocOpBuilder builder(dim.getLoc(), dim);
      dim.replaceAllUsesWith(sizes.materialize(builder, sizes.getIndex(dim)));
      continue;
    }

    bool isOurs = isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op);
    bool needsResults = false;
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands()) {
        if (!isComputed(operand))
          continue;
        needsResults |= segmentOf[operand.getDefiningOp()] == open;
        usage[operand].isStored |= nested == &op || !isOurs;
      }
    });
    if (open && (needsResults || hasSideEffects(&op) || &op == &block.back()))
      closeBefore(op);
    for (Region &region : op.getRegions())
      if (isOurs && !region.empty() && failed(scan(region.front(), getKnown())))
        return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Usage
//===----------------------------------------------------------------------===//

/// The values whose elements those of `result` are computed from.
static SetVector<Value> getSources(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<linalg::LinalgOp>(op))
    return Accumulation(result).getSources();
  SetVector<Value> sources = getUsedValues(op);
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    sources.remove(reshape.getShape());
  return sources;
}

static bool takesLoop(OpResult result) {
  return isa<linalg::LinalgOp>(result.getOwner()) &&
         !Accumulation(result).freeLoops.empty();
}

/// Whether `op` joins the last dimensions of a transposed result, as merging
/// heads does. A product reads that slowly, and the producer can write it free.
static bool joinsTransposed(Operation *op) {
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
  auto transpose =
      collapse ? collapse.getSrc().getDefiningOp<linalg::LinalgOp>() : nullptr;
  if (!transpose || !isFree(transpose) || transpose.getNumDpsInputs() != 1 ||
      collapse.getReassociation().empty() ||
      collapse.getReassociationIndices().back().size() < 2)
    return false;
  AffineMap from = transpose.getIndexingMapsArray().front();
  if (!from.isPermutation() || from == transpose.getIndexingMapsArray().back())
    return false;
  Operation *source = transpose.getDpsInputs().front().getDefiningOp();
  while (source && isReshape(source))
    source = source->getOperand(0).getDefiningOp();
  return source && isTensorWork(source) && !isFree(source);
}

/// Whether `op` is a transposition that changes the last dimension.
static bool turns(Operation *op) {
  auto nest = dyn_cast<linalg::LinalgOp>(op);
  if (!nest || !isFree(op) || nest.getNumDpsInputs() != 1)
    return false;
  SmallVector<AffineMap> maps = nest.getIndexingMapsArray();
  return maps.front().isPermutation() && nest.getNumLoops() > 1 &&
         maps.back().isPermutation() &&
         maps.front().getResults().back() != maps.back().getResults().back();
}

/// Whether every loop of `op` moves through `source`.
static bool slidesOver(Operation *op, Value source) {
  auto nest = cast<linalg::LinalgOp>(op);
  return llvm::any_of(nest.getDpsInputOperands(), [&](OpOperand *operand) {
    return operand->get() == source &&
           getUnusedDimsBitVector(nest.getMatchingIndexingMap(operand)).none();
  });
}

bool TensorGraph::isViewWorthStoring(Operation *op, const Usage &own) {
  // A window would read across memory many times, and a transposition once.
  return !own.isStored && ((own.repeatedly && joinsTransposed(op)) ||
                           (own.inWindows && turns(op)));
}

double TensorGraph::estimateElements(Value value, const Segment &segment) {
  return estimateSize(
      segment.known.resolve(sizes.getAlgebra().product(sizes.getShape(value))));
}

void TensorGraph::findUsage(OpResult result) {
  Operation *op = result.getOwner();
  const Segment &segment = *segmentOf[op];
  Usage own = usage.lookup(result);
  if (!own.isStored && own.readers == 0)
    return;
  bool reduces = takesLoop(result);
  bool passesOn =
      (isReshape(op) || (isFree(op) && !own.isStored && !reduces)) &&
      !isViewWorthStoring(op, own);
  double points = 0;
  if (auto nest = dyn_cast<linalg::LinalgOp>(op))
    points = estimateSize(segment.known.resolve(
        sizes.getAlgebra().product(sizes.getLoopExtents(nest))));

  SetVector<Value> sources = getSources(result);
  for (Value source : sources) {
    if (!isComputed(source))
      continue;
    Usage &used = usage[source];
    used.crowd = std::max(used.crowd, sources.size());
    used.readers += passesOn ? own.readers : 1;
    used.readers = std::min(used.readers, 2U);
    used.isStored |= isReshape(op) && own.isStored;
    used.fromAfar |= segmentOf[source.getDefiningOp()] != &segment ||
                     (isFree(op) && own.fromAfar);
    double twice = 2 * estimateElements(source, segment);
    bool rereads = reduces && points > twice;
    used.repeatedly |= passesOn ? own.repeatedly : rereads;
    used.inWindows |=
        passesOn ? own.inWindows : rereads && slidesOver(op, source);
    used.isSpread |=
        (passesOn && own.isSpread) || (!reduces && points >= twice);
  }
}

void TensorGraph::findUsage() {
  Coverage coverage(sizes);
  for (Segment &segment : llvm::reverse(segments)) {
    for (Operation *op : llvm::reverse(segment.ops)) {
      for (Value result : op->getResults())
        if (mustBeStored(result))
          coverage.addWhole(result);
      if (!coverage.reachesAssertions(op)) {
        usage[op->getResult(0)].isStored = true;
        coverage.addWhole(op->getResult(0));
      }
      for (OpResult result : op->getResults()) {
        findUsage(result);
        coverage.visit(result);
      }
    }
  }
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

/// Whether each element of `result` takes `source` at its own place.
static bool takesInPlace(OpResult result, Value source) {
  auto nest = dyn_cast<linalg::LinalgOp>(result.getOwner());
  return nest && llvm::any_of(nest->getOpOperands(), [&](OpOperand &operand) {
           return operand.get() == source &&
                  nest.getMatchingIndexingMap(&operand) ==
                      nest.getIndexingMapMatchingResult(result);
         });
}

TensorGraph::Recipe TensorGraph::getRecipe(OpResult result) {
  const Segment &segment = *segmentOf[result.getOwner()];
  double elements = std::max(estimateElements(result, segment), 1.0);
  Recipe recipe{.costlyElements = isCostly(result.getOwner()) ? elements : 0};
  auto add = [&](Value source, const Recipe &inner) {
    recipe.costlyElements =
        std::max(recipe.costlyElements, inner.costlyElements);
    recipe.totals = std::max(recipe.totals, inner.totals);
    recipe.reads.insert_range(inner.reads);
    recipe.ops += inner.ops;
    if (takesInPlace(result, source))
      for (auto place : inner.loads)
        recipe.loads.insert(place);
    else
      recipe.loads[result] +=
          inner.countLoads() *
          std::min(1.0, estimateElements(source, segment) / elements);
  };
  for (Value source : getSources(result)) {
    if (auto inner = recipes.find(source); inner != recipes.end()) {
      add(source, inner->second);
    } else if (isComputed(source) ||
               (isa<TensorType>(source.getType()) && !getSplat(source) &&
                !source.getDefiningOp<tensor::EmptyOp>())) {
      Recipe load{.ops = 0, .totals = totalsOf.lookup(source)};
      load.reads.insert(source);
      load.loads[source] = 1;
      add(source, load);
    }
  }
  return recipe;
}

/// Of each element.
static double getBytes(Value value) {
  return double(getStorageBytes(getTensorType(value).getElementType()));
}

bool TensorGraph::isTable(OpResult result, const Recipe &recipe) {
  const Segment &segment = *segmentOf[result.getOwner()];
  double elements = estimateElements(result, segment);
  auto isFarSmaller = [&](double count) { return 4 * count <= elements; };
  if (isFarSmaller(recipe.costlyElements) || isFree(result.getOwner()) ||
      takesLoop(result))
    return false;
  // A statistic belongs with its reduction, and a tile computes a row or a
  // column just once.
  if (recipe.totals >= elements ||
      llvm::count_if(getTensorType(result).getShape(),
                     [](int64_t size) { return size != 1; }) < 2)
    return false;
  auto isSmall = [&](Value read) {
    return isFarSmaller(estimateElements(read, segment));
  };
  Usage own = usage.lookup(result);
  return own.isSpread ||
         (own.readers > 1 && llvm::all_of(recipe.reads, isSmall));
}

bool TensorGraph::deservesNode(OpResult result, const Recipe &recipe) {
  Operation *op = result.getOwner();
  Usage own = usage.lookup(result);
  if ((own.isStored && !isReshape(op)) || takesLoop(result) ||
      isa<tensor::ScatterOp>(op) || isViewWorthStoring(op, own) ||
      recipe.ops > maxRecipeOps ||
      recipe.reads.size() >
          std::clamp<size_t>(maxArguments / own.crowd, 1, maxRecipeReads))
    return true;
  if (isFree(op) || recipe.reads.empty())
    return false;
  const Segment &segment = *segmentOf[op];
  double elements = estimateElements(result, segment);
  if (own.fromAfar || (own.repeatedly && elements > 1))
    return true;

  // If a reduction stays apart from its reader, the narrower value is stored.
  auto isWiderTotal = [&](Value read) {
    return nodeOf.contains(read) && takesLoop(cast<OpResult>(read)) &&
           usage.lookup(read).readers == 1 && !mustBeStored(read) &&
           getBytes(read) > getBytes(result) &&
           estimateElements(read, segment) == elements;
  };
  if (!getElementTypeOrSelf(result).isInteger(1) &&
      llvm::any_of(recipe.reads, isWiderTotal))
    return true;

  // Stencils that are computed where they are read multiply their loads.
  double available = 0;
  for (Value value : recipe.reads)
    available += estimateElements(value, segment);
  if (own.readers > 1 && recipe.countLoads() * elements > 2 * available)
    return true;

  // Computing a value twice is cheaper than storing it, unless that reads more.
  double read = 0;
  for (Value value : recipe.reads)
    read +=
        getBytes(value) * std::min(elements, estimateElements(value, segment));
  constexpr double slack = 1.25;
  constexpr double negligibleBytes = 1024;
  return own.readers > 1 &&
         read > slack * elements * getBytes(result) + negligibleBytes;
}

/// Whether `result` is inserted into memory that may be overwritten.
bool TensorGraph::isUpdate(OpResult result) const {
  if (result.getDefiningOp<tensor::ScatterOp>())
    return true;
  auto insert = result.getDefiningOp<tensor::InsertSliceOp>();
  auto dest = insert ? dyn_cast<BlockArgument>(insert.getDest()) : nullptr;
  if (!dest || !mustBeStored(result))
    return false;
  auto function = dyn_cast<func::FuncOp>(dest.getOwner()->getParentOp());
  return !function || function.getArgAttr(dest.getArgNumber(), "fuse.donate");
}

LogicalResult TensorGraph::placeNodes(Operation *op, Segment &segment) {
  auto isLive = [&](Value result) {
    return mustBeStored(result) || usage.lookup(result).readers != 0;
  };
  auto results = llvm::filter_to_vector(op->getResults(), isLive);
  // An argmax's index needs its maximum, so the index goes first and takes it.
  if (isa<linalg::LinalgOp>(op))
    llvm::stable_sort(results, [](OpResult a, OpResult b) {
      return Accumulation(a).slots.size() > Accumulation(b).slots.size();
    });

  for (OpResult result : results) {
    if (nodeOf.contains(result))
      continue;
    if (isa<linalg::LinalgOp>(op) && failed(Accumulation(result).verify()))
      return failure();
    Recipe recipe = getRecipe(result);
    bool tabulates = isTable(result, recipe);
    if (!tabulates && !deservesNode(result, recipe)) {
      recipes[result] = std::move(recipe);
      continue;
    }

    Node &node = nodes.emplace_back(
        Node{nodes.size(),
             isUpdate(result) ? Node::Kind::Update : Node::Kind::Elementwise,
             {result},
             std::nullopt,
             std::move(recipe.reads),
             tabulates});
    if (takesLoop(result)) {
      Accumulation accumulation(result);
      node.combiner = findCombiner(accumulation);
      node.kind = node.combiner ? Node::Kind::Reduction : Node::Kind::Loop;
      for (unsigned slot : llvm::drop_begin(accumulation.slots))
        if (OpResult other = op->getResult(slot);
            node.combiner && isLive(other) && !nodeOf.contains(other))
          node.values.push_back(other);
    }
    for (Value value : node.values) {
      nodeOf[value] = &node;
      totalsOf[value] =
          takesLoop(result) ? estimateElements(value, segment) : recipe.totals;
    }
    for (Value read : node.reads)
      readers[read].push_back(&node);
    segment.nodes.push_back(&node);
  }
  return success();
}

LogicalResult TensorGraph::build(func::FuncOp function) {
  // A function with branches between blocks is not ours.
  if (!function.getBody().hasOneBlock())
    return success();
  if (failed(scan(function.front(), {})))
    return failure();
  findUsage();
  for (Segment &segment : segments)
    for (Operation *op : segment.ops)
      if (failed(placeNodes(op, segment)))
        return failure();
  recipes.clear();
  return success();
}
