//===- Buffer.h - A memref inside a kernel ----------------------*- C++ -*-===//
//
// A buffer is a pointer, followed by an i64 for each of its offset, sizes and
// strides that the type leaves dynamic. Kernels take their buffers that way.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_BUFFER_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_BUFFER_H

#include "ThreadBuilder.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::fuse {

class Buffer {
public:
  Buffer(Value buffer, ValueRange fields);
  Buffer(MemRefType type, ValueRange fields, int64_t swizzleBytes = 0);

  static SmallVector<Type> getFieldTypes(MemRefType type);

  /// Builds host code for the fields that a kernel's argument of `type` needs
  /// from `buffer`.
  static SmallVector<Value> extractFields(OpBuilder &builder, Location loc,
                                          MemRefType type, Value buffer);

  MemRefType getType() const { return type; }
  Type getElementType() const { return type.getElementType(); }

  /// The start of the allocation, without the offset.
  Value getPointer() const { return pointer; }
  Index getOffset() const { return metadata.front(); }
  Index getSize(int64_t dim) const { return metadata[1 + dim]; }
  Index getStride(int64_t dim) const {
    return metadata[1 + type.getRank() + dim];
  }

  /// The offset, the sizes and the strides.
  ArrayRef<Index> getMetadata() const { return metadata; }

  /// i32 if that can hold the distance of any element from the first, else i64.
  Type getDistanceType() const;

  /// The distance in elements from the first to the one at `indices`, which are
  /// of the distance type.
  Index getDistance(ThreadBuilder &builder, ArrayRef<Index> indices) const;

  /// Indices as `getDistance` takes them.
  SmallVector<Index> narrow(ThreadBuilder &builder, ValueRange indices) const;

  bool isSwizzled() const { return swizzleBytes != 0; }
  int64_t getSwizzleBytes() const { return swizzleBytes; }
  int64_t getPanelBytes() const {
    return type.getNumElements() / type.getShape().back() * swizzleBytes;
  }

  /// The address of an element in one of the rows that the swizzle leaves be.
  Value getPanelAddress(ThreadBuilder &builder, ArrayRef<Index> indices) const;

  /// The distance of the element that would be at `plain` without the swizzle.
  Index swizzleDistance(ThreadBuilder &builder, Index plain) const;

  /// The address of the element at `distance`, which may be null for 0.
  Value getAddress(ThreadBuilder &builder, Value distance) const;

private:
  /// Counted through all leading dimensions.
  Index getRow(ThreadBuilder &builder, ArrayRef<Index> indices) const;

  /// `phase` is a number that equals `row` modulo the swizzle's period.
  Index swizzle(ThreadBuilder &builder, Index row, Index phase,
                Index column) const;

  MemRefType type;
  Value pointer;
  SmallVector<Index> metadata;
  int64_t swizzleBytes;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_BUFFER_H
