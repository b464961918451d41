//===- Contraction.cpp - Kernels that are matrix products -----------------===//

#include "fuse-mlir/Analysis/Contraction.h"

#include "fuse-mlir/Analysis/Softmax.h"

using namespace mlir;
using namespace mlir::fuse;

Walk ProductKernel::getWalk(const Factor &factor, bool isTransposed) const {
  Walk walk;
  walk.factor = factor;
  if (isTransposed)
    std::swap(walk.factor->outer, walk.factor->inner);
  walk.outerExtent = Contraction::getExtent(walk.factor->outer);
  walk.batchExtent = epilogue.batchExtent;
  if (scores && &factor == &result.lhs) {
    walk.sweep = Sweep::Tile;
    walk.givens = {scores->lhs.step};
  }
  return walk;
}

//===----------------------------------------------------------------------===//
// One sum of products
//===----------------------------------------------------------------------===//

static bool isSumOfProducts(const Trace &trace, const ReductionSite &site) {
  const TraceNode &term = *site.term;
  return site.kind == vector::CombiningKind::ADD && !site.condition &&
         term.is<arith::MulFOp, arith::MulIOp>() && !term.getType().isIndex() &&
         !term.getType().isInteger(1) && term.operands[0] != term.operands[1] &&
         llvm::all_of(term.operands,
                      [&](TraceNode *factor) {
                        return factor->variables.hasAny(*site.axis);
                      }) &&
         llvm::none_of(site.point,
                       [&](IndexExpr expr) { return trace.hasData(expr); });
}

/// Whether `axis` moves the operand of the site's term, and not the other one.
static bool movesOnly(const ReductionSite &site, unsigned operand,
                      const TraceAxis &axis) {
  return site.term->operands[operand]->variables.hasAny(axis) &&
         !site.term->operands[1 - operand]->variables.hasAny(axis);
}

/// Takes the factors from before their extensions, if tensor cores can.
static void chooseTypes(Contraction &contraction, const TraceNode &term) {
  Type type = term.getType();
  Builder builder(type.getContext());
  contraction.accumulator = type.getIntOrFloatBitWidth() >= 32 ? type
                            : isa<FloatType>(type) ? Type(builder.getF32Type())
                                                   : builder.getI32Type();
  auto getNarrowType = [&](const Factor &factor) {
    const TraceNode &value = *term.operands[factor.operand];
    return value.is<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>() &&
                   !type.isInteger(8)
               ? value.operands[0]->getType()
               : type;
  };
  Type narrow = getNarrowType(contraction.lhs);
  bool isNarrow = narrow == getNarrowType(contraction.rhs) &&
                  (narrow.isF16() || narrow.isBF16() || narrow.isInteger(8)) &&
                  contraction.accumulator.getIntOrFloatBitWidth() == 32;
  for (Factor *factor : {&contraction.lhs, &contraction.rhs}) {
    factor->type = isNarrow ? narrow : contraction.accumulator;
    factor->isUnsigned =
        isNarrow && term.operands[factor->operand]->is<arith::ExtUIOp>();
  }
}

/// The site as a product whose rows and columns are the axes of `trace`.
static std::optional<Contraction> getContraction(const Trace &trace,
                                                 const ReductionSite &site) {
  const TraceAxis &rows = trace.getOuterAxis();
  const TraceAxis &columns = trace.getInnerAxis();
  if (!isSumOfProducts(trace, site))
    return std::nullopt;
  unsigned left = movesOnly(site, 1, columns) ? 0 : 1;
  if (!movesOnly(site, 1 - left, columns) ||
      !(rows.extent.is(1) || movesOnly(site, left, rows)))
    return std::nullopt;
  auto getFactor = [&](IndexExpr outer, IndexExpr inner, unsigned operand) {
    return Factor{site.step, site.point, trace.getBatch(), outer, inner,
                  operand,   Type()};
  };
  Contraction contraction{
      getFactor(rows.vector, site.axis->vector, left),
      getFactor(site.axis->vector, columns.vector, 1 - left), Type()};
  chooseTypes(contraction, *site.term);
  return contraction;
}

/// Whether the trace is elementwise work on its givens, and nothing else.
static bool isElementwise(const Trace &trace) {
  return llvm::none_of(trace.getAxes(),
                       [&](const TraceAxis &axis) {
                         return axis.role == TraceAxis::Role::Serial &&
                                trace.isLive(axis);
                       }) &&
         (!trace.getFactor() || trace.getEffects().empty());
}

//===----------------------------------------------------------------------===//
// The kernel
//===----------------------------------------------------------------------===//

