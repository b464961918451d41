//===- ArgTable.cpp - Static shapes and types of FuseArgs -----------------===//

#include "ArgTable.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

bool mlir::fuse::mayEqual(int64_t a, int64_t b) {
  return a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b);
}

bool mlir::fuse::broadcastsTo(ArrayRef<int64_t> shape,
                              ArrayRef<int64_t> target) {
  return shape.size() <= target.size() &&
         llvm::equal(
             shape, target.take_back(shape.size()),
             [](int64_t a, int64_t b) { return a == 1 || mayEqual(a, b); });
}

void mlir::fuse::broadcastInto(StaticShape &shape, ArrayRef<int64_t> other) {
  if (other.size() > shape.size())
    shape.insert(shape.begin(), other.size() - shape.size(), 1);
  for (auto [size, from] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(other)))
    if (from != 1 && (size == 1 || ShapedType::isDynamic(size)))
      size = from;
}

std::string mlir::fuse::describeShape(ArrayRef<int64_t> shape) {
  auto describe = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return "[" + llvm::join(llvm::map_to_vector(shape, describe), ", ") + "]";
}

static LogicalResult reportPosition(Operation *user, KernelOp kernel,
                                    FuseArg arg, StringRef noun, size_t count) {
  InFlightDiagnostic error = user->emitOpError()
                             << "names " << arg << ", but the kernel has "
                             << count << " " << noun << "(s)";
  error.attachNote(kernel.getLoc())
      << "positions count from 0 in the kernel's '" << noun << "s' list";
  return error;
}

FailureOr<Type> ArgTable::lookupPosition(Operation *user, FuseArg arg,
                                         StringRef noun, unsigned position,
                                         ArrayAttr types) {
  if (position >= types.size())
    return reportPosition(user, kernel, arg, noun, types.size());
  return cast<TypeAttr>(types[position]).getValue();
}

FailureOr<ArgType> ArgTable::lookupViewed(Operation *user, FuseArg view,
                                          FuseArg source) {
  if (isa<InputAttr>(source))
    return lookup(user, source);
  InFlightDiagnostic error = user->emitOpError()
                             << "has " << view.describeKind() << " of "
                             << source.describeKind()
                             << ", but only inputs have views";
  error.attachNote() << "read " << source << " through a map instead";
  return error;
}

FailureOr<ArgType> ArgTable::lookupReshaped(Operation *user,
                                            ReshapedAttr view) {
  FailureOr<ArgType> source = lookupViewed(user, view, view.getSource());
  if (failed(source))
    return failure();
  FailureOr<StaticShape> shape = lookupShape(user, view.getShape());
  if (failed(shape))
    return failure();
  auto count = [](ArrayRef<int64_t> sizes) {
    uint64_t product = 1;
    for (uint64_t size : sizes)
      product = llvm::SaturatingMultiply(product, size);
    return product;
  };
  if (ShapedType::isStaticShape(*shape) &&
      ShapedType::isStaticShape(source->shape) &&
      count(*shape) != count(source->shape))
    return user->emitOpError("cannot reshape ")
           << describeShape(source->shape) << " to " << describeShape(*shape)
           << ": the numbers of elements differ";
  return ArgType{*shape, source->element};
}

FailureOr<ArgType> ArgTable::lookupSwapped(Operation *user, SwapDimsAttr view) {
  FailureOr<ArgType> type = lookupViewed(user, view, view.getSource());
  if (failed(type))
    return failure();
  if (std::max(view.getFirst(), view.getSecond()) >= type->shape.size())
    return user->emitOpError("swaps dimensions ")
           << view.getFirst() << " and " << view.getSecond() << ", but "
           << view.getSource() << " has rank " << type->shape.size();
  std::swap(type->shape[view.getFirst()], type->shape[view.getSecond()]);
  return type;
}

