//===- DriverTest.cpp - What the runtime asks of the driver ---------------===//

#include "ScaleCall.h"

#include "fuse-mlir/Runtime/Device.h"

#include <gmock/gmock.h>

#include <latch>
#include <thread>

using namespace test;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

struct Driver : testing::Test, ScaleCall {
  void SetUp() override {
    ASSERT_EQ(describe(fuseSelectDriver(FUSE_FAKE_DRIVER)), "ok");
    context = FakeDriver::enterNewContext();
    driver.clear();
    driver.acceptsCubins = true;
    driver.liveResources = 0;
    driver.capability = 86;
  }

  FakeDriver &driver = FakeDriver::get();
  CUcontext context = nullptr;
};

TEST_F(Driver, AfterInitARunOnlyEnqueuesOnItsStream) {
  ASSERT_EQ(fuseInit(&fuse_library), FuseSuccess);
  driver.clear();
  ASSERT_EQ(run(), FuseSuccess);
  ASSERT_EQ(run(), FuseSuccess);
  EXPECT_THAT(driver.calls,
              ElementsAre("cuMemsetD8Async stream 7",
                          "cuFuncSetAttribute 65536", "cuLaunchKernel stream 7",
                          "cuMemsetD8Async stream 7",
                          "cuLaunchKernel stream 7"));
}

TEST_F(Driver, InitPrefersTheCubinAndWaitsForConstants) {
  ASSERT_EQ(fuseInit(&fuse_library), FuseSuccess);
  EXPECT_THAT(driver.calls,
              ElementsAre("cuModuleLoadData cubin", "cuModuleGetFunction",
                          "cuMemAlloc", "cuMemcpyHtoD",
                          "cuStreamSynchronize stream 0"));
}

TEST_F(Driver, PtxServesWhenTheCubinIsRefused) {
  driver.acceptsCubins = false;
  ASSERT_EQ(run(), FuseSuccess);
  EXPECT_THAT(driver.calls, Contains("cuModuleLoadData PTX"));
}

TEST_F(Driver, AModuleThatCannotLoadNamesBothChips) {
  driver.acceptsCubins = false;
  driver.failingCall = 0;
  EXPECT_THAT(describe(run()),
              HasSubstr("compiled for sm_80 on Fake GPU (sm_86)"));
}

TEST_F(Driver, AChipThatIsTooOldIsSaidToBe) {
  driver.capability = 75;
  driver.failingFunction = "cuModuleLoadData=218";
  EXPECT_THAT(describe(run()), HasSubstr("(sm_75): fuse needs sm_80 or newer"));
}

TEST_F(Driver, ALibraryOrAModuleOfAnotherVersionIsRefused) {
  FuseLibrary library = fuse_library;
  ++library.abiVersion;
  EXPECT_EQ(fuseInit(&library), FuseIncompatibleLibrary);
  EXPECT_THAT(fuseLastError(), HasSubstr("the library has ABI version 2"));

  static FuseModule head = {FUSE_MODULE_MAGIC, 2, {}, {}, {}};
  const FuseModule *modules[] = {&head};
  library = fuse_library;
  library.modules = modules;
  EXPECT_EQ(fuseInit(&library), FuseIncompatibleLibrary);
  EXPECT_THAT(fuseLastError(), HasSubstr("a module has ABI version 2"));

  head = {FUSE_MODULE_MAGIC, FUSE_ABI_VERSION, {}, {1 << 30, 1}, {}};
  EXPECT_EQ(fuseInit(&library), FuseIncompatibleLibrary);
  EXPECT_THAT(fuseLastError(), HasSubstr("a module is damaged"));
  EXPECT_EQ(describe(run()), "ok");
}

