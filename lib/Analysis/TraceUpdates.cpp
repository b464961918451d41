//===- TraceUpdates.cpp - Stores that overwrite what a trace loads --------===//
//
// The walk keeps each row of an updated buffer within one thread block. Here
// its store is put after the block's loads: in the last stage that needs them,
// where loads go first, and behind a barrier if other threads may make them.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/Trace.h"

using namespace mlir;
using namespace mlir::fuse;

static SmallVector<TraceNode *> findAccesses(const Trace &trace,
                                             unsigned buffer) {
  return llvm::filter_to_vector(trace.getLiveNodes(), [&](TraceNode *node) {
    const auto *access = node->as<traced::Access>();
    return access && access->buffer == buffer;
  });
}

/// The last stage in which anything is computed from `loads`.
static unsigned findLastUse(const Trace &trace, ArrayRef<TraceNode *> loads) {
  DenseSet<TraceNode *> derived(loads.begin(), loads.end());
  unsigned stage = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (!derived.contains(node->mask) &&
        llvm::none_of(node->operands, [&](TraceNode *operand) {
          return derived.contains(operand);
        }))
      continue;
    derived.insert(node);
    stage = std::max(stage, node->stage);
  }
  return stage;
}

static bool replaces(const TraceNode &store, const TraceNode &load) {
  return store.as<traced::Access>()->address ==
             load.as<traced::Access>()->address &&
         store.dependsOn(load);
}

void Trace::orderUpdates() {
  unsigned inputs = model.getKernel().getInputs().size();
  SmallVector<TraceNode *> waiting;
  for (auto [input, output] : model.getMemory().updates) {
    SmallVector<TraceNode *> loads = findAccesses(*this, input);
    SmallVector<TraceNode *> stores = findAccesses(*this, inputs + output);
    if (loads.empty() || stores.empty())
      continue;
    bool isReplaced = llvm::all_of(loads, [&](TraceNode *load) {
      return llvm::any_of(
          stores, [&](TraceNode *store) { return replaces(*store, *load); });
    });
    isDirect &= isReplaced;
    // The threads of a row each load a copy of what the row shares.
    if (!isReplaced || walk.sweep == Sweep::Tile)
      waiting.append(stores);
    unsigned lastUse = findLastUse(*this, loads);
    for (TraceNode *store : stores)
      store->stage = std::max(store->stage, lastUse);
  }

  // Stores of one stage and one axis are emitted together, in order.
  llvm::sort(waiting, [](TraceNode *a, TraceNode *b) { return a->id < b->id; });
  DenseSet<std::pair<unsigned, const TraceAxis *>> batches;
  for (TraceNode *store : waiting)
    if (batches.insert({store->stage, getTiledAxis(*store)}).second)
      std::get<traced::Access>(store->action).needsBarrier = true;
}
