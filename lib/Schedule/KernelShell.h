//===- KernelShell.h - A tile kernel and its arguments ----------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_KERNELSHELL_H
#define FUSE_LIB_SCHEDULE_KERNELSHELL_H

#include "Variants.h"

namespace mlir::fuse {

/// Creates the kernel of a step. Sizes become arguments as they are asked for.
class KernelShell {
public:
  explicit KernelShell(Step &step);

  const Step &getStep() const { return step; }
  /// The terminator.
  Operation *getEnd() const { return body->getTerminator(); }

  Value getBuffer(unsigned position) const;
  Value getScalar(unsigned position) const;
  Value getParameter(IndexExpr size);

  // These have the walk's index type, and may be used anywhere in the kernel.
  Value getIndex(int64_t value);
  Value getBlockId();
  Value getChunkCount();

  /// Removes dead ops and settles the signature.
  void finish();

private:
  Step &step;
  Block *body = nullptr;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_KERNELSHELL_H
