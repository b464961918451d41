//===- KernelVerifier.cpp - Shapes and types across a kernel's steps ------===//
//
// One pass over the steps in order, so that each local is known before it is
// read. Whatever passes here can be scheduled.
//
//===----------------------------------------------------------------------===//

#include "ArgTable.h"
#include "MapVerifier.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

static bool mayEqual(int64_t a, int64_t b) {
  return a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b);
}

static bool broadcastsTo(ArrayRef<int64_t> shape, ArrayRef<int64_t> target) {
  return shape.size() <= target.size() &&
         llvm::equal(
             shape, target.take_back(shape.size()),
             [](int64_t a, int64_t b) { return a == 1 || mayEqual(a, b); });
}

/// Grows `shape` to take in `other`. A conflict is left for the access that has
/// it to report.
static void broadcastInto(StaticShape &shape, ArrayRef<int64_t> other) {
  if (other.size() > shape.size())
    shape.insert(shape.begin(), other.size() - shape.size(), 1);
  for (auto [size, from] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(other)))
    if (from != 1 && (size == 1 || ShapedType::isDynamic(size)))
      size = from;
}

static bool isLoop(Operation *op) { return isa<scf::ForOp, scf::WhileOp>(op); }

static bool isInLoop(Operation *op) {
  Operation *parent = op->getParentOp();
  return !isa<KernelOp>(parent) && (isLoop(parent) || isInLoop(parent));
}

static LogicalResult verifyScalarOp(Operation *op) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) &&
      !isa<affine::AffineApplyOp, cf::AssertOp, scf::IfOp, scf::ForOp,
           scf::WhileOp, scf::ConditionOp, scf::YieldOp>(op))
    return op->emitOpError("cannot be part of a kernel; use arith, math, "
                           "affine.apply, scf.if, scf.for, scf.while and "
                           "cf.assert on scalars");
  if (isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return op->emitOpError("cannot be part of a kernel; convert the value, and "
                           "then apply the scale");
  for (Type type : op->getResultTypes())
    if (!isStorableType(type))
      return op->emitOpError("gives a value of type ")
             << type
             << ", which a kernel cannot compute with; use f64, f32, f16, "
                "bf16, index, or an integer of 1, 8, 16, 32 or 64 bits";
  return success();
}

namespace {

class KernelVerifier {
public:
  explicit KernelVerifier(KernelOp kernel) : args(kernel), maps(kernel) {}
  LogicalResult verifyStep(Operation *step);

  StepShapes shapes;

private:
  FailureOr<StaticShape> getExtents(BlockOp block);
  LogicalResult verify(BindShapeOp bind);
  LogicalResult verify(BlockOp block);
  LogicalResult verify(ReadOp read, BlockOp block, ArrayRef<int64_t> extents);
  LogicalResult verify(WriteOp write, BlockOp block, ArrayRef<int64_t> extents);
  LogicalResult verifyHint(Operation *access, FuseArg arg, BlockOp block);
  LogicalResult verify(ReduceOp reduce);
  LogicalResult verify(MatmulOp matmul);
  FailureOr<ArgType> getOperandType(MatmulOp matmul, Attribute operand);

  ArgTable args;
  MapVerifier maps;
};

} // namespace

