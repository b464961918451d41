//===- Candidates.cpp - Which layouts each op gets to choose from ---------===//
//
// Pins and proposals spread breadth first from op to op, so that an op whose
// list fills up has the nearest ones.
//
// Going from a reduced or collapsed tile to the whole one means inventing
// digits. That waits until all else has spread, and is skipped if the op has an
// option by then that fits the small tile.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/Layouts/LayoutGraph.h"

#include "fuse-mlir/Dialect/LayoutAttrs.h"

#include <numeric>
#include <queue>

using namespace mlir;
using namespace mlir::fuse;

using Accepts = LayoutRule::Accepts;
using Node = LayoutGraph::Node;
using Option = LayoutGraph::Option;
using PortRef = LayoutGraph::PortRef;

/// The solver's time grows as a power of this.
static constexpr size_t kMaxOptions = 8;

/// A splat is right only for an op whose author has said that its tiles are
/// uniform. Of a single operand it is enough that the result is.
static bool mayBeSplat(const LayoutRule &rule) {
  auto isUse = [](const LayoutPort &port) { return port.use != nullptr; };
  bool hasOneUse = llvm::count_if(rule.ports, isUse) == 1;
  return rule.accepts == Accepts::Anything &&
         llvm::all_of(rule.ports, [&](const LayoutPort &port) {
           return isa_and_present<SplatLayoutAttr>(
                      port.getType().getEncoding()) ||
                  (port.use && hasOneUse);
         });
}

std::optional<Option> LayoutGraph::getOption(const LayoutRule &rule,
                                             LayoutId layout) {
  const Layout &whole = pool[layout];
  if (rule.accepts == Accepts::OnlyProposed &&
      !whole.hasSameOwners(rule.proposals.front()))
    return std::nullopt;
  if (!whole.isTiled() &&
      (rule.accepts == Accepts::OnlyTiled || !getSpelling(layout) ||
       (whole.isSplat() && !mayBeSplat(rule))))
    return std::nullopt;

  Option option{layout, {}, rule.op};
  for (const LayoutPort &port : rule.ports) {
    if (port.relation.kind == LayoutRelation::Kind::Same) {
      option.ports.push_back(layout);
      continue;
    }
    std::optional<Layout> derived = port.derive(whole);
    if (!derived || (!derived->isTiled() && !getLayoutAttr(context, *derived)))
      return std::nullopt;
    option.ports.push_back(pool.add(*derived));
  }
  return option;
}

Option LayoutGraph::getFallback(const LayoutRule &rule) {
  if (std::optional<Option> option =
          getOption(rule, pool.add(Layout::getRowMajor(rule.shape, numWarps))))
    return *option;

  // Only a reshape can refuse that. Lanes and warps that stay within the last
  // dimension of both shapes suit it.
  int64_t elements = llvm::product_of(rule.shape), common = elements;
  for (const LayoutPort &port : rule.ports)
    for (int64_t stride : getRowMajorStrides(port.getType().getShape()))
      common = stride > 1 ? std::gcd(common, stride) : common;
  Layout layout = Layout::getBlocked({elements / common, common}, numWarps,
                                     /*runs=*/{}, {1}, {1});
  return *getOption(rule, pool.add(layout.reshape(rule.shape)));
}

/// How many pins an option leaves to a cast: first results, then operands. A
/// small operand does not count, as casting it beats casting the whole.
static std::pair<int, int> countBrokenPins(const Node &node,
                                           const Option &option) {
  std::pair<int, int> broken;
  for (auto [port, info, layout] :
       llvm::zip_equal(node.rule.ports, node.ports, option.ports)) {
    if (!info.pin || *info.pin == layout)
      continue;
    if (!port.use)
      ++broken.first;
    else if (!port.relation.losesDigits())
      ++broken.second;
  }
  return broken;
}

namespace {
class Spreader {
public:
  explicit Spreader(LayoutGraph &graph)
      : graph(graph), tolerated(graph.nodes.size(), {INT_MAX, INT_MAX}),
        offered(graph.tiles.size()) {}

