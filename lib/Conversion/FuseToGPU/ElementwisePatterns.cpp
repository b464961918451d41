//===- ElementwisePatterns.cpp - The same code for each slot --------------===//

#include "TileConverter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isHalf(Type type) { return getElementTypeOrSelf(type).isFloat(16); }

/// The hardware computes and converts two 16-bit floats at once.
static bool computesPairs(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return llvm::any_of(types, isHalf) && llvm::all_of(types, [](Type type) {
           return isa<FloatType>(getElementTypeOrSelf(type));
         });
}

/// Whether pairs would be made for `op` alone: it takes what was loaded an
/// element at a time, and extends that, or its result is stored likewise.
static bool worksOnSingles(Operation *op, ArrayRef<Slots> operands) {
  auto storesSingles = [](Operation *user) {
    auto scatter = dyn_cast<ScatterOp>(user);
    return scatter && !scatter.getRunDim();
  };
  Value element = operands.front().front();
  while (auto padding = element.getDefiningOp<arith::SelectOp>())
    element = padding.getTrueValue();
  // A half of a wider word would be extracted from a vector, not cast.
  return element.getDefiningOp<LLVM::BitcastOp>() &&
         (isa<arith::ExtFOp>(op) ||
          llvm::all_of(op->getUsers(), storesSingles));
}

/// Whether `op` selects between 16-bit floats, alike in each pair of slots.
static bool selectsPairs(Operation *op, ArrayRef<Slots> operands) {
  if (!isa<arith::SelectOp>(op) || !isHalf(op->getResult(0).getType()))
    return false;
  const Slots &conditions = operands.front();
  return llvm::all_of(llvm::seq(conditions.size()), [&](size_t slot) {
    return conditions[slot] == conditions[slot - slot % 2];
  });
}

/// `op` for one slot, or for a pair of them.
static Slots cloneOn(OpBuilder &builder, Operation *op, ValueRange operands) {
  auto pair = dyn_cast<VectorType>(operands.front().getType());
  Operation *clone = op->clone();
  clone->setOperands(operands);
  // One condition for both halves keeps the pair in one register.
  if (pair && isa<arith::SelectOp>(op))
    clone->setOperand(0, builder.createOrFold<vector::ExtractOp>(
                             op->getLoc(), operands[0], 0));
  for (Value result : clone->getResults()) {
    Type element = getElementTypeOrSelf(result);
    result.setType(pair ? pair.clone(element) : element);
  }
  return builder.insert(clone)->getResults();
}

/// Whether `op` is linear in slots that have constant parts. Those then stay
/// outside, until an address takes them in, and the rest is computed once.
/// That loses the op's overflow flags, so it is done only where it gains.
static bool carriesConstants(Operation *op, ArrayRef<Slots> operands) {
  auto isConstant = [](Value value) { return !Index::split(value).base; };
  auto hasConstantPart = [](const Slots &slots) {
    return !llvm::all_equal(slots) && llvm::any_of(slots, [](Value value) {
      return Index::split(value).constant != 0;
    });
  };
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return llvm::any_of(operands, hasConstantPart);
  if (isa<arith::MulIOp>(op) && llvm::all_of(operands[0], isConstant) &&
      hasConstantPart(operands[1]))
    return true;
  return isa<arith::MulIOp, arith::ShLIOp>(op) &&
         llvm::all_of(operands[1], isConstant) && hasConstantPart(operands[0]);
}

static Value computeLinear(ThreadBuilder &builder, Operation *op,
                           ValueRange operands) {
  Type type = operands.front().getType();
  Index lhs = Index::split(operands[0]);
  Index rhs = Index::split(operands[1]);
  if (isa<arith::AddIOp>(op))
    return builder.materialize(builder.add(lhs, rhs), type);
  if (isa<arith::SubIOp>(op))
    return builder.materialize(builder.subtract(lhs, rhs), type);
  // A shift by the width or more is poison, so any result will do.
  if (isa<arith::ShLIOp>(op))
    rhs.constant = uint64_t{1} << (rhs.constant & 63);
  return builder.materialize(builder.multiply(lhs, rhs, type), type);
}

namespace {
struct LowerElementwise final : OpTraitConversionPattern<OpTrait::Elementwise> {
  LowerElementwise(const TileConverter &tiles, MLIRContext *context)
      : OpTraitConversionPattern(tiles, context), tiles(tiles) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> slots,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &layout = tiles.getLayout(op->getResult(0));
    auto operands = tiles.spread(op, op->getOperands(), slots, layout);
    if (failed(operands))
      return failure();
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    bool linear = carriesConstants(op, *operands);
    bool inPairs = (computesPairs(op) && !worksOnSingles(op, *operands)) ||
                   selectsPairs(op, *operands);
    rewriter.replaceOpWithMultiple(
        op, builder.mapSlots(*operands, inPairs, [&](ValueRange values) {
          return linear ? Slots{computeLinear(builder, op, values)}
                        : cloneOn(builder, op, values);
        }));
    return success();
  }

  const TileConverter &tiles;
};

struct LowerMap final : TilePattern<MapOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(MapOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &layout = getGoverningLayout(op);
    auto operands =
        tiles.spread(op, op->getOperands(), adaptor.getOperands(), layout);
    if (failed(operands))
      return failure();
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    // A region that writes has to run for equal operands too.
    if (operands->empty() || !wouldOpBeTriviallyDead(op))
      operands->push_back(
          llvm::map_to_vector(llvm::seq(layout.getNumSlots()),
                              [&](int64_t slot) { return builder.i32(slot); }));
    SmallVector<Slots> results =
        builder.mapSlots(*operands, /*inPairs=*/false, [&](ValueRange values) {
          return runBody(builder, op, values);
        });
    return tiles.replace(rewriter, op, results, layout);
  }

private:
  /// That of a tile that is not a splat, if there is one.
  const Layout &getGoverningLayout(MapOp op) const {
    SmallVector<Value> all = op.getResults();
    llvm::append_range(all, op->getOperands());
    for (Value tile : all)
      if (!tiles.getLayout(tile).isSplat())
        return tiles.getLayout(tile);
    return tiles.getLayout(all.front());
  }

  static Slots runBody(ThreadBuilder &builder, MapOp op, ValueRange values) {
    size_t numInputs = op.getInputs().size();
    auto run = [&](ThreadBuilder &at) {
      return cloneBody(at, op.getBody(), values.take_front(numInputs));
    };
    if (!op.getMask())
      return run(builder);
    Slots zeros = llvm::map_to_vector(op.getResults(), [&](Value result) {
      return builder.zero(getElementTypeOrSelf(result));
    });
    return builder.branch(values[numInputs], zeros, run);
  }
};
} // namespace

void fuse::populateElementwisePatterns(const TileConverter &tiles,
                                       RewritePatternSet &patterns) {
  patterns.add<LowerElementwise, LowerMap>(tiles, patterns.getContext());
}
