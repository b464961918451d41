//===- KernelOrders.cpp - The order of memory, and of steps ---------------===//
//
// Dynamic sizes and strides have nominal values here. A wrong guess costs time,
// and never changes a result.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/KernelModel.h"

#include "fuse-mlir/Analysis/IndexIR.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

double KernelModel::getNominalValue(const IndexAtom *symbol) const {
  const SizeSource *source = getSource(symbol);
  if (!source)
    return 0;
  if (source->kind != SizeSource::Kind::Stride)
    return nominalSize / source->factor;
  // Dynamic strides are guessed to be row-major, but for the fastest dimension.
  unsigned fastest = fastestDims[source->position];
  size_t later = buffers[source->position].shape.size() - 1 - source->dim;
  return source->dim == fastest
             ? 1
             : std::pow(nominalSize, later + (source->dim > fastest));
}

double KernelModel::estimate(IndexExpr expr) const {
  return expr.evaluate(
      [&](const IndexAtom *symbol) { return getNominalValue(symbol); });
}

SmallVector<double> KernelModel::estimateStrides(ArrayRef<IndexExpr> shape,
                                                 FuseArg arg,
                                                 std::optional<AffineMap> map,
                                                 ValueRange symbols) {
  IndexList point;
  for (auto [dim, extent] : llvm::enumerate(shape))
    point.push_back(algebra.coordinate(dim, extent));
  IndexList operands = point;
  for (Value symbol : symbols)
    operands.push_back(getUniform(symbol) ? getUniform(symbol)
                                          : algebra.constant(0));
  std::optional<Address> address = getAddress(
      arg, map ? applyMap(algebra, *map, operands) : broadcast(arg, point));
  if (!address)
    return {};
  return llvm::map_to_vector(point, [&](IndexExpr coordinate) {
    double next = address->offset.evaluate([&](const IndexAtom *atom) {
      return atom == coordinate.getAtom() ? 1 : getNominalValue(atom);
    });
    return std::abs(next - estimate(address->offset));
  });
}

SmallVector<double> KernelModel::estimateStrides(BlockOp block,
                                                 Operation *access) {
  return TypeSwitch<Operation *, SmallVector<double>>(access)
      .Case<ReadOp, WriteOp>([&](auto op) {
        return estimateStrides(getExtents(block), getAccessedArg(op),
                               op.getMap(), op.getSymbols());
      })
      .Default(SmallVector<double>());
}

DimOrder mlir::fuse::orderByStrides(ArrayRef<double> strides) {
  auto order = llvm::to_vector<4>(llvm::seq<unsigned>(strides.size()));
  llvm::sort(order, [&](unsigned a, unsigned b) {
    return std::tuple(strides[a] != 0, -strides[a], a) <
           std::tuple(strides[b] != 0, -strides[b], b);
  });
  return order;
}

DimOrder KernelModel::getOrder(Operation *step) {
  const IndexList &shape = getExtents(step);
  SmallVector<double> strides;
  auto followArg = [&](FuseArg arg) {
    if (getShape(arg).size() == shape.size())
      strides = estimateStrides(shape, arg, std::nullopt, {});
  };

  if (auto reduce = dyn_cast<ReduceOp>(step); reduce && reduce.getKind()) {
    auto source = cast<FuseArg>(reduce.getSources()[0]);
    if (auto write = dyn_cast_if_present<WriteOp>(getWriter(source)))
      return getOrder(write->getParentOp());
    followArg(source);
  } else if (auto block = dyn_cast<BlockOp>(step)) {
    if (auto ref =
            dyn_cast_if_present<ConcreteAttr>(block.getRefLayoutAttr())) {
      block.walk([&](Operation *op) {
        FuseArg arg = getAccessedArg(op);
        if (strides.empty() && arg &&
            getUnderlyingArg(arg) == withoutHint(ref.getArg()))
          strides = estimateStrides(block, op);
      });
      if (strides.empty())
        followArg(ref.getArg());
    }
  }
  strides.resize(shape.size());
  DimOrder order = orderByStrides(strides);
  if (auto block = dyn_cast<BlockOp>(step); block && block.getAxis()) {
    llvm::erase(order, *block.getAxis());
    order.push_back(*block.getAxis());
  }
  return order;
}

unsigned KernelModel::guessFastestDim(unsigned position) {
  const Buffer &buffer = buffers[position];
  unsigned fastest = buffer.shape.size() - 1;
  if (llvm::none_of(buffer.strides, [&](IndexExpr stride) {
        const SizeSource *source = getSource(stride.getAtom());
        return source && source->kind == SizeSource::Kind::Stride;
      }))
    return fastest;
  for (auto [dim, size, stride] : llvm::enumerate(buffer.shape, buffer.strides))
    if (stride.is(1) && !size.is(1))
      return dim;
  while (fastest > 0 && buffer.shape[fastest].is(1))
    --fastest;

  // An author's axis tells what the types do not.
  kernel.walk([&](Operation *op) {
    FuseArg arg = getAccessedArg(op);
    if (!isa_and_present<InputAttr, OutputAttr>(arg) || op->getAttr("map") ||
        &getBuffer(arg) != &buffer)
      return;
    auto block = op->getParentOfType<BlockOp>();
    size_t missing = getExtents(block).size() - buffer.shape.size();
    if (block.getAxis() >= missing &&
        !buffer.shape[*block.getAxis() - missing].is(1))
      fastest = *block.getAxis() - missing;
  });
  return fastest;
}
