//===- Solver.cpp - Variable elimination with a cap on tables -------------===//
//
// The variable with the smallest table goes first. If even that is too large,
// its terms are split into groups that are minimised separately, as if each
// could give the variable another value (mini-bucket elimination). That keeps a
// lower bound, and lets distant costs guide the variable's greedy choice.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/Solver.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <queue>

using namespace llvm;
using namespace mlir::fuse;

using Table = Solver::Table;

/// The largest table that a group of terms may have once exactness is lost.
static constexpr int64_t kGroupTableSize = 512;

/// The entries that all tables together may have: a few of the largest, and
/// this many for each variable. It keeps the time linear on any graph.
static constexpr int64_t kLargeTables = 16;
static constexpr int64_t kEntriesPerVariable = 512;

unsigned Solver::addVariable(unsigned numValues) {
  assert(numValues > 0 && "a variable needs a value");
  sizes.push_back(numValues);
  return sizes.size() - 1;
}

void Solver::addTerm(ArrayRef<unsigned> variables,
                     function_ref<Cost(ArrayRef<unsigned>)> getCost) {
  Table table;
  int64_t numEntries = 1;
  for (unsigned variable : variables) {
    if (sizes[variable] > 1 && !is_contained(table.variables, variable)) {
      table.variables.push_back(variable);
      numEntries *= sizes[variable];
    }
  }
  SmallVector<unsigned, 4> values(variables.size());
  if (table.variables.empty()) {
    constant += getCost(values);
    return;
  }

  table.costs.resize_for_overwrite(numEntries);
  for (Cost &cost : table.costs) {
    cost = getCost(values);
    for (unsigned variable : table.variables) {
      bool carries = false;
      for (size_t i = 0; i < values.size(); ++i) {
        if (variables[i] == variable && ++values[i] == sizes[variable]) {
          values[i] = 0;
          carries = true;
        }
      }
      if (!carries)
        break;
    }
  }
  tables.push_back(std::move(table));
}

namespace {
class Elimination {
public:
  Elimination(ArrayRef<unsigned> sizes, std::vector<Table> given);

  Solution run(int64_t maxTableSize);

private:
  struct Variable {
    /// The tables that mention it; after its elimination, those it consumed.
    SmallVector<unsigned, 4> tables;
    /// In how many live tables it meets each other variable.
    SmallDenseMap<unsigned, unsigned, 8> neighbours;
    /// The logarithm of the size of the table that eliminating it takes.
    int64_t weight = 0;
    bool isEliminated = false;
  };
  struct Group {
    SmallVector<unsigned, 8> tables;
    SmallVector<unsigned, 8> others;
    int64_t numEntries;
  };

  /// In fixed point, so that adding and subtracting leaves no residue.
  int64_t getLogSize(unsigned variable) const {
    return std::llround(std::log2(sizes[variable]) * 1024);
  }

  void link(unsigned table, int change);
  SmallVector<Group, 1> formGroups(unsigned variable, int64_t limit) const;
  Table minimise(unsigned variable, const Group &group) const;
  void eliminate(unsigned variable, ArrayRef<Group> groups);
  int64_t getStride(const Table &table, unsigned variable) const;
  Cost lookUp(const Table &table) const;
  void choose(unsigned variable);

  ArrayRef<unsigned> sizes;
  std::vector<Table> tables;
  std::vector<bool> isConsumed;
  std::vector<Variable> variables;
  std::vector<int64_t> logSizes;
  using Entry = std::pair<int64_t, unsigned>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  Solution solution;
};
} // namespace

Elimination::Elimination(ArrayRef<unsigned> sizes, std::vector<Table> given)
    : sizes(sizes), tables(std::move(given)), isConsumed(tables.size()),
      variables(sizes.size()) {
  for (unsigned variable = 0; variable < sizes.size(); ++variable) {
    logSizes.push_back(getLogSize(variable));
    variables[variable].weight = logSizes.back();
  }
  for (unsigned table = 0; table < tables.size(); ++table)
    link(table, +1);
  for (auto [index, variable] : enumerate(variables))
    if (!variable.tables.empty())
      queue.emplace(variable.weight, index);
}

/// Makes the variables of a table neighbours (+1), or undoes that (-1).
void Elimination::link(unsigned table, int change) {
  for (unsigned index : tables[table].variables) {
    Variable &variable = variables[index];
    if (variable.isEliminated)
      continue;
    if (change > 0)
      variable.tables.push_back(table);
    for (unsigned other : tables[table].variables) {
      if (other == index)
        continue;
      unsigned &count = variable.neighbours[other];
      if (count == 0)
        variable.weight += logSizes[other];
      count += change;
      if (count == 0) {
        variable.weight -= logSizes[other];
        variable.neighbours.erase(other);
      }
    }
  }
}

