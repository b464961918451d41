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
    : Buffer(cast<MemRefType>(buffer.getType()), fields,
             fuse::getSwizzleBytes(buffer)) {}

Buffer::Buffer(MemRefType type, ValueRange fields, int64_t swizzleBytes)
    : type(type), pointer(fields.front()), swizzleBytes(swizzleBytes) {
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
  if (isSwizzled())
    return swizzle(builder, getRow(builder, indices), indices.end()[-2],
                   indices.back());
  Index distance;
  for (auto [dim, index] : llvm::enumerate(indices))
    distance = builder.add(
        distance, builder.multiply(index, getStride(dim), distanceType));
  return distance;
}

SmallVector<Index> Buffer::narrow(ThreadBuilder &builder,
                                  ValueRange indices) const {
  return llvm::map_to_vector(indices, [&](Value value) {
    Index index = Index::split(value);
    return Index{builder.resize(index.base, getDistanceType()), index.constant};
  });
}

Index Buffer::getRow(ThreadBuilder &builder, ArrayRef<Index> indices) const {
  Index row;
  for (auto [dim, index] : llvm::enumerate(indices.drop_back()))
    row = builder.add(builder.multiply(row, getSize(dim), getDistanceType()),
                      index);
  return row;
}

Value Buffer::getPanelAddress(ThreadBuilder &builder,
                              ArrayRef<Index> indices) const {
  Index distance =
      swizzle(builder, getRow(builder, indices), /*phase=*/{}, indices.back());
  return getAddress(builder, builder.materialize(distance, getDistanceType()));
}

/// Whole panels and whole periods of rows stay in the constant, so that a
/// thread needs few addresses.
Index Buffer::swizzle(ThreadBuilder &builder, Index row, Index phase,
                      Index column) const {
  constexpr int64_t chunkBytes = 16, lineBytes = 128;
  Type i32 = builder.getI32Type();
  int64_t elementBytes = getStorageBytes(getElementType());
  int64_t width = swizzleBytes / elementBytes;
  int64_t panel = getPanelBytes() / elementBytes;
  auto remainder = [&](Index index, int64_t period) {
    return builder.materialize({index.base, index.constant & (period - 1)},
                               i32);
  };
  auto mask = [&](Value value, int64_t period) {
    return builder.binary<arith::AndIOp>(value, builder.i32(period - 1));
  };
  auto divide = [&](Value value, int64_t divisor) {
    return builder.binary<arith::ShRSIOp>(value,
                                          builder.i32(llvm::Log2_64(divisor)));
  };

  Value line = divide(mask(remainder(phase, swizzledRows), swizzledRows),
                      lineBytes / swizzleBytes);
  Value flip = builder.binary<arith::MulIOp>(
      line, builder.i32(chunkBytes / elementBytes));
  Value across = remainder(column, width);
  Index panels = {divide(across, width),
                  column.constant >> llvm::Log2_64(width)};
  Index inRow =
      builder.add(builder.multiply(panels, {Value(), panel}, i32),
                  {builder.binary<arith::XOrIOp>(mask(across, width), flip)});
  return builder.add(builder.multiply(row, {Value(), width}, i32), inRow);
}

Index Buffer::swizzleDistance(ThreadBuilder &builder, Index plain) const {
  Type i32 = builder.getI32Type();
  Value distance = builder.materialize(
      {builder.resize(plain.base, i32), plain.constant}, i32);
  Value columns = builder.i32(type.getShape().back());
  Index row = {builder.binary<arith::DivUIOp>(distance, columns)};
  return swizzle(builder, row, row,
                 {builder.binary<arith::RemUIOp>(distance, columns)});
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
