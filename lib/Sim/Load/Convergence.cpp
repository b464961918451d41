//===- Convergence.cpp - The order that reunites a diverged warp ----------===//
//
// Sorts the strongly connected components of the control-flow graph
// topologically, then sorts each loop likewise with its header left out.
//
//===----------------------------------------------------------------------===//

#include "Load/Convergence.h"

#include <algorithm>
#include <ranges>

namespace fuse::sim {
namespace {

using Nodes = std::vector<uint32_t>;

class FlowGraph {
public:
  FlowGraph(std::span<const Instruction> code, uint32_t entry);

  /// The components of the subgraph on \p nodes, in topological order. Each
  /// starts with the node by which it is first entered.
  std::vector<Nodes> components(const Nodes &nodes);

private:
  void search(uint32_t root, const std::vector<Nodes> &edges, Nodes &finished);

  std::vector<Nodes> successors, predecessors;
  std::vector<bool> isOpen;
};

} // namespace

FlowGraph::FlowGraph(std::span<const Instruction> code, uint32_t entry)
    : successors(code.size()), predecessors(code.size()), isOpen(code.size()) {
  for (uint32_t node = 0; node < code.size(); ++node) {
    for (uint32_t target : code[node].branchTargets)
      successors[node].push_back(target - entry);
    if (code[node].fallsThrough)
      successors[node].push_back(node + 1);
    for (uint32_t successor : successors[node])
      predecessors[successor].push_back(node);
  }
}

/// Closes the open nodes that \p root reaches, and lists them in post-order.
void FlowGraph::search(uint32_t root, const std::vector<Nodes> &edges,
                       Nodes &finished) {
  std::vector<std::pair<uint32_t, size_t>> stack;
  auto enter = [&](uint32_t node) {
    if (isOpen[node])
      stack.emplace_back(node, 0);
    isOpen[node] = false;
  };
  enter(root);
  while (!stack.empty()) {
    auto &[node, nextEdge] = stack.back();
    if (nextEdge < edges[node].size()) {
      enter(edges[node][nextEdge++]);
    } else {
      finished.push_back(node);
      stack.pop_back();
    }
  }
}

std::vector<Nodes> FlowGraph::components(const Nodes &nodes) {
  Nodes postOrder;
  for (uint32_t node : nodes)
    isOpen[node] = true;
  for (uint32_t node : nodes)
    search(node, successors, postOrder);

  std::vector<Nodes> result;
  for (uint32_t node : nodes)
    isOpen[node] = true;
  for (uint32_t node : std::views::reverse(postOrder)) {
    if (!isOpen[node])
      continue;
    Nodes &component = result.emplace_back();
    search(node, predecessors, component);
    std::swap(component.front(), component.back());
    std::sort(component.begin() + 1, component.end());
  }
  return result;
}

void rankInstructions(std::span<Instruction> code, uint32_t entry) {
  FlowGraph graph(code, entry);
  std::vector<Nodes> pending;
  auto schedule = [&](const Nodes &nodes) {
    std::vector<Nodes> components = graph.components(nodes);
    std::move(components.rbegin(), components.rend(),
              std::back_inserter(pending));
  };

  Nodes all(code.size());
  for (uint32_t node = 0; node < all.size(); ++node)
    all[node] = node;
  schedule(all);
  for (uint32_t rank = entry; !pending.empty(); ++rank) {
    Nodes component = std::move(pending.back());
    pending.pop_back();
    code[component.front()].rank = rank;
    component.erase(component.begin());
    schedule(component);
  }
}

} // namespace fuse::sim
