//===- LayoutGraph.cpp - From ops to nodes, and from nodes to costs -------===//

#include "fuse-mlir/Analysis/Layouts/LayoutGraph.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::fuse;

/// The guess for a loop whose bounds are not constants.
static constexpr int64_t kUnknownTripCount = 16;
/// Past this, costs would saturate and stop telling options apart.
static constexpr int64_t kMaxFrequency = int64_t{1} << 20;

static int64_t getTripCount(Operation *op) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (!loop)
    return 1;
  std::optional<APInt> count = loop.getStaticTripCount();
  return count ? std::max<int64_t>(count->getLimitedValue(kMaxFrequency), 1)
               : kUnknownTripCount;
}

class LayoutGraph::Builder {
public:
  explicit Builder(LayoutGraph &graph) : graph(graph) {}

  LogicalResult addRegions(Operation *parent, int64_t frequency) {
    for (Region &region : parent->getRegions())
      for (Operation &op : region.getOps())
        if (failed(addOp(&op, frequency)))
          return failure();
    return success();
  }

  /// Separate from adding ops, since a loop's rule uses what its body defines.
  void connectUses() {
    for (auto [index, node] : llvm::enumerate(graph.nodes)) {
      for (auto [position, port] : llvm::enumerate(node.rule.ports)) {
        auto tile = tileOf.find(port.value);
        if (!port.use || tile == tileOf.end())
          continue;
        node.ports[position].tile = tile->second;
        graph.tiles[tile->second].push_back(
            {unsigned(index), unsigned(position)});
      }
    }
  }

private:
  /// Whether `op` has tensors; fails if one of them is no tile.
  static FailureOr<bool> hasTiles(Operation *op) {
    bool found = false;
    for (TypeRange types :
         {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())}) {
      for (Type type :
           llvm::make_filter_range(types, llvm::IsaPred<TensorType>)) {
        if (!isTile(type))
          return op->emitOpError("works on ")
                 << type
                 << ", but a tensor in a kernel must be a tile: static, "
                    "not empty, and of integers or floats";
        if (llvm::Error error =
                verifyTileShape(cast<ShapedType>(type).getShape()))
          return op->emitOpError("has a tile that is too large: ")
                 << llvm::toString(std::move(error));
        found = true;
      }
    }
    return found;
  }

  LogicalResult addOp(Operation *op, int64_t frequency) {
    FailureOr<bool> needsRules = hasTiles(op);
    if (failed(needsRules))
      return failure();
    bool isCovered = op->hasTrait<OpTrait::IsTerminator>() &&
                     isa<LayoutRuleOpInterface>(op->getParentOp());
    if (*needsRules && !isCovered) {
      SmallVector<LayoutRule, 2> rules;
      if (failed(getLayoutRules(op, graph.numWarps, rules))) {
        InFlightDiagnostic error = op->emitOpError("cannot work on tiles");
        error.attachNote() << "tiles are for the fuse ops, elementwise ops, "
                              "dense constants, scf.for, scf.if and scf.while; "
                              "fuse.map and fuse.inline can hold other code";
        return error;
      }
      for (LayoutRule &rule : rules)
        addRule(std::move(rule), frequency);
    }
    // Each scope has a graph of its own.
    if (op->getNumRegions() == 0 || isa<WarpSpecializeOp>(op))
      return success();
    return addRegions(op,
                      std::min(frequency * getTripCount(op), kMaxFrequency));
  }

  bool isRecomputed(const LayoutRule &rule) const {
    return rule.isCheap &&
           llvm::all_of(rule.ports, [&](const LayoutPort &port) {
             return !port.getType().getEncoding() &&
                    (!port.use || !tileOf.contains(port.value));
           });
  }

  std::optional<LayoutId> getPin(RankedTensorType type) {
    if (!type.getEncoding())
      return std::nullopt;
    auto [entry, isNew] = pins.try_emplace(type);
    if (isNew) {
      entry->second = graph.pool.add(getLayout(type, graph.numWarps));
      graph.spellings.try_emplace(entry->second, type.getEncoding());
    }
    return entry->second;
  }

  void addRule(LayoutRule rule, int64_t frequency) {
    if (isRecomputed(rule)) {
      graph.recomputed.push_back(std::move(rule));
      return;
    }
    unsigned index = graph.nodes.size();
    Node &node =
        graph.nodes.emplace_back(Node{std::move(rule), frequency, {}, {}});
    for (auto [position, port] : llvm::enumerate(node.rule.ports)) {
      Port &added = node.ports.emplace_back(Port{getPin(port.getType()), {}});
      if (port.use)
        continue;
      added.tile = tileOf[port.value] = graph.tiles.size();
      graph.tiles.push_back({{index, unsigned(position)}});
    }
  }

  LayoutGraph &graph;
  DenseMap<Value, unsigned> tileOf;
  DenseMap<Type, LayoutId> pins;
};