namespace {
class ProductFinder {
public:
  explicit ProductFinder(KernelModel &model) : model(model) {
    for (Operation &step : *model.getKernel().getBody())
      if (isa<ReduceOp, MatmulOp>(step))
        reductions.push_back(&step);
  }

  std::optional<ProductKernel> find(ArrayRef<Root> roots);

private:
  std::optional<Root> classify(BlockOp block);
  std::optional<ProductKernel> tryRoots(ArrayRef<Root> roots);
  bool addScores(ProductKernel &kernel, const Trace &epilogue,
                 ArrayRef<ReductionSite> statistics);
  std::optional<ProductKernel> tryByHead(SmallVector<Root> roots,
                                         double minRows);
  IndexExpr getExtent(const Root &root, ArrayRef<unsigned> dims);
  bool isPlain(const ProductKernel &kernel, const Factor &factor) {
    return isElementwise(Trace(model, kernel.getWalk(factor)));
  }

  KernelModel &model;
  SmallVector<Operation *> reductions;
};
} // namespace

IndexExpr ProductFinder::getExtent(const Root &root, ArrayRef<unsigned> dims) {
  return model.getAlgebra().product(llvm::map_to_vector(
      dims, [&](unsigned dim) { return model.getExtents(root.block)[dim]; }));
}

/// Sorts the block's dimensions into batch, rows and columns.
std::optional<Root> ProductFinder::classify(BlockOp block) {
  Walk walk;
  walk.roots = {{block, {}, {}}};
  walk.givens = reductions;
  walk.outerExtent = model.getAlgebra().constant(1);
  walk.sweep = Sweep::Probe;
  Trace trace(model, walk);
  for (const ReductionSite &site : trace.getLiveSites()) {
    if (!isSumOfProducts(trace, site))
      continue;
    Root root{block, {}, {}};
    bool endsInRows = false;
    for (unsigned dim : model.getOrder(block)) {
      const TraceAxis &axis = trace.getAxes()[dim + 1];
      DimOrder &group = movesOnly(site, 0, axis)   ? root.outer
                        : movesOnly(site, 1, axis) ? root.inner
                                                   : root.batch;
      group.push_back(dim);
      if (&group != &root.batch)
        endsInRows = &group == &root.outer;
    }
    // Columns are whichever side lies along memory.
    if (endsInRows)
      std::swap(root.outer, root.inner);
    // One row is a product only as part of attention: two sums and a maximum.
    if (!root.inner.empty() && (!root.outer.empty() || reductions.size() >= 3))
      return root;
  }
  return std::nullopt;
}

static bool fitsOneTile(const Contraction &scores) {
  std::optional<int64_t> head = scores.getDepth().getConstant();
  return head && *head <= maxHeadSize &&
         *head * getStorageBytes(scores.lhs.type) <= maxHeadBytes;
}

/// Finds the product and the softmax behind the left factor. `statistics` are
/// the other reductions that the epilogue reads.
bool ProductFinder::addScores(ProductKernel &kernel, const Trace &epilogue,
                              ArrayRef<ReductionSite> statistics) {
  Walk walk = kernel.getWalk(kernel.result.lhs);
  walk.sweep = Sweep::Tile;
  Trace probe(model, walk);
  for (const ReductionSite &site : probe.getLiveSites())
    if (site.axis->role == TraceAxis::Role::Serial && !kernel.scores)
      kernel.scores = getContraction(probe, site);
  if (!kernel.scores || !fitsOneTile(*kernel.scores) ||
      !isa<FloatType>(kernel.result.accumulator))
    return false;

  Trace weights(model, kernel.getWalk(kernel.result.lhs));
  std::optional<Softmax> softmax = matchSoftmax(weights);
  return softmax &&
         getStorageBytes(softmax->score->getType()) <=
             getStorageBytes(kernel.result.accumulator) &&
         isElementwise(weights) && isPlain(kernel, kernel.scores->lhs) &&
         isPlain(kernel, kernel.scores->rhs) &&
         areStatisticsOf(epilogue, *softmax, statistics);
}

