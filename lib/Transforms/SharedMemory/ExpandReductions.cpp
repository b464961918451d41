//===- ExpandReductions.cpp - Reductions that span warps ------------------===//
//
// The reduced dimension is split in two: a part that each warp reduces alone,
// and a part that is kept. For a row of 1024 with the digits
//
//     slot 2 | warp 4 | lane 32 | slot 4
//
// a sum keeps only the warp digit. A combiner may join only neighbours, so it
// keeps the slot digit above that too. What is kept is cast to a layout in
// which each warp has all of it, and reduced again.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Transforms/SharedMemory/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

#include <numeric>

namespace mlir::fuse {
#define GEN_PASS_DEF_EXPANDREDUCTIONSPASS
#include "fuse-mlir/Transforms/SharedMemory/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// Up to this many partial results, reading all of them with a wide load or two
/// beats reading one and shuffling.
static constexpr int64_t maxPartialsPerThread = 8;

namespace {
/// Neighbouring digits of the reduced dimension that go to the same stage.
struct Piece {
  int64_t size;
  bool kept;
};

/// Tiles of one shape that are rearranged together.
class TileGroup {
public:
  TileGroup(ImplicitLocOpBuilder &builder, ValueRange tiles, Layout layout)
      : builder(builder), tiles(tiles), layout(std::move(layout)) {}

  const Layout &getLayout() const { return layout; }
  ValueRange getTiles() const { return tiles; }

  void reshape(ArrayRef<int64_t> shape) {
    if (shape != layout.getShape())
      apply<ReshapeOp>(layout.reshape(shape));
  }
  void transpose(ArrayRef<int64_t> permutation) {
    if (!isIdentityPermutation(permutation))
      apply<TransposeOp>(layout.transpose(permutation), permutation);
  }
  void cast(const Layout &next) { apply<LayoutCastOp>(next); }

  /// Reduces `dim` in the way of `model`, without its accumulators.
  void reduce(MultiReduceOp model, int64_t dim) {
    layout = layout.reduce(dim);
    auto types =
        llvm::map_to_vector(tiles, [&](Value tile) { return getTypeOf(tile); });
    auto reduce = MultiReduceOp::create(builder, types, tiles, ValueRange(),
                                        builder.getDenseI64ArrayAttr(dim),
                                        model.getKindAttr());
    IRMapping mapping;
    model.getCombiner().cloneInto(&reduce.getCombiner(), mapping);
    tiles = reduce.getResults();
  }

private:
  Type getTypeOf(Value tile) const {
    return getTileType(layout, getElementTypeOrSelf(tile));
  }

  template <typename Op, typename... Extra>
  void apply(const Layout &next, Extra... extra) {
    layout = next;
    for (Value &tile : tiles)
      tile = Op::create(builder, getTypeOf(tile), tile, extra...);
  }

