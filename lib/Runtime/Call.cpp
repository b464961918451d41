//===- Call.cpp - One call of an entry point, checked ---------------------===//

#include "Call.h"

#include "fuse-mlir/Runtime/Error.h"

#include <algorithm>
#include <cstdlib>

using namespace fuse::runtime;

static std::span<const int64_t> getSizes(const DLTensor &tensor) {
  return {tensor.shape, size_t(tensor.ndim)};
}

static bool isEmpty(const DLTensor &tensor) {
  return std::ranges::count(getSizes(tensor), 0) > 0;
}

static uintptr_t getFirstElement(const DLTensor &tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

template <typename... Parts>
static Error invalid(const Parameter &parameter, const Parts &...parts) {
  return Error(FuseInvalidArgument, parameter.getLabel(), " ", parts...);
}

//===----------------------------------------------------------------------===//
// Types and strides
//===----------------------------------------------------------------------===//

/// A stride that no element depends on may be anything: frameworks differ.
static void resolveStrides(const Parameter &parameter, const DLTensor &tensor,
                           std::span<int64_t> strides) {
  const int64_t *declared = parameter.type.strides;
  int64_t dense = 1;
  for (int dim = tensor.ndim - 1; dim >= 0; --dim) {
    int64_t given = tensor.strides ? tensor.strides[dim] : dense;
    int64_t wanted = declared ? declared[dim] : dense;
    strides[dim] = wanted == FUSE_DYNAMIC ? given : wanted;
    if (given != strides[dim] && tensor.shape[dim] > 1 && !isEmpty(tensor))
      throw invalid(parameter, "has stride ", given, " in dimension ", dim,
                    " of ", toString(tensor), ", but needs ", wanted,
                    declared ? "" : ": it must be dense and row-major");
    dense *= tensor.shape[dim];
  }
}

/// Kernels are compiled for an aligned base, with the offset beside it.
static int64_t resolveOffset(const FuseValueType &type, uintptr_t first) {
  if (type.offset != FUSE_DYNAMIC)
    return type.offset;
  return first % FUSE_BUFFER_ALIGNMENT / getElementBytes(type.dtype);
}

void Call::bind(const DLTensor &tensor) {
  Parameter parameter = getParameter(values.size());
  parameter.checkType(tensor);

  // Space was reserved, so that earlier values' strides stay where they are.
  strides.resize(strides.size() + tensor.ndim);
  std::span<int64_t> own = std::span(strides).last(tensor.ndim);
  resolveStrides(parameter, tensor, own);

  uintptr_t first = getFirstElement(tensor);
  int64_t offset = resolveOffset(parameter.type, first);
  uintptr_t base = first - offset * getElementBytes(tensor.dtype);
  tensors.push_back(&tensor);
  values.push_back(
      {reinterpret_cast<void *>(base), offset, tensor.shape, own.data()});
}

static void checkOnHost(const Parameter &parameter, const DLTensor &tensor) {
  DLDeviceType kind = tensor.device.device_type;
  if (kind != kDLCPU && kind != kDLCUDAHost)
    throw invalid(parameter, "is a scalar, so it must be in host memory");
  if (!tensor.data)
    throw invalid(parameter, "has a null data pointer");
}

void Call::bindArguments(const FuseEntry &newEntry, const DLTensor *arguments,
                         int64_t count) {
  entry = &newEntry;
  checkCount(*entry, "argument", entry->numArguments, arguments ? count : 0);
  tensors.clear();
  values.clear();
  strides.clear();
  resultSizes.resize(sumRanks(entry->results, entry->numResults));
  strides.reserve(sumRanks(entry->arguments, entry->numArguments) +
                  resultSizes.size());

  for (int64_t index = 0; index < entry->numArguments; ++index) {
    bind(arguments[index]);
    if (Parameter parameter = getParameter(index); parameter.isOnHost())
      checkOnHost(parameter, arguments[index]);
  }
  checkStatus(entry->shape(values.data(), resultSizes.data(), &workspaceBytes));
  auto isNegative = [](int64_t size) { return size < 0; };
  if (workspaceBytes < 0 || std::ranges::any_of(resultSizes, isNegative))
    throw Error(FuseInvalidArgument, "a size is negative in ", describe());
}

void Call::bindResults(const DLTensor *results, int64_t count) {
  checkCount(*entry, "result", entry->numResults, results ? count : 0);
  const int64_t *nextSize = resultSizes.data();
  for (int64_t index = 0; index < entry->numResults; ++index) {
    const DLTensor &tensor = results[index];
    bind(tensor);
    std::span<const int64_t> wanted(nextSize, tensor.ndim);
    if (!std::ranges::equal(getSizes(tensor), wanted))
      throw invalid(Parameter::result(*entry, index), "must have sizes ",
                    toString(wanted), " for these arguments, but is ",
                    toString(tensor));
    nextSize += tensor.ndim;
  }
}

std::string Call::describe() const {
  std::string text = concat("@", entry->name, "(");
  for (int64_t index = 0; index < entry->numArguments; ++index) {
    Parameter parameter = getParameter(index);
    text += index ? ", " : "";
    text += parameter.isOnHost() ? toString(parameter.type)
                                 : toString(*tensors[index]);
  }
  return text + ")";
}

void Call::checkStatus(int32_t status) const {
  if (status == 0)
    return;
  bool isKnown = status > 0 && status <= entry->numAssertions;
  throw Error(FuseAssertionFailed, "assertion failed in ", describe(), ": ",
              isKnown ? entry->assertions[status - 1] : "(no message)");
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static void checkOnDevice(const Parameter &parameter, const DLTensor &tensor,
                          int device) {
  auto [kind, ordinal] = tensor.device;
  if (kind != kDLCUDA && kind != kDLCUDAManaged)
    throw invalid(parameter, "must be in CUDA device memory, but ",
                  kind == kDLCPU
                      ? "is on the host"
                      : concat("has DLPack device type ", int(kind)));
  if (kind == kDLCUDA && ordinal != device)
    throw invalid(parameter, "is on CUDA device ", ordinal,
                  ", but the current context is on device ", device);
  if (!tensor.data)
    throw invalid(parameter, "has a null data pointer");
}

static void checkAligned(const Parameter &parameter, const FuseValue &value) {
  uintptr_t excess =
      reinterpret_cast<uintptr_t>(value.data) % FUSE_BUFFER_ALIGNMENT;
  if (excess == 0)
    return;
  int64_t needed = parameter.type.offset == FUSE_DYNAMIC
                       ? getElementBytes(parameter.type.dtype)
                       : FUSE_BUFFER_ALIGNMENT;
  throw invalid(parameter, "must be aligned to ", needed,
                " bytes, but is aligned only to ", excess & -excess);
}

/// Whether each dimension steps over all that the finer ones span. Without
/// that, two elements may share an address.
static bool hasDistinctElements(const FuseValue &value, int rank) {
  for (int dim = 0; dim < rank; ++dim) {
    int64_t stride = std::abs(value.strides[dim]), finerSpan = 0;
    for (int other = 0; other < rank; ++other)
      if (other != dim && std::abs(value.strides[other]) <= stride)
        finerSpan += std::abs(value.strides[other]) * (value.sizes[other] - 1);
    if (value.sizes[dim] > 1 && stride <= finerSpan)
      return false;
  }
  return true;
}

void Call::addRegion(size_t slot) {
  Parameter parameter = getParameter(slot);
  const DLTensor &tensor = *tensors[slot];
  const FuseValue &value = values[slot];
  int64_t bytes = getElementBytes(tensor.dtype);
  uintptr_t begin = getFirstElement(tensor), end = begin + bytes;
  for (int dim = 0; dim < tensor.ndim; ++dim) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(value.strides[dim],
                               (value.sizes[dim] - 1) * bytes, &reach))
      throw invalid(parameter, "spans more than 63 bits of addresses");
    (reach < 0 ? begin : end) += reach;
  }
  if (parameter.isResult && parameter.type.strides &&
      !hasDistinctElements(value, tensor.ndim))
    throw invalid(parameter, "overlaps itself: its strides are ",
                  toString({value.strides, size_t(tensor.ndim)}));
  regions.push_back({begin, end, slot, parameter.isWritten()});
}