std::optional<ProductKernel> ProductFinder::tryRoots(ArrayRef<Root> roots) {
  Walk walk;
  walk.roots.assign(roots.begin(), roots.end());
  walk.givens = reductions;
  walk.outerExtent = getExtent(roots[0], roots[0].outer);
  walk.batchExtent = getExtent(roots[0], roots[0].batch);
  for (const Root &root : roots)
    if (getExtent(root, root.outer) != walk.outerExtent ||
        getExtent(root, root.batch) != walk.batchExtent ||
        getExtent(root, root.inner) != getExtent(roots[0], roots[0].inner))
      return std::nullopt;

  Trace trace(model, walk);
  std::optional<Contraction> result;
  SmallVector<ReductionSite> others;
  for (const ReductionSite &site : trace.getLiveSites()) {
    if (!result) {
      result = getContraction(trace, site);
      if (result)
        continue;
    }
    others.push_back(site);
  }
  if (!result || !isElementwise(trace))
    return std::nullopt;

  ProductKernel kernel{walk, *result, std::nullopt};
  if (isPlain(kernel, result->rhs) &&
      (isPlain(kernel, result->lhs) ? others.empty() && !walk.outerExtent.is(1)
                                    : addScores(kernel, trace, others)))
    return kernel;
  return std::nullopt;
}

/// Attention whose rows are the longest of the roots' rows, with the others in
/// the batch.
std::optional<ProductKernel> ProductFinder::tryByHead(SmallVector<Root> roots,
                                                      double minRows) {
  for (Root &root : roots) {
    auto getLength = [&](unsigned dim) {
      return model.estimate(getExtent(root, dim));
    };
    unsigned longest = *std::ranges::max_element(root.outer, {}, getLength);
    if (getLength(longest) < minRows || root.outer.size() == 1)
      return std::nullopt;
    llvm::erase(root.outer, longest);
    root.batch.append(std::exchange(root.outer, {longest}));
  }
  std::optional<ProductKernel> kernel = tryRoots(roots);
  return kernel && kernel->scores ? kernel : std::nullopt;
}

std::optional<ProductKernel> ProductFinder::find(ArrayRef<Root> blocks) {
  SmallVector<Root> roots;
  for (const Root &block : blocks) {
    std::optional<Root> root = classify(block.block);
    if (!root)
      return std::nullopt;
    roots.push_back(*root);
  }
  std::optional<ProductKernel> kernel = tryRoots(roots);
  auto hasRows = [](const Root &root) { return !root.outer.empty(); };
  if (!llvm::all_of(roots, hasRows))
    return kernel;
  if (!kernel) {
    // A softmax has to be on the left.
    SmallVector<Root> asWritten = roots;
    for (Root &root : roots)
      std::swap(root.outer, root.inner);
    kernel = tryRoots(roots);
    if (!kernel) {
      // Heads may share their values and yet have keys of their own.
      kernel = tryByHead(asWritten, /*minRows=*/0);
      return kernel ? kernel : tryByHead(roots, /*minRows=*/0);
    }
  }

  // Heads that share keys are rows of one product. If one head fills tiles on
  // its own they go to the batch, so that a mask stays linear in the rows.
  std::optional<ProductKernel> byHead =
      kernel->scores ? tryByHead(roots, /*minRows=*/64) : std::nullopt;
  return byHead ? byHead : kernel;
}

std::optional<ProductKernel> mlir::fuse::findProduct(KernelModel &model,
                                                     const Walk &walk) {
  if (walk.sweep != Sweep::Tile)
    return std::nullopt;
  std::optional<ProductKernel> kernel = ProductFinder(model).find(walk.roots);
  if (!kernel)
    return std::nullopt;
  // Below this, most of the smallest tile would be padding.
  constexpr double minDepth = 8;
  constexpr double minFactorElements = 64;
  double depth = model.estimate(kernel->result.getDepth());
  double side = std::min(model.estimate(kernel->result.getRows()),
                         model.estimate(kernel->result.getColumns()));
  bool isLarge = kernel->scores || depth * side >= minFactorElements;
  return depth >= minDepth && isLarge ? kernel : std::nullopt;
}

TraceCost mlir::fuse::estimateCost(KernelModel &model,
                                   const ProductKernel &kernel) {
  constexpr double tileSide = 128;
  double batch = model.estimate(kernel.epilogue.batchExtent);
  TraceCost cost;
  cost.add(estimateCost(Trace(model, kernel.epilogue)), batch, 1);
  auto addFactor = [&](const Factor &factor, double uses) {
    cost.add(estimateCost(Trace(model, kernel.getWalk(factor))), batch,
             std::ceil(uses / tileSide));
  };
  auto addProduct = [&](const Contraction &product, bool streamsLeft) {
    double rows = model.estimate(product.getRows());
    double columns = model.estimate(product.getColumns());
    addFactor(product.lhs, streamsLeft ? columns : 1);
    addFactor(product.rhs, rows);
    cost.reducedElements +=
        batch * rows * columns * model.estimate(product.getDepth());
  };
  addProduct(kernel.result, /*streamsLeft=*/true);
  if (kernel.scores)
    addProduct(*kernel.scores, /*streamsLeft=*/false);
  return cost;
}
