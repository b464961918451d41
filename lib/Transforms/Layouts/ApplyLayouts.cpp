//===- ApplyLayouts.cpp - Retyping tiles and marking conflicts ------------===//
//
// The solver tells layouts apart only by who owns each element. Here each gets
// a spelling, and since types are compared by spelling, two pins that differ in
// nothing else still get a conflict. Its cast has no instructions.
//
//===----------------------------------------------------------------------===//

#include "ApplyLayouts.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::fuse;

using Node = LayoutGraph::Node;
using Option = LayoutGraph::Option;

namespace {
/// A tile as an op makes or needs it.
struct Typed {
  RankedTensorType type;
  LayoutId layout;
  Operation *origin;
};

class Applier {
public:
  explicit Applier(LayoutGraph &graph) : graph(graph) {}

  void run(ArrayRef<unsigned> choices) {
    // Read every pin before any type changes.
    for (auto [node, choice] : llvm::zip_equal(graph.nodes, choices))
      plan(node, node.options[choice]);
    for (auto &[value, typed] : made)
      define(value, typed);
    // Users come first, so that each op knows every layout it is needed in.
    for (const LayoutRule &rule : llvm::reverse(graph.recomputed))
      recompute(rule);
    for (auto &[use, typed] : needed)
      if (use->get().getType() != typed.type)
        markConflict(*use, typed);
  }

private:
  Attribute getSpelling(const Node &node, const Option &option, size_t index) {
    // Tiles that the op relates in the same way must be spelled alike.
    LayoutId layout = option.ports[index];
    LayoutRelation::Kind kind = node.rule.ports[index].relation.kind;
    Attribute spelling;
    for (auto [port, info] : llvm::zip_equal(node.rule.ports, node.ports))
      if (!spelling && info.pin == layout && port.relation.kind == kind)
        spelling = port.getType().getEncoding();
    if (!spelling)
      spelling = graph.getSpelling(layout);
    if (node.rule.accepts == LayoutRule::Accepts::OnlyTiled &&
        kind == LayoutRelation::Kind::Same && !isa<TiledLayoutAttr>(spelling))
      return getLayoutAttr(spelling.getContext(), graph.pool[layout]);
    return spelling;
  }

  void plan(const Node &node, const Option &option) {
    for (auto [index, port] : llvm::enumerate(node.rule.ports)) {
      Typed typed{
          port.getType().cloneWithEncoding(getSpelling(node, option, index)),
          option.ports[index], option.origin};
      if (port.use)
        needed[port.use] = typed;
      else
        made[port.value] = typed;
    }
  }

  static void setType(Value value, RankedTensorType type) {
    value.setType(type);
    if (auto constant = value.getDefiningOp<arith::ConstantOp>())
      constant.setValueAttr(
          cast<DenseElementsAttr>(constant.getValue()).reshape(type));
  }

  /// Makes `value` as `typed`, but leaves its users a pinned type.
  void define(Value value, const Typed &typed) {
    auto pinned = cast<RankedTensorType>(value.getType());
    if (pinned == typed.type)
      return;
    setType(value, typed.type);
    if (!pinned.getEncoding())
      return;
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    auto conflict = LayoutConflictOp::create(builder, value.getLoc(), pinned,
                                             value, describe(typed.origin),
                                             describe(value.getDefiningOp()));
    value.replaceAllUsesExcept(conflict, conflict);
  }

  /// Gives each layout in which a cheap result is needed a copy of its op.
  void recompute(const LayoutRule &rule) {
    Value result = rule.op->getResult(0);
    SmallVector<std::pair<Type, Operation *>, 2> copies;
    for (OpOperand &use : llvm::make_early_inc_range(result.getUses())) {
      Typed typed = needed.lookup(&use);
      auto *copy = llvm::find_if(
          copies, [&](auto &copy) { return copy.first == typed.type; });
      if (copy == copies.end())
        copy = &copies.emplace_back(typed.type, makeCopy(rule, typed));
      use.set(copy->second->getResult(0));
    }
    rule.op->erase();
  }

  Operation *makeCopy(const LayoutRule &rule, const Typed &wanted) {
    std::optional<Option> option = graph.getOption(rule, wanted.layout);
    Attribute spelling = wanted.type.getEncoding();
    if (!option) {
      option = graph.getFallback(rule);
      spelling = graph.getSpelling(option->layout);
    }
    Operation *copy = OpBuilder(rule.op).clone(*rule.op);
    for (auto [port, layout] : llvm::zip_equal(rule.ports, option->ports)) {
      bool isSame = port.relation.kind == LayoutRelation::Kind::Same;
      RankedTensorType type = port.getType().cloneWithEncoding(
          isSame ? spelling : graph.getSpelling(layout));
      if (port.use)
        needed[&copy->getOpOperand(port.use->getOperandNumber())] = {
            type, layout, wanted.origin};
      else
        setType(copy->getResult(0), type);
    }
    return copy;
  }

  static LocationAttr describe(Operation *op) {
    return NameLoc::get(op->getName().getIdentifier(), op->getLoc());
  }

  void markConflict(OpOperand &use, const Typed &typed) {
    Value source = use.get();
    auto *definition = made.find(source);
    Operation *origin = definition != made.end() ? definition->second.origin
                                                 : source.getDefiningOp();
    OpBuilder builder(use.getOwner());
    use.set(LayoutConflictOp::create(builder, use.getOwner()->getLoc(),
                                     typed.type, source, describe(origin),
                                     describe(typed.origin)));
  }

  LayoutGraph &graph;
  llvm::MapVector<Value, Typed> made;
  llvm::MapVector<OpOperand *, Typed> needed;
};
} // namespace

void fuse::applyLayouts(LayoutGraph &graph, ArrayRef<unsigned> choices) {
  Applier(graph).run(choices);
}
