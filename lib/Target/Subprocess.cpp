//===- Subprocess.cpp - Running ptxas and the linker ----------------------===//

#include "fuse-mlir/Target/Subprocess.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <cstdlib>

using namespace mlir;
using namespace mlir::fuse;
namespace fs = llvm::sys::fs;

llvm::Expected<TemporaryDirectory> TemporaryDirectory::create() {
  SmallString<128> parent;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  // LLVM's createUniqueDirectory would also replace a '%' in the parent's name.
  std::string path = (parent + "/fuse-XXXXXX").str();
  if (!mkdtemp(path.data())) {
    std::error_code code = llvm::errnoAsErrorCode();
    return llvm::createStringError("cannot create a temporary directory in '" +
                                   parent + "': " + code.message());
  }
  return TemporaryDirectory(path);
}

TemporaryDirectory::~TemporaryDirectory() {
  if (!path.empty())
    std::ignore = fs::remove_directories(path);
}

std::string TemporaryDirectory::getFile(const Twine &name) const {
  return (path + "/" + name).str();
}

llvm::Error fuse::writeFile(StringRef path,
                            function_ref<void(raw_ostream &)> write) {
  std::error_code code;
  llvm::raw_fd_ostream file(path, code);
  if (!code) {
    write(file);
    file.close();
    code = file.error();
    // A stream that still holds an error aborts when it is destroyed.
    file.clear_error();
  }
  if (code)
    return llvm::createStringError("cannot write '" + path +
                                   "': " + code.message());
  return llvm::Error::success();
}

llvm::Error fuse::writeFile(StringRef path, StringRef contents) {
  return writeFile(path, [&](raw_ostream &file) { file << contents; });
}

llvm::Expected<std::string>
fuse::runProgram(ArrayRef<StringRef> command,
                 const TemporaryDirectory &scratch) {
  std::string log = scratch.getFile("log");
  std::optional<StringRef> redirects[] = {StringRef(), log, log};
  std::string reason;
  int status = llvm::sys::ExecuteAndWait(command.front(), command,
                                         /*Env=*/std::nullopt, redirects,
                                         /*SecondsToWait=*/0,
                                         /*MemoryLimit=*/0, &reason);
  std::string output;
  if (auto file = llvm::MemoryBuffer::getFile(log))
    output = (*file)->getBuffer().rtrim();
  if (status == 0)
    return output;
  if (reason.empty())
    reason = "exit status " + std::to_string(status);
  return llvm::createStringError("'" + command.front() + "' failed (" + reason +
                                 (output.empty() ? ")" : "):\n") + output);
}
