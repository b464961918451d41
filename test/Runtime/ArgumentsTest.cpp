//===- ArgumentsTest.cpp - What a call is checked for ---------------------===//

#include "ScaleCall.h"

#include "fuse-mlir/Runtime/Device.h"

#include <gmock/gmock.h>

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace {

struct Arguments : testing::Test, ScaleCall {
  void SetUp() override {
    ASSERT_EQ(describe(fuseSelectDriver(FUSE_FAKE_DRIVER)), "ok");
    FakeDriver::enterNewContext();
    FakeDriver::get().clear();
  }

  /// Also checks that the driver was never reached.
  static void expectRefusal(FuseStatus status, const char *message) {
    EXPECT_EQ(status, FuseInvalidArgument);
    EXPECT_THAT(describe(status), HasSubstr(message));
    EXPECT_THAT(FakeDriver::get().calls, IsEmpty());
  }

  static FuseStatus runEntry(Entry entry, DLTensor argument,
                             std::vector<DLTensor> results) {
    return fuseRun(&fuse_library, entry, &argument, 1, results.data(),
                   results.size(), nullptr, 0, nullptr);
  }
};

TEST_F(Arguments, ShapesNeedNoDeviceData) {
  sizes[0] = 5;
  x.data = nullptr;
  int64_t got[2] = {}, bytes = 0;
  ASSERT_EQ(
      fuseGetShapes(&fuse_library, Scale, arguments.data(), 2, got, &bytes),
      FuseSuccess);
  EXPECT_THAT(got, ElementsAre(5, 4));
  EXPECT_EQ(bytes, scaleWorkspaceBytes);
}

TEST_F(Arguments, Count) {
  numArguments = 1;
  expectRefusal(run(), "@scale(tensor<?x4xf32>, f32) -> (tensor<?x4xf32>) has "
                       "2 arguments, but the call has 1");
}

TEST_F(Arguments, ElementType) {
  x.dtype = {kDLBfloat, 16, 1};
  expectRefusal(run(), "argument 0 (%x) of @scale must be tensor<?x4xf32>, but "
                       "is tensor<2x4xbf16>: the element type differs");
}

TEST_F(Arguments, Rank) {
  x.ndim = 1;
  expectRefusal(run(), "the rank is 1, not 2");
}

TEST_F(Arguments, StaticSize) {
  sizes[1] = 5;
  expectRefusal(run(), "dimension 1 is 5, not 4");
}

TEST_F(Arguments, ImpossibleSizes) {
  sizes[0] = -1;
  expectRefusal(run(), "dimension 0 is negative");
  sizes[0] = INT64_MAX / 8;
  expectRefusal(run(), "does not fit in 63 bits");
}

TEST_F(Arguments, ResultSize) {
  resultSizes[0] = 3;
  expectRefusal(run(), "result 0 of @scale must have sizes [2, 4]");
}

TEST_F(Arguments, TensorOnTheHost) {
  x.device = {kDLCPU, 0};
  expectRefusal(run(), "(%x) of @scale must be in CUDA device memory");
}

TEST_F(Arguments, TensorOnAnotherDevice) {
  result.device = {kDLCUDA, 1};
  expectRefusal(run(), "result 0 of @scale is on CUDA device 1");
}

TEST_F(Arguments, ScalarOnTheDevice) {
  arguments[1].device = {kDLCUDA, 0};
  expectRefusal(run(), "(%factor) of @scale is a scalar");
}

TEST_F(Arguments, NullData) {
  x.data = nullptr;
  expectRefusal(run(), "(%x) of @scale has a null data pointer");
}

TEST_F(Arguments, EmptyTensorsNeedNoMemoryAndNoLaunch) {
  sizes[0] = resultSizes[0] = 0;
  x.data = result.data = nullptr;
  EXPECT_EQ(describe(run()), "ok");
  EXPECT_THAT(FakeDriver::get().calls, Each(Not(HasSubstr("cuLaunchKernel"))));
}

TEST_F(Arguments, PaddedOrPermutedStrides) {
  int64_t padded[] = {8, 1}, permuted[] = {1, 2};
  x.strides = padded;
  expectRefusal(run(), "has stride 8 in dimension 0");
  x.strides = permuted;
  expectRefusal(run(), "it must be dense and row-major");
}

TEST_F(Arguments, TheStrideOfAUnitDimensionIsFree) {
  int64_t strides[] = {99, 1};
  sizes[0] = resultSizes[0] = 1;
  x.strides = strides;
  EXPECT_EQ(describe(run()), "ok");
}

TEST_F(Arguments, AlignmentCountsTheByteOffset) {
  x.byte_offset = 4;
  expectRefusal(run(), "(%x) of @scale must be aligned to 16 bytes, but is "
                       "aligned only to 4");
  x.data = memory + 3;
  EXPECT_EQ(describe(run()), "ok");
}

TEST_F(Arguments, Workspace) {
  workspaceBytes = 15;
  expectRefusal(run(), "needs a workspace of 16 bytes, but has 15");
  workspaceBytes = 16;
  workspace = memory + 129;
  expectRefusal(run(), "the workspace of @scale must be aligned");
  workspace = memory + 4;
  expectRefusal(run(), "the workspace is written, but overlaps argument 0");
}

TEST_F(Arguments, ADonorMayBeItsResultButNotOverlapIt) {
  result.data = memory + 4;
  expectRefusal(run(),
                "result 0 of @scale is written, but overlaps argument 0");
  result.data = memory;
  EXPECT_EQ(describe(run()), "ok");
}

TEST_F(Arguments, OverlapsAreFoundInEveryArrangement) {
  int64_t shape[] = {1, 2, 4};
  auto overlap = [](int a, int b) { return std::abs(a - b) < 8; };
  for (int in = 0; in <= 20; in += 4)
    for (int first = 0; first <= 20; first += 4)
      for (int second = 0; second <= 20; second += 4) {
        bool isWrong =
            overlap(in, first) || overlap(in, second) || overlap(first, second);
        EXPECT_EQ(runEntry(CopyF32, onDevice(memory + in, 3, shape),
                           {onDevice(memory + first, 3, shape),
                            onDevice(memory + second, 3, shape)}),
                  isWrong ? FuseInvalidArgument : FuseSuccess)
            << in << " " << first << " " << second;
      }
}

TEST_F(Arguments, DeclaredStridesMustMatch) {
  int64_t shape[] = {2, 3}, span = 12;
  expectRefusal(runEntry(DumpPadded, onDevice(memory + 2, 2, shape),
                         {onDevice(memory + 64, 1, &span)}),
                "(%view) of @dump_padded has stride 1 in dimension 1");
}

TEST_F(Arguments, ADynamicOffsetAbsorbsMisalignment) {
  int64_t shape[] = {2, 3}, span = 3 + 6;
  memory[7] = 42;
  ASSERT_EQ(describe(runEntry(DumpAny, onDevice(memory + 7, 2, shape),
                              {onDevice(memory + 64, 1, &span)})),
            "ok");
  EXPECT_EQ(memory[64 + 3], 42);
}

TEST_F(Arguments, AFailedShapeAssertionIsAStatus) {
  sizes[0] = resultSizes[0] = 13;
  EXPECT_EQ(run(), FuseAssertionFailed);
  EXPECT_STREQ(fuseLastError(),
               "assertion failed in @scale(tensor<13x4xf32>, f32): "
               "model.mlir:3:5: unlucky row count");
}

TEST_F(Arguments, AnotherAbiVersionIsRefused) {
  FuseLibrary future = fuse_library;
  ++future.abiVersion;
  EXPECT_EQ(fuseInit(&future), FuseIncompatibleLibrary);
  EXPECT_THAT(fuseLastError(), HasSubstr("compile it again"));
}

} // namespace
