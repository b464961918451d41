//===- CallBenchmark.cpp - What a call costs on top of the driver ---------===//

#include "ScaleCall.h"

#include "fuse-mlir/Runtime/Device.h"

#include <cstdio>
#include <ctime>

int main() {
  constexpr int numCalls = 2'000'000;
  test::FakeDriver::get().keepsCalls = false;
  test::ScaleCall call;
  FuseStatus status = fuseSelectDriver(FUSE_FAKE_DRIVER);
  std::clock_t start = std::clock();
  for (int done = 0; done < numCalls && status == FuseSuccess; ++done)
    status = call.run();
  if (status != FuseSuccess) {
    std::fprintf(stderr, "error: %s\n", fuseLastError());
    return 1;
  }
  std::printf("%.0f ns of CPU per call with two arguments, one result and one "
              "launch,\non a driver that does nothing\n",
              1e9 * double(std::clock() - start) / CLOCKS_PER_SEC / numCalls);
}
