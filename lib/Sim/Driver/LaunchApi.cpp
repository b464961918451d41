//===- LaunchApi.cpp - Checking, running and reporting a launch -----------===//

#include "Driver/Context.h"
#include "Machine/Launch.h"
#include "Support/Bits.h"

#include <fstream>
#include <span>

using namespace fuse::sim;

static bool fitsWithin(Dim3 size, Dim3 most) {
  return size.volume() && size.x <= most.x && size.y <= most.y &&
         size.z <= most.z;
}

static void checkLimits(const Launch &launch) {
  const Kernel &kernel = launch.kernel;
  const ptx::LaunchBounds &bounds = kernel.bounds();
  auto refuse = [&](const auto &...reason) {
    fail(CUDA_ERROR_INVALID_VALUE, "cannot launch kernel '", kernel.name(),
         "': ", reason...);
  };
  if (!fitsWithin(launch.gridSize, Chip::maxGrid))
    refuse("the grid ", launch.gridSize, " is empty or exceeds ",
           Chip::maxGrid);
  if (!fitsWithin(launch.blockSize, Chip::maxBlock))
    refuse("the block ", launch.blockSize, " is empty or exceeds ",
           Chip::maxBlock);
  if (bounds.requiredThreads && launch.blockSize != bounds.requiredThreads)
    refuse("the block is ", launch.blockSize, ", but .reqntid says ",
           *bounds.requiredThreads);
  if (launch.blockSize.volume() > kernel.maxThreadsPerBlock())
    refuse("the block has ", launch.blockSize.volume(),
           " threads, but the limit is ", kernel.maxThreadsPerBlock());
  if (launch.dynamicSharedBytes > kernel.maxDynamicSharedBytes)
    refuse(launch.dynamicSharedBytes,
           " bytes of dynamic shared memory exceed its limit of ",
           kernel.maxDynamicSharedBytes,
           "; opt in to more with "
           "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES");
  unsigned warps = divideCeil(launch.blockSize.volume(), warpSize);
  if (kernel.entryRegisters() > Chip::maxRegistersFor(warps))
    fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "cannot launch kernel '",
         kernel.name(), "': its threads start with ", kernel.entryRegisters(),
         " registers, but ", warps, " warps can have only ",
         Chip::maxRegistersFor(warps));
}

static void requireSingleBlockClusters(Dim3 cluster) {
  if (cluster.volume() != 1)
    fail(CUDA_ERROR_NOT_SUPPORTED, "clusters of ", cluster,
         " blocks are not simulated");
}

/// Reads the `extra` form of cuLaunchKernel, with all arguments in one buffer.
static void unpackExtra(const Kernel &kernel, void **extra, Location packed) {
  const void *buffer = nullptr;
  size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
      buffer = extra[1];
    else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
      size = output(static_cast<size_t *>(extra[1]));
  }
  if (!buffer || size < kernel.parameterBytes)
    fail(CUDA_ERROR_INVALID_VALUE, "kernel '", kernel.name(), "' takes ",
         kernel.parameterBytes, " bytes of arguments, but got ",
         buffer ? size : 0);
  packed.assign(buffer, kernel.parameterBytes);
}

static Storage packArguments(const Kernel &kernel, void **arguments,
                             void **extra) {
  Storage packed;
  packed.resize(kernel.parameterBytes);
  if (kernel.parameterBytes == 0)
    return packed;
  if (!arguments == !extra)
    fail(CUDA_ERROR_INVALID_VALUE, "kernel '", kernel.name(),
         "' needs its arguments in exactly one of kernelParams and extra");
  if (extra)
    unpackExtra(kernel, extra, packed.start());
  else
    for (auto [offset, bytes] : kernel.parameters)
      (packed.start() + offset)
          .assign(&output(static_cast<char *>(*arguments++)), bytes);
  return packed;
}

static std::string toJson(Dim3 size) {
  return concat("[", size.x, ", ", size.y, ", ", size.z, "]");
}

static void appendReport(const Launch &launch, const Counters &counters) {
  // A PTX name has no character that JSON would need to escape.
  std::string line =
      concat(R"({"kernel": ")", launch.kernel.name(), R"(", "grid": )",
             toJson(launch.gridSize), R"(, "block": )",
             toJson(launch.blockSize), R"(, "shared_bytes": )",
             launch.kernel.staticSharedBytes + launch.dynamicSharedBytes);
  for (auto [name, field] : counterFields)
    line += concat(", \"", name, "\": ", counters.*field);
  std::ofstream file(launch.options.reportPath, std::ios::app);
  if (!(file << line + "}\n" << std::flush))
    fail(CUDA_ERROR_OPERATING_SYSTEM,
         "cannot append to FUSE_SIM_REPORT, which is '",
         launch.options.reportPath, "'");
}

/// A fault is printed at once but returned by later calls, as it is by a GPU
/// that runs the kernel after the launch has returned.
static void run(Context &context, const Launch &launch) {
  Counters counters;
  try {
    counters = launch.run();
  } catch (...) {
    context.stickyError = reportFailure();
    return;
  }
  if (!launch.options.reportPath.empty())
    appendReport(launch, counters);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *configuration,
                          CUfunction function, void **arguments, void **extra) {
  return withContext([&](Context &context) {
    const CUlaunchConfig &config = output(configuration);
    const Kernel &kernel = context.findKernel(function);
    context.checkStream(config.hStream);
    requireSingleBlockClusters(
        kernel.bounds().requiredCluster.value_or(Dim3()));
    for (const CUlaunchAttribute &attribute :
         std::span(config.attrs, config.numAttrs)) {
      const auto &[x, y, z] = attribute.value.clusterDim;
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        requireSingleBlockClusters({x, y, z});
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE &&
          attribute.value.cooperative)
        fail(CUDA_ERROR_NOT_SUPPORTED,
             "cooperative launches are not simulated");
    }
    Storage packed = packArguments(kernel, arguments, extra);
    Launch launch{
        kernel,
        {config.gridDimX, config.gridDimY, config.gridDimZ},
        {config.blockDimX, config.blockDimY, config.blockDimZ},
        config.sharedMemBytes,
        {windowOf(Space::Param), packed.size(), packed.start(), Space::Param},
        context.memory,
        context.options};
    checkLimits(launch);
    run(context, launch);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **arguments, void **extra) {
  CUlaunchConfig config{gridX,  gridY,       gridZ,  blockX,  blockY,
                        blockZ, sharedBytes, stream, nullptr, 0};
  return cuLaunchKernelEx(&config, function, arguments, extra);
}