/// Puts each table of `variable` into the first group that stays within
/// `limit`.
SmallVector<Elimination::Group, 1>
Elimination::formGroups(unsigned variable, int64_t limit) const {
  SmallVector<Group, 1> groups;
  for (unsigned table : variables[variable].tables) {
    auto getGrowth = [&](const Group &group) {
      int64_t growth = 1;
      for (unsigned other : tables[table].variables)
        if (other != variable && !is_contained(group.others, other))
          growth *= sizes[other];
      return growth;
    };
    Group *group = find_if(groups, [&](const Group &group) {
      int64_t growth = getGrowth(group);
      return growth == 1 || growth <= limit / group.numEntries;
    });
    if (group == groups.end())
      group = &groups.emplace_back(Group{{}, {}, sizes[variable]});
    group->numEntries *= getGrowth(*group);
    group->tables.push_back(table);
    for (unsigned other : tables[table].variables)
      if (other != variable && !is_contained(group->others, other))
        group->others.push_back(other);
  }
  return groups;
}

int64_t Elimination::getStride(const Table &table, unsigned variable) const {
  int64_t stride = 1;
  for (unsigned other : table.variables) {
    if (other == variable)
      return stride;
    stride *= sizes[other];
  }
  return 0;
}

Table Elimination::minimise(unsigned variable, const Group &group) const {
  // One cursor for each table, and its stride for each variable.
  size_t numTables = group.tables.size();
  SmallVector<const Cost *, 8> cursors;
  SmallVector<int64_t, 8> ownStrides;
  SmallVector<int64_t, 64> strides;
  for (unsigned table : group.tables) {
    cursors.push_back(tables[table].costs.data());
    ownStrides.push_back(getStride(tables[table], variable));
  }
  for (unsigned other : group.others)
    for (unsigned table : group.tables)
      strides.push_back(getStride(tables[table], other));

  Table result;
  result.variables.assign(group.others.begin(), group.others.end());
  result.costs.resize_for_overwrite(group.numEntries / sizes[variable]);
  SmallVector<unsigned, 8> values(group.others.size());
  const Cost **cursor = cursors.data();
  const int64_t *ownStride = ownStrides.data();
  int64_t numValues = sizes[variable];
  for (Cost &least : result.costs) {
    least = std::numeric_limits<Cost>::max();
    for (int64_t value = 0; value < numValues; ++value) {
      Cost sum = 0;
      for (size_t t = 0; t < numTables; ++t)
        sum += cursor[t][value * ownStride[t]];
      least = std::min(least, sum);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      bool carries = ++values[i] == sizes[group.others[i]];
      int64_t step = carries ? 1 - int64_t(std::exchange(values[i], 0)) : 1;
      const int64_t *stride = &strides[i * numTables];
      for (size_t t = 0; t < numTables; ++t)
        cursor[t] += step * stride[t];
      if (!carries)
        break;
    }
  }
  return result;
}

void Elimination::eliminate(unsigned variable, ArrayRef<Group> groups) {
  for (const Group &group : groups) {
    Table table = minimise(variable, group);
    if (table.variables.empty()) {
      solution.lowerBound += table.costs.front();
    } else {
      tables.push_back(std::move(table));
      isConsumed.push_back(false);
      link(tables.size() - 1, +1);
    }
    for (unsigned consumed : group.tables) {
      isConsumed[consumed] = true;
      link(consumed, -1);
    }
    for (unsigned other : group.others)
      queue.emplace(variables[other].weight, other);
  }
}

Cost Elimination::lookUp(const Table &table) const {
  int64_t index = 0;
  for (unsigned variable : reverse(table.variables))
    index = index * sizes[variable] + solution.values[variable];
  return table.costs[index];
}

/// Picks the best value, given those of the variables eliminated later.
void Elimination::choose(unsigned variable) {
  std::pair<Cost, unsigned> best(std::numeric_limits<Cost>::max(), 0);
  unsigned &value = solution.values[variable];
  for (value = 0; value < sizes[variable]; ++value) {
    Cost sum = 0;
    for (unsigned table : variables[variable].tables)
      sum += lookUp(tables[table]);
    best = std::min(best, {sum, value});
  }
  value = best.second;
}

Solution Elimination::run(int64_t maxTableSize) {
  size_t numGiven = tables.size();
  int64_t budget =
      kLargeTables * maxTableSize + kEntriesPerVariable * sizes.size();
  std::vector<unsigned> order;
  while (!queue.empty()) {
    auto [weight, index] = queue.top();
    queue.pop();
    Variable &variable = variables[index];
    if (variable.isEliminated || weight != variable.weight)
      continue;
    variable.isEliminated = true;
    order.push_back(index);
    erase_if(variable.tables,
             [&](unsigned table) { return isConsumed[table]; });

    int64_t limit = std::min(maxTableSize, std::max(budget, kGroupTableSize));
    SmallVector<Group, 1> groups = formGroups(index, limit);
    if (groups.size() > 1) {
      groups = formGroups(index, std::min(limit, kGroupTableSize));
      solution.greedy.push_back(index);
    }
    for (const Group &group : groups)
      budget -= group.numEntries;
    eliminate(index, groups);
  }

  solution.values.resize(sizes.size());
  for (unsigned variable : reverse(order))
    choose(variable);
  for (const Table &table : ArrayRef(tables).take_front(numGiven))
    solution.cost += lookUp(table);
  return std::move(solution);
}

Solution Solver::solve(int64_t maxTableSize) && {
  Solution solution = Elimination(sizes, std::move(tables)).run(maxTableSize);
  solution.cost += constant;
  solution.lowerBound += constant;
  return solution;
}
