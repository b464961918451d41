//===- Source.cpp - Reading a user's file ---------------------------------===//

#include "fuse-mlir/Pipelines/Source.h"

#include "Nesting.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>
#include <thread>

using namespace mlir;
using namespace mlir::fuse;
using llvm::MemoryBuffer;

/// Bytecode's constants are used where they lie, and may ask for alignment.
constexpr llvm::Align sourceAlignment = llvm::Align::Constant<256>();

constexpr llvm::StringLiteral byteOrderMark = "\xEF\xBB\xBF";

namespace {
/// A buffer without its first bytes.
class BufferTail final : public MemoryBuffer {
public:
  BufferTail(std::unique_ptr<MemoryBuffer> buffer, size_t skipped)
      : whole(std::move(buffer)) {
    init(whole->getBufferStart() + skipped, whole->getBufferEnd(),
         /*RequiresNullTerminator=*/true);
  }
  StringRef getBufferIdentifier() const override {
    return whole->getBufferIdentifier();
  }
  BufferKind getBufferKind() const override { return whole->getBufferKind(); }

private:
  std::unique_ptr<MemoryBuffer> whole;
};
} // namespace

/// Gives the pages of a large file back for as long as the result lives. The
/// text of weights is twice their size, and the parser makes two copies more.
static std::jthread keepPagesOut(const MemoryBuffer &text) {
  constexpr size_t largeFileBytes = 64 << 20;
  if (text.getBufferSize() < largeFileBytes ||
      text.getBufferKind() != MemoryBuffer::MemoryBuffer_MMap)
    return {};
  return std::jthread([&text](const std::stop_token &stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      // MemoryBuffer::dontNeedIfMmap calls posix_madvise, which glibc ignores.
      const char *start = text.getBufferStart();
      start -= reinterpret_cast<uintptr_t>(start) %
               llvm::sys::Process::getPageSizeEstimate();
      madvise(const_cast<char *>(start), text.getBufferEnd() - start,
              MADV_DONTNEED);
    }
  });
}

/// MLIR counts lines by '\n' alone, so all would be on the first.
static std::unique_ptr<MemoryBuffer>
replaceCarriageReturns(const MemoryBuffer &buffer) {
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      buffer.getBufferSize(), buffer.getBufferIdentifier());
  llvm::replace_copy(buffer.getBuffer(), copy->getBufferStart(), '\r', '\n');
  return copy;
}

static llvm::Expected<std::unique_ptr<MemoryBuffer>>
prepare(std::unique_ptr<MemoryBuffer> buffer) {
  if (isBytecode(*buffer)) {
    if (std::optional<std::string> fault =
            findBytecodeFault(buffer->getBuffer()))
      return llvm::make_error<SourceError>(buffer->getBufferIdentifier(), 0, 0,
                                           *fault);
    return buffer;
  }
  if (buffer->getBuffer().starts_with(byteOrderMark))
    buffer =
        std::make_unique<BufferTail>(std::move(buffer), byteOrderMark.size());
  if (!buffer->getBuffer().contains('\n') && buffer->getBuffer().contains('\r'))
    buffer = replaceCarriageReturns(*buffer);

  StringRef text = buffer->getBuffer(), name = buffer->getBufferIdentifier();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return llvm::make_error<SourceError>(
        name, 1, 1, "the file is UTF-16; save it as UTF-8");
  if (text.starts_with("\x1F\x8B") || text.starts_with("PK\x03\x04") ||
      text.starts_with("\x28\xB5\x2F\xFD"))
    return llvm::make_error<SourceError>(
        name, 1, 1, "the file is compressed; unpack it first");
  std::jthread sweeper = keepPagesOut(*buffer);
  if (std::optional<ExcessiveNesting> excess = findExcessiveNesting(text))
    return SourceError::at(*buffer, excess->position, excess->message);
  return buffer;
}

llvm::Expected<std::unique_ptr<MemoryBuffer>> fuse::openSource(StringRef path) {
  auto file = MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/true, sourceAlignment);
  if (!file)
    return llvm::make_error<SourceError>(
        path, 0, 0, "cannot read the file: " + file.getError().message());
  return prepare(std::move(*file));
}

llvm::Expected<std::unique_ptr<MemoryBuffer>>
fuse::copySource(StringRef contents, StringRef name) {
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      contents.size(), name, sourceAlignment);
  if (!copy)
    return llvm::make_error<SourceError>(name, 0, 0, "out of memory");
  llvm::copy(contents, copy->getBufferStart());
  return prepare(std::move(copy));
}

char SourceError::ID;

llvm::Error SourceError::at(llvm::MemoryBufferRef text, size_t position,
                            const Twine &reason) {
  StringRef before = text.getBuffer().take_front(position);
  return llvm::make_error<SourceError>(text.getBufferIdentifier(),
                                       before.count('\n') + 1,
                                       position - before.rfind('\n'), reason);
}

void SourceError::log(raw_ostream &out) const {
  out << file;
  if (line)
    out << ':' << line << ':' << column;
  out << ": error: " << reason;
}

/// The parser forgets names, but an argument's location points at its name.
static void nameArguments(func::FuncOp function, llvm::SourceMgr &sources) {
  unsigned id = sources.getMainFileID();
  const MemoryBuffer &buffer = *sources.getMemoryBuffer(id);
  for (BlockArgument argument : function.getArguments()) {
    auto place = dyn_cast<FileLineColLoc>(argument.getLoc());
    if (!place || place.getFilename() != buffer.getBufferIdentifier())
      continue;
    const char *start =
        sources.FindLocForLineAndColumn(id, place.getLine(), place.getColumn())
            .getPointer();
    if (!start || *start != '%')
      continue;
    StringRef name =
        StringRef(start + 1, buffer.getBufferEnd() - start - 1)
            .take_while([](char c) {
              return llvm::isAlnum(c) || StringRef("$._-").contains(c);
            });
    argument.setLoc(
        NameLoc::get(StringAttr::get(function.getContext(), name), place));
  }
}

OwningOpRef<ModuleOp>
fuse::parseSource(const std::shared_ptr<llvm::SourceMgr> &sources,
                  MLIRContext &context) {
  const MemoryBuffer *buffer =
      sources->getMemoryBuffer(sources->getMainFileID());
  if (isBytecode(*buffer))
    return parseSourceFile<ModuleOp>(sources, &context);
  std::jthread sweeper = keepPagesOut(*buffer);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (module)
    for (auto function : module->getOps<func::FuncOp>())
      nameArguments(function, *sources);
  return module;
}
