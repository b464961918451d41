//===- Spellings.cpp - Ops that upstream cannot lower for us --------------===//

#include "Steps.h"

#include "../TensorGraph.h"
#include "../TensorOps.h"
#include "Scalars.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

template <typename From, typename To>
static LogicalResult rename(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<To>(op, op->getResultTypes(), op->getOperands());
  return success();
}

template <typename Constant>
static LogicalResult renameConstant(Constant op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, cast<TypedAttr>(op.getValueAttr()));
  return success();
}

static LogicalResult lowerComparison(index::CmpOp op,
                                     PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(
      op, *arith::symbolizeCmpIPredicate(index::stringifyEnum(op.getPred())),
      op.getLhs(), op.getRhs());
  return success();
}

static LogicalResult lowerSizeOf(index::SizeOfOp op,
                                 PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(
      op, IndexType::kInternalStorageBitWidth);
  return success();
}

static void populateIndexPatterns(RewritePatternSet &patterns) {
  patterns.add(rename<index::AddOp, arith::AddIOp>)
      .add(rename<index::AndOp, arith::AndIOp>)
      .add(rename<index::CastSOp, arith::IndexCastOp>)
      .add(rename<index::CastUOp, arith::IndexCastUIOp>)
      .add(rename<index::CeilDivSOp, arith::CeilDivSIOp>)
      .add(rename<index::CeilDivUOp, arith::CeilDivUIOp>)
      .add(rename<index::DivSOp, arith::DivSIOp>)
      .add(rename<index::DivUOp, arith::DivUIOp>)
      .add(rename<index::FloorDivSOp, arith::FloorDivSIOp>)
      .add(rename<index::MaxSOp, arith::MaxSIOp>)
      .add(rename<index::MaxUOp, arith::MaxUIOp>)
      .add(rename<index::MinSOp, arith::MinSIOp>)
      .add(rename<index::MinUOp, arith::MinUIOp>)
      .add(rename<index::MulOp, arith::MulIOp>)
      .add(rename<index::OrOp, arith::OrIOp>)
      .add(rename<index::RemSOp, arith::RemSIOp>)
      .add(rename<index::RemUOp, arith::RemUIOp>)
      .add(rename<index::ShlOp, arith::ShLIOp>)
      .add(rename<index::ShrSOp, arith::ShRSIOp>)
      .add(rename<index::ShrUOp, arith::ShRUIOp>)
      .add(rename<index::SubOp, arith::SubIOp>)
      .add(rename<index::XOrOp, arith::XOrIOp>)
      .add(renameConstant<index::BoolConstantOp>)
      .add(renameConstant<index::ConstantOp>)
      .add(lowerComparison)
      .add(lowerSizeOf);
}

static LogicalResult lowerSwitch(scf::IndexSwitchOp op,
                                 PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  if (op.getNumCases() == 0) {
    Operation *yield = op.getDefaultBlock().getTerminator();
    rewriter.inlineBlockBefore(&op.getDefaultBlock(), op);
    rewriter.replaceOp(op, yield->getOperands());
    rewriter.eraseOp(yield);
    return success();
  }
  // Each case is a branch in the `else` of the one before.
  SmallVector<scf::IfOp> branches;
  for (auto [value, arm] :
       llvm::zip_equal(op.getCases(), op.getCaseRegions())) {
    if (!branches.empty())
      builder.createBlock(&branches.back().getElseRegion());
    Value matches =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, op.getArg(),
                              arith::ConstantIndexOp::create(builder, value));
    auto branch = scf::IfOp::create(builder, op.getResultTypes(), matches);
    branch.getThenRegion().takeBody(arm);
    if (!branches.empty())
      scf::YieldOp::create(builder, branch.getResults());
    branches.push_back(branch);
  }
  branches.back().getElseRegion().takeBody(op.getDefaultRegion());
  rewriter.replaceOp(op, branches.front());
  return success();
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

