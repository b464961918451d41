//===- Channels.h - The values that branches and loops hand on --*- C++ -*-===//
//
// This knows `scf.if`, `scf.for` and `scf.while`.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_CHANNELS_H
#define FUSE_ANALYSIS_CHANNELS_H

#include "mlir/IR/Operation.h"

namespace mlir::fuse {

/// Operands, and the arguments and results that take their values. All have
/// one type. A loop's initial value comes first, and a result last.
struct Channel {
  SmallVector<OpOperand *, 2> senders;
  SmallVector<Value, 2> receivers;

  explicit operator bool() const { return !senders.empty(); }
};

SmallVector<Channel> getChannels(Operation *op);
/// These give an empty channel if there is none.
Channel getChannel(Value receiver);
Channel getChannel(OpOperand &sender);

/// The scalars that decide which regions of `op` run, and how often.
SmallVector<Value, 3> getControls(Operation *op);

/// Replaces `loop` with one that also carries `init`, last and unchanged. The
/// regions are moved, so values inside them stay valid.
Operation *addCarriedValue(Operation *loop, Value init);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_CHANNELS_H
