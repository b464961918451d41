//===- CastPlanTest.cpp - Plans of casts, run on plain arrays -------------===//

#include "PlanRunner.h"
#include "Samples.h"

#include "fuse-mlir/Layout/Tiling.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "gtest/gtest.h"

#include <map>
#include <set>

using namespace llvm;
using namespace mlir::fuse;

using Kind = SharedTransfer::Kind;

static Layout getNamed(StringRef name, ArrayRef<int64_t> shape = {128, 128}) {
  int64_t runLength = 0;
  if (name.consume_front("strided_") && !name.getAsInteger(10, runLength))
    return cantFail(Layout::getStrided(shape, runLength, 4));
  return cantFail(Tiling::lookUp(name)->apply(shape));
}

/// The layouts of Inputs/tables.json that fit 128x128 and are spelled
/// differently.
static constexpr StringLiteral kNames[] = {"wgmma",
                                           "wgmma_acc_32bit",
                                           "wgmma_transposed",
                                           "wgmma_8bit",
                                           "wgmma_upcast_2x",
                                           "wgmma_upcast_4x",
                                           "mma_lhs_16bit_4x1",
                                           "mma_rhs_16bit_4x1",
                                           "mma_lhs_16bit_2x2",
                                           "mma_rhs_16bit_2x2",
                                           "mma_acc_2x2",
                                           "mma_lhs_16bit_1x4",
                                           "mma_rhs_16bit_1x4",
                                           "mma_acc_1x4",
                                           "mma_lhs_8bit_4x1",
                                           "mma_rhs_8bit_4x1",
                                           "mma_lhs_32bit_4x1",
                                           "mma_rhs_32bit_4x1",
                                           "tcgen05",
                                           "tcgen05_transposed",
                                           "tmem_native",
                                           "tmem_native_4",
                                           "strided_1",
                                           "strided_2",
                                           "strided_4",
                                           "strided_8"};

/// Whether each thread already holds what it needs.
static bool staysInThreads(const Layout &from, const Layout &to) {
  std::vector<int64_t> holder(from.getNumElements(), -1);
  auto getSlotOffsets = [](const Layout &layout) {
    return map_to_vector(seq(layout.getNumSlots()), [&](int64_t slot) {
      return layout.getSlotOffset(slot);
    });
  };
  auto held = getSlotOffsets(from), needed = getSlotOffsets(to);
  for (int64_t thread : seq(from.getNumThreads())) {
    int64_t *mine = &holder[from.getThreadOffset(thread)];
    for (int64_t offset : held)
      mine[offset] = thread;
    mine = &holder[to.getThreadOffset(thread)];
    if (any_of(needed, [&](int64_t offset) { return mine[offset] != thread; }))
      return false;
  }
  return true;
}

/// Runs the plan of the chosen route, and checks that the route is justified.
static PlanRun runChosenRoute(const Layout &from, const Layout &to,
                              int64_t bits, const SharedOptions &options) {
  auto [route, cost] = estimateCast(from, to, bits);
  EXPECT_EQ(route == CastRoute::Nothing, from == to);
  EXPECT_EQ(route <= CastRoute::Registers, staysInThreads(from, to));
  if (route == CastRoute::SharedMemory)
    return runPlan(planThroughShared(from, to, bits, options), from, to, bits);
  PlanRun run = runPlan(planExchange(from, to, bits), from, to);
  EXPECT_EQ(run.shuffles > 0, route == CastRoute::Shuffles);
  EXPECT_EQ(cost,
            (run.selects + run.shuffles * kShuffleCost) * (bits == 64 ? 2 : 1));
  return run;
}

class AllPairs : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Bits, AllPairs, testing::Values(16, 32));

TEST_P(AllPairs, AreRightAndFreeOfBankConflicts) {
  std::map<CastRoute, int> routes;
  for (StringRef source : kNames) {
    for (StringRef result : kNames) {
      if (source == result)
        continue;
      SCOPED_TRACE((source + " to " + result).str());
      Layout from = getNamed(source), to = getNamed(result);
      SharedOptions options;
      options.hasStoreMatrix = source < result;
      PlanRun run = runChosenRoute(from, to, GetParam(), options);
      ASSERT_EQ(run.fault, "");
      ASSERT_EQ(run.bankConflicts, 0);
      ++routes[estimateCast(from, to, GetParam()).route];
    }
  }

  EXPECT_EQ(sum_of(make_second_range(routes)), 650);
  EXPECT_EQ(routes.size(), 4U);
}

/// Random layouts of a random shape, for sizes in `sizes`. Half of the time the
/// second differs from the first in little, so that every route occurs.
static std::pair<Layout, Layout> getRandomPair(Random &random,
                                               ArrayRef<int64_t> sizes,
                                               ArrayRef<int64_t> warps) {
  int64_t shape[] = {random.pick(sizes), random.pick(sizes)};
  int64_t numWarps = random.pick(warps);
  Layout from = getRandomLayout(random, shape, numWarps);
  if (random.below(2))
    return {from, getRandomLayout(random, shape, numWarps)};
  SmallVector<Digit> digits;
  for (const Digit &digit : from.getDigits()) {
    int64_t size = digit.size;
    for (int64_t prime : getPrimeFactors(digit.size))
      digits.push_back({digit.owner, prime, digit.stride * (size /= prime)});
  }
  for (int swaps = random.below(6); swaps > 0; --swaps) {
    Digit &a = digits[random.below(digits.size())];
    Digit &b = digits[random.below(digits.size())];
    if (a.size == b.size && a.stride && b.stride)
      std::swap(a.stride, b.stride);
  }
  return {from, cantFail(Layout::get(shape, digits))};
}

