//===- TensorGraph.h - Which values a kernel might store --------*- C++ -*-===//
//
// Most tensors never need to exist: any element can be computed where it is
// read, through views and elementwise ops alike. The others are *nodes*: what
// the host uses, reductions, and what would be dear to compute twice. Fusion
// then only has to decide which nodes share a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_FUSION_TENSORGRAPH_H
#define FUSE_LIB_FUSION_TENSORGRAPH_H

#include "Combiner.h"
#include "Sizes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fuse {

/// Of one kernel: buffers, scalars and sizes together. Far below the 4 KB that
/// parameters may take, because each pointer in use also takes two registers.
constexpr size_t maxArguments = 96;

struct Node {
  enum class Kind {
    /// Each element is computed on its own, and may be computed again.
    Elementwise,
    /// A reduction with a combiner.
    Reduction,
    /// Each element takes a loop that runs in order.
    Loop,
    /// An insertion or a scatter that writes only its slices, into the
    /// destination's memory.
    Update,
  };

  /// The place in program order.
  size_t position;
  Kind kind;
  /// Results of one op. There are several only if they are reduced together,
  /// and then the first has them all among the slots of its accumulation.
  SmallVector<OpResult, 1> values;
  std::optional<Combiner> combiner;
  /// The stored tensors, and the values of other nodes, that it reads.
  SetVector<Value> reads;
  /// Whether it is costly and used many times, as the sines of a rotary
  /// embedding are by all heads and layers.
  bool isTable = false;
};

/// A stretch of one block in which the host needs no result of a kernel.
struct Segment {
  /// The op before which the launches go.
  Operation *end = nullptr;
  IndexEquations known;
  SmallVector<Operation *> ops;
  SmallVector<Node *> nodes;
};

class TensorGraph {
public:
  /// Adds size arithmetic and assertions to `function`.
  LogicalResult build(func::FuncOp function);

  Sizes &getSizes() { return sizes; }
  /// Each comes after all those whose values it uses.
  const std::deque<Segment> &getSegments() const { return segments; }

  /// Whether `value` is computed on the device.
  bool isComputed(Value value) const {
    return segmentOf.contains(value.getDefiningOp());
  }
  const Node *getNode(Value value) const { return nodeOf.lookup(value); }
  bool mustBeStored(Value value) const { return usage.lookup(value).isStored; }
  ArrayRef<const Node *> getReaders(Value value) { return readers[value]; }

private:
  struct Usage {
    /// Because the host uses it, or for the sake of its assertions.
    bool isStored = false;
    /// By an op of another segment.
    bool fromAfar = false;
    /// By a reduction that reads each element many times.
    bool repeatedly = false;
    /// By a reduction that slides a window over it, with no other loop.
    bool inWindows = false;
    /// By an elementwise op that has at least twice its elements.
    bool isSpread = false;
    /// The ops that need the elements, not counting free ones in between.
    unsigned readers = 0;
    /// The most sources that any of those has.
    size_t crowd = 1;
  };
  /// What it takes to compute an element of a value that is not a node.
  struct Recipe {
    SetVector<Value> reads = SetVector<Value>();
    size_t ops = 1;
    /// The size of the largest result of a costly one among them.
    double costlyElements = 0;
    /// The size of the largest result of a reduction that it is made from.
    double totals = 0;
    /// The loads for each element, by the last view that moves them. Those that
    /// come through one view are at one place, and are shared.
    using Loads = llvm::SmallMapVector<Value, double, 2>;
    Loads loads = Loads();

    double countLoads() const {
      return llvm::sum_of(llvm::make_second_range(loads), 0.0);
    }
  };

  LogicalResult scan(Block &block, IndexEquations known);
  LogicalResult addDeviceOp(Operation *op, Segment &segment);
  bool isDeviceOp(Operation *op) const;
  void findUsage();
  void findUsage(OpResult result);
  Recipe getRecipe(OpResult result);
  static bool isViewWorthStoring(Operation *op, const Usage &own);
  bool isTable(OpResult result, const Recipe &recipe);
  bool deservesNode(OpResult result, const Recipe &recipe);
  bool isUpdate(OpResult result) const;
  LogicalResult placeNodes(Operation *op, Segment &segment);
  double estimateElements(Value value, const Segment &segment);

  Sizes sizes;
  std::deque<Segment> segments;
  std::deque<Node> nodes;
  DenseMap<Operation *, Segment *> segmentOf;
  DenseMap<Value, Usage> usage;
  DenseMap<Value, Recipe> recipes;
  DenseMap<Value, const Node *> nodeOf;
  /// `Recipe::totals` for the values of nodes.
  DenseMap<Value, double> totalsOf;
  DenseMap<Value, SmallVector<const Node *, 2>> readers;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_TENSORGRAPH_H