TEST_F(Driver, ADeviceWithoutMemoryPoolsAllocatesAndWaits) {
  void *data = nullptr;
  driver.failingFunction = "Async=801";
  ASSERT_EQ(fuseAllocateAsync(&data, 64, stream), FuseSuccess);
  ASSERT_EQ(fuseFreeAsync(data, stream), FuseSuccess);
  EXPECT_THAT(
      driver.calls,
      ElementsAre("cuMemAlloc", "cuStreamSynchronize stream 7", "cuMemFree"));
}

/// The second word of the map of a matrix of bytes.
uint64_t encodeMap(int64_t rows, int64_t columns, int64_t stride) {
  const void *map =
      fuseEncodeTensorMap(256, 1, 8, 128, 2, rows, stride, columns, int64_t(1));
  EXPECT_EQ(describe(fuseTakeStatus()), "ok");
  return static_cast<const CUtensorMap *>(map)->opaque[1];
}

TEST_F(Driver, TheStrideOfASingleRowDoesNotReachTma) {
  encodeMap(1, 100, 1);
  EXPECT_THAT(driver.calls, ElementsAre("cuTensorMapEncodeTiled stride 112"));
}

TEST_F(Driver, OnlySmallMapsOnBlackwellAreMended) {
  constexpr uint64_t untouched = UINT64_MAX;
  driver.capability = 90;
  EXPECT_EQ(encodeMap(1023, 128, 128), untouched);
  driver.capability = 100;
  FakeDriver::enterNewContext();
  EXPECT_EQ(encodeMap(1023, 128, 128), untouched - (1 << 21));
  EXPECT_EQ(encodeMap(1024, 128, 128), untouched);
}

TEST_F(Driver, EachContextLoadsOnce) {
  ASSERT_EQ(run(), FuseSuccess);
  FakeDriver::enterNewContext();
  ASSERT_EQ(run(), FuseSuccess);
  cuCtxSetCurrent(context);
  ASSERT_EQ(run(), FuseSuccess);
  EXPECT_THAT(driver.calls, Contains("cuModuleLoadData cubin").Times(2));
  EXPECT_THAT(driver.calls, Contains("cuMemAlloc").Times(2));
}

TEST_F(Driver, AThreadWithoutAContextGetsThePrimaryOne) {
  cuCtxSetCurrent(nullptr);
  ASSERT_EQ(run(), FuseSuccess);
  cuCtxGetCurrent(&context);
  EXPECT_NE(context, nullptr);
}

TEST_F(Driver, ConcurrentFirstCallsLoadOnce) {
  constexpr int numThreads = 8;
  std::latch start(numThreads);
  std::vector<std::jthread> threads(numThreads);
  for (std::jthread &thread : threads)
    thread = std::jthread([&] {
      ScaleCall call;
      cuCtxSetCurrent(context);
      start.arrive_and_wait();
      EXPECT_EQ(describe(call.run()), "ok");
    });
  threads.clear();
  EXPECT_THAT(driver.calls, Contains("cuModuleLoadData cubin").Times(1));
  EXPECT_THAT(driver.calls, Contains("cuMemAlloc").Times(1));
  EXPECT_THAT(driver.calls,
              Contains("cuLaunchKernel stream 7").Times(numThreads));
}

TEST_F(Driver, DestroyReleasesAllAndTheLibraryStaysUsable) {
  ASSERT_EQ(run(), FuseSuccess);
  ASSERT_EQ(fuseDestroy(&fuse_library), FuseSuccess);
  EXPECT_EQ(driver.liveResources, 0);
  ASSERT_EQ(run(), FuseSuccess);
  EXPECT_EQ(driver.liveResources, 2);
}

TEST_F(Driver, UnloadingLeavesTheDriverAloneUntilTheNextInit) {
  ASSERT_EQ(run(), FuseSuccess);
  driver.clear();
  fuseUnload(&fuse_library);
  EXPECT_THAT(driver.calls, ElementsAre());
  ASSERT_EQ(fuseInit(&fuse_library), FuseSuccess);
  EXPECT_THAT(driver.calls, Contains("cuModuleLoadData cubin"));
  EXPECT_EQ(driver.liveResources, 2);
}

