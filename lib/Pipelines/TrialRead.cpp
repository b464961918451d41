//===- TrialRead.cpp - Input that would end the process -------------------===//
//
// MLIR's readers and verifiers crash on some malformed input, so a child
// process reads it first. If that one dies, more children find out where.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Pipelines/TrialRead.h"

#include "fuse-mlir/Pipelines/Registration.h"
#include "fuse-mlir/Pipelines/Source.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Errno.h"

#include <csignal>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::fuse;
using llvm::MemoryBufferRef;

/// Longer text is mostly weights, which a tool has written and verified.
static constexpr size_t mostTextBytes = 4 << 20;

/// Whether a child process gets through `read`, which reads `source`.
static bool survives(MemoryBufferRef source,
                     function_ref<void(MLIRContext &)> read) {
  pid_t child = fork();
  if (child != 0) {
    int status = 0;
    return child < 0 ||
           llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0) < 0 ||
           !WIFSIGNALED(status);
  }
  // Far more CPU time than any sound bytecode takes. Text always ends.
  rlim_t seconds = 20 + (source.getBufferSize() >> 20);
  rlimit time = {seconds, seconds}, coreDump = {0, 0};
  if (isBytecode(source))
    setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &coreDump);
  for (int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGXCPU})
    std::signal(fault, SIG_DFL);
  // The real read reports ordinary errors.
  close(STDERR_FILENO);

  DialectRegistry registry;
  fuse::registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  read(context);
  _exit(EXIT_SUCCESS);
}

/// What a child reads is never freed, as the child is about to end.
static Block *parse(MemoryBufferRef source, MLIRContext &context,
                    bool verifies) {
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                                  source, /*RequiresNullTerminator=*/false),
                              SMLoc());
  auto *block = new Block;
  std::ignore =
      parseSourceFile(sources, block, ParserConfig(&context, verifies));
  return block;
}

namespace {
/// What a child leaves for its parent, in memory that they share.
struct LastWords {
  void set(Location loc, const Twine &text) {
    auto place = loc->findInstanceOf<FileLineColLoc>();
    copy(place ? place.getFilename().getValue() : "", file);
    line = place ? place.getLine() : 0;
    column = place ? place.getColumn() : 0;
    copy(text.str(), reason);
  }

  using Text = std::array<char, 2040>;
  static void copy(StringRef from, Text &to) {
    *llvm::copy(from.take_front(to.size() - 1), to.begin()) = '\0';
  }

  Text file, reason;
  unsigned line, column;
};
} // namespace

/// Leaves the first error, if the crash follows one. Otherwise it leaves the op
/// that is being verified, if parsing gets that far.
static void readWithCare(MemoryBufferRef text, MLIRContext &context,
                         LastWords &words) {
  ScopedDiagnosticHandler stop(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    words.set(diagnostic.getLocation(), diagnostic.str());
    _exit(EXIT_SUCCESS);
  });
  parse(text, context, /*verifies=*/false)->walk([&](Operation *op) {
    words.set(op->getLoc(),
              "MLIR crashes when it verifies this '" +
                  op->getName().getStringRef() +
                  "'; check the ranks and the numbers of its operands, maps "
                  "and dimensions");
    std::ignore = verify(op, /*verifyRecursively=*/false);
  });
}

/// The start of the line in which the parser crashes. The parser looks one word
/// ahead, so that is the last line in which it gets past the first word.
static size_t findFatalLine(MemoryBufferRef text) {
  StringRef all = text.getBuffer();
  SmallVector<StringRef> firstWords;
  for (StringRef line : llvm::split(all, '\n'))
    if (line = line.ltrim(); !line.empty() && !line.starts_with("//"))
      firstWords.push_back(line.take_until(llvm::isSpace));
  const StringRef *unreached =
      llvm::partition_point(llvm::drop_begin(firstWords), [&](StringRef word) {
        // The lexer reports this character as soon as it gets there.
        std::string cut = std::string(all.begin(), word.end()) + " `";
        return survives(text, [&](MLIRContext &context) {
          LastWords ignored;
          readWithCare({cut, text.getBufferIdentifier()}, context, ignored);
        });
      });
  return unreached[-1].begin() - all.begin();
}

static llvm::Error explainCrash(MemoryBufferRef text) {
  StringRef name = text.getBufferIdentifier();
  void *shared = mmap(nullptr, sizeof(LastWords), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return llvm::make_error<SourceError>(name, 0, 0, "out of memory");
  survives(text, [&](MLIRContext &context) {
    readWithCare(text, context, *static_cast<LastWords *>(shared));
  });
  LastWords words = *static_cast<LastWords *>(shared);
  munmap(shared, sizeof(LastWords));
  if (words.reason.front())
    return llvm::make_error<SourceError>(words.line ? words.file.data() : name,
                                         words.line, words.column,
                                         words.reason.data());
  return SourceError::at(text, findFatalLine(text),
                         "MLIR crashes when it parses this; check the types "
                         "and the numbers of the op's operands");
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fuse::openSourceAfterTrial(StringRef path) {
  auto opened = openSource(path);
  if (!opened)
    return opened;
  MemoryBufferRef source = **opened;
  bool isText = !isBytecode(source);
  if ((isText && source.getBufferSize() > mostTextBytes) ||
      survives(source, [&](MLIRContext &context) {
        parse(source, context, /*verifies=*/true);
      }))
    return opened;
  if (isText)
    return explainCrash(source);
  return llvm::make_error<SourceError>(
      source.getBufferIdentifier(), 0, 0,
      "the bytecode is damaged: MLIR cannot finish reading it");
}