LogicalResult KernelVerifier::verify(BindShapeOp bind) {
  FailureOr<ArgType> type = args.lookup(bind, bind.getBuffer());
  if (failed(type))
    return failure();
  if (llvm::equal(type->shape, bind.getStaticSizes(), mayEqual))
    return success();
  InFlightDiagnostic error = bind.emitOpError("gives the shape ")
                             << describeShape(bind.getStaticSizes())
                             << " to a buffer of shape "
                             << describeShape(type->shape);
  error.attachNote() << "repeat the buffer's static sizes, or drop this op";
  return error;
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

FailureOr<StaticShape> KernelVerifier::getExtents(BlockOp block) {
  StaticShape extents;
  if (block.getRefLayout() || !block.getStaticExtents()) {
    for (Attribute source : block.getDefaultShapeSources()) {
      FailureOr<StaticShape> shape = args.lookupShape(block, source);
      if (failed(shape))
        return failure();
      broadcastInto(extents, *shape);
    }
  }
  if (block.getStaticExtents())
    return StaticShape(*block.getStaticExtents());
  return extents;
}

static LogicalResult verifyElementType(Operation *op, FuseArg arg, Type held,
                                       Type used) {
  if (held == used)
    return success();
  InFlightDiagnostic error = op->emitOpError()
                             << "uses " << arg << " as " << used
                             << ", but it holds " << held;
  error.attachNote() << (getValueType(used) == held
                             ? "values are signless, and each arith op says "
                               "whether it takes them as unsigned"
                             : "convert the value with an arith op");
  return error;
}

/// Whether two buffers may have one shape and one order in memory.
static bool mayShareLayout(MemRefType a, MemRefType b) {
  if (!llvm::equal(a.getShape(), b.getShape(), mayEqual))
    return false;
  for (auto [size, stride, other] :
       llvm::zip(a.getShape(), a.getStridesAndOffset().first,
                 b.getStridesAndOffset().first))
    if (size != 1 && !mayEqual(stride, other))
      return false;
  return true;
}

LogicalResult KernelVerifier::verifyHint(Operation *access, FuseArg arg,
                                         BlockOp block) {
  LayoutHint hint = TypeSwitch<FuseArg, LayoutHint>(arg)
                        .Case<InputAttr, OutputAttr>(
                            [](auto buffer) { return buffer.getHint(); })
                        .Default(LayoutHint::Unknown);
  if (hint == LayoutHint::Unknown || !block.getRefLayout())
    return success();
  MemRefType buffer = args.getBuffer(arg);
  auto concrete = dyn_cast<ConcreteAttr>(block.getRefLayoutAttr());
  MemRefType ref =
      concrete
          ? args.getBuffer(concrete.getArg())
          : MemRefType::get(*args.lookupShape(
                                block, block.getDefaultShapeSources().front()),
                            buffer.getElementType());
  if (concrete && hint == LayoutHint::IsRef
          ? withoutHint(arg) == withoutHint(concrete.getArg())
          : mayShareLayout(buffer, ref))
    return success();
  InFlightDiagnostic error =
      access->emitOpError() << "claims '" << stringifyLayoutHint(hint)
                            << "' for " << withoutHint(arg) << ", a " << buffer;
  Diagnostic &note = error.attachNote(block.getLoc());
  note << "the ref layout is that of ";
  if (concrete)
    note << concrete.getArg() << ", ";
  note << "a " << ref << "; drop the hint and let inference supply it";
  return error;
}

LogicalResult KernelVerifier::verify(ReadOp read, BlockOp block,
                                     ArrayRef<int64_t> extents) {
  FuseArg source = read.getSource();
  FailureOr<ArgType> type = args.lookupForRead(read, source);
  if (failed(type) || failed(verifyHint(read, source, block)) ||
      failed(verifyElementType(read, source, type->element, read.getType())))
    return failure();
  if (isInLoop(read) && (!isa<InputAttr>(source) || !read.getMap()))
    return read.emitOpError("is inside a loop, where only an input can be "
                            "read, through a map; read before the loop");
  if (!read.getMap()) {
    if (broadcastsTo(type->shape, extents))
      return success();
    InFlightDiagnostic error =
        read.emitOpError() << "reads " << source << " of shape "
                           << describeShape(type->shape)
                           << " in a block of shape " << describeShape(extents);
    error.attachNote() << "say which element each point reads, with a map";
    return error;
  }

  bool gathers = llvm::any_of(read.getSymbols(), [&](Value symbol) {
    return block.getRegion().isAncestor(symbol.getParentRegion());
  });
  if (gathers && !isa<InputAttr, ReshapedAttr, SwapDimsAttr>(source)) {
    InFlightDiagnostic error = read.emitOpError("gathers from ")
                               << source.describeKind()
                               << ", but only inputs can be gathered from";
    error.attachNote() << "write the value out in an earlier kernel, and pass "
                          "it to this one as an input";
    return error;
  }
  Operation *writer = args.getWriter(source);
  if (writer && writer->getParentOp() == block)
    return read.emitOpError("reads another point of a value that this block "
                            "defines; move the read to a later block");
  return maps.verify(read, extents, type->shape);
}

LogicalResult KernelVerifier::verify(WriteOp write, BlockOp block,
                                     ArrayRef<int64_t> extents) {
  FuseArg dest = write.getDest();
  Type element = write.getValue().getType();
  if (isa<OutputAttr>(dest)) {
    FailureOr<ArgType> type = args.lookup(write, dest);
    if (failed(type) || failed(verifyHint(write, dest, block)) ||
        failed(verifyElementType(write, dest, type->element, element)))
      return failure();
    if (failed(maps.verify(write, extents, args.getBuffer(dest))))
      return failure();
    if (!write.getMap() && !llvm::equal(type->shape, extents, mayEqual))
      return write.emitOpError()
             << "writes " << dest << " of shape " << describeShape(type->shape)
             << " from a block of shape " << describeShape(extents)
             << "; give the block that shape, or the write a map";
  }
  return args.define(write, dest, {StaticShape(extents), element});
}

static LogicalResult verifyAxis(BlockOp block, ArrayRef<int64_t> extents) {
  unsigned axis = *block.getAxis();
  if (axis >= extents.size()) {
    InFlightDiagnostic error = block.emitOpError("has axis ")
                               << static_cast<int32_t>(axis)
                               << ", but its extents are "
                               << describeShape(extents);
    error.attachNote() << "name a dimension, counting from 0, or omit the axis";
    return error;
  }
  int64_t width = block.getWidth().value_or(1);
  if (ShapedType::isDynamic(extents[axis]) || extents[axis] % width == 0)
    return success();
  InFlightDiagnostic error = block.emitOpError("has width ")
                             << width
                             << ", which does not divide its extent of "
                             << extents[axis] << " along axis " << axis;
  error.attachNote() << "omit the width, and the tail is handled for you";
  return error;
}

/// A width is a promise about vectors along some dimension; one that no extent
/// allows is a mistake.
static LogicalResult verifyWidth(BlockOp block, ArrayRef<int64_t> extents) {
  if (block.getAxis())
    return verifyAxis(block, extents);
  int64_t width = block.getWidth().value_or(1);
  if (width == 1 || llvm::any_of(extents, [&](int64_t extent) {
        return ShapedType::isDynamic(extent) || extent % width == 0;
      }))
    return success();
  InFlightDiagnostic error = block.emitOpError("has width ")
                             << width << ", which divides none of its extents "
                             << describeShape(extents);
  error.attachNote() << "omit the width, and the tail is handled for you";
  return error;
}

LogicalResult KernelVerifier::verify(BlockOp block) {
  FailureOr<StaticShape> extents = getExtents(block);
  if (failed(extents) || failed(verifyWidth(block, *extents)))
    return failure();
  shapes[block].points = *extents;
  auto verifyOp = [&](Operation *op) -> WalkResult {
    if (auto read = dyn_cast<ReadOp>(op))
      return verify(read, block, *extents);
    if (auto write = dyn_cast<WriteOp>(op))
      return verify(write, block, *extents);
    auto index = dyn_cast<IndexOp>(op);
    if (!index)
      return verifyScalarOp(op);
    if (index.getDimension() >= extents->size())
      return index.emitOpError("names dimension ")
             << index.getDimension() << " of a block of rank "
             << extents->size();
    return success();
  };
  return failure(
      block.getRegion().walk<WalkOrder::PreOrder>(verifyOp).wasInterrupted());
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static bool fitsKind(vector::CombiningKind kind, Type type) {
  using Kind = vector::CombiningKind;
  if (kind == Kind::ADD || kind == Kind::MUL)
    return true;
  return isa<FloatType>(type) ==
         llvm::is_contained(
             {Kind::MINNUMF, Kind::MAXNUMF, Kind::MINIMUMF, Kind::MAXIMUMF},
             kind);
}

static LogicalResult verifyCombiner(ReduceOp reduce, ArrayRef<Type> results,
                                    ArrayRef<Type> elements) {
  Block &body = reduce.getCombiner().front();
  auto arguments = llvm::to_vector(llvm::concat<const Type>(results, elements));
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(body.getArgumentTypes(), arguments) ||
      !llvm::equal(yield.getOperandTypes(), results))
    return reduce.emitOpError("needs a combiner that takes the accumulators (")
           << results << "), then the elements (" << elements
           << "), and ends with a 'fuse.yield' of new accumulators";
  if (reduce.getAssociative() && results != elements)
    return reduce.emitOpError("is associative, so its accumulators and "
                              "elements must have the same types");

  auto verifyOp = [&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands())
      if (!reduce.getCombiner().isAncestor(operand.getParentRegion()) &&
          !matchPattern(operand, m_Constant()))
        return op->emitOpError("uses a value from outside its combiner; pass "
                               "the value as another source");
    if (reduce.getAssociative() && !isPure(op))
      return op->emitOpError("may fail, so it cannot be part of an associative "
                             "combiner; drop 'associative'");
    return op == yield ? success() : verifyScalarOp(op);
  };
  return failure(body.walk<WalkOrder::PreOrder>(verifyOp).wasInterrupted());
}

