//===- LayoutGraph.h - A kernel's choices of layouts ------------*- C++ -*-===//
//
// One node for each rule of each op, with the layouts that it may work in.
// Building the graph changes no IR.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_LAYOUTS_LAYOUTGRAPH_H
#define FUSE_ANALYSIS_LAYOUTS_LAYOUTGRAPH_H

#include "fuse-mlir/Analysis/Layouts/LayoutRule.h"
#include "fuse-mlir/Layout/Assignment.h"

namespace mlir::fuse {

class LayoutGraph {
public:
  /// One way for a rule to work.
  struct Option {
    LayoutId layout;
    /// The layout of each port.
    SmallVector<LayoutId, 4> ports;
    /// The nearest op that proposed or pinned the layout.
    Operation *origin;
  };

  struct Port {
    /// The layout in the tile's type, if it has one.
    std::optional<LayoutId> pin;
    /// An index into `tiles`; none if the tile is recomputed for each use.
    std::optional<unsigned> tile;
  };

  struct Node {
    LayoutRule rule;
    /// An estimate of how often the op runs.
    int64_t frequency;
    SmallVector<Port, 3> ports;
    /// Never empty.
    SmallVector<Option, 2> options;
  };

  struct PortRef {
    unsigned node;
    unsigned port;
  };

  /// The definition of a tile, and then its uses.
  using Tile = SmallVector<PortRef, 3>;

  /// Fails, with an error, if `scope` has an op on tensors that has no rule.
  static FailureOr<LayoutGraph> build(Operation *scope, int64_t numWarps);

  /// The costs of all options and casts. Its nodes are this graph's.
  AssignmentProblem getProblem();

  /// How `rule` works in `layout`, or nothing if it cannot.
  std::optional<Option> getOption(const LayoutRule &rule, LayoutId layout);

  /// A way for `rule` to work that exists for any shapes.
  Option getFallback(const LayoutRule &rule);

  /// The encoding for a tile in `layout`: the first pin's, if there is one.
  Attribute getSpelling(LayoutId layout);

  int64_t numWarps;
  LayoutPool pool;
  std::vector<Node> nodes;
  std::vector<Tile> tiles;
  /// Cheap ops on cheap operands, in program order. They are no nodes, because
  /// each use gets its own copy.
  SmallVector<LayoutRule, 0> recomputed;

private:
  class Builder;

  LayoutGraph(MLIRContext *context, int64_t numWarps)
      : numWarps(numWarps), context(context) {}

  /// Gives each node its options.
  void spreadCandidates();

  MLIRContext *context;
  DenseMap<LayoutId, Attribute> spellings;
};

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_LAYOUTS_LAYOUTGRAPH_H
