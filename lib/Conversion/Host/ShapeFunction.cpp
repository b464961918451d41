//===- ShapeFunction.cpp - Host code with the memory left out -------------===//
//
// The shape function takes the same branches and loops as its source, but a
// memref is only its dynamic sizes there, and a launch is nothing.
//
//===----------------------------------------------------------------------===//

#include "EntryFunctions.h"

#include "HostOps.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::fuse;
using arith::CmpIPredicate;

/// Values that the shape function cannot compute, each with the foreign op or
/// argument that is to blame.
using Unknowns = DenseMap<Value, Location>;

static Unknowns findUnknowns(func::FuncOp function) {
  Unknowns unknowns;
  SmallVector<Value> worklist;
  auto mark = [&](ValueRange values, Location cause) {
    for (Value value : values) {
      auto buffer = dyn_cast<MemRefType>(value.getType());
      if (!(buffer && buffer.hasStaticShape()) &&
          unknowns.try_emplace(value, cause).second)
        worklist.push_back(value);
    }
  };
  for (Value argument : function.getArguments())
    if (!isa<MemRefType, IntegerType, IndexType, FloatType>(argument.getType()))
      mark(argument, argument.getLoc());
  walkHostCode(function, [&](Operation *op) {
    if (!isHostOp(op) ||
        isa<memref::LoadOp, memref::ExtractStridedMetadataOp>(op))
      mark(op->getResults(), op->getLoc());
  });

  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    Location cause = unknowns.at(value);
    for (OpOperand &use : value.getUses()) {
      Operation *op = use.getOwner();
      if (Channel channel = getChannel(use))
        mark(channel.receivers, cause);
      else
        mark((isa<scf::ConditionOp>(op) ? op->getParentOp() : op)->getResults(),
             cause);
    }
  }
  return unknowns;
}

static LogicalResult refuseUnknownSize(Location loc, Location cause) {
  InFlightDiagnostic error =
      emitError(loc, "this size is not known before the kernels run");
  error.attachNote(cause) << "it depends on this, but may depend only on "
                             "scalar arguments and the sizes of arguments";
  return error;
}

namespace {
class ShapeEmitter {
public:
  ShapeEmitter(func::FuncOp source, const BufferPlan &plan)
      : source(source), plan(plan), unknowns(findUnknowns(source)),
        builder(source.getLoc(), source.getContext()) {}

  OwningOpRef<func::FuncOp> run(StringRef name);

private:
  // A known scalar stands for itself, and a memref for its dynamic sizes.
  SmallVector<Type> getTypes(ValueRange values) const;
  SmallVector<Value> flatten(ValueRange values, ValueRange receivers);
  void bind(ValueRange values, ValueRange parts);
  SmallVector<Value> getSizes(Value buffer);
  SmallVector<Value> getSizes(ArrayRef<OpFoldResult> sizes);
  void setSizes(Value buffer, ArrayRef<Value> sizes);

  Value getIndex(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }
  Value multiply(ArrayRef<Value> factors);
  void require(Value condition, StringRef message);
  void requireEqual(ArrayRef<Value> a, ArrayRef<Value> b, StringRef message);

  LogicalResult emit(Block &block, ValueRange receivers);
  LogicalResult emit(Operation *op);
  LogicalResult emit(scf::IfOp branch);
  LogicalResult emit(scf::ForOp loop);
  LogicalResult emit(scf::WhileOp loop);
  LogicalResult skip(Operation *op, Location cause);
  void emit(memref::AllocOp alloc);
  void emitDim(memref::DimOp dim);
  void emitView(Operation *op);
  LogicalResult emitReturn(func::ReturnOp op);

  func::FuncOp source;
  const BufferPlan &plan;
  Unknowns unknowns;
  ImplicitLocOpBuilder builder;
  IRMapping scalars;
  DenseMap<Value, SmallVector<Value>> dynamicSizes;
  /// For each dynamic slot, a variable that holds its size so far.
  SmallVector<Value> slots;
};
} // namespace

SmallVector<Type> ShapeEmitter::getTypes(ValueRange values) const {
  SmallVector<Type> types;
  for (Value value : values) {
    if (unknowns.contains(value))
      continue;
    if (auto buffer = dyn_cast<MemRefType>(value.getType()))
      types.append(buffer.getNumDynamicDims(),
                   IndexType::get(value.getContext()));
    else
      types.push_back(value.getType());
  }
  return types;
}

