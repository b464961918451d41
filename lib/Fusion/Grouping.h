//===- Grouping.h - Which nodes share a kernel ------------------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_GROUPING_H
#define FUSE_LIB_FUSION_GROUPING_H

#include "TensorGraph.h"

namespace mlir::fuse {

struct Group {
  /// In program order.
  SmallVector<const Node *> nodes;
  /// For each group that feeds this one, one of its nodes and why it is apart.
  SmallVector<std::pair<const Node *, StringRef>> boundaries;
};

/// The groups of a segment, each after those that it reads from.
SmallVector<Group> formGroups(TensorGraph &graph, const Segment &segment);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_GROUPING_H
