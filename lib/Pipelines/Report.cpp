//===- Report.cpp - What was fused, and what it costs ---------------------===//

#include "Report.h"

#include "Bounds.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace mlir;
using namespace mlir::fuse;

/// Such as "model.mlir:4-6, 9".
static std::string describeLines(Location source) {
  llvm::MapVector<StringAttr, std::set<unsigned>> files;
  source->walk([&](Location loc) {
    if (auto place = dyn_cast<FileLineColRange>(loc))
      files[place.getFilename()].insert(place.getStartLine());
    return WalkResult::advance();
  });
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::ListSeparator betweenFiles("; ");
  for (auto &[file, lines] : files) {
    out << betweenFiles << llvm::sys::path::filename(file) << ':';
    llvm::ListSeparator comma;
    for (unsigned line : lines) {
      if (!lines.contains(line - 1))
        out << comma << line;
      else if (!lines.contains(line + 1))
        out << '-' << line;
    }
  }
  return text;
}

static int64_t getBytes(MemRefType type) {
  return type.getNumElements() * getStorageBytes(type.getElementType());
}

static std::string describeCopy(gpu::MemcpyOp copy, StringRef reason) {
  auto type = cast<MemRefType>(copy.getSrc().getType());
  std::string text;
  llvm::raw_string_ostream out(text);
  if (type.hasStaticShape())
    out << getBytes(type) << " bytes";
  else
    out << RankedTensorType::get(type.getShape(), type.getElementType());
  if (std::string lines = describeLines(copy.getLoc()); !lines.empty())
    out << " at " << lines;
  out << ": " << reason << "\n";
  return text;
}

void Report::addFunction(func::FuncOp core, const EntryPoint &entry,
                         func::FuncOp shape) {
  Function &function = functions.emplace_back();
  function.name = entry.name;
  // The other way out is that of failed assertions.
  for (auto exit : shape.getOps<func::ReturnOp>())
    if (isZeroInteger(exit.getOperand(0)))
      function.workspaceBytes = getConstantIntValue(exit.getOperand(1));

  DenseSet<StringRef> constants;
  core.walk([&](Operation *op) {
    if (auto launch = dyn_cast<LaunchOp>(op))
      ++kernels.find(launch.getKernelAttr().getAttr())->second.numLaunches;
    else if (auto constant = dyn_cast<memref::GetGlobalOp>(op);
             constant && constants.insert(constant.getName()).second)
      function.constantBytes += getBytes(constant.getType());
    else if (auto reason = op->getAttrOfType<StringAttr>(copyReasonAttrName);
             reason && isa<gpu::MemcpyOp>(op))
      function.copies += describeCopy(cast<gpu::MemcpyOp>(op), reason);
  });
}

Report::Report(ModuleOp module) {
  for (auto kernel : module.getOps<TileKernelOp>())
    kernels.insert({kernel.getSymNameAttr(),
                    {kernel.getLoc(), kernel.getWarps(),
                     kernel->getAttrOfType<DictionaryAttr>("fuse.report")}});
  SymbolTable symbols(module);
  for (auto core : module.getOps<func::FuncOp>())
    if (std::optional<EntryPoint> entry = EntryPoint::get(core))
      addFunction(core, *entry,
                  symbols.lookup<func::FuncOp>(entry->shapeFunction));
}

void Report::addResources(ModuleOp module) {
  DenseMap<StringAttr, int64_t> sharedBytes;
  module.walk([&](gpu::LaunchFuncOp launch) {
    if (Value bytes = launch.getDynamicSharedMemorySize())
      sharedBytes[launch.getKernelName()] =
          getConstantIntValue(bytes).value_or(0);
  });
  for (auto binary : module.getOps<gpu::BinaryOp>()) {
    auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
    for (gpu::KernelMetadataAttr compiled : object.getKernels()) {
      auto *kernel = kernels.find(compiled.getAttr<StringAttr>("source_name"));
      if (kernel == kernels.end())
        continue;
      kernel->second.resources = compiled.getMetadata();
      kernel->second.sharedBytes = sharedBytes.lookup(compiled.getName());
    }
  }
}

static std::string describeRegisters(DictionaryAttr resources) {
  if (!resources)
    return "";
  auto get = [&](StringRef key) {
    return resources.getAs<IntegerAttr>(key).getInt();
  };
  std::string text = std::to_string(get("registers")) + ", ";
  if (get("stack_bytes") == 0)
    return text + "no spills";
  return text + llvm::formatv("{0} bytes of spills in {1} of local memory",
                              get("spill_bytes"), get("stack_bytes"))
                    .str();
}

static StringRef getNote(DictionaryAttr notes, StringRef key) {
  auto note = notes ? notes.getAs<StringAttr>(key) : nullptr;
  return note ? note.getValue() : "";
}

/// The sum of "4096 read, 16 written", unless sizes have names in it.
static std::optional<int64_t> sumBytes(StringRef note) {
  int64_t read = 0;
  int64_t written = 0;
  if (note.consumeInteger(10, read) || !note.consume_front(" read, ") ||
      note.consumeInteger(10, written) || note != " written")
    return std::nullopt;
  return read + written;
}

void Report::print(raw_ostream &out, StringRef chip) const {
  const Chip &limits = *lookupChip(chip);
  auto row = [&](StringRef label, StringRef text) {
    // A note may have several lines.
    for (StringRef line : llvm::split(text, '\n'))
      if (!line.empty())
        out << llvm::formatv("  {0,-10} {1}\n", std::exchange(label, ""), line);
  };
  DenseSet<StringRef> groups;
  for (const auto &[name, kernel] : kernels) {
    StringRef group = getNote(kernel.notes, "group");
    groups.insert(group.empty() ? name.getValue() : group);
    out << "kernel @" << name.getValue() << "\n";
    row("group", group == name.getValue() ? "" : group);
    row("source", describeLines(kernel.source));
    for (StringRef key : {"ops", "schedule", "when", "bytes"})
      row(key, getNote(kernel.notes, key));
    row("floor",
        describeFloor(limits, sumBytes(getNote(kernel.notes, "bytes")),
                      kernel.notes
                          ? kernel.notes.getAs<DictionaryAttr>("operations")
                          : nullptr));
    row("launches", std::to_string(kernel.numLaunches));
    row("threads", std::to_string(32 * kernel.warps));
    row("registers", describeRegisters(kernel.resources));
    row("shared", std::to_string(kernel.sharedBytes) + " bytes");
    if (kernel.resources)
      row("occupancy",
          describeOccupancy(
              limits, kernel.warps,
              kernel.resources.getAs<IntegerAttr>("registers").getInt(),
              kernel.sharedBytes));
    row("boundary", getNote(kernel.notes, "boundary"));
    out << "\n";
  }
  for (const Function &function : functions) {
    out << "function @" << function.name << "\n";
    row("workspace", function.workspaceBytes
                         ? std::to_string(*function.workspaceBytes) + " bytes"
                         : "depends on the arguments");
    row("constants", std::to_string(function.constantBytes) + " bytes");
    row("copies", function.copies.empty() ? "none" : function.copies);
    out << "\n";
  }
  out << groups.size() << " fused group(s) in " << kernels.size()
      << " kernel(s) for " << chip << "\n";
}
