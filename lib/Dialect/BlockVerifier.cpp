//===- BlockVerifier.cpp - A block's extents, accesses and hints ----------===//

#include "KernelVerifier.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isLoop(Operation *op) { return isa<scf::ForOp, scf::WhileOp>(op); }

static bool isInLoop(Operation *op) {
  Operation *parent = op->getParentOp();
  return !isa<KernelOp>(parent) && (isLoop(parent) || isInLoop(parent));
}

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