static LogicalResult lowerPoison(ub::PoisonOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type && !op.getType().isIntOrIndexOrFloat())
    return rewriter.notifyMatchFailure(op, "neither a scalar nor a tensor");
  Value any = createZero(builder, type ? builder.getIndexType() : op.getType());
  if (type)
    any = tensor::EmptyOp::create(
        builder, type, SmallVector<Value>(type.getNumDynamicDims(), any));
  rewriter.replaceOp(op, any);
  return success();
}

static LogicalResult lowerAllocation(bufferization::AllocTensorOp op,
                                     PatternRewriter &rewriter) {
  if (op.getMemorySpace() || op.getType().getEncoding())
    return rewriter.notifyMatchFailure(op, "not in plain memory");
  if (op.getCopy())
    rewriter.replaceOp(op, op.getCopy());
  else
    rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, op.getType(),
                                                 op.getDynamicSizes());
  return success();
}

static LogicalResult lowerDeallocation(bufferization::DeallocTensorOp op,
                                       PatternRewriter &rewriter) {
  rewriter.eraseOp(op);
  return success();
}

static LogicalResult
lowerMaterialization(bufferization::MaterializeInDestinationOp op,
                     PatternRewriter &rewriter) {
  if (!op.getResult() || op.getSource().getType() != op.getDest().getType())
    return rewriter.notifyMatchFailure(op, "not between tensors of one type");
  rewriter.replaceOp(op, op.getSource());
  return success();
}

template <typename Load>
static LogicalResult inlineGlobal(Load op, PatternRewriter &rewriter) {
  auto global = SymbolTable::lookupNearestSymbolFrom<ml_program::GlobalOp>(
      op, op.getGlobal());
  Attribute value = global ? global.getValueAttr() : nullptr;
  if (!value || global.getIsMutable() ||
      !arith::ConstantOp::isBuildableWith(value, op.getType()))
    return rewriter.notifyMatchFailure(op, "not a constant");
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, cast<TypedAttr>(value));
  return success();
}

static LogicalResult lowerBitcast(tensor::BitcastOp op,
                                  PatternRewriter &rewriter) {
  auto isPlain = [](TensorType type) {
    return type.hasRank() && type.getElementType().isSignlessIntOrFloat();
  };
  if (!isPlain(op.getSource().getType()) || !isPlain(op.getType()))
    return rewriter.notifyMatchFailure(op, "arith has no such type");
  return rename<tensor::BitcastOp, arith::BitcastOp>(op, rewriter);
}

static LogicalResult lowerRank(tensor::RankOp op, PatternRewriter &rewriter) {
  TensorType type = op.getTensor().getType();
  if (!type.hasRank())
    return rewriter.notifyMatchFailure(op, "the tensor is unranked");
  rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, type.getRank());
  return success();
}

/// StableHLO's lowering leaves the scalars of a reduction's body in tensors.
static LogicalResult unboxInBody(tensor::ExtractOp op,
                                 PatternRewriter &rewriter) {
  Operation *source = op.getTensor().getDefiningOp();
  SmallVector<Value> folded;
  if (!source || !source->getParentOfType<linalg::LinalgOp>() ||
      failed(rewriter.tryFold(op, folded)) || folded.empty())
    return rewriter.notifyMatchFailure(op, "not of a body's own scalar");
  rewriter.replaceOp(op, folded);
  return success();
}

static LogicalResult lowerGenerate(tensor::GenerateOp op,
                                   PatternRewriter &rewriter) {
  return linalg::rewriteInDestinationPassingStyle(rewriter, op);
}

/// A slice can be inserted in place.
static LogicalResult lowerInsert(tensor::InsertOp op,
                                 PatternRewriter &rewriter) {
  Value element = tensor::FromElementsOp::create(
      rewriter, op.getLoc(), getTensorType(op.getScalar()), op.getScalar());
  SmallVector<OpFoldResult> ones(op.getIndices().size(),
                                 rewriter.getIndexAttr(1));
  // A constant outside the tensor would not verify as an attribute.
  rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
      op, element, op.getDest(),
      llvm::to_vector_of<OpFoldResult>(op.getIndices()), ones, ones);
  return success();
}

