//===- Grouping.cpp - Which nodes share a kernel --------------------------===//
//
// There are no rules about which ops fuse with which. To learn whether two
// groups should be one, we build that kernel and price it as the scheduler
// will. Producers are tried first, then the three parts of attention at once,
// and tables and siblings only when those are settled.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"

#include "KernelBuilder.h"
#include "RefLayout.h"
#include "fuse-mlir/Analysis/Contraction.h"
#include "fuse-mlir/Analysis/TracePressure.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr size_t maxNodes = 96;
static constexpr size_t maxTraceNodes = 4096;
/// A reduction inside another is a loop of one thread, so it must be short.
static constexpr double maxNestedExtent = 32;
/// How many earlier groups are considered as siblings, and how many are tried.
static constexpr size_t siblingReach = 64;
static constexpr size_t siblingTrials = 8;

namespace {

struct Price {
  double total = 0;
  TraceCost cost;
  /// If it reduces nothing, how many points it has.
  std::optional<double> points;
  /// As a part of all. A product fits its tiles to the registers by itself.
  double registers = 0;
  /// The products that it computes in tiles: two in attention.
  unsigned products = 0;
  /// Whether it writes more bytes than it reads, as dequantisation does.
  bool expands = false;
  StringRef refusal;
};

struct Cluster {
  SmallVector<const Node *> nodes;
  Price price;
  /// Its place in the order of launches.
  size_t rank;
  DenseMap<const Cluster *, StringRef> refusals =
      DenseMap<const Cluster *, StringRef>();
};

/// What a cluster may merge with. Each includes those before it.
enum class Reach : uint8_t { Producers, Tables, Siblings };

class Grouper {
public:
  Grouper(TensorGraph &graph, const Segment &segment);
  SmallVector<Group> run();

private:
  Price getPrice(ArrayRef<const Node *> nodes);
  /// The latest first.
  SmallVector<Cluster *> getProducers(const Cluster &cluster);
  SmallVector<Cluster *> getSiblings(const Cluster &cluster);
  // `members` are in the order of their ranks.
  std::optional<SetVector<Cluster *>> findBetween(ArrayRef<Cluster *> members);
  /// Says why not, if it does not.
  StringRef merge(ArrayRef<Cluster *> members, bool areSiblings);
  bool tryMerge(Cluster &early, Cluster &late, bool areSiblings);
  bool tryAttention(Cluster &late);
  void growAll(Reach reach);
  bool grow(const Node *node, Reach reach);

  TensorGraph &graph;
  const Segment &segment;
  std::deque<Cluster> clusters;
  /// By rank, with a null where a cluster has been merged away.
  SmallVector<Cluster *> order;
  DenseMap<const Node *, Cluster *> clusterOf;
};

} // namespace

Grouper::Grouper(TensorGraph &graph, const Segment &segment)
    : graph(graph), segment(segment) {
  for (const Node *node : segment.nodes) {
    Price price = segment.nodes.size() > 1 ? getPrice(node) : Price();
    order.push_back(
        &clusters.emplace_back(Cluster{{node}, price, order.size()}));
    clusterOf[node] = order.back();
  }
}

//===----------------------------------------------------------------------===//
// Prices
//===----------------------------------------------------------------------===//

Price Grouper::getPrice(ArrayRef<const Node *> nodes) {
  Price price;
  FormedKernel formed = KernelBuilder::build(graph, segment, nodes);
  price.refusal = formed.refusal;
  if (!price.refusal.empty())
    return price;
  if (formed.inputs.size() + formed.outputs.size() + formed.scalars.size() +
          formed.sizes.size() >
      maxArguments)
    price.refusal = "one kernel would have too many arguments";

  KernelModel model(*formed.kernel);
  inferRefLayouts(model);
  SmallVector<Walk, 1> walks = partitionKernel(model);
  if (walks.size() > 1)
    price.refusal = "the results have no dimensions in common";
  if (walks.size() != 1)
    return price;
  if (std::optional<ProductKernel> product =
          findProduct(model, walks.front())) {
    price.products = product->scores ? 2 : 1;
    price.cost = estimateCost(model, *product);
    price.total = price.cost.getTotal();
    return price;
  }
  Trace trace(model, walks.front());
  if (model.isTooLarge() || trace.getLiveNodes().size() > maxTraceNodes)
    price.refusal = "one kernel would be too large";
  price.cost = estimateCost(trace);
  price.total = price.cost.getTotal();
  price.registers = estimateRegisterUse(trace);
  if (trace.getAxes().size() != 1)
    return price;
  price.points = model.estimate(walks.front().outerExtent);
  double written = 0;
  for (Value output : formed.outputs)
    written += *price.points * getStorageBytes(getElementTypeOrSelf(output));
  constexpr double expansion = 1.5;
  price.expands = written > expansion * (price.cost.memoryBytes - written);
  return price;
}