SmallVector<Value> ShapeEmitter::flatten(ValueRange values,
                                         ValueRange receivers) {
  SmallVector<Value> parts;
  for (auto [value, receiver] : llvm::zip_equal(values, receivers)) {
    if (unknowns.contains(receiver))
      continue;
    if (isa<MemRefType>(value.getType()))
      parts.append(dynamicSizes.lookup(value));
    else
      parts.push_back(scalars.lookup(value));
  }
  return parts;
}

void ShapeEmitter::bind(ValueRange values, ValueRange parts) {
  for (Value value : values) {
    size_t count = getTypes(value).size();
    if (isa<MemRefType>(value.getType()))
      dynamicSizes[value] = parts.take_front(count);
    else if (count != 0)
      scalars.map(value, parts.front());
    parts = parts.drop_front(count);
  }
}

SmallVector<Value> ShapeEmitter::getSizes(Value buffer) {
  const Value *next = dynamicSizes[buffer].begin();
  return llvm::map_to_vector(
      cast<MemRefType>(buffer.getType()).getShape(), [&](int64_t size) {
        return ShapedType::isDynamic(size) ? *next++ : getIndex(size);
      });
}

SmallVector<Value> ShapeEmitter::getSizes(ArrayRef<OpFoldResult> sizes) {
  return llvm::map_to_vector(sizes, [&](OpFoldResult size) {
    auto value = dyn_cast<Value>(size);
    return value ? scalars.lookup(value) : getIndex(*getConstantIntValue(size));
  });
}

void ShapeEmitter::setSizes(Value buffer, ArrayRef<Value> sizes) {
  SmallVector<Value> &dynamic = dynamicSizes[buffer];
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (cast<MemRefType>(buffer.getType()).isDynamicDim(dim))
      dynamic.push_back(size);
}

Value ShapeEmitter::multiply(ArrayRef<Value> factors) {
  Value product = getIndex(1);
  for (Value factor : factors)
    product = builder.createOrFold<arith::MulIOp>(product, factor);
  return product;
}

void ShapeEmitter::require(Value condition, StringRef message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(builder, condition, message);
}

void ShapeEmitter::requireEqual(ArrayRef<Value> a, ArrayRef<Value> b,
                                StringRef message) {
  for (auto [left, right] : llvm::zip_equal(a, b))
    require(builder.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, left, right),
            message);
}

void ShapeEmitter::emit(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (type.hasStaticShape())
    return;
  SmallVector<Value> sizes = getSizes(alloc.getMixedSizes());
  setSizes(alloc, sizes);
  sizes.push_back(getIndex(getStorageBytes(type.getElementType())));

  // Read as unsigned, a negative size is too large. A product of floats cannot
  // wrap round.
  auto getFloat = [&](double value) -> Value {
    return arith::ConstantOp::create(builder, builder.getF64FloatAttr(value));
  };
  Value estimate = getFloat(1);
  for (Value size : sizes) {
    Value bits = builder.createOrFold<arith::IndexCastUIOp>(
        builder.getI64Type(),
        builder.createOrFold<arith::MaxUIOp>(size, getIndex(1)));
    estimate = builder.createOrFold<arith::MulFOp>(
        estimate,
        builder.createOrFold<arith::UIToFPOp>(builder.getF64Type(), bits));
  }
  require(arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, estimate,
                                getFloat(maxTensorBytes)),
          "a size is negative or too large");

  BufferPlacement placement = plan.placements.at(alloc);
  if (placement.kind != BufferPlacement::Kind::DynamicSlot)
    return;
  Value slot = slots[placement.value];
  Value largest = arith::MaxUIOp::create(builder, multiply(sizes),
                                         memref::LoadOp::create(builder, slot));
  memref::StoreOp::create(builder, largest, slot);
}

void ShapeEmitter::emitDim(memref::DimOp dim) {
  Value size = getIndex(0), index = scalars.lookup(dim.getIndex());
  for (auto [i, candidate] : llvm::enumerate(getSizes(dim.getSource())))
    size = builder.createOrFold<arith::SelectOp>(
        builder.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, index,
                                            getIndex(i)),
        candidate, size);
  scalars.map(dim.getResult(), size);
}