  void run() {
    for (unsigned node = 0; node < graph.nodes.size(); ++node) {
      seedFromPins(node);
      for (const Layout &layout : graph.nodes[node].rule.proposals)
        consider(node, graph.pool.add(layout), graph.nodes[node].rule.op);
    }
    drain();
    for (auto [index, node] : llvm::enumerate(graph.nodes)) {
      if (node.options.empty()) {
        add(index, graph.getFallback(node.rule));
        drain();
      }
    }
  }

private:
  struct Offer {
    PortRef port;
    LayoutId layout;
    Operation *origin;
  };

  std::optional<LayoutId> lift(PortRef ref, LayoutId layout) {
    const LayoutRule &rule = graph.nodes[ref.node].rule;
    const LayoutPort &port = rule.ports[ref.port];
    if (port.relation.kind == LayoutRelation::Kind::Same)
      return layout;
    std::optional<Layout> lifted = port.lift(graph.pool[layout], rule.shape);
    return lifted ? std::optional(graph.pool.add(*lifted)) : std::nullopt;
  }

  /// No later option may break more pins than the best that the pins suggest.
  void seedFromPins(unsigned index) {
    const Node &node = graph.nodes[index];
    SmallVector<std::pair<LayoutId, Value>, 4> seeds;
    for (auto [position, port] : llvm::enumerate(node.ports)) {
      std::optional<LayoutId> layout =
          port.pin ? lift({index, unsigned(position)}, *port.pin)
                   : std::nullopt;
      if (!layout)
        continue;
      if (std::optional<Option> option = graph.getOption(node.rule, *layout)) {
        tolerated[index] =
            std::min(tolerated[index], countBrokenPins(node, *option));
        seeds.emplace_back(*layout, node.rule.ports[position].value);
      }
    }
    for (auto [layout, pinned] : seeds) {
      Operation *origin = pinned.getDefiningOp();
      consider(index, layout,
               origin ? origin : pinned.getParentBlock()->getParentOp());
    }
  }

  void consider(unsigned index, LayoutId layout, Operation *origin) {
    const Node &node = graph.nodes[index];
    if (llvm::any_of(node.options, [&](const Option &other) {
          return other.layout == layout;
        }))
      return;
    std::optional<Option> option = graph.getOption(node.rule, layout);
    if (!option || countBrokenPins(node, *option) > tolerated[index])
      return;
    option->origin = origin;
    add(index, std::move(*option));
  }

  /// Gives a node an option, and offers its layouts to the node's neighbours.
  void add(unsigned index, Option option) {
    Node &node = graph.nodes[index];
    for (auto [port, layout] : llvm::zip_equal(node.ports, option.ports)) {
      if (!port.tile || offered[*port.tile].size() == 2 * kMaxOptions ||
          llvm::is_contained(offered[*port.tile], layout))
        continue;
      offered[*port.tile].push_back(layout);
      for (PortRef ref : graph.tiles[*port.tile]) {
        const LayoutPort &other = graph.nodes[ref.node].rule.ports[ref.port];
        (other.relation.losesDigits() ? inventive : direct)
            .push({ref, layout, option.origin});
      }
    }
    node.options.push_back(std::move(option));
  }

  void drain() {
    while (!direct.empty() || !inventive.empty()) {
      std::queue<Offer> &queue = direct.empty() ? inventive : direct;
      Offer offer = queue.front();
      queue.pop();
      ArrayRef<Option> options = graph.nodes[offer.port.node].options;
      if (options.size() >= kMaxOptions ||
          llvm::any_of(options, [&](const Option &option) {
            return option.ports[offer.port.port] == offer.layout;
          }))
        continue;
      if (std::optional<LayoutId> layout = lift(offer.port, offer.layout))
        consider(offer.port.node, *layout, offer.origin);
    }
  }

  LayoutGraph &graph;
  /// For each node, the most pins that an option may break.
  std::vector<std::pair<int, int>> tolerated;
  /// For each tile, the layouts that its ops have been offered.
  std::vector<SmallVector<LayoutId, 4>> offered;
  std::queue<Offer> direct;
  std::queue<Offer> inventive;
};
} // namespace

void LayoutGraph::spreadCandidates() { Spreader(*this).run(); }
