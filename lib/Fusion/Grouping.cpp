//===- Grouping.cpp - Which nodes share a kernel --------------------------===//
//
// There are no rules about which ops fuse with which. To learn whether two
// groups should be one, we build that kernel and price it as the scheduler
// will. Producers are tried first, and siblings only when those are settled.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"

#include "KernelBuilder.h"
#include "RefLayout.h"
#include "fuse-mlir/Analysis/TraceCost.h"

using namespace mlir;
using namespace mlir::fuse;

/// Buffers, scalars and sizes together. Far below the 4 KB that parameters may
/// take, because each pointer in use also takes two registers.
static constexpr size_t maxArguments = 96;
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

class Grouper {
public:
  Grouper(TensorGraph &graph, const Segment &segment);
  SmallVector<Group> run();

private:
  Price getPrice(ArrayRef<const Node *> nodes);
  /// The latest first.
  SmallVector<Cluster *> getProducers(const Cluster &cluster);
  SmallVector<Cluster *> getSiblings(const Cluster &cluster);
  std::optional<SetVector<Cluster *>> findBetween(Cluster &early,
                                                  Cluster &late);
  bool tryMerge(Cluster &early, Cluster &late, bool areSiblings);
  bool grow(const Node *node, bool withSiblings);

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
  Trace trace(model, walks.front());
  if (trace.getLiveNodes().size() > maxTraceNodes)
    price.refusal = "one kernel would be too large";
  price.cost = estimateCost(trace);
  price.total = price.cost.getTotal();
  if (trace.getAxes().size() == 1)
    price.points = model.estimate(walks.front().outerExtent);
  return price;
}

static StringRef judge(const Price &merged, const Price &a, const Price &b,
                       bool areSiblings) {
  // Small programs run so briefly that a saved launch would outweigh anything.
  // These two limits keep their kernels like those of large ones.
  constexpr double slack = 1.5;
  if (!merged.refusal.empty())
    return merged.refusal;
  if (merged.cost.reducedElements >
      slack * (a.cost.reducedElements + b.cost.reducedElements))
    return "a reduction would be repeated";
  if (merged.cost.longestNested >
      std::max({maxNestedExtent, a.cost.longestNested, b.cost.longestNested}))
    return "one reduction would run inside another";
  if (merged.total > a.total + b.total)
    return "one kernel would be slower than two";
  bool savesTraffic =
      merged.cost.memoryBytes < a.cost.memoryBytes + b.cost.memoryBytes;
  if (areSiblings && !savesTraffic && !(a.points && a.points == b.points))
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

/// The clusters before `late` that wait for `early`, or nothing if `late` waits
/// for one of those: merging the two would then make a cycle.
std::optional<SetVector<Cluster *>> Grouper::findBetween(Cluster &early,
                                                         Cluster &late) {
  SetVector<Cluster *> waiting;
  auto waits = [&](Cluster *producer) { return waiting.contains(producer); };
  for (Cluster *other :
       ArrayRef(order).take_front(late.rank).drop_front(early.rank + 1))
    if (other && llvm::any_of(getProducers(*other), [&](Cluster *producer) {
          return producer == &early || waits(producer);
        }))
      waiting.insert(other);
  if (llvm::any_of(getProducers(late), waits))
    return std::nullopt;
  return waiting;
}

bool Grouper::tryMerge(Cluster &early, Cluster &late, bool areSiblings) {
  if (late.refusals.contains(&early))
    return false;
  auto refuse = [&](StringRef reason) {
    late.refusals[&early] = reason;
    return false;
  };
  if (early.nodes.size() + late.nodes.size() > maxNodes)
    return refuse("one kernel would be too large");
  std::optional<SetVector<Cluster *>> waiting = findBetween(early, late);
  if (!waiting)
    return refuse("another kernel must run between them");
  SmallVector<const Node *> nodes;
  std::ranges::merge(early.nodes, late.nodes, std::back_inserter(nodes), {},
                     &Node::position, &Node::position);
  Price price = getPrice(nodes);
  if (StringRef reason = judge(price, early.price, late.price, areSiblings);
      !reason.empty())
    return refuse(reason);

  // The new cluster goes after what `late` waits for, and before the rest.
  Cluster &merged = clusters.emplace_back(Cluster{nodes, price, 0});
  for (const Node *node : nodes)
    clusterOf[node] = &merged;
  order[early.rank] = nullptr;
  order[late.rank] = &merged;
  std::stable_partition(
      order.begin() + early.rank, order.begin() + late.rank + 1,
      [&](Cluster *other) { return !waiting->contains(other); });
  for (size_t rank = early.rank; rank <= late.rank; ++rank)
    if (order[rank])
      order[rank]->rank = rank;
  return true;
}

/// Merges the cluster of `node` with one earlier cluster, if any will do.
bool Grouper::grow(const Node *node, bool withSiblings) {
  Cluster &cluster = *clusterOf[node];
  auto mergeAny = [&](ArrayRef<Cluster *> others, bool areSiblings) {
    return llvm::any_of(others, [&](Cluster *other) {
      return tryMerge(*other, cluster, areSiblings);
    });
  };
  return mergeAny(getProducers(cluster), /*areSiblings=*/false) ||
         (withSiblings && mergeAny(getSiblings(cluster), /*areSiblings=*/true));
}

SmallVector<Group> Grouper::run() {
  for (bool withSiblings : {false, true}) {
    for (size_t before = 0; before != clusters.size();) {
      before = clusters.size();
      for (const Node *node : segment.nodes)
        while (grow(node, withSiblings))
          continue;
    }
  }

  SmallVector<Group> groups;
  for (Cluster *cluster : order) {
    if (!cluster)
      continue;
    Group &group = groups.emplace_back(Group{cluster->nodes, {}});
    for (Cluster *producer : llvm::reverse(getProducers(*cluster)))
      group.boundaries.emplace_back(producer->nodes.front(),
                                    cluster->refusals.lookup(producer));
  }
  return groups;
}

SmallVector<Group> fuse::formGroups(TensorGraph &graph,
                                    const Segment &segment) {
  return Grouper(graph, segment).run();
}
