//===- Ptxas.cpp - From PTX to a cubin ------------------------------------===//

#include "Ptxas.h"

#include "fuse-mlir/Target/Subprocess.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::fuse;

/// Reads the 12 of "Used 12 registers", if `line` mentions `unit`.
static void readCount(StringRef line, StringRef unit, int64_t &count) {
  size_t end = line.find(unit);
  if (end != StringRef::npos)
    line.take_front(end).rsplit(' ').second.getAsInteger(10, count);
}

static void readLog(StringRef log, Cubin &cubin) {
  StringRef function;
  for (StringRef line : llvm::split(log, '\n')) {
    // Lost performance, such as a serialised wgmma, is an "info" with a code.
    if (line.split(':').first.contains("warning") || line.contains(": (C"))
      cubin.warnings.push_back(line.split(':').second.trim().str());
    if (StringRef name = line.split("Function properties for ").second;
        !name.empty())
      function = name.trim();
    KernelResources &resources = cubin.kernels[function];
    readCount(line, " registers,", resources.registers);
    readCount(line, " bytes spill stores", resources.spillBytes);
    readCount(line, " bytes stack frame", resources.stackBytes);
  }
}

/// An old ptxas does not know the chip's name, or the version of the PTX.
static llvm::Error explainAge(llvm::Error failure, const Chip &chip) {
  std::string text = llvm::toString(std::move(failure));
  if (StringRef(text).contains("Unsupported .version") ||
      StringRef(text).contains("is not defined for option 'gpu-name'"))
    text += ("\nThis ptxas is too old for " + chip.name +
             ". Name a newer CUDA Toolkit with the option cuda-home or with "
             "CUDA_HOME")
                .str();
  return llvm::createStringError(text);
}

llvm::Expected<Cubin> fuse::assemblePtx(StringRef ptx, const Chip &chip,
                                        StringRef ptxas) {
  llvm::Expected<TemporaryDirectory> scratch = TemporaryDirectory::create();
  if (!scratch)
    return scratch.takeError();
  std::string input = scratch->getFile("kernels.ptx");
  std::string output = scratch->getFile("kernels.cubin");
  if (llvm::Error error = writeFile(input, ptx))
    return error;

  SmallVector<StringRef> command = {ptxas, "--verbose", "--gpu-name", chip.name,
                                    input, "-o",        output};
  if (ptx.contains("\t.loc\t"))
    command.push_back("--generate-line-info");
  llvm::Expected<std::string> log = runProgram(command, *scratch);
  if (!log)
    return explainAge(log.takeError(), chip);

  auto file = llvm::MemoryBuffer::getFile(output);
  if (!file || !(*file)->getBuffer().starts_with(llvm::ELF::ElfMagic))
    return llvm::createStringError("'" + ptxas + "' wrote no cubin");
  Cubin cubin;
  cubin.bytes = (*file)->getBuffer();
  readLog(*log, cubin);
  return cubin;
}
