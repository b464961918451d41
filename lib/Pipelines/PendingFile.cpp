//===- PendingFile.cpp - An output that is whole or absent ----------------===//

#include "fuse-mlir/Pipelines/PendingFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace mlir::fuse;
namespace fs = llvm::sys::fs;

PendingFile::~PendingFile() {
  if (!draft.empty())
    std::ignore = fs::remove(draft);
}

llvm::Error PendingFile::create() {
  // A rename would replace a device such as /dev/null.
  if (fs::exists(destination) && !fs::is_regular_file(destination))
    return fail("it is not a regular file");
  if (fs::real_path(destination, target))
    target = destination;
  // LLVM's createUniqueFile would also replace a '%' in the folder's name.
  std::error_code code;
  int file = -1;
  SmallString<128> name;
  do {
    name = llvm::sys::path::parent_path(target);
    llvm::sys::path::append(
        name, ".fuse-" + Twine(llvm::sys::Process::GetRandomNumber()));
    code = fs::openFileForWrite(name, file, fs::CD_CreateNew);
  } while (code == std::errc::file_exists);
  if (code)
    return fail(code.message());
  draft = name;
  return llvm::errorCodeToError(fs::closeFile(file));
}

llvm::Error PendingFile::commit() {
  if (std::error_code code = fs::rename(draft, target))
    return fail(code.message());
  draft.clear();
  return llvm::Error::success();
}

llvm::Error PendingFile::fail(StringRef reason) const {
  return llvm::createStringError("cannot write '" + destination +
                                 "': " + reason);
}
