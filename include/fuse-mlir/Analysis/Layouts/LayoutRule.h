//===- LayoutRule.h - What an op asks of layouts ----------------*- C++ -*-===//
//
// An op works in one layout, usually that of its largest tile, and the layout
// of each operand and result follows from it. A broadcast works in its result's
// layout and needs its source in the collapsed one; a reduction works in its
// source's. Inference sees ops only through these rules.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_LAYOUTS_LAYOUTRULE_H
#define FUSE_ANALYSIS_LAYOUTS_LAYOUTRULE_H

#include "fuse-mlir/Layout/Cost.h"
#include "fuse-mlir/Layout/Layout.h"
#include "fuse-mlir/Layout/Product.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"

#include <functional>

namespace mlir::fuse {

/// How the layout of a tile follows from the one that its op works in.
struct LayoutRelation {
  enum class Kind : uint8_t {
    Same,
    /// Some dimensions have size 1 in the tile.
    Collapse,
    /// The tile lacks the dimension `dims[0]`.
    Reduce,
    /// Transposing the tile by `dims` gives the op's shape.
    Transpose,
    Reshape,
    /// The tile is an operand of `product`, and the op's shape its result's.
    Lhs,
    Rhs,
  };

  Kind kind = Kind::Same;
  ArrayRef<int64_t> dims;
  Product product = {};

  bool isOperand() const { return kind == Kind::Lhs || kind == Kind::Rhs; }

  /// Whether many layouts of the op give the tile the same one.
  bool losesDigits() const {
    return kind == Kind::Collapse || kind == Kind::Reduce || isOperand();
  }
};

/// A tile that an op uses or defines.
struct LayoutPort {
  Value value;
  /// Null if the op defines the value.
  OpOperand *use;
  LayoutRelation relation;

  RankedTensorType getType() const {
    return cast<RankedTensorType>(value.getType());
  }

  /// The tile's layout if the op works in `layout`, or nothing if it cannot.
  std::optional<Layout> derive(const Layout &layout) const;

  /// A layout of `shape` for the op to work in that gives the tile `layout`.
  std::optional<Layout> lift(const Layout &layout,
                             ArrayRef<int64_t> shape) const;
};

struct LayoutRule {
  enum class Accepts : uint8_t { Anything, NoSplat, OnlyTiled, OnlyProposed };

  /// The op works in a layout for the shape of `tile`.
  LayoutRule(Operation *op, Value tile)
      : op(op), shape(cast<ShapedType>(tile.getType()).getShape()) {}

  /// These ignore what is not a tile.
  void use(OpOperand &operand, LayoutRelation relation = {});
  void define(Value value, LayoutRelation relation = {});

  Operation *op;
  ArrayRef<int64_t> shape;
  SmallVector<LayoutPort, 3> ports;
  Accepts accepts = Accepts::Anything;

  /// The layouts that the op would like, best first. They become candidates
  /// throughout the kernel.
  SmallVector<Layout, 0> proposals;

  /// One execution costs this for each slot, plus `getCost` if there is one.
  Cost costPerSlot = 0;
  std::function<Cost(const Layout &)> getCost;

  /// The op has no effects and one result, in whose layout it works. If its
  /// operands are cheap too, it is repeated in each layout and never cast.
  bool isCheap = false;
};

/// Appends the rules of `op`. Fails if it has none to give.
LogicalResult getLayoutRules(Operation *op, int64_t numWarps,
                             SmallVectorImpl<LayoutRule> &rules);

/// The rule of an op whose operands and results all have one layout.
LayoutRule getSameLayoutRule(Operation *op, Cost costPerSlot = 0);

/// Attaches the rules of the fuse and scf ops.
void registerLayoutRules(DialectRegistry &registry);

} // namespace mlir::fuse

#include "fuse-mlir/Analysis/Layouts/LayoutRule.h.inc"

#endif // FUSE_ANALYSIS_LAYOUTS_LAYOUTRULE_H
