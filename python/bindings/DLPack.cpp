//===- DLPack.cpp - Tensors of other libraries ----------------------------===//

#include "DLPack.h"

#include "fuse-mlir/Runtime/Error.h"

using namespace fuse::python;
using fuse::runtime::check;
using namespace nb::literals;

namespace {
/// DLPackExchangeAPI: C functions that a library may offer in place of
/// `__dlpack__`. Only these tell its current stream.
struct ExchangeApi {
  uint32_t major, minor;
  const ExchangeApi *older;
  void *allocate;
  int (*exportTensor)(void *object, VersionedTensor **tensor);
  void *importTensor;
  void *viewTensor;
  int (*getCurrentStream)(DLDeviceType kind, int32_t ordinal, Stream *stream);
};

template <typename Managed>
constexpr const char *capsuleName =
    std::is_same_v<Managed, VersionedTensor> ? "dltensor_versioned"
                                             : "dltensor";
} // namespace

template <typename Managed>
static void release(void *pointer) {
  auto *managed = static_cast<Managed *>(pointer);
  if (managed->deleter)
    managed->deleter(managed);
}

static const ExchangeApi *findExchangeApi(nb::handle object) {
  nb::object capsule =
      nb::getattr(object.type(), "__dlpack_c_exchange_api__", nb::none());
  constexpr const char *name = "dlpack_exchange_api";
  if (!PyCapsule_IsValid(capsule.ptr(), name))
    return nullptr;
  const auto *api = static_cast<const ExchangeApi *>(
      PyCapsule_GetPointer(capsule.ptr(), name));
  while (api && api->major != 1)
    api = api->older;
  return api;
}

std::optional<BorrowedTensor> BorrowedTensor::inspect(nb::handle object) {
  BorrowedTensor borrowed;
  borrowed.object = object;
  if (const ExchangeApi *api = findExchangeApi(object)) {
    VersionedTensor *managed = nullptr;
    if (api->exportTensor(object.ptr(), &managed))
      throw nb::python_error();
    borrowed.own(managed);
    auto [kind, ordinal] = borrowed.device = managed->tensor.device;
    if (borrowed.isOnCuda() &&
        api->getCurrentStream(kind, ordinal, &borrowed.currentStream.emplace()))
      throw nb::python_error();
    return borrowed;
  }
  nb::object getDevice = nb::getattr(object, "__dlpack_device__", nb::none());
  if (getDevice.is_none())
    return std::nullopt;
  nb::object device = getDevice();
  borrowed.device = {DLDeviceType(int(nb::int_(device[0]))),
                     int(nb::int_(device[1]))};
  return borrowed;
}

void BorrowedTensor::own(VersionedTensor *managed) {
  owner = {managed, release<VersionedTensor>};
  if (managed->major != 1)
    throw nb::buffer_error("its version of DLPack is not 1");
  tensor = &managed->tensor;
  readOnly = managed->flags & VersionedTensor::readOnlyFlag;
}

/// The new name tells the capsule's destructor that the tensor is taken.
template <typename Managed>
static Managed *take(nb::handle capsule, const char *usedName) {
  if (!PyCapsule_IsValid(capsule.ptr(), capsuleName<Managed>))
    return nullptr;
  void *managed = PyCapsule_GetPointer(capsule.ptr(), capsuleName<Managed>);
  PyCapsule_SetName(capsule.ptr(), usedName);
  return static_cast<Managed *>(managed);
}

void BorrowedTensor::ownCapsule(nb::handle capsule) {
  if (auto *managed = take<VersionedTensor>(capsule, "used_dltensor_versioned"))
    return own(managed);
  auto *managed = take<DLManagedTensor>(capsule, "used_dltensor");
  if (!managed)
    throw nb::buffer_error("its __dlpack__ returned no tensor");
  owner = {managed, release<DLManagedTensor>};
  tensor = &managed->dl_tensor;
}

const DLTensor &BorrowedTensor::acquire(Stream stream) {
  if (tensor) {
    if (currentStream && *currentStream != stream)
      check(fuseWaitForStream(stream, *currentStream));
    return *tensor;
  }
  // The protocol forbids 0, and spells the default stream 1.
  nb::object number = nb::none();
  if (isOnCuda())
    number = nb::int_(stream ? reinterpret_cast<uintptr_t>(stream) : 1);
  nb::object method = object.attr("__dlpack__");
  try {
    ownCapsule(
        method("stream"_a = number, "max_version"_a = nb::make_tuple(1, 0)));
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
    ownCapsule(method("stream"_a = number));
  }
  return *tensor;
}

template <typename Managed>
static nb::object wrap(Managed managed, void *Managed::*manager,
                       std::shared_ptr<void> owner) {
  struct Export {
    Managed managed;
    std::shared_ptr<void> owner;
  };
  auto *exported = new Export{managed, std::move(owner)};
  exported->managed.*manager = exported;
  exported->managed.deleter = [](Managed *self) {
    delete reinterpret_cast<Export *>(self);
  };
  PyObject *capsule =
      PyCapsule_New(exported, capsuleName<Managed>, [](PyObject *self) {
        if (PyCapsule_IsValid(self, capsuleName<Managed>))
          release<Managed>(PyCapsule_GetPointer(self, capsuleName<Managed>));
      });
  if (capsule)
    return nb::steal(capsule);
  delete exported;
  throw nb::python_error();
}

nb::object fuse::python::createCapsule(const DLTensor &tensor,
                                       std::shared_ptr<void> owner,
                                       bool isVersioned) {
  if (isVersioned)
    return wrap(VersionedTensor{1, 0, nullptr, nullptr, 0, tensor},
                &VersionedTensor::manager, std::move(owner));
  return wrap(DLManagedTensor{tensor, nullptr, nullptr},
              &DLManagedTensor::manager_ctx, std::move(owner));
}