TEST_F(Driver, AnUnloadedLibraryIsReleasedOnlyAfterItsLastRun) {
  ASSERT_EQ(run(), FuseSuccess);
  fuseUnload(&fuse_library);
  driver.clear();
  ASSERT_EQ(fuseInit(&fuse_library), FuseSuccess);
  driver.calls.resize(3);
  EXPECT_THAT(driver.calls,
              ElementsAre("cuCtxSynchronize", "cuModuleUnload", "cuMemFree"));
}

TEST_F(Driver, AFailureOfAnyOneCallIsReportedAndHarmsNoLaterRun) {
  driver.acceptsCubins = false;
  auto runAndCheck = [&] {
    FuseStatus status = run();
    return status == FuseSuccess ? check() : status;
  };
  ASSERT_EQ(runAndCheck(), FuseSuccess);
  std::vector<std::string> calls = driver.calls;
  ASSERT_EQ(fuseDestroy(&fuse_library), FuseSuccess);

  for (size_t index = 0; index < calls.size(); ++index) {
    SCOPED_TRACE(calls[index]);
    driver.clear();
    driver.failingCall = index;
    EXPECT_EQ(runAndCheck(), FuseDriverError);
    EXPECT_THAT(fuseLastError(),
                AllOf(HasSubstr(calls[index].substr(0, calls[index].find(' '))),
                      HasSubstr("CUDA_ERROR_OUT_OF_MEMORY")));
    EXPECT_EQ(describe(runAndCheck()), "ok");
    EXPECT_EQ(fuseDestroy(&fuse_library), FuseSuccess);
    EXPECT_EQ(driver.liveResources, 0);
  }
}

TEST_F(Driver, AFailedLaunchNamesKernelArgumentsAndDevice) {
  ASSERT_EQ(run(), FuseSuccess);
  driver.clear();
  driver.failingCall = 1;
  EXPECT_EQ(describe(run()),
            "cuLaunchKernel failed with CUDA_ERROR_OUT_OF_MEMORY for kernel "
            "'scale_rows' (grid [2, 1, 1], block [4, 1, 1], 65536 bytes of "
            "shared memory) in @scale(tensor<2x4xf32>, f32) on Fake GPU "
            "(sm_86)");
}

TEST_F(Driver, CheckReportsTheFlagsOfTheLastRunOnly) {
  ASSERT_EQ(run(), FuseSuccess);
  static_cast<char *>(workspace)[1] = 1;
  EXPECT_EQ(check(), FuseAssertionFailed);
  EXPECT_THAT(fuseLastError(), HasSubstr("model.mlir:7:9: x holds a NaN"));
  ASSERT_EQ(run(), FuseSuccess);
  EXPECT_EQ(check(), FuseSuccess);
}

TEST_F(Driver, AFailureOutsideARunIsKeptUntilTaken) {
  const char *ptx = ".version 7.0";
  testing::internal::CaptureStderr();
  mgpuLaunchKernel(mgpuModuleGetFunction(ptx, "k"), (int64_t(1) << 32) + 1, 1,
                   1, 32, 1, 1, 0, stream, nullptr, nullptr, 0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("limits"));
  driver.clear();
  mgpuMemcpy(memory, memory + 8, 4, stream);
  EXPECT_THAT(driver.calls, ElementsAre());

  EXPECT_EQ(describe(run()), "ok");
  EXPECT_THAT(describe(fuseTakeStatus()), HasSubstr("grid [4294967297, 1, 1]"));
  EXPECT_EQ(fuseTakeStatus(), FuseSuccess);
  mgpuModuleUnload(ptx);
}

TEST_F(Driver, AProcessHasOneDriver) {
  EXPECT_EQ(fuseSelectDriver("auto"), FuseSuccess);
  EXPECT_THAT(describe(fuseSelectDriver("sim")), HasSubstr("already uses"));
}

} // namespace
