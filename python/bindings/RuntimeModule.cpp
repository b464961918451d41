//===- RuntimeModule.cpp - fuse_mlir._runtime -----------------------------===//
//
// Needs neither MLIR nor LLVM. _runtime.pyi documents what it defines.
//
//===----------------------------------------------------------------------===//

#include "Call.h"

#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <cstring>
#include <dlfcn.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace fuse::python;
using namespace fuse::runtime;
using namespace nb::literals;

namespace {
class Library {
public:
  explicit Library(const nb::bytes &path)
      : handle(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
    if (!handle)
      throw Error(FuseIncompatibleLibrary, dlerror());
    library = static_cast<const FuseLibrary *>(
        dlsym(handle.get(), FUSE_LIBRARY_SYMBOL));
    if (!library)
      throw Error(FuseIncompatibleLibrary, "fuse did not compile it");
    checkAbiVersion("it", library->abiVersion);
  }
  const FuseLibrary &get() const { return *library; }

private:
  std::unique_ptr<void, int (*)(void *)> handle;
  const FuseLibrary *library;
};

struct Entry {
  const FuseEntry &get() const { return library->get().entries[index]; }

  std::shared_ptr<Library> library;
  int64_t index;
};
} // namespace

/// Names in the source may be any bytes.
static nb::str decode(const std::string &text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"));
}

static void translate(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error &error) {
    constexpr const char *names[] = {"Error", "ArgumentError",
                                     "FailedAssertion", "DriverError",
                                     "LibraryError"};
    nb::object type = nb::module_::import_("fuse_mlir._errors")
                          .attr(names[error.getStatus()]);
    PyErr_SetObject(type.ptr(), decode(error.what()).ptr());
  }
}

static nb::tuple toTuple(std::span<const int64_t> values) {
  return nb::tuple(nb::cast(std::vector(values.begin(), values.end())));
}

/// 1 is CUDA's other name for the default stream.
static Stream toStream(uintptr_t number) {
  return reinterpret_cast<Stream>(number == 1 ? 0 : number);
}

static nb::object callArrayHelper(const char *name, auto... arguments) {
  return nb::module_::import_("fuse_mlir._arrays").attr(name)(arguments...);
}

static nb::object exportArray(DeviceArray &array, std::optional<int64_t> stream,
                              std::optional<std::pair<int, int>> maxVersion,
                              std::optional<std::pair<int, int>> device,
                              std::optional<bool> copy) {
  auto [kind, ordinal] = array.getTensor().device;
  if (copy.value_or(false) ||
      (device && *device != std::pair<int, int>(kind, ordinal)))
    throw nb::buffer_error("a DeviceArray is exported only where it lies; use "
                           "its numpy() for a copy");
  std::optional<Stream> consumer;
  if (stream != -1)
    consumer = toStream(stream.value_or(0));
  return array.lend(consumer, maxVersion && maxVersion->first >= 1);
}

static void bindDeviceArray(nb::module_ &module) {
  nb::class_<DeviceArray>(
      module, "DeviceArray",
      "A dense array in device memory, which DLPack can share.")
      .def_prop_ro("shape",
                   [](DeviceArray &self) { return toTuple(self.getSizes()); })
      .def_prop_ro("dtype",
                   [](DeviceArray &self) {
                     DLDataType dtype = self.getTensor().dtype;
                     return callArrayHelper("get_dtype", dtype.code,
                                            dtype.bits);
                   })
      .def_prop_ro("address",
                   [](DeviceArray &self) {
                     return reinterpret_cast<uintptr_t>(self.getTensor().data);
                   })
      .def_prop_ro("stream",
                   [](DeviceArray &self) {
                     return reinterpret_cast<uintptr_t>(self.getStream());
                   })
      .def("numpy",
           [](nb::handle self) { return callArrayHelper("download", self); })
      .def("__repr__",
           [](DeviceArray &self) {
             return "<DeviceArray " + toString(self.getTensor()) + ">";
           })
      .def("__dlpack_device__",
           [](DeviceArray &self) {
             auto [kind, ordinal] = self.getTensor().device;
             return std::pair<int, int>(kind, ordinal);
           })
      .def("__dlpack__", exportArray, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(),
           "copy"_a = nb::none());

  module.def("upload", [](uintptr_t host, const std::vector<int64_t> &sizes,
                          uint8_t code, uint8_t bits) {
    auto array = std::make_shared<DeviceArray>(DLDataType{code, bits, 1}, sizes,
                                               nullptr);
    array->upload(reinterpret_cast<void *>(host));
    return array;
  });
  module.def("download", [](DeviceArray &array, uintptr_t host) {
    array.download(reinterpret_cast<void *>(host));
  });
}