static SharedOptions getRandomOptions(Random &random) {
  return {random.pick({0, 1000, 4096, 1 << 20}), random.below(4) > 0,
          random.below(2) > 0};
}

TEST(CastPlan, PowersOfTwoHaveNoBankConflicts) {
  std::set<Kind> kinds;
  for (uint64_t seed : seq(1500)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    auto [from, to] =
        getRandomPair(random, {2, 8, 16, 32, 64}, {1, 2, 4, 8, 16, 32});
    int64_t bits = random.pick({1, 8, 16, 32, 64});
    SharedOptions options = getRandomOptions(random);
    ASSERT_EQ(runChosenRoute(from, to, bits, options).fault, "");

    // The general route is right where it is not needed, too.
    SharedPlan plan = planThroughShared(from, to, bits, options);
    PlanRun run = runPlan(plan, from, to, bits);
    ASSERT_EQ(run.fault, "");
    ASSERT_EQ(run.bankConflicts, 0);
    ASSERT_LE(plan.bufferElements * ((bits + 7) / 8),
              std::max<int64_t>(options.budgetBytes, 128));
    kinds.insert(plan.loads.kind);
  }
  EXPECT_EQ(kinds.size(), 3U);
}

TEST(CastPlan, OddSizesAndAnyNumberOfWarps) {
  for (uint64_t seed : seq(640)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    auto [from, to] = getRandomPair(random, {1, 3, 10, 24, 31, 36, 64},
                                    {int64_t(1 + seed % 32), 3, 4, 6});
    if (from.isSplat())
      continue;
    int64_t bits = random.pick({1, 8, 16, 32, 64});
    SharedOptions options = getRandomOptions(random);
    ASSERT_EQ(runChosenRoute(from, to, bits, options).fault, "");
    SharedPlan plan = planThroughShared(from, to, bits, options);
    ASSERT_EQ(runPlan(plan, from, to, bits).fault, "");
  }
}

TEST(CastPlan, StridedLayoutsThatCutRows) {
  for (StringRef name : {"strided_1", "strided_3", "strided_4", "strided_6"}) {
    Layout strided = getNamed(name, {64, 24});
    Layout tiled = getNamed("wgmma", {64, 24});
    EXPECT_EQ(runChosenRoute(strided, tiled, 32, {}).fault, "");
    EXPECT_EQ(runChosenRoute(tiled, strided, 16, {1000}).fault, "");
  }
}

TEST(CastPlan, ASplatNeverMoves) {
  Layout splat = Layout::getSplat({128, 128}, 4), tiled = getNamed("wgmma");
  EXPECT_EQ(estimateCast(splat, tiled, 32).cost, 0);
  EXPECT_EQ(planExchange(splat, tiled, 32).steps.size(), 1U);
  EXPECT_EQ(planExchange(tiled, splat, 32).results.size(), 1U);
}

TEST(CastPlan, SmallElementsShareAShuffle) {
  Layout from = getNamed("wgmma", {64, 16});
  Layout to = getNamed("wgmma_upcast_2x", {64, 16});
  EXPECT_EQ(runChosenRoute(from, to, 32, {}).shuffles, 4);
  EXPECT_EQ(runChosenRoute(from, to, 16, {}).shuffles, 2);
  EXPECT_EQ(runChosenRoute(from, to, 8, {}).shuffles, 1);
}

TEST(CastPlan, OperandsOfMmaAreLoadedAsMatrices) {
  auto plan = [](StringRef to) {
    return planThroughShared(getNamed("strided_8", {32, 32}),
                             getNamed(to, {32, 32}), 16);
  };
  SharedPlan lhs = plan("mma_lhs_16bit_2x2");
  EXPECT_EQ(lhs.loads.kind, Kind::Matrix);
  EXPECT_EQ(lhs.loads.rounds[0][0].slots.size(), 8U);
  EXPECT_EQ(lhs.stores.rounds[0][0].slots.size(), 8U);
  EXPECT_EQ(plan("mma_rhs_16bit_2x2").loads.kind, Kind::TransposedMatrix);
}

TEST(CastPlan, AccumulatorsAreStoredAsMatricesWhereTheChipCan) {
  Layout from = getNamed("wgmma", {64, 16});
  Layout to = getNamed("strided_8", {64, 16});
  EXPECT_EQ(planThroughShared(from, to, 16, {4096, true, true}).stores.kind,
            Kind::Matrix);
  EXPECT_EQ(planThroughShared(from, to, 16).stores.kind, Kind::Vector);
}

TEST(CastPlan, RoundsOverSlotsNeedNoGuards) {
  SharedPlan plan = planThroughShared(getNamed("wgmma"),
                                      getNamed("mma_acc_1x4"), 32, {16384});
  ASSERT_EQ(plan.getNumRounds(), 4);
  for (const auto &round : concat<const std::vector<SharedAccess>>(
           plan.stores.rounds, plan.loads.rounds))
    for (const SharedAccess &access : round)
      EXPECT_FALSE(access.isGuarded);
}
