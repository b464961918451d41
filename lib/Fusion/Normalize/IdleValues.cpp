//===- IdleValues.cpp - What a loop computes only for its next step -------===//
//
// JAX gives each loop a second counter, read or not. It feeds itself, so no op
// of it is dead to upstream's patterns.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "fuse-mlir/Analysis/Channels.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// Whether nothing that follows from `values` is returned, decides what runs,
/// or has an effect.
static bool isIdle(ValueRange values) {
  SetVector<Value> reached(values.begin(), values.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      if (Channel channel = getChannel(use)) {
        reached.insert_range(channel.receivers);
        continue;
      }
      Operation *user = use.getOwner();
      if (!getControls(user).empty() || !wouldOpBeTriviallyDead(user))
        return false;
      reached.insert_range(user->getResults());
    }
  }
  return true;
}

/// Has the loop hand on the first value instead, which upstream then removes.
template <typename Loop>
static LogicalResult stopIdleValues(Loop loop, PatternRewriter &rewriter) {
  for (const Channel &channel : getChannels(loop)) {
    OpOperand *first = channel.senders.front(), *next = channel.senders.back();
    if (first->get() == next->get() || !isIdle(channel.receivers))
      continue;
    rewriter.modifyOpInPlace(next->getOwner(),
                             [&] { next->set(first->get()); });
    return success();
  }
  return rewriter.notifyMatchFailure(loop, "needs all that it computes");
}

void fuse::populateIdleValuePatterns(RewritePatternSet &patterns) {
  patterns.add(stopIdleValues<scf::ForOp>).add(stopIdleValues<scf::WhileOp>);
}
