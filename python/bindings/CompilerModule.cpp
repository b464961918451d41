//===- CompilerModule.cpp - fuse_mlir._compiler ---------------------------===//
//
// Only over the C API. _compiler.pyi documents what it defines.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir-c/Compile.h"
#include "fuse-mlir-c/Dialect.h"
#include "fuse-mlir-c/Layout.h"
#include "mlir-c/Diagnostics.h"

#include <memory>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>
#include <string>

namespace nb = nanobind;

static MlirStringRef toRef(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

static void append(MlirStringRef piece, void *text) {
  static_cast<std::string *>(text)->append(piece.data, piece.length);
}

static nb::bytes toBytes(const std::string &text) {
  return nb::bytes(text.data(), text.size());
}

namespace {
/// Owns an object of the C API.
template <typename Handle, void (*destroy)(Handle)>
struct Owned {
  explicit Owned(Handle handle) : handle(handle) {}
  Owned(const Owned &) = delete;
  ~Owned() { destroy(handle); }

  Handle handle;
};
using Options = Owned<MlirFuseOptions, mlirFuseOptionsDestroy>;
using Layout = Owned<MlirFuseLayout, mlirFuseLayoutDestroy>;

struct Diagnostic {
  MlirDiagnosticSeverity severity;
  std::string message, file;
  int line = 0, column = 0;
};

/// A context that keeps its diagnostics, each followed by its notes. They may
/// come from any thread, but MLIR hands them over one at a time.
class Context {
public:
  explicit Context(bool usesThreads)
      : context(mlirContextCreateWithThreading(usesThreads)) {
    mlirContextAttachDiagnosticHandler(get(), keep, this, nullptr);
  }
  MlirContext get() const { return context.handle; }
  nb::list getDiagnostics() const;

private:
  static MlirLogicalResult keep(MlirDiagnostic diagnostic, void *self);

  std::vector<Diagnostic> diagnostics;
  Owned<MlirContext, mlirContextDestroy> context;
};
} // namespace

/// Finds the first place in a file that `location` names.
static bool locate(MlirLocation location, Diagnostic &diagnostic) {
  if (mlirLocationIsAName(location))
    return locate(mlirLocationNameGetChildLoc(location), diagnostic);
  if (mlirLocationIsACallSite(location))
    return locate(mlirLocationCallSiteGetCallee(location), diagnostic) ||
           locate(mlirLocationCallSiteGetCaller(location), diagnostic);
  if (mlirLocationIsAFused(location)) {
    std::vector<MlirLocation> parts(mlirLocationFusedGetNumLocations(location));
    mlirLocationFusedGetLocations(location, parts.data());
    for (MlirLocation part : parts)
      if (locate(part, diagnostic))
        return true;
  }
  if (!mlirLocationIsAFileLineColRange(location))
    return false;
  append(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)),
         &diagnostic.file);
  diagnostic.line = mlirLocationFileLineColRangeGetStartLine(location);
  diagnostic.column = mlirLocationFileLineColRangeGetStartColumn(location);
  return true;
}

MlirLogicalResult Context::keep(MlirDiagnostic diagnostic, void *self) {
  Diagnostic &kept = static_cast<Context *>(self)->diagnostics.emplace_back();
  kept.severity = mlirDiagnosticGetSeverity(diagnostic);
  mlirDiagnosticPrint(diagnostic, append, &kept.message);
  locate(mlirDiagnosticGetLocation(diagnostic), kept);
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(diagnostic); ++i)
    keep(mlirDiagnosticGetNote(diagnostic, i), self);
  return mlirLogicalResultSuccess();
}

nb::list Context::getDiagnostics() const {
  constexpr const char *severities[] = {"error", "warning", "note", "remark"};
  nb::list list;
  for (const auto &[severity, message, file, line, column] : diagnostics)
    list.append(nb::make_tuple(severities[severity], toBytes(message),
                               toBytes(file), line, column));
  return list;
}