static StringRef judge(const Price &merged, ArrayRef<Cluster *> members,
                       bool areSiblings) {
  Price apart;
  for (const Price &part :
       llvm::map_range(members, std::mem_fn(&Cluster::price))) {
    apart.total += part.total;
    apart.products += part.products;
    apart.registers = std::max(apart.registers, part.registers);
    apart.cost.memoryBytes += part.cost.memoryBytes;
    apart.cost.reducedElements += part.cost.reducedElements;
    apart.cost.longestNested =
        std::max(apart.cost.longestNested, part.cost.longestNested);
  }
  if (!merged.refusal.empty())
    return merged.refusal;
  if (merged.products < apart.products)
    return "a matrix product would lose its tiles";
  if (merged.registers > std::max(1.0, apart.registers))
    return "one kernel would need too many registers";
  // Small programs run so briefly that a saved launch would outweigh anything.
  // These two limits keep their kernels like those of large ones.
  constexpr double slack = 1.5;
  if (merged.cost.reducedElements > slack * apart.cost.reducedElements)
    return "a reduction would be repeated";
  if (merged.cost.longestNested >
      std::max(maxNestedExtent, apart.cost.longestNested))
    return "one reduction would run inside another";
  // Weights are quantised to save memory, which storing them would undo.
  const Price &first = members.front()->price;
  bool savesTraffic = merged.cost.memoryBytes < apart.cost.memoryBytes;
  bool decodes = merged.products && first.expands && savesTraffic;
  if (merged.total > apart.total && !decodes)
    return "one kernel would be slower than two";
  if (areSiblings && !savesTraffic &&
      !(first.points && first.points == members.back()->price.points))
    return "there is no traffic to save";
  return {};
}

//===----------------------------------------------------------------------===//
// The graph of clusters
//===----------------------------------------------------------------------===//

SmallVector<Cluster *> Grouper::getProducers(const Cluster &cluster) {
  SetVector<Cluster *> found;
  for (const Node *node : cluster.nodes)
    for (Value read : node->reads)
      if (Cluster *producer = clusterOf.lookup(graph.getNode(read));
          producer && producer != &cluster)
        found.insert(producer);
  SmallVector<Cluster *> producers(found.getArrayRef());
  llvm::sort(producers,
             [](Cluster *a, Cluster *b) { return a->rank > b->rank; });
  return producers;
}

SmallVector<Cluster *> Grouper::getSiblings(const Cluster &cluster) {
  DenseSet<Value> reads;
  for (const Node *node : cluster.nodes)
    reads.insert_range(node->reads);
  auto sharesData = [&](const Node *node) {
    return llvm::any_of(node->reads,
                        [&](Value read) { return reads.contains(read); });
  };
  SmallVector<Cluster *> related;
  SmallVector<Cluster *> alike;
  size_t seen = 0;
  for (size_t rank = cluster.rank; rank-- > 0 && seen < siblingReach;) {
    Cluster *other = order[rank];
    seen += other != nullptr;
    if (other && llvm::any_of(other->nodes, sharesData))
      related.push_back(other);
    else if (other && other->price.points &&
             other->price.points == cluster.price.points)
      alike.push_back(other);
  }
  related.append(alike);
  related.truncate(std::min(related.size(), siblingTrials));
  return related;
}

/// The other clusters among `members` that wait for one of them, or nothing if
/// a member waits for one of those: merging would then make a cycle.
std::optional<SetVector<Cluster *>>
Grouper::findBetween(ArrayRef<Cluster *> members) {
  SetVector<Cluster *> waiting;
  auto waits = [&](Cluster *producer) { return waiting.contains(producer); };
  auto isMember = [&](Cluster *other) {
    return llvm::is_contained(members, other);
  };
  for (Cluster *other : ArrayRef(order)
                            .take_front(members.back()->rank + 1)
                            .drop_front(members.front()->rank + 1)) {
    if (!other)
      continue;
    SmallVector<Cluster *> producers = getProducers(*other);
    if (isMember(other) && llvm::any_of(producers, waits))
      return std::nullopt;
    if (!isMember(other) &&
        (llvm::any_of(producers, waits) || llvm::any_of(producers, isMember)))
      waiting.insert(other);
  }
  return waiting;
}