/// MLIR leaves a view that does not fit its source undefined. Here it would let
/// a kernel run past the end of a buffer, so it is checked.
void ShapeEmitter::emitView(Operation *op) {
  Value result = op->getResult(0);
  SmallVector<Value> from = getSizes(op->getOperand(0)), to;
  if (auto collapse = dyn_cast<memref::CollapseShapeOp>(op)) {
    for (const ReassociationIndices &group : collapse.getReassociationIndices())
      to.push_back(multiply(ArrayRef(from).slice(group.front(), group.size())));
  } else if (auto expand = dyn_cast<memref::ExpandShapeOp>(op)) {
    to = getSizes(expand.getMixedOutputShape());
    for (auto [size, group] : llvm::zip(from, expand.getReassociationIndices()))
      requireEqual(size,
                   multiply(ArrayRef(to).slice(group.front(), group.size())),
                   "a reshape changes the number of elements");
  } else if (auto slice = dyn_cast<memref::SubViewOp>(op)) {
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    for (auto [dim, size] : llvm::enumerate(getSizes(slice.getMixedSizes())))
      if (!dropped[dim])
        to.push_back(size);
  } else if (auto cast = dyn_cast<memref::ReinterpretCastOp>(op)) {
    to = getSizes(cast.getMixedSizes());
  } else if (auto transpose = dyn_cast<memref::TransposeOp>(op)) {
    to = applyPermutationMap<Value>(transpose.getPermutation(), from);
  } else {
    to = from;
  }
  setSizes(result, to);
  requireEqual(to, getSizes(result), "a size is not the one in the type");
}

LogicalResult ShapeEmitter::emit(scf::IfOp branch) {
  auto copy = scf::IfOp::create(builder, getTypes(branch.getResults()),
                                scalars.lookup(branch.getCondition()));
  bind(branch.getResults(), copy.getResults());
  for (auto [arm, newArm] :
       llvm::zip(branch->getRegions(), copy->getRegions())) {
    if (arm.empty())
      continue;
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&newArm);
    if (failed(emit(arm.front(), branch.getResults())))
      return failure();
  }
  return success();
}

LogicalResult ShapeEmitter::emit(scf::ForOp loop) {
  auto copy = scf::ForOp::create(
      builder, scalars.lookup(loop.getLowerBound()),
      scalars.lookup(loop.getUpperBound()), scalars.lookup(loop.getStep()),
      flatten(loop.getInitArgs(), loop.getResults()),
      [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
  bind(loop.getBody()->getArguments(), copy.getBody()->getArguments());
  bind(loop.getResults(), copy.getResults());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(copy.getBody());
  return emit(*loop.getBody(), loop.getResults());
}

LogicalResult ShapeEmitter::emit(scf::WhileOp loop) {
  auto copy = scf::WhileOp::create(
      builder, getTypes(loop.getResults()),
      flatten(loop.getInits(), loop.getBeforeArguments()), nullptr, nullptr);
  bind(loop.getBeforeArguments(), copy.getBeforeArguments());
  bind(loop.getAfterArguments(), copy.getAfterArguments());
  bind(loop.getResults(), copy.getResults());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(copy.getBeforeBody());
  if (failed(emit(*loop.getBeforeBody(), loop.getResults())))
    return failure();
  builder.setInsertionPointToEnd(copy.getAfterBody());
  return emit(*loop.getAfterBody(), loop.getBeforeArguments());
}

/// Leaves `op` out, which is fine unless the workspace depends on it.
LogicalResult ShapeEmitter::skip(Operation *op, Location cause) {
  WalkResult walk = op->walk([&](memref::AllocOp alloc) -> WalkResult {
    if (!plan.placements.contains(alloc) || alloc.getType().hasStaticShape())
      return success();
    return refuseUnknownSize(alloc.getLoc(), cause);
  });
  return failure(walk.wasInterrupted());
}

LogicalResult ShapeEmitter::emit(Operation *op) {
  if (!isHostOp(op) ||
      isa<LaunchOp, memref::LoadOp, memref::DeallocOp, memref::GetGlobalOp,
          memref::ExtractStridedMetadataOp>(op))
    return success();
  SmallVector<Value> needed = getControls(op);
  if (needed.empty())
    needed = op->getOperands();
  for (Value operand : needed)
    if (auto unknown = unknowns.find(operand); unknown != unknowns.end())
      return skip(op, unknown->second);

  builder.setLoc(op->getLoc());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return emit(loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return emit(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return emit(branch);
  if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    require(scalars.lookup(assertion.getArg()), assertion.getMsg());
    assertion.erase();
  } else if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
    emit(alloc);
  } else if (auto dim = dyn_cast<memref::DimOp>(op)) {
    emitDim(dim);
  } else if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    requireEqual(getSizes(copy.getSource()), getSizes(copy.getTarget()),
                 "the two sides of a copy differ in size");
  } else if (!isa<MemRefType>(op->getResult(0).getType())) {
    builder.clone(*op, scalars);
  } else if (auto select = dyn_cast<arith::SelectOp>(op)) {
    SmallVector<Value> sizes = getSizes(select.getTrueValue());
    for (auto [size, other] :
         llvm::zip(sizes, getSizes(select.getFalseValue())))
      size = builder.createOrFold<arith::SelectOp>(
          scalars.lookup(select.getCondition()), size, other);
    setSizes(select, sizes);
  } else {
    emitView(op);
  }
  return success();
}

LogicalResult ShapeEmitter::emit(Block &block, ValueRange receivers) {
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator()))
    if (failed(emit(&op)))
      return failure();
  builder.setLoc(block.back().getLoc());
  if (auto returnOp = dyn_cast<func::ReturnOp>(block.back()))
    return emitReturn(returnOp);
  if (auto test = dyn_cast<scf::ConditionOp>(block.back()))
    scf::ConditionOp::create(builder, scalars.lookup(test.getCondition()),
                             flatten(test.getArgs(), receivers));
  else
    scf::YieldOp::create(builder,
                         flatten(block.back().getOperands(), receivers));
  return success();
}