static nb::object viewOnHost(nb::handle object) {
  std::optional<BorrowedTensor> found = BorrowedTensor::inspect(object);
  if (!found || !found->isOnHost())
    return nb::none();
  auto *borrowed = new BorrowedTensor(std::move(*found));
  nb::capsule owner(borrowed, [](void *pointer) noexcept {
    delete static_cast<BorrowedTensor *>(pointer);
  });
  const DLTensor &tensor = borrowed->acquire(nullptr);
  if (tensor.dtype.lanes != 1)
    throw nb::buffer_error("its elements are vectors");
  size_t rank = tensor.ndim;
  return nb::make_tuple(
      owner, reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset,
      borrowed->isReadOnly(), toTuple({tensor.shape, rank}),
      toTuple({tensor.strides, tensor.strides ? rank : 0}), tensor.dtype.code,
      tensor.dtype.bits);
}

static nb::list getModules(const Library &library) {
  nb::list modules;
  for (const void *start :
       std::span(library.get().modules, library.get().numModules)) {
    FuseModule head;
    std::memcpy(&head, start, sizeof head);
    const auto *bytes = static_cast<const char *>(start);
    modules.append(
        nb::make_tuple(decode(bytes + head.ptx.offset),
                       nb::bytes(bytes + head.cubin.offset, head.cubin.size)));
  }
  return modules;
}

static nb::list describeParameters(const Entry &self) {
  const FuseEntry &entry = self.get();
  nb::list parameters;
  for (int64_t slot = 0; slot < entry.numArguments + entry.numResults; ++slot) {
    Parameter parameter = Parameter::atSlot(entry, slot);
    parameters.append(nb::make_tuple(decode(parameter.getLabel()),
                                     parameter.isOnHost(),
                                     parameter.isWritten()));
  }
  return parameters;
}

static void bindLibrary(nb::module_ &module) {
  nb::class_<Entry>(module, "Entry")
      .def_prop_ro("name", [](Entry &self) { return decode(self.get().name); })
      .def_prop_ro("signature",
                   [](Entry &self) { return decode(toString(self.get())); })
      .def_prop_ro("arity", [](Entry &self) { return self.get().numArguments; })
      .def_prop_ro("parameters", describeParameters)
      .def(
          "call",
          [](Entry &self, const nb::tuple &arguments, const nb::tuple &outputs,
             std::optional<uintptr_t> stream, std::optional<bool> waits) {
            return call(
                self.library->get(), self.index, arguments, outputs,
                {stream ? std::optional(toStream(*stream)) : std::nullopt,
                 waits});
          },
          "arguments"_a, "outputs"_a, "stream"_a.none(), "waits"_a.none());

  nb::class_<Library>(module, "Library")
      .def(nb::init<const nb::bytes &>())
      .def_prop_ro("chip", [](Library &self) { return self.get().chip; })
      .def_prop_ro("modules", getModules)
      .def("list_entries",
           [](const std::shared_ptr<Library> &self) {
             std::vector<Entry> entries(self->get().numEntries);
             for (size_t index = 0; index < entries.size(); ++index)
               entries[index] = {self, int64_t(index)};
             return entries;
           })
      .def(
          "init", [](Library &self) { check(fuseInit(&self.get())); },
          nb::call_guard<nb::gil_scoped_release>());
}

NB_MODULE(_runtime, module) {
  // PyTorch keeps compiled graphs past the end of the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bindDeviceArray(module);
  bindLibrary(module);
  module.def("view_on_host", viewOnHost, nb::arg().none());
  module.def("select_device", [](const nb::bytes &name) {
    check(fuseSelectDriver(name.c_str()));
  });
  module.def("describe_device", [] {
    FuseDeviceInfo info;
    check(fuseGetDeviceInfo(&info));
    return nb::make_tuple(decode(info.name), info.device.device_id,
                          bool(info.isSimulator));
  });
}
