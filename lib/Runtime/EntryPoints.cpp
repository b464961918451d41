//===- EntryPoints.cpp - What a library's C functions forward to ----------===//

#include "Call.h"
#include "Context.h"
#include "Status.h"

#include <algorithm>
#include <utility>

using namespace fuse::runtime;

static const FuseLibrary &checkLibrary(const FuseLibrary *library) {
  if (!library)
    throw Error(FuseInvalidArgument, "the library is null");
  checkAbiVersion("the library", library->abiVersion);
  return *library;
}

static const FuseEntry &getEntry(const FuseLibrary *library, int64_t index) {
  if (index < 0 || index >= checkLibrary(library).numEntries)
    throw Error(FuseInvalidArgument, "the library has no entry point ", index);
  return library->entries[index];
}

static Call &getThreadsCall() {
  static thread_local Call call;
  return call;
}

/// Runs the core function and throws the first failure of what it called. A
/// failure that other generated code left on this thread stays kept.
static void enqueue(const FuseEntry &entry, const Call &call, void *workspace,
                    void *stream) {
  if (entry.numAssertionFlags)
    Driver::get().cuMemsetD8Async(toDevicePointer(workspace), 0,
                                  entry.numAssertionFlags,
                                  static_cast<CUstream>(stream));

  KeptFailure &kept = KeptFailure::get();
  KeptFailure outer = std::exchange(kept, {std::nullopt, /*isAwaited=*/true});
  int32_t status =
      entry.core(call.getArguments(), call.getResults(), workspace, stream);
  if (std::optional<Error> error = std::exchange(kept, outer).error)
    throw Error(*error);
  call.checkStatus(status);
}

FuseStatus fuseInit(const FuseLibrary *library) {
  return toStatus([&] {
    checkLibrary(library);
    Context::getCurrent().load(*library);
  });
}

FuseStatus fuseDestroy(const FuseLibrary *library) {
  return toStatus([&] {
    checkLibrary(library);
    Context::getCurrent().unload(*library);
  });
}

void fuseUnload(const FuseLibrary *library) {
  if (library->abiVersion == FUSE_ABI_VERSION)
    Context::forEach([&](Context &context) { context.forget(*library); });
}

FuseStatus fuseGetShapes(const FuseLibrary *library, int64_t entry,
                         const DLTensor *arguments, int64_t numArguments,
                         int64_t *resultSizes, int64_t *workspaceBytes) {
  return toStatus([&] {
    Call &call = getThreadsCall();
    call.bindArguments(getEntry(library, entry), arguments, numArguments);
    if (resultSizes)
      std::ranges::copy(call.getResultSizes(), resultSizes);
    if (workspaceBytes)
      *workspaceBytes = call.getWorkspaceBytes();
  });
}

FuseStatus fuseRun(const FuseLibrary *library, int64_t entry,
                   const DLTensor *arguments, int64_t numArguments,
                   const DLTensor *results, int64_t numResults, void *workspace,
                   int64_t workspaceBytes, void *stream) {
  return toStatus([&] {
    const FuseEntry &callee = getEntry(library, entry);
    Call &call = getThreadsCall();
    call.bindArguments(callee, arguments, numArguments);
    call.bindResults(results, numResults);
    Context &context = Context::getCurrent();
    call.checkMemory(context.getDeviceOrdinal(), workspace, workspaceBytes);
    context.load(*library);
    try {
      enqueue(callee, call, workspace, stream);
    } catch (const Error &error) {
      if (error.getStatus() != FuseDriverError)
        throw;
      throw error.with(" in ", call.describe(), " on ",
                       context.describeDevice());
    }
  });
}

/// Waits for the stream and returns the assertion flags.
static std::vector<uint8_t> readFlags(const FuseEntry &entry,
                                      const void *workspace, CUstream stream) {
  if (entry.numAssertionFlags && !workspace)
    throw Error(FuseInvalidArgument, "checking @", entry.name,
                " needs the workspace of its run");
  const Driver &driver = Driver::get();
  Context &context = Context::getCurrent();
  std::vector<uint8_t> flags(entry.numAssertionFlags);
  try {
    // A copy to pageable memory has finished when the call returns.
    if (!flags.empty())
      driver.cuMemcpyDtoHAsync(flags.data(), toDevicePointer(workspace),
                               flags.size(), stream);
    driver.cuStreamSynchronize(stream);
  } catch (const Error &error) {
    throw error.with(" while waiting for @", entry.name, " on ",
                     context.describeDevice());
  }
  return flags;
}

FuseStatus fuseCheck(const FuseLibrary *library, int64_t entry,
                     const void *workspace, void *stream) {
  return toStatus([&] {
    const FuseEntry &callee = getEntry(library, entry);
    std::vector<uint8_t> flags =
        readFlags(callee, workspace, static_cast<CUstream>(stream));
    int64_t count = std::min(callee.numAssertionFlags, callee.numAssertions);
    for (int64_t index = 0; index < count; ++index)
      if (flags[index])
        throw Error(FuseAssertionFailed, "assertion failed on the device in @",
                    callee.name, ": ", callee.assertions[index]);
  });
}

void *fuseGetConstant(const void *data, int64_t bytes) {
  return unlessFailed([&] {
    return reinterpret_cast<void *>(
        Context::getCurrent().getConstant({data, bytes}));
  });
}

// A copy would wait for the host's memory to be read, and a graph would capture
// its address. Setting memory needs neither.
void fuseSetScalar(void *device, uint64_t bits, int64_t bytes, void *stream) {
  unlessFailed([&] {
    const Driver &driver = getBoundDriver();
    CUdeviceptr to = toDevicePointer(device);
    auto *queue = static_cast<CUstream>(stream);
    if (bytes == 1)
      driver.cuMemsetD8Async(to, uint8_t(bits), 1, queue);
    else if (bytes == 2)
      driver.cuMemsetD16Async(to, uint16_t(bits), 1, queue);
    else
      for (int64_t done = 0; done < bytes; done += 4)
        driver.cuMemsetD32Async(to + done, uint32_t(bits >> (8 * done)), 1,
                                queue);
  });
}

void fuseSynchronize(void *stream) {
  keepingFailure([&] {
    getBoundDriver().cuStreamSynchronize(static_cast<CUstream>(stream));
  });
}
