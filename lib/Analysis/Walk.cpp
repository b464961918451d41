//===- Walk.cpp - Finding the outer axis that outputs share ---------------===//
//
// A dimension along which a reduction's result varies has to be outer. Any
// other had better be inner, or the reduction would be repeated along it.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/Walk.h"

#include "fuse-mlir/Analysis/TraceCost.h"
#include "fuse-mlir/Dialect/BufferReuse.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {

/// A set of a block's dimensions, one bit each.
using DimSet = uint32_t;

class Partitioner {
public:
  explicit Partitioner(KernelModel &model) : model(model) {}

  /// The outer extent that suits `block` when it is alone.
  IndexExpr getPreferredExtent(BlockOp block);
  /// The ways to give `block` this outer extent, the likeliest first.
  SmallVector<Root> getSplits(BlockOp block, IndexExpr outerExtent);
  Walk makeWalk(ArrayRef<BlockOp> blocks, IndexExpr outerExtent, Sweep sweep);
  /// The dimensions that cannot be inner, or nothing if `block` has no part in
  /// a reduction.
  std::optional<DimSet> getOuterDims(BlockOp block);

private:
  /// Along which dimensions `block` reads different results of reductions, or
  /// nothing if it reads none.
  std::optional<DimSet> getReducedReads(BlockOp block);
  std::optional<DimSet> getReducedReads(BlockOp block, ReadOp read);

  KernelModel &model;
  DenseMap<BlockOp, std::optional<DimSet>> reducedReads;
};

} // namespace

std::optional<DimSet> Partitioner::getReducedReads(BlockOp block, ReadOp read) {
  Operation *writer = model.getWriter(read.getSource());
  if (!writer || writer->getParentOp() == block)
    return std::nullopt;
  std::optional<DimSet> varying = ~DimSet(0);
  if (isa<WriteOp>(writer))
    varying = getReducedReads(cast<BlockOp>(writer->getParentOp()));
  if (!varying)
    return std::nullopt;

  IndexList shape = model.getShape(read.getSource());
  unsigned rank = model.getExtents(block).size();
  AffineMap map = read.getMap() ? *read.getMap()
                                : AffineMap::getMinorIdentityMap(
                                      rank, shape.size(), block.getContext());
  DimSet dims = 0;
  for (auto [i, result] : llvm::enumerate(map.getResults()))
    for (unsigned dim = 0; dim < rank; ++dim)
      if ((*varying >> i & 1) && !shape[i].is(1) && result.isFunctionOfDim(dim))
        dims |= 1U << dim;
  return dims;
}

std::optional<DimSet> Partitioner::getReducedReads(BlockOp block) {
  if (auto known = reducedReads.find(block); known != reducedReads.end())
    return known->second;
  std::optional<DimSet> dims;
  block.walk([&](ReadOp read) {
    if (std::optional<DimSet> more = getReducedReads(block, read))
      dims = dims.value_or(0) | *more;
  });
  return reducedReads[block] = dims;
}

std::optional<DimSet> Partitioner::getOuterDims(BlockOp block) {
  const RowGroup *group = model.getRowGroup(block);
  if (!group)
    return getReducedReads(block);
  std::optional<DimSet> outer;
  if (!group->dims.empty()) {
    outer = ~DimSet(0);
    for (int64_t dim : group->dims)
      *outer &= ~(1U << dim);
    return outer;
  }
  for (BlockOp member : group->blocks)
    if (std::optional<DimSet> more = getReducedReads(member))
      outer = outer.value_or(0) | *more;
  return outer;
}

IndexExpr Partitioner::getPreferredExtent(BlockOp block) {
  DimSet outer = getOuterDims(block).value_or(~DimSet(0));
  IndexExpr product = model.getAlgebra().constant(1);
  for (auto [dim, extent] : llvm::enumerate(model.getExtents(block)))
    if (outer >> dim & 1)
      product = product * extent;
  return product;
}

