//===- AlgebraTest.cpp - The algebra against sets of elements -------------===//
//
// Each operation is applied to a random layout, and separately to each element
// that each thread holds.
//
//===----------------------------------------------------------------------===//

#include "Samples.h"

#include "fuse-mlir/Layout/Tiling.h"

#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

#include <set>

using namespace llvm;
using namespace mlir::fuse;

namespace {
using Point = SmallVector<int64_t>;

struct Sample {
  explicit Sample(uint64_t seed) : random(seed), layout(draw()) {}

  Layout draw() {
    Point shape(1 + random.below(3));
    for (int64_t &size : shape)
      size = random.pick({1, 2, 3, 4, 6, 8, 12, 16});
    return getRandomLayout(random, shape, random.pick({1, 2, 3, 4, 6, 32}));
  }

  Random random;
  Layout layout;
  int64_t dim = random.below(layout.getRank());
  int64_t thread = random.below(layout.getNumThreads());
};
} // namespace

static constexpr uint64_t kNumSamples = 1000;

static std::set<Point> getHeld(const Layout &layout, int64_t thread) {
  std::set<Point> held;
  for (int64_t slot : seq(layout.getNumSlots())) {
    int64_t element = layout.getElement(thread, slot);
    Point point;
    for (auto [size, stride] :
         zip(layout.getShape(), getRowMajorStrides(layout.getShape())))
      point.push_back(element / stride % size);
    held.insert(point);
  }
  return held;
}

/// What the sample's thread holds, edited by `edit`, which may drop a point.
static std::set<Point> editHeld(const Sample &sample,
                                function_ref<bool(Point &)> edit) {
  std::set<Point> edited;
  for (Point point : getHeld(sample.layout, sample.thread))
    if (edit(point))
      edited.insert(point);
  return edited;
}

TEST(Algebra, EachElementHasAsManyHoldersAsTheReplicationSays) {
  for (uint64_t seed : seq(kNumSamples / 10)) {
    Layout layout = Sample(seed).layout;
    Point holders(layout.getNumElements());
    for (int64_t thread : seq(layout.getNumThreads())) {
      for (int64_t slot : seq(layout.getNumSlots())) {
        int64_t element = layout.getElement(thread, slot);
        ASSERT_EQ(layout.findSlot(element), slot);
        if (holders[element]++ == 0)
          ASSERT_EQ(layout.findThread(element), thread);
      }
    }
    ASSERT_EQ(holders, Point(holders.size(), layout.getReplication()));
  }
}

TEST(Algebra, ReduceDropsACoordinate) {
  for (uint64_t seed : seq(kNumSamples)) {
    Sample s(seed);
    ASSERT_EQ(getHeld(s.layout.reduce(s.dim), s.thread),
              editHeld(s, [&](Point &point) {
                point.erase(point.begin() + s.dim);
                return true;
              }));
  }
}

TEST(Algebra, BroadcastIsUndoneByCollapse) {
  for (uint64_t seed : seq(kNumSamples)) {
    Sample s(seed);
    Point smaller(s.layout.getShape());
    smaller[s.dim] = 1;
    Layout source = s.layout.collapse(smaller);
    Layout result =
        source.broadcast(s.layout.getShape(), s.random.pick({1, 4}));
    ASSERT_EQ(cantFail(Layout::get(result.getShape(), result.getDigits())),
              result);
    ASSERT_EQ(result.collapse(smaller), source);
  }
}

TEST(Algebra, TransposePermutesCoordinates) {
  for (uint64_t seed : seq(kNumSamples)) {
    Sample s(seed);
    Point permutation = to_vector(seq(s.layout.getRank()));
    s.random.shuffle(permutation);
    ASSERT_EQ(getHeld(s.layout.transpose(permutation), s.thread),
              editHeld(s, [&](Point &point) {
                Point old = point;
                for (auto [coordinate, dim] : zip(point, permutation))
                  coordinate = old[dim];
                return true;
              }));
  }
}

TEST(Algebra, ReshapeKeepsElementsAndComesBack) {
  for (uint64_t seed : seq(kNumSamples)) {
    Sample s(seed);
    Point shape(s.layout.getShape());
    s.random.shuffle(shape);
    Layout reshaped = s.layout.reshape(shape);
    for (int64_t slot : seq(s.layout.getNumSlots()))
      ASSERT_EQ(reshaped.getElement(s.thread, slot),
                s.layout.getElement(s.thread, slot));
    ASSERT_EQ(reshaped.reshape(s.layout.getShape()), s.layout);
  }
}