static LogicalResult lowerGather(tensor::GatherOp op,
                                 PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Value indices = op.getIndices();
  int64_t leading = getTensorType(indices).getRank() - 1;
  SmallVector<std::optional<int64_t>> dims =
      getSliceDims(op.getSource(), op, indices, op.getGatherDims());
  SmallVector<OpFoldResult> shape(op.getType().getRank(),
                                  rewriter.getIndexAttr(1));
  for (int64_t dim : llvm::seq(leading))
    shape[dim] = tensor::getMixedSize(rewriter, loc, indices, dim);
  for (auto [from, to] : llvm::enumerate(dims))
    if (to)
      shape[*to] = tensor::getMixedSize(rewriter, loc, op.getSource(), from);

  auto gather = [&](OpBuilder &inner, Location, ValueRange point) {
    ImplicitLocOpBuilder builder(loc, inner);
    SmallVector<Value> place;
    int64_t picked = 0;
    for (std::optional<int64_t> dim : dims) {
      if (dim) {
        place.push_back(point[*dim]);
        continue;
      }
      SmallVector<Value> at = point.take_front(leading);
      at.push_back(arith::ConstantIndexOp::create(builder, picked++));
      place.push_back(getValueOrCreateCastToIndexLike(
          builder, loc, builder.getIndexType(),
          tensor::ExtractOp::create(builder, indices, at)));
    }
    tensor::YieldOp::create(
        builder, tensor::ExtractOp::create(builder, op.getSource(), place));
  };
  rewriter.replaceOpWithNewOp<tensor::GenerateOp>(
      op, op.getType(), decomposeMixedValues(shape).second, gather);
  return success();
}

/// Each piece may be a buffer, and one kernel can take only so many.
static LogicalResult splitConcat(tensor::ConcatOp op,
                                 PatternRewriter &rewriter) {
  constexpr size_t maxPieces = maxArguments / 2;
  if (op.getInputs().size() <= maxArguments)
    return rewriter.notifyMatchFailure(op, "has few enough pieces");
  SmallVector<Value> parts;
  for (ValueRange rest = op.getInputs(); !rest.empty();) {
    ValueRange pieces = rest.take_front(maxPieces);
    parts.push_back(
        tensor::ConcatOp::create(rewriter, op.getLoc(), op.getDim(), pieces));
    rest = rest.drop_front(pieces.size());
  }
  rewriter.replaceOpWithNewOp<tensor::ConcatOp>(op, op.getType(), op.getDim(),
                                                parts);
  return success();
}

/// A reshape has to list its sizes, each as a scalar.
static LogicalResult listShape(tensor::ReshapeOp op,
                               PatternRewriter &rewriter) {
  TypedValue<RankedTensorType> shape = op.getShape();
  if (op.getResultType().hasStaticShape() ||
      !shape.getType().hasStaticShape() ||
      shape.getDefiningOp<tensor::FromElementsOp>())
    return rewriter.notifyMatchFailure(op, "needs no list");
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(shape.getType().getNumElements()))
    sizes.push_back(tensor::ExtractOp::create(
        builder, shape, Value(arith::ConstantIndexOp::create(builder, dim))));
  Value list = tensor::FromElementsOp::create(builder, shape.getType(), sizes);
  rewriter.modifyOpInPlace(op, [&] { op.getShapeMutable().assign(list); });
  return success();
}

void fuse::populateSpellingPatterns(RewritePatternSet &patterns) {
  populateIndexPatterns(patterns);
  patterns.add(inlineGlobal<ml_program::GlobalLoadConstOp>)
      .add(inlineGlobal<ml_program::GlobalLoadOp>)
      .add(listShape)
      .add(lowerAllocation)
      .add(lowerBitcast)
      .add(lowerDeallocation)
      .add(lowerGather)
      .add(lowerGenerate)
      .add(lowerInsert)
      .add(lowerMaterialization)
      .add(lowerPoison)
      .add(lowerRank)
      .add(lowerSwitch)
      .add(splitConcat)
      .add(unboxInBody);
}