static nb::tuple compile(const std::optional<nb::bytes> &contents,
                         const nb::bytes &name, const Options &options,
                         const nb::bytes &output) {
  Context context(/*usesThreads=*/true);
  std::string report;
  bool succeeded = false;
  MlirStringRef text = contents ? toRef(*contents) : MlirStringRef{},
                file = toRef(name), library = toRef(output);
  {
    nb::gil_scoped_release unlocked;
    mlirFuseConfigureContext(context.get());
    MlirModule module = contents ? mlirFuseParse(context.get(), text, file)
                                 : mlirFuseParseFile(context.get(), file);
    if (!mlirModuleIsNull(module)) {
      succeeded = mlirLogicalResultIsSuccess(mlirFuseCompileToLibrary(
          module, options.handle, library, append, &report));
      mlirModuleDestroy(module);
    }
  }
  return nb::make_tuple(succeeded, toBytes(report), context.getDiagnostics());
}

static void bindOptions(nb::module_ &module) {
  nb::class_<Options>(module, "Options")
      .def("__init__",
           [](Options *self, const nb::bytes &chip, bool fastMath,
              bool allowTf32, bool lineInfo, const nb::bytes &cudaHome) {
             MlirFuseOptions options =
                 (new (self) Options(mlirFuseOptionsCreate()))->handle;
             mlirFuseOptionsSetChip(options, toRef(chip));
             mlirFuseOptionsSetFastMath(options, fastMath);
             mlirFuseOptionsSetAllowTf32(options, allowTf32);
             mlirFuseOptionsSetLineInfo(options, lineInfo);
             mlirFuseOptionsSetCudaHome(options, toRef(cudaHome));
           })
      .def("list_compiler_files", [](Options &self) {
        nb::list files;
        mlirFuseForEachCompilerFile(
            self.handle,
            [](MlirStringRef path, void *list) {
              static_cast<nb::list *>(list)->append(
                  nb::bytes(path.data, path.length));
            },
            &files);
        return files;
      });
}

static nb::tuple resolveLayout(const nb::bytes &text,
                               const std::vector<int64_t> &shape,
                               int64_t numWarps) {
  Context context(/*usesThreads=*/false);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__fuse__(), context.get());
  MlirFuseLayout layout = {nullptr};
  MlirAttribute attribute = mlirAttributeParseGet(context.get(), toRef(text));
  if (!mlirAttributeIsNull(attribute))
    layout =
        mlirFuseLayoutCreate(mlirLocationUnknownGet(context.get()), attribute,
                             shape.size(), shape.data(), numWarps);
  return nb::make_tuple(
      mlirFuseLayoutIsNull(layout)
          ? nb::none()
          : nb::cast(new Layout(layout), nb::rv_policy::take_ownership),
      context.getDiagnostics());
}

static void bindLayout(nb::module_ &module) {
  nb::class_<Layout>(module, "Layout")
      .def_prop_ro(
          "warps",
          [](Layout &self) { return mlirFuseLayoutGetNumWarps(self.handle); })
      .def_prop_ro(
          "slots",
          [](Layout &self) { return mlirFuseLayoutGetNumSlots(self.handle); })
      .def("equals",
           [](Layout &self, Layout &other) {
             return mlirFuseLayoutEqual(self.handle, other.handle);
           })
      .def("get_element",
           [](Layout &self, int64_t thread, int64_t slot) {
             return mlirFuseLayoutGetElement(self.handle, thread, slot);
           })
      .def("find_holder",
           [](Layout &self, int64_t element) {
             return nb::make_tuple(
                 mlirFuseLayoutFindThread(self.handle, element),
                 mlirFuseLayoutFindSlot(self.handle, element));
           })
      .def("draw_table",
           [](Layout &self) {
             std::string text;
             mlirFuseLayoutPrintTable(self.handle, append, &text);
             return toBytes(text);
           })
      .def("draw_svg", [](Layout &self, const nb::bytes &title) {
        std::string text;
        mlirFuseLayoutPrintSvg(self.handle, toRef(title), append, &text);
        return toBytes(text);
      });
  module.def("resolve_layout", resolveLayout);
}

NB_MODULE(_compiler, module) {
  bindOptions(module);
  bindLayout(module);
  module.def("compile", compile, nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg());
}