SmallVector<Root> Partitioner::getSplits(BlockOp block, IndexExpr outerExtent) {
  const IndexList &extents = model.getExtents(block);
  DimSet required = getOuterDims(block).value_or(0);
  // The blocks of a group must put each row in the same place.
  const RowGroup *group = model.getRowGroup(block);
  size_t enough = group ? 1 : 8;
  DimOrder order = model.getOrder(group ? group->blocks.front() : block);
  SmallVector<Root> splits;
  Root root{block, {}, {}};
  if (group && !group->dims.empty()) {
    for (unsigned dim : order)
      ((required >> dim & 1) || extents[dim].is(1) ? root.outer : root.inner)
          .push_back(dim);
    if (getPreferredExtent(block) == outerExtent)
      splits.push_back(root);
    return splits;
  }

  auto place = [&](auto &self, ArrayRef<unsigned> dims, IndexExpr product) {
    if (splits.size() == enough ||
        !(outerExtent.is(0) || outerExtent.divideExactly(product)))
      return;
    if (dims.empty()) {
      if (product == outerExtent)
        splits.push_back(root);
      return;
    }
    unsigned dim = dims.front();
    root.outer.push_back(dim);
    self(self, dims.drop_front(), product * extents[dim]);
    root.outer.pop_back();
    if ((required >> dim & 1) || extents[dim].is(1))
      return;
    // Without this, all subsets of the dimensions would be tried.
    IndexExpr most = product;
    for (unsigned later : dims.drop_front())
      most = most * extents[later];
    if (outerExtent.getTerms().size() == 1 && !most.divideExactly(outerExtent))
      return;
    root.inner.push_back(dim);
    self(self, dims.drop_front(), product);
    root.inner.pop_back();
  };
  place(place, order, model.getAlgebra().constant(1));
  // A block may always keep all of its dimensions, whatever the algebra sees.
  if (splits.empty() && model.getAlgebra().product(extents) == outerExtent)
    splits.push_back({block, order, {}});
  return splits;
}

Walk Partitioner::makeWalk(ArrayRef<BlockOp> blocks, IndexExpr outerExtent,
                           Sweep sweep) {
  Walk walk;
  walk.outerExtent = outerExtent;
  walk.sweep = sweep;
  auto splits = llvm::map_to_vector(
      blocks, [&](BlockOp block) { return getSplits(block, outerExtent); });
  for (ArrayRef<Root> options : splits)
    walk.roots.push_back(options.front());
  if (blocks.size() == 1)
    return walk;

  // Equal extents can leave a choice. The right one shares its loads.
  for (auto [i, options] : llvm::enumerate(splits)) {
    if (options.size() == 1)
      continue;
    auto bytes = llvm::map_to_vector(options, [&](const Root &option) {
      walk.roots[i] = option;
      return estimateCost(Trace(model, walk)).memoryBytes;
    });
    walk.roots[i] = options[llvm::min_element(bytes) - bytes.begin()];
  }
  return walk;
}

static bool hasEffects(BlockOp block, const DenseSet<FuseArg> &readArgs) {
  bool isRead = false;
  for (WriteOp write : block.getOps<WriteOp>()) {
    if (isa<OutputAttr>(write.getDest()))
      return true;
    isRead |= readArgs.contains(write.getDest());
  }
  // A block that is read makes its assertions wherever it is evaluated.
  return !isRead &&
         block.walk([](cf::AssertOp) { return WalkResult::interrupt(); })
             .wasInterrupted();
}

static SmallVector<BlockOp> findRoots(KernelOp kernel) {
  DenseSet<FuseArg> readArgs;
  kernel.walk([&](Operation *op) {
    if (auto read = dyn_cast<ReadOp>(op))
      readArgs.insert(read.getSource());
    if (auto reduce = dyn_cast<ReduceOp>(op))
      readArgs.insert_range(reduce.getSources().getAsRange<FuseArg>());
  });
  return llvm::filter_to_vector(kernel.getOps<BlockOp>(), [&](BlockOp block) {
    return hasEffects(block, readArgs);
  });
}

/// Takes out of `blocks` the ones that store a local, and gives each a walk.
static SmallVector<Walk, 1> takeStoredLocals(KernelModel &model,
                                             SmallVector<BlockOp> &blocks) {
  Partitioner partitioner(model);
  SmallVector<Walk, 1> walks;
  llvm::erase_if(blocks, [&](BlockOp block) {
    if (llvm::none_of(block.getOps<WriteOp>(), [&](WriteOp write) {
          return model.isStoredLocal(write.getDest());
        }))
      return false;
    walks.push_back(partitioner.makeWalk(
        block, partitioner.getPreferredExtent(block), Sweep::Tile));
    return true;
  });
  return walks;
}

