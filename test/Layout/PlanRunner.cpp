//===- PlanRunner.cpp - What the steps of a plan mean ---------------------===//
//
// Follows the PTX ISA for `ldmatrix` and `stmatrix`, and serves an access of 8
// or 16 bytes by half or quarter warps, as the hardware does.
//
//===----------------------------------------------------------------------===//

#include "PlanRunner.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>

using namespace llvm;
using namespace mlir::fuse;

static constexpr int64_t kUndefined = -1;

/// The slots of each thread.
using Registers = std::vector<std::vector<int64_t>>;

static Registers getElements(const Layout &layout) {
  std::vector<int64_t> slots(layout.getNumSlots());
  for (int64_t slot = 0; slot < layout.getNumSlots(); ++slot)
    slots[slot] = layout.getSlotOffset(slot);
  Registers registers(layout.getNumThreads(), slots);
  for (int64_t thread = 0; thread < layout.getNumThreads(); ++thread) {
    int64_t offset = layout.getThreadOffset(thread);
    for (int64_t &element : registers[thread])
      element += offset;
  }
  return registers;
}

static std::string compare(const Registers &got, const Layout &to) {
  Registers wanted = getElements(to);
  for (size_t thread = 0; thread < wanted.size(); ++thread)
    if (got[thread] != wanted[thread])
      return formatv("thread {0} has [{1}], not [{2}]", thread,
                     iterator_range(got[thread]),
                     iterator_range(wanted[thread]));
  return {};
}

static int64_t sum(ArrayRef<ThreadTerm> terms, int64_t thread) {
  int64_t total = 0;
  for (const ThreadTerm &term : terms)
    total += term.getValue(thread);
  return total;
}

PlanRun mlir::fuse::runPlan(const ExchangePlan &plan, const Layout &from,
                            const Layout &to) {
  PlanRun run;
  Registers source = getElements(from);
  int64_t numThreads = from.getNumThreads();
  using Word = std::array<int64_t, 4>;
  std::vector<std::vector<Word>> words;
  for (const auto &step : plan.steps) {
    std::vector<Word> word(numThreads);
    if (const auto *pack = std::get_if<ExchangePlan::Pack>(&step)) {
      for (int64_t thread = 0; thread < numThreads; ++thread)
        for (int64_t i = 0; i < plan.elementsPerWord; ++i)
          word[thread].at(i) = source[thread].at(pack->slots[i]);
    } else if (const auto *select = std::get_if<ExchangePlan::Select>(&step)) {
      run.selects += select->digit.size - 1;
      for (int64_t thread = 0; thread < numThreads; ++thread)
        word[thread] =
            words.at(select->choices[select->digit.getValue(thread)])[thread];
    } else {
      const auto &shuffle = std::get<ExchangePlan::Shuffle>(step);
      ++run.shuffles;
      for (int64_t thread = 0; thread < numThreads; ++thread) {
        int64_t lane = (sum(plan.sourceLane, thread) ^ shuffle.laneFlip) % 32;
        word[thread] = words.at(shuffle.word)[thread / 32 * 32 + lane];
      }
    }
    words.push_back(std::move(word));
  }

  Registers result(numThreads);
  for (int64_t thread = 0; thread < numThreads; ++thread)
    for (auto [word, position] : plan.results)
      result[thread].push_back(words.at(word)[thread].at(position));
  run.fault = compare(result, to);
  return run;
}

namespace {
struct SharedMemory {
  /// An address for each lane of a warp, or kUndefined if it takes no part.
  using Addresses = std::array<int64_t, 32>;

  Addresses getAddresses(const SharedTransfer &transfer,
                         const SharedAccess &access, int64_t warp,
                         int64_t width) {
    Addresses addresses;
    for (int64_t lane = 0; lane < 32; ++lane) {
      int64_t thread = warp * 32 + lane;
      int64_t address = access.flip;
      for (const ThreadTerm &term : transfer.swizzled)
        address ^= term.getValue(thread);
      address += sum(transfer.linear, thread) + access.offset;
      bool isInside = address >= 0 && address < std::ssize(buffer);
      bool isOn = isInside || !access.isGuarded;
      for (ThreadDigit digit : transfer.copies)
        isOn &= digit.getValue(thread) == 0;
      if (isOn && (!isInside || address % width ||
                   address + width > std::ssize(buffer))) {
        run.fault = formatv("thread {0} has the address {1}", thread, address);
        isOn = false;
      }
      addresses[lane] = isOn ? address : kUndefined;
    }
    return addresses;
  }