LogicalResult ShapeEmitter::emitReturn(func::ReturnOp op) {
  Value bytes = getIndex(plan.staticBytes);
  SmallVector<Value> offsets;
  for (Value slot : slots) {
    offsets.push_back(bytes);
    Value padded =
        arith::AddIOp::create(builder, memref::LoadOp::create(builder, slot),
                              getIndex(slotAlignment - 1));
    bytes = builder.createOrFold<arith::AddIOp>(
        bytes,
        arith::AndIOp::create(builder, padded, getIndex(-slotAlignment)));
  }
  SmallVector<Value> results = {
      arith::ConstantIntOp::create(builder, 0, /*width=*/32), bytes};
  for (Value result : op.getOperands()) {
    if (!isa<MemRefType>(result.getType()))
      continue;
    if (auto unknown = unknowns.find(result); unknown != unknowns.end())
      return refuseUnknownSize(op.getLoc(), unknown->second);
    results.append(dynamicSizes.lookup(result));
  }
  func::ReturnOp::create(
      builder, llvm::to_vector(llvm::concat<Value>(results, offsets)));
  return success();
}

OwningOpRef<func::FuncOp> ShapeEmitter::run(StringRef name) {
  SmallVector<Type> inputs = getTypes(source.getArguments());
  OwningOpRef<func::FuncOp> shape =
      func::FuncOp::create(builder, name, builder.getFunctionType(inputs, {}));
  Block *body = shape->addEntryBlock();
  bind(source.getArguments(), body->getArguments());
  builder.setInsertionPointToEnd(body);
  for (int64_t i = 0; i < plan.numDynamicSlots; ++i) {
    slots.push_back(memref::AllocaOp::create(
        builder, MemRefType::get({}, builder.getIndexType())));
    memref::StoreOp::create(builder, getIndex(0), slots.back());
  }
  if (failed(emit(source.front(), {})))
    return nullptr;
  shape->setType(
      builder.getFunctionType(inputs, body->back().getOperandTypes()));
  return shape;
}

/// A model repeats the same few checks in every layer.
static void simplify(func::FuncOp shape) {
  IRRewriter rewriter(shape.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, shape);
  DenseSet<std::pair<Block *, Value>> checked;
  shape.walk([&](cf::AssertOp assertion) {
    auto comparison = assertion.getArg().getDefiningOp<arith::CmpIOp>();
    bool isTrivial = comparison && comparison.getLhs() == comparison.getRhs() &&
                     comparison.getPredicate() == CmpIPredicate::eq;
    if (isTrivial ||
        !checked.insert({assertion->getBlock(), assertion.getArg()}).second)
      assertion.erase();
  });
  std::ignore = runRegionDCE(rewriter, shape->getRegions());
}

OwningOpRef<func::FuncOp> fuse::createShapeFunction(func::FuncOp source,
                                                    const BufferPlan &plan,
                                                    EntryPoint &entry) {
  OwningOpRef<func::FuncOp> shape =
      ShapeEmitter(source, plan).run(entry.name + ".shape");
  if (!shape)
    return nullptr;
  simplify(*shape);
  FailureExit(*shape).lowerAssertions(entry.assertions);
  return shape;
}

func::CallOp fuse::callShapeFunction(OpBuilder &builder, func::FuncOp shape,
                                     ValueRange arguments) {
  Location loc = shape.getLoc();
  SmallVector<Value> operands;
  for (Value argument : arguments) {
    if (argument.getType().isIntOrIndexOrFloat())
      operands.push_back(argument);
    else if (auto type = dyn_cast<MemRefType>(argument.getType()))
      for (int64_t dim : llvm::seq(type.getRank()))
        if (type.isDynamicDim(dim))
          operands.push_back(
              memref::DimOp::create(builder, loc, argument, dim));
  }
  return func::CallOp::create(builder, loc, shape, operands);
}