SmallVector<Walk, 1> mlir::fuse::partitionKernel(KernelModel &model) {
  Partitioner partitioner(model);
  SmallVector<BlockOp> blocks = findRoots(model.getKernel());
  llvm::erase_if(blocks, [&](BlockOp block) {
    return model.getAlgebra().product(model.getExtents(block)).is(0);
  });

  SmallVector<Walk, 1> walks = takeStoredLocals(model, blocks);
  auto findFitting = [&](IndexExpr extent) {
    return llvm::filter_to_vector(blocks, [&](BlockOp block) {
      return !partitioner.getSplits(block, extent).empty();
    });
  };
  while (!blocks.empty()) {
    SmallVector<BlockOp> best;
    IndexExpr bestExtent;
    for (BlockOp leader : blocks) {
      IndexExpr extent = partitioner.getPreferredExtent(leader);
      if (extent == bestExtent)
        continue;
      SmallVector<BlockOp> fitting = findFitting(extent);
      if (fitting.size() > best.size() ||
          (fitting.size() == best.size() && bestExtent &&
           model.estimate(extent) < model.estimate(bestExtent))) {
        best = fitting;
        bestExtent = extent;
      }
    }
    if (best.empty()) {
      bestExtent = model.getAlgebra().product(model.getExtents(blocks.front()));
      best = findFitting(bestExtent);
    }
    bool reduces = llvm::any_of(best, [&](BlockOp block) {
      return partitioner.getOuterDims(block).has_value();
    });
    walks.push_back(partitioner.makeWalk(best, bestExtent,
                                         reduces ? Sweep::Tile : Sweep::Grid));
    llvm::erase_if(
        blocks, [&](BlockOp block) { return llvm::is_contained(best, block); });
  }
  return walks;
}

SmallVector<Walk, 1> mlir::fuse::getShorterWalks(KernelModel &model,
                                                 const Walk &walk) {
  Partitioner partitioner(model);
  auto blocks = llvm::map_to_vector(
      walk.roots, [](const Root &root) { return root.block; });
  const Root &first = walk.roots.front();
  SmallVector<Walk, 1> walks;
  IndexExpr extent = model.getAlgebra().constant(1);
  for (unsigned dim : first.outer) {
    IndexExpr size = model.getExtents(first.block)[dim];
    extent = extent * size;
    if (size.is(1) || extent == walk.outerExtent)
      continue;
    if (llvm::none_of(blocks, [&](BlockOp block) {
          return partitioner.getSplits(block, extent).empty();
        }))
      walks.push_back(partitioner.makeWalk(blocks, extent, Sweep::Grid));
  }
  return walks;
}

/// Makes a batch of the slowest outer dimensions of `root` that have
/// `batchExtent`. False if none do.
static bool setBatchAside(KernelModel &model, Root &root,
                          IndexExpr batchExtent) {
  IndexExpr extent = model.getAlgebra().constant(1);
  for (auto [slow, dim] : llvm::enumerate(root.outer)) {
    if (extent == batchExtent) {
      root.batch.assign(root.outer.begin(), root.outer.begin() + slow);
      root.outer.erase(root.outer.begin(), root.outer.begin() + slow);
      return true;
    }
    extent = extent * model.getExtents(root.block)[dim];
  }
  return false;
}

SmallVector<Walk, 1> mlir::fuse::getBatchedWalks(KernelModel &model,
                                                 const Walk &walk) {
  const Root &first = walk.roots.front();
  IndexList sizes = llvm::map_to_vector<4>(first.outer, [&](unsigned dim) {
    return model.getExtents(first.block)[dim];
  });
  IndexAlgebra &algebra = model.getAlgebra();
  SmallVector<Walk, 1> walks;
  for (auto [slow, size] : llvm::enumerate(sizes)) {
    Walk batched = walk;
    batched.batchExtent = algebra.product(ArrayRef(sizes).take_front(slow));
    batched.outerExtent = algebra.product(ArrayRef(sizes).drop_front(slow));
    if (!size.is(1) && !walk.outerExtent.is(0) &&
        llvm::all_of(batched.roots, [&](Root &root) {
          return setBatchAside(model, root, batched.batchExtent);
        }))
      walks.push_back(std::move(batched));
  }
  return walks;
}

SmallVector<Walk, 0> mlir::fuse::getStackedWalks(KernelModel &model,
                                                 const Walk &walk,
                                                 int64_t tallest) {
  auto getSizes = [&](const Root &root) {
    return llvm::map_to_vector<4>(root.outer, [&](unsigned dim) {
      return model.getExtents(root.block)[dim];
    });
  };
  if (!llvm::all_equal(llvm::map_range(walk.roots, getSizes)))
    return {};
  IndexList sizes = getSizes(walk.roots.front());
  SmallVector<Walk, 0> walks;
  // An image's rows are the second dimension from the end, or the third.
  for (int64_t place : {std::ssize(sizes) - 3, std::ssize(sizes) - 2}) {
    if (place < 0 || !sizes[place].getConstant() || tallest < 2)
      continue;
    int64_t height = tallest;
    while (!sizes[place].isMultipleOf(height))
      --height;
    if (height == 1)
      continue;
    Walk &stacked = walks.emplace_back(walk);
    stacked.stack = {unsigned(place), height};
    stacked.outerExtent = walk.outerExtent.floorDiv(height);
  }
  return walks;
}
