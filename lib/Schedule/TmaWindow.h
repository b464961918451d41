//===- TmaWindow.h - Accesses that TMA can make -----------------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_TMAWINDOW_H
#define FUSE_LIB_SCHEDULE_TMAWINDOW_H

#include "fuse-mlir/Analysis/Trace.h"

namespace mlir::fuse {

/// A strided view of a buffer in which an access is a plain window. Its last
/// two dimensions are the trace's axes, so its edges are where theirs are.
struct TmaWindow {
  TraceNode *access;
  IndexExpr offset;
  IndexList sizes, strides;
  /// The coordinates in the other dimensions, in terms of the batch.
  IndexList leading;

  /// Those that are 0 where a dynamic size is broadcast. The driver does not
  /// promise to take that, so such sizes need another variant.
  IndexList getBroadcastStrides() const;
};

/// The conditions that must all hold for `mask` to be true.
SetVector<TraceNode *> getConjuncts(TraceNode *mask);

/// Nothing if `node` is no access, or if no tensor map describes it.
std::optional<TmaWindow> findTmaWindow(const Trace &trace, TraceNode *node);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_TMAWINDOW_H
