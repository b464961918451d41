//===- Toolkit.cpp - Finding ptxas and libdevice --------------------------===//

#include "fuse-mlir/Target/Toolkit.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::fuse;
namespace sys = llvm::sys;

/// Lists where the file at `relative` in a toolkit may be, best first.
static SmallVector<std::string> getCandidates(StringRef cudaHome,
                                              StringRef relative) {
  SmallVector<std::string> candidates;
  auto add = [&](const Twine &path) {
    if (!llvm::is_contained(candidates, path.str()))
      candidates.push_back(path.str());
  };
  if (!cudaHome.empty()) {
    add(cudaHome + "/" + relative);
    return candidates;
  }
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"})
    if (auto home = sys::Process::GetEnv(variable); home && !home->empty())
      add(*home + "/" + relative);
  if (llvm::ErrorOr<std::string> ptxas = sys::findProgramByName("ptxas")) {
    SmallString<128> target;
    if (sys::path::filename(relative) == "ptxas")
      add(*ptxas);
    else if (!sys::fs::real_path(*ptxas, target))
      add(sys::path::parent_path(sys::path::parent_path(target)) + "/" +
          relative);
  }
#ifdef FUSE_CUDA_HOME
  add(FUSE_CUDA_HOME "/" + relative);
#endif
  add("/usr/local/cuda/" + relative);
  return candidates;
}

static llvm::Expected<std::string> find(StringRef name, StringRef cudaHome,
                                        StringRef relative) {
  SmallVector<std::string> candidates = getCandidates(cudaHome, relative);
  for (std::string &path : candidates)
    if (sys::fs::is_regular_file(path))
      return std::move(path);
  return llvm::createStringError(
      "cannot find " + name + "; tried " + llvm::join(candidates, ", ") +
      ". Name a CUDA Toolkit with the option cuda-home or with CUDA_HOME");
}

llvm::Expected<std::string> fuse::findPtxas(StringRef cudaHome) {
  return find("ptxas", cudaHome, "bin/ptxas");
}

llvm::Expected<std::string> fuse::findLibdevice(StringRef cudaHome) {
  return find("libdevice", cudaHome, "nvvm/libdevice/libdevice.10.bc");
}