LogicalResult KernelVerifier::verify(ReduceOp reduce) {
  StaticShape shape;
  SmallVector<ArgType> sources;
  for (FuseArg source : reduce.getSources().getAsRange<FuseArg>()) {
    FailureOr<ArgType> type = args.lookupForRead(reduce, source);
    if (failed(type))
      return failure();
    broadcastInto(shape, sources.emplace_back(*type).shape);
    if (!broadcastsTo(type->shape, shape))
      return reduce.emitOpError("has sources of shapes ")
             << describeShape(shape) << " and " << describeShape(type->shape);
  }

  shapes[reduce].points = shape;
  int64_t previous = -1;
  for (int64_t dim : reduce.getDims()) {
    if (dim <= previous || dim >= static_cast<int64_t>(shape.size()))
      return reduce.emitOpError("needs 'dims' in increasing order and below "
                                "the sources' rank of ")
             << shape.size();
    shape[previous = dim] = 1;
  }
  shapes[reduce].result = shape;

  auto elements =
      llvm::map_to_vector(sources, [](const ArgType &t) { return t.element; });
  SmallVector<Type> results = elements;
  if (reduce.getInits()) {
    results.clear();
    for (FuseArg init : reduce.getInits()->getAsRange<FuseArg>()) {
      FailureOr<ArgType> type = args.lookupForRead(reduce, init);
      if (failed(type))
        return failure();
      if (!broadcastsTo(type->shape, shape))
        return reduce.emitOpError("has an initial value of shape ")
               << describeShape(type->shape) << " for a result of shape "
               << describeShape(shape);
      results.push_back(type->element);
    }
  }

  if (std::optional<vector::CombiningKind> kind = reduce.getKind()) {
    if (!fitsKind(*kind, elements[0])) {
      InFlightDiagnostic error =
          reduce.emitOpError("Unsupported reduction kind: ")
          << vector::stringifyCombiningKind(*kind);
      error.attachNote() << "it does not apply to elements of " << elements[0];
      return error;
    }
    if (results[0] != elements[0])
      return reduce.emitOpError("has an initial value of type ")
             << results[0] << " for elements of type " << elements[0];
  } else if (failed(verifyCombiner(reduce, results, elements))) {
    return failure();
  }

  for (auto [dest, type] :
       llvm::zip_equal(reduce.getDests().getAsRange<FuseArg>(), results))
    if (failed(args.define(reduce, dest, {shape, type})))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Matmul
//===----------------------------------------------------------------------===//

FailureOr<ArgType> KernelVerifier::getOperandType(MatmulOp matmul,
                                                  Attribute operand) {
  auto quantized = dyn_cast<QuantizedAttr>(operand);
  if (!quantized)
    return args.lookup(matmul, cast<FuseArg>(operand));
  FailureOr<ArgType> data = args.lookup(matmul, quantized.getData());
  if (failed(data))
    return failure();
  FailureOr<ArgType> scales = args.lookup(matmul, quantized.getScales());
  if (failed(scales))
    return failure();

  if (!data->element.isInteger(32))
    return matmul.emitOpError("has quantised values stored as ")
           << data->element << "; pack them into 'i32' words";
  if (!isa<FloatType>(scales->element))
    return matmul.emitOpError("needs floating-point scales");
  if (quantized.getPackedDim() >= data->shape.size())
    return matmul.emitOpError("packs along dimension ")
           << quantized.getPackedDim() << " of data of rank "
           << data->shape.size();
  int64_t &packed = data->shape[quantized.getPackedDim()];
  if (ShapedType::isStatic(packed))
    packed *= 32 / quantized.getBits();

  ArrayRef<int64_t> block = quantized.getBlock();
  StaticShape expected(block.empty() ? scales->shape.size() : 0, 1);
  for (auto [size, step] : llvm::zip(data->shape, block))
    expected.push_back(ShapedType::isDynamic(size) || step <= 0
                           ? ShapedType::kDynamic
                           : llvm::divideCeilSigned(size, step));
  if ((!block.empty() && block.size() != data->shape.size()) ||
      llvm::any_of(block, [](int64_t step) { return step <= 0; }) ||
      !llvm::equal(expected, scales->shape, mayEqual))
    return matmul.emitOpError("has a block size of ")
           << describeShape(block) << " over values of shape "
           << describeShape(data->shape)
           << ", which does not fit scales of shape "
           << describeShape(scales->shape);
  return ArgType{data->shape, scales->element};
}

LogicalResult KernelVerifier::verify(MatmulOp matmul) {
  FailureOr<ArgType> lhs = getOperandType(matmul, matmul.getLhs());
  if (failed(lhs))
    return failure();
  FailureOr<ArgType> rhs = getOperandType(matmul, matmul.getRhs());
  if (failed(rhs))
    return failure();

  ArrayRef<int64_t> left = lhs->shape;
  ArrayRef<int64_t> right = rhs->shape;
  auto mismatch = [&] {
    return matmul.emitOpError("cannot multiply ")
           << describeShape(left) << " by " << describeShape(right)
           << "; it takes [..., M, K] and [..., K, N]";
  };
  if (left.size() < 2 || right.size() < 2 ||
      !mayEqual(left.back(), right.drop_back().back()))
    return mismatch();
  StaticShape shape(left.drop_back(2));
  broadcastInto(shape, right.drop_back(2));
  if (!broadcastsTo(right.drop_back(2), shape))
    return mismatch();
  shape.append({left.drop_back().back(), right.back()});
  shapes[matmul].result = shape;

  Type element = matmul.getElementType();
  SmallVector<Type> operands = {lhs->element, rhs->element};
  if (matmul.getAcc()) {
    FailureOr<ArgType> acc = args.lookup(matmul, *matmul.getAcc());
    if (failed(acc))
      return failure();
    if (!broadcastsTo(acc->shape, shape))
      return matmul.emitOpError("has an acc of shape ")
             << describeShape(acc->shape) << " for a result of shape "
             << describeShape(shape);
    operands.push_back(acc->element);
  }
  for (Type operand : operands)
    if (!isStorableType(element) || element.isIndex() || operand.isIndex() ||
        isa<FloatType>(operand) != isa<FloatType>(element))
      return matmul.emitOpError("cannot accumulate ")
             << operand << " into " << element;
  return args.define(matmul, matmul.getDest(), {shape, element});
}

LogicalResult KernelVerifier::verifyStep(Operation *step) {
  return TypeSwitch<Operation *, LogicalResult>(step)
      .Case<BindShapeOp, BlockOp, ReduceOp, MatmulOp>(
          [&](auto op) { return verify(op); })
      .Case<affine::AffineApplyOp, arith::ConstantOp>(verifyScalarOp)
      .Default([](Operation *op) -> LogicalResult {
        return op->emitOpError("is not a step of a kernel; put it inside a "
                               "'fuse.block'");
      });
}

StepShapes mlir::fuse::inferStepShapes(KernelOp kernel) {
  KernelVerifier verifier(kernel);
  for (Operation &step : *kernel.getBody())
    (void)verifier.verifyStep(&step);
  return std::move(verifier.shapes);
}

LogicalResult KernelOp::verifyRegions() {
  int64_t steps = llvm::count_if(*getBody(), llvm::IsaPred<BlockOp, ReduceOp>);
  if (steps > maxSteps)
    return emitOpError("has ") << steps << " steps, past the limit of "
                               << maxSteps << "; split it into several kernels";
  KernelVerifier verifier(*this);
  for (Operation &step : *getBody())
    if (failed(verifier.verifyStep(&step)))
      return failure();
  return success();
}
