//===- ExplainCast.cpp - A plan in words ----------------------------------===//

#include "Atoms.h"

#include "fuse-mlir/Layout/Pictures.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::fuse;

static std::string describe(Holder holder, int64_t size) {
  if (holder.isSlot())
    return "slot";
  return formatv("{0} / {1} % {2}", holder.isLane() ? "lane" : "warp",
                 holder.divisor / (holder.isLane() ? 1 : kLanesPerWarp), size);
}

static void printMoves(raw_ostream &os, const Layout &from, const Layout &to) {
  if (from.isSplat() || to.isSplat())
    return;
  std::optional<Atoms> atoms = findAtoms(from, to);
  if (!atoms) {
    os << "  the layouts share no digits, so memory is row-major\n";
    return;
  }
  for (const Atom &atom : reverse(*atoms))
    if (atom.from != atom.to)
      os << formatv("  element / {0,-5} % {1} moves from {2,-13} to {3}\n",
                    atom.stride, atom.size, describe(atom.from, atom.size),
                    describe(atom.to, atom.size));
}

static void printExchange(raw_ostream &os, const ExchangePlan &plan) {
  int64_t selects = 0, shuffles = 0;
  for (const auto &step : plan.steps) {
    if (const auto *select = std::get_if<ExchangePlan::Select>(&step))
      selects += select->digit.size - 1;
    shuffles += std::holds_alternative<ExchangePlan::Shuffle>(step);
  }
  os << formatv(
      "each thread: selects {0}, shuffles {1}, elements per word {2}\n",
      selects, shuffles, plan.elementsPerWord);
}

static void printTransfer(raw_ostream &os, StringRef verb, StringRef prefix,
                          const SharedTransfer &transfer, int64_t bytes) {
  size_t count = 0;
  for (const std::vector<SharedAccess> &round : transfer.rounds)
    count += round.size();
  bytes *= transfer.rounds.front().front().slots.size();
  os << formatv("{0}: {1} x ", verb, count);
  if (transfer.kind == SharedTransfer::Kind::Vector)
    os << formatv("{0}.shared of {1} bytes", prefix, bytes);
  else
    os << formatv("{0}matrix.x{1}{2}", prefix, bytes / 4,
                  transfer.kind == SharedTransfer::Kind::Matrix ? ""
                                                                : ".trans");
  os << (transfer.swizzled.empty() ? "\n" : ", swizzled\n");
}

void mlir::fuse::explainCast(raw_ostream &os, const Layout &from,
                             const Layout &to, int64_t elementBits,
                             const SharedOptions &options) {
  auto [route, cost] = estimateCast(from, to, elementBits);
  os << formatv("cast {0}, cost {1}\n", describeRoute(route), cost);
  if (route == CastRoute::Nothing)
    return;
  printMoves(os, from, to);
  if (route != CastRoute::SharedMemory) {
    printExchange(os, planExchange(from, to, elementBits));
    if (route == CastRoute::Shuffles)
      os << formatv("shared memory would cost {0}\n",
                    estimateThroughShared(from, to, elementBits));
    return;
  }

  SharedPlan plan = planThroughShared(from, to, elementBits, options);
  int64_t bytes = getElementBytes(elementBits);
  os << formatv("buffer: {0} bytes, rounds {1}\n", plan.bufferElements * bytes,
                plan.getNumRounds());
  printTransfer(os, "stores", "st", plan.stores, bytes);
  printTransfer(os, "loads", "ld", plan.loads, bytes);
  if (std::optional<CastEstimate> other =
          estimateExchange(from, to, elementBits))
    os << formatv("shuffles would cost {0}\n", other->cost);
}