  void countConflicts(ArrayRef<int64_t> addresses, int64_t width) {
    // Aligned accesses of one width overlap in all of their banks or in none.
    int64_t bytes = std::max<int64_t>(width * elementBytes, 4);
    size_t lanes = 128 / bytes;
    for (size_t first = 0; first < addresses.size(); first += lanes) {
      std::array<int64_t, 32> seen, load{};
      int64_t *end = seen.data();
      for (int64_t address : addresses.slice(first, lanes)) {
        int64_t unit = address * elementBytes / bytes;
        if (address != kUndefined && std::find(seen.data(), end, unit) == end) {
          *end++ = unit;
          ++load[unit % lanes];
        }
      }
      run.bankConflicts += std::max<int64_t>(*max_element(load) - 1, 0);
    }
  }

  /// The place of a lane's `index`th element in a matrix access.
  int64_t locate(const Addresses &rows, bool isTransposed, int64_t lane,
                 int64_t index) const {
    int64_t perRegister = 4 / elementBytes;
    int64_t matrix = index / perRegister;
    int64_t row = lane / 4;
    int64_t column = lane % 4 * perRegister + index % perRegister;
    if (isTransposed)
      std::swap(row, column);
    return rows[8 * matrix + row] + column;
  }

  void execute(const SharedTransfer &transfer, const SharedAccess &access,
               int64_t warp, Registers &registers, bool isStore) {
    using Kind = SharedTransfer::Kind;
    bool isMatrix = transfer.kind != Kind::Vector;
    int64_t numSlots = access.slots.size();
    int64_t bytes = numSlots * elementBytes;
    int64_t width = isMatrix ? 16 / elementBytes : numSlots;
    Addresses addresses = getAddresses(transfer, access, warp, width);
    int64_t numOff = count(addresses, kUndefined);
    if (16 % bytes || (isMatrix && (bytes < 4 || numOff % 32))) {
      run.fault = "no instruction has this shape";
      return;
    }
    countConflicts(ArrayRef(addresses).take_front(isMatrix ? 2 * bytes : 32),
                   width);
    for (int64_t lane = 0; lane < 32; ++lane) {
      for (int64_t i = 0; i < numSlots && addresses[lane] != kUndefined; ++i) {
        int64_t &cell = buffer.at(
            isMatrix ? locate(addresses, transfer.kind != Kind::Matrix, lane, i)
                     : addresses[lane] + i);
        int64_t &slot = registers[warp * 32 + lane].at(access.slots[i]);
        if (isStore && cell != kUndefined)
          run.fault = "two stores race";
        (isStore ? cell : slot) = isStore ? slot : cell;
      }
    }
  }

  int64_t elementBytes;
  std::vector<int64_t> buffer;
  PlanRun run;
};
} // namespace

PlanRun mlir::fuse::runPlan(const SharedPlan &plan, const Layout &from,
                            const Layout &to, int64_t elementBits) {
  SharedMemory memory{(elementBits + 7) / 8, {}, {}};
  Registers source = getElements(from);
  Registers result(to.getNumThreads(),
                   std::vector<int64_t>(to.getNumSlots(), kUndefined));
  for (auto [stores, loads] :
       zip_equal(plan.stores.rounds, plan.loads.rounds)) {
    memory.buffer.assign(plan.bufferElements, kUndefined);
    for (const SharedAccess &access : stores)
      for (int64_t warp = 0; warp < from.getNumWarps(); ++warp)
        memory.execute(plan.stores, access, warp, source, /*isStore=*/true);
    for (const SharedAccess &access : loads)
      for (int64_t warp = 0; warp < to.getNumWarps(); ++warp)
        memory.execute(plan.loads, access, warp, result, /*isStore=*/false);
  }
  if (memory.run.fault.empty())
    memory.run.fault = compare(result, to);
  return memory.run;
}
