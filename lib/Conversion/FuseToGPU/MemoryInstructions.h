//===- MemoryInstructions.h - One load or store of one thread ---*- C++ -*-===//
//
// A guarded access is a predicated instruction, not a branch, so that all the
// loads of a tile can be in flight before the first is used. In all functions
// a null predicate is true, and the elements are aligned to their total size.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_MEMORYINSTRUCTIONS_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_MEMORYINSTRUCTIONS_H

#include "ThreadBuilder.h"

namespace mlir::fuse {

/// A pointer, and a constant that becomes part of the instruction.
struct Address {
  Value pointer;
  int64_t bytes = 0;

  Address operator+(int64_t more) const { return {pointer, bytes + more}; }
  bool isShared() const;
  Value build(ThreadBuilder &builder) const;
};

/// Loads the words of `count` elements. Where `predicate` is false they are
/// `otherwise`, or anything if that is empty.
Slots loadWords(ThreadBuilder &builder, Address address, Type element,
                int64_t count, bool readOnly, Value predicate = {},
                ValueRange otherwise = {});

void storeElements(ThreadBuilder &builder, Address address, ValueRange elements,
                   Value predicate = {});

/// `ldmatrix` of one, two or four matrices: a word of each.
Slots loadMatrices(ThreadBuilder &builder, Address row, int64_t count,
                   bool transposed);

/// `stmatrix`, the inverse.
void storeMatrices(ThreadBuilder &builder, Address row, ValueRange words,
                   bool transposed);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_MEMORYINSTRUCTIONS_H
