//===- Buffer.cpp - A memref inside a kernel ------------------------------===//

#include "Buffer.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fuse;

/// The offset, the sizes and the strides, each static or `kDynamic`.
static SmallVector<int64_t> getStaticMetadata(MemRefType type) {
  auto [strides, offset] = type.getStridesAndOffset();
  SmallVector<int64_t> metadata = {offset};
  llvm::append_range(metadata, type.getShape());
  llvm::append_range(metadata, strides);
  return metadata;
}

static Type getPointerType(MemRefType type) {
  NVVM::NVVMMemorySpace space = isSharedBuffer(type)
                                    ? NVVM::NVVMMemorySpace::Shared
                                    : NVVM::NVVMMemorySpace::Global;
  return LLVM::LLVMPointerType::get(type.getContext(),
                                    static_cast<unsigned>(space));
}

Buffer::Buffer(Value buffer, ValueRange fields)
    : type(cast<MemRefType>(buffer.getType())), pointer(fields.front()) {
  auto next = std::next(fields.begin());
  for (int64_t known : getStaticMetadata(type))
    metadata.push_back(ShapedType::isDynamic(known) ? Index{*next++}
                                                    : Index{Value(), known});
}

SmallVector<Type> Buffer::getFieldTypes(MemRefType type) {
  SmallVector<Type> types = {getPointerType(type)};
  types.append(llvm::count_if(getStaticMetadata(type), ShapedType::isDynamic),
               IntegerType::get(type.getContext(), 64));
  return types;
}

SmallVector<Value> Buffer::extractFields(OpBuilder &builder, Location loc,
                                         MemRefType type, Value buffer) {
  auto toI64 = [&](Value index) -> Value {
    return arith::IndexCastOp::create(builder, loc, builder.getI64Type(),
                                      index);
  };
  Value address = toI64(
      memref::ExtractAlignedPointerAsIndexOp::create(builder, loc, buffer));
  SmallVector<Value> fields = {
      LLVM::IntToPtrOp::create(builder, loc, getPointerType(type), address)};
  auto metadata =
      memref::ExtractStridedMetadataOp::create(builder, loc, buffer);
  for (auto [known, value] : llvm::zip_equal(
           getStaticMetadata(type), metadata->getResults().drop_front()))
    if (ShapedType::isDynamic(known))
      fields.push_back(toI64(value));
  return fields;
}

Type Buffer::getDistanceType() const {
  Builder builder(type.getContext());
  uint64_t span = 0;
  for (int64_t dim : llvm::seq(type.getRank())) {
    if (getSize(dim).base || getStride(dim).base)
      return builder.getI64Type();
    span = llvm::SaturatingMultiplyAdd<uint64_t>(
        getSize(dim).constant, std::abs(getStride(dim).constant), span);
  }
  // Leaves room for the constant that an access splits off.
  return builder.getIntegerType(llvm::isUInt<30>(span) ? 32 : 64);
}

Index Buffer::getDistance(ThreadBuilder &builder,
                          ArrayRef<Index> indices) const {
  Type distanceType = getDistanceType();
  Index distance;
  for (auto [dim, index] : llvm::enumerate(indices))
    distance = builder.add(
        distance, builder.multiply(index, getStride(dim), distanceType));
  return distance;
}

Value Buffer::getAddress(ThreadBuilder &builder, Value distance) const {
  Type element =
      builder.getIntegerType(8 * getStorageBytes(type.getElementType()));
  Value address = pointer;
  auto advance = [&](Value elements) {
    address = LLVM::GEPOp::create(builder, address.getType(), element, address,
                                  ValueRange(elements));
  };
  if (getOffset().base || getOffset().constant != 0)
    advance(builder.materialize(getOffset(), builder.getI64Type()));
  if (distance)
    advance(distance);
  return address;
}