StringRef Grouper::merge(ArrayRef<Cluster *> members, bool areSiblings) {
  SmallVector<const Node *> nodes;
  for (Cluster *member : members)
    nodes.append(member->nodes);
  if (nodes.size() > maxNodes)
    return "one kernel would be too large";
  std::optional<SetVector<Cluster *>> waiting = findBetween(members);
  if (!waiting)
    return "another kernel must run between them";
  std::ranges::sort(nodes, {}, &Node::position);
  Price price = getPrice(nodes);
  if (StringRef reason = judge(price, members, areSiblings); !reason.empty())
    return reason;

  // The new cluster goes after what its members wait for, and before the rest.
  Cluster &merged = clusters.emplace_back(Cluster{nodes, price, 0});
  for (const Node *node : nodes)
    clusterOf[node] = &merged;
  for (Cluster *member : members)
    order[member->rank] = nullptr;
  size_t first = members.front()->rank;
  size_t last = members.back()->rank;
  order[last] = &merged;
  std::stable_partition(
      order.begin() + first, order.begin() + last + 1,
      [&](Cluster *other) { return !waiting->contains(other); });
  for (size_t rank = first; rank <= last; ++rank)
    if (order[rank])
      order[rank]->rank = rank;
  return {};
}

bool Grouper::tryMerge(Cluster &early, Cluster &late, bool areSiblings) {
  auto [refusal, isNew] = late.refusals.try_emplace(&early);
  if (isNew)
    refusal->second = merge({&early, &late}, areSiblings);
  return refusal->second.empty();
}

/// No two of product, softmax and product gain from merging, but all three do.
/// With a single query, the products are plain reductions while they are apart.
bool Grouper::tryAttention(Cluster &late) {
  auto reduces = [](const Cluster *cluster, unsigned products) {
    return cluster->price.products == products &&
           cluster->price.cost.reducedElements > 0;
  };
  if (!reduces(&late, 0) && !reduces(&late, 1))
    return false;
  for (Cluster *middle : getProducers(late))
    if (reduces(middle, 0))
      for (Cluster *early : getProducers(*middle))
        if (reduces(early, late.price.products) &&
            merge({early, middle, &late}, /*areSiblings=*/false).empty())
          return true;
  return false;
}

/// Merges the cluster of `node` with one earlier cluster, if any will do.
bool Grouper::grow(const Node *node, Reach reach) {
  Cluster &cluster = *clusterOf[node];
  auto mergeAny = [&](ArrayRef<Cluster *> others, bool areSiblings) {
    return llvm::any_of(others, [&](Cluster *other) {
      return tryMerge(*other, cluster, areSiblings);
    });
  };
  SmallVector<Cluster *> producers = getProducers(cluster);
  // A softmax that took in a table might no longer fit into attention.
  if (reach < Reach::Tables)
    llvm::erase_if(producers, [](Cluster *producer) {
      return producer->nodes.back()->isTable;
    });
  return mergeAny(producers, /*areSiblings=*/false) ||
         (reach == Reach::Siblings &&
          mergeAny(getSiblings(cluster), /*areSiblings=*/true));
}

void Grouper::growAll(Reach reach) {
  for (size_t before = 0; before != clusters.size();) {
    before = clusters.size();
    for (const Node *node : segment.nodes)
      while (grow(node, reach))
        continue;
  }
}

SmallVector<Group> Grouper::run() {
  growAll(Reach::Producers);
  for (const Node *node : segment.nodes)
    if (node->kind == Node::Kind::Reduction)
      tryAttention(*clusterOf[node]);
  for (Reach reach : {Reach::Producers, Reach::Tables, Reach::Siblings})
    growAll(reach);

  SmallVector<Group> groups;
  for (Cluster *cluster : order) {
    if (!cluster)
      continue;
    Group &group = groups.emplace_back(Group{cluster->nodes, {}});
    SmallVector<Cluster *> producers = getProducers(*cluster);
    for (Cluster *producer : llvm::reverse(producers))
      group.boundaries.emplace_back(producer->nodes.front(),
                                    cluster->refusals.lookup(producer));
  }
  return groups;
}

SmallVector<Group> fuse::formGroups(TensorGraph &graph,
                                    const Segment &segment) {
  return Grouper(graph, segment).run();
}
