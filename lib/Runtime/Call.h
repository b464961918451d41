//===- Call.h - One call of an entry point, checked -------------*- C++ -*-===//

#ifndef FUSE_MLIR_LIB_RUNTIME_CALL_H
#define FUSE_MLIR_LIB_RUNTIME_CALL_H

#include "fuse-mlir/Runtime/Signature.h"

#include <optional>
#include <vector>

namespace fuse::runtime {

/// Turns the caller's DLTensors into the FuseValues of generated code, which
/// trusts them. Call the members in order; each throws on a mistake. An object
/// can serve call after call, and then keeps its memory.
class Call {
public:
  /// Checks the arguments' types and strides, and runs the shape function.
  void bindArguments(const FuseEntry &entry, const DLTensor *tensors,
                     int64_t count);
  void bindResults(const DLTensor *tensors, int64_t count);
  /// Checks that all memory is on `device` and aligned, and that nothing which
  /// is written overlaps anything else.
  void checkMemory(int device, const void *workspace, int64_t givenBytes);

  const FuseValue *getArguments() const { return values.data(); }
  const FuseValue *getResults() const {
    return values.data() + entry->numArguments;
  }
  std::span<const int64_t> getResultSizes() const { return resultSizes; }
  int64_t getWorkspaceBytes() const { return workspaceBytes; }

  /// Such as "@main(tensor<4x8xf32>, i32)".
  std::string describe() const;

  /// Throws if a shape or core function returned a failed assertion.
  void checkStatus(int32_t status) const;

private:
  /// The addresses that a value, or else the workspace, spans.
  struct Region {
    uintptr_t begin;
    uintptr_t end;
    std::optional<size_t> slot;
    bool isWritten;
  };

  Parameter getParameter(size_t slot) const {
    return Parameter::atSlot(*entry, int64_t(slot));
  }
  void bind(const DLTensor &tensor);
  void addRegion(size_t slot);
  void addWorkspace(const void *workspace, int64_t givenBytes);
  bool isDonation(size_t resultSlot) const;
  void checkOverlaps();

  const FuseEntry *entry = nullptr;
  std::vector<const DLTensor *> tensors;
  std::vector<FuseValue> values;
  std::vector<int64_t> strides;
  std::vector<int64_t> resultSizes;
  std::vector<Region> regions;
  int64_t workspaceBytes = 0;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_LIB_RUNTIME_CALL_H