void Call::addWorkspace(const void *workspace, int64_t givenBytes) {
  if (workspaceBytes == 0)
    return;
  if (!workspace || givenBytes < workspaceBytes)
    throw Error(FuseInvalidArgument, describe(), " needs a workspace of ",
                workspaceBytes, " bytes, but has ", workspace ? givenBytes : 0);
  auto begin = reinterpret_cast<uintptr_t>(workspace);
  if (begin % FUSE_BUFFER_ALIGNMENT)
    throw Error(FuseInvalidArgument, "the workspace of @", entry->name,
                " must be aligned to ", FUSE_BUFFER_ALIGNMENT, " bytes");
  regions.push_back({begin, begin + workspaceBytes, std::nullopt, true});
}

/// Whether the result is the very buffer of the argument that may be donated
/// to it.
bool Call::isDonation(size_t resultSlot) const {
  int donor = getParameter(resultSlot).type.donor;
  if (donor < 0)
    return false;
  const DLTensor &argument = *tensors[donor], &result = *tensors[resultSlot];
  return getFirstElement(argument) == getFirstElement(result) &&
         std::ranges::equal(getSizes(argument), getSizes(result)) &&
         std::equal(values[donor].strides, values[donor].strides + result.ndim,
                    values[resultSlot].strides);
}

/// Sweeps upwards, comparing each region with the earlier ones that reach
/// furthest.
void Call::checkOverlaps() {
  auto getLabel = [&](const Region &region) {
    return region.slot ? getParameter(*region.slot).getLabel()
                       : "the workspace";
  };
  std::ranges::sort(regions, {}, &Region::begin);
  const Region *furthest = nullptr, *furthestWritten = nullptr;
  for (const Region &region : regions) {
    const Region *rival = region.isWritten ? furthest : furthestWritten;
    if (rival && region.begin < rival->end)
      throw Error(FuseInvalidArgument,
                  getLabel(region.isWritten ? region : *rival),
                  " is written, but overlaps ",
                  getLabel(region.isWritten ? *rival : region));
    if (!furthest || region.end > furthest->end)
      furthest = &region;
    if (region.isWritten)
      furthestWritten = &region;
  }
}

void Call::checkMemory(int device, const void *workspace, int64_t givenBytes) {
  regions.clear();
  for (size_t slot = 0; slot < values.size(); ++slot) {
    Parameter parameter = getParameter(slot);
    if (parameter.isOnHost() || isEmpty(*tensors[slot]))
      continue;
    checkOnDevice(parameter, *tensors[slot], device);
    checkAligned(parameter, values[slot]);
    addRegion(slot);
    // The result stands for both, so nothing else may overlap the donor.
    if (parameter.isResult && isDonation(slot))
      std::erase_if(regions, [&](const Region &region) {
        return region.slot == size_t(parameter.type.donor);
      });
  }
  addWorkspace(workspace, givenBytes);
  checkOverlaps();
}
