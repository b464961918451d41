//===- Signature.h - Declared types against tensors -------------*- C++ -*-===//

#ifndef FUSE_MLIR_RUNTIME_SIGNATURE_H
#define FUSE_MLIR_RUNTIME_SIGNATURE_H

#include "fuse-mlir/Runtime/Abi.h"

#include <span>
#include <string>

namespace fuse::runtime {

/// An argument or a result of an entry point.
struct Parameter {
  static Parameter argument(const FuseEntry &entry, int64_t index) {
    return {entry, entry.arguments[index], index, /*isResult=*/false};
  }
  static Parameter result(const FuseEntry &entry, int64_t index) {
    return {entry, entry.results[index], index, /*isResult=*/true};
  }
  /// A slot numbers the arguments and then the results.
  static Parameter atSlot(const FuseEntry &entry, int64_t slot) {
    return slot < entry.numArguments ? argument(entry, slot)
                                     : result(entry, slot - entry.numArguments);
  }

  bool isOnHost() const { return !isResult && type.kind == FuseValueScalar; }
  bool isWritten() const { return isResult || type.kind == FuseValueBuffer; }

  /// Such as "argument 1 (%bias) of @main".
  std::string getLabel() const;

  /// Throws unless `tensor` has the declared element type, rank and sizes.
  void checkType(const DLTensor &tensor) const;

  const FuseEntry &entry;
  const FuseValueType &type;
  int64_t index;
  bool isResult;
};

inline int64_t getElementBytes(DLDataType dtype) { return dtype.bits / 8; }

/// The number of sizes that values of these types have together.
size_t sumRanks(const FuseValueType *types, int64_t count);

/// Throws unless a call has the `declared` number of arguments or results.
void checkCount(const FuseEntry &entry, const char *noun, int64_t declared,
                int64_t given);

/// Types as MLIR spells them, such as "tensor<?x512xf32>".
std::string toString(const FuseValueType &type);
std::string toString(const DLTensor &tensor);

/// Such as "[4, ?]".
std::string toString(std::span<const int64_t> values);

/// Such as "@main(tensor<?xf32>, i32) -> (tensor<?xf32>)".
std::string toString(const FuseEntry &entry);

/// Such as "1 result" or "2 results".
std::string countOf(int64_t count, const char *noun);

} // namespace fuse::runtime

#endif // FUSE_MLIR_RUNTIME_SIGNATURE_H