TEST(Algebra, SliceKeepsThePointsInside) {
  int64_t numProper = 0;
  for (uint64_t seed : seq(kNumSamples * 4)) {
    Sample s(seed);
    int64_t whole = s.layout.getShape()[s.dim];
    int64_t offset = s.random.below(whole);
    int64_t size = 1 + s.random.below(whole - offset);
    std::optional<Layout> slice = s.layout.slice(s.dim, offset, size);
    if (!slice)
      continue;
    numProper += size < whole;
    ASSERT_EQ(getHeld(*slice, s.thread), editHeld(s, [&](Point &point) {
                point[s.dim] -= offset;
                return point[s.dim] >= 0 && point[s.dim] < size;
              }));
  }
  EXPECT_GT(numProper, 100);
}

TEST(Algebra, RunLengthIsTheLongestAlignedRunInAThread) {
  for (uint64_t seed : seq(kNumSamples / 4)) {
    Sample s(seed);
    // Reshaping covers layouts that are not tiled.
    Point shape(s.layout.getShape());
    s.random.shuffle(shape);
    Layout layout = s.layout.reshape(shape);
    int64_t stride = getRowMajorStrides(shape)[s.dim];
    auto holdsRuns = [&](int64_t length) {
      return all_of(seq(layout.getNumElements()), [&](int64_t element) {
        int64_t start = element - element / stride % length * stride;
        return layout.findThread(element) == layout.findThread(start);
      });
    };
    int64_t length = layout.getRunLength(s.dim);
    ASSERT_EQ(shape[s.dim] % length, 0);
    ASSERT_TRUE(holdsRuns(length));
    if (layout.isTiled() && shape[s.dim] % (2 * length) == 0)
      ASSERT_FALSE(holdsRuns(2 * length));
  }
}

TEST(Algebra, SlotOrderDoesNotChangeOwners) {
  for (uint64_t seed : seq(kNumSamples)) {
    Sample s(seed);
    SmallVector<Digit> digits(s.layout.getDigits());
    auto slots = MutableArrayRef(digits).take_back(
        s.layout.getDigits(Owner::Slot).size());
    s.random.shuffle(slots);
    Layout other = cantFail(Layout::get(s.layout.getShape(), digits));
    ASSERT_TRUE(other.hasSameOwners(s.layout));
    ASSERT_EQ(other.hashOwners(), s.layout.hashOwners());
    for (auto [slot, from] : enumerate(other.getSlotMap(s.layout)))
      ASSERT_EQ(other.getElement(s.thread, slot),
                s.layout.getElement(s.thread, from));
  }
}

TEST(Algebra, EveryTiledLayoutHasASpelling) {
  for (uint64_t seed : seq(kNumSamples * 4)) {
    Layout layout = Sample(seed).layout;
    Tiling tiling = Tiling::describe(layout);
    ASSERT_EQ(toString(tiling.verify()), "");
    ASSERT_EQ(cantFail(tiling.apply(layout.getShape())), layout);
  }
  Layout scalar = Layout::getRowMajor({}, 3);
  EXPECT_EQ(cantFail(Tiling::describe(scalar).apply({})), scalar);
}

TEST(Algebra, BlockedLayoutsFitAnyShape) {
  for (int64_t numWarps : seq_inclusive<int64_t>(1, kMaxWarps)) {
    for (int64_t size : {1, 7, 100, 192, 4096}) {
      Layout layout = Layout::getRowMajor({3, size}, numWarps);
      ASSERT_EQ(cantFail(Layout::get({3, size}, layout.getDigits())), layout);
      ASSERT_EQ(layout.getNumWarps(), numWarps);
      ASSERT_TRUE(layout.isTiled());
    }
  }
}

TEST(Algebra, RejectsDigitsThatOverlapOrLeaveGaps) {
  auto getError = [](int64_t slotStride) {
    return toString(
        Layout::get({64}, {{Owner::Lane, 32, 1}, {Owner::Slot, 2, slotStride}})
            .takeError());
  };
  EXPECT_EQ(getError(32), "");
  EXPECT_EQ(getError(16), "digits overlap: those below cover 32 elements, but "
                          "the next has stride 16");
  EXPECT_EQ(getError(64), "digits leave a gap: those below cover 32 elements, "
                          "but the next has stride 64");
}