FailureOr<LayoutGraph> LayoutGraph::build(Operation *scope, int64_t numWarps) {
  LayoutGraph graph(scope->getContext(), numWarps);
  Builder builder(graph);
  if (failed(builder.addRegions(scope, 1)))
    return failure();
  builder.connectUses();
  graph.spreadCandidates();
  return graph;
}

Attribute LayoutGraph::getSpelling(LayoutId layout) {
  auto [entry, isNew] = spellings.try_emplace(layout);
  if (isNew)
    entry->second = getLayoutAttr(context, pool[layout]);
  return entry->second;
}

//===----------------------------------------------------------------------===//
// Costs
//===----------------------------------------------------------------------===//

static int64_t getElementBits(const LayoutPort &port) {
  return getStorageBytes(port.getType().getElementType()) * CHAR_BIT;
}

static Cost getOptionCost(const LayoutGraph::Node &node,
                          const LayoutGraph::Option &option, LayoutPool &pool) {
  const Layout &layout = pool[option.layout];
  Cost cost = node.rule.costPerSlot * layout.getNumSlots();
  if (node.rule.getCost)
    cost += node.rule.getCost(layout);
  // An op that cannot make a result in its pinned layout casts it afterwards.
  for (auto [port, info, made] :
       llvm::zip_equal(node.rule.ports, node.ports, option.ports))
    if (!port.use && info.pin)
      cost += pool.getCastCost(made, *info.pin, getElementBits(port));
  return repeatCost(cost, node.frequency);
}

/// A loop's arguments are made once for each trip.
static int64_t getFrequency(const LayoutGraph::Node &node,
                            const LayoutPort &definition) {
  if (!isa<BlockArgument>(definition.value))
    return node.frequency;
  return std::min(node.frequency * getTripCount(node.rule.op), kMaxFrequency);
}

AssignmentProblem LayoutGraph::getProblem() {
  AssignmentProblem problem;
  problem.nodes.reserve(nodes.size());
  for (const Node &node : nodes) {
    SmallVector<Cost, 4> &costs = problem.nodes.emplace_back();
    for (const Option &option : node.options)
      costs.push_back(getOptionCost(node, option, pool));
  }

  auto getEnd = [&](PortRef ref, std::optional<LayoutId> fixed) {
    AssignmentProblem::End end{ref.node, {}};
    for (const Option &option : nodes[ref.node].options)
      end.layouts.push_back(fixed.value_or(option.ports[ref.port]));
    return end;
  };
  problem.values.reserve(tiles.size());
  for (const Tile &tile : tiles) {
    const Node &node = nodes[tile.front().node];
    const LayoutPort &definition = node.rule.ports[tile.front().port];
    AssignmentProblem::Value &value = problem.values.emplace_back();
    value.definition = getEnd(tile.front(), node.ports[tile.front().port].pin);
    value.elementBits = getElementBits(definition);
    value.frequency = getFrequency(node, definition);
    for (PortRef use : llvm::drop_begin(tile)) {
      // An op that takes a tile twice needs one cast.
      AssignmentProblem::End end = getEnd(use, std::nullopt);
      if (value.uses.empty() || value.uses.back() != end)
        value.uses.push_back(std::move(end));
    }
  }
  return problem;
}
