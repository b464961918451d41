//===- TrialRead.cpp - Bytecode that would end the process ----------------===//

#include "fuse-mlir/Pipelines/TrialRead.h"

#include "fuse-mlir/Pipelines/Registration.h"
#include "fuse-mlir/Pipelines/Source.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Errno.h"

#include <csignal>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;

[[noreturn]] static void readAndExit(llvm::MemoryBufferRef bytecode) {
  // Far more CPU time than any sound file takes.
  rlim_t seconds = 20 + (bytecode.getBufferSize() >> 20);
  rlimit time = {seconds, seconds}, coreDump = {0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &coreDump);
  for (int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGXCPU})
    std::signal(fault, SIG_DFL);
  close(STDERR_FILENO);

  DialectRegistry registry;
  fuse::registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  ScopedDiagnosticHandler quiet(&context, [](Diagnostic &) {});
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                                  bytecode, /*RequiresNullTerminator=*/false),
                              SMLoc());
  Block block;
  // The real read reports an ordinary error.
  std::ignore = readBytecodeFile(sources, &block, ParserConfig(&context));
  _exit(EXIT_SUCCESS);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fuse::openSourceAfterTrial(StringRef path) {
  auto source = openSource(path);
  if (!source || !isBytecode(**source))
    return source;
  pid_t child = fork();
  if (child == 0)
    readAndExit(**source);
  int status = 0;
  if (child > 0 &&
      llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0) == child &&
      WIFSIGNALED(status))
    return llvm::make_error<SourceError>(
        (*source)->getBufferIdentifier(), 0, 0,
        "the bytecode is damaged: MLIR cannot finish reading it");
  return source;
}
