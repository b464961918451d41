//===- Call.cpp - One call of a compiled function from Python -------------===//

#include "Call.h"

#include "Scalar.h"
#include "fuse-mlir/Runtime/Error.h"

#include <nanobind/stl/shared_ptr.h>

using namespace fuse::python;
using namespace fuse::runtime;

namespace {
/// An argument or a result.
struct Operand {
  nb::object object;
  DeviceArray *array = nullptr;
  std::optional<BorrowedTensor> borrowed;
  uint64_t scalar = 0;
};

/// Its "slots" number the arguments, and then the results.
class Call {
public:
  Call(const FuseLibrary &library, int64_t index, std::optional<Stream> stream)
      : library(library), index(index), entry(library.entries[index]),
        operands(entry.numArguments + entry.numResults),
        tensors(operands.size()), stream(stream) {}

  /// Returns false if a tensor is not on the device.
  bool inspect(const nb::tuple &arguments, const nb::tuple &outputs);
  void acquire();
  /// Returns the size of the workspace.
  int64_t placeResults();
  void run(int64_t workspaceBytes, bool waits);
  nb::tuple getResults() const;

private:
  Parameter getParameter(int64_t slot) const {
    return Parameter::atSlot(entry, slot);
  }
  bool inspect(int64_t slot, nb::handle object);
  void acquire(int64_t slot);
  bool isWritten(int64_t slot) const;

  const FuseLibrary &library;
  int64_t index;
  const FuseEntry &entry;
  std::vector<Operand> operands;
  std::vector<DLTensor> tensors;
  std::optional<Stream> stream;
};
} // namespace

/// Blames on `parameter` what another library raises in `body`.
static auto blaming(const Parameter &parameter, auto body) {
  auto blame = [&](const char *reason) {
    return Error(FuseInvalidArgument, parameter.getLabel(),
                 " cannot be used: ", reason);
  };
  try {
    return body();
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    throw blame(nb::str(error.value()).c_str());
  } catch (const nb::builtin_exception &error) {
    throw blame(error.what());
  }
}

bool Call::inspect(int64_t slot, nb::handle object) {
  Operand &operand = operands[slot];
  Parameter parameter = getParameter(slot);
  operand.object = nb::borrow(object);
  if (parameter.isOnHost()) {
    blaming(parameter,
            [&] { convertScalar(parameter, object, operand.scalar); });
    tensors[slot] = {&operand.scalar, {kDLCPU, 0}, 0, parameter.type.dtype,
                     nullptr,         nullptr,     0};
    return true;
  }
  if (nb::isinstance<DeviceArray>(object)) {
    operand.array = nb::cast<DeviceArray *>(object);
    // Uploads are on the default stream. They must not draw a call away from
    // the stream on which another library will read the results.
    if (!stream && operand.array->getStream())
      stream = operand.array->getStream();
    return true;
  }
  operand.borrowed =
      blaming(parameter, [&] { return BorrowedTensor::inspect(object); });
  if (!operand.borrowed || operand.borrowed->isOnHost())
    return false;
  if (!operand.borrowed->isOnCuda())
    throw Error(FuseInvalidArgument, parameter.getLabel(),
                " is on a device that is neither the host nor a CUDA GPU");
  if (!stream)
    stream = operand.borrowed->getCurrentStream();
  return true;
}

bool Call::inspect(const nb::tuple &arguments, const nb::tuple &outputs) {
  checkCount(entry, "argument", entry.numArguments, arguments.size());
  if (!outputs.empty())
    checkCount(entry, "result", entry.numResults, outputs.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    if (!inspect(i, arguments[i]))
      return false;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (!outputs[i].is_none() && !inspect(entry.numArguments + i, outputs[i]))
      return false;
  return true;
}

bool Call::isWritten(int64_t slot) const {
  for (const FuseValueType &result : std::span(entry.results, entry.numResults))
    if (result.donor == slot)
      return true;
  return getParameter(slot).isWritten();
}

void Call::acquire(int64_t slot) {
  Operand &operand = operands[slot];
  if (operand.array) {
    operand.array->moveTo(*stream);
    tensors[slot] = operand.array->getTensor();
  } else if (operand.borrowed) {
    Parameter parameter = getParameter(slot);
    tensors[slot] =
        blaming(parameter, [&] { return operand.borrowed->acquire(*stream); });
    if (operand.borrowed->isReadOnly() && isWritten(slot))
      throw Error(FuseInvalidArgument, parameter.getLabel(),
                  " is written, but is read-only");
  }
}

void Call::acquire() {
  stream = stream.value_or(nullptr);
  for (size_t slot = 0; slot < operands.size(); ++slot)
    acquire(slot);
}

int64_t Call::placeResults() {
  std::span types(entry.results, entry.numResults);
  std::vector<int64_t> sizes(sumRanks(entry.results, entry.numResults));
  int64_t workspaceBytes = 0;
  check(fuseGetShapes(&library, index, tensors.data(), entry.numArguments,
                      sizes.data(), &workspaceBytes));

  int64_t slot = entry.numArguments;
  std::span<const int64_t> rest = sizes;
  for (const FuseValueType &type : types) {
    nb::object &result = operands[slot].object;
    if (!result.is_valid() && type.donor >= 0) {
      result = operands[type.donor].object;
      tensors[slot] = tensors[type.donor];
    } else if (!result.is_valid()) {
      auto array = std::make_shared<DeviceArray>(
          type.dtype, rest.first(type.rank), *stream);
      tensors[slot] = array->getTensor();
      result = nb::cast(std::move(array));
    }
    rest = rest.subspan(type.rank);
    ++slot;
  }
  return workspaceBytes;
}

void Call::run(int64_t workspaceBytes, bool waits) {
  nb::gil_scoped_release unlocked;
  void *workspace = nullptr;
  check(fuseAllocateAsync(&workspace, workspaceBytes, *stream));
  auto free = [&](void *data) { fuseFreeAsync(data, *stream); };
  std::unique_ptr<void, decltype(free)> owner(workspace, free);
  check(fuseRun(&library, index, tensors.data(), entry.numArguments,
                tensors.data() + entry.numArguments, entry.numResults,
                workspace, workspaceBytes, *stream));
  if (waits)
    check(fuseCheck(&library, index, workspace, *stream));
}

nb::tuple Call::getResults() const {
  auto results = nb::steal<nb::tuple>(PyTuple_New(entry.numResults));
  if (!results.is_valid())
    throw nb::python_error();
  for (int64_t i = 0; i < entry.numResults; ++i)
    PyTuple_SetItem(results.ptr(), i,
                    operands[entry.numArguments + i].object.inc_ref().ptr());
  return results;
}

nb::object fuse::python::call(const FuseLibrary &library, int64_t entry,
                              const nb::tuple &arguments,
                              const nb::tuple &outputs, CallOptions options) {
  Call call(library, entry, options.stream);
  if (!call.inspect(arguments, outputs))
    return nb::none();
  call.acquire();
  call.run(
      call.placeResults(),
      options.waits.value_or(library.entries[entry].numAssertionFlags > 0));
  return call.getResults();
}
