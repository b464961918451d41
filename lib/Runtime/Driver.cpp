//===- Driver.cpp - The CUDA driver API, through dlopen -------------------===//

#include "Driver.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <mutex>

using namespace fuse::runtime;

static constexpr const char *cudaLibrary = "libcuda.so.1";
static constexpr const char *simulatorLibrary = "libfuse_sim.so";

static std::atomic<const Driver *> loadedDriver;
static std::mutex loadMutex;

DriverSymbol::DriverSymbol(const Driver &driver, const char *name)
    : driver(driver), name(name), address(dlsym(driver.library, name)) {}

void *DriverSymbol::getAddress() const {
  if (!address)
    throw Error(FuseDriverError, driver.path, " has no function ", name,
                ": it is too old, or not a CUDA driver");
  return address;
}

void DriverSymbol::fail(CUresult result) const {
  throw DriverError(result,
                    concat(name, " failed with ", driver.describe(result)));
}

static void *openLibrary(const std::string &path) {
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw Error(FuseDriverError, "cannot load the driver: ", dlerror());
  return library;
}

Driver::Driver(std::string path)
    : path(std::move(path)), library(openLibrary(this->path)) {
  CUdevice device;
  cuInit(0);
  cuDeviceGet(&device, 0);
  if (cuDriverGetVersion)
    cuDriverGetVersion(&version);
}

std::string Driver::describe(CUresult result) const {
  const char *name = nullptr;
  if (!cuGetErrorName || cuGetErrorName.attempt(result, &name))
    return concat("CUDA error ", int(result));
  const char *meaning = nullptr;
  if (!cuGetErrorString || cuGetErrorString.attempt(result, &meaning))
    return name;
  return concat(name, " (", meaning, ")");
}

static std::string getLibraryPath(const std::string &choice) {
  if (choice == "cuda")
    return cudaLibrary;
  if (choice == "sim") {
    Dl_info self;
    if (!dladdr(&loadedDriver, &self))
      return simulatorLibrary;
    return std::filesystem::path(self.dli_fname)
        .replace_filename(simulatorLibrary);
  }
  if (choice.find('/') == std::string::npos)
    throw Error(FuseInvalidArgument, "unknown device '", choice,
                "': choose auto, cuda, sim or the path of a driver");
  return choice;
}

/// Whether there is a driver that fails, rather than no driver or no device.
static bool isBreakdown(const Error &error) {
  const auto *failure = dynamic_cast<const DriverError *>(&error);
  return failure && failure->result != CUDA_ERROR_NO_DEVICE &&
         failure->result != CUDA_ERROR_STUB_LIBRARY;
}

const Driver *Driver::load(const std::string &choice) {
  if (choice != "auto")
    return new Driver(getLibraryPath(choice));
  try {
    return load("cuda");
  } catch (const Error &noGpu) {
    try {
      const Driver *simulator = load("sim");
      if (isBreakdown(noGpu))
        std::fprintf(stderr, "fuse: warning: using the simulator, because %s\n",
                     noGpu.what());
      return simulator;
    } catch (const Error &noSimulator) {
      throw Error(FuseDriverError, "there is neither a GPU (", noGpu.what(),
                  ") nor the simulator (", noSimulator.what(), ")");
    }
  }
}

void Driver::select(const std::string &choice) {
  std::scoped_lock lock(loadMutex);
  const Driver *driver = loadedDriver;
  if (!driver)
    loadedDriver = load(choice);
  else if (choice != "auto" && getLibraryPath(choice) != driver->path)
    throw Error(FuseInvalidArgument, "cannot select device '", choice,
                "': this process already uses ", driver->path);
}

const Driver &Driver::get() {
  if (!loadedDriver) {
    const char *choice = std::getenv("FUSE_DEVICE");
    select(choice && *choice ? choice : "auto");
  }
  return *loadedDriver;
}