FailureOr<ArgType> ArgTable::lookup(Operation *user, FuseArg arg) {
  using Result = FailureOr<ArgType>;
  auto declared = [&](StringRef noun, unsigned position,
                      ArrayAttr types) -> Result {
    FailureOr<Type> type = lookupPosition(user, arg, noun, position, types);
    if (failed(type))
      return failure();
    if (auto buffer = dyn_cast<MemRefType>(*type))
      return ArgType{StaticShape(buffer.getShape()),
                     getValueType(buffer.getElementType())};
    return ArgType{{}, *type};
  };
  return TypeSwitch<FuseArg, Result>(arg)
      .Case([&](InputAttr input) {
        return declared("input", input.getPosition(), kernel.getInputs());
      })
      .Case([&](OutputAttr output) {
        return declared("output", output.getPosition(), kernel.getOutputs());
      })
      .Case([&](ScalarAttr scalar) {
        return declared("scalar", scalar.getPosition(), kernel.getScalars());
      })
      .Case([&](ScalarShapeAttr size) -> Result {
        size_t count = kernel.getSizes().size();
        if (size.getPosition() >= count)
          return reportPosition(user, kernel, arg, "size", count);
        return ArgType{{}, IndexType::get(arg.getContext())};
      })
      .Case([&](LiteralAttr literal) -> Result {
        TypedAttr value = literal.getValue();
        if (!isa<IntegerAttr, FloatAttr>(value) ||
            !isStorableType(value.getType()))
          return user->emitOpError("has the literal ")
                 << value << ", which is not a number of a supported type";
        return ArgType{{}, value.getType()};
      })
      .Case([&](ReshapedAttr view) { return lookupReshaped(user, view); })
      .Case([&](SwapDimsAttr view) { return lookupSwapped(user, view); })
      .Default([&](FuseArg) { return lookupForRead(user, arg); });
}

FailureOr<ArgType> ArgTable::lookupForRead(Operation *user, FuseArg arg) {
  if (!isa<LocalAttr, OutputAttr>(arg))
    return lookup(user, arg);
  auto found = written.find(withoutHint(arg));
  if (found != written.end()) {
    auto write = dyn_cast<WriteOp>(found->second.first);
    if (!write || !write.getMap())
      return found->second.second;
  }
  InFlightDiagnostic error =
      user->emitOpError() << "reads " << arg << " before any step defines it";
  error.attachNote() << (isa<LocalAttr>(arg)
                             ? "write it in an earlier step"
                             : "write all of it first, without a map; to read "
                               "its old contents, pass them as an input");
  return error;
}

FailureOr<StaticShape> ArgTable::lookupShape(Operation *user,
                                             Attribute source) {
  if (auto arg = dyn_cast<FuseArg>(source)) {
    FailureOr<ArgType> type = lookup(user, arg);
    if (failed(type))
      return failure();
    return type->shape;
  }
  StaticShape shape;
  for (Attribute size : cast<ArrayAttr>(source)) {
    auto constant = dyn_cast<IntegerAttr>(size);
    if (constant && constant.getValue().isIntN(63) &&
        !constant.getValue().isNegative()) {
      shape.push_back(constant.getValue().getSExtValue());
      continue;
    }
    if (!isa<ScalarShapeAttr>(size))
      return user->emitOpError("has the size ")
             << size << "; give a non-negative integer or a #fuse.scalar_shape";
    if (failed(lookup(user, cast<FuseArg>(size))))
      return failure();
    shape.push_back(ShapedType::kDynamic);
  }
  if (static_cast<int64_t>(shape.size()) > maxRank)
    return user->emitOpError("has a shape of rank ")
           << shape.size() << ", past the limit of " << maxRank;
  return shape;
}

MemRefType ArgTable::getBuffer(FuseArg arg) {
  auto input = dyn_cast<InputAttr>(arg);
  Attribute type =
      input ? kernel.getInputs()[input.getPosition()]
            : kernel.getOutputs()[cast<OutputAttr>(arg).getPosition()];
  return cast<MemRefType>(cast<TypeAttr>(type).getValue());
}

LogicalResult ArgTable::define(Operation *writer, FuseArg arg, ArgType type) {
  auto [entry, isNew] =
      written.try_emplace(withoutHint(arg), writer, std::move(type));
  auto writesPart = [](Operation *op) {
    auto write = dyn_cast<WriteOp>(op);
    return write && write.getMap();
  };
  Operation *first = entry->second.first;
  if (isNew || (writesPart(first) && writesPart(writer)))
    return success();
  InFlightDiagnostic error = writer->emitOpError()
                             << "writes " << arg << " a second time";
  error.attachNote(first->getLoc())
      << "it is first written here; use a new local for each value";
  return error;
}

Operation *ArgTable::getWriter(FuseArg arg) const {
  auto found = written.find(withoutHint(arg));
  return found == written.end() ? nullptr : found->second.first;
}