  ImplicitLocOpBuilder &builder;
  SmallVector<Value> tiles;
  Layout layout;
};
} // namespace

/// The pieces of `dim`, most significant first.
static SmallVector<Piece> splitDimension(const Layout &layout, int64_t dim,
                                         bool keepsOrder) {
  auto digits = llvm::filter_to_vector(
      layout.getDigits(), [&](const Digit &digit) { return digit.dim == dim; });
  llvm::sort(digits, [](auto &a, auto &b) { return a.stride < b.stride; });
  SmallVector<Piece> pieces;
  bool kept = false;
  for (const Digit &digit : digits) {
    kept = digit.owner == Owner::Warp || (keepsOrder && kept);
    if (pieces.empty() || pieces.back().kept != kept)
      pieces.push_back({1, kept});
    pieces.back().size *= digit.size;
  }
  std::ranges::reverse(pieces);
  return pieces;
}

static SmallVector<int64_t> replaceDimension(ArrayRef<int64_t> shape,
                                             int64_t dim,
                                             ArrayRef<int64_t> sizes) {
  return llvm::to_vector(llvm::concat<const int64_t>(
      shape.take_front(dim), sizes, shape.drop_front(dim + 1)));
}

/// Leaves only the kept pieces in the reduced dimension.
static void reduceWithinWarps(MultiReduceOp op, TileGroup &group) {
  int64_t dim = op.getDim();
  SmallVector<int64_t> shape(group.getLayout().getShape());
  SmallVector<Piece> pieces =
      splitDimension(group.getLayout(), dim, /*keepsOrder=*/!op.getKind());
  if (pieces.size() == 1)
    return;

  SmallVector<int64_t> sizes;
  SmallVector<int64_t> keptDims;
  SmallVector<int64_t> otherDims;
  int64_t keptSize = 1;
  for (auto [index, piece] : llvm::enumerate(pieces)) {
    sizes.push_back(piece.size);
    (piece.kept ? keptDims : otherDims).push_back(dim + index);
    keptSize *= piece.kept ? piece.size : 1;
  }
  group.reshape(replaceDimension(shape, dim, sizes));
  auto permutation = llvm::to_vector(llvm::seq(group.getLayout().getRank()));
  llvm::copy(otherDims, llvm::copy(keptDims, permutation.begin() + dim));
  group.transpose(permutation);
  group.reshape(
      replaceDimension(shape, dim, {keptSize, shape[dim] / keptSize}));
  group.reduce(op, dim + 1);
}

/// Like `partial`, but with all of `dim` in each warp.
static Layout gatherIntoWarps(const Layout &partial, int64_t dim) {
  int64_t size = partial.getShape()[dim];
  int64_t stride = getRowMajorStrides(partial.getShape())[dim];
  // Lanes that would be idle take the top of the dimension, slots the rest.
  bool useLanes = size > maxPartialsPerThread;
  SmallVector<Digit> digits;
  for (const Digit &digit : partial.getDigits()) {
    if (digit.dim != dim && !digit.isReplicated()) {
      digits.push_back(digit);
    } else if (digit.owner == Owner::Lane && useLanes) {
      int64_t taken = std::gcd(digit.size, size);
      size /= taken;
      digits.push_back({Owner::Lane, digit.size / taken, 0});
      digits.push_back({Owner::Lane, taken, size * stride});
    } else if (digit.owner != Owner::Slot) {
      digits.push_back({digit.owner, digit.size, 0});
    }
  }
  digits.push_back({Owner::Slot, size, stride});
  return cantFail(Layout::get(partial.getShape(), digits));
}

/// The first op of the block that uses a result of `op`, or else its end.
static Operation *findFirstUser(Operation *op) {
  Block *block = op->getBlock();
  Operation *first = &block->back();
  for (Operation *user : op->getUsers())
    if (Operation *ancestor = block->findAncestorOpInBlock(*user);
        ancestor && ancestor->isBeforeInBlock(first))
      first = ancestor;
  return first;
}

static void expandReduction(MultiReduceOp op, int64_t numWarps) {
  auto type = cast<RankedTensorType>(op.getSources().front().getType());
  Layout layout = getLayout(type, numWarps);
  if (layout.getSpread(Owner::Warp, op.getDim()) == 1)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  TileGroup group(builder, op.getSources(), layout);
  reduceWithinWarps(op, group);

  if (isMemoryEffectFree(op))
    op->moveBefore(findFirstUser(op));
  builder.setInsertionPoint(op);
  group.cast(gatherIntoWarps(group.getLayout(), op.getDim()));
  op.getSourcesMutable().assign(group.getTiles());
}

namespace {
struct ExpandReductions final
    : fuse::impl::ExpandReductionsPassBase<ExpandReductions> {
  void runOnOperation() override {
    TileKernelOp kernel = getOperation();
    if (failed(requireLayouts(kernel)))
      return signalPassFailure();
    SmallVector<MultiReduceOp> reductions;
    kernel.walk([&](MultiReduceOp op) { reductions.push_back(op); });
    for (MultiReduceOp op : reductions)
      expandReduction(op, getLayoutWarps(op));
  }
};
} // namespace
